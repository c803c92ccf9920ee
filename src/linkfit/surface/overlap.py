"""The settings that lie in the regions of several fits, which may differ in their factors and codings."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from linkfit.arrays import Floats
from linkfit.errors import LinkfitError
from linkfit.surface.coding import AS_IS, Coding
from linkfit.surface.constraints import Constraints
from linkfit.surface.explored import plain_box
from linkfit.surface.optimum import constrained
from linkfit.surface.region import TOLERANCE, Limits, SearchRegion, joined
from linkfit.surface.surface import Surface

DISJOINT = "No point lies within the regions of all the fits. Move the values in at=, or use region='box'."
_TRIALS = 8_192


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

    def coded(self, natural: Floats) -> list[Floats]:
        """Settings in the coded units of each fit."""
        return [s.encode(natural[..., [self.factors.index(name) for name in s.factors]]) for s in self.surfaces]

    def room(self, points: Floats) -> Floats:
        """How far some points are inside each side and each ball."""
        levels = points @ self.limits.rows.T
        coded = self.coded(self.natural(points))
        balls = [region.ball_room(z)[..., None] for region, z in zip(self.regions, coded, strict=True)]
        return np.concatenate([levels - self.limits.low, self.limits.high - levels, *balls], axis=-1)

    @cached_property
    def trials(self) -> Floats:
        """Fixed points on rays from the origin, of which about a third lie on the region's edge."""
        random = np.random.default_rng(0)
        size = self.axes.shape[1]
        far = random.normal(size=(_TRIALS, size)) * 2 * len(self.factors)
        # Half of the rays point at corners, which random directions seldom do.
        corners = np.where(random.random((_TRIALS // 2, len(self.factors))) < 0.5, *self.box)
        far[::2] = 2 * (corners - self.origin) @ np.linalg.pinv(self.axes).T
        inner = np.zeros((_TRIALS, 1))
        outer = np.ones((_TRIALS, 1))
        for _ in range(20):
            middle = (inner + outer) / 2
            inside = (self.room(middle * far) >= -TOLERANCE).all(axis=1, keepdims=True)
            inner = np.where(inside, middle, inner)
            outer = np.where(inside, outer, middle)
        return np.asarray(far * inner * np.minimum(random.uniform(0, 1.5, (_TRIALS, 1)), 1) ** 0.5)


def overlap_of(
    surfaces: Sequence[Surface],
    regions: Sequence[SearchRegion],
    factors: list[str],
    bounds: Mapping[str, Coding],
    constraints: Constraints,
) -> Overlap:
    """The part of some regions, which already keep to the bounds, that meets some linear constraints."""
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
    shared = constrained(replace(shared, name=regions[0].name), constraints, dict.fromkeys(factors, AS_IS))
    origin = shared.middle
    assert origin is not None
    limits = shared.in_steps
    _, axes = limits.plane()
    sides = limits.only(~limits.equal).along(shared.steps(origin), axes)
    bounded = Limits(np.eye(size), *box).only(np.isin(factors, list(bounds)))
    return Overlap(surfaces, regions, factors, box, origin, shared.unit[:, None] * axes, sides, bounded, shared.imposed)
