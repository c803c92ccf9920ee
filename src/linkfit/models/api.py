"""The functions that fit a model."""

from collections.abc import Mapping
from typing import Literal

import pandas as pd
from numpy.typing import ArrayLike

from linkfit.data.open import open_data
from linkfit.errors import LinkfitError
from linkfit.families import Family, Link, get_family, get_link
from linkfit.families.builtin import MULTINOMIAL
from linkfit.fitting.estimate import fit_model
from linkfit.fitting.spec import ModelSpec
from linkfit.formula.parser import parse_formula
from linkfit.inference.findings import checked
from linkfit.inference.nested import compare_nested
from linkfit.matrices.request import Request, per_row
from linkfit.matrices.tabulate import cells_of, is_cross_table
from linkfit.models.estimates import Estimates
from linkfit.models.fit import Fit, LinearFit
from linkfit.models.loglin import LoglinearFit
from linkfit.models.multinom import MultinomialFit
from linkfit.models.ridge import RidgeFit
from linkfit.models.rsm import SurfaceFit
from linkfit.models.testing import Test
from linkfit.regularization.estimate import Tuning, fit_ridge
from linkfit.render.comparison import ModelComparison
from linkfit.surface.surface import warn_if_uncentred, with_codings

_LEAST_SQUARES = ModelSpec(get_family("gaussian"), get_link("identity"))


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
    return LinearFit(checked(fit_model(request, _LEAST_SQUARES)))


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
    return Fit(checked(fit_model(request, ModelSpec(chosen, get_link(link or chosen.link), firth))))


def multinom(
    formula: str,
    data: object,
    *,
    baseline: object = None,
    weights: object = None,
    freq: object = None,
    subset: object = None,
) -> MultinomialFit:
    """Fit a multinomial logistic model to a response with unordered outcomes.

    Parameters
    ----------
    formula : str
        An R formula, whose response is text, a factor or numbers.
    data : table or path
        As for `glm`.
    baseline : optional
        The outcome with which the others are compared. By default, the first level.
    weights, freq, subset : str or array, optional
        As for `glm`. Counts of identical rows are `freq`.

    Returns
    -------
    MultinomialFit

    Examples
    --------
    >>> fit = lk.multinom("Sat ~ Infl + Type + Cont", lk.datasets.load("housing"), freq="Freq")
    >>> fit.coef.columns.tolist()
    ['Medium', 'High']
    """
    request = make_request(formula, data, weights, freq, subset, baseline)
    return MultinomialFit(checked(fit_model(request, ModelSpec(MULTINOMIAL, get_link("logit")))))


def loglin(formula: str, data: object, *, freq: object = None, subset: object = None) -> LoglinearFit:
    """Cross-tabulate some variables, and fit a Poisson model to the counts. A cell that no row has counts 0.

    Parameters
    ----------
    formula : str
        A one-sided formula, such as ``"~ Hair*Eye + Sex"``. Every variable is taken as a factor.
    data : table or path
        As for `glm`: a row for each case, or for each cell with its count in `freq`. A table of counts whose axes
        are named, as `pandas.crosstab` makes it, is taken as it is.
    freq, subset : str or array, optional
        As for `glm`.

    Returns
    -------
    LoglinearFit

    Examples
    --------
    >>> fit = lk.loglin("~ Hair*Eye + Sex", lk.datasets.load("HairEyeColor"), freq="Freq")
    >>> round(fit.deviance, 2), fit.df_residual
    (19.86, 15)
    """
    if freq is None and is_cross_table(data, formula):
        data, freq = cells_of(data)
    return LoglinearFit.of(make_request(formula, data, None, freq, subset))


def rsm(
    formula: str,
    data: object,
    *,
    coding: Mapping[str, tuple[float, float]] | None = None,
    weights: object = None,
    freq: object = None,
    subset: object = None,
) -> SurfaceFit:
    """Fit a response surface.

    Parameters
    ----------
    formula : str
        A formula whose factors are in `FO` (first order), `TWI` (two-way interactions), `PQ` (pure quadratics) or
        `SO` (all three), such as ``"y ~ Block + SO(Time, Temp)"``.
    data : table or path
        As for `lm`, with the factors in natural units.
    coding : dict, optional
        For each factor, the (low, high) values that are coded -1 and +1. A run sheet from `linkfit.doe` needs
        none. Otherwise a factor without one is used as it is.
    weights, freq, subset : str or array, optional
        As for `lm`.

    Returns
    -------
    SurfaceFit

    Examples
    --------
    >>> sheet = lk.doe.ccd({"Time": (80, 90), "Temp": (170, 180)}, center=3, seed=1)
    >>> sheet["y"] = 80 - (sheet.Time - 86) ** 2 / 20 - (sheet.Temp - 177) ** 2 / 30 + sheet.run % 3 / 100
    >>> lk.rsm("y ~ SO(Time, Temp)", sheet).canonical().point.round().tolist()
    [86.0, 177.0]
    """
    request = with_codings(make_request(formula, data, weights, freq, subset), coding)
    fit = SurfaceFit(checked(fit_model(request, _LEAST_SQUARES)))
    warn_if_uncentred(fit._surface)
    return fit


def ridge(
    formula: str,
    data: object,
    *,
    lambdas: ArrayLike | None = None,
    select: Literal["loocv", "gcv"] = "loocv",
    family: str | Family = "gaussian",
    standardize: bool = True,
    event: object = None,
    weights: object = None,
    freq: object = None,
    subset: object = None,
) -> RidgeFit:
    """Fit a ridge regression, as MASS's `lm.ridge` does, and choose its penalty.

    It minimizes the deviance plus lambda times the sum of the squared slopes. The intercept is free, and the
    coefficients are in the data's units.

    Parameters
    ----------
    formula : str
        An R formula.
    data : table or path
        As for `lm`.
    lambdas : array, optional
        The penalties to choose among. By default the search is over all of them.
    select : {"loocv", "gcv"}
        Choose by the leave-one-out error, which for a GLM is approximate, or by generalized cross-validation.
    family : str or Family
        As for `glm`, with its default link.
    standardize : bool
        Penalize each slope in units of its column's standard deviation.
    event, weights, freq, subset : optional
        As for `glm`.

    Returns
    -------
    RidgeFit

    Examples
    --------
    >>> fit = lk.ridge("Employed ~ .", lk.datasets.load("longley"))
    >>> round(fit.hkb, 6)
    0.004275
    """
    chosen = get_family(family)
    tuning = Tuning.of(lambdas, select, standardize)
    return RidgeFit(
        fit_ridge(
            make_request(formula, data, weights, freq, subset, event), ModelSpec(chosen, get_link(chosen.link)), tuning
        )
    )


def anova(*fits: Estimates, test: Test = None) -> pd.DataFrame:
    """Test nested fits against each other, from the smallest to the largest.

    Parameters
    ----------
    *fits
        Two or more fits of one family to the same rows.
    test : {"lrt", "F", "wald"}, optional
        The default is the likelihood ratio if the dispersion is known, F if not, and Wald's for robust fits.

    Returns
    -------
    pandas.DataFrame
        A row for each fit: `resid_df`, `resid_deviance`, and against the one before `df`, `deviance`, `statistic`
        and `p_value`. It prints as R's table does.

    Raises
    ------
    LinkfitError
        If the fits are not nested, or were fitted to different rows.
    """
    if len(fits) < 2 or not all(isinstance(fit, Estimates) for fit in fits):
        raise LinkfitError("lk.anova compares two or more fits. For the terms of one fit, use its anova() method.")
    table = compare_nested([fit._estimate for fit in fits], test)
    return ModelComparison.of(table, squares=all(isinstance(fit, LinearFit) for fit in fits))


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
