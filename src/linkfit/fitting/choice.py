"""Turn the arguments of `glm` into a request and a model."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from linkfit.errors import FormulaError, LinkfitError, listing
from linkfit.families import LINKS, Family, Link, NegativeBinomial, get_family, get_link
from linkfit.families.builtin import FAMILIES
from linkfit.fitting.spec import ModelSpec
from linkfit.formula.parser import parse_formula
from linkfit.formula.syntax import Node
from linkfit.formula.terms import MEAN, Formula, expand, within
from linkfit.formula.update import undotted
from linkfit.likelihoods.base import Likelihood
from linkfit.likelihoods.glm import as_glm
from linkfit.likelihoods.parts.families import PART_FAMILIES, PartFamily
from linkfit.likelihoods.parts.likelihood import Parts, Zeros
from linkfit.likelihoods.registry import for_family
from linkfit.matrices.request import Request, resolve_formula
from linkfit.penalties.firth import Firth

PART_ARGUMENTS = ("zero", "hurdle", "dispersion")
_ONLY_IN_PARTS = [name for name in PART_FAMILIES if name not in FAMILIES]
_GAUSSIAN = ModelSpec(for_family("gaussian"))
_INSTEAD = {
    "binomial": "For counts of successes that vary too much, use family='betabinomial'",
    "quasipoisson": "Use family='negbin'",
    "tweedie": "A Tweedie model has its own zeros. Otherwise use family='gamma' with hurdle=",
}


def choose_model(request: Request, **arguments: object) -> tuple[Request, ModelSpec]:
    """The request and the model of a new fit."""
    return with_family(request, _GAUSSIAN, arguments)


def with_family(request: Request, spec: ModelSpec, changes: Mapping[str, Any]) -> tuple[Request, ModelSpec]:
    """A request and its model with any new `family`, `link`, `firth`, `event`, `zero`, `hurdle` and `dispersion`."""
    old = spec.likelihood
    family = changes["family"] if "family" in changes else _family_of(old)
    link = changes.get("link", None if "family" in changes else old.link)
    zeros = _zeros(old.zeros if isinstance(old, Parts) else None, changes)
    modelled = False
    if isinstance(old, Parts) or any(changes.get(name) is not None for name in PART_ARGUMENTS):
        formula = _with_parts(resolve_formula(request), zeros, changes)
        request = replace(request, formula=formula)
        modelled = "dispersion" in expand(formula).intercepts
    likelihood = _likelihood(family, link, zeros, modelled=modelled)
    event = changes.get("event", request.event if likelihood.response_type.kind == old.response_type.kind else None)
    penalty = Firth.chosen(changes["firth"]) if "firth" in changes else spec.penalty
    if penalty and likelihood.distributional:
        raise LinkfitError(f"{penalty.title} is not for the {likelihood.title.split(':')[0].lower()}. Leave it out.")
    return replace(request, event=event), replace(spec, likelihood=likelihood, penalty=penalty)


def _family_of(likelihood: Likelihood) -> str | Family:
    if not isinstance(likelihood, Parts):
        return as_glm(likelihood).family
    return NegativeBinomial(likelihood.theta) if likelihood.theta else likelihood.family.name


def _zeros(old: Zeros | None, changes: Mapping[str, Any]) -> Zeros | None:
    kinds: tuple[Zeros, ...] = ("zero", "hurdle")
    given = [kind for kind in kinds if changes.get(kind) is not None]
    if len(given) > 1:
        raise LinkfitError("zero= and hurdle= are two models for the same zeros. Give one, and compare their AIC.")
    return given[0] if given else None if old in changes else old


def _with_parts(formula: Formula, zeros: Zeros | None, changes: Mapping[str, Any]) -> str:
    """The formula with its parts as the arguments have them."""
    rights = {name: formula.part(name).right for name, _ in formula.parts[1:]}
    for part, argument in (("zero", zeros), ("dispersion", "dispersion")):
        if argument is None or (argument in changes and changes[argument] is None):
            rights.pop(part, None)
        elif argument in changes:
            dot = formula.part(part if part in rights else MEAN)
            rights[part] = undotted(parse_part(argument, changes[argument]), replace(dot, offsets=()))
    return " + ".join([str(formula.part(MEAN)), *(within(name, right) for name, right in rights.items())])


def parse_part(argument: str, text: object) -> Node:
    """The right side that one of the `PART_ARGUMENTS` gives."""
    if not isinstance(text, str) or not text.strip():
        raise FormulaError(f"{argument}= takes a formula such as '~ x', or '~ 1' for a constant, not {text!r:.40}.")
    parsed = parse_formula(text if "~" in text else f"~ {text}")
    if parsed.left is not None:
        raise parsed.left.place.error(f"{argument}= takes only a right side, as in '~ x'. Remove this.")
    return parsed.right


def _likelihood(
    family: str | Family | PartFamily, link: str | Link | None, zeros: Zeros | None = None, *, modelled: bool = False
) -> Likelihood:
    """The likelihood of a family, with any model for its zeros, and with terms for its dispersion if `modelled`."""
    name = family.name if isinstance(family, PartFamily) else str(family).lower()
    if name not in _ONLY_IN_PARTS:
        known = get_family(name if isinstance(family, PartFamily) else family, _ONLY_IN_PARTS)
        if not (zeros or modelled):
            return for_family(known, link)
        name = known.name if isinstance(known, NegativeBinomial) or known == FAMILIES.get(known.name) else ""
        family = known
    theta = family.theta if isinstance(family, NegativeBinomial) else None
    chosen = PART_FAMILIES.get(name)
    if modelled and not (chosen and chosen.shape and theta is None):
        _refuse(family, "dispersion", [name for name, each in PART_FAMILIES.items() if each.shape])
    if zeros and not (chosen and zeros in chosen.zeros):
        _refuse(family, zeros, [name for name, each in PART_FAMILIES.items() if zeros in each.zeros])
    assert chosen is not None
    function = get_link(link or chosen.links[0])
    if function not in [LINKS[each] for each in chosen.links]:
        raise LinkfitError(
            f"This {chosen.title} model has no {function.name} link. Use {listing(map(repr, chosen.links))}."
        )
    return Parts(chosen, function, zeros, theta)


def _refuse(family: str | Family | PartFamily, argument: str, families: list[str]) -> None:
    name = family if isinstance(family, str) else family.name
    advice = _INSTEAD.get(name.lower(), "Use one of those")
    if argument == "zero" and name.lower() in ("gamma", "beta"):
        advice = "This family gives no zeros of its own, so use hurdle="
    elif argument == "dispersion" and name in ("poisson", "negbin"):
        advice = "Use family='negbin' with theta estimated, or dispersion=None"
    raise LinkfitError(f"{argument}= is for the families {listing(families)}, and not for this {name} one. {advice}.")
