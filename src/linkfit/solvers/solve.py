"""Solve a problem: start, search, and read off as much of the minimum as is wanted."""

from dataclasses import replace

import numpy as np

from linkfit.errors import ConvergenceError
from linkfit.likelihoods.sweep import evaluate
from linkfit.linalg.gram import Cholesky
from linkfit.solvers.descent import Minimum
from linkfit.solvers.infimum import find_infimum
from linkfit.solvers.newton import Step
from linkfit.solvers.objective import Goal
from linkfit.solvers.problem import Guess, Problem
from linkfit.solvers.refine import refine
from linkfit.solvers.solution import Attained, ObjectiveAtMinimum, Solution, Solved
from linkfit.solvers.space import Space
from linkfit.solvers.start import NoValidStart, find_starts
from linkfit.solvers.supremum import find_supremum


def solve(problem: Problem, guess: Guess | None = None, goal: Goal = "curvature") -> Solved:
    """Find the minimum and the curvature there. A guess saves sweeps, and does not change the result.

    With a lesser `goal` the minimum is rough, and the curvature may be from far off.
    """
    with np.errstate(all="ignore"):
        return _read_off(*_lowest(problem, guess, goal))


def solved_at(problem: Problem, minimum: Guess) -> Solved:
    """The result at a minimum that was found before, or that has a closed form, under a penalty that shrinks."""
    with np.errstate(all="ignore"):
        space, objective, point, inverse = next(find_starts(problem, minimum))
        return _read_off(space, Minimum(objective, Step(point, inverse, np.zeros_like(point.coef), 0.0, 0), 0, True))


def _read_off(space: Space, minimum: Minimum) -> Solved:
    objective = minimum.objective
    step = minimum.step
    assert isinstance(step.inverse, Cholesky)
    index = space.index
    coef = minimum.coef
    finite = index.to_model(coef)
    deviance, value, _ = _attained(minimum)
    if objective.constant and not objective.penalty:
        finite, deviance = refine(objective.rows, index.basis, step.inverse, finite, deviance)
        value = deviance
    solution = Solution(
        index,
        columns=space.used,
        places=index.parameter_places(space.columns),
        null=space.null,
        coef=coef,
        finite=finite,
        limit=objective.limit,
        deviance=deviance,
        objective=value,
        noise=objective.noise,
        steps=minimum.steps,
        on_boundary=minimum.on_boundary,
    )
    return Solved(
        solution, ObjectiveAtMinimum(objective, step.point.gram or objective.metric, step.inverse, step.point.coef)
    )


def measure(problem: Problem, guess: Guess | None = None) -> Attained:
    """Find the value of the minimum alone, which needs fewer steps than its position."""
    with np.errstate(all="ignore"):
        return _attained(_lowest(problem, guess, "value")[1])


def measure_constant(problem: Problem) -> float:
    """The least deviance of an intercept alone, where the likelihood's `constant` is its estimate but for rounding."""
    likelihood = problem.likelihood
    with np.errstate(all="ignore"):
        point = evaluate(problem.rows, likelihood, likelihood.index(problem.basis), likelihood.constant, True)
        assert point.gram is not None
        # The step first, as the score's square can overflow.
        step = point.score[0] / point.gram.squares()[0]
        return max(point.value - float(step * point.score[0]), 0.0)


def _lowest(problem: Problem, guess: Guess | None, goal: Goal) -> tuple[Space, Minimum]:
    """Search from the first start that leads to a minimum, or from them all if there may be several minima."""
    if problem.likelihood.distributional:
        return find_supremum(problem, guess, goal)
    failure: ConvergenceError = NoValidStart(
        "No coefficients give every row a valid mean under this link. "
        "Add an intercept, check the offset, or use another link."
    )
    best: tuple[Space, Minimum] | None = None
    for space, objective, point, inverse in find_starts(problem, guess):
        try:
            minimum = find_infimum(
                objective if goal == objective.goal else replace(objective, goal=goal), point, inverse
            )
        except ConvergenceError as error:
            failure = error
            continue
        if problem.likelihood.concave:
            return space, minimum
        if best is None or minimum.value < best[1].value - 1e-7 * objective.unit(minimum.step.point):
            best = space, minimum
    if best is None:
        raise failure
    return best


def _attained(minimum: Minimum) -> Attained:
    objective = minimum.objective
    rank = len(minimum.objective.spanning)
    if objective.penalty is None:
        # Only the rounding of a perfect fit can take it below its floor.
        deviance = max(minimum.value, objective.likelihood.deviance_floor)
        return Attained(deviance, deviance, rank)
    added = objective.penalty.value(minimum.coef, objective.index)
    deviance = objective.unpenalized(minimum.coef, False).value if added is None else minimum.value - added
    return Attained(max(deviance, 0.0), minimum.value, rank)
