"""Minimize a smooth function of a few parameters, given its exact gradient.

A root's sign does not matter, so a variance of 0 is always a stationary point. The curvature tells a minimum there
from a saddle, and so no bounds are needed.
"""

from collections.abc import Callable
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from linkfit.arrays import Floats
from linkfit.errors import ConvergenceError

T = TypeVar("T")
_MOST_STEPS = 300
_HALVINGS = 30
_FRESH_EVERY = 12
_FLAT = 1e-9
_SHARP = 4_000


class Probe(NamedTuple, Generic[T]):
    """A function at a point, with whatever else was found there."""

    x: Floats
    value: float
    gradient: Floats
    found: T


Function = Callable[[Floats], Probe[T] | None]
"""Gives None where it has no value."""


class Optimized(NamedTuple, Generic[T]):
    """The last point and the curvature near it, with the points from which that was taken by differences."""

    point: Probe[T]
    curvature: Floats
    centre: Probe[T]
    beside: list[Probe[T]]
    steps: int


def minimize(
    function: Function[T], start: Floats, scales: Floats, known: Floats | None = None, tolerance: float = 1e-8
) -> Optimized[T]:
    """Take quasi-Newton steps until a fresh curvature shows a minimum, or one within a `tolerance` in value.

    `scales` has the least size by which to judge each parameter. `known` is a first curvature, with NaN for each
    column that is to be measured.
    """
    point = _required(function(start))
    curvature = np.full((len(start), len(start)), np.nan) if known is None else known
    curvature, beside = _measured(function, point, scales, curvature)
    centre, fresh, age = point, known is None, 0
    for steps in range(_MOST_STEPS):
        sizes = np.maximum(np.abs(point.x), scales)
        move, downhill = _moves(point, curvature, sizes)
        arrived = -move @ point.gradient < tolerance
        found = None if arrived else _along(function, point, move)
        if found is None and fresh and downhill is not None:
            found = _along(function, point, downhill, gain=100 * tolerance)
        if found is None and fresh:
            if -move @ point.gradient > 1e4 * tolerance:
                break
            last = None if _is_sharp(curvature, point, move) else _along(function, point, move, tries=1)
            return Optimized(last or point, curvature, centre, beside, steps)
        if found and fresh and _is_sharp(curvature, centre, found.x - centre.x) and steps < 4:
            point = found
        elif found:
            curvature = _updated(curvature, found.x - point.x, found.gradient - point.gradient)
            point, fresh, age = found, False, age + 1
        if not found or age >= _FRESH_EVERY or downhill is not None:
            curvature, beside = _measured(function, point, scales, np.full_like(curvature, np.nan))
            centre, fresh, age = point, True, 0
    raise ConvergenceError("The search for the variances did not converge. Use fewer random slopes, or (x || g).")


def _is_sharp(curvature: Floats, centre: Probe[T], move: Floats) -> bool:
    """Whether a move is slight, and the data fix every parameter so well that the curvature's last digits are idle."""
    sizes = np.abs(centre.x)
    if not (len(move) and np.abs(move).max() < 5e-3 * sizes.max()):
        return False
    return bool(np.linalg.eigvalsh(curvature)[0] * sizes.max() ** 2 > _SHARP)


def _required(point: Probe[T] | None) -> Probe[T]:
    if point is None:
        raise ConvergenceError("The random effects have no finite estimate. Check for groups that are fitted exactly.")
    return point


def _measured(function: Function[T], point: Probe[T], scales: Floats, known: Floats) -> tuple[Floats, list[Probe[T]]]:
    """The curvature, by differences of the gradient in each parameter for which it is not known."""
    curvature = known.copy()
    wanted = np.flatnonzero(np.isnan(known.diagonal()))
    beside = []
    for at in wanted.tolist():
        x = point.x.copy()
        x[at] += 2e-5 * max(abs(x[at]), scales[at])
        beside.append(_required(function(x)))
        curvature[:, at] = curvature[at] = (beside[-1].gradient - point.gradient) / (x[at] - point.x[at])
    return curvature, beside


def _moves(point: Probe[T], curvature: Floats, sizes: Floats) -> tuple[Floats, Floats | None]:
    """Newton's move under the size of each curvature, and a direction in which the function bends down, if any does."""
    values, vectors = np.linalg.eigh(curvature * np.outer(sizes, sizes))
    flat = _FLAT * max(np.abs(values).max(initial=0), 1.0)
    move = -vectors @ (vectors.T @ (point.gradient * sizes) / np.maximum(np.abs(values), flat))
    move *= sizes / max(np.abs(move).max(initial=0) / 3, 1.0)
    if values.min(initial=0) > -1e3 * flat:
        return move, None
    downhill = vectors[:, 0] * sizes
    return move, downhill * (-1 if downhill @ point.gradient > 0 else 1)


def _along(
    function: Function[T], point: Probe[T], move: Floats, gain: float = 0.0, tries: int = _HALVINGS
) -> Probe[T] | None:
    """The first of a move's halves that lowers the function by some gain. Without one, rounding is forgiven."""
    ceiling = point.value - gain if gain else point.value + 1e-13 * abs(point.value)
    for halved in range(8 if gain else tries):
        if (found := function(point.x + move / 2**halved)) and found.value <= ceiling:
            return found if halved < 12 else None
    return None


def _updated(curvature: Floats, move: Floats, change: Floats) -> Floats:
    """By Broyden, Fletcher, Goldfarb and Shanno's rule, if the move has shown a positive curvature."""
    expected = curvature @ move
    if not (change @ move > 0 and expected @ move > 0):
        return curvature
    return curvature + np.outer(change, change) / (change @ move) - np.outer(expected, expected) / (expected @ move)


def inverse_root(curvature: Floats) -> Floats:
    """Columns whose products give twice the inverse curvature. A direction that changes nothing is left out."""
    sizes = np.sqrt(np.maximum(np.abs(curvature.diagonal()), 1e-3))
    values, vectors = np.linalg.eigh(curvature / np.outer(sizes, sizes))
    kept = values > 1e-6
    return np.asarray(vectors[:, kept] / sizes[:, None] * np.sqrt(2 / values[kept]))
