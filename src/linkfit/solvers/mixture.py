"""Starts for a likelihood in which one predictor shares the rows between two sources, as zero inflation does.

Its maxima differ in which rows they give to the second source: a few of all, or those toward one end of some column.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from linkfit.arrays import Floats
from linkfit.linalg.gram import Cholesky
from linkfit.linalg.rows import Block
from linkfit.solvers.descent import Minimum
from linkfit.solvers.objective import Objective

# With a standard error under this in a typical row, the mixing predictor leaves no room for a rival maximum.
_WELL_DETERMINED = 0.35
_LOW = -3.0
_MOST_COLUMNS = 8
_BLENDS = 6
_SLOPE = 2.0
_STEEP = 4.0


def is_well_determined(minimum: Minimum, mixing: int) -> bool:
    """Whether the rows leave the mixing predictor little room."""
    objective = minimum.objective
    factor = minimum.step.inverse
    assert isinstance(factor, Cholesky)
    span = objective.index.span(mixing)
    if objective.limit and objective.limit.directions[:, span].any():
        return False
    root = np.zeros_like(whole := factor.root()[0])
    root[:, span] = whole[:, span]
    return bool(np.vdot(root, objective.metric.times(root)) < _WELL_DETERMINED**2 * objective.likelihood.energy)


def mixture_starts(objective: Objective, mixing: int, near: Floats) -> Iterator[Floats]:
    """Some coefficients with the mixing predictor changed in several ways. None depends on the order of the rows."""
    index = objective.index
    ones = index.intercepts(np.eye(index.count)[mixing])
    rest = near.copy()
    rest[index.span(mixing)] = 0.0
    yield rest + _LOW * ones
    for direction in _directions(objective, mixing, ones):
        for way in (direction, -direction):
            yield rest + _SLOPE * way + _LOW * ones
            own, others = np.max([*objective.rows.each(partial(_farthest, objective, mixing, way))], axis=0)
            if own > others + 1e-9:
                # A step between the rows that only the first source can give, and the nearest beyond them.
                nearest = min(objective.rows.each(partial(_nearest_beyond, objective, mixing, way, others)))
                yield rest + (way - (nearest + others) / 2 * ones) * 2 * _STEEP / (nearest - others)
            elif own > others - 1e-9:
                yield rest + (way - own * ones) * _STEEP


def _directions(objective: Objective, mixing: int, ones: Floats) -> Iterator[Floats]:
    """Standardized columns of the mixing predictor, and blends of them."""
    own = objective.spanning_of(mixing)
    columns = np.asarray(own[ones[own] == 0, None] == np.arange(len(ones)), dtype=np.float64)
    weight = objective.length(ones) or objective.likelihood.energy

    def standardized(vectors: Floats) -> Floats:
        centred = vectors - np.outer(objective.metric.times(vectors) @ ones / weight, ones)
        return np.asarray(centred / np.sqrt((centred * objective.metric.times(centred)).sum(axis=1) / weight)[:, None])

    if len(columns):
        columns = standardized(columns)
        yield from columns[:_MOST_COLUMNS]
    if len(columns) > 1:
        yield from standardized(np.random.default_rng(0).normal(size=(_BLENDS, len(columns))) @ columns)


def _along(objective: Objective, mixing: int, way: Floats, block: Block) -> Floats:
    return np.asarray(objective.index.times(block.x, way)[mixing])


def _farthest(objective: Objective, mixing: int, way: Floats, block: Block) -> tuple[float, float]:
    """How far a direction reaches among the rows that the second source could give, and among the others."""
    values = _along(objective, mixing, way, block)
    assert objective.likelihood.distributional is not None
    possible = objective.likelihood.distributional.has_two_sources(block.y)
    return values.max(initial=-np.inf, where=possible), values.max(initial=-np.inf, where=~possible)


def _nearest_beyond(objective: Objective, mixing: int, way: Floats, bound: float, block: Block) -> float:
    values = _along(objective, mixing, way, block)
    return float(values.min(initial=np.inf, where=values > bound + 1e-9))
