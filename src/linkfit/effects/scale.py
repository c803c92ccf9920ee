"""The scale of a result: a rate or a mean, and of the response or of a function of it."""

import math
from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

import numpy as np

from linkfit.arrays import Floats
from linkfit.effects.terms import columns_read, predictors
from linkfit.fitting.estimate import Estimate
from linkfit.formula.syntax import Call, Chain, Constant, Name, title

_LOG_UNITS = {"log": 1.0, "log1p": 1.0, "log2": math.log(2), "log10": math.log(10)}


class BackTransform(NamedTuple):
    """What undoes a transform of the response, its derivative, and what a mean is called after it."""

    function: Callable[[Floats], Floats]
    derivative: Callable[[Floats], Floats]
    quantity: str


def is_rate(estimate: Estimate, chosen: Collection[str]) -> bool:
    """Under a log link the offsets are the log of an exposure, unless the user has chosen a value for one."""
    encoder = estimate.design.encoder
    exposures = set(columns_read(encoder.offsets)) - set(predictors(encoder))
    return bool(encoder.offsets) and estimate.likelihood.scales_with_exposure and exposures.isdisjoint(chosen)


def exposure(estimate: Estimate) -> str:
    """What a rate is per."""
    match offsets := estimate.design.encoder.formula.offsets:
        case (Call("log", (node,), ()),):
            return title(node)
    return f"exp({' + '.join(map(title, offsets))})"


def quantity(estimate: Estimate, *, rate: bool, name: Callable[[str], str] = str, event: str = "") -> str:
    """What the model's mean is, as in "probability of low = 1". `name` labels a column, and `event` the event."""
    response = estimate.design.response
    called = name(response.name)
    if estimate.likelihood.outcomes:
        return f"probability of each outcome of {called}"
    if estimate.spec.tabulated:
        return "expected count"
    event = event or response.event or ""
    if rate:
        return f"rate of {event or called} per unit of {name(exposure(estimate))}"
    return f"probability of {event}" if event else f"mean of {called}"


def is_transformed(estimate: Estimate) -> bool:
    """Whether the response is a logarithm or a root of anything, or any function of one column."""
    node = estimate.design.response.expression
    continuous = estimate.likelihood.response_type.kind == "continuous"
    curved = isinstance(node, Call) and node.function in (*_LOG_UNITS, "sqrt")
    return continuous and (curved or (not isinstance(node, Name) and len(columns_read([node])) == 1))


def inverse_transform(estimate: Estimate) -> BackTransform | None:
    """The way back from a logarithm or a square root of a column, to which a number may have been added."""
    match estimate.design.response.expression:
        case Call(function, (Name(name),), ()):
            added = 0.0
        case Call(function, (Chain(("+",), (Name(name), Constant(float(number)))),), ()):
            added = number
        case _:
            return None
    if not is_transformed(estimate):
        return None
    added += function == "log1p"
    geometric = not added and estimate.linear and function != "sqrt"
    called = f"{'geometric' if geometric else 'back-transformed'} mean of {name}"
    if function == "sqrt":
        return BackTransform(lambda z: np.maximum(z, 0) ** 2 - added, lambda z: 2 * np.maximum(z, 0), called)
    if unit := _LOG_UNITS.get(function):
        return BackTransform(lambda z: np.exp(unit * z) - added, lambda z: unit * np.exp(unit * z), called)
    return None


def written_scale_notes(estimate: Estimate) -> Iterator[str]:
    """A reminder that a result is on the scale of a transformed response."""
    if is_transformed(estimate):
        response = estimate.design.response
        first, *others = columns_read([response.expression])
        yield f"These are on the scale of {response.name}" + ("." if others else f", not of {first}.")
