"""The sweep of a likelihood whose row terms are compiled: what the kernel is told, and what its products mean."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from linkfit.arrays import Floats, Ints
from linkfit.likelihoods.base import Likelihood
from linkfit.linalg.gram import Gram
from linkfit.linalg.matrix import Matrix, mirrored, read_only
from linkfit.linalg.one_pass import Plan, Products, kernel_for
from linkfit.linalg.parameters import Pair, ParameterIndex, order
from linkfit.linalg.rows import Block

_NONE = read_only(np.empty((1, 0)))
# A run of this many values stays in a core's own cache between the predictor and the products.
_RUN_VALUES = 32_000


@dataclass(frozen=True)
class FusedSweep:
    """The deviance and its derivatives on blocks that are stored as `shape` is. `coef` has a row for each task."""

    likelihood: Likelihood
    index: ParameterIndex
    shape: Matrix
    coef: Floats
    curvature: bool

    @cached_property
    def _call(self) -> tuple[Callable[..., Any], tuple[Any, ...], Plan]:
        """The kernel, and its arguments that are the same for every block. It is made where the blocks are."""
        terms = self.likelihood.row_terms
        index = self.index
        x = self.shape
        assert self.likelihood.compiled_name
        pairs = terms.pairs if self.curvature else ()
        orders, plan = _plan(index.linear, index.count, pairs, terms.scratch, len(x.dense), x.cross_width, x.is_wide)
        fixed = *map(read_only, index.split(self.coef)), terms.parameters, orders
        return kernel_for(self.likelihood.compiled_name, terms.function), fixed, plan

    def __call__(self, block: Block) -> Products:
        """A block's part in one task."""
        weights = None if block.weights is None else block.weights[None]
        return self.of_tasks(block, block.y[None], weights, np.array([[0, len(block.y), 0, 0]]))

    def of_tasks(self, block: Block, y: Floats, weights: Floats | None, tasks: Ints) -> Products:
        """The products of some tasks on a block's matrix and offset."""
        kernel, fixed, plan = self._call
        x = block.x
        kept = np.empty((plan.grams if plan.wide else 0, len(x)))
        offset = _NONE[0] if block.offset is None else read_only(block.offset)
        rows = read_only(y), offset, _NONE if weights is None else read_only(weights), read_only(block.settled_rows)
        sizes = read_only(block.sizes()) if self.likelihood.row_terms.sized else _NONE[0]
        products: Products = kernel(*x.parts, *rows, sizes, tasks, *fixed, plan, kept)
        return (*products[:4], np.array([[x.dense_gram(weight) for weight in kept]])) if len(kept) else products

    def read_all(self, products: Products) -> tuple[Floats, Floats, Floats]:
        """For each task on a narrow matrix without codes: the deviance, the score and the whole information."""
        sums, backs, _, _, corners = products
        index = self.index
        width = self.shape.width
        free = len(index.absorbs)
        parts = [sums[:, 1 + free :, None, None], backs[:, index.linear :, :, None], corners[:, :, :width, :width]]
        by_order = [iter(part.swapaxes(0, 1)) for part in parts]
        grams = np.zeros((len(sums), index.size, index.size))
        for one, other in self.likelihood.row_terms.pairs:
            part = next(by_order[order((one, other), index.linear)])
            grams[:, index.span(one), index.span(other)] = mirrored(part) if other < index.linear else part
        return sums[:, 0], index.joined(backs[:, : index.linear], sums[:, 1 : 1 + free]), mirrored(grams)

    def read(self, products: Products) -> tuple[float, Floats, Gram | None]:
        """The deviance, the score and any information of one task, from the sum of the blocks' parts."""
        sums, backs, squares, tables, corners = (part[0] for part in products)
        index = self.index
        x = self.shape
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
    linear: int, count: int, pairs: tuple[Pair, ...], scratch: int, dense: int, cross_width: int, wide: bool
) -> tuple[Ints, Plan]:
    """The `order` of the deviance, of each score and of each curvature, and the sizes of a pass for them."""
    scores = [(at,) for at in range(count)]
    orders = np.array([order(predictors, linear) for predictors in ((), *scores, *pairs)])
    terms = max(len(orders), 2 + count)
    # A multiple of 32 rows leaves the vectorised loops no remainder.
    run = min(max(_RUN_VALUES // (dense + terms) // 32, 8), 32) * 32
    sums, backs, grams = np.bincount(orders, minlength=3).tolist()
    return orders, Plan(run, terms, scratch, sums, backs, grams, cross_width, wide)
