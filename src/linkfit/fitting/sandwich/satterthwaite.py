"""Degrees of freedom for CR2, from the first two moments of its variance estimate under the working model.

For one combination they are Satterthwaite's. For several they are those of Hotelling's T-squared with the same total
variance (Tipton and Pustejovsky, 2015).
"""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from linkfit.arrays import Floats, Ints, Mask
from linkfit.fitting.sandwich.clusters import Cells, Clustering, Spectra, inflation
from linkfit.fitting.sandwich.grouped import adding_by_key, rows_by_size
from linkfit.fitting.sandwich.whitening import EXACT
from linkfit.parallel.spread import NoRows

# Beyond this order, the small part that the covariances between clusters play is left out of a joint test.
_LARGEST_CROSS = 3_000
# Under this share, the degrees of freedom are about 100 or more, and their number hardly matters.
_SLIGHT_SHARE = 0.01
_RUN_CELLS = 500_000


@dataclass(frozen=True)
class Satterthwaite:
    """The leverages of one clustering. Only clusters that have `spectra` are taken to be correlated with each other.

    `level_df` are the degrees of freedom of the mean of each level of a very wide factor.
    """

    clustering: Clustering
    spectra: Spectra
    level_df: Floats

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

    @cached_property
    def _stacks(self) -> list[tuple[Ints, Floats]]:
        """For each length of spectrum, the places of those clusters' values, and their vectors as CR2 weighs them."""
        owners, values, vectors = self.spectra
        weighted = vectors * (values * inflation(values))[:, None]
        return [(rows, weighted[rows]) for rows in rows_by_size(owners)]

    def singly(self, forms: Floats, *, many: bool = False) -> Floats:
        """The degrees of freedom of each of some whitened forms. For `many`, the rows are not read."""
        units = forms / np.maximum(np.linalg.norm(forms, axis=1, keepdims=True), 1e-300)
        others = None if many else self._other_variances(units)
        step = max(_RUN_CELLS // max(self._adding.shape[0] * units.shape[1], 1), 1)
        df = np.empty(len(units))
        for start in range(0, len(units), step):
            run = slice(start, start + step)
            df[run] = self._degrees(units[run, None], None if others is None else others[:, run])
        return df

    def with_levels(self, dense: Floats, on_levels: Floats, *, many: bool = False) -> Floats:
        """The same for forms that may also involve levels, whose variances are taken to err together with the rest."""
        df = self.singly(dense, many=many)
        if not (some := on_levels.any(axis=1)).any():
            return df
        # The standard deviation of an estimated variance is in proportion to it, over the root of its df.
        shares = np.column_stack([np.square(dense[some]).sum(axis=1), np.square(on_levels[some])])
        spread = shares[:, 1:] @ np.fmin(self.level_df**-0.5, 1) + shares[:, 0] * np.fmin(df[some] ** -0.5, 1)
        df[some] = np.square(shares.sum(axis=1) / spread)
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
        along = np.tensordot(vectors, units, axes=(1, 2))
        own = self._shares(along)
        if others is None:
            # All the clusters' shares of a form's variance add up to 1, and the others are taken to be alike.
            count = self._others.sum()
            rest = np.maximum(size - np.tensordot(values, np.square(along), 1).sum(axis=1), 0.0) * (count > 0)
            squares = np.square(rest) / max(count, 1)
        else:
            rest = others.sum(axis=0)
            squares = np.square(others).sum(axis=0)
        mean = np.einsum("ngss->n", own) + rest
        variance = _pair_variance(own) + 2 * squares
        if size * min(own.shape[1], units.shape[2]) <= _LARGEST_CROSS:
            variance += _between(self._pulls(along))
        df = size * (size + 1) * np.square(mean / size) / np.where(variance > 0, variance, np.nan)
        return np.asarray(np.clip(df, 1, self.clustering.count - 1))

    def _shares(self, along: Floats) -> Floats:
        """By set and cluster, its part of the forms' covariance, from their lengths `along` each eigenvector."""
        length, sets, size = along.shape
        weighted = along * self._measured[:, None, None]
        sums = [self._adding @ (along[..., at, None] * weighted).reshape(length, sets * size) for at in range(size)]
        return np.reshape(sums, (size, self._adding.shape[0], sets, size)).transpose(2, 1, 0, 3)

    def _pulls(self, along: Floats) -> Floats:
        """By set, cluster in any order, and form: the cluster's information, as CR2 weighs it, times the form."""
        length, sets, size = along.shape
        width = self.spectra.vectors.shape[1]
        flat = along.reshape(length, sets * size)
        pulls = np.empty((sets * size, self._adding.shape[0], width))
        start = 0
        for rows, vectors in self._stacks:
            np.matmul(flat[rows].swapaxes(1, 2), vectors, out=pulls[:, start : start + len(rows)].swapaxes(0, 1))
            start += len(rows)
        return pulls.reshape(sets, size, start, width).swapaxes(1, 2)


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
