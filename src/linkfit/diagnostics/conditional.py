"""The residuals of rows about their own groups' means, and the groups' effects, each on a standard scale."""

from functools import partial

import numpy as np

from linkfit.arrays import Floats
from linkfit.fitting import per_row
from linkfit.fitting.mixed.estimate import GroupEffects, MixedEstimate
from linkfit.inference.study import study_of


def standardized_residuals(estimate: MixedEstimate) -> Floats:
    """Pearson's residuals, which in a linear model are scaled to a variance of 1. The rows are in memory."""
    rows = estimate.rows
    values = np.asarray(rows.join(partial(per_row.residuals, estimate.glm, estimate.solution.coef, "pearson")))
    if not estimate.linear:
        return values
    counts = rows.join(lambda block: block.counts())
    # A sample of the rows does not show the groups' sizes.
    if len(values) == estimate.design.size:
        values = values / np.sqrt(
            1 - _own_shares(estimate, rows.join(lambda block: block.prior() + 0 * block.y), counts)
        )
    return np.asarray(values / np.sqrt(np.average(np.square(values), weights=counts)))


def _own_shares(estimate: MixedEstimate, weights: Floats, counts: Floats) -> Floats:
    """About how much of each row's error its smallest group has absorbed. That is its leverage for one intercept."""
    factor, found = max(zip(estimate.factors, estimate.groups, strict=True), key=lambda pair: len(pair[0].levels))
    codes = factor.groups(estimate.data.sample.table).codes
    totals = np.bincount(codes, weights * counts)[codes]
    return np.asarray(weights * found.variance / (totals * found.variance + estimate.dispersion))


def residual_df(estimate: MixedEstimate) -> float:
    """The rows less the fixed effects, and less what the groups' effects use."""
    shrunk = (1 - np.square(each.errors) / each.covariance.diagonal()[:, None] for each in estimate.groups)
    # No more is taken off than one factor's effects use, as those of several overlap.
    used = max(np.nansum(each.clip(0, 1), axis=1).max() for each in shrunk)
    return float(estimate.design.nobs - estimate.solution.rank - used)


def pearson_ratio(estimate: MixedEstimate) -> float:
    """How many times as much as their family allows the responses of a GLM vary within their groups."""
    return 1.0 if study_of(estimate).single_events else estimate.pearson / max(residual_df(estimate), 1.0)


def standardized_effects(found: GroupEffects) -> Floats:
    """Each effect over the spread that shrinkage leaves it, or NaN where it leaves none."""
    whole = found.covariance.diagonal()[:, None]
    left = whole - np.square(found.errors)
    return np.asarray(found.effects / np.sqrt(np.where(left > 1e-8 * whole, left, np.nan)))
