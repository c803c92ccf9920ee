"""Bias-corrected and accelerated intervals (Efron, 1987)."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from linkfit.arrays import Floats


class Interval(NamedTuple):
    """The standard deviation of some replicates, their limits, and whether a limit is the most extreme of them."""

    std_error: float
    lower: float
    upper: float
    extreme: bool


def bca(observed: float, replicates: Floats, acceleration: float, reach: float) -> Interval:
    """The interval that reaches so many standard errors either way. Infinite replicates count in it, and NaN do not.

    It has no limits if all replicates lie on one side of the estimate.
    """
    ordered = np.sort(replicates[~np.isnan(replicates)])
    finite = ordered[np.isfinite(ordered)]
    count = len(ordered)
    if len(finite) < 2 or not np.isfinite(observed):
        return Interval(np.nan, np.nan, np.nan, False)
    # Replicates that differ from the estimate by rounding alone are ties, and count half.
    tied = np.abs(ordered - observed) <= 1e-7 * finite.std() + 1e-13 * abs(observed)
    below = ((ordered < observed) & ~tied).sum() + tied.sum() / 2
    spread = float(finite.std(ddof=1))
    if not 0 < below < count:
        return Interval(spread, np.nan, np.nan, False)
    bias = ndtri(below / count)
    ends = bias + np.array([-reach, reach])
    shares = ndtr(bias + ends / np.maximum(1 - acceleration * ends, 1e-9))
    places = np.array([np.floor(shares[0] * (count + 1)), np.ceil(shares[1] * (count + 1))]) - 1
    lower, upper = ordered[np.clip(places, 0, count - 1).astype(np.intp)]
    return Interval(spread, lower, upper, bool(places[0] < 0 or places[1] >= count))


def accelerations(influences: Floats) -> Floats:
    """For each column, a sixth of the skewness of the sum of its values, each taken as a random term."""
    return np.asarray((_shares(influences) ** 3).sum(axis=0) / 6)


def degrees_of_freedom(influences: Floats, most: float) -> Floats:
    """For each column, Satterthwaite's degrees of freedom of its sum of squares. Few large values make them few."""
    excess = (_shares(influences) ** 4).sum(axis=0) - 3 / (len(influences) + 2)
    return np.asarray(1 / (1 / most + np.maximum(excess, 0.0) / 2))


def _shares(influences: Floats) -> Floats:
    """Each column's finite values, centred and scaled to a length of 1."""
    known = np.isfinite(influences)
    values = np.where(known, influences, 0.0)
    centred = np.where(known, values - values.sum(axis=0) / np.maximum(known.sum(axis=0), 1), 0.0)
    return np.asarray(centred / np.maximum(np.linalg.norm(centred, axis=0), 1e-300))
