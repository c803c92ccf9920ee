"""Turn NumPy and pandas arrays into columns."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from linkfit.data.columns import Column, Factor, Flags, Numbers, labelled_factor
from linkfit.errors import DataError

_DAY = np.timedelta64(1, "D")


def from_pandas(name: str, series: "pd.Series[Any]") -> Column:
    """Convert a Series of any dtype, sharing its memory where that is possible."""
    dtype = series.dtype
    if isinstance(dtype, np.dtype):
        return from_numpy(name, np.asarray(series.values))
    if isinstance(dtype, pd.CategoricalDtype):
        categorical: Any = series.array
        return labelled_factor(categorical.codes, categorical.categories.tolist())
    if dtype.kind in "iu" and not series.hasnans:
        return Numbers(series.to_numpy(f"{dtype.kind}8"))
    if dtype.kind in "biuf":
        # Single precision stays so, for `factor` to spell its 0.1 as "0.1".
        single = dtype.kind == "f" and getattr(dtype, "itemsize", 8) == 4
        values = series.to_numpy(np.float32 if single else np.float64, na_value=np.nan)
        return Flags(values) if dtype.kind == "b" else Numbers(values)
    if dtype.kind == "M":
        return from_numpy(name, pd.to_datetime(series, utc=True).to_numpy("datetime64[us]"))
    if dtype.kind == "m":
        return from_numpy(name, pd.to_timedelta(series).to_numpy("timedelta64[us]"))
    if isinstance(dtype, pd.ArrowDtype) and hasattr(dtype.pyarrow_dtype, "index_type"):
        return from_pandas(name, series.array.__arrow_array__().to_pandas())
    if isinstance(dtype, pd.PeriodDtype):
        return from_pandas(name, series.dt.to_timestamp())
    return _from_objects(name, series)


def to_pandas(column: Column) -> Any:
    """A column as an array for a frame."""
    if isinstance(column, Factor):
        return pd.Categorical.from_codes(column.codes, pd.Index(column.levels))
    return column.values.astype(bool) if isinstance(column, Flags) else column.values.copy()


def from_numpy(name: str, values: NDArray[Any]) -> Column:
    """Convert a one-dimensional array, sharing its memory where that is possible."""
    if values.ndim != 1:
        raise _nested(name)
    match values.dtype.kind:
        case "i" | "u" | "f":
            return Numbers(values)
        case "b":
            return Flags(values)
        case "M":
            return Numbers((values - np.datetime64(0, "D")) / _DAY)
        case "m":
            return Numbers(values / _DAY)
        case "O" | "U" | "T":
            return _from_objects(name, values if values.dtype.kind == "O" else values.astype(object))
        case "S":
            return _from_objects(name, np.char.decode(values, errors="replace"))
    raise DataError(f"Column {name!r} has type {values.dtype}. Convert it to numbers, text, booleans or dates.")


def _nested(name: str) -> DataError:
    return DataError(f"Column {name!r} holds lists or the like. Give it one value in each row.")


def _from_objects(name: str, values: "NDArray[Any] | pd.Series[Any]") -> Column:
    """Judge Python objects by their distinct values, so that no loop runs over the rows."""
    try:
        codes, distinct = pd.factorize(values)
    except (TypeError, NotImplementedError):
        raise _nested(name) from None
    objects = np.asarray(distinct, dtype=object)
    match pd.api.types.infer_dtype(objects):
        case "boolean":
            return Flags(np.append(objects.astype(np.float64), np.nan)[codes])
        case "integer" | "floating" | "mixed-integer-float" | "decimal" | "empty":
            try:
                numbers = objects.astype(np.float64)
            except OverflowError:
                raise DataError(f"Column {name!r} has an integer beyond the range of floats. Rescale it.") from None
        case "date" | "datetime" | "datetime64":
            numbers = (pd.to_datetime(objects, utc=True).to_numpy("datetime64[us]") - np.datetime64(0, "D")) / _DAY
        case "timedelta" | "timedelta64":
            numbers = pd.to_timedelta(objects).to_numpy() / _DAY
        case _:
            return labelled_factor(codes, objects, is_text=True)
    return Numbers(np.append(numbers, np.nan)[codes])
