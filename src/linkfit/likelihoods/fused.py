"""The sweep of a likelihood whose row terms are compiled: what the kernel is told, and what its products mean."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from linkfit.arrays import Floats, Ints
from linkfit.likelihoods.base import Likelihood
from linkfit.linalg.fused import Plan, Products, kernel_for
from linkfit.linalg.gram import Gram
from linkfit.linalg.matrix import Matrix, read_only
from linkfit.linalg.parameters import Pair, ParameterIndex, order
from linkfit.linalg.rows import Block

_NONE = read_only(np.empty(0))
# A run of this many values stays in a core's own cache between the predictor and the products.
_RUN_VALUES = 32_000


@dataclass(frozen=True)
class FusedSweep:
    """The deviance and its derivatives at some coefficients, on blocks that are stored as `shape` is."""

    likelihood: Likelihood
    index: ParameterIndex
    shape: Matrix
    coef: Floats
    curvature: bool

    @cached_property
    def _call(self) -> tuple[Callable[..., Any], tuple[Any, ...], Plan]:
        """The kernel, and its arguments that are the same for every block. It is made where the blocks are."""
        terms, index, x = self.likelihood.row_terms, self.index, self.shape
        assert self.likelihood.compiled_name
        pairs = terms.pairs if self.curvature else ()
        orders, plan = _plan(index.linear, index.count, pairs, terms.scratch, len(x.dense), x.padded, x.is_wide)
        linear, free = index.split(read_only(self.coef))
        return kernel_for(self.likelihood.compiled_name, terms.function), (linear, free, terms.parameters, orders), plan

    def __call__(self, block: Block) -> Products:
        """A block's part."""
        kernel, fixed, plan = self._call
        x = block.x
        kept = np.empty((plan.grams if plan.wide else 0, len(x)))
        vectors = [_NONE if vector is None else read_only(vector) for vector in (block.y, block.offset, block.weights)]
        products: Products = kernel(*x.parts, *vectors, read_only(block.settled_rows), *fixed, plan, kept)
        return (*products[:4], np.array([x.dense_gram(weight) for weight in kept])) if len(kept) else products

    def read(self, products: Products) -> tuple[float, Floats, Gram | None]:
        """The deviance, the score and any information, from the sum of the blocks' parts."""
        sums, backs, squares, tables, corners = products
        index, x = self.index, self.shape
        free = len(index.absorbs)
        score = index.joined(backs[: index.linear], sums[1 : 1 + free])
        if not self.curvature:
            return float(sums[0]), score, None
        grams = list(map(x.assembled, squares, tables, corners))
        if index.count == 1:
            return float(sums[0]), score, grams[0]
        parts: list[Any] = [iter(sums[1 + free :, None]), iter(backs[index.linear :]), iter(grams)]
        gram = index.assembled(
            x, ((pair, next(parts[order(pair, index.linear)])) for pair in self.likelihood.row_terms.pairs)
        )
        return float(sums[0]), score, gram


@lru_cache(maxsize=32)
def _plan(
    linear: int, count: int, pairs: tuple[Pair, ...], scratch: int, dense: int, padded: int, wide: bool
) -> tuple[Ints, Plan]:
    """The `order` of the deviance, of each score and of each curvature, and the sizes of a pass for them."""
    scores = [(at,) for at in range(count)]
    orders = np.array([order(predictors, linear) for predictors in ((), *scores, *pairs)])
    terms = max(len(orders), 2 + count)
    # A multiple of 32 rows leaves the vectorised loops no remainder.
    run = min(max(_RUN_VALUES // (dense + terms) // 32, 8), 32) * 32
    sums, backs, grams = np.bincount(orders, minlength=3).tolist()
    return orders, Plan(run, terms, scratch, sums, backs, grams, padded, wide)
