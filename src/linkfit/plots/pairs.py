"""The scatter matrix of the response and the predictors."""

from collections.abc import Sequence
from itertools import product

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from linkfit.arrays import Floats
from linkfit.errors import LinkfitError
from linkfit.plots import marks, style
from linkfit.plots.cases import Axis, Cases, Kinds, level_axis
from linkfit.plots.choice import TermNames, chosen_names, variables_of

_MOST = 6


def pairs(cases: Cases, ax: object, *, x: str | Sequence[str] | None = None, terms: TermNames = None) -> Figure:
    """Each pair of variables below the diagonal, and on it each one's histogram. The response is the last row."""
    design = cases.estimate.design
    x = variables_of(cases.estimate, x, terms)
    names = chosen_names(x, design.encoder.inputs)
    if not names:
        raise LinkfitError("The model has no predictors to pair. Name some columns in x=.")
    shown = names[:_MOST] if x is None else names
    levels = design.response.levels if len(design.response.levels) > 1 else ()
    name = design.response.name
    response = Axis(
        style.literal(cases.naming.of(name), 20), cases.y, tuple(cases.naming.level(name, each) for each in levels)
    )
    if cases.estimate.likelihood.predictor_names:
        response = level_axis(cases.naming, name, cases.y, levels)
    variables = [*map(cases.along, shown), response]
    count = len(variables)
    side = max(1.6, 5.5 / count)
    panels = style.panels(count**2, ax, columns=count, size=(side, side))
    values = [marks.jittered(each, seed=at) for at, each in enumerate(variables)]
    for panel, (row, column) in zip(panels, product(range(count), repeat=2), strict=True):
        if column > row:
            panel.set_visible(False)
            continue
        if column == row:
            _histogram(panel, variables[row], cases.counts)
        else:
            marks.points(panel, values[column], values[row], cases.counts, size=10)
            panel.yaxis.set_major_locator(MaxNLocator(4))
            marks.ticks(panel, variables[row], vertical=True)
        panel.xaxis.set_major_locator(MaxNLocator(3))
        marks.ticks(panel, variables[column])
        panel.tick_params(labelbottom=row == count - 1, labelleft=column == 0)
        style.name_axes(panel, "", variables[column].name * (row == count - 1), variables[row].name * (column == 0))
    if len(shown) < len(names):
        panels[0].set_title(f"{len(shown)} of {len(names):,} predictors;\nchoose with x=", fontsize=style.SMALL)
    return style.figure_of(panels[0])


def _histogram(ax: Axes, variable: Axis, counts: Floats) -> None:
    kept = np.isfinite(variable.values)
    bins = np.arange(len(variable.levels) + 1) - 0.5 if variable.levels else int(np.clip(kept.sum() ** 0.5, 5, 30))
    heights, edges = np.histogram(variable.values[kept], bins, weights=counts[kept])
    ax.stairs(heights, edges, fill=True, color=style.SKY, gid="histogram")
    ax.set_yticks([])
    ax.spines["left"].set_visible(False)


KINDS: Kinds = {"pairs": pairs}
