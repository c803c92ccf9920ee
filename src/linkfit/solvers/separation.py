"""Decide exactly whether the likelihood rises without end along some direction.

The outcomes that run toward a limit are the suspects. The other rows leave few directions free, usually none, and a
linear programme on just those finds which suspects really are separated. A healthy fit pays one sweep at most.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.linalg import null_space

from linkfit.arrays import Floats, Ints, Mask
from linkfit.errors import DataError
from linkfit.likelihoods.base import Likelihood
from linkfit.linalg.basis import Basis
from linkfit.linalg.gram import Gram
from linkfit.linalg.matrix import Matrix
from linkfit.linalg.rank import echelon, find_suspects, without_dust
from linkfit.linalg.rows import Block, Rows
from linkfit.solvers.newton import Step

_MOST_CELLS = 50_000_000
_NULL = 1e-7
_ROUNDING = 1e-10


@dataclass(frozen=True, slots=True)
class Limit:
    """The ways in which the working coefficients can run to infinity.

    Attributes
    ----------
    directions, pivots
        A basis of the moves that change only settled outcomes, and for each a position that it alone moves.
    normals
        The combinations ``d`` of them that reach the supremum are those with ``normals @ d > 0``.
    """

    directions: Floats
    pivots: Ints
    normals: Floats

    def signs(self, moves: Floats, sizes: Floats) -> Floats:
        """Where linear forms go, given their value on each direction: 0, 1, -1, or NaN if that is open."""
        from linkfit.linalg.cone import signs

        forms = without_rounding(moves, sizes).reshape(len(self.directions), -1).T
        return signs(self.normals, forms).reshape(moves.shape[1:])

    def coefficient_signs(self, basis: Basis) -> Floats:
        """Where each of the model's coefficients goes."""
        return self.signs(basis.to_model(self.directions), basis.sizes(self.directions))

    def row_signs(self, x: Matrix, mix: Floats | None = None) -> Floats:
        """Where the linear predictor of each working row goes, or some combinations of its several predictors."""
        directions = self.directions
        if mix is not None:
            directions = without_rounding(mix @ directions, np.abs(mix) @ np.abs(directions))
        signs, probe = np.zeros((*directions.shape[1:-1], len(x))), _probe(directions)
        moving = np.flatnonzero(np.atleast_2d(without_rounding(x.times(probe), x.sizes(probe))).any(axis=0))
        part = x.take(moving)
        signs[..., moving] = self.signs(part.times(directions), part.sizes(directions))
        return signs


def without_rounding(values: Floats, sizes: Floats) -> Floats:
    """Sums, made zero where they are nothing beside the size of their terms."""
    return np.where(np.abs(values) > _ROUNDING * sizes, values, 0.0)


def find_limit(rows: Rows, likelihood: Likelihood, free: Ints, step: Step) -> Limit | None:
    """Find the separation that a step of the search points to, if there is any."""
    pivots, directions = _loose_directions(rows, likelihood, free, step)
    if not len(pivots):
        return None
    from linkfit.linalg import cone

    margins = _constraints(rows, likelihood, directions)
    if not len(margins):
        return None
    # The median, so that one far-out row cannot make all the others look alike.
    scale = np.array([np.median(np.abs(column[column != 0])) if column.any() else 1.0 for column in margins.T])
    normals, _ = cone.distinct_rows(cone.unit_rows(margins / scale))
    strict = cone.strict_rows(normals)
    if not strict.any():
        return None
    directions = (directions.T / scale).T
    if not strict.all():
        held = null_space(np.linalg.qr(normals[~strict], mode="r"), rcond=1e-9).T
        if not len(held):
            return None
        places, mix = echelon(held)
        mix[np.abs(mix) < 1e-13] = 0.0
        pivots, directions = pivots[places], _combine(mix, directions)
        normals = _combine(normals[strict], mix.T)
        normals = cone.unit_rows(normals[normals.any(axis=1)])
    return Limit(directions, pivots, normals)


def settle(rows: Rows, likelihood: Likelihood, limit: Limit) -> Rows:
    """Mark the outcomes that the limit's directions move."""
    return rows.map(partial(_settled, likelihood, _probe(limit.directions)))


def count_settled(rows: Rows) -> int:
    """The number of rows with a settled outcome."""
    return rows.sum(lambda block: 0 if block.settled is None else int(np.atleast_2d(block.settled).any(axis=0).sum()))


def _settled(likelihood: Likelihood, probe: Floats, block: Block) -> Block:
    settled = _moves(likelihood, block, probe)[0] != 0
    return replace(block, settled=settled if settled.any() else None)


def _mixed(mix: Floats, vectors: Floats) -> Floats:
    return np.asarray(np.tensordot(mix, vectors, 1))


def _combine(mix: Floats, vectors: Floats) -> Floats:
    return without_rounding(_mixed(mix, vectors), _mixed(np.abs(mix), np.abs(vectors)))


def _loose_directions(rows: Rows, likelihood: Likelihood, free: Ints, step: Step) -> tuple[Ints, Floats]:
    """The directions that move no outcome but the suspects, or nearly none."""
    coef = step.point.coef

    def holding(block: Block) -> Gram:
        suspects = likelihood.receding(block, block.predictor(coef), block.x.times(step.direction))
        suspects = suspects if block.settled is None else suspects | block.settled
        return likelihood.information(block.x, likelihood.holding(block, suspects))

    gram = rows.sum(holding)
    lengths = np.sqrt(gram.squares())
    empty, filled = free[lengths[free] == 0], free[lengths[free] > 0]
    if len(empty) * coef.size > _MOST_CELLS:
        raise DataError(
            f"About {len(empty):,} levels have only zeros or only events, and so no finite estimate. For a model of "
            f"this width the limit is {_MOST_CELLS // coef.size:,}. Merge the rare levels."
        )
    suspects, residuals, _ = find_suspects(gram, filled, _NULL)
    residuals = without_dust(residuals, lengths, _ROUNDING)
    directions = np.concatenate([empty[:, None] == np.arange(coef.size), residuals])
    return np.concatenate([empty, filled[suspects]]), directions.reshape(-1, *coef.shape)


def _probe(directions: Floats) -> Floats:
    """One direction that moves whatever any of them does."""
    return _mixed(np.random.default_rng(0).uniform(1, 2, len(directions)), directions)


def _moves(likelihood: Likelihood, block: Block, direction: Floats) -> tuple[Floats, Mask]:
    margins, limited = likelihood.margins(block, block.x.times(direction))
    sizes = block.x.sizes(direction)
    return without_rounding(margins, sizes if limited.ndim == 1 else sizes.sum(axis=-2, keepdims=True)), limited


def _constraints(rows: Rows, likelihood: Likelihood, directions: Floats) -> Floats:
    """A row for each distinct outcome that the directions move. One with no limit must stay, so it has both signs."""
    keys, blocks = zip(*rows.each(partial(_moving_rows, likelihood, _probe(directions))), strict=True)
    first = np.zeros(sum(map(len, keys)), dtype=bool)
    first[np.unique(np.concatenate(keys), return_index=True)[1]] = True
    found = [np.empty((0, len(directions)))]
    for block, chosen in zip(blocks, np.split(first, np.cumsum([*map(len, keys)])), strict=False):
        if chosen.any():
            margins, limited = _moves(likelihood, block.take(chosen), directions)
            margins = margins.reshape(len(directions), -1).T
            moving = margins.any(axis=1)
            found += [margins[moving], -margins[moving & ~limited.ravel()]]
    return np.concatenate(found)


def _moving_rows(likelihood: Likelihood, probe: Floats, block: Block) -> tuple[Floats, Block]:
    """The rows that a random direction moves, each with a key that only rows of equal constraints share."""
    margins, limited = map(np.atleast_2d, _moves(likelihood, block, probe))
    moving = np.flatnonzero(margins.any(axis=0))
    mix = np.random.default_rng(0).uniform(1, 2, len(margins))
    keys: Floats = np.dot(mix, margins[:, moving] * np.where(limited[:, moving], 1.0, np.pi))
    return keys, block.take(moving)
