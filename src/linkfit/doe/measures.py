"""The measures of one design, and the plain statement of those that it lacks."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from linkfit.arrays import Floats
from linkfit.doe.efficiency import Criterion
from linkfit.doe.information import Information, inform
from linkfit.doe.model import Model
from linkfit.doe.region import Region
from linkfit.doe.sheet import RunSheet
from linkfit.errors import FormulaError, listing
from linkfit.parallel.threads import single_blas


@dataclass(frozen=True)
class Yardstick:
    """The model and the region on which designs are judged."""

    model: Model
    region: Region

    def check(self) -> None:
        """Refuse a model that no design in the region could estimate."""
        rows = self.model.matrix(self.region.landmarks)
        if lost := self.model.lost(inform(rows, np.zeros(len(rows), dtype=int)).estimable):
            raise FormulaError(f"The terms {listing(lost)} repeat each other in this region. Remove one of them.")

    @cached_property
    def moments(self) -> Floats:
        """The region's moments."""
        return self.model.moments(self.region)

    @cached_property
    def ideals(self) -> dict[str, tuple[Criterion, float]]:
        """Each criterion, and the best value that the region allows."""
        rows = self.model.matrix(self.region.landmarks)
        criteria = {"d": Criterion(), "a": Criterion(np.eye(rows.shape[1])), "i": Criterion(self.moments)}
        with single_blas():
            return {letter: (criterion, criterion.best(rows)) for letter, criterion in criteria.items()}


@dataclass(frozen=True)
class Appraisal:
    """One design against a yardstick."""

    sheet: RunSheet
    yardstick: Yardstick

    @cached_property
    def points(self) -> Floats:
        """The coded settings of the model's factors."""
        return self.sheet.settings(self.yardstick.model.names)

    @cached_property
    def information(self) -> Information:
        """What the runs tell about the coefficients."""
        return inform(self.yardstick.model.matrix(self.points), self.sheet.blocks)

    @cached_property
    def complete(self) -> bool:
        """Whether every coefficient can be estimated."""
        return bool(self.information.estimable.all())

    def variance(self, points: Floats) -> Floats:
        """The variance of the prediction at coded points, over the error variance."""
        return self.information.variance(self.yardstick.model.matrix(points))

    @property
    def std_error(self) -> Floats:
        """Each coefficient's standard error over sigma, or NaN if it has no estimate."""
        variance = self.information.variance(np.eye(len(self.yardstick.model.columns)))
        return np.where(np.isfinite(variance), np.sqrt(variance), np.nan)

    def power(self, effect: float, significance: float) -> Floats:
        """The chance that each coefficient's t test rejects, when the coefficient is `effect` times sigma."""
        df = self.information.df_residual or math.nan
        critical = special.fdtri(1, df, 1 - significance)
        shift = np.square(effect / self.std_error)
        missed = special.ncfdtr(1, df, shift, critical)
        # SciPy gives NaN far into the tail.
        return np.asarray(1 - np.where(np.isnan(missed) & (shift > critical), 0, missed))

    @cached_property
    def measures(self) -> dict[str, float | bool | None]:
        """The figures by which designs are compared."""
        runs = len(self.points)
        blocks = self.sheet.blocks
        information = self.information
        pure = runs - len(np.unique(np.column_stack([blocks, self.points.round(8)]), axis=0))
        return {
            "runs": runs,
            "blocks": int(blocks.max()) + 1,
            "estimable": self.complete,
            "df_residual": information.df_residual,
            "df_lack_of_fit": information.df_residual - pure,
            "df_pure_error": pure,
            **self._precision(),
            "max_leverage": min(float(information.leverage.max()), 1.0),
            "rotatability": rotatability(self.points),
            "rotatable": self._rotatable() if self.complete else None,
            "orthogonal_blocks": information.orthogonal_blocks if blocks.any() else None,
        }

    def _precision(self) -> dict[str, float]:
        """The efficiencies and the variance of prediction, which are 0 and infinite if a coefficient is lost."""
        region = self.yardstick.region
        matrix = self.information.matrix
        runs = len(self.points)
        ratios = dict.fromkeys("dagi", 0.0)
        determinant = 0.0
        mean = math.inf
        most = math.inf
        if self.complete:
            determinant = Criterion().value(matrix)
            mean = 1 / Criterion(self.yardstick.moments).value(matrix) / runs
            inside = self.points[region.inside(self.points)]
            most = float(self.variance(np.vstack([region.landmarks, region.sample, inside])).max())
            ratios |= {letter: rule.value(matrix) / best for letter, (rule, best) in self.yardstick.ideals.items()}
            ratios["g"] = len(matrix) / (runs * most)
        # The ideals are approached from below, so a design that is itself ideal could seem to beat them.
        cap = 1.0 if region.holds(self.points) else math.inf
        efficiencies = {f"{letter}_efficiency": min(ratio, cap) for letter, ratio in ratios.items()}
        return efficiencies | {"determinant": determinant, "mean_variance": mean, "max_variance": most}

    def _rotatable(self) -> bool:
        region = self.yardstick.region
        shells = (self.variance(region.directions * region.radius * share) for share in (0.5, 1.0))
        return all(np.ptp(shell) <= 1e-3 * shell.max() for shell in shells)

    def notes(self) -> Iterator[str]:
        """What this design cannot do."""
        measures = self.measures
        if lost := self.yardstick.model.lost(self.information.estimable):
            yield (
                f"It cannot estimate the model: there is no separate estimate of {listing(lost)}. So its efficiencies "
                "are 0 and it cannot predict throughout the region. Add runs, or use a smaller model."
            )
        if not measures["df_residual"]:
            yield "No runs are left to estimate the error, so there are no tests and no power. Add runs."
            return
        if not measures["df_pure_error"]:
            yield "No run is repeated within a block, so lack of fit cannot be tested. Add runs at the centre."
        elif not measures["df_lack_of_fit"]:
            yield "The model fits every distinct point exactly, so lack of fit cannot be tested. Add other points."
        if vital := int((self.information.leverage > 1 - 1e-8).sum()):
            yield f"The leverage is 1 for {vital} of its runs, so a bad result there would leave no residual."
        if measures["orthogonal_blocks"] is False:
            yield "Its blocks are not orthogonal to the model, so the fit must include Block."
        if not self.yardstick.region.holds(self.points):
            yield "Some runs lie outside the region, so an efficiency can exceed 1."


def rotatability(points: Floats) -> float:
    """Draper and Pukelsheim's Q*: the share of the moments up to the fourth that rotation leaves unchanged."""
    runs, factors = points.shape
    squares = np.square(points).sum(axis=1)
    if not squares.any():
        return 1.0
    points = points / math.sqrt(squares.max())
    squares = squares / squares.max()
    # The squared length of the moment matrix follows from the runs' inner products, taken a part at a time.
    inner = (part @ points.T for part in np.array_split(points, runs // 200 + 1))
    whole = sum(np.square(1 + products + products**2).sum() for products in inner) / runs**2 - 1
    return float(3 / factors * (squares.mean() ** 2 + np.square(squares).mean() ** 2 / (factors + 2)) / whole)
