"""Each predictor's effect on the scale of the response, with its band and the data."""

import math
from collections.abc import Mapping, Sequence
from itertools import product

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from linkfit.arrays import Floats, Mask
from linkfit.data.columns import label
from linkfit.design.grid import Input, Setting
from linkfit.errors import LinkfitError, listing
from linkfit.inference.distributions import check_level
from linkfit.inference.effects import At, chosen_settings, require_input, term_inputs
from linkfit.inference.estimate import Estimate
from linkfit.plots import curves, marks, style
from linkfit.plots.cases import Cases, Kinds, chosen_names
from linkfit.plots.curves import Path
from linkfit.report.numbers import number

_MOST_PANELS = 12
_MOST_CURVES = 12
_MOST_NAMED = 5
Settings = Mapping[str, Setting]


def effect(
    cases: Cases, ax: object, *, x: str | Sequence[str] | None = None, at: At = None, level: float = 0.95
) -> Figure:
    """A panel for each variable. One value in `at` holds another variable, and several give a curve each."""
    estimate, nominal = cases.estimate, cases.estimate.model.nominal
    check_level(level)
    given = chosen_settings(estimate, None, at)
    every = list(dict.fromkeys(name for names in term_inputs(estimate) for name in names))
    usual = [name for name in every if name not in given] or every
    wanted = [require_input(estimate, name).name for name in chosen_names(x, usual)]
    if not wanted:
        raise LinkfitError("The model has no predictors, so no effects to draw. Use predict() for its mean.")
    shown, plans = wanted[:_MOST_PANELS] if x is None else wanted, []
    for name in shown:
        path = curves.path_of(estimate, estimate.inputs[name], given.get(name))
        others = _others(estimate, name, given)
        groups = _groups(estimate, others)
        # A multinomial fit needs the colours for its outcomes, so its groups get a panel each.
        plans += [(path, others, part) for part in ([[group] for group in groups] if nominal else [groups])]
    panels = style.panels(len(plans), ax, size=(4.6, 3.8))
    for panel, plan in zip(panels, plans, strict=True):
        _panel(panel, cases, *plan, level)
        if ax is None and panel is not panels[0]:
            panel.sharey(panels[0])
    if ax is None:
        panels[0].autoscale(axis="y")
    figure = style.figure_of(panels[0])
    if ax is None and len(shown) < len(wanted):
        figure.suptitle(f"The first {len(shown)} of {len(wanted):,} predictors. Choose with x=.", fontsize=style.NORMAL)
    return figure


def _others(estimate: Estimate, name: str, given: Settings) -> Settings:
    """The values of all other variables. Unless the user splits the curve, one that interacts with it does."""
    others = {key: given.get(key, each.typical) for key, each in estimate.inputs.items() if key != name}
    partners = [key for names in term_inputs(estimate) if name in names for key in names if key in others]
    few = [key for key in partners if key not in given and len(estimate.inputs[key].spread) <= 6]
    if few and not estimate.model.nominal and all(len(setting) == 1 for setting in others.values()):
        others[few[0]] = estimate.inputs[few[0]].spread
    return others


def _groups(estimate: Estimate, others: Settings) -> list[tuple[Settings, Mask]]:
    """Each combination of the variables that have several values, and the rows that belong with it."""
    splits = {name: setting for name, setting in others.items() if len(setting) > 1}
    if (count := math.prod(map(len, splits.values()))) > _MOST_CURVES:
        raise LinkfitError(
            f"at= makes {count:,} curves, and over {_MOST_CURVES} cannot be told apart. Give fewer values."
        )
    places = [curves.places_of(estimate, estimate.inputs[name], setting) for name, setting in splits.items()]
    groups: list[tuple[Settings, Mask]] = []
    for chosen in product(*(range(len(setting)) for setting in splits.values())):
        rows = np.ones(estimate.rows.size, dtype=bool)
        for own, place in zip(places, chosen, strict=True):
            rows &= own == place
        groups.append(({name: splits[name].only(place) for name, place in zip(splits, chosen, strict=True)}, rows))
    return groups


def _panel(
    ax: Axes, cases: Cases, path: Path, others: Settings, groups: list[tuple[Settings, Mask]], level: float
) -> None:
    estimate, split = cases.estimate, groups[0][0]
    response, nominal = estimate.design.response, estimate.model.nominal
    exact = all(name in split and estimate.inputs[name].categorical for name in others)
    count, gaps, adjusted = len(response.levels) if nominal else len(groups), False, False
    for at, (values, rows) in enumerate(groups):
        means, band = curves.curve(estimate, path, {**others, **values}, level)
        # Aliasing can leave no curve to adjust the data to.
        raw = exact or bool(np.isnan(means).mean() > 0.9)
        x, responses, weights = curves.observed(cases, path, rows, None if raw else means)
        gaps, adjusted = gaps or bool(np.isnan(means).any()), adjusted or not raw
        names = response.levels if nominal else [", ".join(map(_value, values.values()))]
        for place, (name, mean, y) in enumerate(zip(names, means, responses, strict=True), at):
            shift = 0.6 * ((place + 0.5) / count - 0.5) if path.discrete and not nominal else 0.0
            _curve(ax, path, shift, mean, band, place, style.literal(name, 24))
            _data(ax, cases, x + shift, y, weights, place, 0.2 * path.discrete / count)
    if path.discrete:
        marks.level_ticks(ax, [label(value) for value in path.setting.labels])
    elif path.logarithmic:
        marks.log_ticks(ax, path.steps[0], path.steps[-1])
    if count > 1:
        style.legend(ax, style.literal(response.name if nominal else ", ".join(split), 24), outside=True)
    title = f"Effect of {style.literal(path.name, 28)}"
    if nominal and split:
        title = style.literal(_spelled(split))
    held = {name: setting for name, setting in others.items() if name not in split}
    notes = _notes(cases, estimate.inputs[path.name], path, held, adjusted)
    interval = "" if nominal else f"{'Bars' if path.discrete else 'Band'}: {100 * level:g}% confidence."
    missing = "No fit is drawn where aliasing or separation leaves it undetermined." if gaps else ""
    marks.finish(ax, title, style.literal(path.name), cases.response_name, *notes, interval, missing)


def _curve(ax: Axes, path: Path, shift: float, mean: Floats, band: Floats | None, place: int, name: str) -> None:
    look, steps = style.series(place), path.steps + shift
    if path.discrete:
        # The outcomes of a multinomial fit, which have no bars, are joined so that the eye can follow each.
        joined = look["linestyle"] if band is None else "none"
        ax.plot(steps, mean, color=look["color"], ls=joined, lw=1, marker="D", ms=5, label=name, zorder=4, gid="curve")
    else:
        ax.plot(steps, mean, **look, linewidth=2, label=name, zorder=4, gid="curve")
    if band is not None:
        lower, upper = np.where(np.isfinite(band), band, np.nan)
        if path.discrete:
            ax.vlines(steps, lower, upper, color=look["color"], linewidth=2.2, zorder=3, gid="band")
        else:
            ax.fill_between(steps, lower, upper, color=look["color"], alpha=0.18, linewidth=0, gid="band")


def _data(ax: Axes, cases: Cases, x: Floats, y: Floats, weights: Floats, place: int, shake: float) -> None:
    """Means as rings, which stay visible on the curve, and single rows as dots."""
    few, colour = len(x) < 500, style.series(place)["color"]
    if curves.is_pooled(cases):
        ax.scatter(x, y, 90 if shake else 26, "none", edgecolors=colour, linewidths=0.9, zorder=5, gid="rows")
        return
    x = x + np.random.default_rng(0).uniform(-shake, shake, len(x))
    sizes = marks.areas(weights, 22 if few else 8)
    ax.scatter(x, y, sizes, colour, alpha=0.45, linewidths=0, rasterized=not few, gid="rows")


def _notes(cases: Cases, each: Input, path: Path, held: Settings, adjusted: bool) -> list[str]:
    """What the other variables are held at, and what the points are."""
    pooled = "Rings: observed means" if path.discrete else "Rings: observed means of bins"
    what = pooled if curves.is_pooled(cases) else "Dots: observed"
    some = path.discrete and len(path.setting) < len(each.spread)
    chosen = {name: setting for name, setting in held.items() if setting is not cases.estimate.inputs[name].typical}
    named = held if len(held) <= _MOST_NAMED else chosen
    return [
        f"At {_spelled(named)}." if named else "",
        "Other variables are at their mean or reference level." if len(named) < len(held) else "",
        f"{what}{', adjusted for the other variables' * adjusted}.",
        f"{len(path.setting)} of {len(each.spread):,} levels." if some else "",
    ]


def _spelled(settings: Settings) -> str:
    return listing((f"{style.shortened(name, 20)} = {_value(setting)}" for name, setting in settings.items()))


def _value(setting: Setting) -> str:
    value = setting.labels[0]
    return number(value, 4) if isinstance(value, float) else style.shortened(value, 20)


KINDS: Kinds = {"effect": effect}
