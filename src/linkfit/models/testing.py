"""Intervals and tests of a fit's own coefficients and predictions."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Literal, Self

import pandas as pd

from linkfit import progress
from linkfit.errors import LinkfitError
from linkfit.inference import comparison, effects, hypotheses, robust, tidy
from linkfit.inference.coefficients import coefficient_index
from linkfit.inference.result import TestResult
from linkfit.models.estimates import Estimates

Test = Literal["lrt", "F", "wald"] | None


class Testing(Estimates):
    """The members that give intervals and tests."""

    def tidy(
        self,
        exponentiate: bool = False,
        interval: Literal["profile", "wald"] | None = None,
        test: Literal["wald", "lrt"] | None = None,
        level: float = 0.95,
    ) -> pd.DataFrame:
        """A row for each coefficient, with `estimate`, `std_error`, `statistic` and `p_value`.

        Parameters
        ----------
        exponentiate : bool
            Give estimates and limits as ratios. Standard errors stay on the link scale.
        interval : {"profile", "wald"}, optional
            Add `lower` and `upper`.
        test : {"wald", "lrt"}, optional
            The default is Wald's, unless beside profile intervals one such test is undefined or contradicts its
            interval. Then all are likelihood-ratio tests. ``attrs["test"]`` says which were used.
        level : float
            The intervals' coverage.
        """
        return tidy.tidy(self._estimate, exponentiate, interval, test, level)

    def confint(self, level: float = 0.95, method: Literal["profile", "wald"] = "profile") -> pd.DataFrame:
        """A confidence interval, `lower` and `upper`, for each coefficient.

        Parameters
        ----------
        level : float
            The coverage.
        method : {"profile", "wald"}
            Profile-likelihood limits are solved for exactly, are penalized under `firth`, and are one-sided for an
            infinite estimate. A robust fit always has Wald's.
        """
        limits, _ = tidy.limits(self._estimate, method, level)
        return pd.DataFrame(limits, index=coefficient_index(self._estimate), columns=["lower", "upper"])

    def wald_test(self, hypothesis: str | Iterable[str]) -> TestResult:
        """Test terms or linear hypotheses together: by chi-square, or by F if the dispersion is estimated.

        Parameters
        ----------
        hypothesis : str or list of str
            A term such as ``"rank"``, an equation such as ``"rank[2] = rank[3]"``, or a list of them.
        """
        return hypotheses.wald_test(self._estimate, hypothesis)

    def global_test(self, test: Test = None) -> TestResult:
        """Test the model against the null model.

        Parameters
        ----------
        test : {"lrt", "F", "wald"}, optional
            The default is the likelihood ratio if the dispersion is known, F if not, and Wald's for a robust fit.
        """
        return comparison.global_test(self._estimate, test)

    def anova(self, type: Literal[1, 2, 3] = 1, test: Test = None) -> pd.DataFrame:
        """Test each term, giving `df`, `deviance` (or `sum_sq` and `mean_sq`), `statistic` and `p_value`.

        Parameters
        ----------
        type : {1, 2, 3}
            Test a term after the earlier ones, after all that do not contain it, or after all others with
            sum-to-zero coding.
        test : {"lrt", "F", "wald"}, optional
            As for `global_test`.
        """
        with progress.activity("Testing terms"):
            return comparison.anova_table(self._estimate, type, test, squares=self._is_least_squares())

    def contrast(
        self,
        what: str | Mapping[str, float],
        by: str | Sequence[str] | None = None,
        at: Mapping[str, object] | None = None,
        per: float = 1,
        exponentiate: bool = False,
        level: float = 0.95,
    ) -> pd.DataFrame:
        """A variable's effect on the link scale, overall or within subgroups, or any linear combination.

        Variables that interact with it, and are in neither `by` nor `at`, are held at their mean or averaged equally
        over their levels. ``attrs["held"]`` lists them.

        Parameters
        ----------
        what : str or dict
            A variable, a combination such as ``"rank[2] - rank[3]"``, or weights by coefficient.
        by : str or list of str, optional
            The variables that make the subgroups. A number with many values is taken at its quartiles.
        at : dict, optional
            Values for any variables. For `what` itself: where its change starts, or the levels to compare.
        per : float
            The size of the change in a numeric variable, which starts from its mean.
        exponentiate : bool
            Give estimates and limits as ratios.
        level : float
            The coverage of the Wald interval.

        Returns
        -------
        pandas.DataFrame
            `estimate`, `std_error`, `lower`, `upper` and `p_value`.
        """
        estimate = self._estimate
        if isinstance(what, str) and (variable := effects.find_input(estimate, what)):
            return effects.effect(
                estimate, variable, effects.chosen_settings(estimate, by, at), per, level, exponentiate
            )
        table = effects.combination(estimate, what, level, exponentiate)
        if by or at or per != 1:
            raise LinkfitError("by=, at= and per= apply to a variable, not to a combination of coefficients.")
        return table

    def robust(
        self,
        kind: Literal["HC0", "HC1", "HC2", "HC3", "CR2", "survey"] | None = None,
        *,
        cluster: object = None,
        strata: object = None,
    ) -> Self:
        """The fit with a sandwich covariance. All its tests and intervals are Wald's.

        An estimate that rests on a row or cluster that is fitted exactly has no robust error, and gets NaN.

        Parameters
        ----------
        kind : {"HC0", "HC1", "HC2", "HC3", "CR2", "survey"}, optional
            For independent rows the default is HC3, or HC0 for a multinomial model. For clusters it is CR2, with
            Satterthwaite's degrees of freedom, and HC0 and HC1 give the errors of R's `vcovCL`, with t on one less
            than the clusters. With `strata` or sampling weights it is "survey", the errors of R's `svyglm`.
        cluster : str, array or list of str, optional
            Marks the groups within which rows may be correlated, or a survey's primary sampling units. Several
            columns cluster in several ways.
        strata : str or array, optional
            Marks a survey's strata. Its clusters are taken as nested in them.
        """
        return replace(self, _estimate=robust.with_sandwich(self._estimate, kind, cluster, strata))

    def _is_least_squares(self) -> bool:
        return False
