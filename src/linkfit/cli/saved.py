"""The commands that use a saved fit. Their docstrings are their help, and they import pandas only when run."""

from typing import Annotated, Literal

from cyclopts import Parameter

from linkfit.cli.options import HERE, WORK_IT_OUT, Data, FileOptions, MachineOptions

_Model = Annotated[str, Parameter(help="A file that --save wrote.")]
_Output = Annotated[str | None, Parameter(alias="-o")]
_UNSEEN_HELP = "Whether a level that the fit has not seen is an error (the default), missing, or the reference level."
_Unseen = Annotated[Literal["error", "missing", "reference"], Parameter(help=_UNSEEN_HELP)]


def predict(
    model: _Model,
    data: Data,
    /,
    *,
    output: _Output = None,
    keep: list[str] | None = None,
    scale: Literal["response", "link", "class", "conditional", "zero", "dispersion"] = "response",
    interval: Literal["confidence", "prediction"] | None = None,
    level: float | None = None,
    typical: bool = False,
    unseen: _Unseen = "error",
    file: FileOptions = WORK_IT_OUT,
    machine: MachineOptions = HERE,
) -> None:
    """Predict from a saved fit, with a row for each row of the data, however large.

    Example: linkfit predict model.json new.csv --interval confidence -o predicted.csv

    Parameters
    ----------
    output
        A .csv, .tsv, .parquet or .xlsx file. By default CSV goes to standard output.
    keep
        A column to copy unchanged, such as an id. Repeat the option, or put commas between names.
    scale
        The mean (the default), the linear predictor, the likeliest of several outcomes, or what one part gives.
    interval
        Add an interval for the mean, or for a new response.
    level
        Its coverage (0.95).
    typical
        With random effects, predict for a typical group instead of each row's own. An interval needs this.
    """
    from linkfit.cli import scoring

    asked = {"scale": scale, "interval": interval, "level": level, "unseen": unseen}
    scoring.predict(model, data, output, keep or (), file, machine, typical=typical, **asked)


def score(
    model: _Model,
    data: Data,
    /,
    *,
    unseen: _Unseen = "error",
    json: bool = False,
    file: FileOptions = WORK_IT_OUT,
    machine: MachineOptions = HERE,
) -> None:
    """Measure a saved fit's predictions on rows whose responses are known.

    Example: linkfit score model.json new.csv

    Parameters
    ----------
    json
        Print JSON instead of CSV.
    """
    from linkfit.cli import scoring

    scoring.score(model, data, unseen, file, machine, as_json=json)


def sql(
    model: _Model,
    /,
    *,
    output: _Output = None,
    dialect: Literal["duckdb", "postgresql", "sqlite"] = "duckdb",
    scale: Literal["response", "link"] = "response",
    outcome: str | None = None,
    unseen: Literal["missing", "reference"] = "missing",
    columns: list[str] | None = None,
) -> None:
    """Write a saved fit's prediction as one SQL expression.

    Example: linkfit sql model.json --dialect postgresql -o model.sql

    Parameters
    ----------
    output
        A file. By default the expression goes to standard output.
    dialect
        The database. The default is duckdb.
    scale
        The mean (the default) or the linear predictor.
    outcome
        For a multinomial or ordinal fit, the outcome whose probability to give.
    unseen
        Whether a level that the fit has not seen gives NULL (the default) or counts as the reference.
    columns
        NAME=OTHER for a column that has another name in the database. Repeat the option for more.
    """
    from linkfit.cli import exports

    exports.sql(model, output, columns or (), dialect=dialect, scale=scale, outcome=outcome, unseen=unseen)


def rates(
    model: _Model,
    /,
    *,
    output: _Output = None,
    data: str | None = None,
    base: list[str] | None = None,
    at: list[str] | None = None,
    level: float = 0.95,
    file: FileOptions = WORK_IT_OUT,
    machine: MachineOptions = HERE,
) -> None:
    """Write a saved fit with a log link as a base rate and relativities.

    Example: linkfit rates model.json -o rates.xlsx

    Parameters
    ----------
    output
        An .xlsx file with a worksheet for each variable, or .csv, .tsv or .parquet. By default CSV is printed.
    data
        The data that the model was fitted to, which gives each level's exposure.
    base
        largest for the levels with most exposure, which needs --data, or NAME=LEVEL, repeated for more variables.
    at
        The grid of a number, as age=18:90 or power=1.5,2,3. Repeat the option for more.
    level
        The coverage of the intervals (0.95).
    """
    from linkfit.cli import exports

    exports.rates(model, data, output, base or (), at or (), level, file, machine)
