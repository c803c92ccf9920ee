"""Goals for several response surfaces, and the settings that best suit them all."""

import math
from collections.abc import Mapping, Sequence

from linkfit.errors import LinkfitError
from linkfit.models.compromise import Compromise, compromise_at
from linkfit.models.rsm import Shape, SurfaceFit
from linkfit.surface.conditions import At
from linkfit.surface.constraints import Constraints
from linkfit.surface.desirability import Goal, check_limits, compromise


def _goal(fit: SurfaceFit, importance: float, *ramps: tuple[float, float], flat: bool = False) -> Goal:
    if not isinstance(fit, SurfaceFit):
        raise LinkfitError(f"A goal needs a fit from lk.rsm, not a {type(fit).__name__}.")
    return Goal(fit._estimate, ramps, importance, flat)


def maximize(fit: SurfaceFit, low: float, high: float, *, importance: float = 1.0) -> Goal:
    """The goal of a high response, for `desirability`.

    Parameters
    ----------
    fit : SurfaceFit
        The response's surface.
    low, high : float
        The response is of no worth up to `low`, and of full worth from `high`.
    importance : float
        Its weight among the goals.
    """
    check_limits(importance, low, high)
    return _goal(fit, importance, (low, high))


def minimize(fit: SurfaceFit, low: float, high: float, *, importance: float = 1.0) -> Goal:
    """The goal of a low response, for `desirability`.

    Parameters
    ----------
    fit : SurfaceFit
        The response's surface.
    low, high : float
        The response is of full worth up to `low`, and of no worth from `high`.
    importance : float
        Its weight among the goals.
    """
    check_limits(importance, low, high)
    return _goal(fit, importance, (high, low))


def target(fit: SurfaceFit, low: float, aim: float, high: float, *, importance: float = 1.0) -> Goal:
    """The goal of a response near a value, for `desirability`.

    Parameters
    ----------
    fit : SurfaceFit
        The response's surface.
    low, aim, high : float
        The response is of full worth at `aim`, and of none outside `low` and `high`.
    importance : float
        Its weight among the goals.
    """
    check_limits(importance, low, aim, high)
    return _goal(fit, importance, (low, aim), (high, aim))


def within(fit: SurfaceFit, low: float | None = None, high: float | None = None) -> Goal:
    """The goal of a response inside its specification, for `desirability`.

    Parameters
    ----------
    fit : SurfaceFit
        The response's surface.
    low, high : float or None
        The response is of full worth between these, and of none outside. None leaves that side open.
    """
    if low is None and high is None:
        raise LinkfitError("within needs a low limit, a high one or both, as in lk.within(fit, None, 5).")
    check_limits(1.0, *(limit for limit in (low, high) if limit is not None))
    middle = ((-math.inf if low is None else low) + (math.inf if high is None else high)) / 2
    return _goal(fit, 1.0, *((limit, middle) for limit in (low, high) if limit is not None), flat=True)


def desirability(
    goals: Sequence[Goal],
    region: Shape = None,
    bounds: Mapping[str, tuple[float, float]] | None = None,
    at: At = None,
    level: float = 0.95,
    *,
    constraints: Constraints = None,
) -> Compromise:
    """Find the settings that best suit several responses: the highest weighted geometric mean of their worths.

    Parameters
    ----------
    goals : sequence of Goal
        From `maximize`, `minimize`, `target` and `within`, whose limits are in the response's own units, also for
        `log(y)`. If all are `within`, the point is the one deepest inside their limits.
    region, bounds, at, level, constraints
        As for `SurfaceFit.optimize`. The region is the part that all the fits explored.

    Returns
    -------
    Compromise
    """
    if not (isinstance(goals, Sequence) and goals and all(isinstance(goal, Goal) for goal in goals)):
        raise LinkfitError(
            "desirability takes a list of goals, as in [lk.maximize(fit1, 70, 80), lk.minimize(fit2, 1, 5)]."
        )
    return compromise_at(*compromise(goals, region, bounds, at, constraints), level)
