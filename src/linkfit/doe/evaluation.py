"""Judge designs, alone or side by side, before anything is run."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from linkfit.arrays import Floats
from linkfit.doe.arguments import Factors, positive
from linkfit.doe.measures import Appraisal, Yardstick
from linkfit.doe.model import check_size, compile_model, polynomial
from linkfit.doe.region import Region
from linkfit.doe.sheet import RunSheet, SheetLike, coded_column, read_sheet
from linkfit.doe.views import describe, draw
from linkfit.errors import LinkfitError, check_choice, listing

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

    _designs: Mapping[str, Appraisal]
    effect: float
    significance: float

    @property
    def measures(self) -> pd.DataFrame:
        """A row for each design: its size, degrees of freedom, efficiencies, variances, leverage and symmetry."""
        return pd.DataFrame([design.measures for design in self._designs.values()], index=list(self._designs))

    @property
    def std_error(self) -> pd.DataFrame:
        """The standard error of each coefficient over sigma, with a column for each design."""
        return self._by_coefficient(lambda design: design.std_error)

    @property
    def power(self) -> pd.DataFrame:
        """The chance of detecting each coefficient, with a column for each design."""
        return self._by_coefficient(lambda design: design.power(self.effect, self.significance))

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
        frame = points if isinstance(points, pd.DataFrame) else pd.DataFrame(dict(points))
        names = self._yardstick.model.names

        def at_points(design: Appraisal) -> Floats:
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
    def _yardstick(self) -> Yardstick:
        return next(iter(self._designs.values())).yardstick

    def _by_coefficient(self, measure: Callable[[Appraisal], Floats]) -> pd.DataFrame:
        columns = {name: measure(design) for name, design in self._designs.items()}
        return pd.DataFrame(columns, index=list(self._yardstick.model.columns))

    def __repr__(self) -> str:
        test = f"Power to detect a coefficient of {self.effect:g} sigma at the {self.significance:g} level"
        return describe(self._yardstick, self.measures, test, self.power, self.notes)


def evaluate(
    designs: SheetLike | list[SheetLike] | Mapping[str, SheetLike],
    model: str | None = None,
    *,
    region: str | None = None,
    radius: float | None = None,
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
    region : {"box", "sphere"}, optional
        Where predictions matter. The default is the box, or the sphere if a run goes beyond a low or a high.
    radius
        The region's radius in coded units, by default just enough to hold every run.
    effect
        The coefficient to detect, over sigma. A main effect of 1 moves the response by 2 sigma from low to high.
    significance
        The level of the two-sided test of each coefficient.
    blocks
        Whether to allow for the blocks of a sheet that has them.
    coding
        The (low, high) of each factor, for a table of settings that has no coded columns.
    """
    sheets = {name: read_sheet(sheet, coding) for name, sheet in _named(designs).items()}
    if not blocks:
        sheets = {name: replace(sheet, blocks=np.zeros_like(sheet.blocks)) for name, sheet in sheets.items()}
    codings = {name: each for sheet in sheets.values() for name, each in sheet.codings.items()}
    default = polynomial("FO" if all(sheet.two_level for sheet in sheets.values()) else "SO", codings)
    compiled = compile_model(default if model is None else model, codings)
    check_size(compiled)
    for label, sheet in sheets.items():
        if absent := [name for name in compiled.names if name not in sheet.codings]:
            raise LinkfitError(f"{label!r} lacks {listing(absent)}. Give the designs the same factors, or pass model=.")
    yardstick = Yardstick(compiled, _region(list(sheets.values()), compiled.names, region, radius))
    yardstick.check()
    appraisals = {name: Appraisal(sheet, yardstick) for name, sheet in sheets.items()}
    return Evaluation(appraisals, positive("effect", effect, 1000), positive("significance", significance, 1))


def _named(designs: SheetLike | list[SheetLike] | Mapping[str, SheetLike]) -> Mapping[str, SheetLike]:
    if isinstance(designs, list | tuple):
        designs = {f"design {at}": design for at, design in enumerate(designs, 1)}
    if not isinstance(designs, Mapping):
        return {"design": designs}
    if not designs:
        raise LinkfitError("There is no design to evaluate. Pass a run sheet, or a dict of them.")
    return {str(name): design for name, design in designs.items()}


def _region(sheets: list[RunSheet], names: tuple[str, ...], shape: str | None, radius: float | None) -> Region:
    points = np.vstack([sheet.settings(names) for sheet in sheets])
    if shape is None:
        shape = "box" if Region("box", 1.0, len(names)).holds(points) else "sphere"
    check_choice("region", shape, ["box", "sphere"])
    region = Region(shape, 1.0, len(names))
    needed = max(float(region.reach(points).max()), 1.0)
    return replace(region, radius=needed if radius is None else positive("radius", radius, 100))
