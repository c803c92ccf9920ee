"""Random draws of a fit's rows. They are made a few at a time, so memory does not grow with their number."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.random import Generator

from linkfit.arrays import Floats, Ints
from linkfit.data.columns import Numbers
from linkfit.data.source import Source
from linkfit.data.table import Table
from linkfit.errors import DataError, LinkfitError
from linkfit.fitting.estimate import Estimate
from linkfit.matrices.grouping import read_column, read_groups

_MOST_DRAWS = 1_000_000
_CELLS_AT_ONCE = 250_000
_DRAWS_AT_ONCE = 100
_JACKKNIFE_GROUPS = 200


class Draws(NamedTuple):
    """A row of `values` for each draw: every row's new frequency, or if `of_response` its new response."""

    values: Floats
    of_response: bool = False


Lot = Callable[[], Draws]
"""Makes some draws, the same whenever and on whichever thread it is called."""


def generator(seed: object) -> Generator:
    """The generator that a user's `seed=` stands for."""
    if not (seed is None or isinstance(seed, Generator) or (isinstance(seed, Integral) and int(seed) >= 0)):
        raise LinkfitError(f"seed must be a whole number from 0 up or a NumPy Generator, not {seed!r}.")
    return np.random.default_rng(seed)  # type: ignore[arg-type]


def checked_count(n: object, least: int) -> int:
    """A user's number of draws."""
    if isinstance(n, bool) or not (isinstance(n, Integral) and least <= int(n) <= _MOST_DRAWS):
        raise LinkfitError(f"n must be a whole number from {least} to {_MOST_DRAWS:,}, not {n!r}.")
    return int(n)


def in_lots(draw: Callable[[Generator, range], Draws], count: int, rows: int, random: Generator) -> list[Lot]:
    """Split so many draws of so many rows into lots. `draw` makes those with some numbers."""
    size = min(max(_CELLS_AT_ONCE // rows, 1), _DRAWS_AT_ONCE)
    starts = range(0, count, size)
    seeds = random.integers(2**63, size=(len(starts), 2))
    return [
        partial(_drawn, draw, seed, range(start, min(start + size, count)))
        for start, seed in zip(starts, seeds, strict=True)
    ]


def _drawn(draw: Callable[[Generator, range], Draws], seed: Ints, numbers: range) -> Draws:
    return draw(np.random.default_rng(seed), numbers)


@dataclass(frozen=True)
class Units:
    """What is independent in a fit's rows: each occurrence of a row, or each cluster.

    Attributes
    ----------
    count, freq
        How many units there are, and how often each row occurred.
    of_row
        Each row's unit, unless rows occurred several times and are not clustered.
    clustered
        Whether the units are clusters.
    """

    count: int
    freq: Floats
    of_row: Ints | None
    clustered: bool = False

    @classmethod
    def of(cls, estimate: Estimate, role: str, marks: object) -> "Units":
        """The clusters that some marks give, or else those of the fit's robust errors, or else the rows."""
        table, sandwich = estimate.data.sample.table, estimate.spec.sandwich
        freq = frequencies(estimate)
        if marks is None and sandwich and sandwich.clusters:
            if len(sandwich.clusters) > 1:
                raise LinkfitError(f"The fit is clustered in several ways. Choose one of them as {role}=.")
            marks = sandwich.clusters[0]
        if marks is None:
            return cls(estimate.design.nobs, freq, np.arange(len(table)) if table.freq is None else None)
        codes, labels = marked(estimate, role, marks)
        return cls(len(labels), freq, codes, clustered=True)

    def resampled(self, random: Generator, numbers: range) -> Draws:
        """As many units as there are, drawn with replacement."""
        count = len(numbers)
        if self.of_row is None:
            return Draws(random.multinomial(self.count, self.freq / self.count, count).astype(np.float64))
        picks = random.integers(self.count, size=(count, self.count)) + self.count * np.arange(count)[:, None]
        times = np.bincount(picks.ravel(), minlength=picks.size).reshape(picks.shape)
        return Draws((times[:, self.of_row] if self.clustered else times) * self.freq)

    def jackknife(self, random: Generator) -> list[Lot]:
        """The rows without each unit in turn, or without each of some random groups of units."""
        groups = min(self.count, _JACKKNIFE_GROUPS)
        group = None if self.of_row is None else (random.permutation(self.count) % groups)[self.of_row]

        def draw(random: Generator, numbers: range) -> Draws:
            if group is None:
                shape = len(numbers), len(self.freq)
                return Draws(self.freq - random.binomial(self.freq.astype(np.int64), 1 / groups, shape))
            return Draws(self.freq * (group != np.array(numbers)[:, None]))

        return in_lots(draw, groups, len(self.freq), random)


def frequencies(estimate: Estimate) -> Floats:
    """How often each row occurred."""
    table = estimate.data.sample.table
    return np.ones(len(table)) if table.freq is None else table.freq


def exact_groups(source: Source, rows: Table, role: str, marks: object) -> tuple[Ints, pd.Index]:
    """As `read_groups`, but refuse times that would be merged, as they are held in days."""
    codes, labels = read_groups(source, rows, role, marks)
    if (
        labels.dtype.kind in "Mm"
        and isinstance(column := read_column(source, rows, role, marks), Numbers)
        and column.rounded
    ):
        raise DataError(
            f"{role}= has times too fine to tell its groups apart. Round them to milliseconds, or number the groups."
        )
    return codes, labels


def marked(estimate: Estimate, role: str, marks: object) -> tuple[Ints, pd.Index]:
    """The group that an argument gives each row used, and the groups' labels. There must be two or more."""
    table = estimate.data.sample.table
    codes, labels = exact_groups(estimate.data.request.source, table, role, marks)
    if codes.min() < 0:
        raise DataError(
            f"{role}= has no value in row {table.label(int(codes.argmin()))}. Fill it in, or refit without it."
        )
    if len(labels) < 2:
        raise DataError(f"{role}= has the same value in every row used. Give one that makes two groups or more.")
    return codes, labels
