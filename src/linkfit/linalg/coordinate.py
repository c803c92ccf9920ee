"""Minimize a quadratic plus the elastic net's penalty on groups of coordinates.

Coordinate descent finds which groups are not zero. Where it crawls, as with correlated columns, Newton's method on
those groups ends the search.
"""

import math
from typing import NamedTuple

import numpy as np

from linkfit.arrays import Floats, Ints
from linkfit.compiler.jit import compiled
from linkfit.linalg.updating import UpdatedFactor, append, dot, remove, solve, subtract

_MOST_SWEEPS = 100_000
_HALVINGS = 12


class Penalized(NamedTuple):
    """A curvature, whose group `k` is `starts[k]:starts[k + 1]` and adds `l1[k] * |z| + l2 * |z|^2 / 2`."""

    curvature: Floats
    starts: Ints
    l1: Floats
    l2: float


@compiled
def minimize(problem: Penalized, factor: UpdatedFactor, score: Floats, z: Floats, slack: float) -> bool:
    """Move `z` to the minimum, and with it `score`, the quadratic's downhill slope. Say whether that was reached.

    The plain lasso adds no curvature, so there the `factor` of one call serves the next.
    """
    plain = problem.l2 == 0 and len(problem.l1) == len(z)
    before = math.inf
    spent = 0
    if plain and factor.size[0]:
        _newton(problem, factor, score, z)
    for _ in range(_MOST_SWEEPS):
        change, size = _sweep(problem, score, z, slack)
        if not change > slack:
            return change <= slack
        spent += 1
        price = 2 + size * size / (4 * len(z)) / (10 if plain else 1)
        remaining = math.log(slack / change) / math.log(change / before) if change < before < math.inf else 0.0
        before = change
        if not plain:
            factor.size[0] = 0
        if factor.size[0] or (spent > 2 and max(spent, remaining) > price):
            _newton(problem, factor, score, z)
            before = math.inf
            spent = 0
    return False


@compiled
def _sweep(problem: Penalized, score: Floats, z: Floats, slack: float) -> tuple[float, int]:
    """Improve each group in turn. Give the furthest that one was from its best, and how many are not zero."""
    curvature, starts, l1, l2 = problem
    largest = 0.0
    size = 0
    pull = np.empty(len(z))
    for group in range(len(l1)):
        first, last = starts[group], starts[group + 1]
        gap, radius = optimality_gap(score, z, first, last, l1[group], l2)
        if not gap < math.inf:
            return math.nan, 0
        if not radius and gap <= slack:
            continue
        # Gershgorin's bound, which for one coordinate is its curvature.
        bound = 1e-300
        for at in range(first, last):
            total = 0.0
            for other in range(first, last):
                total += abs(curvature[at, other])
            bound = max(bound, total)
        size += last - first
        # A move in the last digits of a coordinate is rounding.
        gap -= 1e-15 * (radius * (bound + l2) + l1[group])
        if gap <= slack / 10:
            continue
        largest = max(largest, gap)
        length = 0.0
        for at in range(first, last):
            pull[at] = score[at] + bound * z[at]
            length += pull[at] * pull[at]
        length = math.sqrt(length)
        kept = (1 - l1[group] / length) / (bound + l2) if length > l1[group] else 0.0
        for at in range(first, last):
            subtract(score, kept * pull[at] - z[at], curvature[at])
            z[at] = kept * pull[at] if kept else 0.0
    return largest, size


@compiled
def optimality_gap(score: Floats, z: Floats, first: int, last: int, l1: float, l2: float) -> tuple[float, float]:
    """How far a group is from the optimality conditions, and its length."""
    radius = 0.0
    for at in range(first, last):
        radius += z[at] * z[at]
    radius = math.sqrt(radius)
    shrinkage = l2 + l1 / radius if radius else 0.0
    left = 0.0
    for at in range(first, last):
        left += (score[at] - shrinkage * z[at]) ** 2
    return math.sqrt(left) - (0.0 if radius else l1), radius


@compiled
def _newton(problem: Penalized, factor: UpdatedFactor, score: Floats, z: Floats) -> None:
    """Take Newton's step in the groups that are not zero, or as much of it as lowers the objective."""
    curvature, starts, l1, l2 = problem
    move = _newton_move(problem, factor, score, z)
    fall = np.zeros(len(z))
    for at in range(len(z)):
        if move[at]:
            subtract(fall, -move[at], curvature[at])
    share = 1.0
    for _ in range(_HALVINGS):
        rise = share * (share * dot(fall, move) / 2 - dot(score, move))
        for group in range(len(l1)):
            squares = growth = 0.0
            for at in range(starts[group], starts[group + 1]):
                squares += z[at] * z[at]
                growth += share * move[at] * (2 * z[at] + share * move[at])
            if squares:
                rise += growth * (l2 / 2 + l1[group] / (math.sqrt(squares) + math.sqrt(max(squares + growth, 0.0))))
        if rise < 0:
            subtract(z, -share, move)
            subtract(score, share, fall)
            return
        share /= 2


@compiled
def _newton_move(problem: Penalized, factor: UpdatedFactor, score: Floats, z: Floats) -> Floats:
    """Newton's move, in which a coordinate with a kink at zero stops there while the others go on."""
    lengths, bends = _update_factor(problem, factor, z)
    places = factor.places
    move = np.zeros(len(z))
    slope = np.empty(len(z))
    for at in range(len(z)):
        slope[at] = score[at] - (problem.l2 + bends[at]) * z[at]
    left = 1.0
    while True:
        direction = np.empty(factor.size[0])
        for row in range(len(direction)):
            direction[row] = left * slope[places[row]]
        solve(factor, direction)
        share, stopped = 1.0, -1
        for row in range(len(direction)):
            at = places[row]
            if lengths[at] == abs(z[at]) and bends[at] and z[at] * direction[row] < 0:
                reach = max(-(z[at] + move[at]) / direction[row], 0.0)
                if reach < share:
                    share, stopped = reach, row
        for row in range(len(direction)):
            move[places[row]] += share * direction[row]
        if stopped < 0:
            return move
        move[places[stopped]] = -z[places[stopped]]
        remove(factor, stopped)
        left *= 1 - share


@compiled
def _update_factor(problem: Penalized, factor: UpdatedFactor, z: Floats) -> tuple[Floats, Floats]:
    """Make the factor that of the groups that are not zero. For each coordinate, give its group's length and bend."""
    curvature, starts, l1, l2 = problem
    present = np.zeros(len(z))
    for row in range(factor.size[0] - 1, -1, -1):
        present[factor.places[row]] = 1.0
        if not z[factor.places[row]]:
            remove(factor, row)
    lengths, bends = np.zeros(len(z)), np.zeros(len(z))
    for group in range(len(l1)):
        first, last = starts[group], starts[group + 1]
        length = abs(z[first]) if last == first + 1 else math.sqrt(dot(z[first:last], z[first:last]))
        for at in range(first, last if length else first):
            lengths[at], bends[at] = length, l1[group] / length
            if present[at]:
                continue
            column = np.empty(factor.size[0])
            for row in range(len(column)):
                other = factor.places[row]
                column[row] = curvature[at, other]
                if first <= other < last:
                    column[row] -= bends[at] * (z[at] / length) * (z[other] / length)
            append(factor, at, column, curvature[at, at] + l2 + bends[at] * (1 - (z[at] / length) ** 2))
    return lengths, bends
