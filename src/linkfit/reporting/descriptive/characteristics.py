"""Decide how each column is described: as a number, by its levels, by one of two, or not at all."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from linkfit.arrays import Floats, Ints
from linkfit.data.columns import Column, Dates, Durations, Factor, Flags, Numbers, days
from linkfit.data.order import natural_order
from linkfit.data.text import NEARLY_ALL, is_number
from linkfit.errors import DataError
from linkfit.formula.values import categorical
from linkfit.reporting.descriptive.tally import ValueCounts, has_levels, require_levels

_FEW_VALUES = 10
_MOST_TEXTS = 50
_MOST_LEVELS = 1_000
_IDENTIFIER = re.compile(r"(?i:(.*[\W_])?id|rownames|unnamed: 0|seqn)|.*[a-z]I[Dd]")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?)?")
_YES = {"1": "0", "true": "false", "yes": "no"}
"""Each level that one row can stand for, and its opposite."""
IDENTIFIERS = "identifiers or free text"
SPOILED = "numbers or dates stored as text"


class Distribution(NamedTuple):
    """Numbers in ascending order with their weights, and the number of rows behind them."""

    values: Floats
    weights: Floats
    rows: float

    def quantiles(self, shares: Sequence[float]) -> Floats:
        """R's type 2: the inverse of the distribution function, averaged where that is flat."""
        if not self.rows:
            return np.full(len(shares), np.nan)
        reached = np.cumsum(self.weights)
        wanted = np.array(shares) * reached[-1]
        # Sums of weights that are equal may differ by rounding.
        below, above = (self.values[np.searchsorted(reached, wanted * (1 + side * 1e-12))] for side in (-1, 1))
        return np.asarray(below / 2 + above / 2)

    @property
    def mean(self) -> float:
        """The weighted mean."""
        return float(self.values @ self.weights / self.weights.sum()) if self.rows else math.nan

    @property
    def variance(self) -> float:
        """The variance with divisor n - 1, in which n counts rows whatever their weights, as in R's `svyvar`."""
        if self.rows < 2:
            return math.nan
        if len(self.values) == 1:
            return 0.0
        squares = np.square(self.values - self.mean) @ self.weights / self.weights.sum()
        return float(squares * self.rows / (self.rows - 1))


@dataclass(frozen=True)
class Continuous:
    """A column of numbers in each group and then overall, with the weight that is `unknown` in each."""

    example: Numbers
    distributions: list[Distribution]
    unknown: list[float]


@dataclass(frozen=True)
class Categorical:
    """The weight at each level, with a row for each group and then one overall. One level may be shown `alone`."""

    levels: list[str]
    counts: Floats
    unknown: list[float]
    alone: int | None


def characterize(
    name: str, tallies: Sequence[ValueCounts], kind: str | None, named: bool
) -> Continuous | Categorical | str:
    """A column as the `kind` asked for or the one that suits it, or what it is left out as unless it was `named`."""
    every = [*tallies, ValueCounts.merged(tallies)]
    if kind != "categorical":
        every = _with_dates(every)
    known = every[-1].known()
    column = known.values
    if not (kind or named) and (reason := _unsuited(name, known)):
        return reason
    if isinstance(column, Factor) and kind == "continuous":
        raise DataError(f"{name} holds text or levels, so it has no median or mean. Convert it to numbers.")
    measured = len(known.rows) >= _FEW_VALUES or isinstance(column, Durations) or not has_levels(column)
    unknown = [each.unknown for each in every]
    if isinstance(column, Numbers) and (kind == "continuous" or (kind is None and measured)):
        return Continuous(column.take(slice(0)), [_distribution(each.known()) for each in every], unknown)
    if len(known.rows) > _MOST_LEVELS:
        raise DataError(f"{name} has {len(known.rows):,} levels, too many to list. Group them, or leave it out.")
    require_levels(name, column)
    levels = _levels(column)
    counts = np.array([_counts(each.known(), levels) for each in every])
    return Categorical(levels, counts, unknown, None if kind else _alone(levels))


def _unsuited(name: str, known: ValueCounts) -> str | None:
    column, distinct = known.values, len(known.rows)
    if distinct < _FEW_VALUES:
        return None
    if _IDENTIFIER.fullmatch(name):
        return IDENTIFIERS
    if not isinstance(column, Factor):
        return None
    if column.is_text and (column.doubt or _is_spoiled(column, known.rows)):
        return SPOILED
    crowded = distinct > _MOST_TEXTS or distinct > 0.9 * known.rows.sum()
    return IDENTIFIERS if (column.is_text and crowded) or distinct > _MOST_LEVELS else None


def _is_spoiled(column: Factor, rows: Floats) -> bool:
    """Whether text is nearly all numbers, and not just whole ones such as postcodes."""
    step = max(len(rows) // _MOST_LEVELS, 1)
    texts = [column.levels[code].strip() for code in column.codes[::step]]
    numeric = np.array([*map(is_number, texts)])
    return rows[::step] @ numeric >= NEARLY_ALL * rows[::step].sum() and not all(map(str.isdigit, texts))


def _with_dates(tallies: list[ValueCounts]) -> list[ValueCounts]:
    """Text that is all dates as those, since `pandas.read_csv` leaves them as text."""
    column = tallies[-1].values
    if not (isinstance(column, Factor) and column.is_text and column.levels):
        return tallies
    if not all(map(_ISO_DATE.fullmatch, column.levels)):
        return tallies
    times = pd.to_datetime(list(column.levels), format="ISO8601", errors="coerce")
    if times.hasnans:
        return tallies
    values = np.append(days(times.to_numpy()).values, np.nan)
    return [
        ValueCounts.of(Dates(values[_codes(each.values, column.levels)]), each.weights, each.rows) for each in tallies
    ]


def _distribution(known: ValueCounts) -> Distribution:
    values = known.values.floats() if isinstance(known.values, Numbers) else np.empty(0)
    return Distribution(values, known.weights, float(known.rows.sum()))


def _levels(column: Column) -> list[str]:
    """The levels in the order to show them. Those that were declared stay even if no row has them."""
    factor = categorical(column)
    declared = not factor.is_text and len(factor.levels) <= _MOST_TEXTS
    levels = list(factor.levels) if declared else [factor.levels[code] for code in factor.codes]
    # An indicator that nobody has is still 0 (0%), and not 100% of zeros.
    if isinstance(column, Numbers) and not isinstance(column, Flags):
        return ["0", "1"] if levels and set(levels) <= {"0", "1"} else levels
    return [levels[at] for at in natural_order(levels)]


def _codes(column: Column, levels: Sequence[str]) -> Ints:
    return categorical(column).recoded(levels).codes


def _counts(known: ValueCounts, levels: Sequence[str]) -> Floats:
    return np.bincount(_codes(known.values, levels), known.weights, len(levels)).astype(np.float64)


def _alone(levels: Sequence[str]) -> int | None:
    folded = [level.casefold() for level in levels]
    return next((folded.index(yes) for yes, no in _YES.items() if sorted(folded) == sorted([yes, no])), None)
