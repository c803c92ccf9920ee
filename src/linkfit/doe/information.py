"""What a set of runs can tell about a model's coefficients, once its blocks are allowed for."""

from dataclasses import dataclass

import numpy as np

from linkfit.arrays import Floats, Ints, Mask

# Settings that were rounded in a file leave this much of a dependence between columns.
_TOLERANCE = 1e-7


@dataclass(frozen=True)
class Information:
    """A model matrix, decomposed. All variances are in units of the error variance.

    Attributes
    ----------
    basis, sizes
        The directions in which the coefficients are determined, and their singular values.
    scores
        Each run's coordinates along those directions, scaled so that the columns are orthonormal.
    leverage
        Each run's leverage, with its block's share.
    df_residual
        The runs left after the coefficients and the blocks.
    orthogonal_blocks
        Whether differences between blocks leave the coefficients as they are.
    """

    basis: Floats
    sizes: Floats
    scores: Floats
    leverage: Floats
    df_residual: int
    orthogonal_blocks: bool

    @property
    def estimable(self) -> Mask:
        """Which coefficients have an estimate of their own."""
        return np.isfinite(self.variance(np.eye(len(self.basis))))

    @property
    def matrix(self) -> Floats:
        """The information matrix for one run's worth of the design."""
        return np.asarray(self.basis * self.sizes**2 @ self.basis.T / len(self.leverage))

    @property
    def influence(self) -> Floats:
        """How each coefficient, in a row, moves with each run's result."""
        return np.asarray(self.basis / self.sizes @ self.scores.T)

    def regress(self, columns: Floats) -> tuple[Floats, Floats]:
        """The coefficients of some columns on the model's, NaN where there is no estimate, and their residuals."""
        coefficients = np.where(self.estimable[:, None], self.influence @ columns, np.nan)
        return coefficients, columns - self.scores @ (self.scores.T @ columns)

    def variance(self, rows: Floats) -> Floats:
        """The variance of each row's combination of the coefficients, infinite where it cannot be estimated."""
        parts = rows @ self.basis
        variance = np.square(parts / self.sizes).sum(axis=1)
        if len(self.sizes) < len(self.basis):
            beyond = np.linalg.norm(rows - parts @ self.basis.T, axis=1)
            variance[beyond > 10 * _TOLERANCE * np.linalg.norm(rows, axis=1)] = np.inf
        return np.asarray(variance)


def block_shifts(x: Floats, blocks: Ints) -> Floats:
    """For each run, how far its block's mean of each column is from the mean of all runs."""
    counts = np.bincount(blocks)
    sums = np.zeros((len(counts), x.shape[1]))
    np.add.at(sums, blocks, x)
    return np.asarray((sums / counts[:, None] - x.mean(axis=0))[blocks])


def inform(x: Floats, blocks: Ints | None = None) -> Information:
    """Decompose a model matrix. Block effects average to zero over the runs, so the intercept is their mean."""
    blocks = np.zeros(len(x), dtype=np.intp) if blocks is None else blocks
    counts = np.bincount(blocks)
    shifts = block_shifts(x, blocks)
    left, sizes, right = np.linalg.svd(x - shifts, full_matrices=False)
    rank = int((sizes > _TOLERANCE * sizes[0]).sum())
    scores = left[:, :rank]
    leverage = np.square(scores).sum(axis=1) + 1 / counts[blocks] - 1 / len(x)
    orthogonal = bool(np.abs(shifts).max() <= 1e-4 * np.abs(x).max())
    return Information(right[:rank].T, sizes[:rank], scores, leverage, len(x) - rank - len(counts) + 1, orthogonal)
