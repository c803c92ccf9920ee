"""The coefficients with their intervals."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from linkfit.arrays import Floats
from linkfit.errors import LinkfitError
from linkfit.inference.coefficients import flat_names, is_fitted, wald_table
from linkfit.inference.estimate import Estimate
from linkfit.inference.tidy import limits
from linkfit.plots import marks, style
from linkfit.plots.cases import Cases, Kinds
from linkfit.present.subject import Subject
from linkfit.report.numbers import number

_MOST = 40
# Profiles refit the model several times for each coefficient. On this much data Wald's intervals are close to them.
_MOST_PROFILED = 1_000_000


def forest(cases: Cases, ax: object, *, level: float = 0.95, exponentiate: bool = False) -> Figure:
    """A line for each coefficient but the intercept. Of very many, those with the clearest effects are shown."""
    estimate, table = cases.estimate, wald_table(cases.estimate)
    encoder = estimate.design.encoder
    slopes = np.flatnonzero(np.arange(len(table)) % max(encoder.width, 1) >= encoder.formula.intercept)
    if not len(slopes):
        raise LinkfitError("The model has no predictors, so no coefficients to compare. Use tidy() for its intercept.")
    strength = np.nan_to_num(np.abs(table["statistic"].to_numpy()[slopes]))
    shown = np.sort(slopes[np.argsort(-strength, kind="stable")[:_MOST]])
    quick = estimate.rows.size * len(table) <= _MOST_PROFILED and len(slopes) <= _MOST
    ends, method = limits(estimate, "profile" if quick else "wald", level)
    values = np.column_stack([table["estimate"], ends])[shown]
    values = np.exp(values) if exponentiate else values

    ax = style.axes(ax, size=(7.4, 1.5 + 0.27 * len(shown)))
    _intervals(ax, values, logarithmic=exponentiate)
    names, fitted = flat_names(estimate), is_fitted(estimate)
    ax.set_yticks(range(len(shown)), [style.literal(names[at], 34) for at in shown])
    texts = [_spelled(row) if fitted[at] else "aliased" for at, row in zip(shown, values, strict=True)]
    for place, text in enumerate(texts):
        ax.text(1.02, place, text, transform=ax.get_yaxis_transform(), va="center", fontsize=style.SMALL, gid="value")
    title = f"Estimates with {100 * level:g}% {'Wald' if method == 'wald' else 'profile'} intervals"
    notes = (
        f"Event: {style.shortened(event)}." if (event := estimate.design.response.event) else "",
        f"Each outcome is against {style.shortened(estimate.design.response.levels[0])}."
        if estimate.model.nominal
        else "",
        f"The {len(shown)} of {len(slopes):,} coefficients with the smallest p-values."
        if len(shown) < len(slopes)
        else "",
    )
    return marks.finish(ax, title, _scale_name(estimate, exponentiate), "", *notes)


def _intervals(ax: Axes, values: Floats, *, logarithmic: bool) -> None:
    """Draw rows of an estimate and its limits. An interval without end runs to the edge, where it gets an arrow."""
    linear = np.log(values) if logarithmic else values
    finite = linear[np.isfinite(linear)]
    low, high = finite.min(initial=0), finite.max(initial=0)
    edges = np.array([low, high]) + np.array([-0.07, 0.07]) * (high - low or 1.0)
    if logarithmic:
        edges = np.exp(np.clip(edges, -200, 200))
        marks.log_ticks(ax, *edges)
    places, (point, lower, upper) = np.arange(len(values)), np.clip(values, *edges).T
    ax.set(xlim=tuple(edges), ylim=(len(values) - 0.4, -0.6))
    marks.guides(ax, x=[float(logarithmic)], dashed=False)
    ax.hlines(places, lower, upper, color=style.BLUE, linewidth=1.6, gid="intervals")
    ax.plot(np.where(np.isfinite(linear[:, 0]), point, np.nan), places, "o", color=style.BLUE, ms=5, gid="estimates")
    for end, edge, arrow in zip((lower, upper), edges, "<>", strict=True):
        ax.plot(end[end == edge], places[end == edge], arrow, color=style.BLUE, ms=5, clip_on=False, in_layout=False)
    ax.grid(False, axis="y")
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)


def _spelled(values: Floats) -> str:
    """An estimate and its limits to three digits, or as many more as tell them apart."""
    digits = next((count for count in range(3, 7) if len({number(value, count) for value in values}) == 3), 3)
    texts = [f"{value:#.{digits}g}" if abs(value) < 10 ** (digits - 1) else number(value, digits) for value in values]
    return "{} ({}, {})".format(*texts)


def _scale_name(estimate: Estimate, exponentiate: bool) -> str:
    if ratio := Subject(estimate, "", {}).ratio:
        return ratio.name.capitalize() if exponentiate else f"Log {ratio.name}"
    return "exp(coefficient)" if exponentiate else "Coefficient"


KINDS: Kinds = {"forest": forest}
