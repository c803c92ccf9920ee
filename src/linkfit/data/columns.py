"""The three kinds of column that a formula works on."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeGuard

import numpy as np
from numpy.typing import NDArray

from linkfit.arrays import Floats, Ints, Mask

Selection = slice | Ints | Mask


@dataclass(frozen=True, slots=True)
class Numbers:
    """Numbers, with NaN for a missing value. Dates and durations are days.

    Integers keep their type, so that `factor` tells apart identifiers that floats would round together.
    Times are `rounded` if some had more digits than days keep, so that they cannot mark groups.
    """

    values: NDArray[Any]
    rounded: bool = field(default=False, kw_only=True)

    def floats(self) -> Floats:
        """The values as doubles, in which all arithmetic is done."""
        return np.asarray(self.values, dtype=np.float64)

    def missing(self) -> Mask:
        """Which rows have no value."""
        return np.asarray(np.isnan(self.values))

    def take(self, rows: Selection) -> "Numbers":
        """The column on some of its rows."""
        return type(self)(self.values[rows], rounded=self.rounded)


@dataclass(frozen=True, slots=True)
class Flags(Numbers):
    """True and false as 1 and 0: numbers in arithmetic, and a factor as a term."""


@dataclass(frozen=True, slots=True)
class Dates(Numbers):
    """Days since 1970-01-01: plain numbers to a model, and datetimes in a frame.

    Times that came with a time `zone` are counted in UTC. Text given beside them is a time in that zone.
    The zone is `NO_ZONE` if their type says that they have none, and None if nothing does.
    """

    zone: str | None = None

    def take(self, rows: Selection) -> "Dates":
        """The column on some of its rows."""
        return Dates(self.values[rows], self.zone, rounded=self.rounded)


@dataclass(frozen=True, slots=True)
class Durations(Numbers):
    """Days: plain numbers to a model, and timedeltas in a frame."""


@dataclass(frozen=True, slots=True)
class Factor:
    """A position in `levels` for each row, or -1 for a missing value.

    Attributes
    ----------
    codes, levels
        The rows, and the distinct labels that they point to.
    is_text
        Whether this was plain text, so that nobody has yet said that it is a factor or chosen its order.
    doubt
        Why the text may not be meant as a factor. Using it as one without `factor(...)` raises this message.
    is_sorted
        Whether this was declared a factor but given no order, so that its levels sort as those of text do.
    is_numbered
        Whether those levels were numbers, which sort by value instead.
    is_unordered
        Whether its maker left open if its levels have an order, as pandas does by default.
    rounded
        Whether its labels lost something of the stored values, so that it cannot mark groups.
    """

    codes: Ints
    levels: tuple[str, ...]
    is_text: bool = False
    doubt: str | None = None
    is_sorted: bool = False
    is_numbered: bool = False
    is_unordered: bool = False
    rounded: bool = False

    def missing(self) -> Mask:
        """Which rows have no value."""
        return self.codes < 0

    def take(self, rows: Selection) -> "Factor":
        """The column on some of its rows, with all of its levels."""
        kinds = self.is_sorted, self.is_numbered, self.is_unordered, self.rounded
        return Factor(self.codes[rows], self.levels, self.is_text, self.doubt, *kinds)

    def counts(self) -> Ints:
        """How many rows have each level."""
        codes = self.codes
        return np.bincount(codes if codes.min(initial=0) >= 0 else codes[codes >= 0], minlength=len(self.levels))

    def recoded(self, levels: Sequence[str]) -> "Factor":
        """The same values among other levels. A value that is not among them becomes missing."""
        if tuple(levels) == self.levels:
            return self
        return replace(self, codes=_positions(self.levels, levels).take(self.codes), levels=tuple(levels))


Column = Numbers | Factor
FLAG_LEVELS = ("False", "True")
NO_ZONE = ""


def days(times: NDArray[Any], zone: str | None = None) -> Dates | Durations:
    """Turn NumPy datetimes or timedeltas into days."""
    day = np.timedelta64(1, "D")
    if times.dtype.kind == "m":
        values = times / day
        return Durations(values, rounded=_loses_digits(times, values))
    values = (times - np.datetime64("1970-01-01")) / day
    return Dates(values, zone, rounded=_loses_digits(times, values))


def _loses_digits(times: NDArray[Any], values: Floats) -> bool:
    """Days keep microseconds for 89 years each way, and milliseconds beyond."""
    return has_finer(times, "us") or has_finer(times[np.abs(values) >= 2**15], "ms")


def has_finer(times: NDArray[Any], unit: Literal["ms", "us"]) -> bool:
    """Whether some datetimes or timedeltas are not whole numbers of a unit."""
    coarse = np.dtype(f"{times.dtype.kind}8[{unit}]")
    return not np.can_cast(times.dtype, coarse) and bool((times > times.astype(coarse, casting="unsafe")).any())


def label(value: object) -> str:
    """Spell a value as a level, so that 2, 2.0 and "2" are the same one."""
    if isinstance(value, float | np.floating):
        return str(int(value)) if value.is_integer() and abs(float(value)) <= 2**53 else f"{value:.15g}"
    return str(value)


def exact_label(value: float) -> str:
    """A number's label, with more digits if another number has that label too."""
    return text if float(text := label(value)) == value else repr(value)


def stored_factor(
    codes: Ints, values: Sequence[object], *, is_text: bool = False, is_unordered: bool = False
) -> Factor:
    """As `labelled_factor`, of a column's own distinct values, noting whether their labels lose anything."""
    factor = labelled_factor(codes, values, is_text=is_text, is_unordered=is_unordered)
    numbered = not is_text and any(issubclass(each, float) for each in set(map(type, values)))
    inexact = numbered and any(exact_label(each) != label(each) for each in values if isinstance(each, float))
    return replace(factor, rounded=True) if inexact or len(factor.levels) < len(values) else factor


def labelled_factor(
    codes: Ints, values: Iterable[object], *, is_text: bool = False, is_unordered: bool = False
) -> Factor:
    """Make a factor of codes into values. Values that are spelled alike become one level.

    Text is sorted by code point. Other values keep the order given.
    """
    labels = tuple([value if type(value) is str else label(value) for value in values])
    levels = sorted(set(labels)) if is_text else dict.fromkeys(labels)
    return Factor(codes, labels, is_text, is_unordered=is_unordered).recoded(tuple(levels))


def is_numeric(column: object) -> TypeGuard[Numbers]:
    """Whether a column is of numbers or dates, and so neither a factor nor booleans."""
    return isinstance(column, Numbers) and not isinstance(column, Flags)


def is_blank(column: Column) -> bool:
    """Whether a column has no value at all, so that it says nothing about its kind."""
    return bool(column.take(slice(1)).missing().all() and column.missing().all())


def concatenate(columns: Sequence[Column]) -> Column:
    """Join the parts of a column, which are of one kind unless wholly missing.

    The levels of text are sorted by code point. Other levels come in the order in which the parts declare them.
    """
    if len(columns) < 2:
        return columns[0] if columns else Numbers(np.empty(0))
    model = next((part for part in columns if not is_blank(part)), columns[0])
    model = replace(model, rounded=any(part.rounded for part in columns))
    if isinstance(model, Numbers):
        # Single precision is the least that holds NaN, so a blank part widens no other.
        values = [
            part.values
            if isinstance(part, Numbers) and not is_blank(part)
            else np.full(len(part.missing()), np.nan, np.float32)
            for part in columns
        ]
        return replace(model, values=np.concatenate([each for each in values if each.size] or values))
    factors = [part if isinstance(part, Factor) else Factor(np.full(len(part.values), -1), ()) for part in columns]
    united = dict.fromkeys(level for part in factors for level in part.levels)
    is_sorted = model.is_sorted and all(part.is_sorted for part in factors if part.levels)
    levels = tuple(united)
    if model.is_text or is_sorted:
        levels = tuple(sorted(levels, key=float if model.is_numbered else str))
    codes = np.concatenate([part.recoded(levels).codes for part in factors])
    doubt = next((part.doubt for part in factors if part.doubt), None)
    return replace(model, codes=codes, levels=levels, doubt=doubt, is_sorted=is_sorted)


def _positions(labels: Sequence[str], levels: Sequence[str]) -> Ints:
    """Where each label is among the levels. One more entry sends the missing code, -1, to itself."""
    place = {level: at for at, level in enumerate(levels)}
    return np.array([*(place.get(name, -1) for name in labels), -1], dtype=np.int32)
