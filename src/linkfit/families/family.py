"""The record that describes a response distribution."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from linkfit.arrays import Floats
from linkfit.families.links import Curve, Link

Density = Callable[[Floats, Floats, Floats, float], Floats]
Draw = Callable[[np.random.Generator, Floats, Floats, float], Floats]


@dataclass(frozen=True)
class Family:
    """The parts of an exponential dispersion family. Each function takes and returns arrays.

    Parameters
    ----------
    name : str
        What summaries call it.
    link : str or Link
        The link used when none is asked for.
    variance : callable
        ``variance(mu)``, the variance at unit dispersion.
    deviance : callable
        ``deviance(y, mu)``, the unit deviance: twice the integral of ``(y - t) / variance(t)`` from mu to y.
    log_density : callable, optional
        ``log_density(y, mu, weights, dispersion)``, each row's log-likelihood. Without it there is no AIC.
    means : (float, float), optional
        The range of the mean, without its ends.
    closed : bool, optional
        Whether a response may equal a finite end of `means`, as a count may be 0.
    dispersion : float, optional
        The dispersion, if it is known. Otherwise it is estimated from the Pearson residuals.
    cdf : callable, optional
        ``cdf(y, mu, weights, dispersion)``, for prediction intervals and quantile residuals.
    canonical : str, optional
        The name of the link under which the observed information equals the expected.
    response : {"continuous", "count", "proportion"}, optional
        What kind of response it describes. A proportion may also be given as a factor or by `cbind`.
    draw : callable, optional
        ``draw(generator, mu, weights, dispersion)``, a random response for each mean, for `simulate`.

    Examples
    --------
    A quasi-likelihood with the variance of a gamma distribution:

    >>> quasi = lk.Family(
    ...     "quasigamma",
    ...     link="log",
    ...     variance=lambda mu: mu**2,
    ...     deviance=lambda y, mu: 2 * ((y - mu) / mu - np.log(y / mu)),
    ...     means=(0, np.inf),
    ... )
    """

    name: str
    link: str | Link = field(repr=False)
    variance: Curve = field(repr=False)
    deviance: Callable[[Floats, Floats], Floats] = field(repr=False)
    log_density: Density | None = field(default=None, repr=False)
    means: tuple[float, float] = field(default=(-math.inf, math.inf), repr=False)
    closed: bool = field(default=False, repr=False)
    dispersion: float | None = field(default=None, repr=False)
    cdf: Density | None = field(default=None, repr=False)
    canonical: str | None = field(default=None, repr=False)
    response: Literal["continuous", "count", "proportion"] = field(default="continuous", repr=False)
    draw: Draw | None = field(default=None, repr=False)
