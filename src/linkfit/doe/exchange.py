"""Improve a design by exchanging one run at a time."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from linkfit.arrays import Floats
from linkfit.doe.model import Model
from linkfit.doe.region import lattice

_MOST_CANDIDATES = 750
_MOST_PASSES = 100
_LEAST_GAIN = 1e-7
# A random start may be singular. This much information about every coefficient lets it move all the same.
_RIDGE = 1e-6

Offers = Callable[[Floats], tuple[Floats, Floats]]
"""Gives the points that could take a run's place, and their rows of the model matrix."""


@dataclass(frozen=True)
class Exchange:
    """What is to be optimised.

    Attributes
    ----------
    runs, center
        How many runs are free, and how many more are held at the centre.
    coarse, fine
        The levels among which whole runs are exchanged, and those among which single settings then are.
    moments
        The region's moments for the I criterion, or None for D.
    """

    model: Model
    runs: int
    center: int
    coarse: Floats
    fine: Floats
    moments: Floats | None

    def information(self, points: Floats) -> Floats:
        """X'X for the free runs and the centre runs."""
        x = self.model.matrix(np.pad(points, ((0, self.center), (0, 0))))
        return np.asarray(x.T @ x + _RIDGE * np.eye(x.shape[1]))

    def loss(self, points: Floats) -> float:
        """The logarithm of what is minimised, rounded so that ties do not hang on the machine's arithmetic."""
        matrix = self.information(points)
        if self.moments is None:
            return round(-float(np.linalg.slogdet(matrix)[1]), 8)
        return round(float(np.log(np.trace(np.linalg.solve(matrix, self.moments)))), 8)


def descend(search: Exchange, rng: np.random.Generator) -> Floats:
    """A locally best design from one random start.

    Whole runs move first, which escapes more of the poor local optima. Single settings then move, which reaches
    grids that are too large to list.
    """
    factors = len(search.model.names)
    candidates = lattice(search.coarse, factors, _MOST_CANDIDATES, rng)
    listed = candidates, search.model.matrix(candidates)
    moved = np.repeat(np.eye(factors, dtype=bool), len(search.fine), axis=0)
    settings = np.tile(search.fine, factors)[:, None]

    def neighbours(point: Floats) -> tuple[Floats, Floats]:
        points = np.where(moved, settings, point)
        return points, search.model.matrix(points)

    # Some optima cannot be reached from the coarse grid's, so a share of the starts go without it.
    if rng.random() < 0.25:
        return _exchange(search, rng.choice(search.fine, (search.runs, factors)), neighbours)
    start = rng.choice(search.coarse, (search.runs, factors))
    return _exchange(search, _exchange(search, start, lambda _: listed), neighbours)


def _exchange(search: Exchange, start: Floats, offers: Offers) -> Floats:
    """Give each run in turn its best replacement, until none gains."""
    points = start.copy()
    for _ in range(_MOST_PASSES):
        # Each pass starts afresh, so that rounding in the updates cannot build up.
        before = points.copy()
        inverse = np.asarray(np.linalg.inv(search.information(points)), dtype=float)
        for at, old in enumerate(search.model.matrix(before)):
            candidates, rows = offers(points[at])
            gains = _gains(inverse, old, rows, search.moments)
            # The first of the near-ties wins, so that a seed gives the same design on any machine.
            best = int((gains >= gains.max() - _LEAST_GAIN / 2 * max(gains.max(), 1)).argmax())
            if gains[best] > _LEAST_GAIN:
                points[at] = candidates[best]
                inverse = _updated(_updated(inverse, rows[best], 1), old, -1)
        if np.array_equal(points, before):
            break
    return points


def _gains(inverse: Floats, old: Floats, rows: Floats, moments: Floats | None) -> Floats:
    """The relative gain from putting each of some rows in the place of an old one, by Fedorov's identities."""
    new = rows @ inverse
    lost = inverse @ old
    added = 1 + np.vecdot(new, rows)
    removed = 1 - old @ lost
    shared = new @ old
    ratio = added * removed + shared**2
    if moments is None:
        return np.asarray(ratio - 1)
    weighted = new @ moments
    fall = removed * np.vecdot(weighted, new) + 2 * shared * (weighted @ lost) - added * (lost @ moments @ lost)
    # An exchange that all but loses the determinant is never wanted, and its formula is only noise.
    gains = np.divide(fall, ratio, out=np.full(len(rows), -np.inf), where=ratio > 1e-3)
    return np.asarray(gains / np.vdot(inverse, moments))


def _updated(inverse: Floats, row: Floats, sign: int) -> Floats:
    """The inverse of X'X once a row is added or removed."""
    part = inverse @ row
    return np.asarray(inverse - np.outer(part, part / (sign + row @ part)))
