"""Statistics of a numeric column that comes in pieces, each with its rows' frequencies."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TypeVar

import numpy as np

from linkfit.arrays import Floats
from linkfit.parallel.spread import Spread

R = TypeVar("R")
Piece = tuple[Floats, Floats | None]
_SKETCH = 1_024


def quantiles(freq: Floats | None, x: Floats, shares: Floats) -> Floats:
    """R's default quantiles, which interpolate between order statistics."""
    if freq is None:
        return np.asarray(np.quantile(x, shares))
    order = np.argsort(x)
    reached = np.cumsum(freq[order])
    position = shares * (reached[-1] - 1)
    places = (np.searchsorted(reached, np.maximum(f(position), 0), side="right") for f in (np.floor, np.ceil))
    below, above = (x[order[np.minimum(place, len(x) - 1)]] for place in places)
    return np.asarray(below + (position % 1) * (above - below))


def total(values: Floats, freq: Floats | None) -> float:
    """The sum of values, each as often as its row occurred."""
    return float(values.sum() if freq is None else values @ freq)


@dataclass(frozen=True)
class Values:
    """A column in pieces. Every statistic is exact, and takes a sweep or two."""

    pieces: Spread[Piece]

    def sum(self, function: Callable[[Floats, Floats | None], R]) -> R:
        """The sum of a summary of each piece's values and frequencies."""
        return self.pieces.sum(lambda piece: function(*piece))

    @cached_property
    def _basics(self) -> tuple[float, float, float, float]:
        count, sums, lows, highs = np.array([*self.pieces.each(_basics)]).T
        return float(count.sum()), float(sums.sum() / (count.sum() or np.nan)), float(lows.min()), float(highs.max())

    @property
    def count(self) -> float:
        """The number of rows."""
        return self._basics[0]

    @property
    def mean(self) -> float:
        """The mean."""
        return self._basics[1]

    @property
    def extent(self) -> tuple[float, float]:
        """The least and the greatest value."""
        return self._basics[2:]

    def spread_about(self, origin: float) -> float:
        """The root mean square distance from a point, with divisor n - 1."""
        return float(np.sqrt(self.sum(lambda x, freq: total(np.square(x - origin), freq)) / max(self.count - 1, 1)))

    def between(self, low: float, high: float) -> "Values":
        """The values within a range."""
        return (
            self
            if low <= self.extent[0] and self.extent[1] <= high
            else Values(self.pieces.view(partial(_between, low, high)))
        )

    def few(self, most: int) -> Floats | None:
        """The distinct values in order, if there are at most so many."""

        def distinct(piece: Piece) -> Floats:
            start = np.unique(piece[0][: 100 * most])
            return (start if len(start) > most else np.unique(piece[0]))[: most + 1]

        found = np.unique(np.concatenate(list(self.pieces.each(distinct))))
        return found if len(found) <= most else None

    def quantiles(self, shares: Floats) -> Floats:
        """R's default quantiles. A sketch of each piece brackets them, and only values in the brackets are gathered."""
        if (only := self.pieces.only) is not None:
            return quantiles(only[1], only[0], shares)
        if not len(shares):
            return shares
        points, weights = np.concatenate(list(self.pieces.each(_sketch)), axis=1)
        order = np.argsort(points)
        reached = np.cumsum(weights[order])
        low, high = self.extent
        ranks = shares * (self.count - 1)
        slack = 2 * self.count / _SKETCH + 2
        ends = np.concatenate([[low], points[order], [high]])
        starts = np.where(ranks > slack, ends[np.searchsorted(reached, ranks - slack)], low)
        stops = ends[1 + np.searchsorted(reached, ranks + slack)]
        x, freq = np.concatenate(list(self.pieces.each(partial(_lumped, np.sort(starts), np.sort(stops)))), axis=1)
        return quantiles(freq, x, shares)


def _basics(piece: Piece) -> tuple[float, float, float, float]:
    x, freq = piece
    return len(x) if freq is None else freq.sum(), total(x, freq), x.min(initial=np.inf), x.max(initial=-np.inf)


def _between(low: float, high: float, piece: Piece) -> Piece:
    x, freq = piece
    inside = (low <= x) & (x <= high)
    return x[inside], None if freq is None else freq[inside]


def _sketch(piece: Piece) -> Floats:
    """Values at equal steps of rank, each with the weight of one step."""
    x, freq = piece
    if not len(x):
        return np.empty((2, 0))
    count = len(x) if freq is None else freq.sum()
    ranks = (np.arange(_SKETCH) + 0.5) * count / _SKETCH
    if freq is None:
        points = np.sort(x)[ranks.astype(np.intp)]
    else:
        order = np.argsort(x)
        points = x[order[np.searchsorted(np.cumsum(freq[order]), ranks)]]
    points, repeats = np.unique(points, return_counts=True)
    return np.array([points, repeats * count / _SKETCH])


def _lumped(starts: Floats, stops: Floats, piece: Piece) -> Floats:
    """Distinct values and their weights, where all values between two brackets count as one."""
    x, freq = piece
    passed = np.searchsorted(starts, x, side="right")
    inside = x <= np.append(-np.inf, stops)[passed]
    stand_ins = np.append(np.nextafter(starts[0], -np.inf), np.nextafter(stops, np.inf))
    distinct, which = np.unique(np.where(inside, x, stand_ins[passed]), return_inverse=True)
    return np.array([distinct, np.bincount(which, freq, len(distinct))])
