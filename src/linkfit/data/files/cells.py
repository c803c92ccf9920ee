"""Deciding whether a column of text cells holds numbers, flags, dates or text.

Every cell has a say, but the work is done on distinct spellings, and patterns are tried only on their
shapes: the spellings with their digits made alike.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from linkfit.arrays import Floats, Ints, Mask
from linkfit.data.columns import Column, Flags, Numbers
from linkfit.data.files.dates import ORDERS, date_format, is_date, parse_dates
from linkfit.data.files.missing import Missing
from linkfit.data.files.numbers import NUMBER, Marks, is_number, narrowed, parse_numbers
from linkfit.data.files.table import Dates, distinct, text_column
from linkfit.data.text import NEARLY_ALL

_NINES = str.maketrans("12345678", "99999999")
# Only a zero that stands alone before a mark stays, because 0,123 cannot be a grouped thousand.
_OTHER_ZERO = re.compile(r"0(?:(?![.,])|(?<=\d0))")
_DRESSED = re.compile(r"(?:[-+(<>~$€£¥ ]|[A-Z]{3} )*\d[\d.,:' ]*(?:[-)%$€£¥]|[^\W\d_][\w/]{0,5}|°\w?)?")
# With more levels than this, "5 mg" and its like are measurements and not the arms of a trial.
_FEW_LEVELS = 12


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


def interpret(
    name: str, codes: Ints, cells: Sequence[str], conventions: Conventions, place: Callable[[int], str]
) -> Column:
    """Decode a column, given as codes into its distinct cells. `place` says where a row is, for a message."""
    spellings = list(map(str.strip, cells))
    present = np.flatnonzero(~conventions.missing.among(spellings))
    if not present.size:
        return Numbers(np.full(len(codes), np.nan))
    tally = _Tally.of(np.array(spellings, dtype=object)[present], np.bincount(codes)[present])
    found = (
        _flags(tally)
        or _numbers(tally, conventions.marks)
        or _dates(tally, conventions.date_order)
        or _dressed_numbers(tally)
    )
    if isinstance(found, Numbers):
        values = found.values
        if len(present) < len(spellings):
            values = np.full(len(spellings), np.nan)
            values[present] = found.values
        return type(found)(values[codes])
    text = text_column(codes, spellings, conventions.missing.in_text(name, spellings))
    if found is None:
        return text
    row = int(np.isin(codes, present[found.suspects]).argmax())
    others = int(tally.counts[found.suspects].sum()) - 1
    return replace(
        text,
        doubt=f"Column {name!r} holds {found.kind}, but {place(row)} has {spellings[codes[row]]!r}"
        f"{f' (and {others:,} more like it)' if others else ''}{found.advice} "
        f"If it is a factor, write factor({name}).",
    )


def _dirty(kind: str, suspects: Mask) -> _Doubt:
    return _Doubt(kind, suspects, ". Correct it, leave it empty, or pass it in missing= to lk.read.")


def _flags(tally: _Tally) -> Flags | None:
    if not all(shape.lower() in ("true", "false") for shape in tally.shapes):
        return None
    return Flags(tally.by_shape(lambda shape: shape.lower() == "true", float))


def _numbers(tally: _Tally, marks: Marks) -> Numbers | _Doubt | None:
    fits = {mark: tally.by_shape(NUMBER[mark].fullmatch) for mark in NUMBER}
    if not tally.nearly_all(fits["."] | fits[","]):
        return None
    possible = [mark for mark in marks.allowed if fits[mark].all()]
    if not possible:
        return _dirty("numbers", ~max((fits[mark] for mark in marks.allowed), key=tally.counts.dot))
    mark: str | None = possible[0]
    if len(possible) > 1 and (marked := tally.by_shape(re.compile("[.,]").search)).any():
        verdicts = set(tally.by_shape(marks.assumed, object)[marked])
        mark = verdicts.pop() if len(verdicts) == 1 else None
    if mark is None:
        advice = ", where the mark may be a decimal or set off thousands. Pass decimal='.' or ',' to lk.read."
        return _Doubt("numbers", marked, advice)
    return Numbers(narrowed(parse_numbers(list(tally.spellings), mark)))


def _dates(tally: _Tally, order: str | None) -> Dates | _Doubt | None:
    if not tally.nearly_all(tally.by_shape(is_date)):
        return None
    readings = _date_readings(tally, [order] if order else ORDERS)
    complete = [values for values in readings if not np.isnan(values).any()]
    if not complete:
        return _dirty("dates", min(map(np.isnan, readings), key=tally.counts.dot))
    differing = np.ptp(complete, axis=0) > 0
    if differing.any():
        advice = ", which can be read in more than one order. Pass date_order='dmy', 'mdy' or 'ymd' to lk.read."
        return _Doubt("dates", differing, advice)
    return Dates(complete[0])


def _date_readings(tally: _Tally, orders: Sequence[str]) -> list[Floats]:
    """The column's values under each different set of formats that the orders give."""
    choices = dict.fromkeys(tuple(date_format(shape, order) for shape in tally.shapes) for order in orders)
    return [parse_dates(tally.spellings, np.array(each, dtype=object)[tally.shape_codes]) for each in choices]


def _dressed_numbers(tally: _Tally) -> _Doubt | None:
    """Doubt amounts such as $1,200, 12% and 3 kg, unless they repeat as the levels of a factor would."""
    if len(tally.spellings) <= min(_FEW_LEVELS, tally.counts.sum() / 2):
        return None
    dressed = tally.by_shape(_DRESSED.fullmatch)
    suspects = dressed & ~tally.by_shape(is_number)
    if not (tally.nearly_all(dressed) and suspects.any()):
        return None
    return _Doubt("numbers", suspects, ". Write plain numbers, without units or symbols.")
