"""Models in parts: with zero inflation, a hurdle or a model for the dispersion, and the beta families."""

import math
from collections.abc import Callable, Iterator, Mapping
from operator import attrgetter, itemgetter
from typing import Any, Literal, cast

import numpy as np
import pandas as pd

from linkfit import diagnostics
from linkfit.arrays import Floats
from linkfit.errors import LinkfitError, check_choice
from linkfit.families import Link
from linkfit.fitting.choice import with_family
from linkfit.fitting.estimate import Estimate
from linkfit.fitting.predict import Prediction
from linkfit.fitting.spec import ModelSpec
from linkfit.formula.encoder import INTERCEPT
from linkfit.formula.terms import MEAN, part_name
from linkfit.inference import coefficients, tidy
from linkfit.likelihoods.parts.families import PartFamily
from linkfit.likelihoods.parts.likelihood import Parts
from linkfit.matrices.request import Request
from linkfit.models import report
from linkfit.models.base import Unseen
from linkfit.models.likelihood import LikelihoodFit
from linkfit.models.report import Piece
from linkfit.models.update import GLM_ARGUMENTS, revised
from linkfit.prediction import parts
from linkfit.prediction.frames import PredictionFrames, beside
from linkfit.render.numbers import number
from linkfit.render.summary import likelihood_lines


class PartsFit(LikelihoodFit):
    """A model with a part for its zeros or its dispersion, or of a beta family, as `glm` returns it.

    `coef`, `se`, `tidy`, `confint` and `vcov` are the mean's, and `part` gives the others. In terms, scopes and
    hypotheses, those of another part are written inside its name, as in ``zero(age)`` or ``dispersion(g[b])``.
    """

    _kind = "parts"

    @property
    def _likelihood(self) -> Parts:
        return cast(Parts, self._estimate.likelihood)

    @property
    def family(self) -> PartFamily:
        """The family, which has a `name`."""
        return self._likelihood.family

    @property
    def link(self) -> Link:
        """The link of the mean's part."""
        return self._likelihood.link

    @property
    def parts(self) -> list[str]:
        """The parts that it has: "mean", and any of "zero" and "dispersion"."""
        return [part_name(each.part) for each in self._likelihood.predictors]

    @property
    def coef(self) -> "pd.Series[float]":
        """The mean's coefficients: NaN if aliased, and infinite or NaN where there is no finite estimate."""
        return self._by_coefficient(self._estimate.solution.estimates, "estimate")

    @property
    def se(self) -> "pd.Series[float]":
        """Their standard errors, from the observed information of all parts together."""
        return self._by_coefficient(self._estimate.std_errors, "std_error")

    @property
    def theta(self) -> float | None:
        """The theta of a negative binomial fit, if it is the same in every row."""
        return self._likelihood.theta or self._shape("theta")[0]

    @property
    def theta_se(self) -> float | None:
        """The standard error of that, if it was estimated."""
        return self._shape("theta")[1]

    @property
    def precision(self) -> float | None:
        """The precision of a beta or beta-binomial fit, if it is the same in every row."""
        return self._shape("precision")[0]

    @property
    def dispersion(self) -> float:
        """The dispersion of a Gaussian or gamma fit, which is NaN if it differs between rows. Other families have 1."""
        found = self._shape("dispersion")[0]
        return 1.0 if self.family.shape != "dispersion" else math.nan if found is None else found

    def _shape(self, name: str) -> tuple[float | None, float | None]:
        """The family's shape and its standard error, if it has that name and is one number."""
        estimate = self._estimate
        if self.family.shape != name or "dispersion" not in self.parts:
            return None, None
        places = self._places("dispersion")
        if not places:  # "~ 0" holds its log at 0.
            return 1.0, None
        if len(places) != 1 or estimate.design.encoder.formula.intercepts.get("dispersion") is False:
            return None, None
        with np.errstate(over="ignore"):
            value = float(np.exp(estimate.solution.estimates[places[0]]))
        return value, value * float(estimate.std_errors[places[0]])

    def _places(self, part: str) -> list[int]:
        return self._estimate.index.places_of(self.parts.index(part))

    def part(
        self,
        name: Literal["mean", "zero", "dispersion"],
        exponentiate: bool = False,
        interval: Literal["profile", "wald"] | None = None,
        test: Literal["wald", "lrt"] | None = None,
        level: float = 0.95,
    ) -> pd.DataFrame:
        """The `tidy` of one part.

        Parameters
        ----------
        name : {"mean", "zero", "dispersion"}
            The zero part gives the log odds of a zero, or under inflation of an excess zero. The dispersion part
            gives the log of theta, of the precision, or of the dispersion.
        exponentiate, interval, test, level
            As for `tidy`.
        """
        check_choice("part of this model", name, self.parts)
        encoder = self._estimate.design.encoder
        part = self._likelihood.predictors[self.parts.index(name)].part
        names = encoder.part(part).column_names if part in encoder.formula.intercepts else (INTERCEPT,)
        table = tidy.tidy(self._estimate, exponentiate, interval, test, level, self._places(name))
        return table.iloc[self._places(name)].set_axis(pd.Index(names, dtype="str"))

    @property
    def fitted(self) -> "pd.Series[float]":
        """The overall mean of each row used."""
        return self._of_own_rows("fitted", attrgetter("mean"))

    @property
    def linear_predictor(self) -> "pd.Series[float]":
        """The linear predictor of the mean's part, with the offset."""
        return self._of_own_rows("linear_predictor", attrgetter("eta"))

    def _of_own_rows(self, name: str, values: Callable[[Prediction], Floats]) -> "pd.Series[float]":
        frames = PredictionFrames(self._estimate, lambda prediction, _: {name: values(prediction)}, itemgetter(name))
        return cast("pd.Series[float]", frames.run(None))

    def predict(
        self,
        new: object = None,
        scale: Literal["response", "conditional", "link", "zero", "dispersion"] = "response",
        interval: Literal["confidence", "prediction"] | None = None,
        level: float = 0.95,
        *,
        unseen: Unseen = "error",
        weights: object = None,
    ) -> "pd.Series[float] | pd.DataFrame":
        """Predict the overall mean, or what one part gives.

        Parameters
        ----------
        new : table or path, optional
            The rows to predict. By default, the rows used in the fit.
        scale : {"response", "conditional", "link", "zero", "dispersion"}
            The overall mean; the mean of the responses that the zero part does not give; the linear predictor of the
            mean's part; the chance that the zero part gives a zero; or theta, the precision or the dispersion.
        interval : {"confidence", "prediction"}, optional
            Add an interval for that, or for a new response.
        level : float
            The interval's coverage.
        unseen : {"error", "missing", "reference"}
            Whether a level that the fit has not seen is an error, gives NaN, or counts as the reference level.
        weights : str, number or array, optional
            The trials or the precision of the responses that a prediction interval is for. By default they are read
            from the column that the fit used, and are 1 if it used none.

        Returns
        -------
        pandas.Series or pandas.DataFrame
            A row for each row of `new`. With an interval, the columns are `fit`, `std_error`, `lower` and `upper`.
        """
        check_choice("scale", scale, ["response", "conditional", "link", *self.parts[1:]])
        if interval is not None:
            check_choice("kind of interval", interval, ("confidence", "prediction"))
        if interval == "prediction" and scale != "response":
            raise LinkfitError("A prediction interval is for the response. Use scale='response'.")
        estimate = self._estimate
        coverage = level if interval else None

        def columns(prediction: Prediction, sizes: Floats) -> Mapping[str, Floats]:
            with np.errstate(all="ignore"):
                if interval == "prediction":
                    return parts.of_response(estimate, prediction, sizes, level)
                if scale in ("response", "conditional"):
                    return parts.of_mean(estimate, prediction, coverage, conditional=scale == "conditional")
                return parts.of_part(estimate, prediction, MEAN if scale == "link" else scale, coverage)

        finish = (lambda frame: frame) if interval else itemgetter("fit")
        weighted = interval == "prediction" and self._likelihood.row_terms.sized
        frames = PredictionFrames(estimate, columns, finish, variance=interval is not None, weighted=weighted)
        return cast("pd.Series[float] | pd.DataFrame", frames.run(new, unseen, weights))

    def residuals(
        self, kind: Literal["quantile", "pearson", "response"] = "quantile", *, seed: int = 0
    ) -> "pd.Series[float]":
        """The residuals of the rows used.

        Parameters
        ----------
        kind : {"quantile", "pearson", "response"}
            Quantile residuals are standard normal under the model, and reach no further than ±7.9. The others are the
            response less its overall mean, with or without division by its standard deviation.
        seed : int
            Fixes the random part of quantile residuals.
        """
        return cast("pd.Series[float]", diagnostics.quantiles.part_residuals(self._estimate, kind, seed))

    def augment(self) -> pd.DataFrame:
        """The rows used, with the columns that the model reads, `fitted`, what each part gives, and residuals."""
        data = self._estimate.data.sample.table.to_frame()
        others = [cast("pd.Series[float]", self.predict(scale=cast(Any, name))).rename(name) for name in self.parts[1:]]
        return beside(data, [self.fitted, *others, self.residuals("response").rename("residual"), self.residuals()])

    def _facts(self) -> dict[str, str]:
        formula = self._estimate.design.encoder.formula
        facts = super()._facts()
        del facts["Formula"]
        own = {name.capitalize(): f"~ {formula.part(name).right}" for name, _ in formula.parts[1:]}
        return {"Formula": str(formula.part(MEAN)), **own, **facts}

    def _measures(self) -> list[str]:
        lines = likelihood_lines(self._statistics())
        value, error = self._shape(str(self.family.shape))
        value = self._likelihood.theta or value
        if value is None:
            return lines
        shape = f"{str(self.family.shape).capitalize()}: {number(value)}"
        if error is None:
            return [*lines, f"{shape} (fixed)"]
        return [*lines, f"{shape} (standard error {number(error, 3)})" if math.isfinite(error) else shape]

    def _statistics(self) -> dict[str, float]:
        shapes = {"theta": self.theta, "precision": self.precision}
        found = coefficients.model_statistics(self._estimate) | {"dispersion": self.dispersion}
        return found | {name: value for name, value in shapes.items() if value is not None}

    def _revised(self, formula: str | None, changes: Mapping[str, Any]) -> tuple[Request, ModelSpec]:
        request = revised(self._estimate, formula, changes, GLM_ARGUMENTS)
        return with_family(request, self._estimate.spec, changes)

    def _refit(self, estimate: Estimate) -> LikelihoodFit:
        from linkfit.models.glm import fit_of  # Here, as `update` can turn either kind of fit into the other.

        return fit_of(estimate)

    def _report_pieces(self) -> Iterator[Piece]:
        yield from super()._report_pieces()
        yield from report.of_parts(self)
