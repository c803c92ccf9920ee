"""Take a valid start to the supremum of the likelihood: inside, at infinity, or on the edge of the valid range."""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from linkfit.arrays import Floats, Ints
from linkfit.errors import ConvergenceError
from linkfit.likelihoods.base import Likelihood, evaluate
from linkfit.likelihoods.glm import Glm
from linkfit.linalg.gram import Cholesky, Gram, factorize
from linkfit.linalg.rows import Block, Rows
from linkfit.penalties.firth import evaluate_firth
from linkfit.solvers.newton import PRECISION, Inverse, Point, Search, Step, Verdict, minimize
from linkfit.solvers.separation import Limit, find_limit, settle

# The square of a few rounding errors, relative to the squared size of the fit.
_ROUNDING = 1e-30
# Separation is looked for once the curvature along a slow step has fallen this many times since the start.
_SUSPICION = 20.0
_ROUGH, _LEVEL = 1e-9, 1e-11
_DAMPING = 1e-14
_STEPS_BEFORE_BARRIER, _SCORING_STEPS = 15, 25
_BARRIER_SHRINK, _BARRIER_STAGES = 0.05, 10


@dataclass(frozen=True, slots=True)
class Objective:
    """A likelihood to climb, on well-conditioned columns.

    Attributes
    ----------
    spanning
        The positions of the coefficients that the model has.
    metric, noise
        The curvature at the start, by which to measure steps, and the deviance that rounding alone could cause.
    price
        What a curvature costs, in gradients.
    firth
        For Firth's penalty, the positions whose information it is of.
    limit
        The separation found so far. Its outcomes are marked in `rows`.
    constant
        The curvature, if it is the same everywhere.
    rough
        Whether only the height of the maximum is wanted.
    trail
        Collects the points of the search, if given.
    """

    rows: Rows
    likelihood: Likelihood
    spanning: Ints
    metric: Gram
    noise: float
    price: float
    firth: Ints | None = None
    limit: Limit | None = None
    constant: Gram | None = None
    rough: bool = False
    trail: list[Point] | None = None

    @property
    def free(self) -> Ints:
        """The positions of the coefficients that the unsettled outcomes determine."""
        return self.spanning[~np.isin(self.spanning, self.limit.pivots)] if self.limit else self.spanning

    def evaluate(self, coef: Floats, curvature: bool) -> Point:
        """The objective at some coefficients."""
        if self.firth is not None and isinstance(self.likelihood, Glm):
            return evaluate_firth(self.rows, self.likelihood, self.firth, coef)
        if self.constant:
            return evaluate(self.rows, self.likelihood, coef, False)._replace(gram=self.constant)
        return evaluate(self.rows, self.likelihood, coef, curvature)

    def unit(self, point: Point) -> float:
        """About the dispersion, but never so small that rounding would keep the search from ending."""
        return (abs(point.value) / self.rows.size if self.firth is None else 1.0) + self.noise / PRECISION + 1e-280

    def invert(self, gram: Gram) -> Cholesky:
        """Factorize a curvature, damped if rows that are fitted to rounding leave it singular."""
        factor = factorize(gram, self.free)
        if factor.clearance > _DAMPING and gram.squares()[self.free].min(initial=1) > 1e-290:
            return factor
        return factorize(gram.plus_diagonal(_DAMPING * gram.squares() + 1e-200 * self.metric.squares()), self.free)

    def search(self) -> Search:
        """The search for the maximum, with no eye on separation."""
        exact = self.likelihood.exact and self.firth is None
        blur, precision = self.noise / PRECISION * 1e3, _ROUGH if self.rough else PRECISION
        return Search(
            self.evaluate, self.invert, self.unit, self.price, exact, blur, precision, not self.rough, trail=self.trail
        )

    def length(self, move: Floats) -> float:
        """The squared length of a move, by the curvature at the start."""
        return float(np.vdot(move, self.metric.times(move)))


@dataclass(frozen=True, slots=True)
class Minimum:
    """The end of a climb. `on_boundary` counts the rows whose mean lies on the edge of its valid range."""

    slope: Objective
    step: Step
    steps: int
    on_boundary: int = 0

    @property
    def least(self) -> float:
        """The objective at the maximum."""
        return self.step.point.value - self.step.decrement


def rounding_noise(likelihood: Likelihood, metric: Gram, coef: Floats) -> float:
    """The deviance that rounding alone could cause near some coefficients."""
    return _ROUNDING * (
        likelihood.energy + float(np.sum(np.square(coef).reshape(-1, len(metric.table) or 1) * metric.squares()))
    )


def climb(slope: Objective, point: Point, inverse: Inverse) -> Minimum:
    """Find the supremum, or raise."""
    glm = slope.likelihood
    if isinstance(glm, Glm) and glm.ends.walls:
        minimum, reached = _ascend(slope, point, inverse, _STEPS_BEFORE_BARRIER)
        # The weight of a row grows without bound at a wall, and pins it there whether or not it belongs.
        if not reached or _least_gap(minimum.slope, glm, minimum.step.point.coef) < 1e-6:
            minimum, reached = _follow_barrier(slope, glm, point.coef)
    elif isinstance(glm, Glm) and not glm.exact and slope.firth is None:
        minimum, reached = _ascend(slope, point, inverse, _SCORING_STEPS)
        if not reached:
            minimum, reached = _by_observed_curvature(minimum, glm)
    else:
        minimum, reached = _ascend(slope, point, inverse)
    if not reached:
        raise ConvergenceError(
            f"The fit did not converge in {minimum.steps} steps, so the likelihood may have no maximum. "
            "Look for extreme values or groups with no valid mean, or try fewer terms or another link."
        )
    return minimum


def judge(slope: Objective, suspicion: float, most_steps: float, step: Step, small: bool) -> Verdict:
    """End the search at a maximum, or where it drifts on while the likelihood hardly changes."""
    length = slope.length(step.direction)
    if small and (length < 1e-7 * slope.unit(step.point) or length < 1e-16 * slope.length(step.point.coef)):
        return "done"
    drifting = step.number > 1 and length > suspicion * step.decrement
    return "stop" if drifting or step.number > most_steps else "go"


def _ascend(slope: Objective, point: Point, inverse: Inverse, most_steps: float = math.inf) -> tuple[Minimum, bool]:
    """Search, taking each separation that shows itself to its limit."""
    separable = slope.likelihood.separable and slope.firth is None
    suspicion, steps = _SUSPICION if separable else math.inf, 0
    while True:
        search = replace(slope.search(), judge=partial(judge, slope, suspicion, most_steps))
        step, reached = minimize(search, point, inverse)
        steps += step.number
        if reached or not separable:
            return Minimum(slope, step, steps), reached
        point, inverse = step.point, step.inverse
        if taken := _take_limit(slope, step):
            slope, point, inverse = taken
            if not inverse.clearance > 0:
                return Minimum(slope, step, steps), False
        elif step.number <= most_steps and 0 < suspicion * step.decrement < slope.length(step.direction):
            suspicion *= 30
        elif slope.likelihood.concave and math.isinf(most_steps) and abs(step.decrement) < _LEVEL * slope.unit(point):
            # Not separated, but so nearly that the likelihood is level to rounding. The standard errors will show it.
            return _stand_at(slope, point.coef, steps)
        else:
            return Minimum(slope, step, steps), False


def _stand_at(slope: Objective, coef: Floats, steps: int) -> tuple[Minimum, bool]:
    point = slope.evaluate(coef, True)
    assert point.gram is not None
    factor = slope.invert(point.gram)
    return Minimum(slope, Step(point, factor, 0 * coef, 0.0, 0), steps), factor.clearance > 0


def _by_observed_curvature(stalled: Minimum, glm: Glm) -> tuple[Minimum, bool]:
    """Go on by Newton's method where Fisher scoring zigzags, as it does when a far-out row is fitted badly."""
    coef = stalled.step.point.coef
    minimum, reached = _restart(stalled.slope, replace(glm, observed=True), coef, coef)
    # The covariance is still that of the expected information.
    found = minimum.step.point.coef + minimum.step.direction
    minimum, usable = _stand_at(replace(minimum.slope, likelihood=glm), found, stalled.steps + minimum.steps)
    return minimum, reached and usable


def _take_limit(slope: Objective, step: Step) -> tuple[Objective, Point, Inverse] | None:
    """Set aside the outcomes that a step shows to be separated, if it shows any more than are known."""
    taken = None
    while limit := find_limit(slope.rows, slope.likelihood, slope.spanning, step):
        if slope.limit and len(limit.pivots) <= len(slope.limit.pivots):
            break
        slope = replace(slope, rows=settle(slope.rows, slope.likelihood, limit), limit=limit)
        point = slope.evaluate(_off_limit(step.point.coef, limit), True)
        assert point.gram is not None
        taken = slope, point, slope.invert(point.gram)
        # If rows that were no suspects have gone too, more directions may now be free.
        if taken[2].clearance > 1e-7:
            break
    return taken


def _off_limit(coef: Floats, limit: Limit) -> Floats:
    """Coefficients that fit the unsettled outcomes just the same, and are zero at the limit's pivots."""
    own = limit.directions.reshape(len(limit.pivots), -1)[np.arange(len(limit.pivots)), limit.pivots]
    return np.asarray(coef - np.tensordot(coef.ravel()[limit.pivots] / own, limit.directions, 1))


def _follow_barrier(slope: Objective, glm: Glm, coef: Floats) -> tuple[Minimum, bool]:
    """Follow the maxima of an ever weaker barrier, which lead to the maximum whether or not it is on a wall."""
    strength = 0.1 * min(slope.evaluate(coef, False).value / glm.moments.weight + 1e-3, 1.0)
    ahead, gap, steps = coef, math.inf, 0
    for stage in range(_BARRIER_STAGES):
        minimum, reached = _restart(slope, replace(glm, barrier=strength), ahead, coef)
        steps += minimum.steps
        if not reached:
            break
        slope, found = replace(minimum.slope, likelihood=glm), minimum.step.point.coef
        # The path is nearly straight in the strength of the barrier.
        ahead, coef = found + _BARRIER_SHRINK * (found - coef) * (stage > 0), found
        before, gap, strength = gap, _least_gap(slope, glm, coef), strength * _BARRIER_SHRINK
        if gap > 0.9 * before and gap > 1e3 * strength:
            minimum, reached = _restart(slope, replace(glm, barrier=0.0), coef, coef)
            if reached:
                coef, steps, gap = minimum.step.point.coef + minimum.step.direction, steps + minimum.steps, math.inf
                break
        if gap < 1e-10:
            break
    point = slope.evaluate(coef, True)
    assert point.gram is not None
    factor = factorize(point.gram, slope.free)
    near = max(1e-4, gap) if math.isfinite(gap) else -1.0
    on_boundary = slope.rows.sum(lambda block: int((glm.gaps(block.y, block.predictor(coef))[0] <= near).sum()))
    # Very near a wall the curvature can become singular in rounding, when the last maximum is as good as exact.
    return Minimum(slope, Step(point, factor, 0 * coef, 0.0, 0), steps, on_boundary), factor.clearance > 0 and (
        reached or gap < 1e-6
    )


def _restart(slope: Objective, barred: Glm, hope: Floats, safe: Floats) -> tuple[Minimum, bool]:
    slope = replace(slope, likelihood=barred, price=1, rough=False)
    point = slope.evaluate(hope, True)
    if not math.isfinite(point.value):
        point = slope.evaluate(safe, True)
    assert point.gram is not None
    return _ascend(slope, point, factorize(point.gram, slope.free))


def _least_gap(slope: Objective, glm: Glm, coef: Floats) -> float:
    def least(block: Block) -> float:
        return float(np.fmin.reduce(glm.gaps(block.y, block.predictor(coef))[0], initial=math.inf))

    return min(slope.rows.each(least))
