"""Linear and generalized linear models with penalized smooths."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal, NoReturn, Self

import numpy as np
import pandas as pd

from linkfit import diagnostics
from linkfit.errors import LinkfitError
from linkfit.fitting.estimate import Estimate
from linkfit.fitting.smooth import SmoothEstimate
from linkfit.fitting.spec import ModelSpec
from linkfit.inference import coefficients
from linkfit.inference.smooths import smooth_table
from linkfit.matrices.request import Request
from linkfit.models import report
from linkfit.models.base import Seed
from linkfit.models.likelihood import LikelihoodFit
from linkfit.models.mean import SingleMean
from linkfit.models.update import revised_glm
from linkfit.render.numbers import number
from linkfit.render.summary import Summary
from linkfit.saving.vectors import floats

if TYPE_CHECKING:
    from linkfit.diagnostics.finding import Findings


@dataclass(frozen=True, eq=False, repr=False)
class SmoothFit(LikelihoodFit, SingleMean):
    """A fit with penalized smooths, as `lm` and `glm` return it for a formula with `s` or `te`.

    Errors and intervals use the Bayesian covariance, and degrees of freedom are effective ones.
    """

    _kind = "smooth"
    _estimate: SmoothEstimate

    @property
    def smooths(self) -> pd.DataFrame:
        """A row for each curve: its effective degrees of freedom `edf`, and a test that it is flat."""
        return self._estimate.remembered("smooths", lambda: smooth_table(self._estimate)).copy()

    @property
    def sigma(self) -> float:
        """The root of the dispersion, which in a linear model is the residual standard error."""
        return math.sqrt(self.dispersion)

    @property
    def theta(self) -> float | None:
        """A negative binomial's theta."""
        return getattr(self.family, "theta", None)

    @property
    def power(self) -> float | None:
        """A Tweedie's power."""
        return getattr(self.family, "power", None)

    def check(self) -> "Findings":
        """Look for a smooth whose `k` is too small, and for counts that vary more than the family allows.

        Returns
        -------
        Findings
            Each fault in a plain sentence, with the code that mends it. It is empty, and false, if there is none.
        """
        return self._estimate.remembered("check", lambda: diagnostics.smooths.check(self._estimate))

    def bootstrap(
        self,
        statistic: Callable[[Self], object] | None = None,
        n: int = 2000,
        cluster: object = None,
        kind: Literal["rows", "parametric"] = "parametric",
        seed: Seed = None,
        *,
        level: float = 0.95,
    ) -> pd.DataFrame:
        """Standard errors and intervals from fits to new responses, each of which chooses its own smoothness.

        Parameters
        ----------
        statistic, n, seed, level
            As for any fit. The default statistic is the coefficients outside the smooths.
        cluster, kind
            Only responses are drawn, as the copies in a draw of rows would make the curves too rough.
        """
        if kind == "rows" or cluster is not None:
            raise LinkfitError("Copies of a row would make the curves too rough. Use kind='parametric'.")
        plain = self._plain_columns
        return super().bootstrap(statistic or (lambda fit: fit.coef.iloc[plain]), n, None, kind, seed, level=level)

    def step(self, *arguments: Any, **options: Any) -> Any:
        """Choose the terms as for any fit, with the smoothness chosen again for each candidate."""
        chosen = super().step(*arguments, **options)
        return replace(self._refit(chosen._estimate), _steps=chosen._steps, _choices=chosen._choices)

    def with_dispersion(self) -> Self:
        """The fit of the quasi family, under which the curves are smoother if the counts vary more."""
        if self.family.name not in ("binomial", "poisson"):
            raise LinkfitError("Only a binomial or Poisson fit has a dispersion to set free.")
        quasi: Self = self.update(family=f"quasi{self.family.name}", link=self.link)
        return quasi

    def robust(self, kind: object = None, *, cluster: object = None, strata: object = None) -> NoReturn:
        """Refused, as the smoothness was chosen under the family's own variance."""
        raise LinkfitError("Smooths have no robust errors. Use ns(x, df = 4), or a quasi family.")

    def trace(self) -> NoReturn:
        """Refused, as the penalties change during the search."""
        raise LinkfitError("A fit with smooths has no single search to trace.")

    @property
    def _plain_columns(self) -> list[int]:
        return list(np.delete(np.arange(self._estimate.design.encoder.width), self._estimate.curve_columns))

    def summary(self) -> Summary:
        """The coefficients outside the smooths, and a line for each curve."""
        summary = super().summary()
        known = math.isinf(self._estimate.df_dispersion) and not self._estimate.mixed
        names = ["edf", "Chi-square" if known else "F", "p-value"]
        shown = summary.coefficients.iloc[self._plain_columns]
        table = self.smooths.set_axis(names, axis=1).rename_axis(None)
        return replace(summary, coefficients=shown, sections={"Smooths, chosen by REML": [table]})

    def _title(self) -> str:
        if self._estimate.linear:
            return "Additive model"
        return f"Generalized additive model: {self.family.name} family, {self.link.name} link"

    def _measures(self) -> list[str]:
        explained = f"{100 * (1 - self.deviance / self.null_deviance):.1f}% of the null deviance explained"
        known = self._estimate.likelihood.dispersion is not None
        spread = f"Residual standard error: {number(self.sigma, 4)}" if self._estimate.linear else None
        lines = [
            f"Deviance: {number(self.deviance, 6)} on {self.df_residual:,.1f} degrees of freedom, {explained}",
            spread or (None if known else f"Dispersion: {number(self.dispersion, 4)}"),
            None if self.theta is None else f"Theta: {number(self.theta)}",
            None if self.power is None else f"Power: {number(self.power)}",
            None if math.isnan(self.aic) else f"AIC: {self.aic:.2f}",
        ]
        return [line for line in lines if line]

    def _statistics(self) -> dict[str, float]:
        return coefficients.model_statistics(self._estimate) | {"edf": self._estimate.solution.rank}

    def _report_pieces(self) -> Iterator[report.Piece]:
        yield from super()._report_pieces()
        yield from report.of_parts(self)

    def _revised(self, formula: str | None, changes: Mapping[str, Any]) -> tuple[Request, ModelSpec]:
        return revised_glm(self._estimate, formula, changes)

    def _refit(self, estimate: Estimate) -> LikelihoodFit:
        from linkfit.models.linear import linear_fit_of  # Here, as `update` can turn either kind of fit into the other.

        return linear_fit_of(estimate)

    def _describe(self) -> dict[str, Any]:
        estimate = self._estimate
        own = {"freedom": estimate.solution.freedom, "reference": estimate.reference}
        return super()._describe() | {"smooth": own | {"information": estimate.information}}

    @classmethod
    def _restore_estimate(cls, saved: Mapping[str, Any]) -> Estimate:
        plain, own = super()._restore_estimate(saved), saved["smooth"]
        width = plain.design.encoder.width
        return SmoothEstimate(
            plain.spec,
            plain.design,
            plain.likelihood,
            replace(plain.solution, freedom=floats(own["freedom"]).reshape(width)),
            None,
            plain.known,
            reference=floats(own["reference"]).reshape(width),
            information=floats(own["information"]).reshape(width, width),
        )
