"""Goals for several response surfaces, and the settings that best suit them all."""

from collections.abc import Mapping, Sequence

from linkfit.errors import LinkfitError
from linkfit.models.rsm import Shape, SurfaceFit
from linkfit.surface.conditions import At
from linkfit.surface.desirability import Compromise, Goal, check_limits, compromise


def _goal(fit: SurfaceFit, importance: float, *ramps: tuple[float, float]) -> Goal:
    if not isinstance(fit, SurfaceFit):
        raise LinkfitError(f"A goal needs a fit from lk.rsm, not a {type(fit).__name__}.")
    return Goal(fit._estimate, ramps, importance)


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


def desirability(
    goals: Sequence[Goal],
    region: Shape = None,
    bounds: Mapping[str, tuple[float, float]] | None = None,
    at: At = None,
) -> Compromise:
    """Find the settings that best suit several responses: the highest weighted geometric mean of their worths.

    Parameters
    ----------
    goals : sequence of Goal
        From `maximize`, `minimize` and `target`, whose limits are in the response's own units, also for `log(y)`.
    region, bounds, at
        As for `SurfaceFit.optimize`. The region is the part that all the fits explored.

    Returns
    -------
    Compromise
    """
    if not (isinstance(goals, Sequence) and goals and all(isinstance(goal, Goal) for goal in goals)):
        raise LinkfitError(
            "desirability takes a list of goals, as in [lk.maximize(fit1, 70, 80), lk.minimize(fit2, 1, 5)]."
        )
    return compromise(goals, region, bounds, at)
