"""The fit of a linear or generalized linear model."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Literal

import pandas as pd

from linkfit.errors import LinkfitError
from linkfit.families import NegativeBinomial, Tweedie
from linkfit.families.builtin import base_family, quasi
from linkfit.fitting.estimate import Estimate
from linkfit.inference import coefficients, goodness
from linkfit.inference.effects import chosen_settings
from linkfit.inference.goodness import DispersionTest
from linkfit.inference.result import TestResult
from linkfit.models.diagnosis import Diagnosis
from linkfit.models.means import Means
from linkfit.models.plotting import Plotting
from linkfit.models.reporting import Reporting
from linkfit.prediction.dose import dose
from linkfit.render.numbers import number
from linkfit.render.summary import linear_lines


class Fit(Diagnosis, Means, Plotting, Reporting):
    """A fitted generalized linear model, as `glm` returns it."""

    @property
    def theta(self) -> float | None:
        """The shape of a negative binomial fit, which is infinite without overdispersion."""
        family = base_family(self.family)
        return family.theta if isinstance(family, NegativeBinomial) else None

    @property
    def theta_se(self) -> float | None:
        """The standard error of theta, if that was estimated."""
        return self._estimate.theta.std_error if self._estimate.theta else None

    def goodness_of_fit(self, kind: Literal["deviance", "pearson"] = "deviance") -> TestResult:
        """Test the fit of grouped binomial data or counts against the chi-square distribution.

        It warns if over a fifth of the rows have under five trials or expected counts.

        Parameters
        ----------
        kind : {"deviance", "pearson"}
            The statistic.
        """
        return goodness.goodness_of_fit(self._estimate, kind)

    def hosmer_lemeshow(self, groups: int = 10) -> TestResult:
        """Test the fit of binary data, by comparing observed and expected events in groups of similar risk.

        Parameters
        ----------
        groups : int
            The number of groups, cut at quantiles of the fitted probability. Ties can make them fewer.
        """
        return goodness.hosmer_lemeshow(self._estimate, groups)

    def dispersion_test(self) -> DispersionTest:
        """Test counts or grouped binomial data for over- and underdispersion. It holds on sparse counts too."""
        return goodness.dispersion_test(self._estimate)

    def lack_of_fit(self) -> TestResult:
        """Test the model against the pure error of rows whose predictors are all the same."""
        return goodness.lack_of_fit(self._estimate)

    def with_dispersion(self, phi: float | None = None) -> "Fit":
        """The same estimates with another dispersion, which scales all errors and tests.

        Parameters
        ----------
        phi : float, optional
            The dispersion, taken as known. By default it is estimated, which gives the quasi fit with t and F tests.
        """
        estimate = self._estimate
        if phi is not None and not (isinstance(phi, Real) and 0 < phi < math.inf):
            raise LinkfitError(f"phi must be a positive number, not {phi!r}. Leave it out to have it estimated.")
        if estimate.model.firth:
            raise LinkfitError("Firth's penalty assumes a dispersion of 1. Refit without it, or use robust().")
        model = replace(estimate.model, family=quasi(estimate.family, phi))
        return replace(self, _estimate=replace(estimate, model=model, theta=None))

    def dose(
        self,
        p: float | Sequence[float] = 0.5,
        *,
        of: str | None = None,
        at: Mapping[str, object] | None = None,
        level: float = 0.95,
    ) -> pd.DataFrame:
        """The dose at which a binomial model gives a probability, such as the LD50.

        Doses are in the data's units, also where the formula takes their log. Each level of the model's factors
        gets its own, and other numeric variables are held at their mean.

        Parameters
        ----------
        p : float or sequence of float
            The probabilities.
        of : str, optional
            The variable that is the dose, if the model has several numeric ones.
        at : dict, optional
            Values for other variables.
        level : float
            The coverage of the Wald interval.

        Returns
        -------
        pandas.DataFrame
            `estimate`, `std_error`, `lower` and `upper`.
        """
        return dose(self._estimate, p, of, chosen_settings(self._estimate, None, at), level)

    def _title(self) -> str:
        family, base = self.family, base_family(self.family)
        power = f" (power {base.power:g})" if isinstance(base, Tweedie) else ""
        firth = ", Firth's penalty" if self._estimate.model.firth else ""
        return f"Generalized linear model: {family.name} family{power}, {self.link.name} link{firth}"

    def _measures(self) -> list[str]:
        how = "estimated" if self._estimate.family.dispersion is None else "fixed"
        lines = super()._measures()
        if self.theta is not None:
            detail = "fixed" if self.theta_se is None else f"standard error {number(self.theta_se, 3)}"
            lines.append(f"Theta: {number(self.theta)} ({detail})")
        if not isinstance(self.family, NegativeBinomial):
            lines.append(f"Dispersion: {number(self.dispersion)} ({how})")
        return lines

    def _statistics(self) -> dict[str, float]:
        return super()._statistics() | ({} if self.theta is None else {"theta": self.theta})


class LinearFit(Fit):
    """A least-squares fit, as `lm` returns it."""

    @property
    def r_squared(self) -> float:
        """The share of the null deviance that the model explains."""
        return coefficients.explained(self._estimate)["r_squared"]

    @property
    def adj_r_squared(self) -> float:
        """R-squared, adjusted for the degrees of freedom."""
        return coefficients.explained(self._estimate)["adj_r_squared"]

    @property
    def sigma(self) -> float:
        """The residual standard error."""
        return math.sqrt(self.dispersion)

    def _refit(self, estimate: Estimate) -> Fit:
        return LinearFit(estimate) if estimate.linear else Fit(estimate)

    def _is_least_squares(self) -> bool:
        return True

    def _title(self) -> str:
        return "Linear model"

    def _measures(self) -> list[str]:
        return linear_lines(self._statistics())

    def _statistics(self) -> dict[str, float]:
        return coefficients.linear_statistics(self._estimate) | super()._statistics()
