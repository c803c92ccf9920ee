"""Means, average effects and contrasts, with their intervals."""

from collections.abc import Collection

import pandas as pd
from matplotlib.figure import Figure

from linkfit.data.columns import label
from linkfit.effects import contrast, frames, marginal, means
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
from linkfit.reporting.effect_table import lines, measure
from linkfit.reporting.ordering import shown_places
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
    return _draw(cases, means.means(estimate, x or _first_factor(estimate), by, at, over, level, groups), ax, at)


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
    return _draw(
        cases,
        marginal.marginal(cases.estimate, variables_of(cases.estimate, x, terms), effect, by, at, level, groups),
        ax,
        at,
    )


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
    return _draw(cases, contrast.contrast(estimate, x or _first_factor(estimate), by, at, options), ax, at)


def _first_factor(estimate: Estimate) -> str:
    """The variable to draw by default, which is the first number if there is no factor."""
    names = predictors(estimate.design.encoder)
    if not names:
        raise LinkfitError("The model has no predictors, so no levels to draw. For its overall mean, use means().")
    return next((name for name in names if estimate.inputs[name].categorical), names[0])


def compared(cases: Cases, name: str, value: object) -> tuple[tuple[int, ...], str]:
    """Where a level or a comparison of two, as in "b vs a", stands in natural order, and its label."""
    naming, text = cases.naming, frames.spelled(value)
    variable = cases.estimate.inputs.get(name)
    if variable is None:
        return (), naming.level(name, value, text)
    levels = list(variable.spread.labels)
    places = dict(zip(map(label, levels), shown_places(levels), strict=True))
    if text not in places:
        # A level may itself hold " vs ".
        pieces = text.split(" vs ")
        for later, earlier in ((" vs ".join(pieces[:at]), " vs ".join(pieces[at:])) for at in range(1, len(pieces))):
            if later in places and earlier in places:
                return (places[earlier], places[later]), f"{naming.level(name, later)} vs {naming.level(name, earlier)}"
    return (places[text],) if variable.categorical and text in places else (), naming.level(name, value, text)


def _arranged(cases: Cases, result: pd.DataFrame, given: Collection[str]) -> pd.DataFrame:
    """A result with labels in its index, and with levels in natural order unless the user has `given` them."""
    naming = cases.naming
    names = [str(name) for name in result.index.names]
    averages = result.attrs["kind"] == "marginal" and names[:2] == ["variable", "contrast"]
    keys = [key if isinstance(key, tuple) else (key,) for key in result.index]
    seen: dict[tuple[object, ...], int] = {}
    ranks, texts = [], []
    for key in keys:
        owners = ["", key[0], *names[2:]] if averages else names
        owners = [
            cases.estimate.design.response.name if name == "outcome" and name not in cases.estimate.inputs else name
            for name in owners
        ]
        found = [compared(cases, owner, value) for owner, value in zip(owners, key, strict=True)]
        first = [(seen.setdefault(key[: at + 1], len(seen)),) for at in range(len(key))]
        ranks.append(
            [
                rank if rank and owner not in given else met
                for owner, (rank, _), met in zip(owners, found, first, strict=True)
            ]
        )
        own = [text for _, text in found]
        texts.append((naming.of(own[0]), *own[1:]) if averages or result.index.names == [None] else tuple(own))
    headings = [name if averages and at < 2 else naming.of(name) for at, name in enumerate(names)]
    labelled = result.set_axis(pd.MultiIndex.from_tuples(texts, names=headings))
    return labelled.iloc[sorted(range(len(keys)), key=ranks.__getitem__)]


def _draw(cases: Cases, result: pd.DataFrame, ax: object, at: At) -> Figure:
    """A row for each estimate, under the headings that its table has."""
    attrs, naming = result.attrs, cases.naming
    shown = _arranged(cases, result.iloc[:_MOST], at or ())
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
