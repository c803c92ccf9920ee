"""The names of the bands that `cut` makes."""

import re
from collections.abc import Callable
from itertools import pairwise

from linkfit.arrays import Floats
from linkfit.data.columns import label

_FEW_DIGITS = 3
_WRITTEN_DIGITS = 12
_BREAK = r"-?(?:[\d.]+(?:e[-+]\d+)?|Inf)"
_INTERVAL = re.compile(rf"[(\[]{_BREAK},{_BREAK}[)\]]")


def usual_digits(breaks: Floats, *, learned: bool) -> int:
    """Breaks that someone wrote out are shown whole, and computed ones with R's three digits."""
    return _FEW_DIGITS if learned or is_rounded(breaks, _WRITTEN_DIGITS) else _WRITTEN_DIGITS


def is_rounded(breaks: Floats, digits: int | None) -> bool:
    """Whether the names leave out digits of some break."""
    return _ends(breaks, digits) != [*map(label, breaks.tolist())]


def interval_names(breaks: Floats, digits: int | None, *, right: bool) -> list[str]:
    """Each band's name, with more digits only where needed to tell the breaks apart."""
    pairs = pairwise(_ends(breaks, digits))
    return [(f"({a},{b}]" if right else f"[{a},{b})").replace("inf", "Inf") for a, b in pairs]


def without_breaks(name: str) -> str:
    """A name without those of any bands in it, whose digits depend on the release."""
    return _INTERVAL.sub("", name)


def _ends(breaks: Floats, digits: int | None) -> list[str]:
    """Only a fit that an earlier release saved has no `digits`."""
    rounded: Callable[[float, int], float] = _rounded_formerly if digits is None else _rounded
    for shown in range(min(digits or _FEW_DIGITS, 17), 18):
        ends = [label(rounded(end, shown)) for end in breaks.tolist()]
        if len(set(ends)) == len(ends):
            break
    return ends


def _rounded(end: float, digits: int) -> float:
    """The whole part stays, as 15534 is no longer than R's 1.55e+04."""
    return round(end, 0) if abs(end) >= 10**digits else float(f"{end:.{digits}g}")


def _rounded_formerly(end: float, digits: int) -> float:
    """A saved fit finds its coefficients by the names that this gave."""
    return float(f"{end:.{digits}g}") if len(f"{end:g}") > 7 else end
