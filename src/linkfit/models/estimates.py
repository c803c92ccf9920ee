"""What every likelihood fit has: its measures of fit and its summary."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from linkfit.errors import listing
from linkfit.inference import coefficients, findings
from linkfit.inference.trace import trace
from linkfit.models.base import Fitted
from linkfit.render.summary import Summary, deviance_lines


@dataclass(frozen=True, eq=False, repr=False)
class Estimates(Fitted):
    """The members of a fit by maximum likelihood that need only the fit itself."""

    _steps: pd.DataFrame | None = None

    @property
    def df_residual(self) -> int:
        """The residual degrees of freedom."""
        return self._estimate.df_residual

    @property
    def df_null(self) -> int:
        """The residual degrees of freedom of the null model."""
        return self._estimate.df_null

    @property
    def loglik(self) -> float:
        """The log-likelihood, which is NaN for the quasi and Tweedie families."""
        return self._estimate.loglik

    @property
    def aic(self) -> float:
        """Akaike's information criterion, as R's `AIC` gives it."""
        return self._estimate.criterion(2)

    @property
    def bic(self) -> float:
        """The Bayesian information criterion."""
        return self._estimate.criterion(math.log(self.nobs))

    @property
    def n_iter(self) -> int:
        """The number of steps that the solver took."""
        return self._estimate.solution.steps

    @property
    def steps(self) -> pd.DataFrame | None:
        """If `step` chose this model, a row for each change that it made, with the criterion after it."""
        return None if self._steps is None else self._steps.copy()

    def trace(self) -> pd.DataFrame:
        """The iterations of the fit by Fisher scoring, which is iteratively reweighted least squares.

        They are worked out again without the shortcuts that large fits take, so they may differ in number from
        `n_iter`. An estimated theta is held.

        Returns
        -------
        pandas.DataFrame
            A row for the start and for each iteration, with the `deviance` and the coefficients.
        """
        return trace(self._estimate)

    def summary(self) -> Summary:
        """The coefficients, the measures of fit, and notes on whatever the checks found."""
        estimate = self._estimate
        statistic = "z" if np.isinf(estimate.df_coefficients).all() else "t"
        notes = findings.notes(estimate)
        if self._steps is not None:
            changes = listing(self._steps["change"][1:], 20) or "no change"
            criterion = str(self._steps.columns[-1]).upper()
            notes.append(f"Chosen stepwise by {criterion} ({changes}), so its p-values are too optimistic.")
        table = coefficients.wald_table(estimate).set_axis(coefficients.flat_names(estimate))
        return Summary(self._title(), self._facts(), table, statistic, self._measures(), notes)

    def _measures(self) -> list[str]:
        return deviance_lines(self._statistics())

    def _statistics(self) -> dict[str, float]:
        return coefficients.model_statistics(self._estimate)
