"""Minimize a smooth function of a few parameters, given its exact gradient.

A root's sign does not matter, so a variance of 0 is always a stationary point. The curvature tells a minimum there
from a saddle, and so no bounds are needed.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from linkfit.arrays import Floats
from linkfit.errors import ConvergenceError
from linkfit.parallel.threads import map_all

T = TypeVar("T")
_MOST_STEPS = 300
_HALVINGS = 30
_FRESH_EVERY = 12
_REFINEMENTS = 3
_FLAT = 1e-12
_NEAR = 2e-5
_ROUGH = 0.01
_IDLE = 1e-5
_SHARP = 4_000
_ROUNDING = 1e-13
# Less noise than this share of a value does not spoil differences.
_QUIET = 1e-11


class Probe(NamedTuple, Generic[T]):
    """A function at a point, with whatever else was found there."""

    x: Floats
    value: float
    gradient: Floats
    found: T


Function = Callable[[Floats], Probe[T] | None]
"""Gives None where it has no value."""


@dataclass(frozen=True)
class Concurrent(Generic[T]):
    """A function that is dear and keeps no state, so that several of its values may be taken at once."""

    function: Function[T]

    def __call__(self, x: Floats) -> Probe[T] | None:
        """Its value."""
        return self.function(x)


class Optimized(NamedTuple, Generic[T]):
    """The last point and the curvature near it, with the points from which that was taken by differences."""

    point: Probe[T]
    curvature: Floats
    centre: Probe[T]
    beside: list[Probe[T]]
    steps: int
    scales: Floats

    @property
    def errors(self) -> Floats:
        """Columns whose products give twice the inverse curvature. A direction that changes nothing is left out."""
        values, axes = _principal(self.curvature, np.maximum(np.abs(self.point.x), self.scales))
        kept = values > _IDLE
        return np.asarray(axes[:, kept] * np.sqrt(2 / values[kept]))


class _Measurement(NamedTuple):
    """A curvature, the points from which it was taken, and the noise in their values."""

    curvature: Floats
    beside: list[Probe[Any]]
    noise: float


def minimize(
    function: Function[T], start: Floats, scales: Floats, known: Floats | None = None, tolerance: float = 1e-8
) -> Optimized[T]:
    """Take quasi-Newton steps until a fresh curvature shows a minimum, or one within a `tolerance` in value.

    `scales` has the least size by which to judge each parameter. `known` is a first curvature, with NaN for each
    column that is to be measured.
    """
    point = _required(function(start))
    curvature = np.full((len(start), len(start)), np.nan) if known is None else known
    curvature, beside, noise = _measured(function, point, scales, curvature)
    centre = point
    fresh = known is None
    age = 0
    for steps in range(_MOST_STEPS):
        sizes = np.maximum(np.abs(point.x), scales)
        move, downhill = _moves(point, curvature, sizes)
        arrived = -move @ point.gradient < tolerance
        found = None if arrived else _along(function, point, move, noise)
        if found is None and fresh and downhill is not None:
            found = _along(function, point, downhill, noise, gain=100 * tolerance)
        if found is None and fresh:
            if -move @ point.gradient > 1e4 * tolerance:
                break
            last = None if _is_sharp(curvature, point, move) else _along(function, point, move, noise, tries=1)
            return Optimized(last or point, curvature, centre, beside, steps, scales)
        if found and fresh and _is_sharp(curvature, centre, found.x - centre.x) and steps < 4:
            point = found
        elif found:
            curvature = _updated(curvature, found.x - point.x, found.gradient - point.gradient)
            point = found
            fresh = False
            age = age + 1
        if not found or age >= _FRESH_EVERY or downhill is not None:
            curvature, beside, noise = _measured(function, point, scales, np.full_like(curvature, np.nan))
            centre = point
            fresh = True
            age = 0
    raise ConvergenceError("The search for the variances did not converge. Use fewer random slopes, or (x || g).")


def approach(function: Function[T], start: Floats, scales: Floats, known: Floats) -> Optimized[T]:
    """Take some quasi-Newton steps as `minimize` does, without a fresh curvature to confirm where they end."""
    point = centre = _required(function(start))
    curvature, beside, noise = _measured(function, point, scales, known)
    for _ in range(_FRESH_EVERY):
        move = _moves(point, curvature, np.maximum(np.abs(point.x), scales))[0]
        if -move @ point.gradient < _IDLE or not (found := _along(function, point, move, noise)):
            break
        point, curvature = found, _updated(curvature, found.x - point.x, found.gradient - point.gradient)
    return Optimized(point, curvature, centre, beside, 0, scales)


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


def _measured(function: Function[T], point: Probe[T], scales: Floats, known: Floats) -> _Measurement:
    """The curvature, by differences of the gradient in each parameter for which it is not known."""
    sizes = np.maximum(np.abs(point.x), scales)
    wanted = np.isnan(known.diagonal())
    places = list(point.x + np.diag(_NEAR * sizes)[wanted])
    probes = map_all(function, places) if isinstance(function, Concurrent) else map(function, places)
    beside = list(map(_required, probes))
    found = known.copy()
    for at, each in zip(np.flatnonzero(wanted).tolist(), beside, strict=True):
        found[at] = (each.gradient - point.gradient) / (each.x[at] - point.x[at])
    found[np.ix_(~wanted, wanted)] = found[np.ix_(wanted, ~wanted)].T
    curvature = (found + found.T) / 2
    noise = _noise(point, beside)
    if wanted.all():
        values, axes = _principal(curvature, sizes)
        # The lack of symmetry shows the error, which in a narrow valley can exceed the curvature along its floor.
        standard = axes / np.sqrt(np.abs(values))
        noisy = noise > _QUIET * max(abs(point.value), 100)
        lopsided = np.abs(standard.T @ (found - curvature) @ standard).max(initial=0) > _ROUGH
        if noisy or lopsided or _is_narrow(curvature):
            return _refined(function, point, sizes, _Measurement(curvature, beside, noise))
    return _Measurement(curvature, beside, noise)


def _is_narrow(curvature: Floats) -> bool:
    """Whether the parameters are so correlated that the error of a one-sided difference hides the least curvature."""
    sizes = np.sqrt(np.maximum(np.abs(curvature.diagonal()), 1e-300))
    return bool(np.abs(np.linalg.eigvalsh(curvature / np.outer(sizes, sizes))).min(initial=1) < 100 * _NEAR)


def _refined(function: Function[T], point: Probe[T], sizes: Floats, measured: _Measurement) -> _Measurement:
    """Measure along the principal axes, by steps that stand out from the noise, until the curvatures stay."""
    values, axes = _principal(measured.curvature, sizes)
    reach = max(10 * _NEAR, min(measured.noise**0.5, 0.01))
    for _ in range(_REFINEMENTS):
        measured = _measured_along(function, point, axes * np.minimum(0.01 / np.sqrt(np.abs(values)), reach))
        before = values
        (values, axes) = _principal(measured.curvature, sizes)
        if np.allclose(before, values, rtol=0.5, atol=_IDLE):
            break
    return measured


def _measured_along(function: Function[T], point: Probe[T], steps: Floats) -> _Measurement:
    """The curvature, by central differences along each column of `steps`."""
    ahead = [_required(function(point.x + step)) for step in steps.T]
    behind = [_required(function(2 * point.x - each.x)) for each in ahead]
    changes = [(one.gradient - other.gradient) / 2 for one, other in zip(ahead, behind, strict=True)]
    found = np.linalg.solve(steps.T, changes)
    return _Measurement(np.asarray(found + found.T) / 2, ahead, _noise(point, ahead + behind))


def _noise(point: Probe[T], beside: list[Probe[T]]) -> float:
    """How far values stray from what the gradients imply, as when huge variances cancel most digits of a sum."""
    strays = [each.value - point.value - (each.x - point.x) @ (each.gradient + point.gradient) / 2 for each in beside]
    return float(np.abs(strays).max(initial=0))


def _principal(curvature: Floats, sizes: Floats) -> tuple[Floats, Floats]:
    """The curvature along each principal axis, the least first and none quite flat, and the axes as columns."""
    values, vectors = np.linalg.eigh(curvature * np.outer(sizes, sizes))
    flat = max(_FLAT * np.abs(values).max(initial=0), 1e-9)
    return np.where(np.abs(values) < flat, flat, values), vectors * sizes[:, None]


def _moves(point: Probe[T], curvature: Floats, sizes: Floats) -> tuple[Floats, Floats | None]:
    """Newton's move under the size of each curvature, and a direction in which the function bends down, if any does."""
    values, axes = _principal(curvature, sizes)
    move = -axes @ (point.gradient @ axes / np.abs(values))
    move /= max(np.abs(move / sizes).max(initial=0) / 3, 1.0)
    if values.min(initial=0) > -1e-6:
        return move, None
    downhill = axes[:, 0]
    return move, downhill * (-1 if downhill @ point.gradient > 0 else 1)


def _along(
    function: Function[T], point: Probe[T], move: Floats, noise: float, gain: float = 0.0, tries: int = _HALVINGS
) -> Probe[T] | None:
    """The first of a move's halves that lowers the function by some gain. Without one, rounding is forgiven."""
    ceiling = point.value - gain - 4 * noise if gain else point.value + _ROUNDING * abs(point.value) + 4 * noise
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
