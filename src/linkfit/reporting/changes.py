"""The changes in a model's inputs that are worth a sentence, each as a phrase and a change in the columns."""

import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from linkfit.arrays import Floats, Mask
from linkfit.data.columns import Dates, Durations
from linkfit.errors import LinkfitError
from linkfit.fitting.estimate import Estimate
from linkfit.formula.contrasts import CONTRASTS
from linkfit.formula.encoder import Encoder
from linkfit.formula.syntax import Call, title
from linkfit.render.numbers import number
from linkfit.reporting.inputs import PROBES, Columns, columns_at, inputs_of, is_straight, spell_value
from linkfit.reporting.terms import Names

Unit = tuple[int, ...]
"""Variables that can only change together, such as `x` and `I(x^2)`."""


class Change(NamedTuple):
    """A phrase such as "a doubling of dose", and what that adds to the columns of each variable."""

    phrase: str
    columns: Mapping[int, Floats]


class Effect(NamedTuple):
    """What some changes together add to the linear predictor, and where. With two or more, it is an interaction."""

    changes: list[str]
    condition: str
    weights: Floats


def find_units(encoder: Encoder, variables: Iterable[int]) -> dict[int, Unit]:
    """The units among some variables. One that shares inputs in any other way cannot change by itself."""
    reads = {at: inputs_of(encoder, at) for at in variables}
    readers: dict[str, list[int]] = {}
    for at, own in reads.items():
        for name in own:
            readers.setdefault(name, []).append(at)
    units = {}
    for at, own in reads.items():
        kin = tuple(sorted({at}.union(*(readers[name] for name in own))))
        if len(kin) == 1 or all(len(reads[other]) == 1 and not encoder.variables[other].levels for other in kin):
            units[at] = kin
    return units


def level_changes(names: Names, at: int, full: bool, kept: Mask | None = None) -> Iterator[Change]:
    """Each level against the first, whatever the contrasts. With a column for every level, each level by itself.

    If each level has its own column, `kept` can say which of those are wanted.
    """
    name = names.variable(at)
    levels = names.levels(at)
    contrast = names.encoder.variables[at].contrast
    matrix = None if names.by_level(at, full) else CONTRASTS[contrast].matrix(len(levels))
    for k in sorted(range(not full, len(levels)), key=names.ranks(at).__getitem__):
        if matrix is None and kept is not None and not kept[k - (not full)]:
            continue
        step = 1.0 * (np.arange(not full, len(levels)) == k) if matrix is None else matrix[:, k] - matrix[:, 0]
        if full:
            phrase = f"{name} is {levels[k]}"
        elif levels == ["False", "True"] and name.startswith("I("):
            phrase = f"having {name[2:-1]} rather than not"
        else:
            phrase = f"having {name} = {levels[k]} rather than {levels[0]}"
        yield Change(phrase, {at: step})


def numeric_changes(names: Names, unit: Unit, estimate: Estimate) -> list[Change]:
    """Changes in the one column that a unit reads, or failing that in the value of its only variable."""
    encoder = names.encoder
    first = unit[0]
    single = len(unit) == 1 and len(encoder.variables[first].columns) == 1
    match encoder.formula.variables[first]:
        case Call("scale", (inner,), ()) if single:
            return [Change(f"an increase of one standard deviation in {names.of(title(inner))}", {first: np.ones(1)})]
    name, *others = inputs_of(encoder, first) or {""}
    low, high = estimate.ranges.get(name, (0.0, 0.0))
    # The formula may be undefined between the values that the data has.
    with suppress(LinkfitError), np.errstate(all="ignore"):
        if not others and low < high:
            found = _along(estimate, encoder, unit, name, names.of(name))
            if all(np.isfinite(part).all() for change in found for part in change.columns.values()):
                return found
    return [Change(f"an increase of 1 in {names.variable(first)}", {first: np.ones(1)})] if single else []


def _along(estimate: Estimate, encoder: Encoder, unit: Unit, name: str, label: str) -> list[Change]:
    """One step that holds anywhere if the columns are straight in the input or its log, or else some stretches."""
    design = estimate.design
    low, high = estimate.ranges[name]
    width = high - low

    def columns(x: Floats) -> Columns:
        return columns_at(encoder, unit, {name: x})

    def change(phrase: str, probes: Columns, share: float = 1.0) -> Change:
        return Change(phrase, {at: (part[:, -1] - part[:, 0]) * share for at, part in probes.items()})

    def between(template: str, start: float, end: float) -> Change:
        ends = (spell_value(design, name, x) for x in (start, end))
        return change(template.format(label, *ends), columns(np.array([start, end])))

    spread = estimate.inputs[name].spread.labels.to_numpy(np.float64)
    if spread.tolist() == [low, high]:
        return [between("having {0} = {2} rather than {1}", low, high)]
    if is_straight(probes := columns(np.linspace(low, high, PROBES))):
        step = _round_step(width)
        in_days = isinstance(design.times.get(name), Dates | Durations)
        size = f"{number(step)} {'day' if step == 1 else 'days'}" if in_days else number(step)
        return [change(f"an increase of {size} in {label}", probes, step / width)]
    if low > 0 and is_straight(probes := columns(np.geomspace(low, high, PROBES))):
        phrase, factor = ("a doubling of", 2.0) if high >= 2 * low else ("a 1% increase in", 1.01)
        return [change(f"{phrase} {label}", probes, math.log(factor) / math.log(high / low))]
    return [between("an increase in {} from {} to {}", *ends) for ends in pairwise(_stops(spread, low, high))]


def _stops(spread: Floats, low: float, high: float) -> Floats:
    """Where to compare a curve: at each of few values, at the quartiles of many, or across the range if those tie."""
    if spread[0] == low and spread[-1] == high:
        return spread
    points = spread if len(spread) > 1 else low + (high - low) * np.array([0.25, 0.5, 0.75])
    return np.unique(np.round(points, 1 - math.floor(math.log10(2 * np.ptp(points)))).clip(low, high))


def _round_step(width: float) -> float:
    """One, unless that is more than the whole range or next to nothing of it. Then it is a power of ten."""
    return 1.0 if 1 <= width < 50 else 10.0 ** math.floor(math.log10(width / 2))
