"""Take a valid start to the infimum of an objective: inside, at infinity, or on the edge of the valid range."""

from dataclasses import replace

import numpy as np

from linkfit.errors import ConvergenceError
from linkfit.likelihoods.sweep import Point
from linkfit.linalg.gram import factorize
from linkfit.solvers.boundary import descend_within_bounds
from linkfit.solvers.descent import Minimum, descend, restart, stand_at
from linkfit.solvers.newton import Inverse
from linkfit.solvers.objective import Objective

_SCORING_STEPS = 25
# The decrement of a hundredth of a standard error.
_STATIONARY = 1e-4
# A curvature is lost in rounding when it is this near to singular, or keeps this share of its size at the start.
_LEAST_CLEARANCE = 1e-12
_LEAST_KEPT = 1e-100


def find_infimum(objective: Objective, point: Point, inverse: Inverse) -> Minimum:
    """Search by the means that suit the likelihood, or raise."""
    likelihood = objective.likelihood
    penalty = objective.penalty
    if bounded := likelihood.bounded:
        minimum = descend_within_bounds(objective, bounded, point, inverse)
    elif likelihood.exact or (penalty and not penalty.adds_curvature):
        minimum = descend(objective, point, inverse)
    else:
        minimum = descend(objective, point, inverse, _SCORING_STEPS)
        if not minimum.reached:
            minimum = _by_observed_curvature(minimum)
    if not minimum.reached or _is_plateau(minimum):
        raise ConvergenceError(
            f"The fit did not converge in {minimum.steps} steps, so the likelihood may have no maximum. "
            "Look for extreme values or groups with no valid mean, or try fewer terms or another link."
        )
    return minimum


def _is_plateau(minimum: Minimum) -> bool:
    """Whether the search ended only because some means have sunk so far that the likelihood no longer feels them."""
    objective = minimum.objective
    gram = minimum.step.point.gram
    likelihood = objective.likelihood
    if likelihood.concave or likelihood.heavy_tailed or likelihood.bounded or objective.goal == "value":
        return False
    if gram is None:
        return False
    kept = (gram.squares() / objective.metric.squares())[objective.free]
    return not (factorize(gram, objective.free).clearance > _LEAST_CLEARANCE and kept.min(initial=1) > _LEAST_KEPT)


def _by_observed_curvature(stalled: Minimum) -> Minimum:
    """Go on by Newton's method where Fisher scoring zigzags, as it does when a far-out row is fitted badly."""
    likelihood = stalled.objective.likelihood
    coef = stalled.step.point.coef
    found = restart(stalled.objective, likelihood.with_observed_curvature(), coef, coef)
    # The covariance is still that of the expected information.
    minimum = stand_at(replace(found.objective, likelihood=likelihood), found.coef, stalled.steps + found.steps)
    # Where means sink towards zero without end, the observed curvature alone makes the last step look short.
    point = minimum.step.point
    decrement = np.vdot(minimum.step.inverse.solve(point.score), point.score)
    stationary = bool(decrement < _STATIONARY * minimum.objective.unit(point))
    return replace(minimum, reached=minimum.reached and found.reached and stationary)
