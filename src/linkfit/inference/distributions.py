"""Tail areas and quantiles. An infinite df stands for a known dispersion."""

import math

import numpy as np
from scipy import special

from linkfit.arrays import Floats
from linkfit.errors import LinkfitError


def two_sided(statistic: Floats, df: float | Floats) -> Floats:
    """The p-values of t statistics, taken from the tail so that small ones keep their digits."""
    tail = -np.abs(statistic)
    return np.asarray(2 * (special.ndtr(tail) if np.isinf(df).all() else special.stdtr(df, tail)))


def check_level(level: float) -> None:
    """Refuse a coverage that is not a probability."""
    if not (isinstance(level, float | np.floating) and 0 < level < 1):
        raise LinkfitError(f"level must be between 0 and 1, such as 0.95, not {level!r}.")


def critical(level: float, df: float) -> float:
    """The half-width of an interval, in standard errors."""
    check_level(level)
    tail = (1 - level) / 2
    return -float(special.ndtri(tail) if math.isinf(df) else special.stdtrit(df, tail))


def criticals(level: float, df: Floats) -> Floats:
    """`critical` for each of many degrees of freedom, which are often the same."""
    check_level(level)
    distinct, which = np.unique(df, return_inverse=True)
    tail = (1 - level) / 2
    return -np.where(np.isinf(distinct), special.ndtri(tail), special.stdtrit(distinct, tail))[which]


def chi_square_tail(statistic: float, df: float) -> float:
    """The upper tail of the chi-square distribution, or NaN without degrees of freedom."""
    return float(special.chdtrc(df, max(statistic, 0.0))) if df > 0 else math.nan


def f_tail(statistic: float, df: float, df_residual: float) -> float:
    """The upper tail of the F distribution, or NaN without degrees of freedom."""
    return float(special.fdtrc(df, df_residual, max(statistic, 0.0))) if df > 0 and df_residual > 0 else math.nan


def normal_equivalent(statistic: float, df: float) -> float:
    """The normal quantile that has the tail areas of a chi-square statistic."""
    statistic = max(statistic, 0.0)
    below, above = float(special.chdtr(df, statistic)), float(special.chdtrc(df, statistic))
    if min(below, above) > 1e-300:
        return float(special.ndtri(below) if below < above else -special.ndtri(above))
    # So far out that the tail underflows, by Wilson and Hilferty's cube root, which is then at least as far.
    far = (math.cbrt(statistic / df) - 1 + 2 / (9 * df)) / math.sqrt(2 / (9 * df))
    return math.copysign(max(abs(far), -float(special.ndtri(1e-300))), statistic - df)
