"""The fit of a multinomial logistic model."""

from functools import partial
from typing import Literal, cast

import numpy as np
import pandas as pd

from linkfit.arrays import Floats
from linkfit.diagnostics.check import check
from linkfit.diagnostics.finding import Findings
from linkfit.errors import check_choice
from linkfit.fitting.per_row import nominal_residuals
from linkfit.fitting.predict import Prediction
from linkfit.models.choice import Choice
from linkfit.models.diagnosis import beside
from linkfit.models.plotting import Plotting
from linkfit.models.reporting import Reporting
from linkfit.prediction.frames import Forecast


class MultinomialFit(Choice, Plotting, Reporting):
    """A fitted multinomial logistic model, as `multinom` returns it.

    Results with a row for each coefficient are indexed by outcome and term. In a hypothesis, write ``High:age``
    for the coefficient of `age` in the outcome `High`.
    """

    @property
    def outcomes(self) -> list[str]:
        """The outcomes, the baseline first."""
        return list(self._estimate.design.response.levels)

    @property
    def baseline(self) -> str:
        """The outcome with which the others are compared."""
        return self.outcomes[0]

    @property
    def coef(self) -> pd.DataFrame:
        """The log odds ratios against the baseline, a column for each other outcome."""
        return self._by_outcome(self._estimate.solution.estimates)

    @property
    def se(self) -> pd.DataFrame:
        """The standard errors, laid out as `coef`."""
        return self._by_outcome(self._estimate.std_errors)

    @property
    def fitted(self) -> pd.DataFrame:
        """The probability of each outcome in each row used."""
        return cast(pd.DataFrame, self.predict())

    @property
    def linear_predictor(self) -> pd.DataFrame:
        """The log odds of each other outcome against the baseline in each row used."""
        return cast(pd.DataFrame, self.predict(scale="link"))

    def residuals(
        self, kind: Literal["deviance", "response", "pearson"] = "deviance"
    ) -> "pd.Series[float] | pd.DataFrame":
        """The residuals of the rows used.

        Parameters
        ----------
        kind : {"deviance", "response", "pearson"}
            The root of each row's share of the deviance, or a column for each outcome.
        """
        check_choice("kind of residual", kind, ("deviance", "response", "pearson"))
        estimate = self._estimate
        function = partial(nominal_residuals, estimate.solution.coef, kind)
        return cast(pd.DataFrame, estimate.by_row(function, kind if kind == "deviance" else self.outcomes))

    def predict(
        self,
        new: object = None,
        scale: Literal["response", "link", "class"] = "response",
        *,
        unseen: Literal["error", "missing"] = "error",
    ) -> "pd.DataFrame | pd.Series[str]":
        """Predict each outcome's probability, or the likeliest outcome.

        Parameters
        ----------
        new : table or path, optional
            The rows to predict. By default, the rows used in the fit.
        scale : {"response", "link", "class"}
            A column of probabilities for each outcome, the log odds against the baseline, or the likeliest outcome.
        unseen : {"error", "missing"}
            What to do with a level that the fit has not seen.
        """
        check_choice("scale", scale, ("response", "link", "class"))
        names = self.outcomes[scale == "link" :]

        def columns(prediction: Prediction, _: Floats) -> dict[str, Floats]:
            return dict(zip(names, prediction.eta if scale == "link" else prediction.mean, strict=True))

        forecast = Forecast(self._estimate, columns, _likeliest if scale == "class" else lambda frame: frame)
        return cast(pd.DataFrame, forecast.run(new, unseen))

    def augment(self) -> pd.DataFrame:
        """The rows used, with each ``fitted[outcome]``, the likeliest `class` and the deviance `residual`."""
        data, shares = self._estimate.design.sample.table.to_frame(), self.fitted
        fitted = shares.rename(columns="fitted[{}]".format)
        residual = cast("pd.Series[float]", self.residuals()).rename("residual")
        return beside(data, [fitted, _likeliest(shares), residual])

    def check(self) -> Findings:
        """Look for separation, aliasing and collinearity.

        Returns
        -------
        Findings
            Each fault in a plain sentence with a next step. It is empty, and false, if there is none.
        """
        return self._estimate.remembered("check", lambda: check(self._estimate))

    def _by_outcome(self, values: Floats) -> pd.DataFrame:
        return pd.DataFrame(values.T, index=list(self._estimate.design.encoder.column_names), columns=self.outcomes[1:])

    def _own_arguments(self) -> tuple[str, ...]:
        return ("baseline",)

    def _title(self) -> str:
        return f"Multinomial logistic model: log odds of each outcome against {self.baseline}"


def _likeliest(shares: pd.DataFrame) -> "pd.Series[str]":
    codes = np.where(shares.isna().any(axis=1), -1, shares.to_numpy().argmax(axis=1))
    return pd.Series(pd.Categorical.from_codes(codes, shares.columns), index=shares.index, name="class")
