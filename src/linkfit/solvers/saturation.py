"""Search a likelihood that is not concave, and that can level off as some predictors run to infinity.

Along such a direction Newton's method takes steps of constant length, while the curvature fades. Once it has faded,
the rows that no longer feel a predictor fix the direction exactly, as they do under separation. The coefficients are
then moved so far along it that those rows are at their limit to the last digit, and are held there.
"""

import math
from dataclasses import replace
from functools import partial
from itertools import combinations_with_replacement

import numpy as np

from linkfit.arrays import Floats, Mask
from linkfit.likelihoods.optional import Distributional
from linkfit.likelihoods.sweep import Point
from linkfit.linalg.gram import Cholesky, Gram, factorize
from linkfit.linalg.parameters import Pair, ParameterIndex
from linkfit.linalg.rows import Block
from linkfit.solvers.descent import Minimum
from linkfit.solvers.newton import Step, Verdict, minimize
from linkfit.solvers.objective import Objective
from linkfit.solvers.separation import Limit, constraints, limit_within, loose_directions, probe_of

# A limit is looked for when the curvature is this share of the metric, and the search has nearly ended.
_FADED = 1e-6
_NEARLY = 1e-6
# Under this share of the metric, a curvature may be mere rounding.
_FLAT = 1e-13
_CLEAR = 1e-14
_OUT_OF_REACH = 70.0
# Where a whole predictor is at one limit, so is that of any new row within so many standard deviations.
_REACH = 1e5


def damped(objective: Objective, gram: Gram) -> Cholesky:
    """Factorize a curvature, with about the least multiple of the metric added that makes it positive definite."""
    factor = factorize(gram, objective.free)
    if factor.clearance > _CLEAR and _exceeds(objective, gram.squares(), 1e-100):
        return factor
    low, high = -17.0, 15.0
    while high - low > 0.3:
        middle = (low + high) / 2
        clear = factorize(gram + objective.metric * 10**middle, objective.free).clearance > _CLEAR
        low, high = (low, middle) if clear else (middle, high)
    return factorize(gram + objective.metric * (2 * 10**high), objective.free)


def _exceeds(objective: Objective, squares: Floats, share: float) -> bool:
    return bool((squares > share * objective.metric.squares())[objective.free].all())


def _is_curved(objective: Objective, point: Point, share: float) -> bool:
    """Whether the curvature exceeds some share of the metric in every direction that is free."""
    assert point.gram is not None
    return factorize(point.gram + objective.metric * -share, objective.free).clearance > 0


def descend_to_limit(objective: Objective, point: Point, likelihood: Distributional) -> Minimum:
    """Search from a valid point that has its curvature."""
    faded = _FADED
    steps = 0
    while True:
        assert point.gram is not None
        search = replace(objective.search(), invert=partial(damped, objective), judge=partial(_judge, objective, faded))
        step, reached = minimize(search, point, damped(objective, point.gram))
        steps += step.number
        point = step.point
        # The value alone needs no limit: it is as good as reached once the steps gain nothing.
        spent = objective.goal == "value" and abs(step.decrement) < _NEARLY * objective.unit(point)
        if spent or (reached and _is_curved(objective, point, _FADED)):
            return Minimum(objective, step, steps, True)
        if taken := _take_limit(objective, point, likelihood):
            objective, point = taken
        elif not reached and faded > 1e-20 and _judge(objective, faded, step, False) == "stop":
            faded /= 100
        else:
            level = reached or abs(step.decrement) < 1e-11 * objective.unit(point)
            return Minimum(objective, step, steps, level and _is_curved(objective, point, _FLAT))


def _judge(objective: Objective, faded: float, step: Step, small: bool) -> Verdict:
    if objective.judge(math.inf, math.inf, step, small) == "done":
        return "done"
    drifting = step.decrement < faded * objective.length(step.direction)
    return "stop" if drifting and step.decrement < _NEARLY * objective.unit(step.point) else "go"


def _take_limit(objective: Objective, point: Point, likelihood: Distributional) -> tuple[Objective, Point] | None:
    """Go to the limit of the directions that no row feels, if there are new ones and the limit is no worse."""
    rows = objective.rows
    index = objective.index
    pivots, directions = loose_directions(
        rows, partial(_holding, likelihood, index, point.coef), index, objective.spanning
    )
    known = len(objective.limit.pivots) if objective.limit else 0
    if len(pivots) <= known:
        return None
    coef, whole = _without_idle_slopes(objective, likelihood, point.coef)
    margins = constraints(rows, partial(_margins, likelihood, index, coef), index, directions)
    limit = limit_within(pivots, directions, np.concatenate([margins, whole @ directions.T]))
    if limit is None or len(limit.pivots) <= known:
        return None
    far = objective.evaluate(coef + _way_out(objective, likelihood, coef, limit), True)
    assert far.gram is not None
    probe = probe_of(limit.directions)
    level = abs(probe @ far.gram.times(probe)) < _FADED / 10 * objective.length(probe)
    slack = 1e-13 * abs(point.value) + _NEARLY * objective.unit(point) + objective.noise
    return (replace(objective, limit=limit), far) if level and far.value <= point.value + slack else None


def _sides(likelihood: Distributional, index: ParameterIndex, coef: Floats, block: Block) -> Floats:
    return likelihood.sides(block, index.predictors(block, coef))


def _holding(likelihood: Distributional, index: ParameterIndex, coef: Floats, block: Block) -> dict[Pair, Floats]:
    felt = _sides(likelihood, index, coef, block) == 0
    forms = likelihood.combinations / likelihood.units
    pairs = combinations_with_replacement(range(index.count), 2)
    return {(one, other): (forms[:, one] * forms[:, other]) @ felt for one, other in pairs}


def _margins(
    likelihood: Distributional, index: ParameterIndex, coef: Floats, block: Block, directions: Floats
) -> tuple[Floats, Mask]:
    """A combination that a row feels has no limit, and one that means nothing to it does not move."""
    sides = _sides(likelihood, index, coef, block)
    moves = likelihood.combinations @ index.times(block.x, directions)
    return moves * np.where(sides == 0, 1.0, np.nan_to_num(sides)), sides != 0


def _without_idle_slopes(objective: Objective, likelihood: Distributional, coef: Floats) -> tuple[Floats, Floats]:
    """Leave a predictor that is at one limit in all rows its intercept alone, so that new rows are at that limit too.

    Also return the forms that keep it so, as those of rows far out in each column.
    """
    index = objective.index
    intercept = index.basis.intercept
    forms = [np.empty((0, index.size))]
    if intercept is None:
        return coef, forms[0]

    def seen(block: Block) -> Floats:
        sides = _sides(likelihood, index, coef, block)
        return np.array([(sides == side).sum(axis=1) for side in (-1, 0, 1)])

    below, felt, above = objective.rows.sum(seen)
    squares = objective.metric.squares()
    for at in range(index.linear):
        own = objective.spanning_of(at)
        first = index.span(at).start + intercept
        if felt[likelihood.combinations[:, at] != 0].any() or bool(below[at]) == bool(above[at]) or first not in own:
            continue
        side = 1.0 if above[at] else -1.0
        coef = coef.copy()
        coef[own] = 0.0
        coef[first] = side * _OUT_OF_REACH
        slopes = own[own != first]
        far = (slopes[:, None] == np.arange(index.size)) * _REACH * np.sqrt(squares / squares[first])
        forms.append(side * (np.arange(index.size) == first) + np.concatenate([far, -far]))
    return coef, np.concatenate(forms)


def _way_out(objective: Objective, likelihood: Distributional, coef: Floats, limit: Limit) -> Floats:
    """A move that takes every combination which the limit settles out of reach."""
    from linkfit.linalg.cone import innermost

    if not len(limit.normals):
        return np.zeros_like(coef)
    direction = innermost(limit.normals) @ limit.directions
    margins = constraints(
        objective.rows, partial(_margins, likelihood, objective.index, coef), objective.index, direction[None]
    )
    return np.asarray(direction * (_OUT_OF_REACH / margins[margins > 0].min(initial=math.inf)))
