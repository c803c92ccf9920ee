"""One column's summaries in each group, as numbers and as they are printed."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from decimal import ROUND_HALF_UP, Context, Decimal
from typing import NamedTuple

import numpy as np

from linkfit.data.columns import Dates
from linkfit.data.convert import as_times
from linkfit.render.numbers import number
from linkfit.reporting.descriptive.characteristics import Categorical, Continuous, Distribution

_NONE = "NA"
_HALF_UP = Context(prec=60, rounding=ROUND_HALF_UP)


class Cell(NamedTuple):
    """What is shown for one group, and the numbers behind it."""

    text: str
    numbers: dict[str, float]


def number_cells(found: Continuous, statistic: str, decimals: int | None) -> Iterator[Cell]:
    """The median with the quartiles, or the mean with the standard deviation, in each group and overall."""
    decimals = _decimals(found.distributions[-1]) if decimals is None else decimals
    for each in found.distributions:
        if statistic == "mean":
            numbers = {"mean": each.mean, "sd": math.sqrt(each.variance)}
        else:
            numbers = dict(zip(("median", "q1", "q3"), each.quantiles([0.5, 0.25, 0.75]).tolist(), strict=True))
        text = _NONE
        if each.rows and isinstance(found.example, Dates):
            text = _bracketed(as_times(replace(found.example, values=np.array([*numbers.values()]))).dt.date)
        elif each.rows:
            text = _bracketed(rounded(value, decimals) for value in numbers.values())
        yield Cell(text, {"n": float(each.weights.sum()), **numbers})


def level_cells(found: Categorical, level: int) -> Iterator[Cell]:
    """A level's count and its percentage of the known values, in each group and overall."""
    for counts in found.counts:
        n, total = float(counts[level]), float(counts.sum())
        percent = 100 * (n / total) if total else math.nan
        yield Cell(f"{rounded(n, 0)} ({_percent(percent)}%)" if total else _NONE, {"n": n, "percent": percent})


def unknown_cells(unknown: Sequence[float]) -> Iterator[Cell]:
    """The count of missing values, in each group and overall."""
    return (Cell(rounded(n, 0), {"n": n}) for n in unknown)


def rounded(value: float, decimals: int) -> str:
    """A number whose halves are rounded away from zero, as by hand. Medians often end in one."""
    if math.isnan(value):
        return _NONE
    if not abs(value) < 1e15 or decimals > 20:
        return number(value, 3)
    exact = Decimal(f"{value:.15g}").quantize(Decimal(1).scaleb(-decimals), context=_HALF_UP)
    return f"{exact:z,f}"


def _bracketed(values: Iterable[object]) -> str:
    first, *others = map(str, values)
    return f"{first} ({', '.join(others)})"


def _percent(percent: float) -> str:
    """Only none shows as 0, and only all as 100."""
    if percent in (0, 100):
        return f"{percent:.0f}"
    if percent < 0.1 or percent >= 99.5:
        return "<0.1" if percent < 0.1 else ">99"
    return rounded(percent, int(percent < 9.95))


def _decimals(overall: Distribution) -> int:
    """As in gtsummary, by the spread of the middle 90%. A tiny spread still keeps two digits."""
    finite = overall.values[np.isfinite(overall.values)]
    if not finite.size:
        return 0
    spread = float(np.ptp(overall.quantiles([0.05, 0.95]).clip(finite[0], finite[-1]))) or float(np.ptp(finite))
    spread = spread or abs(finite[0]) or 20
    return 0 if spread >= 20 else 1 if spread >= 10 else max(2, 1 - math.floor(math.log10(spread)))
