"""Improve a design by exchanging one run at a time, at first with some chance of a change for the worse."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from linkfit.arrays import Floats, Ints
from linkfit.doe.model import Model
from linkfit.doe.moves import Moves

_MOST_PASSES = 30
_LEAST_GAIN = 1e-6
_LEAST_PROGRESS = 1e-5
# A random start may be singular. This much information about every coefficient lets it move all the same.
_RIDGE = 1e-6
_COARSE_STARTS = 6
_JUMPS = 8
_MOST_RANKED = 1_024
_MOST_CELLS = 1_000_000
_MOST_NEIGHBOURS = 60
# The first and last temperatures, in the logarithm of the determinant, for a design with no runs to spare.
_HOT = 0.1
_COLD = 0.005


@dataclass(frozen=True)
class Exchange:
    """What is to be optimised.

    Attributes
    ----------
    held
        The points that cannot move: earlier runs, and those at the centre.
    blocks
        The block of each held run, and then of each free one.
    coarse, fine
        The moves with which the search explores, and those with which it ends.
    moments
        The region's moments for the I criterion, or None for D.
    """

    model: Model
    held: Floats
    blocks: Ints
    coarse: Moves
    fine: Moves
    moments: Floats | None

    @property
    def runs(self) -> int:
        """How many runs are free."""
        return len(self.blocks) - len(self.held)

    @cached_property
    def _basis(self) -> Floats:
        """Makes the columns orthonormal over the region, where in a thin one they are nearly the same."""
        rows = self.model.matrix(self.coarse.candidates)
        return np.asarray(np.linalg.inv(np.linalg.qr(rows / np.sqrt(len(rows)), mode="r")))

    @cached_property
    def candidates(self) -> Floats:
        """The rows of the coarse candidates."""
        return self.rows(self.coarse.candidates)

    @cached_property
    def contrasts(self) -> Floats:
        """Each run's columns for the blocks, whose effects average to zero over the runs."""
        members = np.eye(self.blocks.max() + 1)[self.blocks, 1:]
        return np.asarray(members - members.mean(axis=0))

    @cached_property
    def weights(self) -> Floats | None:
        """The moments of the search's columns. Those of the blocks count for nothing."""
        if self.moments is None:
            return None
        return np.pad(self._basis.T @ self.moments @ self._basis, (0, self.contrasts.shape[1]))

    def rows(self, points: Floats) -> Floats:
        """The model's columns at an array of points of any shape."""
        return (self.model.matrix(points.reshape(-1, points.shape[-1])) @ self._basis).reshape(*points.shape[:-1], -1)

    def matrix(self, points: Floats) -> Floats:
        """The columns of the model and the blocks, for the held runs and then the free ones."""
        return np.hstack([self.rows(np.vstack([self.held, points])), self.contrasts])

    def loss(self, points: Floats) -> float:
        """The logarithm of what is minimised, per coefficient, rounded so that ties do not hang on the machine."""
        return self.loss_of(self.matrix(points))

    def loss_of(self, x: Floats) -> float:
        """The same for a design's `matrix`."""
        matrix = _information(x)
        if self.weights is None:
            return round(-float(np.linalg.slogdet(matrix)[1]) / len(self._basis), 8)
        return round(float(np.log(np.trace(np.linalg.solve(matrix, self.weights)))), 8)


def _information(x: Floats) -> Floats:
    return np.asarray(x.T @ x + _RIDGE * np.eye(x.shape[1]))


def anneal(search: Exchange, passes: int, start: int, rng: np.random.Generator) -> Floats:
    """A locally best design from one of the random starts, by simulated annealing and then descent."""
    # Some optima cannot be reached from those of the coarse levels, so most of the later starts go without them.
    first = search.fine if start > _COARSE_STARTS and start % 3 else search.coarse
    points = rng.choice(first.candidates, search.runs)
    x = search.matrix(points)
    # One exchange matters less in a design with runs to spare.
    scale = (len(search.model.columns) / len(search.blocks)) ** 2
    for temperature in scale * np.geomspace(_HOT, _COLD, passes):
        _pass(search, points, x, first, temperature, rng)
    for moves in (first, search.fine):
        for _ in range(_MOST_PASSES):
            before = search.loss_of(x)
            _pass(search, points, x, moves, 0.0, rng)
            if search.loss_of(x) > before - _LEAST_PROGRESS:
                break
    return points


@dataclass(frozen=True)
class _Exchanger:
    """Chooses among exchanges of rows, and keeps the inverse of X'X up to date in place."""

    inverse: Floats
    weights: Floats | None
    temperature: float
    rng: np.random.Generator

    def exchange(self, old: Floats, new: Floats) -> int | None:
        """Which of some new rows takes the place of the old one, or of its own among several, if any does."""
        gains = _gains(self.inverse, old, new, self.weights)
        if self.temperature:
            # With Gumbel noise, each choice wins with a chance in proportion to exp(gain / temperature).
            gains += self.temperature * (self.rng.gumbel(size=len(gains)) - self.rng.gumbel())
        # The first of the near-ties wins, so that the choice does not hang on the machine's arithmetic.
        best = int((gains >= gains.max() - _LEAST_GAIN / 2).argmax())
        if gains[best] <= _LEAST_GAIN:
            return None
        for row, sign in ((new[best], 1), (old if old.ndim == 1 else old[best], -1)):
            part = self.inverse @ row
            self.inverse[:] -= part[:, None] * (part / (sign + row @ part))
        return best


def _pass(
    search: Exchange, points: Floats, x: Floats, moves: Moves, temperature: float, rng: np.random.Generator
) -> None:
    """Offer each run its neighbours and some far points, and then the place of each run in another block.

    The points and their `matrix` are changed in place.
    """
    # Each pass inverts afresh, so that rounding in the updates cannot build up.
    exchanger = _Exchanger(np.asarray(np.linalg.inv(_information(x)), dtype=float), search.weights, temperature, rng)
    x = x[len(search.held) :]
    width = len(search.model.columns)
    near = moves.neighbours(points)
    if temperature and near.shape[1] > _MOST_NEIGHBOURS:
        near = rng.choice(near, _MOST_NEIGHBOURS, replace=False, axis=1)
    far = _shortlist(search, exchanger.inverse[:width, :width], x[:, :width], rng)
    offers = np.concatenate([near, search.coarse.candidates[far]], axis=1)
    count = max(_MOST_CELLS // (offers.shape[1] * width), 1)
    for first in range(0, len(points), count):
        part = slice(first, first + count)
        offered = np.repeat(x[part, None], offers.shape[1], axis=1)
        offered[..., :width] = np.concatenate([search.rows(near[part]), search.candidates[far[part]]], axis=1)
        for at, rows in enumerate(offered, first):
            if (best := exchanger.exchange(x[at], rows)) is not None:
                points[at] = offers[at, best]
                x[at] = rows[best]
    blocks = search.blocks[len(search.held) :]
    for at in range(len(points) if len(set(blocks)) > 1 else 0):
        others = np.flatnonzero(blocks != blocks[at])
        # A swap changes X'X just as if the first of these rows were exchanged for the second.
        old = (x[others] - x[at]) / np.sqrt(2)
        new = np.hstack([old[:, :width], -old[:, width:]])
        if (best := exchanger.exchange(old, new)) is not None:
            pair = [at, int(others[best])]
            points[pair] = points[pair[::-1]]
            x[pair, :width] = x[pair[::-1], :width]


def _shortlist(search: Exchange, inverse: Floats, old: Floats, rng: np.random.Generator) -> Ints:
    """For each run, the candidates that would raise the determinant most, and as many at random.

    The blocks are left out of this rough ranking.
    """
    some = rng.permutation(len(search.candidates))[:_MOST_RANKED]
    rows = search.candidates[some]
    solved = rows @ inverse
    removed = 1 - np.vecdot(old @ inverse, old)
    ratios = np.outer(removed, 1 + np.vecdot(solved, rows)) + np.square(old @ solved.T)
    count = min(_JUMPS, len(some))
    best = np.sort(np.argpartition(-ratios.round(8), count - 1, axis=1)[:, :count], axis=1)
    return np.asarray(some[np.hstack([best, rng.integers(len(some), size=best.shape)])])


def _gains(inverse: Floats, old: Floats, rows: Floats, moments: Floats | None) -> Floats:
    """The gain in the log criterion from putting each of some rows in the place of an old one, by Fedorov's identities.

    That of I is multiplied by the number of columns, which puts it on the scale of D's.
    """
    new = rows @ inverse
    lost = old @ inverse
    added = 1 + np.vecdot(new, rows)
    removed = 1 - np.vecdot(old, lost)
    shared = np.vecdot(new, old)
    ratio = added * removed + shared**2
    if moments is None:
        return np.asarray(np.log(np.maximum(ratio, 1e-300)))
    weighted = new @ moments
    fall = removed * np.vecdot(weighted, new) + 2 * shared * np.vecdot(weighted, lost)
    fall -= added * np.vecdot(lost @ moments, lost)
    # An exchange that all but loses the determinant is never wanted, and its formula is only noise.
    gains = np.divide(fall, ratio, out=np.full(len(rows), -np.inf), where=ratio > 1e-3)
    return np.asarray(gains * (len(inverse) / np.vdot(inverse, moments)))
