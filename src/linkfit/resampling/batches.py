"""Solve the plain ones among many groups together, where one design encodes them all."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from linkfit.arrays import Floats, Ints
from linkfit.compiler import cost
from linkfit.data.table import Table
from linkfit.errors import DataError, collecting
from linkfit.fitting.estimate import prepare_model
from linkfit.fitting.spec import ModelSpec
from linkfit.formula.calls import learns
from linkfit.formula.syntax import Call, walk
from linkfit.likelihoods.glm import Glm, as_glm
from linkfit.likelihoods.registry import for_family
from linkfit.linalg.rows import Block, block_rows
from linkfit.matrices.build import make_block
from linkfit.matrices.design import Dataset
from linkfit.matrices.request import Request
from linkfit.parallel.threads import map_all
from linkfit.solvers.batch import Batch, first_step, solve_batch, suits

_GRAM_CELLS = 1_000_000
_FEW_GROUPS = 50
_FIT_NANOSECONDS = 6e5
# So many products of two columns, formed in each step of a batch, cost about as much as a fit of its own.
_FIT_PRODUCTS = 20_000
# What these learn is the same in every group that has all of the levels.
_LEVEL_LEARNERS = ("factor", "as.factor", "ordered", "relevel", "C")


class Lines(NamedTuple):
    """Lines of the result: the number of each one's group, its term, its numbers and its note."""

    group: Ints
    term: Sequence[str]
    estimate: Floats
    std_error: Floats
    df: Floats
    nobs: Floats
    note: str = ""


def in_batches(request: Request, spec: ModelSpec, group: Ints, count: int) -> tuple[Sequence[str], list[Lines]]:
    """The names of the coefficients of all rows together, and the lines of the groups that batches can settle."""
    if not spec.likelihood.has_family:
        return (), []
    try:
        with collecting() as doubts:
            data, spec = prepare_model(request, spec)
    except DataError:
        # The fault may lie in one group, whose own fit will say so.
        return (), []
    names = data.design.encoder.column_names
    glm = as_glm(spec.likelihood).prepared(data.design)
    special = spec.penalty or spec.surveyed or glm.shape_search(data.rows) or any(glm.warnings(data.rows))
    compiled = count >= _FEW_GROUPS and cost.pays(count * _FIT_NANOSECONDS)
    worth = compiled or data.rows.size * data.design.basis.width**2 <= count * _FIT_PRODUCTS
    if not worth or doubts or special or _learns_from_rows(data) or not suits(glm, glm.index(data.design.basis)):
        return names, []
    table = data.sample.table
    width = data.design.basis.width
    own = group[table.positions]
    # A large group gains nothing from a batch, where its factors would be stored in full.
    own[(np.bincount(own + 1) > block_rows(width))[own + 1]] = -1
    order = np.argsort(own, kind="stable")[np.count_nonzero(own < 0) :]
    own = own[order]
    starts = np.flatnonzero(np.diff(own, prepend=-1))
    edges = np.append(starts, len(own))
    # A batch has about a block's rows, and so few groups that their Gram matrices are small.
    lot = starts // block_rows(width) + np.arange(len(starts)) // (_GRAM_CELLS // width**2)
    cuts = [*np.flatnonzero(np.diff(lot, prepend=-1)), len(starts)]
    solver = _GroupSolver(data, glm, Batch if compiled else _ArrayBatch)

    def solve(cut: tuple[int, int]) -> Lines:
        first, last = cut
        rows = table.take(order[edges[first] : edges[last]])
        return solver.solve(rows, own[starts[first:last]], edges[first : last + 1] - edges[first])

    return names, map_all(solve, list(pairwise(cuts)))


def _learns_from_rows(data: Dataset) -> bool:
    """Whether a group by itself could learn other knots, centres or limits than all rows do."""
    formula = data.design.encoder.formula
    arguments = [node for role in data.request.arguments if (node := data.request.node(role))]
    nodes = [formula.response, *formula.variables, *formula.offsets, *arguments]
    calls = (part for node in nodes if node for part in walk(node) if isinstance(part, Call))
    return any(learns(call) and call.function not in _LEVEL_LEARNERS for call in calls)


@dataclass(frozen=True)
class _GroupSolver:
    """Solves runs of rows that one design encodes."""

    data: Dataset
    glm: Glm
    kind: type[Batch]

    def solve(self, table: Table, groups: Ints, edges: Ints) -> Lines:
        """The lines of the plain ones among some groups, whose rows lie between edges."""
        design, glm = self.data.design, self.glm
        block = make_block(design.layout, design.response, glm.response_type, table)
        block = replace(block, x=design.basis.apply(block.x)).without_codes()
        index = glm.index(design.basis)
        weights = None if block.weights is None else block.weights[None]
        spans = np.column_stack([edges[:-1], edges[1:]])
        batch = self.kind(glm, index, design.basis.positions, block, block.y[None], weights, spans)
        settled, coef, unscaled = solve_batch(batch, _first_steps(batch))
        nobs = np.add.reduceat(block.counts(), edges[:-1])
        df = nobs - index.columns
        dispersion = glm.dispersion or _pearson(glm, block, coef, edges) / df
        forms = index.lift(np.eye(index.columns))[:, batch.spanning]
        errors = np.sqrt(((forms @ unscaled) * forms).sum(axis=2) * np.reshape(dispersion, (-1, 1)))
        kept = settled & (df > 0) & np.isfinite(dispersion)
        each = np.ones(index.columns)
        return Lines(
            groups[kept].repeat(index.columns),
            design.encoder.column_names * int(kept.sum()),
            index.to_model(coef[kept]).ravel(),
            errors[kept].ravel(),
            np.outer(df[kept] if glm.dispersion is None else np.full(kept.sum(), np.inf), each).ravel(),
            np.outer(nobs[kept], each).ravel(),
        )


class _ArrayBatch(Batch):
    """A batch of consecutive runs of rows with nothing compiled, as a few small groups do not repay that."""

    def evaluate(self, problems: Ints, coef: Floats) -> tuple[Floats, Floats, Floats]:
        glm, block = as_glm(self.likelihood), self.block
        starts, stops = self.spans.T
        every = np.zeros((len(starts), coef.shape[1]))
        every[problems] = coef
        eta = _predictors(block, every, stops - starts)
        low, high = glm.valid_range
        terms = np.where((low < eta) & (eta < high), glm.unit_terms(self.y[0], eta), np.nan)
        deviance, score, weight = terms if self.weights is None else terms * self.weights
        x = block.x.dense[self.spanning]
        value, back, gram = (
            np.add.reduceat(each, starts, -1).T for each in (deviance, x * score, x[:, None] * (x * weight))
        )
        return value[problems], back[problems], gram[problems]


def _predictors(block: Block, coef: Floats, sizes: Ints) -> Floats:
    """The linear predictor of runs of rows, each with its own coefficients."""
    return np.asarray(np.einsum("ij,ji->j", block.x.dense, coef.repeat(sizes, axis=0)) + block.known())


def _first_steps(batch: Batch) -> Floats:
    """Each group's regression of the working response, as a single fit starts."""
    start = np.zeros((len(batch.spans), batch.index.size))
    if batch.likelihood.quadratic:
        return start
    weights, targets = batch.likelihood.start(batch.block)
    assert weights is not None
    block = replace(batch.block, offset=None)
    linear = replace(batch, likelihood=for_family("gaussian"), block=block, y=targets / weights, weights=weights[None])
    return first_step(linear, start)


def _pearson(glm: Glm, block: Block, coef: Floats, edges: Ints) -> Floats:
    """Each group's chi-square, or NaN if its fit may be perfect."""
    mu = glm.link.inverse(_predictors(block, coef, np.diff(edges)))
    squares = block.weighted(np.square([block.y - mu, block.y]) / glm.family.variance(mu))
    left, whole = np.add.reduceat(squares, edges[:-1], axis=1)
    return np.where(left > 1e-20 * whole, left, np.nan)
