"""A compiled Cholesky factor that gains and loses a column in time proportional to its cells."""

import math
from typing import NamedTuple

import numpy as np

from linkfit.arrays import Floats, Ints
from linkfit.compiler.jit import compiled

# Along a direction with no curvature a step is then long, and not undefined.
_DAMPING = 1e-11


class UpdatedFactor(NamedTuple):
    """The upper factor of a matrix on the first `size[0]` of its `places`."""

    upper: Floats
    places: Ints
    size: Ints

    @classmethod
    def empty(cls, room: int) -> "UpdatedFactor":
        """A factor of no columns yet."""
        return cls(np.empty((room, room)), np.empty(room, dtype=np.intp), np.zeros(1, dtype=np.intp))

    def moved(self, new_places: Ints, room: int) -> "UpdatedFactor":
        """The factor with each place given a new number, or taken out if that is -1. This one is spent."""
        for at in np.flatnonzero(new_places[self.places[: self.size[0]]] < 0)[::-1].tolist():
            remove(self, at)
        size = self.size[0]
        factor = self.empty(room)
        factor.upper[:size, :size] = self.upper[:size, :size]
        factor.places[:size] = new_places[self.places[:size]]
        factor.size[0] = size
        return factor


@compiled
def subtract(vector: Floats, multiple: float, other: Floats) -> None:
    """Take a multiple of another vector from one, in place."""
    for at in range(len(vector)):
        vector[at] -= multiple * other[at]


@compiled
def dot(one: Floats, other: Floats) -> float:
    """The inner product."""
    total = 0.0
    for at in range(len(one)):
        total += one[at] * other[at]
    return total


@compiled
def _forward(upper: Floats, right: Floats) -> None:
    size = len(right)
    for row in range(size):
        right[row] /= upper[row, row]
        subtract(right[row + 1 :], right[row], upper[row, row + 1 : size])


@compiled
def solve(factor: UpdatedFactor, right: Floats) -> None:
    """Multiply by the matrix's inverse, in place."""
    upper = factor.upper
    size = len(right)
    _forward(upper, right)
    for row in range(size - 1, -1, -1):
        right[row] = (right[row] - dot(right[row + 1 :], upper[row, row + 1 : size])) / upper[row, row]


@compiled
def append(factor: UpdatedFactor, place: int, column: Floats, square: float) -> None:
    """Add a place, given the matrix's entries with the earlier places, which are overwritten, and with itself."""
    upper = factor.upper
    size = len(column)
    _forward(upper, column)
    for row in range(size):
        upper[row, size] = column[row]
    upper[size, size] = math.sqrt(max(square - dot(column, column), 0.0) + _DAMPING * square + 1e-300)
    factor.places[size] = place
    factor.size[0] = size + 1


@compiled
def remove(factor: UpdatedFactor, at: int) -> None:
    """Take out the column at an index, and rotate the later rows back into a triangle."""
    upper = factor.upper
    size = factor.size[0] - 1
    moved = np.empty(size - at)
    for row in range(size + 1):
        first = max(at, row - 1)
        source, target = upper[row, first + 1 : size + 1], upper[row, first:size]
        # By way of a buffer, as a copy between overlapping runs is not vectorised.
        for column in range(len(source)):
            moved[column] = source[column]
        for column in range(len(source)):
            target[column] = moved[column]
    for row in range(at, size):
        factor.places[row] = factor.places[row + 1]
        one, other = upper[row, row:size], upper[row + 1, row:size]
        length = math.hypot(one[0], other[0])
        cosine, sine = one[0] / length, other[0] / length
        for column in range(len(one)):
            above, below = one[column], other[column]
            one[column] = cosine * above + sine * below
            other[column] = cosine * below - sine * above
    factor.size[0] = size
