"""The meat of clustered rows, plain or with the bias reduction of Bell and McCaffrey (CR2).

In whitened coordinates a cluster has a score u and an information B, whose eigenvalues are its leverages. CR2 replaces
u by (I - B)^(-1/2) u. That takes an eigendecomposition for the few clusters of high leverage. For all the others it is
a short power series, each term of which is one sweep.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from linkfit.arrays import Floats, Ints, Mask
from linkfit.errors import DataError, LinkfitError
from linkfit.fitting.covariance import Covariance
from linkfit.fitting.sandwich.grouped import Grouped, each_group, roots, sum_by_key, totals
from linkfit.fitting.sandwich.whitening import EXACT, Meat, Whitening
from linkfit.linalg.rows import Block, Rows

_NUMBER = "number"
_DECOMPOSED = 1_000
_SERIES_LEVERAGE = 0.5
_SERIES_PRECISION = 1e-10
_MOST_CELLS = 300_000_000


class Spectra(NamedTuple):
    """The eigenvalues and eigenvectors of some clusters' information, with the cluster that each belongs to."""

    owners: Ints
    values: Floats
    vectors: Floats

    @property
    def exact(self) -> Floats:
        """The directions along which some cluster is fitted exactly."""
        return self.vectors[self.values > EXACT]


class Cells(NamedTuple):
    """Each cluster's part of each level: its share of the level's information, its score, and its dense mean."""

    cluster: Ints
    level: Ints
    share: Floats
    score: Floats
    mean: Floats

    @classmethod
    def none(cls, width: int) -> "Cells":
        """No cells, for so many dense coordinates."""
        places = np.empty(0, dtype=np.intp)
        return cls(places, places, np.empty(0), np.empty(0), np.empty((0, width)))

    @property
    def information_rows(self) -> Floats:
        """Further rows of each cluster's information, which stand for the fitting of the levels."""
        return self.mean * inflation(self.share)[:, None]


@dataclass(frozen=True)
class Clustering:
    """Rows that carry the number of their cluster, from 0 to `count`."""

    rows: Rows
    whitening: Whitening
    keys: np.ndarray

    @classmethod
    def of(cls, rows: Rows, whitening: Whitening, roles: Sequence[str]) -> "Clustering":
        """The clusters of rows that agree in all of some groupings."""
        keys = np.unique(rows.join(lambda block: pd.unique(joint_keys(block.groups, roles))))
        if len(keys) < 2:
            raise DataError("All rows are in one cluster, so there is no variation between clusters to measure.")
        if len(keys) * whitening.width > _MOST_CELLS:
            raise LinkfitError(
                f"{len(keys):,} clusters by {whitening.width:,} columns is over the limit of {_MOST_CELLS:,}. "
                "Use coarser clusters or fewer terms."
            )
        return cls(rows.map(partial(_numbered, keys, roles)), whitening, keys)

    @property
    def count(self) -> int:
        """The number of clusters."""
        return len(self.keys)

    def variances(self, forms: Floats) -> Floats:
        """Each cluster's part of the variance of each of some whitened forms."""
        return self._total(partial(_form_variances, self.whitening, forms))

    def information_times(self, vectors: Floats) -> Floats:
        """Each cluster's information times its own vector."""
        return self._total(partial(_information_times, self.whitening, vectors))

    def scores_and_leverages(self) -> tuple[Floats, Floats]:
        """Each cluster's score, and the sum of its leverages."""
        found = self._total(partial(_scores_and_leverages, self.whitening))
        return found[:, 1:], found[:, 0]

    def cells(self) -> Cells:
        """The clusters' parts of the levels."""
        levels = self.whitening.levels
        if not levels:
            return Cells.none(self.whitening.width)
        keys, sums = self.whitening.sum(self.rows, partial(_cell_sums, self.whitening)).merged()
        filled = sums[:, 0] > 0
        cluster, level = np.divmod(keys[filled], levels)
        return Cells(cluster, level, sums[filled, 0], sums[filled, 1], sums[filled, 2:])

    def spectra(self, chosen: Mask, cells: Cells) -> Spectra:
        """Decompose the information of some clusters."""
        within = chosen[cells.cluster]
        stacked = roots(cells.cluster[within], cells.information_rows[within])
        if chosen.any():
            stacked += self.whitening.sum(self.rows, partial(_information_roots, self.whitening, chosen))
        owners, found = each_group(_spectrum, *stacked.merged())
        return Spectra(owners, found[:, 0], found[:, 1:])

    def _total(self, function: partial[Floats]) -> Floats:
        return self.whitening.sum(self.rows, lambda block: totals(_numbers(block), function(block))).merged()[1]


def joint_keys(groups: object, roles: Sequence[str]) -> np.ndarray:
    """One key for each combination of some groupings' keys, which are hashes."""
    assert isinstance(groups, dict)
    keys: np.ndarray = reduce(lambda joint, role: pd.util.hash_array(joint) ^ groups[role], roles[1:], groups[roles[0]])
    return keys


def _spectrum(roots: Floats) -> Floats:
    """For each of a stack of roots, a row for each eigenvalue of its cross-products, followed by the eigenvector."""
    _, sizes, vectors = np.linalg.svd(roots, full_matrices=False)
    return np.concatenate([np.square(sizes)[..., None], vectors], axis=-1)


def _numbered(keys: np.ndarray, roles: Sequence[str], block: Block) -> Block:
    which, distinct = pd.factorize(joint_keys(block.groups, roles))
    return replace(block, groups={_NUMBER: np.searchsorted(keys, distinct)[which]})


def _numbers(block: Block) -> Ints:
    assert block.groups is not None
    return block.groups[_NUMBER]


def _information_rows(whitening: Whitening, block: Block) -> list[Floats]:
    return [whitening.dense(block.x, amounts) for amounts in whitening.row_roots(block)]


def _scores_and_leverages(whitening: Whitening, block: Block) -> Floats:
    leverages = sum(np.einsum("ij,ij->i", rows, rows) for rows in _information_rows(whitening, block))
    return np.column_stack([leverages, whitening.dense(block.x, whitening.row_scores(block))])


def _form_variances(whitening: Whitening, forms: Floats, block: Block) -> Floats:
    return np.asarray(sum(np.square(rows @ forms.T) for rows in _information_rows(whitening, block)))


def _information_times(whitening: Whitening, vectors: Floats, block: Block) -> Floats:
    own = vectors[_numbers(block)]
    parts = (rows * np.einsum("ij,ij->i", rows, own)[:, None] for rows in _information_rows(whitening, block))
    return np.asarray(reduce(np.add, parts))


def _information_roots(whitening: Whitening, chosen: Mask, block: Block) -> Grouped:
    wanted = np.flatnonzero(chosen[_numbers(block)])
    x = block.x.take(wanted)
    parts = [whitening.dense(x, amounts[:, wanted]) for amounts in whitening.row_roots(block)]
    return roots(np.tile(_numbers(block)[wanted], len(parts)), np.concatenate(parts))


def _cell_sums(whitening: Whitening, block: Block) -> Grouped:
    codes, coordinate = whitening.level(block.x)
    weights = np.square(whitening.row_roots(block)[0])
    sums = [weights[0] * np.square(coordinate), whitening.row_scores(block)[0] * coordinate]
    values = np.column_stack([*sums, whitening.dense(block.x, weights * coordinate)])
    return totals(_numbers(block) * whitening.levels + codes, values)


class ClusterFit(NamedTuple):
    """The meat of one clustering, with a row for each cluster, and the leverages behind it."""

    meat: Meat
    spectra: Spectra
    cells: Cells


def cluster_meat(clustering: Clustering, *, reduce_bias: bool) -> ClusterFit:
    """The clusters' scores, as they are or adjusted by CR2."""
    whitening = clustering.whitening
    cells = clustering.cells()
    scores, leverages = clustering.scores_and_leverages()
    leverages = leverages + np.bincount(cells.cluster, np.square(cells.information_rows).sum(axis=1), clustering.count)
    decomposed = leverages > (_SERIES_LEVERAGE if reduce_bias else EXACT)
    if reduce_bias:
        decomposed[np.argsort(-leverages)[:_DECOMPOSED]] = True
    spectra = clustering.spectra(decomposed, cells)
    level_scores = cells.score
    if reduce_bias:
        level_scores = cells.score * inflation(cells.share)
        scores = _added(scores, cells.cluster, cells.mean * ((level_scores - cells.score) / cells.share)[:, None])
        scores = _by_spectra(scores, spectra) + _by_series(clustering, scores * ~decomposed[:, None])
    by_level = sparse.csr_array((level_scores, (cells.cluster, cells.level)), (clustering.count, whitening.levels))
    return ClusterFit(Meat(scores, by_level, _unmeasured(whitening, spectra, cells)), spectra, cells)


def _unmeasured(whitening: Whitening, spectra: Spectra, cells: Cells) -> Covariance:
    """The levels that lie within one cluster, and the directions that one cluster alone determines."""
    exact = spectra.values > EXACT
    on_levels = np.zeros((exact.sum(), whitening.levels))
    for row, owner, vector in zip(on_levels, spectra.owners[exact], spectra.vectors[exact], strict=True):
        own = cells.cluster == owner
        row[cells.level[own]] = cells.mean[own] @ vector * np.square(inflation(cells.share[own]))
    directions = np.linalg.qr(np.hstack([spectra.vectors[exact], on_levels]).T)[0].T
    return whitening.unmeasured(directions, cells.level[cells.share > EXACT])


def inflation(leverages: Floats) -> Floats:
    """CR2's factor for each leverage, which is 0 where the fit is exact."""
    return np.asarray(1 / np.sqrt(np.where(leverages > EXACT, np.inf, 1 - leverages)))


def _added(scores: Floats, clusters: Ints, changes: Floats) -> Floats:
    owners, sums = sum_by_key(clusters, changes)
    changed = scores.copy()
    changed[owners] += sums
    return changed


def _by_spectra(scores: Floats, spectra: Spectra) -> Floats:
    """The scores with those of the decomposed clusters adjusted."""
    along = np.einsum("ij,ij->i", spectra.vectors, scores[spectra.owners])
    return _added(scores, spectra.owners, spectra.vectors * (along * (inflation(spectra.values) - 1))[:, None])


def _by_series(clustering: Clustering, scores: Floats) -> Floats:
    """What CR2 adds to the scores of clusters of low leverage, by the binomial series of (I - B)^(-1/2)."""
    change = np.zeros_like(scores)
    term = scores
    order = 0
    size = np.linalg.norm(scores)
    # Each term shrinks by about the ratio before, so the last one needed is not followed by a sweep to confirm it.
    ratio = 1.0
    while (length := np.linalg.norm(term)) * ratio > _SERIES_PRECISION * size:
        order += 1
        term = clustering.information_times(term) * (1 - 0.5 / order)
        change += term
        ratio = float(np.linalg.norm(term) / length)
    return change
