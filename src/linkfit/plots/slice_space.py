"""Choose the slices and the traces through a point of the factors' space."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from linkfit.arrays import Floats
from linkfit.errors import LinkfitError, check_choice
from linkfit.plots.slices import SLACK, BlendSlice, PairSlice, Slice
from linkfit.surface.surface import Surface

_MOST_PANELS = 15


def blends(surfaces: Sequence[Surface]) -> list[list[str]]:
    """The components of each mixture among the factors of some fits."""
    found = (
        tuple(name for name, weight in zip(surface.factors, row, strict=True) if weight)
        for surface in surfaces
        if surface.mixture
        for row in surface.explored.limits.only(surface.explored.limits.equal).rows
    )
    return [list(names) for names in {frozenset(names): names for names in found}.values()]


@dataclass(frozen=True)
class SliceSpace:
    """The factors, a point and their ranges in natural units, the factors that are held, and those of each mixture."""

    factors: list[str]
    point: Floats
    box: Floats
    held: set[str]
    blends: list[list[str]]

    @property
    def needs(self) -> str:
        """Why there is no slice."""
        if self.blends:
            return "This plot needs three components of the mixture that can move, or two factors that are not in it."
        return "This plot needs two different factors that are not held."

    def asked(self, x: str | Sequence[str] | None, y: str | None) -> list[str]:
        """The factors that a user named."""
        names = [*(x if isinstance(x, list | tuple) else [x]), y]
        for name in names:
            if name is not None:
                check_choice("factor", name, self.factors)
        return [name for name in names if name is not None]

    def slices(self, x: str | Sequence[str] | None, y: str | None) -> list[Slice]:
        """Those through the point that show the factors named. If more are named than one shows, those among them."""
        asked = self.asked(x, y)
        if len(set(asked)) < len(asked):
            return []
        free = [name for name in self.factors if name not in self.held and name not in asked]
        # The first is drawn along x, and the second along y.
        order = [*(name for name in asked if name != y), *free, *(name for name in asked if name == y)]

        def sets(among: Sequence[str], size: int) -> list[list[int]]:
            chosen = combinations([name for name in order if name in among], size)
            wanted = (each for each in chosen if set(asked) <= set(each) or set(each) <= set(asked))
            return [[*map(self.factors.index, each)] for each in wanted]

        found: list[Slice] = []
        for blend in self.blends:
            places = [*map(self.factors.index, blend)]
            for shown in sets(blend, 3):
                triangle = BlendSlice(shown, self.point, self.box, [at for at in places if at not in shown])
                if triangle.spare > SLACK * np.ptp(self.box[:, places]):
                    found.append(triangle)
        others = [name for name in self.factors if not any(name in blend for blend in self.blends)]
        found += [PairSlice(shown, self.point, self.box) for shown in sets(others, 2)]
        if len(found) > _MOST_PANELS:
            what = "sets of components" if self.blends else "pairs of factors"
            raise LinkfitError(f"There are {len(found)} {what}. Choose with x= and y=, or hold some with at=.")
        return found

    def trace(self, name: str, steps: int) -> Floats:
        """Settings along one factor, or none if it cannot move.

        The other components of its mixture make up the total, in proportion to their shares above their lower bounds.
        """
        at = self.factors.index(name)
        low, high = self.box[:, at]
        move = np.eye(len(self.factors))[at]
        if blend := next((each for each in self.blends if name in each), None):
            fellows = np.isin(self.factors, [each for each in blend if each != name and each not in self.held])
            above = np.where(fellows, self.point - self.box[0], 0.0).clip(0)
            high = min(high, self.point[at] + above.sum()) if fellows.any() else low
            shares = above if above.sum() > SLACK * (high - low) else fellows
            move = move - shares / (shares.sum() or 1)
        if not high > low:
            return np.empty((0, len(move)))
        # The point itself is among them, as the desirability may peak sharply there.
        values = np.sort(np.append(np.linspace(low, high, steps), self.point[at]))
        return np.asarray(self.point + np.outer(values - self.point[at], move))
