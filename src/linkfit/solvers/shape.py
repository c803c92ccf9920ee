"""Estimate a likelihood's shape, such as a negative binomial's theta, by the highest maximum of its profile.

The profile can have several maxima, and the infinite limit can be one of them. So its whole range is scanned first.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from linkfit.errors import ConvergenceError
from linkfit.likelihoods.optional import IntervalSearch, ShapeSearch
from linkfit.linalg.rows import Block
from linkfit.solvers.interval import solve_in_interval
from linkfit.solvers.objective import Goal
from linkfit.solvers.problem import Guess, Problem
from linkfit.solvers.restricted import total_leverages
from linkfit.solvers.solution import Solved
from linkfit.solvers.solve import solve

_MOST_TURNS = 100
_MANY_ROWS = 20_000
# Where no row has more leverage than this, the coefficients hardly move with the shape, and the scan holds them.
_HIGH_LEVERAGE = 0.02
_DIFFERENCE = 1e-3
# So far above the scan, the profile slopes as it does at the limit.
_NEAR_LIMIT = 5.0


class _ProfilePoint(NamedTuple):
    """The profile at a position. The information holds the coefficients."""

    position: float
    loglik: float
    score: float
    information: float
    fit: Solved


_Profile = Callable[[float, Solved], _ProfilePoint]
"""Gives the point at a position, starting from a fit near it."""


def solve_with_shape(problem: Problem, guess: Guess | None = None, *, restricted: bool = False) -> Solved:
    """Solve for the coefficients and any shape. The objective of the result has the likelihood at that shape.

    If `restricted`, the shape maximizes the likelihood with the coefficients integrated out, by Laplace's method.
    """
    search = problem.likelihood.shape_search(problem.rows)
    if search is None:
        return solve(problem, guess)
    if isinstance(search, IntervalSearch):
        return solve_in_interval(problem, search, guess, restricted)
    at_limit = replace(problem, likelihood=search.at(math.inf))
    if not search.scan:
        return solve(at_limit)
    # Of many rows, the fit at the limit is seldom more than a start.
    fit = solve(at_limit, goal="value" if problem.rows.size > _MANY_ROWS and not restricted else "curvature")
    limit = _ProfilePoint(math.inf, search.saturated(math.inf) - fit.solution.deviance / 2, 0.0, math.nan, fit)
    with np.errstate(all="ignore"):
        best = _highest(problem, search, limit, restricted)
    if best.position == math.inf:
        return fit if fit.optimum.objective.goal == "curvature" else solve(at_limit, fit.guess())
    solution, optimum = best.fit
    objective = replace(optimum.objective, likelihood=search.at(best.position, best.information))
    return Solved(solution, replace(optimum, objective=objective))


def _highest(problem: Problem, search: ShapeSearch, limit: _ProfilePoint, restricted: bool) -> _ProfilePoint:
    rows = limit.fit.optimum.objective.rows
    coef = limit.fit.solution.coef
    exact = partial(_restricted, problem, search) if restricted else partial(_refitted, problem, search, "curvature")
    refits = _greatest_leverage(limit.fit) > _HIGH_LEVERAGE
    rough = partial(_refitted, problem, search, "value") if refits else partial(_held, search.held(rows, coef))
    scan = list(_scan(rough, search, limit))
    starts = [(start.position, start.fit) for start in _peaks(scan)]
    inward = search.moment_estimate(rows, coef)
    if inward is not None and (scan[0].score > 0 or not starts):
        starts.append((inward, limit.fit))
    if not refits:
        starts = [(_vertex(rough, position, limit.fit), limit.fit) for position, _ in starts]
    if restricted:
        limit = limit._replace(loglik=_integrated(search, math.inf, limit.fit))
        # The restricted likelihood can rise on leaving the limit where the likelihood itself falls.
        if inward is None and exact(scan[0].position + _NEAR_LIMIT, limit.fit).score < 0:
            inward = scan[0].position
            starts.append((inward, scan[0].fit))
    maxima = [_ascend(exact, *start, search.ceiling) for start in starts]
    found = [point for point in maxima if point.position < search.ceiling]
    return max(found if found and inward is not None else [limit, *found], key=lambda point: point.loglik)


def _scan(profile: _Profile, search: ShapeSearch, limit: _ProfilePoint) -> Iterator[_ProfilePoint]:
    """Points from near the limit down to where none can be the highest."""
    point = limit
    best = limit.loglik
    for position in search.scan:
        point = profile(position, point.fit)
        yield point
        best = max(best, point.loglik)
        if search.saturated(position) < best:
            return


def _peaks(scan: list[_ProfilePoint]) -> Iterator[_ProfilePoint]:
    """The better end of each step of the scan that must hold a maximum, by the slopes and values at its ends."""
    for upper, lower in pairwise(scan):
        higher = max(lower, upper, key=lambda point: point.loglik)
        if lower.score > 0 >= upper.score or (higher.score > 0) == (higher is lower):
            yield higher


def _ascend(profile: _Profile, position: float, near: Solved, ceiling: float) -> _ProfilePoint:
    """A maximum of the profile, by the secant method within a bracket, or a point at the ceiling."""
    low, high = -math.inf, math.inf
    before = None
    for _ in range(_MOST_TURNS):
        point = profile(position, near)
        low, high = (position, high) if point.score > 0 else (low, position)
        curvature = (before.score - point.score) / (position - before.position) if before else point.information
        step = min(max(point.score / curvature, -1.0), 1.0) if curvature > 0 else math.copysign(1.0, point.score)
        settled = curvature > 0 and step * step * curvature < 1e-14 and abs(step) < 1e-4
        if settled or min(abs(step), high - low) < 1e-11 or position >= ceiling:
            return point
        position = position + step if low < position + step < high else (low + high) / 2
        before = point
        near = point.fit
    raise ConvergenceError("The estimate of the family's shape, such as theta, did not converge. Give it a fixed one.")


def _vertex(profile: _Profile, position: float, near: Solved) -> float:
    """A few short Newton steps toward a maximum of a rough profile."""
    for _ in range(4):
        point = profile(position, near)
        if point.information > 0:
            position += min(max(point.score / point.information, -0.5), 0.5)
    return position


def _refitted(problem: Problem, search: ShapeSearch, goal: Goal, position: float, near: Solved) -> _ProfilePoint:
    """The profile itself."""
    solution, optimum = solve(replace(problem, likelihood=search.at(position)), near.guess(), goal)
    solution = replace(solution, steps=solution.steps + near.solution.steps)
    score, information = search.derivatives(optimum.objective.rows, solution.coef, position)
    loglik = search.saturated(position) - solution.deviance / 2
    return _ProfilePoint(position, loglik, score, information, Solved(solution, optimum))


def _restricted(problem: Problem, search: ShapeSearch, position: float, near: Solved) -> _ProfilePoint:
    """The restricted log-likelihood. The information is still that of the profile."""
    point = _refitted(problem, search, "curvature", position, near)
    below, above = total_leverages(point.fit, [search.at(position + move) for move in (-_DIFFERENCE, _DIFFERENCE)])
    slope = float(above - below) / (2 * _DIFFERENCE)
    return point._replace(loglik=_integrated(search, position, point.fit), score=point.score - slope / 2)


def _integrated(search: ShapeSearch, position: float, fit: Solved) -> float:
    """The restricted log-likelihood, but for terms in the penalties alone."""
    return search.saturated(position) - (fit.solution.objective + fit.optimum.factor.log_determinant()) / 2


def _held(loglik: Callable[[float], float], position: float, near: Solved) -> _ProfilePoint:
    """The log-likelihood with the coefficients held, and its derivatives by differences."""
    step = 1e-2
    below, middle, above = (loglik(position + move) for move in (-step, 0.0, step))
    return _ProfilePoint(position, middle, (above - below) / (2 * step), (2 * middle - above - below) / step**2, near)


def _greatest_leverage(fit: Solved) -> float:
    objective = fit.optimum.objective
    if objective.index.count > 1:
        return 1.0
    inverse = fit.optimum.factor.inverse()

    def greatest(block: Block) -> float:
        roots = objective.likelihood.curvature_roots(block, objective.index.predictors(block, fit.solution.coef))
        return float((np.square(roots) * block.x.quadratic(inverse)).max())

    return max(objective.rows.each(greatest))
