"""The minimum of an objective with one coefficient held, wherever that minimum lies."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from linkfit.arrays import Floats
from linkfit.errors import ConvergenceError
from linkfit.linalg.gram import factorize
from linkfit.linalg.rows import Block
from linkfit.solvers.descent import Minimum
from linkfit.solvers.infimum import find_infimum
from linkfit.solvers.objective import Objective
from linkfit.solvers.problem import Guess, Problem
from linkfit.solvers.solve import measure
from linkfit.solvers.start import NoValidStart, find_starts

_MOST_HALVINGS = 8


def held_minimum(problem: Problem, place: int, value: float, near: Guess | None) -> float:
    """The least objective with the coefficient at a place held, or infinity if no fit is valid."""
    predictor, column = divmod(place, len(problem.basis.positions))
    if column == 0 and problem.basis.origin is not None:
        # The model's intercept belongs to the columns as they were before centring.
        rows = problem.rows.map(partial(_uncentred, problem.basis.origin))
        problem = replace(problem, rows=rows, basis=replace(problem.basis, origin=None))
        near = None
    index = problem.likelihood.index(problem.basis)
    if index.linear > 1:
        return _among_predictors(problem, predictor, column, value)
    held = np.zeros(index.size)
    held[problem.basis.positions[column]] = value
    moved = replace(problem, rows=problem.rows.map(partial(_offset, held[: problem.basis.width])))
    smaller = moved.on(problem.columns[problem.columns != column], within=problem.columns)
    try:
        return measure(smaller, near and near._replace(coef=near.coef - held)).objective
    except NoValidStart:
        return math.inf


def _among_predictors(problem: Problem, predictor: int, column: int, value: float) -> float:
    """The other predictors keep the column, so it stays in the model, and the search leaves one coefficient alone."""
    # Last in line, so that no working column that stands in for a collinear one is made from it.
    order = np.append(problem.columns[problem.columns != column], column)
    if problem.basis.positions[column] < problem.rows.shape.lead:
        # A diagonal block would be eliminated first, whatever the order.
        problem = replace(problem, rows=problem.rows.map(_without_diagonal_block))
    with np.errstate(all="ignore"):
        space, objective, *_ = next(find_starts(problem.on(order), None))
        position = predictor * space.index.basis.width + int(space.working[predictor][-1])
        objective = replace(objective, spanning=space.spanning[space.spanning != position], goal="value")
        return _descend_held(objective, position, value, _MOST_HALVINGS).value


def _descend_held(objective: Objective, position: int, value: float, halvings: int) -> Minimum:
    """Start from the quadratic approximation at a constant, or failing that from the minimum at half the value."""
    flat = objective.index.intercepts(objective.likelihood.constant)
    gram = objective.evaluate(flat, True).gram
    assert gram is not None
    inverse = factorize(gram, objective.spanning)
    move = np.zeros_like(flat)
    move[position] = value - flat[position]
    try:
        return find_infimum(
            objective, objective.evaluate(flat + move - inverse.solve(gram.times(move)), False), inverse
        )
    except ConvergenceError:
        if not (halvings and value):
            raise
    # Far out, that start saturates the probabilities, but the minima lie nearly on a ray.
    half = _descend_held(objective, position, value / 2, halvings - 1)
    return find_infimum(half.objective, half.objective.evaluate(2 * half.step.point.coef, False), half.step.inverse)


def _uncentred(origin: Floats, block: Block) -> Block:
    return replace(block, x=replace(block.x, dense=block.x.dense + origin[block.x.coded :, None]))


def _without_diagonal_block(block: Block) -> Block:
    return replace(block, x=replace(block.x, lead=0))


def _offset(held: Floats, block: Block) -> Block:
    return replace(block, offset=block.predictor(held))
