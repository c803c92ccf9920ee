"""Work out what `update` is to fit."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from linkfit.data.open import open_data
from linkfit.data.source import Source
from linkfit.errors import FormulaError, LinkfitError, check_choice, listing
from linkfit.fitting.estimate import Estimate
from linkfit.fitting.spec import ModelSpec
from linkfit.formula.parser import parse_formula
from linkfit.formula.update import updated
from linkfit.likelihoods.glm import as_glm
from linkfit.likelihoods.registry import for_family
from linkfit.matrices.request import ROLES, Arguments, Request, Unheld, per_row
from linkfit.penalties.firth import Firth

GLM_ARGUMENTS = ("family", "link", "firth", "event")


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
    text = str(updated(encoder, formula))
    if text == str(encoder.formula) and "-" in formula and formula.rpartition("~")[2].lstrip().startswith((".", "-")):
        terms = listing(encoder.formula.term_labels) or "none"
        raise FormulaError(f"{formula!r} removes nothing. The model's terms: {terms}.")
    return text


def with_family(request: Request, spec: ModelSpec, changes: Mapping[str, Any]) -> tuple[Request, ModelSpec]:
    """A GLM's request and model with any new `family`, `link`, `firth` and `event`."""
    old = as_glm(spec.likelihood)
    link = changes.get("link", None if "family" in changes else old.link)
    likelihood = for_family(changes.get("family", old.family), link)
    event = changes.get("event", request.event if likelihood.family.response == old.family.response else None)
    penalty = Firth.chosen(changes["firth"]) if "firth" in changes else spec.penalty
    return replace(request, event=event), replace(spec, likelihood=likelihood, penalty=penalty)
