"""A sandwich covariance, with what it cannot measure and the degrees of freedom of what it can."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy import sparse

from linkfit.arrays import Floats
from linkfit.fitting.covariance import Covariance
from linkfit.fitting.sandwich.grouped import triangle
from linkfit.fitting.sandwich.satterthwaite import Satterthwaite
from linkfit.linalg.gram import Gram
from linkfit.linalg.matrix import Matrix
from linkfit.linalg.parameters import ParameterIndex
from linkfit.parallel.spread import NoRows

# An estimate has no robust error if the residuals are blind to more than this share of its model-based variance.
_MOST_UNMEASURED = 0.01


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
        Whether this is CR2, and while the rows are at hand, what gives any combination its own degrees of freedom.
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
        root, cross = self.bread.root, self._cross
        diagonal = 2 * (cross * root).sum(axis=0) + self._own_squares
        form = self._dense.form(lead) + Gram(diagonal[:lead], cross.T @ root[:, lead:])
        return partial(self._row_variances, (form, self.bread.form(lead), self.unmeasured.form(lead)))

    def _row_variances(self, forms: tuple[Gram, Gram, Gram], x: Matrix) -> Floats:
        return self._measured(*(x.quadratic(form) for form in forms))

    def degrees(self, weights: Floats, index: ParameterIndex) -> Floats:
        """The degrees of freedom of each of some combinations of the model's coefficients.

        Without the rows, or where it involves the levels of a very wide factor, a combination gets the least of its
        coefficients'.
        """
        involved = weights != 0
        df = np.fmin.reduce(np.where(involved, self.df, np.nan), axis=1, initial=np.nan)
        whitened = self.bread.whiten(index.lift(weights))
        width = len(self.bread.root)
        exact = (involved.sum(axis=1) > 1) & ~whitened[:, width:].any(axis=1)
        if self.leverages and exact.any():
            with suppress(NoRows):
                df[exact] = np.min([each.singly(whitened[exact, :width]) for each in self.leverages], axis=0)
        return np.asarray(np.where(np.isnan(df), np.fmin.reduce(self.df, axis=None, initial=np.inf), df))

    def joint_degrees(self, weights: Floats, index: ParameterIndex, rank: int) -> float:
        """The degrees of freedom behind the covariance of some combinations, `rank` of which are independent."""
        whitened = self.bread.whiten(index.lift(weights))
        width = len(self.bread.root)
        if self.leverages and rank > 1 and not whitened[:, width:].any():
            with suppress(NoRows):
                return min(each.jointly(whitened[:, :width], rank) for each in self.leverages)
        return float(self.degrees(weights, index).min())
