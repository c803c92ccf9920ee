"""Checks of a model's random terms: too few groups, more variances than the data bear, and a missing slope."""

from collections.abc import Iterator, Sequence

import numpy as np

from linkfit.data.columns import is_numeric
from linkfit.diagnostics.finding import spell_p
from linkfit.diagnostics.verdict import LEVEL, Irrelevant, Remedy, Skipped, Verdict, affordable, update
from linkfit.fitting.estimate import Estimate
from linkfit.fitting.mixed.estimate import MixedEstimate
from linkfit.formula.calls import bind
from linkfit.formula.encoder import Variable
from linkfit.formula.evaluate import constant_arguments
from linkfit.formula.random import RandomFactor
from linkfit.formula.syntax import Call, Chain, Name, Node, spell, title
from linkfit.formula.terms import grouping_parts, is_smooth
from linkfit.inference.distributions import chi_square_tail
from linkfit.inference.study import Study
from linkfit.matrices.layout import read_variable

FEW_GROUPS = 5
_MOST_SLOPES = 8
_SPANNING = ("ns", "bs", "poly", "factor", "as.factor", "ordered")
# About what a fit with random effects costs, in ordinary ones.
REFIT_COST = 20


def mixed_of(estimate: Estimate) -> MixedEstimate:
    """The estimate, unless an earlier remedy has left it no random effects."""
    if not estimate.mixed:
        raise Irrelevant
    return estimate.mixed


def terms_of(estimate: Estimate, factor: RandomFactor) -> list[Chain]:
    """The random terms of one factor."""
    terms = estimate.design.encoder.formula.random
    firsts = {title(term.operands[1]): term for term in terms}
    parts = set(map(spell, grouping_parts(firsts[factor.name].operands[1])))
    return [term for term in terms if set(map(spell, grouping_parts(term.operands[1]))) == parts]


def replacing(estimate: Estimate, terms: Sequence[Chain], new: str = "") -> Remedy:
    """The remedy of another term in place of some random ones."""
    gone = "".join(f" - ({spell(term.operands[0])} {term.operators[0]} {spell(term.operands[1])})" for term in terms)
    return update(estimate, f". ~ .{gone}" + (f" + {new}" if new else ""))


def few_groups(estimate: Estimate, _: Study) -> Verdict:
    """Whether some variance rests on a handful of groups."""
    factor = min(mixed_of(estimate).factors, key=lambda each: len(each.levels))
    if len(factor.levels) >= FEW_GROUPS:
        return Verdict()
    message = (
        f"{factor.name} has only {len(factor.levels)} groups, which say little of a variance, so the errors of "
        "whatever differs between them are unreliable."
    )
    terms = terms_of(estimate, factor)
    if factor.columns == ("(Intercept)",) and isinstance(group := terms[0].operands[1], Name):
        remedy = replacing(estimate, terms, f"factor({spell(group)})")
        if remedy.sound(estimate):
            return Verdict(message=f"{message} Fixed effects of the groups need no variance.", remedy=remedy)
    return Verdict(message=f"{message} See how little is known of it.", step="{fit}.variances()")


def singular(estimate: Estimate, _: Study) -> Verdict:
    """Whether a covariance is on its edge, and the first simpler term that is not."""
    mixed = mixed_of(estimate)
    factor = next((each for each, found in zip(mixed.factors, mixed.groups, strict=True) if found.singular), None)
    if factor is None:
        return Verdict()
    message = f"The fit is singular: for {factor.name}, a variance is 0 or a correlation is 1 or -1."
    terms = terms_of(estimate, factor)
    for simpler in _simpler(factor, terms):
        remedy = replacing(estimate, terms, simpler)
        if (after := remedy.estimate) and not _is_singular(after, factor.name):
            advice = (
                "The estimates stand, but the data support only a simpler model. Keep a term that the design asks for."
            )
            return Verdict(message=f"{message} {advice}", remedy=remedy)
    return Verdict(message=message, step="{fit}.variances()")


def _simpler(factor: RandomFactor, terms: Sequence[Chain]) -> Iterator[str]:
    varying, group = map(spell, terms[0].operands)
    if len(factor.columns) > 1:
        yield from [f"({varying} || {group})"] if factor.correlated == (True,) else []
        yield f"(1 | {group})"
    yield ""


def _is_singular(estimate: Estimate, name: str) -> bool:
    pairs = zip(estimate.mixed.factors, estimate.mixed.groups, strict=True) if estimate.mixed else ()
    return any(found.singular for factor, found in pairs if factor.name == name)


def missing_slope(estimate: Estimate, _: Study) -> Verdict:
    """Whether an effect differs between groups. Without a term for that, its standard error is too small."""
    mixed = mixed_of(estimate)
    if not (mixed.data.sample.in_memory and affordable(mixed, REFIT_COST)):
        raise Skipped("the data are too large to try each")
    if not (options := list(_slopes(mixed))):
        raise Irrelevant
    if len(options) > _MOST_SLOPES or not affordable(mixed, REFIT_COST * len(options)):
        raise Skipped("there are too many to try")
    tried = []
    for factor, name, remedy in options:
        if after := remedy.estimate:
            # A slope takes Laplace's approximation, and under REML the same fixed effects compare.
            gain = max(mixed.by_laplace.solution.deviance - after.solution.deviance, 0.0)
            df = len(factor.columns)
            tried.append(((chi_square_tail(gain, df) + chi_square_tail(gain, df + 1)) / 2, factor.name, name, remedy))
    if not tried:
        raise Skipped("the groups are too small to fit one")
    least, group, name, remedy = min(tried, key=lambda each: each[0])
    if (p_value := min(least * len(tried), 1.0)) >= LEVEL:
        return Verdict(p_value)
    message = (
        f"The effect of {name} differs between the groups of {group} ({spell_p(p_value)}), so its error is too small."
    )
    return Verdict(p_value, message, remedy)


def _slopes(estimate: MixedEstimate) -> Iterator[tuple[RandomFactor, str, Remedy]]:
    """Each main effect that varies within the groups of a factor, with the model that lets its slope differ."""
    table = estimate.data.sample.table
    lines = {variable.name: (variable, written) for variable, written in (*_lines(estimate), *_margins(estimate))}
    for factor in estimate.factors:
        if factor.correlated != (True,) or len(factor.levels) < FEW_GROUPS:
            continue
        (term,), codes = terms_of(estimate, factor), factor.groups(table).codes
        present = {each.name for each in factor.encoders[0].variables}
        for variable, written in (each for name, each in lines.items() if name not in present):
            values = np.ravel(read_variable(variable, table))
            one = np.empty(len(factor.levels))
            one[codes] = values
            if (one[codes] != values).any():
                varying, group = map(spell, term.operands)
                yield factor, variable.name, replacing(estimate, [term], f"({varying} + {spell(written)} | {group})")


def _lines(estimate: MixedEstimate) -> Iterator[tuple[Variable, Node]]:
    """The main effects of one column, and the number inside each curve or factor that includes its straight line."""
    encoder = estimate.design.encoder
    for term in (term for term in encoder.terms if len(term.variables) == 1):
        written = encoder.formula.variables[term.variables[0]]
        if len(term.columns) == 1:
            yield encoder.variables[term.variables[0]], written
        elif isinstance(written, Call) and written.function in _SPANNING:
            x = bind(written)["x"]
            if isinstance(x, Name) and is_numeric(estimate.data.sample.example[x.name]):
                yield Variable(x, title(x), columns=(title(x),)), x


def _margins(estimate: MixedEstimate) -> Iterator[tuple[Variable, Node]]:
    """The columns in which a smooth includes a straight line, whether for all rows or for each level."""
    encoder = estimate.design.encoder
    for term in encoder.terms:
        at, *others = sorted(term.variables, key=lambda each: bool(encoder.variables[each].levels))
        written, frozen = encoder.formula.variables[at], encoder.variables[at].expression
        if is_smooth(written) and is_smooth(frozen) and all(encoder.variables[each].levels for each in others):
            for x, read, basis in zip(*map(_inside, (written, frozen)), constant_arguments(frozen)["bs"], strict=True):
                if basis == "cr":
                    yield Variable(read, title(x), columns=(title(x),)), x


def _inside(smooth: Call) -> Sequence[Node]:
    x = bind(smooth)["x"]
    return x.arguments if isinstance(x, Call) and x.function == "cbind" else (x,)
