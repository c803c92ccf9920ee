"""Reading Parquet through pyarrow."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from linkfit.data.arrow import from_arrow, is_text, text_factor
from linkfit.data.columns import Column, Factor
from linkfit.data.files.options import ReadOptions
from linkfit.data.files.table import Piece, tidied_factor
from linkfit.data.threads import map_columns
from linkfit.errors import DataError

# The columns in which pandas and Dask store a nameless index.
_ROW_NAMES = ("__index_level_", "__null_dask_index__")


@dataclass(frozen=True, slots=True)
class Parquet:
    """A Parquet file, with the Arrow fields of its columns."""

    path: Path
    fields: tuple[Any, ...]
    rows_estimate: int
    missing: tuple[str, ...]

    @classmethod
    def open(cls, path: Path, options: ReadOptions) -> "Parquet":
        """Read the schema."""
        with _reading(path) as file:
            fields = tuple(field for field in file.schema_arrow if not field.name.startswith(_ROW_NAMES))
            return cls(path, fields, file.metadata.num_rows, tuple(options.missing or ()))

    @property
    def names(self) -> Sequence[str]:
        """The column names, in order."""
        return [field.name.strip() for field in self.fields]

    def load(self, columns: Sequence[int]) -> Piece:
        """Count the rows and decode some columns, in one pass."""
        fields = [self.fields[at] for at in columns]
        with _reading(self.path, fields) as file:
            return self.rows_estimate, self._decoded(file.read([field.name for field in fields]), fields)

    def batches(self, columns: Sequence[int], size: int) -> Iterator[Piece]:
        """The same, for at most `size` rows at a time."""
        fields = [self.fields[at] for at in columns]
        with _reading(self.path, fields) as file:
            # A reader of all row groups would keep what it had read of each until the end.
            for group in range(file.num_row_groups):
                for batch in file.iter_batches(size, [group], [field.name for field in fields]):
                    yield batch.num_rows, self._decoded(batch, fields)

    def _decoded(self, table: Any, fields: Sequence[Any]) -> list[Column]:
        return map_columns([partial(self._column, field, table[field.name]) for field in fields], table.num_rows)

    def _column(self, field: Any, array: Any) -> Column:
        name = field.name.strip()
        if pa.types.is_nested(field.type):  # Shown as text, so that the rest of the file can still be read.
            text = text_factor(pa.array([None if row is None else str(row) for row in array.to_pylist()], pa.string()))
            return replace(text, doubt=f"Column {name!r} holds {field.type}, not single values. Unnest it.")
        column = text_factor(array) if is_text(field.type) else from_arrow(name, array, field.metadata)
        return tidied_factor(column, self.missing) if isinstance(column, Factor) else column


@contextmanager
def _reading(path: Path, fields: Sequence[Any] = ()) -> Iterator[Any]:
    """Open a file so that the text among some fields stays in the dictionaries that it is stored in."""
    text = [field.name for field in fields if is_text(field.type)]
    try:
        with (
            pa.OSFile(str(path)) as stream,
            pq.ParquetFile(
                stream, read_dictionary=text, pre_buffer=False, buffer_size=2**18, page_checksum_verification=True
            ) as file,
        ):
            yield file
    except (pa.ArrowException, OSError, KeyError, UnicodeError) as error:
        reason = " ".join(str(error).split())
        raise DataError(f"Cannot read {path.name} as Parquet ({reason}). Write it again.") from None
