"""The footnotes of a table. One that does not apply is empty."""

from collections.abc import Collection, Iterator

from linkfit.effects.integrated import group_notes
from linkfit.errors import listing
from linkfit.reporting.conditions import condition
from linkfit.reporting.curves import collapsed
from linkfit.reporting.intervals import method_name
from linkfit.reporting.labels import labelled_likelihood
from linkfit.reporting.quantities import quantity
from linkfit.reporting.remarks import cautions, degrees, left_out, units
from linkfit.reporting.subject import Subject
from linkfit.reporting.surfaces import surface_products
from linkfit.reporting.terms import Group, Names, function_of, is_curve

_CONTRASTS = {
    "sum": "sum-to-zero contrasts: each estimate compares a level with the average over all levels",
    "helmert": "Helmert contrasts: the estimate for the kth level is its difference from the average of those "
    "before it, divided by k",
    "poly": "polynomial contrasts: the estimates are linear (.L), quadratic (.Q) and higher trends over its levels",
}
_MOST_CONDITIONS = 8


def sample(subject: Subject, labels: dict[str, str], *, counts: bool = False) -> str:
    """The kind of model, its event and its rows."""
    facts = dict(subject.facts)
    names = Names(subject.encoder, labels)
    if "Event" in facts:
        facts["Event"] = subject.event(names)
    if "Rows" in facts:
        count, missing, columns = facts["Rows"].partition(" for missing ")
        facts["Rows"] = count + missing + names.relabelled(columns)
    if subject.estimate.mixed and "Groups" in facts:
        facts["Groups"] = names.relabelled(facts["Groups"])
        # The note on the intervals names their degrees of freedom.
        facts["Method"] = facts["Method"].replace(", with Satterthwaite's degrees of freedom", "")
    stated = ("Event", "Rows", "Table", "Subset", "Weights", *(("Groups", "Method") if subject.estimate.mixed else ()))
    shown = [f"{name}: {facts[name]}." for name in stated if name in facts]
    spec, design = subject.estimate.spec, subject.estimate.design
    if counts and spec.surveyed:
        shown.append("Counts are of the rows sampled, without their weights.")
    elif counts and subject.kind == "proportion" and design.moments.weight != design.nobs:
        shown.append("N counts trials, with any weights.")
    title = subject.title.replace(
        subject.estimate.likelihood.title, labelled_likelihood(subject.estimate, names.labels).title
    )
    return " ".join([f"{title}.", *shown])


def abbreviations(subjects: Collection[Subject], *, exponentiate: bool, interval: bool) -> str:
    """What the headings stand for."""
    ratios = (each.ratio for each in subjects if each.heading(exponentiate) != "Beta" and len(each.parts) == 1)
    words = [*dict.fromkeys(f"{ratio.short} = {ratio.name}" for ratio in ratios if ratio)]
    words += ["pp = percentage points"] * any(each.in_points for each in subjects)
    words += ["CI = confidence interval"] * interval
    return f"{', '.join(words)}." if words else ""


def methods(subject: Subject, interval: str | None, test: str | None) -> str:
    """How the intervals and p-values were found."""
    if test is None:
        return ""
    spec = subject.estimate.spec
    if method_name(subject, "wald") == "t":
        source = degrees(subject).removeprefix(", ") or "from the t distribution"
        return f"{'Intervals and p-values' if interval else 'P-values'} are {source}."
    tests = "penalized likelihood-ratio" if spec.penalty else "likelihood-ratio"
    text = f"{tests if test == 'lrt' else 'Wald'} p-values"
    if interval:
        text = f"{method_name(subject, interval)} intervals; {text}"
    if spec.sandwich:
        text += degrees(subject)
    elif subject.estimate.likelihood.dispersion is None:
        text += ", with the dispersion estimated"
    elif subject.estimate.likelihood.shape_estimated and not subject.estimate.mixed:
        text += ", with theta held at its estimate"
    return f"{text[0].upper()}{text[1:]}."


def term_tests(subject: Subject, test: str | None) -> str:
    """How whole terms were tested."""
    scope = ", over all outcomes," if subject.estimate.likelihood.responses > 1 else ""
    return f"Term p-value: {test} of the whole term{scope} after all terms that do not contain it." if test else ""


def curves(subject: Subject, labels: dict[str, str], test: str | None) -> str:
    """Why some terms have one line and no estimate, and how they were tested."""
    found = [
        group.label
        for part in subject.parts
        for names in [Names(part.encoder, labels)]
        for group in names.groups(part.terms, intercept=False)
        if collapsed(names, group).lines[0].curve
    ]
    if not found:
        return ""
    note = f"A curve has no single estimate: {listing(dict.fromkeys(found))}."
    scope = ", for all outcomes," if test == "lrt" and subject.estimate.likelihood.responses > 1 else ""
    return f"{note} Its p-value is a joint test that its coefficients{scope} are all zero." if test else note


def about_part(part: Subject, names: Names, notes: Iterator[str]) -> Iterator[str]:
    """Some notes, each after the heading of its part if the model has several."""
    opening = f"{part.wording(part.outputs[0], names).heading}: " if len(part.parts) > 1 else ""
    return (opening + note for note in notes)


def reading(subject: Subject, labels: dict[str, str], *, intercept: bool, exponentiate: bool) -> Iterator[str]:
    """Whatever keeps an estimate from meaning what it seems to."""
    if subject.ratio is None and subject.estimate.likelihood.link.name != "identity":
        whose = "Estimates" if len(subject.parts) == 1 else "The first part's estimates"
        yield f"{whose} are differences in {quantity(subject, Names(subject.encoder, labels))}."
    yield from labelled_likelihood(subject.estimate, labels).scale_notes
    yield from group_notes(subject.estimate)
    for part in subject.parts:
        names = Names(part.encoder, labels)
        yield from about_part(part, names, _of_terms(part, names, intercept, exponentiate))
    if subject.estimate.aliased:
        yield "An aliased column is constant or a combination of earlier ones, whose estimates include its effect."
    yield from left_out(subject)
    yield from units(subject, Names(subject.encoder, labels))
    yield from cautions(subject)


def _of_terms(subject: Subject, names: Names, intercept: bool, exponentiate: bool) -> Iterator[str]:
    encoder = subject.encoder
    groups = subject.groups(names, intercept=intercept)
    if subject.tabulated and exponentiate and any(len(term) == 2 for term in encoder.formula.terms):
        yield "The ratio of a two-way interaction is an odds ratio."
    yield from interaction_notes(subject, names, groups)
    yield from _surface(subject)
    yield from _shrunken_levels(subject, groups)
    for at in subject.variables:
        variable = encoder.variables[at]
        if variable.levels and variable.contrast in _CONTRASTS:
            yield f"{names.variable(at)} has {_CONTRASTS[variable.contrast]}."
        elif len(variable.columns) > 1 and function_of(encoder, at) == "poly" and not is_curve(variable):
            yield f"The estimates for {names.variable(at)} describe one curve together, and mean little singly."
    yield from _baselines(subject, groups, exponentiate=exponentiate)


def _shrunken_levels(subject: Subject, groups: list[Group]) -> Iterator[str]:
    """A level at zero looks like the reference, but it has a coefficient, which other rows could move."""
    factors = [group for group in groups if any(line.column is None for line in group.lines)]
    merged = [
        f"{group.label} = {line.label}"
        for group in factors
        for line in group.lines
        if line.column is not None and not subject.kept[line.column]
    ]
    if merged:
        yield f"The penalty shrinks the difference from the reference level to zero for {listing(merged)}."


def _baselines(subject: Subject, groups: list[Group], *, exponentiate: bool) -> Iterator[str]:
    """Which estimates are levels, and not comparisons."""
    encoder = subject.encoder
    if subject.estimate.index.absorbs_intercept:
        free = (group.label for group in groups if group.term is None)
        yield from (f"{label} are no comparisons, and their intervals are Wald's." for label in free)
        return
    if encoder.formula.intercept:
        rescaled = exponentiate or subject.in_points
        baselines = [group.label for group in groups if group.term is None and rescaled and not group.apart]
    else:
        yield "Rows are compared within their strata." if encoder.formula.strata else "The model has no intercept."
        baselines = [group.label for group in groups if group.term is not None and all(encoder.terms[group.term].full)]
    if baselines:
        what = f"the {subject.ratio.quantity}" if exponentiate and subject.ratio else "the linear predictor"
        what = "the risk in percent" if subject.in_points else what
        yield f"For {listing(baselines)}, an estimate is {what} itself where all else is zero, not a comparison."


def interaction_notes(subject: Subject, names: Names, groups: list[Group]) -> Iterator[str]:
    """Where those of some groups' estimates hold whose terms lie within an interaction."""
    terms = {number: set(names.encoder.formula.terms[number]) for number in subject.terms}
    higher = [term for term in terms.values() if len(term) > 1]
    conditional = []
    for group in groups:
        own = set() if group.term is None else terms[group.term]
        if own and (partners := {at for term in higher if own < term for at in term - own}):
            conditional.append((group.label, sorted(partners)))
    if conditional:
        clauses = [
            f"{label} {condition(names, subject.estimate, each)}" for label, each in conditional[:_MOST_CONDITIONS]
        ]
        clauses += ["and likewise for the others"] if len(conditional) > _MOST_CONDITIONS else []
        yield f"Terms within an interaction are conditional on it: {'; '.join(clauses)}."


def _surface(subject: Subject) -> Iterator[str]:
    encoder = subject.encoder
    products = [each for found in surface_products(subject).values() for each in found]
    curved = any(function_of(encoder, at) in ("TWI", "PQ") for at in range(len(encoder.variables)))
    if subject.mixture:
        yield "The components of a mixture sum to a constant, so no estimate is the effect of changing one alone."
    elif curved or any(len(each) > 1 for each in products):
        yield f"First-order estimates are slopes where every factor is 0{' in coded units' if subject.coding else ''}."
