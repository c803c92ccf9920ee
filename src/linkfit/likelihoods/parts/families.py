"""The families that can have parts. Given each row's mean and shape, each has a whole distribution.

The *shape* is theta, the precision or the dispersion. A row's *size* is its trials, or what divides its dispersion.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.random import Generator
from scipy.special import betainc, gammainc, gammaincc, ndtr

from linkfit.arrays import Floats
from linkfit.families import Link, draws
from linkfit.families.stirling import rising
from linkfit.likelihoods.ordinal_terms import DENSITY_SLOPES
from linkfit.likelihoods.parts import densities
from linkfit.likelihoods.parts.densities import MEAN_CURVES, AtZero, Density

# Beyond this, the incomplete beta function is slow, and no different.
_MOST_THETA = 1e12
_CACHED_TERMS = 50_000
_INSIDE_UNIT = (np.finfo(np.float64).tiny, np.nextafter(1.0, 0.0))


@dataclass(frozen=True)
class PartFamily:
    """A distribution with a mean and perhaps a shape.

    Attributes
    ----------
    name, title, shape
        What arguments, summaries and results call it and its shape.
    kind, means
        The kind of its response, and the range of its mean.
    links
        The names of the links that it takes, the default first.
    density
        Gives its log density under a link.
    above
        ``above(y, mean, shape, size)``, the chance of a greater response.
    variance, draw
        Each takes the mean, the shape and the size.
    typical_shape
        A start, from the mean and the variance of all responses.
    at_zero
        For a count, the log probability of zero.
    zeros
        The models for its zeros that it can have.
    limit
        The family that it becomes when its shape is infinite.
    """

    name: str
    title: str = field(repr=False)
    shape: Literal["theta", "precision", "dispersion"] | None = field(repr=False)
    kind: Literal["continuous", "count", "proportion"] = field(repr=False)
    means: tuple[float, float] = field(repr=False)
    links: tuple[str, ...] = field(repr=False)
    density: Callable[[Link], Density] = field(repr=False)
    above: Callable[[Floats, Floats, Floats, Floats], Floats] = field(repr=False)
    variance: Callable[[Floats, Floats, Floats], Floats] = field(repr=False)
    draw: Callable[[Generator, Floats, Floats, Floats], Floats] = field(repr=False)
    typical_shape: Callable[[float, float], float] = field(default=lambda mean, variance: 1.0, repr=False)
    at_zero: AtZero | None = field(default=None, repr=False)
    zeros: tuple[str, ...] = field(default=(), repr=False)
    limit: str | None = field(default=None, repr=False)

    def __reduce__(self) -> tuple[Callable[[str], "PartFamily"], tuple[str]]:
        return _named, (self.name,)


def _named(name: str) -> PartFamily:
    return PART_FAMILIES[name]


def _whole_part(values: Floats) -> Floats:
    return np.asarray(np.floor(values + 1e-7))


def _poisson_above(y: Floats, mean: Floats, shape: Floats, size: Floats) -> Floats:
    return np.asarray(gammainc(_whole_part(y) + 1, mean))


def _negbin_above(y: Floats, mean: Floats, theta: Floats, size: Floats) -> Floats:
    theta = np.minimum(theta, _MOST_THETA)
    return np.asarray(betainc(_whole_part(y) + 1, theta, mean / (mean + theta)))


def _gamma_above(y: Floats, mean: Floats, dispersion: Floats, size: Floats) -> Floats:
    shape = size / dispersion
    return np.asarray(gammaincc(shape, shape * y / mean))


def _beta_above(y: Floats, mean: Floats, precision: Floats, size: Floats) -> Floats:
    return np.asarray(1 - betainc(mean * precision, (1 - mean) * precision, np.minimum(y, 1.0)))


def _beta_draw(random: Generator, mean: Floats, precision: Floats, size: Floats) -> Floats:
    shapes = (np.maximum(share * precision, _INSIDE_UNIT[0]) for share in (mean, 1 - mean))
    return np.clip(random.beta(*shapes), *_INSIDE_UNIT)


def _betabinomial_above(y: Floats, mean: Floats, precision: Floats, size: Floats) -> Floats:
    """The sum of the probabilities in the tail that has fewer of them."""
    events, mean, precision, trials = np.broadcast_arrays(_whole_part(y * size), mean, precision, np.rint(size))
    upper = events + 1 > trials - events
    # The upper tail of the successes is the lower one of the failures.
    share = np.clip(np.where(upper, 1 - mean, mean), *_INSIDE_UNIT)
    total = _least_counts(np.where(upper, trials - events, events + 1), share, precision, trials)
    return np.where(upper, total, 1 - total)


def _least_counts(count: Floats, mean: Floats, precision: Floats, trials: Floats) -> Floats:
    """The beta-binomial chance of fewer successes than a count, from the ratio of each probability to the last."""
    a, b = mean * precision, (1 - mean) * precision
    log_chance = trials * np.log1p(-mean) + rising(b, trials).value - rising(precision, trials).value
    total = np.zeros(len(count))
    first = 0
    while (rows := np.flatnonzero(count > first)).size:
        k = first + np.arange(min(max(_CACHED_TERMS // len(rows), 1), count[rows].max() - first))[:, None]
        left = np.maximum(trials[rows] - k, 1.0)
        ratios = np.log(left * (a[rows] + k) / ((k + 1) * (b[rows] + (left - 1))))
        logs = np.cumsum(np.concatenate([log_chance[None, rows], ratios]), axis=0)
        total[rows] += np.exp(logs[:-1]).sum(axis=0, where=k < count[rows])
        log_chance[rows] = logs[-1]
        first += len(k)
    return total


def _of_shares(make: Callable[..., Density]) -> Callable[[Link], Density]:
    return lambda link: make(link.tails_at, DENSITY_SLOPES[link.name])


def positive_counts(random: Generator, mean: Floats, theta: Floats) -> Floats:
    """Counts, given that they are not zero.

    A negative binomial count is a sum of logarithmic jumps at the times of a Poisson process. So draw the first jump,
    given that there is one, and then a count for the time that is left.
    """
    rate = theta * np.log1p(mean / theta)
    left = np.clip(1 + np.log1p(random.random(mean.shape) * np.expm1(-rate)) / rate, 1e-300, 1.0)
    jump = random.logseries(np.minimum(mean / (mean + theta), _INSIDE_UNIT[1]))
    return np.asarray(jump + random.poisson(random.gamma(theta * left, mean / theta)), dtype=np.float64)


_POSITIVE = (0.0, math.inf)
_UNIT = (0.0, 1.0)
_ONE = np.ones(1)

PART_FAMILIES = {
    family.name: family
    for family in (
        PartFamily(
            "poisson",
            "Poisson",
            None,
            "count",
            _POSITIVE,
            ("log",),
            lambda link: densities.poisson,
            _poisson_above,
            variance=lambda mean, shape, size: mean,
            draw=lambda random, mean, shape, size: draws.poisson(random, mean, _ONE, 1.0),
            at_zero=densities.poisson_at_zero,
            zeros=("zero", "hurdle"),
        ),
        PartFamily(
            "negbin",
            "negative binomial",
            "theta",
            "count",
            _POSITIVE,
            ("log",),
            lambda link: densities.negbin,
            _negbin_above,
            variance=lambda mean, theta, size: mean * (1 + mean / theta),
            draw=lambda random, mean, theta, size: draws.poisson(random, draws.gamma(random, mean, theta, 1), _ONE, 1),
            at_zero=densities.negbin_at_zero,
            zeros=("zero", "hurdle"),
            limit="poisson",
        ),
        PartFamily(
            "gaussian",
            "Gaussian",
            "dispersion",
            "continuous",
            (-math.inf, math.inf),
            ("identity", "log", "inverse"),
            lambda link: densities.gaussian(MEAN_CURVES[link.name]),
            above=lambda y, mean, dispersion, size: ndtr((mean - y) * np.sqrt(size / dispersion)),
            variance=lambda mean, dispersion, size: dispersion / size,
            draw=lambda random, mean, dispersion, size: draws.gaussian(random, mean, size / dispersion, 1.0),
            typical_shape=lambda mean, variance: variance,
        ),
        PartFamily(
            "gamma",
            "gamma",
            "dispersion",
            "continuous",
            _POSITIVE,
            ("inverse", "log", "identity"),
            lambda link: densities.gamma(MEAN_CURVES[link.name]),
            _gamma_above,
            variance=lambda mean, dispersion, size: mean * mean * dispersion / size,
            draw=lambda random, mean, dispersion, size: draws.gamma(random, mean, size / dispersion, 1.0),
            typical_shape=lambda mean, variance: math.log1p(variance / mean**2),
            zeros=("hurdle",),
        ),
        PartFamily(
            "beta",
            "beta",
            "precision",
            "continuous",
            _UNIT,
            tuple(DENSITY_SLOPES),
            _of_shares(densities.beta),
            _beta_above,
            variance=lambda mean, precision, size: mean * (1 - mean) / (1 + precision),
            draw=_beta_draw,
            typical_shape=lambda mean, variance: mean * (1 - mean) / variance,
            zeros=("hurdle",),
        ),
        PartFamily(
            "betabinomial",
            "beta-binomial",
            "precision",
            "proportion",
            _UNIT,
            tuple(DENSITY_SLOPES),
            _of_shares(densities.betabinomial),
            _betabinomial_above,
            variance=lambda mean, precision, size: mean * (1 - mean) * (1 + (size - 1) / (1 + precision)) / size,
            draw=lambda random, mean, shape, size: draws.binomial(
                random, _beta_draw(random, mean, shape, size), size, 1
            ),
            typical_shape=lambda mean, variance: 5.0,
            limit="binomial",
        ),
    )
}
