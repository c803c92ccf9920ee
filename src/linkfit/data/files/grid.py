"""A table whose cells are all text, as a text file or a sheet gives it."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from linkfit.data.files.cells import Marks, Reading
from linkfit.data.files.layout import HEAD, Names
from linkfit.data.files.options import ReadOptions
from linkfit.data.files.table import Piece
from linkfit.data.files.totals import Blocks, without_totals
from linkfit.data.threads import map_columns


@dataclass(frozen=True, slots=True)
class Grid:
    """The cells under a header, with all that was decided from the top of them.

    `unit` and `where` say what a row's place counts and in what, as "line" and "trial.csv".
    """

    blocks: Blocks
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
            mark = self.options.decimal or self.marks[","] or "."
            yield without_totals(foot, self.blocks, mark, partial(self._place, foot))

    def _place(self, table: Any, row: int) -> str:
        return f"{self.unit} {table['place'][row].as_py()} of {self.where}"


def _filled(block: Any) -> Any:
    blank = np.ones(len(block), dtype=bool)
    for cells in block.columns[:-1]:
        if blank.any():
            blank &= np.asarray(pc.equal(pc.utf8_trim_whitespace(cells), ""))
    return block.filter(~blank) if blank.any() else block
