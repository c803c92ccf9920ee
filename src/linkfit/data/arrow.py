"""Turn Arrow arrays into columns, whichever library or file they come from, and back."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import types

from linkfit.data.columns import NO_ZONE, Column, Dates, Durations, Factor, Flags, Numbers, days, stored_factor
from linkfit.data.convert import as_times, to_pandas
from linkfit.data.threads import map_columns
from linkfit.errors import DataError

_INTERVAL = np.dtype([("months", "i4"), ("days", "i4"), ("nanoseconds", "i8")])


def from_table(table: Any) -> list[Column]:
    """Convert every column of a table or a record batch."""
    jobs = [partial(from_arrow, name, array) for name, array in zip(table.schema.names, table.columns, strict=True)]
    return map_columns(jobs, table.num_rows)


def from_arrow(name: str, array: Any) -> Column:
    """Convert an array, chunked or not, sharing its memory where that is possible."""
    kind = array.type
    if is_text(kind):
        return text_factor(array)
    if types.is_dictionary(kind):
        return _categorical(array)
    if types.is_integer(kind) or types.is_floating(kind):
        return Numbers(array.to_numpy(zero_copy_only=False))
    if types.is_boolean(kind):
        return Flags(array.cast(pa.float64()).to_numpy(zero_copy_only=False))
    if types.is_decimal(kind) or types.is_null(kind):
        # By way of text, since the direct cast does not give the nearest double.
        return Numbers(array.cast(pa.string()).cast(pa.float64()).to_numpy(zero_copy_only=False))
    if types.is_temporal(kind):
        return _temporal(_whole(array))
    if isinstance(kind, pa.BaseExtensionType) and kind.extension_name == "arrow.uuid":
        return text_factor(pa.array([value and str(value) for value in array.to_pylist()], pa.string()))
    raise DataError(
        f"Column {name!r} holds {'lists or the like' if types.is_nested(kind) else kind}. "
        "Give it one number, text, boolean or date in each row."
    )


def to_arrow(column: Column) -> Any:
    """A column as an array of text, numbers, booleans, dates or times."""
    if isinstance(column, Factor):
        return pa.array(column.levels, pa.string()).take(pa.array(column.codes, mask=column.codes < 0))
    if not isinstance(column, Dates | Durations):
        return pa.array(to_pandas(column), from_pandas=True)
    times = pa.array(as_times(column))
    is_daily = isinstance(column, Dates) and not column.zone and not np.nansum(column.values % 1)
    return times.cast(pa.date32()) if is_daily else times


def is_text(kind: Any) -> bool:
    """Whether an Arrow type is one of those for strings or bytes."""
    return str(kind).removeprefix("large_").removesuffix("_view") in ("string", "binary")


def text_factor(array: Any) -> Factor:
    """Convert text, which may already be encoded as a dictionary."""
    codes, values = encoded(array)
    return stored_factor(codes, values, is_text=True)


def encoded(array: Any) -> tuple[Any, list[Any]]:
    """A code for each row, or -1 for a null, and the values that the codes point to."""
    array = _whole(array if types.is_dictionary(array.type) else array.dictionary_encode())
    codes = array.indices.cast(pa.int32())
    values = [each.decode(errors="replace") if type(each) is bytes else each for each in array.dictionary.to_pylist()]
    return (codes.fill_null(-1) if codes.null_count else codes).to_numpy(), values


def _whole(array: Any) -> Any:
    if not isinstance(array, pa.ChunkedArray):
        return array
    if array.num_chunks > 1:
        return array.combine_chunks()
    return array.chunk(0) if array.num_chunks else pa.nulls(0, array.type)


def _categorical(array: Any) -> Factor:
    codes, values = encoded(array)
    factor = stored_factor(
        codes, ["" if value is None else value for value in values], is_unordered=not array.type.ordered
    )
    if None in values:
        factor = factor.recoded([level for level in factor.levels if level])
    # This is the type of a polars Categorical, whose stored order is an accident of the process.
    if array.type.index_type == pa.uint32() and not array.type.ordered:
        return replace(factor.recoded(sorted(factor.levels)), is_sorted=True)
    return factor


def _temporal(array: Any) -> Numbers:
    kind = array.type
    if types.is_interval(kind):  # A month is 30 days, as in SQL.
        parts = np.frombuffer(array.buffers()[1], _INTERVAL, len(array), array.offset * _INTERVAL.itemsize)
        length = parts["months"] * 30.0 + parts["days"] + parts["nanoseconds"] / 86_400e9
        return Durations(np.where(array.is_null(), np.nan, length))
    if types.is_time(kind):
        array = array.cast(pa.time64("ns")).view(pa.duration("ns"))
    return days(array.to_numpy(zero_copy_only=False), getattr(kind, "tz", None) or NO_ZONE)
