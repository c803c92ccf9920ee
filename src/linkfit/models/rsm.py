"""The fit of a response surface, and goals for several of them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal

import pandas as pd

from linkfit.design.request import Request
from linkfit.errors import LinkfitError, check_choice
from linkfit.inference.estimate import Estimate
from linkfit.models.fit import Fit, LinearFit
from linkfit.models.testing import Test
from linkfit.report.summary import Summary, frame_lines
from linkfit.surface import analysis, optimum
from linkfit.surface.analysis import Canonical
from linkfit.surface.desirability import Compromise, Goal, check_limits, compromise
from linkfit.surface.optimum import Optimum
from linkfit.surface.stationary import StationaryRegion, stationary_region
from linkfit.surface.surface import Surface, has_surface, with_updated_codings

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Distances = float | Sequence[float]
_OUTWARD, _EITHER_WAY = tuple(step / 2 for step in range(11)), tuple(step / 2 for step in range(-10, 11))


class SurfaceFit(LinearFit):
    """A response surface, as `rsm` returns it: a linear fit whose coefficients are in coded units.

    Predictions take natural units. The analysis of the surface averages over blocks and other factors, and holds
    covariates at their mean.
    """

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
        return self._surface.series(analysis.direction(self._surface), "direction")

    @property
    def increment(self) -> "pd.Series[float]":
        """The change in each factor, in natural units, for one coded unit along `direction`."""
        return (self.direction * [coding.half for coding in self._surface.codings.values()]).rename("increment")

    def anova(self, type: Literal[1, 2, 3] = 1, test: Test = None) -> pd.DataFrame:
        """Test each group of terms, and split the residuals into `Lack of fit` and `Pure error`.

        Parameters
        ----------
        type, test
            As for any linear fit.
        """
        estimate, of_terms = self._estimate, super().anova

        def compute() -> pd.DataFrame:
            terms = of_terms(type, test)
            table = pd.concat([terms, estimate.remembered("pure error", lambda: analysis.error_rows(estimate))])
            table.attrs.update(terms.attrs)
            return table

        # The default one is saved with the fit.
        return estimate.remembered("surface anova", compute).copy() if (type, test) == (1, None) else compute()

    def canonical(self) -> Canonical:
        """The stationary point, the curvature along each principal axis, and what kind of point it is."""
        return analysis.canonical(self._surface)

    def stationary_region(self, level: float = 0.95) -> StationaryRegion:
        """The confidence region of the stationary point. Ask whether a point is ``in`` it, or `test` one.

        Parameters
        ----------
        level : float
            The coverage.
        """
        return stationary_region(self._surface, level)

    def steepest(self, distances: Distances = _OUTWARD, descent: bool = False) -> pd.DataFrame:
        """The path of steepest ascent: the best point at each distance from the centre.

        Parameters
        ----------
        distances : sequence of float
            In coded units.
        descent : bool
            Go down instead.

        Returns
        -------
        pandas.DataFrame
            Each factor in natural units, each as ``<name>_coded``, and `predicted`.
        """
        return analysis.steepest(self._surface, distances, descent=descent)

    def canonical_path(self, distances: Distances = _EITHER_WAY, descent: bool = False) -> pd.DataFrame:
        """Points either side of the stationary point along a ridge, laid out as by `steepest`.

        Parameters
        ----------
        distances : sequence of float
            From the stationary point, in coded units.
        descent : bool
            Follow the axis of the least eigenvalue instead of the greatest.
        """
        return analysis.canonical_path(self._surface, distances, descent=descent)

    def optimize(
        self,
        goal: Literal["max", "min"] | float = "max",
        region: Literal["box", "sphere"] = "box",
        bounds: Mapping[str, tuple[float, float]] | None = None,
        at: Mapping[str, object] | None = None,
        level: float = 0.95,
    ) -> Optimum:
        """Find the best settings in a region. The optimum is global, also on a saddle.

        Parameters
        ----------
        goal : {"max", "min"} or float
            A number is a target. Of the points that meet it, the most central is chosen.
        region : {"box", "sphere"}
            The box that the runs span, or the sphere through the farthest of them.
        bounds : dict, optional
            Other (low, high) sides for the box, in natural units.
        at : dict, optional
            Values at which to hold factors, covariates or the block.
        level : float
            The coverage of the intervals.
        """
        surface, fixed = optimum.held_surface(self._estimate, at) if at else (self._surface, {})
        return optimum.optimize(surface, goal, optimum.choose_region(surface, region, bounds, fixed), level)

    def plot(self, kind: str | None = None, **options: Any) -> "Figure":
        """Draw the surface, or any plot of a linear fit.

        Parameters
        ----------
        kind : str, optional
            "contour" or "surface", with a slice through the optimum for each pair of factors, or "path" for the
            steepest ascent. For the other kinds, see `Fit.plot`.
        **options
            `x` and `y` choose the factors, `at` holds others, `goal` is "max" or "min", and `ax` is where to draw.
        """
        from linkfit.plots import kinds, surface

        if kind not in surface.KINDS:
            check_choice("kind of plot", kind or "contour", [*surface.KINDS, *kinds.KINDS])
            return super().plot(kind, **options)
        for name in options:
            check_choice("option", name, ("x", "y", "at", "goal", "ax"))
        return surface.KINDS[kind](self._estimate, **options)

    def summary(self) -> Summary:
        """The linear fit's summary, its analysis of variance, and the stationary point or the way uphill."""
        table = self.anova()
        lack, pure = table.loc["Lack of fit", "df"], table.loc["Pure error", "df"]
        remark = [] if lack and pure else ["Lack of fit cannot be tested: " + _UNTESTABLE[bool(pure)]]
        sections = {"Analysis of variance": [*frame_lines(table), *remark]}
        try:
            if self._surface.curved:
                sections["Canonical analysis"] = repr(self.canonical()).splitlines()
            else:
                steps = pd.DataFrame({"coded": self.direction, "natural": self.increment})
                sections["Steepest ascent, for each coded unit of distance"] = frame_lines(steps)
        except LinkfitError as error:
            sections["The surface"] = [str(error)]
        return replace(super().summary(), sections=sections)

    def _title(self) -> str:
        return "Response surface, in coded units"

    def _facts(self) -> dict[str, str]:
        coded = [f"{name} ({low:g}, {high:g})" for name, low, high in self._estimate.design.request.coding]
        return super()._facts() | ({"Coding": ", ".join(coded)} if coded else {})

    def _own_arguments(self) -> tuple[str, ...]:
        return *super()._own_arguments(), "coding"

    def _completed(self, request: Request, changes: Mapping[str, Any]) -> Request:
        return with_updated_codings(request, changes.get("coding"), new_data="data" in changes)

    def _refit(self, estimate: Estimate) -> Fit:
        if not has_surface(estimate.design.encoder.formula):
            return super()._refit(estimate)
        return SurfaceFit(estimate) if estimate.linear else Fit(estimate)


_UNTESTABLE = {False: "no run is replicated.", True: "the model has a coefficient for each distinct run."}


def _goal(fit: SurfaceFit, importance: float, *ramps: tuple[float, float]) -> Goal:
    if not isinstance(fit, SurfaceFit):
        raise LinkfitError(f"A goal needs a fit from lk.rsm, not a {type(fit).__name__}.")
    return Goal(fit._estimate, ramps, importance)


def maximize(fit: SurfaceFit, low: float, high: float, *, importance: float = 1.0) -> Goal:
    """The goal of a high response, for `desirability`.

    Parameters
    ----------
    fit : SurfaceFit
        The response's surface.
    low, high : float
        The response is of no worth up to `low`, and of full worth from `high`.
    importance : float
        Its weight among the goals.
    """
    check_limits(importance, low, high)
    return _goal(fit, importance, (low, high))


def minimize(fit: SurfaceFit, low: float, high: float, *, importance: float = 1.0) -> Goal:
    """The goal of a low response, for `desirability`.

    Parameters
    ----------
    fit : SurfaceFit
        The response's surface.
    low, high : float
        The response is of full worth up to `low`, and of no worth from `high`.
    importance : float
        Its weight among the goals.
    """
    check_limits(importance, low, high)
    return _goal(fit, importance, (high, low))


def target(fit: SurfaceFit, low: float, aim: float, high: float, *, importance: float = 1.0) -> Goal:
    """The goal of a response near a value, for `desirability`.

    Parameters
    ----------
    fit : SurfaceFit
        The response's surface.
    low, aim, high : float
        The response is of full worth at `aim`, and of none outside `low` and `high`.
    importance : float
        Its weight among the goals.
    """
    check_limits(importance, low, aim, high)
    return _goal(fit, importance, (low, aim), (high, aim))


def desirability(
    goals: Sequence[Goal],
    region: Literal["box", "sphere"] = "box",
    bounds: Mapping[str, tuple[float, float]] | None = None,
    at: Mapping[str, object] | None = None,
) -> Compromise:
    """Find the settings that best suit several responses: the highest weighted geometric mean of their worths.

    Parameters
    ----------
    goals : sequence of Goal
        From `maximize`, `minimize` and `target`.
    region, bounds, at
        As for `SurfaceFit.optimize`. The region is the part that all the fits explored.

    Returns
    -------
    Compromise
    """
    if not (isinstance(goals, Sequence) and goals and all(isinstance(goal, Goal) for goal in goals)):
        raise LinkfitError(
            "desirability takes a list of goals, as in [lk.maximize(fit1, 70, 80), lk.minimize(fit2, 1, 5)]."
        )
    return compromise(goals, region, bounds, {} if at is None else at)
