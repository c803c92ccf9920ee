"""The changes in a model's inputs that are worth a sentence, each as a phrase and a change in the columns."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from linkfit.arrays import Floats
from linkfit.data.columns import Column, Dates, Durations, Numbers
from linkfit.data.table import Table
from linkfit.design.build import Design
from linkfit.design.layout import read_variable
from linkfit.errors import LinkfitError
from linkfit.formula.contrasts import CONTRASTS
from linkfit.formula.encoder import Encoder
from linkfit.formula.syntax import Call, names_in, title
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


def numeric_changes(names: Names, unit: Unit, design: Design) -> list[Change]:
    """Changes in the one column that a unit reads, or failing that in the value of its only variable."""
    encoder, first = names.encoder, unit[0]
    single = len(unit) == 1 and len(encoder.variables[first].columns) == 1
    match encoder.formula.variables[first]:
        case Call("scale", (inner,), ()) if single:
            return [Change(f"an increase of one standard deviation in {names.of(title(inner))}", {first: np.ones(1)})]
    name, *others = inputs_of(encoder, first) or {""}
    low, high = design.ranges.get(name, (0.0, 0.0))
    # The formula may be undefined between the values that the data has.
    with suppress(LinkfitError), np.errstate(all="ignore"):
        if not others and low < high:
            example = design.sample.example.columns.get(name)
            found = _along(partial(_columns, encoder, unit, name), names.of(name), low, high, example)
            if all(np.isfinite(part).all() for change in found for part in change.columns.values()):
                return found
    return [Change(f"an increase of 1 in {names.variable(first)}", {first: np.ones(1)})] if single else []


def _columns(encoder: Encoder, unit: Unit, name: str, x: Floats) -> dict[int, Floats]:
    table = Table({name: Numbers(x)}, pd.RangeIndex(len(x)), range(len(x)))
    return {at: read_variable(encoder.variables[at], table).astype(np.float64) for at in unit}


def _along(
    columns: Callable[[Floats], dict[int, Floats]], label: str, low: float, high: float, example: Column | None
) -> list[Change]:
    """One step that holds anywhere if the columns are straight in the input or its log, or else two stretches."""

    def change(phrase: str, probes: dict[int, Floats], share: float = 1.0) -> Change:
        return Change(phrase, {at: (part[:, -1] - part[:, 0]) * share for at, part in probes.items()})

    def spelled(x: float) -> str:
        return str(np.datetime64(round(x), "D")) if isinstance(example, Dates) and width >= 10 else f"{x:.15g}"

    width = high - low
    if _straight(probes := columns(np.linspace(low, high, _PROBES))):
        step = _round_step(width)
        days = f" day{'s' * (step != 1)}" * isinstance(example, Dates | Durations)
        return [change(f"an increase of {number(step)}{days} in {label}", probes, step / width)]
    if low > 0 and _straight(probes := columns(np.geomspace(low, high, _PROBES))):
        phrase, factor = ("a doubling of", 2.0) if high >= 2 * low else ("a 1% increase in", 1.01)
        return [change(f"{phrase} {label}", probes, math.log(factor) / math.log(high / low))]
    points = np.round(low + width * np.array([0.25, 0.5, 0.75]), 1 - math.floor(math.log10(width)))
    return [
        change(f"an increase in {label} from {spelled(a)} to {spelled(b)}", columns(np.array([a, b])))
        for a, b in pairwise(points)
    ]


def _straight(probes: Mapping[int, Floats]) -> bool:
    return all(
        (1e-7 * np.ptp(part, axis=1) >= np.abs(part - np.linspace(part[:, 0], part[:, -1], _PROBES).T).T).all()
        for part in probes.values()
    )


def _round_step(width: float) -> float:
    """One, unless that is more than the whole range or next to nothing of it. Then it is a power of ten."""
    return 1.0 if 1 <= width < 50 else 10.0 ** math.floor(math.log10(width / 2))
