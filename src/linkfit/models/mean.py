"""What a fit has if it has one linear predictor, and if that gives one mean for each row."""

from collections.abc import Mapping
from functools import partial
from operator import itemgetter
from typing import Literal

import pandas as pd

from linkfit.arrays import Floats
from linkfit.errors import LinkfitError, check_choice
from linkfit.families import Family, Link
from linkfit.fitting import per_row
from linkfit.fitting.predict import Prediction
from linkfit.models.base import Fitted, Unseen
from linkfit.prediction import bands
from linkfit.prediction.frames import PredictionFrames, beside


class SinglePredictor(Fitted):
    """The coefficients of a fit with one linear predictor."""

    @property
    def coef(self) -> "pd.Series[float]":
        """The coefficients: NaN if aliased, and infinite or NaN where separation leaves no finite estimate."""
        return self._by_coefficient(self._estimate.solution.estimates, "estimate")

    @property
    def se(self) -> "pd.Series[float]":
        """The standard errors."""
        return self._by_coefficient(self._estimate.std_errors, "std_error")


class SingleMean(SinglePredictor):
    """The predictions of such a fit, if it has one mean for each row."""

    @property
    def family(self) -> Family:
        """The family."""
        return self._estimate.family

    @property
    def link(self) -> Link:
        """The link."""
        return self._estimate.likelihood.link

    @property
    def event(self) -> str | None:
        """What a binomial model gives the probability of."""
        return self._estimate.design.response.event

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
        scale: Literal["response", "link", "odds"] = "response",
        interval: Literal["confidence", "prediction"] | None = None,
        level: float = 0.95,
        *,
        unseen: Unseen = "error",
        weights: object = None,
    ) -> "pd.Series[float] | pd.DataFrame":
        """Predict the mean, with the transforms and levels that the fit learned.

        Parameters
        ----------
        new : table or path, optional
            The rows to predict. By default, the rows used in the fit.
        scale : {"response", "link", "odds"}
            Whether to give the mean, the linear predictor, or a binomial model's odds.
        interval : {"confidence", "prediction"}, optional
            Add an interval for the mean, or for a new response.
        level : float
            The interval's coverage.
        unseen : {"error", "missing", "reference"}
            Whether a level that the fit has not seen is an error, gives NaN, or counts as the reference level.
        weights : str, number or array, optional
            The prior weights or trials of the responses that a prediction interval is for. By default they are
            read from the column that the fit used, and are 1 if it used none.

        Returns
        -------
        pandas.Series or pandas.DataFrame
            A row for each row of `new`, with NaN where an input is missing. With an interval, the columns are
            `fit`, `std_error`, `lower` and `upper`. For rows that are not in memory, the result is lazy.
        """
        binomial = self.family.response == "proportion"
        check_choice("scale", scale, ("response", "link", "odds") if binomial else ("response", "link"))
        if interval is not None:
            check_choice("kind of interval", interval, ("confidence", "prediction"))
        if interval == "prediction" and scale != "response":
            raise LinkfitError("A prediction interval is for the response. Use scale='response'.")
        if interval is not None:
            self._require_intervals()
        estimate = self._estimate

        def columns(prediction: Prediction, prior: Floats) -> Mapping[str, Floats]:
            if scale == "odds":
                return bands.odds(estimate, prediction, level if interval else None)
            if interval == "confidence":
                return bands.confidence_band(estimate, prediction, scale, level)
            if interval == "prediction":
                return bands.prediction_band(estimate, prediction, prior, level)
            return {"fit": prediction.mean if scale == "response" else prediction.eta}

        finish = (lambda frame: frame) if interval else itemgetter("fit")
        frames = PredictionFrames(
            estimate, columns, finish, variance=interval is not None, weighted=interval == "prediction"
        )
        result: pd.Series[float] | pd.DataFrame = frames.run(new, unseen, weights)
        return result

    def _require_intervals(self) -> None:
        """Refuse intervals, if this fit has none."""
        if self._estimate.solution.on_boundary:
            raise LinkfitError(
                "The maximum is on the boundary of the valid range, where intervals for predictions do not hold. "
                "Leave out interval=, or fit with the family's default link."
            )


class ShrunkenMean(SingleMean):
    """A fit with one linear predictor whose slopes are biased on purpose."""

    def augment(self) -> pd.DataFrame:
        """The rows used, with the columns that the model reads, `fitted`, and the response less that as `residual`."""
        data = self._estimate.data.sample.table.to_frame()
        return beside(data, [self.fitted, self.residuals("response").rename("residual")])

    def _require_intervals(self) -> None:
        raise LinkfitError("Shrunken predictions are biased, so they have no valid interval. Leave out interval=.")
