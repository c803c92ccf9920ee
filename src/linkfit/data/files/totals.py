"""Telling a row of totals from the data above it."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from linkfit.arrays import Floats
from linkfit.data.files.cells import parse_numbers
from linkfit.data.files.table import Strings, matching
from linkfit.data.text import NUMBER
from linkfit.errors import DataWarning, warn

_TOTAL = re.compile(r"(?:(?:grand )?totals?|sum|summe|gesamt|totale|totaal)(?: ?\(.*\))?:?", re.IGNORECASE)
_SUMMARY = re.compile(rf"{_TOTAL.pattern}|(?:mean|average|median|sd):?", re.IGNORECASE)
# Printed totals are often rounded apart from their terms.
_ROUNDING = 0.01


def without_totals(foot: Any, blocks: Callable[[], Iterable[Any]], mark: str, place: Callable[[int], str]) -> Any:
    """The last rows of a table, less those whose numbers are the sums. `blocks` gives all its rows again."""
    rows = [list(map(str.strip, row)) for row in zip(*(cells.to_pylist() for cells in foot.columns[:-1]), strict=True)]
    labels = [next(filter(None, row), "") for row in rows]
    summaries = [at for at in range(len(rows))[-5:] if _SUMMARY.fullmatch(labels[at])]
    totals = []
    for at in summaries or [len(rows) - 1]:
        if labels.count(labels[at]) > 1:  # It is a level.
            continue
        if _is_total(foot, at, rows[at], blocks, mark):
            totals.append(at)
            warn(DataWarning(f"Left out {place(at)}, which is a row of totals ({labels[at]!r})."))
        elif summaries:
            warn(DataWarning(f"Read {place(at)} ({labels[at]!r}) as data. If it is a summary, delete it."))
    return foot.take(np.delete(np.arange(len(foot)), totals)) if totals else foot


def _is_total(foot: Any, at: int, row: list[str], blocks: Callable[[], Iterable[Any]], mark: str) -> bool:
    """Whether a row's numbers are the sums of those above it. Beside "Total" one will do, as others may be means."""
    is_named = bool(_TOTAL.fullmatch(next(filter(None, row), "")))
    if not (fields := [field for field, cell in enumerate(row) if NUMBER[mark].fullmatch(cell)]):
        return is_named and sum(map(bool, row)) == 1
    values = _values(foot.select(fields).columns, mark)
    # A row that is small beside the last ones is no total, which spares most files a second pass.
    if not is_named and (at < 3 or (np.abs(values[at]) < 0.9 * np.abs(values[:at].sum(0))).any()):
        return False
    sums, terms = np.zeros((2, len(fields)))
    for block in blocks():
        above = _values(block.filter(pc.less(block.column(-1), foot.column(-1)[at])).select(fields).columns, mark)
        sums += above.sum(0)
        terms += np.count_nonzero(above, 0)
    agree = np.isclose(values[at], sums, rtol=_ROUNDING if is_named else 1e-9)
    count = (agree & (terms > 1)).sum()  # To equal one other cell is too common to mean anything.
    return bool(count > 0 if is_named else agree.all() and count >= (2 if row[0] else 1))


def _values(columns: Sequence[Strings], mark: str) -> Floats:
    """The cells' values as a matrix, with 0 for what is no finite number."""
    cells = pc.utf8_trim_whitespace(pa.chunked_array([each for cells in columns for each in cells.chunks], pa.string()))
    values = parse_numbers(pc.if_else(matching(cells, NUMBER[mark].pattern), cells, "0"), mark)
    return np.where(np.isfinite(values), values, 0.0).reshape(len(columns), len(columns[0])).T
