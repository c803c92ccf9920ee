"""What the solver finds: plain numbers, and beside them the objective and its curvature."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, cast

import numpy as np

from linkfit.arrays import Floats, Ints, Mask
from linkfit.likelihoods.base import Likelihood
from linkfit.linalg.basis import Basis
from linkfit.linalg.gram import Cholesky, Gram
from linkfit.linalg.matrix import Matrix
from linkfit.linalg.parameters import ParameterIndex
from linkfit.solvers.objective import Objective
from linkfit.solvers.problem import Guess
from linkfit.solvers.separation import Limit

_ALIAS_TOLERANCE = 1e-7


class Attained(NamedTuple):
    """How well a model fits: its deviance without and with any penalty, and its number of parameters."""

    deviance: float
    objective: float
    rank: int


@dataclass(frozen=True)
class Solution:
    """The infimum of an objective. It holds no rows.

    Attributes
    ----------
    columns, places
        The model columns that are not aliased, and the places of all parameters that are not.
    null
        A combination of the stored columns that shows whether a new row breaks an alias.
    coef, finite
        The working coefficients, and the same for the model's columns with zero for aliased ones. Under separation
        they describe the unsettled outcomes.
    limit
        The separation, if there is any.
    deviance, objective, noise
        The deviance without and with any penalty, and how much of it rounding alone could cause.
    steps, on_boundary
        The steps taken, and the number of rows whose mean lies on the edge of its valid range.
    freedom
        With smooths, the degrees of freedom that each column counts for.
    """

    index: ParameterIndex
    columns: Ints
    places: Ints
    null: Floats | None
    coef: Floats
    finite: Floats
    limit: Limit | None
    deviance: float
    objective: float
    noise: float
    steps: int
    on_boundary: int
    freedom: Floats | None = None

    @property
    def basis(self) -> Basis:
        """How the working columns were made."""
        return self.index.basis

    @property
    def rank(self) -> int:
        """The number of parameters that are not aliased, with any infinite ones. Smooths make it a fraction."""
        return len(self.places) if self.freedom is None else cast(int, float(self.freedom.sum()))

    @property
    def attained(self) -> Attained:
        """How well it fits."""
        return Attained(self.deviance, self.objective, self.rank)

    @property
    def fitted(self) -> Mask:
        """Which places have a parameter that is not aliased."""
        fitted = np.zeros(len(self.finite), dtype=bool)
        fitted[self.places] = True
        return fitted

    @property
    def unbounded(self) -> Mask:
        """Which places have a parameter that separation leaves no finite estimate."""
        return self.fitted & ~np.isfinite(self.estimates)

    @property
    def coefficient_places(self) -> Ints:
        """The places of the coefficients that are not aliased. In a model of parts, a free parameter is one too."""
        return (
            np.intersect1d(self.places, self.index.coefficients) if self.index.owned is None else np.sort(self.places)
        )

    @cached_property
    def estimates(self) -> Floats:
        """The model's parameters: NaN if aliased, and infinite or NaN if separation leaves no finite one."""
        estimates = np.full(len(self.finite), np.nan)
        estimates[self.places] = self.finite[self.places]
        if self.limit:
            signs = self.limit.coefficient_signs(self.index)
            estimates[signs != 0] = signs[signs != 0] * np.inf
        return estimates

    def is_rounding(self, deviance: float) -> bool:
        """Whether a deviance of these rows is zero but for rounding."""
        return abs(deviance) <= 10 * self.noise

    @property
    def perfect(self) -> bool:
        """Whether every row is fitted exactly."""
        return self.is_rounding(self.deviance)

    def contrast_signs(self, likelihood: Likelihood, x: Matrix) -> Floats | None:
        """Under separation, where the likelihood's contrasts, or else its predictors, go for each working row."""
        if not self.limit:
            return None
        separable = likelihood.separable
        return self.limit.row_signs(self.index, x, separable.contrasts if separable else np.eye(self.index.count))

    def inestimable(self, x: Matrix) -> Mask:
        """The working rows whose predictor depends on which of some dependent columns was dropped."""
        if self.null is None:
            return np.zeros(len(x), dtype=bool)
        null = np.pad(self.null, (0, x.width - len(self.null)))
        return np.abs(x.times(null)) > _ALIAS_TOLERANCE * x.sizes(null)


@dataclass(frozen=True, slots=True)
class ObjectiveAtMinimum:
    """The objective at a solution, which holds the rows.

    Attributes
    ----------
    gram, factor
        The curvature and its inverse. Under separation they describe the unsettled outcomes.
    anchor
        Where that was taken, a last short step before the solution. Leverages are exact only there.
    """

    objective: Objective
    gram: Gram
    factor: Cholesky
    anchor: Floats


class Solved(NamedTuple):
    """A solution, and the objective there."""

    solution: Solution
    optimum: ObjectiveAtMinimum

    def guess(self) -> Guess | None:
        """A start for a nearby problem on the same stored columns, if this one is ordinary."""
        solution = self.solution
        penalty = self.optimum.objective.penalty
        # A guess has the information alone, without any penalty's curvature.
        if solution.limit or solution.basis.steps or solution.on_boundary or (penalty and penalty.adds_curvature):
            return None
        return Guess(solution.coef, self.optimum.gram)
