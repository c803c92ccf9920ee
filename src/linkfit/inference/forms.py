"""Linear combinations of the coefficients: their estimates, covariances and Wald tests."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from linkfit.arrays import Floats, Ints
from linkfit.inference.distributions import critical, two_sided
from linkfit.inference.estimate import Estimate
from linkfit.inference.result import TestResult, scaled_test

ALIAS_TOLERANCE = 1e-7


class Forms(NamedTuple):
    """Estimates, and a row for each whose inner products are their covariances.

    An estimate is infinite or NaN where separation or aliasing leaves no finite one.
    """

    values: Floats
    root: Floats

    @property
    def errors(self) -> Floats:
        """The standard errors."""
        return np.where(np.isfinite(self.values), np.linalg.norm(self.root, axis=1), np.nan)


def evaluate_forms(estimate: Estimate, weights: Floats) -> Forms:
    """Estimate combinations whose weights each have the shape of the coefficients."""
    solution, count = estimate.solution, len(weights)
    lifted = solution.basis.lift(weights)
    flat = lifted.reshape(count, solution.coef.size)
    values = flat @ solution.coef.ravel()
    if limit := solution.slope.limit:
        directions = limit.directions.reshape(len(limit.directions), -1)
        signs = limit.signs(directions @ flat.T, np.abs(directions) @ np.abs(flat.T))
        values[signs != 0] = signs[signs != 0] * np.inf
    return Forms(values, estimate.covariance.whiten(lifted))


def estimable(estimate: Estimate, weights: Floats, forms: Forms) -> Forms:
    """Make NaN of the combinations whose value depends on which of some dependent columns was dropped."""
    null = estimate.solution.null
    if null is None:
        return forms
    stored = estimate.solution.basis.lift(weights)[..., : len(null)]
    broken = np.abs(stored @ null) > ALIAS_TOLERANCE * (np.abs(stored) @ np.abs(null))
    return forms._replace(values=np.where(broken.reshape(len(weights), -1).any(axis=1), np.nan, forms.values))


def unit_weights(estimate: Estimate, columns: Ints) -> Floats:
    """The combinations that pick out the coefficients of some columns, for every outcome."""
    shape = estimate.solution.finite.shape
    places = np.arange(math.prod(shape)).reshape(shape)[..., columns].ravel()
    return np.asarray(places[:, None] == np.arange(math.prod(shape)), dtype=np.float64).reshape(len(places), *shape)


def wald(estimate: Estimate, name: str, forms: Forms) -> TestResult:
    """Test that some combinations are all zero. Those that repeat the others count for nothing."""
    errors = forms.errors
    if not (np.isfinite(errors).all() and errors.all()):
        return _untestable(estimate, name, len(errors), "an estimate is infinite, or has no standard error")
    left, sizes, _ = np.linalg.svd(forms.root / errors[:, None], full_matrices=False)
    kept, standard = sizes > 1e-12 * sizes.max(initial=0), forms.values / errors
    along = left[:, kept].T @ standard
    if not np.allclose(left[:, kept] @ along, standard, rtol=1e-6, atol=1e-6):
        return _untestable(
            estimate, name, len(errors), "the hypotheses contradict each other, or outnumber the clusters"
        )
    return scaled_test(name, float(np.square(along / sizes[kept]).sum()), int(kept.sum()), estimate.df_dispersion)


def _untestable(estimate: Estimate, name: str, df: int, reason: str) -> TestResult:
    return replace(scaled_test(name, math.nan, df, estimate.df_dispersion), remark=f"Undefined: {reason}.")


def forms_table(estimate: Estimate, forms: Forms, index: pd.Index, level: float, exponentiate: bool) -> pd.DataFrame:
    """Each combination with its Wald interval and test. Standard errors stay on the link scale."""
    values, errors, df = forms.values, forms.errors, estimate.df_dispersion
    half = critical(level, df) * errors
    with np.errstate(all="ignore"):
        ends = np.array([values, values - half, values + half])
        point, lower, upper = np.exp(ends) if exponentiate else ends
        p_value = two_sided(values / errors, df)
    return pd.DataFrame(
        {"estimate": point, "std_error": errors, "lower": lower, "upper": upper, "p_value": p_value}, index=index
    )
