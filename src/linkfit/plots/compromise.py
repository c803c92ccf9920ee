"""Pictures of several responses around their compromise."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_hex, to_rgba
from matplotlib.figure import Figure

from linkfit.arrays import Floats
from linkfit.errors import LinkfitError, check_choice
from linkfit.plots import slices, style, titles
from linkfit.plots.slice_space import SliceSpace, blends
from linkfit.plots.slices import BEST, Slice
from linkfit.render.rounding import percent
from linkfit.reporting.labels import checked_labels
from linkfit.reporting.naming import Naming
from linkfit.reporting.terms import Labels
from linkfit.surface.conditions import conditions
from linkfit.surface.desirability import JointGoals
from linkfit.surface.intervals import predictions
from linkfit.surface.region import Limits, joined

_STEPS = 201
# Red is kept for the compromise.
_COLOURS = (style.BLUE, style.GREEN, style.PURPLE, style.ORANGE, style.SKY, style.INK)


@dataclass(frozen=True)
class CompromiseView:
    """The goals, the space around their compromise, the coverage of any bands, and each fit's names."""

    joint: JointGoals
    space: SliceSpace
    level: float
    namings: list[Naming]

    @classmethod
    def of(cls, joint: JointGoals, point: Floats, level: float, labels: Labels) -> "CompromiseView":
        """The view of the region searched. A factor that was held has the range of its runs."""
        factors = joint.overlap.factors
        estimates = [surface.estimate for surface in joint.surfaces]
        given = checked_labels(labels, estimates)
        ranges = {name: ends for estimate in estimates for name, ends in estimate.ranges.items()}
        held = np.ptp(joint.overlap.box, axis=0) == 0
        box = np.where(held, np.transpose([ranges[name] for name in factors]), joint.overlap.box)
        names = {name for name, fixed in zip(factors, held, strict=True) if fixed}
        space = SliceSpace(factors, point, box, names, blends(joint.surfaces))
        return cls(joint, space, level, [Naming(estimate, given) for estimate in estimates])

    @property
    def responses(self) -> list[str]:
        """What to call each goal's response."""
        return [*map(slices.response_name, self.joint.surfaces, self.namings)]

    @property
    def conditions(self) -> list[str]:
        """How the variables that are not factors are held."""
        pairs = zip(self.namings, self.joint.surfaces, strict=True)
        return list(dict.fromkeys(naming.reworded(text) for naming, surface in pairs for text in conditions(surface)))

    @property
    def imposed(self) -> Limits:
        """The user's bounds and constraints."""
        overlap = self.joint.overlap
        return joined(len(overlap.factors), overlap.bounds, overlap.constraints)

    def rooms(self, points: Floats) -> Floats:
        """How far some settings are inside each edge of each fit's region explored."""
        pairs = zip(self.joint.surfaces, self.joint.overlap.coded(points), strict=True)
        return np.concatenate([slices.rooms(surface.explored, coded) for surface, coded in pairs], axis=-1)


def plot(
    view: CompromiseView, kind: str | None, x: str | Sequence[str] | None, y: str | None, title: str | None, ax: object
) -> Figure:
    """Draw one kind of plot, by default the overlay if there is a slice for it."""
    check_choice("kind of plot", "overlay" if kind is None else kind, ("overlay", "profile"))
    if kind != "profile" and (parts := view.space.slices(x, y)):
        figure = _overlay(view, parts, ax)
    elif kind == "overlay":
        raise LinkfitError(f"{view.space.needs} Use plot('profile').")
    else:
        figure = _profile(view, view.space.asked(x, y), ax)
    if title is not None:
        titles.entitle(figure, ax, str(title))
    return figure


def _colour(at: int) -> str:
    return _COLOURS[at % len(_COLOURS)]


def _overlay(view: CompromiseView, parts: Sequence[Slice], ax: object) -> Figure:
    panels = style.panels(len(parts), ax, size=(4.2, 3.9))
    names = [*map(view.namings[0].of, view.space.factors)]
    for panel, part in zip(panels, parts, strict=True):
        part.frame(panel, names, "Settings that meet every limit are white", view.conditions)
        for at, values in enumerate(view.joint.predicted(part.points)):
            _draw_limits(panel, part, values, view.joint.goals[at].limits, view.responses[at], _colour(at))
        part.shade_unexplored(panel, view.rooms(part.points))
        part.rule_out(panel, view.imposed, part.points)
        panel.fill([], [], facecolor="white", edgecolor=style.GREY, label="Meets every limit")
        panel.plot(*part.place(view.space.point), label="Compromise", gid="best", **BEST)
    if ax is None:
        slices.legend_below(panels)
    return style.figure_of(panels[0])


def _draw_limits(ax: Axes, part: Slice, values: Floats, limits: tuple[float, float], name: str, colour: str) -> None:
    """Tint where a response is beyond each of its limits, and draw the limit itself."""
    tint = to_hex(to_rgba(colour, 0.22), keep_alpha=True)
    values = np.clip(values, -1e100, 1e100)
    for limit, sign, word, dashes in zip(limits, (1, -1), ("under", "over"), ("solid", "dashed"), strict=True):
        if np.isinf(limit) or (room := sign * (values - limit)).min() >= 0:
            continue
        label = style.escaped(f"{style.shortened(name, 24)} {word} {limit:g}")
        part.shade(ax, room, tint, label)
        ax.fill([], [], facecolor=tint, edgecolor=colour, linestyle=dashes, label=label)
        if room.max() > 0:
            line = part.contour(
                ax, values, levels=[limit], colors=colour, linestyles=dashes, linewidths=1.4, zorder=2.2
            )
            ax.clabel(line, fontsize=style.SMALL, fmt="%g")


def _profile(view: CompromiseView, asked: Sequence[str], ax: object) -> Figure:
    space = view.space
    names = asked or [name for name in space.factors if name not in space.held]
    traces = {name: points for name in names if len(points := space.trace(name, _STEPS))}
    if not traces:
        raise LinkfitError("No factor can move, so there is nothing to draw. Hold fewer with at=.")
    rows = [*(style.literal(name, 22) for name in view.responses), "Desirability"]
    columns = len(traces)
    panels = style.panels(len(rows) * columns, ax, columns=columns, size=(max(2.4, 6.4 / columns), 1.9))
    for place, (name, points) in enumerate(traces.items()):
        column = panels[place::columns]
        at = space.factors.index(name)
        _draw_trace(view, column, points, at)
        for row, panel in enumerate(column):
            heading = style.literal(f"{view.namings[0].of(name)} = {space.point[at]:.4g}", 28)
            along = style.literal(view.namings[0].of(name), 28) if panel is column[-1] else ""
            style.name_axes(panel, "" if row else heading, along, "" if place else rows[row], held=True)
            panel.tick_params(labelbottom=panel is column[-1], labelleft=not place)
    for first in range(0, len(panels), columns):
        ends = np.array([panel.get_ylim() for panel in panels[first : first + columns]])
        for panel in panels[first : first + columns]:
            panel.set_ylim(ends.min(), ends.max())
    figure = style.figure_of(panels[0])
    if ax is None:
        slices.legend_below(panels)
        remarks = [*view.conditions, *["the other components keep their proportions"] * bool(space.blends)]
        if remarks:
            titles.remark(figure, style.literal(f"Along each factor: {'; '.join(remarks)}.", 100))
    return figure


def _draw_trace(view: CompromiseView, column: Sequence[Axes], points: Floats, at: int) -> None:
    """Each response along one factor, and under them the desirability."""
    joint = view.joint
    best = view.space.point
    x = points[:, at]
    for panel, goal, surface, coded in zip(
        column, joint.goals, joint.surfaces, joint.overlap.coded(points), strict=False
    ):
        found = predictions(surface, surface.forms(coded), view.level)
        if np.isfinite(found.confidence).any():
            band = f"{percent(view.level)} confidence"
            panel.fill_between(x, *slices.finite(found.confidence), color=style.BLUE, alpha=0.18, lw=0, label=band)
        panel.plot(x, slices.finite(found.predicted), color=style.BLUE, gid="response")
        # A limit far from the response would flatten its curve.
        low, high = panel.get_ylim()
        for limit in goal.limits:
            if 2 * low - high < limit < 2 * high - low:
                panel.axhline(limit, color=style.INK, linestyle="--", linewidth=0.8, label="Limit")
    column[-1].plot(x, joint.overall(points), color=style.INK, gid="desirability")
    column[-1].set_ylim(-0.05, 1.08)
    zones: dict[str, tuple[Floats, dict[str, Any]]] = {
        slices.UNEXPLORED: (view.rooms(points), {"facecolor": slices.VEIL}),
        slices.RULED_OUT: (slices.excesses(view.imposed, points), {"facecolor": "none", "hatch": slices.HATCH}),
    }
    for panel, height in zip(column, [*joint.predicted(best), joint.overall(best)], strict=True):
        panel.plot(best[at], height, label="Compromise", gid="best", **{**BEST, "markersize": 11})
        panel.set_xlim(x[0], x[-1])
        for label, (room, look) in zones.items():
            if (beyond := room.min(axis=-1, initial=0) < -slices.SLACK).any():
                across = panel.get_xaxis_transform()
                panel.fill_between(
                    x, 0, 1, where=beyond, transform=across, edgecolor=style.GREY, lw=0, zorder=0.6, label=label, **look
                )
