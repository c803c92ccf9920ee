"""Reduce any number of rows to what an eye can take in: a point for each spot, means of bins, a smooth curve."""

import numpy as np
from scipy.interpolate import make_smoothing_spline

from linkfit.arrays import Floats, Ints

_KNOTS = 60


def _cells(values: Floats, count: int) -> Ints:
    """Each value's place among intervals of equal width."""
    span = np.ptp(values) or 1.0
    return np.asarray(np.minimum((values - values.min()) * (count / span), count - 1), dtype=np.intp)


def thinned(x: Floats, y: Floats, counts: Floats, shape: tuple[int, int]) -> tuple[Ints, Floats]:
    """One row from each occupied cell of a grid, so that no outlier is lost, and the count of that cell."""
    cells = _cells(x, shape[0]) * shape[1] + _cells(y, shape[1])
    totals = np.bincount(cells, counts)
    rows = np.zeros(len(totals), dtype=np.intp)
    rows[cells] = np.arange(len(cells))
    order = np.argsort(totals, kind="stable")[np.count_nonzero(totals == 0) :]
    return rows[order], np.asarray(totals[order], dtype=np.float64)


def equal_bins(x: Floats, weights: Floats, count: int) -> Ints:
    """Each row's place among about `count` bins of equal weight. Ties share a bin, and few values get one each."""
    values, places = np.unique(x, return_inverse=True)
    if len(values) <= count:
        return places
    totals = np.bincount(places, weights)
    bins = ((np.cumsum(totals) - totals / 2) * (count / totals.sum())).astype(np.intp)
    return np.unique(bins, return_inverse=True)[1][places]


def bin_means(bins: Ints, weights: Floats, *columns: Floats) -> tuple[Floats, Floats]:
    """The total weight of each bin that has rows, and a row of weighted means for each column."""
    totals = np.asarray(np.bincount(bins, weights), dtype=np.float64)
    used = totals > 0
    return totals[used], np.array([np.bincount(bins, weights * column)[used] for column in columns]) / totals[used]


def _well_covered(x: Floats) -> Floats:
    """The range without a long tail's last rows, or one or two beyond a wide gap. Those would bend a curve alone."""
    ends = np.quantile(x, [0.001, 0.999], method="nearest")
    if len(x) < 10:
        return ends
    third = np.partition(x, [2, len(x) - 3])[[2, -3]]
    return np.where(np.abs(ends - third) > np.ptp(ends) / 2, third, ends)


def smoothed(x: Floats, y: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """A curve through the mean of y. It is not robust, since that would ignore the rarer outcome of binary data."""
    kept = np.isfinite(x) & np.isfinite(y)
    if kept.any():
        low, high = _well_covered(x[kept])
        kept &= (low <= x) & (x <= high)
    x = x[kept]
    y = y[kept]
    weights = weights[kept]
    if not len(x) or np.ptp(x) <= 1e-9 * np.abs(x).max():
        return np.empty(0), np.empty(0)
    totals, (centres, means) = bin_means(_cells(x, _KNOTS), weights, x, y)
    if len(centres) < 5:
        return centres, means
    # About four degrees of freedom on a hundred rows, and slowly more on more.
    start = centres[0]
    span = np.ptp(centres)
    penalty = 2e-3 / np.sqrt(weights.sum())
    knots = np.linspace(0, 1e-4, len(centres)) + (centres - start) / span  # Kept apart, for the spline's sake.
    spline = make_smoothing_spline(knots, means, totals / totals.sum(), lam=penalty)
    steps = np.linspace(0, 1, 100)
    return start + span * steps, np.asarray(spline(steps), dtype=np.float64)
