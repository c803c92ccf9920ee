"""The change of columns under which the solver works, and the way back to the model's own."""

from dataclasses import dataclass, replace

import numpy as np

from linkfit.arrays import Floats, Ints
from linkfit.linalg.matrix import Matrix


@dataclass(frozen=True, slots=True)
class Basis:
    """How the working columns are made from the model's. Vectors lie along the last axis.

    Attributes
    ----------
    positions, stored
        Where each model column is in a `Matrix`, and how many columns that has.
    intercept
        The position of the column of ones, which is the first dense one, if the model has it.
    origin
        What was subtracted from each stored column, if anything. Origins are chosen to make that exact.
    steps
        Each adds a column for each of its rows, as that combination of the columns before. They stand in for
        columns that are nearly collinear.
    """

    positions: Ints
    stored: int
    intercept: int | None = None
    origin: Floats | None = None
    steps: tuple[Floats, ...] = ()

    @property
    def width(self) -> int:
        """The number of working columns."""
        return self.stored + sum(map(len, self.steps))

    def apply(self, x: Matrix) -> Matrix:
        """Turn newly encoded rows into working ones."""
        if self.origin is not None:
            x = replace(x, dense=x.dense - self.origin[x.coded :, None])
        for step in self.steps:
            x = x.widened(step)
        return x

    def undo(self, x: Matrix) -> Floats:
        """The model matrix of working rows, a row for each column."""
        columns = x.to_array()[self.positions]
        return columns if self.origin is None else columns + self.origin[self.positions, None]

    def unmixed(self, coef: Floats) -> Floats:
        """Working coefficients as coefficients of the stored columns."""
        for step in reversed(self.steps):
            coef = coef[..., : step.shape[1]] + coef[..., step.shape[1] :] @ step
        return coef

    def to_model(self, coef: Floats) -> Floats:
        """Working coefficients as the model's."""
        coef = self.unmixed(coef)
        model = coef[..., self.positions]
        if self.origin is not None:
            model[..., 0] -= coef @ self.origin
        return model

    def sizes(self, coef: Floats) -> Floats:
        """The size of the terms of `to_model`, against which to judge whether it is zero but for rounding."""
        origin = None if self.origin is None else -np.abs(self.origin)
        return replace(self, origin=origin, steps=tuple(map(np.abs, self.steps))).to_model(np.abs(coef))

    def lift(self, rows: Floats) -> Floats:
        """Linear combinations of the model's coefficients as combinations of the working ones."""
        lifted = np.zeros((*rows.shape[:-1], self.stored))
        lifted[..., self.positions] = rows
        if self.origin is not None:
            lifted -= rows[..., :1] * self.origin
        for step in self.steps:
            lifted = np.concatenate([lifted, lifted @ step.T], axis=-1)
        return lifted


def exact_origin(low: Floats, high: Floats) -> Floats:
    """The middle of each range if all of the range is within a factor of two of it, and otherwise zero.

    Subtraction within a factor of two is exact (Sterbenz), and a column of wider range needs no centring.
    """
    middle = low / 2 + high / 2
    return np.where(high - low <= np.abs(middle) / 2, middle, 0.0)
