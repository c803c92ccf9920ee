"""Linear and generalized linear models with random effects."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, NoReturn, Self, cast

import numpy as np
import pandas as pd

from linkfit import diagnostics, effects
from linkfit.errors import LinkfitError
from linkfit.fitting import per_row
from linkfit.fitting.estimate import Estimate
from linkfit.fitting.mixed.estimate import MixedEstimate
from linkfit.fitting.spec import ModelSpec
from linkfit.inference import mixed, variances
from linkfit.inference.result import TestResult
from linkfit.matrices.request import Request
from linkfit.models import report
from linkfit.models.base import Seed, Unseen
from linkfit.models.likelihood import LikelihoodFit, Test
from linkfit.models.mean import SingleMean
from linkfit.models.update import revised_glm
from linkfit.prediction.frames import beside
from linkfit.render.numbers import number
from linkfit.render.summary import Summary
from linkfit.saving.mixed import describe_mixed, restore_mixed

if TYPE_CHECKING:
    from linkfit.diagnostics.finding import Findings

Groups = Literal["typical", "average"]
# The variance of the latent error behind a binary response.
_LATENT = {"logit": math.pi**2 / 3, "probit": 1.0, "cloglog": math.pi**2 / 6}


def _is_ratio(test: Test) -> bool:
    return str(test).lower() in ("lrt", "chisq")


class _ByFactor(dict[str, pd.DataFrame]):
    """Frames by the name of a grouping, in which `b:a` is `a:b`."""

    def __missing__(self, name: str) -> pd.DataFrame:
        same = [each for each in self if sorted(each.split(":")) == sorted(str(name).split(":"))]
        if not same:
            raise KeyError(f"{name!r} is not among the groupings {list(self)}")
        return self[same[0]]


@dataclass(frozen=True, eq=False, repr=False)
class MixedFit(LikelihoodFit, SingleMean):
    """A fit with random effects, as `lm` and `glm` return it for a formula with a term such as ``(1 | g)``.

    Coefficients, means and effects are those of a typical group, whose own effects are zero.
    Fitted values, residuals and predictions take in the effects of each row's groups.
    """

    _kind = "mixed"
    _estimate: MixedEstimate

    @property
    def random_cov(self) -> dict[str, pd.DataFrame]:
        """For each grouping, the covariance matrix of a group's effects."""
        pairs = zip(self._estimate.factors, self._estimate.groups, strict=True)
        return _ByFactor({f.name: pd.DataFrame(found.covariance, f.columns, f.columns) for f, found in pairs})

    @property
    def random_effects(self) -> dict[str, pd.DataFrame]:
        """For each grouping, a row for each group: its predicted effects, and then a `std_error` column for each."""
        frames = _ByFactor()
        for factor, found in zip(self._estimate.factors, self._estimate.groups, strict=True):
            names = [*factor.columns, *(f"{name} std_error" for name in factor.columns)]
            values = np.concatenate([found.effects, found.errors]).T
            frames[factor.name] = pd.DataFrame(values, pd.Index(factor.levels, name=factor.name), names)
        return frames

    @property
    def sigma(self) -> float:
        """The residual standard deviation of a linear model, and otherwise 1."""
        return math.sqrt(self.dispersion)

    @property
    def theta(self) -> float | None:
        """A negative binomial's theta."""
        return getattr(self.family, "theta", None)

    @property
    def singular(self) -> bool:
        """Whether some variance is 0 or some correlation is 1 or -1."""
        return any(each.singular for each in self._estimate.groups)

    @property
    def icc(self) -> float:
        """The groups' share of the variance that the fixed effects leave, on the link scale.

        With random slopes their variance is averaged over the rows. A count's own is that of a lognormal like it.
        """
        estimate = self._estimate
        between = sum(each.variance for each in estimate.groups)
        weight, total, _ = estimate.design.moments
        # A row's variance is divided by its weight, so a rate with its exposure is a count with an offset.
        share = self.nobs / weight
        if estimate.linear:
            within = self.dispersion * share
        else:
            within = _LATENT.get(self.link.name) or math.log1p(share * (weight / total + 1 / (self.theta or math.inf)))
        return between / (between + within)

    @property
    def reml(self) -> bool:
        """Whether the variances were estimated by REML, so that `loglik` is the restricted one."""
        return self._estimate.reml

    @property
    def points(self) -> int:
        """The number of quadrature points. It is 1 for Laplace's approximation, and for a linear model."""
        return self._estimate.points

    def variances(self, level: float | None = 0.95) -> pd.DataFrame:
        """The standard deviations and correlations of the random effects, with profile intervals.

        Parameters
        ----------
        level : float or None
            The intervals' coverage. As in lme4 they are of the full likelihood, also under REML. None gives none.

        Returns
        -------
        pandas.DataFrame
            `estimate`, `lower` and `upper`, by group and parameter.
        """
        return self._estimate.remembered(
            ("variances", level), lambda: variances.variance_table(self._estimate, level)
        ).copy()

    def predict(  # type: ignore[override]
        self,
        new: object = None,
        scale: Literal["response", "link", "odds"] = "response",
        interval: Literal["confidence"] | None = None,
        level: float = 0.95,
        *,
        random: bool = True,
        unseen: Unseen = "error",
    ) -> "pd.Series[float] | pd.DataFrame":
        """Predict the mean, with the effects of each row's groups. A group that the fit has not seen has none.

        Parameters
        ----------
        new, scale, level, unseen
            As for any fit.
        interval : "confidence", optional
            Add an interval for the mean of a typical group, which needs ``random=False``.
        random : bool
            If false, predict for a typical group. The rows then need no groups.
        """
        if interval and (random or interval != "confidence"):
            raise LinkfitError(
                "With random effects there are intervals only for the mean of a typical group: use "
                "interval='confidence' and random=False. For new responses, use simulate()."
            )
        chosen = replace(self, _estimate=self._estimate.predicting) if random else self
        return SingleMean.predict(chosen, new, scale, interval, level, unseen=unseen)

    def augment(self) -> pd.DataFrame:
        """The rows used, with `fitted` and `residual` in their own groups, and the mean of a `typical` group."""
        data = self._estimate.data.sample.table.to_frame()
        assert self._estimate.plain
        function = partial(per_row.fitted, self._estimate.glm, self._estimate.solution.coef)
        typical = self._estimate.plain.by_row(function, "typical")
        return beside(data, [self.fitted, self.residuals("response").rename("residual"), typical])

    def means(
        self,
        what: str | Sequence[str] | None = None,
        *,
        by: str | Sequence[str] | None = None,
        at: Mapping[str, object] | None = None,
        over: Literal["grid", "rows"] = "grid",
        groups: Groups = "typical",
        level: float = 0.95,
    ) -> pd.DataFrame:
        """The mean at each level of a variable, for a typical group or averaged over the groups.

        Parameters
        ----------
        what, by, at, over, level
            As for any fit.
        groups : {"typical", "average"}
            Set the random effects to 0, or average each mean over their normal distribution. The errors of an
            average include those of the variances. In a linear model the two are the same.
        """
        return effects.means.means(self._estimate, what, by, at, over, level, groups)

    def marginal(
        self,
        variables: str | Sequence[str] | None = None,
        effect: Literal["difference", "ratio", "odds_ratio"] = "difference",
        *,
        by: str | Sequence[str] | None = None,
        at: Mapping[str, object] | None = None,
        groups: Groups = "typical",
        level: float = 0.95,
    ) -> pd.DataFrame:
        """The effect of each variable on the response's scale, for a typical group or averaged over the groups.

        Parameters
        ----------
        variables, effect, by, at, level
            As for any fit.
        groups : {"typical", "average"}
            As for `means`.
        """
        return effects.marginal.marginal(self._estimate, variables, effect, by, at, level, groups)

    def check(self) -> "Findings":
        """Look for faults in the random terms, and then in the spread of the rows and of the groups.

        Returns
        -------
        Findings
            Each fault in a plain sentence, with the code that mends or shows it. There `data` is the fit's data frame.
        """
        return self._estimate.remembered("check", lambda: diagnostics.mixed.check(self._estimate))

    def vif(self) -> pd.DataFrame:
        """The variance inflation factor of each fixed term, as for a linear model."""
        return diagnostics.collinearity.vif(self._estimate)

    # Tests.

    def _for(self, test: Test) -> LikelihoodFit:
        """The fit on which a test is made."""
        return replace(self, _estimate=self._estimate.by_likelihood) if _is_ratio(test) else self

    def _changes(
        self, table_of: Callable[..., pd.DataFrame], test: Test, by_f: Callable[[], pd.DataFrame]
    ) -> pd.DataFrame:
        """Deviances by maximum likelihood. Its variances are too small for F tests, which are of the fit as it is."""
        by_ratio = self._estimate.linear and not self._estimate.smooth
        table = table_of(self._for("lrt"), test="lrt" if by_ratio else test)
        if self._estimate.linear and not _is_ratio(test):
            tests = by_f()
            table[["statistic", "p_value"]] = tests[["statistic", "p_value"]]
            table.attrs["test"] = tests.attrs["test"]
        return table

    def anova(self, type: Literal[1, 2, 3] = 1, test: Test = None) -> pd.DataFrame:
        """Test each fixed term: by F with Satterthwaite's degrees of freedom, or in a GLM by likelihood ratio.

        Parameters
        ----------
        type : {1, 2, 3}
            After the earlier terms, after all that do not contain it, or after all others with levels averaged equally.
        test : {"F", "lrt", "wald"}, optional
            A likelihood ratio is of fits by maximum likelihood.
        """
        fit = self._for(test)
        if self._estimate.linear and str(test).lower() in ("none", "f", "wald"):
            return mixed.f_table(self._estimate, type)
        return LikelihoodFit.anova(fit, type, test)

    def global_test(self, test: Test = None) -> TestResult:
        """Test all fixed terms together.

        Parameters
        ----------
        test : {"F", "lrt", "wald"}, optional
            As for `anova`.
        """
        return LikelihoodFit.global_test(self._for(test), test)

    def drop1(self, scope: str | Sequence[str] | None = None, test: Test = None) -> pd.DataFrame:
        """Test the removal of each fixed term. Deviances and AIC are of fits by maximum likelihood.

        Parameters
        ----------
        scope, test
            As for any fit. The tests are those of ``anova(type=2)``.
        """
        return self._changes(partial(LikelihoodFit.drop1, scope=scope), test, lambda: self.anova(2, test))

    def add1(self, scope: str | Sequence[str], test: Test = None) -> pd.DataFrame:
        """Test the addition of each fixed term. Deviances and AIC are of fits by maximum likelihood.

        Parameters
        ----------
        scope, test
            As for any fit. Each test is the one that `drop1` makes of the larger model.
        """
        table_of = partial(LikelihoodFit.add1, scope=scope)
        return self._changes(table_of, test, lambda: table_of(self, test=test))

    def step(
        self,
        scope: str | Sequence[str] | Mapping[str, str] | None = None,
        direction: Literal["both", "backward", "forward"] = "both",
        criterion: Literal["aic", "bic"] = "aic",
    ) -> Self:
        """Choose the fixed terms, on fits by maximum likelihood. The random terms stay.

        Parameters
        ----------
        scope, direction, criterion
            As for any fit.
        """
        chosen = LikelihoodFit.step(self._for("lrt"), scope, direction, criterion)
        assert isinstance(chosen._estimate, MixedEstimate)
        estimate = chosen._estimate.under(self._estimate.spec)
        return replace(cast(Self, self._refit(estimate)), _steps=chosen._steps, _choices=chosen._choices)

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
        """Standard errors and intervals from fits to new draws of the groups' effects and of the responses.

        Parameters
        ----------
        statistic, n, seed, level
            As for any fit.
        cluster, kind
            Only the parametric bootstrap keeps the groups as they are.
        """
        if kind == "rows" or cluster is not None:
            raise LinkfitError("Drawing rows would break up the groups. Use kind='parametric', without cluster=.")
        return super().bootstrap(statistic or (lambda fit: fit.coef), n, None, kind, seed, level=level)

    def robust(self, kind: object = None, *, cluster: object = None, strata: object = None) -> NoReturn:
        """Refused, as the random effects already allow for the groups."""
        raise LinkfitError("Random effects already allow for the groups. For robust errors, fit without them.")

    # What it shows.

    def summary(self) -> Summary:
        """The fixed effects, and the standard deviations and correlations of the random ones."""
        table = self.variances(None)
        table.index = pd.Index([f"{group}: {name}" for group, name in table.index])
        summary = super().summary()
        return replace(summary, sections={**summary.sections, "Random effects": [table.set_axis(["Estimate"], axis=1)]})

    def _title(self) -> str:
        if self._estimate.linear:
            return "Linear mixed model"
        return f"Generalized linear mixed model: {self.family.name} family, {self.link.name} link"

    def _facts(self) -> dict[str, str]:
        groups = ", ".join(f"{len(each.levels):,} of {each.name}" for each in self._estimate.factors)
        if self._estimate.linear:
            method = f"{'REML' if self.reml else 'Maximum likelihood'}, with Satterthwaite's degrees of freedom"
        else:
            method = f"Adaptive quadrature on {self.points} points" if self.points > 1 else "Laplace's approximation"
        return super()._facts() | {"Groups": groups, "Method": method}

    def _measures(self) -> list[str]:
        fit = f"REML criterion: {self.deviance:.2f}" if self.reml else f"Log-likelihood: {self.loglik:.2f}"
        theta = [] if self.theta is None else [f"Theta: {number(self.theta)}"]
        aic = [] if self.reml else [f"AIC: {self.aic:.2f}"]
        return [fit, *aic, *theta, f"Intraclass correlation: {number(self.icc, 3)}"]

    def _statistics(self) -> dict[str, float]:
        names = ("nobs", "deviance", "df_residual", "loglik", "aic", "bic", "icc")
        own = {"sigma": self.sigma if self._estimate.linear else None, "theta": self.theta}
        return {name: getattr(self, name) for name in names} | {k: v for k, v in own.items() if v is not None}

    def _compared_statistics(self) -> dict[str, float]:
        """By maximum likelihood, as REML's do not compare across fixed effects."""
        if self.reml and not self._estimate.has_rows:
            return {"nobs": self.nobs, "sigma": self.sigma}
        # Its deviance is not from a saturated fit, as that of a model without random effects is.
        found = {name: value for name, value in self._for("lrt")._statistics().items() if name != "deviance"}
        return found | ({"sigma": self.sigma} if self._estimate.linear else {})

    def _report_pieces(self) -> Iterator[report.Piece]:
        yield from super()._report_pieces()
        yield from report.of_mixed(self)

    def _revised(self, formula: str | None, changes: Mapping[str, Any]) -> tuple[Request, ModelSpec]:
        return revised_glm(self._estimate, formula, changes)

    def _refit(self, estimate: Estimate) -> LikelihoodFit:
        from linkfit.models.linear import linear_fit_of  # Here, as `update` can turn either kind of fit into the other.

        return linear_fit_of(estimate)

    def _describe(self) -> dict[str, Any]:
        return super()._describe() | {"mixed": describe_mixed(self._estimate)}

    @classmethod
    def _restore_estimate(cls, saved: Mapping[str, Any]) -> Estimate:
        return restore_mixed(saved["mixed"], super()._restore_estimate(saved))
