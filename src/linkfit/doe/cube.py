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
from linkfit.doe.arguments import MOST_RUNS, as_list, check_runs, whole
from linkfit.errors import LinkfitError, suggestion

# By custom no factor is called I, which stands for the column of ones.
_LETTERS = "ABCDEFGHJKLMNOPQRSTUVWXYZ"
_GENERATOR = re.compile(r"([^=]+)=\s*([-+]?)([^=]+)")
_ORDER_RATIO = 1024
_BEAM = 200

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

    def split(self, blocks: int) -> tuple[list[Floats], list[tuple[int, int]]] | None:
        """The runs in a power of 2 of blocks, and the pairs of factors whose interaction those confound.

        It is None if the blocks would confound a main effect.
        """
        points = self.points
        if (words := _block_words(self, blocks.bit_length() - 1)) is None:
            return None
        labels = 2 ** np.arange(len(words)) @ parities(self.base, np.array(words, dtype=int))
        parts = [points[labels == label] for label in range(blocks)]
        products = {0}
        for word in words:
            products |= {word ^ other for other in products}
        pairs = combinations(range(len(self.columns)), 2)
        return parts, [(one, other) for one, other in pairs if self.columns[one] ^ self.columns[other] in products]


def _block_words(cube: Cube, count: int) -> Columns | None:
    """Columns whose products are no main effects, the fewest two-factor interactions, and so on up, by beam search."""
    every = np.arange(2**cube.base)
    # A column costs the sum over the effects that it stands for, each order weighing far less than the one below.
    costs = (every == 0).astype(np.float64)
    for column in cube.columns:
        costs = costs + costs[every ^ column] / _ORDER_RATIO
    costs[[0, *cube.columns]] = np.inf
    # Words of even length start badly, but alone reach blocks of two runs, so they get a search of their own.
    even = np.where(np.bitwise_count(every) % 2, np.inf, costs)
    return min((_cheapest(each, count) for each in (costs, even)), key=lambda found: found[0])[1]


def _cheapest(costs: Floats, count: int) -> tuple[float, Columns | None]:
    """Add one word at a time, and keep one set of words for each of the least totals."""
    every = np.arange(len(costs))
    beam: list[Columns] = [()]
    totals = np.zeros(1)
    # For each set of the beam, what each further word would cost with its products.
    further = costs[None]
    for _ in range(count):
        reached, firsts = np.unique(totals[:, None] + further, return_index=True)
        if not (totals := reached[np.isfinite(reached)][:_BEAM]).size:
            return math.inf, None
        rows, words = np.divmod(firsts[: len(totals)], len(costs))
        beam = [(*beam[row], word) for row, word in zip(rows.tolist(), words.tolist(), strict=True)]
        further = further[rows] + further[rows[:, None], every ^ words[:, None]]
    return float(totals[0]), beam[0]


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
    texts = generators.split(",") if isinstance(generators, str) else as_list(generators)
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
