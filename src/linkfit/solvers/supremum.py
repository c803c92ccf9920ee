"""Find the highest maximum of a likelihood in parts, with no starting values.

Each start is first searched roughly, under a weak penalty that anchors it there. Without that, a long step could land
where the likelihood is level, and stay. Of many rows, a sample tells which starts lead to different maxima.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from linkfit.arrays import Floats
from linkfit.errors import ConvergenceError
from linkfit.likelihoods.optional import Distributional
from linkfit.likelihoods.sweep import Point
from linkfit.linalg.gram import Gram, factorize
from linkfit.linalg.rows import Block, Rows, joined
from linkfit.parallel.spread import Local
from linkfit.solvers.descent import Minimum
from linkfit.solvers.mixture import is_well_determined, mixture_starts
from linkfit.solvers.newton import minimize
from linkfit.solvers.objective import Goal, Objective, rounding_noise
from linkfit.solvers.problem import Guess, Problem
from linkfit.solvers.saturation import damped, damped_search, descend_to_limit
from linkfit.solvers.space import Space
from linkfit.solvers.start import regression_start

_ANCHOR = 1e-4
_ROUGH = 1e-3
_MOST_ROUGH_STEPS = 40
_SAMPLE = 4_000
_SAMPLE_PER_PARAMETER = 40
# Two rough fits are taken for the same if their predictors differ by less than this, as a root mean square.
_SAME = 0.05
# A rough fit whose deviance is higher than the best by this much cannot lead to the highest maximum.
_HOPELESS = 15.0


class FixedParameter(NamedTuple):
    """A parameter that is not estimated: its predictor, and its value. In a linear one, it is the last column's."""

    predictor: int
    value: float


def find_supremum(
    problem: Problem, guess: Guess | None, goal: Goal, held: FixedParameter | None = None
) -> tuple[Space, Minimum]:
    """Search from one start after another, until a maximum is so well determined that no other can rival it."""
    likelihood = problem.likelihood.distributional
    assert likelihood is not None
    space, spans, regression = regression_start(problem)
    objective = _objective(problem, space, likelihood, spans[0].gram, regression, goal)
    fixed = np.zeros_like(regression)
    if held:
        position = space.index.span(held.predictor).start
        position += int(space.working[held.predictor][-1]) if held.predictor < space.index.linear else 0
        objective = replace(objective, spanning=space.spanning[space.spanning != position])
        fixed[position] = held.value
    nearest = partial(_nearest, objective, fixed)
    best: Minimum | None = None
    if guess and len(guess.coef) == len(regression):
        near = fixed + factorize(guess.gram, objective.spanning).solve(guess.gram.times(guess.coef - fixed))
        best = _finished(objective, likelihood, _anchored(objective, near), None)
    if not _is_sole(best, likelihood):
        flat = space.index.intercepts(problem.likelihood.constant)
        for point in _rough_fits(objective, likelihood, nearest, [regression, flat]):
            if _is_sole(best := _finished(objective, likelihood, point, best), likelihood):
                break
    if best is None:
        raise ConvergenceError("No search reached a maximum of the likelihood.")
    return space, replace(best, objective=replace(best.objective, sole=_is_sole(best, likelihood)))


def _objective(
    problem: Problem, space: Space, likelihood: Distributional, gram: Gram, coef: Floats, goal: Goal
) -> Objective:
    """The objective, whose metric measures the change in each row's predictors in their units."""
    index = space.index
    weight = problem.likelihood.energy
    total = space.rows.sum(lambda block: block.total(np.ones(len(block.y))))
    own = [gram * (weight / total)] * index.linear + [np.array([weight])] * len(index.absorbs)
    parts = (
        ((at, at), each * float(unit) ** -2) for at, (each, unit) in enumerate(zip(own, likelihood.units, strict=True))
    )
    metric = index.assembled(space.rows.shape, parts)
    noise = rounding_noise(problem.likelihood, metric, coef)
    return Objective(space.rows, problem.likelihood, index, space.spanning, metric, noise, 1.0, goal=goal)


def _nearest(objective: Objective, fixed: Floats, coef: Floats) -> Floats:
    """The coefficients that the model allows whose predictors are nearest to those of some others."""
    return fixed + factorize(objective.metric, objective.spanning).solve(objective.metric.times(coef - fixed))


def _is_sole(minimum: Minimum | None, likelihood: Distributional) -> bool:
    return minimum is not None and (likelihood.mixing is None or is_well_determined(minimum, likelihood.mixing))


def _finished(
    objective: Objective, likelihood: Distributional, point: Point | None, best: Minimum | None
) -> Minimum | None:
    """The better of a minimum and the one that a rough fit leads to."""
    if point is None or (best and point.value > best.value + _HOPELESS * objective.unit(point)):
        return best
    found = descend_to_limit(objective, point, likelihood)
    better = best is None or found.value < best.value - 1e-7 * objective.unit(found.step.point)
    return found if found.reached and better else best


def _rough_fits(
    objective: Objective, likelihood: Distributional, nearest: partial[Floats], plain: list[Floats]
) -> Iterator[Point | None]:
    """Points near the different maxima, the likeliest first."""
    sampled = _on_sample(objective)
    seen: list[Floats] = []

    def new_ones(starts: Iterator[Floats]) -> Iterator[Point]:
        for start in starts:
            point = _anchored(sampled, nearest(start))
            if point and all(
                objective.length(point.coef - old) > _SAME**2 * objective.likelihood.energy for old in seen
            ):
                seen.append(point.coef)
                yield point

    def on_all_rows(point: Point) -> Point | None:
        return point if sampled is objective else _anchored(objective, point.coef)

    yield from map(on_all_rows, new_ones(iter(plain)))
    if likelihood.mixing is not None:
        further = new_ones(mixture_starts(sampled, likelihood.mixing, seen[0] if seen else plain[0]))
        yield from map(on_all_rows, sorted(further, key=lambda point: point.value))


def _on_sample(objective: Objective) -> Objective:
    """The objective on some thousands of rows in this process, or itself if it has not many more."""
    stride = objective.rows.size // max(_SAMPLE, _SAMPLE_PER_PARAMETER * len(objective.spanning))
    if stride < 3:
        return objective
    block = joined(objective.rows.each(partial(Block.take, rows=slice(None, None, stride))))
    rows = Rows(Local([block]), len(block.y))
    return replace(objective, rows=rows, metric=objective.metric * (rows.size / objective.rows.size))


def _anchored(objective: Objective, start: Floats) -> Point | None:
    """The point that a rough search reaches under a weak pull toward its start, if that start is valid."""
    pull = objective.metric * _ANCHOR
    plain: dict[int, Point] = {}

    def evaluate(coef: Floats, curvature: bool) -> Point:
        point = objective.evaluate(coef, True)
        assert point.gram is not None
        force = pull.times(coef - start)
        plain.clear()
        plain[id(coef)] = point
        return Point(coef, point.value + float(force @ (coef - start)), point.score - force, point.gram + pull)

    first = evaluate(start, True)
    assert first.gram is not None
    if not math.isfinite(first.value + first.gram.table.sum()):
        return None
    search = replace(
        damped_search(objective),
        evaluate=evaluate,
        precision=_ROUGH,
        judge=lambda step, small: "done" if small else "stop" if step.number > _MOST_ROUGH_STEPS else "go",
    )
    coef = minimize(search, first, damped(objective, first.gram))[0].point.coef
    return plain.get(id(coef)) or objective.evaluate(coef, True)
