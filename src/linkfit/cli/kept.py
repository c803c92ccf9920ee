"""The columns that `--keep` copies from the data to the predictions."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from linkfit.data.dask import ScatteredFiles
from linkfit.data.files.source import FileSource
from linkfit.data.open import open_data
from linkfit.data.source import match_names
from linkfit.errors import DataError, DataWarning, suggestion, warn

_EXCEL_DIGITS = 15


def kept_names(data: object, texts: Iterable[str]) -> list[str]:
    """The data's own names for the columns asked for. A comma separates names, unless it is part of one."""
    names = open_data(data).names
    asked = [name for text in texts for name in ([text] if match_names([text], names) else text.split(","))]
    found = match_names(asked, names)
    if absent := [name for name in asked if name not in found]:
        raise DataError(f"The data has no column {absent[0]!r} for --keep. {suggestion(absent[0], names)}")
    return list(dict.fromkeys(found.values()))


def with_kept(
    results: Iterable[pd.DataFrame], data: object, names: Sequence[str], output: str | None
) -> Iterator[pd.DataFrame]:
    """Pieces of the results, with some of the data's columns after their first."""
    suffix = Path(output or "").suffix.lower()
    stored = _stored(data, names)
    stored = map(_for_excel, stored) if suffix == ".xlsx" else _of_one_type(stored) if suffix == ".parquet" else stored
    own: list[str] = []
    for result, kept in _abreast(results, stored):
        own = own or _apart(list(result.columns), names)
        result = result.set_axis(own, axis=1)
        yield pd.concat([result.iloc[:, :1], kept.set_axis(result.index), result.iloc[:, 1:]], axis=1)


def _stored(data: object, names: Sequence[str]) -> Iterator[pd.DataFrame]:
    """The columns in pieces. A cluster's files are read here, since the cells are to be written here."""
    if isinstance(data, pd.DataFrame):
        yield data[list(names)]
        return
    for source in data.files if isinstance(data, ScatteredFiles) else [data]:
        assert isinstance(source, FileSource)
        for arrays in source.verbatim(names):
            yield pd.DataFrame(dict(zip(names, map(pd.arrays.ArrowExtensionArray, arrays), strict=True)))


def _abreast(left: Iterable[pd.DataFrame], right: Iterable[pd.DataFrame]) -> Iterator[tuple[pd.DataFrame, ...]]:
    """The same rows of two tables that come in pieces of different lengths."""
    lefts, rights = filter(len, left), filter(len, right)
    one, other = next(lefts, None), next(rights, None)
    while one is not None and other is not None:
        count = min(len(one), len(other))
        yield one.iloc[:count], other.iloc[:count]
        one = one.iloc[count:] if count < len(one) else next(lefts, None)
        other = other.iloc[count:] if count < len(other) else next(rights, None)
    if one is not None or other is not None:
        raise DataError("The data had other rows when it was read for --keep. Run again while nothing writes to it.")


def _apart(results: Sequence[str], kept: Sequence[str]) -> list[str]:
    """The results' names, with a leading dot on any that a kept column has."""
    names = list(results)
    for at, name in enumerate(results):
        if name in kept:
            while names[at] in (*kept, *names[:at], *names[at + 1 :]):
                names[at] = f".{names[at]}"
            warn(DataWarning(f"The data's column {name!r} is kept, so the result of that name is {names[at]!r}."))
    return names


def _of_one_type(pieces: Iterable[pd.DataFrame]) -> Iterator[pd.DataFrame]:
    """Parquet would cast later pieces to the first one's types, and so turn the text 007 into 7."""
    first = None
    for piece in pieces:
        first = piece.dtypes if first is None else first
        for name in piece.columns[(piece.dtypes != first) & piece.notna().any()]:
            if piece[name].dtype == pd.ArrowDtype(pa.string()):
                raise DataError(f"Column {name!r} is text in only some of the files. Write .csv, or give it one type.")
        yield piece


def _for_excel(piece: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame({name: pd.Series(map(_cell, column), dtype=object) for name, column in piece.items()})


def _cell(value: Any) -> object:
    """A value itself if a worksheet can hold it, and otherwise its text."""
    if value is pd.NA or value is pd.NaT:
        return None
    if isinstance(value, int):
        return value if abs(value) < 10**_EXCEL_DIGITS else str(value)
    is_date = hasattr(value, "year") and value.year >= 1900 and not getattr(value, "tzinfo", None)
    return value if is_date or isinstance(value, float) else str(value)
