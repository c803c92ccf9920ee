"""Find a valid point from which to climb, and judge the rank on the way."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from linkfit.arrays import Floats, Ints
from linkfit.errors import ConvergenceError
from linkfit.likelihoods.base import Likelihood
from linkfit.likelihoods.glm import Glm
from linkfit.linalg.gram import Cholesky, Gram, factorize
from linkfit.linalg.rank import Span, clear_span, find_span
from linkfit.linalg.rows import Block, Rows
from linkfit.solvers.interior import interior_point
from linkfit.solvers.multistart import further_starts
from linkfit.solvers.newton import Point, Step, Verdict, minimize
from linkfit.solvers.objective import Objective, judge, rounding_noise
from linkfit.solvers.problem import Guess, Problem

_SAMPLE_STRIDE, _AMPLE_SAMPLE = 8, 2_000_000
_SAMPLE_ROWS_PER_COLUMN = 25
_LEAST_SAMPLED_LEVEL = 100
_CLEAR = 1e-4
_IMPLAUSIBLE = 100.0


class NoValidStart(ConvergenceError):
    """No coefficients give every row a valid mean."""


class Start(NamedTuple):
    """Well-conditioned columns, the likelihood on them, a valid point, and a curvature near it."""

    span: Span
    slope: Objective
    point: Point
    inverse: Cholesky


def find_starts(problem: Problem, guess: Guess | None, *, sample: bool = True) -> Iterator[Start]:
    """Valid starts, the cheapest first.

    A fit to a sample depends on the order of the rows, so it is used only where every start leads to one maximum.
    """
    likelihood = problem.likelihood
    if (guess or (sample and likelihood.concave)) and not (isinstance(likelihood, Glm) and likelihood.ends.walls):
        normal = (guess.gram, guess.gram.times(guess.coef)) if guess else _fit_samples(problem)
        if normal and (start := _warm_start(problem, *normal)) and _is_plausible(start):
            yield start
    gram, right = _regress(problem.rows, likelihood)
    span = find_span(problem.rows, problem.basis, problem.columns, gram, lambda block: likelihood.opening(block)[0])
    if span.basis.width > problem.basis.width:
        right = span.rows.sum(lambda block: block.x.back(likelihood.opening(block)[1]))
    poor, served = [], False
    for coef in _candidates(span, likelihood, span.factor.solve(right)):
        if (start := _start_at(problem, span, coef, warm=False)) and _is_plausible(start):
            served = True
            yield start
        elif start:
            poor.append(start)
    if not served:
        yield from sorted(poor, key=lambda start: start.point.value)[:2]


def _is_plausible(start: Start) -> bool:
    """Whether a start fits not far worse than a constant. An exponential loss falls only e-fold in each step."""
    slope = start.slope
    return slope.constant is not None or start.point.value < _IMPLAUSIBLE * (slope.likelihood.energy + slope.rows.size)


def _regress(rows: Rows, likelihood: Likelihood) -> tuple[Gram, Floats]:
    def normal_equations(block: Block) -> tuple[Gram, Floats]:
        weight, target = likelihood.opening(block)
        return block.x.gram(weight), block.x.back(target)

    return rows.sum(normal_equations)


def _candidates(span: Span, glm: Likelihood, regression: Floats) -> Iterator[Floats]:
    """Coefficients to try, the cheapest first."""
    # The regression can end right at a wall, from where no search gets away.
    if not (isinstance(glm, Glm) and glm.ends.walls):
        yield regression
    if not isinstance(glm, Glm):
        yield np.zeros_like(regression)
        return
    centre = float(glm.link.link(np.array([glm.centre]))[0])

    def level(block: Block) -> Floats:
        weight, height = glm.opening(block)[0], np.full(len(block.y), centre) - block.known()
        return block.x.back(height if weight is None else weight * height)

    flat = interior_point(span, glm.ends, centre, span.factor.solve(span.rows.sum(level)))
    yield flat
    # One far-out offset can drag both of those away from all the other rows.
    yield interior_point(span, glm.ends, centre, np.zeros_like(flat))
    if not glm.concave and np.isfinite(flat).all():
        yield from (interior_point(span, glm.ends, centre, coef) for coef in further_starts(span, glm, flat))


def _start_at(problem: Problem, span: Span, coef: Floats, *, warm: bool) -> Start | None:
    likelihood, several = problem.likelihood, len(span.gram.table) < coef.size
    # The rank was judged on one linear predictor, and holds for each.
    free = span.basis.each_output(span.free, coef.size) if several else span.free
    penalized = None
    if problem.firth is not None:
        penalized = free if len(problem.firth) == len(problem.columns) else problem.basis.positions[problem.firth]
    constant = span.gram if isinstance(likelihood, Glm) and likelihood.linear else None
    noise, price = (
        rounding_noise(likelihood, span.gram, coef),
        curvature_price(span.rows, coef.size // max(span.basis.width, 1)),
    )
    slope = Objective(span.rows, likelihood, free, span.gram, noise, price, penalized, None, constant)
    point = slope.evaluate(coef, several or (price < 1.8 and not warm))
    if not math.isfinite(point.value):
        return None
    if point.gram is not None and point.gram is not span.gram:
        factor = slope.invert(point.gram) if not several else factorize(point.gram, free)
        if factor.clearance > 0 or several:
            return Start(span, replace(slope, metric=point.gram) if several else slope, point, factor)
    return Start(span, slope, point, span.factor)


def curvature_price(rows: Rows, outputs: int) -> float:
    """What a curvature costs in gradients, from rough nanoseconds for a row and for a sweep."""
    x = rows.shape
    dense, slots, rest = len(x.dense), len(x.codes), x.width - x.lead
    gradient = rows.blocks.latency + rows.size * (1 + outputs) / 2 * (8 + 0.35 * dense + 1.2 * slots)
    curvature = rows.size * (0.8 * dense + 0.012 * dense**2 + 0.6 * slots * (slots / 2 + dense + 1))
    curvature += 0.03 * x.width * rest**2 + len(rows.blocks) * x.width * rest
    return curvature * outputs * (outputs + 1) / 2 / gradient


def _warm_start(problem: Problem, gram: Gram, right: Floats) -> Start | None:
    """Start from the normal equations of a guess, unless the columns may be collinear there or it is not valid."""
    span = clear_span(problem.rows, problem.basis, problem.columns, gram, _CLEAR)
    if span is None:
        return None
    # The nearest point that this model has, by the quadratic approximation at the guess.
    return _start_at(problem, span, span.factor.solve(right), warm=True)


def _fit_samples(problem: Problem) -> tuple[Gram, Floats] | None:
    """The normal equations that pool a rough fit from each place that holds rows."""
    rows, likelihood = problem.rows, problem.likelihood
    if len(rows.blocks) < 2 or (isinstance(likelihood, Glm) and likelihood.linear):
        return None
    if (pooled := rows.sum_by_place(partial(_fit_sample, problem))) is None:
        return None
    gram, right, size = pooled
    return gram * (rows.size / size), right * (rows.size / size)


def _fit_sample(problem: Problem, rows: Rows) -> tuple[Gram, Floats, int] | None:
    """The normal equations and size of a rough fit to some of the rows, if that is cheap and shows no trouble."""
    likelihood, most = problem.likelihood, max(_SAMPLE_STRIDE, rows.size // _AMPLE_SAMPLE)
    stride = min(most, rows.size // (_SAMPLE_ROWS_PER_COLUMN * problem.basis.width + 1))
    if stride < 3:
        return None
    sample = rows.sample(stride)
    if _has_rare_levels(sample, problem.basis.positions[problem.columns]):
        return None
    gram, right = _regress(sample, likelihood)
    span = clear_span(sample, problem.basis, problem.columns, gram, _CLEAR)
    if span is None:
        return None
    start = _start_at(replace(problem, firth=None), span, span.factor.solve(right), warm=True)
    if start is None or not start.inverse.clearance > 0:
        return None

    def stop_if_slow(step: Step, small: bool) -> Verdict:
        return "done" if small else judge(start.slope, 20.0, 12, step, False)

    search = replace(start.slope.search(), precision=0.1, judge=stop_if_slow)
    step, reached = minimize(search, start.point, start.inverse)
    if not reached or step.point.gram is None:
        return None
    return step.point.gram, step.point.gram.times(step.point.coef + step.direction), sample.size


def _has_rare_levels(sample: Rows, positions: Ints) -> bool:
    """Whether some level has so few rows that a sample would mislead more than a cold start."""
    coded = sample.shape.coded
    if not coded:
        return False
    counts = sample.sum(lambda block: np.bincount(block.x.codes.ravel(), minlength=coded))
    return bool(counts[positions[positions < coded]].min(initial=_LEAST_SAMPLED_LEVEL) < _LEAST_SAMPLED_LEVEL)
