"""Random responses. A row of weight w is the mean of w responses, as it is to each family's `cdf`."""

import numpy as np
from numpy.random import Generator

from linkfit.arrays import Floats
from linkfit.errors import LinkfitError

_LEAST = np.finfo(np.float64).tiny


def gaussian(random: Generator, mu: Floats, weights: Floats, dispersion: float) -> Floats:
    """Normal responses."""
    return mu + np.sqrt(dispersion / weights) * random.standard_normal(mu.shape)


def binomial(random: Generator, mu: Floats, weights: Floats, dispersion: float) -> Floats:
    """The share of successes in as many trials as each weight."""
    trials = np.rint(weights)
    if not np.allclose(weights, trials, rtol=1e-9, atol=0):
        raise LinkfitError("The weights are not whole numbers, so they are no trials to draw. Bootstrap the rows.")
    return np.asarray(random.binomial(trials.astype(np.int64), np.clip(mu, 0, 1)) / trials)


def poisson(random: Generator, mu: Floats, weights: Floats, dispersion: float) -> Floats:
    """Counts over their exposure."""
    return np.asarray(random.poisson(np.maximum(mu, 0) * weights) / weights)


def negbin(theta: float, random: Generator, mu: Floats, weights: Floats, dispersion: float) -> Floats:
    """Counts whose means vary as a gamma distribution does."""
    return poisson(random, gamma(random, mu, weights, 1 / theta), weights, dispersion)


def gamma(random: Generator, mu: Floats, weights: Floats, dispersion: float) -> Floats:
    """Gamma responses, which never underflow to 0."""
    shape = weights / dispersion
    return np.maximum(mu / shape * random.standard_gamma(shape, mu.shape), _LEAST)


def inverse_gaussian(random: Generator, mu: Floats, weights: Floats, dispersion: float) -> Floats:
    """Inverse Gaussian responses."""
    return random.wald(mu, weights / dispersion)


def tweedie(power: float, random: Generator, mu: Floats, weights: Floats, dispersion: float) -> Floats:
    """For a power between 1 and 2, the sum of a Poisson number of gamma amounts."""
    spread = dispersion / weights
    count = random.poisson(mu ** (2 - power) / (spread * (2 - power)))
    return random.gamma(count * (2 - power) / (power - 1), spread * (power - 1) * mu ** (power - 1))
