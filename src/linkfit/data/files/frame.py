"""A whole file as a pandas frame."""

from collections.abc import Collection, Sequence

import pandas as pd

from linkfit.data.columns import Column, Dates, Durations, Factor, Flags
from linkfit.data.convert import as_times, to_pandas
from linkfit.data.files.options import ReadOptions
from linkfit.data.files.source import open_file
from linkfit.data.write import PathLike
from linkfit.errors import DataWarning, warn


def read(
    path: PathLike,
    *,
    sheet: str | int | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    header_row: int | None = None,
    names: Sequence[str] | None = None,
    skip: int | None = None,
    date_order: str | None = None,
    missing: Collection[str] | None = None,
) -> pd.DataFrame:
    """Read a file into the frame that a fit would see.

    The options are for what a file cannot tell by itself, and are seldom needed.

    Parameters
    ----------
    path
        Delimited text (compressed or not), a workbook, or a Parquet, Stata, SPSS, SAS or R file. A glob or
        a directory gives the rows of all its files, in the natural order of their names.
    sheet
        A workbook's sheet, by name or by position from 1, or the name of a frame in an R workspace.
    sep
        The character between cells. A space stands for any run of spaces and tabs.
    decimal : {".", ","}
        The decimal mark. The other one may set off thousands.
    encoding
        The encoding of text that is not in UTF-8 or UTF-16. Windows-1252 is assumed, with a warning.
    header_row
        The line that holds the column names, from 1.
    names
        The column names of a file that has no header. With `header_row`, they replace that row's.
    skip
        How many rows under the header are not data, such as units or a survey's questions.
    date_order : {"dmy", "mdy", "ymd"}
        How to read a date such as 01/02/2024.
    missing
        The spellings of a missing value, in place of the usual ones. An empty cell is always missing.

    Returns
    -------
    pandas.DataFrame
        Numbers, booleans, datetimes, text, and categoricals where the file declares them.

    Warns
    -----
    DataWarning
        For each column left as text because it has a dirty cell or could be read in two ways.
    """
    options = ReadOptions(
        sheet=sheet,
        sep=sep,
        decimal=decimal,
        encoding=encoding,
        header_row=header_row,
        names=names,
        skip=skip,
        date_order=date_order,
        missing=missing,
    )
    source = open_file(path, options)
    columns = source.fetch_at(range(len(source.names)))
    for column in columns:
        if isinstance(column, Factor) and column.doubt:
            warn(DataWarning(f"{column.doubt} It is left as text."))
    return pd.DataFrame(dict(enumerate(map(_series, columns))), copy=False).set_axis(list(source.names), axis=1)


def _series(column: Column) -> pd.Series:
    if isinstance(column, Factor):
        levels = pd.Categorical.from_codes(column.codes, pd.Index(column.levels, dtype="str"))
        return pd.Series(levels, dtype="str" if column.is_text else None)
    if isinstance(column, Dates | Durations):
        return as_times(column)
    return pd.Series(to_pandas(column) if isinstance(column, Flags) else column.values)
