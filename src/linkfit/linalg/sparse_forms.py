"""Compiled products of the rows of two sparse matrices, which have a few entries each."""

from typing import Any

import numpy as np

from linkfit.arrays import Floats, Ints
from linkfit.compiler.jit import compiled

_Parts = tuple[Ints, Ints, Floats]


def subtract_outer(out: Floats, left: Any, right: Any, weights: Floats) -> None:
    """Take the weighted sum of the outer products of their rows from a matrix, in place."""
    _subtract_outer(out, _parts(left), _parts(right), np.ascontiguousarray(weights))


def bilinear(left: Any, matrix: Floats, right: Any, rows: Ints | None = None) -> Floats:
    """For each row of `right`, its form with the same row of `left`, or with the one that `rows` names."""
    chosen = np.arange(right.shape[0]) if rows is None else rows.astype(np.intp, copy=False)
    return _bilinear(_parts(left), np.ascontiguousarray(matrix), _parts(right), chosen)


def _parts(matrix: Any) -> _Parts:
    return matrix.indptr.astype(np.intp, copy=False), matrix.indices.astype(np.uint32, copy=False), matrix.data


@compiled
def _subtract_outer(out: Floats, left: _Parts, right: _Parts, weights: Floats) -> None:
    (starts, columns, values), (other_starts, other_columns, other_values) = left, right
    for row, weight in enumerate(weights):
        places = other_columns[other_starts[row] : other_starts[row + 1]]
        others = other_values[other_starts[row] : other_starts[row + 1]]
        for at in range(starts[row], starts[row + 1]):
            target = out[columns[at]]
            multiple = weight * values[at]
            for other in range(len(places)):
                target[places[other]] -= multiple * others[other]


@compiled
def _bilinear(left: _Parts, matrix: Floats, right: _Parts, rows: Ints) -> Floats:
    """The matrix is symmetric, so each entry of `right` reads one of its rows."""
    (starts, columns, values), (other_starts, other_columns, other_values) = left, right
    out = np.zeros(len(rows))
    for place, row in enumerate(rows):
        places = columns[starts[row] : starts[row + 1]]
        own = values[starts[row] : starts[row + 1]]
        for other in range(other_starts[place], other_starts[place + 1]):
            source = matrix[other_columns[other]]
            total = 0.0
            for at in range(len(places)):
                total += own[at] * source[places[at]]
            out[place] += total * other_values[other]
    return out
