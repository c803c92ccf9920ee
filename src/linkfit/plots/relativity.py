"""The tables of a rating plan: relativities with their intervals, over the exposure."""

from collections.abc import Sequence
from itertools import product

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import date2num
from matplotlib.figure import Figure

from linkfit.arrays import Floats, Ints
from linkfit.effects.rating import RatingPlan, Relativities, rating_plan
from linkfit.effects.rating_axes import RatingAxis
from linkfit.effects.terms import columns_read
from linkfit.errors import LinkfitError, listing, suggestion
from linkfit.fitting.estimate import Estimate
from linkfit.formula.values import numeric
from linkfit.inference.effects import At, term_inputs
from linkfit.plots import exposure, marks, style
from linkfit.plots.cases import Cases, Kinds
from linkfit.plots.choice import TermNames, chosen_terms, listed
from linkfit.plots.limits import Heights, overflow_notes, shared_range
from linkfit.plots.scales import ratio_ticks
from linkfit.render.rounding import percent
from linkfit.reporting.naming import Naming

_MOST_LINES = len(style.PALETTE)


def relativity(
    cases: Cases,
    ax: object,
    *,
    x: TermNames = None,
    terms: TermNames = None,
    base: object = None,
    at: At = None,
    level: float = 0.95,
) -> Figure:
    """A panel for each table of `rating_table`."""
    estimate = cases.estimate
    if not (estimate.likelihood.has_family and estimate.likelihood.scales_with_exposure):
        raise LinkfitError("The 'relativity' plot is for a model with one predictor and link='log'. Use 'effect'.")
    plan = rating_plan(estimate, at, base, level)
    tables = _chosen(estimate, plan.tables[1:], x, terms)
    panels = exposure.panels_for(len(tables), ax, chosen=x is not None or terms is not None)
    intervals = "" if estimate.shrunk else f"With {percent(level)} Wald intervals."
    for panel, table in zip(panels, tables, strict=False):
        _panel(panel, cases.naming, plan, table, intervals if panel is panels[0] else "")
    return style.figure_of(panels[0])


def _chosen(estimate: Estimate, tables: Sequence[Relativities], x: TermNames, terms: TermNames) -> list[Relativities]:
    """The tables that a variable of `x=` is in, or those of `terms=`."""
    if x is not None and terms is not None:
        raise LinkfitError("x= and terms= both choose what this plot shows. Give one of them.")
    places: Sequence[int] = range(len(tables))
    if terms is not None:
        reads = [set(term_inputs(estimate)[at]) for at in chosen_terms(estimate, terms)]
        places = [at for names in reads for at, table in enumerate(tables) if _columns(table) == names]
    if x is not None:
        known = [{*_columns(table), *(axis.name for axis in table.axes)} for table in tables]
        names, every = listed("x", x, "variable"), sorted(set().union(*known))
        for name in set(names).difference(every):
            raise LinkfitError(f"The rating table has no variable {name!r}. {suggestion(name, every)}")
        places = [at for name in names for at, own in enumerate(known) if name in own]
    if not places:
        raise LinkfitError("There are no relativities to draw, as the fit keeps no such term. See rating_table().")
    return [tables[at] for at in dict.fromkeys(places)]


def _columns(table: Relativities) -> set[str]:
    return {
        name for axis in table.axes for name in (columns_read([axis.factor.expression]) if axis.factor else [axis.name])
    }


def _is_curve(axis: RatingAxis) -> bool:
    return not axis.factor and len(axis) > 2 and axis.labels[:-1].infer_objects().dtype.kind in "fiumM"


def _level_names(naming: Naming, axis: RatingAxis) -> list[str]:
    spelled = zip(axis.labels, exposure.band_names(axis.labels), strict=True)
    return [naming.level(axis.name, value, text) for value, text in spelled]


def _by_line(table: Relativities, across: RatingAxis, column: str) -> Floats:
    """A column of the table, with a row for each combination of the other variables. NaN if there is none."""
    values = table.cells[column].to_numpy() if column in table.cells else np.full(len(table.cells), np.nan)
    shaped = values.reshape([len(axis) for axis in table.axes])
    return np.moveaxis(shaped, table.axes.index(across), -1).reshape(-1, len(across))


def _panel(ax: Axes, naming: Naming, plan: RatingPlan, table: Relativities, intervals: str) -> None:
    across = max(table.axes, key=lambda axis: (_is_curve(axis), len(axis)))
    others = [axis for axis in table.axes if axis is not across]
    weights = np.nan_to_num(_by_line(table, across, "exposure"))
    values = np.array([_by_line(table, across, name) for name in ("relativity", "lower", "upper")])
    lines = np.sort(np.argsort(-weights.sum(axis=1), kind="stable")[:_MOST_LINES])
    fewer = f"{len(lines)} of {len(weights):,} lines are drawn." if len(lines) < len(weights) else ""
    curve = _is_curve(across)
    kept, places, omitted = _grid(ax, across, values) if curve else _levels(ax, naming, across, weights.sum(axis=0))
    values = values[:, lines][:, :, kept]
    names = list(product(*(_level_names(naming, axis) for axis in others)))
    for at, line in enumerate(lines):
        shift = 0 if curve else 0.6 * (at - (len(lines) - 1) / 2) / len(lines)
        label = style.literal(", ".join(names[line]), 24)
        _line(ax, places + shift, values[:, at], at, label, curve=curve, joined=curve or bool(others))
    if "exposure" in table.cells:
        gaps = np.diff(places, prepend=-np.inf, append=np.inf)
        widths = 0.8 * np.minimum(gaps[:-1], gaps[1:]) if curve else 0.8
        exposure.bars(ax, places, weights.sum(axis=0)[kept], "Exposure", widths)
    unseen = _ratio_axis(ax, values)
    if others:
        style.legend(ax, style.literal(", ".join(naming.of(axis.name) for axis in others)), outside=True)
    title = " \N{MULTIPLICATION SIGN} ".join(style.literal(naming.of(axis.name)) for axis in table.axes)
    notes = _reading(naming, plan, table), intervals, omitted, fewer, *unseen
    marks.finish(ax, title, style.literal(naming.of(across.name)), "Relativity", *notes)


def _levels(ax: Axes, naming: Naming, axis: RatingAxis, weights: Floats) -> tuple[Ints, Floats, str]:
    """Name the levels along the axis. Returns those that are shown, their places, and a note on the others."""
    kept, omitted = exposure.largest(ax, weights)
    names = _level_names(naming, axis)
    exposure.name_groups(ax, [names[at] for at in kept])
    return kept, np.arange(len(kept), dtype=np.float64), omitted


def _grid(ax: Axes, axis: RatingAxis, values: Floats) -> tuple[Ints, Floats, str]:
    """As `_levels`, for a number or a date, whose missing value has no place."""
    grid = numeric(axis.values)
    kept = np.flatnonzero(~np.isnan(grid))
    places, labels = grid[kept], axis.labels[kept].infer_objects()
    if isinstance(labels, pd.DatetimeIndex):
        places = date2num(labels.tz_localize(None))  # type: ignore[no-untyped-call]
        marks.date_ticks(ax.xaxis)
    missing = f"Where it is missing: {listing(map(exposure.spelled, values[0, :, -1]))}."
    return kept, places, missing if len(kept) < len(grid) else ""


def _line(ax: Axes, x: Floats, values: Floats, at: int, label: str, *, curve: bool, joined: bool) -> None:
    middle, lower, upper = np.where((values > 0) & np.isfinite(values), values, np.nan)
    colour = style.series(at)["color"]
    if curve:
        ax.fill_between(x, lower, upper, color=colour, alpha=0.18, linewidth=0, gid="intervals")
    else:
        ax.vlines(x, lower, upper, colour, linewidth=1.2, gid="intervals")
    shape = ("" if curve else "o") + ("-" if joined else "")
    ax.plot(
        x, middle, shape, color=colour, linewidth=1.8 if curve else 1, markersize=4.5, label=label, gid="relativity"
    )


def _ratio_axis(ax: Axes, values: Floats) -> list[str]:
    """Make the axis logarithmic, with room for every relativity, and return what a caption should say."""
    logs = np.log(values)
    heights = Heights(needed=[logs[0], np.zeros(1)], bands=[logs[1:, line] for line in range(logs.shape[1])])
    low, high = np.clip(shared_range([heights]) or (-0.1, 0.1), -200, 200)
    marks.guides(ax, y=[1])
    ax.set_ylim(np.exp(low), np.exp(high))
    ax.set_yscale("log")
    ratio_ticks(ax.yaxis, np.exp(low), np.exp(high))
    lost = np.count_nonzero(~np.isfinite(logs[0]))
    without = [f"Not shown: {lost:,} with no events, whose relativity is 0 or open."] if lost else []
    return [*without, *overflow_notes(heights, low, high)]


def _reading(naming: Naming, plan: RatingPlan, table: Relativities) -> str:
    """What the relativities of a table are relative to."""
    if len(table.axes) > 1:
        return "These multiply the relativities of each variable alone."
    (own,) = table.axes
    partners = {axis: None for each in plan.tables if own in each.axes for axis in each.axes if axis is not own}
    bases = {axis: _level_names(naming, axis)[plan.bases[axis]] for axis in (own, *partners)}
    held = listing(f"{naming.of(axis.name)} = {bases[axis]}" for axis in partners)
    return f"Base: {style.shortened(bases[own])}." + (f" At {held}, with which it interacts." if partners else "")


KINDS: Kinds = {"relativity": relativity}
