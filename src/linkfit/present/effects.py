"""The effects that a model's terms describe, each as a combination of the coefficients."""

from collections.abc import Iterator
from itertools import combinations, islice, product
from typing import NamedTuple

import numpy as np

from linkfit.arrays import Floats
from linkfit.formula.syntax import Call, title
from linkfit.present.changes import Change, Unit, find_units, inputs_of, level_changes, numeric_changes
from linkfit.present.subject import Subject
from linkfit.present.terms import SURFACE_GROUPS, Names, function_of, joined

MOST_EFFECTS = 20
"""For one term."""
Shape = tuple[tuple[Unit, bool], ...]
"""The units of a term, and whether each has a column for every level."""


class Effect(NamedTuple):
    """What some changes together add to the linear predictor, and where. With two or more, it is an interaction."""

    changes: list[str]
    condition: str
    weights: Floats


def find_effects(subject: Subject, names: Names) -> Iterator[Effect | str]:
    """The effects in the order of the terms, with a sentence in place of those that cannot be given."""
    encoder, units = subject.encoder, find_units(subject.encoder)
    shapes: dict[Shape, list[int]] = {}
    for number, term in enumerate(encoder.terms):
        coded = sorted((units.get(at, (at,)), full) for at, full in zip(term.variables, term.full, strict=True))
        shapes.setdefault(tuple(coded), []).append(number)
    labels = [group.label for group in names.groups(intercept=False) if group.term is not None]
    for shape, terms in shapes.items():
        if _is_surface(subject, shape):
            found = list(_surface_effects(subject, names, terms[0]))
        elif all(unit[0] in units for unit, _ in shape) and len(dict(shape)) == len(shape):
            found = list(islice(_effects(subject, names, shape, shapes), MOST_EFFECTS + 1))
        else:
            found = []
        yield from found[:MOST_EFFECTS]
        label = joined([labels[number] for number in terms])
        if not found:
            yield f"The coefficients of {label} describe no change that can happen by itself. Use contrast()."
        elif len(found) > MOST_EFFECTS:
            yield f"For the rest of {label}, see table()."


def _effects(subject: Subject, names: Names, shape: Shape, shapes: dict[Shape, list[int]]) -> Iterator[Effect]:
    encoder, own = subject.encoder, dict(shape)
    changing = {unit for unit, full in shape if not full}
    # Any other term that holds all the changing units also moves, unless its further variables are zero.
    rivals = [other for other in shapes if other != shape and changing and changing <= set(dict(other))]
    further = [(other, [(unit, full) for unit, full in other if unit not in own]) for other in rivals]
    if any(all(full for _, full in rest) for _, rest in further):
        # No level or value of the other variables makes that term vanish.
        return
    partners = {
        at
        for other, rest in further
        for number in shapes[other]
        for at in encoder.terms[number].variables
        if any(at in unit and not full for unit, full in rest)
    }
    options = [
        list(islice(level_changes(names, unit[0], full), MOST_EFFECTS + 1))
        if encoder.variables[unit[0]].levels
        else numeric_changes(names, unit, subject.estimate.design)
        for unit, full in shape
    ]
    for chosen in product(*options):
        within = [change.phrase for change, (_, full) in zip(chosen, shape, strict=True) if full]
        changes = [change.phrase for change, (_, full) in zip(chosen, shape, strict=True) if not full]
        weights = _weights(subject, shapes[shape], chosen)
        # With nothing changing, this is the level of a cell, and the intercept is part of that.
        weights[: encoder.formula.intercept] = not changes
        yield Effect(changes, names.condition(sorted(partners), within), weights)


def _weights(subject: Subject, terms: list[int], chosen: tuple[Change, ...]) -> Floats:
    weights = np.zeros(subject.encoder.width)
    steps = {at: step for change in chosen for at, step in change.columns.items()}
    for term in (subject.encoder.terms[number] for number in terms):
        cell: Floats = np.ones(1)
        for at in term.variables:
            cell = np.multiply.outer(steps[at], cell).ravel()
        weights[term.columns] = cell
    return weights


def _is_surface(subject: Subject, shape: Shape) -> bool:
    """Whether this is an FO, TWI or PQ whose factors enter in no other way."""
    encoder, at = subject.encoder, shape[0][0][0]
    if function_of(encoder, at) not in SURFACE_GROUPS or len(shape[0][0]) > 1:
        return False
    kin = [term for term in encoder.formula.terms if any(inputs_of(encoder, at) & inputs_of(encoder, v) for v in term)]
    return all(len(term) == 1 and function_of(encoder, term[0]) in SURFACE_GROUPS for term in kin)


def _surface_effects(subject: Subject, names: Names, number: int) -> Iterator[Effect]:
    """Effects between the values coded -1 and +1, which are exact on a quadratic surface too."""
    encoder, term = subject.encoder, subject.encoder.terms[number]
    written = encoder.formula.variables[term.variables[0]]
    assert isinstance(written, Call)
    ends = [(names.of(name), *subject.coding.get(name, (-1, 1))) for name in map(title, written.arguments)]
    across = [f"an increase in {name} from {low:g} to {high:g}" for name, low, high in ends]
    bends = [
        f"having {name} at {low:g} or {high:g}, averaged, rather than at {(low + high) / 2:g}"
        for name, low, high in ends
    ]
    size, changes = {
        "FO": (2.0, [[phrase] for phrase in across]),
        "TWI": (4.0, [list(pair) for pair in combinations(across, 2)]),
        "PQ": (1.0, [[phrase] for phrase in bends]),
    }[written.function]
    crossed = any(function_of(encoder, at) == "TWI" for at in range(len(encoder.variables)))
    condition = "with the other factors at their centre (coded 0)" * (crossed and written.function == "FO")
    for phrases, column in zip(changes, term.columns, strict=True):
        yield Effect(phrases, condition, size * (np.arange(encoder.width) == column))
