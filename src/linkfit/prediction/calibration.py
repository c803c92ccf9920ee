"""The observed rate in bands of the predicted one, with intervals that do not take the model's variance on trust.

Each band's variance comes from the scatter of its own rows, which are taken as independent. It scales the exact
interval for a binomial or a Poisson total, after Korn and Graubard, so that a band with few events is not too sure.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import betaincinv, gammaincinv, ndtri, stdtrit

from linkfit.arrays import Floats
from linkfit.fitting.estimate import Estimate
from linkfit.inference.distributions import check_level
from linkfit.prediction.expected import Bands, rate_bands
from linkfit.prediction.observed import Observed, Outcomes
from linkfit.prediction.scores import is_binary


class BandSums(NamedTuple):
    """The totals of each band. The last three are the squares and products of residuals and exposures."""

    rows: Floats
    weights: Floats
    exposure: Floats
    actual: Floats
    expected: Floats
    residual_squares: Floats
    products: Floats
    exposure_squares: Floats

    @property
    def variance(self) -> Floats:
        """That of the actual total, from residuals about the band's own rate. NaN for a single row."""
        shift = (self.actual - self.expected) / self.exposure
        squares = self.residual_squares - 2 * shift * self.products + shift**2 * self.exposure_squares
        return np.where(self.rows > 1, np.maximum(squares, 0) * self.rows / (self.rows - 1), np.nan)


def calibration_table(observed: Observed, count: int, level: float) -> pd.DataFrame:
    """Each band's `n`, its `predicted` and `observed` rates, and the `lower` and `upper` limits of the latter."""
    check_level(level)
    totals = observed.sum(partial(_sums, rate_bands(observed, count)))
    sums = BandSums(*totals[:, BandSums(*totals).exposure > 0])
    with np.errstate(all="ignore"):
        lower, upper = _limits(observed.estimate, sums, (1 - level) / 2)
    amounts = {"predicted": sums.expected, "observed": sums.actual, "lower": lower, "upper": upper}
    return pd.DataFrame({"n": sums.rows, **{name: amount / sums.exposure for name, amount in amounts.items()}})


def _sums(bands: Bands, rows: Outcomes) -> Floats:
    actual, expected = rows.weights * np.nan_to_num(rows.y), rows.weights * rows.prediction.mean
    residuals = actual - expected
    # A row with a frequency is that many independent rows, whose squares are taken one by one.
    freq = np.where(rows.freq > 0, rows.freq, 1.0)
    squares = residuals**2 / freq, residuals * rows.exposure / freq, rows.exposure**2 / freq
    codes = bands.codes(rows) + 1
    amounts = rows.freq, rows.weights, rows.exposure, actual, expected, *squares
    return np.array([np.bincount(codes, each, len(bands.labels) + 1)[1:] for each in amounts], dtype=np.float64)


def _limits(estimate: Estimate, sums: BandSums, tail: float) -> tuple[Floats, Floats]:
    """The limits of each band's actual total."""
    likelihood, actual = estimate.likelihood, sums.actual
    # A variance from few rows is itself uncertain.
    variance = sums.variance * (stdtrit(sums.rows - 1, tail) / ndtri(tail)) ** 2
    if is_binary(estimate):
        scale = np.fmax(_dispersions(variance, actual * (1 - actual / sums.weights)), 1.0)
        events, others = actual / scale, (sums.weights - actual) / scale
        lower = np.where(events > 0, betaincinv(events, others + 1, tail), 0.0)
        upper = np.where(others > 0, betaincinv(events + 1, others, 1 - tail), 1.0)
        return sums.weights * lower, sums.weights * upper
    if likelihood.response_type.means == (0, np.inf) and (actual >= 0).all():
        scale = _dispersions(variance, actual)
        if likelihood.response_type.kind == "count" and likelihood.has_density:
            scale = np.fmax(scale, 1.0)
        events = actual / scale
        return scale * np.where(events > 0, gammaincinv(events, tail), 0.0), scale * gammaincinv(events + 1, 1 - tail)
    half = -ndtri(tail) * np.sqrt(variance)
    return actual - half, actual + half


def _dispersions(variance: Floats, nominal: Floats) -> Floats:
    """Each band's variance over the nominal one. A band that cannot tell, as one without events, takes the others'."""
    known = (variance > 0) & (nominal > 0)
    return np.where(known, variance / nominal, variance[known].sum() / nominal[known].sum())
