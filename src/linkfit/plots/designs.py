"""Plots of a design's prediction variance."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Polygon
from matplotlib.ticker import MaxNLocator

from linkfit.arrays import Floats, Mask
from linkfit.plots import style


@dataclass(frozen=True)
class VarianceMap:
    """The variance on a grid of two factors, in natural units.

    Attributes
    ----------
    variance, inside
        A row for each `y`: the variance, and whether the point is in the region.
    outline
        The corners of the region, in order.
    runs
        The two factors' settings in each run.
    """

    names: tuple[str, str]
    x: Floats
    y: Floats
    variance: Floats
    inside: Mask
    outline: Floats
    runs: tuple[Floats, Floats]


def _quantity(scaled: bool) -> str:
    return f"{'Runs times prediction' if scaled else 'Prediction'} variance / \N{GREEK SMALL LETTER SIGMA}²"


def curves(kinds: Mapping[str, Mapping[str, Floats]], farthest: float, scaled: bool, ax: object) -> Figure:
    """A panel for each kind, "fraction" or "dispersion", with a curve or a band for each design."""
    panels = style.panels(len(kinds), ax)
    for panel, (kind, designs) in zip(panels, kinds.items(), strict=True):
        end = 1.0 if kind == "fraction" else farthest
        for at, (name, values) in enumerate(designs.items()):
            _band(panel, np.linspace(0, end, values.shape[-1]), np.atleast_2d(values), name, at)
        if kind == "fraction":
            style.name_axes(panel, "Fraction of design space", "Share of the region at or below", _quantity(scaled))
        else:
            title = "Variance dispersion, least to greatest"
            style.name_axes(panel, title, "Distance from the centre, in coded units", _quantity(scaled))
        panel.set(xlim=(0, end), ylim=(0, None))
        if len(designs) > 1:
            style.legend(panel)
    return style.figure_of(panels[0])


def _band(ax: Axes, x: Floats, bounds: Floats, name: str, at: int) -> None:
    look = style.series(at)
    ax.plot(x, bounds.T, linewidth=1.4, **look)[0].set_label(style.literal(name))
    ax.fill_between(x, bounds[0], bounds[-1], color=look["color"], alpha=0.15, linewidth=0)


def maps(designs: Mapping[str, VarianceMap], scaled: bool, ax: object) -> Figure:
    """Filled contours for each design on one scale, with its runs projected onto the plane."""
    panels = style.panels(len(designs), ax, size=(3.9, 3.4))
    values = np.concatenate([one.variance[one.inside] for one in designs.values()])
    levels = MaxNLocator(12).tick_values(values.min(), values.max())
    for panel, (name, one) in zip(panels, designs.items(), strict=True):
        filled = panel.contourf(one.x, one.y, one.variance.clip(levels[0], levels[-1]), levels, cmap=style.SEQUENTIAL)
        filled.set_clip_path(Polygon(one.outline, transform=panel.transData))
        panel.scatter(*one.runs, s=22, facecolor="white", edgecolor=style.INK, linewidth=0.8, clip_on=False, zorder=3)
        title = style.literal(name) if len(designs) > 1 else "Prediction variance"
        style.name_axes(panel, title, *map(style.literal, one.names))
        panel.set_box_aspect(1)
    style.colour_bar(filled, panels, _quantity(scaled), shrink=0.85)
    return style.figure_of(panels[0])
