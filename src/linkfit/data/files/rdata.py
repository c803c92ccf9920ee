"""Reading a data frame that R saved, through the rdata package. Nothing in the file is run."""

import warnings
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from linkfit.data.arrow import to_arrow
from linkfit.data.columns import NO_ZONE, Column, Dates, Durations, Factor, Numbers
from linkfit.data.convert import from_pandas
from linkfit.data.files.labelled import labelled
from linkfit.data.files.options import ReadOptions
from linkfit.data.files.table import FileTable, Piece, best_table, count_wanted, nested, table_named
from linkfit.errors import DataError

_IN_A_DAY = {"secs": 86_400, "mins": 1440, "hours": 24, "days": 1, "weeks": 1 / 7}
_CLASSES = ("data.frame", "factor", "Date", "POSIXct", "difftime", "integer64", "haven_labelled", "labelled")


def open_rdata(path: Path, options: ReadOptions, wanted: Collection[str]) -> FileTable:
    """Read a file's one frame, or the one in a workspace that holds most of the wanted names."""
    try:
        with warnings.catch_warnings(action="ignore"):  # rdata remarks on every other class, such as a tibble's.
            frames = dict(_frames(path, options.encoding))
    except ImportError:
        raise DataError(f'{path.name} is an R file. Install the extra that reads it: pip install ".[r]".') from None
    except Exception as error:  # A damaged file can raise anything in its parser.
        advice = "Save the frame with saveRDS(), or unpack the file if it is text that xz compressed"
        raise DataError(f"Cannot read {path.name} as an R file ({error!r}). {advice}.") from None
    if not frames:
        raise DataError(f"{path.name} holds no data frame. In R, save as.data.frame() of the object.")
    offered = [table_named(options.sheet, list(frames), path.name)] if options.sheet else frames
    name = best_table({name: count_wanted(list(frames[name][0]), wanted) for name in offered}, "frame", path.name)
    vectors, attributes = frames[name]
    if not vectors or len(vectors) < len(attributes["names"]):
        raise DataError(f"{path.name} needs columns with different names. In R, see make.unique().")
    labels = attributes["row.names"]
    rows = abs(int(labels[1])) if np.ma.is_masked(labels) else len(labels)  # Plain row numbers are NA and a count.
    named = [(str(key).strip(), vector) for key, vector in vectors.items()]
    return FileTable(
        [key for key, _ in named],
        partial(_pieces, named, rows, options),
        verbatim=partial(_verbatim, named, rows, options),
    )


def _pieces(
    vectors: Sequence[tuple[str, Any]], rows: int, options: ReadOptions, columns: Sequence[int], size: int | None
) -> Iterator[Piece]:
    yield rows, [_column(*vectors[at], rows, options) for at in columns]


def _verbatim(
    vectors: Sequence[tuple[str, Any]], rows: int, options: ReadOptions, columns: Sequence[int], size: int
) -> Iterator[list[Any]]:
    yield [_stored(*vectors[at], rows, options) for at in columns]


def _stored(name: str, vector: Any, rows: int, options: ReadOptions) -> Any:
    """A vector as an Arrow array. Decoding would trim its text, and round its long integers if one is missing."""
    values, attributes = vector if isinstance(vector, tuple) else (vector, {})
    if "integer64" in attributes.get("class", ()):
        whole = np.ma.getdata(values).view(np.int64)
        return pa.array(whole, mask=whole == np.iinfo(np.int64).min)
    if not attributes and isinstance(values, np.ndarray) and values.dtype.kind in "UO" and values.shape == (rows,):
        return pa.array(values.tolist(), pa.string(), from_pandas=True)
    return to_arrow(_column(name, vector, rows, options))


def _frames(path: Path, encoding: str | None) -> Iterator[tuple[str, Any]]:
    """Each data frame by name. An object of one of the `_CLASSES` is a pair of its values and its attributes."""
    import rdata

    parsed = rdata.parser.parse_file(path)
    constructors: Any = dict.fromkeys(_CLASSES, lambda values, attributes: (values, attributes))
    convert = rdata.conversion.SimpleConverter(constructors, default_encoding=encoding or parsed.extra.encoding).convert
    objects = {path.stem: parsed.object}
    node = parsed.object
    while node.tag:  # A workspace is a linked list, in which rdata cannot convert every function and model.
        objects[str(convert(node.tag))], node = node.value
    for name, each in objects.items():
        if each.info.type.name == "VEC" and "row.names" in rdata.conversion.convert_attrs(each, convert):
            yield name, convert(each)


def _column(name: str, vector: Any, rows: int, options: ReadOptions) -> Column:
    values, attributes = vector if isinstance(vector, tuple) else (vector, {})
    classes = set(attributes.get("class", ()))
    if isinstance(values, list | dict) or np.size(values) != rows:
        return nested(name, "a list or a matrix", ["..."] * rows)
    masked: Any = np.ma.asarray(values).ravel()
    if "factor" in classes:
        return Factor(masked.filled(0) - 1, tuple("NA" if each is None else str(each) for each in attributes["levels"]))
    if "integer64" in classes:
        masked = np.ma.masked_equal(masked.data.view(np.int64), np.iinfo(np.int64).min)
    # R's NA is a NaN that signals in arithmetic. The others are SPSS's missing codes, as haven keeps them.
    masked = np.ma.masked_where(pd.isna(masked.data) | np.isin(masked, attributes.get("na_values", ())), masked)
    masked = np.ma.masked_inside(masked, *attributes["na_range"]) if "na_range" in attributes else masked
    column = from_pandas(name, pd.Series(masked))
    if isinstance(column, Numbers) and classes & {"Date", "POSIXct", "difftime"}:
        (unit,) = attributes.get("units", ["days" if "Date" in classes else "secs"])
        days = column.floats() / _IN_A_DAY[unit]
        return Durations(days) if "difftime" in classes else Dates(days, NO_ZONE if "Date" in classes else "UTC")
    # rdata gives the names of a numeric vector only.
    labels = attributes["labels"].to_series() if hasattr(attributes.get("labels"), "to_series") else {}
    return labelled(name, column, {value: label for label, value in labels.items()}, options)
