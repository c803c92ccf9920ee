"""Trace the lasso's path on all the rows and without each fold, and score each fold."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from linkfit import settings
from linkfit.arrays import Floats, Ints
from linkfit.errors import DataError
from linkfit.likelihoods.base import Likelihood
from linkfit.parallel.threads import map_all
from linkfit.regularization.lasso.coordinates import ColumnSums, Coordinates, Roles, learn_coordinates
from linkfit.regularization.lasso.descent import MOST_NONZERO, Ask, Asking, Descent, Found
from linkfit.regularization.lasso.entries import times_matrix, times_vector
from linkfit.regularization.lasso.folds import WHOLE
from linkfit.regularization.lasso.schedule import Schedule
from linkfit.regularization.lasso.summed import Summed, is_summable
from linkfit.regularization.lasso.sweeps import Slopes, Sweeper

TOLERANCE = 1e-6
"""The share of lambda by which a point of a path may miss the optimality conditions."""
# The folds' fits only score, and their last step takes them far closer than this.
_FOLD_TOLERANCE = 1e-3
_FITS_AT_ONCE = 16
_VECTORS_OF_A_FIT = 45
_SQUARES_OF_A_FIT = 5
_SPARE_CELLS = 25_000_000
_MANY_CELLS = 1_000_000
_PATH_LENGTH = 100


class LassoPath(NamedTuple):
    """At descending penalties: the fit, and the mean deviance of the held-out rows with its standard error."""

    lambdas: Floats
    slopes: Slopes
    deviance: Floats
    std_error: Floats

    def at(self, place: int) -> "LassoPath":
        """The path of one of its penalties."""
        one = slice(place, place + 1)
        return LassoPath(self.lambdas[one], self.slopes.at(one), self.deviance[one], self.std_error[one])


@dataclass(frozen=True)
class LassoTracer:
    """Rows in folds, the roles of their columns, the lasso's share in the penalty, and the fit with no slopes."""

    sweeper: Sweeper
    roles: Roles
    alpha: float
    null: Floats
    likelihood: Likelihood

    @cached_property
    def _summed(self) -> Summed | None:
        folded = self.sweeper.folded
        summable = self.sweeper.likelihood.quadratic and is_summable(self.sweeper.design, folded.count)
        return Summed.of(folded, self.null) if summable else None

    @cached_property
    def _sums(self) -> ColumnSums:
        return self._summed.column_sums(self.roles) if self._summed else ColumnSums.of(self.sweeper.folded, self.roles)

    @property
    def folds(self) -> list[int]:
        """The folds that have rows."""
        return list(np.flatnonzero(self._sums.weight).tolist())

    def _coordinates(self, fold: int) -> Coordinates:
        return learn_coordinates(self._sums, self.roles, fold, intercept=self.sweeper.design.encoder.formula.intercept)

    @cached_property
    def whole(self) -> Coordinates:
        """The coordinates of the fit to all the rows."""
        return self._coordinates(WHOLE)

    @cached_property
    def _steepest(self) -> float:
        """The largest pull on a group at the fit with no slopes, or 0 if that is only rounding."""
        whole, summed = self.whole, self._summed
        if not len(whole.weights):
            raise DataError("The lasso needs a penalized column that varies. Add terms, or use lk.glm.")
        if summed:
            deviance, score = summed.deviance.sum(), summed.score.sum(axis=0)
        else:
            deviance, score, _ = self.sweeper.answers([WHOLE], [Ask(self.null, None)])[0]
        score = times_vector(whole.from_working, score)
        pulls = whole.lengths(score) / whole.weights
        # Only in a linear model are the score and the residuals in the same units.
        rounding = 1e-12 * (deviance / whole.weight) ** 0.5 if self.likelihood.quadratic else 0.0
        free = np.abs(score[: whole.free]).max(initial=0)
        return float(pulls.max()) if pulls.max() > max(rounding, 100 * free) else 0.0

    @property
    def top(self) -> float:
        """The least penalty at which every slope is zero. Ridge has none, so as in glmnet alpha counts from 0.001."""
        return (self._steepest or 1.0) / max(self.alpha, 1e-3)

    def default_lambdas(self) -> Floats:
        """From `top` down, as glmnet's are: less far with more columns than rows."""
        if not self._steepest:
            raise DataError(
                "Every slope is zero at any lambda: the penalized columns repeat the unpenalized ones, or are exactly "
                "uncorrelated with the response. Add other terms, or use lk.glm."
            )
        design = self.sweeper.design
        depth = 1e-4 if design.nobs >= design.encoder.width else 1e-2
        return np.asarray(self.top * np.geomspace(1, depth, _PATH_LENGTH))

    def trace(self, lambdas: Floats, folds: list[int]) -> tuple[LassoPath, dict[int, Slopes]]:
        """The path as far as every fit reaches, scored on any folds, and those folds' own fits."""
        fits: dict[int, Slopes] = {}
        wanted = [WHOLE, *folds]
        schedule = Schedule(lambdas, self.alpha, self.top, TOLERANCE)
        for some in np.array_split(wanted, -(-len(wanted) // self._at_once)):
            batch = some.tolist()
            for found in map_all(
                partial(self._fits, schedule._replace(lambdas=lambdas)),
                [batch[at :: self._ways] for at in range(self._ways)],
            ):
                fits |= found
            lambdas = lambdas[: min(len(fit.coef) for fit in fits.values())]
        fits = {fold: fit.at(slice(len(lambdas))) for fold, fit in fits.items()}
        whole = fits.pop(WHOLE)
        if not (folds and len(lambdas)):
            return LassoPath(lambdas, whole, np.full(len(lambdas), np.nan), np.full(len(lambdas), np.nan)), fits
        weights = self._sums.weight[folds]
        means = (self._summed or self.sweeper).held_out(fits)[folds] / weights[:, None]
        with np.errstate(all="ignore"):
            mean = weights @ means / weights.sum()
            error = np.sqrt(weights @ np.square(means - mean) / weights.sum() / (len(folds) - 1))
        return LassoPath(lambdas, whole, mean, error), fits

    @property
    def _at_once(self) -> int:
        """How many fits go down the path together. On wide data, each holds a fair share of the table's size."""
        rows, size = self.sweeper.folded.rows.size, self.whole.size
        each = _VECTORS_OF_A_FIT * size + _SQUARES_OF_A_FIT * min(rows, size, MOST_NONZERO) ** 2
        room = max(rows * self.sweeper.design.basis.stored, _SPARE_CELLS)
        return int(np.clip(room // each, self._ways, _FITS_AT_ONCE))

    @cached_property
    def _ways(self) -> int:
        """Among how many threads the fits are shared out, which pays if a large table is one block."""
        rows, whole = self.sweeper.folded.rows, self.whole
        return settings.threads() if len(rows.blocks) == 1 and rows.size * whole.size > _MANY_CELLS else 1

    def _fits(self, schedule: Schedule, folds: list[int]) -> dict[int, Slopes]:
        coordinates = {fold: self.whole if fold == WHOLE else self._coordinates(fold) for fold in folds}
        if summed := self._summed:
            # Steps cost no sweeps here, so they may as well be exact.
            exact = schedule._replace(tolerance=TOLERANCE / 1000)
            return {
                fold: _slopes(own, np.arange(own.size), summed.path(own, fold, exact))
                for fold, own in coordinates.items()
            }
        likelihood = self.sweeper.likelihood
        searches = {
            fold: Descent(own, likelihood.quadratic, 1e-14 * likelihood.energy / own.weight).follow(
                self.null, schedule if fold == WHOLE else schedule._replace(tolerance=_FOLD_TOLERANCE)
            )
            for fold, own in coordinates.items()
        }
        return {fold: _found(coordinates[fold], found) for fold, found in _together(self.sweeper, searches).items()}


def _together(sweeper: Sweeper, searches: Mapping[int, Asking[Found]]) -> dict[int, Found]:
    """Run some searches to their ends. Each sweep answers all of them, wherever on its path each is."""
    asks = {fold: next(search) for fold, search in searches.items()}
    results = {}
    while asks:
        # With many columns a sweep without scores costs little, so those asks go first and the others wait.
        unscored = {fold: own for fold, own in asks.items() if not own[0].scored and sweeper.is_wide}
        turn = unscored or dict(asks)
        folds = [fold for fold, own in turn.items() for _ in own]
        answers = iter(sweeper.answers(folds, [ask for own in turn.values() for ask in own]))
        for fold, own in turn.items():
            try:
                asks[fold] = searches[fold].send([next(answers) for _ in own])
            except StopIteration as end:
                results[fold] = end.value
                del asks[fold]
    return results


def _found(coordinates: Coordinates, found: Found) -> Slopes:
    places = np.concatenate([np.empty(0, dtype=np.intp), *(places for places, _ in found)])
    values = np.concatenate([np.empty(0), *(values for _, values in found)])
    penalties = np.repeat(np.arange(len(found)), [len(places) for places, _ in found])
    kept = values != 0
    used = np.bincount(places[kept], minlength=coordinates.size) > 0
    z = np.zeros((len(found), used.sum()))
    z[penalties[kept], (np.cumsum(used) - 1)[places[kept]]] = values[kept]
    return _slopes(coordinates, np.flatnonzero(used), z)


def _slopes(coordinates: Coordinates, places: Ints, z: Floats) -> Slopes:
    """The coefficients, from a row for each penalty of the coordinates at some places."""
    stored = len(coordinates.spread)
    positions, to_sets = coordinates.to_sets.narrowed(places, coordinates.size, stored)
    coef = times_matrix(to_sets, z.T.copy()).T
    return Slopes(positions, coef.reshape(len(z), coordinates.to_sets.height // stored, len(positions)))
