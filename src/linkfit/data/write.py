"""Write files whole or not at all, and keep the users' text as text in them."""

import os
import re
import secrets
import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from linkfit.data.source import batch_rows
from linkfit.errors import DataError
from linkfit.parallel.threads import ordered_map

PathLike = str | os.PathLike[str]
_MOST_SHEET_ROWS = 1_048_575
_FORMULA = re.compile(r"^(?=[=@\t\r]|[-+](?![\d.]+$).)")
_SEPARATORS = {".csv": ",", ".tsv": "\t", ".txt": "\t"}


def checked_path(path: object) -> str:
    """A user's path as text. An empty one would silently mean the current folder."""
    text = os.fspath(path) if isinstance(path, str | os.PathLike) else None
    if not (isinstance(text, str) and text and "\0" not in text):
        given = repr(path) if isinstance(path, str | None) else f"a {type(path).__name__}"
        raise DataError(f"Give the path of a file, not {given}.")
    return text


@contextmanager
def atomically(path: PathLike) -> Iterator[Path]:
    """Give a fresh file to fill, which takes the place of `path` only if all goes well."""
    target = Path(checked_path(path)).expanduser().resolve()
    draft = target.with_name(f".{secrets.token_hex(6)}{target.suffix}")
    try:
        if target.exists() and not target.is_file():
            raise DataError(f"{target} is not a plain file. Give the name of a file to write.")
        draft.touch(target.stat().st_mode & 0o777 if target.exists() else 0o666, exist_ok=False)
        yield draft
        draft.replace(target)
    except OSError as error:
        raise DataError(f"Cannot write {target}: {error.strerror or error}.") from None
    finally:
        if draft.parent.is_dir():
            draft.unlink(missing_ok=True)


def write_text(path: PathLike, text: str) -> None:
    """Write text as UTF-8."""
    with atomically(path) as draft:
        draft.write_text(text, encoding="utf-8", newline="")


def csv_pieces(frames: Iterable[pd.DataFrame], sep: str = ",", verbatim: Collection[str] = ()) -> Iterator[bytes]:
    """Frames that have the same columns as CSV in UTF-8, under one header and without their index.

    Text that a spreadsheet would run gets a leading apostrophe, except in the `verbatim` columns.
    """
    for at, frame in enumerate(frames):
        if not at:
            yield _lines(pd.DataFrame([frame.columns], dtype="str"), sep)
        size = batch_rows(frame.shape[1])
        parts = [frame.iloc[start : start + size] for start in range(0, len(frame) if frame.shape[1] else 0, size)]
        yield from ordered_map(partial(_lines, sep=sep, verbatim=verbatim), parts)


def print_csv(frames: Iterable[pd.DataFrame], verbatim: Collection[str] = ()) -> None:
    """Write CSV to standard output. It is UTF-8 as in a file, since the system's code page may lack its letters."""
    sys.stdout.flush()
    sys.stdout.buffer.writelines(csv_pieces(frames, verbatim=verbatim))


def write_batches(frames: Iterable[pd.DataFrame], path: PathLike, verbatim: Collection[str] = ()) -> None:
    """Write frames that have the same columns as one file. Only for .xlsx is more than one held at a time."""
    suffix = Path(checked_path(path)).suffix.lower()
    if suffix not in (*_SEPARATORS, ".parquet", ".xlsx"):
        raise DataError(f"Cannot write {path}. Name a .csv, .tsv, .parquet or .xlsx file.")
    with atomically(path) as draft:
        if suffix == ".parquet":
            _write_parquet(iter(frames), draft, path)
        elif suffix == ".xlsx":
            _write_xlsx(frames, draft, path)
        else:
            with draft.open("wb") as file:
                file.writelines(csv_pieces(frames, _SEPARATORS[suffix], verbatim))


def write_table(frame: pd.DataFrame, path: PathLike) -> None:
    """Write a frame, without its index, as .csv, .tsv, .parquet or .xlsx."""
    write_batches([frame], path)


def write_worksheet(writer: "pd.ExcelWriter[Any]", name: str, frame: pd.DataFrame) -> None:
    """Add a frame to a workbook, without its index. Text such as =A1 or a URL stays text."""
    sheet = writer.book.add_worksheet(name)
    # XlsxWriter's option against formulas lets an array formula such as {=A1} through.
    sheet.add_write_handler(str, lambda _, *cell: sheet.write_string(*cell) if cell[2] else None)
    frame.to_excel(writer, sheet_name=name, index=False, freeze_panes=(1, 0))
    sheet.autofit()


def _write_xlsx(frames: Iterable[pd.DataFrame], draft: Path, path: PathLike) -> None:
    held = []
    rows = 0
    for frame in frames:
        if (rows := rows + len(frame)) > _MOST_SHEET_ROWS:
            raise DataError(f"Cannot write {path}: a worksheet holds {_MOST_SHEET_ROWS:,} rows. Use .csv or .parquet.")
        held.append(frame)
    with pd.ExcelWriter(draft, engine="xlsxwriter") as writer:
        write_worksheet(writer, "Sheet1", pd.concat(held) if held else pd.DataFrame())


def _lines(frame: pd.DataFrame, sep: str, verbatim: Collection[str] = ()) -> bytes:
    from pyarrow import csv

    columns = [(_verbatim_cells if name in verbatim else _cells)(column) for name, column in frame.items()]
    # Arrow quotes all text or none.
    texts = (cells for cells in columns if cells.type == pa.string())
    needs_quotes = any(pc.any(pc.match_substring_regex(cells, f'["\r\n{sep}]')).as_py() for cells in texts)
    if len(columns) == 1 and columns[0].null_count:  # A lone empty cell is quoted, or its row would be a blank line.
        columns = [columns[0].cast(pa.string()).fill_null("")]
        needs_quotes = True
    sink = pa.BufferOutputStream()
    options = csv.WriteOptions(include_header=False, delimiter=sep, quoting_style="needed" if needs_quotes else "none")
    csv.write_csv(pa.table(columns, list(map(str, range(len(columns))))), sink, options)
    return bytes(sink.getvalue())


def _cells(column: "pd.Series[Any]") -> Any:
    """A column as Arrow numbers, or else as text."""
    if column.dtype.kind in "iuf":
        return pa.array(column)
    if column.dtype.kind in "mMO" and not isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype("str")
    codes, values = pd.factorize(column)
    texts = pa.array([_FORMULA.sub("'", str(value)) for value in values], pa.string())
    return texts.take(pa.array(codes, mask=codes < 0))


def _verbatim_cells(column: "pd.Series[Any]") -> Any:
    """A column as Arrow numbers or text, with each value's own spelling."""
    cells = pa.array(column)
    if column.dtype.kind == "f":
        # An id that is stored as a double must not get an exponent.
        with suppress(pa.ArrowInvalid):
            return cells.cast(pa.int64())
    if column.dtype.kind in "iuf" or cells.type == pa.string():
        return cells
    return pa.array([None if value is None else str(value) for value in cells.to_pylist()], pa.string())


def _write_parquet(frames: Iterator[pd.DataFrame], draft: Path, path: PathLike) -> None:
    import pyarrow.parquet as pq

    tables = (pa.Table.from_pandas(frame, preserve_index=False) for frame in frames)
    try:
        first = next(tables, pa.table({}))
        # A later frame may have more levels than the first one's codes can count.
        schema = pa.schema(
            field.with_type(pa.dictionary(pa.int32(), field.type.value_type, field.type.ordered))
            if pa.types.is_dictionary(field.type)
            else field
            for field in first.schema
        )
        with pq.ParquetWriter(draft, schema) as writer:
            for table in chain([first], tables):
                writer.write_table(table.cast(schema))
    except pa.ArrowException as error:
        raise DataError(f"Cannot write {path}: each column must be of one type throughout. {error}") from None
