"""Deciding whether a column of text cells holds numbers, flags, dates or text.

Every cell has a say, but the work is done on distinct spellings, and patterns are tried only on their
shapes: the spellings with their digits made alike.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from linkfit.arrays import Floats, Ints, Mask
from linkfit.data.columns import Column, Dates, Flags, Numbers
from linkfit.data.files.dates import ORDERS, date_format, is_date, parse_dates
from linkfit.data.files.missing import Missing
from linkfit.data.files.numbers import NUMBER, Marks, is_number, narrowed, parse_numbers
from linkfit.data.files.table import distinct, text_column
from linkfit.data.text import FEW_LEVELS, NEARLY_ALL
from linkfit.errors import DataError

_NINES = str.maketrans("12345678", "99999999")
# Only a zero that stands alone before a mark stays, because 0,123 cannot be a grouped thousand.
_OTHER_ZERO = re.compile(r"0(?:(?![.,])|(?<=\d0))")
_DRESSED = re.compile(r"(?:[-+(<>~$€£¥ ]|[A-Z]{3} )*\d[\d.,:' ]*(?:[-)%$€£¥]|[^\W\d_][\w/]{0,5}|°\w?)?")


@dataclass(frozen=True, slots=True)
class Conventions:
    """How one file spells its values."""

    marks: Marks
    missing: Missing
    date_order: str | None


@dataclass(frozen=True, slots=True)
class _Doubt:
    """A column that holds `kind`, but for the `suspects` among its spellings."""

    kind: str
    suspects: Mask
    advice: str


@dataclass(frozen=True, slots=True)
class _Tally:
    """A column's distinct spellings other than missing values, with their counts and shapes."""

    spellings: NDArray[np.object_]
    counts: Ints
    shape_codes: Ints
    shapes: Sequence[str]

    @classmethod
    def of(cls, spellings: NDArray[np.object_], counts: Ints) -> "_Tally":
        text = "\n".join(spellings)
        if text.count("\n") >= len(spellings):
            text = "\n".join(spelling.replace("\n", "\r") for spelling in spellings)
        shapes = _OTHER_ZERO.sub("9", text.translate(_NINES)).split("\n")
        return cls(spellings, counts, *distinct(np.array(shapes, dtype=object)))

    def by_shape(self, judge: Callable[[str], object], dtype: type = bool) -> NDArray[Any]:
        return np.array(list(map(judge, self.shapes)), dtype=dtype)[self.shape_codes]

    def nearly_all(self, chosen: Mask) -> bool:
        return bool(self.counts[chosen].sum() >= NEARLY_ALL * self.counts.sum())


class Reading:
    """Decodes a column, whole or in batches. The first batch with a value settles its kind for the later ones.

    Attributes
    ----------
    kind
        What the column holds, once that is settled.
    marks, orders
        The decimal marks and orders of dates that the cells so far allow.
    """

    def __init__(self, name: str, conventions: Conventions) -> None:
        self.name = name
        self.kind: str | None = None
        self.marks = conventions.marks
        self.orders: Sequence[str] = [conventions.date_order] if conventions.date_order else ORDERS
        self._missing = conventions.missing
        self._doubt: str | None = None
        self._absent: Sequence[str] = ()
        self._blanked: dict[str, Callable[[], str]] = {}

    def decode(self, codes: Ints, cells: Sequence[str], place: Callable[[int], str]) -> Column:
        """Decode codes into distinct cells. `place` says where a row is, for a message."""
        spellings = list(map(str.strip, cells))
        if self.kind == "text":
            return replace(text_column(codes, spellings, self._absent), doubt=self._doubt)
        present = np.flatnonzero(~self._missing.among(spellings))
        if not present.size:
            firsts = {each: partial(place, int((codes == at).argmax())) for at, each in enumerate(spellings)}
            self._blanked = firsts | self._blanked
            return Numbers(np.full(len(codes), np.nan))
        tally = _Tally.of(np.array(spellings, dtype=object)[present], np.bincount(codes)[present])
        found = self._judged(tally)
        if isinstance(found, Numbers):
            values = found.values
            if len(present) < len(spellings):
                values = np.full(len(spellings), np.nan)
                values[present] = found.values
            return type(found)(values[codes])
        if found:
            row = int(np.isin(codes, present[found.suspects]).argmax())
            others = int(tally.counts[found.suspects].sum()) - 1
            fault = (
                f"Column {self.name!r} holds {found.kind}, but {place(row)} has {spellings[codes[row]]!r}"
                f"{f' (and {others:,} more like it)' if others else ''}{found.advice}"
            )
            if self.kind:
                raise DataError(fault)
            self._doubt = f"{fault} If it is a factor, write factor({self.name})."
        self._settle_text(spellings)
        return self.decode(codes, spellings, place)

    def admits(self, values: Floats, mark: str) -> bool:
        """Take note of plain numbers that were read under a mark, unless earlier cells rule that reading out."""
        if self.kind not in (None, "numbers") or mark not in self.marks.allowed or np.isnan(values).all():
            return False
        self.kind = "numbers"
        if len(self.marks.allowed) > 1 and (np.abs(values) > np.abs(np.trunc(values))).any():
            self.marks = Marks.of((), mark, None)
        return True

    def _judged(self, tally: _Tally) -> Numbers | _Doubt | None:
        judges = {"booleans": self._flags, "numbers": self._numbers, "dates": self._dates}
        for kind in [self.kind] if self.kind else judges:
            if found := judges[kind](tally):
                self.kind = kind if isinstance(found, Numbers) else self.kind
                return found
        return _dressed_numbers(tally)

    def _settle_text(self, spellings: Sequence[str]) -> None:
        self.kind, self._absent = "text", self._missing.in_text(self.name, spellings)
        for cell, place in self._blanked.items():
            if cell and cell not in self._absent:
                raise DataError(
                    f"Column {self.name!r} holds text, but {place()} has {cell!r}, which was read as a missing "
                    "number before any text was seen. Leave it empty, or say what is missing with missing=."
                )

    def _flags(self, tally: _Tally) -> Flags | _Doubt | None:
        if (others := tally.by_shape(lambda shape: shape.lower() not in ("true", "false"))).any():
            return _dirty("booleans", others) if self.kind else None
        return Flags(tally.by_shape(lambda shape: shape.lower() == "true", float))

    def _numbers(self, tally: _Tally) -> Numbers | _Doubt | None:
        marks, fits = self.marks, {mark: tally.by_shape(NUMBER[mark].fullmatch) for mark in NUMBER}
        if not (self.kind or tally.nearly_all(fits["."] | fits[","])):
            return None
        possible = [mark for mark in marks.allowed if fits[mark].all()]
        if not possible:
            return _dirty("numbers", ~max((fits[mark] for mark in marks.allowed), key=tally.counts.dot))
        mark: str | None = possible[0]
        marked = tally.by_shape(re.compile("[.,]").search)
        if len(possible) > 1 and marked.any():
            verdicts = set(tally.by_shape(marks.assumed, object)[marked])
            mark = verdicts.pop() if len(verdicts) == 1 else None
        if mark is None:
            advice = ", where the mark may be a decimal or set off thousands. Pass decimal='.' or ',' to lk.read."
            return _Doubt("numbers", marked, advice)
        if marked.any():
            self.marks = Marks.of((), mark, None)
        return Numbers(narrowed(parse_numbers(list(tally.spellings), mark)))

    def _dates(self, tally: _Tally) -> Dates | _Doubt | None:
        if not (self.kind or tally.nearly_all(tally.by_shape(is_date))):
            return None
        readings = _date_readings(tally, self.orders)
        complete = {order: values for order, values in readings.items() if not np.isnan(values).any()}
        if not complete:
            return _dirty("dates", min(map(np.isnan, readings.values()), key=tally.counts.dot))
        if (differing := np.ptp(list(complete.values()), axis=0) > 0).any():
            advice = ", which can be read in more than one order. Pass date_order='dmy', 'mdy' or 'ymd' to lk.read."
            return _Doubt("dates", differing, advice)
        self.orders = list(complete)
        return Dates(complete[self.orders[0]])


def _dirty(kind: str, suspects: Mask) -> _Doubt:
    return _Doubt(kind, suspects, ". Correct it, leave it empty, or pass it in missing= to lk.read.")


def _date_readings(tally: _Tally, orders: Sequence[str]) -> dict[str, Floats]:
    """The column's values under each order. Orders that give the same formats share the work."""
    formats = {order: tuple(date_format(shape, order) for shape in tally.shapes) for order in orders}
    parsed = {
        each: parse_dates(tally.spellings, np.array(each, dtype=object)[tally.shape_codes])
        for each in set(formats.values())
    }
    return {order: parsed[each] for order, each in formats.items()}


def _dressed_numbers(tally: _Tally) -> _Doubt | None:
    """Doubt amounts such as $1,200, 12% and 3 kg, unless they repeat as the levels of a factor would."""
    if len(tally.spellings) <= min(FEW_LEVELS, tally.counts.sum() / 2):
        return None
    dressed = tally.by_shape(_DRESSED.fullmatch)
    suspects = dressed & ~tally.by_shape(is_number)
    if not (tally.nearly_all(dressed) and suspects.any()):
        return None
    return _Doubt("numbers", suspects, ". Write plain numbers, without units or symbols.")
