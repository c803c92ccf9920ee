"""The log of the gamma function as Stirling's formula and a remainder, in the words of `compiler.rowwise`.

Densities are differences of such logs. With the large terms cancelled by hand, what is left keeps its digits.
"""

import math
from typing import NamedTuple

from linkfit.arrays import Floats
from linkfit.compiler.rowwise import log, log1p, minimum, where

LOG_TAU = math.log(math.tau)
# From here on, seven terms of each series reach the last digit.
_SHIFT = 8.0


class Curved(NamedTuple):
    """A function's value and its first two derivatives."""

    value: Floats
    first: Floats
    second: Floats


def remainder(x: Floats) -> Curved:
    """What Stirling's formula leaves of log Γ(x), then digamma(x) - log x, and the derivative of the latter."""
    small = x < _SHIFT
    low = minimum(x, _SHIFT)
    far = _series(where(small, x + _SHIFT, x))
    # The eight factors of Γ(x + 8) / Γ(x), taken in pairs from the outside in.
    pair = low * (low + 7)
    a, b, c, d = 1 / pair, 1 / (pair + 6), 1 / (pair + 10), 1 / (pair + 12)
    width = 2 * low + 7
    total = a + b + c + d
    shifted = low + _SHIFT
    growth = log(shifted / low)
    fourth = (shifted * shifted) * (shifted * shifted)
    value = (low - 0.5) * growth - _SHIFT + log(fourth * fourth * (a * b) * (c * d))
    second = width * width * (a * a + b * b + c * c + d * d) - 2 * total - _SHIFT / (low * shifted)
    return Curved(
        far.value + where(small, value, 0.0),
        far.first + where(small, growth - width * total, 0.0),
        far.second + where(small, second, 0.0),
    )


def _series(x: Floats) -> Curved:
    u = 1 / x
    v = u * u
    value = 1 / 12 - v * (1 / 360 - v * (1 / 1260 - v * (1 / 1680 - v * (1 / 1188 - v * (691 / 360360 - v / 156)))))
    first = 1 / 12 - v * (1 / 120 - v * (1 / 252 - v * (1 / 240 - v * (1 / 132 - v * (691 / 32760 - v / 12)))))
    second = 1 / 6 - v * (1 / 30 - v * (1 / 42 - v * (1 / 30 - v * (5 / 66 - v * (691 / 2730 - v * (7 / 6))))))
    return Curved(u * value, -(u / 2 + v * first), v * (0.5 + u * second))


def log_factorial(count: Floats) -> Floats:
    """The log of Γ(count + 1)."""
    x = count + 1
    return (x - 0.5) * log(x) - x + LOG_TAU / 2 + remainder(x).value


def rising(x: Floats, count: Floats) -> Curved:
    """The log of x (x + 1) ... (x + count - 1) / x^count, and its derivatives in log x. All vanish as x grows."""
    end = x + count
    below, above = remainder(x), remainder(end)
    growth = log1p(count / x)
    first = x * (growth + (above.first - below.first)) - count
    return Curved(
        (end - 0.5) * growth - count + (above.value - below.value),
        first,
        first + count * count / end + x * x * (above.second - below.second),
    )
