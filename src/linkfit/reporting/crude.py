"""The unadjusted estimates beside a fit's own: each from a model of its variable alone, on the same encoded rows."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace

from linkfit.arrays import Ints
from linkfit.errors import LinkfitError, listing
from linkfit.formula.encoder import Encoder
from linkfit.formula.terms import within
from linkfit.inference.comparison import columns_of
from linkfit.reporting import footnotes
from linkfit.reporting.inputs import inputs_of
from linkfit.reporting.remarks import cautions, degrees
from linkfit.reporting.subject import Subject
from linkfit.reporting.table import Results
from linkfit.reporting.terms import SURFACE_GROUPS, Names, function_of

Alone = Callable[[Ints, list[int]], Results]
"""Gives the results of a model of some columns, of which only those at some places are wanted."""


@dataclass(frozen=True)
class Crude:
    """For each of a model's columns the results that hold its crude estimate, and the footnotes on those."""

    by_column: Mapping[int, Results]
    notes: list[str]


def crude_results(adjusted: Results, alone: Alone, labels: Mapping[str, str]) -> Crude:
    """Fit each term by itself, with only the terms without which it would mean something else."""
    subject = adjusted.subject
    _require_separable(subject)
    encoder = subject.estimate.design.encoder
    shown: dict[tuple[int, ...], list[int]] = {}
    for number, model in enumerate(_models(encoder)):
        shown.setdefault(model, []).append(number)
    called = _term_names(subject, labels)
    by_column: dict[int, Results] = {}
    differences: dict[str, list[str]] = {}
    for model, terms in shown.items():
        name = listing(called[number] for number in terms)
        own = columns_of(encoder, terms)[int(encoder.formula.intercept) :]
        try:
            found = alone(columns_of(encoder, model), subject.estimate.index.places(own).tolist())
        except LinkfitError as error:
            raise type(error)(f"There is no crude estimate for {name}. {error}") from None
        by_column |= dict.fromkeys(own.tolist(), found)
        for note in _differences(found, adjusted):
            differences.setdefault(note, []).append(name)
    remarks = (f"Crude {listing(names)}: {note}" for note, names in differences.items())
    return Crude(by_column, [*_method_notes(subject, shown, called), *remarks])


def refitted(adjusted: Results, columns: Ints, places: list[int]) -> Results:
    """The `Alone` of one fit. It has the fit's kind of interval, and its likelihood-ratio tests if it has those."""
    subject, style = adjusted.subject, adjusted.style
    estimate = subject.estimate.refit(columns=columns, hold_shape=False)
    alike = replace(
        style, interval=adjusted.interval or style.interval, test="lrt" if adjusted.test == "lrt" else style.test
    )
    return Results.of(replace(subject, estimate=estimate), alike, places)


def _term_names(subject: Subject, labels: Mapping[str, str]) -> list[str]:
    """Each term as the table calls it, marked with its part."""
    return [
        within(part.part, group.label)
        for part in subject.parts
        for group in Names(part.encoder, labels).groups(part.terms, intercept=False)
        if group.term is not None
    ]


def _models(encoder: Encoder) -> Iterator[tuple[int, ...]]:
    """For each term, the terms of its crude model: those made of its variables, or of others of the same columns."""
    reads = [inputs_of(encoder, at) for at in range(len(encoder.variables))]
    sources = [{reads[at] for at in term} for term in encoder.formula.terms]
    for own in sources:
        yield tuple(number for number, other in enumerate(sources) if other <= own)


def _require_separable(subject: Subject) -> None:
    """Refuse a model whose terms would not keep their meaning apart from the others."""
    estimate = subject.estimate
    encoder = estimate.design.encoder
    if estimate.spec.penalty and subject.shrunk:
        raise LinkfitError(
            f"{estimate.spec.penalty.label} estimates are shrunk together, so crude ones do not compare with them. "
            "Leave out crude=, or fit without the penalty."
        )
    if subject.tabulated:
        raise LinkfitError(
            "A log-linear model has no response, so no crude estimates. Leave out crude=, or use lk.glm with freq=."
        )
    if subject.surface or any(function_of(encoder, at) in SURFACE_GROUPS for at in range(len(encoder.variables))):
        raise LinkfitError("A response surface's terms describe it together, so none is crude. Leave out crude=.")
    if not subject.has_rows:
        raise LinkfitError("Crude estimates need the rows, which this fit does not hold. Use lk.load(path, data=...).")
    if not (all(encoder.formula.intercepts.values()) or encoder.formula.strata):
        raise LinkfitError("A crude estimate needs an intercept beside it. Fit with one, or leave out crude=.")
    present = {frozenset(term) for term in [(), *encoder.formula.terms]}
    for label, term in zip(encoder.formula.term_labels, encoder.terms, strict=True):
        coded = zip(term.variables, term.full, strict=True)
        contrasted = (at for at, full in coded if encoder.variables[at].levels and not full)
        if any(frozenset(term.variables) - {at} not in present for at in contrasted):
            raise LinkfitError(
                f"{label} lacks a term within it, so it has no crude estimate. Write it with '*', or leave out crude=."
            )


def _method_notes(subject: Subject, shown: Mapping[tuple[int, ...], list[int]], called: list[str]) -> Iterator[str]:
    estimate = subject.estimate
    formula = estimate.design.encoder.formula
    note = "Crude: each variable alone, fitted in the same way to the same rows"
    if estimate.likelihood.shape_estimated:
        note += ", with the family's shape estimated anew"
    if degrees(subject):
        note += ", on its own degrees of freedom"
    yield f"{note}. Adjusted: all variables together."
    if formula.parts:
        yield "In a crude model, a part that lacks the variable is constant."
    together = [" + ".join(called[at] for at in terms) for terms in shown.values() if len(terms) > 1]
    if together:
        yield f"Terms of one variable share a crude model: {listing(together)}."
    if any(len(model) > len(terms) for model, terms in shown.items()):
        yield (
            "An interaction's crude model also has the terms within it. Their own crude estimates are without the "
            "interaction, so only their adjusted ones are conditional."
        )


def _differences(crude: Results, adjusted: Results) -> Iterator[str]:
    """What the footnotes on the adjusted estimates leave unsaid of a crude one."""
    if adjusted.test and (crude.interval, crude.test) != (adjusted.interval, adjusted.test):
        yield from filter(None, [footnotes.methods(crude.subject, crude.interval, crude.test)])
    said = set(cautions(adjusted.subject))
    yield from (caution for caution in cautions(crude.subject) if caution not in said)
