"""Means, average effects and contrasts, with their intervals."""

import pandas as pd
from matplotlib.figure import Figure

from linkfit.effects import contrast, marginal, means
from linkfit.effects.terms import predictors
from linkfit.errors import LinkfitError
from linkfit.fitting.estimate import Estimate
from linkfit.inference.effects import At, Names
from linkfit.plots import style
from linkfit.plots.cases import Cases, Kinds
from linkfit.plots.choice import TermNames, variables_of
from linkfit.plots.ladder import Rung, draw_ladder
from linkfit.plots.scales import EffectScale, effect_scale
from linkfit.render.rounding import percent
from linkfit.reporting.effect_table import lines, measure, with_labels
from linkfit.reporting.ordering import in_natural_order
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
    groups: str = "typical",
    level: float = 0.95,
) -> Figure:
    """The result of `means`."""
    estimate = cases.estimate
    return _draw(cases, means.means(estimate, x or _first_factor(estimate), by, at, over, level, groups), ax)


def of_marginal(
    cases: Cases,
    ax: object,
    *,
    x: Names = None,
    terms: TermNames = None,
    effect: str = "difference",
    groups: str = "typical",
    by: Names = None,
    at: At = None,
    level: float = 0.95,
) -> Figure:
    """The result of `marginal`."""
    names = variables_of(cases.estimate, x, terms)
    return _draw(cases, marginal.marginal(cases.estimate, names, effect, by, at, level, groups), ax)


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
    return _draw(cases, contrast.contrast(estimate, x or _first_factor(estimate), by, at, options), ax)


def _first_factor(estimate: Estimate) -> str:
    """The variable to draw by default, which is the first number if there is no factor."""
    names = predictors(estimate.design.encoder)
    if not names:
        raise LinkfitError("The model has no predictors, so no levels to draw. For its overall mean, use means().")
    return next((name for name in names if estimate.inputs[name].categorical), names[0])


def _draw(cases: Cases, result: pd.DataFrame, ax: object) -> Figure:
    """A row for each estimate, under the headings that its table has."""
    attrs, naming = result.attrs, cases.naming
    shown = with_labels(naming, in_natural_order(result).iloc[:_MOST])
    found = lines(shown)
    rungs = []
    for place, line in enumerate(found):
        if line.heading and sum(other.heading == line.heading for other in found) == 1:
            rungs.append(Rung(f"{line.heading}: {line.label}", line.found, bold=True))
            continue
        if line.heading and (not place or line.heading != found[place - 1].heading):
            rungs.append(Rung(line.heading, bold=True))
        rungs.append(Rung(line.label, line.found, indented=bool(line.heading)))
    notes = [f"Lines are {percent(attrs['level'])} intervals."] if shown["lower"].notna().any() else []
    notes += [f"The first {_MOST} of {len(result):,} estimates."] if len(result) > _MOST else []
    notes += map(naming.reworded, attrs["notes"])
    scale = EffectScale(naming.reworded(measure(Subject(cases.estimate, "", {}), result)), "Estimate", attrs["ratio"])
    if attrs["kind"] == "contrast" and (risks := effect_scale(cases.estimate, attrs["ratio"])).factor != 1:
        scale = risks
    title = style.literal(naming.reworded(attrs["title"]), 80)
    return draw_ladder(ax, rungs, scale, attrs["level"], title, notes, about_null=attrs["kind"] != "means")


KINDS: Kinds = {"means": of_means, "marginal": of_marginal}
CONTRASTS: Kinds = {"contrast": of_contrast}
