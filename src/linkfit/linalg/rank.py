"""Find aliased columns, and replace nearly collinear ones so that Cholesky loses no digits.

X'WX squares the condition number, so it can only name suspects. Each suspect's residual on the earlier columns is
then computed from the rows. If nothing is left, the column is aliased. Otherwise the residual takes its place,
which spans the same model and is as accurate as a QR factorization, at the cost of the suspects alone.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.linalg import solve_triangular

from linkfit.arrays import Floats, Ints, Mask
from linkfit.errors import ConvergenceError
from linkfit.linalg.basis import Basis
from linkfit.linalg.gram import Cholesky, Gram, cholesky, factorize, reduce
from linkfit.linalg.rows import Block, Rows

ALIASED = 1e-10
"""A column is aliased when its residual is under this share of its centred length."""
_ROUNDING = 1e-15
_DUST = 1e-9
_MOST_ROUNDS = 12
# Squared sines under which a column is a suspect. Small problems can afford to be stricter.
_SUSPECT_SMALL = 1e-4
_SUSPECT_LARGE = 1e-7
_SMALL_CELLS = 1_000_000

Weigh = Callable[[Block], Floats | None]


@dataclass(frozen=True, slots=True)
class Span:
    """Well-conditioned working columns that span a model.

    Attributes
    ----------
    rows, basis
        The rows in the working columns, and how those were made.
    columns, free
        The model columns that are not aliased, and the position of the working column for each.
    gram, factor
        X'WX at the weights by which rank was judged, and its factor on `free`.
    null
        If columns are aliased, a combination that is zero in these rows, and in no row that breaks an alias.
    """

    rows: Rows
    basis: Basis
    columns: Ints
    free: Ints
    gram: Gram
    factor: Cholesky
    null: Floats | None = None


def clear_span(rows: Rows, basis: Basis, columns: Ints, gram: Gram, threshold: float) -> Span | None:
    """The columns as they are, if none is a suspect."""
    free = basis.positions[columns]
    factor = factorize(gram, free)
    clear = factor.clearance > threshold and all_vary(gram, basis, free)
    return Span(rows, basis, columns, free, gram, factor) if clear else None


def all_vary(gram: Gram, basis: Basis, positions: Ints) -> bool:
    """Whether centring has left more than rounding of each of some stored columns."""
    return basis.origin is None or bool((gram.squares()[positions] > _noise(gram, basis)[positions]).all())


def find_span(rows: Rows, basis: Basis, columns: Ints, gram: Gram, weigh: Weigh) -> Span:
    """Judge the rank of some model columns. Of those that depend on each other, the later ones are aliased."""
    threshold = _SUSPECT_SMALL if rows.size * basis.width < _SMALL_CELLS else _SUSPECT_LARGE
    if span := clear_span(rows, basis, columns, gram, threshold):
        return span
    free = basis.positions[columns]
    span, relations = _condition(rows, basis, columns, gram, weigh, threshold)
    if len(gram.diagonal) and len(relations):
        # The diagonal block was eliminated out of turn, so an earlier column may have lost to a later one.
        losers = columns[echelon(relations[:, free] * np.sqrt(gram.squares()[free]))[0]]
        if np.isin(losers, span.columns).any():
            again = find_span(rows, basis, np.setdiff1d(columns, losers), gram, weigh)
            return replace(again, null=span.null)
    return span


def _condition(
    rows: Rows, basis: Basis, columns: Ints, gram: Gram, weigh: Weigh, threshold: float
) -> tuple[Span, Floats]:
    """Drop or replace suspects until none is left. Also return the relations found among the stored columns."""
    free = basis.positions[columns]
    noise = _noise(gram, basis)
    lengths = np.sqrt(gram.squares()[: basis.stored])
    for step in basis.steps:
        noise = np.concatenate([noise, np.square(step) @ noise])
    least = ALIASED**2 * _centred_squares(gram, basis)[basis.positions]
    relations = [np.empty((0, basis.stored))]
    null = np.zeros(basis.stored)
    random = np.random.default_rng(0)
    for _ in range(_MOST_ROUNDS):
        empty = gram.squares()[free] <= np.maximum(least[columns], noise[free])
        plain = free[empty & (free < basis.stored)]
        null[plain] = random.uniform(1, 2, len(plain))
        relations.append(basis.unmixed(_units(free[empty & (free >= basis.stored)], basis.width)))
        columns = columns[~empty]
        free = free[~empty]

        suspects, residuals, shares = find_suspects(gram, free, threshold)
        bounds = np.maximum(least[columns[suspects]], np.square(residuals) @ noise)
        aliased = shares < 1e-11
        if aliased.any() and not _vanish(rows, weigh, residuals[aliased] / np.sqrt(bounds[aliased, None])):
            aliased[:] = False
        relations.append(basis.unmixed(residuals[aliased]))
        step = residuals[~aliased]
        free[suspects[~aliased]] = basis.width + np.arange(len(step))
        columns = np.delete(columns, suspects[aliased])
        free = np.delete(free, suspects[aliased])
        if not len(step):
            found = np.concatenate(relations)
            null += random.uniform(1, 2, len(found)) @ without_dust(found, lengths, _DUST)
            return Span(rows, basis, columns, free, gram, factorize(gram, free), null if null.any() else None), found
        noise = np.concatenate([noise, np.square(step) @ noise])
        basis = replace(basis, steps=(*basis.steps, step))
        rows = rows.map(partial(_widened, step))
        gram = rows.sum(lambda block: block.x.gram(weigh(block)))
    raise ConvergenceError("The predictors are too nearly collinear to tell apart. Remove or centre some of them.")


def without_dust(combinations: Floats, lengths: Floats, share: float) -> Floats:
    """Combinations of columns, less the weights that only rounding put on columns that have no part in them."""
    parts = np.abs(combinations) * lengths
    return np.where(parts < share * parts.max(axis=1, keepdims=True, initial=0), 0.0, combinations)


def _widened(step: Floats, block: Block) -> Block:
    return replace(block, x=block.x.widened(step))


def _units(positions: Ints, width: int) -> Floats:
    return np.asarray(positions[:, None] == np.arange(width), dtype=np.float64)


def _noise(gram: Gram, basis: Basis) -> Floats:
    """The squared length of the rounding error in each column's own values."""
    squares = gram.squares()[: basis.stored]
    if basis.origin is not None:
        squares = squares + np.square(basis.origin) * squares[basis.intercept]
    return _ROUNDING**2 * squares


def _centred_squares(gram: Gram, basis: Basis) -> Floats:
    squares = gram.squares()
    if basis.intercept is None:
        return squares
    sums = gram.table[:, basis.intercept - len(gram.diagonal)]
    return np.asarray(np.maximum(squares - sums * (sums / squares[basis.intercept]), 0.0))


def _vanish(rows: Rows, weigh: Weigh, combinations: Floats) -> bool:
    """Whether all combinations have a length under 1. A random sum of them tells, in one cheap sweep."""
    probe = np.random.default_rng(0).uniform(1, 2, len(combinations)) @ combinations

    def length(block: Block) -> float:
        squares = np.square(block.x.times(probe))
        weight = weigh(block)
        return float(squares.sum() if weight is None else squares @ weight)

    return rows.sum(length) < 1


def find_suspects(gram: Gram, free: Ints, threshold: float) -> tuple[Ints, Floats, Floats]:
    """Find the columns that lie close to the span of the earlier, healthy ones. No column may be zero.

    Returns
    -------
    suspects
        Their places in `free`.
    residuals
        For each, the combination of columns that is its residual on those.
    shares
        Each residual's share of its column's squared length, as far as the Gram matrix can tell.
    """
    parts = reduce(gram, free)
    healthy, lower = _skipping_cholesky(parts.schur, parts.squares, threshold)
    good, bad = np.flatnonzero(healthy), np.flatnonzero(~healthy)
    half = solve_triangular(lower, parts.schur[np.ix_(good, bad)], lower=True) * (good[:, None] < bad)
    slopes = np.zeros((len(bad), len(healthy)))
    slopes[:, good] = -solve_triangular(lower, half, lower=True, trans="T").T
    slopes[np.arange(len(bad)), bad] = 1.0
    residuals = np.zeros((len(bad), parts.size))
    residuals[:, parts.rest] = slopes
    residuals[:, parts.lead] = -slopes @ parts.ratios.T
    shares = (parts.schur.diagonal()[bad] - np.square(half).sum(axis=0)) / parts.squares[bad]
    return np.flatnonzero(free >= parts.block)[bad], residuals, shares


def independent_columns(x: Floats) -> Ints:
    """The columns of a small, well scaled matrix that are not combinations of earlier ones."""
    products = x.T @ x
    return np.flatnonzero(_skipping_cholesky(products, products.diagonal(), 1e-11)[0])


def _skipping_cholesky(matrix: Floats, squares: Floats, threshold: float) -> tuple[Mask, Floats]:
    """Factorize in order, passing over each column whose pivot is under the threshold."""
    lower, clearance = cholesky(matrix, squares)
    if clearance > threshold:
        return np.ones(len(matrix), dtype=bool), lower
    if not (matrix.diagonal() > threshold * squares).any() or len(matrix) == 1:
        return np.zeros(len(matrix), dtype=bool), np.empty((0, 0))
    half = len(matrix) // 2
    first, top = _skipping_cholesky(matrix[:half, :half], squares[:half], threshold)
    side = solve_triangular(top, matrix[:half, half:][first], lower=True).T
    second, bottom = _skipping_cholesky(matrix[half:, half:] - side @ side.T, squares[half:], threshold)
    return np.concatenate([first, second]), np.block([[top, np.zeros((len(top), len(bottom)))], [side[second], bottom]])


def echelon(vectors: Floats) -> tuple[Ints, Floats]:
    """A basis of the vectors' span, each 1 at its own last place and 0 at the others', and those places."""
    vectors = vectors / np.abs(vectors).max(axis=1, keepdims=True)
    places = np.empty(len(vectors), dtype=np.intp)
    for done in range(len(vectors)):
        place = places[done] = np.flatnonzero(np.abs(vectors[done:]).max(axis=0) > 1e-7)[-1]
        best = done + int(np.abs(vectors[done:, place]).argmax())
        vectors[[done, best]] = vectors[[best, done]]
        vectors[done] /= vectors[done, place]
        others = np.setdiff1d(np.flatnonzero(vectors[:, place]), [done], assume_unique=True)
        vectors[others] -= np.outer(vectors[others, place], vectors[done])
    return places, vectors
