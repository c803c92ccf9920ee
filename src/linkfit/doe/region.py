"""Sets of coded points that stand for a region. None is random, so a design's measures never vary."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from linkfit.arrays import Floats, Mask
from linkfit.doe.polytope import MOST_LANDMARKS, SAMPLE, Polytope


def even_levels(count: int) -> Floats:
    """Evenly spaced levels from -1 to 1, exactly symmetric."""
    return np.arange(1.0 - count, count, 2) / (count - 1)


def grid(levels: Sequence[Floats]) -> Floats:
    """Every combination of some levels, the first factor changing fastest."""
    return np.column_stack([axis.ravel(order="F") for axis in np.meshgrid(*levels, indexing="ij")])


def lattice(levels: Sequence[Floats], most: int, rng: np.random.Generator) -> Floats:
    """The grid on each factor's levels, or a sample of it if it has more than `most` points."""
    if math.prod(map(len, levels)) <= most:
        return grid(levels)
    return np.column_stack([rng.choice(each, most) for each in levels])


def spread(count: int, factors: int) -> Floats:
    """Points that fill the unit cube more evenly than random ones: multiples of the square roots of primes."""
    primes = [n for n in range(2, 8 * factors + 8) if all(n % d for d in range(2, math.isqrt(n) + 1))][:factors]
    return np.asarray(np.arange(1, count + 1)[:, None] * np.sqrt(primes) % 1)


def _on_sphere(points: Floats) -> Floats:
    lengths = np.linalg.norm(points, axis=1, keepdims=True)
    return np.asarray(points / np.where(lengths > 0, lengths, 1))


@dataclass(frozen=True)
class Solid:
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

    @property
    def farthest(self) -> float:
        """The greatest distance from the centre."""
        return self.radius * (math.sqrt(self.factors) if self.shape == "box" else 1)

    @cached_property
    def sample(self) -> Floats:
        """Points spread evenly through the region."""
        unit = spread(SAMPLE // 2, self.factors + 1)
        if self.shape == "box":
            half = 2 * unit[:, 1:] - 1
        else:
            half = _on_sphere(special.ndtri(unit[:, 1:])) * unit[:, :1] ** (1 / self.factors)
        return self.radius * np.vstack([half, -half])

    @cached_property
    def quadrature(self) -> tuple[Floats, Floats]:
        """Points and weights for an average over the region. In a box of few factors it is exact for polynomials."""
        nodes = min(int(SAMPLE ** (1 / self.factors)), 12)
        if self.shape != "box" or nodes < 3:
            return self.sample, np.full(SAMPLE, 1 / SAMPLE)
        levels, weights = np.polynomial.legendre.leggauss(nodes)
        return self.radius * grid([levels] * self.factors), grid([weights / 2] * self.factors).prod(axis=1)

    def _lattice(self, levels: int) -> Floats:
        return lattice([even_levels(levels)] * self.factors, MOST_LANDMARKS, np.random.default_rng(0))

    @cached_property
    def extremes(self) -> Floats:
        """The centre, and the corners and the middles of the edges and faces of the unit box."""
        axes = np.eye(self.factors)
        return np.unique(np.vstack([self._lattice(2), self._lattice(3), axes, -axes, 0 * axes]), axis=0)

    @cached_property
    def directions(self) -> Floats:
        """Unit vectors, among them the axes and the diagonals."""
        return _on_sphere(np.vstack([self.extremes[self.extremes.any(axis=1)], special.ndtri(self._unit)]))

    @property
    def _unit(self) -> Floats:
        return spread(MOST_LANDMARKS // 4, self.factors)

    @cached_property
    def landmarks(self) -> Floats:
        """Where the variance peaks and where the best designs put their runs, and some points between."""
        points = np.vstack([self.extremes, self._lattice(21) if self.factors < 3 else 2 * self._unit - 1])
        if self.shape != "box":
            points = np.vstack([_on_sphere(self.extremes), _on_sphere(points) * np.abs(points).max(axis=1)[:, None]])
        return np.asarray(self.radius * np.unique(points, axis=0))

    def __str__(self) -> str:
        size = f"within ±{self.radius:.4g}" if self.shape == "box" else f"of radius {self.radius:.4g}"
        return f"the {self.shape} {size} in coded units"


@dataclass(frozen=True)
class Region:
    """A region of the numeric factors, at every level of the categorical ones.

    Attributes
    ----------
    numeric
        The region of the numeric factors, or None if there are none.
    counts
        How many categories each factor has, which is 0 for a numeric one.
    """

    numeric: Solid | Polytope | None
    counts: tuple[int, ...]

    @property
    def is_numeric(self) -> Mask:
        """Which factors are numeric."""
        return np.asarray(np.array(self.counts) == 0)

    @property
    def solid(self) -> Solid | None:
        """The box or sphere, if that is all there is to the region."""
        return self.numeric if isinstance(self.numeric, Solid) and self.is_numeric.all() else None

    def inside(self, points: Floats) -> Mask:
        """Which points lie in the region."""
        return self.numeric.inside(points[:, self.is_numeric]) if self.numeric else np.full(len(points), True)

    def holds(self, points: Floats) -> bool:
        """Whether all of some points lie in the region."""
        return bool(self.inside(points).all())

    @cached_property
    def sample(self) -> Floats:
        """Points spread evenly through the region."""
        return self.crossed(self.numeric.sample if self.numeric else None, 3 * SAMPLE)

    @cached_property
    def quadrature(self) -> tuple[Floats, Floats]:
        """Points and weights for an average over the region, in which all categories count alike."""
        points, weights = self.numeric.quadrature if self.numeric else (None, np.ones(1))
        points = self.crossed(points, 3 * SAMPLE)
        weights = np.resize(weights, len(points))
        return points, weights / weights.sum()

    @cached_property
    def extremes(self) -> Floats:
        """The points among which a term of low order is least and greatest."""
        return self.crossed(self.numeric.extremes if self.numeric else None, SAMPLE)

    @cached_property
    def landmarks(self) -> Floats:
        """Where the variance peaks and where the best designs put their runs, and some points between."""
        return self.crossed(self.numeric.landmarks if self.numeric else None, SAMPLE)

    def crossed(self, points: Floats | None, most: int) -> Floats:
        """The points at every combination of categories. If that is over `most`, each is at some of them."""
        points = np.empty((1, 0)) if points is None else points
        if self.is_numeric.all():
            return points
        rng = np.random.default_rng(0)
        cells = lattice([even_levels(count) for count in self.counts if count], SAMPLE, rng)
        copies = min(len(cells), max(most // len(points), 1))
        chosen = np.arange(copies)[:, None] + rng.integers(len(cells), size=len(points))
        crossed = np.empty((chosen.size, len(self.counts)))
        crossed[:, self.is_numeric] = np.tile(points, (copies, 1))
        crossed[:, ~self.is_numeric] = rng.permutation(cells)[chosen.ravel() % len(cells)]
        return crossed

    def __str__(self) -> str:
        parts = [str(self.numeric)] * bool(self.numeric) + ["every category"] * any(self.counts)
        return ", at ".join(parts)
