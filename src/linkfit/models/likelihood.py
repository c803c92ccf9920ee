"""What every fit by maximum likelihood has: intervals, tests, the choice of terms, checks and plots."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
import pandas as pd

from linkfit import diagnostics, effects, progress
from linkfit.errors import LinkfitError, listing
from linkfit.fitting.estimate import Estimate, fit_model
from linkfit.fitting.spec import ModelSpec
from linkfit.inference import coefficients, comparison, findings, hypotheses, robust, selection, stepwise, tidy
from linkfit.inference.findings import checked
from linkfit.inference.result import TestResult
from linkfit.inference.trace import trace
from linkfit.matrices.request import Request
from linkfit.models import report
from linkfit.models.base import Fitted
from linkfit.models.report import Piece
from linkfit.render.summary import Summary, deviance_lines
from linkfit.reporting.summary import arranged
from linkfit.saving.estimate import restore_estimate
from linkfit.saving.frames import describe_frame, restore_frame

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from linkfit.diagnostics.finding import Findings
    from linkfit.reporting.subject import Subject

Test = Literal["lrt", "F", "wald"] | None


@dataclass(frozen=True, eq=False, repr=False)
class LikelihoodFit(Fitted):
    """The members of a fit by maximum likelihood, whatever the likelihood."""

    _steps: pd.DataFrame | None = None
    _choices: tuple[stepwise.Choice, ...] = ()

    @property
    def df_residual(self) -> int:
        """The residual degrees of freedom."""
        return self._estimate.df_residual

    @property
    def df_null(self) -> int:
        """The residual degrees of freedom of the null model."""
        return self._estimate.df_null

    @property
    def loglik(self) -> float:
        """The log-likelihood, which is NaN for the quasi families, and for a Tweedie power up to 1 or over 2."""
        return self._estimate.loglik

    @property
    def aic(self) -> float:
        """Akaike's information criterion, as R's `AIC` gives it."""
        return self._estimate.criterion(2)

    @property
    def bic(self) -> float:
        """The Bayesian information criterion. With ``strata()`` it counts the events and not the rows, as R does."""
        return self._estimate.criterion(coefficients.bic_penalty(self._estimate))

    @property
    def n_iter(self) -> int:
        """The number of steps that the solver took."""
        return self._estimate.solution.steps

    @property
    def steps(self) -> pd.DataFrame | None:
        """If `step` chose this model, a row for each change that it made, with the criterion after it."""
        return None if self._steps is None else self._steps.copy()

    def trace(self) -> pd.DataFrame:
        """The iterations of the fit by Fisher scoring, which is iteratively reweighted least squares.

        They are worked out again without the shortcuts that large fits take, so they may differ in number from
        `n_iter`. An estimated theta or power is held.

        Returns
        -------
        pandas.DataFrame
            A row for the start and for each iteration, with the `deviance` and the coefficients.
        """
        return trace(self._estimate)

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
        table = tidy.tidy(self._estimate, exponentiate, interval, test, level, self._coefficient_places)
        return coefficients.of_coefficients(self._estimate, table)

    def confint(self, level: float = 0.95, method: Literal["profile", "wald"] = "profile") -> pd.DataFrame:
        """A confidence interval, `lower` and `upper`, for each coefficient.

        Parameters
        ----------
        level : float
            The coverage.
        method : {"profile", "wald"}
            Profile-likelihood limits are solved for exactly, are penalized under `firth`, and are one-sided for an
            infinite estimate. Robust, mixed, smooth and conditional fits always have Wald's.
        """
        limits, _ = tidy.limits(self._estimate, method, level, self._coefficient_places)
        return pd.DataFrame(
            limits[self._estimate.index.coefficients],
            coefficients.coefficient_index(self._estimate),
            ["lower", "upper"],
        )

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
        *,
        against: Literal["reference", "all", "previous"] = "reference",
        adjust: Literal["tukey", "dunnett", "holm", "bonferroni", "none"] | None = None,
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
        against : {"reference", "all", "previous"}
            Compare each level of a factor with the first, with every earlier one, or with the one before it.
        adjust : {"tukey", "dunnett", "holm", "bonferroni", "none"}, optional
            Make the p-values and intervals hold for all of a factor's comparisons in a subgroup together, or for all
            rows of any other result. The default is Tukey's for all pairs, and otherwise none. Dunnett's is for
            comparisons with the reference. Holm's has no intervals of its own, and gets Bonferroni's.

        Returns
        -------
        pandas.DataFrame
            `estimate`, `std_error`, `lower`, `upper` and `p_value`.
        """
        options = effects.contrast.Options(per, exponentiate, level, against, adjust)
        return effects.contrast.contrast(self._estimate, what, by, at, options)

    def subgroups(
        self,
        x: str | None = None,
        by: str | Sequence[str] | None = None,
        *,
        per: float = 1,
        exponentiate: bool = False,
        level: float = 0.95,
    ) -> pd.DataFrame:
        """One exposure's effect overall and within subgroups, with a test of each interaction.

        Where the model lacks a subgroup variable or its interaction with the exposure, it is fitted again with them,
        for one variable at a time and with the same kind of covariance.

        Parameters
        ----------
        x : str, optional
            The exposure. It can be left out if the model has exactly one interaction.
        by : str or list of str, optional
            Any columns of the data, or bands of a number such as ``"age > 65"``. By default, the variables that
            interact with the exposure.
        per, exponentiate, level
            As for `contrast`.

        Returns
        -------
        pandas.DataFrame
            `n`, any `events`, `estimate`, `std_error`, `lower`, `upper`, `p_value` and `interaction_p`, by variable and
            level, and by contrast if the exposure is a factor. The first row is ``"(Overall)"``, from the model without
            these interactions. The intervals are Wald's. ``attrs["test"]`` names the test of the interactions, which is
            that of `drop1`, and ``attrs["added"]`` has the terms that were added.

        Examples
        --------
        >>> fit.subgroups("smoke", by=["race", "age > 25"], exponentiate=True)
        """
        with progress.activity("Fitting subgroups"):
            return effects.subgroups.subgroups(self._estimate, x, by, per, exponentiate, level)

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
            For independent rows the default is HC3, or HC0 for a model of categories. For clusters it is CR2, with
            Satterthwaite's degrees of freedom, and HC0 and HC1 give the errors of R's `vcovCL`, with t on one less
            than the clusters. With `strata` or sampling weights it is "survey", the errors of R's `svyglm`.
        cluster : str, array or list of str, optional
            Marks the groups within which rows may be correlated, or a survey's primary sampling units. Several
            columns cluster in several ways.
        strata : str or array, optional
            Marks a survey's strata. Its clusters are taken as nested in them.
        """
        return replace(self, _estimate=robust.with_sandwich(self._estimate, kind, cluster, strata))

    def drop1(self, scope: str | Sequence[str] | None = None, test: Test = None) -> pd.DataFrame:
        """Drop each term in turn, giving `df`, `deviance`, `aic`, `statistic` and `p_value`.

        Parameters
        ----------
        scope : str or list of str, optional
            The terms to drop. By default, all that lie within no other.
        test : {"lrt", "F", "wald"}, optional
            As for `global_test`.
        """
        with progress.activity("Dropping terms"):
            return selection.drop1(self._estimate, scope, test)

    def add1(self, scope: str | Sequence[str], test: Test = None) -> pd.DataFrame:
        """Add each term of a scope in turn, giving `df`, `deviance`, `aic`, `statistic` and `p_value`.

        Parameters
        ----------
        scope : str or list of str
            A formula such as ``"~ .^2 + z"``, where the dot is this model. A term is tried only if the model has
            all of the scope's terms that lie within it.
        test : {"lrt", "F", "wald"}, optional
            As for `global_test`.
        """
        with progress.activity("Adding terms"):
            return selection.add1(self._estimate, scope, test)

    def step(
        self,
        scope: str | Sequence[str] | Mapping[str, str] | None = None,
        direction: Literal["both", "backward", "forward"] = "both",
        criterion: Literal["aic", "bic"] = "aic",
    ) -> Self:
        """Drop or add one term at a time while that lowers a criterion.

        Factors stay whole, marginality holds, and every candidate is fitted to the same rows.

        Parameters
        ----------
        scope : str or dict, optional
            The largest model, as in ``"~ .^2"``, or ``{"lower": "~ age", "upper": "~ .^2"}``. By default it is
            this one.
        direction : {"both", "backward", "forward"}
            Whether to drop terms, add them, or do either.
        criterion : {"aic", "bic"}
            A fit with no likelihood gets the QAIC or QBIC: the deviance over the largest model's dispersion, plus the
            same penalty.

        Returns
        -------
        fit
            The chosen fit, with the path to it in `steps`.
        """
        with progress.activity("Choosing terms"):
            chosen, steps = stepwise.step(self._estimate, scope, direction, criterion)
        choices = (
            *(() if self._steps is None else self._choices),
            stepwise.Choice(self._estimate.design.encoder.formula, self._estimate.spec, scope, direction, criterion),
        )
        estimate = chosen if chosen is self._estimate else checked(chosen)
        return replace(self, _estimate=estimate, _steps=steps, _choices=choices)

    def update(self, formula: str | None = None, **changes: Any) -> Any:
        """Fit again with a changed formula or other arguments.

        Parameters
        ----------
        formula : str, optional
            A formula in which each dot is that side of this one, as in ``". ~ . - rank + age"``.
        **changes
            New values for `data` or any other argument of the function that made this fit. A new `family` gets
            its own default link.
        """
        request, spec = self._revised(formula, changes)
        return self._refit(checked(fit_model(request, spec)))

    def check(self) -> "Findings":
        """Look for faults in the model's structure, and then in the spread of the rows about the mended model.

        A model of categories is checked for separation, aliasing and collinearity.

        Returns
        -------
        Findings
            Each fault in a plain sentence, with the code that mends it. It is empty, and false, if there is none.
        """
        return self._estimate.remembered("check", lambda: diagnostics.check.check(self._estimate))

    def plot(
        self,
        kind: str | None = None,
        *,
        x: str | Sequence[str] | None = None,
        y: str | None = None,
        at: Mapping[str, object] | None = None,
        level: float | None = None,
        exponentiate: bool | None = None,
        interval: str | None = None,
        labels: Mapping[str, str] | None = None,
        title: str | None = None,
        terms: str | Sequence[str] | None = None,
        ax: object = None,
        **options: object,
    ) -> "Figure":
        """Draw the fit. Outlying and influential rows are red, and many rows are shaded by their density.

        Parameters
        ----------
        kind : str, optional
            By default "diagnostics". A fit of categories has only "effect", its default, "forest", "pairs",
            "means", "marginal", "contrast" and "actual_expected", and if ordinal "subgroups" and "ratio".
            A model in parts has the first seven, "rootogram", "lift", "double_lift", "gini" and "calibration", and
            with quantile residuals "diagnostics", "residuals", "qq", "scale", "box" and "fit".
            A fit with random effects has no plots of influence, "probability", "mosaic" or "relativity". Its
            "diagnostics" are "residuals", "qq" and a normal plot of each of the groups' effects.

            - "diagnostics": "residuals", "qq", "scale" and "leverage". Binary data and sparse counts get "binned"
              in place of "scale".
            - "residuals": the Tukey-Anscombe plot, with a smoother that is not robust.
            - "qq": against normal quantiles, with quantile residuals for a discrete response.
            - "scale": the size of the residuals.
            - "binned": mean residuals in bins, with the range that chance allows.
            - "box": box plots of the residuals.
            - "predicted": PRESS residuals against the ordinary ones.
            - "leverage": residuals against leverage, with contours of Cook's distance.
            - "williams": jack-knife residuals against leverage, with their cut-offs.
            - "cooks", "atkinson": each row's influence.
            - "box_cox": for a linear fit, the likelihood of each power of the response.
            - "fit": the response against the linear predictor, with the fitted curve.
            - "effect": the mean along each predictor, with its confidence band and the data. Where other variables
              are held, the data are adjusted to those values, as partial residuals are. A log link with an offset
              gives the rate for one unit of exposure, unless `at` sets the exposure.
            - "probability": for a binomial response, two predictors marked by outcome, with the fitted contours.
            - "forest": the estimates and intervals of `table`, without splines.
            - "subgroups": the result of `subgroups`, for the exposure `x` within the levels of `by`.
            - "ratio": the odds, rate or mean ratio along the number `x`, against its value `reference`, which by
              default is the median. A link that gives no ratio gets the difference.
            - "means", "marginal", "contrast": the results of those methods for the variable `x`, with intervals.
              By default "marginal" has all variables, and the others the first factor.
            - "groups": each group's random effects with their intervals, for all groupings or those in `x`.
            - "pairs": the scatter matrix of the predictors and the response.
            - "rootogram": how often each count occurs, against how often the model expects it.
            - "mosaic": the cells of a log-linear model, shaded by their Pearson residuals.
            - "lift": the actual and the predicted rate, in bands of the prediction that have equal exposure.
            - "double_lift": those and the rate of the fit `against`, in bands of the ratio of the two predictions.
            - "calibration": observed against predicted rates in the bands of "lift", with intervals for the observed.
            - "gini", "roc": the Lorenz curve, or a binary response's ROC curve, with the measure that `score` gives.
            - "actual_expected": both rates over bars of exposure, with a panel for each variable.
            - "relativity": the tables of `rating_table` over bars of exposure, with several lines for an interaction.
        x : str or list of str, optional
            For "residuals", "scale", "binned" and "box", the axis: "linear_predictor", "fitted", or any column of
            the data. For "effect", "probability", "pairs" and "mosaic", the variables to show.
            For "subgroups" and "ratio", the one whose effect is drawn.
            For "relativity", the variables to show, and for "actual_expected" any columns or expressions.
        y : str, optional
            For "residuals", "qq" and "box", the kind of residual, as in `residuals`.
        at : dict, optional
            For "effect", "ratio" and "probability", values of other variables: one to hold, or several for curves.
            By default numbers are held at their mean and factors at their reference level, but one variable that
            interacts with `x` gets several curves, unless the curves are of outcomes.
            Values of `x` itself set its range or levels.
        level : float, optional
            The coverage of any intervals, 0.95 by default.
        exponentiate : bool, optional
            For "forest", show ratios on a logarithmic axis. "subgroups" and "ratio" do so unless it is False.
        interval : {"profile", "wald"}, optional
            For "forest", as for `table`.
        labels : dict, optional
            What to call variables, terms, levels (as in ``"race[2]"``) and the response, as for `table`. Other columns
            of the data can have labels too.
        title : str, optional
            The figure's title. An empty one leaves a single panel without.
        terms : str or list of str, optional
            For "forest", the terms to show, in order. "effect", "marginal" and "pairs" show their variables,
            as does "actual_expected". "relativity" shows their tables.
        ax : matplotlib.axes.Axes or array of them, optional
            Where to draw, with one for each panel. By default, on a new figure that pyplot does not manage.
        **options
            For "means", "marginal" and "contrast": `by`, `over`, `effect`, `groups`, `against` and `adjust`, as those
            methods take them. So do `at`, `level` and `exponentiate`. For "subgroups": `by` and `per`.
            For "effect" and "ratio": `by`, for a curve at each level of a variable. For "ratio": `reference`.
            For "lift", "double_lift", "calibration", "gini", "roc" and "actual_expected": held-out `data`, `unseen`
            as for `score`, and where there are bands their number, `bands`. "actual_expected" takes `by` for `x`.
            For "relativity": `base` and `at`, as for `rating_table`.

        Returns
        -------
        matplotlib.figure.Figure
            A notebook shows it, and its `savefig` writes it to a file.

        Examples
        --------
        >>> fit.plot().savefig("diagnostics.png")
        >>> fit.plot("effect", x="dose", at={"sex": ["F", "M"]})
        """
        from linkfit.plots import plot  # Here, as matplotlib takes long to import.

        options |= {"x": x, "y": y, "at": at, "level": level, "exponentiate": exponentiate, "interval": interval}
        return plot(self._estimate, kind, labels=labels, title=title, terms=terms, ax=ax, **options)

    def summary(self) -> Summary:
        """The coefficients, the measures of fit, and notes on whatever the checks found."""
        estimate = self._estimate
        statistic = "z" if np.isinf(estimate.df_coefficients).all() else "t"
        notes = findings.notes(estimate)
        if self._steps is not None:
            changes = listing(self._steps["change"][1:], 20) or "no change"
            notes.append(f"Chosen stepwise by {self._criterion} ({changes}), so its p-values are too optimistic.")
        table = coefficients.wald_table(estimate)
        return arranged(estimate, Summary(self._title(), self._facts(), table, statistic, self._measures(), notes))

    @property
    def _coefficient_places(self) -> set[int]:
        return set(self._estimate.index.coefficients.tolist())

    @property
    def _criterion(self) -> str | None:
        return None if self._steps is None else str(self._steps.columns[-1]).upper().replace("AICC", "AICc")

    def _measures(self) -> list[str]:
        return deviance_lines(self._statistics())

    def _statistics(self) -> dict[str, float]:
        return coefficients.model_statistics(self._estimate)

    def _is_least_squares(self) -> bool:
        return False

    def _subject(self) -> "Subject":
        return replace(super()._subject(), stepwise=self._criterion)

    def _report_pieces(self) -> Iterator[Piece]:
        yield from super()._report_pieces()
        yield from report.of_likelihood_fit(self)

    @abstractmethod
    def _revised(self, formula: str | None, changes: Mapping[str, Any]) -> tuple[Request, ModelSpec]:
        """What `update` is to fit."""

    def _refit(self, estimate: Estimate) -> "LikelihoodFit":
        """The fit that `update` returns."""
        return replace(self, _estimate=estimate, _steps=None)

    def _describe(self) -> dict[str, Any]:
        return super()._describe() | {"notes": findings.notes(self._estimate), "steps": describe_frame(self._steps)}

    @classmethod
    def _restore(cls, saved: Mapping[str, Any]) -> Self:
        return cls(cls._restore_estimate(saved), restore_frame(saved["steps"]))

    @classmethod
    def _restore_estimate(cls, saved: Mapping[str, Any]) -> Estimate:
        return restore_estimate(saved).knowing({"notes": saved["notes"]})

    def _again(self, request: Request, spec: ModelSpec) -> Self:
        if self._steps is None:
            return replace(self, _estimate=checked(fit_model(request, spec)))
        if not self._choices:
            raise LinkfitError(
                "A saved fit does not hold the scope from which its terms were chosen, so that choice cannot be "
                "repeated. Call step() on the full model again."
            )
        request = self._choices[0].start(request)
        for _, then, scope, direction, criterion in self._choices:
            # Under the model of that time, as the dispersion or the errors may have been changed since.
            start = fit_model(request, replace(then, sandwich=spec.sandwich if then.sandwich else None))
            chosen, steps = stepwise.step(start, scope, direction, criterion)
            request = replace(request, formula=str(chosen.design.encoder.formula))
        return replace(self, _estimate=checked(fit_model(request, spec)), _steps=steps)

    def _with_rows(self, request: Request, spec: ModelSpec) -> Self:
        return replace(self, _estimate=fit_model(request, spec))
