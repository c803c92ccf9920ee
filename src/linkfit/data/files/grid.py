"""A table whose cells are all text, as a text file or a sheet gives it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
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
from linkfit.data.files.totals import without_totals
from linkfit.data.threads import map_columns


@dataclass(frozen=True, slots=True)
class Grid:
    """The cells under a header, with all that was decided from the top of them.

    `blocks` gives the rows as Arrow tables, with a column of text for each field and last the rows' numbers.
    `unit` and `where` say what those count and in what, as "line" and "trial.csv".
    """

    blocks: Callable[[], Iterable[Any]]
    names: Names
    marks: Marks
    options: ReadOptions
    unit: str
    where: str
    stored_as_text: frozenset[int] = frozenset()

    def pieces(self, columns: Sequence[int], size: int | None) -> Iterator[Piece]:
        """Decode some columns. In batches, later cells must agree with earlier ones."""
        fields = np.take(list(self.names), columns).tolist()
        readings = [Reading(self.names[at], self.marks, self.options, at in self.stored_as_text) for at in fields]
        for table in self._batches(fields, size):
            place = partial(self._place, table.column(-1))
            jobs = [partial(reading.decode, table.column(at), place) for at, reading in enumerate(readings)]
            yield len(table), map_columns(jobs, len(table))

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
        for block in self._filled():
            rows = block if foot is None else pa.concat_tables([foot, block])
            yield rows[: max(len(rows) - HEAD, 0)]
            foot = rows[max(len(rows) - HEAD, 0) :]
        if foot:
            mark = self.options.decimal or self.marks[","] or "."
            yield without_totals(foot, self._filled, mark, partial(self._place, foot.column(-1)))

    def _filled(self) -> Iterator[Any]:
        for block in self.blocks():
            blank = np.ones(len(block), dtype=bool)
            for cells in block.columns[:-1]:
                if blank.any():
                    blank &= np.asarray(pc.equal(pc.utf8_trim_whitespace(cells), ""))
            yield block.filter(~blank) if blank.any() else block

    def _place(self, numbers: Any, row: int) -> str:
        return f"{self.unit} {numbers[row].as_py()} of {self.where}"
