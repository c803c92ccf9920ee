"""One fit's deviance as a quadratic in its working set: the groups that are not zero, or that soon may not be."""

from typing import NamedTuple

import numpy as np

from linkfit.arrays import Floats, Ints, Mask
from linkfit.compiler.jit import compiled
from linkfit.errors import ConvergenceError
from linkfit.linalg.coordinate import Penalized, minimize
from linkfit.linalg.updating import UpdatedFactor, dot, subtract
from linkfit.regularization.lasso.coordinates import Coordinates
from linkfit.regularization.lasso.entries import Entries, times_matrix

_SINGULAR = 1e-14


class WorkingSet(NamedTuple):
    """Some of the groups of some coordinates.

    Attributes
    ----------
    places
        The free coordinates and those of the groups.
    starts
        Where each group starts among the penalized ones of `places`.
    positions, moves
        The stored columns that it moves, and how each coordinate moves their coefficients.
    """

    coordinates: Coordinates
    groups: Mask
    places: Ints
    starts: Ints
    positions: Ints
    moves: Entries

    @classmethod
    def of(cls, coordinates: Coordinates, groups: Mask) -> "WorkingSet":
        """The set of the groups that are marked."""
        free = coordinates.free
        sizes = np.diff(coordinates.starts)
        places = np.append(np.arange(free), free + np.flatnonzero(np.repeat(groups, sizes)))
        positions, moves = coordinates.to_working.narrowed(places, coordinates.size, len(coordinates.spread))
        return cls(coordinates, groups, places, np.append(0, np.cumsum(sizes[groups])), positions, moves)


class WorkingQuadratic(NamedTuple):
    """The curvature of the mean deviance over two, with the free coordinates at their best for any others.

    Attributes
    ----------
    places, starts, weights
        The working set's coordinates, where its groups start, and what their lengths are multiplied by.
    inverse, ratios
        The inverse curvature of the free coordinates, and how far those fall back as each other one rises.
    curvature, steepest
        That of the penalized coordinates, and the greatest of any coordinate.
    factor
        What one search leaves for the next.
    """

    places: Ints
    starts: Ints
    weights: Floats
    inverse: Floats
    ratios: Floats
    curvature: Floats
    steepest: float
    factor: UpdatedFactor

    @classmethod
    def of(cls, working: WorkingSet, gram: Floats, same: "WorkingQuadratic | None" = None) -> "WorkingQuadratic":
        """From the information at the working set's `positions`. One with the `same` curvature hands on its factor."""
        coordinates = working.coordinates
        free = coordinates.free
        rows, columns, values, _ = working.moves
        back = Entries(columns, rows, values / coordinates.weight**0.5, len(working.places))
        whole = times_matrix(back, times_matrix(back, np.ascontiguousarray(gram)).T.copy())
        steepest = float(whole.diagonal().max(initial=0))
        if not steepest < np.inf:
            raise ConvergenceError("The lasso's weights overflowed. Use larger lambdas, or another link.")
        # A fold can leave free columns collinear.
        values, vectors = np.linalg.eigh(whole[:free, :free])
        kept = values > _SINGULAR * values.max(initial=0)
        inverse = (vectors[:, kept] / values[kept]) @ vectors[:, kept].T
        ratios = inverse @ whole[:free, free:]
        curvature = np.dot(whole[free:, :free], -ratios)
        curvature += whole[free:, free:]
        factor = same._factor_on(working) if same else UpdatedFactor.empty(len(curvature))
        weights = coordinates.weights[working.groups]
        return cls(working.places, working.starts, weights, inverse, ratios, curvature, steepest, factor)

    def _factor_on(self, working: WorkingSet) -> UpdatedFactor:
        free = working.coordinates.free
        places = np.full(working.coordinates.size, -1)
        places[working.places[free:]] = np.arange(len(working.places) - free)
        return self.factor.moved(places[self.places[free:]], len(working.places) - free)

    def minima(self, z: Floats, score: Floats, strengths: Floats) -> Floats:
        """A row for the minimum under each of a `Schedule`'s strengths in turn, given the score at `z`."""
        out = np.zeros((len(strengths), len(z)))
        if (reached := _fill_minima(self, z, score, strengths, out)) < len(strengths):
            raise not_converged(strengths[reached])
        return out


@compiled
def _fill_minima(model: WorkingQuadratic, z: Floats, score: Floats, strengths: Floats, out: Floats) -> int:
    """Fill the rows of `out` at the working set's places, and say how many minima were reached."""
    places, starts, weights, inverse, ratios, curvature, _, factor = model
    free = len(inverse)
    moving, slope, moved = np.empty(len(curvature)), np.empty(len(curvature)), np.empty(len(curvature))
    limits = np.empty(len(weights))
    for at in range(len(moving)):
        moving[at] = z[places[free + at]]
        slope[at] = score[places[free + at]]
    for at in range(free):
        subtract(slope, score[at], ratios[at])
    for row in range(len(strengths)):
        for group in range(len(weights)):
            limits[group] = strengths[row, 0] * weights[group]
        problem = Penalized(curvature, starts, limits, strengths[row, 1])
        if not minimize(problem, factor, slope, moving, strengths[row, 2] / 100):
            return row
        for at in range(len(moving)):
            out[row, places[free + at]] = moving[at]
            moved[at] = moving[at] - z[places[free + at]]
        for at in range(free):
            out[row, at] = z[at] + dot(inverse[at], score) - dot(ratios[at], moved)
    return len(strengths)


def not_converged(strength: Floats) -> ConvergenceError:
    """The error for a penalty at which no minimum was found."""
    l1, l2, _ = strength
    return ConvergenceError(
        f"The lasso did not converge at lambda = {l1 + l2:.4g}. Give larger lambdas, or another link."
    )
