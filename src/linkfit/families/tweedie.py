"""The Tweedie density for a power p between 1 and 2, which is a series over the number of gamma amounts.

A positive response y of weight w, at a mean of y and a dispersion φ, has the density g / y. Here g depends on the row
only through its *log precision*, log(w y^(2-p) / φ). With a = (2-p) / (p-1) and the rate λ = w y^(2-p) / (φ (2-p)),

    g = sqrt(a) / 2π Σ exp(-(1+a) (j log(j/λ) + λ - j) - δ(j) - δ(aj)),  over j = 1, 2, ...

where δ is the remainder of Stirling's formula. No large terms are left to cancel.
"""

import math

import numpy as np

from linkfit.arrays import Floats
from linkfit.families.stirling import LOG_TAU, Curved, remainder

# Above this log precision the saddlepoint density with one correction has twelve digits.
_PRECISE = 11.5
# Below this log rate only the first term counts.
_RARE = -100.0
# The terms form a bell over j. So many of its standard deviations hold all but 1e-14 of the sum.
_REACH = 8.0
# A bell this wide, whose foot is this far down by j = 0, sums to its integral. The trapezoid rule finds that.
_WIDE = 1.4
_CLEAR = 40.0
_STRIDE = 0.7
_RUN = 2_000


def log_peak(power: float, log_precision: Floats) -> Curved:
    """The log of g, and its derivatives in the log precision. At power 2 it is the gamma distribution's."""
    if power == 2:
        return _of_gamma(log_precision)
    found = np.empty((3, len(log_precision)))
    rate = np.exp(np.minimum(log_precision, 100.0)) / (2 - power)
    smooth = (rate * (power - 1) > _WIDE**2) & (rate / (power - 1) > _CLEAR)
    precise = smooth & (log_precision > _PRECISE)
    found[:, precise] = _by_saddlepoint(power, log_precision[precise])
    for chosen, strided in ((~smooth, False), (smooth & ~precise, True)):
        rows = np.flatnonzero(chosen)
        for start in range(0, len(rows), _RUN):
            run = rows[start : start + _RUN]
            found[:, run] = _by_series(power, log_precision[run] - math.log(2 - power), strided)
    return Curved(*found)


def _of_gamma(log_shape: Floats) -> Curved:
    shape = np.exp(log_shape)
    rest = remainder(shape)
    first = -shape * rest.first
    return Curved((log_shape - LOG_TAU) / 2 - rest.value, first, first - shape * shape * rest.second)


def _by_saddlepoint(power: float, log_precision: Floats) -> Curved:
    correction = power * (power - 3) / 24 * np.exp(-log_precision)
    return Curved((log_precision - LOG_TAU) / 2 + correction, 0.5 - correction, correction)


def _by_series(power: float, log_rate: Floats, strided: bool) -> Curved:
    sharpness = 1 / (power - 1)
    held = np.maximum(log_rate, _RARE)
    rate = np.exp(held)
    counts, constants = _terms(power, rate, strided)
    gaps = counts - rate
    exponents = constants - sharpness * (counts * np.log1p(gaps / rate) - gaps)
    top = exponents.max(axis=0)
    terms = np.exp(exponents - top)
    total = terms.sum(axis=0)
    mean = (terms * gaps).sum(axis=0) / total
    variance = (terms * np.square(gaps - mean)).sum(axis=0) / total
    value = top + np.log(total) + sharpness * (log_rate - held)
    return Curved(value, sharpness * mean, sharpness * (sharpness * variance - rate))


def _terms(power: float, rate: Floats, strided: bool) -> tuple[Floats, Floats]:
    """A column for each rate: the values of j that matter, and the log of each term's factor that is free of λ.

    Strides are even in the root of j, where all bells have one width. So all rates share them, as they do integers.
    """
    shape = (2 - power) / (power - 1)
    reach = _REACH * np.sqrt(rate * (power - 1))
    ends = np.array([np.maximum(rate - reach, 0.0), rate + reach + _REACH**2 / 3 * (power - 1)])
    stride = _STRIDE * math.sqrt(power - 1) / 2
    low, high = np.sqrt(ends) / stride if strided else ends
    first = np.maximum(low.astype(np.int64), 1)
    places = first + np.arange(int((high - first).max()) + 3)[:, None]
    least, most = places[0].min(), places[-1].max()
    if most - least < places.size:
        steps = np.arange(least, most + 1)
        which = places - least
    else:
        steps = places.ravel()
        which = np.arange(places.size).reshape(places.shape)
    counts = np.square(stride * steps) if strided else steps.astype(np.float64)
    constants = math.log(shape) / 2 - LOG_TAU - remainder(np.array([counts, shape * counts])).value.sum(axis=0)
    if strided:
        constants += np.log(2 * stride**2 * steps)
    return counts[which], constants[which]
