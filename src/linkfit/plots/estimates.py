"""Means, average effects and contrasts, with their intervals."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from linkfit.effects import contrast, marginal, means
from linkfit.effects.terms import predictors
from linkfit.errors import LinkfitError
from linkfit.fitting.estimate import Estimate
from linkfit.inference.effects import At, Names
from linkfit.plots import marks, style
from linkfit.plots.cases import Cases, Kinds
from linkfit.plots.forest import draw_intervals, spelled
from linkfit.render.rounding import percent
from linkfit.reporting.effect_table import lines, measure
from linkfit.reporting.subject import Subject

_MOST = 60


def of_means(
    cases: Cases,
    ax: object,
    *,
    x: Names = None,
    by: Names = None,
    at: At = None,
    over: str = "grid",
    level: float = 0.95,
) -> Figure:
    """The result of `means`."""
    estimate = cases.estimate
    return _draw(estimate, means.means(estimate, x or _first_factor(estimate), by, at, over, level), ax)


def of_marginal(
    cases: Cases,
    ax: object,
    *,
    x: Names = None,
    effect: str = "difference",
    by: Names = None,
    at: At = None,
    level: float = 0.95,
) -> Figure:
    """The result of `marginal`."""
    return _draw(cases.estimate, marginal.marginal(cases.estimate, x, effect, by, at, level), ax)


def of_contrast(
    cases: Cases,
    ax: object,
    *,
    x: str | None = None,
    by: Names = None,
    at: At = None,
    against: str = "reference",
    adjust: str | None = None,
    exponentiate: bool = False,
    level: float = 0.95,
) -> Figure:
    """The result of `contrast`."""
    estimate = cases.estimate
    if not isinstance(x, str | None):
        raise LinkfitError(f"A contrast is of one variable, not {x!r}. Put the others in by=.")
    options = contrast.Options(1, exponentiate, level, against, adjust)
    return _draw(estimate, contrast.contrast(estimate, x or _first_factor(estimate), by, at, options), ax)


def _first_factor(estimate: Estimate) -> str:
    """The variable to draw by default, which is the first number if there is no factor."""
    names = predictors(estimate.design.encoder)
    if not names:
        raise LinkfitError("The model has no predictors, so no levels to draw. For its overall mean, use means().")
    return next((name for name in names if estimate.inputs[name].categorical), names[0])


def _draw(estimate: Estimate, result: pd.DataFrame, ax: object) -> Figure:
    """A line for each estimate, under the headings that its table has."""
    attrs = result.attrs
    ratio = attrs["ratio"]
    shown = result.iloc[:_MOST]
    found = lines(shown)
    ticks: list[tuple[str, bool]] = []
    places = []
    for at, line in enumerate(found):
        alone = sum(other.heading == line.heading for other in found) == 1
        if line.heading and not alone and (not at or line.heading != found[at - 1].heading):
            ticks.append((line.heading, True))
        places.append(len(ticks))
        ticks.append((f"{line.heading}: {line.label}", True) if line.heading and alone else (line.label, False))
    values = np.full((len(ticks), 3), np.nan)
    values[places] = shown[["estimate", "lower", "upper"]].to_numpy()

    axes = style.axes(ax, size=(7.4, 2.1 + 0.27 * len(ticks)))
    draw_intervals(axes, values, logarithmic=ratio, about_null=attrs["kind"] != "means")
    axes.set_yticks(range(len(ticks)), [style.literal(text, 34) for text, _ in ticks])
    for label, (_, bold) in zip(axes.get_yticklabels(), ticks, strict=True):
        label.set_fontweight("bold" if bold else "normal")
    for place, line in zip(places, found, strict=True):
        text = spelled(line.found, ratio=ratio)
        axes.text(
            1.02, place, text, transform=axes.get_yaxis_transform(), va="center", fontsize=style.SMALL, gid="value"
        )
    notes = [f"Lines are {percent(attrs['level'])} intervals."] if shown["lower"].notna().any() else []
    notes += [f"The first {_MOST} of {len(result):,} estimates."] if len(result) > _MOST else []
    across = style.literal(measure(Subject(estimate, "", {}), result), 60)
    return marks.finish(axes, style.literal(attrs["title"], 64), across, "", *notes, *attrs["notes"])


KINDS: Kinds = {"means": of_means, "marginal": of_marginal, "contrast": of_contrast}
