"""What the fits of a response in categories share."""

from functools import partial
from typing import Any, Literal, cast

import numpy as np
import pandas as pd

from linkfit.arrays import Floats
from linkfit.errors import LinkfitError, check_choice
from linkfit.fitting.per_row import outcome_residuals
from linkfit.fitting.predict import Prediction
from linkfit.models.base import Fitted, Unseen
from linkfit.models.likelihood import LikelihoodFit
from linkfit.prediction.bands import outcome_bands
from linkfit.prediction.frames import PredictionFrames, beside


class ByOutcome(Fitted):
    """The predictions and residuals of a fit that gives each of several outcomes a probability."""

    @property
    def outcomes(self) -> list[str]:
        """The outcomes, in the model's order."""
        return list(self._estimate.likelihood.outcomes)

    @property
    def fitted(self) -> pd.DataFrame:
        """The probability of each outcome in each row used."""
        return cast(pd.DataFrame, self.predict())

    @property
    def linear_predictor(self) -> "pd.DataFrame | pd.Series[float]":
        """What `predict` gives on the link scale for the rows used."""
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
        function = partial(outcome_residuals, estimate.likelihood, estimate.solution, kind)
        return cast(pd.DataFrame, estimate.by_row(function, kind if kind == "deviance" else self.outcomes))

    def predict(
        self,
        new: object = None,
        scale: Literal["response", "link", "class"] = "response",
        interval: Literal["confidence"] | None = None,
        level: float = 0.95,
        *,
        unseen: Unseen = "error",
    ) -> "pd.DataFrame | pd.Series[Any]":
        """Predict each outcome's probability, or the likeliest outcome.

        Parameters
        ----------
        new : table or path, optional
            The rows to predict. By default, the rows used in the fit.
        scale : {"response", "link", "class"}
            A column of probabilities for each outcome, the linear predictor, or the likeliest outcome. A multinomial
            model's linear predictors are the log odds of each other outcome against the baseline.
        interval : {"confidence"}, optional
            Give each probability with its error and its Wald interval, which is worked out on the log odds.
        level : float
            The interval's coverage.
        unseen : {"error", "missing", "reference"}
            Whether a level that the fit has not seen is an error, gives NaN, or counts as the reference level.

        Returns
        -------
        pandas.DataFrame or pandas.Series
            A row for each row of `new`. With an interval, each outcome has the columns ``fit[outcome]``,
            ``std_error[outcome]``, ``lower[outcome]`` and ``upper[outcome]``.
        """
        check_choice("scale", scale, ("response", "link", "class"))
        if interval is not None:
            check_choice("kind of interval", interval, ("confidence",))
            if self._estimate.shrunk:
                raise LinkfitError("Shrunken predictions are biased, so they have no valid interval. Leave it out.")
            if scale != "response":
                raise LinkfitError("The intervals are for the probabilities. Use scale='response'.")
        outcomes, predictors = self.outcomes, self._estimate.likelihood.predictor_names

        def columns(prediction: Prediction, _: Floats) -> dict[str, Floats]:
            if interval:
                bands = outcome_bands(prediction, level)
                return {f"{key}[{name}]": band[at] for at, name in enumerate(outcomes) for key, band in bands.items()}
            if scale == "link":
                return dict(zip(predictors or ["fit"], np.atleast_2d(prediction.eta), strict=True))
            return dict(zip(outcomes, prediction.mean, strict=True))

        def finish(frame: pd.DataFrame) -> "pd.DataFrame | pd.Series[Any]":
            if scale == "class":
                return _likeliest(frame)
            return frame["fit"] if scale == "link" and not predictors else frame

        frames = PredictionFrames(self._estimate, columns, finish, variance=interval is not None)
        return cast(pd.DataFrame, frames.run(new, unseen))

    def augment(self) -> pd.DataFrame:
        """The rows used, with each ``fitted[outcome]``, the likeliest `class` and the deviance `residual`."""
        data = self._estimate.data.sample.table.to_frame()
        shares = self.fitted
        fitted = shares.rename(columns="fitted[{}]".format)
        residual = cast("pd.Series[float]", self.residuals()).rename("residual")
        return beside(data, [fitted, _likeliest(shares), residual])


class CategoricalFit(ByOutcome, LikelihoodFit):
    """A fit of such a model by maximum likelihood."""


def _likeliest(shares: pd.DataFrame) -> "pd.Series[str]":
    codes = np.where(shares.isna().any(axis=1), -1, shares.to_numpy().argmax(axis=1))
    return pd.Series(pd.Categorical.from_codes(codes, shares.columns), index=shares.index, name="class")
