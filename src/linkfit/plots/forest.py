"""The coefficients with their intervals."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from linkfit.arrays import Floats
from linkfit.errors import LinkfitError
from linkfit.inference.coefficients import wald_table
from linkfit.plots import marks, style
from linkfit.plots.cases import Cases, Kinds
from linkfit.render.rounding import percent
from linkfit.reporting.intervals import IntervalEstimate, choose_method, coefficient_intervals, method_name
from linkfit.reporting.subject import Subject

_MOST = 40


def forest(
    cases: Cases, ax: object, *, level: float = 0.95, exponentiate: bool = False, interval: str | None = "profile"
) -> Figure:
    """A line for each coefficient but the intercept. Of very many, those with the clearest effects are shown."""
    estimate = cases.estimate
    table = wald_table(cases.estimate)
    encoder = estimate.design.encoder
    slopes = estimate.index.places(np.arange(encoder.formula.intercept, encoder.width))
    if not len(slopes):
        raise LinkfitError("The model has no predictors, so no coefficients to compare. Use tidy() for its intercept.")
    strength = np.nan_to_num(np.abs(table["statistic"].to_numpy()[slopes]))
    shown = np.sort(slopes[np.argsort(-strength, kind="stable")[:_MOST]])
    subject = Subject(estimate, "", {})
    method = choose_method(subject, interval)
    found = coefficient_intervals(subject, method, level)
    values = np.array([(found[at].value, found[at].lower, found[at].upper) for at in shown])
    with np.errstate(over="ignore"):
        values = np.exp(values) if exponentiate else values

    ax = style.axes(ax, size=(7.4, 1.5 + 0.27 * len(shown)))
    draw_intervals(ax, values, logarithmic=exponentiate)
    names = estimate.names
    fitted = estimate.solution.fitted
    ax.set_yticks(range(len(shown)), [style.literal(names[at], 34) for at in shown])
    texts = [spelled(found[at], ratio=exponentiate) if fitted[at] else "aliased" for at in shown]
    for place, text in enumerate(texts):
        ax.text(1.02, place, text, transform=ax.get_yaxis_transform(), va="center", fontsize=style.SMALL, gid="value")
    title = f"Estimates with {percent(level)} {method_name(subject, method)} intervals" if method else "Estimates"
    notes = (
        f"Event: {style.shortened(event)}." if (event := estimate.design.response.event) else "",
        style.literal(estimate.likelihood.reading_note, 70),
        f"The {len(shown)} of {len(slopes):,} coefficients that are furthest from 0 in standard errors."
        if len(shown) < len(slopes)
        else "",
    )
    return marks.finish(ax, title, _scale_name(subject, exponentiate), "", *notes)


def draw_intervals(ax: Axes, values: Floats, *, logarithmic: bool, about_null: bool = True) -> None:
    """Draw rows of an estimate and its limits. An interval without end runs to the edge, where it gets an arrow."""
    with np.errstate(divide="ignore"):
        linear = np.log(values) if logarithmic else values
    finite = linear[np.isfinite(linear)]
    finite = np.append(finite, 0.0) if about_null or not finite.size else finite
    low, high = finite.min(), finite.max()
    edges = np.array([low, high]) + np.array([-0.07, 0.07]) * (high - low or 1.0)
    if logarithmic:
        edges = np.exp(np.clip(edges, -200, 200))
        marks.log_ticks(ax, *edges)
    places = np.arange(len(values))
    point, lower, upper = np.clip(values, *edges).T
    ax.set(xlim=tuple(edges), ylim=(len(values) - 0.4, -0.6))
    if about_null:
        marks.guides(ax, x=[float(logarithmic)], dashed=False)
    ax.hlines(places, lower, upper, color=style.BLUE, linewidth=1.6, gid="intervals")
    ax.plot(np.where(np.isfinite(linear[:, 0]), point, np.nan), places, "o", color=style.BLUE, ms=5, gid="estimates")
    for end, edge, arrow in zip((lower, upper), edges, "<>", strict=True):
        ax.plot(end[end == edge], places[end == edge], arrow, color=style.BLUE, ms=5, clip_on=False, in_layout=False)
    ax.grid(False, axis="y")
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)


def spelled(found: IntervalEstimate, *, ratio: bool) -> str:
    """An estimate with its limits in brackets."""
    point, *ends = found.spelled(ratio=ratio)
    point = "undetermined" if math.isnan(found.value) else point
    return f"{point} ({', '.join(ends)})" if ends else point


def _scale_name(subject: Subject, exponentiate: bool) -> str:
    if len(subject.parts) > 1:
        return "Ratio in each part" if exponentiate else "Coefficient in each part"
    if ratio := subject.ratio:
        return ratio.name.capitalize() if exponentiate else f"Log {ratio.name}"
    return "exp(coefficient)" if exponentiate else "Coefficient"


KINDS: Kinds = {"forest": forest}
