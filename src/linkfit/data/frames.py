"""Snapshots of the tables that live in memory: pandas frames, dicts, polars frames and Arrow tables."""

from collections.abc import Mapping, Sequence
from functools import lru_cache, partial
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from linkfit.arrays import Ints
from linkfit.data.columns import Column, label
from linkfit.data.convert import from_numpy, from_pandas, index_values
from linkfit.data.threads import map_columns
from linkfit.errors import DataError

_MANY_COLUMNS = 500
_numbers = lru_cache(maxsize=16)(pd.RangeIndex)


class PandasSource:
    """A pandas frame. Copy-on-write keeps the caller's later edits from reaching a shallow copy."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self._frame = frame.copy(deep=False)
        self.names = [key if type(key) is str else label(key) for key in index_values(frame.columns)]
        self.labels = self._frame.index
        self.attrs = self._frame.attrs
        self._places = {name: at for at, name in enumerate(self.names)}
        # Finding a column by a text label takes longer than decoding a short one.
        self._frame.columns = _numbers(len(self.names))

    def fetch(self, names: Sequence[str]) -> list[Column]:
        """Decode some columns."""
        found = self._floats(names) if len(names) > _MANY_COLUMNS > len(self.labels) / 10 else {}
        rest = [name for name in names if name not in found]
        jobs = [partial(from_pandas, name, self._frame[self._places[name]]) for name in rest]
        found.update(zip(rest, map_columns(jobs, len(self.labels)), strict=True))
        return [found[name] for name in names]

    def _floats(self, names: Sequence[str]) -> dict[str, Column]:
        """The columns of floats among some, all at once. pandas is slower to hand out a short one than to copy it."""
        is_float = (self._frame.dtypes == "float64").tolist()
        chosen = {place: name for name in names if is_float[place := self._places[name]]}
        places = np.sort(np.fromiter(chosen, dtype=np.intp))
        # The first and last columns go apart, as a response that was added there would force a copy of all.
        ends = [1, len(places) - 1]
        runs = np.split(places, np.union1d(np.flatnonzero(np.diff(places) > 1) + 1, ends))
        found: dict[str, Column] = {}
        for run in filter(len, runs if len(places) > 2 else []):
            values = self._frame.iloc[:, run[0] : run[-1] + 1].to_numpy(float).T
            found |= {chosen[at]: from_numpy(chosen[at], row) for at, row in zip(run.tolist(), values, strict=True)}
        return found

    def values(self, name: str, rows: Ints) -> pd.Index:
        """Some values of a column, in the frame's own type."""
        values: pd.Index = pd.Index(self._frame[self._places[name]].array.take(rows))
        return values


class ArrowSource:
    """An Arrow table, whose columns cannot be changed in place."""

    def __init__(self, table: Any) -> None:
        self._table = table
        self.names: list[str] = table.column_names
        self.labels = pd.RangeIndex(table.num_rows)

    def fetch(self, names: Sequence[str]) -> list[Column]:
        """Decode some columns."""
        from linkfit.data.arrow import from_table

        return from_table(self._table.select(list(map(self.names.index, names))))


class PolarsSource:
    """A polars frame. A clone shares its columns, and the caller's later edits do not reach it."""

    def __init__(self, frame: Any) -> None:
        self._frame = frame.clone()
        self.names: list[str] = frame.columns
        self.labels = pd.RangeIndex(frame.height)

    def fetch(self, names: Sequence[str]) -> list[Column]:
        """Decode some columns."""
        columns = [self._frame.get_column(name) for name in dict.fromkeys(names)]
        return ArrowSource(polars_to_arrow(type(self._frame)(columns))).fetch(names) if names else []


def polars_to_arrow(frame: Any) -> Any:
    """A polars frame as an Arrow table."""
    import polars as pl
    import pyarrow as pa

    if objects := [name for name, dtype in frame.schema.items() if dtype == pl.Object]:
        raise DataError(f"Column {objects[0]!r} holds Python objects. Convert it to numbers, text, booleans or dates.")
    # Arrow has no integers of 128 bits, and a Categorical is known there by the width of its default codes.
    wide = {name: pl.Float64 for name, dtype in frame.schema.items() if "Int128" in str(dtype)}
    coded = {name: pl.Categorical() for name, dtype in frame.schema.items() if isinstance(dtype, pl.Categorical)}
    return pa.table(frame.cast(wide | coded))


def dict_source(columns: Mapping[Any, Any]) -> PandasSource:
    """Copy a dict of arrays. A single value stands for every row."""
    filled = {name: _flat(values) for name, values in columns.items()}
    lengths = {name: len(values) for name, values in filled.items() if pd.api.types.is_list_like(values)}
    if len(set(lengths.values())) > 1:
        short = min(lengths, key=lengths.__getitem__)
        long = max(lengths, key=lengths.__getitem__)
        raise DataError(
            f"Column {short!r} has {lengths[short]:,} values and {long!r} has {lengths[long]:,}. "
            "Give every column the same length."
        )
    indexes = {name: values.index for name, values in filled.items() if isinstance(values, pd.Series)}
    for (name, index), (other, labels) in pairwise(indexes.items()):
        if not index.equals(labels) and not index.isin(labels).all():
            raise DataError(
                f"The Series {name!r} and {other!r} have different labels. Pass their .to_numpy() to go by position."
            )
    try:
        return PandasSource(pd.DataFrame(filled, index=None if lengths else pd.RangeIndex(1), copy=True))
    except (ValueError, TypeError) as error:
        raise DataError(f"The dict is not a table ({error}). Give a flat list or array for each column.") from None


def _flat(values: Any) -> Any:
    """Values that a frame will hold as one column. A matrix becomes its rows, and is refused only if it is used."""
    if isinstance(values, np.ma.MaskedArray):
        return values.tolist()
    return list(values) if isinstance(values, np.ndarray) and values.ndim > 1 else values
