"""One fit's deviance as a quadratic in its working set: the groups that are not zero, or that soon may not be."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from linkfit.arrays import Floats, Ints, Mask
from linkfit.errors import ConvergenceError
from linkfit.linalg.coordinate import Penalized, minimize
from linkfit.linalg.updating import UpdatedFactor
from linkfit.regularization.lasso.coordinates import Coordinates

_SINGULAR = 1e-14


class Strength(NamedTuple):
    """The multiples of the groups' lengths and of half their squares, and the error allowed in a slope."""

    l1: float
    l2: float
    slack: float


@dataclass(frozen=True)
class WorkingSet:
    """Some of the groups of some coordinates."""

    coordinates: Coordinates
    groups: Mask

    @cached_property
    def places(self) -> Ints:
        """The free coordinates and those of the groups."""
        free = self.coordinates.free
        return np.append(np.arange(free), free + np.flatnonzero(self.coordinates.spread_out(self.groups)))

    @cached_property
    def starts(self) -> Ints:
        """Where each group starts among the penalized ones of `places`."""
        return np.append(0, np.cumsum(np.diff(self.coordinates.starts)[self.groups]))

    @cached_property
    def weights(self) -> Floats:
        """What each group's length is multiplied by."""
        return self.coordinates.weights[self.groups]

    @cached_property
    def columns(self) -> tuple[Ints, sparse.csr_array]:
        """The positions of the stored columns that it moves, and how each coordinate moves their coefficients."""
        moves = self.coordinates.to_working[:, self.places]
        stored = len(self.coordinates.spread)
        positions, inner = np.unique(moves.indices % stored, return_inverse=True)
        shape = len(self.places), moves.shape[0] // stored * len(positions)
        return positions, sparse.csr_array(
            (moves.data, moves.indices // stored * len(positions) + inner, moves.indptr), shape
        )


@dataclass(frozen=True, slots=True)
class WorkingQuadratic:
    """The curvature of the mean deviance over two, with the free coordinates at their best for any others.

    Attributes
    ----------
    inverse, ratios
        The inverse curvature of the free coordinates, and how far those fall back as each other one rises.
    curvature, steepest
        That of the penalized coordinates, and the greatest of any coordinate.
    factor
        What one search leaves for the next.
    """

    working: WorkingSet
    inverse: Floats
    ratios: Floats
    curvature: Floats
    steepest: float
    factor: UpdatedFactor

    @classmethod
    def of(cls, working: WorkingSet, gram: Floats, same: "WorkingQuadratic | None" = None) -> "WorkingQuadratic":
        """From the information on the working set's `columns`. One with the `same` curvature hands on its factor."""
        moves, free = working.columns[1], working.coordinates.free
        whole = moves @ (moves @ gram).T
        whole /= working.coordinates.weight
        if not np.isfinite(whole.diagonal()).all():
            raise ConvergenceError("The lasso's weights overflowed. Use larger lambdas, or another link.")
        # A fold can leave free columns collinear.
        values, vectors = np.linalg.eigh(whole[:free, :free])
        kept = values > _SINGULAR * values.max(initial=0)
        inverse = (vectors[:, kept] / values[kept]) @ vectors[:, kept].T
        ratios = inverse @ whole[:free, free:]
        curvature = np.ascontiguousarray(whole[free:, free:] - whole[free:, :free] @ ratios)
        factor = same._factor_on(working) if same else UpdatedFactor.empty(len(curvature))
        return cls(working, inverse, ratios, curvature, float(whole.diagonal().max(initial=0)), factor)

    def _factor_on(self, working: WorkingSet) -> UpdatedFactor:
        free = working.coordinates.free
        places = np.full(working.coordinates.size, -1)
        places[working.places[free:]] = np.arange(len(working.places) - free)
        return self.factor.moved(places[self.working.places[free:]], len(working.places) - free)

    def minima(self, z: Floats, score: Floats, strengths: list[Strength]) -> Floats:
        """A row for the minimum under each penalty in turn, given the score at `z`. All are over `working.places`."""
        working, free = self.working, len(self.inverse)
        out = np.empty((len(strengths), len(z)))
        moving, slope = z[free:].copy(), score[free:] - score[:free] @ self.ratios
        for row, (l1, l2, slack) in zip(out, strengths, strict=True):
            problem = Penalized(self.curvature, working.starts, l1 * working.weights, l2)
            if not minimize(problem, self.factor, slope, moving, slack / 100):
                raise not_converged(l1 + l2)
            row[free:] = moving
        out[:, :free] = z[:free] + self.inverse @ score[:free] - (out[:, free:] - z[free:]) @ self.ratios.T
        return out


def not_converged(lam: float) -> ConvergenceError:
    """The error for a penalty at which no minimum was found."""
    return ConvergenceError(f"The lasso did not converge at lambda = {lam:.4g}. Give larger lambdas, or another link.")
