"""Coordinates in which the information is the identity, so that a sandwich is its meat alone."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial, reduce
from typing import NamedTuple, TypeVar

import numpy as np
from scipy import sparse

from linkfit.arrays import Floats, Ints
from linkfit.fitting.covariance import Covariance
from linkfit.likelihoods.base import Likelihood
from linkfit.linalg.matrix import Matrix
from linkfit.linalg.parameters import ParameterIndex
from linkfit.linalg.rows import BLOCK_CELLS, Block, Rows
from linkfit.parallel.spread import add
from linkfit.solvers.solution import Solved

T = TypeVar("T")
EXACT = 1 - 1e-8
"""The leverage from which a row, or a direction within a cluster, counts as fitted exactly."""


@dataclass(frozen=True)
class Whitening:
    """A fit's rows in whitened coordinates: a dense one for each row of the bread's root, and one for each level.

    The levels are those of the widest factor, if its block of the information is kept as a diagonal. The dense
    coordinates are then those of the other columns less their means within levels.

    Attributes
    ----------
    bread
        The inverse of the information.
    coef, anchor
        The estimate, and where the information was taken.
    levels
        The number of level coordinates, which may be none.
    """

    likelihood: Likelihood
    index: ParameterIndex
    bread: Covariance
    coef: Floats
    anchor: Floats
    levels: int

    @classmethod
    def of(cls, solved: Solved, bread: Covariance, *, dense: bool) -> "Whitening":
        """The coordinates of a solution, all `dense` if so asked."""
        solution, optimum = solved
        levels = len(optimum.gram.diagonal)
        if dense and levels:
            own = np.sqrt(bread.extra) * np.eye(levels, len(bread.extra))
            bread = Covariance(np.concatenate([bread.root, own[own.any(axis=1)]]), np.zeros_like(bread.extra))
        return cls(
            optimum.objective.likelihood, solution.index, bread, solution.coef, optimum.anchor, 0 if dense else levels
        )

    @property
    def width(self) -> int:
        """The number of dense coordinates."""
        return len(self.bread.root)

    @property
    def scales(self) -> Floats:
        """The standard deviation of the mean of each level."""
        return np.sqrt(self.bread.extra[: self.levels])

    def sum(self, rows: Rows, function: Callable[[Block], T]) -> T:
        """The sum of a summary of the rows, taken in runs that are still small when their coordinates are dense."""
        return rows.sum(partial(_in_runs, function, max(BLOCK_CELLS // max(self.width, 1), 1)))

    def row_scores(self, block: Block) -> Floats:
        """The derivative of each row's log-likelihood in each predictor."""
        return self.likelihood.derivatives(block, self.index.predictors(block, self.coef), 1).score

    def row_roots(self, block: Block) -> Floats:
        """Vectors over the predictors whose outer products add up to each row's information."""
        return self.likelihood.curvature_roots(block, self.index.predictors(block, self.anchor))

    def dense(self, x: Matrix, amounts: Floats) -> Floats:
        """The dense coordinates of each row, for some amounts of each of its predictors."""
        linear, free = self.index.split(self.bread.root)
        parts = (x.times_columns(linear[:, at].T) * amounts[at, :, None] for at in range(self.index.linear))
        total: Floats = reduce(np.add, parts)
        return total + amounts[self.index.linear :].T @ free.T if self.index.absorbs else total

    def level(self, x: Matrix) -> tuple[Ints, Floats]:
        """The level of each row, and its coordinate there."""
        codes = x.codes[0].astype(np.intp)
        return codes, self.scales[codes] * (x.values[0] if len(x.values) else 1.0)

    def unmeasured(self, directions: Floats, levels: Ints) -> Covariance:
        """The part of the bread along some levels and some orthonormal directions, whose level coordinates are last."""
        root = directions[:, : self.width] @ self.bread.root
        extra = np.zeros(self.bread.extra.shape)
        if self.levels:
            root[:, : self.levels] += directions[:, self.width :] * self.scales
            extra[levels] = self.bread.extra[levels]
        return Covariance(root, extra)


def _in_runs(function: Callable[[Block], T], size: int, block: Block) -> T:
    def runs() -> Iterator[Block]:
        return (block.take(slice(start, start + size)) for start in range(0, len(block.y), size))

    total: T = function(block) if len(block.y) <= size else reduce(add, map(function, runs()))
    return total


class Meat(NamedTuple):
    """A square root of the covariance of the whitened scores.

    Attributes
    ----------
    dense, by_level
        Its rows on the dense coordinates, and on the levels.
    unmeasured
        The part of the bread that the residuals cannot measure, as rows or clusters are fitted exactly along it.
    """

    dense: Floats
    by_level: sparse.csr_array
    unmeasured: Covariance

    def scaled(self, factor: float) -> "Meat":
        """The meat times a factor."""
        return Meat(self.dense * factor**0.5, self.by_level * factor**0.5, self.unmeasured)


def dense_meat(whitening: Whitening, root: Floats, unmeasured: Covariance) -> Meat:
    """A meat that is known on the dense coordinates alone."""
    without_levels = Covariance(unmeasured.root, whitening.bread.extra)
    return Meat(root, sparse.csr_array((len(root), whitening.levels)), without_levels)
