"""The scale on which effects are drawn: as ratios, as differences, or in percentage points."""

from dataclasses import dataclass

import numpy as np
from matplotlib.axis import XAxis, YAxis
from matplotlib.ticker import FixedLocator, MaxNLocator, NullLocator

from linkfit.arrays import Floats
from linkfit.fitting.estimate import Estimate
from linkfit.inference.study import study_of
from linkfit.reporting.subject import Subject

_MOST_TICKS = 7
_LADDERS = ((1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 8), (1, 1.5, 2, 3, 5, 7), (1, 2, 5), (1, 3), (1,))


@dataclass(frozen=True, slots=True)
class EffectScale:
    """What an axis is called, what heads a column of its values, and what multiplies the link scale's."""

    name: str
    heading: str
    ratio: bool = False
    factor: float = 1.0


def effect_scale(estimate: Estimate, exponentiate: bool | None, plain: str = "") -> EffectScale:
    """By default ratios, if the link gives them. `plain` is the name for any other change in the linear predictor."""
    subject = Subject(estimate, "", {})
    ratio = subject.ratio
    if exponentiate is None:
        exponentiate = ratio is not None
    if len(subject.parts) > 1:
        name = "Ratio" if exponentiate else "Coefficient"
        return EffectScale(f"{name} in each part", name, exponentiate)
    if ratio and exponentiate:
        return EffectScale(ratio.name.capitalize(), ratio.short, True)
    if ratio:
        return EffectScale(f"Log {ratio.name}", "Estimate")
    if exponentiate:
        return EffectScale(f"exp({plain.lower() or 'difference'})", "Estimate", True)
    if estimate.likelihood.link.name != "identity":
        return EffectScale(plain or "Difference on the link scale", "Estimate")
    if subject.in_points:
        return EffectScale("Risk difference (percentage points)", "Difference", factor=100.0)
    if estimate.has_rows and study_of(estimate).outcome == "binary":
        # Least squares on zeros and ones, whose table is in the response's own units.
        return EffectScale("Risk difference", "Difference")
    return EffectScale(plain or "Difference", "Estimate" if plain else "Difference")


def ratio_ticks(axis: XAxis | YAxis, low: float, high: float) -> None:
    """Give a logarithmic axis of ratios a few round ticks, with 1 among them."""
    axis.set_major_locator(FixedLocator(_round_ratios(low, high).tolist()))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter("{x:g}")


def _round_ratios(low: float, high: float) -> Floats:
    if high < 2.5 * low:
        ticks = np.asarray(MaxNLocator(_MOST_TICKS - 1, steps=[1, 2, 5, 10]).tick_values(low, high))
        return ticks[(low <= ticks) & (ticks <= high)]
    powers = np.arange(np.floor(np.log10(low)), np.log10(high) + 1)
    for ladder in _LADDERS:
        ticks = np.outer(10**powers, ladder).ravel()
        if len(ticks := ticks[(low <= ticks) & (ticks <= high)]) <= _MOST_TICKS:
            return ticks
    stride = np.ceil(len(ticks) / (_MOST_TICKS - 2))
    return np.asarray(ticks[np.rint(np.log10(ticks)) % stride == 0])
