"""The check for curvature beside random effects. One refit gives every numeric predictor a curve."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from linkfit.arrays import Floats, Ints
from linkfit.diagnostics import curves
from linkfit.diagnostics.conditional import pearson_ratio
from linkfit.diagnostics.finding import spell_p
from linkfit.diagnostics.random_terms import mixed_of
from linkfit.diagnostics.verdict import (
    LEVEL,
    USUAL_LEVEL,
    Irrelevant,
    Remedy,
    Skipped,
    Verdict,
    affordable,
    columns_read,
    update,
)
from linkfit.fitting.estimate import Estimate
from linkfit.fitting.mixed.estimate import MixedEstimate
from linkfit.formula.syntax import Name, Node, spell
from linkfit.formula.terms import is_smooth
from linkfit.formula.update import find_term
from linkfit.inference.distributions import f_tail
from linkfit.inference.forms import evaluate_forms, unit_weights, wald
from linkfit.inference.study import Study
from linkfit.matrices.layout import read_variable

# A cubic takes one more of the groups' degrees of freedom, which fewer values than this cannot spare.
_VALUES_FOR_CUBIC = 10
_MOST_REFITS = 4


class _Straight(NamedTuple):
    """A numeric main effect of one column, as it is named and written, with its distinct values."""

    name: str
    written: Node
    values: Floats

    @property
    def degree(self) -> int:
        """That of the polynomial that is tried."""
        return 3 if len(self.values) >= _VALUES_FOR_CUBIC else 2


def curvature(estimate: Estimate, _: Study) -> Verdict:
    """Whether the effect of some predictor bends."""
    mixed = mixed_of(estimate)
    p_values = bends(mixed)
    least = min(p_values.values())
    if least >= LEVEL:
        return Verdict(min(least, 1.0))
    bent = [each for each in _straight(mixed) if p_values.get(each.name, 1.0) < LEVEL]
    message = curves.bend_message([each.name for each in bent], spell_p(least))
    if remedy := _logs(mixed, bent) or _splines(mixed, bent):
        return Verdict(least, message, remedy)
    return Verdict(least, f"{message} The rows cannot estimate a curve.", step='{fit}.plot("residuals")')


def bends(estimate: MixedEstimate) -> dict[str, float]:
    """The p-value of a curve in each predictor that can have one, adjusted for their number."""
    return estimate.remembered("bends within groups", lambda: _bends(estimate))


def _bends(estimate: MixedEstimate) -> dict[str, float]:
    if not (estimate.data.sample.in_memory and affordable(estimate, _MOST_REFITS)):
        raise Skipped("the data are too large to try each")
    if not (terms := {each.name: f"poly({spell(each.written)}, {each.degree})" for each in _straight(estimate)}):
        raise Irrelevant
    if not (p_values := _added(estimate, terms)):
        raise Skipped("the rows cannot estimate a curve in each predictor")
    return {name: p_value * len(p_values) for name, p_value in p_values.items()}


def _straight(estimate: MixedEstimate) -> Iterator[_Straight]:
    """Those with over two values. Of several that read the same columns only the first, and none beside a smooth."""
    encoder = estimate.design.encoder
    nodes = encoder.formula.variables
    smoothed = {name for node in nodes if is_smooth(node) for name in columns_read(node)}
    seen = []
    for at in (term.variables[0] for term in encoder.terms if len(term.variables) == len(term.columns) == 1):
        variable, reads = encoder.variables[at], columns_read(nodes[at])
        if variable.levels or reads & smoothed or reads in seen:
            continue
        if len(values := np.unique(read_variable(variable, estimate.data.sample.table))) > 2:
            seen.append(reads)
            yield _Straight(variable.name, nodes[at], values)


def _added(estimate: MixedEstimate, terms: Mapping[str, str]) -> dict[str, float]:
    """Add some terms at once, and test what each has that the model had not. One that has no test is left out."""
    larger = update(estimate, f". ~ . + {' + '.join(terms.values())}").estimate
    if not larger:
        return {}
    trial = mixed_of(larger)
    encoder = trial.design.encoder
    shares = [
        (len(each.levels), _shares_between(trial, each.groups(trial.data.sample.table).codes)) for each in trial.factors
    ]
    p_values = {}
    for name, text in terms.items():
        if (at := find_term(encoder, text)) is not None:
            columns = np.intersect1d(encoder.terms[at].columns, trial.solution.columns).astype(np.intp)
            p_values[name] = _p_value(trial, columns, shares) if len(columns) else np.nan
    return {name: p_value for name, p_value in p_values.items() if np.isfinite(p_value)}


def _shares_between(estimate: MixedEstimate, codes: Ints) -> Floats:
    """For each column, the share of variance between groups: the least that a variable of its term has."""
    encoder, table = estimate.design.encoder, estimate.data.sample.table

    def share(values: Floats) -> float:
        centred = values - values.mean()
        return float((np.square(np.bincount(codes, centred)) / np.bincount(codes)).sum() / (centred @ centred or 1.0))

    own = [max(map(share, np.atleast_2d(read_variable(each, table)))) for each in encoder.variables]
    shares = np.ones(encoder.width)
    for term in encoder.terms:
        shares[term.columns] = min(own[at] for at in term.variables)
    return shares


def _p_value(estimate: MixedEstimate, columns: Ints, shares: Sequence[tuple[int, Floats]]) -> float:
    """Wald's F, with no more degrees of freedom than the groups leave to what differs between them.

    Satterthwaite's are those of the rows once a variance is estimated as 0, and a GLM's are infinite.
    """
    test = wald(estimate, "", evaluate_forms(estimate, unit_weights(estimate, columns)))
    if np.isnan(test.p_value):
        return np.nan
    statistic = test.statistic if estimate.linear else test.statistic / test.df / max(pearson_ratio(estimate), 1.0)
    most = test.df_residual or estimate.df_residual
    p_values = []
    for count, between in shares:
        share, used = between[columns].max(), np.square(between[estimate.solution.columns]).sum()
        if share * used > count - 0.5:
            return np.nan
        # Maximum likelihood makes the groups' variance too small by the share of them that the columns use up.
        shrunk = 1.0 if estimate.reml else 1 - share * used / count
        df = min(most, max(count - used, 1.0) / max(share**2, 1e-12))
        p_values.append(f_tail(statistic * shrunk, test.df, df))
    return float(np.max(p_values))


def _logs(estimate: MixedEstimate, bent: Sequence[_Straight]) -> Remedy | None:
    """The logs of the predictors, if nothing then bends. A random slope needs its fixed one to stay."""
    sloped = {name for each in estimate.factors for encoder in each.encoders for name in encoder.inputs}
    readers = estimate.design.encoder.readers
    if not all(
        isinstance(x := each.written, Name)
        and each.values[0] > 0
        and x.name not in sloped
        and len(readers[x.name]) == 1
        for each in bent
    ):
        return None
    remedy = _curved(estimate, {each.name: "log({})" for each in bent})
    try:
        return (
            remedy
            if remedy and remedy.estimate and min(bends(mixed_of(remedy.estimate)).values()) >= USUAL_LEVEL
            else None
        )
    except Skipped:
        return None


def _splines(estimate: MixedEstimate, bent: Sequence[_Straight]) -> Remedy | None:
    """A spline in each, with more knots where they add to it. Tied values can leave room for a polynomial only."""
    forms = {each.name: f"ns({{}}, df = {each.degree})" for each in bent}
    if not ((remedy := _curved(estimate, forms)) and remedy.estimate):
        return _curved(estimate, {each.name: f"poly({{}}, {each.degree})" for each in bent})
    richer = {each.name: f"ns({spell(each.written)}, df = 6)" for each in bent if each.degree == 3}
    gains = _added(mixed_of(remedy.estimate), richer) if richer else {}
    wavy = {name: "ns({}, df = 6)" for name, p_value in gains.items() if p_value < LEVEL}
    return (wavy and _curved(estimate, forms | wavy)) or remedy


def _curved(estimate: MixedEstimate, forms: dict[str, str]) -> Remedy | None:
    remedy = update(estimate, curves.with_curves(estimate, forms))
    return remedy if remedy.sound(estimate) else None
