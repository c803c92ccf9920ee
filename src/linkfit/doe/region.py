"""Sets of coded points that stand for a region. None is random, so a design's measures never vary."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from linkfit.arrays import Floats, Mask

_SAMPLE = 20_000
_MOST_LANDMARKS = 2_500


def even_levels(count: int) -> Floats:
    """Evenly spaced levels from -1 to 1, exactly symmetric."""
    return np.arange(1.0 - count, count, 2) / (count - 1)


def grid(levels: Sequence[Floats]) -> Floats:
    """Every combination of some levels, the first factor changing fastest."""
    return np.column_stack([axis.ravel(order="F") for axis in np.meshgrid(*levels, indexing="ij")])


def lattice(levels: Floats, factors: int, most: int, rng: np.random.Generator) -> Floats:
    """The grid on some levels, or a sample of it if it has more than `most` points."""
    return grid([levels] * factors) if len(levels) ** factors <= most else rng.choice(levels, (most, factors))


def spread(count: int, factors: int) -> Floats:
    """Points that fill the unit cube more evenly than random ones: multiples of the square roots of primes."""
    primes = [n for n in range(2, 8 * factors + 8) if all(n % d for d in range(2, math.isqrt(n) + 1))][:factors]
    return np.asarray(np.arange(1, count + 1)[:, None] * np.sqrt(primes) % 1)


def _on_sphere(points: Floats) -> Floats:
    lengths = np.linalg.norm(points, axis=1, keepdims=True)
    return np.asarray(points / np.where(lengths > 0, lengths, 1))


@dataclass(frozen=True)
class Region:
    """A box or a sphere about the centre. A box's radius is half of its side."""

    shape: str
    radius: float
    factors: int

    def reach(self, points: Floats) -> Floats:
        """The radius that a region of this shape needs to hold each point."""
        return np.asarray(np.linalg.norm(points, np.inf if self.shape == "box" else 2, axis=1))

    def inside(self, points: Floats) -> Mask:
        """Which points lie in the region."""
        return self.reach(points) <= self.radius * (1 + 1e-9)

    def holds(self, points: Floats) -> bool:
        """Whether all of some points lie in the region."""
        return bool(self.inside(points).all())

    @property
    def farthest(self) -> float:
        """The greatest distance from the centre."""
        return self.radius * (math.sqrt(self.factors) if self.shape == "box" else 1)

    @cached_property
    def sample(self) -> Floats:
        """Points spread evenly through the region."""
        unit = spread(_SAMPLE // 2, self.factors + 1)
        if self.shape == "box":
            half = 2 * unit[:, 1:] - 1
        else:
            half = _on_sphere(special.ndtri(unit[:, 1:])) * unit[:, :1] ** (1 / self.factors)
        return self.radius * np.vstack([half, -half])

    @cached_property
    def quadrature(self) -> tuple[Floats, Floats]:
        """Points and weights for an average over the region. In a box of few factors it is exact for polynomials."""
        nodes = min(int(_SAMPLE ** (1 / self.factors)), 12)
        if self.shape != "box" or nodes < 3:
            return self.sample, np.full(_SAMPLE, 1 / _SAMPLE)
        levels, weights = np.polynomial.legendre.leggauss(nodes)
        return self.radius * grid([levels] * self.factors), grid([weights / 2] * self.factors).prod(axis=1)

    def _lattice(self, levels: int) -> Floats:
        return lattice(even_levels(levels), self.factors, _MOST_LANDMARKS, np.random.default_rng(0))

    @cached_property
    def _skeleton(self) -> Floats:
        """The centre, and the corners and the middles of the edges and faces of the unit box."""
        axes = np.eye(self.factors)
        return np.unique(np.vstack([self._lattice(2), self._lattice(3), axes, -axes, 0 * axes]), axis=0)

    @cached_property
    def directions(self) -> Floats:
        """Unit vectors, among them the axes and the diagonals."""
        return _on_sphere(np.vstack([self._skeleton[self._skeleton.any(axis=1)], special.ndtri(self._unit)]))

    @property
    def _unit(self) -> Floats:
        return spread(_MOST_LANDMARKS // 4, self.factors)

    @cached_property
    def landmarks(self) -> Floats:
        """Where the variance peaks and where the best designs put their runs, and some points between."""
        points = np.vstack([self._skeleton, self._lattice(21) if self.factors < 3 else 2 * self._unit - 1])
        if self.shape != "box":
            points = np.vstack([_on_sphere(self._skeleton), _on_sphere(points) * np.abs(points).max(axis=1)[:, None]])
        return np.asarray(self.radius * np.unique(points, axis=0))

    def __str__(self) -> str:
        size = f"within ±{self.radius:.4g}" if self.shape == "box" else f"of radius {self.radius:.4g}"
        return f"the {self.shape} {size} in coded units"
