"""Where a coefficient applies when its variables also interact with others, in the units of the data."""

import math
from collections.abc import Iterable, Iterator
from contextlib import suppress

import numpy as np

from linkfit.arrays import Floats
from linkfit.errors import LinkfitError
from linkfit.fitting.estimate import Estimate
from linkfit.formula.encoder import Encoder
from linkfit.reporting.inputs import PROBES, columns_at, inputs_of, is_straight, spell_value
from linkfit.reporting.terms import Names, function_of, joined


def condition(names: Names, estimate: Estimate, partners: Iterable[int], known: Iterable[str] = ()) -> str:
    """Where the columns of some variables all add nothing, after any known clauses."""
    encoder = names.encoder
    fixed = list(known)
    averaged = []
    numeric: dict[frozenset[str], list[int]] = {}
    for at in partners:
        if names.by_level(at, False):
            fixed.append(f"{names.variable(at)} is {names.levels(at)[0]}")
        elif encoder.variables[at].levels:
            averaged.append(f"the levels of {names.variable(at)}")
        else:
            numeric.setdefault(inputs_of(encoder, at), []).append(at)
    for inputs, variables in numeric.items():
        name, *others = inputs or {""}
        if all(function_of(encoder, at) in ("s", "te") for at in variables):
            # A smooth's columns are centred over the rows.
            averaged.append(f"the values of {joined(sorted(map(names.of, inputs)))}")
        elif not others and (clause := _at_origin(names, estimate, name, variables)):
            fixed.append(clause)
        elif not others and all(function_of(encoder, at) == "poly" for at in variables):
            # Orthogonal polynomials are never all zero at once, but each has a mean of zero.
            averaged.append(f"the values of {names.of(name)}")
        else:
            fixed += (_at_zero(names, at) for at in variables)
    clauses = [f"where {joined(fixed)}"] if fixed else []
    return ", ".join(clauses + ([f"on average over {joined(averaged)}"] if averaged else []))


def _at_zero(names: Names, at: int) -> str:
    several = len(names.encoder.variables[at].columns) > 1
    return f"every column of {names.variable(at)} is 0" if several else f"{names.variable(at)} is 0"


def _at_origin(names: Names, estimate: Estimate, name: str, variables: list[int]) -> str:
    """The value of an input at which its variables are all zero, in a clause, if there is one."""
    # A fit may have no rows to give the range, and a formula may be undefined at a value that is tried.
    with suppress(LinkfitError), np.errstate(all="ignore"):
        low, high = estimate.ranges.get(name, (0.0, 0.0))
        origin = _origin(names.encoder, name, variables, low, high) if low < high else None
        if origin is None:
            return ""
        if all(function_of(names.encoder, at) == "scale" for at in variables) and low < origin < high:
            origin = round(origin, 3 - math.floor(math.log10(high - low)))
        remark = "" if low <= origin <= high else " (outside the data)"
        return f"{names.of(name)} is {names.level(name, spell_value(estimate.design, name, origin))}{remark}"
    return ""


def _origin(encoder: Encoder, name: str, variables: list[int], low: float, high: float) -> float | None:
    def columns(x: Floats) -> Floats:
        return np.vstack([*columns_at(encoder, variables, {name: x}).values()])

    def candidates() -> Iterator[float]:
        # A hinge is zero over a stretch, so a value within the data comes first. A spline is zero at its lower end.
        yield from (0.0, low, 1.0) if low <= 0 <= high else (low, 0.0, 1.0)
        if is_straight({0: across[:1]}):
            yield low - across[0, 0] * (high - low) / (across[0, -1] - across[0, 0])
        if low > 0 and is_straight({0: columns(np.geomspace(low, high, PROBES))[:1]}):
            yield low * (high / low) ** (-across[0, 0] / (across[0, -1] - across[0, 0]))

    across = columns(np.linspace(low, high, PROBES))
    for value in candidates():
        with suppress(LinkfitError):
            if (np.abs(columns(np.array([value]))[:, 0]) <= 1e-9 * np.ptp(across, axis=1)).all():
                return float(value)
    return None
