"""Turn the arguments of `glm` into a request and a model."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NoReturn

import numpy as np

from linkfit.errors import FormulaError, LinkfitError, listing
from linkfit.families import LINKS, Family, Link, NegativeBinomial, get_family, get_link
from linkfit.families.builtin import FAMILIES
from linkfit.fitting.spec import Mixing, ModelSpec
from linkfit.formula.parser import parse_formula
from linkfit.formula.syntax import Node, names_in, spell
from linkfit.formula.terms import MEAN, Formula, expand, within
from linkfit.formula.update import undotted
from linkfit.likelihoods.base import Likelihood
from linkfit.likelihoods.glm import as_glm
from linkfit.likelihoods.parts.families import PART_FAMILIES, PartFamily
from linkfit.likelihoods.parts.likelihood import Parts, Zeros
from linkfit.likelihoods.registry import for_family
from linkfit.matrices.request import Request, resolve_formula
from linkfit.penalties.firth import Firth

MOST_POINTS = 255
PART_ARGUMENTS = ("zero", "hurdle", "dispersion")
_ONLY_IN_PARTS = [name for name in PART_FAMILIES if name not in FAMILIES]
_GAUSSIAN = ModelSpec(for_family("gaussian"))
_INSTEAD = {
    "binomial": "For counts of successes that vary too much, use family='betabinomial', with no zero part",
    "poisson": "Use family='negbin'",
    "quasipoisson": "Use family='negbin'",
    "tweedie": "A Tweedie model has its own zeros. Otherwise use family='gamma' with hurdle=",
}


def choose_model(request: Request, **arguments: object) -> tuple[Request, ModelSpec]:
    """The request and the model of a new fit."""
    given = {name: value for name, value in arguments.items() if value is not None or name not in PART_ARGUMENTS}
    for name in PART_ARGUMENTS:
        part = "zero" if name == "hurdle" else name
        if name in given and part in resolve_formula(request).intercepts:
            raise FormulaError(f"The formula already has terms in {part}(). Take them out, and give them in {name}=.")
    return with_family(request, _GAUSSIAN, given)


def with_mixing(spec: ModelSpec, changes: Mapping[str, Any]) -> ModelSpec:
    """A model that may have random terms, with any new `reml` and `points`."""
    old = spec.mixing or Mixing()
    reml = changes.get("reml", old.reml)
    points = changes.get("points", old.points)
    if not isinstance(reml, bool | np.bool_):
        raise LinkfitError(f"reml= is True or False, not {reml!r:.40}.")
    if points is not None and (isinstance(points, bool) or np.ndim(points) or points not in range(1, MOST_POINTS + 1)):
        raise LinkfitError(f"points= is a whole number from 1 to {MOST_POINTS}, not {points!r:.40}.")
    return replace(spec, mixing=Mixing(bool(reml), points and int(points)))


def with_family(request: Request, spec: ModelSpec, changes: Mapping[str, Any]) -> tuple[Request, ModelSpec]:
    """A request and its model with any new `family`, `link`, `firth`, `event`, `zero`, `hurdle` and `dispersion`."""
    old = spec.likelihood
    family = changes["family"] if "family" in changes else _family_of(old)
    link = changes.get("link", None if "family" in changes else old.link)
    zeros = _zeros(old.zeros if isinstance(old, Parts) else None, changes)
    modelled = False
    # A plain fit is spared the parsing. Only dispersion() can be written in a formula without its argument.
    if isinstance(old, Parts) or changes.keys() & PART_ARGUMENTS or "dispersion" in request.formula:
        formula = _with_parts(resolve_formula(request), zeros, changes)
        parts = expand(formula).intercepts
        modelled = "dispersion" in parts
        request = replace(request, formula=formula) if len(parts) > 1 or isinstance(old, Parts) else request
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
    if given:
        return given[0]
    return None if old in changes else old


def _with_parts(formula: Formula, zeros: Zeros | None, changes: Mapping[str, Any]) -> str:
    """The formula with its parts as the arguments have them."""
    rights = {name: formula.part(name).right for name, _ in formula.parts[1:]}
    if zeros is None and changes.keys() & {"zero", "hurdle"}:
        rights.pop("zero", None)
    if changes.get("dispersion", "") is None:
        rights.pop("dispersion", None)
    for part, argument in (("zero", zeros), ("dispersion", "dispersion")):
        if argument and changes.get(argument) is not None:
            dot = formula.part(part if part in rights else MEAN)
            rights[part] = _written_out(parse_part(argument, changes[argument]), dot)
    return " + ".join([str(formula.part(MEAN)), *(within(name, right) for name, right in rights.items())])


def _written_out(right: Node, dot: Formula) -> str:
    """A part's right side as text. Only through a dot does it take anything from `dot`, such as a missing intercept."""
    if all(each.name != "." for each in names_in(right)):
        return spell(right)
    return undotted(right, replace(dot, offsets=(), random=(), strata=()))


def parse_part(argument: str, text: object) -> Node:
    """The right side that one of the `PART_ARGUMENTS` gives."""
    if not isinstance(text, str) or not text.strip():
        raise FormulaError(f"{argument}= takes a formula such as '~ x', or '~ 1' for a constant, not {text!r:.40}.")
    parsed = parse_formula(text if "~" in text else f"~ {text}")
    if parsed.left is not None:
        raise parsed.left.place.error(f"{argument}= takes only a right side, as in '~ x'. Remove this.")
    return parsed.right


def _likelihood(
    family: str | Family | PartFamily, link: str | Link | None, zeros: Zeros | None, *, modelled: bool
) -> Likelihood:
    """The likelihood of a family, with any model for its zeros, and with terms for its dispersion if `modelled`."""
    given = family.name if isinstance(family, PartFamily) else family
    if str(given).lower() in _ONLY_IN_PARTS:
        return _in_parts(PART_FAMILIES[str(given).lower()], link, zeros, None, modelled=modelled)
    known = get_family(given, _ONLY_IN_PARTS)
    if not (zeros or modelled):
        return for_family(known, link)
    if isinstance(known, NegativeBinomial):
        return _in_parts(PART_FAMILIES["negbin"], link, zeros, known.theta, modelled=modelled)
    if known.name not in PART_FAMILIES or known != FAMILIES[known.name]:
        _refuse(known.name, zeros or "dispersion")
    return _in_parts(PART_FAMILIES[known.name], link, zeros, None, modelled=modelled)


def _in_parts(
    family: PartFamily, link: str | Link | None, zeros: Zeros | None, theta: float | None, *, modelled: bool
) -> Parts:
    if modelled and theta is not None:
        raise LinkfitError("A fixed theta cannot have terms. Use family='negbin', or leave out dispersion=.")
    if modelled and not family.shape:
        _refuse(family.name, "dispersion")
    if zeros and zeros not in family.zeros:
        _refuse(family.name, zeros)
    function = get_link(link or family.links[0])
    if function not in [LINKS[each] for each in family.links]:
        raise LinkfitError(
            f"This {family.title} model has no {function.name} link. Use {listing(map(repr, family.links))}."
        )
    return Parts(family, function, zeros, theta)


def _refuse(family: str, argument: str) -> NoReturn:
    takers = [
        name
        for name, each in PART_FAMILIES.items()
        if argument in each.zeros or (argument == "dispersion" and each.shape)
    ]
    advice = _INSTEAD.get(family, "Use one of those")
    if argument == "zero" and family in ("gamma", "beta"):
        advice = "This family gives no zeros of its own, so use hurdle="
    raise LinkfitError(f"{argument}= is for the families {listing(takers)}, and not for this {family} one. {advice}.")
