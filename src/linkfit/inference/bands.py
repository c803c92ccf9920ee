"""Intervals for the mean of a row, and for its response."""

import numpy as np
from scipy.special import ndtr

from linkfit.arrays import Floats
from linkfit.errors import LinkfitError
from linkfit.inference.distributions import critical
from linkfit.inference.estimate import Estimate
from linkfit.inference.predict import Prediction

_NODES, _SHARES = np.polynomial.hermite_e.hermegauss(15)
_BISECTIONS = 40


def confidence_band(estimate: Estimate, prediction: Prediction, scale: str, level: float) -> dict[str, Floats]:
    """The Wald interval of the linear predictor, on that scale or carried over to the mean's."""
    eta, error, link, ends = prediction.eta, np.sqrt(prediction.variance), estimate.model.link, estimate.glm.ends
    limits = eta + np.outer([-1, 1], critical(level, estimate.df_dispersion) * error)
    if scale == "link":
        return {"fit": eta, "std_error": error, "lower": limits[0], "upper": limits[1]}
    with np.errstate(all="ignore"):
        lower, upper = np.sort(link.inverse(np.clip(limits, ends.low, ends.high)), axis=0)
        # An interval that holds a pole of the link holds means of every size.
        pole = ~((lower <= prediction.mean) & (prediction.mean <= upper)) & (ends.low < eta) & (eta < ends.high)
        error = error * np.abs(link.derivative(eta))
    lower, upper = np.where(pole, -np.inf, lower), np.where(pole, np.inf, upper)
    return _band(estimate, prediction, error, lower, upper)


def prediction_band(estimate: Estimate, prediction: Prediction, weights: Floats, level: float) -> dict[str, Floats]:
    """An interval for a new response, which allows for both its own spread and the error in its mean."""
    family, mean, reach = estimate.family, prediction.mean, critical(level, estimate.df_dispersion)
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
            lower, upper = (_quantile(estimate, prediction, weights, error, float(ndtr(z))) for z in (-reach, reach))
    return _band(estimate, prediction, error, lower, upper)


def _band(estimate: Estimate, prediction: Prediction, error: Floats, lower: Floats, upper: Floats) -> dict[str, Floats]:
    """A band's columns. A mean that the family cannot have, such as a negative one, gets no interval."""
    ends = estimate.glm.ends
    invalid = (prediction.eta < ends.low) | (prediction.eta > ends.high)
    error, lower, upper = np.where(invalid, np.nan, [error, lower, upper])
    return {"fit": prediction.mean, "std_error": error, "lower": lower, "upper": upper}


def _quantile(estimate: Estimate, prediction: Prediction, weights: Floats, error: Floats, share: float) -> Floats:
    """A quantile of the response's distribution, averaged over the normal error of the linear predictor."""
    family, ends, cdf = estimate.family, estimate.glm.ends, estimate.family.cdf
    assert cdf is not None
    etas = np.clip(prediction.eta + np.outer(_NODES, np.sqrt(prediction.variance)), ends.low, ends.high)
    means = np.clip(estimate.model.link.inverse(etas), family.means[0] + 1e-100, min(family.means[1], 1e100))

    def reached(y: Floats) -> Floats:
        return np.asarray(_SHARES @ cdf(y, means, weights, estimate.dispersion) >= share * _SHARES.sum())

    # By Cantelli's inequality, with room for the error's being only an approximation.
    width = 4 * error / np.sqrt(min(share, 1 - share))
    low, high = (
        np.maximum(prediction.mean - width, family.means[0]),
        np.minimum(prediction.mean + width, family.means[1]),
    )
    at_floor = reached(low) if family.closed else False
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        enough = reached(middle)
        low, high = np.where(enough, low, middle), np.where(enough, middle, high)
    found = np.where(at_floor, low, high)
    return found if family.response == "continuous" else np.rint(found * weights) / weights
