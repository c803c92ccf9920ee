"""What linear constraints leave of a box: its vertices, an even sample of it, and the chords through its points."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from linkfit.arrays import Floats, Mask
from linkfit.errors import LinkfitError
from linkfit.surface.region import TOLERANCE, Limits

SAMPLE = 20_000
MOST_LANDMARKS = 2_500
_MOST_PAIRS = 200
_LEAST_STEPS = 80
# A sharp corner holds no round point until many steps from its tip.
_MOST_MOVES = 100
_MOST_NODES = 1_000
# A limit that leaves less room than this, in coded units, is as good as an equation.
_FLAT = 1e-7


@dataclass(frozen=True)
class Polytope:
    """The coded points within some limits, which include the box's sides and have rows of unit length."""

    limits: Limits
    description: str

    def inside(self, points: Floats) -> Mask:
        """Which points lie in the region."""
        return np.asarray((self.limits.room(points) >= -TOLERANCE).all(axis=-1))

    @cached_property
    def _supports(self) -> Floats:
        """The points at which each limit's row is least and greatest."""
        from scipy.optimize import Bounds, LinearConstraint, milp

        within = LinearConstraint(*self.limits)
        found = [milp(sign * row, constraints=within, bounds=Bounds()) for row in self.limits.rows for sign in (1, -1)]
        if not all(each.success for each in found):
            raise LinkfitError("The constraints leave no room for a design. Loosen one, or widen a range.")
        return np.array([each.x for each in found])

    @cached_property
    def _widths(self) -> Floats:
        return np.asarray(np.ptp(self._supports @ self.limits.rows.T, axis=0))

    @cached_property
    def axes(self) -> Floats:
        """A column for each free direction, scaled so that the region is about as wide along each."""
        from scipy.linalg import null_space

        flat = self._widths < _FLAT
        free = null_space(np.pad(self.limits.rows[flat], ((0, 1), (0, 0))), rcond=TOLERANCE)
        _, sizes, right = np.linalg.svd(self.limits.rows[~flat] / self._widths[~flat, None] @ free, full_matrices=False)
        return np.asarray(free @ right.T / sizes)

    @cached_property
    def directions(self) -> Floats:
        """Ways to move: in one factor, in two that trade off along a limit, and along the length of a thin region."""
        rows = self.limits.rows
        unit = np.eye(rows.shape[1])
        pairs = [row[j] * unit[i] - row[i] * unit[j] for row in rows for i, j in combinations(np.flatnonzero(row), 2)]
        if len(pairs) > _MOST_PAIRS:
            pairs = list(np.random.default_rng(0).choice(pairs, _MOST_PAIRS, replace=False))
        found = np.vstack([unit, *pairs, self.axes @ self.axes.T])
        found = found[np.abs(found).max(axis=1) > _FLAT**2]
        found /= np.abs(found).max(axis=1, keepdims=True)
        return _distinct(found[(np.abs(found @ rows[self._widths < _FLAT].T) < TOLERANCE).all(axis=1)])

    def chord(self, points: Floats, direction: Floats) -> tuple[Floats, Floats]:
        """How far each point may move back and forth along a direction."""
        slopes = self.limits.rows @ direction
        met = np.abs(slopes) > TOLERANCE
        rows, low, high = self.limits.only(met)
        ends = np.sort([low / slopes[met], high / slopes[met]], axis=0)[..., None]
        levels = rows / slopes[met, None] @ points.T
        return np.minimum((ends[0] - levels).max(axis=0), 0), np.maximum((ends[1] - levels).min(axis=0), 0)

    def _scatter(self, count: int) -> Floats:
        """Uniform points by hit and run: each moves again and again to a random place on a chord through it."""
        rng = np.random.default_rng(0)
        points = np.tile(self._supports.mean(axis=0), (count, 1))
        for _ in range(4 + _LEAST_STEPS // len(self.directions)):
            for direction in self.directions:
                points += np.outer(rng.uniform(*self.chord(points, direction)), direction)
        return points

    @cached_property
    def sample(self) -> Floats:
        """Points spread evenly through the region."""
        return self._scatter(SAMPLE)

    @property
    def quadrature(self) -> tuple[Floats, Floats]:
        """Points and weights for an average over the region."""
        return self.sample, np.full(SAMPLE, 1 / SAMPLE)

    @cached_property
    def extremes(self) -> Floats:
        """The vertices, or many of them. Walks from the middle slide along each side that they meet."""
        rng = np.random.default_rng(0)
        middle = self._supports.mean(axis=0)
        rows, low, high = self.limits.only(self._widths >= _FLAT).along(middle, self.axes).normalised()
        size = self.axes.shape[1]
        points = np.zeros((MOST_LANDMARKS, size))
        free = np.tile(np.eye(size), (MOST_LANDMARKS, 1, 1))
        for _ in range(size):
            heading = (free @ rng.normal(size=(MOST_LANDMARKS, size, 1)))[..., 0]
            slopes = heading @ rows.T
            ahead = np.where(slopes > 0, high, low) - points @ rows.T
            times = np.divide(ahead, slopes, out=np.full_like(ahead, np.inf), where=np.abs(slopes) > TOLERANCE)
            points += times.min(axis=1, keepdims=True) * heading
            normal = free @ rows[times.argmin(axis=1), :, None]
            free -= normal * normal.mT / np.square(normal).sum(axis=1, keepdims=True)
        return _distinct(middle + points @ self.axes.T)

    @cached_property
    def landmarks(self) -> Floats:
        """The vertices, the middles of two and of three of them, their centroid, and some points between."""
        vertices = self.extremes
        picks = np.random.default_rng(0).choice(vertices, (MOST_LANDMARKS, 3))
        few = MOST_LANDMARKS // 4
        middles = [picks[:, :2].mean(axis=1), picks[:few].mean(axis=1), vertices.mean(axis=0)]
        return _distinct(np.vstack([vertices, *middles, self._scatter(few)]))

    def section(self, places: list[int]) -> tuple[Floats, Floats, Floats]:
        """The plane of two factors through the centroid, as its origin and axes, and the region's outline in it.

        The other factors move only as far as an equation makes them.
        """
        from scipy.spatial import HalfspaceIntersection

        free = np.linalg.qr(self.axes).Q
        if np.linalg.matrix_rank(free[places], tol=_FLAT) < 2:
            raise LinkfitError("An equation keeps these two factors from varying apart. Use plot('fraction').")
        axes = free @ np.linalg.pinv(free[places])
        middle = self.extremes.mean(axis=0)
        origin = middle - axes @ middle[places]
        rows, low, high = self.limits.only(self._widths >= _FLAT).along(origin, axes)
        sides = np.column_stack([np.vstack([rows, -rows]), np.concatenate([-high, low])])
        corners = HalfspaceIntersection(sides, middle[places]).intersections
        return origin, axes, corners[np.argsort(np.arctan2(*(corners - middle[places]).T))]

    def nearest(self, point: Floats, origin: Floats, steps: Floats) -> Floats | None:
        """The nearest point of the region at whole steps from an origin, if one is near. A step of 0 holds a factor."""
        from scipy.optimize import Bounds, LinearConstraint, milp

        start = point.copy()
        moved = steps > 0
        start[moved] = origin[moved] + np.round((point - origin)[moved] / steps[moved]) * steps[moved]
        if self.inside(start):
            return start
        # The unknowns are the steps up and the steps down.
        moves = np.hstack([np.diag(steps), -np.diag(steps)])
        costs = steps + start - point, steps - start + point
        within = LinearConstraint(*self.limits.along(start, moves).normalised())
        found = milp(
            np.concatenate(costs),
            constraints=within,
            bounds=Bounds(0, _MOST_MOVES),
            integrality=[1] * moves.shape[1],
            options={"node_limit": _MOST_NODES},
        )
        if found.x is None or not self.inside(settled := start + moves @ found.x.round()):
            return None
        return np.asarray(settled)

    def __str__(self) -> str:
        return self.description


def _distinct(points: Floats) -> Floats:
    return np.asarray(points[np.unique(points.round(8), axis=0, return_index=True)[1]])
