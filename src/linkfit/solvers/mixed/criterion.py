"""What the search for variances minimizes: minus twice a marginal log-likelihood."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from linkfit.arrays import Floats, Mask
from linkfit.solvers.mixed.elimination import Elimination


class Marginal(NamedTuple):
    """A criterion at one point.

    Attributes
    ----------
    slopes, gradient
        Its derivatives in each factor's root, and in the other parameters.
    expected
        The part of `slopes` that does not depend on the responses. At the minimum it balances the effects' squares.
    modes
        Each factor's effects in `u`, by column and group.
    coef, dispersion
        The fixed coefficients, as a move from those of the plain fit, and the residual variance if there is one.
    """

    value: float
    slopes: Sequence[Floats]
    gradient: Floats
    expected: Sequence[Floats]
    modes: Sequence[Floats]
    coef: Floats
    dispersion: float
    elimination: Elimination


class MarginalCriterion(Protocol):
    """A function of the factors' roots and of some other parameters."""

    def __call__(self, roots: Sequence[Floats], others: Floats) -> Marginal:
        """Its value and derivatives."""


@dataclass(frozen=True)
class Triangles:
    """Lays out the lower triangles of the roots and then the other parameters as one vector.

    `masks` says, for each factor, which of its columns may be correlated.
    """

    masks: Sequence[Mask]

    @property
    def size(self) -> int:
        """The number of variances and covariances."""
        return sum(int(np.tril(mask).sum()) for mask in self.masks)

    def packed(self, roots: Sequence[Floats], others: Floats) -> Floats:
        """The vector."""
        return np.concatenate([*(root[np.tril(mask)] for root, mask in zip(roots, self.masks, strict=True)), others])

    def unpacked(self, vector: Floats) -> tuple[list[Floats], Floats]:
        """The roots and the other parameters."""
        roots = []
        for mask in map(np.tril, self.masks):
            roots.append(np.zeros(mask.shape))
            roots[-1][mask], vector = np.split(vector, [mask.sum()])
        return roots, vector

    @staticmethod
    def off_zero(roots: Sequence[Floats]) -> list[Floats]:
        """The roots with nothing near 0 on their diagonals, as a search that starts there stays there."""
        return [root + np.diag(np.where(np.abs(root.diagonal()) < 0.01, 0.05, 0.0)) for root in roots]

    def balanced(self, roots: Sequence[Floats], found: Marginal) -> list[Floats]:
        """Roots under which the effects would spread as they were found to, by Fellner and Schall's fixed point."""
        moved = []
        for root, mask, expected, modes in zip(roots, self.masks, found.expected, found.modes, strict=True):
            due = root.T @ expected / 2 * mask
            # The floor keeps a root off zero, where its gradient vanishes whether or not that is the minimum.
            floor = np.eye(len(root)) * (0.01 * due.diagonal() + 1e-10)
            seen = modes @ modes.T / found.dispersion * mask
            wanted, present = (np.linalg.cholesky(each + floor) for each in (seen, (due + due.T) / 2))
            moved.append(root @ wanted @ np.linalg.inv(present) * np.tril(mask))
        return moved
