"""Reading delimited text through Arrow, a block of whole rows at a time."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from linkfit.data.files.cells import assumed_marks
from linkfit.data.files.content import CHUNK, find_encoding, open_text, read_top
from linkfit.data.files.dialect import Head, cut_head, squeezed
from linkfit.data.files.grid import Grid
from linkfit.data.files.layout import HEAD, commonest, lay_out
from linkfit.data.files.options import ReadOptions
from linkfit.data.files.table import FileTable
from linkfit.errors import DataError
from linkfit.parallel.threads import map_in_rounds

# A line that does not fit the table is passed over only if it is blank, a rule or a comment.
_NO_DATA = re.compile(r"[\s,;|]*|[-=_+|\s]{3,}|#(?:[ #].*)?")
_QUOTED = '"(?:[^"]|"")*"'
_BLOCK = 2**21
_LONGEST_ROW = 2**24
_OPEN_QUOTE = f"a quote out of place, or over {_LONGEST_ROW:,} characters. Correct it"
# Arrow takes only an ASCII separator, so this one stands in for any other.
_STAND_IN = "\x1f"


def open_delimited(path: Path, options: ReadOptions, wanted: Collection[str]) -> FileTable | None:
    """Find the table in a text file, unless it is empty."""
    top, scale = read_top(path, CHUNK)
    encoding = options.encoding or find_encoding(top, path.name)
    with open_text(path, encoding) as file:
        lines = file.readlines(CHUNK)[: HEAD + (options.header_row or 0) + (options.skip or 0)]
    text = "".join(lines).removeprefix("\N{BYTE ORDER MARK}")
    head = cut_head(text, options, wanted, path.name)
    if not (re.search(r'[^\s,;|"]', text) and (options.header_row or any(map(any, head.rows)))):
        return None
    start, names = lay_out(head.rows, options, wanted, path.name)
    rows = head.rows[start:]
    # Rows are counted where the head reaches, and lines beyond it.
    skip = [0, *head.ends][start] if rows else head.ends[-1] + start - len(head.rows)
    needed = max(names) + 1
    width = commonest([len(row) for row in rows if len(row) >= needed and not any(row[needed:])] or [needed])
    body = _Body(path, encoding, head.sep, skip, needed, width)
    estimate = round(max(top.count(b"\n"), top.count(b"\r"), 1) * scale)
    marks = assumed_marks(chain.from_iterable(rows), head.sep)
    grid = Grid(body.blocks, names, marks, options, "line", path.name, _quoted_codes("".join(lines[skip:]), head.sep))
    return FileTable(tuple(names.values()), grid.pieces, estimate, grid.verbatim)


def _quoted_codes(text: str, sep: str) -> set[int]:
    """The fields that have the likes of "1.10" in quotes, if the writer left other numbers bare."""
    marked = re.sub(r'"\d+\.\d+"', '"\0"', text)
    if marked == text or not re.search(r"\d", re.sub(_QUOTED, "", text)):
        return set()
    return {at for row in Head.of(marked, sep).rows for at, cell in enumerate(row) if cell == "\0"}


@dataclass(frozen=True, slots=True)
class _Body:
    """The lines after the first `skip`. A row has `needed` cells, and most have empty ones up to `width`."""

    path: Path
    encoding: str
    sep: str
    skip: int
    needed: int
    width: int

    def blocks(self) -> Iterator[Any]:
        """Arrow tables of the cells, with the line on which each row starts."""
        return map_in_rounds(self._parsed, self._texts())

    def _texts(self) -> Iterator[tuple[range, str]]:
        """Runs of whole rows, with the numbers of their lines."""
        line = self.skip + 1
        rest = ""
        with open_text(self.path, self.encoding) as file:
            next(islice(file, self.skip, self.skip), None)
            while len(rest) < _LONGEST_ROW and (more := file.read(_BLOCK) + file.readline()):
                text = (rest + more).removeprefix("\N{BYTE ORDER MARK}")
                text += "" if text.endswith("\n") else "\n"
                last_line = text[text.rfind("\n", 0, -1) + 1 :]
                may_be_open = '"' in text and (_count(text, '"') % 2 or self._unfinished(last_line))
                rest = self._unfinished(text) if may_be_open else ""
                if text := text[: len(text) - len(rest)]:
                    yield range(line, line := line + _count(text, "\n")), text
        if rest:
            raise self._misfit(line, rest, _OPEN_QUOTE)

    def _unfinished(self, text: str) -> str:
        """What follows the last whole row. Arrow would let an unclosed quote swallow the rows after it."""
        sep = r" \t" if self.sep == " " else rf"\x{{{ord(self.sep):x}}}"
        cell = rf'(?: *{_QUOTED} *| *[^" {sep}\n][^{sep}\n]*| *)'
        return str(pc.replace_substring_regex(text, rf"^(?:(?:{cell}[{sep}])*{cell}\n)*", ""))

    def _parsed(self, run: tuple[range, str]) -> Any:
        lines, text = run
        sep = self.sep if self.sep.isascii() else _STAND_IN
        text = squeezed(text) if sep == " " else text.replace(self.sep, sep)
        block = pa.scalar(text)
        if '"' in text and " " in text and _count(text, ' "'):  # To Arrow, a quote after a space is plain text.
            block = pc.replace_substring_regex(block, rf"(^|[\x{ord(sep):02x}\n]) *({_QUOTED})", r"\1\2")
        names = list(map(str, range(self.width)))
        misfits: list[Any] = []

        def set_aside(row: Any) -> str:
            misfits.append(row)
            return "skip"

        table = csv.read_csv(
            pa.BufferReader(block.as_buffer()),
            csv.ReadOptions(column_names=names, use_threads=False, block_size=block.as_buffer().size + 1),
            csv.ParseOptions(
                delimiter=sep, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=set_aside
            ),
            csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )
        has_breaks = len(table) + len(misfits) < len(lines)
        # R's `write.table` puts a backslash before a quote, where Arrow would end the quoted text.
        if (has_breaks or ("\\" in text and '\\"' in text)) and (rest := self._unfinished(text)):
            raise self._misfit(lines.stop - rest.count("\n"), rest, _OPEN_QUOTE)
        if misfits:
            rows = [self._fitted(row.text, sep, lines, block) for row in misfits]
            places = np.array([row.number - 1 for row in misfits]) - np.arange(len(misfits))
            order = np.insert(np.arange(len(table)), places, len(table) + np.arange(len(misfits)))
            table = pa.concat_tables([table, pa.table(list(map(list, zip(*rows, strict=True))), names)]).take(order)
        starts = np.arange(len(table)) + lines.start
        if has_breaks:
            breaks = np.sum([np.asarray(pc.count_substring(cells, "\n")) for cells in table.columns], axis=0)
            starts += np.cumsum(breaks) - breaks
        return table.append_column("place", pa.array(starts))

    def _fitted(self, row: str, sep: str, lines: range, block: Any) -> list[str]:
        """The cells of a row of another width, if it is no data or differs only in empty cells at its end."""
        cells = [""] * self.needed if _NO_DATA.fullmatch(row.strip()) else Head.of(row, sep).rows[0]
        if len(cells) >= self.needed and not any(cells[self.needed :]):
            return cells[: self.needed] + [""] * (self.width - self.needed)
        line = lines.start + f"\n{block}".partition(f"\n{row}\n")[0].count("\n")
        if len(cells) < self.needed:
            raise self._misfit(line, row, f"fewer than {self.needed} cells. Complete or delete it")
        raise self._misfit(line, row, f"more than {self.needed} cells. Quote any cell that holds a separator")

    def _misfit(self, line: int, text: str, problem: str) -> DataError:
        return DataError(
            f"Line {line} of {self.path.name} ({text[:60].splitlines()[0]!r}) has {problem}, or pass sep= or "
            f"header_row= to lk.read if {self.sep!r} is not the separator or line {self.skip} not the header."
        )


def _count(text: str, marks: str) -> int:
    """How often one ASCII character, or a pair of them, occurs. `str.count` is several times slower."""
    codes = np.frombuffer(text.encode(), np.uint8)
    found = codes == ord(marks[0])
    return int(np.count_nonzero(found[:-1] & (codes[1:] == ord(marks[1])) if marks[1:] else found))
