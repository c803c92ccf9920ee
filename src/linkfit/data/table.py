"""Decoded columns on a chosen set of rows."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from linkfit.arrays import Floats, Ints, Mask
from linkfit.data.columns import Column, Factor, Numbers, concatenate
from linkfit.data.convert import to_pandas
from linkfit.data.source import Batched
from linkfit.errors import DataError
from linkfit.parallel.spread import Local, Spread

MOST_LEVELS = 200_000


@dataclass(frozen=True, slots=True)
class Table:
    """Columns by name, seen through a choice of rows. Nothing is copied until a column is asked for.

    Attributes
    ----------
    columns, source_labels
        The whole columns, and a label for each of their rows.
    rows
        The positions of the rows in view.
    attached
        Further values for just the rows in view, such as their `weights` and `freq`.
    """

    columns: Mapping[str, Column]
    source_labels: pd.Index
    rows: range | Ints
    attached: Mapping[str, NDArray[Any]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, name: str) -> Column:
        column = self.columns[name]
        rows = self.rows
        if not isinstance(rows, range):
            return column.take(rows)
        return column if len(rows) == len(self.source_labels) else column.take(slice(rows.start, rows.stop))

    def numbers(self, name: str) -> NDArray[Any] | None:
        """The values in view, if a column is of numbers."""
        column = self.columns[name]
        return column.values[self._selection] if isinstance(column, Numbers) else None

    @property
    def _selection(self) -> slice | Ints:
        rows = self.rows
        return slice(rows.start, rows.stop) if isinstance(rows, range) else rows

    @property
    def freq(self) -> Floats | None:
        """How often each row in view occurred, unless that is once."""
        return self.attached.get("freq")

    @property
    def labels(self) -> pd.Index:
        """The labels of the rows in view."""
        return self.source_labels[self._selection]

    @property
    def positions(self) -> Ints:
        """`rows` as an array."""
        rows = self.rows
        return np.arange(rows.start, rows.stop) if isinstance(rows, range) else rows

    def label(self, row: int) -> str:
        """The label of one row in view, for a message."""
        return str(self.source_labels[self.rows[row]])

    def attach(self, **values: NDArray[Any]) -> "Table":
        """The table with further values for the rows in view."""
        return replace(self, attached={**self.attached, **values})

    def part(self, start: int, stop: int) -> "Table":
        """A run of the rows in view."""
        attached = {name: values[start:stop] for name, values in self.attached.items()}
        return Table(self.columns, self.source_labels, self.rows[start:stop], attached)

    def take(self, places: Ints) -> "Table":
        """Some of the rows in view."""
        rows = self.rows
        attached = {name: values[places] for name, values in self.attached.items()}
        return Table(
            self.columns, self.source_labels, places + rows.start if isinstance(rows, range) else rows[places], attached
        )

    def where(self, keep: Mask) -> "Table":
        """The rows in view that a mask keeps."""
        return self if keep.all() else self.take(np.flatnonzero(keep))

    def compact(self) -> "Table":
        """The rows in view, free of the others and with their codes and integers in the fewest bytes."""
        columns = {name: self[name] for name in self.columns}
        for name, column in columns.items():
            if isinstance(column, Factor):
                columns[name] = replace(column, codes=column.codes.astype(np.min_scalar_type(-len(column.levels) - 1)))
            elif column.values.dtype.kind == "i" and len(self) > 1:
                reach = max(int(column.values.max()) + 1, -int(column.values.min()))
                columns[name] = replace(column, values=column.values.astype(np.min_scalar_type(-max(reach, 1))))
        return Table(columns, self.labels, range(len(self)), self.attached)

    def places(self) -> "Table":
        """Where the rows in view are, without their values."""
        return Table({}, self.source_labels, self.rows)

    def to_frame(self) -> pd.DataFrame:
        """The rows in view as a frame, in which factors are categorical."""
        return pd.DataFrame({name: to_pandas(self[name]) for name in self.columns}, index=self.labels)

    def spread(self, values: Floats) -> Floats:
        """Values for the rows in view, placed among all rows with NaN for the others."""
        out = np.full((*values.shape[:-1], len(self.source_labels)), np.nan)
        out[..., self._selection] = values
        return out

    def has_missing(self, name: str) -> bool:
        """Whether a column lacks a value in any row, in view or not. It makes no mask, so it is quick."""
        column = self.columns[name]
        if isinstance(column, Factor):
            return bool(column.codes.min(initial=0) < 0)
        if column.values.dtype.kind != "f":
            return False
        least = column.values.min(initial=0)
        return bool(least != least)


def read_batches(source: Batched, wanted: Mapping[str, str]) -> Iterator[Table]:
    """A source's columns under the names wanted, batch by batch, labelled by their positions."""
    distinct = list(dict.fromkeys(wanted.values())) or list(source.names[:1])
    start = 0
    for batch in source.batches(distinct):
        count = len(batch[0].codes if isinstance(batch[0], Factor) else batch[0].values)
        columns = {name: batch[distinct.index(column)] for name, column in wanted.items()}
        yield Table(columns, pd.RangeIndex(start, start := start + count), range(count))


def join_tables(tables: Sequence[Table]) -> Table:
    """The rows in view of several tables, one after the other."""
    first = tables[0]
    columns = {name: concatenate([table[name] for table in tables]) for name in first.columns}
    attached = {name: np.concatenate([table.attached[name] for table in tables]) for name in first.attached}
    labels = first.labels.append([table.labels for table in tables[1:]])
    return Table(columns, labels, range(len(labels)), attached)


Key = Callable[[Table], Factor]


@dataclass(frozen=True, slots=True)
class Tables:
    """Rows in any number of tables, with an `example` that shows what columns they have.

    `settled` holds, by their spelling, expressions that were learned before these rows were chosen.
    """

    parts: Spread[Table]
    example: Table
    settled: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, table: Table) -> "Tables":
        """One table in memory."""
        return cls(Local([table]), table.part(0, 1))

    def digests(self, keys: Sequence[tuple[Sequence[str], Key]]) -> list[Table]:
        """For each key, a table in memory that has each of its levels as often as all the rows do, counting `freq`.

        A key comes with the columns that it reads. All are digested in one sweep.
        """
        if (only := self.parts.only) is not None or not keys:
            return [only or self.example] * len(keys)
        digests = self.parts.sum(lambda table: tuple(_digest(table, *key) for key in keys))
        return [digest.merged() for digest in digests]


@dataclass(frozen=True, slots=True)
class _Digest:
    """Tables with one row for each level of a key, which are merged now and then."""

    key: Key
    tables: tuple[Table, ...]

    def __add__(self, other: "_Digest") -> "_Digest":
        both = _Digest(self.key, self.tables + other.tables)
        return both if len(both.tables) < 32 else _Digest(self.key, (both.merged(),))

    def merged(self) -> Table:
        table = _condensed(join_tables(self.tables), self.key)
        if len(table) > MOST_LEVELS:
            raise DataError(
                f"{' and '.join(table.columns)} has over the limit of {MOST_LEVELS:,} levels, so it looks like an "
                "identifier. Remove it, or group its levels."
            )
        return table


def _digest(table: Table, names: Sequence[str], key: Key) -> _Digest:
    narrow = replace(table, columns={name: table.columns[name] for name in names if name in table.columns})
    return _Digest(key, (_condensed(narrow, key),))


def _condensed(table: Table, key: Key) -> Table:
    codes = key(table).codes + np.intp(1)
    counts = np.bincount(codes, table.freq)
    rows = np.zeros(len(counts), dtype=np.intp)
    rows[codes[::-1]] = np.arange(len(codes))[::-1]
    present = np.flatnonzero(counts)
    present = present[np.argsort(rows[present])]
    return replace(table.take(rows[present]), attached={"freq": counts[present].astype(np.float64)}).compact()
