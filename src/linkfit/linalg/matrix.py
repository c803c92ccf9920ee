"""A block of rows of the model matrix, and the few products that the solver needs of it."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from linkfit.arrays import Codes, Floats, Ints, Mask
from linkfit.linalg.gram import Gram

if TYPE_CHECKING:
    from scipy.sparse import csr_array

WIDE = 300
"""From this many dense columns, compiled products are no quicker than those of BLAS."""
_NONE = np.empty(0)
_ALL = slice(None)
# A weighted copy of this many values stays in a core's own cache while BLAS reads it.
_CACHED_VALUES = 60_000
# Under this many values, calls cost more than arithmetic.
_FEW_VALUES = 10_000
# Up to this width, the kernel that BLAS has for small general products is quicker than its symmetric one.
_FEW_COLUMNS = 28
_SMALL_PRODUCT = 990_000


@dataclass(frozen=True, slots=True)
class Matrix:
    """Rows stored as factor codes and dense columns. A vector over its columns has the coded ones first.

    Attributes
    ----------
    dense
        A row for each dense column.
    codes, values
        A row for each slot, which is a set of columns that never share a row: which of them is not zero, and
        its value there. `values` is empty if all are 1.
    coded, lead
        The number of coded columns, and how many of them form the diagonal block of a Gram matrix.
    compiled
        Whether it is part of a design that is worth compiled products. One with codes always is.
    """

    dense: Floats
    codes: Codes
    values: Floats
    coded: int = 0
    lead: int = 0
    compiled: bool = False

    @classmethod
    def of(cls, dense: Floats) -> "Matrix":
        """The matrix of some dense columns, a row for each."""
        return cls(dense, np.empty((0, dense.shape[1]), dtype=np.uint16), dense[:0])

    def __len__(self) -> int:
        return int(self.dense.shape[1])

    @property
    def width(self) -> int:
        """The number of columns."""
        return self.coded + len(self.dense)

    @property
    def parts(self) -> tuple[Codes, Floats, Floats]:
        """The codes, their values and the dense columns, as kernels take them."""
        return read_only(self.codes), read_only(self.values), read_only(self.dense)

    def times(self, coef: Floats, rows: slice = _ALL) -> Floats:
        """X coef in a run of rows, for a vector or for each row of a matrix."""
        own = coef[..., self.coded :]
        # np.dot is the quicker with a single column, and matmul needs no copy of a run.
        out: Floats = np.dot(own, self.dense) if rows is _ALL else own @ self.dense[:, rows]
        if not self.coded:
            return out
        from linkfit.linalg.kernels import gather

        codes, values, _ = self.parts
        start = rows.indices(len(self))[0]
        for vector, row in zip(read_only(_vectors(coef)), _vectors(out), strict=True):
            gather(codes, values, start, vector, row)
        return out

    def times_columns(self, vectors: Floats) -> Floats:
        """X times a matrix with a row for each of its columns. For many vectors it is quicker than `times`."""
        out: Floats = self.dense.T @ vectors[self.coded :]
        for slot, codes in enumerate(self.codes):
            out += vectors[codes] * self.values[slot, :, None] if len(self.values) else vectors[codes]
        return out

    def back(self, score: Floats) -> Floats:
        """X' score, for a vector or for each row of a matrix."""
        dense: Floats = np.dot(score, self.dense.T)
        if not self.coded:
            return dense
        from linkfit.linalg.kernels import scatter

        out = np.zeros((*score.shape[:-1], self.width))
        out[..., self.coded :] = dense
        codes, values, _ = self.parts
        for vector, row in zip(_vectors(score), _vectors(out), strict=True):
            scatter(codes, values, 0, vector, row)
        return out

    def level_counts(self) -> Floats:
        """How many rows have each coded column."""
        return replace(self, dense=self.dense[:0], values=self.values[:0]).back(np.ones(len(self)))

    def gram(self, weight: Floats | None) -> Gram:
        """X'WX, for weights of either sign."""
        if not (self.compiled or self.coded):
            return Gram(_NONE, self.dense_gram(weight))
        from linkfit.linalg.kernels import cross, dense_cross

        codes, values, dense = self.parts
        weights = np.ones(len(self)) if weight is None else np.require(weight, requirements=["C", "W"])
        squares = np.zeros(self.coded)
        table = np.zeros((self.coded, self.cross_width))
        cross(codes, values, dense, 0, weights, squares, table)
        if self.is_wide:
            return self.assembled(squares, table, self.dense_gram(weight))
        corner = np.zeros((len(dense) + 2, len(dense) + 2))
        dense_cross(dense, 0, weights, corner)
        return self.assembled(squares, table, corner)

    @property
    def is_wide(self) -> bool:
        """Whether it has so many dense columns that BLAS forms their X'WX more quickly than a kernel."""
        return len(self.dense) >= WIDE

    @property
    def cross_width(self) -> int:
        """The number of columns of a table for `kernels.cross`."""
        from linkfit.linalg.kernels import in_lanes

        return in_lanes(self.coded - self.lead) + in_lanes(len(self.dense))

    def assembled(self, squares: Floats, crossed: Floats, corner: Floats) -> Gram:
        """X'WX from its parts as `kernels.cross` and `kernels.dense_cross` leave them."""
        from linkfit.linalg.kernels import in_lanes

        narrow = self.coded - self.lead
        table = np.empty((self.width, self.width - self.lead))
        table[: self.coded] = crossed[:, in_lanes(narrow) - narrow :][:, : table.shape[1]]
        rest = table[self.lead :]
        rest[narrow:, narrow:] = corner[: len(self.dense), : len(self.dense)]
        mirrored(rest)
        np.fill_diagonal(rest[:narrow, :narrow], squares[self.lead :])
        return Gram(squares[: self.lead], table)

    def dense_gram(self, weight: Floats | None) -> Floats:
        """The part of X'WX in the dense columns, by BLAS."""
        if weight is None:
            return self.dense @ self.dense.T
        if self.dense.size < _FEW_VALUES:
            return np.asarray((self.dense * weight) @ self.dense.T)
        width = len(self.dense)
        few = width <= _FEW_COLUMNS
        total = np.zeros((width, width))
        step = min(max(_CACHED_VALUES // width, 4 * width), _SMALL_PRODUCT // width**2 if few else len(weight))
        if not few and weight.max(initial=0) == 0 > weight.min(initial=0):
            return -self.dense_gram(-weight)
        # The symmetric product needs the roots of the weights.
        general = few or weight.min(initial=0) < 0
        factor = weight if general else np.sqrt(weight)
        # One buffer for all, as Dask's workers hand freed memory straight back to the system.
        buffer = np.empty(width * min(step, len(weight)))
        for start in range(0, len(weight), step):
            part = self.dense[:, start : start + step]
            scaled = np.multiply(part, factor[start : start + step], buffer[: part.size].reshape(part.shape))
            total += scaled @ (part if general else scaled).T
        return total

    def quadratic(self, form: Gram) -> Floats:
        """X'Vx for each row x."""
        corner = form.table[self.coded :, self.coded - len(form.diagonal) :]
        if self.compiled and len(corner) <= _FEW_COLUMNS:
            from linkfit.linalg.kernels import dense_quadratic

            out = np.zeros(len(self))
            dense_quadratic(read_only(self.dense), read_only(corner), out)
        else:
            out = np.einsum("ij,ij->j", corner @ self.dense, self.dense)
        if self.coded:
            from linkfit.linalg.kernels import quadratic

            quadratic(*self.parts, read_only(form.squares()), read_only(form.table), out)
        return out

    def sizes(self, coef: Floats) -> Floats:
        """|X| |coef|, against which to judge whether X coef is zero but for rounding."""
        return replace(self, dense=np.abs(self.dense), values=np.abs(self.values)).times(np.abs(coef))

    def take(self, rows: Ints | Mask | slice) -> "Matrix":
        """Some of the rows."""
        dense, codes, values = (np.ascontiguousarray(part[:, rows]) for part in (self.dense, self.codes, self.values))
        return Matrix(dense, codes, values, self.coded, self.lead, self.compiled)  # type: ignore[arg-type]

    def widened(self, combinations: Floats) -> "Matrix":
        """The matrix with a further dense column for each combination of its own."""
        return replace(self, dense=np.concatenate([self.dense, self.times(combinations)]))

    def to_array(self) -> Floats:
        """Every column in full, a row for each."""
        out = np.zeros((self.width, len(self)))
        out[self.codes, np.arange(len(self))] = self.values if len(self.values) else 1.0
        out[self.coded :] = self.dense
        return out

    def to_sparse(self, positions: Ints) -> "csr_array":
        """The rows, with the columns at some positions. One at -1 is zero."""
        from scipy.sparse import csr_array

        places = np.full(self.width, -1)
        places[positions[positions >= 0]] = np.flatnonzero(positions >= 0)
        dense = np.arange(self.coded, self.width)[:, None].repeat(len(self), axis=1)
        columns = places[np.concatenate([self.codes, dense])]
        values = np.concatenate([self.values if len(self.values) else np.ones(self.codes.shape), self.dense])
        kept = (columns >= 0) & (values != 0)
        return csr_array((values[kept], (kept.nonzero()[1], columns[kept])), shape=(len(self), len(positions)))


def read_only(array: np.ndarray) -> np.ndarray:
    """An array in the one form that a kernel is compiled for, whether or not it may be written to."""
    view = np.ascontiguousarray(array).view()
    view.setflags(write=False)
    return view


def mirrored(squares: Floats) -> Floats:
    """Copy the upper triangle of each square matrix over its lower one, in place."""
    np.copyto(squares, squares.swapaxes(-1, -2), where=_below_diagonal(squares.shape[-1]))
    return squares


@lru_cache(maxsize=4)
def _below_diagonal(size: int) -> Mask:
    return np.tri(size, k=-1, dtype=bool)


def _vectors(array: Floats) -> Floats:
    return np.ascontiguousarray(array).reshape(math.prod(array.shape[:-1]), array.shape[-1])
