"""Work out what `update` is to fit."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from linkfit.data.open import open_data
from linkfit.data.source import Source
from linkfit.errors import FormulaError, LinkfitError, check_choice, listing
from linkfit.fitting.choice import PART_ARGUMENTS, with_family, with_mixing
from linkfit.fitting.estimate import Estimate
from linkfit.fitting.spec import Mixing, ModelSpec
from linkfit.formula.parser import parse_formula
from linkfit.formula.terms import within
from linkfit.formula.update import updated
from linkfit.matrices.request import ROLES, Arguments, Request, Unheld, per_row

GLM_ARGUMENTS = ("family", "link", "firth", "event", *PART_ARGUMENTS)


def revised(estimate: Estimate, formula: str | None, changes: Mapping[str, Any], own: Sequence[str]) -> Request:
    """The request with another formula, data or rows. `own` names the further arguments of this kind of fit."""
    for name in changes:
        check_choice("argument", name, ["data", *ROLES, *own])
    if "data" not in changes:
        return with_roles(replace(estimate.data.request, formula=_changed_formula(estimate, formula)), changes)
    text = _changed_formula(estimate, formula)
    sandwich = estimate.spec.sandwich
    if sandwich and not all(isinstance(marks, str) for _, marks in sandwich.groupings):
        raise LinkfitError("The clusters were an array for the old rows. Update the plain fit, then call robust().")
    source = open_data(changes["data"], [name.name for name in parse_formula(text).names])
    return on_new_data(estimate.design.arguments._replace(formula=text, complete=()), source, changes)


def revised_glm(estimate: Estimate, formula: str | None, changes: Mapping[str, Any]) -> tuple[Request, ModelSpec]:
    """The request and the model of `lm` or `glm`, with some of their arguments changed."""
    request = revised(estimate, formula, changes, (*GLM_ARGUMENTS, *Mixing._fields))
    return with_family(request, with_mixing(estimate.spec, changes), changes)


def on_new_data(arguments: Arguments, source: Source, changes: Mapping[str, Any]) -> Request:
    """The request for other data, with any new weights, frequencies and subset."""
    if stale := [role for role in ROLES if role not in changes and getattr(arguments, role) is Unheld.ARRAY]:
        raise LinkfitError(f"{stale[0]}= was an array for the old rows. Give it again with the new data.")
    return with_roles(arguments.on(source), changes)


def with_roles(request: Request, changes: Mapping[str, Any]) -> Request:
    """The request with any new weights, frequencies and subset."""
    rows: dict[str, Any] = {role: per_row(role, changes[role], request.source) for role in ROLES if role in changes}
    return replace(request, **rows)


def _changed_formula(estimate: Estimate, formula: str | None) -> str:
    encoder = estimate.design.encoder
    if formula is None:
        return str(encoder.formula)
    new = updated(encoder, formula)
    # A part that the new formula does not mention stays as it was.
    kept = [
        within(name, encoder.part(name).formula.right)
        for name, _ in encoder.formula.parts
        if name not in new.intercepts
    ]
    text = " + ".join([str(new), *kept])
    if text == str(encoder.formula) and "-" in formula and formula.rpartition("~")[2].lstrip().startswith((".", "-")):
        terms = listing(encoder.formula.term_labels) or "none"
        raise FormulaError(f"{formula!r} removes nothing. The model's terms: {terms}.")
    return text
