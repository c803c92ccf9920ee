"""The measures of one design, and the plain statement of those that it lacks."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from linkfit.arrays import Floats, Ints, Mask
from linkfit.doe.efficiency import Criterion
from linkfit.doe.information import Information, block_shifts, inform
from linkfit.doe.model import Model
from linkfit.doe.reading import RunSheet
from linkfit.doe.region import Region, Solid
from linkfit.errors import FormulaError, listing
from linkfit.parallel.threads import single_blas

_VITAL = 1 - 1e-8
_MOST_SETTINGS = 200


@dataclass(frozen=True)
class ModelRegion:
    """The model and the region on which designs are judged."""

    model: Model
    region: Region

    def check(self) -> None:
        """Refuse a model that no design in the region could estimate."""
        if lost := self.model.lost(self._everywhere.estimable):
            advice = (
                "A mixture's model has no intercept and no squares." if self.model.shares else "Remove one of them."
            )
            raise FormulaError(f"The terms {listing(lost)} repeat each other in this region. {advice}")

    @cached_property
    def _everywhere(self) -> Information:
        return inform(self.model.matrix(self.region.landmarks))

    @cached_property
    def blending(self) -> Mask:
        """The columns of a mixture that add up to its hidden intercept, and which no one expects to be zero."""
        weights, rest = self._everywhere.regress(np.ones((len(self.region.landmarks), 1)))
        hidden = bool(self.model.shares) and not self.model.layout.encoder.formula.intercept and np.allclose(rest, 0)
        return np.asarray((np.abs(weights[:, 0]) > 1e-6) & hidden)

    @cached_property
    def contrasts(self) -> dict[str, Floats]:
        """For each term, the combinations of coefficients of which the largest is its size.

        That is its coefficient. For a term of several columns, it is half the difference between any two settings.
        So it is in a mixture, where a product of shares is small everywhere.
        """
        unit = np.eye(len(self.model.columns))
        rows = self.model.matrix(self.region.landmarks if self.model.shares else self.region.extremes)
        found = {}
        for name, columns in self.model.terms.items():
            found[name] = unit[columns]
            values = np.unique(rows[:, columns].round(12), axis=0)
            if len(columns) == 1 and self.model.shares and len(values) > 1:
                found[name] = unit[columns] * np.ptp(values) / 2
            elif len(columns) > 1:
                # Beyond this many settings, an even choice of them stands for all.
                values = values[:: len(values) // _MOST_SETTINGS + 1]
                first, second = np.triu_indices(len(values), 1)
                found[name] = (values[first] - values[second]) / 2 @ unit[columns]
        return found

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
class DesignMeasures:
    """The measures of one design, for a model in a region."""

    sheet: RunSheet
    target: ModelRegion

    @cached_property
    def points(self) -> Floats:
        """The coded settings of the model's factors."""
        return self.sheet.settings(self.target.model.names)

    @cached_property
    def information(self) -> Information:
        """What the runs tell about the coefficients."""
        return inform(self.target.model.matrix(self.points), self.sheet.blocks)

    @cached_property
    def complete(self) -> bool:
        """Whether every coefficient can be estimated."""
        return bool(self.information.estimable.all())

    def variance(self, points: Floats) -> Floats:
        """The variance of the prediction at coded points, over the error variance."""
        return self.information.variance(self.target.model.matrix(points))

    @property
    def std_error(self) -> Floats:
        """Each coefficient's standard error over sigma, or NaN if it has no estimate."""
        variance = self.information.variance(np.eye(len(self.target.model.columns)))
        return np.where(np.isfinite(variance), np.sqrt(variance), np.nan)

    def power(self, effect: float, significance: float) -> Floats:
        """The least chance that each term's test rejects, when the term's size is `effect` times sigma."""
        target = self.target
        terms = target.model.terms.values()
        variance = np.array([self.information.variance(rows).max() for rows in target.contrasts.values()])
        tested = np.isfinite(variance) & [not target.blending[columns].any() for columns in terms]
        shift = np.where(tested, effect**2 / variance, np.nan)
        return f_power(np.array(list(map(len, terms))), self.information.df_residual, shift, significance)

    @cached_property
    def _replicates(self) -> Ints:
        """A number for each run, which is shared by those with the same settings in the same block."""
        return np.unique(np.column_stack([self.sheet.blocks, self.points.round(8)]), axis=0, return_inverse=True)[1]

    @property
    def _df_pure_error(self) -> int:
        return len(self.points) - int(self._replicates.max()) - 1

    def omitted(self, larger: Model) -> tuple[Floats, Floats]:
        """The regression of another model's columns on this one's: the alias matrix, and what is left of them."""
        columns = larger.matrix(self.sheet.settings(larger.names))
        return self.information.regress(columns - block_shifts(columns, self.sheet.blocks))

    def lack_of_fit_power(self, larger: Model, effects: Floats, significance: float) -> Floats:
        """The chance of finding lack of fit, if one column of another model has its coefficient in `effects`."""
        left = self.omitted(larger)[1]
        # A column that varies among replicates would add to the pure error too.
        steady = np.isclose(block_shifts(left, self._replicates) + left.mean(axis=0), left, atol=1e-6).all(axis=0)
        shift = np.where(steady, effects**2 * np.square(left).sum(axis=0), np.nan)
        pure = self._df_pure_error
        return f_power(self.information.df_residual - pure or math.nan, pure, shift, significance)

    @cached_property
    def lost_run(self) -> dict[str, Floats]:
        """For each run, its leverage and what its loss would do to the determinant and to the standard errors."""
        information = self.information
        runs = len(self.points)
        sizes = np.bincount(self.sheet.blocks)[self.sheet.blocks]
        # A run that is alone in its block tells of nothing but the block.
        alone = (sizes == 1) & (runs > 1)
        left = np.where(alone, 1, np.where(information.leverage < _VITAL, 1 - information.leverage, 0))
        kept = left * (1 - 1 / runs) / np.where(sizes > 1, 1 - 1 / sizes, 1)
        shares = np.square(information.influence / self.std_error[:, None])
        # The intercept is seldom of interest, and with blocks its meaning would change.
        largest = shares[int(self.target.model.layout.encoder.formula.intercept) :].max(axis=0)
        rise = np.sqrt(1 + np.divide(largest, left, out=np.full(runs, np.inf), where=left > 0)) - 1
        costs = {"d_loss": 1 - kept ** (1 / len(shares)), "std_error_rise": np.where(alone, 0, rise)}
        unknown = 0 if self.complete else np.nan
        return {"leverage": np.minimum(information.leverage, 1)} | {
            name: each + unknown for name, each in costs.items()
        }

    @cached_property
    def measures(self) -> dict[str, float | bool | None]:
        """The figures by which designs are compared."""
        runs = len(self.points)
        blocks = self.sheet.blocks
        information = self.information
        pure = self._df_pure_error
        solid = self.target.region.solid
        return {
            "runs": runs,
            "blocks": int(blocks.max()) + 1,
            "estimable": self.complete,
            "df_residual": information.df_residual,
            "df_lack_of_fit": information.df_residual - pure,
            "df_pure_error": pure,
            **self._precision(),
            "max_leverage": min(float(information.leverage.max()), 1.0),
            "std_error_rise": float(self.lost_run["std_error_rise"].max()),
            "rotatability": rotatability(self.points) if solid else math.nan,
            "rotatable": self._rotatable(solid) if solid and self.complete else None,
            "orthogonal_blocks": information.orthogonal_blocks if blocks.any() else None,
        }

    def _precision(self) -> dict[str, float]:
        """The efficiencies and the variance of prediction, which are 0 and infinite if a coefficient is lost."""
        region = self.target.region
        matrix = self.information.matrix
        runs = len(self.points)
        ratios = dict.fromkeys("dagi", 0.0)
        determinant = 0.0
        mean = math.inf
        most = math.inf
        if self.complete:
            determinant = Criterion().value(matrix)
            mean = 1 / Criterion(self.target.moments).value(matrix) / runs
            inside = self.points[region.inside(self.points)]
            most = float(self.variance(np.vstack([region.landmarks, region.sample, inside])).max())
            ratios |= {letter: rule.value(matrix) / best for letter, (rule, best) in self.target.ideals.items()}
            ratios["g"] = len(matrix) / (runs * most)
        # The ideals are approached from below, so a design that is itself ideal could seem to beat them.
        cap = 1.0 if region.holds(self.points) else math.inf
        efficiencies = {f"{letter}_efficiency": min(ratio, cap) for letter, ratio in ratios.items()}
        return efficiencies | {"determinant": determinant, "mean_variance": mean, "max_variance": most}

    def _rotatable(self, region: Solid) -> bool:
        shells = (self.variance(region.directions * region.radius * share) for share in (0.5, 1.0))
        return all(np.ptp(shell) <= 1e-3 * shell.max() for shell in shells)

    def notes(self) -> Iterator[str]:
        """What this design cannot do."""
        measures = self.measures
        if lost := self.target.model.lost(self.information.estimable):
            yield (
                f"It cannot estimate the model: there is no separate estimate of {listing(lost)}. So its efficiencies "
                "are 0 and it cannot predict throughout the region. Add runs, or use a smaller model."
            )
        if not measures["df_residual"]:
            yield "No runs are left to estimate the error, so there are no tests and no power. Add runs."
            return
        if not measures["df_pure_error"]:
            yield "No run is repeated within a block, so lack of fit cannot be tested. Repeat some runs."
        elif not measures["df_lack_of_fit"]:
            yield "The model fits every distinct point exactly, so lack of fit cannot be tested. Add other points."
        if vital := int((self.information.leverage >= _VITAL).sum()):
            yield f"The leverage is 1 for {vital} of its runs, so a bad result there would leave no residual."
        if self.target.blending.any():
            yield "A component's own coefficient is a response and not an effect, so it has no test."
        if measures["orthogonal_blocks"] is False:
            yield "Its blocks are not orthogonal to the model, so the fit must include Block."
        if not self.target.region.holds(self.points):
            yield "Some runs lie outside the region, so an efficiency can exceed 1."


def f_power(df: Floats | float, df_error: int, shift: Floats, significance: float) -> Floats:
    """The chance that an F test rejects at some noncentralities, or NaN if there is no estimate of error."""
    critical = special.fdtri(df, df_error or math.nan, 1 - significance)
    missed = special.ncfdtr(df, df_error or math.nan, shift, critical)
    # SciPy gives NaN far into the tail.
    return np.asarray(1 - np.where(np.isnan(missed) & (shift > critical), 0, missed))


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
