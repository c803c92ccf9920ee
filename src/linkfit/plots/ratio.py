"""A number's odds, rate or mean ratio against a reference value."""

import math
from datetime import date, timedelta
from itertools import product
from numbers import Real

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from linkfit.arrays import Floats
from linkfit.effects import reference as effects
from linkfit.effects.scale import written_scale_notes
from linkfit.effects.terms import predictors
from linkfit.effects.variables import Settings, given_settings, readers
from linkfit.errors import LinkfitError, listing
from linkfit.fitting.estimate import Estimate
from linkfit.fitting.excerpt import excerpt
from linkfit.formula.values import numeric_column
from linkfit.inference.effects import At, Names, chosen_settings, require_input
from linkfit.matrices.grid import Input
from linkfit.plots import curves, marks, style
from linkfit.plots.cases import Cases, Kinds
from linkfit.plots.curves import Course
from linkfit.plots.limits import Heights, overflow_notes, shared_range
from linkfit.plots.scales import effect_scale, ratio_ticks
from linkfit.render.rounding import percent
from linkfit.reporting.inputs import spell_value
from linkfit.reporting.ordering import in_order
from linkfit.reporting.terms import is_curve

_TIMES = (date, timedelta, np.datetime64, np.timedelta64)
_MOST_IN_RUG = 500
_DATA_HEIGHT = 0.1
"""The share of the panel's height that the histogram takes."""


def ratio(
    cases: Cases,
    ax: object,
    *,
    x: str | None = None,
    reference: float | None = None,
    by: Names = None,
    at: At = None,
    level: float = 0.95,
    exponentiate: bool | None = None,
) -> Figure:
    """A curve with its pointwise band, or one for each value of the variables that it interacts with."""
    estimate, naming = cases.estimate, cases.naming
    effects.require_one_predictor(estimate, "The 'ratio' plot")
    sample = Cases(excerpt(estimate), naming)
    variable = _number(sample.estimate, x)
    name = variable.name
    given = given_settings(estimate, at)
    if name in given and len(set(given[name].labels)) < 2:
        raise LinkfitError(
            f"at= sets the range of {name}, so give two ends. For the value to compare with, use reference=."
        )
    path = curves.path_of(sample.estimate, variable, given.pop(name, None))
    settings = _settings(estimate, name, by, given)
    origin = effects.median(estimate, name) if reference is None else _reference(estimate, name, reference)
    # With the reference among the steps, the band closes there exactly.
    steps = np.union1d(path.steps, [origin]) if path.steps[0] <= origin <= path.steps[-1] else path.steps
    result = effects.against_reference(estimate, name, steps, origin, settings, level)
    scale = effect_scale(estimate, exponentiate)
    values = scale.factor * result.to_numpy().reshape(-1, len(steps), 3).swapaxes(1, 2)

    axes = style.axes(ax)
    splits = {key: setting for key, setting in settings.items() if len(setting) > 1}
    texts = [
        [curves.spelled_value(naming, key, each.only(at)) for at in range(len(each))] for key, each in splits.items()
    ]
    for place, (own, text) in enumerate(zip(np.exp(values) if scale.ratio else values, product(*texts), strict=True)):
        look = style.series(place)
        axes.fill_between(steps, *own[1:], color=look["color"], alpha=0.18, linewidth=0, gid="band")
        axes.plot(steps, own[0], **look, linewidth=2, label=style.escaped(", ".join(text)), zorder=4, gid="curve")
    if splits:
        style.legend(axes, style.escaped(", ".join(style.shortened(naming.of(key)) for key in splits)), outside=True)
    marks.guides(axes, y=[float(scale.ratio)], dashed=False)
    if origin in steps:
        axes.plot(origin, float(scale.ratio), "o", mfc="white", mec=style.INK, ms=5, zorder=5, gid="reference")
    if path.logarithmic:
        marks.log_ticks(axes, steps[0], steps[-1])
    elif naming.is_date(name):
        marks.date_ticks(axes.xaxis)
    overflow = _set_range(axes, values, logarithmic=scale.ratio)
    held = {key: setting for key, setting in settings.items() if key not in splits}
    called = style.shortened(naming.of(name))
    shown = naming.number(name, origin) if reference is None else spell_value(estimate.design, name, origin)
    notes = (
        f"Reference: {shown}{', the median' * (reference is None)}{', in each group' * bool(splits)}.",
        f"At {curves.spelled(naming, held)}." if held else "",
        f"Band: {percent(level)} pointwise confidence.",
        _draw_data(axes, path, sample.counts, sampled=sample.estimate.rows.size < estimate.rows.size),
        f"Event: {cases.event}." if cases.event else "",
        *map(naming.reworded, [estimate.likelihood.reading_note, *result.attrs["notes"]]),
        *(() if scale.ratio else written_scale_notes(estimate)),
        *overflow,
    )
    title = f"{style.literal(naming.of(estimate.design.response.name), 30)} by {style.escaped(called)}"
    return marks.finish(axes, title, style.escaped(called), scale.name + " (log scale)" * scale.ratio, *notes)


def _number(estimate: Estimate, x: object) -> Input:
    """The number that the user names, or else the model's only spline or only number."""
    every = [estimate.inputs[name] for name in predictors(estimate.design.encoder)]
    names = [each.name for each in every if not curves.has_levels(estimate, each)]
    if x is None:
        found = [name for name in names if any(map(is_curve, readers(estimate, name)))] or names
        if len(found) != 1:
            hint = f"Choose with x= from {listing(names)}." if names else "This model has none. Use the kind 'forest'."
            raise LinkfitError(f"The 'ratio' plot is of one numeric predictor. {hint}")
        return estimate.inputs[found[0]]
    if not isinstance(x, str):
        raise LinkfitError(f"The 'ratio' plot is of one variable, not {x!r}. Put the others in by=.")
    if (variable := require_input(estimate, x)).name not in names:
        raise LinkfitError(
            f"The 'ratio' plot needs a predictor with a range, which {x} is not. Use the kind 'contrast'."
        )
    return variable


def _reference(estimate: Estimate, name: str, value: object) -> float:
    is_number = isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
    if not (is_number or (name in estimate.design.times and isinstance(value, _TIMES))):
        kind = "a date, a duration or days" if name in estimate.design.times else "a number"
        raise LinkfitError(f"reference= takes one value of {name}, as {kind}, not {value!r}.")
    # This also warns of a value far outside the data.
    return float(numeric_column(given_settings(estimate, {name: value})[name].values)[0])


def _settings(estimate: Estimate, name: str, by: Names, given: Settings) -> Settings:
    """The values of other variables. Unless the user splits the curve, one that interacts with it does."""
    partners = effects.partners(estimate, name)
    settings = {key: in_order(each) for key, each in chosen_settings(estimate, by, None).items()} | dict(given)
    splits = [key for key, setting in settings.items() if len(setting) > 1]
    if apart := [key for key in splits if key not in partners]:
        raise LinkfitError(
            f"{apart[0]} does not interact with {name} in this model, so its curves would all be the same. "
            "Add the interaction with update(), or leave it out."
        )
    few = [key for key in partners if key not in settings and len(estimate.inputs[key].spread) <= curves.FEW_CURVES]
    if few and not splits:
        settings[few[0]] = in_order(estimate.inputs[few[0]].spread)
    curves.require_few(settings)
    return settings


def _set_range(ax: Axes, values: Floats, *, logarithmic: bool) -> list[str]:
    """Show the curves, and leave room below them for the data. Return what a caption should say."""
    heights = Heights([values[:, 0], np.zeros(1)], [], list(values[:, 1:]))
    low, high = shared_range([heights]) or (-1.0, 1.0)
    limits = np.array([low - _DATA_HEIGHT * (high - low), high])
    notes = overflow_notes(heights, *limits)
    if logarithmic:
        limits = np.exp(limits.clip(-200, 200))
        ax.set_yscale("log")
        ratio_ticks(ax.yaxis, *limits)
    ax.set_ylim(*limits)
    return notes


def _draw_data(ax: Axes, path: Course, counts: Floats, *, sampled: bool) -> str:
    """A rug of a few distinct values, or else a histogram. Return what a caption should say."""
    kept = np.isfinite(path.rows)
    x, counts = path.rows[kept], counts[kept]
    distinct = np.unique(x)
    floor = ax.get_xaxis_transform()
    if not len(x):
        return ""
    if len(distinct) < 2 or counts.sum() <= min(_MOST_IN_RUG, 1.25 * len(distinct)):
        ax.vlines(distinct, 0, _DATA_HEIGHT / 3, color=style.INK, alpha=0.5, linewidth=0.6, transform=floor, gid="rug")
        return "Ticks: the rows."
    edges = _bin_edges(distinct, logarithmic=path.logarithmic)
    totals = np.histogram(x, edges, weights=counts)[0]
    heights = _DATA_HEIGHT * totals / totals.max()
    ax.stairs(heights, edges, fill=True, color=style.GREY, alpha=0.4, lw=0, transform=floor, gid="histogram")
    return f"Histogram: {'a random sample of ' * sampled}the rows."


def _bin_edges(distinct: Floats, *, logarithmic: bool) -> Floats:
    """Rounded values get bins of whole steps, as any others would hold unequal numbers of them."""
    low, high = distinct[[0, -1]]
    if logarithmic:
        return np.geomspace(low, high, 41)
    step = np.diff(distinct).min()
    width = step * math.ceil((high - low) / step / 40)
    return np.asarray(low - step / 2 + width * np.arange(math.ceil((high - low + step) / width) + 1))


KINDS: Kinds = {"ratio": ratio}
