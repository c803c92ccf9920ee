"""Reading delimited text through DuckDB."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from linkfit.arrays import Ints
from linkfit.data.columns import Column, Numbers
from linkfit.data.files.cells import Conventions, interpret
from linkfit.data.files.database import literal, path_literal, session
from linkfit.data.files.dialect import Dialect, records, sniff
from linkfit.data.files.layout import SUMMARY, data_rows
from linkfit.data.files.missing import Missing
from linkfit.data.files.numbers import Marks, is_number, narrowed
from linkfit.data.files.options import ReadOptions
from linkfit.data.files.table import EXACT
from linkfit.errors import DataError

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

# A line that does not fit the table is passed over only if it is blank, a rule or a comment.
_NO_DATA = r"[\s,;|]*|[-=_+|\s]{3,}|#(?:[ #].*)?"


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

    def load(self, columns: Sequence[int]) -> tuple[int, list[Column]]:
        """Count the rows and decode some columns, in one pass."""
        fields = [self.dialect.layout.fields[at] for at in columns]
        with session() as db:
            rows = self._scan(db, [f"c{field}" for field in fields])
            return len(rows), [
                self._plain_numbers(db, field, rows) or self._other(db, f"c{field}", rows, self.names[at])
                for at, field in zip(columns, fields, strict=True)
            ]

    @contextmanager
    def reader_sql(self) -> Iterator[str]:
        """A table function that gives the data lines as text columns c0, c1 and so on.

        Lines that do not fit go to the table `reject_errors`, which the caller must check.
        """
        columns = ", ".join(f"c{at}: 'VARCHAR'" for at in range(self.dialect.layout.width))
        settings = (
            f"columns = {{{columns}}}, delim = {literal(self.dialect.sep)}, quote = '\"', escape = '\"', "
            "auto_detect = false, compression = 'none', hive_partitioning = false, store_rejects = true"
        )
        if self.dialect.is_plain:
            yield f"read_csv({path_literal(self.path)}, header = true, {settings})"
            return
        with TemporaryDirectory(prefix="linkfit-") as folder:
            copy = Path(folder, "body.csv")
            copy.write_bytes(self.dialect.body(self.path).encode())
            yield f"read_csv({path_literal(copy)}, header = false, {settings})"

    def _scan(self, db: "DuckDBPyConnection", cells: Sequence[str]) -> Ints:
        """Copy some columns into the table `cells`, and tell which of its rows are data."""
        import duckdb

        first = ", ".join(f"nullif(trim(c{at}), '')" for at in range(self.dialect.layout.width))
        odd = f"nullif(regexp_extract(coalesce({first}, ' '), {literal(f'^(?: |{SUMMARY})$')}), '') AS odd"
        try:
            with self.reader_sql() as reader:
                db.execute(f"CREATE TEMP TABLE cells AS SELECT {', '.join([odd, *cells])} FROM {reader}")
        except duckdb.Error as error:
            reason = str(error).splitlines()[0]
            raise DataError(f"Cannot read {self.path.name}: check its quotes and separators. {reason}") from None
        ((count,),) = db.execute("SELECT count(*) FROM cells").fetchall()
        self._refuse_misfits(db)
        odd_rows = db.execute("SELECT rowid, trim(odd) FROM cells WHERE odd IS NOT NULL").fetchall()
        return data_rows(count, dict(odd_rows), self._place)

    def _refuse_misfits(self, db: "DuckDBPyConnection") -> None:
        rejects = db.execute("SELECT DISTINCT line, csv_line, error_type FROM reject_errors ORDER BY ALL")
        for line, text, fault in rejects.fetchall():
            if re.fullmatch(_NO_DATA, text := text.strip()):
                continue
            width = self.dialect.layout.width
            problem = {
                "MISSING COLUMNS": f"fewer than {width} cells. Complete or delete it",
                "TOO MANY COLUMNS": f"more than {width} cells. Quote any cell that holds a separator",
            }.get(fault, "a quote out of place, or is too long. Correct it")
            line += 0 if self.dialect.is_plain else self.dialect.skip
            raise DataError(
                f"Line {line} of {self.path.name} ({text[:60]!r}) has {problem}, or pass sep= or header_row= "
                f"to lk.read if {self.dialect.sep!r} is not the separator or line {self.dialect.skip} not the header."
            )

    def _plain_numbers(self, db: "DuckDBPyConnection", field: int, rows: Ints) -> Numbers | None:
        """The commonest kind of column, whose cells need never become Python strings."""
        if field in self.worded:
            return None
        cell, marks, missing = f"c{field}", self.conventions.marks, self.conventions.missing
        absent = f"{cell} IS NULL OR regexp_full_match({cell}, {literal(missing.pattern)})"
        value = f"coalesce({marks.plain_sql(cell)}, CASE WHEN {absent} THEN 'NaN'::DOUBLE END)"
        found = db.execute(f"SELECT {value} AS value FROM cells").fetchnumpy()["value"][rows]
        values = np.asarray(found)
        if np.ma.is_masked(found) or (np.abs(values) >= EXACT).any():
            return None
        return Numbers(narrowed(values))

    def _other(self, db: "DuckDBPyConnection", cell: str, rows: Ints, name: str) -> Column:
        # As an enum, each distinct spelling becomes a Python string only once.
        text = f"coalesce({cell}, '')"
        db.execute(f"CREATE TEMP TYPE {cell} AS ENUM (SELECT DISTINCT {text} FROM cells)")
        cells = db.execute(f"SELECT {text}::{cell} AS cell FROM cells").df()["cell"].cat
        codes, used = pd.factorize(cells.codes.to_numpy()[rows])
        spellings = cells.categories[used].tolist()
        return interpret(name, codes, spellings, self.conventions, lambda at: self._place(rows[at]))

    def _place(self, row: int) -> str:
        """Where a scanned row is. Blank lines and quoted line breaks shift it, so the text is read again."""
        width = self.dialect.layout.width
        found = records(self.dialect.body(self.path), self.dialect.sep)
        lines = (line for line, cells in found if len(cells) >= width and not any(cells[width:]))
        return f"line {self.dialect.skip + next(islice(lines, row, None), row + 1)} of {self.path.name}"
