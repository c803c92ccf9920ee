"""The effects of a response surface's factors: between their low and high settings, with the others midway."""

from collections.abc import Iterator, Mapping
from itertools import product

import numpy as np

from linkfit.arrays import Floats
from linkfit.formula.encoder import Encoder
from linkfit.formula.products import Product, surface_factors, term_products
from linkfit.reporting.changes import Effect
from linkfit.reporting.inputs import columns_at, inputs_of
from linkfit.reporting.subject import Subject
from linkfit.reporting.terms import Names

# Weights on the low, middle and high setting of a factor.
_ACROSS = (-1.0, 0.0, 1.0)
_BEND = (0.5, -1.0, 0.5)


def surface_products(subject: Subject) -> dict[int, list[Product]]:
    """The products in each term that reads a surface's factors, or nothing if they also enter in another way."""
    encoder = subject.encoder
    factors = set(surface_factors(encoder, subject.estimate.design.arguments.coding))
    found = {}
    for number, term in enumerate(encoder.formula.terms):
        if any(factors & inputs_of(encoder, at) for at in term):
            products = term_products(encoder.formula, term) or []
            plain = all(factors.issuperset(each) and len(each) in (2, len(set(each))) for each in products)
            found[number] = products if plain else []
    return found if all(found.values()) else {}


def surface_effects(
    subject: Subject, names: Names, products: Mapping[int, list[Product]], term: int
) -> Iterator[Effect]:
    """An effect for each column of one of the terms that `surface_products` found."""
    every = [set(each) for found in products.values() for each in found]
    settings = {name: _settings(subject, name) for name in set().union(*every)}
    for factors in products[term]:
        if len(set(factors)) < len(factors):
            low, middle, high = settings[factors[0]]
            phrases = [f"having {names.of(factors[0])} at {low:g} or {high:g}, averaged, rather than at {middle:g}"]
            contrasts = {factors[0]: _BEND}
            crossed = False
        else:
            phrases = [
                f"an increase in {names.of(name)} from {settings[name][0]:g} to {settings[name][2]:g}"
                for name in factors
            ]
            contrasts = dict.fromkeys(factors, _ACROSS)
            crossed = any(set(factors) < other for other in every)
        condition = "with the other factors at their centre" if crossed else ""
        yield Effect(phrases, condition, _weights(subject.encoder, list(products), settings, contrasts))


def _settings(subject: Subject, name: str) -> Floats:
    """A factor's low, middle and high setting: those coded -1, 0 and +1, or its range if it is in natural units."""
    least, most = subject.estimate.ranges[name]
    low, high = subject.coding.get(name, (-1.0, 1.0) if -3 <= least <= -1 and 1 <= most <= 3 else (least, most))
    return np.array([low, (low + high) / 2, high])


def _weights(
    encoder: Encoder, terms: list[int], settings: Mapping[str, Floats], contrasts: Mapping[str, tuple[float, ...]]
) -> Floats:
    """A contrast of the model's rows over the settings of some factors, with the others midway."""
    runs = np.array(list(product(range(3), repeat=len(contrasts))))
    places = dict(zip(contrasts, runs.T, strict=True))
    values = {name: each[places.get(name, np.ones(len(runs), dtype=np.intp))] for name, each in settings.items()}
    shares = np.prod([np.take(contrast, places[name]) for name, contrast in contrasts.items()], axis=0)
    weights = np.zeros(encoder.width)
    for term in (encoder.terms[number] for number in terms):
        rows = np.prod([*columns_at(encoder, term.variables, values).values()], axis=0)
        sums = rows @ shares
        weights[term.columns] = np.where(np.abs(sums) > 1e-12 * (1 + np.abs(rows) @ np.abs(shares)), sums, 0.0)
    return weights
