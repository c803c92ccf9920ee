"""Cutting the top of a text file into cells, with the separator that Python's sniffer finds."""

import csv
import io
import re
import threading
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain

from linkfit.data.files.layout import are_names, commonest, count_words, find_header, is_wordy
from linkfit.data.files.options import ReadOptions
from linkfit.data.files.table import count_wanted
from linkfit.errors import DataError

# In order of precedence. The later ones are the likelier to occur inside a cell.
_SEPARATORS = "\t;|,"
# Stands in for the separator of a file with one column.
_NONE = "\x1f"
_DECLARED = re.compile(r'"?sep=([^\w"\n])"?\W*?\n', re.IGNORECASE)
# One column under R's `write.table`, or one column of phrases such as "1 mg" and "2 mg".
_ROW_NAMED = re.compile(r'"[^"]+"(?:\n"[^"]*" +(?:"[^"]*"|[^\s",;|]+))+|[^\s,;|]+\n1 +\S+\n2 +\S+(?:\n\d+ +\S+)*')
_CELL_LIMIT = threading.Lock()


@dataclass(frozen=True, slots=True)
class Head:
    """The top of a file under a separator: its rows of trimmed cells, and how many lines end with each."""

    sep: str
    rows: list[list[str]]
    ends: list[int]

    @classmethod
    def of(cls, text: str, sep: str) -> "Head":
        """Cut text into cells. A space stands for any run of spaces and tabs."""
        reader = csv.reader(io.StringIO(squeezed(text) if sep == " " else text), delimiter=sep, skipinitialspace=True)
        with _CELL_LIMIT:  # The limit is the whole process's, so it is put back.
            limit = csv.field_size_limit(max(len(text), csv.field_size_limit()))
            try:
                found = [([cell.strip() for cell in row] or [""], reader.line_num) for row in reader]
            finally:
                csv.field_size_limit(limit)
        return cls(sep, [row for row, _ in found], [end for _, end in found])


def cut_head(text: str, options: ReadOptions, wanted: Collection[str], name: str) -> Head:
    """Cut the top of a file so that its header holds most of the wanted names, or else so that it is a table."""
    if declared := _DECLARED.match(text):
        text = "\n" + text[declared.end() :]
    # Lines above a given header are not parsed, so that they may hold anything.
    above = (options.header_row or 1) - 1
    text = "\n" * above + "".join(text.split("\n", above)[above:])
    given = options.sep or (declared and declared[1])
    if not (given or options.names) and _ROW_NAMED.fullmatch(text.rstrip()):
        advice = "Pass sep=' ' to lk.read if they do, or sep=',' if each line is one cell"
        raise DataError(f"The lines of {name} may or may not begin with a row number or name. {advice}.")
    tried = {}
    for sep in given or chain(_sniffed(text), [_NONE, " "]):
        if sep not in tried:
            head = Head.of(text, sep)
            _add_corner(list(filter(any, head.rows)), 1 if given == " " else 2)
            tried[sep] = _merit(head, options, wanted), head
            if tried[sep][0][:2] == (len(wanted), True):  # No other separator could do better.
                break
    return max(tried.values(), key=lambda each: each[0])[1]


def _add_corner(rows: list[list[str]], fewest: int) -> None:
    """Give an empty first cell to a header that is one short because each row begins with its name."""
    at = max((at for at, row in enumerate(rows) if len(row) != len(rows[-1])), default=-1)
    if at >= 0 and fewest <= len(rows[at]) == len(rows[-1]) - 1:
        body = rows[at + 1 :]
        labels = {row[0] for row in body if row[0].isdigit() or is_wordy(row[:1])}
        is_under_note = are_names(body[0]) and not all(map(is_wordy, body))
        if len(labels) == len(body) and any(row[-1] for row in body) and not is_under_note:
            rows[at].insert(0, "")


def _sniffed(text: str) -> Iterator[str]:
    """The sniffer's verdicts. A title or a note among a few lines defeats it, so it is shown several samples."""
    bare = re.sub('"[^"]*"|[\'"]', "x", text)
    if len(present := [sep for sep in _SEPARATORS if sep in bare]) < 2:
        yield from present
        return
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_SEPARATORS)
    lines = [line for line in bare.split("\n") if re.search(f"[{_SEPARATORS}]", line)]
    middle = lines[len(lines) // 2 :]
    for sample in (middle[:4], lines[:4], middle[:1], lines[:1]):
        with suppress(csv.Error):
            yield sniffer.sniff("\n".join(sample), _SEPARATORS).delimiter


def _merit(head: Head, options: ReadOptions, wanted: Collection[str]) -> tuple[int, ...]:
    """How many wanted names the header holds, and whether the rows are a bare table, even, split, or one column."""
    if not (rows := list(filter(any, head.rows))):
        return (-1,)
    at = 0 if options.header_row else find_header(rows, wanted)
    names = options.names or rows[at]
    widths = [len(row) for row in rows[at + 1 :] or rows]
    splits = len(names) > 1 and commonest(widths) > 1 and count_words(names) > 0
    # Under a wrong separator a row of data may pass for a header below notes, but cells seldom hold a tab.
    is_even = splits and (at == 0 or head.sep == "\t") and set(widths) == {len(names)}
    if head.sep == " " and not is_even:  # With no numbers among them, these are phrases in one column.
        splits &= any(count_words(row) < len(row) for row in rows[at + 1 :])
    return count_wanted(names, wanted), is_even and at == 0, is_even, splits, {len(names), *widths} == {1}


def squeezed(text: str) -> str:
    """Leave one space between cells and none around a line. Quoted text stays as it is."""
    parts = text.split('"')
    outside = re.sub("  +", " ", '"'.join(parts[::2]).replace("\t", " "))
    parts[::2] = outside.replace("\n ", "\n").replace(" \n", "\n").strip(" ").split('"')
    return '"'.join(parts)
