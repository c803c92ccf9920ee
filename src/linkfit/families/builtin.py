"""The families that come with linkfit. To add one, give it an entry in `FAMILIES`."""

import math
from collections.abc import Sequence
from dataclasses import fields, replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
from scipy.special import betainc, gammainc, gammaincc, gammaln, log_ndtr, ndtr, xlog1py, xlogy

from linkfit.arrays import Floats
from linkfit.compiler.rowwise import expm1, log, log1p, maximum, ones, raised, where
from linkfit.errors import LinkfitError, check_choice
from linkfit.families import draws
from linkfit.families.family import Family
from linkfit.families.links import identity, square
from linkfit.families.stirling import remainder
from linkfit.families.tweedie import log_peak

_POSITIVE = (0.0, math.inf)
_WHOLE = 1e-7


def is_whole(values: Floats, tolerance: float = _WHOLE) -> bool:
    """Whether all values are integers, but for rounding."""
    gaps = np.rint(values)
    gaps -= values
    return bool(np.abs(gaps, out=gaps).max() <= tolerance)


def _log_ratio(gap: Floats, mu: Floats) -> Floats:
    """log(y / mu) from y - mu: exact near a perfect fit, and finite at y = 0, where y multiplies it."""
    return log1p(maximum(gap / mu, 2**-53 - 1))


def log_quotient(top: Floats, bottom: Floats, gap: Floats) -> Floats:
    """log(top / bottom), given their difference too, with all its digits whether they are close or far apart.

    It is finite where the top is 0.
    """
    inverse = 1 / bottom
    quotient = top * inverse
    excess = gap * inverse
    return log(maximum(quotient, 1e-308)) + (abs(excess) < 0.5) * (excess - (quotient - 1))


def _gaussian_deviance(y: Floats, mu: Floats) -> Floats:
    return square(y - mu)


def _gaussian_density(y: Floats, mu: Floats, weights: Floats, dispersion: float) -> Floats:
    spread = dispersion / weights
    return np.asarray(-(_gaussian_deviance(y, mu) / spread + np.log(math.tau * spread)) / 2)


def _gaussian_cdf(y: Floats, mu: Floats, weights: Floats, dispersion: float) -> Floats:
    return np.asarray(ndtr((y - mu) * np.sqrt(weights / dispersion)))


def _whole_part(totals: Floats) -> Floats:
    return np.asarray(np.floor(totals + 1e-3))


def _binomial_variance(mu: Floats) -> Floats:
    return mu * (1 - mu)


def _binomial_deviance(y: Floats, mu: Floats) -> Floats:
    return 2 * (y * _log_ratio(y - mu, mu) + (1 - y) * _log_ratio(mu - y, 1 - mu))


def _binomial_density(y: Floats, mu: Floats, weights: Floats, dispersion: float) -> Floats:
    events = weights * y
    rest = weights * (1 - y)
    if not is_whole(y):
        events, rest = np.rint(events), np.rint(weights) - np.rint(events)
    ways = gammaln(events + rest + 1) - gammaln(events + 1) - gammaln(rest + 1)
    return np.asarray(ways + xlogy(events, mu) + xlog1py(rest, -mu))


def _binomial_cdf(y: Floats, mu: Floats, weights: Floats, dispersion: float) -> Floats:
    events = _whole_part(y * weights)
    return np.select([events < 0, events >= weights], [0.0, 1.0], betainc(weights - events, events + 1, 1 - mu))


def _poisson_deviance(y: Floats, mu: Floats) -> Floats:
    gap = y - mu
    return 2 * (y * _log_ratio(gap, mu) - gap)


def _poisson_density(y: Floats, mu: Floats, weights: Floats, dispersion: float) -> Floats:
    return np.asarray(weights * (xlogy(y, mu) - mu - gammaln(y + 1)))


def _poisson_cdf(y: Floats, mu: Floats, weights: Floats, dispersion: float) -> Floats:
    count = _whole_part(y * weights)
    return np.where(count < 0, 0.0, gammaincc(count + 1, mu * weights))


def _gamma_deviance(y: Floats, mu: Floats) -> Floats:
    ratio = y / mu
    return 2 * ((ratio - 1) - log(ratio))


def _gamma_density(y: Floats, mu: Floats, weights: Floats, dispersion: float) -> Floats:
    shape = weights / dispersion
    # Stirling's series, where the terms of the plain formula would cancel.
    peak = np.where(
        shape > 1e4,
        np.log(shape / math.tau) / 2 - 1 / (12 * shape),
        xlogy(shape, shape) - shape - gammaln(shape),
    )
    return np.asarray(peak - np.log(y) - shape * _gamma_deviance(y, mu) / 2)


def _gamma_cdf(y: Floats, mu: Floats, weights: Floats, dispersion: float) -> Floats:
    shape = weights / dispersion
    return np.asarray(gammainc(shape, shape * y / mu))


def _inverse_gaussian_variance(mu: Floats) -> Floats:
    return square(mu) * mu


def _inverse_gaussian_deviance(y: Floats, mu: Floats) -> Floats:
    return square((y - mu) / mu) / y


def _inverse_gaussian_density(y: Floats, mu: Floats, weights: Floats, dispersion: float) -> Floats:
    spread = dispersion / weights
    return np.asarray(-(_inverse_gaussian_deviance(y, mu) / spread + np.log(math.tau * spread) + 3 * np.log(y)) / 2)


def _inverse_gaussian_cdf(y: Floats, mu: Floats, weights: Floats, dispersion: float) -> Floats:
    shape = weights / dispersion
    root = np.sqrt(shape / y)
    return np.asarray(ndtr(root * (y / mu - 1)) + np.exp(2 * shape / mu + log_ndtr(-root * (y / mu + 1))))


def _power_variance(power: float, mu: Floats) -> Floats:
    return raised(mu, power)


def _tweedie_deviance(power: float, y: Floats, mu: Floats) -> Floats:
    a = 1 - power
    b = 2 - power
    ratio = y / mu
    # In the ratio, so that a mean near its response leaves no large terms to cancel.
    excess = where(y > 0, expm1(b * log(maximum(ratio, 1e-308))), -1.0)
    return 2 * raised(mu, b) * (excess / b - (ratio - 1)) / a


def _tweedie_density(power: float, y: Floats, mu: Floats, weights: Floats, dispersion: float) -> Floats:
    """Of a zero it is the probability."""
    precision = weights / dispersion
    log_y = np.log(np.where(y > 0, y, 1.0))
    peak = log_peak(power, (2 - power) * log_y + np.log(precision)).value - log_y
    return np.asarray(np.where(y > 0, peak, 0.0) - precision * _tweedie_deviance(power, y, mu) / 2)


def _tweedie_cdf(power: float, y: Floats, mu: Floats, weights: Floats, dispersion: float) -> Floats:
    """For a power between 1 and 2 the response is the sum of a Poisson number of gamma amounts."""
    spread = dispersion / weights
    shape = (2 - power) / (power - 1)
    rate = mu ** (2 - power) / (spread * (2 - power))
    scaled = y / (spread * (power - 1) * mu ** (power - 1))
    reach = 7 * np.sqrt(rate) + 6
    first = np.maximum(np.floor(rate - reach), 1.0)
    total = np.exp(-rate)
    for later in range(int(np.nanmax(rate + reach - first, initial=0)) + 1):
        count = first + later
        total = total + np.exp(xlogy(count, rate) - rate - gammaln(count + 1)) * gammainc(count * shape, scaled)
    return np.where(y < 0, 0.0, total)


def _negbin_variance(theta: float, mu: Floats) -> Floats:
    return mu * (1 + mu / theta)


def _negbin_deviance(theta: float, y: Floats, mu: Floats) -> Floats:
    # Grouped so that a mean far above its count costs theta times its log, with nothing to cancel.
    gap = y - mu
    top = y + theta
    bottom = mu + theta
    return 2 * (y * log_quotient(bottom * y, top * mu, gap * theta) - theta * log_quotient(top, bottom, gap))


def _negbin_density(theta: float, y: Floats, mu: Floats, weights: Floats, dispersion: float) -> Floats:
    # The Poisson's peak and what theta takes from it, as the terms of the plain formula cancel for a large theta.
    flatter = np.log1p(y / theta) / 2 - (remainder(y + theta).value - remainder(np.full(1, theta)).value)
    peak = xlogy(y, y) - y - gammaln(y + 1) - flatter
    with np.errstate(all="ignore"):
        return np.asarray(weights * (peak - np.where(y == mu, 0.0, _negbin_deviance(theta, y, mu)) / 2))


def _negbin_cdf(theta: float, y: Floats, mu: Floats, weights: Floats, dispersion: float) -> Floats:
    count = _whole_part(y * weights)
    shape = theta * weights
    return np.where(count < 0, 0.0, betainc(shape, count + 1, theta / (theta + mu)))


GAUSSIAN = Family(
    "gaussian",
    "identity",
    ones,
    _gaussian_deviance,
    _gaussian_density,
    cdf=_gaussian_cdf,
    draw=draws.gaussian,
    canonical="identity",
)
BINOMIAL = Family(
    "binomial",
    "logit",
    _binomial_variance,
    _binomial_deviance,
    _binomial_density,
    means=(0.0, 1.0),
    closed=True,
    dispersion=1.0,
    cdf=_binomial_cdf,
    draw=draws.binomial,
    canonical="logit",
    response="proportion",
)
POISSON = Family(
    "poisson",
    "log",
    identity,
    _poisson_deviance,
    _poisson_density,
    means=_POSITIVE,
    closed=True,
    dispersion=1.0,
    cdf=_poisson_cdf,
    draw=draws.poisson,
    canonical="log",
    response="count",
)
GAMMA = Family(
    "gamma",
    "inverse",
    square,
    _gamma_deviance,
    _gamma_density,
    _POSITIVE,
    cdf=_gamma_cdf,
    draw=draws.gamma,
    canonical="inverse",
)
INVERSE_GAUSSIAN = Family(
    "inverse_gaussian",
    "inverse_squared",
    _inverse_gaussian_variance,
    _inverse_gaussian_deviance,
    _inverse_gaussian_density,
    _POSITIVE,
    cdf=_inverse_gaussian_cdf,
    draw=draws.inverse_gaussian,
    canonical="inverse_squared",
)


def is_gaussian(family: Family) -> bool:
    """Whether a family's deviance is the squared error."""
    return family.deviance is _gaussian_deviance


def is_binomial(family: Family) -> bool:
    """Whether a family has the binomial's deviance. A user's own family of proportions need not."""
    return family.deviance is _binomial_deviance


class Rescaled(Family):
    """A family with the variance function of its `base`, but another dispersion: known, or else estimated.

    A discrete distribution has only one dispersion, so what is left of it is a quasi-likelihood.
    """

    base: Family

    def __init__(self, base: Family, dispersion: float | None) -> None:
        vars(self).update(
            {part.name: getattr(base, part.name) for part in fields(Family)}, base=base, dispersion=dispersion
        )
        if base.response != "continuous":
            vars(self).update(name=f"quasi{base.name}", log_density=None, cdf=None, draw=None)

    def __repr__(self) -> str:
        return f"Rescaled({self.base!r}, dispersion={self.dispersion})"


def base_family(family: Family) -> Family:
    """The family whose variance function this one has, which holds any theta or power."""
    return family.base if isinstance(family, Rescaled) else family


def quasi(family: Family, dispersion: float | None = None) -> Family:
    """The family with the dispersion given, or else with an estimated one."""
    base = base_family(family)
    return base if dispersion == base.dispersion else Rescaled(base, dispersion)


class NegativeBinomial(Family):
    """Counts with variance ``mu + mu**2 / theta``. The default link is the log.

    Parameters
    ----------
    theta : float, optional
        The shape, taken as known. By default it is estimated by maximum likelihood.
    """

    theta: float | None

    def __init__(self, theta: float | None = None) -> None:
        if theta is not None and not (isinstance(theta, Real) and theta > 0):
            raise LinkfitError(f"theta must be a positive number, not {theta!r}. Leave it out to have it estimated.")
        # The Poisson is both the limit of a large theta and the start of the search for one.
        parts = POISSON
        if theta is not None and math.isfinite(theta):
            own: dict[str, Any] = {"variance": _negbin_variance, "deviance": _negbin_deviance}
            own |= {"log_density": _negbin_density, "cdf": _negbin_cdf, "draw": draws.negbin}
            parts = replace(POISSON, canonical=None, **{name: partial(part, theta) for name, part in own.items()})
        vars(self).update(vars(parts), name="negbin", theta=None if theta is None else float(theta))

    def __repr__(self) -> str:
        return f"NegativeBinomial(theta={self.theta})"


class Tweedie(Family):
    """Responses with variance proportional to ``mu**power``. The default link is the log.

    Parameters
    ----------
    power : float, optional
        Between 1 and 2 for amounts that are often exactly zero, such as insurance claims. The powers 0, 1, 2
        and 3 give the variances of the Gaussian, Poisson, gamma and inverse Gaussian families. By default it is
        estimated by maximum likelihood, between 1 and 2.
    """

    power: float | None

    def __init__(self, power: float | None = None) -> None:
        if power is None:
            # The search for a power starts in the middle.
            vars(self).update(vars(Tweedie(1.5)), power=None)
            return
        if not (isinstance(power, Real) and (power == 0 or 1 <= power < math.inf)):
            raise LinkfitError(f"No Tweedie distribution has power {power!r}. Use 0, or a number from 1 up.")
        general = Family("", "log", partial(_power_variance, power), partial(_tweedie_deviance, power), means=_POSITIVE)
        if power < 2:
            general = replace(general, cdf=partial(_tweedie_cdf, power), draw=partial(draws.tweedie, power))
            general = replace(general, log_density=partial(_tweedie_density, power))
        parts = {0.0: GAUSSIAN, 1.0: quasi(POISSON), 2.0: GAMMA, 3.0: INVERSE_GAUSSIAN}.get(power, general)
        density = parts.log_density if 1 < power <= 2 else None
        own = {"log_density": density, "dispersion": None, "response": "continuous", "closed": 1 <= power < 2}
        vars(self).update({part.name: getattr(parts, part.name) for part in fields(Family)})
        vars(self).update(name="tweedie", link="log", power=float(power), **own)

    def __repr__(self) -> str:
        return f"Tweedie(power={self.power})"


FAMILIES = {
    family.name: family
    for family in (
        GAUSSIAN,
        BINOMIAL,
        POISSON,
        NegativeBinomial(),
        GAMMA,
        INVERSE_GAUSSIAN,
        quasi(BINOMIAL),
        quasi(POISSON),
        Tweedie(),
    )
}


def get_family(family: object, others: Sequence[str] = ()) -> Family:
    """Look a family up by its name here or in R. An error also suggests the `others` that the caller takes."""
    if isinstance(family, Family):
        return family
    if isinstance(family, type):
        raise LinkfitError(f"Pass a family, not its class: write {family.__name__}(...), with the brackets.")
    name = str(family).lower().replace(".", "_")
    check_choice("family", name, [*FAMILIES, *others])
    return FAMILIES[name]
