"""Find a minimum that may lie where some rows' means are on the edge of their valid range."""

import math
from dataclasses import replace

import numpy as np

from linkfit.arrays import Floats
from linkfit.likelihoods.optional import Bounded
from linkfit.likelihoods.sweep import Point
from linkfit.linalg.gram import factorize
from linkfit.linalg.rows import Block
from linkfit.solvers.descent import Minimum, descend, restart
from linkfit.solvers.newton import Inverse, Step
from linkfit.solvers.objective import Objective

_STEPS_BEFORE_BARRIER = 15
_SHRINK = 0.05
_STAGES = 10


def descend_within_bounds(objective: Objective, bounded: Bounded, point: Point, inverse: Inverse) -> Minimum:
    """Search plainly, and if that stalls or comes near the boundary, again behind a barrier."""
    minimum = descend(objective, point, inverse, _STEPS_BEFORE_BARRIER)
    # The weight of a row grows without bound at its boundary, and pins it there whether or not it belongs.
    if minimum.reached and _least_gap(minimum.objective, bounded, minimum.step.point.coef) >= 1e-6:
        return minimum
    return _follow_barrier(objective, bounded, point.coef)


def _follow_barrier(objective: Objective, bounded: Bounded, coef: Floats) -> Minimum:
    """Follow the minima behind an ever weaker barrier, which lead to the minimum wherever it lies."""
    likelihood = objective.likelihood
    strength = 0.1 * min(objective.evaluate(coef, False).value / bounded.total_weight + 1e-3, 1.0)
    ahead = coef
    gap = math.inf
    steps = 0
    for stage in range(_STAGES):
        minimum = restart(objective, bounded.with_barrier(strength), ahead, coef)
        steps += minimum.steps
        if not minimum.reached:
            break
        objective = replace(minimum.objective, likelihood=likelihood)
        before = coef
        coef = minimum.step.point.coef
        # The path is nearly straight in the strength of the barrier.
        ahead = coef + _SHRINK * (coef - before) if stage else coef
        wider = gap
        gap = _least_gap(objective, bounded, coef)
        strength *= _SHRINK
        if gap > 0.9 * wider and gap > 1e3 * strength:
            minimum = restart(objective, bounded.with_barrier(0.0), coef, coef)
            if minimum.reached:
                return _end_at(objective, bounded, minimum.coef, steps + minimum.steps, math.inf, True)
        if gap < 1e-10:
            break
    # Very near a boundary the curvature can become singular in rounding, when the last minimum is as good as exact.
    return _end_at(objective, bounded, coef, steps, gap, minimum.reached or gap < 1e-6)


def _end_at(objective: Objective, bounded: Bounded, coef: Floats, steps: int, gap: float, reached: bool) -> Minimum:
    """The minimum at some coefficients, given the least gap to the boundary, which is infinite if it lies inside."""
    point = objective.evaluate(coef, True)
    assert point.gram is not None
    factor = factorize(point.gram, objective.free)
    near = max(1e-4, gap) if math.isfinite(gap) else -1.0
    on_boundary = objective.rows.sum(lambda block: int((_gaps(objective, bounded, coef, block) <= near).sum()))
    step = Step(point, factor, np.zeros_like(coef), 0.0, 0)
    return Minimum(objective, step, steps, reached and factor.clearance > 0, on_boundary)


def _gaps(objective: Objective, bounded: Bounded, coef: Floats, block: Block) -> Floats:
    return bounded.gaps(block, objective.index.predictors(block, coef))


def _least_gap(objective: Objective, bounded: Bounded, coef: Floats) -> float:
    def least(block: Block) -> float:
        return float(np.fmin.reduce(_gaps(objective, bounded, coef, block), initial=math.inf))

    return min(objective.rows.each(least))
