"""The two standard frames of a fit: a row for each coefficient, and a row for the model."""

import math
from functools import lru_cache

import numpy as np
import pandas as pd

from linkfit.arrays import Floats
from linkfit.fitting.estimate import Estimate
from linkfit.formula.terms import MEAN
from linkfit.inference.distributions import f_tail, two_sided
from linkfit.inference.forms import evaluate_forms, unit_weights, wald
from linkfit.inference.sizes import require_square

_MOST_TESTED = 1_000


def coefficient_index(estimate: Estimate) -> pd.Index:
    """The coefficients' names. Where the linear predictors are named, they are pairs of that name and a column."""
    columns = estimate.design.encoder.column_names
    if outcomes := estimate.likelihood.predictor_names:
        return pd.MultiIndex.from_product([list(outcomes), _index(columns)], names=["outcome", "term"])
    if estimate.index.owned is not None:
        columns = estimate.design.encoder.part(MEAN).column_names
    return _index(columns[1:] if estimate.index.absorbs_intercept else columns).view()


def of_coefficients(estimate: Estimate, table: pd.DataFrame) -> pd.DataFrame:
    """The coefficients' rows of a frame that has one for each place."""
    if estimate.index.count == 1 and not estimate.likelihood.predictor_names:
        return table
    return table.iloc[estimate.index.coefficients].set_axis(coefficient_index(estimate))


@lru_cache(maxsize=16)
def _index(names: tuple[str, ...]) -> pd.Index:
    """Making an index and its lookup table costs as much as a small fit, and fits in a loop share their names."""
    return pd.Index(names, dtype="str")


def vcov(estimate: Estimate) -> Floats:
    """The covariance of the coefficients, with NaN for those that have no finite estimate."""
    require_square(estimate.solution.finite.size, "The covariance matrix", "Use se, or contrast() for combinations")
    matrix = estimate.covariance.matrix(estimate.index)
    undefined = np.isnan(estimate.std_errors)
    matrix[undefined] = matrix[:, undefined] = np.nan
    places = estimate.index.coefficients
    return matrix if len(places) == len(matrix) else matrix[np.ix_(places, places)]


def wald_table(estimate: Estimate) -> pd.DataFrame:
    """Each place with its standard error and Wald test. Zero is no hypothesis for a free parameter."""
    values, errors = estimate.solution.estimates, estimate.std_errors
    with np.errstate(all="ignore"):
        statistic = values / errors
    statistic[estimate.index.free_places] = np.nan
    if estimate.smooth:
        # One column of a curve is no hypothesis, and its penalty would void the test.
        statistic[estimate.smooth.curve_columns] = np.nan
    p_value = two_sided(statistic, estimate.df_coefficients)
    columns = {"estimate": values, "std_error": errors, "statistic": statistic, "p_value": p_value}
    if (estimate.robust and estimate.robust.hotelling) or (estimate.mixed and estimate.linear):
        columns["df"] = estimate.df_coefficients
    names = _index(tuple(columns)).view()
    return pd.DataFrame(np.array(list(columns.values())).T, _index(estimate.names).view(), names, copy=False)


def bic_penalty(estimate: Estimate) -> float:
    """What the BIC adds for each parameter: the log of the rows, or within strata that of the events, as in R."""
    return math.log(estimate.stratified.events if estimate.stratified else estimate.design.nobs)


def model_statistics(estimate: Estimate) -> dict[str, float]:
    """The measures that every fit has."""
    return {
        "nobs": estimate.design.nobs,
        "deviance": estimate.solution.deviance,
        "df_residual": estimate.df_residual,
        "null_deviance": estimate.null_deviance,
        "df_null": estimate.df_null,
        "dispersion": estimate.dispersion,
        "loglik": estimate.loglik,
        "aic": estimate.criterion(2),
        "bic": estimate.criterion(bic_penalty(estimate)),
    }


def explained(estimate: Estimate) -> dict[str, float]:
    """R-squared of a least-squares fit, plain and adjusted."""
    total = estimate.null_deviance
    left = min(estimate.solution.deviance, total) if estimate.df_model else total
    # A constant response leaves nothing to explain.
    unexplained = math.nan if estimate.solution.is_rounding(total) else left / total
    return {
        "r_squared": 1 - unexplained,
        "adj_r_squared": 1 - unexplained * estimate.df_null / (estimate.df_residual or math.nan),
    }


def linear_statistics(estimate: Estimate) -> dict[str, float]:
    """The measures of a least-squares fit, and its F test against the null model, which follows its covariance."""
    measures = explained(estimate) | {"sigma": math.sqrt(estimate.dispersion)}
    df = estimate.df_model
    if estimate.spec.sandwich:
        return measures | robust_f_test(estimate)
    statistic = math.nan
    if df and estimate.df_residual and not math.isnan(measures["r_squared"]):
        gain = max(estimate.null_deviance - estimate.solution.deviance, 0.0)
        statistic = gain / df / estimate.dispersion if estimate.dispersion else math.inf
    return measures | {"statistic": statistic, "df": df, "p_value": f_tail(statistic, df, estimate.df_residual)}


def robust_f_test(estimate: Estimate) -> dict[str, float]:
    """The Wald test of all the slopes. It is saved, as its degrees of freedom under CR2 take the rows."""
    return estimate.remembered("robust F", lambda: _test_slopes(estimate, estimate.df_model))


def _test_slopes(estimate: Estimate, df: int) -> dict[str, float]:
    found = {"statistic": math.nan, "df": df, "df_denominator": math.nan, "p_value": math.nan}
    # Every summary has this test, so it must stay cheap.
    if 0 < df <= _MOST_TESTED:
        slopes = estimate.solution.columns[estimate.solution.columns >= estimate.design.encoder.formula.intercept]
        test = wald(estimate, "", evaluate_forms(estimate, unit_weights(estimate, slopes)))
        found |= {"statistic": test.statistic, "df_denominator": test.df_residual or math.inf, "p_value": test.p_value}
    return found
