"""Find values so far out, such as a code of 999, that one row decides a penalized fit."""

from functools import partial

import numpy as np

from linkfit.arrays import Floats, Ints
from linkfit.errors import DataWarning, listing
from linkfit.fitting.per_row import working_weights
from linkfit.inference.leading import column_moments
from linkfit.likelihoods.glm import Glm
from linkfit.linalg.gram import Gram
from linkfit.linalg.rows import Block
from linkfit.matrices.design import Dataset
from linkfit.regularization.spectrum import centred

_FEWEST_ROWS = 10
_DOMINANT_SHARE = 0.95


def remote_values(data: Dataset, glm: Glm, null: Floats, columns: Ints, gram: Gram | None = None) -> DataWarning | None:
    """A warning of those numeric columns, among some that vary, whose variance is nearly all due to one row.

    Rows have their weights at the coefficients `null`. Given X'WX at those, this mostly takes no products of the rows.
    """
    design = data.design
    encoder = design.encoder
    numeric = np.zeros(encoder.width, dtype=bool)
    for term in encoder.terms:
        if len(term.variables) == 1 and not encoder.variables[term.variables[0]].levels:
            numeric[term.columns.start : term.columns.stop] = True
    columns = columns[numeric[columns]]
    if design.nobs < _FEWEST_ROWS or not len(columns):
        return None
    positions = design.basis.positions[columns]
    if gram is None:
        means, squares = column_moments(data, partial(working_weights, glm, null), columns)
    else:
        means, squares, _ = centred(gram, positions, design.basis.intercept)
    widest = _widest_parts(data, glm, null, positions, means)
    suspects = widest > _DOMINANT_SHARE * squares * (design.nobs - 1) / design.nobs
    if not suspects.any():
        return None
    columns = columns[suspects]
    positions = positions[suspects]
    means = means[suspects]
    squares = squares[suspects]
    by_block = np.array(list(data.rows.each(partial(_furthest, glm, null, positions, means))))
    parts, values = by_block[by_block[:, 0].argmax(axis=0), :, np.arange(len(columns))].T
    if design.basis.origin is not None:
        values = values + design.basis.origin[positions]
    shares = parts / squares * design.nobs / (design.nobs - 1)
    # A 0/1 column may mark a single row on purpose.
    remote = np.flatnonzero((shares > _DOMINANT_SHARE) & ~np.isin(values, (0, 1)))
    if not len(remote):
        return None
    named = listing(f"{encoder.column_names[columns[at]]} = {values[at]:.6g}" for at in remote)
    return DataWarning(
        f"One value makes nearly all of its column's variance: {named}. It can decide the slope and the choice of "
        "lambda by itself. If it is a mistake or a code for missing, mend it. Otherwise transform the column."
    )


def _widest_parts(data: Dataset, glm: Glm, null: Floats, positions: Ints, means: Floats) -> Floats:
    """A bound on the part that one row has in each of some dense columns' sums of squares, from their ranges."""
    basis = data.design.basis
    low, high = (each[positions - data.design.layout.coded] for each in data.extents)
    centres = means if basis.origin is None else means + basis.origin[positions]

    def heaviest(block: Block) -> float:
        weights = block.prior() if glm.quadratic else working_weights(glm, null, block)
        return float(weights.max())

    return np.asarray(max(data.rows.each(heaviest)) * np.square(np.maximum(high - centres, centres - low)))


def _furthest(glm: Glm, null: Floats, positions: Ints, means: Floats, block: Block) -> Floats:
    """For each of some dense columns, the largest part that one row has in its sum of squares, and that row's value."""
    values = block.x.dense[positions - block.x.coded]
    parts = working_weights(glm, null, block) / block.counts() * np.square(values - means[:, None])
    furthest = np.arange(len(values)), parts.argmax(axis=1)
    return np.array([parts[furthest], values[furthest]])
