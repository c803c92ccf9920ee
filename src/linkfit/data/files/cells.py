"""Deciding whether a column of text cells holds numbers, flags, dates or text. Every cell has a say."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from linkfit.arrays import Ints, Mask
from linkfit.data.columns import Column, Dates, Factor, Flags, Numbers
from linkfit.data.files.dates import DATE, ORDERS, read_dates
from linkfit.data.files.missing import is_missing, missing_in_text, missing_spellings
from linkfit.data.files.numbers import Marks, parse_numbers, plain_numbers
from linkfit.data.files.options import ReadOptions
from linkfit.data.files.table import Strings, matching, tidied_factor
from linkfit.data.text import FEW_LEVELS, NEARLY_ALL, NUMBER
from linkfit.errors import DataError, listing

_AMOUNT = r"(?:[-+(<>~$€£¥ ]|(?-i:[A-Z]{3}) )*\d[\d.,:' ]*(?:[-)%$€£¥]|\pL[\pL\pN/]{0,5}|°\pL?)?"
_DIRTY = ". Correct it, leave it empty, or pass it in missing= to lk.read."


@dataclass(frozen=True, slots=True)
class _Doubt:
    """A column that holds `kind`, but for the `suspects` among its spellings."""

    kind: str
    suspects: Mask
    advice: str = _DIRTY


@dataclass(slots=True)
class Reading:
    """Decodes a column, whole or in batches. The first batch with a value settles its kind for the later ones.

    Cells that a workbook stores as text may be codes, so they are numbers only if that merges none.
    """

    name: str
    marks: Marks
    options: ReadOptions
    is_stored_as_text: bool
    _kind: str | None = None
    _orders: Sequence[str] = ORDERS
    _doubt: str | None = None
    _absent: Collection[str] = ()
    _blanked: dict[str, str] = field(default_factory=dict)

    def decode(self, cells: Strings, place: Callable[[int], str]) -> Column:
        """Decode some cells. `place` says where a row is, for a message."""
        if self._kind in (None, "numbers") and not self.is_stored_as_text and (numbers := self._plain(cells)):
            return numbers
        encoded = cells.dictionary_encode().combine_chunks()
        codes = encoded.indices.to_numpy()
        spellings = pc.utf8_trim_whitespace(encoded.dictionary)
        if self._kind != "text":
            present = np.flatnonzero(~is_missing(spellings, self.options.missing))
            if not present.size:
                firsts = map(place, np.unique(codes, return_index=True)[1])
                self._blanked = dict(zip(spellings.to_pylist(), firsts, strict=True)) | self._blanked
                return Numbers(np.full(len(codes), np.nan))
            found = self._judged(spellings.take(present), np.bincount(codes)[present])
            if isinstance(found, Numbers):
                return type(found)(np.asarray(pd.Series(found.values, present).reindex(range(len(spellings))))[codes])
            if found:
                self._note_doubt(found, np.flatnonzero(np.isin(codes, present[found.suspects])), cells, place)
            self._settle_text(spellings.to_pylist())
        return tidied_factor(Factor(codes, tuple(spellings.to_pylist()), True, self._doubt), self._absent)

    def _plain(self, cells: Strings) -> Numbers | None:
        """The commonest kind of column, which is converted without finding its distinct spellings."""
        cells = pc.ascii_trim_whitespace(cells)
        absent = pc.is_in(cells, pa.array(missing_spellings(self.options.missing)))
        values = plain_numbers(pc.if_else(absent, None, cells) if pc.any(absent).as_py() else cells, self.marks)
        if values is None:
            return None
        self._kind = "numbers"
        if len(self.marks.allowed) > 1 and (np.abs(values) > np.abs(np.trunc(values))).any():
            self.marks = Marks.of((), self.marks.usual, None)
        return Numbers(values)

    def _judged(self, spellings: Strings, counts: Ints) -> Numbers | _Doubt | None:
        judges = {"booleans": self._flags, "numbers": self._numbers, "dates": self._dates}
        if self._kind:
            return judges[self._kind](spellings, counts)
        # Most columns of text are known by their lack of digits, before any costlier pattern is tried.
        if not _nearly_all(matching(spellings, r"(?s).*(?:\d|inf).*|true|false"), counts):
            return None
        for kind, judge in judges.items():
            if found := judge(spellings, counts):
                self._kind = kind if isinstance(found, Numbers) else None
                return found
        return _amounts(spellings, counts)

    def _note_doubt(self, doubt: _Doubt, rows: Ints, cells: Strings, place: Callable[[int], str]) -> None:
        others = f" (and {len(rows) - 1:,} more like it)" if len(rows) > 1 else ""
        cell = cells[rows[0]].as_py().strip()
        fault = f"Column {self.name!r} holds {doubt.kind}, but {place(rows[0])} has {cell!r}{others}{doubt.advice}"
        if self._kind:
            raise DataError(fault)
        if rows.tolist() == [0] and doubt.advice == _DIRTY:
            fault += " If that row is part of the header, pass skip=1."
        self._doubt = f"{fault} If it is a factor, write factor({self.name})."

    def _settle_text(self, levels: Sequence[str]) -> None:
        self._kind = "text"
        self._absent = missing_in_text(self.name, levels, self.options.missing)
        for cell, place in self._blanked.items():
            if cell and cell not in self._absent:
                raise DataError(
                    f"Column {self.name!r} holds text, but {place} has {cell!r}, which was read as a missing "
                    "number before any text was seen. Leave it empty, or say what is missing with missing=."
                )

    def _flags(self, spellings: Strings, counts: Ints) -> Flags | _Doubt | None:
        if (others := ~matching(spellings, "true|false")).any():
            return _Doubt("booleans", others) if self._kind else None
        return Flags(matching(spellings, "true").astype(float))

    def _numbers(self, spellings: Strings, counts: Ints) -> Numbers | _Doubt | None:
        fits = {mark: matching(spellings, number.pattern) for mark, number in NUMBER.items()}
        if not (self._kind or _nearly_all(fits["."] | fits[","], counts)):
            return None
        possible = [mark for mark in self.marks.allowed if fits[mark].all()]
        if not possible:
            return _Doubt("numbers", ~max((fits[mark] for mark in self.marks.allowed), key=counts.dot))
        if (marked := matching(spellings, ".*[.,].*")).any():
            given = {".": self.marks.given_point, ",": self.marks.given_comma}
            assumed = {mark for sign, mark in given.items() if pc.any(pc.match_substring(spellings, sign)).as_py()}
            mark = possible[0] if len(possible) == 1 else assumed.pop() if len(assumed) == 1 else None
            if mark is None:
                advice = ", where the mark may be a decimal or set off thousands. Pass decimal='.' or ',' to lk.read."
                return _Doubt("numbers", marked, advice)
            self.marks = Marks.of((), mark, None)
        values = parse_numbers(spellings, self.marks.usual)
        if self.is_stored_as_text and (merged := pd.Series(values).duplicated(keep=False).to_numpy()).any():
            advice = f", stored as text. As numbers, {listing(map(repr, spellings.filter(merged).to_pylist()), 4)}"
            return _Doubt("numbers", merged, f"{advice} would not all differ. Convert the cells if that is right.")
        return Numbers(values)

    def _dates(self, spellings: Strings, counts: Ints) -> Dates | _Doubt | None:
        if not (self._kind or _nearly_all(matching(spellings, DATE), counts)):
            return None
        readings = read_dates(spellings, self._orders, self.options.date_order)
        complete = {order: values for order, values in readings.items() if not np.isnan(values).any()}
        if not complete:
            return _Doubt("dates", min(map(np.isnan, readings.values()), key=counts.dot))
        if (differing := np.ptp(list(complete.values()), axis=0) > 0).any():
            advice = ", which can be read in more than one order. Pass date_order='dmy', 'mdy' or 'ymd' to lk.read."
            return _Doubt("dates", differing, advice)
        self._orders = list(complete)
        return Dates(complete[self._orders[0]])


def _nearly_all(chosen: Mask, counts: Ints) -> bool:
    return bool(counts[chosen].sum() >= NEARLY_ALL * counts.sum())


def _amounts(spellings: Strings, counts: Ints) -> _Doubt | None:
    """Doubt amounts such as $1,200, 12% and 3 kg, unless they repeat as the levels of a factor would."""
    if len(spellings) <= min(FEW_LEVELS, counts.sum() / 2):
        return None
    amounts = matching(spellings, _AMOUNT)
    suspects = amounts & ~matching(spellings, "|".join(number.pattern for number in NUMBER.values()))
    if not (_nearly_all(amounts, counts) and suspects.any()):
        return None
    return _Doubt("numbers", suspects, ". Write plain numbers, without units or symbols.")
