"""Reading Parquet through pyarrow."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from linkfit.data.arrow import from_arrow, is_text, text_factor
from linkfit.data.columns import Column, Numbers
from linkfit.data.convert import from_pandas
from linkfit.data.files.table import FileTable, Piece, nested
from linkfit.data.threads import map_columns
from linkfit.errors import DataError

# The columns in which pandas and Dask store a nameless index.
_ROW_NAMES = ("__index_level_", "__null_dask_index__")


def open_parquet(path: Path) -> FileTable:
    """Read a file's schema. A named index that pandas stored only as a range is a column too."""
    with _reading(path) as file:
        schema = file.schema_arrow
        rows = file.metadata.num_rows
    leaves = _flat(pa.Table.from_batches([], schema)).schema
    parts: list[Any] = [(field.name, field.type) for field in leaves if not field.name.startswith(_ROW_NAMES)]
    for index in (schema.pandas_metadata or {}).get("index_columns", ()):
        if isinstance(index, dict) and index["name"] and index["name"] not in schema.names:
            labels = range(index["start"], index["stop"], index["step"])
            if len(labels) == rows:  # A tool that filters the rows may leave the old range behind.
                parts.append((str(index["name"]), labels))
    return FileTable(
        [name.strip() for name, _ in parts], partial(_pieces, path, parts), rows, partial(_verbatim, path, parts)
    )


def _pieces(path: Path, parts: Sequence[Any], columns: Sequence[int], size: int | None) -> Iterator[Piece]:
    """Decode some of the `parts`, each of which is a name with its Arrow type or its range."""
    chosen = [parts[at] for at in columns]
    for table, rows in _tables(path, chosen, size):
        yield len(table), map_columns([partial(_column, table, rows, *part) for part in chosen], len(table))


def _verbatim(path: Path, parts: Sequence[Any], columns: Sequence[int], size: int) -> Iterator[list[Any]]:
    chosen = [parts[at] for at in columns]
    for table, rows in _tables(path, chosen, size):
        yield [pa.array(kind[rows]) if isinstance(kind, range) else _plain(table[name]) for name, kind in chosen]


def _plain(array: Any) -> Any:
    """An array out of its dictionary, and with one type for all strings."""
    kind = array.type.value_type if pa.types.is_dictionary(array.type) else array.type
    return array.cast(pa.string() if is_text(kind) and "string" in str(kind) else kind)


def _tables(path: Path, chosen: Sequence[Any], size: int | None) -> Iterator[tuple[Any, slice]]:
    """Some parts as flat tables, each with its place among the file's rows."""
    stored = [name for name, kind in chosen if not isinstance(kind, range)]
    start = 0
    with _reading(path, {name for name, kind in chosen if is_text(kind)}) as file:
        # A reader of all row groups would keep what it had read of each until the end.
        groups = (file.iter_batches(size, [group], stored) for group in range(file.num_row_groups))
        for table in map(pa.table, chain.from_iterable(groups)) if size else [file.read(stored)]:
            yield _flat(table), slice(start, start := start + len(table))


def _column(table: Any, rows: slice, name: str, kind: Any) -> Column:
    if isinstance(kind, range):
        return Numbers(np.array(kind[rows]))
    if pa.types.is_nested(kind) or "json" in str(kind):
        return nested(name, kind, table[name].to_pylist())
    if getattr(kind, "extension_name", "").startswith("pandas."):  # Periods and intervals.
        return from_pandas(name, table[name].to_pandas())
    return text_factor(table[name]) if is_text(kind) else from_arrow(name, table[name])


def _flat(table: Any) -> Any:
    """A table with the members of its structs as columns, under names such as `address.city`."""
    return _flat(table.flatten()) if any(map(pa.types.is_struct, table.schema.types)) else table


@contextmanager
def _reading(path: Path, text: Collection[str] = ()) -> Iterator[Any]:
    """Open a file so that its `text` columns stay in the dictionaries that they are stored in."""
    import pyarrow.parquet as pq

    pa.array(pd.PeriodIndex([], freq="D").array)  # Only then does pandas tell Arrow of its periods and intervals.
    try:
        with pa.OSFile(str(path)) as stream:
            about = pq.read_metadata(stream)
            groups = list(map(about.row_group, range(about.num_row_groups)))
            places = (at for at, column in enumerate(about.schema) if column.path in text)
            # Arrow cannot make a dictionary of text in a DELTA encoding.
            coded = [at for at in places if not any("DELTA" in str(group.column(at).encodings) for group in groups)]
            yield pq.ParquetFile(
                stream,
                metadata=about,
                read_dictionary=coded,
                pre_buffer=False,
                buffer_size=2**18,
                coerce_int96_timestamp_unit="us",  # Nanoseconds end in 2262, and Spark writes 9999-12-31.
                page_checksum_verification=True,
            )
    except (pa.ArrowException, OSError, KeyError, UnicodeError) as error:
        reason = " ".join(str(error).split())
        raise DataError(f"Cannot read {path.name} as Parquet ({reason}). Write it again.") from None
