"""Save and restore what was asked for: the formula, the arguments and the model."""

from collections.abc import Mapping
from typing import Any

from linkfit.data.columns import label
from linkfit.data.source import Source
from linkfit.errors import LinkfitError
from linkfit.families import FAMILIES, LINKS, Family, NegativeBinomial, Tweedie, get_family, get_link
from linkfit.families.builtin import MULTINOMIAL, base_family, quasi
from linkfit.fitting.spec import ModelSpec, Sandwich
from linkfit.matrices.request import ROLES, PerRow, Request

ARRAY = {"array": True}
"""Stands for an argument that had a value for each row."""
ARRAY_ROLES = (*ROLES, "cluster", "strata")
"""The arguments that may be arrays, which a file does not hold."""


def array_roles(saved: Mapping[str, Any]) -> list[str]:
    """Which of a saved request's and model's arguments were arrays."""
    return [name for name in ARRAY_ROLES if saved.get(name) == ARRAY]


def _argument(value: PerRow) -> object:
    return value if isinstance(value, str | None) else ARRAY


def describe_request(request: Request) -> dict[str, Any]:
    """A request without its data."""
    return {
        "formula": request.formula,
        **{role: _argument(getattr(request, role)) for role in ROLES},
        "event": None if request.event is None else label(request.event),
        "complete": request.complete,
        "coding": {name: (low, high) for name, low, high in request.coding},
    }


def restore_request(saved: Mapping[str, Any], source: Source, arrays: Mapping[str, PerRow]) -> Request:
    """The request on a source, with `arrays` for the arguments that were arrays."""
    weights, freq, subset = (arrays[role] if saved[role] == ARRAY else saved[role] for role in ROLES)
    coding = tuple((name, float(low), float(high)) for name, (low, high) in saved["coding"].items())
    return Request(saved["formula"], source, weights, freq, subset, saved["event"], tuple(saved["complete"]), coding)


def describe_model(model: ModelSpec) -> dict[str, Any]:
    """A model, which must be made of built-in parts."""
    family, sandwich = model.family, model.sandwich
    base = base_family(family)
    known = isinstance(base, NegativeBinomial | Tweedie) or base in (MULTINOMIAL, FAMILIES.get(base.name))
    if not known or model.link != LINKS.get(model.link.name):
        raise LinkfitError(
            "A family or link of your own is code, which a saved fit cannot hold. Use pickle for this fit."
        )
    return {
        "family": base.name,
        "theta": getattr(base, "theta", None),
        "power": getattr(base, "power", None),
        "dispersion": family.dispersion,
        "link": model.link.name,
        "firth": model.firth,
        "tabulated": model.tabulated,
        "surveyed": model.surveyed,
        "robust": sandwich and sandwich.kind,
        "implied": sandwich is not None and sandwich.implied,
        "cluster": sandwich and _describe_clusters(sandwich.clusters),
        "strata": sandwich and _argument(sandwich.strata),
    }


def _describe_clusters(clusters: tuple[PerRow, ...]) -> object:
    """Several ways of clustering are always columns."""
    return clusters if len(clusters) > 1 else _argument(next(iter(clusters), None))


def restore_model(saved: Mapping[str, Any], arrays: Mapping[str, PerRow]) -> ModelSpec:
    """The model, with `arrays` for clusters and strata that were arrays."""
    family, tabulated = quasi(_base_family(saved), saved["dispersion"]), saved["tabulated"]
    return ModelSpec(
        family, get_link(saved["link"]), saved["firth"], _restore_sandwich(saved, arrays), tabulated, saved["surveyed"]
    )


def _restore_sandwich(saved: Mapping[str, Any], arrays: Mapping[str, PerRow]) -> Sandwich | None:
    if not saved["robust"]:
        return None
    cluster, strata = (arrays[role] if saved[role] == ARRAY else saved[role] for role in ("cluster", "strata"))
    ways = cluster if isinstance(cluster, list) else [cluster]
    clusters = tuple(way for way in ways if way is not None)
    return Sandwich(saved["robust"], clusters, strata, saved["implied"])


def _base_family(saved: Mapping[str, Any]) -> Family:
    match saved["family"]:
        case "negbin":
            return NegativeBinomial(None if saved["theta"] is None else float(saved["theta"]))
        case "tweedie":
            return Tweedie(saved["power"])
        case "multinomial":
            return MULTINOMIAL
    return get_family(saved["family"])
