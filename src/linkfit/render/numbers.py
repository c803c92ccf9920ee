"""Spell numbers for people."""

import math
from collections.abc import Iterable, Sequence

_STARS = ((0.001, "***"), (0.01, "**"), (0.05, "*"), (0.1, "."))
STAR_LEGEND = "Significance: " + "  ".join(f"{mark} p < {limit}" for limit, mark in _STARS)


def number(value: float, digits: int = 5) -> str:
    """A number to some significant digits, in plain notation unless it is very large or small."""
    if not math.isfinite(value):
        return "NaN" if math.isnan(value) else "Inf" if value > 0 else "-Inf"
    return f"{value:.0f}" if 10 ** (digits - 1) <= abs(value) < 1e12 else f"{value + 0.0:.{digits}g}"


def column(values: Iterable[float], digits: int = 4) -> list[str]:
    """Numbers with shared decimals that give the smallest its digits, or in scientific notation if that is shorter."""
    values = list(values)
    sizes = [abs(value) for value in values if math.isfinite(value) and value] or [1.0]
    decimals = max(digits - 1 - math.floor(math.log10(min(sizes))), 0)
    width = max(math.floor(math.log10(max(sizes))), 0) + 1 + decimals
    style = f".{decimals}f" if width <= digits + 6 else f".{digits - 1}e"
    return [f"{value + 0.0:{style}}" if math.isfinite(value) else number(value) for value in values]


def amounts(values: Iterable[float], digits: int = 4) -> list[str]:
    """As `column`, for sizes among which a negligible one may show as 0, and so not make the rest scientific."""
    values = list(values)
    texts = column(values, digits)
    largest = max((abs(value) for value in values if math.isfinite(value)), default=0.0)
    if not (any("e" in text for text in texts) and 0.01 <= largest < 1e9):
        return texts
    decimals = max(digits + 1 - math.floor(math.log10(largest)), 0)
    return [f"{value:z.{decimals}f}" if math.isfinite(value) else number(value) for value in values]


def p_value(p: float) -> str:
    """A p-value to three digits. One that is under the precision of the arithmetic is given as a bound."""
    return "NaN" if math.isnan(p) else "<2e-16" if p < 2e-16 else f"{p:.2e}" if p < 1e-4 else f"{p:#.3g}"


def stars(p: float) -> str:
    """R's marks of significance."""
    return next((mark for limit, mark in _STARS if p < limit), "")


def grid(columns: Sequence[Sequence[str]], left: Iterable[int] = (0,)) -> list[str]:
    """Lay columns of text side by side, flush right except for those in `left`."""
    flush = set(left)
    widths = [max(map(len, cells)) for cells in columns]
    padded = [
        [cell.ljust(width) if at in flush else cell.rjust(width) for cell in cells]
        for at, (cells, width) in enumerate(zip(columns, widths, strict=True))
    ]
    return ["  ".join(row).rstrip() for row in zip(*padded, strict=True)]
