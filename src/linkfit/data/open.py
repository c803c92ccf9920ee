"""Recognise what the user passed as `data`."""

import os
import sys
from collections.abc import Collection, Mapping
from contextlib import suppress

import pandas as pd

from linkfit.data.dask import DaskSource
from linkfit.data.frames import ArrowSource, PandasSource, PolarsSource, dict_source
from linkfit.data.source import Source
from linkfit.data.stated import with_labels
from linkfit.errors import DataError


def open_data(data: object, wanted: Collection[str] = ()) -> Source:
    """Take a snapshot of a table. The `wanted` names help to find a file's header."""
    return with_labels(_open(data, wanted))


def _open(data: object, wanted: Collection[str]) -> Source:
    if isinstance(data, pd.DataFrame):
        return PandasSource(data)
    if isinstance(data, str | os.PathLike):
        from linkfit.data.files import open_file

        return open_file(data, wanted=wanted)
    if type(data).__module__.startswith("dask.") and hasattr(data, "columns"):
        return DaskSource(data)
    if isinstance(data, Mapping):
        return dict_source(data)
    if hasattr(type(data), "fetch"):
        return data  # type: ignore[return-value]
    return _open_columnar(data)


def _open_columnar(data: object) -> Source:
    import pyarrow as pa

    from linkfit.data.queries import DuckQuery, PolarsQuery

    if _is_a(data, "polars", "DataFrame"):
        return PolarsSource(data)
    if _is_a(data, "polars", "LazyFrame"):
        return PolarsQuery(data)
    if _is_a(data, "duckdb", "DuckDBPyRelation"):
        return DuckQuery(data)
    if hasattr(type(data), "__arrow_c_stream__"):
        with suppress(pa.ArrowInvalid):  # A single column offers a stream too.
            return ArrowSource(pa.table(data))
    raise DataError(
        f"Cannot use a {type(data).__name__} as data. Pass a pandas or polars frame, an Arrow table, "
        "a DuckDB relation, a dict of arrays, or the path or glob of files."
    )


def _is_a(data: object, library: str, kind: str) -> bool:
    """Test for a library's class without importing it: if it is not loaded, nothing is of that class."""
    return isinstance(data, getattr(sys.modules.get(library), kind, ()))
