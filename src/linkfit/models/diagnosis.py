"""The members that judge a fit and its rows."""

from functools import partial
from typing import cast

import pandas as pd

from linkfit.diagnostics import collinearity, influence, outliers
from linkfit.diagnostics.check import check
from linkfit.diagnostics.finding import Findings
from linkfit.fitting import per_row
from linkfit.models.choice import Choice


class Diagnosis(Choice):
    """The members that judge a fit with one linear predictor."""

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
        return cast("pd.Series[float]", influence.residuals(self._estimate, kind, seed))

    def influence(self) -> pd.DataFrame:
        """How unusual and how influential each row is.

        Returns
        -------
        pandas.DataFrame
            `leverage`, `standardized`, `studentized`, `predicted`, `cooks_d`, `dffits`, `atkinson`, `covratio` and
            `bonferroni_p`. With `freq`, they describe one occurrence of the row.
        """
        return cast(pd.DataFrame, influence.influence(self._estimate))

    def dfbetas(self) -> pd.DataFrame:
        """How far each row moves each coefficient, in standard errors."""
        return cast(pd.DataFrame, influence.dfbetas(self._estimate))

    def augment(self) -> pd.DataFrame:
        """The rows used, with the columns that the model reads, their fitted values, residuals and influence."""
        data = self._estimate.design.sample.table.to_frame()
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
        cutoffs = outliers.choose_cutoffs(self._estimate, **given, atkinson=atkinson)
        return outliers.outliers(self._estimate, cutoffs, limit)

    def vif(self) -> pd.DataFrame:
        """The variance inflation factor of each term.

        Returns
        -------
        pandas.DataFrame
            `gvif`, `df`, and `adjusted`, which is ``gvif ** (1 / (2 * df))`` and compares across terms.
        """
        return collinearity.vif(self._estimate)

    @property
    def condition_number(self) -> float:
        """The condition number of the weighted predictors, each centred and scaled. Over 30 is high."""
        return collinearity.condition_number(self._estimate)

    def check(self) -> Findings:
        """Look for faults in the model's structure, and then in the spread of the rows about the mended model.

        Returns
        -------
        Findings
            Each fault in a plain sentence, with the code that mends it. It is empty, and false, if there is none.
        """
        return self._estimate.remembered("check", lambda: check(self._estimate))


def beside(data: pd.DataFrame, added: "list[pd.Series[float] | pd.Series[str] | pd.DataFrame]") -> pd.DataFrame:
    """Set results beside the data's columns. A result whose name the data has gets a leading dot."""
    results = pd.concat([part.set_axis(data.index) for part in added], axis=1)
    return pd.concat([data, results.rename(columns=lambda name: f".{name}" if name in data else name)], axis=1)
