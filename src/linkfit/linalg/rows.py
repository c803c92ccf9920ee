"""Row blocks, and sweeps over them: the only way in which anything above sees the rows."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from linkfit.arrays import Floats, Ints, Mask
from linkfit.data.table import Table
from linkfit.linalg.matrix import Matrix
from linkfit.parallel.spread import Local, Stored

T = TypeVar("T")
_BLOCK_ROWS = 65_536
BLOCK_CELLS = 1_500_000
_NONE_SETTLED = np.empty((0, 0), dtype=bool)


def block_rows(columns: int) -> int:
    """The most rows in a block of so many dense columns."""
    return max(min(_BLOCK_ROWS, BLOCK_CELLS // max(columns, 1)), 1)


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
    groups, places
        For each grouping of the rows a key for each row's group, and where in their source the rows are.
    """

    x: Matrix
    y: Floats
    offset: Floats | None = None
    weights: Floats | None = None
    freq: Floats | None = None
    trials: Floats | None = None
    settled: Mask | None = None
    groups: Mapping[str, Ints] | None = None
    places: Table | None = None

    @property
    def labels(self) -> pd.Index:
        """The rows' labels."""
        assert self.places is not None
        return self.places.labels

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
        # Unlike `@` on vectors, `dot` lets go of the interpreter lock.
        return float(values.sum() if self.weights is None else np.dot(values, self.weights))

    def counted(self, values: Floats | Mask) -> float:
        """The sum of values, each as often as its row occurred."""
        return float(values.sum() if self.freq is None else np.dot(values, self.freq))

    def counts(self) -> Floats:
        """How often each row occurred."""
        return np.ones(len(self.y)) if self.freq is None else self.freq

    def prior(self) -> Floats:
        """The weight of one occurrence of each row."""
        weights = np.ones(len(self.y)) if self.weights is None else self.weights
        return weights if self.freq is None else weights / self.freq

    def sizes(self) -> Floats:
        """Each row's trials if `cbind` gave them, and otherwise its prior weight."""
        return self.prior() if self.trials is None else self.trials

    @property
    def settled_rows(self) -> Mask:
        """`settled` with a row for each kind of outcome, or with no rows."""
        return _NONE_SETTLED if self.settled is None else self.settled.reshape(-1, len(self.y))

    def has_settled(self) -> Mask:
        """Whether each row has a settled outcome."""
        if self.settled is None:
            return np.zeros(len(self.y), dtype=bool)
        return np.asarray(np.atleast_2d(self.settled).any(axis=0))

    def take(self, rows: Ints | Mask | slice) -> "Block":
        """Some of the rows."""
        vectors = (self.offset, self.weights, self.freq, self.trials, self.settled)
        taken: list[Any] = [None if vector is None else vector[..., rows] for vector in vectors]
        block = Block(self.x.take(rows), np.ascontiguousarray(self.y[rows]), *taken)
        return replace(block, groups={role: keys[rows] for role, keys in self.groups.items()}) if self.groups else block

    def without_codes(self) -> "Block":
        """The block with every column stored in full, at the same position."""
        return replace(self, x=Matrix.of(self.x.to_array())) if self.x.coded else self


def joined(blocks: Iterable[Block]) -> Block:
    """The matrices, responses, offsets and weights of some blocks as one."""
    first, *others = every = list(blocks)
    if not others:
        return first

    def stacked(parts: list[Any]) -> Any:
        return None if parts[0] is None else np.concatenate(parts, axis=-1)

    x = {name: stacked([getattr(block.x, name) for block in every]) for name in ("dense", "codes", "values")}
    names = ("y", "offset", "weights", "freq", "trials")
    own = {name: stacked([getattr(block, name) for block in every]) for name in names}
    return Block(replace(first.x, **x), **own)


@dataclass(frozen=True)
class Rows:
    """All the rows of a fit, `size` of them, in blocks. `blank` is their `shape`, where that is known."""

    blocks: Stored[Block]
    size: int
    blank: Matrix | None = None

    @cached_property
    def shape(self) -> Matrix:
        """A matrix with no rows, which shows how the columns are stored."""
        return self.blocks.first(lambda block: block.x.take(slice(0))) if self.blank is None else self.blank

    def each(self, function: Callable[[Block], T]) -> Iterator[T]:
        """A function of each block, in order."""
        return self.blocks.each(function)

    def sum(self, function: Callable[[Block], T]) -> T:
        """The sum of a summary of each block. Tuples are added member by member."""
        return self.blocks.sum(function)

    def join(self, function: Callable[[Block], Any]) -> Any:
        """The arrays that a function makes of each block, joined along their last axis."""
        return np.concatenate(list(self.each(function)), axis=-1)

    def map(self, change: Callable[[Block], Block]) -> "Rows":
        """The rows with each block changed."""
        return Rows(self.blocks.map(change), self.size)

    def sum_by_place(self, function: Callable[["Rows"], T]) -> T:
        """The sum of a function of each group of rows that one process holds. Its sweeps cross no network."""

        def of_group(blocks: Local[Block]) -> T:
            size = self.size if blocks is self.blocks else blocks.sum(lambda block: len(block.y))
            return function(Rows(blocks, size, self.blank))

        return self.blocks.sum_by_place(of_group)

    def sample(self, stride: int) -> "Rows":
        """About one in every `stride` of this process's rows: whole blocks, which need no copy, if possible."""
        assert isinstance(self.blocks, Local)
        skip = max(min(stride, len(self.blocks) // 2), 1)
        blocks: Stored[Block] = self.blocks.every(skip)
        if (thin := stride // skip) > 1:
            blocks = blocks.map(partial(Block.take, rows=slice(None, None, thin)))
        return Rows(blocks, blocks.sum(lambda block: len(block.y)), self.shape)
