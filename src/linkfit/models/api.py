"""The functions that fit a model."""

from linkfit.data.open import open_data
from linkfit.design.request import Request, per_row
from linkfit.errors import warn
from linkfit.families import Family, Link, get_family, get_link
from linkfit.formula.parser import parse_formula
from linkfit.inference.estimate import Estimate, fit_glm
from linkfit.inference.findings import findings
from linkfit.models.fit import Fit, LinearFit


def lm(formula: str, data: object, *, weights: object = None, freq: object = None, subset: object = None) -> LinearFit:
    """Fit a linear model by least squares.

    Parameters
    ----------
    formula : str
        An R formula, such as ``"y ~ x + factor(group)"``.
    data : table or path
        A pandas or polars frame, an Arrow table, a dict of arrays, or the path of a file.
    weights : str or array, optional
        Prior weights, inversely proportional to each row's variance. A row of weight 0 is left out.
    freq : str or array, optional
        How many times each row occurred. The fit is that of the repeated rows.
    subset : str or array, optional
        The rows to use, as a condition such as ``"age > 40"``.

    Returns
    -------
    LinearFit

    Raises
    ------
    FormulaError, DataError
        If the formula or the data cannot be used. The message says why.

    Examples
    --------
    >>> fit = lk.lm("stack.loss ~ .", lk.datasets.load("stackloss"))
    >>> round(fit.r_squared, 4)
    0.9136
    """
    request = make_request(formula, data, weights, freq, subset)
    return LinearFit(checked(fit_glm(request, get_family("gaussian"), get_link("identity"))))


def glm(
    formula: str,
    data: object,
    family: str | Family = "gaussian",
    *,
    link: str | Link | None = None,
    event: object = None,
    firth: bool = False,
    weights: object = None,
    freq: object = None,
    subset: object = None,
) -> Fit:
    """Fit a generalized linear model by maximum likelihood.

    Parameters
    ----------
    formula : str
        An R formula. A binomial response is binary, ``cbind(successes, failures)``, or a proportion with the
        trials as `weights`.
    data : table or path
        A pandas or polars frame, an Arrow table, a dict of arrays, or the path of a file.
    family : str or Family
        "gaussian", "binomial", "poisson", "negbin", "gamma", "inverse_gaussian", "quasibinomial",
        "quasipoisson", a `NegativeBinomial`, a `Tweedie`, or your own `Family`.
    link : str or Link, optional
        "identity", "log", "logit", "probit", "cloglog", "cauchit", "inverse", "sqrt", "inverse_squared", or your
        own `Link`. The default is R's.
    event : optional
        The outcome whose probability a binomial model gives. Text needs it, unless it is a pair such as no/yes.
    firth : bool
        Penalize a binomial or Poisson likelihood by the Jeffreys prior, which keeps all estimates finite.
    weights : str or array, optional
        Prior weights: the trials of a proportion, or the exposure of a rate. A row of weight 0 is left out.
    freq : str or array, optional
        How many times each row occurred. The fit is that of the repeated rows.
    subset : str or array, optional
        The rows to use, as a condition such as ``"exposure > 0"``.

    Returns
    -------
    Fit

    Raises
    ------
    FormulaError, DataError
        If the formula or the data cannot be used. The message says why.
    ConvergenceError
        If no maximum is found.

    Examples
    --------
    >>> fit = lk.glm("low ~ lwt + smoke", lk.datasets.load("birthwt"), "binomial")
    >>> round(fit.aic, 2)
    230.34
    """
    chosen = get_family(family)
    request = make_request(formula, data, weights, freq, subset, event)
    return Fit(checked(fit_glm(request, chosen, get_link(link or chosen.link), firth)))


def make_request(
    formula: str, data: object, weights: object, freq: object, subset: object, event: object = None
) -> Request:
    """Take snapshots of a fit's arguments."""
    source = open_data(data, [name.name for name in parse_formula(formula).names if name.name != "."])
    arguments = (
        per_row("weights", weights, source),
        per_row("freq", freq, source),
        per_row("subset", subset, source),
    )
    return Request(formula, source, *arguments, event)


def checked(estimate: Estimate) -> Estimate:
    """Warn of whatever the checks find in a new estimate."""
    for finding in findings(estimate):
        warn(finding)
    return estimate
