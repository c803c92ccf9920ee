"""Polish a least-squares solution with residuals worked out in twice the usual precision."""

from functools import partial

import numpy as np

from linkfit.arrays import Floats
from linkfit.linalg.basis import Basis
from linkfit.linalg.gram import Cholesky
from linkfit.linalg.rows import Block, Rows

_CHEAP_CELLS = 10_000
_MOST_COLUMNS = 200


def refine(rows: Rows, basis: Basis, factor: Cholesky, coef: Floats, deviance: float) -> tuple[Floats, float]:
    """Improve the model's coefficients and their residual sum of squares, where that is cheap or needed."""
    cheap = rows.size * basis.width <= _CHEAP_CELLS
    needed = basis.steps and basis.width <= _MOST_COLUMNS
    for _ in range(2 if needed else 1 if cheap else 0):
        squares, halves = zip(*rows.each(partial(_normal_residual, basis, coef)), strict=True)
        high, low = _sum(np.concatenate(halves), axis=0)
        score = basis.lift(high + low)
        step = factor.solve(score)
        coef = coef + basis.to_model(step)
        deviance = max(sum(squares) - float(step @ score), 0.0)
    return coef, deviance


def _normal_residual(basis: Basis, coef: Floats, block: Block) -> tuple[float, Floats]:
    """The sum of squares, and X'W(y - X coef) on the model's own columns as two parts to be added."""
    x = basis.undo(block.x)
    product, error = _product(x, -coef[:, None])
    known = [block.y] if block.offset is None else [block.y, -block.offset]
    high, low = _sum(np.concatenate([product, known]), axis=0)
    low += error.sum(axis=0)
    squares = block.total(np.square(high + low))
    if block.weights is not None:
        high, error = _product(high, block.weights)
        low = low * block.weights + error
    product, error = _product(x, high)
    top, bottom = _sum(product, axis=1)
    return squares, np.array([top, bottom + error.sum(axis=1) + x @ low])


def _product(a: Floats, b: Floats) -> tuple[Floats, Floats]:
    """A product and its exact rounding error (Dekker)."""
    product = a * b
    a1, a2 = _split(a)
    b1, b2 = _split(b)
    return product, (((a1 * b1 - product) + a1 * b2) + a2 * b1) + a2 * b2


def _split(values: Floats) -> tuple[Floats, Floats]:
    scaled = values * (2.0**27 + 1)
    high = scaled - (scaled - values)
    return high, values - high


def _sum(terms: Floats, axis: int) -> tuple[Floats, Floats]:
    """A sum as an exact part and a tiny one. Rounded to one coarse grid, the terms add without error."""
    grid = 4 * np.abs(terms).sum(axis=axis, keepdims=True)
    high = (terms + grid) - grid
    return high.sum(axis=axis), (terms - high).sum(axis=axis)
