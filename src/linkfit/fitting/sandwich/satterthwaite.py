"""Degrees of freedom for CR2, from the first two moments of its variance estimate under the working model.

For one combination they are Satterthwaite's. For several they are those of Hotelling's T-squared with the same total
variance (Tipton and Pustejovsky, 2015).
"""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from linkfit.arrays import Floats, Mask
from linkfit.fitting.sandwich.clusters import Cells, Clustering, Spectra, inflation
from linkfit.fitting.sandwich.grouped import adding_by_key
from linkfit.fitting.sandwich.whitening import EXACT
from linkfit.parallel.spread import NoRows

# Beyond this order, the small part that the covariances between clusters play is left out of a joint test.
_LARGEST_CROSS = 3_000
# Under this share, the degrees of freedom are about 100 or more, and their number hardly matters.
_SLIGHT_SHARE = 0.01
_RUN_CELLS = 500_000


@dataclass(frozen=True)
class Satterthwaite:
    """The leverages of one clustering. Only clusters that have `spectra` are taken to be correlated with each other."""

    clustering: Clustering
    spectra: Spectra

    @property
    def is_even(self) -> bool:
        """Whether no cluster has much of any combination's variance, so that all have ample degrees of freedom."""
        return bool(self._measured.max(initial=0) < _SLIGHT_SHARE)

    @cached_property
    def _others(self) -> Mask:
        return np.isin(np.arange(self.clustering.count), self.spectra.owners, invert=True)

    @cached_property
    def _measured(self) -> Floats:
        return np.where(self.spectra.values > EXACT, 0.0, self.spectra.values)

    @cached_property
    def _adding(self) -> sparse.csc_array:
        return adding_by_key(self.spectra.owners)[1]

    def singly(self, forms: Floats, *, many: bool = False) -> Floats:
        """The degrees of freedom of each of some whitened forms. For `many`, the rows are not read."""
        units = forms / np.maximum(np.linalg.norm(forms, axis=1, keepdims=True), 1e-300)
        others = None if many else self._other_variances(units)
        step = max(_RUN_CELLS // max(self.spectra.vectors.size, 1), 1)
        df = np.empty(len(units))
        for start in range(0, len(units), step):
            run = slice(start, start + step)
            df[run] = self._degrees(units[run, None], None if others is None else others[:, run])
        return df

    def jointly(self, forms: Floats, rank: int) -> float:
        """The degrees of freedom of the Wishart matrix that is nearest to the covariance of several forms."""
        units = np.linalg.svd(forms / np.linalg.norm(forms, axis=1, keepdims=True), full_matrices=False)[2][:rank]
        others = self._other_variances(units)
        return float(self._degrees(units[None], None if others is None else others.sum(axis=1, keepdims=True))[0])

    def _other_variances(self, units: Floats) -> Floats | None:
        """Each form's variance in each cluster that has no spectrum, if there are such and their rows can be read."""
        with suppress(NoRows):
            return self.clustering.variances(units)[self._others] if self._others.any() else None
        return None

    def _degrees(self, units: Floats, others: Floats | None) -> Floats:
        """For each of some sets of orthonormal forms, given the sums of their variances in the `others` by set."""
        _, values, vectors = self.spectra
        size = units.shape[1]
        along = units @ vectors.T
        own = self._cross_products(along * self._measured, along.swapaxes(1, 2))
        if others is None:
            # All the clusters' shares of a form's variance add up to 1, and the others are taken to be alike.
            count = self._others.sum()
            rest = np.maximum(size - (np.square(along) @ values).sum(axis=1), 0.0) * (count > 0)
            squares = np.square(rest) / max(count, 1)
        else:
            rest, squares = others.sum(axis=0), np.square(others).sum(axis=0)
        mean = np.einsum("ngss->n", own) + rest
        variance = _pair_variance(own) + 2 * squares
        if size * min(own.shape[1], units.shape[2]) <= _LARGEST_CROSS:
            variance += _between(self._cross_products(along * (values * inflation(values)), vectors[None]))
        df = size * (size + 1) * np.square(mean / size) / np.where(variance > 0, variance, np.nan)
        return np.asarray(np.clip(df, 1, self.clustering.count - 1))

    def _cross_products(self, left: Floats, right: Floats) -> Floats:
        """By set and cluster, the part of the product ``left @ right`` that comes from the cluster's own spectrum."""
        sets, size, length = left.shape
        parts = (left[:, at].T[:, :, None] * right.swapaxes(0, 1) for at in range(size))
        sums = np.array([self._adding @ each.reshape(length, sets * right.shape[2]) for each in parts])
        return sums.reshape(size, self._adding.shape[0], sets, right.shape[2]).transpose(2, 1, 0, 3)


def _pair_variance(covariances: Floats) -> Floats:
    """For each set, the total variance of the products of normal variables that have each of some covariances."""
    traces = np.einsum("ngss->ng", covariances)
    return np.asarray(np.square(traces).sum(axis=1) + np.einsum("ngst,ngts->n", covariances, covariances))


def _between(pulls: Floats) -> Floats:
    """`_pair_variance` over all pairs of different clusters, whose covariances are the products of their pulls."""
    sets, clusters, size, width = pulls.shape
    if clusters <= width:
        flat = pulls.reshape(sets, clusters * size, width)
        pairs = (flat @ flat.swapaxes(1, 2)).reshape(sets, clusters, size, clusters, size).swapaxes(2, 3)
        return _pair_variance(pairs[:, ~np.eye(clusters, dtype=bool)])
    flat = pulls.reshape(sets, clusters, size * width)
    square = (flat.swapaxes(1, 2) @ flat).reshape(sets, size, width, size, width)
    every = np.einsum("nsatb,nsatb->n", square, square) + np.einsum("nsatb,ntasb->n", square, square)
    return np.asarray(np.maximum(every - _pair_variance(pulls @ pulls.swapaxes(2, 3)), 0.0))


def level_degrees(cells: Cells, levels: int) -> Floats:
    """The degrees of freedom of each level's own mean: one less than its clusters, if those are alike."""
    variance = np.bincount(cells.level, np.square(cells.share * inflation(cells.share)), levels)
    return np.asarray(np.maximum(1 / np.where(variance > 0, variance, np.nan), 1.0))
