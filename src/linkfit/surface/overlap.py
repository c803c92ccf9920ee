"""The settings that lie in the regions of several fits, which may differ in their factors and codings.

What has no exact maximum there is searched for by climbing from the best of many trial points.
"""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from linkfit.arrays import Floats, Ints, Mask
from linkfit.errors import LinkfitError
from linkfit.surface.explored import plain_box
from linkfit.surface.region import TOLERANCE, Limits, SearchRegion, joined, snapped
from linkfit.surface.surface import Surface

DISJOINT = "No point lies within the regions of all the fits. Move the values in at=, or use region='box'."
_TRIALS = 8_192
_STARTS = 12
_DIFFERENCE = 2.0**-26


@dataclass(frozen=True)
class Overlap:
    """The part that several fits' regions share. Its points are steps from `origin`, in the free directions only.

    Attributes
    ----------
    factors, box
        The factors of all the fits, and their shared ranges in natural units.
    origin, axes, limits
        A point within all the linear limits, the directions that keep to the equations, and the other limits.
    bounds, constraints
        What the user imposed, in natural units.
    """

    surfaces: Sequence[Surface]
    regions: Sequence[SearchRegion]
    factors: list[str]
    box: Floats
    origin: Floats
    axes: Floats
    limits: Limits
    bounds: Limits
    constraints: Limits

    def natural(self, points: Floats) -> Floats:
        """Points as settings in natural units."""
        return self.origin + points @ self.axes.T

    def settings(self, point: Floats) -> Floats:
        """A point that was found, in natural units, and exactly on the sides that it reached."""
        return snapped(self.natural(point), self.box, TOLERANCE * np.ptp(self.box, axis=0))

    def coded(self, natural: Floats) -> list[Floats]:
        """Settings in the coded units of each fit."""
        return [each.encode(natural[..., places]) for each, places in zip(self.surfaces, self._places, strict=True)]

    @cached_property
    def _places(self) -> list[Ints]:
        return [np.array([self.factors.index(name) for name in each.factors]) for each in self.surfaces]

    def room(self, points: Floats) -> Floats:
        """How far some points are inside each side and each ball."""
        levels = points @ self.limits.rows.T
        coded = self.coded(self.natural(points))
        balls = [region.ball_room(z)[..., None] for region, z in zip(self.regions, coded, strict=True)]
        return np.concatenate([levels - self.limits.low, self.limits.high - levels, *balls], axis=-1)

    def contains(self, points: Floats) -> Mask:
        """Which points lie in the overlap."""
        return np.asarray(self.room(points).min(axis=-1) >= -TOLERANCE)

    @cached_property
    def trials(self) -> Floats:
        """Fixed points on rays from within, of which about a third lie on the region's edge."""
        origin = np.zeros(self.axes.shape[1])
        found = self._on_rays(origin)
        # From an edge most rays leave at once. The mean of those that do not is well inside.
        if self.room(origin).min() < TOLERANCE and (inside := self.contains(found) & found.any(axis=1)).any():
            return self._on_rays(found[inside].mean(axis=0))
        return found

    def _on_rays(self, start: Floats) -> Floats:
        random = np.random.default_rng(0)
        size = self.axes.shape[1]
        far = random.normal(size=(_TRIALS, size)) * 2 * len(self.factors)
        # Half of the rays point at corners, which random directions seldom do.
        corners = np.where(random.random((_TRIALS // 2, len(self.factors))) < 0.5, *self.box)
        far[::2] = 2 * (corners - self.natural(start)) @ np.linalg.pinv(self.axes).T
        inner = np.zeros((_TRIALS, 1))
        outer = np.ones((_TRIALS, 1))
        for _ in range(20):
            middle = (inner + outer) / 2
            inside = self.contains(start + middle * far)[:, None]
            inner = np.where(inside, middle, inner)
            outer = np.where(inside, outer, middle)
        return np.asarray(start + far * inner * np.minimum(random.uniform(0, 1.5, (_TRIALS, 1)), 1) ** 0.5)

    def starts(self, merit: Callable[[Floats], Floats]) -> Floats:
        """The best trial points that lie apart, the best first, as the very best all lie on one hill."""
        left = self.trials[np.argsort(-merit(self.trials))]
        chosen: list[Floats] = []
        apart = 0.15 * np.linalg.norm(np.ptp(self.trials, axis=0))
        while len(left) and len(chosen) < _STARTS:
            chosen.append(left[0])
            left = left[np.linalg.norm(left - left[0], axis=1) > apart]
        return np.array(chosen)

    def highest(self, height: Callable[[Floats], Floats]) -> Floats:
        """The settings at which a smooth function of them is the highest that is found."""
        spread = float(np.ptp(height(self.natural(self.trials)))) or 1.0

        def loss(points: Floats) -> Floats:
            return -height(self.natural(points)) / spread

        def merit(points: Floats) -> Floats:
            return np.where(self.contains(points), height(self.natural(points)), -np.inf)

        starts = self.starts(merit)
        candidates = np.vstack([*(descend(loss, start, self.room) for start in starts), starts])
        if not self.contains(candidates).any():
            raise LinkfitError("The region is too thin to search. Loosen a bound or a constraint, or use region='box'.")
        return self.settings(candidates[merit(candidates).argmax()])


def descend(
    loss: Callable[[Floats], Floats],
    start: Floats,
    slack: Callable[[Floats], Floats],
    bounds: Sequence[tuple[float, float]] | None = None,
) -> Floats:
    """A local minimum of a smooth loss, among the points at which no slack is negative.

    Both functions take a point, or a matrix with a point in each row.
    """
    from scipy.optimize import minimize

    if not len(start):
        return start
    # SciPy's types take only flat arrays of a known shape.
    solve: Callable[..., Any] = minimize
    found = solve(
        lambda point: float(loss(point)),
        np.asarray(start, dtype=np.float64),
        jac=partial(_slopes, loss),
        method="SLSQP",
        bounds=bounds,
        constraints={"type": "ineq", "fun": slack, "jac": partial(_slopes, slack)},
        options={"ftol": 1e-13, "maxiter": 200},
    )
    return np.asarray(found.x)


def _slopes(function: Callable[[Floats], Floats], point: Floats) -> Floats:
    """Forward differences, from one call for all directions."""
    values = function(point + _DIFFERENCE * np.eye(len(point) + 1, len(point)))
    return np.ascontiguousarray((values[:-1] - values[-1]).T / _DIFFERENCE)


def shared_region(surfaces: Sequence[Surface], regions: Sequence[SearchRegion], factors: list[str]) -> SearchRegion:
    """What meets the sides and linear limits of all of some regions, in natural units."""
    size = len(factors)
    parts = []
    box = np.repeat([[-math.inf], [math.inf]], size, axis=1)
    for surface, region in zip(surfaces, regions, strict=True):
        places = [factors.index(name) for name in surface.factors]
        low, high = surface.decode(region.box)
        box[:, places] = np.maximum(box[0, places], low), np.minimum(box[1, places], high)
        halves = np.array([coding.half for coding in surface.codings.values()])
        parts.append(region.limits.along(surface.encode(np.zeros(len(places))), np.eye(size)[places] / halves[:, None]))
    # A held value may differ in its last digit between two codings.
    held = np.isclose(box[0], box[1], rtol=1e-14, atol=0)
    box[1, held] = box[0, held]
    if (apart := box[0] > box[1]).any():
        name = factors[apart.argmax()]
        raise LinkfitError(f"The fits explored ranges of {name} that do not overlap. Give its bounds=.")
    shared = replace(plain_box(box), limits=joined(size, *parts))
    if shared.middle is None:
        raise LinkfitError(DISJOINT)
    return replace(shared, name=regions[0].name)


def overlap_of(
    surfaces: Sequence[Surface],
    regions: Sequence[SearchRegion],
    factors: list[str],
    shared: SearchRegion,
    bounds: Collection[str] = (),
) -> Overlap:
    """The part of some regions that lies in their `shared_region`, or in some of it. A user gave the `bounds`."""
    box = shared.box
    origin = shared.middle
    assert origin is not None
    limits = shared.in_steps
    _, axes = limits.plane()
    sides = limits.only(~limits.equal).along(shared.steps(origin), axes)
    bounded = Limits(np.eye(len(factors)), *box).only(np.isin(factors, list(bounds)))
    return Overlap(surfaces, regions, factors, box, origin, shared.unit[:, None] * axes, sides, bounded, shared.imposed)
