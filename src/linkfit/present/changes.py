"""The changes in a model's inputs that are worth a sentence, each as a phrase and a change in the columns."""

import math
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from linkfit.arrays import Floats
from linkfit.data.columns import Numbers
from linkfit.data.table import Table
from linkfit.design.layout import read_variable
from linkfit.errors import LinkfitError
from linkfit.formula.contrasts import CONTRASTS
from linkfit.formula.encoder import Encoder
from linkfit.formula.syntax import Call, children, names_in
from linkfit.present.terms import Names
from linkfit.report.numbers import number

Unit = tuple[int, ...]
"""Variables that can only change together, such as `x` and `I(x^2)`."""
_PROBES = 257


class Change(NamedTuple):
    """A phrase such as "a doubling of dose", and what that adds to the columns of each variable."""

    phrase: str
    columns: Mapping[int, Floats]


def inputs_of(encoder: Encoder, at: int) -> frozenset[str]:
    """The columns of data that a variable reads."""
    return frozenset(name.name for name in names_in(encoder.variables[at].expression))


def find_units(encoder: Encoder) -> dict[int, Unit]:
    """The unit of each variable that has one. One that shares inputs in any other way cannot change by itself."""
    reads = [inputs_of(encoder, at) for at in range(len(encoder.variables))]
    units = {}
    for at, own in enumerate(reads):
        kin = tuple(other for other, theirs in enumerate(reads) if other == at or own & theirs)
        if len(kin) == 1 or all(len(reads[other]) == 1 and not encoder.variables[other].levels for other in kin):
            units[at] = kin
    return units


def level_changes(names: Names, at: int, full: bool) -> Iterator[Change]:
    """Each level against the first, whatever the contrasts. With a column for every level, each level by itself."""
    name, levels, contrast = names.variable(at), names.levels(at), names.encoder.variables[at].contrast
    matrix = None if names.by_level(at, full) else CONTRASTS[contrast].matrix(len(levels))
    for k in range(not full, len(levels)):
        step = 1.0 * (np.arange(not full, len(levels)) == k) if matrix is None else matrix[:, k] - matrix[:, 0]
        yield Change(
            f"{name} is {levels[k]}" if full else f"having {name} = {levels[k]} rather than {levels[0]}", {at: step}
        )


def numeric_changes(names: Names, unit: Unit, ranges: Mapping[str, tuple[float, float]]) -> list[Change]:
    """One step that holds anywhere, if the columns are straight in the input or its log, and otherwise two stretches."""
    encoder, first = names.encoder, unit[0]
    name, *others = inputs_of(encoder, first) or {""}
    single = len(unit) == 1 and len(encoder.variables[first].columns) == 1
    fallback = [Change(f"an increase of 1 in {names.variable(first)}", {first: np.ones(1)})] if single else []
    if others or name not in ranges or ranges[name][0] == ranges[name][1]:
        return fallback
    (low, high), label = ranges[name], names.of(name)

    def columns(x: Floats) -> dict[int, Floats]:
        table = Table({name: Numbers(x)}, pd.RangeIndex(len(x)), range(len(x)))
        return {at: read_variable(encoder.variables[at], table).astype(np.float64) for at in unit}

    def scaled(phrase: str, probes: dict[int, Floats], share: float) -> list[Change]:
        return [Change(phrase, {at: (part[:, -1] - part[:, 0]) * share for at, part in probes.items()})]

    try:
        with np.errstate(all="ignore"):
            if _straight(probes := columns(np.linspace(low, high, _PROBES))):
                written = encoder.formula.variables[first]
                if single and isinstance(written, Call) and written.function == "scale" and len(children(written)) == 1:
                    return [
                        Change(
                            f"an increase of one standard deviation in {label}",
                            {first: np.sign(scaled("", probes, 1)[0].columns[first])},
                        )
                    ]
                step = _round_step(high - low)
                return scaled(f"an increase of {number(step)} in {label}", probes, step / (high - low))
            if low > 0 and _straight(probes := columns(np.geomspace(low, high, _PROBES))):
                phrase, factor = ("a doubling of", 2.0) if high >= 2 * low else ("a 1% increase in", 1.01)
                return scaled(f"{phrase} {label}", probes, math.log(factor) / math.log(high / low))
            points = np.round(low + (high - low) * np.array([0.25, 0.5, 0.75]), 1 - math.floor(math.log10(high - low)))
            return [
                change
                for a, b in pairwise(points)
                for change in scaled(f"an increase in {label} from {a:.12g} to {b:.12g}", columns(np.array([a, b])), 1)
                if all(np.isfinite(part).all() for part in change.columns.values())
            ] or fallback
    except LinkfitError:
        # The formula may be undefined between the values that the data has.
        return fallback


def _straight(probes: Mapping[int, Floats]) -> bool:
    return all(
        (1e-7 * np.ptp(part, axis=1) >= np.abs(part - np.linspace(part[:, 0], part[:, -1], _PROBES).T).T).all()
        for part in probes.values()
    )


def _round_step(width: float) -> float:
    """One, unless that is more than the whole range or next to nothing of it. Then it is a power of ten."""
    return 1.0 if 1 <= width < 50 else 10.0 ** math.floor(math.log10(width / 2))
