"""A run of rows as a fit sees them, with the sums that several effects share."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from linkfit.arrays import Floats
from linkfit.data.columns import Column
from linkfit.data.table import Table
from linkfit.effects import curve
from linkfit.effects.integrated import EffectDistribution, integrated
from linkfit.effects.quantities import Quantities
from linkfit.effects.terms import Terms, products
from linkfit.fitting.estimate import Estimate
from linkfit.likelihoods.base import Likelihood
from linkfit.linalg.matrix import Matrix
from linkfit.linalg.parameters import ParameterIndex
from linkfit.matrices.layout import Layout, encode, read_offset
from linkfit.solvers.solution import Solution

_EDGE = 1e-8


@dataclass(frozen=True)
class MeanModel:
    """What a sweep needs of an estimate.

    Attributes
    ----------
    terms, coef
        All terms, and a row of the model's coefficients for each linear predictor.
    rate
        Whether the offset is left out, so that a mean is for one unit of exposure.
    random
        Any random effects over which a mean is averaged.
    """

    layout: Layout
    solution: Solution
    likelihood: Likelihood
    terms: Terms
    coef: Floats
    rate: bool
    random: EffectDistribution | None = None

    @classmethod
    def of(cls, estimate: Estimate, *, rate: bool) -> Self:
        """An estimate's model of the mean."""
        layout, index = estimate.design.layout, estimate.index
        coef = index.split(index.to_model(estimate.solution.coef))[0]
        return cls(layout, estimate.solution, estimate.likelihood, Terms.of(layout, layout.encoder.terms), coef, rate)

    @property
    def index(self) -> ParameterIndex:
        """Where each parameter lies."""
        return self.solution.index

    @property
    def regular(self) -> bool:
        """Whether terms can be changed by themselves. Aliases, limits, new bases and integrals need whole rows."""
        return self.solution.null is None and not (self.solution.limit or self.index.basis.steps or self.random)

    @property
    def blend(self) -> Floats:
        """An amount of each linear predictor, with no simple relation by which their drifts could cancel."""
        return np.exp(np.arange(self.index.linear) / self.index.linear)

    def at(self, x: Matrix, offset: Floats | None) -> tuple[Floats, Floats | None]:
        """The finite predictors of working rows, and any limits of the likelihood's contrasts."""
        eta = self.index.times(x, self.index.uncentred(self.solution.coef))
        if offset is not None:
            eta[0] += offset
        return eta, self.solution.contrast_signs(self.likelihood, x)

    def invalid(self, eta: Floats) -> Floats | float:
        """How many of the first predictors along the last axis give a mean outside the family's range."""
        low, high = self.likelihood.valid_range
        return np.asarray(((eta < low - _EDGE) | (eta > high + _EDGE)).sum(axis=-1), dtype=np.float64)

    @property
    def bounded(self) -> bool:
        """Whether a predictor can be invalid."""
        return bool(np.isfinite(self.likelihood.valid_range).any())


@dataclass(frozen=True)
class Run:
    """Rows with their weights in an average. They are `made_up` if some column has been set."""

    model: MeanModel
    table: Table
    weights: Floats | None
    made_up: bool = False

    def __len__(self) -> int:
        return len(self.table)

    def setting(self, columns: dict[str, Column]) -> "Run":
        """The rows with other values in some columns."""
        if not columns:
            return self
        table = replace(self.table, columns={**self.table.columns, **columns})
        return Run(self.model, table, self.weights, made_up=True)

    @cached_property
    def _encoded(self) -> tuple[Matrix, bool]:
        model = self.model
        if not self.made_up:
            return encode(model.layout, self.table), False
        stored, unknown = model.terms.encode(self.table)
        return stored, bool(unknown.any())

    @property
    def unknown(self) -> bool:
        """Whether some row has a level that the fit lacks."""
        return self._encoded[1]

    @cached_property
    def x(self) -> Matrix:
        """The working rows."""
        return self.model.index.basis.apply(self._encoded[0])

    @cached_property
    def predictors(self) -> tuple[Floats, Floats | None]:
        """The finite predictors, and any limits of the likelihood's contrasts."""
        model = self.model
        return model.at(self.x, None if model.rate else read_offset(model.layout.encoder, self.table))

    @cached_property
    def response(self) -> tuple[Floats, Floats]:
        """The means, and their Jacobian times the weights."""
        if random := self.model.random:
            mean, slope = integrated(self.model.likelihood.link, self.predictors[0][0], random.variances(self.table))
            return mean[None], self.weighted(slope[None, None])
        mean, jacobian = curve.response(self.model.likelihood, *self.predictors)
        return mean, self.weighted(jacobian)

    @cached_property
    def bend(self) -> Floats:
        """The derivative of the weighted Jacobian in each linear predictor."""
        likelihood = self.model.likelihood
        if curve.has_link(likelihood, "logit"):
            mean, jacobian = self.response
            return (jacobian * (1 - 2 * mean))[None]
        return self.weighted(curve.bend(likelihood, *self.predictors, self.model.index.linear))

    @cached_property
    def unit_slopes(self) -> tuple[Floats, Floats]:
        """By linear predictor and mean: the sum of the slopes in that predictor, and the gradient of that sum."""
        return self.response[1][:, : self.model.index.linear].sum(axis=-1).T, self.back(self.bend)

    @cached_property
    def invalid(self) -> Floats | float:
        """How many rows have a mean outside the family's range."""
        return self.model.invalid(self.predictors[0][0]) if self.model.bounded else 0.0

    def weighted(self, values: Floats) -> Floats:
        """Values times the weights."""
        return values if self.weights is None else values * self.weights

    def total(self, values: Floats) -> Floats:
        """Weighted sums over the rows."""
        return np.asarray(values.sum(axis=-1) if self.weights is None else values @ self.weights)

    def back(self, amounts: Floats, x: Matrix | None = None) -> Floats:
        """Working gradients, from gradients in each predictor of each row."""
        index = self.model.index
        linear = products(self.x if x is None else x, amounts[..., : index.linear, :])
        return index.joined(linear, amounts[..., index.linear :, :].sum(axis=-1))

    def drift(self, moves: Floats) -> tuple[Floats, Floats]:
        """How the sums of the means change as the linear predictors move, and the size of the terms of that."""
        terms = self.response[1][:, : self.model.index.linear] * moves
        return np.nansum(terms, axis=(1, 2)), np.nansum(np.abs(terms), axis=(1, 2))

    @cached_property
    def free_moves(self) -> Floats:
        """How each linear predictor of each row moves along a direction that aliasing leaves free."""
        solution = self.model.solution
        assert solution.null is not None
        moves = self.x.times(np.pad(solution.null, (0, self.x.width - len(solution.null))))
        return np.outer(self.model.blend, moves * solution.inestimable(self.x))

    def sums(self) -> Quantities:
        """The sum of each mean."""
        mean, jacobian = self.response
        drift = (0.0, 0.0) if self.model.solution.null is None else self.drift(self.free_moves)
        return Quantities.of(
            self.total(mean), self.back(jacobian), (np.nan, 0.0) if self.unknown else drift, self.invalid
        )
