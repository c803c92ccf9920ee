"""Decide exactly whether the likelihood rises without end along some direction.

The outcomes that run toward a limit are the suspects. The other rows leave few directions free, usually none, and a
linear programme on just those finds which suspects really are separated. A healthy fit pays one sweep at most.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
from scipy.linalg import null_space

from linkfit.arrays import Floats, Ints, Mask
from linkfit.errors import DataError
from linkfit.likelihoods.optional import Separable
from linkfit.linalg.gram import Gram
from linkfit.linalg.matrix import Matrix
from linkfit.linalg.parameters import Pair, ParameterIndex
from linkfit.linalg.rank import echelon, find_suspects, without_dust
from linkfit.linalg.rows import Block, Rows
from linkfit.solvers.newton import Step

_MOST_CELLS = 50_000_000
_NULL = 1e-7
_ROUNDING = 1e-10
_SAMPLED = 200
# In medians of a column.
_FAR_OUT = 30
_FARTHEST = 1e50

Holding = Callable[[Block], Mapping[Pair, Floats]]
"""Gives a curvature that is singular just where no outcome but the suspects moves."""
Margins = Callable[[Block, Floats], tuple[Floats, Mask]]
"""Gives how far some directions take each outcome toward its limit, and which outcomes have one."""


@dataclass(frozen=True, slots=True)
class Limit:
    """The ways in which the working coefficients can run to infinity.

    Attributes
    ----------
    directions
        A basis of the moves that change only settled outcomes.
    normals
        The combinations ``d`` of them that reach the supremum are those with ``normals @ d > 0``.
    pivots
        For a search to go on: a position for each direction that it alone moves.
    """

    directions: Floats
    normals: Floats
    pivots: Ints = field(default_factory=lambda: np.empty(0, dtype=np.intp))

    def signs(self, moves: Floats, sizes: Floats) -> Floats:
        """Where linear forms go, given their value on each direction: 0, 1, -1, or NaN if that is open."""
        from linkfit.linalg.cone import signs

        forms = without_rounding(moves, sizes).reshape(len(self.directions), -1).T
        return signs(self.normals, forms).reshape(moves.shape[1:])

    def coefficient_signs(self, index: ParameterIndex) -> Floats:
        """Where each of the model's parameters goes."""
        return self.signs(index.to_model(self.directions), index.sizes(self.directions))

    def row_signs(self, index: ParameterIndex, x: Matrix, contrasts: Floats) -> Floats:
        """Where some combinations of each working row's predictors go, a row for each combination."""
        directions = index.uncentred(self.directions)

        def moves(rows: Matrix, along: Floats) -> tuple[Floats, Floats]:
            return contrasts @ index.times(rows, along), np.abs(contrasts) @ index.term_sizes(rows, along)

        moving = np.flatnonzero(without_rounding(*moves(x, probe_of(directions))).any(axis=0))
        signs = np.zeros((len(contrasts), len(x)))
        signs[:, moving] = self.signs(*moves(x.take(moving), directions))
        return signs


def without_rounding(values: Floats, sizes: Floats) -> Floats:
    """Sums, made zero where they are nothing beside the size of their terms."""
    return np.where(np.abs(values) > _ROUNDING * sizes, values, 0.0)


def find_limit(rows: Rows, separable: Separable, index: ParameterIndex, free: Ints, step: Step) -> Limit | None:
    """Find the separation that a step of the search points to, if there is any."""
    pivots, directions = loose_directions(rows, partial(_holding, separable, index, step), index, free)
    if not len(pivots):
        return None
    margins = constraints(rows, partial(_margins, separable, index), index, directions)
    limit = limit_within(pivots, directions, margins) if len(margins) else None
    return limit if limit and len(limit.normals) else None


def limit_within(pivots: Ints, directions: Floats, margins: Floats) -> Limit | None:
    """The combinations of some directions that keep every row of `margins` from being negative, if there are any."""
    from linkfit.linalg import cone

    if not len(margins):
        return Limit(directions, margins, pivots)
    scale = typical_sizes(margins)
    normals, _ = cone.distinct_rows(cone.unit_rows(margins / scale))
    strict = cone.strict_rows(normals)
    directions = directions / scale[:, None]
    if not strict.all():
        held = null_space(np.linalg.qr(normals[~strict], mode="r"), rcond=1e-9).T
        if not len(held):
            return None
        places, mix = echelon(held)
        mix[np.abs(mix) < 1e-13] = 0.0
        pivots = pivots[places]
        directions = _combine(mix, directions)
        normals = _combine(normals[strict], mix.T)
        normals = cone.unit_rows(normals[normals.any(axis=1)])
    return Limit(directions, normals, pivots)


def typical_sizes(margins: Floats) -> Floats:
    """The median size in each column, zeros apart, so that one far-out row cannot make all the others look alike."""
    return np.array([np.median(np.abs(column[column != 0])) if column.any() else 1.0 for column in margins.T])


def evened(margins: Floats) -> Floats:
    """The rows, each scaled down until none of its values is above the typical size."""
    return np.asarray(margins / np.abs(margins / typical_sizes(margins)).max(axis=1, initial=1, keepdims=True))


def moved(margins: Floats, limit: Limit) -> Mask:
    """The rows of `margins` that the limit's directions move."""
    return np.asarray(_combine(margins, probe_of(limit.directions)) != 0)


def limit_of_margins(margins: Floats) -> Limit | None:
    """The directions that take some row of `margins` above zero and none below. Its columns are independent."""
    width = margins.shape[1]
    margins = evened(margins[margins.any(axis=1)])
    found = limit_within(np.arange(width), np.eye(width), margins)
    if not (found and len(found.normals)):
        return None
    # A far-out row seems not to move, and so tilts the directions a little. Without the tilt they may hold exactly.
    shares = np.abs(found.directions) * typical_sizes(margins)
    plain = np.where(shares > _NULL * shares.max(axis=1, keepdims=True), found.directions, 0.0)
    moves = _combine(margins, plain.T)
    exact = limit_within(found.pivots, plain, moves[moves.any(axis=1)])
    return exact if exact and len(exact.pivots) == len(found.pivots) else found


def settle(rows: Rows, separable: Separable, index: ParameterIndex, limit: Limit) -> Rows:
    """Mark the outcomes that the limit's directions move."""
    return rows.map(partial(_settled, separable, index, probe_of(limit.directions)))


def count_settled(rows: Rows) -> int:
    """The number of rows with a settled outcome."""
    return rows.sum(lambda block: int(block.has_settled().sum()))


def _settled(separable: Separable, index: ParameterIndex, probe: Floats, block: Block) -> Block:
    settled = _moves(partial(_margins, separable, index), index, block, probe)[0] != 0
    return replace(block, settled=settled if settled.any() else None)


def _combine(mix: Floats, vectors: Floats) -> Floats:
    return without_rounding(mix @ vectors, np.abs(mix) @ np.abs(vectors))


def _holding(separable: Separable, index: ParameterIndex, step: Step, block: Block) -> Mapping[Pair, Floats]:
    eta = index.predictors(block, step.point.coef)
    move = index.times(block.x, step.direction)
    suspects = separable.receding(block, eta, move)
    return separable.holding(block, suspects if block.settled is None else suspects | block.settled)


def _margins(separable: Separable, index: ParameterIndex, block: Block, direction: Floats) -> tuple[Floats, Mask]:
    return separable.margins(block, index.times(block.x, direction))


def loose_directions(rows: Rows, holding: Holding, index: ParameterIndex, free: Ints) -> tuple[Ints, Floats]:
    """The directions that move no outcome but the suspects, or nearly none, and a position that each alone moves."""

    def summarize(block: Block) -> Gram:
        evened = _evening_weights(block.x, index.basis.stored)
        return index.gram(block.x, {pair: evened * each for pair, each in holding(block).items()})

    gram = rows.sum(summarize)
    lengths = np.sqrt(gram.squares())
    empty, filled = free[lengths[free] == 0], free[lengths[free] > 0]
    if len(empty) * index.size > _MOST_CELLS:
        raise DataError(
            f"About {len(empty):,} levels have only zeros or only events, and so no finite estimate. For a model of "
            f"this width the limit is {_MOST_CELLS // index.size:,}. Merge the rare levels."
        )
    suspects, residuals, _ = find_suspects(gram, filled, _NULL)
    residuals = without_dust(residuals, lengths, _ROUNDING)
    directions = np.concatenate([empty[:, None] == np.arange(index.size), residuals])
    return np.concatenate([empty, filled[suspects]]), directions


def _evening_weights(x: Matrix, stored: int) -> Floats:
    """Weights that bring in rows that are far out in a stored column, which would cost the directions their digits."""
    farthest = np.ones(len(x))
    for column in np.abs(x.dense[: stored - x.coded]):
        sample = column[:: len(column) // _SAMPLED + 1]
        if sample.any():
            np.maximum(farthest, column / (_FAR_OUT * np.median(sample[sample > 0])), out=farthest)
    return np.asarray(1 / np.square(np.minimum(farthest, _FARTHEST)))


def probe_of(directions: Floats) -> Floats:
    """One direction that moves whatever any of them does."""
    return np.random.default_rng(0).uniform(1, 2, len(directions)) @ directions


def _moves(margins_of: Margins, index: ParameterIndex, block: Block, direction: Floats) -> tuple[Floats, Mask]:
    margins, limited = margins_of(block, direction)
    sizes = index.term_sizes(block.x, direction).sum(axis=-2, keepdims=limited.ndim > 1)
    return without_rounding(margins, sizes), limited


def constraints(rows: Rows, margins_of: Margins, index: ParameterIndex, directions: Floats) -> Floats:
    """A row for each distinct outcome that the directions move. One with no limit must stay, so it has both signs."""
    keys, blocks = zip(*rows.each(partial(_moving_rows, margins_of, index, probe_of(directions))), strict=True)
    first = np.zeros(sum(map(len, keys)), dtype=bool)
    first[np.unique(np.concatenate(keys), return_index=True)[1]] = True
    found = [np.empty((0, len(directions)))]
    for block, chosen in zip(blocks, np.split(first, np.cumsum([*map(len, keys)])), strict=False):
        if chosen.any():
            margins, limited = _moves(margins_of, index, block.take(chosen), directions)
            margins = margins.reshape(len(directions), -1).T
            moving = margins.any(axis=1)
            found += [margins[moving], -margins[moving & ~limited.ravel()]]
    return np.concatenate(found)


def _moving_rows(margins_of: Margins, index: ParameterIndex, probe: Floats, block: Block) -> tuple[Floats, Block]:
    """The rows that a random direction moves, each with a key that only rows of equal constraints share."""
    margins, limited = map(np.atleast_2d, _moves(margins_of, index, block, probe))
    moving = np.flatnonzero(margins.any(axis=0))
    # Not the probe's seed, or one direction in one outcome would have the key of another in another.
    mix = np.random.default_rng(1).uniform(1, 2, len(margins))
    keys: Floats = np.dot(mix, margins[:, moving] * np.where(limited[:, moving], 1.0, np.pi))
    return keys, block.take(moving)
