"""Which cells stand for a missing value."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from linkfit.arrays import Mask
from linkfit.data.columns import Numbers
from linkfit.errors import DataWarning, warn

# These are what programs write for a missing value, so they mean it in text too.
_ANYWHERE = (
    *("NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "<NA>", r"\N"),
    *("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"),
)
# These could be real levels, but cannot be numbers, dates or flags.
_OUTSIDE_TEXT = (".", "..", "-", "--", "\N{EN DASH}", "\N{EM DASH}", "?", "n.a.", "NaT", "missing")
_CODE = re.compile(r"[A-Z]{2,5}")
_NUMBER = re.compile(r"[-+]?\d+([.,]\d+)?")


@dataclass(frozen=True, slots=True)
class Missing:
    """The user's spellings of a missing value, or None for the usual ones. Empty cells always count."""

    given: Collection[str] | None

    @property
    def pattern(self) -> str:
        """Matches a missing number, date or flag, in Python and in DuckDB alike."""
        if self.given is None:
            return "(?i)" + _any_of((*_ANYWHERE, *_OUTSIDE_TEXT))
        return _any_of(self.given)

    def among(self, spellings: Sequence[str]) -> Mask:
        """Which spellings are missing, in a column that is not text."""
        return np.fromiter(map(bool, map(re.compile(self.pattern).fullmatch, spellings)), dtype=bool)

    def in_text(self, name: str, spellings: Sequence[str]) -> Sequence[str]:
        """The spellings that are missing in a column of text. Warns where NA may well be a level."""
        if self.given is not None:
            return tuple(self.given)
        others = set(spellings) - {"", "NA"}
        if "NA" in spellings and others and all(map(_CODE.fullmatch, others)):
            warn(
                DataWarning(
                    f"'NA' in column {name!r} is read as missing, but it looks like the codes beside it, "
                    f"such as {min(others)!r}. Pass missing='' to lk.read to keep it, or missing='NA' to confirm."
                )
            )
        return _ANYWHERE

    def applied(self, column: Numbers) -> Numbers:
        """Blank the numbers that the user gave as codes, so that '-999' covers -999.0 too."""
        codes = [float(each.replace(",", ".")) for each in self.given or () if _NUMBER.fullmatch(each)]
        if not codes or not (coded := np.isin(column.values, codes)).any():
            return column
        return Numbers(np.where(coded, np.nan, column.values))


def _any_of(spellings: Collection[str]) -> str:
    # Not re.escape, which also escapes spaces.
    escaped = (re.sub(r"[\\.^$*+?()\[\]{}|]", r"\\\g<0>", each) for each in spellings)
    return f" *(?:{'|'.join(escaped)})? *"
