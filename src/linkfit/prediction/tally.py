"""Sums by key, which the pieces of a table add up in bounded memory."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from linkfit.arrays import Floats

# Predictions that differ by less than this many bits differ only by rounding, and are ties.
_BITS = 34
_MOST_WAITING = 1_000_000
_MOST_RANKS = 250_000


@dataclass(frozen=True)
class Tally:
    """Keys, each with a column of amounts. If they are ranks with some `bits`, very many are merged with neighbours."""

    parts: tuple[tuple[Floats, Floats], ...]
    bits: int | None = None

    @classmethod
    def ranked(cls, values: Floats, amounts: Floats) -> "Tally":
        """The amounts by some predictions."""
        return cls(((tied(values), amounts),), _BITS)

    def __add__(self, other: "Tally") -> "Tally":
        both = Tally(self.parts + other.parts, self.bits and other.bits and min(self.bits, other.bits))
        first, *waiting = (len(keys) for keys, _ in both.parts)
        if sum(waiting) < max(first, _MOST_WAITING):
            return both
        while both.bits and len(both.totals[0]) > _MOST_RANKS:
            both = Tally((both.totals,), both.bits - 2)
        return Tally((both.totals,), both.bits)

    @cached_property
    def totals(self) -> tuple[Floats, Floats]:
        """The distinct keys in order, with any NaN last, and their sums."""
        keys, amounts = (np.concatenate(each, axis=-1) for each in zip(*self.parts, strict=True))
        if self.bits and self.bits < _BITS:
            keys = _kept_bits(keys, self.bits, np.floor)
        distinct, which = np.unique(keys, return_inverse=True)
        return distinct, np.array([np.bincount(which, row, len(distinct)) for row in amounts])


def tied(values: Floats) -> Floats:
    """Predictions without the bits that rounding decides."""
    return _kept_bits(values, _BITS, np.rint)


def _kept_bits(values: Floats, bits: int, rounding: np.ufunc) -> Floats:
    fraction, power = np.frexp(values)
    return np.asarray(np.ldexp(rounding(fraction * 2.0**bits), power - bits))
