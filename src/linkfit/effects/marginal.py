"""Average effects on the scale of the response."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import pandas as pd

from linkfit.data.columns import Numbers
from linkfit.effects import curve, frames, scale, variables
from linkfit.effects.averages import Populations, Question, average, require_room, require_rows
from linkfit.effects.counterfactual import Counterfactuals
from linkfit.effects.integrated import EffectDistribution, with_variance_slopes
from linkfit.effects.quantities import Quantities
from linkfit.effects.run import MeanModel
from linkfit.effects.selection import ALL_ZERO, kept_predictors
from linkfit.effects.slope import Slope
from linkfit.effects.terms import predictors
from linkfit.errors import DataWarning, ExtrapolationWarning, LinkfitError, check_choice, listing, warn
from linkfit.fitting.estimate import Estimate
from linkfit.formula.derivative import jumps
from linkfit.formula.syntax import Name, title
from linkfit.inference.distributions import check_level
from linkfit.inference.effects import At, Names
from linkfit.matrices.grid import Setting

SLOPE = "slope"
ONE_MORE = "+1"
_MEASURES = {"difference": "Difference", "ratio": "Ratio", "odds_ratio": "Odds ratio"}
# As a share of the range. A central difference is then good to about nine digits.
_SMALL_STEP = 1e-6
_NONE_AND_ONE = Numbers(np.array([0.0, 1.0]))
_BINARY = Setting(_NONE_AND_ONE, pd.Index([0, 1]))


@dataclass(frozen=True)
class _Effect:
    """One variable's rows of the result, and what to ask of the data for them, or else why nothing can be.

    With a `step`, it is a slope that is taken as the difference over that distance.
    """

    name: str
    contrasts: Sequence[str]
    question: Question | None
    obstacle: str = ""
    step: float = 1.0


def marginal(
    estimate: Estimate, what: Names, effect: str, by: Names, at: At, level: float, groups: str = "typical"
) -> pd.DataFrame:
    """The effects, indexed by variable and contrast, then `by`, then `at`, then any outcome."""
    check_choice("effect", effect, list(_MEASURES))
    check_level(level)
    require_rows(estimate, "marginal()")
    names = _chosen(estimate, what)
    within = variables.column_names(estimate, by)
    given = variables.given_settings(estimate, at)
    rate = scale.is_rate(estimate, [*within, *given])
    _require_meaning(estimate, effect, rate=rate)
    # Several levels of the only variable are those to compare. Otherwise `at` says where the effects are taken.
    compared = len(names) == 1 and len(given.get(names[0], ())) > 1 and _has_levels(estimate, names[0])
    levels = given.pop(names[0]) if compared else None
    model = replace(MeanModel.of(estimate, rate=rate), random=EffectDistribution.asked(estimate, groups))
    effects = [_plan(estimate, model, name, effect, levels) for name in names]
    if all(each.obstacle for each in effects) or (what is not None and any(each.obstacle for each in effects)):
        raise LinkfitError(next(each.obstacle for each in effects if each.obstacle))
    populations = Populations.of(estimate, within, given)
    found, slopes = with_variance_slopes(
        estimate,
        model.random,
        lambda random: _estimated(estimate, replace(model, random=random), effects, populations, effect),
    )
    index = frames.typed_index(estimate, _index(effects, [*populations.labels, *frames.outcome_labels(estimate)]))
    ratio = effect != "difference"
    linear = effect != "odds_ratio" and curve.has_link(estimate.likelihood, "log" if ratio else "identity")
    table = frames.delta_table(estimate, found, index, level, ratio=ratio, linear=linear, variance_slopes=slopes)
    quantity = scale.quantity(estimate, rate=rate)
    if rate or scale.is_transformed(estimate):
        table.columns.name = quantity
    notes = [*_reading_notes(estimate, effects, ratio=ratio), *frames.averaging_notes(estimate, populations, rate=rate)]
    if what is None and len(names) < (count := len(predictors(estimate.design.encoder))):
        notes.append(f"Left out, as shrunk to zero: {count - len(names):,} of {count:,} predictors.")
    notes += _reasons(estimate, effects, found, table)
    heading = f"Average effects on the {quantity}"
    return frames.described(
        estimate, table, "marginal", heading, _MEASURES[effect], level, notes, ratio=ratio, groups=groups
    )


def _chosen(estimate: Estimate, what: Names) -> list[str]:
    known = set(predictors(estimate.design.encoder))
    names = kept_predictors(estimate) if what is None else variables.column_names(estimate, what)
    if known and what is None and not names:
        raise LinkfitError(f"{ALL_ZERO}, so there are no effects. Use at() with a smaller lambda.")
    if not names:
        raise LinkfitError("There are no predictors, so no effects. For the overall mean, use means().")
    if offsets := [name for name in names if name not in known]:
        raise LinkfitError(f"{offsets[0]} is only in the offset, so its effect is assumed. Name a predictor.")
    # Before any is planned, which takes a pass over the terms for each.
    require_room(estimate, len(names))
    return names


def _has_levels(estimate: Estimate, name: str) -> bool:
    return not variables.is_number(estimate, name) or variables.takes_only(estimate, name, (0, 1))


def _require_meaning(estimate: Estimate, effect: str, *, rate: bool) -> None:
    if effect == "odds_ratio" and (rate or not (estimate.likelihood.outcomes or estimate.design.response.event)):
        quantity = scale.quantity(estimate, rate=rate)
        raise LinkfitError(f"An odds ratio needs a probability, and this model gives the {quantity}. Use 'ratio'.")
    if effect == "ratio" and scale.is_transformed(estimate):
        instead = "means(), which carries it back" if estimate.shrunk else "contrast(exponentiate=True)"
        raise LinkfitError(
            f"A ratio of means of {estimate.design.response.name} is not one of the response. Use a log link, or "
            f"for a logged response {instead}."
        )


def _plan(estimate: Estimate, model: MeanModel, name: str, effect: str, levels: Setting | None) -> _Effect:
    if not variables.is_number(estimate, name):
        variable = variables.levels_of(estimate, name)
        if levels is None:
            variables.require_one_coding(estimate, variable)
            levels = variable.spread
    elif variables.takes_only(estimate, name, (0, 1)):
        levels = levels or _BINARY
    if levels is not None:
        require_room(estimate, len(levels))
        contrasts = [f"{label} vs {levels.labels[0]}" for label in levels.labels[1:]]
        return _Effect(name, contrasts, Counterfactuals.of(model, {name: levels.values}, len(levels)))
    if effect != "difference":
        _warn_if_one_is_much(estimate, name)
        return _Effect(name, [ONE_MORE], Counterfactuals.of(model, {name: _NONE_AND_ONE}, 2, added=True))
    encoder = estimate.design.encoder
    nodes = [*zip(encoder.formula.variables, (each.expression for each in encoder.variables), strict=True)]
    nodes += [] if model.rate else zip(encoder.formula.offsets, encoder.offsets, strict=True)
    for varying in (each for factor in encoder.random for each in factor.encoders) if model.random else ():
        nodes += zip(varying.formula.variables, varying.expressions, strict=True)
    if steps := [title(written) for written, frozen in nodes if jumps(frozen, name)]:
        advice = f"Compare chosen values with means({name!r}, over='rows', at=...)."
        return _Effect(name, [SLOPE], None, f"{name} has no slope, as {listing(steps)} changes by steps. {advice}")
    if model.random:
        # A random slope makes the variance change with the column too.
        low, high = estimate.ranges[name]
        step = _SMALL_STEP * ((high - low) or 1.0)
        ends = Numbers(np.array([-step, step]) / 2)
        return _Effect(name, [SLOPE], Counterfactuals.of(model, {name: ends}, 2, added=True), step=step)
    return _Effect(name, [SLOPE], Slope.of(model, name))


def _warn_if_one_is_much(estimate: Estimate, name: str) -> None:
    """Only a straight line goes on safely beyond the data."""
    low, high = estimate.ranges[name]
    curved = any(not isinstance(each.expression, Name) for each in variables.readers(estimate, name))
    if curved and high - low < 4:
        warn(
            ExtrapolationWarning(
                f"A ratio compares each row's {name} plus 1 with its own, which is far outside its range of {low:g} to "
                f"{high:g}. Rescale it, or compare chosen values with means({name!r}, over='rows', at=...)."
            )
        )


def _estimated(
    estimate: Estimate, model: MeanModel, effects: Sequence[_Effect], populations: Populations, effect: str
) -> Quantities:
    averages = average(estimate, model, [each.question for each in effects if each.question], populations)
    shape = (1, *averages[0].values.shape[1:])
    nothing = Quantities.of(np.full(shape, np.nan), np.zeros((*shape, estimate.index.size)))
    answers = iter(averages)
    parts = []
    for each in effects:
        found = next(answers) if each.question else nothing
        if isinstance(each.question, Counterfactuals):
            found = _compared(found, effect)
            found = found.through(found.values / each.step, np.full(found.values.shape, 1 / each.step))
        parts.append(found)
    return Quantities.joined(parts).flat()


def _compared(means: Quantities, effect: str) -> Quantities:
    """Each later mean against the first: their difference, or the log of their ratio or odds ratio."""
    mean = means.values
    with np.errstate(all="ignore"):
        if effect == "ratio":
            means = means.through(np.log(mean), 1 / mean)
        elif effect == "odds_ratio":
            means = means.through(np.log(mean / (1 - mean)), 1 / (mean * (1 - mean)))
        return means[1:].minus(means[:1])


def _index(effects: Sequence[_Effect], labels: frames.Labels) -> pd.Index:
    cells = list(product(*(each for _, each in labels)))
    keys = [(each.name, contrast, *cell) for each in effects for contrast in each.contrasts for cell in cells]
    # Labels in sorted codes, so that pandas can look rows up without a warning, in the formula's order.
    columns = [pd.factorize(pd.Index(column)) for column in zip(*keys, strict=True)]
    names = ["variable", "contrast", *(name for name, _ in labels)]
    return pd.MultiIndex([list(values) for _, values in columns], [list(codes) for codes, _ in columns], names=names)


def _reading_notes(estimate: Estimate, effects: Sequence[_Effect], *, ratio: bool) -> Iterator[str]:
    numbers = [each.name for each in effects if each.contrasts[0] in (SLOPE, ONE_MORE)]
    if numbers:
        yield "+1 compares each row's value plus one with its own." if ratio else "A slope is per unit of its variable."
    yield from variables.level_notes(estimate, (each.name for each in effects))
    if dates := [name for name in numbers if name in estimate.design.times]:
        yield f"The unit of {listing(dates)} is a day."
    if ratio:
        interval = "" if estimate.shrunk else ", whose interval is carried over from the log scale"
        yield f"The averages are taken before their ratio{interval}."


def _reasons(estimate: Estimate, effects: Sequence[_Effect], found: Quantities, table: pd.DataFrame) -> Iterator[str]:
    obstacles = {each.name: each.obstacle for each in effects if each.obstacle}
    for text in obstacles.values():
        warn(DataWarning(text))
        yield text
    asked = np.flatnonzero(~table.index.get_level_values(0).isin(list(obstacles)))
    found = found[asked]
    table = table.iloc[asked] if obstacles else table
    yield from frames.reasons(estimate, found, table)
    if not estimate.solution.limit and (undefined := ~np.isfinite(found.values) & ~found.inestimable).any():
        cause = (
            "a slope is infinite in some row, as that of sqrt(x) is at 0, or a ratio has a mean that is not positive"
        )
        text = f"No finite value for {frames.named(table.index, undefined)}: {cause}."
        warn(DataWarning(text))
        yield text
