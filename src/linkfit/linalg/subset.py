"""Some of the columns of a `Matrix`, with its factors still stored as codes."""

from dataclasses import dataclass

import numpy as np

from linkfit.arrays import Floats, Ints
from linkfit.linalg.basis import Basis
from linkfit.linalg.matrix import Matrix


@dataclass(frozen=True, slots=True)
class Subset:
    """Makes a narrower matrix that has some stored columns.

    Attributes
    ----------
    positions, inner
        Where those columns are in the whole matrix, and in the narrower one.
    recoding
        The new code for each old one. A level that is left out gets the spare position of its slot.
    dense, coded
        The dense columns that are kept, and the new number of coded ones.
    """

    positions: Ints
    inner: Ints
    recoding: Ints
    dense: Ints
    coded: int

    @classmethod
    def of(cls, basis: Basis, coded: int, positions: Ints) -> "Subset":
        """The subset at some distinct positions of a matrix with so many coded columns."""
        kept = np.zeros(basis.stored, dtype=bool)
        spare = np.zeros(coded, dtype=bool)
        if (positions < coded).any():
            spare[:] = True
            spare[basis.positions[basis.positions < coded]] = False
        kept[:coded] = spare
        kept[positions] = True
        new = np.cumsum(kept) - 1
        recoding = np.where(kept[:coded], new[:coded], np.maximum.accumulate(new[:coded] * spare))
        return cls(positions, new[positions], recoding, np.flatnonzero(kept[coded:]), int(kept[:coded].sum()))

    @property
    def width(self) -> int:
        """The number of columns of the narrower matrix."""
        return self.coded + len(self.dense)

    def __call__(self, x: Matrix) -> Matrix:
        """The narrower matrix."""
        if self.width == x.width:
            return x
        dense = x.dense if len(self.dense) == len(x.dense) else x.dense[self.dense]
        if not self.coded:
            return Matrix.of(dense)
        return Matrix(dense, self.recoding.astype(x.codes.dtype)[x.codes], x.values, self.coded, 0, x.compiled)

    def times(self, x: Matrix, coef: Floats) -> Floats:
        """The product of the whole matrix with vectors over `positions`."""
        placed = np.zeros((*coef.shape[:-1], self.width))
        placed[..., self.inner] = coef
        return (
            self(x).times(placed.reshape(-1, self.width) if placed.size else placed).reshape(*coef.shape[:-1], len(x))
        )
