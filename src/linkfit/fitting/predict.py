"""Predict for new rows, with the gradient and the variance of the result."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from linkfit.arrays import Floats, Mask
from linkfit.data.table import Table
from linkfit.fitting.estimate import Estimate
from linkfit.linalg.matrix import Matrix
from linkfit.linalg.rows import block_rows
from linkfit.matrices.layout import encode, measure, read_offset
from linkfit.parallel.threads import ordered_map

_NONE = np.empty(0)


@dataclass(frozen=True, slots=True)
class Prediction:
    """What a fit says of some rows, which lie along the last axis.

    Attributes
    ----------
    eta, mean
        The linear predictor and the mean. A likelihood that names its predictors or outcomes has a row for each.
    variance, df
        If asked for: the variance of the linear predictor or of each outcome's probability, and its df.
    gradient
        If asked for: the derivative of `mean` in each working coefficient, along the last axis but one.
    guessed, settled
        The rows whose prediction depends on an aliased coefficient, and on an infinite one.
    """

    eta: Floats
    mean: Floats
    variance: Floats
    df: Floats
    gradient: Floats
    guessed: Mask
    settled: Mask


_Variance = Callable[[Matrix, Floats], Floats]
"""Gives the variances of working rows, from them and their predictors."""


def predict(estimate: Estimate, table: Table, *, variance: bool = False, gradient: bool = False) -> Prediction:
    """Predict complete rows of known levels."""
    if not len(table):
        return _no_prediction(estimate)
    of_part = partial(_predict, estimate, _variance_function(estimate) if variance else None, gradient)
    parts = ordered_map(of_part, [table.part(*cut) for cut in estimate.design.layout.cuts(len(table))])
    return Prediction(*(np.concatenate(part, axis=-1) for part in zip(*parts, strict=True)))


def _no_prediction(estimate: Estimate) -> Prediction:
    likelihood, none = estimate.likelihood, np.empty(0, dtype=bool)
    eta = np.empty((estimate.index.linear, 0)) if likelihood.predictor_names else _NONE
    mean = np.empty((len(likelihood.outcomes), 0)) if likelihood.outcomes else _NONE
    return Prediction(eta, mean, mean, _NONE, _NONE, none, none)


def _predict(estimate: Estimate, variance: _Variance | None, gradient: bool, table: Table) -> tuple[np.ndarray, ...]:
    solution, likelihood, index, layout = estimate.solution, estimate.likelihood, estimate.index, estimate.design.layout
    stored = encode(layout, table)
    measure(layout, stored, table)
    x = solution.basis.apply(stored)
    finite = index.times(x, index.uncentred(solution.coef))
    if (offset := read_offset(layout.encoder, table)) is not None:
        finite[0] += offset
    eta, signs, settled = finite[: index.linear], None, np.zeros(len(x), dtype=bool)
    if solution.limit and likelihood.separable:
        signs = solution.limit.row_signs(index, x, likelihood.separable.contrasts)
        settled = np.asarray(signs.any(axis=0))
        own = signs if index.count == 1 else solution.limit.row_signs(index, x, np.eye(index.linear, index.count))
        eta = np.where(own != 0, own * np.inf, eta)
    return (
        eta if likelihood.predictor_names else eta[0],
        likelihood.mean(finite, signs),
        np.where(settled, np.nan, np.maximum(variance(x, finite), 0.0)) if variance else _NONE,
        _degrees(estimate, stored) if variance else _NONE,
        np.where(settled, np.nan, _gradient(estimate, x, finite)) if gradient else _NONE,
        solution.inestimable(x),
        settled,
    )


def _gradient(estimate: Estimate, x: Matrix, eta: Floats) -> Floats:
    each = np.array([estimate.index.row_forms(x, amounts).T for amounts in estimate.likelihood.jacobian(eta)])
    return each if estimate.likelihood.outcomes else each[0]


def _variance_function(estimate: Estimate) -> _Variance:
    if estimate.likelihood.outcomes:
        return partial(_variances_of_outcomes, estimate)
    form = estimate.covariance.of_rows(estimate.design.layout.lead)
    return lambda x, eta: form(x)


def _variances_of_outcomes(estimate: Estimate, x: Matrix, eta: Floats) -> Floats:
    """By the delta method, in runs of rows whose gradients are small."""
    step = block_rows(estimate.index.size * len(estimate.likelihood.outcomes))
    runs = [slice(start, start + step) for start in range(0, len(x), step)]
    gradients = (_gradient(estimate, x.take(run), eta[:, run]) for run in runs)
    return np.hstack([[np.square(estimate.covariance.whiten(each.T)).sum(axis=1) for each in run] for run in gradients])


def _degrees(estimate: Estimate, x: Matrix) -> Floats:
    """For each encoded row, the least degrees of freedom of the coefficients that it involves."""
    known = np.nan_to_num(estimate.df_coefficients, nan=-np.inf, posinf=np.inf)
    most = known.max(initial=-np.inf) if known.size else estimate.df_dispersion
    if (known == most).all():
        return np.full(len(x), most)
    linear, free = estimate.index.split(np.where(known > 0, known, most))
    stored = np.full(x.width, most)
    stored[estimate.design.layout.positions] = linear.min(axis=0)
    dense = np.where(x.dense != 0, stored[x.coded :, None], most)
    return np.asarray(np.concatenate([dense, stored[x.codes]]).min(axis=0, initial=free.min(initial=most)))
