"""Reading Parquet through DuckDB."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from linkfit.data.columns import Column, Flags, Numbers
from linkfit.data.files.database import path_literal, session
from linkfit.data.files.options import ReadOptions
from linkfit.data.files.table import Dates, Durations, distinct, text_column
from linkfit.errors import DataError, DataWarning, warn

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_INTEGERS = ("TINYINT", "SMALLINT", "INTEGER", "BIGINT", "UTINYINT", "USMALLINT", "UINTEGER", "UBIGINT")
_TEXT = ("VARCHAR", "UUID", "BLOB")
# For the start of each other DuckDB type: the kind of column, and the SQL of its values.
_NUMERIC: dict[tuple[str, ...], tuple[type[Numbers], str]] = {
    ("BOOLEAN",): (Flags, "{}::DOUBLE"),
    _INTEGERS: (Numbers, "{}"),
    ("FLOAT", "DOUBLE", "DECIMAL", '"NULL"'): (Numbers, "{}::DOUBLE"),
    ("DATE", "TIMESTAMP"): (Dates, "epoch_us({}) / 86400e6"),
    ("TIME", "INTERVAL"): (Durations, "epoch({}) / 86400"),
}


@dataclass(frozen=True, slots=True)
class Field:
    """A column: its name, its place from 1, its DuckDB type and the type that pandas noted, if any."""

    name: str
    place: int
    stored: str
    noted: str

    def decoding(self) -> tuple[type[Numbers] | None, str]:
        """The kind of column (None for text), and the SQL of its values."""
        column = f"#{self.place}"
        if self.noted.startswith("timedelta64"):  # Parquet stores durations as bare integers.
            return Durations, f"{column} / {np.timedelta64(1, 'D') / np.ones((), self.noted)}"
        for starts, (kind, sql) in _NUMERIC.items():
            if self.stored.startswith(starts) and not self.stored.endswith("]"):
                return kind, sql.format(column)
        return None, f"coalesce({column}::VARCHAR, '')"


@dataclass(frozen=True, slots=True)
class Parquet:
    """A Parquet file and its schema."""

    path: Path
    fields: tuple[Field, ...]
    missing: tuple[str, ...]

    @classmethod
    def open(cls, path: Path, options: ReadOptions) -> "Parquet":
        """Read the schema."""
        with _reading(path) as db:
            schema = db.execute(f"DESCRIBE FROM {_reader_sql(path)}").fetchall()
            notes = db.execute(
                f"SELECT value FROM parquet_kv_metadata({path_literal(path)}) WHERE key = 'pandas'"
            ).fetchone()
        noted = {each["name"]: _noted(each) for each in json.loads(notes[0])["columns"]} if notes else {}
        fields = (
            Field(name.strip(), place, stored, noted.get(name, ""))
            for place, (name, stored, *_) in enumerate(schema, 1)
            if not name.startswith("__index_level_")  # The row names of pandas.
        )
        return cls(path, tuple(fields), tuple(options.missing or ()))

    @property
    def names(self) -> Sequence[str]:
        """The column names, in order."""
        return [field.name for field in self.fields]

    def load(self, columns: Sequence[int]) -> tuple[int, list[Column]]:
        """Count the rows and decode some columns, in one pass."""
        selected = ", ".join(["true AS present", *(f"{self.fields[at].decoding()[1]} AS c{at}" for at in columns)])
        with _reading(self.path) as db:
            found = db.execute(f"SELECT {selected} FROM {_reader_sql(self.path)}").fetchnumpy()
        return len(found["present"]), [self._column(self.fields[at], found[f"c{at}"]) for at in columns]

    def _column(self, field: Field, values: Any) -> Column:
        if kind := field.decoding()[0]:
            return kind(values.astype(float).filled(np.nan) if np.ma.is_masked(values) else np.asarray(values))
        text = text_column(*distinct(values), self.missing)
        if field.noted == "ordered":
            advice = f"Give it with factor({field.name}, levels=), or pass the result of pandas.read_parquet."
            warn(DataWarning(f"The order of the levels of {field.name!r} is not read from Parquet. {advice}"))
        if field.stored in _TEXT:
            return text
        return replace(text, doubt=f"Column {field.name!r} holds {field.stored}, not single values. Unnest it.")


def _noted(column: dict[str, Any]) -> str:
    return "ordered" if (column.get("metadata") or {}).get("ordered") else str(column.get("numpy_type"))


def _reader_sql(path: Path) -> str:
    return f"read_parquet({path_literal(path)}, hive_partitioning = false)"


@contextmanager
def _reading(path: Path) -> Iterator["DuckDBPyConnection"]:
    import duckdb

    try:
        with session() as db:
            yield db
    except duckdb.Error as error:
        reason = str(error).splitlines()[0]
        raise DataError(f"Cannot read {path.name} as Parquet ({reason}). Write it again.") from None
