"""The columns and variables that matter most in a shrunken fit, which may have too many to look at them all."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from linkfit.arrays import Floats, Ints
from linkfit.errors import LinkfitError
from linkfit.fitting.estimate import Estimate
from linkfit.inference.effects import term_inputs
from linkfit.linalg.rows import Block
from linkfit.matrices.design import Dataset


def column_moments(data: Dataset, weigh: Callable[[Block], Floats], columns: Ints) -> tuple[Floats, Floats]:
    """The weighted means of some columns as stored, and their sums of squares about those, without X'WX.

    In a model with no intercept the means count as zero.
    """

    def sums(block: Block) -> tuple[float, Floats, Floats]:
        weights = weigh(block)
        squared = replace(block.x, dense=np.square(block.x.dense), values=np.square(block.x.values))
        return float(weights.sum()), block.x.back(weights), squared.back(weights)

    basis = data.design.basis
    positions = basis.positions[columns]
    total, first, second = data.rows.sum(sums)
    means = np.zeros(len(columns)) if basis.intercept is None else first[positions] / total
    return means, np.maximum(second[positions] - total * means**2, 0.0)


def leading_columns(estimate: Estimate) -> Ints:
    """The columns whose slope is not zero, from the largest standardized slope down."""
    linear = estimate.index.split(estimate.solution.coef)[0]
    slopes = np.abs(linear[:, estimate.design.basis.positions]).max(axis=0)
    slopes[: estimate.design.encoder.formula.intercept] = 0.0
    columns = np.flatnonzero(slopes)
    squares = column_moments(estimate.data, lambda block: block.prior() * block.counts(), columns)[1]
    return columns[np.argsort(-slopes[columns] * np.sqrt(squares), kind="stable")]


def leading_inputs(estimate: Estimate, names: Sequence[str], most: int) -> tuple[list[str], str]:
    """At most so many of some variables, and if that is not all, words for which they are, to follow "the"."""
    if len(names) <= most:
        return list(names), ""
    if not estimate.shrunk:
        return list(names[:most]), f"first {most} of {len(names):,} predictors"
    terms = zip(estimate.design.encoder.terms, term_inputs(estimate), strict=True)
    reads = {column: read for term, read in terms for column in term.columns}
    ranked = dict.fromkeys(name for column in leading_columns(estimate).tolist() for name in reads[column])
    wanted = set(names)
    if not (chosen := [name for name in ranked if name in wanted][:most]):
        raise LinkfitError("The slope of every predictor is zero, so none has an effect to draw. Name some with x=.")
    return chosen, f"{len(chosen)} of {len(names):,} predictors with the largest standardized slopes"
