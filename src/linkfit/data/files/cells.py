"""Deciding whether a column of text cells holds numbers, flags, dates or text. Every cell has a say."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from linkfit.arrays import Ints, Mask
from linkfit.data.columns import Column, Dates, Factor, Flags, Numbers
from linkfit.data.files.dates import DATE, read_dates
from linkfit.data.files.missing import is_missing, missing_in_text, missing_spellings
from linkfit.data.files.options import ReadOptions
from linkfit.data.files.table import Strings, matching, tidied_factor
from linkfit.data.text import FEW_LEVELS, NEARLY_ALL, NUMBER
from linkfit.errors import DataError, listing

_AMOUNT = r"(?:[-+(<>~$€£¥ ]|(?-i:[A-Z]{3}) )*\d[\d.,:' ]*(?:[-)%$€£¥]|\pL[\pL\pN/]{0,5}|°\pL?)?"
_DIRTY = ". Correct it, leave it empty, or pass it in missing= to lk.read."
# The decimal mark to assume for "1.234" and for "1,234", under the sign that they hold. None if there is no telling.
Marks = Mapping[str, str | None]


@dataclass(frozen=True, slots=True)
class _Doubt:
    """The `suspects` among a column's spellings, which keep it from being of some kind."""

    suspects: Mask
    advice: str = _DIRTY


@dataclass(slots=True)
class Reading:
    """Decodes a column, whole or in batches. What a batch settles holds for the later ones, as if the user had said it.

    Cells that a file stores as text may be codes, so they are numbers only if that merges none.
    """

    name: str
    marks: Marks
    options: ReadOptions
    is_stored_as_text: bool
    _kind: str | None = None
    _doubt: str | None = None
    _absent: Collection[str] = ()
    _blanked: frozenset[str] = frozenset()

    def decode(self, cells: Strings, place: Callable[[int], str]) -> Column:
        """Decode some cells. `place` says where a row is, for a message."""
        if self._kind in (None, "numbers") and not self.is_stored_as_text and (numbers := self._plain(cells)):
            self._kind = "numbers"
            return numbers
        encoded = cells.dictionary_encode().combine_chunks()
        codes = encoded.indices.to_numpy()
        spellings = pc.utf8_trim_whitespace(encoded.dictionary)
        if self._kind != "text":
            present = np.flatnonzero(~is_missing(spellings, self.options.missing))
            if not present.size:
                self._blanked |= set(spellings.to_pylist())
                return Numbers(np.full(len(codes), np.nan))
            kind, found = self._judged(spellings.take(present), np.bincount(codes)[present])
            if isinstance(found, Numbers):
                self._kind = kind
                values = pd.Series(found.values, present).reindex(range(len(spellings)))
                return replace(found, values=np.asarray(values)[codes])
            if found:
                rows = np.flatnonzero(np.isin(codes, present[found.suspects]))
                cell = spellings[codes[rows[0]]].as_py()
                self._note(f"{kind}, but {place(rows[0])} has {cell!r}", rows, found.advice)
            self._kind = "text"
            self._absent = missing_in_text(self.name, spellings.to_pylist(), self._blanked, self.options.missing)
        return tidied_factor(Factor(codes, tuple(spellings.to_pylist()), True, self._doubt), self._absent)

    def _note(self, fault: str, rows: Ints, advice: str) -> None:
        """Keep a doubt for whoever uses the column, or raise it if earlier batches have already gone out."""
        others = f" (and {len(rows) - 1:,} more like it)" if len(rows) > 1 else ""
        message = f"Column {self.name!r} holds {fault}{others}{advice}"
        if self._kind:
            raise DataError(message)
        if rows.tolist() == [0] and advice == _DIRTY:
            message += " If that row is part of the header, pass skip=1."
        self._doubt = f"{message} If it is a factor, write factor({self.name})."

    def _plain(self, cells: Strings) -> Numbers | None:
        """The commonest kind of column, which Arrow converts without finding its distinct spellings."""
        mark = self.options.decimal or self.marks[","] or "."
        cells = pc.ascii_trim_whitespace(cells)
        absent = pc.is_in(cells, pa.array(missing_spellings(self.options.missing)))
        cells = pc.if_else(absent, None, cells) if pc.any(absent).as_py() else cells
        if cells.null_count == len(cells) or ((self.options.decimal or self.marks["."]) != "." and _holds(cells, ".")):
            return None
        cells = pc.replace_substring(cells, ",", ".") if mark == "," else cells
        try:
            cells[:100].cast(pa.float64())  # A cast goes on after a failure, and each failure is slow.
            values = _cast(cells)
        except pa.ArrowInvalid:
            return None
        if np.isnan(values).sum() > cells.null_count:
            return None
        if not self.options.decimal and (np.abs(values) > np.abs(np.trunc(values))).any():
            self.options = replace(self.options, decimal=mark)
        return Numbers(values)

    def _judged(self, spellings: Strings, counts: Ints) -> tuple[str, Numbers | _Doubt | None]:
        """The kind that the spellings look like, and their values or the doubt about them."""

        def look_like(kind: str, pattern: str, share: float = NEARLY_ALL) -> bool:
            return self._kind == kind if self._kind else counts @ matching(spellings, pattern) >= share * counts.sum()

        if look_like("booleans", "true|false", 1):
            others = ~matching(spellings, "true|false")
            return "booleans", _Doubt(others) if others.any() else Flags(matching(spellings, "true").astype(float))
        if not (self._kind or _holds(spellings, r"\d|(?i:inf)")):  # This spares most text the costlier patterns.
            return "text", None
        number = "|".join(each.pattern for each in NUMBER.values())
        if look_like("numbers", number):
            return "numbers", self._numbers(spellings, counts)
        if look_like("dates", DATE):
            return "dates", self._dates(spellings, counts)
        # Amounts such as $1,200, 12% and 3 kg are in doubt, unless they repeat as the levels of a factor would.
        if len(spellings) > min(FEW_LEVELS, counts.sum() / 2) and look_like("numbers", _AMOUNT):
            suspects = matching(spellings, _AMOUNT) & ~matching(spellings, number)
            return "numbers", _Doubt(suspects, ". Write plain numbers, without units or symbols.")
        return "text", None

    def _numbers(self, spellings: Strings, counts: Ints) -> Numbers | _Doubt:
        fits = {mark: matching(spellings, NUMBER[mark].pattern) for mark in self.options.decimal or NUMBER}
        if not (possible := {mark for mark in fits if fits[mark].all()}):
            return _Doubt(~max(fits.values(), key=counts.dot))
        if signs := [sign for sign in ".," if _holds(spellings, f"[{sign}]")]:
            marks = possible if len(possible) == 1 else {self.marks[sign] for sign in signs}
            if len(marks) > 1 or None in marks:
                advice = ", where the mark may be a decimal or set off thousands. Pass decimal='.' or ',' to lk.read."
                return _Doubt(matching(spellings, ".*[.,].*"), advice)
            self.options = replace(self.options, decimal=marks.pop())
        values = parse_numbers(spellings, self.options.decimal or ".")
        if self.is_stored_as_text and (merged := pd.Series(values).duplicated(keep=False).to_numpy()).any():
            advice = f", stored as text. As numbers, {listing(map(repr, spellings.filter(merged).to_pylist()), 4)}"
            return _Doubt(merged, f"{advice} would not all differ. Convert the cells if that is right.")
        return Numbers(values)

    def _dates(self, spellings: Strings, counts: Ints) -> Dates | _Doubt:
        readings = read_dates(spellings, self.options.date_order)
        if not (possible := [order for order, dates in readings.items() if not dates.missing().any()]):
            return _Doubt(min(map(Dates.missing, readings.values()), key=counts.dot))
        if (differing := np.ptp([readings[order].values for order in possible], axis=0) > 0).any():
            advice = ", which can be read in more than one order. Pass date_order='dmy', 'mdy' or 'ymd' to lk.read."
            return _Doubt(differing, advice)
        if len(possible) == 1:
            self.options = replace(self.options, date_order=possible[0])
        return readings[possible[0]]


def assumed_marks(cells: Iterable[str], sep: str | None) -> Marks:
    """Weigh the cells at the top of a file that fit only one decimal mark, and then its separator."""
    marked = {cell for cell in cells if "." in cell or "," in cell}
    shown = {
        mark
        for mark, other in (".,", ",.")
        if not all(map(NUMBER[other].fullmatch, filter(NUMBER[mark].fullmatch, marked)))
    }
    agreed = min(shown) if len(shown) == 1 else None
    if sep == ",":  # A quoted "1,2" is too little to turn this file's points into thousands.
        return {".": None if agreed == "," else ".", ",": agreed}
    # Semicolons are the habit of places that write 1.234 for a thousand and more.
    return {".": agreed if shown or sep == ";" else ".", ",": agreed}


def parse_numbers(cells: Strings, mark: str) -> NDArray[Any]:
    """The values of cells that fit `NUMBER[mark]`, with NaN for a null."""
    bare = pc.replace_substring_regex(pc.replace_substring(cells, "\N{MINUS SIGN}", "-"), rf"[^-+\w{mark}]", "")
    return _cast(pc.replace_substring(bare, mark, "."))


def _cast(cells: Strings) -> NDArray[Any]:
    """Doubles, or integers if all are whole. Those too long for a double stay exact."""
    values = np.asarray(cells.cast(pa.float64()))
    if not (values == np.trunc(values)).all() or (largest := np.abs(values).max(initial=0)) >= 2.0**63:
        return values
    if largest < 2**53:
        return values.astype(np.int64)
    return values if _holds(cells, r"[^-\d]") else np.asarray(cells.cast(pa.int64()))


def _holds(cells: Strings, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(cells, pattern)).as_py())
