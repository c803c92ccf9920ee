"""Each effect of a fit in a sentence."""

import math
from collections.abc import Iterator

import numpy as np

from linkfit.formula.syntax import Call, Name
from linkfit.inference.distributions import check_level
from linkfit.inference.effects import row_forms
from linkfit.inference.forms import margins
from linkfit.present.effects import Effect, find_effects
from linkfit.present.subject import Subject
from linkfit.present.terms import Names, joined
from linkfit.report import rounding
from linkfit.report.results import Explanation

_SLIGHT = 0.01


def build_explanation(subject: Subject, labels: dict[str, str], level: float) -> Explanation:
    """Say how the response differs with each input, with Wald intervals, which need no rows."""
    check_level(level)
    names, estimate = Names(subject.encoder, labels), subject.estimate
    found = list(find_effects(subject, names))
    sentences = []
    for effect in found:
        if isinstance(effect, str):
            sentences.append(effect)
            continue
        forms = row_forms(estimate, np.append(effect.weights, 0.0)[None])
        if subject.shrunk and np.isnan(estimate.solution.estimates[effect.weights != 0]).any():
            forms.values[:] = np.nan
        for output, (value, half) in enumerate(
            zip(forms.values.tolist(), margins(estimate, forms, level), strict=True)
        ):
            limits = [] if subject.shrunk or not math.isfinite(half) else [value - half, value + half]
            point, *ends = _spelled(subject, effect, [value, *limits])
            text = _sentence(subject, effect, _quantity(subject, names, output), value, point)
            text += f" ({rounding.percent(level)} CI {ends[0]} to {ends[1]})" if ends else ""
            text = f"{effect.condition}, {text}" if effect.condition else text
            sentences.append(f"{text[0].upper()}{text[1:]}.")
    if not found:
        return Explanation.of([], ["The model has no predictors, so there are no effects to explain."])
    return Explanation.of(sentences, list(_notes(subject)))


def _spelled(subject: Subject, effect: Effect, values: list[float]) -> list[str]:
    """An estimate and its limits. Ratios as near 1 as 0.9999 are hard to read, so they become percentages."""
    if subject.ratio and effect.changes and all(abs(value) < _SLIGHT for value in values):
        return [f"{text}%" for text in rounding.estimates([100 * math.expm1(value) for value in values])]
    return rounding.estimates(values, ratio=subject.ratio is not None)


def _sentence(subject: Subject, effect: Effect, quantity: str, value: float, point: str) -> str:
    changes, ratio = effect.changes, subject.ratio
    if not changes:
        estimate = "cannot be estimated" if math.isnan(value) else f"is estimated as {point}"
        return f"with every other term at zero, {quantity} {estimate}"
    if not math.isfinite(value):
        link = "association of" if len(changes) == 1 else "interaction between"
        subject_of = f"the {link} {joined(changes)} {'with' if len(changes) == 1 else 'in'} {quantity}"
        if math.isnan(value):
            return f"{subject_of} cannot be estimated from these rows, because of aliasing or separation"
        return f"{subject_of} is {'positive' if value > 0 else 'negative'}, but separation leaves it no finite estimate"
    signed = point if point.startswith("-") else f"+{point}"
    times = ratio and not point.endswith("%")
    if len(changes) == 1:
        size = f"{point} times" if times else f"a difference of {signed} in"
        return f"{changes[0]} is associated with {size} {quantity}"
    measure = f"the {'ratio' if ratio else 'difference'} in {quantity} that goes with {changes[0]}"
    if len(changes) > 2:
        measure = f"for {quantity}, the interaction between {joined(changes[:-1])}"
    verb = f"is multiplied by {point}" if times else f"changes by {signed}"
    return f"{measure} {verb} for {changes[-1].removeprefix('having ')}"


def _quantity(subject: Subject, names: Names, output: int) -> str:
    """What the coefficients add to, or as ratios multiply."""
    response, model, ratio = subject.estimate.design.response, subject.estimate.model, subject.ratio
    name = names.of(response.name)
    if model.nominal:
        return f"the odds of {name} = {response.levels[output + 1]} against {response.levels[0]}"
    if subject.tabulated:
        return "the expected count"
    what = subject.event(name) or (names.of(subject.logged) if subject.logged else name)
    if ratio is None:
        scale = "" if model.link.name == "identity" else f", on the {model.link.name} scale"
        return f"the {'probability' if response.event else 'mean'} of {what}{scale}"
    match subject.encoder.formula.offsets:
        case (Call("log", (Name(exposure),), ()),) if model.link.name == "log":
            return f"the {ratio.quantity} of {what} per unit of {names.of(exposure)}"
    return f"the {ratio.quantity} of {what}"


def _notes(subject: Subject) -> Iterator[str]:
    estimate = subject.estimate
    held = ", with the model's other variables held fixed" * (len(subject.encoder.inputs) > 1)
    yield f"These are associations in the rows used{held}. By themselves they do not show cause."
    if subject.encoder.offsets:
        yield "They do not count any change in the offset."
    if estimate.model.link.name in ("inverse", "inverse_squared"):
        yield "On this scale, a positive difference means a lower mean."
    if not subject.shrunk and not estimate.linear:
        yield "Intervals are Wald's."
    yield from subject.cautions()
