"""What the words of `rowwise` mean for one row.

A loop that calls the C library's `exp` or `log` cannot be vectorised. These have no calls and no branches, so it can,
on any processor. They are right to a few units in the last place, and a power to as many of its logarithm's.
"""

import math
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numba.extending import overload
from numpy.polynomial import chebyshev
from numpy.typing import ArrayLike
from scipy import special

from linkfit.compiler import rowwise
from linkfit.compiler.jit import INLINED, inlined

_F = TypeVar("_F", bound=Callable[..., Any])
_FRACTION_BITS = 52
_BIAS = 1023
# Adding this rounds a number to a whole one, which is then in the lowest bits of the sum.
_ROUNDER = 1.5 * 2.0**_FRACTION_BITS
_ROUNDER_BITS = int(np.float64(_ROUNDER).view(np.int64))
_ROOT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
# log 2 in two parts. The first is so short that its product with any exponent is exact.
_LOG2 = 355 / 512
_LOG2_REST = -2.1219444005469058277e-4
_LEAST_NORMAL = 2.0**-1022
_ERFCX_CENTRE = 4.0


def _meaning_of(word: Callable[..., Any]) -> Callable[[_F], _F]:
    def register(function: _F) -> _F:
        overload(word, jit_options=INLINED, strict=False)(lambda *_: function)
        return inlined(function)

    return register


def _polynomial(coefficients: ArrayLike) -> Callable[[float], float]:
    """The function with some coefficients, the constant first."""
    known = np.asarray(coefficients)
    groups = np.pad(known, (0, -len(known) % 4)).reshape(-1, 4)[::-1].copy()

    @inlined
    def cubic(x: float, at: int) -> float:
        return (groups[at, 0] + groups[at, 1] * x) + (x * x) * (groups[at, 2] + groups[at, 3] * x)  # type: ignore[no-any-return]

    # Horner's rule over groups of four terms, which the processor can work out side by side.
    @inlined
    def horner(x: float) -> float:
        total = cubic(x, 0)
        for at in range(1, len(groups)):
            total = total * ((x * x) * (x * x)) + cubic(x, at)
        return total

    return horner


def _approximation(function: Callable[[Any], Any], degree: int) -> Callable[[float], float]:
    """The polynomial that best fits a function at Chebyshev's points between -1 and 1."""
    points = chebyshev.chebpts1(20 * degree)
    return _polynomial(chebyshev.cheb2poly(chebyshev.chebfit(points, function(points), degree)))


def _flattened_erfcx(t: Any) -> Any:
    x = _ERFCX_CENTRE * (1 + t) / (1 - t)
    return (1 + 2 * x) * special.erfcx(x)


def _flattened_arctan(t: Any) -> Any:
    x = np.sqrt((1 + t) / 2)
    return np.arctan(x) / x


_exp_series = _polynomial([1 / math.factorial(order) for order in range(2, 14)])
_atanh_series = _polynomial([2 / order for order in range(3, 27, 2)])
_erfcx_series = _approximation(_flattened_erfcx, 23)
_arctan_series = _approximation(_flattened_arctan, 19)


@_meaning_of(rowwise.each)
@_meaning_of(rowwise.numbered)
def _each(rows: int) -> range:
    # Unsigned, as the test for a negative subscript can keep a loop from being vectorised.
    return range(np.uint64(rows))


@_meaning_of(rowwise.position)
def _position(value: float) -> int:
    return int(value)


@_meaning_of(rowwise.may_exceed)
def _may_exceed(value: float, bound: float) -> bool:
    return True


@_meaning_of(rowwise.where)
def _where(condition: bool, chosen: float, other: float) -> float:
    return chosen if condition else other


@_meaning_of(rowwise.maximum)
def _maximum(value: float, least: float) -> float:
    return least if value < least else value


@_meaning_of(rowwise.minimum)
def _minimum(value: float, most: float) -> float:
    return most if value > most else value


@_meaning_of(rowwise.ones)
def _one(value: float) -> float:
    return 1.0


@inlined
def _bits(value: float) -> int:
    return np.float64(value).view(np.int64)  # type: ignore[return-value]


@inlined
def _from_bits(bits: int) -> float:
    return np.int64(bits).view(np.float64)


@inlined
def _two_to(exponent: int) -> float:
    return _from_bits((exponent + _BIAS) << _FRACTION_BITS)


@inlined
def _reduced_exp(x: float) -> tuple[int, float]:
    """The k and the small e for which exp(x) = 2^k (1 + e)."""
    rounded = x * (1 / math.log(2)) + _ROUNDER
    k = rounded - _ROUNDER
    rest = x - k * _LOG2 - k * _LOG2_REST
    return _bits(rounded) - _ROUNDER_BITS, rest + rest * rest * _exp_series(rest)


@_meaning_of(rowwise.exp)
def _exp(x: float) -> float:
    k, excess = _reduced_exp(_minimum(_maximum(x, -746.0), 710.0))
    # In two factors, as 2^k itself can under- or overflow.
    return (1 + excess) * _two_to(k >> 1) * _two_to(k - (k >> 1))


@_meaning_of(rowwise.expm1)
def _expm1(x: float) -> float:
    k, excess = _reduced_exp(_minimum(_maximum(x, -40.0), 710.0))
    half = _two_to(k - 1)
    return 2 * (half * excess + (half - 0.5))


@_meaning_of(rowwise.log)
def _log(x: float) -> float:
    """With x = 2^k (1 + f) and f small, log(1 + f) is 2 atanh(f / (2 + f))."""
    subnormal = x < _LEAST_NORMAL
    bits = _bits(_where(subnormal, x * 2.0**_FRACTION_BITS, x))
    exponent = (bits - _ROOT_HALF_BITS) >> _FRACTION_BITS
    f = _from_bits(bits - (exponent << _FRACTION_BITS)) - 1
    k = _from_bits(exponent + _ROUNDER_BITS) - _where(subnormal, _ROUNDER + _FRACTION_BITS, _ROUNDER)
    s = f / (2 + f)
    value = k * _LOG2 + (f - s * (f - s * s * _atanh_series(s * s)) + k * _LOG2_REST)
    return _where(x > 0, _where(x < math.inf, value, x), _where(x == 0, -math.inf, math.nan))


@_meaning_of(rowwise.log1p)
def _log1p(x: float) -> float:
    rounded = 1 + x
    return _log(rounded) + _where(abs(x) < 0.5, x - (rounded - 1), 0.0)


@_meaning_of(rowwise.raised)
def _raised(x: float, exponent: float) -> float:
    return _exp(exponent * _log(x))


@_meaning_of(rowwise.erfcx)
def _erfcx(x: float) -> float:
    return _erfcx_series(1 - 2 * _ERFCX_CENTRE / (x + _ERFCX_CENTRE)) / (1 + 2 * x)


@_meaning_of(rowwise.arccot)
def _arccot(x: float) -> float:
    far = abs(x) > 1
    tangent = _where(far, 1 / x, -x)
    return tangent * _arctan_series(2 * tangent * tangent - 1) + _where(far, _where(x < 0, math.pi, 0.0), math.pi / 2)
