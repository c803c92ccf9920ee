"""Turn NumPy and pandas arrays into columns."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from linkfit.data.columns import Column, Dates, Factor, Flags, Numbers, days, labelled_factor
from linkfit.errors import DataError


def from_pandas(name: str, series: "pd.Series[Any]") -> Column:
    """Convert a Series of any dtype, sharing its memory where that is possible."""
    dtype = series.dtype
    if isinstance(dtype, np.dtype):
        return from_numpy(name, np.asarray(series.values))
    if isinstance(dtype, pd.CategoricalDtype):
        categorical: Any = series.array
        return labelled_factor(categorical.codes, categorical.categories.tolist())
    if isinstance(array := series.array, pd.arrays.ArrowExtensionArray):
        from linkfit.data.arrow import from_arrow

        return from_arrow(name, array.__arrow_array__())
    if dtype.kind in "iu" and not series.hasnans:
        return Numbers(series.to_numpy(f"{dtype.kind}8"))
    if dtype.kind in "biuf":
        # Single precision stays so, for `factor` to spell its 0.1 as "0.1".
        single = dtype.kind == "f" and getattr(dtype, "itemsize", 8) == 4
        values = series.to_numpy(np.float32 if single else np.float64, na_value=np.nan)
        return Flags(values) if dtype.kind == "b" else Numbers(values)
    if dtype.kind == "M":
        return days(_utc(series))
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
        case "M" | "m":
            return days(values)
        case "O" | "U" | "T":
            return _from_objects(name, values if values.dtype.kind == "O" else values.astype(object))
        case "S":
            return _from_objects(name, np.char.decode(values, errors="replace"))
    raise DataError(f"Column {name!r} has type {values.dtype}. Convert it to numbers, text, booleans or dates.")


def iso_dates(name: str, column: Factor) -> Numbers:
    """Read text such as "2024-01-31" or "2024-01-31T12:00+01:00", given for a column that is known to be dates."""
    times = _utc(np.array(column.levels, dtype=object), format="ISO8601", errors="coerce")
    if (wrong := np.isnat(times) & (column.counts() > 0)).any():
        raise DataError(
            f"Column {name!r} holds dates, but has {column.levels[wrong.argmax()]!r}. Write it as 2024-01-31."
        )
    return Dates(np.append(days(times).values, np.nan)[column.codes])


def _utc(times: Any, **how: Any) -> NDArray[Any]:
    return np.asarray(pd.to_datetime(times, utc=True, **how).to_numpy("datetime64[us]"))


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
            return days(np.append(_utc(objects), np.datetime64("NaT", "us"))[codes])
        case "timedelta" | "timedelta64":
            return days(np.append(pd.to_timedelta(objects).to_numpy(), np.timedelta64("NaT", "us"))[codes])
        case _:
            return labelled_factor(codes, objects, is_text=True)
    return Numbers(np.append(numbers, np.nan)[codes])
