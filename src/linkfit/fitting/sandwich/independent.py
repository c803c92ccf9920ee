"""The meat of independent rows: White's estimator and its corrections for leverage."""

from functools import partial

import numpy as np
from scipy import sparse

from linkfit.arrays import Floats, Mask
from linkfit.fitting.covariance import Covariance
from linkfit.fitting.sandwich.grouped import Grouped, roots
from linkfit.fitting.sandwich.whitening import EXACT, Meat, Whitening, dense_meat
from linkfit.linalg.gram import Gram
from linkfit.linalg.rows import Block, Rows

# Where the meat's eigenvalues span more than this, its Gram matrix has lost too many digits of the small ones.
_WELL_CONDITIONED = 1e-6


def row_meat(rows: Rows, whitening: Whitening, power: int) -> Meat:
    """The meat of the squared scores, each divided by a power of one less its leverage."""
    if whitening.index.count > 1:
        return _meat_of_several(rows, whitening)
    form = whitening.bread.form(rows.shape.lead)
    squares = partial(_squared_scores, whitening, form, power)
    gram, exact = rows.sum(partial(_summarize, whitening, squares))
    unmeasured = _unmeasured(whitening, *exact.merged())

    # Each level's scores make one row of the root, and what they leave of the dense coordinates makes the others.
    root = whitening.bread.root
    scales = whitening.scales
    count = whitening.levels
    products = gram.times(root)
    sizes = np.sqrt(gram.diagonal[:count]) * scales
    shared = (products[:, :count] * scales / np.where(sizes > 0, sizes, np.inf)).T
    values, vectors = np.linalg.eigh(products @ root.T - shared.T @ shared)
    if values.min(initial=np.inf) > _WELL_CONDITIONED * (values.max(initial=0) + np.square(shared).sum()):
        rest = (vectors * np.sqrt(values)).T
    else:
        residuals = root.copy()
        residuals[:, :count] -= shared.T * scales / np.where(sizes > 0, sizes, np.inf)
        rest = whitening.sum(rows, partial(_residual_roots, residuals, squares)).merged()[1]
    by_level = sparse.csr_array((sizes, (np.arange(count), np.arange(count))), shape=(count + len(rest), count))
    return Meat(np.concatenate([shared, rest]), by_level, unmeasured)


def _squared_scores(whitening: Whitening, form: Gram, power: int, block: Block) -> tuple[Floats, Mask]:
    """The weight of each row in the meat, and the rows that are fitted exactly."""
    counts = block.counts()
    leverage = np.square(whitening.row_roots(block)[0, 0]) * block.x.quadratic(form) / counts
    exact = leverage > EXACT
    squares = np.square(whitening.row_scores(block)[0]) / counts
    return np.where(exact, 0.0, squares / (1 - leverage) ** power), exact


def _summarize(whitening: Whitening, squares: partial[tuple[Floats, Mask]], block: Block) -> tuple[Gram, Grouped]:
    """A block's meat on the working columns, and the whitened rows that are fitted exactly, keyed by their level."""
    weights, exact = squares(block)
    chosen = np.flatnonzero(exact)
    x = block.x.take(chosen)
    amounts = whitening.row_roots(block)[0][:, chosen] if len(chosen) else np.empty((1, 0))
    codes, on_level = whitening.level(x) if whitening.levels else (0 * chosen, np.zeros(len(chosen)))
    found = np.column_stack([on_level * amounts[0], whitening.dense(x, amounts)])
    return block.x.gram(weights), Grouped(_unchanged, ((codes, found),))


def _unchanged(keys: np.ndarray, values: Floats) -> tuple[np.ndarray, Floats]:
    return keys, values


def _unmeasured(whitening: Whitening, codes: np.ndarray, exact_rows: Floats) -> Covariance:
    """Rows of leverage 1 are orthonormal. One that is a level by itself is kept on the diagonal."""
    on_level = exact_rows[:, 0]
    alone = np.square(on_level) > EXACT
    on_levels = (codes[~alone, None] == np.arange(whitening.levels)) * on_level[~alone, None]
    return whitening.unmeasured(np.hstack([exact_rows[~alone, 1:], on_levels]), codes[alone])


def _residual_roots(combinations: Floats, squares: partial[tuple[Floats, Mask]], block: Block) -> Grouped:
    return one_root(block.x.times_columns(combinations.T) * np.sqrt(squares(block)[0])[:, None])


def _meat_of_several(rows: Rows, whitening: Whitening) -> Meat:
    """White's meat where a row has several predictors, all in dense coordinates."""
    scores, exact = whitening.sum(rows, partial(_score_roots, whitening))
    directions = np.linalg.qr(exact.merged()[1].T)[0].T
    return dense_meat(whitening, scores.merged()[1], whitening.unmeasured(directions, np.empty(0, dtype=np.intp)))


def _score_roots(whitening: Whitening, block: Block) -> tuple[Grouped, Grouped]:
    """A root of a block's meat, and the directions along which one of its rows is fitted exactly."""
    each = 1 / np.sqrt(block.counts())
    information = np.array([whitening.dense(block.x, amounts * each) for amounts in whitening.row_roots(block)])
    suspects = np.einsum("vij,vij->i", information, information) > EXACT
    _, sizes, vectors = np.linalg.svd(information[:, suspects].swapaxes(0, 1), full_matrices=False)
    exact = vectors[np.square(sizes) > EXACT]
    found = Grouped(_unchanged, ((np.zeros(len(exact), dtype=np.intp), exact),))
    return one_root(whitening.dense(block.x, whitening.row_scores(block) * each)), found


def one_root(values: Floats) -> Grouped:
    """A square root of the cross-products of some rows."""
    return roots(np.zeros(len(values), dtype=np.intp), values)
