"""Least squares on few columns, which needs one sweep for each fold's X'WX and then no rows."""

from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

import numpy as np

from linkfit.arrays import Floats
from linkfit.linalg.rows import Block
from linkfit.matrices.design import Design
from linkfit.regularization.lasso.coordinates import ColumnSums, Coordinates, Roles
from linkfit.regularization.lasso.entries import times_vector
from linkfit.regularization.lasso.folds import Folded, by_fold, others
from linkfit.regularization.lasso.quadratic import WorkingQuadratic, WorkingSet
from linkfit.regularization.lasso.schedule import Schedule
from linkfit.regularization.lasso.sweeps import Slopes

_FEW_COLUMNS = 150
_MOST_CELLS = 50_000_000


def is_summable(design: Design, folds: int) -> bool:
    """Whether X'WX for each fold is small, or smaller than the rows."""
    width = design.basis.stored
    return (width <= _FEW_COLUMNS or 2 * width <= design.size) and folds * width**2 <= _MOST_CELLS


class Summed(NamedTuple):
    """For each fold: its weight, its columns' sums, X'WX, and the score and deviance at the coefficients `null`."""

    null: Floats
    weight: Floats
    first: Floats
    gram: Floats
    score: Floats
    deviance: Floats

    @classmethod
    def of(cls, folded: Folded, null: Floats) -> "Summed":
        """Sweep the rows."""
        return cls(null, *folded.rows.sum(partial(_sums, folded.count, null)))

    def column_sums(self, roles: Roles) -> ColumnSums:
        """What the scaling is learned from."""
        positions = (term.columns.positions for term in roles.terms)
        crossed = tuple(self.gram[:, at[:, None], at] for at in positions)
        return ColumnSums(self.weight, self.first, self.gram.diagonal(axis1=1, axis2=2), crossed)

    def path(self, coordinates: Coordinates, fold: int, schedule: Schedule) -> Floats:
        """The coordinates at each penalty, of the fit that leaves out a fold."""
        working = WorkingSet.of(coordinates, np.ones(len(coordinates.weights), dtype=bool))
        model = WorkingQuadratic.of(working, others(self.gram, fold)[np.ix_(working.positions, working.positions)])
        score = times_vector(coordinates.from_working, others(self.score, fold))
        return model.minima(coordinates.of_null(self.null), score, schedule.strengths())

    def held_out(self, fits: Mapping[int, Slopes]) -> Floats:
        """By fold and penalty, the deviance of a fold's rows under the fit that left them out."""
        out = np.zeros((len(self.gram), max(len(fit.coef) for fit in fits.values())))
        for fold, fit in fits.items():
            moves = fit.stored(len(self.null))[:, 0] - self.null
            out[fold] = self.deviance[fold] + (moves * (moves @ self.gram[fold] - 2 * self.score[fold])).sum(axis=1)
        return np.maximum(out, 0.0)


def _sums(count: int, null: Floats, block: Block) -> tuple[Floats, ...]:
    weight, deviance = np.zeros((2, count))
    first, score = np.zeros((2, count, len(null)))
    gram = np.zeros((count, len(null), len(null)))
    for fold, part in by_fold(block):
        residuals = part.y - part.predictor(null)
        weighted = part.weighted(np.array([np.ones(len(residuals)), residuals]))
        weight[fold], deviance[fold] = weighted[0].sum(), weighted[1] @ residuals
        first[fold], score[fold] = part.x.back(weighted)
        gram[fold] = part.x.gram(part.weights).to_array()
    return weight, first, gram, score, deviance
