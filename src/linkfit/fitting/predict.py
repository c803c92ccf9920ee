"""Predict for new rows, with the gradient and the variance of the result."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from linkfit.arrays import Floats, Mask
from linkfit.data.table import Table
from linkfit.fitting.degrees import row_degrees
from linkfit.fitting.estimate import Estimate
from linkfit.likelihoods.base import Likelihood
from linkfit.likelihoods.limits import at_limits
from linkfit.linalg.matrix import Matrix
from linkfit.linalg.rows import block_rows
from linkfit.matrices.layout import encode, measure, read_offset
from linkfit.matrices.new_rows import reference_codes
from linkfit.parallel.threads import map_all

_NONE = np.empty(0)


class Prediction(NamedTuple):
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
    predictors, signs, covariance, predictor_df
        Of a model in parts: all finite predictors, their limits, and if the variance is asked for their covariance
        and df. Its `variance` is that of the mean.
    """

    eta: Floats
    mean: Floats
    variance: Floats
    df: Floats
    gradient: Floats
    guessed: Mask
    settled: Mask
    predictors: Floats = _NONE
    signs: Floats = _NONE
    covariance: Floats = _NONE
    predictor_df: Floats = _NONE


_Variance = Callable[[Matrix, Floats, Floats | None], Floats]
"""Gives the variances of working rows, or the covariances of their parts, from them, their predictors and limits."""


def predict(
    estimate: Estimate, table: Table, *, variance: bool = False, gradient: bool = False, unseen: str = "error"
) -> Prediction:
    """Predict complete rows, whose levels are known unless `unseen` is "reference"."""
    if not len(table):
        return _no_prediction(estimate)
    of_part = partial(_predict, estimate, _variance_function(estimate) if variance else None, gradient, unseen)
    parts = map_all(of_part, [table.part(*cut) for cut in estimate.design.layout.cuts(len(table))])
    return Prediction(*(np.concatenate(part, axis=-1) for part in zip(*parts, strict=True)))


def _no_prediction(estimate: Estimate) -> Prediction:
    likelihood = estimate.likelihood
    eta = np.empty((estimate.index.linear, 0)) if likelihood.predictor_names else _NONE
    mean = np.empty((len(likelihood.outcomes), 0)) if likelihood.outcomes else _NONE
    gradient = np.empty((*mean.shape[:-1], estimate.index.size, 0))
    count = estimate.index.count
    of_parts = np.empty((count, 0)), np.empty((count, 0)), np.empty((count, count, 0)), np.empty((count, 0))
    return Prediction(eta, mean, mean, _NONE, gradient, _NONE.astype(bool), _NONE.astype(bool), *of_parts)


def _predict(estimate: Estimate, variance: _Variance | None, gradient: bool, unseen: str, table: Table) -> Prediction:
    layout = estimate.design.layout
    index = estimate.index
    stored = encode(layout, table, reference_codes(layout.encoder, table) if unseen == "reference" else None)
    measure(layout, stored, table)
    x = index.basis.apply(stored)
    finite = index.times(x, index.uncentred(estimate.solution.coef))
    if (offset := read_offset(layout.encoder, table)) is not None:
        finite[0] += offset
    if mixed := estimate.mixed:
        finite[0] += mixed.effects_of(table, unseen)
    eta, signs = _limits(estimate, x, finite[: index.linear])
    settled = np.zeros(len(x), dtype=bool) if signs is None else np.asarray(signs.any(axis=0))
    parts = estimate.likelihood.distributional is not None
    found = Prediction(
        eta=eta if estimate.likelihood.predictor_names else eta[0],
        mean=estimate.likelihood.mean(finite, signs),
        variance=variance(x, finite, signs) if variance and not parts else _NONE,
        df=_degrees(estimate, stored, x, finite, signs) if variance else _NONE,
        gradient=_gradient(estimate, x, finite, signs) if gradient else _NONE,
        guessed=estimate.solution.inestimable(x),
        settled=settled,
    )
    if not parts:
        return found
    if not variance:
        return _with_parts(estimate, found, finite, signs, None)
    df = row_degrees(estimate, stored, x, lambda: np.eye(index.count)[..., None] * np.ones(len(x)))
    found = found._replace(predictor_df=np.broadcast_to(df, finite.shape))
    return _with_parts(estimate, found, finite, signs, variance(x, finite, signs))


def _degrees(estimate: Estimate, stored: Matrix, x: Matrix, eta: Floats, signs: Floats | None) -> Floats:
    """Those of what `variance` is of."""
    likelihood = estimate.likelihood

    def amounts() -> Floats:
        return likelihood.jacobian(eta, signs) if len(eta) > 1 or likelihood.outcomes else np.ones((1, *eta.shape))

    df = row_degrees(estimate, stored, x, amounts)
    return df if len(df) > 1 else df[0]


def _with_parts(
    estimate: Estimate, found: Prediction, eta: Floats, signs: Floats | None, covariance: Floats | None
) -> Prediction:
    """A prediction with all that a model in parts adds."""
    low, high = estimate.likelihood.response_type.means
    # An edge of one part leaves the mean an ordinary one, as where there are no excess zeros.
    settled = found.settled & ~((low < found.mean) & (found.mean < high))
    assert estimate.likelihood.distributional
    eta = estimate.likelihood.distributional.taken_out(eta, signs)
    found = found._replace(predictors=eta, signs=np.zeros_like(eta) if signs is None else signs, settled=settled)
    if covariance is None:
        return found
    return found._replace(variance=variance_of_mean(estimate.likelihood, eta, signs, covariance), covariance=covariance)


def variance_of_mean(likelihood: Likelihood, eta: Floats, signs: Floats | None, covariance: Floats) -> Floats:
    """By the delta method, from the covariance of each row's predictors."""
    slopes = likelihood.jacobian(eta, signs)[0]
    return np.asarray(np.maximum(np.einsum("in,ijn,jn->n", slopes, covariance, slopes), 0.0))


def _limits(estimate: Estimate, x: Matrix, eta: Floats) -> tuple[Floats, Floats | None]:
    """The linear predictors with any that separation makes infinite, and the limits of the likelihood's contrasts."""
    limit = estimate.solution.limit
    index = estimate.index
    signs = estimate.solution.contrast_signs(estimate.likelihood, x)
    if limit is None or signs is None:
        return eta, None
    own = signs[: index.linear]
    if index.count > 1 and estimate.likelihood.separable:
        own = limit.row_signs(index, x, np.eye(index.linear, index.count))
    return at_limits(eta, own), signs


def _gradient(estimate: Estimate, x: Matrix, eta: Floats, signs: Floats | None) -> Floats:
    each = np.array([estimate.index.row_forms(x, amounts).T for amounts in estimate.likelihood.jacobian(eta, signs)])
    return each if estimate.likelihood.outcomes else each[0]


def _variance_function(estimate: Estimate) -> _Variance:
    if estimate.likelihood.outcomes:
        return partial(_variances_of_outcomes, estimate)
    if estimate.likelihood.distributional:
        return lambda x, eta, signs: _covariances_of_predictors(estimate, x)
    form = estimate.covariance.of_rows(estimate.design.layout.lead)
    return lambda x, eta, signs: np.where(False if signs is None else signs[0] != 0, np.nan, np.maximum(form(x), 0.0))


def _covariances_of_predictors(estimate: Estimate, x: Matrix) -> Floats:
    """By pair of predictors and row, in runs of rows whose gradients are small."""
    index = estimate.index
    step = block_rows(index.size * index.count)

    def of_run(run: Matrix) -> Floats:
        forms = (index.row_forms(run, np.outer(unit, np.ones(len(run)))) for unit in np.eye(index.count))
        roots = np.array([estimate.covariance.whiten(each) for each in forms])
        return np.asarray(np.einsum("inr,jnr->ijn", roots, roots))

    return np.concatenate([of_run(x.take(slice(start, start + step))) for start in range(0, len(x), step)], axis=-1)


def _variances_of_outcomes(estimate: Estimate, x: Matrix, eta: Floats, signs: Floats | None) -> Floats:
    """By the delta method, in runs of rows whose gradients are small."""
    step = block_rows(estimate.index.size * len(estimate.likelihood.outcomes))
    runs = [slice(start, start + step) for start in range(0, len(x), step)]
    gradients = (
        _gradient(estimate, x.take(run), eta[:, run], None if signs is None else signs[:, run]) for run in runs
    )
    return np.hstack([[np.square(estimate.covariance.whiten(each.T)).sum(axis=1) for each in run] for run in gradients])
