"""The effects that a model's terms describe, each as a combination of the coefficients."""

from collections.abc import Iterator
from itertools import islice, product

import numpy as np

from linkfit.arrays import Floats
from linkfit.reporting.changes import Change, Effect, Unit, find_units, level_changes, numeric_changes
from linkfit.reporting.conditions import condition
from linkfit.reporting.subject import Subject
from linkfit.reporting.surfaces import surface_effects, surface_products
from linkfit.reporting.terms import Names, joined

MOST_EFFECTS = 20
"""For one term."""
Shape = tuple[tuple[Unit, bool], ...]
"""The units of a term, and whether each has a column for every level."""


def find_effects(subject: Subject, names: Names) -> Iterator[Effect | str]:
    """The effects in the order of the terms, with a sentence in place of those that cannot be given."""
    encoder = subject.encoder
    units = find_units(encoder, subject.variables)
    shapes: dict[Shape, list[int]] = {}
    for number, term in subject.terms.items():
        coded = sorted((units.get(at, (at,)), full) for at, full in zip(term.variables, term.full, strict=True))
        shapes.setdefault(tuple(coded), []).append(number)
    labels = {group.term: group.label for group in names.groups(subject.terms, intercept=False)}
    products = surface_products(subject)
    if subject.mixture:
        yield "The components of a mixture sum to a constant, so none can change by itself. Use predict() for blends."
    for shape, terms in shapes.items():
        if terms[0] in products and subject.mixture:
            continue
        if terms[0] in products:
            effects = (each for term in terms for each in surface_effects(subject, names, products, term))
            found = list(islice(effects, MOST_EFFECTS + 1))
        elif all(unit[0] in units for unit, _ in shape) and len(dict(shape)) == len(shape):
            found = list(islice(_effects(subject, names, shape, shapes), MOST_EFFECTS + 1))
        else:
            found = []
        yield from found[:MOST_EFFECTS]
        label = joined([labels[number] for number in terms])
        if not found:
            instead = "means()" if subject.shrunk else "contrast()"
            yield f"No single change in the data moves only the columns of {label}. For their effects, use {instead}."
        elif len(found) > MOST_EFFECTS:
            yield f"For the rest of {label}, see table()."


def _effects(subject: Subject, names: Names, shape: Shape, shapes: dict[Shape, list[int]]) -> Iterator[Effect]:
    encoder = subject.encoder
    own = dict(shape)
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
    # Of a factor by itself, the levels that a penalty has dropped are passed over.
    kept = subject.kept[encoder.terms[shapes[shape][0]].columns] if len(shape) == 1 else None
    options = [
        list(islice(level_changes(names, unit[0], full, kept), MOST_EFFECTS + 1))
        if encoder.variables[unit[0]].levels
        else numeric_changes(names, unit, subject.estimate)
        for unit, full in shape
    ]
    for chosen in product(*options):
        within = [change.phrase for change, (_, full) in zip(chosen, shape, strict=True) if full]
        changes = [change.phrase for change, (_, full) in zip(chosen, shape, strict=True) if not full]
        weights = _weights(subject, shapes[shape], chosen)
        # With nothing changing, this is the level of a cell, and the intercept is part of that.
        weights[: encoder.formula.intercept] = not changes
        yield Effect(changes, condition(names, subject.estimate, sorted(partners), within), weights)


def _weights(subject: Subject, terms: list[int], chosen: tuple[Change, ...]) -> Floats:
    weights = np.zeros(subject.encoder.width)
    steps = {at: step for change in chosen for at, step in change.columns.items()}
    for term in (subject.encoder.terms[number] for number in terms):
        cell: Floats = np.ones(1)
        for at in term.variables:
            cell = np.multiply.outer(steps[at], cell).ravel()
        weights[term.columns] = cell
    return weights
