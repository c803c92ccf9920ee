"""A sparse matrix as the list of its entries. A path takes thousands of small products, for which SciPy's are slow."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from linkfit.arrays import Floats, Ints
from linkfit.compiler.jit import compiled
from linkfit.linalg.updating import subtract


class Entries(NamedTuple):
    """The row, the column and the value of each entry of a matrix with `height` rows. Those in one place add up."""

    rows: Ints
    columns: Ints
    values: Floats
    height: int

    @classmethod
    def joined(cls, parts: Sequence[tuple[Ints, Ints, Floats]], height: int) -> "Entries":
        """The matrix with the rows, columns and values of all the parts."""
        rows, columns, values = map(np.concatenate, zip(*parts, strict=True))
        return cls(rows, columns, values, height)

    def narrowed(self, columns: Ints, width: int, period: int) -> tuple[Ints, "Entries"]:
        """Some of the `width` columns, on the rows that they fill. Each run of `period` rows keeps the same ones."""
        new_columns = np.full(width, -1)
        new_columns[columns] = np.arange(len(columns))
        kept = np.flatnonzero(new_columns[self.columns] >= 0)
        runs, within = np.divmod(self.rows[kept], period)
        filled = np.bincount(within, minlength=period) > 0
        positions = np.flatnonzero(filled)
        rows = runs * len(positions) + (np.cumsum(filled) - 1)[within]
        height = self.height // period * len(positions)
        return positions, Entries(rows, new_columns[self.columns[kept]], self.values[kept], height)


@compiled
def times_vector(entries: Entries, vector: Floats) -> Floats:
    """The product with a vector."""
    rows, columns, values, height = entries
    out = np.zeros(height)
    for at in range(len(values)):
        out[rows[at]] += values[at] * vector[columns[at]]
    return out


@compiled
def times_matrix(entries: Entries, matrix: Floats) -> Floats:
    """The product with a dense matrix."""
    rows, columns, values, height = entries
    out = np.zeros((height, matrix.shape[1]))
    for at in range(len(values)):
        subtract(out[rows[at]], -values[at], matrix[columns[at]])
    return out
