"""Average effects in sentences, where the coefficients do not already give them."""

import math
from collections.abc import Iterator

from linkfit.effects import scale
from linkfit.effects.curve import has_link
from linkfit.effects.marginal import SLOPE, marginal
from linkfit.effects.selection import kept_predictors, kept_terms
from linkfit.effects.terms import columns_read
from linkfit.effects.variables import is_number, levels_of, readers
from linkfit.errors import LinkfitError, collecting
from linkfit.formula.derivative import jumps, reads
from linkfit.formula.encoder import CodedTerm
from linkfit.render import rounding
from linkfit.reporting.intervals import IntervalEstimate
from linkfit.reporting.labels import labelled_likelihood
from linkfit.reporting.ordering import in_natural_order
from linkfit.reporting.subject import Subject
from linkfit.reporting.terms import Names, joined

_MOST_LEVELS = 8
_ROUNDING = 1e-9


def average_sentences(subject: Subject, names: Names, level: float, *, intervals: bool) -> Iterator[str]:
    """A sentence for each slope and each level whose average effect is finite."""
    estimate = subject.estimate
    # An edge of one part leaves the overall mean an ordinary one.
    separated = estimate.solution.limit and not estimate.likelihood.distributional
    if not subject.has_rows or subject.tabulated or subject.surface or separated or estimate.stratified:
        return
    terms = list(kept_terms(estimate).values())
    wanted = [name for name in kept_predictors(estimate) if _needs_average(subject, terms, name)]
    try:
        with collecting():
            result = in_natural_order(marginal(estimate, wanted, "difference", None, None, level))
    except LinkfitError:
        # There is no such variable, or they have too many effects. The sentences on the coefficients stand alone.
        return
    outcomes = labelled_likelihood(subject.estimate, names.labels).outcomes
    event = subject.event(names)
    if subject.ratio and subject.ratio.quantity == "probability" and subject.kind == "count":
        # Poisson's risk ratios are of a probability, and so are these.
        event = f"{names.of(estimate.design.response.name)} = 1"
    quantity = scale.quantity(estimate, rate=scale.is_rate(estimate, ()), name=names.of, event=event)
    points = quantity.startswith("probability")
    quantity += " in a typical group" * is_of_typical_group(subject)
    unit = " percentage points" if points else ""
    numbers = result[["estimate", "lower", "upper"]].to_numpy() * (100 if points else 1)
    largest = result["estimate"].abs().groupby(level=0).max()
    count = max(len(outcomes), 1)
    for at in range(0, len(result), count):
        rows = numbers[at : at + count].tolist()
        if not all(math.isfinite(row[0]) for row in rows):
            continue
        # A level that the penalty has merged with the reference differs from it by rounding at most.
        if subject.selects and all(abs(row[0]) <= _ROUNDING * largest[result.index[at][0]] for row in rows):
            continue
        found = [IntervalEstimate(*row) if intervals else IntervalEstimate(row[0]) for row in rows]
        # The unit is said once.
        sizes = [_size(each, "" if place else unit, level) for place, each in enumerate(found)]
        if outcomes:
            sizes = [f"{size} for {outcome}" for size, outcome in zip(sizes, outcomes, strict=True)]
        yield f"{_change(subject, names, *result.index[at][:2])}, the {quantity} differs by {joined(sizes)}."


def is_of_typical_group(subject: Subject) -> bool:
    """Whether the averages differ from the population's, as under a link they do where groups have random effects."""
    return bool((mixed := subject.estimate.mixed) and not mixed.linear)


def _needs_average(subject: Subject, terms: list[CodedTerm], name: str) -> bool:
    """Under the identity link, a coefficient is the average effect of a variable that has one term to itself."""
    estimate = subject.estimate
    own = readers(estimate, name)
    if any(len(variable.levels) > _MOST_LEVELS for variable in own):
        return False
    if not is_number(estimate, name) and _has_merged_levels(subject, name):
        return False
    if is_number(estimate, name) and any(jumps(node, name) for node in subject.estimate.design.encoder.expressions):
        return False
    if not has_link(estimate.likelihood, "identity"):
        return True
    variables = estimate.design.encoder.variables
    reading = (term for term in terms if any(reads(variables[at].expression, name) for at in term.variables))
    return len({at for term in reading for at in term.variables}) > 1 or len(own[0].columns) > 1


def _has_merged_levels(subject: Subject, name: str) -> bool:
    """Between levels that the formula merges, an effect of zero is an assumption and no finding."""
    own = readers(subject.estimate, name)
    alone = all(columns_read([each.expression]) == [name] for each in own)
    return alone and len(levels_of(subject.estimate, name).spread) > max(len(each.levels) for each in own)


def _change(subject: Subject, names: Names, variable: str, contrast: str) -> str:
    called = names.of(variable)
    if contrast == SLOPE:
        return f"Per {'day' if variable in subject.estimate.design.times else 'unit'} of {called}"
    for at, factor in enumerate(subject.estimate.design.encoder.variables):
        if factor.levels and columns_read([factor.expression]) == [variable]:
            first, *others = names.levels(at)
            for level, other in zip(factor.levels[1:], others, strict=True):
                if contrast == f"{level} vs {factor.levels[0]}":
                    return f"For {names.variable(at)} = {other} rather than {first}"
    values = (names.level(variable, value) for value in contrast.split(" vs ", 1))
    return f"For {called} = {' rather than '.join(values)}"


def _size(found: IntervalEstimate, unit: str, level: float) -> str:
    point, *ends = found.spelled(ratio=False)
    signed = point if point.startswith("-") or not point.strip("0.") else f"+{point}"
    return f"{signed}{unit}" + (f" ({rounding.percent(level)} CI {ends[0]} to {ends[1]})" if ends else "")
