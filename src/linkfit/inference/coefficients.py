"""The two standard frames of a fit: a row for each coefficient, and a row for the model."""

import math
from functools import lru_cache

import numpy as np
import pandas as pd

from linkfit.arrays import Floats, Mask
from linkfit.inference.distributions import f_tail, two_sided
from linkfit.inference.estimate import Estimate


def coefficient_index(estimate: Estimate) -> pd.Index:
    """The coefficients' names. Those of a multinomial model are pairs of an outcome and a column."""
    names = _index(estimate.design.encoder.column_names).view()
    if not estimate.model.nominal:
        return names
    return pd.MultiIndex.from_product([list(estimate.design.response.levels[1:]), names], names=["outcome", "term"])


@lru_cache(maxsize=16)
def _index(names: tuple[str, ...]) -> pd.Index:
    """Making an index and its lookup table costs as much as a small fit, and fits in a loop share their names."""
    return pd.Index(names, dtype="str")


def flat_names(estimate: Estimate) -> list[str]:
    """The coefficients' names as plain text, such as `gpa`, or `High:gpa` for the outcome `High`."""
    names = estimate.design.encoder.column_names
    if not estimate.model.nominal:
        return list(names)
    return [f"{outcome}:{name}" for outcome in estimate.design.response.levels[1:] for name in names]


def is_fitted(estimate: Estimate) -> Mask:
    """Which coefficients are not aliased."""
    fitted = np.zeros(estimate.solution.finite.shape, dtype=bool)
    fitted[..., estimate.solution.columns] = True
    return fitted.ravel()


def vcov(estimate: Estimate) -> Floats:
    """The covariance of the model's coefficients, with NaN for those that have no finite estimate."""
    matrix, undefined = (
        estimate.covariance.matrix(estimate.solution.basis),
        np.isnan(estimate.std_errors).ravel(),
    )
    matrix[undefined] = matrix[:, undefined] = np.nan
    return matrix


def wald_table(estimate: Estimate) -> pd.DataFrame:
    """Each coefficient with its standard error and Wald test."""
    values, errors = estimate.solution.estimates.ravel(), estimate.std_errors.ravel()
    with np.errstate(all="ignore"):
        statistic = values / errors
    p_value = two_sided(statistic, estimate.df_dispersion)
    columns = {"estimate": values, "std_error": errors, "statistic": statistic, "p_value": p_value}
    return pd.DataFrame(columns, index=coefficient_index(estimate))


def model_statistics(estimate: Estimate) -> dict[str, float]:
    """The measures that every fit has."""
    nobs = estimate.design.nobs
    return {
        "nobs": nobs,
        "deviance": estimate.solution.deviance,
        "df_residual": estimate.df_residual,
        "null_deviance": estimate.null_deviance,
        "df_null": estimate.df_null,
        "dispersion": estimate.dispersion,
        "loglik": estimate.loglik,
        "aic": estimate.criterion(2),
        "bic": estimate.criterion(math.log(nobs)),
    }


def linear_statistics(estimate: Estimate) -> dict[str, float]:
    """The measures of a least-squares fit, and its F test against the null model."""
    total, df = estimate.null_deviance, estimate.df_null - estimate.df_residual
    left = min(estimate.solution.deviance, total) if df else total
    with np.errstate(all="ignore"):
        # A constant response leaves nothing to explain.
        unexplained = left / np.float64(total) if total > 10 * estimate.solution.slope.noise else np.float64("nan")
        statistic = float((1 / unexplained - 1) * estimate.df_residual / df) if estimate.df_residual else math.nan
    return {
        "r_squared": float(1 - unexplained),
        "adj_r_squared": float(1 - unexplained * estimate.df_null / (estimate.df_residual or math.nan)),
        "sigma": math.sqrt(estimate.dispersion),
        "statistic": statistic,
        "df": df,
        "p_value": f_tail(statistic, df, estimate.df_residual),
    }
