"""Flat slices through a point of the factors' space: a rectangle of two factors, or a triangle of three components."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.contour import ContourSet
from matplotlib.ticker import MaxNLocator
from matplotlib.tri import Triangulation

from linkfit.arrays import Floats, Ints
from linkfit.plots import style
from linkfit.reporting.naming import Naming
from linkfit.surface.region import Limits, SearchRegion
from linkfit.surface.surface import Surface

SLACK = 1e-6
"""How far a point may be beyond an edge by rounding alone."""
RUN: dict[str, Any] = {
    "marker": "o",
    "markersize": 5,
    "mfc": "white",
    "mec": style.INK,
    "linestyle": "",
    "clip_on": False,
    "zorder": 4,
}
BEST: dict[str, Any] = {**RUN, "marker": "*", "markersize": 14, "mfc": style.RED, "mec": "white", "zorder": 5}
VEIL = "#C4C4C4B0"
HATCH = "///"
UNEXPLORED = "Not explored"
RULED_OUT = "Ruled out"

_CELLS = 160
_MOST_RUNS = 2_000
# The first component is at the top, and the others follow anticlockwise.
_CORNERS = np.array([[0.5, math.sqrt(0.75)], [0.0, 0.0], [1.0, 0.0]])


def finite(values: Floats) -> Floats:
    """Leave a gap where a transform such as 1/y has no response for the fitted value."""
    return np.where(np.isfinite(values), values, np.nan)


def rooms(region: SearchRegion, coded: Floats) -> Floats:
    """How far some points are inside each of a region's edges, which are along the last axis."""
    return np.concatenate([region.in_steps.room(region.steps(coded)), region.ball_room(coded)[..., None]], axis=-1)


def excesses(limits: Limits, points: Floats) -> Floats:
    """How far some points are inside each side of some limits, as a share of how much that varies among them."""
    levels = points @ limits.rows.T
    every = tuple(range(levels.ndim - 1))
    # A limit that the points do not move along is met, as they pass through the optimum.
    moves = np.ptp(levels, axis=every) > 1e-12 * (np.abs(points) @ np.abs(limits.rows.T)).max(axis=every)
    levels = levels[..., moves]
    spans = np.ptp(levels, axis=every)
    return np.concatenate([(levels - limits.low[moves]) / spans, (limits.high[moves] - levels) / spans], axis=-1)


def _crossed(room: Floats) -> Floats:
    """Those edges that some point is beyond."""
    return room[..., room.min(axis=tuple(range(room.ndim - 1))) < -SLACK]


def response_name(surface: Surface, naming: Naming) -> str:
    """What to call a fitted value in the response's own units."""
    return replace(surface.scale, name=naming.reworded(surface.scale.name)).label


def with_conditions(title: str, phrases: Sequence[str]) -> str:
    """A title, above how the other variables are held."""
    return f"{title}\n{style.literal('; '.join(phrases), 48)}" if phrases else title


def legend_below(panels: Sequence[Axes]) -> None:
    """One legend for the labelled artists of all the panels."""
    figure = style.figure_of(panels[0])
    keys = {label: key for panel in panels for key, label in zip(*panel.get_legend_handles_labels(), strict=True)}
    fitting = max(int(72 * figure.get_figwidth() / (max(map(style.width, keys)) + 40)), 1)
    columns = math.ceil(len(keys) / math.ceil(len(keys) / fitting))
    figure.legend(keys.values(), keys, loc="outside lower center", ncols=columns, fontsize=style.SMALL, frameon=False)


@dataclass(frozen=True)
class Slice(ABC):
    """The settings in which only the factors `shown` differ from the point `through`. All are in natural units."""

    shown: list[int]
    through: Floats
    box: Floats

    @property
    @abstractmethod
    def sides(self) -> Floats:
        """Two moves that span the slice, each the length of a side."""

    @property
    @abstractmethod
    def points(self) -> Floats:
        """A fine grid of settings, with the factors along the last axis."""

    @abstractmethod
    def place(self, points: Floats) -> Floats:
        """Where some settings are drawn: x, and then y."""

    @abstractmethod
    def shows(self, point: Floats) -> bool:
        """Whether a point of the slice's plane is in view."""

    @abstractmethod
    def contour(self, ax: Axes, values: Floats, *, filled: bool = False, **look: Any) -> ContourSet:
        """Draw the contours of a value at each of the `points`."""

    @abstractmethod
    def _draw_axes(self, ax: Axes, names: Sequence[str]) -> None: ...

    def runs(self, runs: Floats) -> Floats:
        """Where to draw the runs."""
        return np.unique(self.place(runs), axis=1)[:, :_MOST_RUNS]

    def frame(self, ax: Axes, names: Sequence[str], title: str, conditions: Sequence[str]) -> None:
        """Draw the axes. Any factors that are held take the place of the title."""
        held = ", ".join(f"{name} = {self.through[at]:.4g}" for at, name in enumerate(names) if at not in self.shown)
        whole = with_conditions(style.literal(held, 48) if held else title, conditions)
        style.name_axes(ax, whole, held=bool(held or conditions))
        self._draw_axes(ax, [style.literal(names[at]) for at in self.shown])

    def shade(self, ax: Axes, room: Floats, colour: str, gid: str, **look: Any) -> None:
        """Fill the part in which a value is negative."""
        if (least := np.nanmin(room)) < 0:
            self.contour(ax, room, filled=True, levels=[2 * least, 0], colors=[colour], **look).set_gid(gid)

    def shade_unexplored(self, ax: Axes, room: Floats) -> None:
        """Shade the part that is beyond any edge of the region, given the room inside each."""
        if not (room := _crossed(room)).size:
            return
        least = room.min(axis=-1)
        self.shade(ax, least, VEIL, "unexplored", zorder=2.1)
        ax.fill([], [], facecolor=VEIL, label=UNEXPLORED)
        if least.max() > 0:
            line: dict[str, Any] = {"colors": style.INK, "linewidths": 1.2, "linestyles": "dotted", "zorder": 2.2}
            self.contour(ax, least, levels=[0], **line).set_gid("explored")

    def rule_out(self, ax: Axes, limits: Limits, points: Floats) -> None:
        """Hatch the part that breaks some limits, given the `points` in the limits' units."""
        if not (room := _crossed(excesses(limits, points))).size:
            return
        self.shade(ax, room.min(axis=-1), "none", "ruled out", hatches=[HATCH], zorder=2.3)
        ax.fill([], [], facecolor="none", hatch=HATCH, label=RULED_OUT)
        # Each has its own line, as an equation leaves no area between its two sides.
        for side in np.moveaxis(room, -1, 0):
            self.contour(ax, side, levels=[0], colors=style.INK, linewidths=1.2, zorder=2.3)


class PairSlice(Slice):
    """Two factors, each over its range."""

    @property
    def sides(self) -> Floats:
        """The range of each factor."""
        return np.diag(np.ptp(self.box, axis=0))[self.shown]

    @cached_property
    def points(self) -> Floats:
        """A square grid."""
        points = np.tile(self.through, (_CELLS + 1, _CELLS + 1, 1))
        low, high = self.box[:, self.shown]
        points[..., self.shown] = np.stack(np.meshgrid(*np.linspace(low, high, _CELLS + 1).T), axis=-1)
        return points

    def place(self, points: Floats) -> Floats:
        """The two factors themselves."""
        return np.moveaxis(points[..., self.shown], -1, 0)

    def shows(self, point: Floats) -> bool:
        """Whether both are in their range."""
        return bool((point == point.clip(*self.box))[self.shown].all())

    def contour(self, ax: Axes, values: Floats, *, filled: bool = False, **look: Any) -> ContourSet:
        """Draw contours on the grid."""
        return (ax.contourf if filled else ax.contour)(*self.place(self.points), values, **look)

    def _draw_axes(self, ax: Axes, names: Sequence[str]) -> None:
        ax.xaxis.label.set_text(names[0])
        ax.yaxis.label.set_text(names[1])
        if ax.name != "3d":
            ax.set(xlim=self.box[:, self.shown[0]], ylim=self.box[:, self.shown[1]])
            ax.grid(visible=False)


@cache
def _lattice() -> tuple[Floats, Ints]:
    """The shares of evenly spaced blends of three components, and the triangles between them."""
    second, third = np.array([(i, j) for i in range(_CELLS + 1) for j in range(_CELLS + 1 - i)]).T
    # In whole numbers the edges are exactly straight, so no slivers form along them.
    triangles = Triangulation(2 * second + third, 2 * third).triangles
    return np.column_stack([_CELLS - second - third, second, third]) / _CELLS, triangles


@dataclass(frozen=True)
class BlendSlice(Slice):
    """Three components that keep their sum, each from its lower bound. `held` are the mixture's other components."""

    held: list[int]

    @property
    def _low(self) -> Floats:
        return np.asarray(np.minimum(self.box[0], self.through)[self.shown])

    @property
    def spare(self) -> float:
        """How much of their sum the lower bounds leave to share out."""
        return float((self.through[self.shown] - self._low).sum())

    @property
    def sides(self) -> Floats:
        """From the first corner to each of the others."""
        corners = self.spare * np.eye(len(self.through))[self.shown]
        return np.asarray(corners[1:] - corners[0])

    @cached_property
    def points(self) -> Floats:
        """A triangular lattice."""
        shares, _ = _lattice()
        points = np.tile(self.through, (len(shares), 1))
        points[:, self.shown] = self._low + self.spare * shares
        return points

    def place(self, points: Floats) -> Floats:
        """The mean of the corners, weighted by the shares above the lower bounds."""
        return np.asarray(((points[..., self.shown] - self._low) / self.spare @ _CORNERS).T)

    def shows(self, point: Floats) -> bool:
        """Whether no share is under its lower bound."""
        return bool((point[self.shown] >= self._low - SLACK * self.spare).all())

    def runs(self, runs: Floats) -> Floats:
        """Only those with the same amounts of the other components, as the rest have no place in the triangle."""
        apart = np.abs(runs - self.through)[:, self.held].sum(axis=1)
        return super().runs(runs[apart <= 0.005 * self.spare])

    def contour(self, ax: Axes, values: Floats, *, filled: bool = False, **look: Any) -> ContourSet:
        """Draw contours on the lattice, without the triangles that lack a value."""
        shares, triangles = _lattice()
        x, y = (shares @ _CORNERS).T
        mesh = Triangulation(x, y, triangles, np.isnan(values)[triangles].any(axis=1))
        return (ax.tricontourf if filled else ax.tricontour)(mesh, values, **look)

    def _draw_axes(self, ax: Axes, names: Sequence[str]) -> None:
        ax.set(xlim=(-0.14, 1.14), ylim=(-0.15, 0.95), aspect="equal")
        ax.set_axis_off()
        ax.fill(*_CORNERS.T, facecolor="none", edgecolor=style.GREY, linewidth=0.8, zorder=2.4)
        for at, (name, low) in enumerate(zip(names, self._low, strict=True)):
            # A component's scale is on the side that runs from the next corner up to its own.
            own, start, far = np.roll(_CORNERS, -at, axis=0)
            outward = start - far
            for value in MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]).tick_values(low, low + self.spare):
                if SLACK < (share := (value - low) / self.spare) < 1 + SLACK:
                    tick, across = (share * own + (1 - share) * corner for corner in (start, far))
                    line = np.array([tick + 0.025 * outward, across])
                    ax.plot(*line.T, color=style.INK, alpha=0.3, linewidth=0.5, zorder=2.4)
                    _write(ax, f"{value:.4g}", tick, 14 * outward, fontsize=style.SMALL)
            middle = (own + start) / 2
            _write(
                ax, name, middle, (42, 32, 42)[at] * (middle - far), fontsize=style.NORMAL, rotation=(60, 0, -60)[at]
            )


def _write(ax: Axes, text: str, place: Floats, offset: Floats, **look: Any) -> None:
    """Centre some text at an offset in points, which does not shrink with the panel."""
    centred: dict[str, Any] = {"ha": "center", "va": "center", "color": style.INK}
    ax.annotate(text, tuple(place), tuple(offset), textcoords="offset points", **centred, **look)
