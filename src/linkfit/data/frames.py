"""Snapshots of the tables that live in memory: pandas frames, dicts, and whatever narwhals reads."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from linkfit.data.columns import Column, Flags, Numbers, label, labelled_factor
from linkfit.data.convert import from_numpy, from_pandas
from linkfit.errors import DataError

if TYPE_CHECKING:
    import narwhals as nw


class PandasSource:
    """A pandas frame. Copy-on-write keeps the caller's later edits from reaching a shallow copy."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self._frame = frame.copy(deep=False)
        keys = frame.columns.tolist()
        self.names = [key if type(key) is str else label(key) for key in keys]
        self.labels = self._frame.index
        self._keys = dict(zip(self.names, keys, strict=True))

    def fetch(self, names: Sequence[str]) -> list[Column]:
        """Decode some columns."""
        return [from_pandas(name, self._frame[self._keys[name]]) for name in names]


@dataclass(frozen=True)
class ArrowSource:
    """A polars frame or an Arrow table, whose columns cannot be changed in place."""

    frame: "nw.DataFrame[Any]"

    @property
    def names(self) -> Sequence[str]:
        """The column names."""
        return self.frame.columns

    @property
    def labels(self) -> pd.Index:
        """Positions from 0."""
        return pd.RangeIndex(len(self.frame))

    def fetch(self, names: Sequence[str]) -> list[Column]:
        """Decode some columns."""
        return [_from_narwhals(name, self.frame[name]) for name in names]


def dict_source(columns: Mapping[Any, Any]) -> PandasSource:
    """Copy a dict of arrays. A single value stands for every row."""
    filled = {
        name: values.tolist() if isinstance(values, np.ma.MaskedArray) else values for name, values in columns.items()
    }
    lengths = {name: len(values) for name, values in filled.items() if pd.api.types.is_list_like(values)}
    if len(set(lengths.values())) > 1:
        short, long = min(lengths, key=lengths.__getitem__), max(lengths, key=lengths.__getitem__)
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


def arrow_source(table: object) -> ArrowSource | None:
    """Wrap a table that narwhals knows, or return None."""
    import narwhals as nw

    try:
        frame = nw.from_native(table, eager_only=True, pass_through=True)
    except nw.exceptions.DuplicateError as error:
        raise DataError(f"The table has columns of the same name. Rename all but one of them. {error}") from None
    return ArrowSource(frame.clone()) if isinstance(frame, nw.DataFrame) else None


def _from_narwhals(name: str, series: "nw.Series[Any]") -> Column:
    import narwhals as nw

    dtype = series.dtype
    if dtype == nw.Boolean:
        return Flags(series.cast(nw.Float64).to_numpy())
    if dtype.is_decimal() or dtype == nw.Int128:
        return Numbers(series.cast(nw.Float64).to_numpy())
    if dtype not in (nw.String, nw.Categorical, nw.Enum):
        return from_numpy(name, series.to_numpy())
    if dtype == nw.Categorical and series.implementation.is_pyarrow():
        return from_pandas(name, series.to_native().to_pandas())
    text = series.cast(nw.String)
    # The order of a polars Categorical is an accident of the process, unlike an Enum's or an Arrow dictionary's.
    levels = list(dtype.categories) if isinstance(dtype, nw.Enum) else sorted(text.unique().drop_nulls().to_list())
    if not levels:
        return Numbers(np.full(len(series), np.nan))
    codes = text.replace_strict(levels, list(range(len(levels))), default=-1, return_dtype=nw.Int32)
    return labelled_factor(codes.fill_null(-1).to_numpy(), levels, is_text=dtype == nw.String)
