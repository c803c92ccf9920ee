"""Each predictor's effect on the scale of the response, with its band and the data."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from linkfit.arrays import Floats, Mask
from linkfit.effects import scale
from linkfit.effects.selection import drawn_predictors, kept_terms
from linkfit.effects.terms import predictors
from linkfit.errors import LinkfitError
from linkfit.fitting.estimate import Estimate
from linkfit.inference.distributions import check_level
from linkfit.inference.effects import At, Names, chosen_settings, require_input, term_inputs
from linkfit.plots import curves, marks, style
from linkfit.plots.cases import Cases, Kinds
from linkfit.plots.choice import TermNames, chosen_names, variables_of
from linkfit.plots.curves import Course, Settings
from linkfit.plots.limits import Heights, in_tails, overflow_notes, panel_ranges, shared_range
from linkfit.render.rounding import percent
from linkfit.reporting.ordering import in_order, shown_order

_MOST_PANELS = 12
_LITTLE_WEIGHT = 0.1


@dataclass(frozen=True, slots=True)
class _Plan:
    """One panel: its path, the values of all other variables, and a curve's own values and rows for each group.

    With an `exposure`, it shows the rate for one unit of that.
    """

    path: Course
    others: Settings
    groups: list[tuple[Settings, Mask]]
    exposure: str | None

    @property
    def split(self) -> Settings:
        """The variables that the groups differ in, at the first group's values."""
        return self.groups[0][0]


def effect(
    cases: Cases,
    ax: object,
    *,
    x: str | Sequence[str] | None = None,
    terms: TermNames = None,
    by: Names = None,
    at: At = None,
    level: float = 0.95,
) -> Figure:
    """A panel for each variable. One value in `at` holds another variable. Several, or `by`, give a curve each."""
    estimate = cases.estimate
    check_level(level)
    x = variables_of(estimate, x, terms)
    given = chosen_settings(estimate, None, at)
    splits = {name: in_order(setting) for name, setting in chosen_settings(estimate, by, None).items()}
    every = predictors(estimate.design.encoder)
    usual = [name for name in every if name not in given | splits] or every
    wanted = [require_input(estimate, name).name for name in chosen_names(x, usual)]
    if not wanted:
        raise LinkfitError("The model has no predictors, so no effects to draw. Use predict() for its mean.")
    shown, remark = drawn_predictors(estimate, wanted, _MOST_PANELS) if x is None else (wanted, "")
    plans = [plan for name in shown for plan in _plans(estimate, name, given, splits)]
    panels = style.panels(len(plans), ax, size=(4.6, 3.8))
    drawn = [_draw(panel, cases, plan, level) for panel, plan in zip(panels, plans, strict=True)]
    heights_drawn = [heights for heights, _ in drawn]
    # Panels share their range so that effects can be compared, but the user's axes may lie anywhere.
    ranges = panel_ranges(heights_drawn) if ax is None else [shared_range([heights]) for heights in heights_drawn]
    for panel, plan, (heights, notes), limits in zip(panels, plans, drawn, ranges, strict=True):
        overflow = overflow_notes(heights, *limits) if limits else []
        # The user's axes may hold or share other plots, so they keep their own scaling where that does no harm.
        if limits and (ax is None or overflow):
            panel.set_ylim(limits)
        notes += overflow
        if ax is None and len(set(ranges)) > 1:
            notes.append("The panels' vertical scales differ.")
        _finish(panel, cases, plan, notes)
    figure = style.figure_of(panels[0])
    if ax is None and remark:
        figure.suptitle(f"The {remark}. Choose with x=.", fontsize=style.NORMAL)
    return figure


def _plans(estimate: Estimate, name: str, given: Settings, splits: Settings) -> list[_Plan]:
    """The panels of one variable."""
    path = curves.path_of(estimate, estimate.inputs[name], given.get(name))
    others = _others(estimate, name, {**splits, **given})
    read = predictors(estimate.design.encoder)
    exposure = scale.exposure(estimate) if name in read and scale.is_rate(estimate, given) else None
    if exposure:
        others = {key: setting for key, setting in others.items() if key in read}
    groups = _groups(estimate, others)
    # Several outcomes need the colours, so their groups get a panel each.
    parts = [[group] for group in groups] if estimate.likelihood.outcomes else [groups]
    return [_Plan(path, others, part, exposure) for part in parts]


def _others(estimate: Estimate, name: str, given: Settings) -> Settings:
    """The values of all other variables. Unless the user splits the curve, one that interacts with it does."""
    others = {key: given.get(key, each.typical) for key, each in estimate.inputs.items() if key != name}
    reads = term_inputs(estimate)
    kept = (reads[number] for number in kept_terms(estimate))
    partners = [key for names in kept if name in names for key in names if key in others]
    few = [key for key in partners if key not in given and len(estimate.inputs[key].spread) <= curves.FEW_CURVES]
    if few and not estimate.likelihood.outcomes and all(len(setting) == 1 for setting in others.values()):
        others[few[0]] = in_order(estimate.inputs[few[0]].spread)
    return others


def _groups(estimate: Estimate, others: Settings) -> list[tuple[Settings, Mask]]:
    """Each combination of the variables that have several values, and the rows that belong with it."""
    splits = {name: setting for name, setting in others.items() if len(setting) > 1}
    curves.require_few(splits)
    places = [curves.places_of(estimate, estimate.inputs[name], setting) for name, setting in splits.items()]
    groups: list[tuple[Settings, Mask]] = []
    for chosen in product(*(range(len(setting)) for setting in splits.values())):
        rows = np.ones(estimate.rows.size, dtype=bool)
        for own, place in zip(places, chosen, strict=True):
            rows &= own == place
        groups.append(({name: splits[name].only(place) for name, place in zip(splits, chosen, strict=True)}, rows))
    return groups


def _draw(ax: Axes, cases: Cases, plan: _Plan, level: float) -> tuple[Heights, list[str]]:
    """Draw a panel's curves and data, and return their heights and what a caption should say."""
    estimate, path, naming = cases.estimate, plan.path, cases.naming
    outcomes = estimate.likelihood.outcomes
    rate = plan.exposure is not None
    # Rows differ from a typical group by their own groups' effects.
    exact = not estimate.mixed and all(name in plan.split and estimate.inputs[name].categorical for name in plan.others)
    with_data = not (curves.is_pooled(cases) and _fits_each_mean(estimate, plan))
    count = len(outcomes or plan.groups)
    response = estimate.design.response.name
    # Ordered outcomes share one predictor, and keep their order.
    order = shown_order(outcomes) if estimate.likelihood.predictor_names else range(len(outcomes) or 1)
    heights = Heights()
    gaps = adjusted = False
    for at, (values, rows) in enumerate(plan.groups):
        means, bands = curves.curve(estimate, path, {**plan.others, **values}, level, rate=rate)
        # Aliasing can leave no curve to adjust the data to.
        raw = exact or bool(np.isnan(means).mean() > 0.9)
        x, responses, weights = curves.observed(cases, path, rows, None if raw else means, rate=rate)
        gaps |= bool(np.isnan(means).any())
        adjusted |= not raw
        heights.needed.append(means)
        heights.bands += [] if bands is None else list(bands.swapaxes(0, 1))
        group = ", ".join(curves.spelled_value(naming, name, setting) for name, setting in values.items())
        names = [style.shortened(naming.level(response, each), 24) for each in outcomes] or [group]
        for place, own in enumerate(order, at):
            name, mean, y = names[own], means[own], responses[own]
            band = None if bands is None else bands[:, own]
            shift = 0.6 * ((place + 0.5) / count - 0.5) if path.discrete else 0.0
            _curve(ax, path, shift, mean, band, place, style.escaped(name), joined=bool(outcomes))
            if with_data and len(x):
                _data(ax, cases, x + shift, y, weights, place, 0.2 * path.discrete / count)
                optional = (weights < _LITTLE_WEIGHT * weights.mean()) | in_tails(y)
                heights.needed.append(y[~optional])
                heights.optional.append(y[optional])
    if count > 1:
        named = (style.shortened(naming.of(name), 24) for name in ([response] if outcomes else plan.split))
        style.legend(ax, style.escaped(", ".join(named)), outside=True)
    data = _data_note(cases, plan, adjusted=adjusted) if with_data else ""
    missing = "No fit is drawn where the model leaves it undetermined or out of range." if gaps else ""
    return heights, [data, _interval_note(estimate, path, heights, level), missing]


def _fits_each_mean(estimate: Estimate, plan: _Plan) -> bool:
    """Whether the model has a parameter for each mean drawn, which puts the observed mean there by construction."""
    if estimate.shrunk:
        return False
    names = {plan.path.name, *plan.split}
    levelled = all(curves.has_levels(estimate, estimate.inputs[name]) for name in names)
    return levelled and plan.path.discrete and any(names <= set(read) for read in term_inputs(estimate))


def _finish(ax: Axes, cases: Cases, plan: _Plan, notes: list[str]) -> None:
    """Give a panel its ticks, its names and its caption."""
    estimate, path, naming = cases.estimate, plan.path, cases.naming
    if path.discrete:
        marks.level_ticks(ax, curves.level_names(naming, path))
    elif path.logarithmic:
        marks.log_ticks(ax, path.steps[0], path.steps[-1])
    elif naming.is_date(path.name):
        marks.date_ticks(ax.xaxis)
    title = f"Effect of {style.literal(naming.of(path.name), 28)}"
    if estimate.likelihood.outcomes and plan.split:
        title = style.literal(curves.spelled(naming, plan.split), 60)
    up = cases.response_name
    if plan.exposure:
        up = f"{up} per unit of {style.literal(naming.of(plan.exposure), 24)}"
    held = curves.held_notes(cases, {name: each for name, each in plan.others.items() if name not in plan.split})
    levels = len(estimate.inputs[path.name].spread)
    some = f"{len(path.setting)} of {levels:,} levels." if path.discrete and len(path.setting) < levels else ""
    marks.finish(ax, title, style.literal(naming.of(path.name)), up, *held, some, *notes)


def _curve(
    ax: Axes, path: Course, shift: float, mean: Floats, band: Floats | None, place: int, name: str, *, joined: bool
) -> None:
    look = style.series(place)
    steps = path.steps + shift
    if path.discrete:
        # Several outcomes are joined so that the eye can follow each.
        dashes = look["linestyle"] if joined else "none"
        # The edge sets the estimate off from the rows behind it.
        marker: dict[str, Any] = {"marker": "D", "ms": 6, "mec": style.INK, "mew": 0.8}
        ax.plot(steps, mean, color=look["color"], ls=dashes, lw=1, label=name, zorder=4, gid="curve", **marker)
    else:
        ax.plot(steps, mean, **look, linewidth=2, label=name, zorder=4, gid="curve")
    if band is not None:
        lower, upper = band
        if path.discrete:
            ax.vlines(steps, lower, upper, color=look["color"], linewidth=2.2, zorder=3, gid="band")
        else:
            ax.fill_between(steps, lower, upper, color=look["color"], alpha=0.18, linewidth=0, gid="band")


def _data(ax: Axes, cases: Cases, x: Floats, y: Floats, weights: Floats, place: int, shake: float) -> None:
    """Means as rings, which stay visible on the curve, and single rows as dots."""
    few = len(x) < 500
    colour = style.series(place)["color"]
    if curves.is_pooled(cases):
        sizes = 90 if shake else marks.areas(weights, 26).clip(max=90)
        ax.scatter(x, y, sizes, "none", edgecolors=colour, linewidths=0.9, zorder=5, gid="rows")
        return
    x = x + np.random.default_rng(0).uniform(-shake, shake, len(x))
    sizes = marks.areas(weights, 22 if few else 8)
    ax.scatter(x, y, sizes, colour, alpha=0.45 if few else 0.2, linewidths=0, rasterized=not few, gid="rows")


def _data_note(cases: Cases, plan: _Plan, *, adjusted: bool) -> str:
    if not curves.is_pooled(cases):
        what = "Dots: observed"
    else:
        what = "Rings: observed means" if plan.path.discrete else "Rings: observed means of bins"
    others = "the groups' effects and any other variables" if cases.estimate.mixed else "the other variables"
    return f"{what}, adjusted for {others}." if adjusted else f"{what}."


def _interval_note(estimate: Estimate, path: Course, heights: Heights, level: float) -> str:
    if estimate.shrunk:
        return "No confidence limits are drawn, as the penalty biases the estimates."
    if estimate.solution.on_boundary:
        return "No confidence limits are drawn, as Wald's do not hold for a fit on the boundary."
    if not any(np.isfinite(band).any() for band in heights.bands):
        return ""
    note = f"{'Bars' if path.discrete else 'Band'}: {percent(level)} confidence"
    return (
        f"{note}."
        if np.isfinite(heights.bands).all()
        else f"{note}. Where that is missing, the uncertainty is unknown."
    )


KINDS: Kinds = {"effect": effect}
