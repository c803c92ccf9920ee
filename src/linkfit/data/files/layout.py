"""Finding the table among the rows of a text file or a sheet: its header, its columns and its end."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np

from linkfit.arrays import Ints
from linkfit.data.files.table import tidied
from linkfit.data.source import fold_name
from linkfit.errors import DataError, DataWarning, warn

# How many rows are searched for the header.
HEAD = 100
_TOTAL = r"(?:(?:grand )?totals?|sum|summe|gesamt|totale|totaal)(?: ?\(.*\))?:?"
# The first filled cell of a row that may sum up the others, for Python and DuckDB alike.
SUMMARY = rf"(?i){_TOTAL}|(?:mean|average|median|sd):?"
_NUMERIC = re.compile(r"[-+]?[.,]?\d[-+\d.,:/ eE]*")

Row = Sequence[str]


@dataclass(frozen=True, slots=True)
class Layout:
    """Where the table is.

    Attributes
    ----------
    header
        The header's place among the rows searched.
    width
        How many cells a data row has.
    names, fields
        Each column's name, and its place in a row. Row names and empty nameless columns are left out.
    """

    header: int
    width: int
    names: tuple[str, ...]
    fields: tuple[int, ...]


def find_header(rows: Sequence[Row], wanted: Collection[str]) -> int:
    """Pick the header among rows of trimmed cells, of which some must be filled.

    It is the row that holds most of the wanted names. Failing that, it is the wordiest row down to the first
    one that is as full as the data.
    """
    filled = {at: count for at, row in enumerate(rows) if (count := len(row) - row.count(""))}
    usual, length = commonest(filled.values()), commonest(len(rows[at]) for at in filled)
    full = (at for at, count in filled.items() if usual <= count <= length and rows[at][0][:1] != "#")
    last = next(full, max(filled))

    def merit(at: int) -> tuple[int, int, bool, bool, bool]:
        row = rows[at]
        # The first cell does not count, since titles have one and headers over row names do not.
        cells = row if _lacks_corner(row, rows[at + 1 :]) else row[1:length]
        is_wordy = count_words(row) == filled[at]
        is_note = filled[at] > length or row[0].startswith("# ")
        spans = any(cells) or filled[at] == usual
        return count_wanted(row, wanted), count_words(cells), spans, is_wordy, not is_note

    def is_candidate(at: int) -> bool:
        if at <= last:
            return 2 * filled[at] >= usual or at == min(filled)
        is_wordy = not any(map(_NUMERIC.fullmatch, filter(None, rows[at])))
        return is_wordy and filled[at] >= usual - 1 and count_wanted(rows[at], wanted) > 0

    return max(filter(is_candidate, filled), key=merit)


def lay_out(rows: Sequence[Row], header: int) -> Layout:
    """Name the columns under a header."""
    names = [tidied(" ".join(cell.splitlines())) for cell in rows[header]]
    body = rows[header + 1 :]
    if _lacks_corner(names, body):
        names.insert(0, "")
    used = [any(column) for column in zip_longest(names, *body, fillvalue="")]
    fields = [at for at in range(len(names)) if used[at]]
    if not names[fields[0]]:
        del fields[0]  # Row names, as R and pandas write them.
    named = tuple(names[at] or f"column{at + 1}" for at in fields)
    return Layout(header, fields[-1] + 1, named, tuple(fields))


def _lacks_corner(names: Row, below: Sequence[Row]) -> bool:
    """Whether the header is one short because each row begins with its name, as `write.table` has it."""
    body = list(filter(any, below))
    if len(names) < 2 or {len(row) for row in body} != {len(names) + 1} or not any(row[-1] for row in body):
        return False
    labels = {row[0] for row in body}
    return len(labels) == len(body) and all(label.isdigit() or count_words([label]) for label in labels)


def chosen_header(rows: Sequence[Row], line: int, where: str) -> int:
    """The place of the header that the user gave by its number."""
    if line > len(rows) or not any(rows[line - 1]):
        raise DataError(f"header_row is {line}, but {where} has nothing there.")
    return line - 1


def require_names(row: Row, place: str) -> None:
    """Refuse to take a row of numbers for the header."""
    if not count_words(row):
        raise DataError(
            f"Found no column names: {place} holds only numbers. Add a header, or pass header_row= to lk.read."
        )


def filled_rows(count: int, odd: Mapping[int, str]) -> Ints:
    """The rows that are not blank, given the `odd` ones as for `data_rows`."""
    return np.delete(np.arange(count), [row for row, label in odd.items() if not label])


def data_rows(
    count: int, odd: Mapping[int, str], place: Callable[[int], str], earlier: Mapping[str, int] | None = None
) -> Ints:
    """The rows that are data, given the `odd` ones: blank (""), or with a first cell that fits `SUMMARY`.

    A label that occurs twice is a level. A single total at the foot is left out, with a warning.
    `earlier` counts the labels of rows above these.
    """
    rows = filled_rows(count, odd)
    times = Counter(odd.values()) + Counter(earlier)
    while rows.size and re.fullmatch(_TOTAL, label := odd.get(rows[-1], ""), re.I) and times[label] == 1:
        warn(DataWarning(f"Left out {place(rows[-1])}, which is a row of totals ({label!r})."))
        rows = rows[:-1]
    for row in rows[-5:]:
        if row in odd and times[odd[row]] == 1:
            warn(DataWarning(f"Read {place(row)} ({odd[row]!r}) as data. If it is a summary, delete it."))
    return rows


def count_wanted(row: Row, wanted: Collection[str]) -> int:
    """How many of the wanted names are in a row."""
    return len(set(map(fold_name, wanted)).intersection(map(fold_name, row))) if wanted else 0


def count_words(cells: Row) -> int:
    """How many cells hold something other than a number or a date."""
    return sum(bool(cell) and not _NUMERIC.fullmatch(cell) for cell in cells)


def commonest(sizes: Iterable[int]) -> int:
    """The commonest size, and the largest of those that tie."""
    return max((times, size) for size, times in Counter(sizes).items())[1]
