"""What the plots of rates share: bars of exposure, the names of bands, and words for the rate and the rows."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from linkfit.arrays import Floats, Ints
from linkfit.data.columns import label
from linkfit.effects import scale
from linkfit.plots import marks, style, titles
from linkfit.plots.cases import Cases
from linkfit.prediction.observed import offset_is_exposure
from linkfit.reporting.naming import Unabridged

MOST_PANELS = 12
PANEL = (5.0, 3.9)
_MOST_LEVELS = 30
_SLANTED = 1.6 * style.SMALL
"""The room that a slanted name needs along an axis, in points."""
_BARS = "#DCDCDC"
_BAR_SHARE = 0.3


def rate_name(cases: Cases) -> str:
    """What a total of the response over its exposure is."""
    if not offset_is_exposure(cases.estimate):
        return cases.response_name
    counted = cases.event or cases.naming.of(cases.estimate.design.response.name)
    return f"{style.literal(counted)} per unit of {style.literal(cases.naming.of(scale.exposure(cases.estimate)))}"


def rows_note(data: object, count: float) -> str:
    """Which rows a plot shows, since a model looks better on its own."""
    return f"On the {count:,.0f} rows of the fit." if data is None else f"On {count:,.0f} rows of the data given."


def panels_for(count: int, ax: object, *, chosen: bool) -> list[Axes]:
    """A panel for each of some tables. Unless the user chose them, only the first dozen get one."""
    shown = count if chosen else min(count, MOST_PANELS)
    panels = style.panels(shown, ax, size=PANEL)
    if shown < count:
        titles.remark(style.figure_of(panels[0]), f"The first {shown} of {count:,} panels. Choose others with x=.")
    return panels


def bars(ax: Axes, places: Floats, exposure: Floats, name: str, widths: Floats | float = 0.8) -> None:
    """Draw the exposure along the foot of a panel, behind all else, with its scale on the right."""
    twin = ax.twinx()
    twin.bar(places, exposure, widths, color=_BARS, linewidth=0, gid="exposure")
    top = exposure.max(initial=0) or 1.0
    ticks = np.asarray(MaxNLocator(3, steps=[1, 2, 5, 10]).tick_values(0, top))
    ticks = ticks[ticks <= 1.1 * top]
    twin.set_yticks(ticks, [spelled(tick, 3) for tick in ticks])
    twin.set_ylim(0, top / _BAR_SHARE)
    twin.set_ylabel(name, fontsize=style.SMALL, color=style.GREY, loc="bottom")
    twin.tick_params(labelsize=style.SMALL, colors=style.GREY, length=3)
    twin.spines[:].set_visible(False)
    twin.grid(False)
    twin.set_zorder(ax.get_zorder() - 1)
    ax.patch.set_visible(False)


def largest(ax: Axes, exposure: Floats) -> tuple[Ints, str]:
    """The levels that a panel has room to name, in their order, and what a caption should say of any others."""
    most = int(np.clip(style.extent(ax)[0] / _SLANTED, 5, _MOST_LEVELS))
    if len(exposure) <= most:
        return np.arange(len(exposure)), ""
    kept = np.sort(np.argsort(-exposure, kind="stable")[:most])
    if not exposure.any():
        return kept, f"The first {most} of {len(exposure):,} levels."
    share = exposure[kept].sum() / exposure.sum()
    return kept, f"The {most} largest of {len(exposure):,} levels, with {share:.0%} of the exposure."


def name_groups(ax: Axes, names: Sequence[str]) -> None:
    """Name the places 0, 1, ... along the foot of a panel, upright if slanted names would touch."""
    marks.level_ticks(ax, names)
    ticks = ax.get_xticklabels()
    if len(ticks) * _SLANTED > style.extent(ax)[0] and ticks[0].get_rotation():
        for tick in ticks:
            tick.set(rotation=90, va="center")


def spelled(value: float, digits: int = 4) -> str:
    """A number to some digits, with no exponent unless it is extreme."""
    return f"{value:,.0f}" if 10**digits <= abs(value) < 1e12 else f"{value:.{digits}g}"


def band_names(index: pd.Index) -> list[str]:
    """Short names for bands or values, with as few digits as tell them apart."""
    present = index.dropna()
    if isinstance(present, pd.IntervalIndex):
        ends = _distinct_names(present.left.append(present.right))
        # A dash would be lost among the hyphens of dates and the signs of numbers.
        between = " to " if "-" in "".join(ends) else "\N{EN DASH}"
        pairs = zip(ends[: len(present)], ends[len(present) :], strict=True)
        names: Sequence[str] = [Unabridged(between.join(pair)) for pair in pairs]
    else:
        names = _distinct_names(present)
    remaining = iter(names)
    return ["(Missing)" if missing else next(remaining) for missing in index.isna()]


def _distinct_names(values: pd.Index) -> Sequence[str]:
    if isinstance(values, pd.DatetimeIndex):
        spellings = (list(values.strftime(form)) for form in ("%Y-%m-%d", "%Y-%m-%d %H:%M"))
    elif values.dtype.kind == "f":
        spellings = ([spelled(value, digits) for value in values] for digits in range(4, 15))
    else:
        return [*map(label, values)]
    return next((names for names in spellings if len(set(names)) == values.nunique()), [*map(label, values)])
