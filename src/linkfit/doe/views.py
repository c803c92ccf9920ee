"""An evaluation as text, and the curves and maps that its plots show."""

import math
import textwrap
from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from linkfit.arrays import Floats
from linkfit.doe.arguments import chosen
from linkfit.doe.measures import DesignMeasures, ModelRegion
from linkfit.doe.polytope import Polytope
from linkfit.doe.region import Solid, grid
from linkfit.doe.space import numeric_ranges
from linkfit.errors import DataWarning, LinkfitError, check_choice, listing, warn
from linkfit.render import numbers

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from linkfit.plots.designs import VarianceMap

_ROWS = {
    "runs": ("Runs", "d"),
    "blocks": ("Blocks", "d"),
    "estimable": ("Estimates the model", ""),
    "df_lack_of_fit": ("Lack-of-fit df", "d"),
    "df_pure_error": ("Pure-error df", "d"),
    **{f"{letter}_efficiency": (f"{letter.upper()}-efficiency", ".1%") for letter in "dagi"},
    "mean_variance": ("Mean prediction variance / sigma^2", ".3f"),
    "max_variance": ("Largest prediction variance / sigma^2", ".3f"),
    "max_leverage": ("Largest leverage", ".3f"),
    "std_error_rise": ("Largest rise in an error if a run is lost", ".1%"),
    "rotatability": ("Second-order rotatability, Q*", ".4f"),
    "rotatable": ("Rotatable for this model", ""),
    "orthogonal_blocks": ("Orthogonal blocks", ""),
}
_MAP_STEPS = 81
_MOST_CELLS = 24


def describe(
    target: ModelRegion, measures: pd.DataFrame, test: str, power: pd.DataFrame, notes: Mapping[str, list[str]]
) -> str:
    """The measures, the power and the notes, with a column for each design."""
    rows = [["", *measures.index]]
    shown = {key: row for key, row in _ROWS.items() if target.region.solid or not key.startswith("rotat")}
    rows += ([title, *(_cell(value, style) for value in measures[key])] for key, (title, style) in shown.items())
    rows += ([f"  {name}", *(_cell(value, ".3f") for value in row)] for name, row in power.iterrows())
    table = numbers.grid(list(zip(*rows, strict=True)))
    table.insert(len(shown) + 1, f"\n{test}")
    remarks = [f"{name}: {note}" if len(notes) > 1 else note for name in notes for note in notes[name]]
    wrapped = [textwrap.fill(remark, 100, subsequent_indent="  ") for remark in remarks]
    return "\n".join([f"Model: {target.model}", f"Region: {target.region}", "", *table, "", *wrapped]).rstrip()


def _cell(value: float | None, style: str) -> str:
    if value == math.inf and "%" in style:
        return "no estimate"
    if value is None or not math.isfinite(value):
        return "-"
    return format(value, style) if style else "yes" if value else "no"


def draw(
    designs: Mapping[str, DesignMeasures], kind: str | None, x: str | None, y: str | None, scaled: bool, ax: object
) -> "Figure":
    """Plot the prediction variance of those designs that have one."""
    from linkfit.plots import designs as plots

    if kind is not None:
        check_choice("kind", kind, ["fraction", "dispersion", "contour"])
    if kind != "contour" and (x or y):
        raise LinkfitError("x= and y= choose the factors of plot('contour'). Leave them out for other plots.")
    if unable := [repr(name) for name, design in designs.items() if not design.complete]:
        problem = f"There is no variance to plot for {listing(unable)}, which cannot estimate the model."
        if len(unable) == len(designs):
            raise LinkfitError(f"{problem} Add runs, or use a smaller model.")
        warn(DataWarning(problem))
    shown = {name: (one, len(one.points) if scaled else 1) for name, one in designs.items() if one.complete}
    if kind == "contour":
        return plots.maps({name: _map(one, x, y, scale) for name, (one, scale) in shown.items()}, scaled, ax)
    solid = next(iter(designs.values())).target.region.solid
    if kind == "dispersion" and not solid:
        raise LinkfitError(
            "A region with categories or constraints has no distance from a centre. Use plot('fraction')."
        )
    curves = {}
    if kind != "dispersion":
        curves["fraction"] = {name: _fraction(one) * scale for name, (one, scale) in shown.items()}
    if kind != "fraction" and solid:
        curves["dispersion"] = {name: _dispersion(one, solid) * scale for name, (one, scale) in shown.items()}
    return plots.curves(curves, solid.farthest if solid else 1.0, scaled, ax)


def _fraction(design: DesignMeasures) -> Floats:
    """Evenly spaced quantiles of the variance over the region, ending at its largest value."""
    quantiles = np.quantile(design.variance(design.target.region.sample), np.linspace(0, 1, 400, endpoint=False))
    return np.array([*quantiles, design.measures["max_variance"]])


def _dispersion(design: DesignMeasures, region: Solid) -> Floats:
    """The least and greatest variance in the region at evenly spaced distances from the centre."""
    bounds = []
    for distance in np.linspace(0, region.farthest, 41):
        points = region.directions * distance
        shell = design.variance(points[region.inside(points)])
        bounds.append([shell.min(), shell.max()])
    return np.array(bounds).T


def _map(design: DesignMeasures, x: str | None, y: str | None, scale: int) -> "VarianceMap":
    from linkfit.plots.designs import VarianceMap

    region = design.target.region
    ranges = numeric_ranges({name: design.sheet.codings[name] for name in design.target.model.names})
    names = list(ranges)
    if len(names) < 2 or (x and x == y) or region.numeric is None:
        raise LinkfitError("A contour plot needs two different numeric factors. Use plot('fraction').")
    spare = (name for name in names if name not in (x, y))
    pair = x or next(spare), y or next(spare)
    places = [chosen(name, names)[0] for name in pair]
    origin, axes, edge = _section(region.numeric, places)
    steps = np.linspace(edge.min(axis=0), edge.max(axis=0), _MAP_STEPS).T
    points = origin + grid(list(steps)) @ axes.T
    # Averaged over the categories, as the other measures are.
    crossed = region.crossed(points, _MOST_CELLS * len(points))
    variance = scale * design.variance(crossed).reshape(-1, _MAP_STEPS, _MAP_STEPS).mean(axis=0)
    inside = region.numeric.inside(points).reshape(variance.shape)
    if not inside.any():
        raise LinkfitError("The region is too thin to draw as a map. Use plot('fraction').")
    across, up = (ranges[name] for name in pair)
    runs = across.decode(design.sheet.settings(pair)[:, 0]), up.decode(design.sheet.settings(pair)[:, 1])
    outline = np.column_stack([across.decode(edge[:, 0]), up.decode(edge[:, 1])])
    return VarianceMap(pair, across.decode(steps[0]), up.decode(steps[1]), variance, inside, outline, runs)


def _section(region: Solid | Polytope, places: list[int]) -> tuple[Floats, Floats, Floats]:
    """The plane of two factors through the centre, as its origin and axes, and the region's outline in it."""
    if isinstance(region, Polytope):
        return region.section(places)
    angles = np.radians(np.arange(360))
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    edge = region.radius * circle / region.reach(circle)[:, None]
    return np.zeros(region.factors), np.eye(region.factors)[:, places], edge
