"""The maximum of a likelihood with one coefficient held, wherever that maximum lies."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from linkfit.arrays import Floats
from linkfit.errors import ConvergenceError
from linkfit.linalg.gram import factorize
from linkfit.linalg.rows import Block
from linkfit.solvers.objective import Minimum, Objective, climb
from linkfit.solvers.problem import Guess, Problem
from linkfit.solvers.solve import measure
from linkfit.solvers.start import NoValidStart, find_starts

_MOST_HALVINGS = 8


def held_minimum(problem: Problem, shape: tuple[int, ...], place: int, value: float, near: Guess | None) -> float:
    """The least objective with the model's coefficient at a flat position held, or infinity if none is valid."""
    *output, column = np.unravel_index(place, shape)
    if column == 0 and problem.basis.origin is not None:
        # The model's intercept belongs to the columns as they were before centring.
        rows = problem.rows.map(partial(_uncentred, problem.basis.origin))
        problem = replace(problem, rows=rows, basis=replace(problem.basis, origin=None))
        near = None
    if output:
        return _among_outputs(problem, int(output[0]), int(column), value)
    held = np.zeros(problem.basis.width)
    held[problem.basis.positions[column]] = value
    rows, others = problem.rows.map(partial(_offset, held)), problem.columns[problem.columns != column]
    try:
        guess = near and near._replace(coef=near.coef - held)
        return measure(replace(problem, rows=rows, columns=others), guess).objective
    except NoValidStart:
        return math.inf


def _among_outputs(problem: Problem, output: int, column: int, value: float) -> float:
    """The other outcomes keep the column, so it stays in the model, and the search leaves one coefficient alone."""
    # Last in line, so that no working column that stands in for a collinear one is made from it.
    order = np.append(problem.columns[problem.columns != column], column)
    with np.errstate(all="ignore"):
        span, slope, point, _ = next(find_starts(replace(problem, columns=order), None))
        position = output * span.basis.width + int(span.free[-1])
        slope = replace(slope, spanning=slope.spanning[slope.spanning != position], rough=True)
        step = _climb_held(slope, point.coef.shape, position, value, _MOST_HALVINGS).step
    return step.point.value - step.decrement


def _climb_held(slope: Objective, shape: tuple[int, ...], position: int, value: float, halvings: int) -> Minimum:
    """Climb from the quadratic approximation at zero, or failing that from the maximum at half the value."""
    coef = np.zeros(shape)
    gram = slope.evaluate(coef, True).gram
    assert gram is not None
    inverse = factorize(gram, slope.spanning)
    coef.flat[position] = value
    try:
        return climb(slope, slope.evaluate(coef - inverse.solve(gram.times(coef)), False), inverse)
    except ConvergenceError:
        if not (halvings and value):
            raise
    # Far out, that start saturates the probabilities, but the maxima lie nearly on a ray.
    half = _climb_held(slope, shape, position, value / 2, halvings - 1)
    return climb(half.slope, half.slope.evaluate(2 * half.step.point.coef, False), half.step.inverse)


def _uncentred(origin: Floats, block: Block) -> Block:
    return replace(block, x=replace(block.x, dense=block.x.dense + origin[block.x.coded :, None]))


def _offset(held: Floats, block: Block) -> Block:
    return replace(block, offset=block.predictor(held))
