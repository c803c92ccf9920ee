"""The marks that plots share: points, flagged rows, guide lines, level ticks and the caption."""

import textwrap
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import XAxis, YAxis
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from linkfit.arrays import Floats
from linkfit.plots import style
from linkfit.plots.cases import MOST_LABELS, Axis, Cases
from linkfit.plots.condense import smoothed, thinned
from linkfit.plots.labels import name_points
from linkfit.plots.style import extent

MANY = 3000
"""Beyond this many rows, points would hide each other."""
_DENSITY = LinearSegmentedColormap.from_list("density", ["#8CC4E8", style.BLUE, "#04263F"])
_MOST_TICKS = 30
_DATE_WIDTH = 6 * style.LETTER


def areas(weights: Floats, usual: float = 18) -> Floats:
    """Marker areas that grow with the weights, within what stays legible."""
    return np.clip(usual * weights / weights.mean(), usual / 4, usual * 6) if len(weights) else weights


def jittered(axis: Axis, width: float = 0.2, seed: int = 0) -> Floats:
    """An axis's values, shaken apart if they are levels."""
    if not axis.levels:
        return axis.values
    return axis.values + np.random.default_rng(seed).uniform(-width, width, len(axis.values))


def points(ax: Axes, x: Floats, y: Floats, counts: Floats, size: float = 18) -> list[str]:
    """Draw rows as points, shaded by their density if they are many, and return what a caption should say."""
    shown = np.isfinite(x) & np.isfinite(y)
    lost = np.count_nonzero(~shown)
    notes = [f"Not shown: {lost:,} row{'s' * int(lost > 1)} with no finite value."] if lost else []
    x = x[shown]
    y = y[shown]
    counts = counts[shown]
    if len(x) <= MANY:
        sizes = areas(counts, size if len(x) < 500 else size / 2)
        ax.scatter(x, y, sizes, style.BLUE, alpha=0.55, linewidths=0, rasterized=len(x) > 500, gid="rows")
        return [*notes, "Larger points occurred more often."] if len(x) and np.ptp(counts) else notes
    width, height = (extent(ax) / 1.6).astype(int) + 1
    rows, totals = thinned(x, y, counts, (width, height))
    shades = np.log(totals)
    ax.scatter(x[rows], y[rows], 9, shades, cmap=_DENSITY, vmin=0, linewidths=0, rasterized=True, gid="rows")
    return [*notes, "Darker where rows are denser."]


def draw_rows(
    ax: Axes, cases: Cases, title: str, x: Axis, y: Axis, *notes: str, interest: Floats | None = None
) -> Figure:
    """Finish a plot of one point for each row. It names the flagged rows, and those of the highest `interest`."""
    across = jittered(x)
    more = points(ax, across, y.values, cases.counts)
    ticks(ax, x)
    named = {} if interest is None else cases.highest(interest)
    return finish(ax, title, x.name, y.name, *notes, *more, flag(ax, across, y.values, cases.flagged, named))


def finish(ax: Axes, title: str, x: str, y: str, *notes: str) -> Figure:
    """Name the axes, and set some sentences under them in small print."""
    style.name_axes(ax, title, x, y)
    caption(ax, notes, extent(ax)[0])
    return style.figure_of(ax)


def caption(ax: Axes, notes: Iterable[str], width: float, hang: float = 0) -> int:
    """Set sentences in small print of some width, from `hang` points left of the axes, and count their lines."""
    # Axes grow when they are laid out, but a caption that spans the figure has no more room to come.
    letter = (0.51 if hang else 0.46) * style.SMALL
    lines = textwrap.wrap(" ".join(filter(None, notes)), max(int(width / letter), 20))
    if lines:
        ax.annotate(
            style.escaped("\n".join(lines)),
            (0, 0),
            (-hang, -4),
            xycoords=("axes fraction", ax.xaxis.label),
            textcoords="offset points",
            va="top",
            fontsize=style.SMALL - 0.5,
            color=style.GREY,
            gid="caption",
        )
    return len(lines)


def flag(ax: Axes, x: Floats, y: Floats, flagged: Mapping[int, str], named: Mapping[int, str]) -> str:
    """Mark the flagged rows, label those and some others, and return what a caption should say. Call this last."""
    names = {row: name for row, name in {**flagged, **named}.items() if np.isfinite(x[row] + y[row])}
    rows = [row for row in flagged if row in names]
    ax.scatter(x[rows], y[rows], 22, style.RED, linewidths=0, zorder=4, gid="flagged")
    name_points(ax, x, y, dict(islice(names.items(), MOST_LABELS + 1)))
    most = "the most " if len(flagged) == MOST_LABELS else ""
    return f"Red: {most}outlying or influential rows." if rows else ""


def guides(ax: Axes, *, x: Iterable[float] = (), y: Iterable[float] = (), dashed: bool = True) -> None:
    """Vertical and horizontal lines to judge the points by."""
    for draw, values in ((ax.axvline, x), (ax.axhline, y)):
        for value in values:
            draw(value, color=style.GREY, linewidth=0.9, linestyle="--" if dashed else "-", gid="guide")


def diagonal(ax: Axes) -> None:
    """The line of equality."""
    ax.axline((0, 0), slope=1, color=style.GREY, linewidth=0.9, gid="guide")


def smooth(ax: Axes, cases: Cases, x: Axis, y: Axis) -> None:
    """The trend of y along x. Levels have no order to smooth along."""
    if not x.levels:
        ax.plot(*smoothed(x.values, y.values, cases.counts), color=style.ORANGE, linewidth=2, zorder=3, gid="smooth")


def log_ticks(ax: Axes, low: float, high: float) -> None:
    """Make the x axis logarithmic."""
    ax.set_xscale("log")
    plain_log_ticks(ax.xaxis, low, high)


def plain_log_ticks(axis: XAxis | YAxis, low: float, high: float) -> None:
    """Give a logarithmic axis enough ticks for its range, written as plain numbers."""
    decades = np.log10(high / low)
    wide = LogLocator(subs=(1, 2, 5) if decades < 3 else (1,), numticks=8)
    axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]) if decades < 0.8 else wide)
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter("{x:g}")


def date_ticks(axis: XAxis | YAxis) -> None:
    """Write days since 1970 as dates. That is also how matplotlib counts them, unless the user has changed it."""
    if date2num(np.datetime64(0, "D")) == 0:  # type: ignore[no-untyped-call]
        room = extent(axis.axes)[int(isinstance(axis, YAxis))]
        locator = AutoDateLocator("UTC", minticks=2, maxticks=int(np.clip(room / _DATE_WIDTH, 6, 8)))  # type: ignore[no-untyped-call]
        axis.set_major_locator(locator)
        axis.set_major_formatter(ConciseDateFormatter(locator, "UTC"))  # type: ignore[no-untyped-call]


def ticks(ax: Axes, along: Axis, *, vertical: bool = False) -> None:
    """Name the levels or the dates of an axis, if it has those."""
    level_ticks(ax, along.levels, vertical=vertical)
    if along.dates:
        date_ticks(ax.yaxis if vertical else ax.xaxis)


def level_ticks(ax: Axes, levels: Sequence[str], *, vertical: bool = False) -> None:
    """Name the places 0, 1, ... along an axis: broken or slanted if cramped, and only some if they are many."""
    if not levels:
        return
    room = extent(ax)[int(vertical)]
    most = min(_MOST_TICKS, max(int(room / style.SMALL / 1.1), 2))
    places = range(0, len(levels), -(-len(levels) // most))
    names = [style.literal(levels[at], 18) for at in places]
    axis = ax.yaxis if vertical else ax.xaxis
    axis.set_ticks(places, names)
    axis.grid(False)
    (ax.set_ylim if vertical else ax.set_xlim)(-0.6, len(levels) - 0.4)
    if not vertical and (max(map(len, names)) + 1) * style.LETTER > room / len(places):
        letters = max(int(room / len(places) / style.LETTER) - 1, 1)
        broken = [textwrap.wrap(name, letters, break_long_words=False, break_on_hyphens=False) for name in names]
        if all(len(lines) <= 3 and max(map(len, lines), default=0) <= letters for lines in broken):
            axis.set_ticks(places, ["\n".join(lines) for lines in broken])
        else:
            axis.set_ticks(places, names, rotation=45, ha="right", rotation_mode="anchor")
