"""Round estimates for publication: as far as their precision allows, and never so far that an effect vanishes."""

import math
from collections.abc import Sequence

_LARGEST_LOG = 300 * math.log(10)
_MOST_DIGITS = 6


def estimates(values: Sequence[float], *, ratio: bool = False, digits: int = 2) -> list[str]:
    """An estimate and perhaps its two limits, given on the link scale, with `digits` digits of the interval's width."""
    null = float(ratio)
    shown = [math.exp(value) if ratio else value for value in values if abs(value) < _LARGEST_LOG or not ratio]
    finite = [value for value in shown if math.isfinite(value)]
    size = max((abs(value - null) for value in finite), default=0.0)
    width = abs(finite[2] - finite[1]) if len(finite) == 3 else size / 10
    least = digits - 1 - _exponent(max(width, size * 10.0**-_MOST_DIGITS) or 1.0)

    def spelled(at: int, value: float) -> str:
        if math.isnan(value):
            return "NaN"
        if math.isinf(value):
            return "Inf" if value > 0 else "0" if ratio else "-Inf"
        if ratio and abs(value) >= _LARGEST_LOG:
            return ">1e300" if value > 0 else "<1e-300"
        value = math.exp(value) if ratio else value
        if ratio and value >= 1e6:
            return f"{value:.{digits}e}"
        magnitude = _exponent((value if ratio else size) or 1.0)
        decimals = max(least, digits - max(magnitude, 0), 0)
        if ratio and value < 0.1:
            decimals = max(decimals, digits - 1 - magnitude)
        if at and value != null and round(value, decimals) == null:
            # A limit must show on which side of no effect it lies.
            decimals = -_exponent(value - null)
        return _rounded(value, decimals, digits)

    return [spelled(at, value) for at, value in enumerate(values)]


def p_value(p: float, alpha: float = 0.05) -> str:
    """A p-value to three decimals, or as many as show that it is under `alpha`. It is blank if undefined."""
    if math.isnan(p):
        return ""
    decimals = next((count for count in range(3, 9) if not p < alpha <= round(p, count) + 1e-12), 3)
    return "<0.001" if p < 0.001 else ">0.999" if p > 0.999 else f"{p:.{decimals}f}"


def percent(level: float) -> str:
    """A coverage, as in 95% or 99.9%."""
    return f"{100 * level:.10g}%"


def _exponent(value: float) -> int:
    return math.floor(math.log10(abs(value)))


def _rounded(value: float, decimals: int, digits: int) -> str:
    if abs(value) >= 1e9:
        return f"{value:.{digits}e}"
    if decimals > _MOST_DIGITS and 0 < abs(value) < 1e-4:
        return f"{value:.{max(decimals + _exponent(value), 1)}e}"
    # Estimates that are equal but for their last bits must fall on the same side of a tie.
    return f"{round(value, decimals + _MOST_DIGITS):z.{decimals}f}"
