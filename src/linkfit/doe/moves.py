"""The settings that a search for a design may try."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from linkfit.arrays import Floats, Mask
from linkfit.doe.levels import Categories, FactorCoding
from linkfit.doe.polytope import Polytope
from linkfit.doe.region import Region, lattice
from linkfit.doe.space import DesignSpace
from linkfit.surface.coding import Coding

_MOST_CANDIDATES = 3_000


@dataclass(frozen=True)
class Moves:
    """Where runs may be.

    Attributes
    ----------
    steps
        The coded levels of a continuous factor. If it is constrained, they are laid over the part that is feasible.
    increments
        For some factors, the natural step in which a lab can set them.
    """

    space: DesignSpace
    region: Region
    steps: Floats
    increments: Mapping[str, float]

    @cached_property
    def levels(self) -> list[Floats]:
        """Each factor's coded levels."""
        return [self._levels(name, coding) for name, coding in self.space.codings.items()]

    def _levels(self, name: str, coding: FactorCoding) -> Floats:
        if not isinstance(coding, Coding):
            return coding.settings
        if not (size := self.increments.get(name)):
            return self.steps
        inner = coding.encode(np.round(coding.decode(self.steps[1:-1]) / size) * size).round(12)
        return np.unique([-1.0, *inner.clip(-1, 1), 1.0])

    @cached_property
    def sliding(self) -> Mask:
        """Which factors are continuous and constrained, and so must be able to leave their levels."""
        tied = self.space.tied
        return np.array([isinstance(each, Coding) and name in tied for name, each in self.space.codings.items()])

    @cached_property
    def candidates(self) -> Floats:
        """Points from all over the region."""
        if not self.space.constraints:
            return lattice(self.levels, _MOST_CANDIDATES, np.random.default_rng(0))
        points = self.settled(self.region.landmarks)
        return np.unique(points[self.region.inside(points)], axis=0)

    def settled(self, points: Floats) -> Floats:
        """Points with each factor that cannot slide at its nearest level."""
        points = points.copy()
        for at in np.flatnonzero(~self.sliding):
            points[:, at] = self.levels[at][np.abs(points[:, at, None] - self.levels[at]).argmin(axis=1)]
        return points

    def centre(self, count: int) -> Floats:
        """Runs at the centre, or for constrained factors at the centroid of the vertices. Categories take turns."""
        points = np.zeros((count, len(self.levels)))
        if isinstance(polytope := self.region.numeric, Polytope):
            points[:, self.region.is_numeric] = polytope.extremes.mean(axis=0)
        for at, (name, coding) in enumerate(self.space.codings.items()):
            if isinstance(coding, Categories):
                points[:, at] = np.resize(coding.settings, count)
            elif not isinstance(coding, Coding):
                points[:, at] = coding.encode(coding.decode(points[:, at]))
            elif name not in self.space.tied:
                points[:, at] = min(self.levels[at], key=abs) if self.increments.get(name) else 0
        return points

    @cached_property
    def _changes(self) -> tuple[Floats, Floats]:
        """For each level of each factor that cannot slide, a row that picks out the factor, and the level."""
        places = np.repeat(np.arange(len(self.levels)), list(map(len, self.levels)))
        kept = ~self.sliding[places]
        return np.eye(len(self.levels))[places[kept]], np.concatenate(self.levels)[kept, None]

    def neighbours(self, points: Floats) -> Floats:
        """For each point, those with one factor at another level, and those along the chords through it."""
        changed, levels = self._changes
        found = np.where(changed, levels, points[:, None])
        if not isinstance(polytope := self.region.numeric, Polytope):
            return found
        numeric = self.region.is_numeric
        parts = [np.where(polytope.inside(found[..., numeric])[..., None], found, points[:, None])]
        for direction in polytope.directions:
            whole = np.zeros(len(numeric))
            whole[numeric] = direction
            if np.abs(whole[~self.sliding]).max(initial=0) < 1e-12:
                back, forth = polytope.chord(points[:, numeric], direction)
                lengths = back[:, None] + np.outer(forth - back, (self.steps + 1) / 2)
                parts.append(points[:, None] + lengths[..., None] * whole * self.sliding)
        return np.concatenate(parts, axis=1)
