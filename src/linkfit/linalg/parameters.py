"""Where each coefficient of a model lies in one flat vector, and the products of rows with that vector."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from linkfit.arrays import Floats, Ints, Mask
from linkfit.linalg.basis import Basis
from linkfit.linalg.gram import Gram
from linkfit.linalg.matrix import Matrix
from linkfit.linalg.rows import Block

Pair = tuple[int, int]
Curvature = Mapping[Pair, Floats | None]
"""Each row's signed curvature for pairs of predictors, the earlier first. A pair left out has 0, and None is 1."""


def order(predictors: tuple[int, ...], linear: int) -> int:
    """How many of some predictors are linear, so whether a term v in them enters as X'VX, as X'v or as its sum."""
    return sum(at < linear for at in predictors)


@dataclass(frozen=True)
class ParameterIndex:
    """A coefficient for each column in each of some linear predictors, followed by any free parameters.

    A vector is either over the solver's working columns, where its entries have *positions*, or over the model's own,
    where they have *places*. Vectors lie along the last axis. To a likelihood, a free parameter is one more predictor,
    which is the same in every row.

    Attributes
    ----------
    linear
        The number of linear predictors.
    absorbs
        For each free parameter, the multiple of the first intercept that it takes over. If any does, as thresholds do,
        that intercept is zero and is no parameter.
    owned
        For each linear predictor, which of the model's columns it has, unless each has all. The others stay zero.
    """

    basis: Basis
    linear: int = 1
    absorbs: tuple[float, ...] = ()
    owned: Mask | None = None

    @property
    def count(self) -> int:
        """The number of predictors, with the free parameters."""
        return self.linear + len(self.absorbs)

    @property
    def absorbs_intercept(self) -> bool:
        """Whether the free parameters stand in for the first intercept."""
        return any(self.absorbs)

    @property
    def size(self) -> int:
        """The length of a working vector."""
        return self.linear * self.basis.width + len(self.absorbs)

    @property
    def columns(self) -> int:
        """The number of the model's columns."""
        return len(self.basis.positions)

    @cached_property
    def positions(self) -> Ints:
        """The working position of each place."""
        return self._flat([self.basis.positions] * self.linear, self.basis.width)

    @property
    def coefficients(self) -> Ints:
        """The places of the linear predictors' coefficients, or of the first one's if each has its own columns."""
        return self.places(np.arange(self.columns)) if self.owned is None else np.flatnonzero(self.owned[0])

    @property
    def free_places(self) -> Ints:
        """The places of the free parameters."""
        return self.linear * self.columns + np.arange(len(self.absorbs))

    @property
    def shown(self) -> Ints:
        """The places that a model has."""
        return np.append(self.places(np.arange(self.columns)), self.free_places)

    def places(self, columns: Ints) -> Ints:
        """The places of some columns' coefficients in every linear predictor that has them."""
        places = np.add.outer(self.columns * np.arange(self.linear), columns).ravel()
        if self.owned is not None:
            places = places[self.owned.ravel()[places]]
        return places[places > 0] if self.absorbs_intercept else places

    def parameters(self, working: list[Ints]) -> Ints:
        """The positions of the parameters, given the working columns of each linear predictor."""
        positions = self._flat(working, self.basis.width)
        return positions[positions != self.basis.intercept] if self.absorbs_intercept else positions

    def parameter_places(self, columns: list[Ints]) -> Ints:
        """The places of the parameters, given the model columns of each linear predictor."""
        places = self._flat(columns, self.columns)
        return places[places > 0] if self.absorbs_intercept else places

    def _flat(self, by_predictor: list[Ints], width: int) -> Ints:
        if self.count == 1:
            return by_predictor[0]
        free = self.linear * width + np.arange(len(self.absorbs))
        return np.concatenate([*(at * width + own for at, own in enumerate(by_predictor)), free])

    def predictor_of(self, place: int) -> int:
        """The predictor that a place belongs to."""
        beyond = place - self.linear * self.columns
        return place // self.columns if beyond < 0 else self.linear + beyond

    def places_of(self, predictor: int) -> list[int]:
        """The places that one predictor has."""
        return [place for place in self.shown.tolist() if self.predictor_of(place) == predictor]

    def span(self, predictor: int) -> slice:
        """The positions of one predictor."""
        start = min(predictor, self.linear) * self.basis.width + max(predictor - self.linear, 0)
        return slice(start, start + (self.basis.width if predictor < self.linear else 1))

    def split(self, vectors: Floats) -> tuple[Floats, Floats]:
        """Vectors of either kind as a row for each linear predictor, and their free parameters."""
        end = vectors.shape[-1] - len(self.absorbs)
        return vectors[..., :end].reshape(*vectors.shape[:-1], self.linear, end // self.linear), vectors[..., end:]

    def joined(self, linear: Floats, free: Floats) -> Floats:
        """The reverse of `split`."""
        flat = linear.reshape(*linear.shape[:-2], linear.shape[-2] * linear.shape[-1])
        return np.concatenate([flat, free], axis=-1) if self.absorbs else flat

    def absorbed(self, linear: Floats, free: Floats) -> Floats:
        """As `joined` for a working vector, with any intercept that the free parameters take over moved to them."""
        if self.absorbs_intercept:
            linear = linear.copy()
            free = free + linear[0, self.basis.intercept] * np.array(self.absorbs)
            linear[0, self.basis.intercept] = 0.0
        return self.joined(linear, free)

    def intercepts(self, values: Floats) -> Floats:
        """The working vector with no slopes that gives each predictor a value, if the model has an intercept."""
        linear = np.zeros((self.linear, self.basis.width))
        if self.basis.intercept is not None:
            linear[:, self.basis.intercept] = values[: self.linear] * (True if self.owned is None else self.owned[:, 0])
        return self.absorbed(linear, values[self.linear :])

    def uncentred(self, coef: Floats) -> Floats:
        """A working vector of the same fit whose predictors are the model's own, which centring may have shifted."""
        if not self.absorbs_intercept or self.basis.intercept is None:
            return coef
        linear, free = self.split(coef.copy())
        shift = self.basis.to_model(linear)[..., 0, :1]
        linear[..., 0, self.basis.intercept] -= shift[..., 0]
        return self.joined(linear, free + shift * self.absorbs)

    def to_model(self, coef: Floats) -> Floats:
        """Working coefficients as the model's."""
        if self.count == 1:
            return self.basis.to_model(coef)
        linear, free = self.split(coef)
        return self._without_intercept(self.basis.to_model(linear), free, np.array(self.absorbs))

    def sizes(self, coef: Floats) -> Floats:
        """The size of the terms of `to_model`, against which to judge whether it is zero but for rounding."""
        linear, free = self.split(coef)
        return self._without_intercept(self.basis.sizes(linear), np.abs(free), np.abs(self.absorbs))

    def _without_intercept(self, linear: Floats, free: Floats, amounts: Floats) -> Floats:
        if amounts.any():
            free = free + amounts * linear[..., 0, :1]
            linear[..., 0, 0] = 0.0
        return self.joined(linear, free)

    def lift(self, forms: Floats) -> Floats:
        """Linear combinations of the model's coefficients as combinations of the working ones."""
        linear, free = self.split(forms)
        if self.absorbs_intercept:
            linear = linear.copy()
            linear[..., 0, 0] = free @ self.absorbs
        return self.joined(self.basis.lift(linear), free)

    def in_each_predictor(self, rows: Floats) -> Floats:
        """For each of some rows of the model matrix, the form that gives each linear predictor."""
        linear = np.einsum("ij,kl->iklj", rows, np.eye(self.linear)).reshape(-1, self.linear, self.columns)
        forms = self.joined(linear, np.zeros((len(linear), len(self.absorbs))))
        if self.absorbs_intercept:
            forms[:, 0] = 0.0
        return forms

    def times(self, x: Matrix, coef: Floats) -> Floats:
        """The predictors of working rows, without any offset: for each vector, a row for each predictor."""
        if self.count == 1:
            return x.times(coef)[..., None, :]
        linear, free = self.split(coef)
        return self._with_free(x.times(linear), free)

    def term_sizes(self, x: Matrix, coef: Floats) -> Floats:
        """The size of the terms of `times`."""
        linear, free = self.split(coef)
        return self._with_free(x.sizes(linear), np.abs(free))

    def _with_free(self, linear: Floats, free: Floats) -> Floats:
        if not self.absorbs:
            return linear
        return np.concatenate([linear, np.broadcast_to(free[..., None], (*free.shape, linear.shape[-1]))], axis=-2)

    def predictors(self, block: Block, coef: Floats) -> Floats:
        """The predictors of a block. Its offset belongs to the first."""
        if self.count == 1:
            return block.predictor(coef)[None]
        eta = self.times(block.x, coef)
        if block.offset is not None:
            eta[0] += block.offset
        return eta

    def back(self, x: Matrix, score: Floats) -> Floats:
        """The gradient in the working coefficients, from that in each predictor of each row."""
        if self.count == 1:
            return x.back(score[0])
        return self.joined(x.back(score[: self.linear]), score[self.linear :].sum(axis=1))

    def row_forms(self, x: Matrix, amounts: Floats) -> Floats:
        """For each row, the working form that gives some amounts of its predictors."""
        linear = amounts[: self.linear].T[:, :, None] * x.to_array().T[:, None, :]
        return self.joined(linear, amounts[self.linear :].T)

    def gram(self, x: Matrix, curvature: Curvature) -> Gram:
        """The curvature in the working coefficients. With one linear predictor, the widest factor stays diagonal."""
        if self.count == 1:
            return x.gram(curvature[0, 0])

        def product(pair: Pair, weights: Floats | None) -> Gram | Floats:
            if order(pair, self.linear) == 2:
                return x.gram(weights)
            weights = np.ones(len(x)) if weights is None else weights
            return x.back(weights) if order(pair, self.linear) else weights.sum(keepdims=True)

        return self.assembled(x, ((pair, product(pair, weights)) for pair, weights in curvature.items()))

    def assembled(self, x: Matrix, products: Iterable[tuple[Pair, Gram | Floats]]) -> Gram:
        """The curvature from its part for each pair of predictors, on columns that are stored as those of `x`."""
        lead = x.lead if self.linear == 1 else 0
        diagonal = np.zeros(lead)
        table = np.zeros((self.size, self.size - lead))
        for (one, other), own in products:
            rows, columns = self.span(one), self.span(other)
            if isinstance(own, Gram) and self.linear == 1:
                diagonal = own.diagonal
                table[rows, : x.width - lead] = own.table
                continue
            part = own.to_array() if isinstance(own, Gram) else own[:, None]
            skipped = max(lead - rows.start, 0)
            table[rows, columns.start - lead : columns.stop - lead] = part
            table[columns, rows.start + skipped - lead : rows.stop - lead] = part[skipped:].T
        return Gram(diagonal, table)
