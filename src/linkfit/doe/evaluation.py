"""Judge designs, alone or side by side, before anything is run."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from linkfit.arrays import Floats, Mask
from linkfit.doe.arguments import RUN, Factors, positive
from linkfit.doe.information import inform
from linkfit.doe.levels import Categories
from linkfit.doe.measures import DesignMeasures, ModelRegion
from linkfit.doe.model import Model, cubic_terms
from linkfit.doe.reading import RunSheet, SheetLike, coded_column, read_sheet
from linkfit.doe.region import Region, Solid
from linkfit.doe.space import DesignSpace, design_space
from linkfit.doe.views import describe, draw
from linkfit.errors import LinkfitError, check_choice, listing
from linkfit.surface.constraints import Constraints

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False, eq=False)
class Evaluation:
    """How well some designs would support a model. Printing it shows them side by side.

    Attributes
    ----------
    effect, significance
        The size of coefficient, in units of sigma, and the level of the test for which `power` is given.
    """

    _designs: Mapping[str, DesignMeasures]
    _space: DesignSpace
    effect: float
    significance: float

    @property
    def measures(self) -> pd.DataFrame:
        """A row for each design: its size, degrees of freedom, efficiencies, variances, leverage and symmetry."""
        return pd.DataFrame([design.measures for design in self._designs.values()], index=list(self._designs))

    @property
    def std_error(self) -> pd.DataFrame:
        """The standard error of each coefficient over sigma, with a column for each design."""
        return self._by_design(lambda design: design.std_error, self._target.model.columns)

    @property
    def power(self) -> pd.DataFrame:
        """The chance of detecting each term, with a column for each design. A term's categories are tested together."""
        return self._by_design(lambda design: design.power(self.effect, self.significance), self._target.model.terms)

    @property
    def lost_run(self) -> pd.DataFrame:
        """By design and run: its `leverage`, and the `d_loss` and the largest `std_error_rise` if it were lost."""

        def costs(design: DesignMeasures) -> pd.DataFrame:
            frame = design.sheet.frame
            return pd.DataFrame(design.lost_run, index=pd.Index(frame.get(RUN, frame.index), name=RUN))

        return self._stacked(costs)

    def alias_matrix(self, model: str | None = None) -> pd.DataFrame:
        """By design and coefficient, how much of each omitted coefficient its estimate holds.

        Parameters
        ----------
        model
            A larger model, or just the terms to add. The default is the second order, or the third if none of the
            second is omitted.
        """
        larger, omitted = self._larger(model)
        names = np.compress(omitted, larger.columns)

        def weights(design: DesignMeasures) -> pd.DataFrame:
            matrix = design.omitted(larger)[0][:, omitted].round(12) + 0.0
            return pd.DataFrame(matrix, index=list(self._target.model.columns), columns=names)

        return self._stacked(weights)

    def lack_of_fit_power(self, model: str | None = None) -> pd.DataFrame:
        """By omitted coefficient and design, the chance that the test of lack of fit detects it at `effect` sigma.

        Parameters
        ----------
        model
            As for `alias_matrix`. The power is NaN where a design has no such test.
        """
        larger, omitted = self._larger(model)
        effects = np.full(len(omitted), self.effect)
        if self._space.shares:
            effects[omitted] /= np.ptp(larger.matrix(self._space.region(larger.names).landmarks), axis=0)[omitted] / 2
        power = self._by_design(lambda one: one.lack_of_fit_power(larger, effects, self.significance), larger.columns)
        return power.loc[omitted]

    @property
    def notes(self) -> dict[str, list[str]]:
        """What each design cannot do, in plain words."""
        return {name: list(design.notes()) for name, design in self._designs.items()}

    def variance(self, points: pd.DataFrame | Mapping[str, object]) -> pd.DataFrame:
        """The variance of the prediction over sigma squared, with a column for each design.

        Parameters
        ----------
        points
            The factors' settings, in natural units. The variance is infinite where a design cannot predict.
        """
        frame = points if isinstance(points, pd.DataFrame) else _settings(points)
        names = self._target.model.names

        def at_points(design: DesignMeasures) -> Floats:
            coded = [coded_column(frame, name, design.sheet.codings[name]) for name in names]
            return design.variance(np.column_stack(coded))

        return pd.DataFrame({name: at_points(design) for name, design in self._designs.items()}, index=frame.index)

    def plot(
        self,
        kind: str | None = None,
        *,
        x: str | None = None,
        y: str | None = None,
        scaled: bool = False,
        ax: object = None,
    ) -> "Figure":
        """Plot the variance of prediction.

        Parameters
        ----------
        kind : {"fraction", "dispersion", "contour"}, optional
            The fraction of the region under each variance; its range by distance from the centre; or a map of it.
            The default shows the first two.
        x, y
            The factors of a contour plot, by default the first two. The others are at their centres.
        scaled
            Multiply by the number of runs, to compare designs run for run.
        ax
            Matplotlib axes to draw on, one for each panel.
        """
        return draw(self._designs, kind, x, y, scaled, ax)

    @property
    def _target(self) -> ModelRegion:
        return next(iter(self._designs.values())).target

    def _by_design(self, measure: Callable[[DesignMeasures], Floats], index: Iterable[str]) -> pd.DataFrame:
        return pd.DataFrame({name: measure(design) for name, design in self._designs.items()}, index=list(index))

    def _stacked(self, table: Callable[[DesignMeasures], pd.DataFrame]) -> pd.DataFrame:
        return pd.concat({name: table(design) for name, design in self._designs.items()})

    def _larger(self, formula: str | None) -> tuple[Model, Mask]:
        """A larger model, and which of its columns the evaluated one could not fit anywhere in the region."""
        space = self._space
        model = self._target.model
        second = space.formula("SO")
        # The third order is tried only if the model holds all of the second.
        formulas = [second, " + ".join([second, *cubic_terms(space.codings)])] if formula is None else [formula]
        for each in formulas:
            larger = space.model(each, keep=model.names)
            _check_factors({name: design.sheet for name, design in self._designs.items()}, larger)
            points = space.region(larger.names).landmarks
            own = model.matrix(points[:, [larger.names.index(name) for name in model.names]])
            columns = larger.matrix(points)
            left = inform(own).regress(columns)[1]
            if (omitted := np.linalg.norm(left, axis=0) > 1e-7 * np.linalg.norm(columns, axis=0)).any():
                return larger, omitted
        raise LinkfitError(f"The model already holds every term of {formulas[-1]!r}. Pass a larger one.")

    def __repr__(self) -> str:
        level = f"at the {self.significance:g} level"
        test = f"Power to detect a coefficient of {self.effect:g} sigma {level}"
        if self._space.shares:
            test = f"Power to detect a term that moves the response by {2 * self.effect:g} sigma, {level}"
        elif any(self._target.region.counts):
            test += f", or categories {2 * self.effect:g} sigma apart"
        return describe(self._target, self.measures, test, self.power, self.notes)


def evaluate(
    designs: SheetLike | list[SheetLike] | Mapping[str, SheetLike],
    model: str | None = None,
    *,
    region: str | None = None,
    radius: float | None = None,
    constraints: Constraints = None,
    effect: float = 1.0,
    significance: float = 0.05,
    blocks: bool = True,
    coding: Factors | None = None,
) -> Evaluation:
    """Measure how well one design, or each of several, would support a model.

    Parameters
    ----------
    designs
        A run sheet or its file, a list of them, or a dict of them by name. They are compared in coded units.
    model
        A formula in the coded factors. The default is first order for two-level designs, and otherwise second.
        For a mixture it is Scheffe's, in pseudocomponents.
    region : {"box", "sphere"}, optional
        Where predictions matter. The default is the box, or the sphere if a run goes beyond a low or a high.
    radius
        The region's radius in coded units, by default just enough to hold every run.
    constraints
        Linear limits in natural units, which cut the box. The default is those under which all the designs were
        planned. The total of a mixture is found without them.
    effect
        The coefficient to detect, over sigma. A main effect of 1 moves the response by 2 sigma from low to high,
        or between two categories. In a mixture, each term moves it that far over the region.
    significance
        The level of the two-sided test of each coefficient.
    blocks
        Whether to allow for the blocks of a sheet that has them.
    coding
        The (low, high) or the levels of each factor, for a table of settings that has no coded columns.
    """
    sheets = {name: read_sheet(sheet, coding) for name, sheet in _named(designs).items()}
    if not blocks:
        sheets = {name: replace(sheet, blocks=np.zeros_like(sheet.blocks)) for name, sheet in sheets.items()}
    codings = {name: each for sheet in sheets.values() for name, each in sheet.codings.items()}
    if constraints is None and region is None:
        first, *others = (sheet.constraints for sheet in sheets.values())
        constraints = [each for each in first if all(each in other for other in others)]
    space = design_space(codings, constraints, list(sheets.values()), stated=coding is not None)
    sheets = {name: _in_common_units(name, sheet, space) for name, sheet in sheets.items()}
    compiled = space.model(space.formula(_order(list(sheets.values()), space)) if model is None else model)
    _check_factors(sheets, compiled)
    target = ModelRegion(compiled, _region(list(sheets.values()), space, compiled.names, region, radius))
    target.check()
    measured = {name: DesignMeasures(sheet, target) for name, sheet in sheets.items()}
    return Evaluation(measured, space, positive("effect", effect, 1000), positive("significance", significance, 1))


def _settings(points: Mapping[str, object]) -> pd.DataFrame:
    """Columns of settings as a table. A single value stands for all rows."""
    try:
        columns = dict(points)
        return pd.DataFrame(columns, index=[0] if all(map(np.isscalar, columns.values())) else None)
    except (TypeError, ValueError):
        raise LinkfitError("Give the points as a DataFrame, or as a dict of equally long lists by factor.") from None


def _in_common_units(label: str, sheet: RunSheet, space: DesignSpace) -> RunSheet:
    """Categories and constraints are in natural units, so their factors must be coded alike in all designs."""
    codings = dict(sheet.codings)
    actual = sheet.actual.copy()
    for at, (name, own) in enumerate(sheet.codings.items()):
        common = space.codings[name]
        levels, shared = (set(each.levels) if isinstance(each, Categories) else set() for each in (own, common))
        if levels != shared:
            raise LinkfitError(f"{name} has other levels in {label!r} than in another design. Pass coding=.")
        if levels or name in space.tied:
            codings[name] = common
            actual[:, at] = coded_column(sheet.frame, name, common)
    return replace(sheet, codings=codings, actual=actual)


def _order(sheets: list[RunSheet], space: DesignSpace) -> str:
    """FO for designs with two levels and a centre, or with only the vertices of a mixture, and otherwise SO."""
    if space.shares:
        few = all(
            len(np.unique(sheet.settings(list(space.shares)), axis=0)) <= len(space.shares) + 1 for sheet in sheets
        )
        return "FO" if few and len(space.shares) > 2 else "SO"
    return "FO" if all(sheet.two_level for sheet in sheets) else "SO"


def _check_factors(sheets: Mapping[str, RunSheet], model: Model) -> None:
    for label, sheet in sheets.items():
        if absent := [name for name in model.names if name not in sheet.codings]:
            raise LinkfitError(f"{label!r} lacks {listing(absent)}. Give the designs the same factors, or pass model=.")


def _named(designs: SheetLike | list[SheetLike] | Mapping[str, SheetLike]) -> Mapping[str, SheetLike]:
    if isinstance(designs, list | tuple):
        designs = {f"design {at}": design for at, design in enumerate(designs, 1)}
    if not isinstance(designs, Mapping):
        return {"design": designs}
    if not designs:
        raise LinkfitError("There is no design to evaluate. Pass a run sheet, or a dict of them.")
    return {str(name): design for name, design in designs.items()}


def _region(
    sheets: list[RunSheet], space: DesignSpace, names: tuple[str, ...], shape: str | None, radius: float | None
) -> Region:
    numeric = [name for name in names if name in space.ranges]
    points = np.vstack([sheet.settings(numeric) for sheet in sheets])
    if space.constraints or not numeric:
        points = np.zeros((1, 1))
    if shape is None:
        shape = "box" if Solid("box", 1.0, len(numeric)).inside(points).all() else "sphere"
    check_choice("region", shape, ["box", "sphere"])
    needed = max(float(Solid(shape, 1.0, len(numeric)).reach(points).max()), 1.0)
    return space.region(names, shape, needed if radius is None else positive("radius", radius, 100))
