"""Save and restore what was asked for: the formula, the arguments and the model."""

from collections.abc import Mapping
from typing import Any

from linkfit.data.columns import label
from linkfit.fitting.spec import Mixing, ModelSpec, Sandwich
from linkfit.likelihoods.base import Likelihood
from linkfit.likelihoods.registry import LIKELIHOODS
from linkfit.matrices.request import ROLES, Arguments, PerRow, Unheld
from linkfit.penalties.elastic import ElasticPenalty
from linkfit.penalties.firth import Firth
from linkfit.penalties.quadratic import QuadraticPenalty

# A penalty that shrinks is restored with its path.
_PENALTIES = {None: None, Firth.name: Firth(), QuadraticPenalty.name: None, ElasticPenalty.name: None}
ARRAY = {"array": True}
"""Stands for a value for each row."""
ARRAY_ROLES = (*ROLES, "cluster", "strata")
"""The arguments that may be arrays, which a file does not hold."""


def array_roles(saved: Mapping[str, Any]) -> list[str]:
    """Which of a saved request's and model's arguments were arrays."""
    return [name for name in ARRAY_ROLES if saved.get(name) == ARRAY]


def _describe_argument(value: PerRow) -> object:
    return value if isinstance(value, str | None) else ARRAY


def _restore_argument(saved: Any) -> Any:
    return Unheld.ARRAY if saved == ARRAY else saved


def _describe_event(event: object) -> object:
    if isinstance(event, tuple):
        return [label(each) for each in event]
    return None if event is None else label(event)


def describe_arguments(arguments: Arguments) -> dict[str, Any]:
    """A request without its data."""
    return {
        "formula": arguments.formula,
        **{role: _describe_argument(getattr(arguments, role)) for role in ROLES},
        "event": _describe_event(arguments.event),
        "complete": arguments.complete,
        "coding": {name: (low, high) for name, low, high in arguments.coding},
    }


def restore_arguments(saved: Mapping[str, Any]) -> Arguments:
    """What `describe_arguments` described."""
    weights, freq, subset = (_restore_argument(saved[role]) for role in ROLES)
    event = tuple(saved["event"]) if isinstance(saved["event"], list) else saved["event"]
    coding = tuple((name, float(low), float(high)) for name, (low, high) in saved["coding"].items())
    return Arguments(saved["formula"], weights, freq, subset, event, tuple(saved["complete"]), coding)


def describe_likelihood(likelihood: Likelihood) -> dict[str, Any]:
    """A likelihood, which must be made of built-in parts."""
    return {"name": likelihood.name, **likelihood.describe()}


def restore_likelihood(saved: Mapping[str, Any]) -> Likelihood:
    """The likelihood, before it has seen a design."""
    return LIKELIHOODS[saved["name"]].restore(saved)


def describe_model(spec: ModelSpec) -> dict[str, Any]:
    """A model, with its penalty by name."""
    sandwich = spec.sandwich
    return {
        "likelihood": describe_likelihood(spec.likelihood),
        "penalty": spec.penalty and spec.penalty.name,
        "tabulated": spec.tabulated,
        "surveyed": spec.surveyed,
        "robust": sandwich and sandwich.kind,
        "implied": sandwich is not None and sandwich.implied,
        "cluster": sandwich and _describe_clusters(sandwich.clusters),
        "strata": sandwich and _describe_argument(sandwich.strata),
        "mixing": spec.mixing and spec.mixing._asdict(),
    }


def _describe_clusters(clusters: tuple[PerRow, ...]) -> object:
    """Several ways of clustering are always columns."""
    return clusters if len(clusters) > 1 else _describe_argument(next(iter(clusters), None))


def restore_model(saved: Mapping[str, Any], arrays: Mapping[str, PerRow]) -> ModelSpec:
    """The model, with any `arrays` that are given again for its clusters and strata."""
    likelihood = restore_likelihood(saved["likelihood"])
    sandwich = _restore_sandwich(saved, arrays)
    mixing = Mixing(**saved["mixing"]) if saved["mixing"] else None
    return ModelSpec(likelihood, _PENALTIES[saved["penalty"]], sandwich, saved["tabulated"], saved["surveyed"], mixing)


def _restore_sandwich(saved: Mapping[str, Any], arrays: Mapping[str, PerRow]) -> Sandwich | None:
    if not saved["robust"]:
        return None
    cluster, strata = (arrays.get(role, _restore_argument(saved[role])) for role in ("cluster", "strata"))
    ways = cluster if isinstance(cluster, list) else [cluster]
    clusters = tuple(way for way in ways if way is not None)
    return Sandwich(saved["robust"], clusters, strata, saved["implied"])
