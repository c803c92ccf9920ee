"""Numbers written as text, with either decimal mark and any usual grouping of thousands."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from linkfit.arrays import Floats
from linkfit.data.files.table import EXACT

_GAPS = " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}\N{RIGHT SINGLE QUOTATION MARK}"
_OTHER = {".": ",", ",": "."}


def _grammar(mark: str) -> re.Pattern[str]:
    other = _OTHER[mark]
    grouped = rf"[1-9]\d{{0,2}}(?:[{other}{_GAPS}]\d{{3}})+"
    indian = r"[1-9]\d?(?:,\d\d)+,\d{3}" if mark == "." else grouped
    digits = rf"(?:\d+|{grouped}|{indian})(?:[{mark}]\d*)?|[{mark}]\d+"
    return re.compile(rf"[-+\N{{MINUS SIGN}}]?(?:(?:{digits})(?:e[-+]?\d+)?|inf|infinity)", re.I | re.A)


# What a number looks like under each decimal mark. "1.234" and "1,234" fit both.
NUMBER = {mark: _grammar(mark) for mark in _OTHER}


def is_number(spelling: str) -> bool:
    """Whether text is a number under either decimal mark."""
    return any(number.fullmatch(spelling) for number in NUMBER.values())


@dataclass(frozen=True, slots=True)
class Marks:
    """What a file says about its decimal mark, for a column that does not settle the question itself.

    Attributes
    ----------
    allowed
        The marks that a column may use.
    given_point, given_comma
        The decimal mark to assume on meeting "1.234" and "1,234". None where that would be a guess.
    """

    allowed: tuple[str, ...]
    given_point: str | None
    given_comma: str | None

    @classmethod
    def of(cls, cells: Iterable[str], decimal: str | None, sep: str | None) -> "Marks":
        """Weigh the user's word, then the cells at the top of the file, then its separator."""
        if decimal:
            return cls((decimal,), decimal, decimal)
        shown: set[str] = set()
        for cell in set(cells):
            if "." in cell or "," in cell:
                fitting = [mark for mark, number in NUMBER.items() if number.fullmatch(cell)]
                shown.update(fitting if len(fitting) == 1 else ())
        agreed = next(iter(shown)) if len(shown) == 1 else None
        if sep == ",":  # A quoted "1,2" is too little to turn this file's points into thousands.
            return cls((".", ","), None if agreed == "," else ".", agreed)
        # Semicolons are the habit of places that write 1.234 for a thousand and more.
        return cls((".", ","), agreed if shown or sep == ";" else ".", agreed)

    def assumed(self, cell: str) -> str | None:
        """The decimal mark for a column whose cells, like this one, can be read both ways."""
        return self.given_point if "." in cell else self.given_comma

    @property
    def plain(self) -> str:
        """The decimal mark of the cells that `plain_sql` reads."""
        return "," if self.given_comma == "," else "."

    def plain_sql(self, cell: str) -> str:
        """SQL for the value of a cell that needs no judgement, and NULL for any other."""
        # DuckDB alone would read the label 2024_01 as a number.
        doubtful = f"contains({cell}, '_')"
        if self.given_point != ".":
            doubtful += f" OR contains({cell}, '.')"
        text = f"replace({cell}, ',', '.')" if self.plain == "," else cell
        return f"CASE WHEN NOT ({doubtful}) THEN try_cast({text} AS DOUBLE) END"


def parse_numbers(spellings: Sequence[str], mark: str) -> NDArray[Any]:
    """The values of spellings that all fit `NUMBER[mark]`. Long whole numbers stay exact."""
    text = "\n".join(spellings)
    for old, new in (*((gap, "") for gap in _OTHER[mark] + _GAPS), (mark, "."), ("\N{MINUS SIGN}", "-")):
        text = text.replace(old, new)
    plain = text.split()
    values = np.array(plain, dtype=np.float64)
    if EXACT <= np.abs(values).max(initial=0) < 2.0**63 and not re.search("[.eE]", text):
        return np.array(plain, dtype=np.int64)
    return values


def narrowed(values: Floats) -> NDArray[Any]:
    """The same values as integers, if they are all whole."""
    if values.dtype.kind == "f" and (values == np.trunc(values)).all() and (np.abs(values) < EXACT).all():
        return values.astype(np.int64)
    return values
