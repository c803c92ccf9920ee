"""The search for an interaction that the model lacks."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations

import numpy as np

from linkfit.diagnostics import probes, spread
from linkfit.diagnostics.finding import spell_p
from linkfit.diagnostics.suitability import MANY_LEVELS
from linkfit.diagnostics.symptoms import evidence, improvement, level_of
from linkfit.diagnostics.verdict import (
    LEVEL,
    Irrelevant,
    Remedy,
    Skipped,
    Verdict,
    affordable,
    columns_read,
    spelled,
    update,
    with_shape_held,
)
from linkfit.fitting.estimate import Estimate
from linkfit.fitting.spec import Sandwich
from linkfit.formula.syntax import Call, spell
from linkfit.formula.update import find_term
from linkfit.inference import selection
from linkfit.inference.comparison import df_between, wald_beyond
from linkfit.inference.study import Study

_MOST_CANDIDATES = 60


def missing_term(estimate: Estimate, study: Study) -> Verdict:
    """Search the interactions that could be added for one that accounts for some other sign of trouble."""
    candidates = list(_interactions(estimate, study))
    if not candidates:
        raise Irrelevant
    if len(candidates) > _MOST_CANDIDATES or not affordable(estimate, len(candidates)):
        raise Skipped("there are too many to try, so use add1() on the likely ones")
    tests = estimate.remembered("interactions", lambda: selection.add1(with_shape_held(estimate), candidates, None))
    tests = tests.dropna(subset="p_value")
    if study.outcome != "table" and estimate.df_residual >= spread.FEW_DF:
        # A coefficient for each of many rows explains nothing: that is dispersion.
        tests = tests[tests["df"] < estimate.df_residual]
    if tests.empty:
        raise Skipped("the rows are too few to test any")
    # Far out, the p-values are all zero.
    terms = [str(term) for term in tests.sort_values(["p_value", "aic"]).index]
    remedy = update(estimate, f". ~ . + {terms[0]}")
    if remedy.estimate is None:
        return Verdict()
    level = max(level_of(study), 2 * LEVEL)
    least = float(tests["p_value"].min()) * len(terms)
    p_value = max(least, _confirmed(estimate, remedy.estimate, study) * len(terms))
    if least < level <= p_value and len(terms) > 1:
        p_value = max(least, min(p_value, 2 * _confirmed_beside_the_others(estimate, terms, study) * len(terms)))
    if not p_value < level:
        return Verdict(p_value)
    return _named(estimate, study, terms[0], remedy, p_value)


def _named(estimate: Estimate, study: Study, term: str, remedy: Remedy, p_value: float) -> Verdict:
    """What to say of a term that the data call for."""
    assert remedy.estimate is not None
    table = study.outcome == "table"
    saturated = not remedy.estimate.df_residual
    if units := _units_with_slopes(remedy.estimate, term):
        remark = (
            f"The slopes differ between the levels of {units} ({term}, {spell_p(p_value)}), so the model gives their "
            f"average. Errors that are clustered by {units} allow for that."
        )
        return Verdict(remark=remark)
    what = "variables are associated" if table else "effects depend on each other"
    message = f"Missing term: {term}, as these {what} ({evidence(estimate, p_value)})."
    # An empty margin is usual in a table, and its cells are simply fitted as zero.
    if not (table or remedy.sound(estimate)):
        if saturated:
            return Verdict()
        return Verdict(p_value, f"{message} The rows cannot estimate all of it, so merge rare levels before adding it.")
    if not estimate.spec.tabulated and (saturated or table):
        message += " If each row is a unit with variation of its own, that looks the same: then use with_dispersion()."
    return Verdict(p_value, message, remedy)


def _units_with_slopes(larger: Estimate, term: str) -> str | None:
    """The factor, if a term gives a slope to each of many levels. In a panel that would replace the effect sought."""
    encoder = larger.design.encoder
    if (place := find_term(encoder, term)) is None:
        return None
    variables = [encoder.variables[at] for at in encoder.terms[place].variables]
    if all(variable.levels for variable in variables):
        return None
    return next((variable.name for variable in variables if len(variable.levels or ()) >= MANY_LEVELS), None)


def _interactions(estimate: Estimate, study: Study) -> Iterator[str]:
    """The terms that the model lacks although it has all within them, of variables that share no column."""
    formula = estimate.design.encoder.formula
    functions = [node.function if isinstance(node, Call) else "" for node in formula.variables]
    if len(study.factors) > 1 and "TWI" not in functions and all(len(term) == 1 for term in formula.terms):
        yield f"TWI({spelled(study.factors)})"
    terms = {frozenset(term) for term in formula.terms}
    mains = [
        at for at in range(len(formula.variables)) if frozenset([at]) in terms and functions[at] not in ("TWI", "PQ")
    ]
    for wider in dict.fromkeys(frozenset([*term, at]) for term in formula.terms for at in mains):
        nodes = [formula.variables[at] for at in sorted(wider)]
        apart = all(columns_read(one).isdisjoint(columns_read(other)) for one, other in combinations(nodes, 2))
        if wider not in terms and apart and wider <= set(mains) and all(wider - {at} in terms for at in wider):
            yield ":".join(map(spell, nodes))


def _confirmed(estimate: Estimate, larger: Estimate, study: Study) -> float:
    """The p-value of a larger model by tests that extra or unequal variance does not mislead."""
    if study.robust or study.single_events or study.outcome == "table":
        return 0.0
    p_value = improvement(estimate, larger)
    if larger.df_residual < probes.ENOUGH_FOR_SANDWICH:
        return p_value
    robust = larger.respecified(replace(larger.spec, sandwich=Sandwich("HC3")))
    shared = np.flatnonzero(np.isin(larger.design.encoder.column_names, estimate.design.encoder.column_names))
    return float(np.fmax(p_value, wald_beyond(robust, shared, df_between(estimate, larger)).p_value))


def _confirmed_beside_the_others(estimate: Estimate, terms: list[str], study: Study) -> float:
    """The same for the first of some terms once the rest are in, as a second missing term passes for extra variance."""
    if not affordable(estimate, len(terms) ** 2):
        return 1.0
    rest, whole = (update(estimate, f". ~ . + {' + '.join(part)}").estimate for part in (terms[1:], terms))
    if rest is None or whole is None or not whole.df_residual or whole.solution.rank == rest.solution.rank:
        return 1.0
    return _confirmed(rest, whole, study)
