"""A surface's polynomial, multiplied out in the factors' natural units."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, compress, product
from typing import NamedTuple

from linkfit.errors import LinkfitError
from linkfit.formula.products import Product, products_of
from linkfit.formula.syntax import title
from linkfit.reporting.inputs import inputs_of
from linkfit.reporting.subject import Subject

_MOST_DIGITS = 15


class Summand(NamedTuple):
    """A coefficient, the coded factors that it multiplies, and the symbols of anything else that it does."""

    value: float
    factors: Product
    others: tuple[str, ...]


def coded_products(subject: Subject, at: int) -> list[Product] | None:
    """The product in each column of a variable, if that reads a factor in coded units."""
    node = subject.encoder.formula.variables[at]
    if subject.encoder.variables[at].levels or inputs_of(subject.encoder, at).isdisjoint(subject.coding):
        return None
    if (found := products_of(node)) is None:
        raise LinkfitError(f"{title(node)} is no product of the factors, so it has no form in natural units. Use PQ().")
    return found


def multiplied_out(summands: Iterable[Summand], coding: Mapping[str, tuple[float, float]]) -> list[Summand]:
    """The same polynomial in natural units, from its lowest order up."""
    parts: dict[tuple[Product, tuple[str, ...]], list[float]] = defaultdict(list)
    spelled: dict[Product, Product] = {}
    for value, factors, others in summands:
        for chosen in product(*(_line(name, *coding.get(name, (-1.0, 1.0))) for name in factors)):
            names = tuple(chain(*(each for each, _ in chosen)))
            key = spelled.setdefault(tuple(sorted(names)), names)
            parts[key, others].append(value * math.prod(weight for _, weight in chosen))
    found = (Summand(math.fsum(values), *key) for key, values in parts.items())
    return sorted(found, key=lambda each: len(each.factors) + len(each.others))


def as_scheffe(subject: Subject, natural: list[Summand]) -> list[Summand]:
    """A mixture's polynomial with its constant shared among the components, if the model has no intercept."""
    surface = subject.surface
    if not (surface and surface.mixture) or subject.encoder.formula.intercept:
        return natural
    limits = surface.explored.limits
    members = limits.rows[limits.equal][0] != 0
    total = float(surface.decode(surface.middle)[members].sum())
    shares = list(compress(surface.factors, members))
    spread = (
        [each] if each.factors or each.others else [Summand(each.value / total, (name,), ()) for name in shares]
        for each in natural
    )
    return multiplied_out(chain.from_iterable(spread), {})


def _line(name: str, low: float, high: float) -> Iterator[tuple[Product, float]]:
    """A coded factor as a constant and a multiple of the natural one."""
    if low + high:
        yield (), -(low + high) / (high - low)
    yield (name,), 2 / (high - low)


def digits_needed(subject: Subject, coded: list[Summand], natural: list[Summand], digits: int) -> int:
    """As many as predict as well as so many do in coded units, since large natural terms cancel each other."""
    ranges = subject.estimate.ranges
    largest = sum(abs(each.value) * math.prod(max(map(abs, ranges[name])) for name in each.factors) for each in natural)
    ratio = largest / (sum(abs(each.value) for each in coded) or 1.0)
    return min(digits + math.ceil(math.log10(max(ratio, 1.0))), _MOST_DIGITS)
