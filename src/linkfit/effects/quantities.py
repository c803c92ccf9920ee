"""Functions of the coefficients with their gradients, which add up over rows and combine by the chain rule."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from linkfit.arrays import Floats, Ints, Mask

_ALIAS_TOLERANCE = 1e-7
_VALUE, _DRIFT, _DRIFT_SIZE, _INVALID, _GRADIENT = range(5)


@dataclass(frozen=True)
class Quantities:
    """Any array of quantities. All that is known of one lies along the last axis of `packed`."""

    packed: Floats

    @classmethod
    def of(
        cls,
        values: Floats,
        gradient: Floats,
        drift: tuple[Floats | float, Floats | float] = (0.0, 0.0),
        invalid: Floats | float = 0.0,
    ) -> Self:
        """Pack some quantities.

        Parameters
        ----------
        values, gradient : array
            The quantities, and their derivatives in the working coefficients.
        drift : pair of arrays
            How fast each changes along a direction that the data leave free, and the size of the terms of that. It is
            NaN for a quantity that needs a level which the fit lacks.
        invalid : array
            Positive if a mean outside the family's range went into it.
        """
        packed = np.empty((*values.shape, _GRADIENT + gradient.shape[-1]))
        for at, part in enumerate((values, *drift, invalid)):
            packed[..., at] = part
        packed[..., _GRADIENT:] = gradient
        return cls(packed)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """Several arrays, one after the other along their first axis."""
        return cls(np.concatenate([part.packed for part in parts]))

    @property
    def values(self) -> Floats:
        """The quantities."""
        return self.packed[..., _VALUE]

    @property
    def gradient(self) -> Floats:
        """Their derivatives in the working coefficients."""
        return self.packed[..., _GRADIENT:]

    @property
    def inestimable(self) -> Mask:
        """Which of them an alias or an empty cell leaves open."""
        return ~(np.abs(self.packed[..., _DRIFT]) <= _ALIAS_TOLERANCE * self.packed[..., _DRIFT_SIZE])

    @property
    def invalid(self) -> Mask:
        """Which of them rest on a mean outside the family's range."""
        return self.packed[..., _INVALID] > 0

    def __getitem__(self, key: slice | Ints) -> Self:
        return type(self)(self.packed[key])

    def leave_open(self, which: Mask) -> None:
        """Mark some along the second axis as inestimable, in place."""
        self.packed[:, which, ..., _DRIFT] = np.nan

    def flat(self) -> Self:
        """The quantities along one axis."""
        return type(self)(self.packed.reshape(-1, self.packed.shape[-1]))

    def through(self, values: Floats, slopes: Floats) -> Self:
        """A function of each quantity, given its value and its slope."""
        finite = np.where(np.isfinite(slopes), slopes, 1.0)
        drift = self.packed[..., _DRIFT] * finite, self.packed[..., _DRIFT_SIZE] * np.abs(finite)
        return self.of(values, self.gradient * finite[..., None], drift, self.packed[..., _INVALID])

    def minus(self, other: Self) -> Self:
        """The differences from other quantities."""
        packed = self.packed - other.packed
        packed[..., _DRIFT_SIZE:_GRADIENT] = (
            self.packed[..., _DRIFT_SIZE:_GRADIENT] + other.packed[..., _DRIFT_SIZE:_GRADIENT]
        )
        return type(self)(packed)
