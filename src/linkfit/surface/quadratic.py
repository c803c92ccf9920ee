"""A quadratic in coded units, and its extremes in a box or a ball. No statistics, only geometry."""

from dataclasses import dataclass
from itertools import combinations, product

import numpy as np

from linkfit.arrays import Floats, Mask
from linkfit.errors import LinkfitError

MOST_COUPLED = 14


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

    def around(self, point: Floats, free: Mask) -> "Quadratic":
        """The quadratic in the displacement of some factors from a point."""
        return Quadratic(float(self(point)), self.gradient(point)[free], self.square[np.ix_(free, free)])


def on_sphere(quadratic: Quadratic, radius: float) -> Floats:
    """The highest point at a distance from the origin: Hoerl's ridge analysis."""
    from scipy.optimize import brentq

    values, vectors = np.linalg.eigh(quadratic.square)
    pull, gaps = vectors.T @ quadratic.linear / 2, values[-1] - values
    if not radius:
        return np.zeros(len(pull))
    scale = max(float(np.linalg.norm(pull)) / radius, float(gaps[0])) or 1.0

    def excess(log_shift: float) -> float:
        return float(np.linalg.norm(pull / (gaps + scale * np.exp(log_shift)))) - radius

    if excess(-30.0) > 0:
        return np.asarray(vectors @ (pull / (gaps + scale * np.exp(brentq(excess, -30.0, 1.0, xtol=1e-14)))))
    # With no pull along the top eigenvector, the rest of the distance is made up along it.
    point = np.where(gaps > 1e-12 * scale, pull / np.maximum(gaps, 1e-12 * scale), 0.0)
    point[-1] = np.sqrt(max(radius**2 - point @ point, 0.0))
    return np.asarray(vectors @ point)


def in_ball(quadratic: Quadratic, radius: float) -> Floats:
    """The highest point within a distance of the origin."""
    if not len(quadratic.linear):
        return quadratic.linear
    if np.linalg.eigvalsh(quadratic.square)[-1] < 0:
        peak = np.linalg.solve(quadratic.square, -quadratic.linear / 2)
        if np.linalg.norm(peak) <= radius:
            return np.asarray(peak)
    return on_sphere(quadratic, radius)


def in_box(quadratic: Quadratic, half: Floats) -> Floats:
    """The highest point with each coordinate within `half` of zero, also where the quadratic is a saddle."""
    coupled = np.asarray((quadratic.square != np.diag(quadratic.square.diagonal())).any(axis=0))
    if coupled.sum() > MOST_COUPLED:
        raise LinkfitError(f"A box can be searched in up to {MOST_COUPLED} interacting factors. Use region='sphere'.")
    point, places = np.zeros(len(half)), np.arange(len(half))
    for group in (coupled, *(places == at for at in places[~coupled])):
        point[group] = _by_faces(quadratic.around(np.zeros(len(half)), group), half[group])
    return point


def _by_faces(quadratic: Quadratic, half: Floats) -> Floats:
    """The maximum is the peak of some face, so try the peak of every face that curves down in all its directions."""
    size, best = len(half), half.copy()
    for count in range(size + 1):
        corners = np.array(list(product((-1.0, 1.0), repeat=size - count))).reshape(2 ** (size - count), size - count)
        for chosen in combinations(range(size), count):
            free = np.isin(np.arange(size), chosen)
            inner = quadratic.square[np.ix_(free, free)]
            if count and not np.linalg.eigvalsh(inner)[-1] < -1e-14 * np.abs(inner).max():
                continue
            points = np.zeros((len(corners), size))
            points[:, ~free] = corners * half[~free]
            points[:, free] = np.linalg.solve(inner, -quadratic.gradient(points)[:, free].T / 2).T
            points = np.vstack([best, points[(np.abs(points) <= half).all(axis=1)]])
            best = points[quadratic(points).argmax()]
    return best
