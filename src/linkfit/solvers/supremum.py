"""Find the highest maximum of a likelihood in parts, with no starting values.

Each start is first searched roughly. Of many rows, a sample tells which starts lead to different maxima.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from linkfit.arrays import Floats
from linkfit.errors import ConvergenceError
from linkfit.likelihoods.optional import Distributional
from linkfit.likelihoods.sweep import Point
from linkfit.linalg.gram import Gram, factorize
from linkfit.linalg.rows import Block, Rows, joined
from linkfit.parallel.spread import Local
from linkfit.solvers.anchored import anchored_fit
from linkfit.solvers.descent import Minimum
from linkfit.solvers.mixture import is_well_determined, mixture_starts
from linkfit.solvers.objective import Goal, Objective, rounding_noise
from linkfit.solvers.problem import Guess, Problem
from linkfit.solvers.saturation import damped, descend_to_limit
from linkfit.solvers.space import Space
from linkfit.solvers.start import regression_start

_SAMPLE = 4_000
_SAMPLE_PER_PARAMETER = 40
# Two rough fits are taken for the same if their predictors differ by less than this, as a root mean square.
_SAME = 0.05
# A rough fit whose deviance is higher than the best by this much cannot lead to the highest maximum.
_HOPELESS = 15.0
_MOST_RIVALS = 4


def find_supremum(problem: Problem, guess: Guess | None, goal: Goal) -> tuple[Space, Minimum]:
    """Search from one start after another, until a maximum is so well determined that no other can rival it."""
    likelihood = problem.likelihood.distributional
    assert likelihood is not None
    space, spans, regression = regression_start(problem)
    objective = _objective(problem, space, likelihood, spans[0].gram, regression, goal)
    rough: list[Point] = []
    best: Minimum | None = None
    for point in _rough_fits(objective, likelihood, guess, regression):
        if best and point.value > best.value + _HOPELESS * objective.unit(point):
            continue
        rough.append(point)
        found = descend_to_limit(objective, point, likelihood)
        if found.reached and (best is None or found.value < best.value - 1e-7 * objective.unit(point)):
            best = found
            if likelihood.mixing is None or is_well_determined(best, likelihood.mixing):
                rough = [point] if best.objective.limit else []
                break
    if best is None:
        raise ConvergenceError("No search reached a maximum of the likelihood.")
    rivals = sorted(rough, key=lambda point: point.value)[:_MOST_RIVALS]
    return space, replace(best, objective=replace(best.objective, rivals=tuple(point.coef for point in rivals)))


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


def _rough_fits(
    objective: Objective, likelihood: Distributional, guess: Guess | None, regression: Floats
) -> Iterator[Point]:
    """Points near the different maxima, the likeliest first."""
    seen: list[Floats] = []

    def new_ones(on: Objective, starts: Iterable[Floats]) -> Iterator[Point]:
        least = _SAME**2 * objective.likelihood.energy
        for point in filter(None, map(partial(_rough_fit, on), starts)):
            if all(objective.length(point.coef - old) > least for old in seen):
                seen.append(point.coef)
                yield point

    def on_all_rows(points: Iterable[Point]) -> Iterator[Point]:
        return filter(None, (each if sampled is objective else _rough_fit(objective, each.coef) for each in points))

    if guess and len(guess.coef) == len(regression):
        yield from new_ones(objective, [factorize(guess.gram, objective.spanning).solve(guess.gram.times(guess.coef))])
    sampled = _on_sample(objective)
    yield from on_all_rows(new_ones(sampled, [regression, objective.index.intercepts(objective.likelihood.constant)]))
    if likelihood.mixing is not None:
        further = new_ones(sampled, mixture_starts(sampled, likelihood.mixing, seen[0] if seen else regression))
        yield from on_all_rows(sorted(further, key=lambda point: point.value))


def _rough_fit(objective: Objective, start: Floats) -> Point | None:
    return anchored_fit(objective, partial(damped, objective), start)


def _on_sample(objective: Objective) -> Objective:
    """The objective on some thousands of rows in this process, or itself if it has not many more."""
    stride = objective.rows.size // max(_SAMPLE, _SAMPLE_PER_PARAMETER * len(objective.spanning))
    if stride < 3:
        return objective
    block = joined(objective.rows.each(partial(Block.take, rows=slice(None, None, stride))))
    rows = Rows(Local([block]), len(block.y))
    return replace(objective, rows=rows, metric=objective.metric * (rows.size / objective.rows.size))
