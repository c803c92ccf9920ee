"""Generalized linear models."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, cast

import pandas as pd

from linkfit.families import Family, Link, NegativeBinomial
from linkfit.fitting.choice import choose_model, with_mixing
from linkfit.fitting.estimate import Estimate, fit_model
from linkfit.inference import goodness
from linkfit.inference.effects import chosen_settings
from linkfit.inference.findings import checked
from linkfit.inference.goodness import DispersionTest
from linkfit.inference.result import TestResult
from linkfit.models import report
from linkfit.models.fit import Fit
from linkfit.models.likelihood import LikelihoodFit
from linkfit.models.parts import PartsFit
from linkfit.models.report import Piece
from linkfit.models.request import make_request
from linkfit.prediction.dose import dose
from linkfit.render.numbers import number


class GlmFit(Fit):
    """A fitted generalized linear model, as `glm` returns it."""

    _kind = "glm"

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
        penalty = self._estimate.spec.penalty
        return f"{super()._title()}, {penalty.title}" if penalty else super()._title()

    def _measures(self) -> list[str]:
        how = "estimated" if self._estimate.family.dispersion is None else "fixed"
        lines = super()._measures()
        if self.theta is not None:
            detail = "fixed" if self.theta_se is None else f"standard error {number(self.theta_se, 3)}"
            lines.append(f"Theta: {number(self.theta)} ({detail})")
        if self.power is not None and self.power_se is not None:
            lines.append(f"Power: {number(self.power)} (standard error {number(self.power_se, 3)})")
        if not isinstance(self.family, NegativeBinomial):
            lines.append(f"Dispersion: {number(self.dispersion)} ({how})")
        return lines

    def _statistics(self) -> dict[str, float]:
        shapes = {"theta": self.theta, "power": self.power, "power_se": self.power_se}
        return super()._statistics() | {name: value for name, value in shapes.items() if value is not None}

    def _refit(self, estimate: Estimate) -> LikelihoodFit:
        return fit_of(estimate)

    def _report_pieces(self) -> Iterator[Piece]:
        yield from super()._report_pieces()
        yield from report.of_known_dispersion(self)


def glm(
    formula: str,
    data: object,
    family: str | Family = "gaussian",
    *,
    link: str | Link | None = None,
    event: object = None,
    firth: bool = False,
    zero: str | None = None,
    hurdle: str | None = None,
    dispersion: str | None = None,
    reml: bool = True,
    points: int | None = None,
    weights: object = None,
    freq: object = None,
    subset: object = None,
) -> Any:
    """Fit a generalized linear model by maximum likelihood, with any parts for its zeros and its dispersion.

    Parameters
    ----------
    formula : str
        An R formula. A binomial response is binary, ``cbind(successes, failures)``, or a proportion with the
        trials as `weights`.
    data : table or path
        A pandas or polars frame, an Arrow table, a dict of arrays, or the path of a file.
    family : str or Family
        "gaussian", "binomial", "poisson", "negbin", "gamma", "inverse_gaussian", "quasibinomial",
        "quasipoisson", "tweedie", "beta", "betabinomial", a `NegativeBinomial`, a `Tweedie`, or your own `Family`.
    link : str or Link, optional
        "identity", "log", "logit", "probit", "cloglog", "cauchit", "inverse", "sqrt", "inverse_squared", or your
        own `Link`. The default is R's.
    event : optional
        The outcome whose probability a binomial model gives. Text needs it, unless it is a pair such as no/yes.
    firth : bool
        Penalize a binomial or Poisson likelihood by the Jeffreys prior, which keeps all estimates finite.
    zero : str, optional
        A formula such as ``"~ x"`` for the log odds of an excess zero in Poisson or negbin counts. In this and the
        next two, a dot stands for the terms of `formula`.
    hurdle : str, optional
        A formula for the log odds of any zero. The other responses are then Poisson or negbin counts truncated at
        zero, or gamma or beta.
    dispersion : str, optional
        A formula for the log of theta (negbin), the precision (beta, betabinomial) or the dispersion (gaussian, gamma).
    reml : bool
        As for `lm`.
    points : int, optional
        The nodes of the adaptive quadrature over a single scalar random effect, where 1 is Laplace's approximation.
        By default, as many as make no further difference. Any other random effects get Laplace's.
    weights : str or array, optional
        Prior weights: the trials of a proportion, or the exposure of a rate. A row of weight 0 is left out.
    freq : str or array, optional
        How many times each row occurred. The fit is that of the repeated rows.
    subset : str or array, optional
        The rows to use, as a condition such as ``"exposure > 0"``.

    Returns
    -------
    GlmFit, PartsFit, MixedFit, SmoothFit, SmoothMixedFit or ConditionalFit
        The second for a beta family, and with `zero`, `hurdle` or `dispersion`. The others with random effects,
        smooths or ``strata()``.

    Raises
    ------
    FormulaError, DataError
        If the formula or the data cannot be used. The message says why.
    ConvergenceError
        If no maximum is found.

    Examples
    --------
    >>> fit = lk.glm("low ~ lwt + smoke", lk.datasets.load("birthwt"), "binomial")
    >>> round(fit.aic, 2)
    230.34
    """
    request = make_request(formula, data, weights, freq, subset, event)
    parts = {"zero": zero, "hurdle": hurdle, "dispersion": dispersion}
    request, spec = choose_model(request, family=family, link=link, event=event, firth=firth, **parts)
    return fit_of(checked(fit_model(request, with_mixing(spec, {"reml": reml, "points": points}))))


def fit_of(estimate: Estimate) -> LikelihoodFit:
    """The fit of the class that suits an estimate."""
    if estimate.mixed and estimate.smooth:
        from linkfit.fitting.mixed.smooth import SmoothMixedEstimate
        from linkfit.models.smooth_mixed import SmoothMixedFit

        return SmoothMixedFit(cast(SmoothMixedEstimate, estimate))
    if mixed := estimate.mixed:
        from linkfit.models.mixed import MixedFit

        return MixedFit(mixed)
    if stratified := estimate.stratified:
        from linkfit.models.conditional import ConditionalFit

        return ConditionalFit(stratified)
    if smooth := estimate.smooth:
        from linkfit.models.smooth import SmoothFit

        return SmoothFit(smooth)
    return PartsFit(estimate) if estimate.likelihood.distributional else GlmFit(estimate)
