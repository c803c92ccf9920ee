"""A quadratic in coded units, and its peaks on a sphere. No statistics, only geometry."""

from dataclasses import dataclass

import numpy as np

from linkfit.arrays import Floats

_NEWTON_STEPS = 100


@dataclass(frozen=True, slots=True)
class Quadratic:
    """``constant + linear @ z + z @ square @ z``, with `square` symmetric."""

    constant: float
    linear: Floats
    square: Floats

    def __call__(self, points: Floats) -> Floats:
        """The value at a point, or at each row of a matrix."""
        return np.asarray(self.constant + ((self.linear + points @ self.square) * points).sum(axis=-1))

    def __neg__(self) -> "Quadratic":
        return Quadratic(-self.constant, -self.linear, -self.square)

    def gradient(self, point: Floats) -> Floats:
        """The slopes at a point."""
        return self.linear + 2 * point @ self.square

    def along(self, origin: Floats, axes: Floats) -> "Quadratic":
        """The quadratic in `z` at the point ``origin + axes @ z``."""
        return Quadratic(float(self(origin)), self.gradient(origin) @ axes, axes.T @ self.square @ axes)

    def scaled(self, origin: Floats, share: float) -> "Quadratic":
        """The quadratic in `z` at the point ``origin + share * z``."""
        return self.along(origin, share * np.eye(len(origin)))


def on_sphere(quadratic: Quadratic, radii: Floats) -> Floats:
    """The highest point at each distance from the origin: Hoerl's ridge analysis."""
    values, vectors = np.linalg.eigh(quadratic.square)
    pulls = np.tile(quadratic.linear @ vectors / 2, (len(radii), 1))
    return np.asarray(sphere_peaks(values, pulls, radii)[0] @ vectors.T)


def sphere_peaks(values: Floats, pulls: Floats, radii: Floats) -> Floats:
    """The peaks of ``values @ z**2 + 2 * pull @ z`` on a sphere, for each row of `pulls` and its radius.

    A peak is at ``pull / (multiplier - values)``. The highest has its multiplier above the last and greatest of
    `values`, and comes first. There is at most one more (Martinez, 1994), with its multiplier just below. Where that
    one is lacking, some other point of the sphere stands in for it.
    """
    gaps = values[-1] - values
    lengths = np.where(radii > 0, radii, 1.0)[:, None]
    sizes = np.maximum(np.abs(pulls / lengths).max(axis=1, keepdims=True), gaps[0])
    sizes[sizes == 0] = 1.0
    pulls = pulls / lengths / sizes
    gaps = gaps / sizes
    # With no pull along the last axis there are two equal peaks, which a trace of one brings out.
    pulls[:, -1] = np.where(np.abs(pulls[:, -1]) > 1e-14, pulls[:, -1], 1e-14)
    # From here one over the length is concave, so Newton's method closes in from one side.
    shifts = np.array([1.0, -1.0])[:, None, None] * np.abs(pulls[:, -1:])
    moving = np.ones(shifts.shape, dtype=bool)
    with np.errstate(all="ignore"):
        for _ in range(_NEWTON_STEPS):
            points = pulls / (gaps + shifts)
            length = np.linalg.norm(points, axis=-1, keepdims=True)
            step = (length - 1) * length**2 / (points**2 / (gaps + shifts)).sum(axis=-1, keepdims=True)
            moving &= (length > 1 + 1e-15) & (step * shifts > 0)
            if not moving.any():
                break
            shifts = np.where(moving, shifts + step, shifts)
        return np.asarray(points / length * radii[:, None])
