"""The row terms of a generalized linear model, put together from the parts of its family and its link."""

import math
from collections.abc import Callable
from functools import partial

from linkfit.arrays import Floats, Mask
from linkfit.compiler.closure import is_ours
from linkfit.compiler.rowwise import each, log, maximum, may_exceed, minimum, where
from linkfit.families import Family, Link
from linkfit.families.builtin import is_binomial
from linkfit.families.links import Curve, Tails, identity

MOST_LOG = 300.0
"""Beyond this a log link's mean would under- or overflow when squared. The deviance goes on as a straight line."""

Terms = tuple[Floats, Floats, Floats]
"""Each row's deviance, score and weight on the link scale."""
UnitTerms = Callable[[float, Floats, Floats], Terms]
"""Gives them from a shape such as theta, the responses and the linear predictor."""


def terms_of(family: Family, link: Link, binary: bool) -> tuple[UnitTerms, float]:
    """The terms of a family and a link, and the family's shape. A `binary` response is known to be 0 or 1."""
    if is_binomial(family):
        return _of_proportion(link.tails_at, binary), 0.0
    variance, deviance, shape = _with_shape(family.variance, family.deviance)
    exponential = link.derivative is link.inverse
    canonical = exponential and family.variance is identity
    return _of_mean(link.inverse, link.derivative, variance, deviance, exponential, canonical), shape


def _with_shape(
    variance: Curve, deviance: Callable[[Floats, Floats], Floats]
) -> tuple[Callable[[float, Floats], Floats], Callable[[float, Floats, Floats], Floats], float]:
    """A family's functions with its shape as their first argument, so that one compiled sweep serves every shape."""
    if (
        isinstance(variance, partial)
        and isinstance(deviance, partial)
        and is_ours(variance.func)
        and is_ours(deviance.func)
        and variance.args == deviance.args
    ):
        return variance.func, deviance.func, float(variance.args[0])

    def shapeless_variance(shape: float, mu: Floats) -> Floats:
        return variance(mu)

    def shapeless_deviance(shape: float, y: Floats, mu: Floats) -> Floats:
        return deviance(y, mu)

    return shapeless_variance, shapeless_deviance, 0.0


def _of_mean(
    inverse: Curve,
    derivative: Curve,
    variance: Callable[[float, Floats], Floats],
    deviance: Callable[[float, Floats, Floats], Floats],
    exponential: bool,
    canonical: bool,
) -> UnitTerms:
    def terms(shape: float, y: Floats, eta: Floats) -> Terms:
        far = exponential and may_exceed(eta, MOST_LOG)
        held = minimum(maximum(eta, -MOST_LOG), MOST_LOG) if far else eta
        mu = inverse(held)
        slope = mu if exponential else derivative(held)
        score = y - mu
        weight = slope
        if not canonical:
            ratio = slope / variance(shape, mu)
            score = score * ratio
            weight = slope * ratio
        loss = deviance(shape, y, mu)
        return loss - 2 * score * (eta - held) if far else loss, score, weight

    return terms


def _of_proportion(tails_at: Callable[[Floats], Tails], binary: bool) -> UnitTerms:
    def terms(shape: float, y: Floats, eta: Floats) -> Terms:
        tails = tails_at(eta)
        rest = 1 - y
        loglik = y * tails.log_event + rest * tails.log_rest
        if not binary:
            loglik = loglik - (y * log(maximum(y, 1e-300)) + rest * log(maximum(rest, 1e-300)))
        return -2 * loglik, y * tails.event_slope - rest * tails.rest_slope, tails.event_slope * tails.rest_slope

    return terms


def within_range(terms: UnitTerms) -> Callable[[Floats, Floats, Mask, Floats, Floats, Floats, bool], None]:
    """The function of `RowTerms` whose parameters are the shape and the ends of the valid linear predictors."""

    def fill(
        parameters: Floats, y: Floats, settled: Mask, eta: Floats, out: Floats, scratch: Floats, curved: bool
    ) -> None:
        shape, low, high = parameters[0], parameters[1], parameters[2]
        for row in each(len(y)):
            out[0, row], out[1, row], out[2, row] = terms(shape, y[row], eta[0, row])
        if low > -math.inf or high < math.inf:
            for row in each(len(y)):
                out[0, row] = where((eta[0, row] <= low) | (eta[0, row] >= high), math.nan, out[0, row])
        for at in range(3 if len(settled) else 0):
            for row in each(len(y)):
                out[at, row] = where(settled[0, row], 0.0, out[at, row])

    return fill
