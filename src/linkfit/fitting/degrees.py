"""The degrees of freedom of a prediction, where the coefficients' are not all the same.

Those of a row can be far fewer than any of its coefficients': at the mean of the years, a prediction rests on the
groups alone, while the intercept at the year 0 rests on the slope.
"""

from collections.abc import Callable

import numpy as np

from linkfit.arrays import Floats
from linkfit.fitting.estimate import Estimate
from linkfit.fitting.sandwich.covariance import RobustCovariance
from linkfit.linalg.matrix import Matrix
from linkfit.linalg.rows import block_rows
from linkfit.parallel.threads import single_blas

# Each row costs the square of the columns.
_MOST_MIXED_COLUMNS = 300


def row_degrees(estimate: Estimate, stored: Matrix, x: Matrix, amounts: Callable[[], Floats]) -> Floats:
    """For some combinations of the predictors of some rows, which come as they are `stored` and as working ones.

    The `amounts` of the predictors are by combination, predictor and row. The result is by combination and row,
    with one combination for all where they do not differ.
    """
    least = _least_of_coefficients(estimate, stored)
    if (mixed := estimate.mixed) and (errors := mixed.satterthwaite):
        if estimate.index.size > _MOST_MIXED_COLUMNS:
            return np.minimum(least, df_between_groups(mixed))[None]
        own = errors.degrees(estimate.index.basis.undo(x).T)
        return np.where(np.isnan(own), least, own)[None]
    if (robust := estimate.robust) and robust.hotelling and not robust.even:
        with single_blas():
            return np.array([_clustered(estimate, robust, x, each, least) for each in amounts()])
    return least[None]


def df_between_groups(estimate: Estimate) -> int:
    """Those of a mean that rests on the random factor with the fewest groups."""
    return min(len(each.levels) for each in estimate.design.encoder.random) - 1


def _clustered(estimate: Estimate, robust: RobustCovariance, x: Matrix, amounts: Floats, least: Floats) -> Floats:
    step = block_rows(estimate.index.size)
    df = np.empty(len(x))
    for start in range(0, len(x), step):
        run = slice(start, start + step)
        df[run] = robust.refined(estimate.index.row_forms(x.take(run), amounts[:, run]), least[run], many=True)
    return df


def _least_of_coefficients(estimate: Estimate, x: Matrix) -> Floats:
    """For each encoded row, the least degrees of freedom of the coefficients that it involves."""
    known = np.nan_to_num(estimate.df_coefficients, nan=-np.inf, posinf=np.inf)
    most = known.max(initial=-np.inf) if known.size else estimate.df_dispersion
    if (known == most).all():
        return np.full(len(x), most)
    linear, free = estimate.index.split(np.where(known > 0, known, most))
    stored = np.full(x.width, most)
    stored[estimate.design.layout.positions] = linear.min(axis=0)
    dense = np.where(x.dense != 0, stored[x.coded :, None], most)
    return np.asarray(np.concatenate([dense, stored[x.codes]]).min(axis=0, initial=free.min(initial=most)))
