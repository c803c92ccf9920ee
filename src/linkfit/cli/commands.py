"""The commands. Their docstrings are their help."""

from dataclasses import asdict

from cyclopts import App, Parameter

from linkfit.cli.arguments import ALL_ROWS, WORK_IT_OUT, FileOptions, RowOptions, load
from linkfit.cli.output import SUMMARY, Output, deliver
from linkfit.errors import LinkfitError
from linkfit.families import Family, NegativeBinomial, Tweedie
from linkfit.models import api

app = App(
    name="linkfit",
    help="Fit regression models from R formulas.",
    help_format="plaintext",
    default_parameter=Parameter(negative=(), show_default=False),
)


@app.command
def lm(
    data: str,
    formula: str,
    /,
    *,
    output: Output = SUMMARY,
    rows: RowOptions = ALL_ROWS,
    file: FileOptions = WORK_IT_OUT,
) -> None:
    """Fit a linear model.

    Example: linkfit lm example:stackloss "stack.loss ~ ."

    Parameters
    ----------
    data
        A file, or example:NAME for a bundled example.
    formula
        An R formula, in quotes.
    """
    deliver(api.lm(formula, load(data, formula, file), **asdict(rows)), output)


@app.command
def glm(
    data: str,
    formula: str,
    /,
    *,
    family: str,
    link: str | None = None,
    event: str | None = None,
    firth: bool = False,
    theta: float | None = None,
    power: float | None = None,
    output: Output = SUMMARY,
    rows: RowOptions = ALL_ROWS,
    file: FileOptions = WORK_IT_OUT,
) -> None:
    """Fit a generalized linear model.

    Example: linkfit glm example:birthwt "low ~ age + factor(race)" --family binomial

    Parameters
    ----------
    data
        A file, or example:NAME for a bundled example.
    formula
        An R formula, in quotes.
    family
        gaussian, binomial, poisson, negbin, gamma, inverse_gaussian, quasibinomial, quasipoisson or tweedie.
    link
        identity, log, logit, probit, cloglog, cauchit, inverse, sqrt or inverse_squared. The default is R's.
    event
        The outcome whose probability a binomial model gives.
    firth
        Use Firth's penalty, which keeps estimates finite under separation.
    theta
        Fix the shape of the negbin family instead of estimating it.
    power
        The variance power of the tweedie family.
    """
    chosen = _family(family, theta, power)
    fit = api.glm(formula, load(data, formula, file), chosen, link=link, event=event, firth=firth, **asdict(rows))
    deliver(fit, output)


@app.command
def multinom(
    data: str,
    formula: str,
    /,
    *,
    baseline: str | None = None,
    output: Output = SUMMARY,
    rows: RowOptions = ALL_ROWS,
    file: FileOptions = WORK_IT_OUT,
) -> None:
    """Fit a multinomial logistic model.

    Example: linkfit multinom example:housing "Sat ~ Infl + Cont" --freq Freq

    Parameters
    ----------
    data
        A file, or example:NAME for a bundled example.
    formula
        An R formula, in quotes.
    baseline
        The outcome with which the others are compared.
    """
    deliver(api.multinom(formula, load(data, formula, file), baseline=baseline, **asdict(rows)), output)


@app.command
def loglin(
    data: str,
    formula: str,
    /,
    *,
    output: Output = SUMMARY,
    rows: RowOptions = ALL_ROWS,
    file: FileOptions = WORK_IT_OUT,
) -> None:
    """Fit a log-linear model to a contingency table.

    Example: linkfit loglin example:HairEyeColor "~ Hair*Eye + Sex" --freq Freq

    Parameters
    ----------
    data
        A file, or example:NAME for a bundled example.
    formula
        A one-sided R formula, in quotes.
    """
    if rows.weights:
        raise LinkfitError("A table of counts has no weights. Name the column of counts with --freq.")
    deliver(api.loglin(formula, load(data, formula, file), freq=rows.freq, subset=rows.subset), output)


def _family(name: str, theta: float | None, power: float | None) -> str | Family:
    if (power is None) == (name.lower() == "tweedie"):
        raise LinkfitError("--family tweedie and --power go together, as in --family tweedie --power 1.5.")
    if theta is not None and name.lower() != "negbin":
        raise LinkfitError("--theta goes with --family negbin.")
    return Tweedie(power) if power is not None else NegativeBinomial(theta) if theta is not None else name
