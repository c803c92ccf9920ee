"""A shrunken fit with its penalty lifted, so that its residuals can be tested."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from linkfit.arrays import Floats, Ints
from linkfit.errors import ConvergenceError
from linkfit.fitting.estimate import Estimate, solve_model
from linkfit.fitting.spec import ModelSpec
from linkfit.inference.leading import leading_columns
from linkfit.inference.study import as_occurrences
from linkfit.linalg.basis import Basis
from linkfit.linalg.matrix import Matrix
from linkfit.linalg.rows import Block
from linkfit.matrices.design import Dataset
from linkfit.parallel.threads import single_blas

_MOST_COLUMNS = 500
_AMPLE_DF = 30
_MOST_RELEASED = 30
_ROWS_PER_RELEASED = 8


def fully_relaxed(estimate: Estimate) -> Estimate | None:
    """The fit without the penalty, if the model is small enough for its rows and in itself, and leaves residuals."""
    width = estimate.design.encoder.width
    if width > _MOST_COLUMNS or estimate.design.nobs - width < min(width, _AMPLE_DF):
        return None
    plain = _unpenalized(estimate, estimate.data, None)
    return plain and as_occurrences(plain)


def partly_relaxed(estimate: Estimate) -> Estimate | None:
    """The unpenalized fit of the leading columns with the others held at their estimates, if it leaves residuals.

    It serves only to test those. Its rows store just the released columns, and one of zeros for all the others.
    """
    data, design = estimate.data, estimate.design
    count = min(design.nobs // _ROWS_PER_RELEASED, _MOST_RELEASED)
    released = np.union1d(np.arange(design.encoder.formula.intercept), leading_columns(estimate)[:count])
    stored = design.basis.positions[released]
    held = estimate.solution.coef.copy()
    held[stored] = 0.0
    positions = np.full(design.encoder.width, len(released))
    positions[released] = np.arange(len(released))
    basis = Basis(positions, len(released) + 1, None if design.basis.intercept is None else 0)
    narrow = replace(design, basis=basis, layout=replace(design.layout, lead=0))
    rows = data.rows.map(partial(_narrowed, stored, held))
    return _unpenalized(estimate, replace(data, design=narrow, rows=rows), released)


def _unpenalized(estimate: Estimate, data: Dataset, columns: Ints | None) -> Estimate | None:
    with suppress(ConvergenceError), single_blas():
        plain = solve_model(data, ModelSpec(estimate.likelihood), columns)
        if plain.df_unsettled and not plain.solution.perfect:
            return plain
    return None


def _narrowed(stored: Ints, held: Floats, block: Block) -> Block:
    picks = np.zeros((len(stored) + 1, block.x.width))
    picks[np.arange(len(stored)), stored] = 1.0
    return replace(block, x=Matrix.of(block.x.times(picks)), offset=block.predictor(held))
