"""Linear combinations of the coefficients: their estimates, covariances and Wald tests."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from linkfit.arrays import Floats, Ints
from linkfit.fitting.estimate import Estimate
from linkfit.inference.distributions import criticals, two_sided
from linkfit.inference.result import TestResult, scaled_test
from linkfit.inference.sizes import require_square
from linkfit.linalg.matrix import Matrix

NO_ERROR = "an estimate is infinite, or has no standard error"
# A direction with under this share of the greatest standard deviation only repeats the others.
_REPEATED = 1e-12
# Clusters' scores sum to zero only as nearly as the search converged, and the rest must not pass for variance.
_UNINFORMED = 1e-7


class Forms(NamedTuple):
    """Estimates, and a row for each whose inner products are their covariances.

    An estimate is infinite or NaN where separation or aliasing leaves no finite one. `weights` are the combinations.
    """

    values: Floats
    root: Floats
    weights: Floats

    @property
    def errors(self) -> Floats:
        """The standard errors."""
        return np.where(np.isfinite(self.values), np.linalg.norm(self.root, axis=1), np.nan)


def evaluate_forms(estimate: Estimate, weights: Floats) -> Forms:
    """Estimate combinations, each of which has a weight for every place."""
    solution = estimate.solution
    lifted = solution.index.lift(weights)
    values = lifted @ solution.coef
    if limit := solution.limit:
        signs = limit.signs(limit.directions @ lifted.T, np.abs(limit.directions) @ np.abs(lifted.T))
        values[signs != 0] = signs[signs != 0] * np.inf
    return Forms(values, estimate.covariance.whiten(lifted), weights)


def linearized(estimate: Estimate, values: Floats, gradient: Floats) -> Forms:
    """The forms that the delta method puts in place of some estimates, given their working gradients."""
    index, basis = estimate.index, estimate.index.basis
    linear, free = index.split(gradient)
    model = linear[..., basis.positions]
    if basis.origin is not None:
        model = model + model[..., :1] * basis.origin[basis.positions]
    weights = index.joined(model, free)
    if index.absorbs_intercept:
        weights[:, 0] = 0.0
    return Forms(values, estimate.covariance.whiten(gradient), weights)


def degrees_of_freedom(estimate: Estimate, forms: Forms) -> Floats:
    """The degrees of freedom of each combination's standard error. Under CR2 each has its own."""
    if errors := estimate.mixed and estimate.mixed.satterthwaite:
        return errors.degrees(forms.weights)
    if estimate.robust:
        return estimate.robust.degrees(forms.weights, estimate.index)
    return np.full(len(forms.values), float(estimate.df_dispersion))


def margins(estimate: Estimate, forms: Forms, level: float) -> Floats:
    """The half-width of each combination's Wald interval."""
    return criticals(level, degrees_of_freedom(estimate, forms)) * forms.errors


def estimable(estimate: Estimate, weights: Floats, forms: Forms) -> Forms:
    """Make NaN of the combinations whose value depends on which of some dependent columns was dropped."""
    solution = estimate.solution
    if solution.null is None:
        return forms
    rows = solution.basis.lift(solution.index.split(weights)[0]).reshape(-1, solution.basis.width)
    broken = solution.inestimable(Matrix.of(rows.T)).reshape(len(weights), solution.index.linear).any(axis=1)
    return forms._replace(values=np.where(broken, np.nan, forms.values))


def unit_weights(estimate: Estimate, columns: Ints) -> Floats:
    """The combinations that pick out the coefficients of some columns, in every linear predictor."""
    size = len(estimate.solution.finite)
    places = estimate.index.places(columns)
    order = max(len(places), math.isqrt(len(places) * size))
    require_square(order, "A joint Wald test of these coefficients", "Test fewer at once")
    return np.asarray(places[:, None] == np.arange(size), dtype=np.float64)


def wald(estimate: Estimate, name: str, forms: Forms) -> TestResult:
    """Test that some combinations are all zero. Those that repeat the others count for nothing."""
    errors = forms.errors
    if not (np.isfinite(errors).all() and errors.all()):
        return untestable(estimate, name, len(errors), NO_ERROR)
    if not len(errors):
        return scaled_test(name, math.nan, 0, estimate.df_dispersion)
    if estimate.smooth:
        from linkfit.inference.smooths import columns_test, whole_columns

        if (columns := whole_columns(estimate.smooth, forms.weights, forms.values)) is not None:
            return columns_test(estimate.smooth, columns, name)
    if (scores := _independent_scores(estimate, forms)) is None:
        return untestable(
            estimate, name, len(errors), "the hypotheses contradict each other, or outnumber the clusters"
        )
    statistic = float(scores @ scores)
    rank = len(scores)
    if variances := estimate.mixed and estimate.mixed.satterthwaite:
        return scaled_test(name, statistic, rank, variances.joint_degrees(forms.weights, rank))
    if not (robust := estimate.robust):
        return scaled_test(name, statistic, rank, estimate.df_dispersion)
    df = robust.joint_degrees(forms.weights, estimate.index, rank)
    if not robust.hotelling:
        return scaled_test(name, statistic, rank, df)
    if not (spare := df - rank + 1) > 0:
        return untestable(estimate, name, rank, "too few clusters inform so many hypotheses at once")
    return scaled_test(name, statistic * spare / df, rank, spare)


def _independent_scores(estimate: Estimate, forms: Forms) -> Floats | None:
    """Uncorrelated z scores that hold all of some estimates, or None if part of those lies where nothing varies."""
    robust = estimate.robust
    # A sandwich is judged against its bread, so that estimates which are merely correlated all count.
    root = robust.bread.whiten(estimate.index.lift(forms.weights)) if robust else forms.root
    lengths = np.linalg.norm(root, axis=1)
    # The bread lacks the dispersion.
    unit = (forms.errors / lengths).max()
    values = forms.values / (unit * lengths)
    if (mix := _decorrelation(root / lengths[:, None], values, _REPEATED)) is None:
        return None
    scores = np.asarray(mix @ values)
    if not robust:
        return scores
    mix = _decorrelation(mix @ (forms.root / (unit * lengths[:, None])), scores, _UNINFORMED)
    return None if mix is None else mix @ scores


def _decorrelation(root: Floats, values: Floats, least: float) -> Floats | None:
    """The combinations with unit variance and no correlation, unless some values lie partly outside them."""
    left, sizes, _ = np.linalg.svd(root, full_matrices=False)
    kept = sizes > least * sizes.max(initial=0)
    left = left[:, kept]
    return (left / sizes[kept]).T if np.allclose(left @ (left.T @ values), values, rtol=1e-6, atol=1e-6) else None


def untestable(estimate: Estimate, name: str, df: int, reason: str) -> TestResult:
    """A test that is undefined, with the reason."""
    return replace(scaled_test(name, math.nan, df, estimate.df_dispersion), remark=f"Undefined: {reason}.")


def forms_table(estimate: Estimate, forms: Forms, index: pd.Index, level: float, exponentiate: bool) -> pd.DataFrame:
    """Each combination with its Wald interval and test. Standard errors stay on the link scale."""
    values, errors = forms.values, forms.errors
    df = degrees_of_freedom(estimate, forms)
    half = criticals(level, df) * errors
    with np.errstate(all="ignore"):
        ends = np.array([values, values - half, values + half])
        point, lower, upper = np.exp(ends) if exponentiate else ends
        p_value = two_sided(values / errors, df)
    return pd.DataFrame(
        {"estimate": point, "std_error": errors, "lower": lower, "upper": upper, "p_value": p_value}, index=index
    )
