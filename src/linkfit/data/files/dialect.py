"""Turning a text file's bytes into lines, and finding its separator and header."""

import csv
import gzip
import io
import math
import re
import zlib
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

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

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
# In order of precedence. The later ones are the likelier to occur inside a cell.
_SEPARATORS = "\t;|, "
_DECLARED = re.compile(r'"?sep=([^\w"\n])"?\W*?\n', re.IGNORECASE)
_CONTROL = re.compile(r"[\0-\x08\x0e-\x19]")
_GZIP = b"\x1f\x8b"


@dataclass(frozen=True, slots=True)
class Dialect:
    """How to cut a text file into cells.

    Attributes
    ----------
    encoding, sep, layout
        The file's encoding, its separator (" " for runs of spaces) and its table.
    skip
        The number of lines above the first data row.
    is_plain
        Whether DuckDB can read the file where it lies, with no need of `body`.
    """

    encoding: str
    sep: str
    layout: Layout
    skip: int
    is_plain: bool

    def body(self, path: Path) -> str:
        """The lines below the header, with uniform line ends and single separators."""
        text = _uniform(_unzipped(path.read_bytes()).decode(self.encoding))
        body = "".join(text.split("\n", self.skip)[self.skip :])
        return _squeezed(body) if self.sep == " " else body


def sniff(path: Path, options: ReadOptions, wanted: Collection[str]) -> tuple[Dialect, list[Row]]:
    """Work out a file's dialect. Also gives its first data rows."""
    stored = path.read_bytes()
    try:
        encoding, text = _decoded(_unzipped(stored), options.encoding, path)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise DataError(f"{path.name} is a damaged gzip file ({error}). Get a whole copy of it.") from None
    head = _head(text, HEAD + (options.header_row or 0), path)
    declared = _DECLARED.match(head)
    if declared:
        head = "\n" + head[declared.end() :]
    if not re.search(r'[^\s,;|"]', head):
        raise DataError(f"{path.name} is empty. It needs a header and some rows.")
    # The tab is always tried: where it does not occur, it stands for a file of one column.
    seps = options.sep or (declared[1] if declared else [s for s in _SEPARATORS if s in head or s == "\t"])
    trials = [_Trial.of(head, sep, options.header_row, wanted, path) for sep in seps]
    best = max(trials, key=lambda trial: trial.merit(wanted))
    if not options.header_row:
        require_names(best.rows[best.header], f"line {best.header + 1} of {path.name}")
    is_plain = (
        encoding == "utf_8"
        and not stored.startswith(_GZIP)
        and best.sep != " "
        and ("\r" not in text or text.count("\r") == text.count("\n") == text.count("\r\n"))
        # DuckDB does not count skipped lines as we do when they hold quotes or nothing.
        and best.ends[best.header] == 1
    )
    dialect = Dialect(encoding, best.sep, lay_out(best.rows, best.header), best.ends[best.header], is_plain)
    return dialect, best.rows[best.header + 1 :]


def records(text: str, sep: str) -> Iterator[tuple[int, list[str]]]:
    """Each row's cells, with the number of the line on which it ends."""
    reader = csv.reader(io.StringIO(text), delimiter=sep, skipinitialspace=True)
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
        found = list(records(_squeezed(text) if sep == " " else text, sep))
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


def _unzipped(stored: bytes) -> bytes:
    return gzip.decompress(stored) if stored.startswith(_GZIP) else stored


def _decoded(raw: bytes, encoding: str | None, path: Path) -> tuple[str, str]:
    """The encoding and the text."""
    if encoding:
        try:
            return encoding, raw.decode(encoding)
        except UnicodeError as error:
            raise DataError(f"{path.name} is not in {encoding} ({error}). Pass another encoding= to lk.read.") from None
    from charset_normalizer import from_bytes

    # Tables are not prose, so no reading is ruled out as too untidy, and the strictest one that works wins.
    matches = from_bytes(raw, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False)
    if not matches:
        raise _not_text(path)
    match = min(matches, key=lambda match: _ENCODINGS.index(match.encoding))
    return match.encoding, str(match)


def _head(text: str, lines: int, path: Path) -> str:
    """The first lines of the text."""
    ends = [match.end() for match in islice(re.finditer(r"\r\n?|\n", text), lines)]
    head = _uniform(text[: ends[-1]] if len(ends) == lines else text)
    if _CONTROL.search(head):
        raise _not_text(path)
    return head


def _not_text(path: Path) -> DataError:
    return DataError(
        f"{path.name} is not text in UTF-8, UTF-16 or Windows-1252, nor a workbook, Parquet or Stata file. "
        "Save it as one of these, or pass encoding= to lk.read."
    )


def _uniform(text: str) -> str:
    return text.removeprefix("\N{BYTE ORDER MARK}").replace("\r\n", "\n").replace("\r", "\n")


def _squeezed(text: str) -> str:
    """Leave one space between cells and none around a line. Quoted text stays as it is."""
    parts = text.split('"')
    outside = re.sub("  +", " ", '"'.join(parts[::2]).replace("\t", " "))
    parts[::2] = outside.replace("\n ", "\n").replace(" \n", "\n").strip(" ").split('"')
    return '"'.join(parts)
