"""Finding a text file's separator and header, and giving the lines below them."""

import codecs
import csv
import io
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import IO, cast

from linkfit.data.files.encoding import CHUNK, is_uniform, misencoded, read_top, require_text, unzipped
from linkfit.data.files.layout import (
    HEAD,
    Layout,
    Row,
    chosen_header,
    commonest,
    count_wanted,
    count_words,
    find_header,
    lay_out,
    require_names,
)
from linkfit.data.files.options import ReadOptions
from linkfit.errors import DataError

# In order of precedence. The later ones are the likelier to occur inside a cell.
_SEPARATORS = "\t;|, "
_DECLARED = re.compile(r'"?sep=([^\w"\n])"?\W*?\n', re.IGNORECASE)
# A line of R's `write.table` with one column: a row name in quotes or a row number, and then a cell.
_NAMED_ROW = re.compile(r'("[^"]*"|\d+)[ \t]+(?:"(?:[^"]|"")*"|[^\s"]+) *')


class EmptyFileError(DataError):
    """A file with not even a header."""


@dataclass(frozen=True, slots=True)
class Dialect:
    """How to cut a text file into cells.

    Attributes
    ----------
    encoding, sep, layout
        The file's encoding, its separator (" " for runs of spaces) and its table.
    skip
        The number of lines above the first data row.
    rows_estimate
        Roughly how many rows there are, if the rest of the file is like its top.
    """

    encoding: str
    sep: str
    layout: Layout
    skip: int
    rows_estimate: int

    def is_plain(self, path: Path) -> bool:
        """Whether DuckDB can read the file where it lies, with no need of `body`."""
        # DuckDB does not count skipped lines as we do when they hold quotes or nothing.
        is_utf8 = codecs.lookup(self.encoding).name == "utf-8"
        return is_utf8 and self.sep != " " and self.skip == 1 and is_uniform(path)

    def body(self, path: Path) -> Iterator[str]:
        """The lines below the header, many at a time, with uniform line ends and single separators."""
        try:
            with unzipped(path) as (content, _), io.TextIOWrapper(cast("IO[bytes]", content), self.encoding) as file:
                for _line in range(self.skip):
                    file.readline()
                while text := file.read(CHUNK) + file.readline():
                    yield _squeezed(_closed(text, file)) if self.sep == " " else text
        except UnicodeError:
            raise misencoded(path.name, self.encoding) from None


def sniff(path: Path, options: ReadOptions, wanted: Collection[str]) -> tuple[Dialect, list[Row]]:
    """Work out a file's dialect from its top. Also gives its first data rows."""
    encoding, top, scale = read_top(path, options.encoding)
    head = "".join(islice(io.StringIO(top), HEAD + (options.header_row or 0)))
    require_text(head, path)
    declared = _DECLARED.match(head)
    if declared:
        head = "\n" + head[declared.end() :]
    if not re.search(r'[^\s,;|"]', head):
        raise EmptyFileError(f"{path.name} is empty. It needs a header and some rows.")
    if _is_one_named_column(head, options, path):
        best = _Trial.of('"" ' + head, " ", 1, wanted, path)
    else:
        # The tab is always tried: where it does not occur, it stands for a file of one column.
        seps = options.sep or (declared[1] if declared else [s for s in _SEPARATORS if s in head or s == "\t"])
        trials = [_Trial.of(head, sep, options.header_row, wanted, path) for sep in seps]
        best = max(trials, key=lambda trial: trial.merit(wanted))
    if not options.header_row:
        require_names(best.rows[best.header], f"line {best.header + 1} of {path.name}")
    skip = best.ends[best.header]
    rows = max(round((top.count("\n") + 1) * scale) - skip, 0)
    return Dialect(encoding, best.sep, lay_out(best.rows, best.header), skip, rows), best.rows[best.header + 1 :]


def _is_one_named_column(head: str, options: ReadOptions, path: Path) -> bool:
    """Whether this is one column beside row names, which would otherwise pass for one column of phrases."""
    header, *lines = head.rstrip().split("\n")
    if options.sep not in (None, " ") or options.header_row not in (None, 1):
        return False
    names = [match[1] for match in map(_NAMED_ROW.fullmatch, lines) if match]
    if not (re.fullmatch(r'"[^"]+"|[^\s",;|]+', header) and 0 < len(set(names)) == len(lines)):
        return False
    if options.sep or (header[0] == '"' and all(name[0] == '"' for name in names)):
        return True
    if names == [str(row + 1) for row in range(len(names))]:
        raise DataError(
            f"The lines of {path.name}, such as {lines[0]!r}, may or may not begin with a row number. "
            "Pass sep=' ' to lk.read if they do, or sep=',' if each line is one cell."
        )
    return False


def records(texts: Iterable[str], sep: str) -> Iterator[tuple[int, list[str]]]:
    """Each row's cells, with the number of the line on which it ends."""
    reader = csv.reader((line for text in texts for line in io.StringIO(text)), delimiter=sep, skipinitialspace=True)
    try:
        for row in reader:
            yield reader.line_num, row or [""]
    except csv.Error as error:
        raise DataError(f"Cannot cut the file into cells ({error}). Look for an unclosed quote.") from None


@dataclass(frozen=True, slots=True)
class _Trial:
    """The top of a file under one separator."""

    sep: str
    rows: list[Row]
    ends: list[int]
    header: int

    @classmethod
    def of(cls, head: str, sep: str, line: int | None, wanted: Collection[str], path: Path) -> "_Trial":
        # Lines above a given header are not parsed, so that they may hold anything.
        above = (line or 1) - 1
        text = "\n" * above + "".join(head.split("\n", above)[above:])
        found = list(records([_squeezed(text) if sep == " " else text], sep))
        rows: list[Row] = [[cell.strip() for cell in row] for _, row in found]
        header = chosen_header(rows, line, path.name) if line else find_header(rows, wanted)
        return cls(sep, rows, [end for end, _ in found], header)

    def merit(self, wanted: Collection[str]) -> tuple[int, bool, bool, bool, float]:
        """Rank by the wanted names found, then by whether and how evenly the header and rows are split."""
        names = self.rows[self.header]
        filled = list(filter(any, self.rows))
        lengths = list(map(len, filled))
        usual = commonest(lengths)
        splits = len(names) > 1 and usual > 1 and count_words(names) > 0
        is_space = self.sep == " "
        if is_space and self.header > 0:  # With no numbers, this is one column of phrases.
            splits &= any(count_words(row) < len(row) for row in filled)
        widths = (len(names), len(names) + 1) if is_space else (len(names),)  # One more for row names.
        is_even = splits and self.header == 0 and set(lengths[1:]) <= {usual} and usual in widths
        share = lengths.count(usual) / len(lengths)
        return count_wanted(names, wanted), is_even, splits and not is_space, splits, share


def _closed(text: str, rest: Iterable[str]) -> str:
    """Add the lines that finish a quoted cell, if the text ends inside one."""
    lines, is_open = islice(rest, HEAD), text.count('"') % 2
    while is_open and (line := next(lines, "")):
        text, is_open = text + line, line.count('"') % 2 == 0
    return text


def _squeezed(text: str) -> str:
    """Leave one space between cells and none around a line. Quoted text stays as it is."""
    parts = text.split('"')
    outside = re.sub("  +", " ", '"'.join(parts[::2]).replace("\t", " "))
    parts[::2] = outside.replace("\n ", "\n").replace(" \n", "\n").strip(" ").split('"')
    return '"'.join(parts)
