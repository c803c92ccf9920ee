"""Estimate the negative binomial's theta, by the highest maximum of its profile likelihood.

The profile can have several maxima, and the Poisson limit can be one of them. So a scan of its whole range comes first.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import digamma, zeta

from linkfit.arrays import Floats
from linkfit.errors import ConvergenceError
from linkfit.families import NegativeBinomial
from linkfit.families.builtin import log_quotient
from linkfit.likelihoods.glm import Glm
from linkfit.linalg.rows import Block, Rows
from linkfit.solvers.problem import Problem
from linkfit.solvers.solve import Solution, solve

_MOST_TURNS = 100
# Once theta is this many times the responses, the extra variance is lost in rounding.
_POISSON_RATIO = 1e8
_LEAST_THETA = 1e-10
# Where no row has more leverage than this, the coefficients hardly move with theta, and the scan holds them.
_HIGH_LEVERAGE = 0.02
_BINS_PER_UNIT, _MOST_LOG = 64, 300.0


@dataclass(frozen=True)
class Theta:
    """An estimate of theta and its standard error."""

    estimate: float
    std_error: float


class _Point(NamedTuple):
    """The profile at a log theta. The derivatives are in log theta, and the information holds the coefficients."""

    position: float
    loglik: float
    score: float
    information: float
    solution: Solution


_Profile = Callable[[float, Solution], _Point]
"""Gives the point at a log theta, starting from a solution near it."""


class _Counts(NamedTuple):
    """The distinct responses and their weights, on which alone the costly gamma functions depend."""

    values: Floats
    weights: Floats

    @classmethod
    def of(cls, rows: Rows) -> "_Counts":
        def tally(values: Floats, weights: Floats | None) -> Floats:
            distinct, which = np.unique(values, return_inverse=True)
            return np.array([distinct, np.bincount(which, weights)])

        return cls(*tally(*rows.join(lambda block: tally(block.y, block.weights))))

    def saturated(self, theta: float) -> float:
        """The log-likelihood of a perfect fit, which rises with theta and bounds the profile."""
        density = NegativeBinomial(theta).log_density
        assert density is not None
        return float(density(self.values, np.maximum(self.values, 1e-300), self.weights, 1.0).sum())


def solve_with_theta(problem: Problem) -> tuple[Solution, Theta]:
    """Maximize over the coefficients and theta. If no finite theta does better, the result is the Poisson fit."""
    poisson, counts = solve(_with_theta(problem, math.inf)), _Counts.of(problem.rows)
    limit = _Point(math.inf, counts.saturated(math.inf) - poisson.deviance / 2, 0.0, math.nan, poisson)
    if not counts.values[-1]:
        return poisson, Theta(math.inf, math.nan)
    ceiling = math.log(_POISSON_RATIO * counts.values[-1])
    exact = partial(_refitted, problem, counts)
    with np.errstate(all="ignore"):
        excess, spread, leverage = _overdispersion(poisson)
        rough = exact if leverage > _HIGH_LEVERAGE else partial(_held, counts, _binned(poisson))
        scan = list(_scan(rough, counts, limit))
        starts = [(start.position, start.solution) for start in _peaks(scan)]
        rising = excess > 1e-9 * spread
        if rising and (scan[0].score > 0 or not starts):
            starts.append((math.log(spread / excess), poisson))
        if rough is not exact:
            starts = [(_vertex(rough, position, poisson), poisson) for position, _ in starts]
        maxima = [_ascend(exact, *start, ceiling) for start in starts]
    found = [point for point in maxima if point.position < ceiling]
    best = max(found if found and rising else [limit, *found], key=lambda point: point.loglik)
    theta = math.exp(best.position)
    return best.solution, Theta(theta, theta / math.sqrt(best.information) if best.information > 0 else math.nan)


def _with_theta(problem: Problem, theta: float) -> Problem:
    assert isinstance(problem.likelihood, Glm)
    return replace(problem, likelihood=replace(problem.likelihood, family=NegativeBinomial(theta)))


def _scan(profile: _Profile, counts: _Counts, limit: _Point) -> Iterator[_Point]:
    """Points at unit steps of log theta, from near the Poisson limit down to where none can be the highest."""
    position, point, best = math.log(10 * max(counts.values[-1], 1.0)), limit, limit.loglik
    while position > math.log(_LEAST_THETA):
        point = profile(position, point.solution)
        yield point
        best = max(best, point.loglik)
        if counts.saturated(math.exp(position)) < best:
            return
        position -= 1


def _peaks(scan: list[_Point]) -> Iterator[_Point]:
    """The better end of each step of the scan that must hold a maximum, by the slopes and heights at its ends."""
    for upper, lower in pairwise(scan):
        higher = max(lower, upper, key=lambda point: point.loglik)
        if lower.score > 0 >= upper.score or (higher.score > 0) == (higher is lower):
            yield higher


def _ascend(profile: _Profile, position: float, near: Solution, ceiling: float) -> _Point:
    """A maximum of the profile, by the secant method within a bracket, or a point at the ceiling."""
    low, high, before = -math.inf, math.inf, None
    for _ in range(_MOST_TURNS):
        point = profile(position, near)
        low, high = (position, high) if point.score > 0 else (low, position)
        curvature = (before.score - point.score) / (position - before.position) if before else point.information
        step = min(max(point.score / curvature, -1.0), 1.0) if curvature > 0 else math.copysign(1.0, point.score)
        settled = curvature > 0 and step * step * curvature < 1e-14 and abs(step) < 1e-4
        if settled or min(abs(step), high - low) < 1e-11 or position >= ceiling:
            return point
        position = position + step if low < position + step < high else (low + high) / 2
        before, near = point, point.solution
    raise ConvergenceError("The estimate of theta did not converge. Fix it with lk.NegativeBinomial(theta=...).")


def _vertex(profile: _Profile, position: float, near: Solution) -> float:
    """A few short Newton steps toward a maximum of a rough profile."""
    for _ in range(4):
        point = profile(position, near)
        if point.information > 0:
            position += min(max(point.score / point.information, -0.5), 0.5)
    return position


def _refitted(problem: Problem, counts: _Counts, position: float, near: Solution) -> _Point:
    """The profile itself."""
    theta = math.exp(position)
    solution = solve(_with_theta(problem, theta), near.guess())
    solution = replace(solution, steps=solution.steps + near.steps)

    def of_means(block: Block) -> tuple[float, float]:
        mu = _means(solution, block)
        gap = block.y - mu
        ratio = gap / (mu + theta)
        first = log_quotient(block.y + theta, mu + theta, gap) - ratio
        return block.total(first), block.total(ratio * ratio / (block.y + theta))

    # Each part is a remainder of second order, so nothing cancels when theta is large.
    first, second = solution.slope.rows.sum(of_means)
    above, above_slope = _digamma_excess(counts.values + theta)
    base, base_slope = _digamma_excess(np.array([theta]))
    score = theta * (first + float(counts.weights @ (above - base)))
    information = -(score + theta * theta * (second + float(counts.weights @ (above_slope - base_slope))))
    return _Point(position, counts.saturated(theta) - solution.deviance / 2, score, information, solution)


def _held(counts: _Counts, bins: Floats, position: float, near: Solution) -> _Point:
    """The log-likelihood with the means held, which is linear in the responses but for terms in their counts."""
    weights, y, mu = bins

    def loglik(theta: float) -> float:
        values = counts.values
        perfect = values * np.log(np.maximum(values, 1e-300) / (values + theta)) - theta * np.log1p(values / theta)
        fitted = -y * np.log1p(theta / mu) - theta * np.log1p(mu / theta)
        return counts.saturated(theta) + float(weights @ fitted - counts.weights @ perfect)

    step = 1e-2
    below, middle, above = (loglik(math.exp(position + move)) for move in (-step, 0.0, step))
    return _Point(position, middle, (above - below) / (2 * step), (2 * middle - above - below) / step**2, near)


def _binned(solution: Solution) -> Floats:
    """The total weight, mean response and mean fitted value of the rows in each narrow band of fitted values."""
    size = round(2 * _MOST_LOG * _BINS_PER_UNIT) + 1

    def totals(block: Block) -> Floats:
        mu = np.maximum(_means(solution, block), math.exp(-_MOST_LOG))
        bands = ((np.log(mu) + _MOST_LOG) * _BINS_PER_UNIT).astype(np.intp)
        return np.array([np.bincount(bands, block.weighted(part), size) for part in (np.ones(len(mu)), block.y, mu)])

    sums = solution.slope.rows.sum(totals)
    weights, y, mu = sums[:, sums[0] > 0]
    return np.array([weights, y / weights, mu / weights])


def _means(solution: Solution, block: Block) -> Floats:
    glm = solution.slope.likelihood
    assert isinstance(glm, Glm)
    mu = np.minimum(glm.link.inverse(block.predictor(solution.coef)), math.exp(_MOST_LOG))
    return mu if block.settled is None else np.where(block.settled, 0.0, mu)


def _overdispersion(poisson: Solution) -> tuple[float, float, float]:
    """The score for 1 / theta at the Poisson limit and its information, and the greatest leverage of that fit."""
    inverse = poisson.factor.inverse()

    def summarize(block: Block) -> tuple[float, float, float]:
        mu = _means(poisson, block)
        weight = np.square(poisson.slope.likelihood.curvature_roots(block, block.predictor(poisson.coef)))
        leverage = float((weight * block.x.quadratic(inverse)).max())
        return block.total(np.square(block.y - mu) - block.y), block.total(mu * mu), leverage

    excess, spread, leverages = zip(*poisson.slope.rows.each(summarize), strict=True)
    return sum(excess), sum(spread), max(leverages)


def _digamma_excess(x: Floats) -> tuple[Floats, Floats]:
    """digamma(x) - log(x) and its derivative, by their series where the differences would cancel."""
    u, large = 1 / x, x > 200
    value = np.where(large, -u * (1 / 2 + u * (1 / 12 - u * u / 120)), digamma(x) - np.log(x))
    return value, np.where(large, u * u * (1 / 2 + u * (1 / 6 - u * u / 30)), zeta(2, x) - u)
