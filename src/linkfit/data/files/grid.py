"""A table whose cells are all text, as a text file or a sheet gives it."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from linkfit.arrays import Floats
from linkfit.data.files.cells import Marks, Reading, parse_numbers
from linkfit.data.files.layout import HEAD, Names
from linkfit.data.files.options import ReadOptions
from linkfit.data.files.table import Piece, Strings, matching
from linkfit.data.text import NUMBER
from linkfit.data.threads import map_columns
from linkfit.errors import DataWarning, warn

_TOTAL = re.compile(r"(?:(?:grand )?totals?|sum|summe|gesamt|totale|totaal)(?: ?\(.*\))?:?", re.IGNORECASE)
_SUMMARY = re.compile(rf"{_TOTAL.pattern}|(?:mean|average|median|sd):?", re.IGNORECASE)
# Printed totals are often rounded apart from their terms.
_ROUNDING = 0.01


@dataclass(frozen=True, slots=True)
class Grid:
    """The cells under a header, with all that was decided from the top of them.

    `blocks` gives the rows as Arrow tables, with a column of text for each field and last a `place` for each row.
    `unit` and `where` say what that counts and in what, as "line" and "trial.csv".
    """

    blocks: Callable[[], Iterable[Any]]
    names: Names
    marks: Marks
    options: ReadOptions
    unit: str
    where: str
    stored_as_text: Collection[int]

    def pieces(self, columns: Sequence[int], size: int | None) -> Iterator[Piece]:
        """Decode some columns. In batches, later cells must agree with earlier ones."""
        fields = np.take(list(self.names), columns).tolist()
        readings = [Reading(self.names[at], self.marks, self.options, at in self.stored_as_text) for at in fields]
        for table in self._batches(fields, size):
            place = partial(self._place, table)
            jobs = [partial(reading.decode, table.column(at), place) for at, reading in enumerate(readings)]
            yield len(table), map_columns(jobs, len(table))

    def verbatim(self, columns: Sequence[int], size: int) -> Iterator[list[Any]]:
        """The text of some columns. Only an empty cell is null."""
        for table in self._batches(np.take(list(self.names), columns).tolist(), size):
            yield [pc.if_else(pc.equal(cells, ""), None, cells) for cells in table.columns[:-1]]

    def places(self) -> list[int]:
        """The place of each data row."""
        return [place for block in self._data() for place in block["place"].to_pylist()]

    def _batches(self, fields: Sequence[int], size: int | None) -> Iterator[Any]:
        """Some fields of the data rows, and their numbers."""
        held: list[Any] = []
        for block in self._data():
            held.append(block.select([*fields, block.num_columns - 1]))
            while size and sum(map(len, held)) >= size:
                table = pa.concat_tables(held)
                yield table[:size]
                held = [table[size:]]
        if sum(map(len, held)):
            yield pa.concat_tables(held)

    def _data(self) -> Iterator[Any]:
        """The filled rows, less any totals. The foot is held back until it is known to be the foot."""
        foot = None
        for block in map(_filled, self.blocks()):
            rows = block if foot is None else pa.concat_tables([foot, block])
            yield rows[: max(len(rows) - HEAD, 0)]
            foot = rows[max(len(rows) - HEAD, 0) :]
        if foot:
            yield self._without_totals(foot)

    def _without_totals(self, foot: Any) -> Any:
        rows = list(zip(*(cells.to_pylist() for cells in foot.columns[:-1]), strict=True))
        labels = [next(filter(None, map(str.strip, row)), "") for row in rows]
        summaries = [at for at in range(len(rows))[-5:] if _SUMMARY.fullmatch(labels[at])]
        kept = np.ones(len(rows), bool)
        for at in summaries or [len(rows) - 1]:
            if labels.count(labels[at]) > 1:  # It is a level.
                continue
            place = self._place(foot, at)
            if self._is_total(
                foot[: at + 1], [cell.strip() for cell in rows[at]], is_named=bool(_TOTAL.fullmatch(labels[at]))
            ):
                kept[at] = False
                warn(DataWarning(f"Left out {place}, which is a row of totals ({labels[at]!r})."))
            elif summaries:
                warn(DataWarning(f"Read {place} ({labels[at]!r}) as data. If it is a summary, delete it."))
        return foot.filter(kept)

    def _is_total(self, foot: Any, row: list[str], *, is_named: bool) -> bool:
        """Whether the foot's last row holds the sums above it. Beside "Total" one will do, as others may be means."""
        mark = self.options.decimal or self.marks[","] or "."
        if not (fields := [field for field, cell in enumerate(row) if NUMBER[mark].fullmatch(cell)]):
            return is_named and sum(map(bool, row)) == 1
        # A row that is small beside the last ones is no total, which spares most files a second pass.
        if not is_named and (len(foot) < 4 or any(_ends_small(foot.column(field), mark) for field in fields)):
            return False
        sums, terms = np.zeros((2, len(fields)))
        for block in self.blocks():
            above = _values(block.filter(pc.less(block["place"], foot["place"][-1])).select(fields), mark)
            sums += above.sum(0)
            terms += np.count_nonzero(above, 0)
        agree = np.isclose(_values(foot[-1:].select(fields), mark)[0], sums, rtol=_ROUNDING if is_named else 1e-9)
        count = (agree & (terms > 1)).sum()  # To equal one other cell is too common to mean anything.
        return bool(count > 0 if is_named else agree.all() and count >= (2 if row[0] else 1))

    def _place(self, table: Any, row: int) -> str:
        return f"{self.unit} {table['place'][row].as_py()} of {self.where}"


def _filled(block: Any) -> Any:
    blank = np.ones(len(block), dtype=bool)
    for cells in block.columns[:-1]:
        if blank.any():
            blank &= np.asarray(pc.equal(pc.utf8_trim_whitespace(cells), ""))
    return block.filter(~blank) if blank.any() else block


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
