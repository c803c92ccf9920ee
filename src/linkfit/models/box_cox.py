"""The result of `box_cox`."""

import textwrap
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from linkfit import diagnostics
from linkfit.fitting.estimate import Estimate

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False, eq=False)
class BoxCox:
    """The power of the response that best suits a linear model. A power of 0 is the logarithm.

    Attributes
    ----------
    power : float
        The most likely one from -5 to 5.
    lower, upper, level : float
        Its likelihood-ratio interval, and the coverage. An end that is beyond the powers searched is infinite.
    recommended : float
        The round power to use, which is 1 to leave the response as it is.
    verdict : str
        All this in words.
    step : str or None
        The code that fits the recommended power, where the fit is called `fit`.
    """

    power: float
    lower: float
    upper: float
    level: float
    recommended: float
    verdict: str
    step: str | None
    _estimate: Estimate

    def plot(self, *, labels: Mapping[str, str] | None = None, title: str | None = None, ax: object = None) -> "Figure":
        """Draw the log-likelihood of each power, with the interval and the recommended power.

        Parameters
        ----------
        labels, title, ax
            As for a fit's `plot`.
        """
        from linkfit.plots import kinds

        return kinds.plot(self._estimate, "box_cox", labels=labels, title=title, ax=ax, level=self.level)

    def __repr__(self) -> str:
        verdict = textwrap.fill(self.verdict, 88, break_on_hyphens=False)
        return f"{verdict}\nNext: {self.step}" if self.step else verdict


def box_cox(estimate: Estimate, level: float) -> BoxCox:
    """Find the best power, and put it in words."""
    best = diagnostics.box_cox.best_power(estimate, level)
    return BoxCox(best.power, best.lower, best.upper, level, best.recommended, best.verdict, best.step, estimate)
