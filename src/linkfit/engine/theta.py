"""Estimate the negative binomial's theta, in turn with the coefficients.

The two are orthogonal, so a few turns are enough.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import digamma, zeta

from linkfit.arrays import Floats
from linkfit.engine.glm import Glm
from linkfit.engine.problem import Problem
from linkfit.engine.rows import Block, Rows
from linkfit.engine.solve import Solution, solve
from linkfit.errors import ConvergenceError
from linkfit.families import NegativeBinomial

_MOST_TURNS = 200
# Once theta is this many times the responses, the extra variance is lost in rounding.
_POISSON_RATIO = 1e8


@dataclass(frozen=True)
class Theta:
    """An estimate of theta and its standard error."""

    estimate: float
    std_error: float


def solve_with_theta(problem: Problem) -> tuple[Solution, Theta]:
    """Maximize over the coefficients and theta. Without overdispersion the result is the Poisson fit."""
    glm = problem.likelihood
    assert isinstance(glm, Glm)

    def at(theta: float) -> Problem:
        return replace(problem, likelihood=replace(glm, family=NegativeBinomial(theta)))

    poisson = solution = solve(at(math.inf))
    excess, spread = solution.slope.rows.sum(lambda block: _overdispersion(block, _means(solution, block)))
    if excess <= 1e-9 * spread:
        return poisson, Theta(math.inf, math.nan)
    counts, theta, steps = _histogram(problem.rows), spread / excess, solution.steps
    for turn in range(_MOST_TURNS):
        theta, change, information = _maximize_theta(solution, counts, theta)
        if theta > _POISSON_RATIO * counts[0][-1]:
            return poisson, Theta(math.inf, math.nan)
        solution = solve(at(theta), solution.guess())
        steps += solution.steps
        if turn and (change * change * information < 1e-14 or abs(change) < 1e-11):
            return replace(solution, steps=steps), Theta(theta, theta / math.sqrt(information))
    raise ConvergenceError("The estimate of theta did not converge. Fix it with lk.NegativeBinomial(theta=...).")


def _means(solution: Solution, block: Block) -> Floats:
    glm = solution.slope.likelihood
    assert isinstance(glm, Glm)
    mu = glm.link.inverse(block.predictor(solution.coef))
    return mu if block.settled is None else np.where(block.settled, 0.0, mu)


def _overdispersion(block: Block, mu: Floats) -> tuple[float, float]:
    """The score for 1 / theta at the Poisson limit, and its information. Their ratio is a moment estimate."""
    return block.total(np.square(block.y - mu) - block.y), block.total(mu * mu)


def _histogram(rows: Rows) -> tuple[Floats, Floats]:
    """The distinct responses and their weights, on which alone the costly gamma functions depend."""

    def tally(values: Floats, weights: Floats | None) -> Floats:
        distinct, which = np.unique(values, return_inverse=True)
        return np.array([distinct, np.bincount(which, weights)])

    values, weights = tally(*rows.join(lambda block: tally(block.y, block.weights)))
    return values, weights


def _maximize_theta(solution: Solution, counts: tuple[Floats, Floats], theta: float) -> tuple[float, float, float]:
    """Newton's method on log theta, within a bracket. Returns theta, the change in its log, and the information."""
    start = position = math.log(theta)
    low, high, information = -math.inf, math.inf, 0.0
    for _ in range(_MOST_TURNS):
        score, information = _derivatives(solution, counts, math.exp(position))
        low, high = (position, high) if score > 0 else (low, position)
        step = min(max(score / information, -2.0), 2.0) if information > 0 else math.copysign(2.0, score)
        position = position + step if low <= position + step <= high else (low + high) / 2
        if (abs(step) < 1e-5 and information > 0) or math.exp(position) > _POISSON_RATIO * counts[0][-1]:
            break
    return math.exp(position), position - start, information


def _derivatives(solution: Solution, counts: tuple[Floats, Floats], theta: float) -> tuple[float, float]:
    """The first derivative of the log-likelihood in log theta, and minus the second."""

    def of_means(block: Block) -> tuple[float, float]:
        mu = _means(solution, block)
        ratio = (block.y - mu) / (mu + theta)
        return block.total(np.log1p(ratio) - ratio), block.total(ratio * ratio / (block.y + theta))

    # Each part is a remainder of second order, so nothing cancels when theta is large.
    y, weights = counts
    first, second = solution.slope.rows.sum(of_means)
    (above, above_slope), (base, base_slope) = _digamma_excess(y + theta), _digamma_excess(np.array([theta]))
    score = theta * (first + float(weights @ (above - base)))
    return score, -(score + theta * theta * (second + float(weights @ (above_slope - base_slope))))


def _digamma_excess(x: Floats) -> tuple[Floats, Floats]:
    """digamma(x) - log(x) and its derivative, by their series where the differences would cancel."""
    u, large = 1 / x, x > 200
    value = np.where(large, -u * (1 / 2 + u * (1 / 12 - u * u / 120)), digamma(x) - np.log(x))
    return value, np.where(large, u * u * (1 / 2 + u * (1 / 6 - u * u / 30)), zeta(2, x) - u)
