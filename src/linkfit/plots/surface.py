"""Pictures of a response surface, in natural units."""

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
from linkfit.inference.forms import margins
from linkfit.plots import style
from linkfit.plots.cases import Cases, Kinds
from linkfit.plots.naming import Naming
from linkfit.surface import analysis
from linkfit.surface.canonical import canonical
from linkfit.surface.conditions import At, choices, conditions, hold, hold_others
from linkfit.surface.optimum import best_of, choose_region
from linkfit.surface.region import SearchRegion
from linkfit.surface.stationary import p_values
from linkfit.surface.surface import Surface

_REGION_STEPS = 161
_STEPS = 61
_MOST_PANELS = 15
_MOST_RUNS = 2_000


@dataclass(frozen=True)
class _Slices:
    """A surface, its optimum, which all slices pass through, and the pairs of factors to show."""

    surface: Surface
    region: SearchRegion
    best: Floats
    best_name: str
    pairs: list[tuple[int, int]]
    naming: Naming

    def points(self, pair: tuple[int, int], steps: int) -> Floats:
        """A grid of two factors, with the others at the optimum."""
        low, high = self.surface.box
        points = np.tile(self.best, (steps, steps, 1))
        points[..., pair[0]], points[..., pair[1]] = np.meshgrid(
            *(np.linspace(low[at], high[at], steps) for at in pair)
        )
        return points

    def sheet(self, pair: tuple[int, int]) -> tuple[Floats, Floats, Floats]:
        """Two factors over a grid, and the response there in its own units."""
        points = self.points(pair, _STEPS)
        natural = self.surface.decode(points)
        return natural[..., pair[0]], natural[..., pair[1]], _finite(self.surface.predicted(points))

    def name(self, ax: Axes, pair: tuple[int, int]) -> None:
        names = [*map(self.naming.of, self.surface.factors)]
        values = self.surface.decode(self.best)
        held = ", ".join(f"{name} = {values[at]:.4g}" for at, name in enumerate(names) if at not in pair)
        title = style.literal(held, 48) if held else f"Fitted {self.response}"
        whole = _with_conditions(title, self.surface, self.naming)
        style.name_axes(ax, whole, *(style.literal(names[at]) for at in pair), held=bool(held) or whole != title)

    @property
    def response(self) -> str:
        return _response(self.surface, self.naming)

    def runs(self, pair: tuple[int, int]) -> Floats:
        return np.unique(self.surface.decode(self.surface.runs)[:, pair], axis=0)[:_MOST_RUNS].T


def _finite(heights: Floats) -> Floats:
    """Leave a gap where a transform such as 1/y has no response for the fitted value."""
    return np.where(np.isfinite(heights), heights, np.nan)


def _response(surface: Surface, naming: Naming) -> str:
    return style.literal(naming.reworded(surface.scale.label), 60)


def _with_conditions(title: str, surface: Surface, naming: Naming) -> str:
    phrases = [*map(naming.reworded, conditions(surface))]
    return f"{title}\n{style.literal('; '.join(phrases), 48)}" if phrases else title


def _slices(cases: Cases, x: str | None, y: str | None, at: At, goal: str | None) -> _Slices:
    """Slices through the optimum, which is the minimum only if the surface is a bowl or that was asked for."""
    surface, fixed = hold(Surface(cases.estimate, {}), at)
    if surface.mixture:
        analysis.refuse_mixture(surface, "a plot over two of them")
    names = surface.factors
    region = choose_region(surface, None, {}, fixed)
    check_choice("goal", goal or "max", ("max", "min"))
    best = best_of(surface, goal or "max", region, choices(surface))
    if goal is None and surface.curved and np.linalg.eigvalsh(best.surface.rising.square)[0] > 0:
        goal = "min"
        best = best_of(surface, goal, region, choices(surface))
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
    extreme = "Lowest" if goal == "min" else "Highest"
    return _Slices(best.surface, region, best.point, f"{extreme} in the region explored", pairs, cases.naming)


def _filled(ax: Axes, sheet: tuple[Floats, Floats, Floats], levels: Floats, extend: str) -> ScalarMappable:
    filled = ax.contourf(*sheet, levels=levels, extend=extend, cmap=style.SEQUENTIAL, alpha=0.85)
    lines = ax.contour(*sheet, levels=levels, colors="white", linewidths=0.5, linestyles="solid")
    inks = ["white" if level < levels[0] + 0.45 * np.ptp(levels) else style.INK for level in levels]
    ax.clabel(lines, colors=inks, fontsize=style.SMALL - 1, fmt="%g")
    ax.grid(visible=False)
    return filled


def _levels(slices: _Slices, sheets: list[tuple[Floats, Floats, Floats]]) -> Floats:
    heights = np.array([sheet[2] for sheet in sheets])
    if slices.surface.scale.median:
        # Undoing a transform can blow up the corners that no run came near, which would flatten all the rest.
        inside = np.array([_room(slices.region, slices.points(pair, _STEPS)) >= 0 for pair in slices.pairs])
        heights = np.append(heights[inside], _finite(slices.surface.predicted(slices.best)))
    return np.asarray(MaxNLocator(12, steps=[1, 2, 2.5, 5, 10]).tick_values(np.nanmin(heights), np.nanmax(heights)))


def _room(region: SearchRegion, points: Floats) -> Floats:
    """Positive inside the region's ball and its limits other than the box, and negative outside."""
    return np.asarray(np.minimum(region.ball_room(points), region.limits.room(points).min(axis=-1, initial=np.inf)))


def _outline_explored(ax: Axes, slices: _Slices, pair: tuple[int, int]) -> None:
    points = slices.points(pair, _REGION_STEPS)
    room = _room(slices.region, points)
    natural = slices.surface.decode(points)
    line: dict[str, Any] = {"linewidths": 1.2, "linestyles": "dotted", "zorder": 1.9}
    if room.min() < -1e-6 < 0 < room.max():
        ax.contour(*(natural[..., at] for at in pair), room, levels=[0], colors=style.INK, **line).set_gid("explored")
        ax.plot([], [], color=style.INK, linestyle=":", linewidth=1.2, label="Edge of the region")


def _outline_region(ax: Axes, surface: Surface, pair: tuple[int, int]) -> None:
    """Outline the stationary point's 95% confidence region, if it has two factors and lies among the runs."""
    if len(surface.factors) != 2 or not surface.curved or not canonical(surface).inside:
        return
    points = np.stack(np.meshgrid(*(np.linspace(low, high, _REGION_STEPS) for low, high in surface.box.T)), axis=-1)
    chances = p_values(surface, points)
    natural = surface.decode(points)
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
        keys = {label: key for panel in panels for key, label in zip(*panel.get_legend_handles_labels(), strict=True)}
        columns = 2 if len(keys) == 4 else 3
        figure.legend(
            keys.values(), keys, loc="outside lower center", ncols=columns, fontsize=style.SMALL, frameon=False
        )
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
    cases: Cases, ax: object, *, x: str | None = None, y: str | None = None, at: At = None, goal: str | None = None
) -> Figure:
    """Filled contours of each pair of factors, with the runs, the optimum and for two factors its confidence region."""
    slices = _slices(cases, x, y, at, goal)
    panels = style.panels(len(slices.pairs), ax, size=(4.2, 3.8))
    sheets = [*map(slices.sheet, slices.pairs)]
    levels = _levels(slices, sheets)
    best = slices.surface.decode(slices.best)
    for panel, pair, sheet in zip(panels, slices.pairs, sheets, strict=True):
        filled = _filled(panel, sheet, levels, "both" if slices.surface.scale.median else "neither")
        panel.plot(*slices.runs(pair), label="Runs", **_RUN)
        panel.plot(*best[list(pair)], label=slices.best_name, **_BEST)
        _outline_explored(panel, slices, pair)
        _outline_region(panel, slices.surface, pair)
        slices.name(panel, pair)
    return _finish(panels, filled, slices, own=ax is None)


def _azimuth(heights: Floats) -> int:
    """The angle from which the lowest corner is nearest, so that the surface rises away and hides none of itself."""
    corners = {-120: heights[0, 0], -60: heights[0, -1], 60: heights[-1, -1], 120: heights[-1, 0]}
    return min(corners, key=corners.__getitem__)


def perspective(
    cases: Cases, ax: object, *, x: str | None = None, y: str | None = None, at: At = None, goal: str | None = None
) -> Figure:
    """Each pair of factors in three dimensions, over its contours and runs."""
    slices = _slices(cases, x, y, at, goal)
    panels: list[Any] = style.panels(len(slices.pairs), ax, size=(4.8, 4.2), three_d=True)
    sheets = [*map(slices.sheet, slices.pairs)]
    best = slices.surface.decode(slices.best)
    levels = _levels(slices, sheets)
    floor = levels[0] - 0.2 * np.ptp(levels)
    colours = {"cmap": style.SEQUENTIAL, "vmin": levels[0], "vmax": levels[-1]}
    for panel, pair, sheet in zip(panels, slices.pairs, sheets, strict=True):
        panel.computed_zorder = False
        panel.contour(*sheet, levels=levels, offset=floor, linewidths=0.7, **colours)
        panel.plot(*slices.runs(pair), floor, label="Runs", in_layout=False, **_RUN)
        heights = np.where((levels[0] <= sheet[2]) & (sheet[2] <= levels[-1]), sheet[2], np.nan)
        drawn = panel.plot_surface(
            *sheet[:2], heights, rcount=30, ccount=30, alpha=0.9, linewidth=0, zorder=3, **colours
        )
        panel.plot(
            *best[list(pair)], slices.surface.predicted(slices.best), label=slices.best_name, in_layout=False, **_BEST
        )
        panel.set_zlim(floor, levels[-1])
        panel.locator_params(nbins=5)
        panel.view_init(azim=_azimuth(sheet[2]))
        slices.name(panel, pair)
    return _finish(panels, drawn, slices, own=ax is None)


def path(
    cases: Cases, ax: object, *, x: str | None = None, y: str | None = None, at: At = None, goal: str | None = None
) -> Figure:
    """The response and each factor along the path of steepest ascent, or descent."""
    if x or y:
        raise LinkfitError("The path moves all factors together, so it takes no x= or y=.")
    check_choice("goal", goal or "max", ("max", "min"))
    surface, _ = analysis.at_best_shape(hold_others(Surface(cases.estimate, {}), at), descent=goal == "min")
    distances = np.linspace(0, surface.radius * (1.5 if surface.curved else 3), _STEPS)
    steps = analysis.steepest(surface, distances, descent=goal == "min")
    coded = steps[[f"{name}_coded" for name in surface.factors]].to_numpy()
    height, settings = style.panels(2, ax, size=(4.8, 3.8))
    forms = surface.forms(coded)
    band = margins(cases.estimate, forms, 0.95)
    height.fill_between(
        distances,
        _finite(surface.scale.back(forms.values - band)),
        _finite(surface.scale.back(forms.values + band)),
        color=style.BLUE,
        alpha=0.18,
        linewidth=0,
        label="95% interval",
    )
    height.plot(distances, steps["predicted"], color=style.BLUE)
    for place, name in enumerate(surface.factors):
        ends = f"{style.shortened(cases.naming.of(name), 20)}: {steps[name].iloc[0]:.4g} to {steps[name].iloc[-1]:.4g}"
        settings.plot(distances, coded[:, place], label=style.escaped(ends), **style.series(place))
    along = "Distance from the centre, in coded units"
    title = _with_conditions(f"Path of steepest {'descent' if goal == 'min' else 'ascent'}", surface, cases.naming)
    style.name_axes(height, title, along, f"Fitted {_response(surface, cases.naming)}")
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


KINDS: Kinds = {"contour": contour, "surface": perspective, "path": path}
