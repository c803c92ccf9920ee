"""Two predictors marked by outcome, under the contours of the fitted probability."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from linkfit.arrays import Floats, Ints
from linkfit.effects.terms import predictors
from linkfit.errors import LinkfitError
from linkfit.fitting.estimate import Estimate
from linkfit.fitting.predict import predict
from linkfit.formula.values import numeric_column
from linkfit.inference.effects import At, chosen_settings, require_input
from linkfit.inference.goodness import is_binary
from linkfit.matrices.grid import Input, Setting, grid, numbers
from linkfit.plots import curves, marks, style
from linkfit.plots.cases import Cases, Kinds
from linkfit.plots.choice import chosen_names
from linkfit.plots.condense import bin_means
from linkfit.plots.curves import Settings

_STEPS = 80
_USUAL_LEVELS = np.array([0.1, 0.25, 0.5, 0.75, 0.9])
# A ring and a cross, so that both show where rows coincide, and in black and white.
_LOOKS: list[dict[str, Any]] = [
    {"marker": "o", "facecolors": "none", "edgecolors": style.BLUE},
    {"marker": "x", "color": style.RED},
]
_SHARES = LinearSegmentedColormap.from_list("shares", [style.BLUE, "#F4F4F4", style.RED])


def probability(cases: Cases, ax: object, *, x: str | Sequence[str] | None = None, at: At = None) -> Figure:
    """The rows in the plane of two numeric predictors, with lines of equal probability."""
    estimate = cases.estimate
    if estimate.family.response != "proportion":
        raise LinkfitError("The 'probability' plot is for a binomial response. Use the kind 'effect'.")
    given = chosen_settings(estimate, None, at)
    pair = _chosen_pair(estimate, x, [name for name, setting in given.items() if len(setting) == 1])
    names = [each.name for each in pair]
    held = {name: given.get(name, each.typical) for name, each in estimate.inputs.items() if name not in names}
    if several := [name for name, setting in held.items() if len(setting) > 1]:
        raise LinkfitError(f"The 'probability' plot holds {several[0]} at one value. Draw one plot for each.")
    chosen = {name: held[name] for name in given if name in held and curves.has_levels(estimate, estimate.inputs[name])}
    rows = _rows_at(estimate, chosen)
    values = np.array([numeric_column(estimate.data.sample.table[name]) for name in names])
    across, up = (_steps(name, given.get(name), own, rows) for name, own in zip(names, values, strict=True))
    table = grid(estimate.design, estimate.inputs, {**held, names[1]: numbers(up), names[0]: numbers(across)})
    means = curves.valid_means(estimate, predict(estimate, table)).reshape(_STEPS, _STEPS)

    ax = style.axes(ax, size=(6.8, 4.8))
    marked = (_outcomes if is_binary(estimate) else _shares)(ax, cases, rows, values)
    lines = _contours(ax, across, up, means)
    if set(names) & set(given):
        ax.set(xlim=across[[0, -1]], ylim=up[[0, -1]])
    for name in filter(cases.naming.is_date, names):
        marks.date_ticks(ax.xaxis if name == names[0] else ax.yaxis)
    whose = f"Marks: the rows with {curves.spelled(cases.naming, chosen)}." if chosen else ""
    rest = "The marks are not adjusted for the variables held." if len(chosen) < len(held) else ""
    notes = lines, *curves.held_notes(cases, held), whose, rest, marked
    first, second = (style.literal(cases.naming.of(name)) for name in names)
    return marks.finish(ax, cases.response_name, first, second, *notes)


def _steps(name: str, given: Setting | None, values: Floats, rows: Ints) -> Floats:
    """Even steps over the range that the user gives, or else that of the marked rows if they have one."""
    if given is not None:
        values = numeric_column(given.values)
    elif len(np.unique(values[rows])) > 1:
        values = values[rows]
    if not np.ptp(values):
        raise LinkfitError(f"{name} must vary to be an axis. Give it two ends in at=, or choose another with x=.")
    return np.linspace(values.min(), values.max(), _STEPS)


def _rows_at(estimate: Estimate, settings: Settings) -> Ints:
    """The rows that have, or are nearest to, one level of each of some variables."""
    kept = np.ones(estimate.rows.size, dtype=bool)
    for name, setting in settings.items():
        each = estimate.inputs[name]
        if each.categorical:
            kept &= curves.places_of(estimate, each, setting) == 0
        else:
            nearest = np.abs(np.asarray(each.spread.labels) - setting.labels[0]).argmin()
            kept &= curves.places_of(estimate, each, each.spread) == nearest
    return np.flatnonzero(kept)


def _chosen_pair(estimate: Estimate, x: object, held: Sequence[str]) -> list[Input]:
    """The two variables that the user names, or else the first two that are measured."""
    every = [name for name in predictors(estimate.design.encoder) if name not in held]
    numeric = [estimate.inputs[name] for name in every if not estimate.inputs[name].categorical]
    usual = [each.name for each in sorted(numeric, key=partial(curves.has_levels, estimate))[:2]]
    pair = [require_input(estimate, name) for name in chosen_names(x, usual)]
    if len(pair) != 2 or pair[0] is pair[1] or any(each.categorical for each in pair):
        raise LinkfitError(
            "The 'probability' plot needs two numeric predictors, as in x=['age', 'dose']. "
            "For one, or for a factor, use the kind 'effect'."
        )
    return pair


def _outcomes(ax: Axes, cases: Cases, rows: Ints, values: Floats) -> str:
    """Mark some rows of one trial each by their outcome, and return what a caption should say."""
    response = cases.estimate.design.response
    outcomes = ("other", *response.levels)[-2:] if response.levels else ("0", "1")
    shown = rows if len(rows) <= marks.MANY else np.random.default_rng(0).choice(rows, marks.MANY, replace=False)
    sizes = marks.areas(cases.weights, 24 if len(shown) < 500 else 9)
    for outcome, (name, look) in enumerate(zip(outcomes, _LOOKS, strict=True)):
        own = shown[cases.y[shown] == outcome]
        x, y = values[:, own]
        label = style.literal(cases.naming.level(response.name, name), 24)
        ax.scatter(x, y, sizes[own], lw=0.9, alpha=0.8, label=label, gid="rows", **look)
    style.legend(ax, style.literal(cases.naming.of(response.name), 24), outside=True)
    some = f"A random {len(shown):,} rows are marked. " if len(shown) < len(rows) else ""
    return f"{some}Larger marks have more weight." if np.ptp(cases.weights) else some.strip()


def _shares(ax: Axes, cases: Cases, rows: Ints, values: Floats) -> str:
    """Colour each place by the share of events in its rows, and return what a caption should say."""
    places = np.unique(values[:, rows], axis=1, return_inverse=True)[1].ravel()
    weights, (x, y, shares) = bin_means(places, cases.weights[rows], *values[:, rows], cases.y[rows])
    sizes = marks.areas(weights, 60 if len(x) < 500 else 12)
    points = ax.scatter(x, y, sizes, shares, cmap=_SHARES, vmin=0, vmax=1, ec=style.GREY, lw=0.5, gid="rows")
    style.colour_bar(points, ax, "Observed share", shrink=0.7)
    return "Larger marks have more trials." if len(x) and np.ptp(weights) else ""


def _contours(ax: Axes, across: Floats, up: Floats, means: Floats) -> str:
    """Draw lines at round probabilities within the range reached, and return what a caption should say."""
    known = means[np.isfinite(means)]
    if not len(known) or np.isin(known, (0, 1)).all():
        return "No lines are drawn, as aliasing or separation leaves them undetermined. For separation, use firth=True."
    low, high = known.min(), known.max()
    if high - low < 1e-9 * high:
        return f"The fitted probability is {high:.3g} throughout."
    levels = _USUAL_LEVELS[(low < _USUAL_LEVELS) & (high > _USUAL_LEVELS)]
    if len(levels) < 3:
        levels = np.asarray(MaxNLocator(7, steps=[1, 2, 5, 10]).tick_values(low, high))
        levels = levels[(low < levels) & (levels < high)]
    widths = np.where(np.isclose(levels, 0.5), 1.8, 0.8)
    lines = ax.contour(across, up, means, levels, colors=style.INK, linewidths=widths)
    lines.set_gid("contours")
    ax.clabel(lines, fmt="%g", fontsize=style.SMALL)
    ax.use_sticky_edges = False
    return "Lines: the fitted probability."


KINDS: Kinds = {"probability": probability}
