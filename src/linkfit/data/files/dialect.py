"""Cutting the top of a text file into cells, with the separator that Python's sniffer finds."""

import csv
import io
import re
import threading
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass

from linkfit.data.files.layout import commonest, count_words, find_header
from linkfit.data.files.options import ReadOptions
from linkfit.data.files.table import count_wanted
from linkfit.errors import DataError

# In order of precedence. The later ones are the likelier to occur inside a cell.
_SEPARATORS = "\t;|,"
# Stands in for the separator of a file with one column.
_NONE = "\x1f"
_DECLARED = re.compile(r'"?sep=([^\w"\n])"?\W*?\n', re.IGNORECASE)
# A line of R's `write.table` with one column: a row name in quotes or a row number, and then a cell.
_NAMED_ROW = re.compile(r'("[^"]*"|\d+)[ \t]+(?:"(?:[^"]|"")*"|[^\s"]+) *')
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
    if _is_one_named_column(text, options, name):
        return Head.of('"" ' + text, " ")
    if sep := options.sep or (declared and declared[1]):
        return Head.of(text, sep)
    heads = (Head.of(text, sep) for sep in dict.fromkeys([*_sniffed(text), " ", _NONE]))
    return max(heads, key=lambda head: _merit(head, options, wanted))


def _sniffed(text: str) -> Iterator[str]:
    """The sniffer's verdicts. A title or a note among a few lines defeats it, so it is shown several samples."""
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_SEPARATORS)
    lines = [line for line in re.sub('"[^"]*"|[\'"]', "x", text).split("\n") if re.search(f"[{_SEPARATORS}]", line)]
    middle = lines[len(lines) // 2 :]
    for sample in (middle[:4], lines[:4], middle[:1], lines[:1]):
        with suppress(csv.Error):
            yield sniffer.sniff("\n".join(sample), _SEPARATORS).delimiter


def _merit(head: Head, options: ReadOptions, wanted: Collection[str]) -> tuple[int, bool, bool]:
    """How many wanted names the header holds, whether it is on top of even rows, and whether both are split."""
    if not (rows := list(filter(any, head.rows))):
        return -1, False, False
    at = 0 if options.header_row else find_header(rows, wanted)
    names = options.names or rows[at]
    width = commonest(map(len, rows[at + 1 :] or rows))
    splits = len(names) > 1 and width > 1 and count_words(names) > 0
    widths = (len(names), len(names) + 1) if head.sep == " " else (len(names),)  # One more for row names.
    is_even = splits and at == 0 and {len(row) for row in rows[1:]} <= {width} and width in widths
    if head.sep == " " and not is_even:  # With no numbers among them, these are phrases in one column.
        splits &= any(count_words(row) < len(row) for row in rows[at + 1 :])
    return count_wanted(names, wanted), is_even, splits or head.sep == _NONE


def _is_one_named_column(text: str, options: ReadOptions, name: str) -> bool:
    """Whether this is one column beside row names, which would otherwise pass for one column of phrases."""
    header, *lines = text.rstrip().split("\n")
    if options.sep not in (None, " ") or options.names or not re.fullmatch(r'"[^"]+"|[^\s",;|]+', header):
        return False
    labels = [match[1] for match in map(_NAMED_ROW.fullmatch, lines) if match]
    if not 0 < len(set(labels)) == len(lines):
        return False
    if options.sep or (header[0] == '"' and all(label[0] == '"' for label in labels)):
        return True
    if labels == [str(row + 1) for row in range(len(labels))]:
        raise DataError(
            f"The lines of {name}, such as {lines[0]!r}, may or may not begin with a row number. "
            "Pass sep=' ' to lk.read if they do, or sep=',' if each line is one cell."
        )
    return False


def squeezed(text: str) -> str:
    """Leave one space between cells and none around a line. Quoted text stays as it is."""
    parts = text.split('"')
    outside = re.sub("  +", " ", '"'.join(parts[::2]).replace("\t", " "))
    parts[::2] = outside.replace("\n ", "\n").replace(" \n", "\n").strip(" ").split('"')
    return '"'.join(parts)
