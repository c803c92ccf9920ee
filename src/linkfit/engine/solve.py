"""Fit a likelihood to rows: find a start, judge the rank, climb, and read off the estimates."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np

from linkfit.arrays import Floats, Ints
from linkfit.engine.basis import Basis
from linkfit.engine.climb import Slope, Summit, climb, judge, rounding_noise
from linkfit.engine.glm import Glm
from linkfit.engine.gram import Factor, Gram, factorize
from linkfit.engine.likelihood import Likelihood, evaluate
from linkfit.engine.matrix import Matrix
from linkfit.engine.newton import Point, Step, Verdict, minimize
from linkfit.engine.rank import Span, clear_span, find_span
from linkfit.engine.refine import refine
from linkfit.engine.rows import Block, Rows
from linkfit.errors import ConvergenceError

_SAMPLE_STRIDE = 8
_SAMPLE_ROWS_PER_COLUMN = 25
_LEAST_SAMPLED_LEVEL = 100
_CLEAR = 1e-4


@dataclass(frozen=True, slots=True)
class Problem:
    """A model to fit: the rows, which of the model matrix's columns it has, and its likelihood."""

    rows: Rows
    basis: Basis
    columns: Ints
    likelihood: Likelihood
    firth: bool = False


class Guess(NamedTuple):
    """Coefficients near the solution, zero outside the problem's columns, and the information near there."""

    coef: Floats
    gram: Gram


@dataclass(frozen=True)
class Solution:
    """The supremum of a likelihood.

    Attributes
    ----------
    slope, basis
        The likelihood on the working columns, with any separation, and how those columns were made.
    columns, null
        The model columns that are not aliased, and a combination that shows whether a new row breaks an alias.
    coef, gram, factor
        The working coefficients, the information there, and its inverse. Under separation they describe the
        unsettled outcomes.
    finite
        The same coefficients for the model's columns, with zero for aliased ones.
    deviance, objective
        The deviance, without and with any penalty.
    steps, on_wall
        The steps taken, and the number of rows whose mean lies on the edge of its valid range.
    """

    slope: Slope
    basis: Basis
    columns: Ints
    null: Floats | None
    coef: Floats
    gram: Gram
    factor: Factor
    finite: Floats
    deviance: float
    objective: float
    steps: int
    on_wall: int

    @property
    def rank(self) -> int:
        """The number of coefficients that are not aliased, the infinite ones among them."""
        return len(self.slope.spanning)

    def guess(self) -> Guess | None:
        """A start for a nearby problem on the same stored columns, if this solution is an ordinary one."""
        return None if self.slope.limit or self.basis.steps or self.on_wall else Guess(self.coef, self.gram)

    @cached_property
    def estimates(self) -> Floats:
        """The model's coefficients: NaN if aliased, and infinite or NaN if separation leaves no finite one."""
        estimates = np.full(self.finite.shape, np.nan)
        estimates[..., self.columns] = self.finite[..., self.columns]
        if self.slope.limit:
            signs = self.slope.limit.coefficient_signs(self.basis)
            estimates[signs != 0] = signs[signs != 0] * np.inf
        return estimates


def solve(problem: Problem, guess: Guess | None = None) -> Solution:
    """Maximize a likelihood. A guess saves sweeps, and does not change the result."""
    with np.errstate(all="ignore"):
        guess = guess or _fit_sample(problem)
        span, slope, point = (guess and _warm_start(problem, guess)) or _cold_start(problem)
        return _read_off(problem, span, climb(slope, point, _inverse(slope, span, point)))


def _inverse(slope: Slope, span: Span, point: Point) -> Factor:
    if point.gram is not None and point.gram is not span.gram:
        factor = factorize(point.gram, slope.spanning)
        if factor.clearance > 0:
            return factor
    return span.factor


def _slope(problem: Problem, span: Span, coef: Floats) -> Slope:
    likelihood = problem.likelihood
    noise = rounding_noise(likelihood, span.gram, coef)
    constant = span.gram if isinstance(likelihood, Glm) and likelihood.linear else None
    return Slope(span.rows, likelihood, span.free, span.gram, noise, _price(span.rows), problem.firth, None, constant)


def _price(rows: Rows) -> float:
    """What a curvature costs in gradients, from rough nanoseconds for a row and for a sweep."""
    x = rows.shape
    dense, slots, rest = len(x.dense), len(x.codes), x.width - x.lead
    gradient = 40_000 + rows.size * (5 + 0.5 * dense + 1.5 * slots)
    curvature = rows.size * (0.5 * dense + 0.02 * dense**2 + 0.6 * slots * (slots / 2 + dense + 1))
    return (curvature + 0.03 * x.width * rest**2 + len(rows.parts) * x.width * rest) / gradient


def _regress(rows: Rows, likelihood: Likelihood) -> tuple[Gram, Floats]:
    def normal_equations(block: Block) -> tuple[Gram, Floats]:
        weight, target = likelihood.opening(block)
        return block.x.gram(weight), block.x.back(target)

    return rows.sum(normal_equations)


def _cold_start(problem: Problem) -> tuple[Span, Slope, Point]:
    likelihood = problem.likelihood
    gram, right = _regress(problem.rows, likelihood)
    span = find_span(problem.rows, problem.basis, problem.columns, gram, lambda block: likelihood.opening(block)[0])
    if span.basis.width > problem.basis.width:
        right = span.rows.sum(lambda block: block.x.back(likelihood.opening(block)[1]))
    coef = span.factor.solve(right)
    slope = _slope(problem, span, coef)
    # The regression can end right at a wall, from where no search gets away.
    walled = isinstance(likelihood, Glm) and likelihood.ends.walls
    starts = (_level_starts(span, likelihood), [coef])
    for start in chain(*(starts if walled else starts[::-1])):
        if math.isfinite((point := slope.evaluate(start, slope.price < 4)).value):
            return span, slope, point
    raise ConvergenceError(
        "Found no coefficients that give every row a valid mean under this link. "
        "Add an intercept, check the offset, or use another link."
    )


def _level_starts(span: Span, glm: Likelihood) -> Iterator[Floats]:
    """Coefficients that give all rows about the mean response, as far as the offset allows."""
    if not isinstance(glm, Glm):
        return
    rows = span.rows
    level = span.factor.solve(rows.sum(lambda block: block.x.back(_filled(glm.opening(block)[0], block.x))))
    offsets = np.array(list(rows.each(lambda b: (0, 0) if b.offset is None else (b.offset.min(), b.offset.max()))))
    centre, low, high = float(glm.link.link(np.array([glm.centre]))[0]), offsets.min(), offsets.max()
    middle = (glm.ends.low + glm.ends.high - low - high) / 2
    for height in (centre - offsets.mean(), centre - high, centre - low, middle):
        yield level * height


def _filled(weight: Floats | None, x: Matrix) -> Floats:
    return np.ones(len(x)) if weight is None else weight


def _warm_start(problem: Problem, guess: Guess) -> tuple[Span, Slope, Point] | None:
    """Start from a guess, unless the columns may be collinear there or it is not valid."""
    span = clear_span(problem.rows, problem.basis, problem.columns, guess.gram, _CLEAR)
    if span is None:
        return None
    slope = _slope(problem, span, guess.coef)
    point = slope.evaluate(guess.coef, False)
    return (span, slope, point) if math.isfinite(point.value) else None


def _fit_sample(problem: Problem) -> Guess | None:
    """Fit some of the blocks roughly, if that is cheap and shows no trouble."""
    rows, likelihood = problem.rows, problem.likelihood
    stride = min(_SAMPLE_STRIDE, len(rows.parts) // 2, rows.size // (_SAMPLE_ROWS_PER_COLUMN * problem.basis.width + 1))
    if stride < 3 or (isinstance(likelihood, Glm) and (likelihood.linear or likelihood.ends.walls)):
        return None
    sample = rows.sample(stride)
    gram, right = _regress(sample, likelihood)
    span = clear_span(sample, problem.basis, problem.columns, gram, _CLEAR)
    if span is None or _has_rare_levels(sample, span):
        return None
    slope = _slope(replace(problem, firth=False), span, coef := span.factor.solve(right))
    point = slope.evaluate(coef, False)
    if not math.isfinite(point.value):
        return None

    def stop_if_slow(step: Step, small: bool) -> Verdict:
        return "done" if small else judge(slope, 20.0, 12, step, False)

    step, reached = minimize(replace(slope.search(), precision=0.1, judge=stop_if_slow), point, span.factor)
    if not reached or step.point.gram is None:
        return None
    return Guess(step.point.coef + step.direction, step.point.gram * (rows.size / sample.size))


def _has_rare_levels(sample: Rows, span: Span) -> bool:
    """Whether some level has so little weight that the sample would mislead more than a cold start."""
    squares = span.gram.squares()
    coded = squares[span.free[span.free < sample.shape.coded]]
    return bool(
        coded.min(initial=np.inf) < _LEAST_SAMPLED_LEVEL * squares[sample.shape.coded :][:1].sum() / sample.size
    )


def _read_off(problem: Problem, span: Span, summit: Summit) -> Solution:
    slope, step, likelihood = summit.slope, summit.step, problem.likelihood
    assert step.point.gram is not None
    assert isinstance(step.inverse, Factor)
    coef, objective = step.point.coef + step.direction, step.point.value - step.decrement
    deviance = max(evaluate(slope.rows, likelihood, coef, False).value if problem.firth else objective, 0.0)
    finite = span.basis.to_model(coef)
    if isinstance(likelihood, Glm) and likelihood.linear:
        finite, deviance = refine(slope.rows, span.basis, step.inverse, finite, deviance)
    objective = objective if problem.firth else deviance
    parts = (coef, step.point.gram, step.inverse, finite, deviance, objective, summit.steps, summit.on_wall)
    return Solution(slope, span.basis, span.columns, span.null, *parts)
