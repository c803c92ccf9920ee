"""A surface's single terms, and what the choice among them needs."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from linkfit.fitting.estimate import Estimate, fit_model
from linkfit.formula.products import in_single_terms
from linkfit.formula.syntax import Name, spell
from linkfit.formula.terms import Formula, expand
from linkfit.formula.update import term_keys
from linkfit.inference.candidates import read_scope
from linkfit.inference.stepwise import Scope, or_current
from linkfit.linalg.rows import Block
from linkfit.surface.factors import with_updated_codings
from linkfit.surface.surface import Surface


def single_terms(surface: Surface, *wider: Formula) -> Estimate:
    """The same fit with a term for each column of its groups, and with codings for the factors of `wider` formulas.

    A mixture's first-order terms stay together, as they hold its mean.
    """
    estimate = surface.estimate
    formula = estimate.design.encoder.formula
    request = estimate.data.request
    codings = {own[0]: own for own in request.coding} | {name: (name, *each) for name, each in surface.codings.items()}
    for each in wider:
        asked = replace(request, formula=f"{formula} + {each.right}")
        codings = {
            own[0]: own for own in with_updated_codings(asked, None, estimate.design.encoder, new_data=False).coding
        } | codings
    apart = _in_single_terms(formula, surface)
    if apart == formula and set(codings.values()) == set(request.coding):
        return estimate
    request = replace(
        request, formula=str(apart), coding=tuple(codings.values()), complete=estimate.data.sample.lacking
    )
    return fit_model(request, estimate.spec)


def single_scope(surface: Surface, scope: Scope) -> tuple[Estimate, Scope]:
    """The fit in single terms, and a scope of `step` in the same."""
    sides = scope if isinstance(scope, Mapping) else {"upper": or_current(scope)}
    read = {side: _in_single_terms(read_scope(surface.estimate, each), surface) for side, each in sides.items()}
    return single_terms(surface, *read.values()), {side: f"~ {each.right}" for side, each in read.items()}


def default_criterion(estimate: Estimate, scope: Scope, direction: str) -> str:
    """The AICc if the single terms that `step` may use could leave no residual, and otherwise the AIC.

    The AICc cannot start from under two residual degrees of freedom.
    """
    formula = estimate.design.encoder.formula
    upper = scope.get("upper") if isinstance(scope, Mapping) and direction != "backward" else None
    further = set(term_keys(read_scope(estimate, or_current(upper)))) - set(term_keys(formula))
    return "aicc" if 2 <= estimate.df_residual <= len(further) else "aic"


def _with_shares_together(formula: Formula, surface: Surface) -> Formula:
    """A mixture's formula with FO for its components' first-order terms, if it has each as a plain one."""
    if formula.intercept or not surface.mixture:
        return formula
    shares = np.compress(surface.explored.limits.rows.any(axis=0), surface.factors).tolist()
    plain = {
        node.name: term
        for term in formula.terms
        if len(term) == 1 and isinstance(node := formula.variables[term[0]], Name) and node.name in shares
    }
    if len(plain) < len(shares):
        return formula
    group = f"FO({', '.join(map(formula.written, plain.values()))})"
    rest = formula.with_terms(term for term in formula.terms if term not in plain.values())
    return expand(f"{spell(formula.response) if formula.response else ''} ~ {group} + {rest.right}")


def _in_single_terms(formula: Formula, surface: Surface) -> Formula:
    return _with_shares_together(in_single_terms(formula, whole=["FO"] * surface.mixture), surface)


def press(estimate: Estimate) -> float:
    """The sum of squared errors in predicting each run from the others. It is NaN if some run cannot be."""

    def compute() -> float:
        inverse = estimate.unscaled.form(estimate.rows.shape.lead)

        def of_block(block: Block) -> float:
            spare = 1 - block.x.quadratic(inverse) * block.prior()
            errors = (block.y - block.predictor(estimate.solution.coef)) / np.where(spare > 1e-9, spare, np.nan)
            return float(block.weighted(np.square(errors)).sum())

        return estimate.rows.sum(of_block)

    return estimate.remembered("press", compute)
