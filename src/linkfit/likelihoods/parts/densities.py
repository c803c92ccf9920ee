"""Log densities with their derivatives, in the words of `compiler.rowwise`.

Each takes a response, its size, the linear predictor `m` of the mean, and `t`, the log of theta, of the precision or of
the dispersion. Their derivatives keep their digits as `t` grows, so that a search can tell where the likelihood levels.
"""

from collections.abc import Callable
from typing import NamedTuple

from linkfit.arrays import Floats
from linkfit.compiler.rowwise import exp, log, log1p, ones
from linkfit.families.builtin import log_quotient
from linkfit.families.links import Tails
from linkfit.families.stirling import LOG_TAU, Curved, log_factorial, remainder, rising


class LogDensity(NamedTuple):
    """A log density, its derivatives in m and t, and its second derivatives."""

    value: Floats
    m: Floats
    t: Floats
    mm: Floats
    mt: Floats
    tt: Floats


Density = Callable[[Floats, Floats, Floats, Floats], LogDensity]
AtZero = Callable[[Floats, Floats], LogDensity]
"""The log probability of a count of zero, at m and t."""
MeanCurve = Callable[[Floats], Curved]
"""The inverse of a link."""
DensitySlope = Callable[[Floats, Tails], Floats]


def _identity(m: Floats) -> Curved:
    return Curved(m, ones(m), 0 * m)


def _exponential(m: Floats) -> Curved:
    mean = exp(m)
    return Curved(mean, mean, mean)


def _reciprocal(m: Floats) -> Curved:
    mean = 1 / m
    return Curved(mean, -mean * mean, 2 * mean * mean * mean)


MEAN_CURVES = {"identity": _identity, "log": _exponential, "inverse": _reciprocal}


def poisson_at_zero(m: Floats, t: Floats) -> LogDensity:
    """The Poisson's `AtZero`."""
    value = -exp(m)
    nothing = 0 * m
    return LogDensity(value, value, nothing, value, nothing, nothing)


def poisson(y: Floats, size: Floats, m: Floats, t: Floats) -> LogDensity:
    """The Poisson's `Density`, under the log link."""
    mean = exp(m)
    nothing = 0 * m
    return LogDensity(y * m - mean - log_factorial(y), y - mean, nothing, -mean, nothing, nothing)


def _negbin_kernel(y: Floats | float, m: Floats, theta: Floats) -> LogDensity:
    """The terms that hold the mean."""
    odds = exp(m) / theta
    rest = 1 / (1 + odds)
    share = odds * rest
    growth = log1p(odds)
    score = y * rest - theta * share
    bend = (theta + y) * rest * share
    return LogDensity(
        y * m - (theta + y) * growth,
        score,
        (theta + y) * share - theta * growth,
        -bend,
        share * score,
        theta * (2 * share - growth) - bend,
    )


def negbin_at_zero(m: Floats, t: Floats) -> LogDensity:
    """The negative binomial's `AtZero`."""
    return _negbin_kernel(0.0, m, exp(t))


def negbin(y: Floats, size: Floats, m: Floats, t: Floats) -> LogDensity:
    """The negative binomial's `Density`, under the log link."""
    theta = exp(t)
    kernel = _negbin_kernel(y, m, theta)
    ways = rising(theta, y)
    value = kernel.value + (ways.value - log_factorial(y))
    return LogDensity(value, kernel.m, kernel.t + ways.first, kernel.mm, kernel.mt, kernel.tt + ways.second)


def gaussian(curve: MeanCurve) -> Density:
    """The normal distribution, whose variance is exp(t) over the size."""

    def density(y: Floats, size: Floats, m: Floats, t: Floats) -> LogDensity:
        mean = curve(m)
        precision = size * exp(-t)
        pull = (y - mean.value) * precision
        half = pull * (y - mean.value) / 2
        score = pull * mean.first
        bend = pull * mean.second - precision * mean.first * mean.first
        return LogDensity((log(size) - t - LOG_TAU) / 2 - half, score, half - 0.5, bend, -score, -half)

    return density


def gamma(curve: MeanCurve) -> Density:
    """The gamma distribution, whose shape is the size over exp(t)."""

    def density(y: Floats, size: Floats, m: Floats, t: Floats) -> LogDensity:
        mean = curve(m)
        shape = size * exp(-t)
        excess = (y - mean.value) / mean.value
        # The root of a negative mean is NaN, which marks it as invalid.
        half = shape * (excess - log_quotient(y, mean.value, y - mean.value)) + 0 * mean.value**0.5
        slope = mean.first / mean.value
        score = shape * excess * slope
        rest = remainder(shape)
        gain = half + shape * rest.first
        return LogDensity(
            (log(shape / (y * y)) - LOG_TAU) / 2 - rest.value - half,
            score,
            gain,
            shape * (excess * mean.second / mean.value - (2 * excess + 1) * slope * slope),
            -score,
            -gain - shape * shape * rest.second,
        )

    return density


def beta(tails_at: Callable[[Floats], Tails], density_slope: DensitySlope) -> Density:
    """The beta distribution, whose two shapes add up to the precision exp(t)."""

    def density(y: Floats, size: Floats, m: Floats, t: Floats) -> LogDensity:
        tails = tails_at(m)
        mean = exp(tails.log_event)
        rest = exp(tails.log_rest)
        precision = exp(t)
        a, b = mean * precision, rest * precision
        of_a, of_b, of_both = remainder(a), remainder(b), remainder(precision)
        gap = y * rest - (1 - y) * mean
        above, below = log_quotient(y, mean, gap), log_quotient(1 - y, rest, -gap)
        misfit = a * above + b * below
        slope = a * tails.event_slope
        by_mean = slope * (above - below - of_a.first + of_b.first)
        by_precision = misfit + precision * of_both.first - a * of_a.first - b * of_b.first
        peak = (tails.log_event + tails.log_rest + t - LOG_TAU) / 2 + of_both.value - of_a.value - of_b.value
        return LogDensity(
            misfit + peak - log(y * (1 - y)),
            by_mean,
            by_precision,
            by_mean * density_slope(m, tails) - slope * slope * (of_a.second + of_b.second + 1 / a + 1 / b),
            by_mean - slope * (a * of_a.second - b * of_b.second),
            by_precision + precision * precision * of_both.second - a * a * of_a.second - b * b * of_b.second,
        )

    return density


def betabinomial(tails_at: Callable[[Floats], Tails], density_slope: DensitySlope) -> Density:
    """The share of successes in as many trials as the size, whose probability has a beta distribution."""

    def density(y: Floats, size: Floats, m: Floats, t: Floats) -> LogDensity:
        tails = tails_at(m)
        events, others = y * size, (1 - y) * size
        of_events = rising(exp(tails.log_event + t), events)
        of_others = rising(exp(tails.log_rest + t), others)
        of_all = rising(exp(t), size)
        ways = log_factorial(size) - log_factorial(events) - log_factorial(others)
        up, down = tails.event_slope, tails.rest_slope
        # The derivatives in the logs of the mean and of its complement.
        by_mean, by_rest = events + of_events.first, others + of_others.first
        score = by_mean * up - by_rest * down
        bend = (of_events.second - by_mean) * up * up + (of_others.second - by_rest) * down * down
        binomial = ways + events * tails.log_event + others * tails.log_rest
        return LogDensity(
            binomial + (of_events.value + of_others.value - of_all.value),
            score,
            of_events.first + of_others.first - of_all.first,
            score * density_slope(m, tails) + bend,
            of_events.second * up - of_others.second * down,
            of_events.second + of_others.second - of_all.second,
        )

    return density
