"""A sandwich covariance, with what it cannot measure and the degrees of freedom of what it can."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy import sparse

from linkfit.arrays import Floats
from linkfit.errors import DataWarning, warn
from linkfit.fitting.covariance import Covariance
from linkfit.fitting.sandwich.grouped import triangle
from linkfit.fitting.sandwich.satterthwaite import Satterthwaite
from linkfit.linalg.gram import Gram
from linkfit.linalg.matrix import Matrix
from linkfit.linalg.parameters import ParameterIndex
from linkfit.parallel.spread import no_rows

# An estimate has no robust error if the residuals are blind to more than this share of its model-based variance.
_MOST_UNMEASURED = 0.01
LACKING = "CR2 intervals need the rows for their degrees of freedom, so they are NaN. Use lk.load(path, data=...)."


@dataclass(frozen=True)
class RobustCovariance:
    """The cross-products of ``mix @ bread.root + own``. It has the methods of a `Covariance`, with NaN if unmeasured.

    Attributes
    ----------
    own
        What each row of `mix` adds to the coefficients of the widest factor's levels. Being sparse, it keeps the
        memory in proportion to the levels.
    unmeasured, noise
        The part of the bread along which rows or clusters are fitted exactly, and the multiple of the bread that
        rounding alone could give.
    df
        The degrees of freedom of each of the model's coefficients.
    clusters, strata
        The number of clusters in each way of clustering, and of a survey's strata.
    hotelling, leverages
        Whether this is CR2, and what gives any combination its own degrees of freedom. That can reveal rows, and so is
        not saved.
    even
        Whether every combination has so many degrees of freedom that those of its coefficients will do.
    """

    bread: Covariance
    mix: Floats
    own: sparse.csr_array
    unmeasured: Covariance
    noise: float
    df: Floats
    clusters: tuple[int, ...] = ()
    strata: int = 0
    hotelling: bool = False
    leverages: tuple[Satterthwaite, ...] = ()
    even: bool = False

    @cached_property
    def _dense(self) -> Covariance:
        return Covariance(triangle(self.mix) @ self.bread.root, np.zeros_like(self.bread.extra))

    @cached_property
    def _cross(self) -> Floats:
        return np.asarray((self.own.T @ self.mix).T)

    @cached_property
    def _own_squares(self) -> Floats:
        return np.asarray(self.own.power(2).sum(axis=0))

    @property
    def design_effect(self) -> float:
        """The mean ratio of this variance to the bread's, over the dense coordinates."""
        return float(np.square(self.mix).sum() / max(self.mix.shape[1], 1))

    def _measured(self, variances: Floats, model_based: Floats, unmeasured: Floats) -> Floats:
        blind = (unmeasured > _MOST_UNMEASURED * model_based) | (variances < self.noise * model_based)
        return np.where(blind, np.nan, variances)

    def variances(self, index: ParameterIndex) -> Floats:
        """The variance of each of the model's coefficients."""
        cross = (index.to_model(self._cross) * index.to_model(self.bread.root)).sum(axis=0)
        found = self._dense.variances(index) + 2 * cross + self._own_squares[index.positions]
        return self._measured(found, self.bread.variances(index), self.unmeasured.variances(index))

    def matrix(self, index: ParameterIndex) -> Floats:
        """The covariance of the model's coefficients, whether measured or not."""
        matrix = self._dense.matrix(index)
        if self.own.nnz:
            own = self.own[:, index.positions]
            cross = index.to_model(self._cross).T @ index.to_model(self.bread.root)
            matrix += cross + cross.T + (own.T @ own).toarray()
        return matrix

    def whiten(self, forms: Floats) -> Floats:
        """A row for each linear form of the working coefficients, whose inner products are their covariances."""
        touched = np.flatnonzero(forms.any(axis=0))
        own = self.own[:, touched]
        if own.nnz:
            root = (forms @ self.bread.root.T) @ self.mix.T + (own @ forms[:, touched].T).T
        else:
            root = self._dense.whiten(forms)
        squares = [
            np.square(part).sum(axis=1) for part in (root, self.bread.whiten(forms), self.unmeasured.whiten(forms))
        ]
        return np.where(np.isnan(self._measured(*squares))[:, None], np.nan, root)

    def of_rows(self, lead: int) -> Callable[[Matrix], Floats]:
        """The function that gives the variance of the linear predictor of each working row."""
        root = self.bread.root
        cross = self._cross
        diagonal = 2 * (cross * root).sum(axis=0) + self._own_squares
        form = self._dense.form(lead) + Gram(diagonal[:lead], cross.T @ root[:, lead:])
        return partial(self._row_variances, (form, self.bread.form(lead), self.unmeasured.form(lead)))

    def _row_variances(self, forms: tuple[Gram, Gram, Gram], x: Matrix) -> Floats:
        return self._measured(*(x.quadratic(form) for form in forms))

    @property
    def lacks_degrees(self) -> bool:
        """Whether combinations need degrees of freedom of their own, which a loaded fit cannot give."""
        return self.hotelling and not (self.leverages or self.even)

    def degrees(self, weights: Floats, index: ParameterIndex) -> Floats:
        """The degrees of freedom of each of some combinations of the model's coefficients."""
        involved = weights != 0
        df = np.fmin.reduce(np.where(involved, self.df, np.nan), axis=1, initial=np.nan)
        df[np.isnan(df)] = np.fmin.reduce(self.df, axis=None, initial=np.inf)
        several = involved.sum(axis=1) > 1
        df[several] = self.refined(index.lift(weights[several]), df[several])
        return np.asarray(df)

    def refined(self, forms: Floats, least: Floats, *, many: bool = False) -> Floats:
        """The degrees of freedom of some working forms, or where they have none the `least` of their coefficients'."""
        if self.lacks_degrees and len(forms):
            warn(DataWarning(LACKING))
            return np.full(len(forms), np.nan)
        if not self.leverages:
            return least
        dense, on_levels = np.hsplit(self.bread.whiten(forms), [len(self.bread.root)])
        df = np.min([each.with_levels(dense, on_levels, many=many) for each in self.leverages], axis=0)
        return np.where(np.isnan(df), least, df)

    def joint_degrees(self, weights: Floats, index: ParameterIndex, rank: int) -> float:
        """The degrees of freedom behind the covariance of some combinations, `rank` of which are independent."""
        if self.lacks_degrees and np.count_nonzero(weights) > 1:
            no_rows()
        dense, on_levels = np.hsplit(self.bread.whiten(index.lift(weights)), [len(self.bread.root)])
        if self.leverages and rank > 1 and not on_levels.any():
            return min(each.jointly(dense, rank) for each in self.leverages)
        return float(self.degrees(weights, index).min())
