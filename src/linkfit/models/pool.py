"""Fits to imputed data sets, pooled by Rubin's rules."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Literal

import numpy as np
import pandas as pd

from linkfit.errors import LinkfitError, check_choice, warn
from linkfit.inference.coefficients import coefficient_index, of_coefficients
from linkfit.inference.distributions import check_level
from linkfit.inference.poolable import require_poolable
from linkfit.inference.pooling import Pooled
from linkfit.inference.result import TestResult
from linkfit.models.base import Fitted
from linkfit.render.results import ResultTable
from linkfit.render.summary import Summary
from linkfit.reporting.labels import checked_labels
from linkfit.reporting.pooled import build_summary, build_table, shared_subject
from linkfit.reporting.subject import Subject
from linkfit.reporting.table import Style
from linkfit.reporting.terms import Labels


@dataclass(frozen=True, eq=False, repr=False)
class PooledFit:
    """Fits to imputed data sets, as `pool` returns them. It never changes, and each result is the caller's own copy."""

    _pooled: Pooled
    _subject: Subject

    @property
    def n_imputations(self) -> int:
        """The number of fits that were pooled."""
        return self._pooled.count

    @property
    def coef(self) -> "pd.Series[float] | pd.DataFrame":
        """The mean coefficients, laid out as a fit's. One that is aliased or infinite in any imputation is NaN."""
        return self._laid_out("estimate")

    @property
    def se(self) -> "pd.Series[float] | pd.DataFrame":
        """The standard errors, which include the variation between imputations."""
        return self._laid_out("std_error")

    @property
    def vcov(self) -> pd.DataFrame:
        """The total covariance of the coefficients."""
        index = coefficient_index(self._subject.estimate)
        return pd.DataFrame(self._pooled.vcov(), index=index, columns=index.copy())

    @property
    def thresholds(self) -> "pd.Series[float]":
        """The thresholds of an ordinal model. ``table(intercept=True)`` has their intervals."""
        return self._of_thresholds("estimate").rename("threshold")

    @property
    def thresholds_se(self) -> "pd.Series[float]":
        """The standard errors of the thresholds."""
        return self._of_thresholds("std_error")

    def tidy(
        self, exponentiate: bool = False, interval: Literal["wald"] | None = None, *, level: float = 0.95
    ) -> pd.DataFrame:
        """A row for each coefficient, with its t test.

        Parameters
        ----------
        exponentiate : bool
            Give estimates and limits as ratios. Standard errors stay on the link scale.
        interval : {"wald"}, optional
            Add `lower` and `upper`.
        level : float
            The intervals' coverage.

        Returns
        -------
        pandas.DataFrame
            `estimate`, `std_error`, `statistic`, `p_value`, Barnard and Rubin's `df`, and `fmi`, the fraction of
            missing information.
        """
        _check_interval(interval)
        check_level(level)
        table = self._pooled.frame()
        if interval:
            table["lower"], table["upper"] = self._pooled.limits(level).T
        if exponentiate:
            ratios = table.columns.intersection(["estimate", "lower", "upper"])
            with np.errstate(over="ignore"):
                table[ratios] = np.exp(table[ratios])
        table.attrs.update(test="wald", interval=interval)
        return of_coefficients(self._subject.estimate, table)

    def confint(self, level: float = 0.95) -> pd.DataFrame:
        """A t interval, `lower` and `upper`, for each coefficient.

        Parameters
        ----------
        level : float
            The coverage.
        """
        return self.tidy(interval="wald", level=level)[["lower", "upper"]]

    def wald_test(self, hypothesis: str | Iterable[str]) -> TestResult:
        """Test terms or linear hypotheses together, by the D1 test with Reiter's degrees of freedom.

        Those need ``k * (m - 1) > 4`` for k hypotheses and m imputations, and more than a handful of complete-data
        degrees of freedom. Otherwise the large-sample ones are reduced as Barnard and Rubin's are.

        Parameters
        ----------
        hypothesis : str or list of str
            A term such as ``"rank"``, an equation such as ``"rank[2] = rank[3]"``, or a list of them.
        """
        return self._pooled.wald_test(hypothesis)

    def table(
        self,
        exponentiate: bool = False,
        interval: Literal["wald"] | None = "wald",
        *,
        level: float = 0.95,
        labels: Labels = None,
        crude: bool = False,
        intercept: bool = False,
        digits: int = 2,
        title: str | None = None,
    ) -> ResultTable:
        """The pooled estimates by variable, with reference levels, intervals, p-values and footnotes.

        Parameters
        ----------
        exponentiate, level, labels, crude, intercept, digits, title
            As for a fit's `table`.
        interval : {"wald", None}
            Whether to show the t intervals.

        Returns
        -------
        ResultTable
            It prints as text, and has `to_html`, `to_markdown`, `to_latex`, `to_frame` and `save`.
        """
        _check_interval(interval)
        style = Style(exponentiate, interval, None, level, intercept, digits)
        named = checked_labels(labels, [self._subject.estimate])
        return build_table(self._pooled, self._subject, style, named, title, crude=crude)

    def summary(self) -> Summary:
        """The coefficients, their fractions of missing information, and the reason for any NaN."""
        return build_summary(self._pooled, self._subject)

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    def _laid_out(self, column: str) -> "pd.Series[float] | pd.DataFrame":
        values = self.tidy()[column]
        if not (outcomes := self._subject.estimate.likelihood.predictor_names):
            return values
        by_outcome = values.to_numpy().reshape(len(outcomes), -1)
        return pd.DataFrame(by_outcome.T, list(self._subject.encoder.column_names), list(outcomes))

    def _of_thresholds(self, column: str) -> "pd.Series[float]":
        index = self._subject.estimate.index
        if not index.absorbs_intercept:
            raise LinkfitError("Only an ordinal model has thresholds. Use coef and se.")
        return self._pooled.frame()[column].iloc[index.free_places]


def _check_interval(interval: str | None) -> None:
    if interval == "profile":
        raise LinkfitError("Pooled fits have no one likelihood to profile. Use interval='wald'.")
    if interval is not None:
        check_choice("kind of interval", interval, ("wald",))


def pool(fits: Iterable[Fitted], *, df_complete: float | None = None) -> PooledFit:
    """Pool the fits of one model to several imputed data sets by Rubin's rules, as R's `mice::pool` does.

    Parameters
    ----------
    fits : iterable of fits
        One for each imputed data set. They may be robust, clustered, or loaded from files.
    df_complete : float, optional
        The degrees of freedom that the data would have if complete. By default they are the rows less the
        parameters, or those of clustered errors. ``math.inf`` gives Rubin's large-sample rules.

    Returns
    -------
    PooledFit
        It prints as a summary, and has `tidy`, `table` and `wald_test`.

    Raises
    ------
    LinkfitError
        If there are fewer than two fits, if one has no valid standard errors, or if their coefficients mean different
        things, as when each has learned its own knots for a spline.
    """
    given = list(fits) if isinstance(fits, Iterable) and not isinstance(fits, Mapping) else None
    if given is None or not all(isinstance(fit, Fitted) for fit in given):
        raise LinkfitError(
            "lk.pool takes a list of two or more fits, as in lk.pool([lk.lm('y ~ x', data) for data in imputed])."
        )
    if df_complete is not None and not (isinstance(df_complete, Real) and df_complete > 0):
        raise LinkfitError(f"df_complete must be a positive number or math.inf, not {df_complete!r}.")
    estimates = tuple(fit._estimate for fit in given)
    require_poolable(estimates)
    pooled = Pooled(estimates, None if df_complete is None else float(df_complete))
    for warning in pooled.warnings():
        warn(warning)
    return PooledFit(pooled, shared_subject([fit._subject() for fit in given]))
