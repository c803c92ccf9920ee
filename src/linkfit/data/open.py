"""Recognise what the user passed as `data`."""

import os
from collections.abc import Collection, Mapping

import pandas as pd

from linkfit.data.frames import PandasSource, arrow_source, dict_source
from linkfit.data.source import Source
from linkfit.errors import DataError


def open_data(data: object, wanted: Collection[str] = ()) -> Source:
    """Take a snapshot of a table. The `wanted` names help to find a file's header."""
    if isinstance(data, pd.DataFrame):
        return PandasSource(data)
    if isinstance(data, str | os.PathLike):
        from linkfit.data.files import open_file

        return open_file(data, wanted=wanted)
    if isinstance(data, Mapping):
        return dict_source(data)
    if hasattr(type(data), "fetch"):
        return data  # type: ignore[return-value]
    if source := arrow_source(data):
        return source
    raise DataError(
        f"Cannot use a {type(data).__name__} as data. "
        "Pass a pandas or polars DataFrame, an Arrow table, a dict of arrays or the path of a file."
    )
