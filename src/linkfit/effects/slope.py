"""The sum over a run of rows of the derivative of their means in one column."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from linkfit.arrays import Floats
from linkfit.effects.quantities import Quantities
from linkfit.effects.run import MeanModel, Run
from linkfit.effects.terms import Terms
from linkfit.formula.derivative import derivative, reads
from linkfit.formula.syntax import Name, Node
from linkfit.linalg.matrix import Matrix
from linkfit.matrices.layout import encode
from linkfit.solvers.separation import without_rounding

_TOLERANCE = 1e-7
_Derivatives = list[tuple[Terms, Matrix]]
"""Matrices that add up to the derivative of the model matrix."""


@dataclass(frozen=True)
class Slope:
    """A column's slope.

    Attributes
    ----------
    terms, offsets
        For each of the formula's variables that reads the column, the terms that hold it; and such offsets.
    column
        The model column, if the data's column enters nowhere but as it is.
    """

    name: str
    terms: dict[int, Terms]
    offsets: tuple[Node, ...]
    column: int | None
    count = 1

    @classmethod
    def of(cls, model: MeanModel, name: str) -> Self:
        """Plan the slope of a column through which no term jumps."""
        encoder = model.layout.encoder
        moving = [at for at, variable in enumerate(encoder.variables) if reads(variable.expression, name)]
        held = {at: [term for term in encoder.terms if at in term.variables] for at in moving}
        offsets = () if model.rate else tuple(node for node in encoder.offsets if reads(node, name))
        first, *others = (term for terms in held.values() for term in terms)
        bare = len(first.variables) == 1 and isinstance(encoder.variables[first.variables[0]].expression, Name)
        if bare and model.regular and not (others or offsets):
            return cls(name, {}, (), first.columns.start)
        return cls(name, {at: Terms.of(model.layout, own) for at, own in held.items() if own}, offsets, None)

    def sums(self, run: Run) -> Quantities:
        """For each mean, the sum of its slopes."""
        found = self._through_terms(run) if self.column is None else self._of_column(run, self.column)
        return Quantities(found.packed[None])

    def _of_column(self, run: Run, column: int) -> Quantities:
        index = run.model.index
        coef = run.model.coef[:, column]
        slopes, gradients = run.unit_slopes
        gradient = np.einsum("l,lmp->mp", coef, gradients)
        gradient[:, index.positions[column + index.columns * np.arange(index.linear)]] += slopes.T
        return Quantities.of(coef @ slopes, gradient, (np.nan if run.unknown else 0.0, 0.0), run.invalid)

    def _through_terms(self, run: Run) -> Quantities:
        model = run.model
        index = model.index
        parts = [(terms, self._derivative(run, at, terms)) for at, terms in self.terms.items()]
        moves = _times(parts, model.coef)
        for offset in self.offsets:
            moves[0] += derivative(offset, self.name, run.table)
        jacobian = run.response[1][:, : index.linear]
        direct = np.zeros((len(jacobian), index.linear, index.columns))
        for terms, x in parts:
            direct[..., terms.columns] += terms.back(x, jacobian)
        bent = np.einsum("lmkn,ln->mkn", run.bend, moves)
        free = np.zeros((len(jacobian), len(index.absorbs)))
        gradient = run.back(bent) + index.joined(index.basis.lift(direct), free)
        values = np.einsum("mln,ln->m", jacobian, moves)
        values[self._is_unbounded(run, parts)] = np.nan
        return Quantities.of(values, gradient, _drift(run, parts, bent), run.invalid)

    def _derivative(self, run: Run, at: int, terms: Terms) -> Matrix:
        """A term is a product, so it is encoded with a variable's derivative in place of that variable."""
        slopes = derivative(terms.layout.encoder.variables[at].expression, self.name, run.table)
        return encode(terms.layout, run.table, terms.read(run.table)[0] | {at: np.atleast_2d(slopes)})

    def _is_unbounded(self, run: Run, parts: _Derivatives) -> np.ndarray:
        """Which means have an infinite slope in some row that separation leaves between the limits."""
        limit, index = run.model.solution.limit, run.model.index
        unbounded = np.zeros(len(run.response[0]), dtype=bool)
        for direction in limit.directions if limit else ():
            coef = index.split(without_rounding(index.to_model(direction), index.sizes(direction)))[0]
            change, size = run.drift(_real_moves(parts, coef))
            unbounded |= np.abs(change) > _TOLERANCE * size
        return unbounded


def _times(parts: _Derivatives, coef: Floats) -> Floats:
    return np.asarray(np.sum([x.times(terms.spread(coef)) for terms, x in parts], axis=0))


def _real_moves(parts: _Derivatives, coef: Floats) -> Floats:
    """`_times`, with zero for what is only rounding."""
    moves = _times(parts, coef)
    sizes = np.sum([x.sizes(terms.spread(coef)) for terms, x in parts], axis=0)
    return np.where(np.abs(moves) > _TOLERANCE * sizes, moves, 0.0)


def _drift(run: Run, parts: _Derivatives, bent: Floats) -> tuple[Floats | float, Floats | float]:
    """An alias can leave open how fast a row's predictors change, and where they start."""
    model = run.model
    null = model.solution.null
    if run.unknown or null is None:
        return np.nan if run.unknown else 0.0, 0.0
    change, size = run.drift(_real_moves(parts, np.outer(model.blend, null[model.layout.positions])))
    start = bent[:, : model.index.linear] * run.free_moves
    return change + np.nansum(start, axis=(1, 2)), size + np.nansum(np.abs(start), axis=(1, 2))
