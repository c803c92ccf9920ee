"""A convex region of settings, and the global maximum of a quadratic in it. No statistics, only geometry."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from linkfit.arrays import Floats, Mask
from linkfit.errors import LinkfitError
from linkfit.surface.quadratic import Quadratic, sphere_peaks

MOST_COUPLED = 14
TOLERANCE = 1e-9


class Limits(NamedTuple):
    """The points with ``low <= rows @ point <= high``. Where `low` equals `high`, that is an equation."""

    rows: Floats
    low: Floats
    high: Floats

    @property
    def equal(self) -> Mask:
        """Which rows are equations."""
        return np.asarray(self.low == self.high)

    def only(self, chosen: Mask) -> "Limits":
        """Some of the limits."""
        return Limits(self.rows[chosen], self.low[chosen], self.high[chosen])

    def along(self, origin: Floats, axes: Floats) -> "Limits":
        """The limits on `z` at the point ``origin + axes @ z``."""
        shift = self.rows @ origin
        return Limits(self.rows @ axes, self.low - shift, self.high - shift)

    def normalised(self) -> "Limits":
        """The same limits with rows of unit length, so that their `room` is a distance."""
        lengths = np.linalg.norm(self.rows, axis=1)
        lengths[lengths == 0] = 1.0
        return Limits(self.rows / lengths[:, None], self.low / lengths, self.high / lengths)

    def room(self, points: Floats) -> Floats:
        """How far some points are inside each limit."""
        levels = points @ self.rows.T
        return np.minimum(levels - self.low, self.high - levels)

    def plane(self) -> tuple[Floats, Floats]:
        """The shortest solution of the equations, and orthonormal axes for the directions that they leave free."""
        from scipy.linalg import null_space

        rows, totals, _ = self.only(self.equal)
        if not len(rows):
            return np.zeros(rows.shape[1]), np.eye(rows.shape[1])
        return np.asarray(np.linalg.lstsq(rows, totals, rcond=TOLERANCE)[0], np.float64), null_space(
            rows, rcond=TOLERANCE
        )


def joined(size: int, *parts: Limits) -> Limits:
    """All of several limits on so many factors."""
    empty = Limits(np.empty((0, size)), np.empty(0), np.empty(0))
    return Limits(*map(np.concatenate, zip(empty, *parts, strict=True)))


@dataclass(frozen=True)
class SearchRegion:
    """The settings that lie in a box, within some linear limits, and perhaps in a ball.

    Attributes
    ----------
    name
        "box", "sphere" or "simplex".
    box
        The least and greatest value of each factor, as two rows. They are equal for a factor that is held.
    centre, unit, radius
        The ball's centre, the length of one step in each factor, and the radius in such steps.
    constraints
        How many of the limits, which come last, a user added.
    """

    name: str
    box: Floats
    limits: Limits
    centre: Floats
    unit: Floats
    radius: float = math.inf
    constraints: int = 0

    @cached_property
    def in_steps(self) -> Limits:
        """The box's sides and then the other limits, in steps from the centre."""
        size = len(self.centre)
        every = joined(size, Limits(np.eye(size), *self.box), self.limits)
        return every.along(self.centre, np.diag(self.unit)).normalised()

    @property
    def imposed(self) -> Limits:
        """The limits that a user added."""
        count = len(self.limits.rows)
        return self.limits.only(np.arange(count) >= count - self.constraints)

    def steps(self, points: Floats) -> Floats:
        """Points as steps from the centre."""
        return (points - self.centre) / self.unit

    def ball_room(self, points: Floats) -> Floats:
        """How far some points are inside the ball: 1 at its centre, and 0 on its surface."""
        return np.asarray(1 - np.square(self.steps(points)).sum(axis=-1) / self.radius**2)

    def contains(self, point: Floats) -> bool:
        """Whether a point lies in the region."""
        return bool(np.append(self.in_steps.room(self.steps(point)), self.ball_room(point)).min() >= -TOLERANCE)

    def on_edge(self, point: Floats) -> bool:
        """Whether the region keeps a point from moving in some direction that is not held."""
        limits = self.in_steps
        _, axes = self.in_steps.plane()
        movable = np.linalg.norm(limits.rows @ axes, axis=1) > TOLERANCE
        rooms = np.append(limits.room(self.steps(point))[movable], self.ball_room(point))
        return bool(axes.size and rooms.min() < TOLERANCE)

    @cached_property
    def middle(self) -> Floats | None:
        """The point nearest to the middle of the box, or None if the region is empty."""
        weights = self.unit**-2.0
        aim = self.box.mean(axis=0)
        return aim if self.contains(aim) else self._search(Quadratic(0.0, 2 * weights * aim, -np.diag(weights)))

    def highest(self, quadratic: Quadratic) -> Floats:
        """The highest point of a region that is not empty, also where the quadratic is a saddle."""
        point = self._search(quadratic)
        assert point is not None
        return point

    def _search(self, quadratic: Quadratic) -> Floats | None:
        local = quadratic.along(self.centre, np.diag(self.unit))
        limits = self.in_steps
        steps = np.zeros(len(self.centre))
        for group in self._independent_groups(local):
            axes = np.eye(len(steps))[:, group]
            origin = np.zeros(len(steps))
            own = limits.only(np.asarray(limits.rows[:, group].any(axis=1))).along(origin, axes)
            if (found := _highest(local.along(origin, axes), own, self.radius)) is None:
                return None
            steps[group] = found
        return snapped(self.centre + steps * self.unit, self.box, 1e-12 * self.unit)

    def _independent_groups(self, quadratic: Quadratic) -> list[Mask]:
        """Sets of factors that neither the quadratic nor the region ties to the others."""
        from scipy.sparse.csgraph import connected_components

        used = self.limits.rows != 0
        count, labels = connected_components((quadratic.square != 0) | used.T @ used | math.isfinite(self.radius))
        return [labels == at for at in range(count)]


def snapped(point: Floats, box: Floats, near: Floats) -> Floats:
    """A point moved onto the sides that it is near, so that a share of none is 0 and not 1e-17."""
    return np.asarray(np.select([point < box[0] + near, point > box[1] - near], list(box), point))


def _highest(quadratic: Quadratic, limits: Limits, radius: float) -> Floats | None:
    """The highest point within some limits and a distance of the origin, or None if there is no such point."""
    origin, axes = limits.plane()
    left = radius**2 - float(origin @ origin)
    if left < -TOLERANCE or (limits.only(limits.equal).room(origin) < -TOLERANCE).any():
        return None
    local = quadratic.along(origin, axes)
    sides = limits.only(~limits.equal).along(origin, axes)
    # Under a ball or a peak the problem is bounded without the sides, and most of them never come into play.
    bounded = math.isfinite(radius) or _concave(np.linalg.eigvalsh(local.square), 1e-6)
    active = np.full(len(sides.rows), not bounded)
    while (point := _by_faces(local, sides.only(active), left)) is not None:
        room = sides.room(point)
        if room.min(initial=0) >= -TOLERANCE:
            return np.asarray(origin + axes @ point)
        active[room.argmin()] = True
    return None


def _concave(values: NDArray[np.floating], margin: float) -> bool:
    return bool((values < -margin * np.abs(values).max(initial=0)).all())


def _by_faces(quadratic: Quadratic, sides: Limits, squared_radius: float) -> Floats | None:
    """The maximum is a peak of some face, or of the sphere in which a face cuts the ball, so try them all."""
    count, size = sides.rows.shape
    if count > MOST_COUPLED:
        raise LinkfitError(
            f"A region can be searched in up to {MOST_COUPLED} factors that interact or limit each other. "
            "Hold some with at=, or use region='sphere'."
        )
    best = np.empty((0, size))
    for active in range(min(count, size) + 1):
        for chosen in combinations(range(count), active):
            for peaks in _face_peaks(quadratic, sides.only(np.isin(np.arange(count), chosen)), squared_radius):
                inside = (sides.room(peaks) >= -TOLERANCE).all(axis=1)
                inside &= np.square(peaks).sum(axis=1) <= squared_radius + TOLERANCE
                if inside.any():
                    points = np.vstack([best, peaks[inside]])
                    best = points[[quadratic(points).argmax()]]
    return best[0] if len(best) else None


def _face_peaks(quadratic: Quadratic, sides: Limits, squared_radius: float) -> Iterator[Floats]:
    """The peaks of the parallel faces on which each of some sides is at its low or its high end."""
    count = len(sides.rows)
    ball = math.isfinite(squared_radius)
    left, sizes, right = np.linalg.svd(sides.rows)
    if (sizes < TOLERANCE).any():
        return
    values, vectors = np.linalg.eigh(right[count:] @ quadratic.square @ right[count:].T)
    concave = _concave(values, 1e-14)
    if not (concave or ball):
        return
    axes = vectors.T @ right[count:]
    ends = np.array(list(product(*zip(sides.low, sides.high, strict=True)))).reshape(2**count, count)
    feet = (ends @ left / sizes) @ right[:count]
    pulls = quadratic.gradient(feet) @ axes.T / 2
    if concave:
        yield feet - (pulls / values) @ axes
    spare = squared_radius - np.square(feet).sum(axis=1)
    if ball and len(axes) and (cut := spare >= -TOLERANCE).any():
        yield from feet[cut] + sphere_peaks(values, pulls[cut], np.sqrt(spare[cut].clip(0))) @ axes
