"""The row terms of a model in parts: a density kept within its numerical range, and any model for its zeros.

`m`, `z` and `t` are the predictors of the mean, of the chance of a zero, and of the dispersion.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from linkfit.arrays import Floats, Mask
from linkfit.compiler.rowwise import each, exp, expm1, log, maximum, minimum, where
from linkfit.families.links import logit_tails
from linkfit.likelihoods.parts.densities import AtZero, Density, LogDensity

MOST_LOG = 200.0
"""The logarithms of means and of dispersions are held within this, so that their squares are numbers."""
MOST_LOG_SHAPE = 40.0
"""Beyond this, a discrete distribution is at its limit to the last digit."""
_SHARPNESS = 4.0
# What turns a log-likelihood and its derivatives into each kind of row term.
_DEVIANCE = -2.0
_SCORE = 1.0
_CURVATURE = -1.0
UNFELT = 1e-5
"""A row no longer feels a predictor when its derivatives are under this."""


class RowLikelihood(NamedTuple):
    """A row's log-likelihood, with its first and second derivatives."""

    value: Floats
    m: Floats
    z: Floats
    t: Floats
    mm: Floats
    mz: Floats
    mt: Floats
    zz: Floats
    zt: Floats
    tt: Floats


SCRATCH = 1 + len(RowLikelihood._fields)
Held = Callable[[float, Floats, Floats, Floats, Floats], LogDensity]
"""A `Density` for any predictors, with one number of its own before its other arguments."""
Terms = Callable[[float, Floats, Floats, Floats, Floats, Floats], RowLikelihood]
"""Gives a row's likelihood from that number, the response, its size, m, z and t."""


def _clipped(values: Floats, most: float) -> Floats:
    return minimum(maximum(values, -most), most)


def within_range(m: Floats, t: Floats, truncated: bool) -> tuple[Floats, Floats]:
    """The predictors of a discrete distribution, no further out than it takes to reach its limits.

    As theta vanishes, a truncated count's distribution depends only on the ratio of the mean to theta.
    """
    held = _clipped(t, MOST_LOG_SHAPE)
    return _clipped(m + maximum(held - t, 0.0) if truncated else m, MOST_LOG), held


def _unless_felt(found: LogDensity, m: Floats, t: Floats) -> LogDensity:
    """A row is invalid if a predictor was held although the row would still have moved it."""
    by_mean = (abs(m) >= MOST_LOG) & (abs(found.m) > UNFELT)
    by_shape = (abs(t) >= MOST_LOG_SHAPE) & (abs(found.m + found.t) > UNFELT) & (abs(found.t) > UNFELT)
    return LogDensity(where(by_mean | by_shape, math.nan, found.value), found.m, found.t, found.mm, found.mt, found.tt)


def discrete(density: Density) -> Held:
    """A probability, which has a limit as t runs off either way."""

    def held(_: float, y: Floats, size: Floats, m: Floats, t: Floats) -> LogDensity:
        near, shape = within_range(m, t, False)
        return _unless_felt(density(y, size, near, shape), near, shape)

    return held


def truncated(density: Density, at_zero: AtZero) -> Held:
    """The probability of a count, given that it is not zero."""

    def held(_: float, y: Floats, size: Floats, m: Floats, t: Floats) -> LogDensity:
        near, shape = within_range(m, t, True)
        whole = density(y, size, near, shape)
        zero = at_zero(near, shape)
        positive = -expm1(zero.value)
        chance = exp(zero.value)
        by_m, by_t = zero.m / positive, zero.t / positive
        found = LogDensity(
            whole.value - log(positive),
            whole.m + chance * by_m,
            whole.t + chance * by_t,
            whole.mm + chance * (zero.mm / positive + by_m * by_m),
            whole.mt + chance * (zero.mt / positive + by_m * by_t),
            whole.tt + chance * (zero.tt / positive + by_t * by_t),
        )
        return _unless_felt(found, near, shape)

    return held


def floored(t: Floats, floor: float, inverted: bool) -> tuple[Floats, Floats, Floats]:
    """Keep t smoothly above a floor, or below it if it is of an `inverted` variance. Also give two derivatives."""
    sign = -1.0 if inverted else 1.0
    beyond = logit_tails(_SHARPNESS * sign * (floor - t))
    bend = _SHARPNESS * sign * beyond.event_slope * beyond.rest_slope
    kept = where(
        sign * (t - floor) > 0, t - sign * beyond.log_rest / _SHARPNESS, floor - sign * beyond.log_event / _SHARPNESS
    )
    return kept, beyond.event_slope, bend


def continuous(density: Density, inverted: bool) -> Held:
    """A density, which has no bound as the variance vanishes. With a floor to the variance, it levels off instead."""

    def held(floor: float, y: Floats, size: Floats, m: Floats, t: Floats) -> LogDensity:
        kept, slope, bend = floored(t, floor, inverted)
        found = density(y, size, m, kept)
        curvature = found.tt * slope * slope + found.t * bend
        return LogDensity(found.value, found.m, found.t * slope, found.mm, found.mt * slope, curvature)

    return held


def plain(held: Held) -> Terms:
    """A family by itself."""

    def terms(own: float, y: Floats, size: Floats, m: Floats, z: Floats, t: Floats) -> RowLikelihood:
        found = held(own, y, size, m, t)
        none = 0 * y
        return RowLikelihood(found.value, found.m, none, found.t, found.mm, none, found.mt, none, none, found.tt)

    return terms


def hurdle(held: Held) -> Terms:
    """A chance of a zero, and otherwise a family that gives no zeros."""

    def terms(own: float, y: Floats, size: Floats, m: Floats, z: Floats, t: Floats) -> RowLikelihood:
        zero = y == 0
        found = held(own, y, size, m, t)
        tails = logit_tails(z)
        none = 0 * y
        return RowLikelihood(
            where(zero, tails.log_event, tails.log_rest + found.value),
            where(zero, 0.0, found.m),
            where(zero, tails.event_slope, -tails.rest_slope),
            where(zero, 0.0, found.t),
            where(zero, 0.0, found.mm),
            none,
            where(zero, 0.0, found.mt),
            -tails.event_slope * tails.rest_slope,
            none,
            where(zero, 0.0, found.tt),
        )

    return terms


def inflated(density: Density) -> Terms:
    """A chance of an excess zero, and otherwise a count, which may be zero too."""

    def terms(own: float, y: Floats, size: Floats, m: Floats, z: Floats, t: Floats) -> RowLikelihood:
        zero = y == 0
        near, shape = within_range(m, t, False)
        count = density(y, size, near, shape)
        tails = logit_tails(z)
        # The chances that a zero is an excess one, and that it is a count.
        cause = logit_tails(z - count.value)
        excess, share = where(zero, cause.rest_slope, 0.0), where(zero, cause.event_slope, 1.0)
        doubt = excess * share
        either = where(excess > 0.5, tails.log_event - cause.log_event, tails.log_rest + count.value - cause.log_rest)
        found = LogDensity(
            where(zero, either, tails.log_rest + count.value),
            share * count.m,
            share * count.t,
            share * count.mm + doubt * count.m * count.m,
            share * count.mt + doubt * count.m * count.t,
            share * count.tt + doubt * count.t * count.t,
        )
        return RowLikelihood(
            _unless_felt(found, near, shape).value,
            found.m,
            excess * tails.event_slope - share * tails.rest_slope,
            found.t,
            found.mm,
            -doubt * count.m,
            found.mt,
            doubt - tails.event_slope * tails.rest_slope,
            -doubt * count.t,
            found.tt,
        )

    return terms


def filling(
    terms: Terms, shaped: bool, sized: bool
) -> Callable[[Floats, Floats, Mask, Floats, Floats, Floats, bool], None]:
    """The function of `RowTerms`. If the family is `shaped`, the last predictor is t.

    Its parameters are any fixed t, the number for the terms, and for each row of `out` its field of `RowLikelihood`.
    """

    def fill(
        parameters: Floats, y: Floats, settled: Mask, eta: Floats, out: Floats, scratch: Floats, curved: bool
    ) -> None:
        fixed = parameters[0]
        own = parameters[1]
        count = len(eta)
        for row in each(len(y)):
            size: Any = scratch[0, row] if sized else 1.0
            t = eta[count - 1, row] if shaped else fixed
            (
                scratch[1, row],
                scratch[2, row],
                scratch[3, row],
                scratch[4, row],
                scratch[5, row],
                scratch[6, row],
                scratch[7, row],
                scratch[8, row],
                scratch[9, row],
                scratch[10, row],
            ) = terms(own, y[row], size, eta[0, row], eta[1, row], t)
        for at in range(len(parameters) - 2 if curved else count + 1):
            source = 1 + int(parameters[2 + at])
            factor = _CURVATURE if at > count else _SCORE if at else _DEVIANCE
            for row in each(len(y)):
                # The sweep multiplies by the row's weight, of which its size is a factor.
                out[at, row] = factor * scratch[source, row] / (scratch[0, row] if sized else 1.0)

    return fill
