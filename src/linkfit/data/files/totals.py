"""Recognising a row of totals at the foot of a table of text."""

import re
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from linkfit.arrays import Floats
from linkfit.data.files.cells import parse_numbers
from linkfit.data.files.table import Strings, matching
from linkfit.data.text import NUMBER
from linkfit.errors import DataWarning, warn

Blocks = Callable[[], Iterable[Any]]
"""Gives rows as Arrow tables, with a column of text for each field and last a `place` for each row."""
_TOTAL = re.compile(r"(?:(?:grand )?totals?|sum|summe|gesamt|totale|totaal)(?: ?\(.*\))?:?", re.IGNORECASE)
_SUMMARY = re.compile(rf"{_TOTAL.pattern}|(?:mean|average|median|sd):?", re.IGNORECASE)
# Printed totals are often rounded apart from their terms.
_ROUNDING = 0.01


def without_totals(foot: Any, blocks: Blocks, mark: str, place: Callable[[int], str]) -> Any:
    """The last rows of some blocks, less any totals. `mark` is the decimal mark, and `place` says where a row is."""
    rows = list(zip(*(cells.to_pylist() for cells in foot.columns[:-1]), strict=True))
    labels = [next(filter(None, map(str.strip, row)), "") for row in rows]
    summaries = [at for at in range(len(rows))[-5:] if _SUMMARY.fullmatch(labels[at])]
    kept = np.ones(len(rows), bool)
    for at in summaries or [len(rows) - 1]:
        if labels.count(labels[at]) > 1:  # It is a level.
            continue
        row = [cell.strip() for cell in rows[at]]
        if _is_total(foot[: at + 1], row, blocks, mark, is_named=bool(_TOTAL.fullmatch(labels[at]))):
            kept[at] = False
            warn(DataWarning(f"Left out {place(at)}, which is a row of totals ({labels[at]!r})."))
        elif summaries:
            warn(DataWarning(f"Read {place(at)} ({labels[at]!r}) as data. If it is a summary, delete it."))
    return foot.filter(kept)


def _is_total(foot: Any, row: list[str], blocks: Blocks, mark: str, *, is_named: bool) -> bool:
    """Whether the foot's last row holds the sums above it. Beside "Total" one will do, as others may be means."""
    if not (fields := [field for field, cell in enumerate(row) if NUMBER[mark].fullmatch(cell)]):
        return is_named and sum(map(bool, row)) == 1
    # A row that is small beside the last ones is no total, which spares most files a second pass.
    if not is_named and (len(foot) < 4 or any(_ends_small(foot.column(field), mark) for field in fields)):
        return False
    sums, terms = np.zeros((2, len(fields)))
    for block in blocks():
        above = _values(block.filter(pc.less(block["place"], foot["place"][-1])).select(fields), mark)
        sums += above.sum(0)
        terms += np.count_nonzero(above, 0)
    agree = np.isclose(_values(foot[-1:].select(fields), mark)[0], sums, rtol=_ROUNDING if is_named else 1e-9)
    count = (agree & (terms > 1)).sum()  # To equal one other cell is too common to mean anything.
    return bool(count > 0 if is_named else agree.all() and count >= (2 if row[0] else 1))


def _ends_small(cells: Strings, mark: str) -> bool:
    """Whether the last number is less than the sum of the others. Arrow would take longer to compile the pattern."""
    numbers = list(filter(NUMBER[mark].fullmatch, map(str.strip, cells.to_pylist())))
    *others, last = np.nan_to_num(parse_numbers(pa.array(numbers), mark), posinf=0, neginf=0).tolist()
    return bool(abs(last) < 0.9 * abs(sum(others)))


def _values(table: Any, mark: str) -> Floats:
    """The cells' values as a matrix, with 0 for what is no finite number."""
    cells = pc.utf8_trim_whitespace(pa.chunked_array([each for cells in table for each in cells.chunks], pa.string()))
    values = parse_numbers(pc.if_else(matching(cells, NUMBER[mark].pattern), cells, "0"), mark)
    return np.where(np.isfinite(values), values, 0.0).reshape(table.shape[::-1]).T
