"""Predictions and intervals from a model in parts."""

import numpy as np
from scipy.special import ndtr

from linkfit.arrays import Floats, Ints
from linkfit.fitting.estimate import Estimate
from linkfit.fitting.predict import Prediction, variance_of_mean
from linkfit.inference.distributions import critical, criticals
from linkfit.likelihoods.limits import at_limits
from linkfit.likelihoods.optional import Distributional
from linkfit.parallel.threads import map_all
from linkfit.prediction.bands import ROWS_AT_ONCE, mean_limits, search_quantile

Columns = dict[str, Floats]


def of_mean(estimate: Estimate, prediction: Prediction, level: float | None, *, conditional: bool) -> Columns:
    """The overall mean, or if `conditional` that of the responses which the zero part does not give."""
    likelihood, mean, variance = estimate.likelihood, prediction.mean, prediction.variance
    df = prediction.df
    if conditional and (at := _position(estimate, "zero")) is not None:
        eta = prediction.predictors.copy()
        eta[at] = -np.inf
        signs = np.where(np.arange(len(eta))[:, None] == at, 0.0, prediction.signs)
        mean = likelihood.mean(eta, signs)
        if level:
            variance = variance_of_mean(likelihood, eta, signs, prediction.covariance)
            df = prediction.predictor_df[0]
    if level is None:
        return {"fit": mean}
    error = np.sqrt(variance)
    lower, upper = mean_limits(likelihood, mean, criticals(level, df) * error)
    at_edge = np.isnan(lower) & ~np.isnan(df)
    return {"fit": mean, "std_error": np.where(at_edge, np.nan, error), "lower": lower, "upper": upper}


def of_part(estimate: Estimate, prediction: Prediction, part: str, level: float | None) -> Columns:
    """The mean's linear predictor, the chance of a zero, or the family's shape."""
    at = _position(estimate, part)
    assert at is not None
    sign = prediction.signs[at]
    eta = at_limits(prediction.predictors[at], sign)
    assert estimate.likelihood.distributional is not None
    link = estimate.likelihood.distributional.part_link(part)
    if level is None:
        return {"fit": link.inverse(eta)}
    error = np.where(sign != 0, np.nan, np.sqrt(prediction.covariance[at, at]))
    half = criticals(level, prediction.predictor_df[at]) * error
    limits = {"lower": link.inverse(eta - half), "upper": link.inverse(eta + half)}
    return {"fit": link.inverse(eta), "std_error": error * link.derivative(eta), **limits}


def _position(estimate: Estimate, part: str) -> int | None:
    return next((at for at, each in enumerate(estimate.likelihood.predictors) if each.part == part), None)


def of_response(estimate: Estimate, prediction: Prediction, sizes: Floats, level: float) -> Columns:
    """An interval for a new response, which allows for its own spread and for the error in every predictor."""
    likelihood = estimate.likelihood.distributional
    assert likelihood is not None
    mean = prediction.mean
    error = np.sqrt(prediction.variance + likelihood.variance(prediction.predictors, sizes))
    wanted = estimate.likelihood.response_type
    tail = float(ndtr(-critical(level, np.inf)))
    known = np.flatnonzero(np.isfinite(mean + error))
    limits = np.full((2, len(mean)), np.nan)

    def fill(start: int) -> None:
        rows = known[start : start + ROWS_AT_ONCE]
        own = sizes[rows]
        points = _cubature(likelihood, prediction.predictors[:, rows], prediction.covariance[..., rows])

        def at_most(y: Floats, some: Ints) -> Floats:
            return np.asarray(1 - np.nanmean([likelihood.above(y, eta[:, some], own[some]) for eta in points], axis=0))

        # Far from the data, the error in a dispersion can outweigh all else.
        spreads = [
            likelihood.variance(eta, own) + np.square(estimate.likelihood.mean(eta) - mean[rows]) for eta in points
        ]
        reach = np.fmax(np.sqrt(np.nanmean(spreads, axis=0)), error[rows])
        for limit, share in zip(limits, (tail, 1 - tail), strict=True):
            limit[rows] = search_quantile(at_most, share, mean[rows], reach, wanted, likelihood.step(own))

    map_all(fill, range(0, len(known), ROWS_AT_ONCE))
    return {"fit": mean, "std_error": error, "lower": limits[0], "upper": limits[1]}


def _cubature(likelihood: Distributional, eta: Floats, covariance: Floats) -> Floats:
    """Two points for each predictor, whose equal mixture has the mean and covariance of the estimates of a row's."""
    units = likelihood.units
    values, vectors = np.linalg.eigh(np.nan_to_num(covariance).T / np.outer(units, units))
    moves = (vectors * np.sqrt(len(eta) * np.maximum(values, 0.0))[:, None]).T * units[:, None]
    return np.concatenate([eta + moves, eta - moves])
