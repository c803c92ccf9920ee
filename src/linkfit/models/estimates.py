"""What every likelihood fit has: its estimates, its measures of fit and its summary."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from linkfit.arrays import Floats
from linkfit.engine.rows import Block
from linkfit.errors import listing
from linkfit.inference import coefficients
from linkfit.inference.estimate import Estimate
from linkfit.inference.findings import dispersion_notes, findings
from linkfit.report.summary import Summary, deviance_lines


@dataclass(frozen=True, eq=False, repr=False)
class Estimates:
    """The members that need only the fit itself. A fit never changes, and each result is the caller's own copy."""

    _estimate: Estimate
    _steps: pd.DataFrame | None = None

    @property
    def formula(self) -> str:
        """The formula, with its operators and any `.` expanded."""
        return str(self._estimate.design.encoder.formula)

    @property
    def terms(self) -> list[str]:
        """The names of the terms."""
        return list(self._estimate.design.encoder.formula.term_labels)

    @property
    def vcov(self) -> pd.DataFrame:
        """The covariance of the coefficients."""
        index = coefficients.coefficient_index(self._estimate)
        return pd.DataFrame(coefficients.vcov(self._estimate), index=index, columns=index.copy())

    @property
    def deviance(self) -> float:
        """The residual deviance, which for a linear model is the residual sum of squares."""
        return self._estimate.solution.deviance

    @property
    def null_deviance(self) -> float:
        """The deviance with only the offset and, if the model has one, the intercept."""
        return self._estimate.null_deviance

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
    def dispersion(self) -> float:
        """The dispersion: known, or Pearson's chi-square over the residual degrees of freedom."""
        return self._estimate.dispersion

    @property
    def nobs(self) -> int:
        """The number of rows used, each counted as often as `freq` says."""
        return self._estimate.design.nobs

    @property
    def n_dropped(self) -> int:
        """The number of rows left out for a missing value."""
        return self._estimate.design.sample.dropped

    @property
    def n_iter(self) -> int:
        """The number of steps that the solver took."""
        return self._estimate.solution.steps

    @property
    def steps(self) -> pd.DataFrame | None:
        """If `step` chose this model, a row for each change that it made, with the criterion after it."""
        return None if self._steps is None else self._steps.copy()

    def model_matrix(self) -> pd.DataFrame:
        """The model matrix of the rows used, with every column in full."""
        estimate = self._estimate
        values = estimate.design.rows.join(lambda block: estimate.design.basis.undo(block.x))
        columns = list(estimate.design.encoder.column_names)
        return pd.DataFrame(values.T, index=estimate.design.sample.table.labels, columns=columns, copy=False)

    def glance(self) -> pd.DataFrame:
        """One row of measures for the whole model."""
        return pd.DataFrame([self._statistics()])

    def summary(self) -> Summary:
        """The coefficients, the measures of fit, and notes on whatever the checks found."""
        estimate = self._estimate
        statistic = "z" if math.isinf(estimate.df_dispersion) else "t"
        notes = [*map(str, findings(estimate)), *dispersion_notes(estimate)]
        if self._steps is not None:
            changes = listing(self._steps["change"][1:], 20) or "no change"
            criterion = str(self._steps.columns[-1]).upper()
            notes.append(f"Chosen stepwise by {criterion} ({changes}), so its p-values are too optimistic.")
        table = coefficients.wald_table(estimate).set_axis(coefficients.flat_names(estimate))
        return Summary(self._title(), self._facts(), table, statistic, self._measures(), notes)

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    def _title(self) -> str:
        raise NotImplementedError

    def _facts(self) -> dict[str, str]:
        design, sandwich = self._estimate.design, self._estimate.model.sandwich
        sample, request = design.sample, design.request
        dropped = f" ({sample.dropped:,} left out for missing {listing(sample.incomplete)})" if sample.dropped else ""
        facts = {"Formula": request.formula.strip(), "Rows": f"{self.nobs:,}{dropped}"}
        for role in ("weights", "freq", "subset"):
            if (value := getattr(request, role)) is not None:
                facts[role.capitalize()] = _spelled(value)
        if design.response.event:
            facts["Event"] = design.response.event
        if sandwich:
            clustered = "" if sandwich.cluster is None else f", clustered by {_spelled(sandwich.cluster)}"
            facts["Errors"] = f"robust ({sandwich.kind}){clustered}"
        return facts

    def _measures(self) -> list[str]:
        return deviance_lines(self._statistics())

    def _statistics(self) -> dict[str, float]:
        return coefficients.model_statistics(self._estimate)

    def _by_row(self, function: Callable[[Block], Floats], name: str) -> "pd.Series[float]":
        labels = self._estimate.design.sample.table.labels
        return pd.Series(self._estimate.rows.join(function), index=labels, name=name, copy=False)


def _spelled(argument: Any) -> str:
    return argument if isinstance(argument, str) else "an array"
