"""Pictures of a response surface, in natural units."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from linkfit.arrays import Floats
from linkfit.errors import LinkfitError, check_choice
from linkfit.plots import slices, style
from linkfit.plots.cases import Cases, Kinds
from linkfit.plots.slice_space import SliceSpace, blends
from linkfit.plots.slices import BEST, RUN, BlendSlice, Slice
from linkfit.reporting.naming import Naming
from linkfit.surface import analysis
from linkfit.surface.canonical import canonical
from linkfit.surface.conditions import At, choices, conditions, hold, hold_others
from linkfit.surface.constraints import Constraints
from linkfit.surface.intervals import predictions
from linkfit.surface.optimum import best_of, choose_region, constrained
from linkfit.surface.region import SearchRegion
from linkfit.surface.stationary import p_values
from linkfit.surface.surface import Surface

_STEPS = 61
_MARKERS = {"saddle": "X", "maximum": "^", "minimum": "v", "ridge": "D"}
Shown = str | Sequence[str] | None


@dataclass(frozen=True)
class _SurfaceView:
    """A surface, the region searched, and slices through the optimum, which is in natural units."""

    surface: Surface
    region: SearchRegion
    best: Floats
    best_name: str
    slices: list[Slice]
    naming: Naming

    @property
    def response(self) -> str:
        return _response(self.surface, self.naming)

    def heights(self, natural: Floats) -> Floats:
        """The response at some settings, in its own units."""
        return slices.finite(self.surface.predicted(self.surface.encode(natural)))

    def rooms(self, part: Slice) -> Floats:
        """How far the points of a slice are inside each edge of the region explored."""
        return slices.rooms(self.surface.explored, self.surface.encode(part.points))

    def runs(self, part: Slice) -> Floats:
        return part.runs(self.surface.decode(self.surface.runs))

    def frame(self, ax: Axes, part: Slice) -> None:
        names = [*map(self.naming.of, self.surface.factors)]
        part.frame(ax, names, f"Fitted {self.response}", _conditions(self.surface, self.naming))


def _response(surface: Surface, naming: Naming) -> str:
    return style.literal(slices.response_name(surface, naming), 60)


def _conditions(surface: Surface, naming: Naming) -> list[str]:
    return [*map(naming.reworded, conditions(surface))]


def _view(cases: Cases, x: Shown, y: str | None, at: At, goal: str | None, constraints: Constraints) -> _SurfaceView:
    """Slices through the optimum, which is the minimum only for a quadratic bowl or if that was asked for."""
    surface, fixed = hold(Surface(cases.estimate, {}), at)
    region = constrained(choose_region(surface, None, {}, fixed), constraints, surface.codings)
    check_choice("goal", goal or "max", ("max", "min"))
    best = best_of(surface, goal or "max", region, choices(surface))
    _, free = surface.plane
    bends = not best.surface.higher_order and best.surface.curved
    if goal is None and bends and np.linalg.eigvalsh(free.T @ best.surface.rising.square @ free)[0] > 0:
        goal = "min"
        best = best_of(surface, goal, region, choices(surface))
    point = surface.decode(best.point)
    space = SliceSpace(surface.factors, point, surface.decode(surface.box), set(fixed), blends([surface]))
    if not (found := space.slices(x, y)):
        raise LinkfitError(space.needs + ("" if surface.mixture else " For one, use plot('effect')."))
    where = "within the constraints" if region.constraints else "in the region explored"
    name = f"{'Lowest' if goal == 'min' else 'Highest'} {where}"
    return _SurfaceView(best.surface, region, point, name, found, cases.naming)


def _filled(ax: Axes, part: Slice, heights: Floats, levels: Floats, extend: str) -> ScalarMappable:
    filled = part.contour(ax, heights, filled=True, levels=levels, extend=extend, cmap=style.SEQUENTIAL, alpha=0.85)
    lines = part.contour(ax, heights, levels=levels, colors="white", linewidths=0.5, linestyles="solid")
    inks = ["white" if level < levels[0] + 0.45 * np.ptp(levels) else style.INK for level in levels]
    ax.clabel(lines, colors=inks, fontsize=style.SMALL - 1, fmt="%g")
    return filled


def _levels(view: _SurfaceView, sheets: list[Floats]) -> tuple[Floats, str]:
    """The heights of the contours, and whether the colours must extend beyond them."""
    # Undoing a transform can blow up the corners that no run came near, which would flatten all the rest.
    # So can the corners of a triangle, of which the blends that were made may be a small part.
    if partly := view.surface.scale.median or view.surface.mixture:
        inside = (view.rooms(part).min(axis=-1) >= -slices.SLACK for part in view.slices)
        explored = [sheet[chosen] for sheet, chosen in zip(sheets, inside, strict=True)]
        if partly := any(map(len, explored)):
            sheets = [*explored, view.heights(view.best[None])]
    heights = np.concatenate(sheets, axis=None)
    levels = MaxNLocator(12, steps=[1, 2, 2.5, 5, 10]).tick_values(np.nanmin(heights), np.nanmax(heights))
    return np.asarray(levels), "both" if partly else "neither"


def _mark_stationary(ax: Axes, view: _SurfaceView, part: Slice) -> None:
    """Mark where a quadratic's slice is level, if that is in view and is not the optimum."""
    surface = view.surface
    origin = surface.encode(view.best)
    axes = (surface.encode(view.best + part.sides) - origin).T
    local = surface.rising.along(origin, axes)
    curvatures = np.linalg.eigvalsh(local.square)
    if np.abs(curvatures).min() <= 1e-9 * max(np.abs(curvatures).max(), np.abs(local.linear).max()):
        return
    step = np.linalg.solve(local.square, -local.linear / 2)
    point = view.best + step @ part.sides
    if np.abs(step).max() < 1e-6 or not part.shows(point):
        return
    if surface.plane[1].shape[1] == 2:
        kind = canonical(surface).kind
        label = f"Stationary point ({kind})"
    else:
        kind = "maximum" if curvatures[1] < 0 else "minimum" if curvatures[0] > 0 else "saddle"
        label = f"{kind.capitalize()} of the slice"
    look: dict[str, Any] = {**BEST, "marker": _MARKERS[kind], "markersize": 9, "mfc": style.INK, "zorder": 4.5}
    ax.plot(*part.place(point), label=label, gid="stationary", **look)


def _outline_region(ax: Axes, surface: Surface, part: Slice) -> None:
    """Outline the stationary point's 95% confidence region, if it has two factors and lies among the runs."""
    if len(surface.factors) != 2 or not surface.curved or not canonical(surface).inside:
        return
    chances = p_values(surface, surface.encode(part.points))
    if chances.min() < 0.05 < chances.max():
        line: dict[str, Any] = {"colors": style.RED, "linewidths": 1.4, "linestyles": "dashed", "zorder": 4}
        # Its logarithm is nearer to straight between the points of the grid.
        logs = np.log(np.maximum(chances, 1e-300))
        part.contour(ax, logs, levels=[np.log(0.05)], **line).set_gid("region")
        ax.plot([], [], color=style.RED, linestyle="--", linewidth=1.4, label="95% region of the stationary point")


def _finish(panels: list[Axes], colours: ScalarMappable, view: _SurfaceView, *, own: bool) -> Figure:
    pad = 0.1 if panels[0].name == "3d" else 0.03
    style.colour_bar(colours, panels, view.response, shrink=0.8, aspect=28, pad=pad)
    if own:
        slices.legend_below(panels)
    return style.figure_of(panels[0])


def _contours(view: _SurfaceView, ax: object) -> Figure:
    panels = style.panels(len(view.slices), ax, size=(4.2, 3.8))
    sheets = [view.heights(part.points) for part in view.slices]
    levels, extend = _levels(view, sheets)
    for panel, part, sheet in zip(panels, view.slices, sheets, strict=True):
        view.frame(panel, part)
        filled = _filled(panel, part, sheet, levels, extend)
        if (runs := view.runs(part)).size:
            panel.plot(*runs, label="Runs", gid="runs", **RUN)
        panel.plot(*part.place(view.best), label=view.best_name, gid="best", **BEST)
        if not view.surface.higher_order:
            _mark_stationary(panel, view, part)
            _outline_region(panel, view.surface, part)
        part.shade_unexplored(panel, view.rooms(part))
        part.rule_out(panel, view.region.imposed, view.surface.encode(part.points))
    return _finish(panels, filled, view, own=ax is None)


def contour(
    cases: Cases,
    ax: object,
    *,
    x: Shown = None,
    y: str | None = None,
    at: At = None,
    goal: str | None = None,
    constraints: Constraints = None,
) -> Figure:
    """Filled contours of each slice, with the runs, the optimum and for two factors its confidence region."""
    return _contours(_view(cases, x, y, at, goal, constraints), ax)


def ternary(
    cases: Cases,
    ax: object,
    *,
    x: Shown = None,
    y: str | None = None,
    at: At = None,
    goal: str | None = None,
    constraints: Constraints = None,
) -> Figure:
    """Those of the contours that are over three components of a mixture."""
    if _has_triangle(Surface(cases.estimate, {})):
        view = _view(cases, x, y, at, goal, constraints)
        if triangles := [part for part in view.slices if isinstance(part, BlendSlice)]:
            return _contours(replace(view, slices=[*triangles]), ax)
    raise LinkfitError(
        "A ternary plot needs three components of a mixture, all in the formula and free to move. "
        "For other factors, use plot('contour')."
    )


def _has_triangle(surface: Surface) -> bool:
    return any(len(blend) > 2 for blend in blends([surface]))


def default_kind(surface: Surface) -> str | None:
    """The ternary plot, for a mixture that has one."""
    try:
        return "ternary" if _has_triangle(surface) and surface.estimable else None
    except LinkfitError:  # The model is not a polynomial.
        return None


def _azimuth(heights: Floats) -> int:
    """The angle from which the lowest corner is nearest, so that the surface rises away and hides none of itself."""
    corners = {-120: heights[0, 0], -60: heights[0, -1], 60: heights[-1, -1], 120: heights[-1, 0]}
    return min(corners, key=corners.__getitem__)


def perspective(
    cases: Cases, ax: object, *, x: str | None = None, y: str | None = None, at: At = None, goal: str | None = None
) -> Figure:
    """Each pair of factors in three dimensions, over its contours and runs."""
    if (whole := Surface(cases.estimate, {})).mixture:
        analysis.refuse_mixture(whole, "a plot over two of them, unlike plot('ternary'),")
    view = _view(cases, x, y, at, goal, None)
    panels: list[Any] = style.panels(len(view.slices), ax, size=(4.8, 4.2), three_d=True)
    sheets = [view.heights(part.points) for part in view.slices]
    levels, _ = _levels(view, sheets)
    floor = levels[0] - 0.2 * np.ptp(levels)
    colours = {"cmap": style.SEQUENTIAL, "vmin": levels[0], "vmax": levels[-1]}
    for panel, part, sheet in zip(panels, view.slices, sheets, strict=True):
        panel.computed_zorder = False
        part.contour(panel, sheet, levels=levels, offset=floor, linewidths=0.7, **colours)
        panel.plot(*view.runs(part), floor, label="Runs", in_layout=False, **RUN)
        heights = np.where((levels[0] <= sheet) & (sheet <= levels[-1]), sheet, np.nan)
        drawn = panel.plot_surface(
            *part.place(part.points), heights, rcount=32, ccount=32, alpha=0.9, linewidth=0, zorder=3, **colours
        )
        panel.plot(*part.place(view.best), view.heights(view.best), label=view.best_name, in_layout=False, **BEST)
        panel.set_zlim(floor, levels[-1])
        panel.locator_params(nbins=5)
        panel.view_init(azim=_azimuth(sheet))
        view.frame(panel, part)
    return _finish(panels, drawn, view, own=ax is None)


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
    height.fill_between(
        distances,
        *slices.finite(predictions(surface, surface.forms(coded), 0.95).confidence),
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
    way = "descent" if goal == "min" else "ascent"
    title = slices.with_conditions(f"Path of steepest {way}", _conditions(surface, cases.naming))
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


KINDS: Kinds = {"contour": contour, "ternary": ternary, "surface": perspective, "path": path}
