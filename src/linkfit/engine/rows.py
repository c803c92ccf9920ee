"""Row blocks, and sweeps over them: the only way in which anything above sees the rows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, TypeVar

import numpy as np

from linkfit.arrays import Floats, Ints, Mask
from linkfit.engine.matrix import Matrix
from linkfit.engine.threads import ordered_map

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Block:
    """Some rows, ready to be fitted. An attribute that is None has its neutral value in every row.

    Attributes
    ----------
    x, y, offset
        The model matrix, the response and the known part of the linear predictor.
    weights
        The product of the prior weights, the trials and the frequencies.
    freq, trials
        How often each row occurred, and the trials behind a proportion given by `cbind`.
    settled
        The outcomes whose probability separation has driven to a limit. They no longer inform the fit.
    start
        The position of the first of these rows among all rows used.
    """

    x: Matrix
    y: Floats
    offset: Floats | None = None
    weights: Floats | None = None
    freq: Floats | None = None
    trials: Floats | None = None
    settled: Mask | None = None
    start: int = 0

    def predictor(self, coef: Floats) -> Floats:
        """The linear predictor."""
        eta = self.x.times(coef)
        if self.offset is not None:
            eta += self.offset
        return eta

    def known(self) -> Floats | float:
        """The offset."""
        return 0.0 if self.offset is None else self.offset

    def weighted(self, values: Floats) -> Floats:
        """Values times the weights."""
        return values if self.weights is None else values * self.weights

    def total(self, values: Floats) -> float:
        """The weighted sum of values."""
        return float(values.sum() if self.weights is None else values @ self.weights)

    def counted(self, values: Floats) -> float:
        """The sum of values, each as often as its row occurred."""
        return float(values.sum() if self.freq is None else values @ self.freq)

    def counts(self) -> Floats:
        """How often each row occurred."""
        return np.ones(len(self.y)) if self.freq is None else self.freq

    def prior(self) -> Floats:
        """The weight of one occurrence of each row."""
        weights = np.ones(len(self.y)) if self.weights is None else self.weights
        return weights if self.freq is None else weights / self.freq

    def take(self, rows: Ints | Mask | slice) -> "Block":
        """Some of the rows."""
        vectors = (self.offset, self.weights, self.freq, self.trials, self.settled)
        taken: list[Any] = [None if vector is None else vector[..., rows] for vector in vectors]
        return Block(self.x.take(rows), self.y[rows], *taken)


Part = Block | Callable[[], Block]
"""A block, or a way to make it again each time that it is needed."""


@dataclass(frozen=True, slots=True)
class Rows:
    """All the rows of a fit, `size` of them. Sweeps merge in block order, so threads do not change results."""

    parts: Sequence[Part]
    size: int

    @property
    def shape(self) -> Matrix:
        """A matrix that shows how the columns are stored."""
        return _apply(lambda block: block.x, self.parts[0])

    def each(self, function: Callable[[Block], T]) -> Iterator[T]:
        """A function of each block, in order."""
        return ordered_map(partial(_apply, function), self.parts)

    def sum(self, function: Callable[[Block], T]) -> T:
        """The sum of a summary of each block. Tuples are added member by member."""
        if len(self.parts) == 1:
            with np.errstate(all="ignore"):
                return _apply(function, self.parts[0])
        return reduce(_add, self.each(function))

    def join(self, function: Callable[[Block], Any]) -> Any:
        """An array with an entry for each row, along its last axis."""
        return np.concatenate(list(self.each(function)), axis=-1)

    def map(self, change: Callable[[Block], Block]) -> "Rows":
        """The rows with each block changed: at once if it is held, and otherwise when it is made."""
        return replace(self, parts=list(ordered_map(partial(_changed, change), self.parts)))

    def sample(self, stride: int) -> "Rows":
        """About one row in every `stride`: whole blocks as far as there are enough, as those need no copy."""
        skip = max(min(stride, len(self.parts) // 2), 1)
        parts, thin = self.parts[skip // 2 :: skip], stride // skip
        rows = Rows(parts, self.size * len(parts) // len(self.parts) // thin)
        return rows if thin == 1 else rows.map(lambda block: block.take(np.arange(0, len(block.y), thin)))


def _apply(function: Callable[[Block], T], part: Part) -> T:
    return function(part if isinstance(part, Block) else part())


def _changed(change: Callable[[Block], Block], part: Part) -> Part:
    return change(part) if isinstance(part, Block) else partial(_apply, change, part)


def _add(one: Any, other: Any) -> Any:
    if isinstance(one, tuple):
        return tuple(map(_add, one, other))
    return None if one is None else one + other
