"""A formula compiled against its data: the plain facts that remain, and the rows themselves."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from linkfit.arrays import Floats
from linkfit.data.columns import Column, is_numeric
from linkfit.data.lazy import lazily
from linkfit.data.table import Table
from linkfit.formula.encoder import Encoder
from linkfit.formula.evaluate import unconfirmed_names
from linkfit.formula.values import numeric
from linkfit.linalg.basis import Basis
from linkfit.linalg.rows import Block, Rows
from linkfit.matrices.layout import Layout
from linkfit.matrices.request import Arguments, Request
from linkfit.matrices.response import Moments, Response
from linkfit.matrices.sample import Sample
from linkfit.parallel.spread import Absent


@dataclass(frozen=True)
class Design:
    """How rows are encoded, and what is known of those that were used. It holds none of them.

    Attributes
    ----------
    basis
        How the stored columns relate to the model's.
    size, nobs
        The number of rows, and that with each counted as often as it occurred.
    dropped, incomplete
        How many were left out for a missing value, and the columns or terms that lacked one.
    whole
        Whether the response is discrete, and known to be a whole number in every row.
    level_weights
        The total weight at each level of a response that is a category.
    times
        An empty column of its kind for each input that holds dates or durations.
    """

    arguments: Arguments
    response: Response
    layout: Layout
    basis: Basis
    moments: Moments
    size: int
    nobs: int
    dropped: int
    incomplete: tuple[str, ...]
    whole: bool
    level_weights: tuple[float, ...]
    times: Mapping[str, Column]

    @property
    def encoder(self) -> Encoder:
        """The frozen formula."""
        return self.layout.encoder

    @property
    def binary(self) -> bool:
        """For counts or shares, whether each is 0 or 1, and so equals its square."""
        return math.isclose(self.moments.first, self.moments.second, rel_tol=1e-11)


@dataclass(frozen=True)
class Dataset:
    """A design with its rows: as they were asked for, as they were chosen, and encoded in blocks.

    `extents` has the least and the greatest value of each dense column, before any centring.
    """

    design: Design
    request: Request
    sample: Sample
    rows: Rows
    extents: tuple[Floats, Floats]

    @cached_property
    def ranges(self) -> dict[str, tuple[float, float]]:
        """The least and greatest value of each column that enters as a number."""
        read = dict.fromkeys(
            name for v in self.design.encoder.variables if not v.levels for name in unconfirmed_names(v.expression)
        )
        names = [name for name in read if is_numeric(self.sample.example[name])]

        def extents(table: Table) -> list[tuple[float, float]]:
            # Unlike min and max, these skip the missing values that a term such as ifelse() lets through.
            columns = [numeric(table[name]) for name in names]
            return [(np.fmin.reduce(x), np.fmax.reduce(x)) for x in columns]

        found = np.array([*self.sample.parts.each(extents)], dtype=np.float64)
        return {
            name: (float(np.fmin.reduce(found[:, at, 0])), float(np.fmax.reduce(found[:, at, 1])))
            for at, name in enumerate(names)
        }

    @cached_property
    def fingerprint(self) -> Floats:
        """Sums that differ if the rows' labels, responses or weights do, whatever their order."""
        return self.sums_as(None)

    def sums_as(self, positions: Sequence[int] | None) -> Floats:
        """The `fingerprint` if each level of the response had some other position."""

        def sums(block: Block) -> Floats:
            y = block.y if positions is None else np.take(positions, block.y.astype(np.intp))
            mix = 1 + pd.util.hash_pandas_object(block.labels, index=False).to_numpy() / 2.0**64
            return np.array([block.counted(mix), block.total(mix), block.total(mix * y), block.total(mix * y**2)])

        return self.rows.sum(sums)

    def by_row(self, rows: Rows, function: Callable[[Block], Floats], names: str | Sequence[str]) -> Any:
        """A series or frame of a function of each block. It is lazy if the rows are not in memory."""
        if self.sample.in_memory and rows.size == self.sample.size:
            return _labelled(rows.join(function), self.sample.table.labels, names)
        if self.sample.in_memory or isinstance(rows.blocks, Absent):
            return pd.concat(rows.each(lambda block: _labelled(function(block), block.labels, names)))
        empty = _labelled(
            np.empty(0 if isinstance(names, str) else (len(names), 0)), self.sample.example.labels[:0], names
        )
        return lazily(rows.blocks, lambda block: _labelled(function(block), block.labels, names), empty)


def _labelled(values: Floats, labels: pd.Index, names: str | Sequence[str]) -> Any:
    if isinstance(names, str):
        return pd.Series(values, labels, name=names, copy=False)
    return pd.DataFrame(values.T, labels, list(names), copy=False)
