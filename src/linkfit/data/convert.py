"""Turn NumPy and pandas arrays into columns."""

import re
from collections.abc import Sequence
from datetime import tzinfo
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from linkfit.arrays import Floats
from linkfit.data.columns import (
    NO_ZONE,
    Column,
    Dates,
    Durations,
    Factor,
    Flags,
    Numbers,
    days,
    has_finer,
    labelled_factor,
    stored_factor,
)
from linkfit.errors import DataError

NANOSECONDS = r"\.\d{6}0*[1-9]"
_OFFSET = re.compile(r"\d[T ]\d.*[-+Z]")


def from_pandas(name: str, series: "pd.Series[Any]") -> Column:
    """Convert a Series of any dtype, sharing its memory where that is possible."""
    dtype = series.dtype
    if isinstance(dtype, np.dtype):
        return from_numpy(name, np.asarray(series.values))
    if isinstance(dtype, pd.CategoricalDtype):
        categorical: Any = series.array
        return stored_factor(categorical.codes, index_values(categorical.categories), is_unordered=not dtype.ordered)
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
        return days(_utc(series), _zone_name(series.dt.tz))
    if isinstance(dtype, pd.PeriodDtype):
        return from_pandas(name, series.dt.to_timestamp())
    return _from_objects(name, series)


def index_values(index: pd.Index) -> list[Any]:
    """The labels of an index. Asking Arrow for those that it holds takes a fifth of the time."""
    array = index.array
    if isinstance(array, pd.arrays.ArrowStringArray) and not (texts := array.__arrow_array__()).null_count:
        return list(texts.to_pylist())
    return index.tolist()


def to_pandas(column: Column) -> Any:
    """A column as an array for a frame."""
    if isinstance(column, Factor):
        return pd.Categorical.from_codes(column.codes, pd.Index(column.levels))
    if not isinstance(column, Flags):
        return column.values.copy()
    missing = column.missing()
    return pd.arrays.BooleanArray(column.values == 1, missing) if missing.any() else column.values == 1


def as_times(column: Dates | Durations) -> "pd.Series[Any]":
    """Days as datetimes in their zone, or as timedeltas."""
    unit = "datetime64[us]" if isinstance(column, Dates) else "timedelta64[us]"
    times = pd.Series(np.round(column.values * 86_400e6).astype(unit))
    zone = column.zone if isinstance(column, Dates) else None
    return times.dt.tz_localize("UTC").dt.tz_convert(zone) if zone else times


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
            return days(values, NO_ZONE)
        case "O" | "U" | "T":
            return _from_objects(name, values if values.dtype.kind == "O" else values.astype(object))
        case "S":
            codes, distinct = pd.factorize(values.astype(object))
            return stored_factor(codes, [each.decode(errors="replace") for each in distinct], is_text=True)
    raise DataError(f"Column {name!r} has type {values.dtype}. Convert it to numbers, text, booleans or dates.")


def iso_dates(name: str, column: Factor, zone: str | None = None) -> Numbers:
    """Read text such as "2024-01-31" or "2024-01-31T12:00+01:00", given for a column that is known to be dates."""
    values = iso_days(column.levels, zone)
    if (wrong := np.isnan(values) & (column.counts() > 0)).any():
        raise DataError(f"Column {name!r} holds dates, but has {column.levels[wrong.argmax()]!r}. {date_advice(zone)}.")
    rounded = bool(re.search(NANOSECONDS, " ".join(column.levels)))
    return Dates(np.append(values, np.nan)[column.codes], zone, rounded=rounded)


def iso_days(texts: Sequence[str], zone: str | None = None) -> Floats:
    """ISO dates and times as days. One with no offset is a time in `zone`. NaN if it is not exactly one moment."""
    times = _utc(np.array(texts, dtype=object), format="ISO8601", errors="coerce")
    if zone:
        local = _utc(pd.DatetimeIndex(times).tz_localize(zone, ambiguous="NaT", nonexistent="NaT"))
        times = np.where([bool(_OFFSET.search(text)) for text in texts], times, local)
    return days(times).floats()


def date_advice(zone: str | None) -> str:
    """How to write a date that `iso_days` could not read."""
    advice = "Write a date as '2024-01-31'"
    return f"{advice}, and give its offset to a time that the clocks of {zone} skip or repeat" if zone else advice


def _zone_name(zone: tzinfo | None) -> str:
    if zone is None:
        return NO_ZONE
    import pyarrow as pa

    try:
        return str(pa.timestamp("us", zone).tz)
    except (pa.ArrowException, TypeError):
        raise DataError(f"The time zone {zone} has no name. Convert to a named one with tz_convert().") from None


def _utc(times: Any, **how: Any) -> NDArray[Any]:
    exact = pd.DatetimeIndex(pd.to_datetime(times, utc=True, **how)).tz_localize(None).to_numpy()
    return exact if has_finer(exact, "us") else exact.astype("datetime64[us]", copy=False)


def _nested(name: str) -> DataError:
    return DataError(f"Column {name!r} holds lists or the like. Give it one value in each row.")


def _from_objects(name: str, values: "NDArray[Any] | pd.Series[Any]") -> Column:
    """Judge Python objects by their distinct values, so that no loop runs over the rows."""
    try:
        codes, distinct = pd.factorize(values)
    except (TypeError, NotImplementedError):
        raise _nested(name) from None
    objects = np.asarray(distinct, dtype=object)
    kind = pd.api.types.infer_dtype(objects)
    if kind.startswith("mixed") and all(isinstance(each, Real | Decimal) for each in objects):
        kind = "floating"
    match kind:
        case "boolean":
            return Flags(np.append(objects.astype(np.float64), np.nan)[codes])
        case "integer" | "floating" | "decimal" | "empty":
            try:
                numbers = objects.astype(np.float64)
            except OverflowError:
                raise DataError(f"Column {name!r} has an integer beyond the range of floats. Rescale it.") from None
        case "date" | "datetime" | "datetime64":
            zones = {getattr(each, "tzinfo", None) for each in objects}
            zone = _zone_name(zones.pop()) if len(zones) == 1 else None
            return days(np.append(_utc(objects), np.datetime64("NaT", "us"))[codes], zone)
        case "timedelta" | "timedelta64":
            return days(np.append(pd.to_timedelta(objects).to_numpy(), np.timedelta64("NaT", "us"))[codes])
        case _:
            return labelled_factor(codes, objects, is_text=True)
    return Numbers(np.append(numbers, np.nan)[codes])
