"""A rough search under a weak pull toward its start.

Without the pull, one long step could land where the likelihood is level, and the search would stay there.
"""

import math
from collections.abc import Callable
from dataclasses import replace

from linkfit.arrays import Floats
from linkfit.likelihoods.sweep import Point
from linkfit.linalg.gram import Gram
from linkfit.solvers.newton import Inverse, Search, Step, Verdict, minimize
from linkfit.solvers.objective import Objective

_PULL = 1e-4
_ROUGH = 1e-3
_MOST_STEPS = 40


def newton_search(objective: Objective, invert: Callable[[Gram], Inverse], precision: float, most_steps: int) -> Search:
    """A search with a fresh curvature at each step, which ends once a step would gain little, however long it is."""

    def judge(step: Step, small: bool) -> Verdict:
        return "done" if small else "stop" if step.number > most_steps else "go"

    return replace(objective.search(), invert=invert, price=1.0, precision=precision, judge=judge)


def anchored_fit(objective: Objective, invert: Callable[[Gram], Inverse], start: Floats) -> Point | None:
    """The point of the objective itself that the search reaches, if its start is valid."""
    pull = objective.metric * _PULL

    def pulled(point: Point, sign: float) -> Point:
        assert point.gram is not None
        force = pull.times(point.coef - start) * sign
        value = point.value + float(force @ (point.coef - start))
        return Point(point.coef, value, point.score - force, point.gram + pull * sign)

    def evaluate(coef: Floats, curvature: bool) -> Point:
        return pulled(objective.evaluate(coef, True), 1.0)

    first = evaluate(start, True)
    assert first.gram is not None
    if not math.isfinite(first.value + first.gram.table.sum()):
        return None
    search = replace(newton_search(objective, invert, _ROUGH, _MOST_STEPS), evaluate=evaluate)
    return pulled(minimize(search, first, invert(first.gram))[0].point, -1.0)
