"""The footnotes of a table. One that does not apply is empty."""

from collections.abc import Iterable, Iterator, Mapping

from linkfit.errors import listing
from linkfit.inference.coefficients import is_fitted
from linkfit.present.subject import Subject
from linkfit.present.terms import Group, Names, function_of

_CONTRASTS = {
    "sum": "sum-to-zero contrasts: each estimate compares a level with the average over all levels",
    "helmert": "Helmert contrasts: the estimate for the kth level is its difference from the average of those "
    "before it, divided by k",
    "poly": "polynomial contrasts: the estimates are linear (.L), quadratic (.Q) and higher trends over its levels",
}
_MOST_CONDITIONS = 8


def sample(subject: Subject, *, counts: bool = False) -> str:
    """The kind of model, its event and its rows."""
    facts = subject.facts
    shown = [f"{name}: {facts[name]}." for name in ("Event", "Rows", "Table", "Subset", "Weights") if name in facts]
    trials = counts and subject.estimate.model.family.response == "proportion"
    grouped = trials and subject.estimate.design.moments.weight != subject.estimate.design.nobs
    return " ".join([f"{subject.title}.", *shown, *["N counts trials, with any weights."] * grouped])


def abbreviations(subjects: Iterable[Subject], *, exponentiate: bool, interval: bool) -> str:
    """What the headings stand for."""
    ratios = (each.ratio for each in subjects if each.heading(exponentiate) != "Beta")
    words = [*dict.fromkeys(f"{ratio.short} = {ratio.name}" for ratio in ratios if ratio)]
    words += ["CI = confidence interval"] * interval
    return f"{', '.join(words)}." if words else ""


def methods(subject: Subject, used: Mapping[str, str | None]) -> str:
    """How the intervals and p-values were found."""
    if subject.shrunk:
        return ""
    estimate = subject.estimate
    if estimate.linear and not estimate.model.sandwich:
        return f"{'Intervals and p-values' if used['interval'] else 'P-values'} are from the t distribution."
    penalized = "penalized " * estimate.model.firth
    test = f"{penalized}likelihood-ratio" if used["test"] == "lrt" else "Wald"
    interval = f"{penalized}profile-likelihood" if used["interval"] == "profile" else "Wald"
    text = f"{interval} intervals; " * bool(used["interval"]) + f"{test} p-values"
    estimated = estimate.model.family.dispersion is None
    return text[0].upper() + text[1:] + ", with the dispersion estimated" * estimated + "."


def term_tests(subject: Subject, test: str | None) -> str:
    """How whole terms were tested."""
    scope = ", over all outcomes," * subject.estimate.model.nominal
    return f"Term p-value: {test} of the whole term{scope} after all terms that do not contain it." if test else ""


def reading(subject: Subject, names: Names, groups: list[Group], *, exponentiate: bool) -> Iterator[str]:
    """Whatever keeps an estimate from meaning what it seems to."""
    encoder = subject.encoder
    yield from _conditions(names, groups)
    for at, variable in enumerate(encoder.variables):
        if variable.levels and variable.contrast in _CONTRASTS:
            yield f"{names.variable(at)} has {_CONTRASTS[variable.contrast]}."
        elif len(variable.columns) > 1 and function_of(encoder, at) in ("poly", "ns", "bs"):
            yield f"The estimates for {names.variable(at)} describe one curve together, and mean little singly."
    if encoder.formula.intercept:
        baselines = [group.label for group in groups if group.term is None and exponentiate]
    else:
        yield "The model has no intercept."
        baselines = [group.label for group in groups if group.term is not None and all(encoder.terms[group.term].full)]
    if baselines:
        what = f"the {subject.ratio.quantity}" if exponentiate and subject.ratio else "the linear predictor"
        yield f"For {listing(baselines)}, an estimate is {what} itself where all else is zero, not a comparison."
    if not is_fitted(subject.estimate).all():
        yield "An aliased column is constant or a combination of earlier ones, so it has no estimate."
    yield from subject.units()
    yield from subject.cautions()


def _conditions(names: Names, groups: list[Group]) -> Iterator[str]:
    terms = [set(term) for term in names.encoder.formula.terms]
    higher = [term for term in terms if len(term) > 1]
    clauses = []
    for group in groups:
        own = set() if group.term is None else terms[group.term]
        if own and (partners := {at for term in higher if own < term for at in term - own}):
            clauses.append(f"{group.label} {names.condition(sorted(partners))}")
    if clauses:
        more = "; and likewise for the others" * (len(clauses) > _MOST_CONDITIONS)
        yield f"Terms within an interaction are conditional on it: {'; '.join(clauses[:_MOST_CONDITIONS])}{more}."
    if any(function_of(names.encoder, at) in ("TWI", "PQ") for at in range(len(names.encoder.variables))):
        yield "First-order estimates are slopes at the centre, where every factor is 0 in coded units."
