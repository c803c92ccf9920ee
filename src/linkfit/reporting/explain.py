"""Each effect of a fit in a sentence."""

import math
from collections.abc import Iterator

import numpy as np

from linkfit.effects.integrated import group_notes
from linkfit.effects.selection import ALL_ZERO
from linkfit.formula.syntax import title
from linkfit.inference.effects import row_forms
from linkfit.inference.forms import margins
from linkfit.render import rounding
from linkfit.render.results import Explanation
from linkfit.reporting.averages import average_sentences, is_of_typical_group
from linkfit.reporting.changes import Effect
from linkfit.reporting.effects import find_effects
from linkfit.reporting.intervals import IntervalEstimate, choose_method, coefficient_intervals, method_name
from linkfit.reporting.labels import labelled_likelihood
from linkfit.reporting.quantities import quantity
from linkfit.reporting.random_effects import grouping_notes
from linkfit.reporting.remarks import cautions, degrees, left_out
from linkfit.reporting.subject import Subject
from linkfit.reporting.terms import Names, joined


def build_explanation(subject: Subject, labels: dict[str, str], level: float, interval: str | None) -> Explanation:
    """Say how the response differs with each input, with the intervals of the table."""
    method = choose_method(subject, interval)
    coefficients = coefficient_intervals(subject, method, level)
    names = Names(subject.estimate.design.encoder, labels)
    found = [each for part in subject.parts for each in _sentences(part, labels, coefficients, method, level)]
    sentences = [text for text, _ in found]
    methods = {used for _, own in found for used in own}
    if not sentences and subject.selects and subject.encoder.terms:
        return Explanation.of([], [f"{ALL_ZERO}, so there are no effects to explain.", *cautions(subject)])
    if not sentences:
        return Explanation.of([], ["The model has no predictors, so there are no effects to explain."])
    averages = list(average_sentences(subject, names, level, intervals=method is not None))
    notes = [*_notes(subject, names), *_method_notes(subject, method, methods)]
    if averages and method == "profile" and not (subject.estimate.linear or subject.estimate.solution.on_boundary):
        notes.append("The averages have Wald intervals.")
    if averages and is_of_typical_group(subject):
        notes.append('The average effects in the whole population are those of marginal(groups="average").')
    return Explanation.of(sentences, [*notes, *cautions(subject)], averages)


def _sentences(
    subject: Subject, labels: dict[str, str], coefficients: list[IntervalEstimate], method: str | None, level: float
) -> Iterator[tuple[str, list[str | None]]]:
    """The sentences of one part, each with the method of its interval if it has an estimate or limits."""
    names = Names(subject.encoder, labels)
    for effect in find_effects(subject, names):
        if isinstance(effect, str):
            yield effect, []
            continue
        for output, found in zip(
            subject.outputs, _estimates(subject, effect, coefficients, method, level), strict=True
        ):
            point, *ends = found.times(100 if subject.in_points else 1).spelled(ratio=subject.ratio is not None)
            text = _sentence(subject, effect, quantity(subject, names, output), found.value, point)
            if ends:
                text += f" ({_interval_name(subject, found, method, level)} {ends[0]} to {ends[1]})"
            text = f"{effect.condition}, {text}" if effect.condition else text
            yield f"{text[0].upper()}{text[1:]}.", [found.method] if math.isfinite(found.value) or ends else []


def _estimates(
    subject: Subject, effect: Effect, coefficients: list[IntervalEstimate], method: str | None, level: float
) -> Iterator[IntervalEstimate]:
    """An effect on each outcome. A multiple of one coefficient has that multiple of its interval."""
    estimate = subject.estimate
    row = np.zeros(estimate.index.columns + 1)
    row[list(subject.columns)] = effect.weights
    forms = row_forms(estimate, row[None])
    if subject.shrunk and np.isnan(estimate.index.split(estimate.solution.estimates)[0][:, effect.weights != 0]).any():
        forms.values[:] = np.nan
    wald = method is not None and not estimate.solution.on_boundary
    halves = margins(estimate, forms, level).tolist() if wald else []
    moved = np.flatnonzero(effect.weights).tolist()
    for output in subject.outputs:
        value = float(forms.values[output])
        columns = [at for at in moved if estimate.solution.fitted[subject.place(output, at)]]
        if len(columns) == 1 and not math.isnan(value):
            yield coefficients[subject.place(output, columns[0])].times(float(effect.weights[columns[0]]))
        elif wald and math.isfinite(value):
            yield IntervalEstimate(value, value - halves[output], value + halves[output], "wald")
        else:
            yield IntervalEstimate(value)


def _interval_name(subject: Subject, found: IntervalEstimate, method: str | None, level: float) -> str:
    differs = found.method != method and not subject.estimate.linear
    name = f"{rounding.percent(level)} {'Wald CI' if differs else 'CI'}"
    # Without an estimate, the sentence has not said what the limits are of.
    return name if math.isfinite(found.value) else f"{name} of the {'ratio' if subject.ratio else 'difference'}"


def _sentence(subject: Subject, effect: Effect, quantity: str, value: float, point: str) -> str:
    changes, ratio = effect.changes, subject.ratio
    if not changes:
        return _level_sentence(subject, quantity, value, point + "%" * subject.in_points)
    if not math.isfinite(value) or (subject.selects and not value and effect.weights.any()):
        link = "association of" if len(changes) == 1 else "interaction between"
        topic = f"the {link} {joined(changes)} {'with' if len(changes) == 1 else 'in'} {quantity}"
        if not value:
            return f"{topic} is shrunk to zero"
        if math.isnan(value):
            return f"{topic} cannot be estimated from these rows, because of {_obstacles(subject)}"
        return f"{topic} is {'positive' if value > 0 else 'negative'}, but separation leaves it no finite estimate"
    signed = point if point.startswith("-") else f"+{point}"
    signed += " percentage points" * subject.in_points
    if len(changes) == 1:
        size = f"{point} times" if ratio else f"a difference of {signed} in"
        return f"{changes[0]} is associated with {size} {quantity}"
    if len(changes) == 2 and subject.tabulated:
        return f"the odds ratio between {joined(changes)} is {point}"
    measure = f"the {'ratio of' if ratio else 'difference in'} {quantity} that goes with {changes[0]}"
    if len(changes) > 2:
        measure = f"for {quantity}, the interaction between {joined(changes[:-1])}"
    verb = f"is multiplied by {point}" if ratio else f"changes by {signed}"
    return f"{measure} {verb} for {changes[-1].removeprefix('having ')}"


def _level_sentence(subject: Subject, quantity: str, value: float, point: str) -> str:
    """What a term without its margins gives: the level of a cell, and no comparison."""
    text = f"{quantity} {'cannot be estimated' if math.isnan(value) else f'is estimated as {point}'}"
    return f"with every other term at zero or its reference level, {text}" if len(subject.encoder.terms) > 1 else text


def _obstacles(subject: Subject) -> str:
    if not subject.estimate.solution.limit:
        return "aliasing"
    return "separation" if not subject.estimate.aliased else "aliasing or separation"


def _notes(subject: Subject, names: Names) -> Iterator[str]:
    held = ", with the model's other variables held fixed" if len(subject.estimate.design.encoder.inputs) > 1 else ""
    rows = "the population that the weighted rows stand for" if subject.estimate.spec.surveyed else "the rows used"
    yield f"These are associations in {rows}{held}. By themselves they do not show cause."
    if offsets := subject.encoder.formula.offsets:
        yield f"Each is at a fixed value of the offset, {names.relabelled(' + '.join(map(title, offsets)))}."
    yield from labelled_likelihood(subject.estimate, names.labels).scale_notes
    yield from grouping_notes(subject, names)
    yield from group_notes(subject.estimate)
    yield from left_out(subject)
    own = Names(subject.encoder, {})
    alone = (term for term in subject.terms.values() if len(term.variables) == 1)
    if not all(subject.kept[term.columns].all() for term in alone if own.by_level(term.variables[0], term.full[0])):
        yield "A level whose coefficient is shrunk to zero has no sentence."


def _method_notes(subject: Subject, method: str | None, used: set[str | None]) -> Iterator[str]:
    if method is None or not used:
        return
    if method_name(subject, method) == "t":
        yield from [f"The intervals are{clause.removeprefix(',')}."] if (clause := degrees(subject)) else []
        return
    if method in used:
        yield f"These are {method_name(subject, method)} intervals{degrees(subject)}."
    if method == "profile" and "wald" in used:
        yield "An effect that combines several coefficients has a Wald interval, marked so."
    if subject.estimate.solution.on_boundary and None in used:
        yield "An effect that combines several coefficients has no interval."
