"""Degrees of freedom for CR2, from the first two moments of its variance estimate under the working model.

For one combination they are Satterthwaite's. For several they are those of Hotelling's T-squared with the same total
variance (Tipton and Pustejovsky, 2015).
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from linkfit.arrays import Floats, Mask
from linkfit.fitting.sandwich.clusters import Cells, Clustering, Spectra, inflation
from linkfit.fitting.sandwich.grouped import adding_by_key
from linkfit.fitting.sandwich.whitening import EXACT

# Beyond this order, the small part that the covariances between clusters play is left out of a joint test.
_LARGEST_CROSS = 3_000


@dataclass(frozen=True)
class Satterthwaite:
    """The leverages of one clustering. Only clusters that have `spectra` are taken to be correlated with each other."""

    clustering: Clustering
    spectra: Spectra

    @cached_property
    def _others(self) -> Mask:
        return np.isin(np.arange(self.clustering.count), self.spectra.owners, invert=True)

    @cached_property
    def _adding(self) -> sparse.csc_array:
        return adding_by_key(self.spectra.owners)[1]

    def singly(self, forms: Floats) -> Floats:
        """The degrees of freedom of each of some whitened forms."""
        units = forms / np.maximum(np.linalg.norm(forms, axis=1, keepdims=True), 1e-300)
        others = self._other_variances(units)
        return np.array([self._degrees(unit[None], other) for unit, other in zip(units, others.T, strict=True)])

    def jointly(self, forms: Floats, rank: int) -> float:
        """The degrees of freedom of the Wishart matrix that is nearest to the covariance of several forms."""
        units = np.linalg.svd(forms / np.linalg.norm(forms, axis=1, keepdims=True), full_matrices=False)[2][:rank]
        return self._degrees(units, self._other_variances(units).sum(axis=1))

    def _other_variances(self, units: Floats) -> Floats:
        return self.clustering.variances(units)[self._others] if self._others.any() else np.empty((0, len(units)))

    def _degrees(self, units: Floats, others: Floats) -> float:
        """For orthonormal forms, given the sum of their variances in each cluster that has no spectrum."""
        _, values, vectors = self.spectra
        count = len(units)
        along = vectors @ units.T
        measured = along * np.sqrt(np.where(values > EXACT, 0.0, values))[:, None]
        own = _cross_products(self._adding, measured, measured)
        mean = np.square(measured).sum() + others.sum()
        variance = _pair_variance(own) + 2 * others @ others
        if count * min(len(own), units.shape[1]) <= _LARGEST_CROSS:
            variance += _between(_cross_products(self._adding, along * (values * inflation(values))[:, None], vectors))
        df = count * (count + 1) * (mean / count) ** 2 / variance if variance > 0 else np.nan
        return float(np.clip(df, 1, self.clustering.count - 1))


def _cross_products(adding: sparse.csc_array, left: Floats, right: Floats) -> Floats:
    """For each cluster, the cross-products of its rows of two matrices."""
    return np.stack([adding @ (right * column[:, None]) for column in left.T], axis=1)


def _pair_variance(covariances: Floats) -> float:
    """The total variance of the products of normal variables that have each of some covariance matrices."""
    traces = np.trace(covariances, axis1=1, axis2=2)
    return float(traces @ traces + np.einsum("gst,gts->", covariances, covariances))


def _between(pulls: Floats) -> float:
    """`_pair_variance` over all pairs of different clusters, whose covariances are the products of their pulls."""
    clusters, count, width = pulls.shape
    if clusters <= width:
        flat = pulls.reshape(clusters * count, width)
        pairs = (flat @ flat.T).reshape(clusters, count, clusters, count).transpose(0, 2, 1, 3)
        return _pair_variance(pairs[~np.eye(clusters, dtype=bool)])
    flat = pulls.reshape(clusters, count * width)
    square = (flat.T @ flat).reshape(count, width, count, width)
    every = np.vdot(square, square) + np.einsum("satb,tasb->", square, square)
    return max(float(every) - _pair_variance(pulls @ pulls.transpose(0, 2, 1)), 0.0)


def level_degrees(cells: Cells, levels: int) -> Floats:
    """The degrees of freedom of each level's own mean: one less than its clusters, if those are alike."""
    variance = np.bincount(cells.level, np.square(cells.share * inflation(cells.share)), levels)
    return np.asarray(np.maximum(1 / np.where(variance > 0, variance, np.nan), 1.0))
