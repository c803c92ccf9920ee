"""Find valid points from which to search, and judge the rank on the way."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from linkfit.arrays import Floats, Ints
from linkfit.errors import ConvergenceError
from linkfit.likelihoods.base import Likelihood
from linkfit.likelihoods.sweep import Point, evaluate
from linkfit.linalg.gram import Cholesky, Gram, factorize
from linkfit.linalg.rank import Span, all_vary, clear_span
from linkfit.linalg.rows import Block, Rows
from linkfit.solvers.interior import interior_point
from linkfit.solvers.multistart import further_starts
from linkfit.solvers.newton import Step, Verdict, minimize
from linkfit.solvers.objective import Objective, curvature_price, rounding_noise
from linkfit.solvers.problem import Guess, Problem
from linkfit.solvers.space import Space, find_spans

_SAMPLE_STRIDE = 8
_AMPLE_SAMPLE = 2_000_000
_SAMPLE_ROWS_PER_COLUMN = 25
_LEAST_SAMPLED_LEVEL = 100
_WORTH_SAMPLING = 12_000
_CLEAR = 1e-4
_IMPLAUSIBLE = 100.0
# Under this price, a fresh curvature at the start saves more gradients than it costs.
_CHEAP = 1.8

_Targets = Callable[[Block], tuple[Floats | None, Floats]]
"""Gives weights, and for each predictor a weighted response to be regressed."""


class NoValidStart(ConvergenceError):
    """No coefficients give every row a valid mean."""


class Start(NamedTuple):
    """The coefficients to move, the objective on them, a valid point, and a curvature near it."""

    space: Space
    objective: Objective
    point: Point
    inverse: Cholesky


class _Products(NamedTuple):
    """The right sides of the normal equations: of the linear predictors, and the mean of each free parameter's."""

    linear: Floats
    free: Floats


def find_starts(problem: Problem, guess: Guess | None, *, sample: bool = True) -> Iterator[Start]:
    """Valid starts, the cheapest first.

    A fit to a sample depends on the order of the rows, so it is used only where every start leads to one minimum.
    """
    likelihood = problem.likelihood
    if problem.penalty and problem.penalty.shrinks:
        yield from filter(None, [_shrunken_start(problem, guess)])
        return
    if problem.basis.steps:
        # A guess is of the stored columns alone.
        guess = None
    if (guess or (sample and likelihood.concave)) and not likelihood.bounded:
        normal = (guess.gram, guess.gram.times(guess.coef)) if guess else _fit_samples(problem)
        if normal and (start := _warm_start(problem, *normal)) and _is_plausible(start):
            yield start
    yield from _cold_starts(problem)


def _is_plausible(start: Start) -> bool:
    """Whether a start fits not far worse than a constant. An exponential loss falls only e-fold in each step."""
    objective = start.objective
    worst = _IMPLAUSIBLE * (objective.likelihood.energy + objective.rows.size)
    return objective.constant is not None or start.point.value < worst


def _objective(problem: Problem, space: Space, metric: Gram, coef: Floats) -> Objective:
    likelihood = problem.likelihood
    return Objective(
        space.rows,
        likelihood,
        space.index,
        space.spanning,
        metric,
        noise=rounding_noise(likelihood, metric, coef),
        price=curvature_price(space.rows, space.index),
        penalty=problem.penalty,
        constant=metric if likelihood.quadratic else None,
    )


def _start_near(space: Space, objective: Objective, coef: Floats, factor: Cholesky, *, fresh: bool) -> Start | None:
    """The start at some coefficients if they are valid, given the factor of the objective's metric."""
    point = objective.evaluate(coef, fresh)
    if not math.isfinite(point.value):
        return None
    if point.gram is not None and point.gram is not objective.metric:
        own = objective.invert(point.gram)
        factor = own if own.clearance > 0 else factor
    return Start(space, objective, point, factor)


def _start_afresh(problem: Problem, space: Space, coef: Floats, metric: Gram | None = None) -> Start | None:
    """The start at some coefficients if they are valid, with their own curvature. By default that is the metric too."""
    point = None
    if metric is None:
        point = evaluate(space.rows, problem.likelihood, space.index, coef, True)
        metric = point.gram
    assert metric is not None
    objective = _objective(problem, space, metric, coef)
    if point is None or problem.penalty:
        point = objective.evaluate(coef, True)
    assert point.gram is not None
    return Start(space, objective, point, objective.invert(point.gram)) if math.isfinite(point.value) else None


def _start_in(problem: Problem, space: Space, span: Span, coef: Floats, cheap: float) -> Start | None:
    """The start at a regression's coefficients, with a fresh curvature if its price is under `cheap`."""
    if space.index.count > 1:
        return _start_afresh(problem, space, coef)
    # With one predictor, the matrix by which the rank was judged is an information.
    objective = _objective(problem, space, span.gram, coef)
    return _start_near(space, objective, coef, span.factor, fresh=objective.price < cheap)


def _shrunken_start(problem: Problem, guess: Guess | None) -> Start | None:
    """Start at a guess, or with no slopes. The penalty determines them all, so none is aliased."""
    space = Space.unjudged(problem)
    if guess is None:
        return _start_afresh(problem, space, space.index.intercepts(problem.likelihood.constant))
    return _start_afresh(problem, space, *guess)


def _warm_start(problem: Problem, gram: Gram, right: Floats) -> Start | None:
    """Start from the normal equations of a guess, unless the columns may be collinear there or it is not valid."""
    space = Space.unjudged(problem)
    factor = factorize(gram, space.spanning)
    if not (factor.clearance > _CLEAR and all_vary(gram, problem.basis, space.working[0])):
        return None
    # The nearest point that this model has, by the quadratic approximation at the guess.
    coef = factor.solve(right)
    return _start_near(space, _objective(problem, space, gram, coef), coef, factor, fresh=False)


def regression_start(problem: Problem) -> tuple[Space, list[Span], Floats]:
    """Judge the rank of each predictor's columns, and regress the likelihood's working responses on them."""
    likelihood = problem.likelihood
    gram, products = _normal_equations(problem.rows, likelihood, likelihood.start)
    spans = find_spans(problem, gram, lambda block: likelihood.start(block)[0])
    space = Space.of(likelihood, spans)
    if space.index.basis.width > problem.basis.width:
        products = _products(space, likelihood.start)
    return space, spans, _regression(space, spans, products)


def _cold_starts(problem: Problem) -> Iterator[Start]:
    """The plausible starts that need no guess, or failing those the two best."""
    space, spans, regression = regression_start(problem)
    poor = []
    served = False
    for coef in _candidates(space, spans, problem.likelihood, regression):
        start = _start_in(problem, space, spans[0], coef, _CHEAP)
        if start and _is_plausible(start):
            served = True
            yield start
        elif start:
            poor.append(start)
    if not served:
        yield from sorted(poor, key=lambda start: start.point.value)[:2]


def _block_products(linear: int, weights: Floats | None, targets: Floats, block: Block) -> tuple[Floats, Floats, float]:
    if len(targets) == linear:
        return block.x.back(targets), np.empty(0), 1.0
    total = len(block.y) if weights is None else float(weights.sum())
    return block.x.back(targets[:linear]), targets[linear:].sum(axis=1), total


def _normal_equations(rows: Rows, likelihood: Likelihood, targets: _Targets) -> tuple[Gram, _Products]:
    linear = sum(not each.free for each in likelihood.predictors)

    def summarize(block: Block) -> tuple[Gram, Floats, Floats, float]:
        weights, wanted = targets(block)
        return block.x.gram(weights), *_block_products(linear, weights, wanted, block)

    gram, products, sums, weight = rows.sum(summarize)
    return gram, _Products(products, sums / weight)


def _products(space: Space, targets: _Targets) -> _Products:
    products, sums, weight = space.rows.sum(lambda block: _block_products(space.index.linear, *targets(block), block))
    return _Products(products, sums / weight)


def _regression(space: Space, spans: list[Span], products: _Products) -> Floats:
    if space.index.count == 1:
        return spans[0].factor.solve(products.linear[0])
    linear = np.array([span.factor.solve(right) for span, right in zip(spans, products.linear, strict=True)])
    return space.index.absorbed(linear, products.free)


def _candidates(space: Space, spans: list[Span], likelihood: Likelihood, regression: Floats) -> Iterator[Floats]:
    """Coefficients to try, the cheapest first."""
    # The regression can end right at a boundary, from where no search gets away.
    if not likelihood.bounded:
        yield regression
    constant = likelihood.constant

    def level(block: Block) -> tuple[Floats | None, Floats]:
        weights = likelihood.start(block)[0]
        targets = np.outer(constant, np.ones(len(block.y)))
        targets[0] -= block.known()
        return weights, targets if weights is None else weights * targets

    def inside(coef: Floats) -> Floats:
        first, others = np.split(coef, [space.index.basis.width])
        return np.append(interior_point(spans[0], likelihood.valid_range, float(constant[0]), first), others)

    flat = inside(_regression(space, spans, _products(space, level)))
    yield flat
    # One far-out offset can drag both of those away from all the other rows.
    yield inside(space.index.intercepts(np.append(0.0, constant[1:])))
    if not likelihood.concave and np.isfinite(flat).all():
        yield from map(inside, further_starts(space, spans[0], likelihood, flat))


def _fit_samples(problem: Problem) -> tuple[Gram, Floats] | None:
    """The normal equations that pool a rough fit from each place that holds rows."""
    rows = problem.rows
    if problem.likelihood.quadratic or (len(rows.blocks) < 2 and rows.size < _WORTH_SAMPLING):
        return None
    if (pooled := rows.sum_by_place(partial(_fit_sample, replace(problem, penalty=None)))) is None:
        return None
    gram, right, size = pooled
    return gram * (rows.size / size), right * (rows.size / size)


def _fit_sample(problem: Problem, rows: Rows) -> tuple[Gram, Floats, int] | None:
    """The normal equations and size of a rough fit to some of the rows, if that is cheap and shows no trouble."""
    most = max(_SAMPLE_STRIDE, rows.size // _AMPLE_SAMPLE)
    stride = min(most, rows.size // (_SAMPLE_ROWS_PER_COLUMN * problem.basis.width + 1))
    if stride < 3:
        return None
    sample = rows.sample(stride)
    if _has_rare_levels(sample, problem.basis.positions[problem.columns]):
        return None
    start = _start_of_sample(replace(problem, rows=sample))
    if start is None or not start.inverse.clearance > 0:
        return None

    def stop_if_slow(step: Step, small: bool) -> Verdict:
        return "done" if small else start.objective.judge(20.0, 12, step, False)

    search = replace(start.objective.search(), precision=0.1, judge=stop_if_slow)
    step, reached = minimize(search, start.point, start.inverse)
    if not reached or step.point.gram is None:
        return None
    return step.point.gram, step.point.gram.times(step.point.coef + step.direction), sample.size


def _start_of_sample(problem: Problem) -> Start | None:
    """From a sample of the sample if that is large enough, and otherwise from a regression."""
    rows = problem.rows
    likelihood = problem.likelihood
    if rows.size > _WORTH_SAMPLING * _SAMPLE_STRIDE / 2 and (normal := _fit_samples(problem)):
        return _warm_start(problem, *normal)
    gram, products = _normal_equations(rows, likelihood, likelihood.start)
    found = (clear_span(rows, problem.basis, columns, gram, _CLEAR) for columns in problem.columns_by_predictor)
    if len(spans := [span for span in found if span]) < len(products.linear):
        return None
    space = Space.of(likelihood, spans)
    return _start_in(problem, space, spans[0], _regression(space, spans, products), 0.0)


def _has_rare_levels(sample: Rows, positions: Ints) -> bool:
    """Whether some level has so few rows that a sample would mislead more than a cold start."""
    coded = sample.shape.coded
    if not coded:
        return False
    counts = sample.sum(lambda block: block.x.level_counts())
    return bool(counts[positions[positions < coded]].min(initial=_LEAST_SAMPLED_LEVEL) < _LEAST_SAMPLED_LEVEL)
