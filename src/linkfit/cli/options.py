"""The options that the commands share. Help and parsing need only these, so they do not import pandas."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, TypeVar

from cyclopts import Parameter

from linkfit.errors import LinkfitError

_DATA_HELP = "A file, a glob in quotes, - for standard input, or example:NAME for a bundled example."
Data = Annotated[str, Parameter(help=_DATA_HELP)]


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
    names
        The column names of a file that has no header, with commas between them.
    skip
        How many rows under the header are not data.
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
    names: str | None = None
    skip: int | None = None
    date_order: str | None = None
    missing: list[str] | None = None


@Parameter(name="*", group="Large data")
@dataclass(frozen=True)
class MachineOptions:
    """Where the work is done.

    Parameters
    ----------
    threads
        How many threads to use. By default, all cores.
    memory
        The memory to stay within, such as 2GB. Larger data is streamed.
    scheduler
        The address of a Dask scheduler. Its workers share out the files, which they must be able to read.
    """

    threads: int | None = None
    memory: str | None = None
    scheduler: str | None = None


WORK_IT_OUT = FileOptions()
HERE = MachineOptions()


@Parameter(name="*", group="Results")
@dataclass(frozen=True)
class Output:
    """What to do with the fit.

    Parameters
    ----------
    step
        Choose among the formula's terms by AIC, and show the path.
    table
        Print the table for publication instead of the summary, with odds or rate ratios where the link gives them.
    check
        Also print what the checks of the model find.
    means
        Also print the mean at each level of a variable. Repeat the option for more tables.
    marginal
        Also print each variable's average effect on the response's scale.
    json
        Print JSON instead of the summary.
    report
        Also write a report, as one HTML file.
    save
        Also save the fit, for linkfit predict, score, sql and rates.
    sql
        Also write the prediction as a DuckDB expression. linkfit sql has other databases.
    rates
        Also write the rating table of a fit with a log link, as .xlsx or .csv.
    """

    step: bool = False
    table: bool = False
    check: bool = False
    means: list[str] | None = None
    marginal: bool = False
    json: bool = False
    report: str | None = None
    save: str | None = None
    sql: str | None = None
    rates: str | None = None


@Parameter(name="*", group="Standard errors")
@dataclass(frozen=True)
class ErrorOptions:
    """Sandwich errors in place of the model's own. Any one of these asks for them.

    Parameters
    ----------
    robust
        The kind of sandwich.
    cluster
        A column that marks correlated rows, or a survey's sampling units. Repeat it to cluster in several ways.
    strata
        The column of a survey's strata.
    """

    robust: Literal["HC0", "HC1", "HC2", "HC3", "CR2", "survey"] | None = None
    cluster: list[str] | None = None
    strata: str | None = None

    @property
    def are_given(self) -> bool:
        """Whether any was asked for."""
        return self != ErrorOptions()


@Parameter(name="*")
@dataclass(frozen=True)
class Job:
    """The options that all fitting commands share."""

    output: Output = field(default_factory=Output)
    rows: RowOptions = field(default_factory=RowOptions)
    errors: ErrorOptions = field(default_factory=ErrorOptions)
    file: FileOptions = field(default_factory=FileOptions)
    machine: MachineOptions = field(default_factory=MachineOptions)

    def run(
        self, fitter: Callable[..., Any], data: str, formula: str, best: Callable[[Any], Any] | None = None
    ) -> None:
        """Fit, write any files, and print the result. A surface may have a way to find its `best` settings."""
        from linkfit.cli import work  # Here, as it imports pandas.

        work.run(self, fitter, data, formula, best)

    def run_by_group(self, by: list[str], data: str, formula: str, **model: Any) -> None:
        """Fit each group, and print their coefficients."""
        from linkfit.cli import work

        work.run_by_group(self, by, data, formula, model)


PLAIN = Job()
_Value = TypeVar("_Value")


def ranges(texts: Iterable[str]) -> dict[str, tuple[float, float]]:
    """Read factors written as NAME=LOW:HIGH."""
    return by_name([*map(_range, texts)])


def _range(text: str) -> tuple[str, tuple[float, float]]:
    name, _, pair = text.rpartition("=")
    try:
        low, high = map(float, pair.split(":") if name else ())
    except ValueError:
        raise LinkfitError(f"Cannot read the factor {text!r}. Write NAME=LOW:HIGH, as in Time=80:90.") from None
    return name, (low, high)


def by_name(pairs: Sequence[tuple[str, _Value]]) -> dict[str, _Value]:
    """What was given for each factor, which may be named only once."""
    names = [name for name, _ in pairs]
    if twice := [name for name in names if names.count(name) > 1]:
        raise LinkfitError(f"{twice[0]} is given twice. Give each factor once.")
    return dict(pairs)
