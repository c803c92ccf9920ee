"""Reading delimited text through DuckDB."""

import re
import sys
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from linkfit.arrays import Ints
from linkfit.data.columns import Column, Numbers
from linkfit.data.files.cells import Conventions, Reading
from linkfit.data.files.database import literal, path_literal, session
from linkfit.data.files.dialect import Dialect, records, sniff
from linkfit.data.files.encoding import misencoded
from linkfit.data.files.layout import HEAD, SUMMARY, data_rows, filled_rows
from linkfit.data.files.missing import Missing
from linkfit.data.files.numbers import Marks, is_number, narrowed
from linkfit.data.files.options import ReadOptions
from linkfit.data.files.scratch import private_copy
from linkfit.data.files.table import EXACT, Piece
from linkfit.errors import DataError

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

# A line that does not fit the table is passed over only if it is blank, a rule or a comment.
_NO_DATA = r"[\s,;|]*|[-=_+|\s]{3,}|#(?:[ #].*)?"
_BUFFER = 2**22
_READ_ROWS = 2**15


@dataclass(frozen=True, slots=True)
class Delimited:
    """A text file, with all that was decided about it from its first lines.

    `worded` holds the fields whose first cell is no number, to spare them a trial as plain numbers.
    """

    path: Path
    dialect: Dialect
    conventions: Conventions
    worded: frozenset[int]

    @classmethod
    def open(cls, path: Path, options: ReadOptions, wanted: Collection[str]) -> "Delimited":
        """Find the file's dialect and conventions."""
        dialect, rows = sniff(path, options, wanted)
        marks = Marks.of(chain.from_iterable(rows), options.decimal, dialect.sep)
        missing = Missing(options.missing)
        first = rows[0] if rows else []
        worded = frozenset(
            field
            for field, (cell, is_missing) in enumerate(zip(first, missing.among(first), strict=True))
            if not (is_missing or is_number(cell))
        )
        return cls(path, dialect, Conventions(marks, missing, options.date_order), worded)

    @property
    def names(self) -> Sequence[str]:
        """The column names, in order."""
        return self.dialect.layout.names

    @property
    def rows_estimate(self) -> int:
        """Roughly how many rows there are."""
        return self.dialect.rows_estimate

    def load(self, columns: Sequence[int]) -> Piece:
        """Count the rows and decode some columns, in one pass in which every cell has a say."""
        (whole,) = self.batches(columns, sys.maxsize)
        return whole

    def batches(self, columns: Sequence[int], size: int) -> Iterator[Piece]:
        """The same for about `size` rows at a time, where later cells must agree with earlier ones."""
        readings = [(self.dialect.layout.fields[at], Reading(self.names[at], self.conventions)) for at in columns]
        start, labels = 0, Counter[str]()
        for table, is_last in self._scan([field for field, _ in readings], size):
            odd_rows = np.flatnonzero(table["odd"].is_valid()).tolist() if table["odd"].null_count < len(table) else []
            odd = dict(zip(odd_rows, table["odd"].drop_null().to_pylist(), strict=True))
            place = partial(self._place, range(start, start + len(table)))
            rows = data_rows(len(table), odd, place, labels) if is_last else filled_rows(len(table), odd)
            place = partial(self._place, rows + start)
            labels.update(odd.values())
            start += len(table)
            data = table if len(rows) == len(table) else table.take(rows)
            yield len(rows), [self._column(data, field, reading, place) for field, reading in readings]

    def _column(self, table: Any, field: int, reading: Reading, place: Callable[[int], str]) -> Column:
        from linkfit.data.arrow import encoded

        # Plain numbers are the commonest kind of column, and their cells need never become Python strings.
        if field not in self.worded and not table[f"v{field}"].null_count:
            values = table[f"v{field}"].to_numpy()
            if not (np.abs(values) >= EXACT).any() and reading.admits(values, self.conventions.marks.plain):
                return Numbers(narrowed(values))
        return reading.decode(*encoded(table[f"c{field}"]), place)

    def _scan(self, fields: Sequence[int], size: int) -> Iterator[tuple[Any, bool]]:
        """Arrow tables of `_selection`, each with whether it is the last, which holds the foot of the file."""
        import duckdb
        import pyarrow as pa

        is_plain = self.dialect.is_plain(self.path)
        with self._reader_sql(is_plain) as source, session() as db:
            try:
                query = db.sql(f"SELECT {self._selection(fields)} FROM {source}")
                reader = query.to_arrow_reader(min(size, _READ_ROWS))
                held = reader.schema.empty_table()
                for batch in reader:
                    held = pa.concat_tables([held, pa.table(batch)])
                    if len(held) > size + HEAD:
                        yield held[:size], False
                        held = held[size:]
            except (duckdb.Error, pa.ArrowException, OSError) as error:
                reason = str(error).splitlines()[0]
                raise DataError(f"Cannot read {self.path.name}: check its quotes and separators. {reason}") from None
            self._refuse_misfits(db, 0 if is_plain else self.dialect.skip)
        yield held, True

    def _selection(self, fields: Sequence[int]) -> str:
        """SQL for each field's text (c0), its value if that is plain (v0), and a blank or summary row's label."""
        first = ", ".join(f"nullif(trim(c{at}), '')" for at in range(self.dialect.layout.width))
        label = f"trim(nullif(regexp_extract(coalesce({first}, ' '), {literal(f'^(?: |{SUMMARY})$')}), ''))"
        # Most rows show by their first character that they are neither.
        selected = [f"CASE WHEN c0 >= '!' AND c0 < 'A' THEN NULL ELSE {label} END AS odd"]
        marks, missing = self.conventions.marks, literal(self.conventions.missing.pattern)
        for field in fields:
            cell = f"cells.c{field}"
            selected.append(f"coalesce({cell}, '') AS c{field}")
            if field not in self.worded:
                absent = f"CASE WHEN {cell} IS NULL OR regexp_full_match({cell}, {missing}) THEN 'NaN'::DOUBLE END"
                selected.append(f"coalesce({marks.plain_sql(cell)}, {absent}) AS v{field}")
        return ", ".join(selected)

    @contextmanager
    def _reader_sql(self, is_plain: bool) -> Iterator[str]:
        """A table `cells` of the data lines, as text columns c0, c1 and so on. Misfits go to `reject_errors`."""
        columns = ", ".join(f"c{at}: 'VARCHAR'" for at in range(self.dialect.layout.width))
        settings = (
            f"columns = {{{columns}}}, delim = {literal(self.dialect.sep)}, quote = '\"', escape = '\"', "
            "auto_detect = false, compression = 'none', hive_partitioning = false, store_rejects = true, "
            f"buffer_size = {_BUFFER}, max_line_size = {_BUFFER // 2}"
        )
        if is_plain:
            yield f"read_csv({path_literal(self.path)}, header = true, {settings}) AS cells"
            return
        with private_copy(self.path.name, map(str.encode, self.dialect.body(self.path))) as copy:
            yield f"read_csv({path_literal(copy)}, header = false, {settings}) AS cells"

    def _refuse_misfits(self, db: "DuckDBPyConnection", skipped: int) -> None:
        rejects = db.execute("SELECT DISTINCT line, csv_line, error_type FROM reject_errors ORDER BY ALL")
        for line, text, fault in rejects.fetchall():
            if re.fullmatch(_NO_DATA, text := text.strip()):
                continue
            if fault == "INVALID ENCODING":
                raise misencoded(f"Line {line + skipped} of {self.path.name}", "UTF-8")
            width = self.dialect.layout.width
            problem = {
                "MISSING COLUMNS": f"fewer than {width} cells. Complete or delete it",
                "TOO MANY COLUMNS": f"more than {width} cells. Quote any cell that holds a separator",
            }.get(fault, "a quote out of place, or is too long. Correct it")
            raise DataError(
                f"Line {line + skipped} of {self.path.name} ({text[:60]!r}) has {problem}, or pass sep= or header_row= "
                f"to lk.read if {self.dialect.sep!r} is not the separator or line {self.dialect.skip} not the header."
            )

    def _place(self, rows: range | Ints, at: int) -> str:
        """Where one of some scanned rows is. Blank lines and quoted line breaks shift it, so the text is read again."""
        row, width = int(rows[at]), self.dialect.layout.width
        found = records(self.dialect.body(self.path), self.dialect.sep)
        lines = (line for line, cells in found if len(cells) >= width and not any(cells[width:]))
        return f"line {self.dialect.skip + next(islice(lines, row, None), row + 1)} of {self.path.name}"
