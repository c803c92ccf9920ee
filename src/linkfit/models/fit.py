"""The fit of a linear or generalized linear model."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np
import pandas as pd

from linkfit.arrays import Floats
from linkfit.engine.rows import Block
from linkfit.errors import check_choice, listing
from linkfit.families import Family, Link, NegativeBinomial, Tweedie
from linkfit.inference import coefficients, per_row
from linkfit.inference.estimate import Estimate
from linkfit.inference.findings import findings
from linkfit.inference.predict import predict
from linkfit.report.numbers import number
from linkfit.report.summary import Summary, deviance_lines, linear_lines


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """A fitted model, as `glm` returns it. It never changes, and each result is the caller's own copy."""

    _estimate: Estimate

    @property
    def formula(self) -> str:
        """The formula, with its operators and any `.` expanded."""
        return str(self._estimate.design.encoder.formula)

    @property
    def terms(self) -> list[str]:
        """The names of the terms."""
        return list(self._estimate.design.encoder.formula.term_labels)

    @property
    def family(self) -> Family:
        """The family."""
        return self._estimate.glm.family

    @property
    def link(self) -> Link:
        """The link."""
        return self._estimate.glm.link

    @property
    def event(self) -> str | None:
        """What a binomial model gives the probability of."""
        return self._estimate.design.response.event

    @property
    def coef(self) -> "pd.Series[float]":
        """The coefficients: NaN if aliased, and infinite or NaN where separation leaves no finite estimate."""
        return self._by_coefficient(self._estimate.solution.estimates, "estimate")

    @property
    def se(self) -> "pd.Series[float]":
        """The standard errors."""
        return self._by_coefficient(self._estimate.std_errors, "std_error")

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
    def theta(self) -> float | None:
        """The shape of a negative binomial fit, which is infinite without overdispersion."""
        return self.family.theta if isinstance(self.family, NegativeBinomial) else None

    @property
    def theta_se(self) -> float | None:
        """The standard error of theta, if that was estimated."""
        return self._estimate.theta.std_error if self._estimate.theta else None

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
    def fitted(self) -> "pd.Series[float]":
        """The fitted mean of each row used."""
        return self._by_row(partial(per_row.fitted, self._estimate.glm, self._estimate.solution.coef), "fitted")

    @property
    def linear_predictor(self) -> "pd.Series[float]":
        """The fitted mean on the link scale, with the offset."""
        function = partial(per_row.predictor, self._estimate.glm, self._estimate.solution.coef)
        return self._by_row(function, "linear_predictor")

    @property
    def working_weights(self) -> "pd.Series[float]":
        """The weights of the last step of iteratively reweighted least squares."""
        function = partial(per_row.working_weights, self._estimate.glm, self._estimate.solution.coef)
        return self._by_row(function, "working_weight")

    def model_matrix(self) -> pd.DataFrame:
        """The model matrix of the rows used, with every column in full."""
        estimate = self._estimate
        values = estimate.design.rows.join(lambda block: estimate.design.basis.undo(block.x))
        columns = list(estimate.design.encoder.column_names)
        return pd.DataFrame(values.T, index=estimate.design.sample.table.labels, columns=columns, copy=False)

    def residuals(self, kind: str = "deviance") -> "pd.Series[float]":
        """The residuals of the rows used.

        Parameters
        ----------
        kind : {"deviance", "pearson", "response", "working"}
            The first two include the prior weights.
        """
        check_choice("kind of residual", kind, per_row.RESIDUALS)
        return self._by_row(partial(per_row.residuals, self._estimate.glm, self._estimate.solution.coef, kind), kind)

    def predict(
        self,
        new: object = None,
        scale: Literal["response", "link"] = "response",
        *,
        unseen: Literal["error", "missing"] = "error",
    ) -> "pd.Series[float]":
        """Predict the mean, with the transforms and levels that the fit learned.

        Parameters
        ----------
        new : table or path, optional
            The rows to predict. By default, the rows used in the fit.
        scale : {"response", "link"}
            Whether to give the mean or the linear predictor.
        unseen : {"error", "missing"}
            What to do with a level that the fit has not seen.

        Returns
        -------
        pandas.Series
            A value for each row of `new`, which is NaN where an input is missing.
        """
        check_choice("scale", scale, ("response", "link"))
        check_choice("value of unseen", unseen, ("error", "missing"))
        if new is None:
            return (self.fitted if scale == "response" else self.linear_predictor).rename("fit")
        prediction = predict(self._estimate, new, unseen)
        with np.errstate(all="ignore"):
            values = self.link.inverse(prediction.eta) if scale == "response" else prediction.eta
        return pd.Series(prediction.spread(values), index=prediction.table.source_labels.copy(), name="fit")

    def tidy(self, exponentiate: bool = False) -> pd.DataFrame:
        """A row for each coefficient, with `estimate`, `std_error`, `statistic` and `p_value`.

        Parameters
        ----------
        exponentiate : bool
            Give the estimates as ratios. Standard errors stay on the link scale.
        """
        table = coefficients.wald_table(self._estimate)
        with np.errstate(over="ignore"):
            return table.assign(estimate=np.exp(table["estimate"])) if exponentiate else table

    def glance(self) -> pd.DataFrame:
        """One row of measures for the whole model."""
        return pd.DataFrame([self._statistics()])

    def summary(self) -> Summary:
        """The coefficients, the measures of fit, and notes on whatever the checks found."""
        estimate = self._estimate
        sample = estimate.design.sample
        dropped = f" ({sample.dropped:,} left out for missing {listing(sample.incomplete)})" if sample.dropped else ""
        facts = {"Formula": estimate.design.request.formula.strip(), "Rows": f"{self.nobs:,}{dropped}"}
        for role in ("weights", "freq", "subset"):
            if (value := getattr(estimate.design.request, role)) is not None:
                facts[role.capitalize()] = value if isinstance(value, str) else "an array"
        if self.event:
            facts["Event"] = self.event
        statistic = "z" if math.isinf(estimate.df_dispersion) else "t"
        notes = [str(finding) for finding in findings(estimate)]
        return Summary(self._title(), facts, coefficients.wald_table(estimate), statistic, self._measures(), notes)

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    def _title(self) -> str:
        family = self.family
        power = f" (power {family.power:g})" if isinstance(family, Tweedie) else ""
        firth = ", Firth's penalty" if self._estimate.solution.slope.firth else ""
        return f"Generalized linear model: {family.name} family{power}, {self.link.name} link{firth}"

    def _measures(self) -> list[str]:
        how = "estimated" if self._estimate.family.dispersion is None else "fixed"
        lines = [f"Dispersion: {number(self.dispersion)} ({how})"]
        if self.theta is not None:
            detail = "fixed" if self.theta_se is None else f"standard error {number(self.theta_se, 3)}"
            lines = [f"Theta: {number(self.theta)} ({detail})"]
        return [*deviance_lines(self._statistics()), *lines]

    def _statistics(self) -> dict[str, float]:
        return coefficients.model_statistics(self._estimate) | ({} if self.theta is None else {"theta": self.theta})

    def _by_coefficient(self, values: Floats, name: str) -> "pd.Series[float]":
        return pd.Series(values.copy(), index=coefficients.coefficient_index(self._estimate), name=name, copy=False)

    def _by_row(self, function: Callable[[Block], Floats], name: str) -> "pd.Series[float]":
        labels = self._estimate.design.sample.table.labels
        return pd.Series(self._estimate.rows.join(function), index=labels, name=name, copy=False)


class LinearFit(Fit):
    """A least-squares fit, as `lm` returns it."""

    @property
    def r_squared(self) -> float:
        """The share of the null deviance that the model explains."""
        return coefficients.linear_statistics(self._estimate)["r_squared"]

    @property
    def adj_r_squared(self) -> float:
        """R-squared, adjusted for the degrees of freedom."""
        return coefficients.linear_statistics(self._estimate)["adj_r_squared"]

    @property
    def sigma(self) -> float:
        """The residual standard error."""
        return math.sqrt(self.dispersion)

    def _title(self) -> str:
        return "Linear model"

    def _measures(self) -> list[str]:
        return linear_lines(self._statistics())

    def _statistics(self) -> dict[str, float]:
        return coefficients.linear_statistics(self._estimate) | super()._statistics()
