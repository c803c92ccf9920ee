"""Intervals for the mean of a row, and for its response."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from scipy.special import expit, ndtr, ndtri

from linkfit.arrays import Floats, Ints, Mask
from linkfit.errors import LinkfitError
from linkfit.families import LINKS
from linkfit.fitting.estimate import Estimate
from linkfit.fitting.predict import Prediction
from linkfit.inference.distributions import critical, criticals
from linkfit.likelihoods.base import Likelihood
from linkfit.matrices.response import ResponseType
from linkfit.parallel.threads import map_all

# Where the mean's error is a small part of the whole, a short rule averages over it to about nine digits.
_SHORT_RULE = hermegauss(3)
_LONG_RULE = hermegauss(15)
_SMALL_PART = 0.02
ROWS_AT_ONCE = 16_384


class _Rows(NamedTuple):
    """For each new row: its linear predictor and that one's error, its mean and weight, and its response's error."""

    eta: Floats
    eta_error: Floats
    mean: Floats
    weights: Floats
    error: Floats


def confidence_band(estimate: Estimate, prediction: Prediction, scale: str, level: float) -> dict[str, Floats]:
    """The Wald interval of the linear predictor, on that scale or carried over to the mean's."""
    eta = prediction.eta
    error = np.sqrt(prediction.variance)
    limits = eta + np.outer([-1, 1], criticals(level, prediction.df) * error)
    if scale == "link":
        return {"fit": eta, "std_error": error, "lower": limits[0], "upper": limits[1]}
    with np.errstate(all="ignore"):
        lower, upper = carried_over(estimate.likelihood, eta, prediction.mean, limits)
        error = error * np.abs(estimate.likelihood.link.derivative(eta))
    return _band(estimate, prediction, error, lower, upper)


def carried_over(likelihood: Likelihood, eta: Floats, mean: Floats, limits: Floats) -> tuple[Floats, Floats]:
    """The limits of linear predictors as those of their means."""
    low, high = likelihood.valid_range
    lower, upper = np.sort(likelihood.link.inverse(np.clip(limits, low, high)), axis=0)
    # An interval that holds a pole of the link holds means of every size.
    pole = ((mean < lower) | (upper < mean)) & (low < eta) & (eta < high)
    return np.where(pole, -np.inf, lower), np.where(pole, np.inf, upper)


def outcome_bands(prediction: Prediction, level: float) -> dict[str, Floats]:
    """The Wald interval of the log odds of each outcome, carried over to its probability."""
    share = prediction.mean
    error = np.sqrt(prediction.variance)
    with np.errstate(all="ignore"):
        # Not one less the share, which has no digits left where that outcome is all but sure.
        rest = np.array([np.delete(share, at, axis=0).sum(axis=0) for at in range(len(share))])
        # Separation leaves a probability of 0 or 1 no Wald interval.
        error = np.where(share * rest > 0, error, np.nan)
        centre = np.log(share / rest)
        half = criticals(level, prediction.df) * error / (share * rest)
        return {"fit": share, "std_error": error, "lower": expit(centre - half), "upper": expit(centre + half)}


def odds(estimate: Estimate, prediction: Prediction, level: float | None) -> dict[str, Floats]:
    """The odds of a binomial model's event, with their confidence interval if a level is given."""
    with np.errstate(all="ignore"):
        tails = estimate.likelihood.link.tails_at(prediction.eta)
        limit = prediction.mean / (1 - prediction.mean)
        fit = np.where(np.isfinite(prediction.eta), np.exp(tails.log_event - tails.log_rest), limit)
        if level is None:
            return {"fit": fit}
        band = confidence_band(estimate, prediction, "response", level)
        ends = {name: band[name] / (1 - band[name]) for name in ("lower", "upper")}
        return {"fit": fit, "std_error": band["std_error"] * np.square(1 + fit), **ends}


def prediction_band(estimate: Estimate, prediction: Prediction, weights: Floats, level: float) -> dict[str, Floats]:
    """An interval for a new response, which allows for both its own spread and the error in its mean."""
    family = estimate.family
    mean = prediction.mean
    reach = critical(level, estimate.df_dispersion)
    if family.cdf is None:
        raise LinkfitError(
            f"The {family.name} family has a variance but no distribution, so no prediction interval. "
            "Use interval='confidence', or a family such as 'negbin'."
        )
    with np.errstate(all="ignore"):
        of_mean = confidence_band(estimate, prediction, "response", level)["std_error"]
        error = np.sqrt(of_mean**2 + estimate.dispersion * family.variance(mean) / weights)
        if estimate.linear:
            lower, upper = mean - reach * error, mean + reach * error
        else:
            # The tail that t gives, so that an estimated dispersion widens the interval as it does for least squares.
            rows = _Rows(*np.broadcast_arrays(prediction.eta, np.sqrt(prediction.variance), mean, weights, error))
            lower, upper = _quantiles(estimate, rows, of_mean < _SMALL_PART * error, ndtr(np.array([-reach, reach])))
    return _band(estimate, prediction, error, lower, upper)


def _band(estimate: Estimate, prediction: Prediction, error: Floats, lower: Floats, upper: Floats) -> dict[str, Floats]:
    """A band's columns. A mean that the family cannot have, such as a negative one, gets no interval."""
    ends = estimate.glm.ends
    invalid = (prediction.eta < ends.low) | (prediction.eta > ends.high)
    error, lower, upper = np.where(invalid, np.nan, [error, lower, upper])
    return {"fit": prediction.mean, "std_error": error, "lower": lower, "upper": upper}


def _quantiles(estimate: Estimate, rows: _Rows, precise: Mask, shares: Floats) -> Floats:
    """Some quantiles for each row. `precise` marks those whose mean is known well."""
    found = np.empty((len(shares), len(precise)))

    def fill(places: Ints) -> None:
        some = _Rows(*(each[places] for each in rows))
        rule = _SHORT_RULE if precise[places[0]] else _LONG_RULE
        found[:, places] = [_quantile(estimate, some, rule, share) for share in shares]

    groups = np.flatnonzero(precise), np.flatnonzero(~precise)
    chunks = [group[at : at + ROWS_AT_ONCE] for group in groups for at in range(0, len(group), ROWS_AT_ONCE)]
    map_all(fill, chunks)
    return found


def _quantile(estimate: Estimate, rows: _Rows, rule: tuple[Floats, Floats], share: float) -> Floats:
    """A quantile of the response's distribution, averaged over the normal error of the linear predictor."""
    family = estimate.family
    ends = estimate.glm.ends
    cdf = estimate.family.cdf
    nodes, masses = rule
    assert cdf is not None
    etas = np.clip(rows.eta + np.outer(nodes, rows.eta_error), ends.low, ends.high)
    means = np.clip(estimate.likelihood.link.inverse(etas), family.means[0] + 1e-100, min(family.means[1], 1e100))

    def at_most(y: Floats, some: Ints) -> Floats:
        return np.asarray(masses @ cdf(y, means[:, some], rows.weights[some], estimate.dispersion) / masses.sum())

    step = (family.response != "continuous") / rows.weights
    return search_quantile(at_most, share, rows.mean, rows.error, estimate.likelihood.response_type, step)


def search_quantile(
    cdf: Callable[[Floats, Ints], Floats], share: float, mean: Floats, error: Floats, wanted: ResponseType, step: Floats
) -> Floats:
    """The least response of each row at which a share is reached. `cdf` takes a response for each of some rows.

    Discrete responses lie a `step` apart, which for a measurement is 0.
    """
    # By Cantelli's inequality, with room for the error's being only an approximation.
    width = 4 * error / np.sqrt(min(share, 1 - share))
    low, high = np.maximum(mean - width, wanted.means[0]), np.minimum(mean + width, wanted.means[1])
    if wanted.closed:
        high = np.where(cdf(low, np.arange(len(low))) >= share, low, high)
    if not step.any():
        from scipy.optimize.elementwise import find_root

        def excess(y: Floats, some: Ints) -> Floats:
            # In normal quantiles, which are nearly straight in the response.
            return np.asarray(np.clip(ndtri(np.clip(cdf(y, some), 0, 1)), -9, 9) - ndtri(share))

        open_ = np.flatnonzero(high > low)
        found = find_root(excess, (low[open_], high[open_]), args=(open_,), tolerances={"fatol": 1e-10})
        high[open_] = np.where(np.isnan(found.x), np.where(found.f_bracket[0] > 0, low[open_], high[open_]), found.x)
        return np.asarray(high)
    while (open_ := np.flatnonzero(high - low > np.maximum(0.4 * step, 1e-15 * high))).size:
        middle = (low[open_] + high[open_]) / 2
        enough = cdf(middle, open_) >= share
        low[open_], high[open_] = np.where(enough, low[open_], middle), np.where(enough, middle, high[open_])
    return np.asarray(np.rint(high / step) / (1 / step))


def mean_limits(likelihood: Likelihood, mean: Floats, half: Floats) -> Floats:
    """The limits of means that several predictors give, from their half-widths, by way of a scale without ends."""
    low, high = likelihood.response_type.means
    link = LINKS["identity" if math.isinf(low) else "log" if math.isinf(high) else "logit"]
    with np.errstate(all="ignore"):
        centre = link.link(mean)
        return link.inverse(centre + np.outer([-1, 1], half / link.derivative(centre)))
