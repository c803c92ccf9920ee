"""Numbers written as text, with either decimal mark and any usual grouping of thousands."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from linkfit.data.files.table import Strings
from linkfit.data.text import NUMBER

# Doubles hold every whole number below this.
_EXACT = 2**53


@dataclass(frozen=True, slots=True)
class Marks:
    """The decimal marks that a column may use, and the one to assume for "1.234" and for "1,234", if any."""

    allowed: str
    given_point: str | None
    given_comma: str | None

    @classmethod
    def of(cls, cells: Iterable[str], decimal: str | None, sep: str | None) -> "Marks":
        """Weigh the user's word, then the cells at the top of a file, then its separator."""
        if decimal:
            return cls(decimal, decimal, decimal)
        marked = {cell for cell in cells if "." in cell or "," in cell}
        shown = {"".join(mark for mark in NUMBER if NUMBER[mark].fullmatch(cell)) for cell in marked} & set(NUMBER)
        agreed = min(shown) if len(shown) == 1 else None
        if sep == ",":  # A quoted "1,2" is too little to turn this file's points into thousands.
            return cls(".,", None if agreed == "," else ".", agreed)
        # Semicolons are the habit of places that write 1.234 for a thousand and more.
        return cls(".,", agreed if shown or sep == ";" else ".", agreed)

    @property
    def usual(self) -> str:
        """The mark to expect."""
        return "," if self.given_comma == "," else "."


def plain_numbers(cells: Strings, marks: Marks) -> NDArray[Any] | None:
    """The values of cells that need no judgement, with NaN for a null. None if any cell does need it."""
    if cells.null_count == len(cells):
        return None
    if marks.given_point != "." and pc.any(pc.match_substring(cells, ".")).as_py():
        return None
    pointed = pc.replace_substring(cells, ",", ".") if marks.usual == "," else cells
    try:
        pointed[:100].cast(pa.float64())  # A cast goes on after a failure, and each failure is slow.
        values = _cast(pointed)
    except pa.ArrowInvalid:
        return None
    return values if np.isnan(values).sum() == cells.null_count else None


def parse_numbers(cells: Strings, mark: str) -> NDArray[Any]:
    """The values of cells that fit `NUMBER[mark]`, with NaN for a null."""
    bare = pc.replace_substring_regex(pc.replace_substring(cells, "\N{MINUS SIGN}", "-"), rf"[^-+\w{mark}]", "")
    return _cast(pc.replace_substring(bare, mark, "."))


def _cast(cells: Strings) -> NDArray[Any]:
    """Doubles, or integers if all are whole. Long integers stay exact."""
    values = np.asarray(cells.cast(pa.float64()))
    if not (values == np.trunc(values)).all():
        return values
    largest = np.abs(values).max(initial=0)
    if largest < _EXACT:
        return values.astype(np.int64)
    is_integer = largest < 2.0**63 and not pc.any(pc.match_substring_regex(cells, r"[^-\d]")).as_py()
    return np.asarray(cells.cast(pa.int64())) if is_integer else values
