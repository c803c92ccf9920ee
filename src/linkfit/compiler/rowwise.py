"""The words in which row terms are written.

Here each acts on whole arrays. When a row term is compiled, `elementary` gives each its meaning for one row. So a row
term may use these, arithmetic, `abs`, `np.sqrt` and other row terms, and may not change an argument's value in place.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy import special

from linkfit.arrays import Floats, Ints, Mask

# Arrays of so many values stay in the cache, and their memory is reused instead of being asked of the system.
_RUN = 16_000


def each(rows: int) -> Iterable[Any]:
    """Subscripts that reach every row: slices, or when compiled one row after the other."""
    return [slice(start, min(start + _RUN, rows)) for start in range(0, rows, _RUN)]


def numbered(rows: int) -> Iterable[Any]:
    """As `each`, for a subscript that stands beside a `position`."""
    return (np.arange(rows),)


def position(values: Floats) -> Ints:
    """Whole numbers as subscripts."""
    return values.astype(np.intp)


def may_exceed(values: Floats, bound: float) -> bool:
    """Whether some value may be beyond a bound in size. It spares arrays needless work, and is true when compiled."""
    if values.size <= _RUN and np.vdot(values, values) < bound**2:
        return False
    return bool(max(values.max(initial=0), -values.min(initial=0)) > bound)


def where(condition: Mask, chosen: Floats | float, other: Floats | float) -> Floats:
    """One value or the other. Both are worked out."""
    return np.where(condition, chosen, other)


def maximum(values: Floats, least: Floats | Mask | float) -> Floats:
    """The greater of two, or NaN if the first is."""
    return np.maximum(values, least)


def minimum(values: Floats, most: Floats | float) -> Floats:
    """The lesser of two, or NaN if the first is."""
    return np.minimum(values, most)


def ones(values: Floats) -> Floats:
    """1 for each value."""
    return np.ones_like(values)


def exp(values: Floats) -> Floats:
    """The exponential."""
    return np.exp(values)


def expm1(values: Floats) -> Floats:
    """The exponential less 1."""
    return np.expm1(values)


def log(values: Floats) -> Floats:
    """The natural logarithm."""
    return np.log(values)


def log1p(values: Floats) -> Floats:
    """The logarithm of 1 more."""
    return np.log1p(values)


def raised(values: Floats, exponent: float) -> Floats:
    """A power of values that are not negative."""
    return values**exponent


def erfcx(values: Floats) -> Floats:
    """exp(x²) erfc(x), for values that are not negative."""
    return np.asarray(special.erfcx(values))


def arccot(values: Floats) -> Floats:
    """The angle between 0 and π that has some cotangent."""
    return np.arctan2(1.0, values)
