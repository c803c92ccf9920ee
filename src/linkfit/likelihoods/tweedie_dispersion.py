"""The Tweedie log-likelihood at any dispersion, and at the likeliest, from one sweep of the rows.

It is the saturated log-likelihood less the deviance over twice the dispersion. Zeros add nothing to the former, and
another row counts only by its log precision. A *position* is minus the log of the dispersion, which adds to that.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np

from linkfit.arrays import Floats
from linkfit.families.tweedie import log_peak
from linkfit.likelihoods.totals import totals_by
from linkfit.linalg.ascent import Parabola, ascend
from linkfit.linalg.rows import Block, Rows

# The density's finest ripples are about p - 1 wide in the log precision. Bins and steps are shares of that.
_BINS_PER_RIPPLE = 16
_STEPS_PER_RIPPLE = 2
_STEP_RANGE = (2e-4, 0.125)
# Where the scan ends, from the position that the saddlepoint density gives. Many zeros put the maximum far above it.
_BELOW, _ABOVE = 1.5, 4.0
_MOST_PEAKS = 3


@dataclass(frozen=True)
class Saturated:
    """The positive rows at one power.

    Attributes
    ----------
    log_precisions, counts
        Values at a dispersion of 1, and how many rows each stands for.
    log_responses
        The sum of the logs of the responses.
    """

    power: float
    log_precisions: Floats
    counts: Floats
    log_responses: float

    def loglik(self, dispersion: float | None, deviance: float) -> float:
        """The log-likelihood at a deviance, and at a known dispersion or else the likeliest."""
        if dispersion:
            return self._at(deviance, -math.log(dispersion)).value
        if math.isnan(deviance):
            return math.nan
        if not len(self.counts):
            return 0.0
        return float(self.maximum(deviance).value) if deviance > 0 else math.inf

    def maximum(self, deviance: float, near: float | None = None) -> Parabola:
        """The highest maximum over the dispersion, or the one near a position."""
        starts = [peak.position for peak in self.peaks(deviance)] if near is None else [near]
        search = partial(ascend, partial(self._at, deviance), reach=4 * self._step, tolerance=1e-4 * self._step)
        return max((search(start).vertex for start in starts), key=lambda point: point.value)

    def peaks(self, deviance: float) -> list[Parabola]:
        """Roughly, the maxima that may be the highest, in order. A power near 1 has many, as the density ripples."""
        step = self._step
        total = self.counts.sum()
        positions = math.log(total / deviance) + np.arange(-_BELOW, _ABOVE, step)
        least, shares = self._on_grid()
        densities = log_peak(self.power, least + positions[0] + step * np.arange(len(shares) + len(positions) - 1))
        values = np.correlate(densities.value, shares) - self.log_responses - deviance / 2 * np.exp(positions)
        tops = 1 + np.flatnonzero((values[1:-1] > values[:-2]) & (values[1:-1] >= values[2:]))
        found = [Parabola.through(tuple(positions[at - 1 : at + 2]), tuple(values[at - 1 : at + 2])) for at in tops]
        ends = [Parabola(positions[at], values[at], 0.0, 0.0) for at in (0, -1) if values[at] == values.max()]
        best = sorted((peak.vertex for peak in found + ends), key=lambda peak: -peak.value)
        return [peak for peak in best[:_MOST_PEAKS] if peak.value > best[0].value - 0.02 * total]

    @property
    def _step(self) -> float:
        return min(max((self.power - 1) / _STEPS_PER_RIPPLE, _STEP_RANGE[0]), _STEP_RANGE[1])

    def _on_grid(self) -> tuple[float, Floats]:
        """The first of some even steps, and the counts shared among them by quadratic interpolation."""
        least = float(self.log_precisions.min()) - self._step
        places = (self.log_precisions - least) / self._step
        nearest = np.rint(places).astype(np.intp)
        gap = places - nearest
        shares = np.array([gap * (gap - 1) / 2, 1 - gap * gap, gap * (gap + 1) / 2]) * self.counts
        return least, np.asarray(np.bincount((nearest + np.arange(-1, 2)[:, None]).ravel(), shares.ravel()), np.float64)

    def _at(self, deviance: float, position: float) -> Parabola:
        value, first, second = np.array(log_peak(self.power, self.log_precisions + position)) @ self.counts
        misfit = deviance / 2 * math.exp(position)
        return Parabola(position, float(value - self.log_responses - misfit), first - misfit, misfit - second)


def summarize(rows: Rows, powers: Sequence[float]) -> list[Saturated]:
    """The rows at some powers that are close. All share the bins of the first, so differences between them are smooth.

    Two values with the mean and the variance of a bin stand for its rows.
    """
    width = (powers[0] - 1) / _BINS_PER_RIPPLE
    bins, counts, log_responses, *sums = reduce(_merged, rows.each(partial(_binned, tuple(powers), width)))
    found = []
    for power, first, second in zip(powers, sums[::2], sums[1::2], strict=True):
        mean = first / counts
        spread = np.sqrt(np.maximum(second / counts - mean * mean, 0.0))
        centre = bins * width + mean
        values = np.concatenate([centre - spread, centre + spread])
        found.append(Saturated(power, values, np.tile(counts / 2, 2), float(log_responses.sum())))
    return found


def _binned(powers: tuple[float, ...], width: float, block: Block) -> Floats:
    """For each bin: its number, count and sum of log y, and at each power the sums of its gaps and their squares."""
    positive = np.flatnonzero(block.y)
    if not len(positive):
        return np.empty((3 + 2 * len(powers), 0))
    log_y = np.log(block.y[positive])
    log_precisions = (2 - powers[0]) * log_y
    if block.weights is not None:
        log_precisions += np.log(block.prior()[positive])
    bins = np.rint(log_precisions / width)
    gaps = log_precisions - bins * width
    amounts = [log_y]
    for power in powers:
        moved = gaps + (powers[0] - power) * log_y
        amounts += [moved, moved * moved]
    if block.freq is None:
        return totals_by(bins, None, *amounts)
    counts = block.freq[positive]
    return totals_by(bins, counts, *(counts * each for each in amounts))


def _merged(one: Floats, other: Floats) -> Floats:
    both = np.concatenate([one, other], axis=1)
    return totals_by(*both) if both.size else both
