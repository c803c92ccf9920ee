"""The search for regular two-level fractions of minimum aberration.

A fraction of 2^m runs has m base factors. Any column is a product of some of them, held as the bits of an integer.
"""

from functools import cache
from math import comb

import numpy as np

from linkfit.arrays import Floats, Ints

MOST_BASE = 9
"""The search covers fractions of up to 2^9 runs."""

Columns = tuple[int, ...]


def parities(base: int, columns: Ints) -> Ints:
    """For each column and run, 1 where an odd number of the column's base factors are switched."""
    return np.asarray(np.bitwise_count(columns[:, None] & np.arange(2**base)) & 1, dtype=np.int64)


def word_lengths(distances: Ints, factors: int) -> Ints:
    """How many words of each length from 1 up a defining relation has, by MacWilliams' identity.

    Each row of `distances` is a fraction, and says in how many factors each of its runs differs from one of them.
    This costs as much as the runs do, whereas the words can number billions.
    """
    rows, runs = distances.shape
    cells = distances + (factors + 1) * np.arange(rows)[:, None]
    counts = np.bincount(cells.ravel(), minlength=rows * (factors + 1)).reshape(rows, -1)
    return np.asarray(counts @ _krawtchouk(factors) // runs)


@cache
def _krawtchouk(k: int) -> Ints:
    def value(distance: int, length: int) -> int:
        return sum((-1 if i % 2 else 1) * comb(distance, i) * comb(k - distance, length - i) for i in range(length + 1))

    return np.array([[value(distance, length) for length in range(1, k + 1)] for distance in range(k + 1)])


def shortest_word(lengths: Ints) -> float:
    """The resolution. A full factorial has no words, so its resolution is infinite."""
    return float(np.flatnonzero(lengths)[0] + 1) if lengths.any() else np.inf


def resolution_of(base: int, columns: Columns) -> float:
    """The resolution of the fraction that has these columns."""
    return shortest_word(word_lengths(parities(base, np.array(columns)).sum(axis=0)[None], len(columns))[0])


@cache
def least_aberration(factors: int, base: int) -> Columns:
    """The columns of the fraction with the fewest short words, the base factors first.

    A beam search adds one column at a time, and keeps one fraction for each of the best patterns of word lengths.
    """
    first = tuple(1 << at for at in range(base))
    if factors <= base + 1:
        return (*first, 2**base - 1)[:factors]
    every = np.arange(2**base)
    table = parities(base, every)
    odd = np.bitwise_count(every) % 2 == 1
    # Products of an odd number of base factors make only even words. Such fractions start badly but alone keep
    # resolution IV up to half as many factors as runs, so they get a beam of their own.
    beam = [first]
    even = [first]
    for _ in range(base, factors):
        even = _extend(even, every[odd], table) if len(even[0]) < odd.sum() else even
        beam = _extend(beam, every[1:], table)
        beam = _best(beam + even, table) if len(even[0]) == len(beam[0]) else beam
    return (*first, *sorted(beam[0][base:]))


def _extend(beam: list[Columns], pool: Ints, table: Ints) -> list[Columns]:
    """The best fractions that one more column from the pool gives."""
    values = _krawtchouk(len(beam[0]) + 1).astype(np.float64)
    steps = np.diff(values, axis=0)
    added = np.array([pool[unused] for unused in (pool[:, None] != np.array(beam)[:, None]).all(axis=2)])
    lengths = []
    for columns, new in zip(beam, added, strict=True):
        # A new column adds one to the distance of the runs that it switches, so one transform scores all columns.
        distances = table[list(columns)].sum(axis=0)
        signed = _walsh(steps[distances])
        totals = np.bincount(distances, minlength=len(values)) @ values + (signed[0] - signed[new]) / 2
        lengths.append((totals / len(table)).astype(np.int64))
    rows, places = np.divmod(_leaders(np.vstack(lengths), len(table)), added.shape[1])
    return [(*beam[row], int(added[row, at])) for row, at in zip(rows, places, strict=True)]


def _walsh(values: Floats) -> Floats:
    """For each column of a cube, the sum of its runs' values, negated where it switches the run.

    The matrix of those signs is the Kronecker product of two that are far smaller.
    """
    base = len(values).bit_length() - 1
    outer = _signs(base // 2)
    inner = _signs(base - base // 2)
    halfway = inner @ values.reshape(len(outer), len(inner), -1)
    return np.asarray(outer @ halfway.reshape(len(outer), -1)).reshape(values.shape)


@cache
def _signs(base: int) -> Floats:
    return np.where(parities(base, np.arange(2**base)), -1.0, 1.0)


def _best(beam: list[Columns], table: Ints) -> list[Columns]:
    return [beam[at] for at in _leaders(word_lengths(table[np.array(beam)].sum(axis=1), len(beam[0])), len(table))]


def _leaders(lengths: Ints, runs: int) -> Ints:
    """The first row with each of the best patterns, the best first."""
    # Resolution V for 23 factors in 512 runs needs a beam of 250.
    width = 500 if runs <= 128 else 250 if runs <= 256 or lengths.shape[1] <= 23 else 60
    rows = np.arange(len(lengths))
    ranks = np.zeros(len(lengths), dtype=np.int64)
    for counts in lengths.T:
        own = counts[rows]
        if most := own.max():
            # A row whose shorter words already rank it beyond the beam needs no more sorting.
            keys = ranks * (most + 1) + own
            best = np.unique(keys)[:width]
            kept = keys <= best[-1]
            rows = rows[kept]
            ranks = np.searchsorted(best, keys[kept])
    return np.asarray(rows[np.unique(ranks, return_index=True)[1]])
