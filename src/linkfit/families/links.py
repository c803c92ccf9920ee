"""Link functions. To add one, give it an entry in `LINKS`."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from linkfit.arrays import Floats
from linkfit.compiler.rowwise import arccot, erfcx, exp, expm1, log, log1p, maximum, minimum, ones, where
from linkfit.errors import check_choice

Curve = Callable[[Floats], Floats]


class Tails(NamedTuple):
    """A probability and its complement, as logs, and the sizes of the slopes of those logs.

    Unlike the probability itself, these keep their digits however far out the linear predictor is.
    """

    log_event: Floats
    log_rest: Floats
    event_slope: Floats
    rest_slope: Floats


@dataclass(frozen=True)
class Link:
    """A monotone map from the mean to the linear predictor.

    Parameters
    ----------
    name : str
        What summaries call it.
    link, inverse : callable
        From an array of means to the linear predictor, and back.
    derivative : callable
        The derivative of `inverse`, as a function of the linear predictor.
    means : (float, float), optional
        The range of the means that the link accepts.
    tails : callable, optional
        An accurate `Tails` of the linear predictor, for binomial models. By default it comes from `inverse`.

    Examples
    --------
    >>> loglog = lk.Link(
    ...     "loglog",
    ...     link=lambda mu: -np.log(-np.log(mu)),
    ...     inverse=lambda eta: np.exp(-np.exp(-eta)),
    ...     derivative=lambda eta: np.exp(-eta - np.exp(-eta)),
    ...     means=(0, 1),
    ... )
    """

    name: str
    link: Curve = field(repr=False)
    inverse: Curve = field(repr=False)
    derivative: Curve = field(repr=False)
    means: tuple[float, float] = field(default=(-math.inf, math.inf), repr=False)
    tails: Callable[[Floats], Tails] | None = field(default=None, repr=False)

    @property
    def tails_at(self) -> Callable[[Floats], Tails]:
        """The function that gives the tails of the probability at a linear predictor."""
        return self.tails or _tails_from(self.inverse, self.derivative)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return (get_link, (self.name,)) if LINKS.get(self.name) is self else super().__reduce_ex__(protocol)


def _tails_from(inverse: Curve, derivative: Curve) -> Callable[[Floats], Tails]:
    def tails(eta: Floats) -> Tails:
        # Stay clear of 0 and 1, which rounding reaches long before the linear predictor is infinite.
        mu = minimum(maximum(inverse(eta), 1e-300), 1 - 2**-53)
        slope = derivative(eta)
        return Tails(log(mu), log1p(-mu), slope / mu, slope / (1 - mu))

    return tails


def logit_tails(eta: Floats) -> Tails:
    """The tails of the logistic function. The slopes are the complement and the probability itself."""
    below = minimum(eta, 0.0)
    above = -maximum(eta, 0.0)
    odds = exp(below + above)
    shared = log1p(odds)
    large = 1 / (1 + odds)
    # The odds are at most 1, so each maximum chooses between them and 1. On arrays that is quicker than `where`.
    return Tails(below - shared, above - shared, maximum(odds, below < 0) * large, maximum(odds, below == 0) * large)


def _probit_tails(eta: Floats) -> Tails:
    # The smaller tail, relative to the density, is the one costly function that all four parts need.
    ratio = erfcx(abs(eta) / math.sqrt(2)) / 2
    log_density = -0.5 * eta * eta
    density = exp(log_density)
    small = ratio * density
    log_small = log(ratio) + log_density
    log_large = log1p(-small)
    steep = 1 / (_ROOT_TAU * ratio)
    gentle = density / (_ROOT_TAU * (1 - small))
    low = eta < 0
    return Tails(
        where(low, log_small, log_large),
        where(low, log_large, log_small),
        where(low, steep, gentle),
        where(low, gentle, steep),
    )


def _cloglog_tails(eta: Floats) -> Tails:
    held = minimum(maximum(eta, -600.0), 600.0)
    hazard = exp(held)
    mu = -expm1(-hazard)
    return Tails(log(mu) + minimum(eta - held, 0.0), -hazard, exp(held - hazard) / mu, hazard)


def _cauchit_tails(eta: Floats) -> Tails:
    event = arccot(-eta)
    rest = arccot(eta)
    density = 1 / (1 + eta * eta)
    return Tails(log(event / np.pi), log(rest / np.pi), density / event, density / rest)


def _log_tails(eta: Floats) -> Tails:
    rest = -expm1(eta)
    return Tails(eta, log(rest), ones(eta), exp(eta) / rest)


def identity(values: Floats) -> Floats:
    """The values themselves."""
    return values


def square(values: Floats) -> Floats:
    """The squares of values."""
    return np.square(values)


def _twice(values: Floats) -> Floats:
    return 2 * values


def _reciprocal(values: Floats) -> Floats:
    return 1 / values


def _reciprocal_slope(values: Floats) -> Floats:
    return -1 / (values * values)


def _reciprocal_root(values: Floats) -> Floats:
    return _reciprocal(np.sqrt(values))


def _reciprocal_root_slope(values: Floats) -> Floats:
    return -0.5 * _reciprocal(values * np.sqrt(values))


def _cauchit(mu: Floats) -> Floats:
    return np.asarray(np.sign(mu - 0.5) / np.tan(np.pi * np.minimum(mu, 1 - mu)))


_ROOT_TAU = math.sqrt(math.tau)
_POSITIVE = (0.0, math.inf)
_UNIT = (0.0, 1.0)

LINKS = {
    link.name: link
    for link in (
        Link("identity", identity, identity, ones),
        Link("log", log, exp, exp, _POSITIVE, _log_tails),
        Link(
            "logit",
            lambda mu: np.log(mu / (1 - mu)),
            special.expit,
            lambda eta: special.expit(eta) * special.expit(-eta),
            _UNIT,
            logit_tails,
        ),
        Link(
            "probit",
            special.ndtri,
            special.ndtr,
            lambda eta: np.exp(-eta * eta / 2) / _ROOT_TAU,
            _UNIT,
            _probit_tails,
        ),
        Link(
            "cloglog",
            lambda mu: np.log(-np.log1p(-mu)),
            lambda eta: -expm1(-exp(eta)),
            lambda eta: exp(eta - exp(eta)),
            _UNIT,
            _cloglog_tails,
        ),
        Link(
            "cauchit",
            _cauchit,
            lambda eta: arccot(-eta) / np.pi,
            lambda eta: 1 / (np.pi * (1 + eta * eta)),
            _UNIT,
            _cauchit_tails,
        ),
        Link("inverse", _reciprocal, _reciprocal, _reciprocal_slope),
        Link("sqrt", np.sqrt, square, _twice, _POSITIVE),
        Link("inverse_squared", lambda mu: 1 / (mu * mu), _reciprocal_root, _reciprocal_root_slope, _POSITIVE),
    )
}


def get_link(link: str | Link) -> Link:
    """Look a link up by its name here or in R."""
    if isinstance(link, Link):
        return link
    name = "inverse_squared" if link == "1/mu^2" else str(link).lower()
    check_choice("link", name, list(LINKS))
    return LINKS[name]
