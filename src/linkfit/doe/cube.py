"""The corners of the cube: all of them, or a regular fraction, perhaps split into blocks."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import combinations
from operator import xor

import numpy as np

from linkfit.arrays import Floats
from linkfit.doe.aberration import MOST_BASE, Columns, least_aberration, parities, resolution_of
from linkfit.doe.arguments import MOST_RUNS, check_runs, whole
from linkfit.errors import LinkfitError, suggestion

# By custom no factor is called I, which stands for the column of ones.
_LETTERS = "ABCDEFGHJKLMNOPQRSTUVWXYZ"
_GENERATOR = re.compile(r"([^=]+)=\s*([-+]?)([^=]+)")

Generators = str | Sequence[str]


@dataclass(frozen=True)
class Cube:
    """A regular fraction: each factor is a signed product of base factors, given as the bits of its column."""

    base: int
    columns: Columns
    signs: tuple[int, ...] | int = 1

    @property
    def points(self) -> Floats:
        """The runs in standard order: the first base factor changes fastest, and starts low."""
        check_runs(2**self.base)
        return np.asarray((1.0 - 2 * parities(self.base, np.array(self.columns)).T[::-1]) * self.signs)

    def split(self, blocks: int) -> list[Floats]:
        """The runs in equal blocks that are orthogonal to the main effects and two-factor interactions."""
        points = self.points
        taken = {0, *self.columns, *(one ^ other for one, other in combinations(self.columns, 2))}
        words = _block_words(set(range(len(points))) - taken, blocks.bit_length() - 1)
        if words is None:
            raise LinkfitError(
                f"A cube of {len(points)} runs cannot be split into {blocks} blocks without confusing them with "
                "main effects or two-factor interactions. Ask for fewer blocks."
            )
        labels = 2 ** np.arange(len(words)) @ parities(self.base, np.array(words, dtype=int))
        return [points[labels == label] for label in range(blocks)]


def _block_words(free: set[int], count: int) -> list[int] | None:
    """Columns all of whose products are free, the highest interactions first."""
    if not count:
        return []
    for word in sorted(free, key=lambda word: (-word.bit_count(), word)):
        rest = _block_words({other for other in free if other ^ word in free}, count - 1)
        if rest is not None:
            return [word, *rest]
    return None


def choose_cube(names: Sequence[str], generators: Generators | None, resolution: int | None, runs: int | None) -> Cube:
    """The fraction that a request describes, or the full factorial if it describes none."""
    count = len(names)
    least = 0 if resolution is None else whole("resolution", resolution, 3, 100)
    if generators is not None:
        cube = _generated(names, generators)
    elif runs is not None:
        cube = _best(count, _base_of(count, runs))
    elif least and least <= count:
        cubes = (_best(count, base) for base in range(count) if _conceivable(count, base, least))
        cube = next(cube for cube in cubes if resolution_of(cube.base, cube.columns) >= least)
    else:
        cube = _best(count, count)
    check_runs(size := 2**cube.base)
    if runs is not None and runs != size:
        raise LinkfitError(f"These generators give {size} runs, not {runs}. Leave out runs=.")
    if (reached := resolution_of(cube.base, cube.columns)) < least:
        raise LinkfitError(
            f"With {count} factors in {size} runs the resolution is {reached:.0f}, not {least}. "
            "Give resolution= alone to get the smallest design that has it."
        )
    return cube


def _conceivable(count: int, base: int, resolution: int) -> bool:
    """Whether a fraction has a run for each effect that it must keep apart, and meets Griesmer's bound."""
    effects = sum(math.comb(count, order) for order in range((resolution + 1) // 2))
    return bool(effects <= 2**base) and sum(math.ceil(resolution / 2**at) for at in range(count - base)) <= count


def _base_of(count: int, runs: int) -> int:
    base = whole("runs", runs, 2, MOST_RUNS).bit_length() - 1
    if runs != 2**base or not count < runs <= 2**count:
        raise LinkfitError(
            f"A regular fraction of {count} factors has a power of 2 from {2 ** count.bit_length()} to {2**count:,} "
            f"runs, not {runs}. For other sizes use a Plackett-Burman or an optimal design."
        )
    return base


def _best(count: int, base: int) -> Cube:
    if base > MOST_BASE and count > base + 1:
        raise LinkfitError(
            f"The search for fractions stops at {2**MOST_BASE} runs, and has none that meets this request. "
            "Ask for fewer runs or a lower resolution, or give generators=."
        )
    check_runs(2**base)
    return Cube(base, least_aberration(count, base))


def _generated(names: Sequence[str], generators: Generators) -> Cube:
    texts = generators.split(",") if isinstance(generators, str) else generators
    rules: dict[str, tuple[int, list[str]]] = {}
    for text in texts:
        if not isinstance(text, str) or not (match := _GENERATOR.fullmatch(text)):
            raise LinkfitError(f"Cannot read the generator {text!r}. Write it as 'D = ABC' or 'x4 = -x1*x2*x3'.")
        target, *others = _factors_in(match[1], names)
        if others or target in rules:
            raise LinkfitError(f"The left side of {text.strip()!r} must be one factor that has no other generator.")
        rules[target] = (-1 if match[2] == "-" else 1, _factors_in(match[3], names))
    bits = {name: 1 << at for at, name in enumerate(name for name in names if name not in rules)}
    if derived := [part for _, parts in rules.values() for part in parts if part in rules]:
        raise LinkfitError(f"{derived[0]} is on both sides of the generators. On the right, use only the base factors.")
    products = [rules.get(name, (1, [name])) for name in names]
    columns = tuple(reduce(xor, (bits[part] for part in parts)) for _, parts in products)
    for name, column in zip(names, columns, strict=True):
        if not column or columns.count(column) > 1:
            raise LinkfitError(
                f"These generators make {name} constant, or the same as another factor. "
                "Give each generator a different product of two or more factors."
            )
    return Cube(len(bits), columns, tuple(sign for sign, _ in products))


def _factors_in(word: str, names: Sequence[str]) -> list[str]:
    """The factors of a product, written with their names or with a letter for each position."""
    single = [name for name in names if len(name) == 1]
    # Where factors are themselves called by letters, a letter must not also mean a position.
    letters = dict(zip(single, single, strict=True) if single == list(names) else zip(_LETTERS, names, strict=False))
    found = []
    for part in map(str.strip, re.split("[*:]", word)):
        if part not in names and not (part and all(letter in letters for letter in part)):
            raise LinkfitError(f"Unknown factor {part!r} in a generator. {suggestion(part, names)}")
        found += [part] if part in names else [letters.get(letter, letter) for letter in part]
    if clash := [name for name in single if letters.get(name, name) != name and name in word and name not in found]:
        raise LinkfitError(f"In {word.strip()!r}, {clash[0]} could be a name or a position. Join names with '*'.")
    return found
