"""The fit of a response surface."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

import pandas as pd

from linkfit import progress
from linkfit.diagnostics.finding import Findings
from linkfit.errors import check_choice
from linkfit.fitting.choice import with_family
from linkfit.fitting.estimate import Estimate, fit_model
from linkfit.fitting.spec import ModelSpec
from linkfit.formula.products import single_label
from linkfit.inference import comparison
from linkfit.inference.findings import checked
from linkfit.inference.result import TestResult
from linkfit.inference.stepwise import Scope
from linkfit.matrices.request import Request
from linkfit.models import report
from linkfit.models.base import Unseen
from linkfit.models.likelihood import LikelihoodFit, Test
from linkfit.models.linear import LEAST_SQUARES, LinearFit
from linkfit.models.report import Piece
from linkfit.models.request import make_request
from linkfit.models.update import GLM_ARGUMENTS, revised
from linkfit.render.numbers import number
from linkfit.render.results import Equation
from linkfit.render.summary import Summary
from linkfit.reporting import experiment
from linkfit.reporting.equation import build_equation
from linkfit.reporting.labels import checked_labels
from linkfit.reporting.subject import Subject
from linkfit.reporting.table import check_digits
from linkfit.reporting.terms import Labels
from linkfit.saving.frames import describe_frame, restore_frame
from linkfit.saving.surface import describe_surface, restore_surface
from linkfit.surface import analysis, mixture, optimum, screening, terms
from linkfit.surface.aliasing import alias_sentences
from linkfit.surface.anova import surface_anova
from linkfit.surface.canonical import Canonical, canonical
from linkfit.surface.conditions import At, hold, hold_others, one_shape
from linkfit.surface.confirmation import predict_at, settings_in
from linkfit.surface.constraints import Constraints
from linkfit.surface.factors import warn_if_blocks_are_numbers, warn_if_uncentred, with_codings, with_updated_codings
from linkfit.surface.optimum import Optimum
from linkfit.surface.screening import needs_lenth
from linkfit.surface.stationary import StationaryRegion, stationary_region
from linkfit.surface.surface import Surface, factors_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Shape = Literal["box", "sphere", "simplex"] | None
Distances = float | Sequence[float]
_OUTWARD = tuple(step / 2 for step in range(11))
_EITHER_WAY = tuple(step / 2 for step in range(-10, 11))


@dataclass(frozen=True, eq=False, repr=False)
class SurfaceFit(LinearFit):
    """A response surface, as `rsm` returns it: a linear fit whose coefficients are in coded units.

    Predictions take natural units. The analysis of the surface is in the response's own units, also for `log(y)`.
    It averages over blocks and holds covariates at their mean.
    """

    _kind = "rsm"

    def __post_init__(self) -> None:
        if self._estimate.training is not None:
            mixture.refuse_rounded(self._surface)

    @property
    def _surface(self) -> Surface:
        return self._estimate.remembered("surface", lambda: Surface(self._estimate, {}))

    @property
    def coding(self) -> dict[str, tuple[float, float]]:
        """For each factor, the natural values that are coded -1 and +1."""
        return {name: (coding.low, coding.high) for name, coding in self._surface.codings.items()}

    @property
    def direction(self) -> "pd.Series[float]":
        """The unit vector of steepest ascent at the centre, in coded units."""
        surface = one_shape(self._surface, None, "steepest")
        return surface.series(analysis.direction(surface), "direction")

    @property
    def increment(self) -> "pd.Series[float]":
        """The change in each factor, in natural units, for one coded unit along `direction`."""
        return (self.direction * [coding.half for coding in self._surface.codings.values()]).rename("increment")

    @property
    def r_squared(self) -> float:
        """The share of the null deviance that the model explains. For a mixture, that is about the mean."""
        return self._statistics()["r_squared"]

    @property
    def adj_r_squared(self) -> float:
        """R-squared, adjusted for the degrees of freedom."""
        return self._statistics()["adj_r_squared"]

    @property
    def predicted_r_squared(self) -> float:
        """R-squared for predicting each run from the others. It is NaN if the model cannot do without some run."""
        return 1 - terms.press(self._estimate) / (self.null_deviance or math.nan)

    @property
    def null_deviance(self) -> float:
        """The deviance with only the offset and, if the model has one or is of a mixture, the intercept."""
        return self._statistics()["null_deviance"]

    @property
    def df_null(self) -> int:
        """The residual degrees of freedom of the null model."""
        return int(mixture.centred_statistics(self._surface).get("df_null", self._estimate.df_null))

    def global_test(self, test: Test = None) -> TestResult:
        """Test the model against the null model, which for a mixture is that all blends are alike.

        Parameters
        ----------
        test
            As for any linear fit.
        """
        estimate = self._estimate
        surface = self._surface
        if not (centred := mixture.centred_statistics(surface)):
            return super().global_test(test)
        if (chosen := comparison.choose_test(estimate, test)) == "wald":
            return comparison.global_test(mixture.with_intercept(surface) or estimate, test)
        change = centred["null_deviance"] - self.deviance
        return comparison.judge_change(estimate, chosen, change, int(centred["df"]), "against the null model")

    def drop1(self, scope: str | Sequence[str] | None = None, test: Test = None) -> pd.DataFrame:
        """Drop each term in turn. A mixture keeps its mean.

        Parameters
        ----------
        scope, test
            As for any linear fit.
        """
        return LinearFit(mixture.with_intercept(self._surface) or self._estimate).drop1(scope, test)

    def step(
        self,
        scope: Scope = None,
        direction: Literal["both", "backward", "forward"] = "both",
        criterion: Literal["aic", "aicc", "bic"] | None = None,
    ) -> Any:
        """Choose among single terms. A factor's first-order term stays while its square or an interaction does.

        Parameters
        ----------
        scope, direction
            As for any linear fit. Groups such as `SO` are taken apart, also in the scope. If no single change helps,
            a square or an interaction may enter together with a first-order term that it lacks.
        criterion : {"aic", "aicc", "bic"}, optional
            The default is the AIC. If the scope has terms enough to fit every run, the AIC would go on until they
            nearly do, so the default is then the AICc, its form for few runs.
        """
        estimate, scope = terms.single_scope(self._surface, scope)
        name: Any = terms.default_criterion(estimate, scope, direction) if criterion is None else criterion
        chosen = LinearFit.step(replace(self, _estimate=estimate), scope, direction, name)
        assert chosen._steps is not None
        steps = chosen._steps.assign(change=chosen._steps["change"].map(single_label))
        return replace(self._refit(chosen._estimate), _steps=steps, _choices=chosen._choices)

    def effects(self, method: Literal["lenth", "residual"] | None = None) -> pd.DataFrame:
        """The effects of two-level factors: the mean response where a term is +1, less that where it is -1.

        Parameters
        ----------
        method : {"lenth", "residual"}, optional
            Where the errors come from. By default from the residuals, or if there are none from the smaller effects.

        Returns
        -------
        pandas.DataFrame
            `effect`, `std_error`, `p_value` and `aliases`, for each product of distinct factors in the model.
        """
        return screening.effects(self._surface, method)

    def curvature_test(self) -> TestResult:
        """Test the runs at the centre against those at the corners, on pure error."""
        return screening.curvature_test(self._surface)

    def predict(
        self,
        new: object = None,
        scale: Literal["response", "link", "odds"] = "response",
        interval: Literal["confidence", "prediction"] | None = None,
        level: float = 0.95,
        *,
        unseen: Unseen = "error",
        weights: object = None,
    ) -> "pd.Series[float] | pd.DataFrame":
        """Predict on the fitted scale, from settings in natural units.

        Parameters
        ----------
        new : table, path, Optimum or Compromise, optional
            A result such as that of `optimize`, or its `point`, gives one row, which averages over any blocks.
        scale, interval, level, unseen, weights
            As for any linear fit. With ``weights=3``, a prediction interval is for the mean of three runs.
        """
        if (settings := settings_in(new)) is None:
            return super().predict(new, scale, interval, level, unseen=unseen, weights=weights)
        check_choice("scale", scale, ("response", "link"))
        return predict_at(self._surface, settings, interval, level, weights)

    def equation(
        self, digits: int = 4, labels: Labels = None, *, units: Literal["coded", "natural"] = "coded"
    ) -> Equation:
        """The fitted equation.

        Parameters
        ----------
        digits, labels
            As for any fit.
        units : {"coded", "natural"}
            In natural units large terms cancel, so they get as many more digits as keep the predictions as exact.
        """
        check_choice("units", units, ("coded", "natural"))
        check_digits(digits)
        return build_equation(
            self._subject(), checked_labels(labels, [self._estimate]), digits, natural=units == "natural"
        )

    def aliases(self, most: int = 15) -> list[str]:
        """A sentence for each estimate that also holds, wholly or in part, effects that the model leaves out.

        These are the main effects and two-factor interactions of all the design's factors, in coded units.

        Parameters
        ----------
        most : int
            How many partial aliases to name for each estimate. Whole ones are all named.
        """
        return alias_sentences(self._surface, most)

    def check(self) -> Findings:
        """Look for faults as for any linear fit, and note each estimate's aliases in the design.

        Returns
        -------
        Findings
            Each fault in a plain sentence, with the code that mends it. It is empty, and false, if there is none.
        """
        return replace(super().check(), notes=tuple(self.aliases()))

    def anova(self, type: Literal[1, 2, 3] = 1, test: Test = None) -> pd.DataFrame:
        """Test each group of terms, and split the residuals into `Lack of fit` and `Pure error`.

        Parameters
        ----------
        type, test
            As for any linear fit. Type 2 tests each single term, after all that do not contain it.
        """
        compute = partial(surface_anova, self._surface, type, test)
        with progress.activity("Testing terms"):
            if (type, test) != (1, None):
                return compute()
            # The default one is saved with the fit.
            return self._estimate.remembered("surface anova", compute).copy()

    def canonical(self, at: At = None) -> Canonical:
        """The stationary point, the curvature along each principal axis, and what kind of point it is.

        Parameters
        ----------
        at : dict, optional
            Values for other variables. A categorical one that interacts with the factors needs one, unless a block.
        """
        return canonical(one_shape(self._surface, at, "canonical"))

    def stationary_region(self, level: float = 0.95, at: At = None) -> StationaryRegion:
        """The confidence region of the stationary point. Ask whether a point is ``in`` it, or `test` one.

        Parameters
        ----------
        level : float
            The coverage.
        at : dict, optional
            As for `canonical`.
        """
        return stationary_region(one_shape(self._surface, at, "stationary_region"), level)

    def steepest(self, distances: Distances = _OUTWARD, descent: bool = False, at: At = None) -> pd.DataFrame:
        """The path of steepest ascent: the best point at each distance from the centre.

        Parameters
        ----------
        distances : sequence of float
            In coded units.
        descent : bool
            Go down instead.
        at : dict, optional
            Values for other variables.

        Returns
        -------
        pandas.DataFrame
            Each factor in natural units, each as ``<name>_coded``, and `predicted` in the response's own units. A
            categorical variable that interacts with the factors has a column with its best level.
            ``attrs["notes"]`` says how the others were held.
        """
        return analysis.steepest(hold_others(self._surface, at), distances, descent=descent)

    def canonical_path(self, distances: Distances = _EITHER_WAY, descent: bool = False, at: At = None) -> pd.DataFrame:
        """Points either side of the stationary point along a ridge, laid out as by `steepest`.

        Parameters
        ----------
        distances : sequence of float
            From the stationary point, in coded units.
        descent : bool
            Follow the axis that falls most or rises least, as along a valley.
        at : dict, optional
            As for `canonical`.
        """
        return analysis.canonical_path(one_shape(self._surface, at, "canonical_path"), distances, descent=descent)

    def optimize(
        self,
        goal: Literal["max", "min"] | float = "max",
        region: Shape = None,
        bounds: Mapping[str, tuple[float, float]] | None = None,
        at: At = None,
        level: float = 0.95,
        *,
        constraints: Constraints = None,
    ) -> Optimum:
        """Find the best settings, and the best level of each categorical variable that is not a block.

        A quadratic's optimum is global, also on a saddle. With terms of higher order it comes from a thorough search.

        Parameters
        ----------
        goal : {"max", "min"} or float
            Of the response in its own units. A number is a target, and the most central point that meets it is chosen.
        region : {"box", "sphere"}, optional
            By default, the region that the runs explored. Otherwise the whole box that they span, or the whole
            sphere through the farthest of them. A mixture always keeps to its simplex.
        bounds : dict, optional
            Other (low, high) sides for the region, in natural units. Sides beyond the runs make the region a box.
        at : dict, optional
            Values at which to hold any variables. A list of levels is averaged over.
        level : float
            The coverage of the intervals.
        constraints : list of str, optional
            Linear constraints in natural units, such as ``["Time + Temp <= 265"]``.
        """
        surface, fixed = hold(self._surface, at)
        searched = optimum.choose_region(surface, region, optimum.checked_bounds(bounds, surface.factors), fixed)
        searched = optimum.constrained(searched, constraints, surface.codings)
        return optimum.optimize(surface, optimum.checked_goal(goal), searched, level)

    def plot(self, kind: str | None = None, **options: Any) -> "Figure":
        """Draw the surface, or any plot of a linear fit.

        Parameters
        ----------
        kind : str, optional
            "contour" or "surface", with a slice through the optimum for each pair of factors, or "path" for the
            steepest ascent. For two-level factors, "half_normal", "pareto" or "interaction". The default is "ternary"
            for a mixture, and "half_normal" for a saturated two-level fit. For the other kinds, see `Fit.plot`.
        **options
            `x` and `y` choose the factors, `at` holds others, `goal` is "max" or "min", and `ax` is where to draw.
            Contours take `constraints`, as `optimize` does. Every kind takes `labels` and `title`.
        """
        from linkfit.plots import kinds, screening, surface

        kind = kind or ("half_normal" if needs_lenth(self._surface) else surface.default_kind(self._surface))
        if kind in ("means", "marginal"):
            self._require_free_variables(f"a plot of {kind}()")
        if kind == "effect":
            analysis.refuse_mixture(self._surface, "an effect plot, which varies one of them alone,")
        return kinds.plot(self._estimate, kind, {**surface.KINDS, **screening.KINDS}, **options)

    def _require_free_variables(self, what: str) -> None:
        analysis.refuse_mixture(self._surface, f"{what}, which varies one of them alone,")

    def summary(self) -> Summary:
        """The linear fit's summary, its analysis of variance, and the stationary point or the way uphill.

        A saturated two-level fit shows its effects instead, with Lenth's test.
        """
        plain = super().summary()
        surface = self._surface
        if needs_lenth(surface):
            return replace(plain, tabled=False, measures=[], sections=experiment.screening_sections(surface))
        sections = experiment.effect_sections(surface) | ({"Aliases": aliases} if (aliases := self.aliases()) else {})
        if "Pure error" in (table := self.anova()).index:
            sections |= experiment.anova_sections(table)
        sections |= experiment.curvature_sections(surface) | experiment.shape_sections(surface)
        return replace(plain, sections=sections)

    def _measures(self) -> list[str]:
        lines = super()._measures()
        if not math.isnan(predicted := self.predicted_r_squared):
            lines.insert(2, f"Predicted R-squared: {number(predicted, 4)}")
        return lines

    def _statistics(self) -> dict[str, float]:
        return super()._statistics() | mixture.centred_statistics(self._surface)

    def _title(self) -> str:
        return "Response surface, in coded units" if self._surface.coded else "Response surface"

    def _facts(self) -> dict[str, str]:
        coded = experiment.spelled_codings(self._surface)
        return super()._facts() | ({"Coding": coded} if coded else {})

    def _revised(self, formula: str | None, changes: Mapping[str, Any]) -> tuple[Request, ModelSpec]:
        request = revised(self._estimate, formula, changes, (*GLM_ARGUMENTS, "coding"))
        request, spec = with_family(request, self._estimate.spec, changes)
        old = self._estimate.design.encoder
        return with_updated_codings(request, changes.get("coding"), old, new_data="data" in changes), spec

    def _subject(self) -> Subject:
        return replace(super()._subject(), surface=self._surface)

    def _report_pieces(self) -> Iterator[Piece]:
        yield from super()._report_pieces()
        yield from report.of_surface(self)

    def _describe(self) -> dict[str, Any]:
        surface = {"anova": describe_frame(self.anova()), **describe_surface(self._surface)}
        return super()._describe() | {"surface": surface}

    @classmethod
    def _restore_estimate(cls, saved: Mapping[str, Any]) -> Estimate:
        estimate = super()._restore_estimate(saved)
        surface = saved["surface"]
        return estimate.knowing(
            {"surface anova": restore_frame(surface["anova"]), **restore_surface(surface, estimate)}
        )

    def _refit(self, estimate: Estimate) -> LikelihoodFit:
        coded = {name for name, _, _ in estimate.design.arguments.coding} & set(estimate.design.encoder.inputs)
        if estimate.linear and (coded or factors_of(estimate)) and not (estimate.mixed or estimate.smooth):
            return SurfaceFit(estimate)
        return super()._refit(estimate)


def rsm(
    formula: str,
    data: object,
    *,
    coding: Mapping[str, tuple[float, float]] | None = None,
    weights: object = None,
    freq: object = None,
    subset: object = None,
) -> SurfaceFit:
    """Fit a response surface.

    Parameters
    ----------
    formula : str
        A formula whose factors are in `FO` (first order), `TWI` (two-way interactions), `PQ` (pure quadratics) or
        `SO` (all three), such as ``"y ~ Block + SO(Time, Temp)"``, or are plain terms, as in ``"y ~ A * B * C"``.
        On a run sheet, `.` is its factors.
    data : table or path
        As for `lm`, with the factors in natural units.
    coding : dict, optional
        For each factor, the (low, high) values that are coded -1 and +1. A run sheet from `linkfit.doe` needs
        none. Otherwise a factor without one is used as it is.
    weights, freq, subset : str or array, optional
        As for `lm`.

    Returns
    -------
    SurfaceFit

    Examples
    --------
    >>> sheet = lk.doe.ccd({"Time": (80, 90), "Temp": (170, 180)}, center=3, seed=1)
    >>> sheet["y"] = 80 - (sheet.Time - 86) ** 2 / 20 - (sheet.Temp - 177) ** 2 / 30 + sheet.run % 3 / 100
    >>> lk.rsm("y ~ SO(Time, Temp)", sheet).canonical().point.round().tolist()
    [86.0, 177.0]
    """
    request = with_codings(make_request(formula, data, weights, freq, subset), coding)
    fit = SurfaceFit(checked(fit_model(request, LEAST_SQUARES)))
    warn_if_uncentred(fit._surface, coding or ())
    warn_if_blocks_are_numbers(fit._estimate)
    return fit
