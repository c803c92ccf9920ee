"""Checks on the arguments that the designs share."""

import math
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from linkfit.data.source import fold_name
from linkfit.data.stated import CONSTRAINTS, STATEMENT
from linkfit.doe.levels import FactorCoding, as_factor_coding
from linkfit.errors import LinkfitError, check_choice
from linkfit.surface.coding import AS_IS, as_number

MOST_FACTORS = 47
MOST_RUNS = 10_000
RUN = "run"
ORDER = "std_order"
BLOCK = "Block"
CODED = "_coded"

Factors = int | Mapping[str, Sequence[float] | Sequence[str]]
"""A number of factors, or by name the (low, high) or the levels of each."""
Codings = Mapping[str, FactorCoding]


def whole(name: str, value: object, least: int, most: int = MOST_RUNS) -> int:
    """Check a count."""
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= most:
        raise LinkfitError(f"{name} must be a whole number from {least:,} to {most:,}, not {value!r}.")
    return int(value)


def positive(name: str, value: object, under: float = math.inf) -> float:
    """Check a size."""
    if isinstance(value, bool) or not 0 < as_number(value) < under:
        bound = f" and under {under:,g}" if under < math.inf else ""
        raise LinkfitError(f"{name} must be a number over 0{bound}, not {value!r}.")
    return as_number(value)


def not_negative(name: str, value: object) -> float:
    """Check a size that may be 0."""
    return 0.0 if isinstance(value, Real) and value == 0 else positive(name, value)


def as_list(given: object) -> list[Any]:
    """The items of a collection. Text, or anything else, is one item."""
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def check_runs(count: int, advice: str = "Use a fractional or an optimal design.") -> None:
    """Refuse a design that is too large, before it is built."""
    if count > MOST_RUNS:
        raise LinkfitError(f"This design has {count:,} runs, and the limit is {MOST_RUNS:,}. {advice}")


def as_codings(factors: Factors, least: int = 1, most: int = MOST_FACTORS) -> Codings:
    """The coding of each factor. A count stands for x1, x2, ..., whose natural units are the coded ones."""
    if not isinstance(factors, Mapping | Integral):
        raise LinkfitError(f"Give a number of factors, or a dict such as {{'Time': (80, 90)}}, not {factors!r}.")
    given = len(factors) if isinstance(factors, Mapping) else factors
    count = whole("For this design, the number of factors", given, least, most)
    if not isinstance(factors, Mapping):
        return {f"x{at + 1}": AS_IS for at in range(count)}
    check_new_names(factors, [RUN, ORDER, BLOCK, STATEMENT, CONSTRAINTS])
    return {name: as_factor_coding(name, levels) for name, levels in factors.items()}


def check_new_names(names: Iterable[object], columns: Iterable[str]) -> None:
    """Refuse names that a formula could not tell from each other, or from a sheet's columns."""
    taken = {"", *map(fold_name, columns)}
    for name in names:
        if not isinstance(name, str) or fold_name(name) in taken or name.endswith(CODED):
            raise LinkfitError(
                f"{name!r} cannot name a new column of the sheet. "
                f"Use text that no other column has, in any case, and that does not end in {CODED!r}."
            )
        taken.add(fold_name(name))


def chosen(names: str | Sequence[str] | None, known: Sequence[str]) -> list[int]:
    """The positions of some factors, or of all if none is named."""
    if not (names := as_list(known if names is None else names)):
        raise LinkfitError(f"Name at least one factor, as in [{known[0]!r}].")
    for name in names:
        check_choice("factor", name, known)
    return [at for at, name in enumerate(known) if name in names]


def generator(seed: int | None) -> np.random.Generator:
    """Random numbers that a seed makes repeatable."""
    return np.random.default_rng(None if seed is None else whole("seed", seed, 0, 2**64))
