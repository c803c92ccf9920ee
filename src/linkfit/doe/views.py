"""An evaluation as text, and the curves and maps that its plots show."""

import math
import textwrap
from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from linkfit.arrays import Floats
from linkfit.doe.arguments import chosen
from linkfit.doe.measures import Appraisal, Yardstick
from linkfit.doe.region import even_levels, grid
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
    "rotatability": ("Second-order rotatability, Q*", ".4f"),
    "rotatable": ("Rotatable for this model", ""),
    "orthogonal_blocks": ("Orthogonal blocks", ""),
}
_MAP_STEPS = 81


def describe(
    yardstick: Yardstick, measures: pd.DataFrame, test: str, power: pd.DataFrame, notes: Mapping[str, list[str]]
) -> str:
    """The measures, the power and the notes, with a column for each design."""
    rows = [["", *measures.index]]
    rows += ([title, *(_cell(value, style) for value in measures[key])] for key, (title, style) in _ROWS.items())
    rows += ([f"  {name}", *(_cell(value, ".3f") for value in row)] for name, row in power.iterrows())
    table = numbers.grid(list(zip(*rows, strict=True)))
    table.insert(len(_ROWS) + 1, f"\n{test}")
    remarks = [f"{name}: {note}" if len(notes) > 1 else note for name in notes for note in notes[name]]
    wrapped = [textwrap.fill(remark, 100, subsequent_indent="  ") for remark in remarks]
    return "\n".join([f"Model: {yardstick.model}", f"Region: {yardstick.region}", "", *table, "", *wrapped]).rstrip()


def _cell(value: float | None, style: str) -> str:
    if value is None or not math.isfinite(value):
        return "-"
    return format(value, style) if style else "yes" if value else "no"


def draw(
    designs: Mapping[str, Appraisal], kind: str | None, x: str | None, y: str | None, scaled: bool, ax: object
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
    curves = {
        each: {name: _CURVES[each](one) * scale for name, (one, scale) in shown.items()}
        for each in ([kind] if kind else _CURVES)
    }
    return plots.curves(curves, next(iter(designs.values())).yardstick.region.farthest, scaled, ax)


def _fraction(design: Appraisal) -> Floats:
    """Evenly spaced quantiles of the variance over the region, ending at its largest value."""
    quantiles = np.quantile(design.variance(design.yardstick.region.sample), np.linspace(0, 1, 400, endpoint=False))
    return np.array([*quantiles, design.measures["max_variance"]])


def _dispersion(design: Appraisal) -> Floats:
    """The least and greatest variance in the region at evenly spaced distances from the centre."""
    region = design.yardstick.region
    bounds = []
    for distance in np.linspace(0, region.farthest, 41):
        points = region.directions * distance
        shell = design.variance(points[region.inside(points)])
        bounds.append([shell.min(), shell.max()])
    return np.array(bounds).T


_CURVES = {"fraction": _fraction, "dispersion": _dispersion}


def _map(design: Appraisal, x: str | None, y: str | None, scale: int) -> "VarianceMap":
    from linkfit.plots.designs import VarianceMap

    names, region = design.yardstick.model.names, design.yardstick.region
    if len(names) < 2 or (x and x == y):
        raise LinkfitError("A contour plot needs two different factors. For one, use plot('dispersion').")
    spare = (name for name in names if name not in (x, y))
    pair = x or next(spare), y or next(spare)
    places = [chosen(name, names)[0] for name in pair]
    steps = even_levels(_MAP_STEPS) * region.radius
    points = grid([steps, steps]) @ np.eye(len(names))[places]
    variance = scale * design.variance(points).reshape(_MAP_STEPS, _MAP_STEPS)
    across, up = (design.sheet.codings[name] for name in pair)
    runs = across.decode(design.points[:, places[0]]), up.decode(design.points[:, places[1]])
    inside = region.inside(points).reshape(variance.shape)
    return VarianceMap(pair, across.decode(steps), up.decode(steps), variance, inside, region.shape == "sphere", runs)
