"""Checks of a model in parts. Each fits the model that would mend a fault, and tests that by the likelihood ratio."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from linkfit.arrays import Floats
from linkfit.diagnostics.finding import spell_p
from linkfit.diagnostics.quantiles import block_residuals, chances_beyond
from linkfit.diagnostics.verdict import LEVEL, Irrelevant, Remedy, Skipped, Verdict, affordable, robust, update
from linkfit.errors import listing
from linkfit.fitting.estimate import Estimate
from linkfit.formula.syntax import Name, spell
from linkfit.formula.terms import MEAN, within
from linkfit.inference.distributions import chi_square_tail
from linkfit.inference.lineage import likelihood_ratio, parameter_count
from linkfit.inference.study import Study
from linkfit.linalg.rows import Block

# With fewer rows for each parameter, likelihood-ratio tests of a dispersion reject too often.
_ROWS_PER_PARAMETER = 10
# A fit in parts takes about the time of so many of one part.
_COST = 4
_MOST_NAMED = 5


class _Trial(NamedTuple):
    p_value: float
    remedy: Remedy


def _require_room(estimate: Estimate, fits: int) -> None:
    if estimate.spec.sandwich:
        raise Skipped("robust errors allow no likelihood-ratio test")
    if estimate.design.nobs < _ROWS_PER_PARAMETER * estimate.solution.rank:
        raise Skipped("there are too few rows for each parameter")
    if fits > 1 and not affordable(estimate, fits * _COST):
        raise Skipped("that would take too many fits of a model of this size")


def _extended(estimate: Estimate, remedy: Remedy) -> _Trial:
    _require_room(estimate, 1)
    if remedy.estimate is None:
        raise Skipped("the larger model could not be fitted")
    return _Trial(likelihood_ratio(estimate, remedy.estimate).p_value, remedy)


def overdispersion(estimate: Estimate, study: Study) -> Verdict:
    """Whether the Poisson counts of a model with a zero part vary too much."""
    if estimate.likelihood.response_type.name != "poisson":
        raise Irrelevant
    p_value, remedy = _extended(estimate, update(estimate, family="negbin"))
    if not p_value < LEVEL:
        return Verdict(p_value)
    message = (
        f"Overdispersion: even apart from the zeros, the counts vary more than the poisson family allows "
        f"({spell_p(p_value)}), so its standard errors are too small."
    )
    return Verdict(p_value, message, remedy)


def underdispersion(estimate: Estimate, study: Study) -> Verdict:
    """Whether counts vary less than their family can, by the mean square of the quantile residuals."""
    if estimate.likelihood.response_type.kind == "continuous":
        raise Irrelevant
    _require_room(estimate, 1)
    squares = estimate.rows.sum(lambda block: float(np.square(block_residuals(estimate, "quantile", 0, block)).sum()))
    df = estimate.design.size - estimate.solution.rank
    if df < _ROWS_PER_PARAMETER or not (p_value := 1 - chi_square_tail(squares, df)) < LEVEL or squares > 0.9 * df:
        return Verdict()
    message = (
        f"Underdispersion: the counts vary less than the family allows (variance of the quantile residuals "
        f"{squares / df:.2f}, {spell_p(p_value)}), so its standard errors are too large."
    )
    return Verdict(p_value, message, robust(estimate))


def excess_zeros(estimate: Estimate, study: Study) -> Verdict:
    """Whether counts without a zero part need one."""
    if estimate.likelihood.response_type.kind != "count" or "zero" in estimate.design.encoder.formula.intercepts:
        raise Irrelevant
    p_value, remedy = _extended(estimate, update(estimate, zero="~ 1"))
    if not p_value < LEVEL:
        return Verdict(p_value)
    message = (
        f"Excess zeros: there are more than the family allows ({spell_p(p_value)}), so its probabilities are wrong."
    )
    return Verdict(p_value, message, remedy)


def _best_addition(estimate: Estimate, additions: Mapping[str, Remedy]) -> tuple[str, _Trial]:
    """The change that helps most, with its p-value allowing for all that were tried."""
    if not additions:
        raise Irrelevant
    _require_room(estimate, len(additions))
    p_values = {}
    for name, remedy in additions.items():
        if (larger := remedy.estimate) and (df := parameter_count(larger) - parameter_count(estimate)):
            gain = estimate.solution.deviance - larger.solution.deviance
            # Bartlett's kind of correction, for the bias of a dispersion that is estimated by maximum likelihood.
            gain *= larger.df_residual / larger.design.nobs
            p_values[name] = chi_square_tail(max(gain, 0.0), df) if np.isfinite(larger.loglik) else 1.0
    if not p_values:
        raise Skipped("no larger model could be fitted")
    name = min(p_values, key=p_values.__getitem__)
    return name, _Trial(min(p_values[name] * len(additions), 1.0), additions[name])


def curvature(estimate: Estimate, study: Study) -> Verdict:
    """Whether a number that enters the mean or the zero part as a straight line needs a curve."""
    encoder = estimate.design.encoder
    additions = {}
    for part in (name for name in encoder.formula.intercepts if name != "dispersion"):
        own = encoder.part(part)
        for node, variable in zip(own.formula.variables, own.variables, strict=True):
            others = [each for each in own.formula.variables if each is not node]
            if isinstance(node, Name) and not variable.levels and not any(node.name in spell(each) for each in others):
                term = within(part, f"I({spell(node)}^2)")
                additions[f"{node.name}{' in the zero part' * bool(part)}"] = update(estimate, f". ~ . + {term}")
    name, (p_value, remedy) = _best_addition(estimate, additions)
    if not p_value < LEVEL:
        return Verdict(p_value)
    return Verdict(p_value, f"Curvature: the effect of {name} is not a straight line ({spell_p(p_value)}).", remedy)


def _missing_terms(part: str, subject: str) -> Callable[[Estimate, Study], Verdict]:
    def look(estimate: Estimate, study: Study) -> Verdict:
        formula = estimate.design.encoder.formula
        if all(each.part != part for each in estimate.likelihood.predictors):
            raise Irrelevant
        mean = formula.part(MEAN)
        present = formula.part(part).term_labels if part in formula.intercepts else ()
        terms = [
            mean.written(term)
            for term, label in zip(mean.terms, mean.term_labels, strict=True)
            if len(term) == 1 and label not in present
        ]
        if part in formula.intercepts:
            additions = {term: update(estimate, f". ~ . + {within(part, term)}") for term in terms}
        else:
            additions = {term: update(estimate, dispersion=f"~ {term}") for term in terms}
        name, (p_value, remedy) = _best_addition(estimate, additions)
        if not p_value < LEVEL:
            return Verdict(p_value)
        message = f"Missing term: {subject} changes with {name} ({spell_p(p_value)}), which the {part} part lacks."
        return Verdict(p_value, message, remedy)

    return look


def outliers(estimate: Estimate, study: Study) -> Verdict:
    """Whether some rows are further from the fit than its distribution allows."""
    least = LEVEL / (2 * estimate.design.nobs)

    def far(block: Block) -> list[str]:
        at_least, above = chances_beyond(estimate, block)
        chances: Floats = np.minimum(at_least, 1 - above)
        return [str(label) for label in block.labels[chances < least]]

    if estimate.spec.surveyed:
        raise Irrelevant
    if not (rows := [label for labels in estimate.rows.each(far) for label in labels]):
        return Verdict()
    named = f"rows {listing(rows, _MOST_NAMED)} are" if len(rows) > 1 else f"row {rows[0]} is"
    message = (
        f"Outliers: {named} further from the fit than chance allows. Check for errors in the data, and see whether "
        "the conclusions rest on that."
    )
    return Verdict(message=message, step='{fit}.plot("qq")')


CHECKS: dict[str, Callable[[Estimate, Study], Verdict]] = {
    "overdispersion": overdispersion,
    "excess zeros": excess_zeros,
    "curvature": curvature,
    "missing zero term": _missing_terms("zero", "the chance of a zero"),
    "unequal dispersion": _missing_terms("dispersion", "the dispersion"),
    "outliers": outliers,
    "underdispersion": underdispersion,
}
