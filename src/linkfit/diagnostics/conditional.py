"""The residuals of rows about their own groups' means, and the groups' effects, each on a standard scale."""

from functools import partial

import numpy as np

from linkfit.arrays import Floats
from linkfit.fitting import per_row
from linkfit.fitting.mixed.estimate import GroupEffects, MixedEstimate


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


def standardized_effects(found: GroupEffects) -> Floats:
    """Each effect over the spread that shrinkage leaves it, or NaN where it leaves none."""
    whole = found.covariance.diagonal()[:, None]
    left = whole - np.square(found.errors)
    return np.asarray(found.effects / np.sqrt(np.where(left > 1e-8 * whole, left, np.nan)))
