"""The mosaic of a log-linear model: a tile for each cell, sized by its count and shaded by its residual."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import BoundaryNorm, ListedColormap
from matplotlib.figure import Figure

from linkfit.arrays import Floats, Mask
from linkfit.errors import LinkfitError, check_choice
from linkfit.plots import marks, style
from linkfit.plots.cases import Cases, Kinds
from linkfit.plots.choice import chosen_names
from linkfit.reporting.ordering import shown_order, shown_places

_MOST_CELLS = 1000
_SIDES = ("left", "top", "right", "bottom")
_STEPS = (-4, -2, 2, 4)
_SHADES = (style.RED, "#F3BE94", "#EFEFEF", "#9CCBE8", style.BLUE)


def mosaic(cases: Cases, ax: object, *, x: str | Sequence[str] | None = None) -> Figure:
    """Split by up to four variables in turn, down and across, each named on one side. The others are summed over."""
    index = cases.estimate.data.sample.table.labels
    is_table = isinstance(index, pd.MultiIndex) and set(cases.estimate.design.encoder.inputs) <= set(index.names)
    if not (isinstance(index, pd.MultiIndex) and is_table and cases.estimate.family.response == "count"):
        raise LinkfitError("A mosaic shows the cells of a table. Fit them with lk.loglin, or use the kind 'effect'.")
    known = [str(name) for name in index.names]
    names = chosen_names(x, known[: len(_SIDES)])
    for name in names:
        check_choice("variable", name, known)
    chosen = [known.index(name) for name in names]
    shape = [index.levshape[at] for at in chosen]
    if len(chosen) > len(_SIDES) or math.prod(shape) > _MOST_CELLS:
        raise LinkfitError(f"A mosaic shows up to four variables and {_MOST_CELLS:,} cells. Choose with x=.")
    cells = np.ravel_multi_index(
        [np.take(shown_places(list(index.levels[at])), index.codes[at]) for at in chosen], shape
    )
    observed, expected = np.array([np.bincount(cells, each, math.prod(shape)) for each in (cases.y, cases.fitted)])
    residuals = np.nan_to_num((observed - expected) / np.sqrt(expected))

    ax = style.axes(ax, size=(7.4, 6))
    stages = _split(observed.reshape(shape))
    _tiles(ax, stages[-1], residuals, observed == 0)
    for depth, (at, tiles) in enumerate(zip(chosen, stages, strict=True)):
        levels = [cases.naming.level(known[at], level) for level in index.levels[at][shown_order(index.levels[at])]]
        _name_side(ax, depth, cases.naming.of(known[at]), levels, tiles.reshape(*shape[: depth + 1], 2, 2))
    summed = ", ".join(style.shortened(cases.naming.of(name), 20) for name in known if name not in names)
    notes = "Area shows the count. Blue cells hold more than the model expects, and red ones fewer."
    rest = f"Summed over {summed}." if summed else "", "Dots are empty cells." if (observed == 0).any() else ""
    return marks.finish(ax, "Mosaic of counts and residuals", ax.get_xlabel(), ax.get_ylabel(), notes, *rest)


def _split(counts: Floats) -> list[Floats]:
    """The tiles after each split. A tile is its start and its size, each across and down."""
    tiles = np.array([[[0.0, 0.0], [1.0, 1.0]]])
    stages = []
    for depth, count in enumerate(counts.shape):
        margin = counts.reshape(len(tiles), count, -1).sum(axis=2)
        shares = np.nan_to_num(margin / margin.sum(axis=1, keepdims=True), nan=1 / count)
        way = 1 - depth % 2
        start = tiles[:, 0, way, None]
        size = tiles[:, 1, way, None]
        gap = np.minimum(0.02 if depth < 2 else 0.006, 0.3 * size / count)
        sizes = shares * (size - gap * (count - 1))
        tiles = np.repeat(tiles, count, axis=0)
        tiles[:, 0, way] = (start + np.cumsum(sizes + gap, axis=1) - sizes - gap).ravel()
        tiles[:, 1, way] = sizes.ravel()
        stages.append(tiles)
    return stages


def _tiles(ax: Axes, tiles: Floats, residuals: Floats, empty: Mask) -> None:
    corners = tiles[:, None, 0] + tiles[:, None, 1] * np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
    colours = ListedColormap(_SHADES)
    norm = BoundaryNorm(_STEPS, len(_SHADES), extend="both")
    shapes = PolyCollection(list(corners), array=residuals, cmap=colours, norm=norm, ec=style.GREY, lw=0.6, gid="tiles")
    ax.add_collection(shapes)
    across, down = corners[empty].mean(axis=1).T
    ax.scatter(across, down, 16, colours(norm(residuals[empty])), edgecolors=style.GREY, linewidths=0.6)
    style.colour_bar(shapes, ax, "Pearson residual", shrink=0.6, extendfrac="auto", extendrect=True)
    ax.set(xlim=(-0.01, 1.01), ylim=(1.01, -0.01), xticks=[], yticks=[])
    ax.spines[:].set_visible(False)


def _touching(tiles: Floats, depth: int) -> Floats:
    """The tiles along the top, right or bottom. An empty strip cannot be seen, so the next one counts."""

    def seen(strips: Floats) -> Floats:
        areas = strips[..., 1, :].prod(axis=-1).reshape(len(strips), -1).sum(axis=1)
        return np.asarray(strips[areas > 0] if areas.any() else strips)

    if depth == 1:
        return np.asarray(seen(tiles)[0])
    return np.array([seen(strips)[-1] for strips in (tiles if depth == 2 else seen(tiles)[-1])])


def _name_side(ax: Axes, depth: int, name: str, levels: list[str], tiles: Floats) -> None:
    """Name a variable's levels beside the tiles that touch its side, leaving out those that have no room."""
    way = 1 - depth % 2
    if depth:
        tiles = _touching(tiles, depth)
    places = []
    texts = []
    reached = -np.inf
    for at, (start, size) in enumerate(tiles.reshape(-1, 2, 2)[:, :, way]):
        text = style.literal(levels[at % len(levels)], 14)
        half = (0.5 if way else 0.28 * len(text)) * style.SMALL / style.extent(ax)[way]
        if start + size / 2 - half >= reached:
            places.append(start + size / 2)
            texts.append(text)
            reached = places[-1] + half
    side: Any = _SIDES[depth]
    host = ax if side in ("left", "bottom") else (ax.secondary_yaxis if way else ax.secondary_xaxis)(side)
    axis = host.yaxis if way else host.xaxis
    axis.set_ticks(places, texts)
    axis.set_label_text(style.literal(name), fontsize=style.NORMAL)
    axis.grid(False)
    host.tick_params(length=0, labelsize=style.SMALL)
    host.spines[:].set_visible(False)


KINDS: Kinds = {"mosaic": mosaic}
