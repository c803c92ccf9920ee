"""Run Newton's search on an objective, and take each separation that shows itself to its limit."""

import math
from dataclasses import dataclass, replace

import numpy as np

from linkfit.arrays import Floats
from linkfit.likelihoods.base import Likelihood
from linkfit.likelihoods.sweep import Point
from linkfit.linalg.gram import factorize
from linkfit.solvers.newton import Inverse, Step, minimize
from linkfit.solvers.objective import Objective
from linkfit.solvers.separation import Limit, find_limit, settle

# Separation is looked for once the curvature along a slow step has fallen this many times since the start.
_SUSPICION = 20.0
_LEVEL = 1e-11


@dataclass(frozen=True, slots=True)
class Minimum:
    """The end of a descent. `on_boundary` counts the rows whose mean lies on the edge of its valid range."""

    objective: Objective
    step: Step
    steps: int
    reached: bool
    on_boundary: int = 0

    @property
    def coef(self) -> Floats:
        """Where it lies."""
        return self.step.point.coef + self.step.direction

    @property
    def value(self) -> float:
        """The objective there."""
        return self.step.point.value - self.step.decrement


def descend(objective: Objective, point: Point, inverse: Inverse, most_steps: float = math.inf) -> Minimum:
    """Search from a valid point."""
    separable = objective.likelihood.separable and objective.penalty is None
    suspicion = _SUSPICION if separable else math.inf
    steps = 0
    while True:
        step, reached = minimize(objective.search(suspicion, most_steps), point, inverse)
        steps += step.number
        if reached or not separable:
            return Minimum(objective, step, steps, reached)
        point, inverse = step.point, step.inverse
        level = abs(step.decrement) < _LEVEL * objective.unit(point)
        if taken := _take_limit(objective, step):
            objective, point, inverse = taken
            if not inverse.clearance > 0:
                return Minimum(objective, step, steps, False)
        elif step.number <= most_steps and 0 < suspicion * step.decrement < objective.length(step.direction):
            suspicion *= 30
        elif level and objective.likelihood.concave and math.isinf(most_steps):
            # Not separated, but so nearly that the likelihood is level to rounding. The standard errors will show it.
            return stand_at(objective, point.coef, steps)
        else:
            return Minimum(objective, step, steps, False)


def stand_at(objective: Objective, coef: Floats, steps: int) -> Minimum:
    """Take some coefficients as the minimum, if the curvature there can be inverted."""
    point = objective.evaluate(coef, True)
    assert point.gram is not None
    factor = objective.invert(point.gram)
    return Minimum(objective, Step(point, factor, np.zeros_like(coef), 0.0, 0), steps, factor.clearance > 0)


def restart(objective: Objective, likelihood: Likelihood, hope: Floats, safe: Floats) -> Minimum:
    """Descend by full Newton steps on a variant of the likelihood, from `hope` if that is valid."""
    objective = replace(objective, likelihood=likelihood, price=1, goal="curvature")
    point = objective.evaluate(hope, True)
    if not math.isfinite(point.value):
        point = objective.evaluate(safe, True)
    assert point.gram is not None
    return descend(objective, point, factorize(point.gram, objective.free))


def _take_limit(objective: Objective, step: Step) -> tuple[Objective, Point, Inverse] | None:
    """Set aside the outcomes that a step shows to be separated, if it shows any more than are known."""
    separable = objective.likelihood.separable
    index = objective.index
    assert separable is not None
    taken = None
    while limit := find_limit(objective.rows, separable, index, objective.spanning, step):
        if objective.limit and len(limit.pivots) <= len(objective.limit.pivots):
            break
        objective = replace(objective, rows=settle(objective.rows, separable, index, limit), limit=limit)
        point = objective.evaluate(_off_limit(step.point.coef, limit), True)
        assert point.gram is not None
        inverse = objective.invert(point.gram)
        taken = objective, point, inverse
        # If rows that were no suspects have gone too, more directions may now be free.
        if inverse.clearance > 1e-7:
            break
    return taken


def _off_limit(coef: Floats, limit: Limit) -> Floats:
    """Coefficients that fit the unsettled outcomes just the same, and are zero at the limit's pivots."""
    own = limit.directions[np.arange(len(limit.pivots)), limit.pivots]
    return np.asarray(coef - (coef[limit.pivots] / own) @ limit.directions)
