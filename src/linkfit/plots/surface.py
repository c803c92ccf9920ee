"""Pictures of a response surface, in natural units."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from linkfit.arrays import Floats
from linkfit.errors import LinkfitError, check_choice
from linkfit.inference.distributions import critical
from linkfit.inference.estimate import Estimate
from linkfit.plots import style
from linkfit.surface import analysis
from linkfit.surface.optimum import choose_region, held_surface
from linkfit.surface.stationary import p_values
from linkfit.surface.surface import Surface

_REGION_STEPS = 161
_STEPS, _MOST_PANELS, _MOST_RUNS = 61, 15, 2_000
At = Mapping[str, object] | None


@dataclass(frozen=True)
class _Slices:
    """A surface, its optimum, which all slices pass through, and the pairs of factors to show."""

    surface: Surface
    best: Floats
    best_name: str
    pairs: list[tuple[int, int]]

    def sheet(self, pair: tuple[int, int]) -> tuple[Floats, Floats, Floats]:
        """Two factors over a grid, and the response there."""
        low, high = self.surface.box
        points = np.tile(self.best, (_STEPS, _STEPS, 1))
        points[..., pair[0]], points[..., pair[1]] = np.meshgrid(
            *(np.linspace(low[at], high[at], _STEPS) for at in pair)
        )
        natural = self.surface.decode(points)
        return natural[..., pair[0]], natural[..., pair[1]], self.surface.quadratic(points)

    def name(self, ax: Axes, pair: tuple[int, int]) -> None:
        names, values = self.surface.factors, self.surface.decode(self.best)
        held = ", ".join(f"{name} = {values[at]:.4g}" for at, name in enumerate(names) if at not in pair)
        title = style.literal(held, 48) if held else f"Fitted {self.response}"
        style.name_axes(ax, title, *(style.literal(names[at]) for at in pair))

    @property
    def response(self) -> str:
        return style.literal(self.surface.estimate.design.response.name)

    def runs(self, pair: tuple[int, int]) -> Floats:
        return np.unique(self.surface.decode(self.surface.runs)[:, pair], axis=0)[:_MOST_RUNS].T


def _slices(estimate: Estimate, x: str | None, y: str | None, at: At, goal: str | None) -> _Slices:
    """Slices through the optimum, which is the minimum only if the surface is a bowl or that was asked for."""
    surface, fixed = held_surface(estimate, at)
    names, quadratic = surface.factors, surface.quadratic
    if goal is None:
        goal = "min" if surface.curved and np.linalg.eigvalsh(quadratic.square)[0] > 0 else "max"
    check_choice("goal", goal, ("max", "min"))
    best = choose_region(surface, "box", None, fixed).highest(quadratic if goal == "max" else -quadratic)
    for name in (x, y):
        check_choice("factor", name or names[0], names)
    free = [at for at, name in enumerate(names) if name not in fixed or name in (x, y)]
    pairs = [
        (one, other)
        for pair in combinations(free, 2)
        for one, other in [pair[::-1] if names[pair[1]] == x or names[pair[0]] == y else pair]
        if x in (None, names[one]) and y in (None, names[other])
    ]
    if len(pairs) > _MOST_PANELS:
        raise LinkfitError(f"There are {len(pairs)} pairs of factors. Choose with x= and y=, or hold some with at=.")
    if not pairs:
        raise LinkfitError("This plot needs two different factors that are not held. For one, use plot('effect').")
    return _Slices(surface, best, f"{'Highest' if goal == 'max' else 'Lowest'} in the box", pairs)


def _filled(ax: Axes, sheet: tuple[Floats, Floats, Floats], levels: Floats) -> ScalarMappable:
    filled = ax.contourf(*sheet, levels=levels, cmap=style.SEQUENTIAL, alpha=0.85)
    lines = ax.contour(*sheet, levels=levels, colors="white", linewidths=0.5, linestyles="solid")
    inks = ["white" if level < levels[0] + 0.45 * np.ptp(levels) else style.INK for level in levels]
    ax.clabel(lines, colors=inks, fontsize=style.SMALL - 1, fmt="%g")
    ax.grid(visible=False)
    return filled


def _levels(sheets: list[tuple[Floats, Floats, Floats]]) -> Floats:
    heights = np.array([sheet[2] for sheet in sheets])
    return np.asarray(MaxNLocator(12, steps=[1, 2, 2.5, 5, 10]).tick_values(heights.min(), heights.max()))


def _outline_region(ax: Axes, surface: Surface, pair: tuple[int, int]) -> None:
    """Outline the stationary point's 95% confidence region, if it has two factors and lies among the runs."""
    if len(surface.factors) != 2 or not surface.curved or not analysis.canonical(surface).inside:
        return
    points = np.stack(np.meshgrid(*(np.linspace(low, high, _REGION_STEPS) for low, high in surface.box.T)), axis=-1)
    chances, natural = p_values(surface, points), surface.decode(points)
    if chances.min() < 0.05 < chances.max():
        line: dict[str, Any] = {"colors": style.RED, "linewidths": 1.4, "linestyles": "dashed", "zorder": 4}
        # Its logarithm is nearer to straight between the points of the grid.
        logs = np.log(np.maximum(chances, 1e-300))
        ax.contour(natural[..., pair[0]], natural[..., pair[1]], logs, levels=[np.log(0.05)], **line).set_gid("region")
        ax.plot([], [], color=style.RED, linestyle="--", linewidth=1.4, label="95% region of the stationary point")


def _finish(panels: list[Axes], colours: ScalarMappable, slices: _Slices, *, own: bool) -> Figure:
    figure = style.figure_of(panels[0])
    bar = figure.colorbar(colours, ax=panels, shrink=0.8, aspect=28, pad=0.1 if panels[0].name == "3d" else 0.03)
    bar.set_label(slices.response, fontsize=style.NORMAL)
    bar.ax.tick_params(labelsize=style.SMALL)
    if own:
        handles, labels = panels[0].get_legend_handles_labels()
        figure.legend(handles, labels, loc="outside lower center", ncols=3, fontsize=style.SMALL, frameon=False)
    return figure


_RUN: dict[str, Any] = {
    "marker": "o",
    "markersize": 5,
    "mfc": "white",
    "mec": style.INK,
    "linestyle": "",
    "clip_on": False,
}
_BEST: dict[str, Any] = {**_RUN, "marker": "*", "markersize": 14, "mfc": style.RED, "mec": "white", "zorder": 5}


def contour(
    estimate: Estimate,
    x: str | None = None,
    y: str | None = None,
    at: At = None,
    goal: str | None = None,
    ax: object = None,
) -> Figure:
    """Filled contours of each pair of factors, with the runs, the optimum and for two factors its confidence region."""
    slices = _slices(estimate, x, y, at, goal)
    panels, sheets = style.panels(len(slices.pairs), ax, size=(4.2, 3.8)), [*map(slices.sheet, slices.pairs)]
    levels, best = _levels(sheets), slices.surface.decode(slices.best)
    for panel, pair, sheet in zip(panels, slices.pairs, sheets, strict=True):
        filled = _filled(panel, sheet, levels)
        panel.plot(*slices.runs(pair), label="Runs", **_RUN)
        panel.plot(*best[list(pair)], label=slices.best_name, **_BEST)
        _outline_region(panel, slices.surface, pair)
        slices.name(panel, pair)
    return _finish(panels, filled, slices, own=ax is None)


def _azimuth(heights: Floats) -> int:
    """The angle from which the lowest corner is nearest, so that the surface rises away and hides none of itself."""
    corners = {-120: heights[0, 0], -60: heights[0, -1], 60: heights[-1, -1], 120: heights[-1, 0]}
    return min(corners, key=corners.__getitem__)


def perspective(
    estimate: Estimate,
    x: str | None = None,
    y: str | None = None,
    at: At = None,
    goal: str | None = None,
    ax: object = None,
) -> Figure:
    """Each pair of factors in three dimensions, over its contours and runs."""
    slices = _slices(estimate, x, y, at, goal)
    panels: list[Any] = style.panels(len(slices.pairs), ax, size=(4.8, 4.2), three_d=True)
    sheets, best = [*map(slices.sheet, slices.pairs)], slices.surface.decode(slices.best)
    levels = _levels(sheets)
    floor, colours = levels[0] - 0.2 * np.ptp(levels), {"cmap": style.SEQUENTIAL, "vmin": levels[0], "vmax": levels[-1]}
    for panel, pair, sheet in zip(panels, slices.pairs, sheets, strict=True):
        panel.computed_zorder = False
        panel.contour(*sheet, levels=levels, offset=floor, linewidths=0.7, **colours)
        panel.plot(*slices.runs(pair), floor, label="Runs", in_layout=False, **_RUN)
        drawn = panel.plot_surface(*sheet, rcount=30, ccount=30, alpha=0.9, linewidth=0, zorder=3, **colours)
        panel.plot(
            *best[list(pair)], slices.surface.quadratic(slices.best), label=slices.best_name, in_layout=False, **_BEST
        )
        panel.set_zlim(floor, levels[-1])
        panel.locator_params(nbins=5)
        panel.view_init(azim=_azimuth(sheet[2]))
        slices.name(panel, pair)
    return _finish(panels, drawn, slices, own=ax is None)


def path(
    estimate: Estimate,
    x: str | None = None,
    y: str | None = None,
    at: At = None,
    goal: str | None = None,
    ax: object = None,
) -> Figure:
    """The response and each factor along the path of steepest ascent, or descent."""
    if x or y or at:
        raise LinkfitError("The path moves all factors together, so it takes no x=, y= or at=.")
    check_choice("goal", goal or "max", ("max", "min"))
    surface = Surface(estimate, {})
    distances = np.linspace(0, surface.radius * (1.5 if surface.curved else 3), _STEPS)
    steps = analysis.steepest(surface, distances, descent=goal == "min")
    coded = steps[[f"{name}_coded" for name in surface.factors]].to_numpy()
    height, settings = style.panels(2, ax, size=(4.8, 3.8))
    band = critical(0.95, estimate.df_dispersion) * surface.forms(coded).errors
    height.fill_between(
        distances,
        steps["predicted"] - band,
        steps["predicted"] + band,
        color=style.BLUE,
        alpha=0.18,
        linewidth=0,
        label="95% interval",
    )
    height.plot(distances, steps["predicted"], color=style.BLUE)
    for place, name in enumerate(surface.factors):
        ends = f"{name}: {steps[name].iloc[0]:.4g} to {steps[name].iloc[-1]:.4g}"
        settings.plot(distances, coded[:, place], label=style.literal(ends), **style.series(place))
    along, response = "Distance from the centre, in coded units", style.literal(estimate.design.response.name)
    style.name_axes(height, f"Path of steepest {'descent' if goal == 'min' else 'ascent'}", along, f"Fitted {response}")
    style.name_axes(settings, "Settings along it", along, "Coded value")
    for panel in (height, settings):
        panel.axvspan(
            surface.radius,
            distances[-1],
            color=style.FAINT,
            alpha=0.6,
            zorder=0,
            label="Beyond the runs" if panel is height else None,
        )
        panel.margins(x=0)
        style.legend(panel)
    return style.figure_of(height)


KINDS = {"contour": contour, "surface": perspective, "path": path}
