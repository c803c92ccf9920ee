"""What the fits of `lm` and `glm` share."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any, Literal, Self, cast

import pandas as pd

from linkfit import diagnostics
from linkfit.errors import LinkfitError
from linkfit.families import NegativeBinomial, Tweedie
from linkfit.families.builtin import base_family
from linkfit.fitting import per_row
from linkfit.fitting.spec import ModelSpec
from linkfit.inference import goodness, replicates
from linkfit.inference.result import TestResult
from linkfit.matrices.request import Request
from linkfit.models import report
from linkfit.models.likelihood import LikelihoodFit
from linkfit.models.mean import SingleMean
from linkfit.models.report import Piece
from linkfit.models.update import revised_glm
from linkfit.prediction.frames import beside


class Fit(LikelihoodFit, SingleMean):
    """A linear or generalized linear model, with the residuals and influence of its rows."""

    @property
    def theta(self) -> float | None:
        """The shape of a negative binomial fit, which is infinite without overdispersion."""
        family = base_family(self.family)
        return family.theta if isinstance(family, NegativeBinomial) else None

    @property
    def theta_se(self) -> float | None:
        """The standard error of theta, if that was estimated."""
        return None if self.theta is None else self._estimate.likelihood.shape_error

    @property
    def power(self) -> float | None:
        """The power of the mean in the variance of a Tweedie fit."""
        family = base_family(self.family)
        return family.power if isinstance(family, Tweedie) else None

    @property
    def power_se(self) -> float | None:
        """The standard error of the power, if that was estimated. It is NaN at an end of the power's range."""
        return None if self.power is None else self._estimate.likelihood.shape_error

    def residuals(self, kind: str = "deviance", *, seed: int = 0) -> "pd.Series[float]":
        """The residuals of the rows used.

        Parameters
        ----------
        kind : str
            "deviance" and "pearson" include the prior weights, and "response" and "working" do not. "standardized"
            is the deviance residual over its standard error, "studentized" the jack-knife residual and "predicted"
            the PRESS residual. "quantile" is standard normal under the model, also for discrete responses.
        seed : int
            Fixes the random part of quantile residuals.
        """
        return cast("pd.Series[float]", diagnostics.influence.residuals(self._estimate, kind, seed))

    def influence(self) -> pd.DataFrame:
        """How unusual and how influential each row is.

        Returns
        -------
        pandas.DataFrame
            `leverage`, `standardized`, `studentized`, `predicted`, `cooks_d`, `dffits`, `atkinson`, `covratio` and
            `bonferroni_p`. With `freq`, they describe one occurrence of the row.
        """
        return cast(pd.DataFrame, diagnostics.influence.influence(self._estimate))

    def dfbetas(self) -> pd.DataFrame:
        """How far each row moves each coefficient, in standard errors."""
        return cast(pd.DataFrame, diagnostics.influence.dfbetas(self._estimate))

    def augment(self) -> pd.DataFrame:
        """The rows used, with the columns that the model reads, their fitted values, residuals and influence."""
        data = self._estimate.data.sample.table.to_frame()
        fitted = self._by_row(partial(per_row.fitted, self._estimate.glm, self._estimate.solution.coef), "fitted")
        residual = self.residuals("response").rename("residual")
        return beside(data, [fitted, residual, self.influence()])

    def outliers(
        self,
        *,
        standardized: float | None = None,
        residual: float | None = None,
        leverage: float | None = None,
        cooks_d: float | None = None,
        atkinson: float | None = None,
        limit: int | None = 100,
    ) -> pd.DataFrame:
        """The rows that are odd or influential, worst first, each with its `reason`.

        The default cut-offs for residuals rise where chance alone would flag over ten rows.
        ``attrs["cutoffs"]`` has those used, and ``attrs["flagged"]`` the number of rows beyond them.

        Parameters
        ----------
        standardized : float, optional
            A standardized residual beyond this, 3 by default, makes an outlier.
        residual : float, optional
            A scaled Pearson or deviance residual beyond this, 2 by default, merits a look. From 220 rows up, the
            Pearson residual counts only if this is given.
        leverage : float, optional
            By default twice the mean leverage, and at least 0.2.
        cooks_d, atkinson : float, optional
            By default 0.5, and the square root of 10 or of a hundredth of the rows, whichever is more.
        limit : int or None
            The most rows to list.
        """
        given = {"standardized": standardized, "residual": residual, "leverage": leverage, "cooks_d": cooks_d}
        cutoffs = diagnostics.outliers.choose_cutoffs(self._estimate, **given, atkinson=atkinson)
        return diagnostics.outliers.outliers(self._estimate, cutoffs, limit)

    def vif(self) -> pd.DataFrame:
        """The variance inflation factor of each term.

        Returns
        -------
        pandas.DataFrame
            `gvif`, `df`, and `adjusted`, which is ``gvif ** (1 / (2 * df))`` and compares across terms.
        """
        return diagnostics.collinearity.vif(self._estimate)

    @property
    def condition_number(self) -> float:
        """The condition number of the weighted predictors, each centred and scaled. Over 30 is high."""
        return diagnostics.collinearity.condition_number(self._estimate)

    def goodness_of_fit(self, kind: Literal["deviance", "pearson"] = "deviance") -> TestResult:
        """Test the fit of counts, grouped binomial data or any response of known dispersion, by chi-square.

        It warns if over a fifth of the rows have under five trials or expected counts.

        Parameters
        ----------
        kind : {"deviance", "pearson"}
            The statistic.
        """
        return goodness.goodness_of_fit(self._estimate, kind)

    def lack_of_fit(self) -> TestResult:
        """Test the model against the pure error of rows whose predictors are all the same."""
        return replicates.lack_of_fit(self._estimate)

    def with_dispersion(self, phi: float | None = None) -> Self:
        """The same estimates with another dispersion, which scales all errors and tests.

        Parameters
        ----------
        phi : float, optional
            The dispersion, taken as known. By default it is estimated, which gives the quasi fit with t and F tests.
            Where this changes the dispersion, an estimated theta or power becomes a fixed one.
        """
        estimate = self._estimate
        if phi is not None and not (isinstance(phi, Real) and 0 < phi < math.inf):
            raise LinkfitError(f"phi must be a positive number, not {phi!r}. Leave it out to have it estimated.")
        if estimate.spec.penalty:
            raise LinkfitError(f"{estimate.spec.penalty.title} needs a dispersion of 1. Drop it, or use robust().")
        if phi is None and estimate.likelihood.dispersion is None:
            return self
        return replace(
            self, _estimate=estimate.respecified(replace(estimate.spec, likelihood=estimate.glm.rescaled(phi)))
        )

    def _revised(self, formula: str | None, changes: Mapping[str, Any]) -> tuple[Request, ModelSpec]:
        return revised_glm(self._estimate, formula, changes)

    def _report_pieces(self) -> Iterator[Piece]:
        yield from super()._report_pieces()
        yield from report.of_residuals(self)
