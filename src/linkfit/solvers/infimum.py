"""Take a valid start to the infimum of an objective: inside, at infinity, or on the edge of the valid range."""

from dataclasses import replace

from linkfit.errors import ConvergenceError
from linkfit.likelihoods.sweep import Point
from linkfit.solvers.boundary import descend_within_bounds
from linkfit.solvers.descent import Minimum, descend, restart, stand_at
from linkfit.solvers.newton import Inverse
from linkfit.solvers.objective import Objective

_SCORING_STEPS = 25


def find_infimum(objective: Objective, point: Point, inverse: Inverse) -> Minimum:
    """Search by the means that suit the likelihood, or raise."""
    likelihood, penalty = objective.likelihood, objective.penalty
    if bounded := likelihood.bounded:
        minimum = descend_within_bounds(objective, bounded, point, inverse)
    elif likelihood.exact or (penalty and not penalty.adds_curvature):
        minimum = descend(objective, point, inverse)
    else:
        minimum = descend(objective, point, inverse, _SCORING_STEPS)
        if not minimum.reached:
            minimum = _by_observed_curvature(minimum)
    if not minimum.reached:
        raise ConvergenceError(
            f"The fit did not converge in {minimum.steps} steps, so the likelihood may have no maximum. "
            "Look for extreme values or groups with no valid mean, or try fewer terms or another link."
        )
    return minimum


def _by_observed_curvature(stalled: Minimum) -> Minimum:
    """Go on by Newton's method where Fisher scoring zigzags, as it does when a far-out row is fitted badly."""
    likelihood, coef = stalled.objective.likelihood, stalled.step.point.coef
    found = restart(stalled.objective, likelihood.with_observed_curvature(), coef, coef)
    # The covariance is still that of the expected information.
    minimum = stand_at(replace(found.objective, likelihood=likelihood), found.coef, stalled.steps + found.steps)
    return replace(minimum, reached=minimum.reached and found.reached)
