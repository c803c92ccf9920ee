"""Finding the header among the top rows of a text file or a sheet, and naming the columns under it."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from itertools import accumulate, zip_longest

from linkfit.data.files.missing import missing_spellings
from linkfit.data.files.options import ReadOptions
from linkfit.data.files.table import count_wanted, tidied
from linkfit.data.text import NEARLY_ALL, is_number
from linkfit.errors import DataError

# How many rows are searched for the header.
HEAD = 100
# How many rows under the names may be more of the header, and how Qualtrics marks the last of them.
_MORE_HEADERS = 3
_QUALTRICS = '{"ImportId"'

Row = Sequence[str]
# The names of columns, by their places in a row.
Names = dict[int, str]


def find_header(rows: Sequence[Row], wanted: Collection[str]) -> int:
    """Pick the header among rows of trimmed cells, of which some must be filled.

    It is the row that holds most of the wanted names. Failing that, it is the wordiest row above the data.
    """
    filled = {at: count for at, row in enumerate(rows) if (count := len(row) - row.count(""))}
    usual = commonest(list(filled.values())[len(filled) // 2 - 1 :])
    length = commonest(len(rows[at]) for at in filled)
    full = [at for at, count in filled.items() if usual <= count <= length and rows[at][0][:1] != "#"] or [max(filled)]
    words = commonest(count_words(rows[at]) for at in full[-9:])
    data = next(at for at in full if count_words(rows[at]) <= words)
    # Notes may be as full as the data, but an empty row then sets the header off from them.
    set_off = {at for at in filled if data > at > min(filled) and at - 1 not in filled and are_names(rows[at])}

    def merit(at: int) -> tuple[object, ...]:
        row = rows[at]
        # The first cell does not count, since titles have one and headers over row names do not.
        spans = any(row[1:length]) or filled[at] == usual
        is_note = filled[at] > length or row[0].startswith("# ")
        return count_wanted(row, wanted), count_words(row[1:length]), spans, is_wordy(row), not is_note, at in set_off

    def is_candidate(at: int) -> bool:
        row = rows[at]
        if at <= full[0]:
            return 2 * filled[at] >= usual or at == min(filled) or count_wanted(row, wanted) > 1
        return filled[at] >= usual - 1 and is_wordy(row) and (at in set_off or count_wanted(row, wanted) > 0)

    return max(filter(is_candidate, filled), key=merit)


def lay_out(rows: Sequence[Row], options: ReadOptions, wanted: Collection[str], where: str) -> tuple[int, Names]:
    """How many of the top rows of `where` lie above the data, and the names. The cells must be trimmed."""
    names, start = _header(rows, options, wanted, where)
    absent = missing_spellings(options.missing)
    skip = _more_headers(names, rows[start:], absent, where) if options.skip is None else options.skip
    body = rows[start + skip :]
    fields = [at for at, column in enumerate(zip_longest(names, *body)) if at < len(names) and any(column)]
    if not names[fields[0]]:
        del fields[0]  # Row names, as R and pandas write them.
    return start + skip, {at: tidied(" ".join(names[at].splitlines())) or f"column{at + 1}" for at in fields}


def _header(rows: Sequence[Row], options: ReadOptions, wanted: Collection[str], where: str) -> tuple[Row, int]:
    """The names, and how many rows there are down to the last that holds them."""
    if (line := options.header_row) and not (line <= len(rows) and any(rows[line - 1])):
        raise DataError(f"header_row is {line}, but {where} has nothing there.")
    if options.names is not None:
        below = [row for row in rows[(line or 0) + (options.skip or 0) :] if any(row)]
        count = commonest([max(at for at, cell in enumerate(row) if cell) + 1 for row in below] or [0])
        if below and not count <= len(options.names) <= max(map(len, below)):
            raise DataError(f"names has {len(options.names)}, but {where} has {count} columns. Give one name for each.")
        return options.names, line or 0
    if line:
        return rows[line - 1], line
    at = find_header(rows, wanted)
    if not count_words(rows[at]):
        raise DataError(
            f"Found no column names: row {at + 1} of {where} holds only numbers. Pass names= to lk.read, "
            "or header_row= if those are the names."
        )
    if not options.skip and _continues(rows[at], rows[at + 1 :], wanted):
        at += 1
    upper = list(rows[at - 1]) if at else []
    # Over row numbers, a word is more likely to begin a note than to name them.
    numbers = " ".join(row[0] for row in rows[at + 1 : at + 4])
    if numbers in ("0 1 2", "1 2 3") and len(set(rows[at])) == len(rows[at]) and not count_wanted(upper[:1], wanted):
        upper[:1] = [""]
    return _joined(upper, rows[at]), at + 1


def _continues(header: Row, below: Sequence[Row], wanted: Collection[str]) -> bool:
    """Whether the next row names columns that the header leaves nameless, as under a heading that spans several."""
    if not below or len(below[0]) != len(header) or not is_wordy(below[0]):
        return False
    gaps = [at for at, name in enumerate(header) if below[0][at] and not name and any(header[:at])]
    cells = ([row[at] for row in below[1:] if at < len(row)] for at in gaps)
    return any(map(_are_values, cells)) or count_wanted([below[0][at] for at in gaps], wanted) > 0


def _joined(upper: Row, lower: Row) -> Row:
    """Names from two rows. The upper one fills the gaps of the lower, and tells apart the names that it repeats."""
    if len(upper) != len(lower) or not count_words(upper[1:]):
        return lower
    times = Counter(filter(None, lower))
    headings: Iterable[str] = accumulate(upper, lambda left, cell: cell or left)
    return [
        f"{heading}_{name}" if heading and times[name] > 1 else name or above
        for heading, above, name in zip(headings, upper, lower, strict=True)
    ]


def _more_headers(names: Row, body: Sequence[Row], absent: Row, where: str) -> int:
    """How many rows under the names are surely more of the header. Rows that may be are refused."""
    top = body[:_MORE_HEADERS]
    if marked := [at + 1 for at, row in enumerate(top) if any(cell.startswith(_QUALTRICS) for cell in row)]:
        return marked[-1]
    sure = 1 if top and (list(top[0]) == list(names) or _is_rule(top[0], body[1:])) else 0
    count = next((at for at in range(sure, len(top)) if not _is_heading(top[at], body[at + 1 :], absent)), len(top))
    if count > sure:
        raise DataError(
            f"The row of {where} that has {max(top[sure], key=len)[:60]!r} is unlike the data below it. If it is part "
            f"of the header, such as units or questions, pass skip={count} to lk.read. If it is data, pass "
            f"skip={sure}. If it holds the names, pass header_row=."
        )
    return sure


def _is_rule(row: Row, below: Sequence[Row]) -> bool:
    """Whether a row is only dashes, and not because they are levels, as in a design of `-` and `+`."""
    recur = (cell in cells for cell, *cells in zip_longest(row, *below) if cell)
    return bool(re.fullmatch("[-=_:]+", "".join(row))) and not all(recur)


def _is_heading(row: Row, below: Sequence[Row], absent: Row) -> bool:
    """Whether a row has only words that never recur, in several columns of numbers or of a few levels."""
    if not is_wordy(row):
        return False
    strangers = 0
    for word, *cells in zip_longest(row, *below, fillvalue=""):
        if word not in absent:
            present = [cell for cell in cells if cell not in absent]
            if word in present:
                return False
            if _are_values(present) or len(present) > 4 * len(set(present)):
                strangers += 1
    return strangers > 1


def _is_word(cell: str) -> bool:
    """Whether a cell could be a name, unlike a number, an amount or a date."""
    if any(map(str.isalpha, cell)):
        return not is_number(cell)
    return bool(cell) and not any(map(str.isdigit, cell))


def is_wordy(row: Row) -> bool:
    """Whether every filled cell could be a name."""
    return all(map(_is_word, filter(None, row)))


def are_names(row: Row) -> bool:
    """Whether a row is wordy, and not merely because its numbers are missing."""
    return is_wordy(row) and set(filter(None, row)).isdisjoint(missing_spellings(None))


def _are_values(cells: Row) -> bool:
    """Whether some cells are filled, and nearly none of those with a word."""
    filled = list(filter(None, cells))
    return bool(filled) and count_words(filled) <= (1 - NEARLY_ALL) * len(filled)


def count_words(cells: Row) -> int:
    """How many cells could be names."""
    return sum(map(_is_word, cells))


def commonest(sizes: Iterable[int]) -> int:
    """The commonest size, and the largest of those that tie."""
    return max((times, size) for size, times in Counter(sizes).items())[1]
