"""The sweep of a likelihood whose row terms are compiled: what the kernel is told, and what its products mean."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from linkfit.arrays import Floats, Ints
from linkfit.likelihoods.base import Likelihood, RowTerms
from linkfit.linalg.fused import Plan, Products, kernel_for
from linkfit.linalg.gram import Gram
from linkfit.linalg.matrix import Matrix, read_only
from linkfit.linalg.parameters import ParameterIndex
from linkfit.linalg.rows import Block

_NONE = read_only(np.empty(0))
# A run of this many values stays in a core's own cache between the predictor and the products.
_RUN_VALUES = 32_000
# From this many dense columns, BLAS forms X'WX more quickly.
_WIDE = 150


@dataclass(frozen=True)
class FusedSweep:
    """The deviance and its derivatives at some coefficients, on blocks that are stored as `shape` is."""

    likelihood: Likelihood
    name: str
    index: ParameterIndex
    shape: Matrix
    coef: Floats
    curvature: bool

    @cached_property
    def _terms(self) -> RowTerms:
        return self.likelihood.row_terms

    @cached_property
    def _orders(self) -> Ints:
        """For the deviance, each score and each curvature: whether it enters as a sum, as X'v or as X'VX."""
        scores = [(at,) for at in range(self.index.count)]
        pairs = self._terms.pairs if self.curvature else ()
        return np.array([self.index.order(predictors) for predictors in ((), *scores, *pairs)])

    @cached_property
    def _call(self) -> tuple[Callable[..., Any], tuple[Any, ...], Plan]:
        terms, dense = self._terms, len(self.shape.dense)
        linear, free = self.index.split(self.coef)
        count = max(len(self._orders), 2 + self.index.count)
        # A multiple of 32 rows leaves the vectorised loops no remainder.
        run = min(max(_RUN_VALUES // (dense + count) // 32, 8), 32) * 32
        sums, backs, grams = np.bincount(self._orders, minlength=3).tolist()
        plan = Plan(run, count, terms.scratch, sums, backs, grams, self.shape.padded, dense >= _WIDE)
        fixed = read_only(linear), read_only(free), terms.parameters, self._orders
        return kernel_for(self.name, terms.function), fixed, plan

    def __call__(self, block: Block) -> Products:
        """A block's part."""
        kernel, fixed, plan = self._call
        x = block.x
        kept = np.empty((plan.grams if plan.wide else 0, len(x)))
        arrays = *x.parts, block.y, block.offset, block.weights, block.settled_rows
        products: Products = kernel(
            *(_NONE if part is None else read_only(part) for part in arrays), *fixed, plan, kept
        )
        return (*products[:4], np.array([x.dense_gram(weight) for weight in kept])) if len(kept) else products

    def read(self, products: Products) -> tuple[float, Floats, Gram | None]:
        """The deviance, the score and any information, from the sum of the blocks' parts."""
        sums, backs, squares, tables, corners = products
        index, x = self.index, self.shape
        free = len(index.absorbs)
        score = index.joined(backs[: index.linear], sums[1 : 1 + free])
        if not self.curvature:
            return float(sums[0]), score, None
        dense = len(x.dense)
        upper = np.tri(dense, dtype=bool).T
        corners = corners[:, :dense, :dense]
        grams = list(map(x.assembled, squares, tables, np.where(upper, corners, corners.swapaxes(1, 2))))
        if index.count == 1:
            return float(sums[0]), score, grams[0]
        parts: list[Any] = [iter(sums[1 + free :, None]), iter(backs[index.linear :]), iter(grams)]
        gram = index.assembled(x, ((pair, next(parts[index.order(pair)])) for pair in self._terms.pairs))
        return float(sums[0]), score, gram
