"""Estimates one below another, each with its name, its interval drawn, and its numbers printed beside it."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.transforms import ScaledTranslation

from linkfit.arrays import Floats
from linkfit.plots import marks, style
from linkfit.plots.scales import EffectScale, ratio_ticks
from linkfit.render.rounding import percent
from linkfit.reporting.intervals import IntervalEstimate

# In points.
_ROW, _GAP, _DRAWN, _FRAME = 15.5, 12, 230, 84
_INDENT = "\N{NO-BREAK SPACE}" * 4
_LONGEST = 70


@dataclass(frozen=True, slots=True)
class Rung:
    """One row. A heading has no estimate, and a `reference` is at no effect.

    Attributes
    ----------
    found
        The estimate, on the link scale.
    text
        What to print in place of its numbers.
    cells
        Its text in further columns, by their headings.
    """

    label: str
    found: IntervalEstimate | None = None
    bold: bool = False
    indented: bool = False
    reference: bool = False
    overall: bool = False
    text: str = ""
    cells: Mapping[str, str] = field(default_factory=dict)


def draw_ladder(
    ax: object,
    rungs: Sequence[Rung],
    scale: EffectScale,
    level: float,
    title: str,
    notes: Iterable[str],
    *,
    before: Sequence[str] = (),
    after: Sequence[str] = (),
    about_null: bool = True,
) -> Figure:
    """Draw some rows, with the columns that are named `before` and `after` the intervals."""
    found = [(rung.found or IntervalEstimate(math.nan)).times(scale.factor) for rung in rungs]
    values = np.array([(each.value, each.lower, each.upper) for each in found])
    heading = f"{scale.heading} ({percent(level)} CI)" if not np.isnan(values[:, 1:]).all() else scale.heading
    texts = [
        rung.text or ("Reference" if rung.reference else spelled(each, ratio=scale.ratio) if rung.found else "")
        for rung, each in zip(rungs, found, strict=True)
    ]
    left = {name: [rung.cells.get(name, "") for rung in rungs] for name in before}
    right = {heading: texts} | {name: [rung.cells.get(name, "") for rung in rungs] for name in after}
    names = [_INDENT * rung.indented + style.literal(rung.label, _LONGEST) for rung in rungs]
    widths = {name: _width(name, cells) + _GAP for name, cells in (left | right).items()}
    hang = max(style.width(name, bold=rung.bold) for name, rung in zip(names, rungs, strict=True)) + _GAP
    hang += sum(widths[name] for name in left)
    whole = hang + _DRAWN + sum(widths[name] for name in right)

    axes = style.axes(ax)
    _draw_intervals(axes, rungs, values, ratio=scale.ratio, about_null=about_null)
    axes.set_yticks(range(len(rungs)), names, ha="left")
    axes.tick_params(axis="y", length=0, pad=hang)
    for tick, rung in zip(axes.get_yticklabels(), rungs, strict=True):
        tick.set_fontweight("bold" if rung.bold else "normal")
    offset = 0.0
    for name in reversed(left):
        _column(axes, name, left[name], 0, offset - _GAP, "right", "cell")
        offset -= widths[name]
    offset = _GAP
    for name, cells in right.items():
        if name == heading:
            _column(axes, name, cells, 1, offset, "left", "value")
        else:
            _column(axes, name, cells, 1, offset + widths[name] - _GAP, "right", "cell")
        offset += widths[name]

    style.name_axes(axes, title, style.literal(scale.name, _LONGEST) + " (log scale)" * scale.ratio)
    top = style.set_title(axes, title, clearance=_ROW)
    top.set_transform(top.get_transform() + ScaledTranslation(-hang / 72, 0, axes.figure.dpi_scale_trans))
    lines = marks.caption(axes, notes, whole if ax is None else style.extent(axes)[0], hang)
    figure = style.figure_of(axes)
    if ax is None:
        figure.set_size_inches((whole + _GAP) / 72, (_FRAME + _ROW * len(rungs) + 1.2 * style.SMALL * lines) / 72)
        # The layout starts from here, and would take many rounds to find room for so much text.
        axes.get_subplotspec().get_gridspec().update(left=hang / whole, right=(hang + _DRAWN) / whole)  # type: ignore[union-attr]
    return figure


def spelled(found: IntervalEstimate, *, ratio: bool) -> str:
    """An estimate with its limits in brackets."""
    point, *ends = found.spelled(ratio=ratio)
    point = "undetermined" if math.isnan(found.value) else point
    return f"{point} ({', '.join(ends)})" if ends else point


def _width(heading: str, cells: Iterable[str]) -> float:
    return max(style.width(heading, bold=True), *map(style.width, cells))


def _column(ax: Axes, heading: str, cells: Sequence[str], side: int, offset: float, align: str, role: str) -> None:
    """Print a column at some points from the left (0) or the right (1) side of the axes."""
    look: dict[str, Any] = {"textcoords": "offset points", "ha": align, "fontsize": style.SMALL, "color": style.INK}
    ax.annotate(heading, (side, 1), (offset, 3), "axes fraction", va="bottom", weight="bold", gid="heading", **look)
    for place, text in enumerate(cells):
        if text:
            ax.annotate(
                text, (side, place), (offset, 0), ("axes fraction", "data"), va="center_baseline", gid=role, **look
            )


def _draw_intervals(ax: Axes, rungs: Sequence[Rung], values: Floats, *, ratio: bool, about_null: bool) -> None:
    """Draw rows of an estimate and its limits. An interval without end runs to the edge, where it gets an arrow."""
    finite = values[np.isfinite(values)]
    finite = np.append(finite, 0.0) if about_null or not finite.size else finite
    low, high = finite.min(), finite.max()
    edges = np.array([low, high]) + np.array([-0.07, 0.07]) * (high - low or 1.0)
    places = np.arange(len(values))
    points = np.where(np.isfinite(values[:, 0]), values[:, 0], np.nan)
    if ratio:
        edges, values, points = (np.exp(np.clip(each, -200, 200)) for each in (edges, values, points))
        ax.set_xscale("log")
        ratio_ticks(ax.xaxis, *edges)
    ax.set(xlim=tuple(edges), ylim=(len(values) - 0.4, -0.6))
    if about_null:
        marks.guides(ax, x=[float(ratio)], dashed=False)
    drawn = np.array([rung.found is not None for rung in rungs])
    overall = np.array([rung.overall for rung in rungs])
    references = places[[rung.reference for rung in rungs]]
    _, lower, upper = np.clip(values, *edges).T
    ax.hlines(places[drawn], lower[drawn], upper[drawn], color=style.BLUE, linewidth=1.4, gid="intervals")
    ax.plot(points[drawn & ~overall], places[drawn & ~overall], "s", color=style.BLUE, ms=4.5, gid="estimates")
    ax.plot(points[overall], places[overall], "D", color=style.INK, ms=6, gid="overall")
    ax.plot(np.full(len(references), float(ratio)), references, "s", mfc="white", mec=style.GREY, ms=4, gid="reference")
    for end, edge, arrow in zip((lower, upper), edges, "<>", strict=True):
        look: dict[str, Any] = {"color": style.BLUE, "ms": 5, "clip_on": False, "in_layout": False, "gid": "arrows"}
        ax.plot(end[end == edge], places[end == edge], arrow, **look)
    ax.grid(False, axis="y")
    ax.spines["left"].set_visible(False)
