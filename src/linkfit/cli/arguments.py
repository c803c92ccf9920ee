"""The options that the commands share, and the data that they name."""

from dataclasses import asdict, dataclass, replace

from cyclopts import Parameter

from linkfit import datasets
from linkfit.data.files import ReadOptions, open_file
from linkfit.formula.parser import parse_formula


@Parameter(name="*", group="Rows")
@dataclass(frozen=True)
class RowOptions:
    """Which rows count, and how much.

    Parameters
    ----------
    weights
        The column of prior weights.
    freq
        The column that says how often each row occurred.
    subset
        The rows to use, such as "age > 40".
    """

    weights: str | None = None
    freq: str | None = None
    subset: str | None = None


@Parameter(name="*", group="Reading the file (worked out by default)")
@dataclass(frozen=True)
class FileOptions:
    """What a file cannot tell by itself.

    Parameters
    ----------
    sheet
        A workbook's sheet, by name or number.
    sep
        The separator, or "tab".
    decimal
        The decimal mark: "." or ",".
    encoding
        The text encoding, such as cp1250.
    header_row
        The line that holds the column names.
    date_order
        dmy, mdy or ymd.
    missing
        A spelling of a missing value. Repeat the option for more.
    """

    sheet: str | None = None
    sep: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header_row: int | None = None
    date_order: str | None = None
    missing: list[str] | None = None


ALL_ROWS, WORK_IT_OUT = RowOptions(), FileOptions()


def load(data: str, formula: str, file: FileOptions) -> object:
    """Open the table that DATA names."""
    if data.startswith("example:"):
        return datasets.load(data.removeprefix("example:"))
    options = asdict(replace(file, sep="\t") if file.sep in ("tab", r"\t") else file)
    return open_file(data, ReadOptions(**options), [name.name for name in parse_formula(formula).names])
