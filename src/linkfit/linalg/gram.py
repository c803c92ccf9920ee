"""Symmetric matrices with a leading diagonal block, and their Cholesky factors.

The columns of one factor never share a row, so their block of X'WX is diagonal. Storing and eliminating it as such
makes a factor cost time and memory in proportion to its levels, not to their square or cube.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotrs, dtrtri

from linkfit.arrays import Floats, Ints


@dataclass(frozen=True, slots=True)
class Gram:
    """A symmetric matrix: `diagonal` is its leading block, which may be empty, and `table` all later columns."""

    diagonal: Floats
    table: Floats

    def __add__(self, other: "Gram") -> "Gram":
        return Gram(self.diagonal + other.diagonal, self.table + other.table)

    def __mul__(self, factor: float) -> "Gram":
        return Gram(self.diagonal * factor, self.table * factor)

    def plus_diagonal(self, amounts: Floats) -> "Gram":
        """The matrix with amounts added to its whole diagonal."""
        lead = len(self.diagonal)
        table = self.table.copy()
        table[lead:] += np.diag(amounts[lead:])
        return Gram(self.diagonal + amounts[:lead], table)

    def plus_square(self, vector: Floats) -> "Gram":
        """The matrix with a vector's outer product added. At most one of its entries may be in the diagonal block."""
        lead = len(self.diagonal)
        return self + Gram(np.square(vector[:lead]), np.outer(vector, vector[lead:]))

    def squares(self) -> Floats:
        """The whole diagonal."""
        rest = self.table[len(self.diagonal) :].diagonal()
        return np.concatenate([self.diagonal, rest]) if len(self.diagonal) else rest

    def times(self, vectors: Floats) -> Floats:
        """The product with one vector in any shape, or with each row of a matrix."""
        lead = len(self.diagonal)
        if not lead:
            return (vectors.reshape(-1, len(self.table) or 1) @ self.table if vectors.size else vectors).reshape(
                vectors.shape
            )
        first = vectors[..., :lead] * self.diagonal + vectors[..., lead:] @ self.table[:lead].T
        return np.concatenate([first, vectors @ self.table], axis=-1)

    def to_array(self) -> Floats:
        """The matrix in full."""
        lead = len(self.diagonal)
        return np.hstack([np.vstack([np.diag(self.diagonal), self.table[:lead].T]), self.table]) if lead else self.table


def square(root: Floats, extra: Floats, lead: int) -> Gram:
    """``root.T @ root + np.diag(extra)``, with only the diagonal of its first `lead` rows and columns."""
    return Gram(np.square(root[:, :lead]).sum(axis=0) + extra[:lead], root.T @ root[:, lead:])


@dataclass(frozen=True, slots=True)
class Reduced:
    """A Gram matrix on some of its positions, with the diagonal block eliminated.

    Attributes
    ----------
    size, block
        The order of the whole matrix, and of its diagonal block.
    lead, rest
        The chosen positions inside the diagonal block, and after it.
    diagonal, ratios
        The diagonal at `lead`, and the regression of each column of `rest` on the columns of `lead`.
    schur, squares
        The Gram matrix of the residuals of those regressions, and the diagonal at `rest` before them.
    """

    size: int
    block: int
    lead: Ints
    rest: Ints
    diagonal: Floats
    ratios: Floats
    schur: Floats
    squares: Floats


def reduce(gram: Gram, positions: Ints) -> Reduced:
    """Choose positions of a Gram matrix, and eliminate those in its diagonal block."""
    size = len(gram.table)
    block = len(gram.diagonal)
    if not block:
        corner = gram.table.take(positions, 0).take(positions, 1)
        return Reduced(size, 0, positions[:0], positions, gram.diagonal, corner[:0], corner, corner.diagonal())
    lead = positions[positions < block]
    rest = positions[positions >= block]
    columns = gram.table.take(rest - block, 1)
    corner = columns[rest]
    side = columns[lead]
    diagonal = gram.diagonal[lead]
    ratios = side / diagonal[:, None]
    return Reduced(size, block, lead, rest, diagonal, ratios, corner - side.T @ ratios, corner.diagonal())


def cholesky(matrix: Floats, squares: Floats) -> tuple[Floats, float]:
    """The lower factor, and the least share of its `squares` that any column keeps after the earlier ones.

    The share is 0 or NaN if the matrix is not positive definite.
    """
    if not len(matrix):
        return matrix, 1.0
    lower, failed = dpotrf(matrix, lower=True)
    return lower, 0.0 if failed else float((np.square(lower.diagonal()) / squares).min())


def lower_factor(matrix: Floats) -> Floats:
    """The factor of a matrix that should be positive definite. SciPy's own checks cost more than a small factor."""
    lower, failed = dpotrf(matrix, lower=True)
    if failed:
        raise np.linalg.LinAlgError
    return np.asarray(lower)


@dataclass(frozen=True, slots=True)
class Cholesky:
    """The inverse of a Gram matrix on chosen positions, taken as zero elsewhere.

    `clearance` is the least squared sine of the angle between a column and the earlier ones.
    """

    reduced: Reduced
    lower: Floats
    clearance: float

    def solve(self, right: Floats) -> Floats:
        """Multiply by the inverse. `right` is one vector in any shape, or a matrix of them in rows."""
        parts = self.reduced
        flat = right.reshape(-1, parts.size).T if right.size != parts.size else right.ravel()
        out = np.zeros(flat.shape)
        known = flat[parts.rest]
        if parts.block:
            known -= parts.ratios.T @ flat[parts.lead]
        if len(known):
            out[parts.rest] = known = dpotrs(self.lower, known, lower=True)[0]
        if parts.block:
            out[parts.lead] = (flat[parts.lead].T / parts.diagonal).T - parts.ratios @ known
        return out.T.reshape(right.shape)

    def root(self) -> tuple[Floats, Floats]:
        """The inverse as ``root.T @ root + np.diag(extra)``."""
        parts = self.reduced
        root = np.zeros((len(parts.rest), parts.size))
        extra = np.zeros(parts.size)
        inverse = dtrtri(self.lower, lower=True)[0] if len(root) else self.lower
        root[:, parts.rest] = inverse
        if parts.block:
            root[:, parts.lead] = -inverse @ parts.ratios.T
            extra[parts.lead] = 1 / parts.diagonal
        return root, extra

    def inverse(self) -> Gram:
        """The entries of the inverse that a row's quadratic form can touch."""
        return square(*self.root(), self.reduced.block)

    def log_determinant(self) -> float:
        """The log determinant of the matrix on the chosen positions."""
        return float(2 * np.log(self.lower.diagonal()).sum() + np.log(self.reduced.diagonal).sum())


@dataclass(frozen=True, slots=True)
class Along:
    """A curvature's inverse on the directions that leave one linear form as it is."""

    factor: Cholesky
    form: Floats
    path: Floats

    @classmethod
    def of(cls, factor: Cholesky, form: Floats) -> "Along":
        """`path` is how the quadratic approximation moves all coefficients to raise the form by one."""
        path = factor.solve(form)
        return cls(factor, form, path / np.vdot(path, form))

    @property
    def clearance(self) -> float:
        """That of the whole curvature."""
        return self.factor.clearance

    def solve(self, right: Floats) -> Floats:
        """Multiply by the inverse."""
        move = self.factor.solve(right)
        return move - self.path * np.vdot(self.form, move)


def factorize(gram: Gram, positions: Ints) -> Cholesky:
    """Factorize a Gram matrix on some of its positions. Check `clearance` before using the result."""
    parts = reduce(gram, positions)
    lower, clearance = cholesky(parts.schur, parts.squares)
    return Cholesky(parts, lower, clearance if not parts.block or (parts.diagonal > 0).all() else 0.0)
