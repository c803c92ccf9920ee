"""Factors that take only the levels in a list: text, or a few numbers."""

from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from linkfit.arrays import Floats, Ints, Mask
from linkfit.data.stated import as_levels, label_key
from linkfit.doe.region import even_levels
from linkfit.errors import DataError, LinkfitError, listing
from linkfit.surface.coding import LARGEST, Coding, as_coding, as_numbers

MOST_LEVELS = 50


@dataclass(frozen=True)
class Listed:
    """The coding of numbers that can be set only at some `levels`. The least is -1 and the greatest +1."""

    levels: tuple[float, ...]

    @property
    def coding(self) -> Coding:
        """That of any number in their range."""
        return Coding(self.levels[0], self.levels[-1])

    @property
    def settings(self) -> Floats:
        """The levels in coded units."""
        return np.array([-1.0, *self.encode(np.array(self.levels[1:-1])), 1.0])

    def encode(self, natural: Floats) -> Floats:
        """Natural values as coded ones."""
        return self.coding.encode(natural)

    def decode(self, coded: Floats) -> Floats:
        """The nearest levels."""
        return np.asarray(np.array(self.levels)[np.abs(coded[..., None] - self.settings).argmin(axis=-1)])


@dataclass(frozen=True)
class Categories:
    """The coding of text, whose `levels` are numbered at equal steps from -1 to +1.

    Each level also stands for an equal part of that range, so that an average over the box is one over the levels.
    """

    levels: tuple[str, ...]

    @property
    def settings(self) -> Floats:
        """The levels in coded units."""
        return even_levels(len(self.levels))

    def places(self, coded: Floats) -> Ints:
        """The position of each coded value's level."""
        count = len(self.levels)
        return np.clip((coded + 1) / 2 * count, 0, count - 1).astype(np.intp)

    def encode(self, natural: Iterable[object], name: str = "A factor", planned: Floats | None = None) -> Floats:
        """Levels as coded values, in any case and spacing. The `planned` values restore labels that a reader lost."""
        known: dict[str | None, float] = dict(zip(self.levels, self.settings.tolist(), strict=True))
        found = as_levels(natural, self.levels, planned)
        if unknown := [each for each in found if each not in known]:
            cell = "an empty cell" if unknown[0] is None else repr(unknown[0])
            raise DataError(f"{name} has {cell}, which is not among the levels {listing(self.levels)}. Correct it.")
        return np.array([known[each] for each in found])

    def decode(self, coded: Floats) -> NDArray[Any]:
        """Coded values as levels."""
        return np.asarray(np.array(self.levels, dtype=object)[self.places(coded)])


FactorCoding = Coding | Listed | Categories


def as_factor_coding(name: str, given: object) -> FactorCoding:
    """Two numbers are a range. Text, or more numbers, are levels."""
    items = list(islice(given, MOST_LEVELS + 1)) if np.iterable(given) and not isinstance(given, str) else []
    if len(items) > MOST_LEVELS:
        raise LinkfitError(f"{name} has more levels than the limit of {MOST_LEVELS}. Give a (low, high) pair.")
    text = bool(items) and all(isinstance(each, str) and each.strip() for each in items)
    if text and len(items) == 1:
        raise LinkfitError(f"{name} has only the level {items[0]!r}, so it is no factor. Add a level, or leave it out.")
    if text and isinstance(given, Set):
        # The order of a set changes from one process to the next, and a seed must repeat the design.
        items.sort()
    if not (text or len(items) > 2):
        return as_coding(name, given)
    numbers = as_numbers(items).tolist()
    if not (text or (numbers and all(abs(each) < LARGEST for each in numbers))):
        raise LinkfitError(f"The levels of {name} must be all text or all finite numbers, not {given!r}.")
    keys = list(map(label_key, items))
    if repeated := [level for level, key in zip(items, keys, strict=True) if keys.count(key) > 1]:
        raise LinkfitError(
            f"{name} lists {repeated[0]!r} twice, if case, spaces and the form of a number are set aside. "
            "List each level once, and repeat runs by replicates=."
        )
    return Categories(tuple(map(str, items))) if text else Listed(tuple(sorted(numbers)))


def pseudocomponent(least: float, spare: float) -> Coding:
    """A mixture's coding: 0 at a lower bound, and 1 with all that is spare. A fit then has Scheffe's coefficients."""
    return Coding(*(float(f"{least + side * spare:.14g}") for side in (-1, 1)))


def categorical(codings: Mapping[str, FactorCoding]) -> Mask:
    """Which factors are categories."""
    return np.array([isinstance(coding, Categories) for coding in codings.values()])


def check_levels(codings: Mapping[str, FactorCoding], points: Floats) -> None:
    """Refuse a design that does not set a factor at just the levels listed for it."""
    for (name, coding), column in zip(codings.items(), points.T, strict=True):
        used = np.unique(column)
        if not isinstance(coding, Coding) and not (
            len(used) == len(coding.levels) and np.allclose(used, coding.settings)
        ):
            needed = (
                f"{len(used)} levels"
                if isinstance(coding, Categories)
                else listing(f"{x:g}" for x in coding.coding.decode(used))
            )
            raise LinkfitError(
                f"{name} has the levels {listing(coding.levels)}, but this design would set it at {needed}. "
                "Use a factorial or an optimal design, which take any levels."
            )
