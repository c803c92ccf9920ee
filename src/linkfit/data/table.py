"""Decoded columns on a chosen set of rows."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from linkfit.arrays import Floats, Ints, Mask
from linkfit.data.columns import Column, Factor
from linkfit.data.convert import to_pandas


@dataclass(frozen=True, slots=True)
class Table:
    """Columns by name, seen through a choice of rows. Nothing is copied until a column is asked for.

    Attributes
    ----------
    columns, source_labels
        The whole columns, and a label for each of their rows.
    rows
        The positions of the rows in view.
    """

    columns: Mapping[str, Column]
    source_labels: pd.Index
    rows: range | Ints

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, name: str) -> Column:
        column, rows = self.columns[name], self.rows
        if not isinstance(rows, range):
            return column.take(rows)
        return column if len(rows) == len(self.source_labels) else column.take(slice(rows.start, rows.stop))

    @property
    def labels(self) -> pd.Index:
        """The labels of the rows in view."""
        rows = self.rows
        return self.source_labels[slice(rows.start, rows.stop) if isinstance(rows, range) else rows]

    def labels_at(self, places: Ints) -> pd.Index:
        """The labels of some of the rows in view."""
        rows = self.rows
        return self.source_labels[places + rows.start if isinstance(rows, range) else rows[places]]

    def to_frame(self) -> pd.DataFrame:
        """The rows in view as a frame, in which factors are categorical."""
        return pd.DataFrame({name: to_pandas(self[name]) for name in self.columns}, index=self.labels)

    def label(self, row: int) -> str:
        """The label of one row in view, for a message."""
        return str(self.source_labels[self.rows[row]])

    def part(self, start: int, stop: int) -> "Table":
        """A run of the rows in view."""
        return Table(self.columns, self.source_labels, self.rows[start:stop])

    def where(self, keep: Mask) -> "Table":
        """The rows in view that a mask keeps."""
        if keep.all():
            return self
        rows = self.rows
        kept = np.flatnonzero(keep) + rows.start if isinstance(rows, range) else rows[keep]
        return Table(self.columns, self.source_labels, kept)

    def spread(self, values: Floats) -> Floats:
        """Values for the rows in view, placed among all rows with NaN for the others."""
        out, rows = np.full((*values.shape[:-1], len(self.source_labels)), np.nan), self.rows
        out[..., slice(rows.start, rows.stop) if isinstance(rows, range) else rows] = values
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
