"""Telling a row of totals from the data above it."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from linkfit.arrays import Floats
from linkfit.data.files.numbers import parse_numbers
from linkfit.data.files.table import Strings, matching
from linkfit.data.text import NUMBER
from linkfit.errors import DataWarning, warn

_TOTAL = re.compile(r"(?:(?:grand )?totals?|sum|summe|gesamt|totale|totaal)(?: ?\(.*\))?:?", re.IGNORECASE)
_SUMMARY = re.compile(rf"{_TOTAL.pattern}|(?:mean|average|median|sd):?", re.IGNORECASE)
_LAST_ROWS = 5
# Printed totals are often rounded apart from their terms.
_ROUNDING = 0.01


def without_totals(foot: Any, blocks: Callable[[], Iterable[Any]], mark: str, place: Callable[[int], str]) -> Any:
    """The last rows of a table, less those whose numbers are the sums. `blocks` gives all its rows again."""
    first = max(len(foot) - _LAST_ROWS, 0)
    last_rows = zip(*(cells[first:].to_pylist() for cells in foot.columns[:-1]), strict=True)
    rows = {at: [cell.strip() for cell in row] for at, row in enumerate(last_rows, first)}
    labels = {at: next(filter(None, row), "") for at, row in rows.items()}
    times = Counter(labels.values())
    suspects = [at for at, label in labels.items() if _SUMMARY.fullmatch(label) and times[label] == 1]
    if not suspects and len(foot) > 3 and _stands_out(foot, mark):
        suspects = [len(foot) - 1]
    totals = []
    for at in suspects:
        above = (block.filter(pc.less(block.column(-1), foot.column(-1)[suspects[0]])) for block in blocks())
        verdict = _is_total(rows[at], labels[at], above, mark)
        if verdict:
            totals.append(at)
            warn(DataWarning(f"Left out {place(at)}, which is a row of totals ({labels[at]!r})."))
        elif verdict is not None and _SUMMARY.fullmatch(labels[at]):
            warn(DataWarning(f"Read {place(at)} ({labels[at]!r}) as data. If it is a summary, delete it."))
    return foot.take(np.delete(np.arange(len(foot)), totals)) if totals else foot


def _stands_out(foot: Any, mark: str) -> bool:
    """Whether the last row's numbers are large enough to be sums, which spares most files a second pass."""
    numeric = (_values(cells, mark) for cells in foot.columns[:-1] if NUMBER[mark].fullmatch(cells[-1].as_py().strip()))
    large = (abs(values[-1]) >= 0.9 * abs(values[:-1].sum()) for values in numeric)
    return bool(next(large, False) and all(large))


def _is_total(row: list[str], label: str, above: Iterable[Any], mark: str) -> bool | None:
    """Whether a row's numbers are the sums of those above it. None if its label is a level up there."""
    fields = [at for at, cell in enumerate(row) if NUMBER[mark].fullmatch(cell)]
    sums, terms = np.zeros((2, len(fields)))
    for block in above:
        if row.index(label) not in fields and matching(block.column(row.index(label)), rf"\s*\Q{label}\E\s*").any():
            return None
        columns = [_values(block.column(field), mark) for field in fields]
        sums += list(map(np.sum, columns))
        terms += list(map(np.count_nonzero, columns))
    is_labelled = bool(_TOTAL.fullmatch(label))
    agree = np.isclose(_values(pa.array(row), mark)[fields], sums, rtol=_ROUNDING if is_labelled else 1e-9)
    # To equal one other cell is too common to mean anything.
    count = int((agree & (terms > 1)).sum())
    if is_labelled:  # One sum will do, since the other numbers may be means.
        return count > 0 or sum(map(bool, row)) == 1
    return bool(agree.all()) and count >= (2 if row[0] else 1)


def _values(cells: Strings, mark: str) -> Floats:
    """The cells' values, with 0 for what is no number."""
    cells = pc.utf8_trim_whitespace(cells)
    return parse_numbers(pc.if_else(matching(cells, NUMBER[mark].pattern), cells, "0"), mark).astype(float)
