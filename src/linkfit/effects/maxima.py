"""The distribution of the largest of several |t| statistics, by quadrature, so that no result is random."""

import math
from collections.abc import Callable
from functools import lru_cache

import numpy as np
from scipy.interpolate import make_interp_spline
from scipy.optimize import brentq
from scipy.special import ndtr

from linkfit.arrays import Floats
from linkfit.inference.distributions import critical

Tail = Callable[[Floats], Floats]
"""The probability that the largest of some |z| statistics is over each of some values."""
_FARTHEST = 37.0
_KNOTS = np.concatenate([np.arange(0, 8, 0.04), np.linspace(8, _FARTHEST, 59)])
_MOST_LOADING = 0.999


def _interpolated(tails: Floats) -> Tail:
    spline = make_interp_spline(_KNOTS, np.log(tails), k=5)
    return lambda z: np.where(z > _FARTHEST, 0.0, np.exp(spline(np.minimum(z, _FARTHEST))))


@lru_cache(maxsize=8)
def range_tail(levels: int) -> Tail:
    """For all differences among independent means of equal variance, which is Tukey's case."""
    step = 0.1
    ranges = math.sqrt(2) * _KNOTS[:, None]
    largest = ranges / 2 + np.arange(-9, 9, step)
    below = ndtr(largest)
    with np.errstate(divide="ignore"):
        # Given the largest mean, the chance that another lies further below it than the range.
        beyond = -np.expm1((levels - 1) * np.log1p(-np.minimum(ndtr(largest - ranges) / below, 1)))
    density = levels * np.exp(-(largest**2) / 2) / math.sqrt(math.tau) * below ** (levels - 1)
    return _interpolated(step * (density * beyond).sum(axis=1))


def factor_tail(loadings: Floats) -> Tail:
    """For statistics whose correlations are products of loadings, as with a shared control, which is Dunnett's case."""
    spreads = np.sqrt(1 - loadings**2)
    step = min(0.25, spreads.min() / 2)
    shared = np.arange(step / 2, _FARTHEST + 8, step)
    within = np.zeros((len(_KNOTS), len(shared)))
    bound = _KNOTS[:, None]
    with np.errstate(divide="ignore"):
        for loading, spread in zip(loadings, spreads, strict=True):
            outside = ndtr((loading * shared - bound) / spread) + ndtr((-loading * shared - bound) / spread)
            within += np.log1p(-np.minimum(outside, 1))
    return _interpolated(-np.expm1(within) @ np.exp(-(shared**2) / 2) * 2 * step / math.sqrt(math.tau))


def one_factor(correlation: Floats) -> Floats:
    """The loadings whose products are nearest to some correlations, by least squares."""
    others = correlation - np.eye(len(correlation))
    loadings = np.sqrt(np.abs(others).max(axis=1)) * np.where(correlation[0] < 0, -1, 1)
    for _ in range(500):
        before = loadings.copy()
        for at, row in enumerate(others):
            size = loadings @ loadings - loadings[at] ** 2
            loadings[at] = max(min(row @ loadings / size, _MOST_LOADING), -_MOST_LOADING) if size > 1e-14 else 0.0
        if np.abs(loadings - before).max() < 1e-11:
            break
    return np.asarray(loadings)


def studentized(tail: Tail, statistic: float, df: float) -> float:
    """A tail averaged over the estimate of the standard deviation, on the log scale of which the rule is even."""
    if math.isinf(df) or math.isinf(statistic):
        return min(float(tail(np.array(statistic))), 1.0)
    width = 1 / math.sqrt(2 * df)
    logs = np.arange(-30 / df - 9 * width, min(9 * width + 1.5, 40 * width), min(width / 2, 0.04))

    def density(log: Floats) -> Floats:
        return np.exp(df * (log - np.expm1(2 * log) / 2))

    # A large statistic is likeliest when the standard deviation is underestimated.
    moved = logs - math.log1p(statistic**2 / df) / 2
    return min(float(tail(statistic * np.exp(moved)) @ density(moved) / density(logs).sum()), 1.0)


def quantile(tail: Tail, count: int, level: float, df: float) -> float:
    """The critical value of `count` statistics, which lies between that of one and Bonferroni's."""
    low, high = critical(level, df), critical(1 - (1 - level) / count, df)
    return float(brentq(lambda value: studentized(tail, value, df) - (1 - level), 0.99 * low, 1.01 * high, xtol=1e-12))
