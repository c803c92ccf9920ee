"""How well predictions put rows in order: the Lorenz curve, or for events and others the ROC curve."""

from typing import NamedTuple

import numpy as np

from linkfit.arrays import Floats
from linkfit.prediction.observed import Outcomes
from linkfit.prediction.tally import Tally


class Ranking(NamedTuple):
    """From the highest prediction down, the share of the responses that is `found` in a share that is `passed`.

    What is passed is exposure, or for a binary response the non-events.
    """

    passed: Floats
    found: Floats

    @classmethod
    def of(cls, tally: Tally) -> "Ranking":
        """From a sum of `by_rate` or of `by_chance`. It is NaN if any prediction is."""
        keys, sums = tally.totals
        reached = np.cumsum(np.pad(sums[:, ::-1], ((0, 0), (1, 0))), axis=1)
        with np.errstate(all="ignore"):
            return cls(*(reached / (np.nan if np.isnan(keys[-1]) else reached[:, -1:])))

    @property
    def area(self) -> float:
        """The area under the curve, in which a tie counts as a half."""
        return float(np.trapezoid(self.found, self.passed))

    @property
    def gini(self) -> float:
        """Twice the area between the curve and the diagonal."""
        return 2 * self.area - 1

    @property
    def ks(self) -> float:
        """Kolmogorov and Smirnov's distance of the curve from the diagonal."""
        return float(np.abs(self.found - self.passed).max())


def by_rate(rows: Outcomes) -> Tally:
    """The exposure and the responses at each predicted rate."""
    return Tally.ranked(rows.rate, np.array([rows.exposure, _actual(rows)]))


def by_chance(rows: Outcomes) -> Tally:
    """The non-events and the events at each predicted probability."""
    events = _actual(rows)
    return Tally.ranked(rows.prediction.mean, np.array([rows.weights - events, events]))


def _actual(rows: Outcomes) -> Floats:
    return np.where(rows.weights > 0, rows.weights * rows.y, 0.0)
