"""Minimize a quadratic plus the elastic net's penalty on groups of coordinates.

Coordinate descent finds which groups are not zero. Where it crawls, as with correlated columns, Newton's method on
those groups ends the search. Group `k` is `starts[k]:starts[k + 1]`, and adds `l1[k] * |z| + l2 * |z|^2 / 2`.
"""

import math

import numpy as np

from linkfit.arrays import Floats, Ints
from linkfit.compiler.jit import compiled

_MOST_SWEEPS = 100_000
# Along a direction with no curvature the step is then long, and ends where it takes a coordinate to zero.
_DAMPING = 1e-11
_HALVINGS = 12


@compiled
def minimize(curvature: Floats, score: Floats, z: Floats, starts: Ints, l1: Floats, l2: float, slack: float) -> bool:
    """Move `z` to the minimum, and with it `score`, the quadratic's downhill slope. Say whether that was reached."""
    before = math.inf
    spent = 0
    for _ in range(_MOST_SWEEPS):
        change, size = _sweep(curvature, score, z, starts, l1, l2, slack)
        if not change > slack:
            return change <= slack
        spent += 1
        price = 2 + size * size / (4 * len(z))
        remaining = math.log(slack / change) / math.log(change / before) if change < before else 0.0
        before = change
        if spent > 2 and max(spent, remaining) > price:
            _newton(curvature, score, z, starts, l1, l2)
            before = math.inf
            spent = 0
    return False


@compiled
def _sweep(
    curvature: Floats, score: Floats, z: Floats, starts: Ints, l1: Floats, l2: float, slack: float
) -> tuple[float, int]:
    """Improve each group in turn. Give the largest change in a slope, and how many coordinates are not zero."""
    largest = 0.0
    size = 0
    pull = np.empty(len(z))
    for group in range(len(l1)):
        first, last = starts[group], starts[group + 1]
        was_zero = True
        steepness = 0.0
        for at in range(first, last):
            was_zero &= z[at] == 0
            steepness += score[at] * score[at]
        if was_zero and steepness <= (l1[group] + slack) ** 2:
            continue
        # Gershgorin's bound, which for one coordinate is its curvature.
        bound = 1e-300
        for at in range(first, last):
            total = 0.0
            for other in range(first, last):
                total += abs(curvature[at, other])
            bound = max(bound, total)
        length = 0.0
        for at in range(first, last):
            pull[at] = score[at] + bound * z[at]
            length += pull[at] * pull[at]
        length = math.sqrt(length)
        if not length < math.inf:
            return math.nan, 0
        kept = (1 - l1[group] / length) / (bound + l2) if length > l1[group] else 0.0
        for at in range(first, last):
            move = kept * pull[at] - z[at]
            z[at] = kept * pull[at] if kept else 0.0
            size += kept != 0
            # A move in the last digits of a coordinate is rounding.
            largest = max(largest, (abs(move) - 1e-15 * abs(z[at])) * (bound + l2))
            _subtract(score, move, curvature[at])
    return largest, size


@compiled
def _subtract(vector: Floats, factor: float, other: Floats) -> None:
    for at in range(len(vector)):
        vector[at] -= factor * other[at]


@compiled
def _dot(one: Floats, other: Floats, count: int) -> float:
    total = 0.0
    for at in range(count):
        total += one[at] * other[at]
    return total


@compiled
def _newton(curvature: Floats, score: Floats, z: Floats, starts: Ints, l1: Floats, l2: float) -> None:
    """Take Newton's step in the groups that are not zero, or as much of it as lowers the objective."""
    direction = _direction(curvature, score, z, starts, l1, l2)
    crossing = 1.0
    for group in range(len(l1)):
        at = starts[group]
        if starts[group + 1] == at + 1 and z[at] * direction[at] < 0:
            crossing = min(crossing, -z[at] / direction[at])
    share = 1.0
    move = np.empty(len(z))
    fall = np.empty(len(z))
    for _ in range(_HALVINGS):
        rise = 0.0
        fall[:] = 0.0
        for group in range(len(l1)):
            first, last = starts[group], starts[group + 1]
            squares = growth = 0.0
            for at in range(first, last):
                crosses = last == first + 1 and z[at] * direction[at] < 0 and share >= -z[at] / direction[at]
                move[at] = -z[at] if crosses else share * direction[at]
                squares += z[at] * z[at]
                growth += move[at] * (2 * z[at] + move[at])
                if move[at]:
                    _subtract(fall, -move[at], curvature[at])
            if squares:
                rise += growth * (l2 / 2 + l1[group] / (math.sqrt(squares) + math.sqrt(max(squares + growth, 0.0))))
        if rise - _dot(score, move, len(z)) + _dot(fall, move, len(z)) / 2 < 0:
            _subtract(z, -1.0, move)
            _subtract(score, 1.0, fall)
            return
        share = crossing if share > crossing else share / 2


@compiled
def _direction(curvature: Floats, score: Floats, z: Floats, starts: Ints, l1: Floats, l2: float) -> Floats:
    """Newton's direction in the groups that are not zero, where the penalty is smooth."""
    places = np.empty(len(z), dtype=np.intp)
    groups = np.empty(len(z), dtype=np.intp)
    lengths = np.empty(len(l1))
    size = 0
    for group in range(len(l1)):
        own = z[starts[group] : starts[group + 1]]
        lengths[group] = math.sqrt(_dot(own, own, len(own)))
        for at in range(len(own) if lengths[group] else 0):
            places[size] = starts[group] + at
            groups[size] = group
            size += 1
    matrix = np.empty((size, size))
    slope = np.empty(size)
    for row in range(size):
        at, group = places[row], groups[row]
        bend = l1[group] / lengths[group]
        slope[row] = score[at] - (l2 + bend) * z[at]
        for column in range(row + 1):
            matrix[row, column] = curvature[at, places[column]]
        matrix[row, row] += l2 + _DAMPING * curvature[at, at]
        if starts[group + 1] > starts[group] + 1:
            for column in range(row - at + starts[group], row + 1):
                matrix[row, column] += bend * ((column == row) - z[at] * z[places[column]] / lengths[group] ** 2)
    _solve(matrix, slope)
    direction = np.zeros(len(z))
    for row in range(size):
        direction[places[row]] = slope[row]
    return direction


@compiled
def _solve(lower: Floats, right: Floats) -> None:
    """Solve in place by Cholesky's method. LAPACK's would stop at a pivot that rounding has made negative."""
    for row in range(len(right)):
        own = lower[row]
        for column in range(row):
            own[column] = (own[column] - _dot(own, lower[column], column)) / lower[column, column]
        own[row] = math.sqrt(max(own[row] - _dot(own, own, row), _DAMPING * own[row], 1e-300))
        right[row] = (right[row] - _dot(own, right, row)) / own[row]
    for row in range(len(right) - 1, -1, -1):
        right[row] /= lower[row, row]
        _subtract(right[:row], right[row], lower[row])
