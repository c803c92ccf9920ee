"""A fitted model as numbers, before any labels: what every test, interval and diagnostic starts from."""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import cached_property, partial, wraps
from typing import TYPE_CHECKING, Any, Self, TypeVar

import numpy as np

from linkfit import progress
from linkfit.arrays import Floats, Ints
from linkfit.data.table import Table
from linkfit.errors import ConvergenceError, DataError, LinkfitError
from linkfit.families import Family
from linkfit.fitting import per_row
from linkfit.fitting.covariance import Covariance
from linkfit.fitting.edges import find_edges
from linkfit.fitting.sandwich.assemble import sandwich_covariance
from linkfit.fitting.sandwich.covariance import RobustCovariance
from linkfit.fitting.spec import ModelSpec
from linkfit.formula.encoder import INTERCEPT
from linkfit.formula.syntax import Node
from linkfit.formula.terms import within
from linkfit.likelihoods.base import Likelihood
from linkfit.likelihoods.glm import Counted, Glm, as_glm
from linkfit.likelihoods.optional import Edge
from linkfit.linalg.parameters import ParameterIndex
from linkfit.linalg.rows import Block, Rows
from linkfit.matrices.build import ByRow, build_dataset, resampled, with_mean_weight_one
from linkfit.matrices.design import Dataset, Design
from linkfit.matrices.grid import Input, describe_input
from linkfit.matrices.layout import MOST_COLUMNS
from linkfit.matrices.request import Request
from linkfit.parallel.spread import Absent, no_rows
from linkfit.parallel.threads import single_blas
from linkfit.solvers.problem import Guess, Problem, null_problem
from linkfit.solvers.shape import solve_with_shape
from linkfit.solvers.solution import Attained, ObjectiveAtMinimum, Solution, Solved
from linkfit.solvers.solve import measure, measure_constant, solve

if TYPE_CHECKING:
    from linkfit.fitting.conditional import ConditionalEstimate
    from linkfit.fitting.mixed.estimate import MixedEstimate
    from linkfit.fitting.smooth import SmoothEstimate

T = TypeVar("T")
E = TypeVar("E", bound="Estimate")
_FEW_PARAMETERS = 30


def known_or_computed(compute: Callable[[E], T]) -> "cached_property[T]":
    """A property that is taken from an estimate's `known` under its name, or else computed on first use."""

    @wraps(compute)
    def find(estimate: E) -> T:
        result: T = estimate.known[compute.__name__] if compute.__name__ in estimate.known else compute(estimate)
        return result

    return cached_property(find)


@dataclass(frozen=True, slots=True)
class Training:
    """The rows that an estimate was fitted to, and its objective on them unless that is not smooth."""

    data: Dataset
    optimum: ObjectiveAtMinimum | None


@dataclass(frozen=True)
class Estimate:
    """What was asked for, how rows are encoded, and what was found.

    Attributes
    ----------
    likelihood
        That of `spec`, with what it learned from the design and with any shape at its estimate.
    training
        The rows, unless the estimate was loaded without them.
    known
        Results that were worked out from rows that it does not have, by the name of their property or their key.
    """

    spec: ModelSpec
    design: Design
    likelihood: Likelihood
    solution: Solution
    training: Training | None
    known: Mapping[Hashable, Any] = field(default_factory=dict)

    @property
    def index(self) -> ParameterIndex:
        """Where each parameter lies."""
        return self.solution.index

    @property
    def glm(self) -> Glm:
        """The likelihood, for what needs one mean in each row."""
        return as_glm(self.likelihood)

    @property
    def family(self) -> Family:
        """The family of `glm`."""
        return self.glm.family

    @property
    def linear(self) -> bool:
        """Whether this is least squares."""
        return self.likelihood.quadratic

    @property
    def shrunk(self) -> bool:
        """Whether a penalty pulls the slopes toward zero, and so biases them."""
        return bool(self.spec.penalty and self.spec.penalty.shrinks)

    @property
    def aliased(self) -> bool:
        """Whether some of the design's columns are not fitted."""
        return len(self.solution.columns) < self.design.encoder.width

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The name of each place: `gpa`, `High:gpa` for the outcome `High`, or `zero(gpa)` in the zero part.

        A place that its part lacks has an empty name.
        """
        names = self.design.encoder.column_names
        likelihood = self.likelihood
        if likelihood.predictor_names:
            names = tuple(f"{outcome}:{name}" for outcome in likelihood.predictor_names for name in names)
        elif (owned := self.index.owned) is not None:
            names = tuple(
                _in_part(each.part, name) if has else ""
                for each, row in zip(likelihood.predictors, owned.tolist(), strict=False)
                for name, has in zip(names, row, strict=True)
            )
        return names + tuple(each.name for each in likelihood.predictors if each.free)

    # Random effects, smooths and strata.

    @property
    def mixed(self) -> "MixedEstimate | None":
        """Itself, if it has random effects."""
        return None

    @property
    def smooth(self) -> "SmoothEstimate | None":
        """Itself, if it has penalized smooths."""
        return None

    @property
    def stratified(self) -> "ConditionalEstimate | None":
        """Itself, if it is conditional on strata."""
        return None

    @property
    def has_profiles(self) -> bool:
        """Whether a coefficient can be held at other values, for its limits and its likelihood-ratio test."""
        return not (self.spec.sandwich or self.mixed or self.smooth or self.stratified)

    @property
    def predicting(self) -> "Estimate":
        """The estimate whose predictions are for rows in their own groups."""
        return self

    @property
    def expressions(self) -> list[Node]:
        """What a prediction reads of a row."""
        return self.design.encoder.expressions

    def predictable(self, table: Table, unseen: str) -> Table:
        """Those of some rows that the encoder knows which can be predicted."""
        return table

    # The rows.

    @property
    def has_rows(self) -> bool:
        """Whether its rows can be swept, which those of a loaded fit or of a copy from a cluster cannot."""
        return self.training is not None and not isinstance(self.training.data.rows.blocks, Absent)

    def require_rows(self) -> Training:
        """Refuse what an estimate that was loaded without its data cannot do."""
        return self.training or no_rows()

    @property
    def data(self) -> Dataset:
        """The rows as they were asked for, chosen and stored."""
        return self.require_rows().data

    @property
    def optimum(self) -> ObjectiveAtMinimum:
        """The objective and its curvature at the solution."""
        if (optimum := self.require_rows().optimum) is None:
            raise LinkfitError("A lasso fit has no curvature at its estimates, which this needs. Use lk.glm.")
        return optimum

    @property
    def rows(self) -> Rows:
        """The rows in the solution's working columns, with any settled outcomes marked."""
        # Such a penalty leaves no column to replace and no outcome to settle.
        return self.data.rows if self.shrunk else self.optimum.objective.rows

    def by_row(self, function: Callable[[Block], Floats], names: str | Sequence[str]) -> Any:
        """A series or frame of a function of each working block, which is lazy if the rows are not in memory."""
        return self.data.by_row(self.rows, function, names)

    @known_or_computed
    def inputs(self) -> dict[str, Input]:
        """The columns that the right side reads, with their typical values."""
        return {name: describe_input(self.data, name) for name in self.design.encoder.inputs}

    @known_or_computed
    def ranges(self) -> dict[str, tuple[float, float]]:
        """The least and greatest value of each column that enters as a number."""
        return self.data.ranges

    @known_or_computed
    def fingerprint(self) -> Floats:
        """Sums that differ if the rows do."""
        return self.data.fingerprint

    @known_or_computed
    def counted(self) -> Counted:
        """For a discrete family, which of the responses and their totals are whole numbers."""
        return self.glm.counted(self.rows)

    @cached_property
    def edges(self) -> tuple[Edge, ...]:
        """For a model in parts that has a limit, where each predictor is infinite."""
        return find_edges(self.rows, self.likelihood, self.solution, self.names)

    def knowing(self, results: Mapping[Hashable, Any]) -> Self:
        """The estimate with more results `known`."""
        return replace(self, known={**self.known, **results})

    @cached_property
    def _memory(self) -> dict[Hashable, Any]:
        return dict(self.known)

    def remembered(self, key: Hashable, compute: Callable[[], T]) -> T:
        """A costly result, computed the first time that its key is asked for unless it is `known`."""
        if key not in self._memory:
            self._memory[key] = compute()
        result: T = self._memory[key]
        return result

    # Degrees of freedom.

    @property
    def _observations(self) -> int:
        return self.design.nobs * self.likelihood.responses

    @property
    def df_residual(self) -> int:
        """The rows less the parameters that are not aliased. A table's cells that are fixed at zero do not count."""
        return self.df_unsettled if self.spec.tabulated else self._observations - self.solution.rank

    @known_or_computed
    def df_unsettled(self) -> int:
        """The rows that separation leaves free to vary, less the parameters that they determine."""
        if not self.solution.limit:
            return self._observations - self.solution.rank
        settled = self.rows.sum(lambda block: block.counted(block.has_settled()))
        return self._observations - round(settled) * self.likelihood.responses - len(self.optimum.objective.free)

    @property
    def _null_rank(self) -> int:
        intercept = np.arange(self.design.encoder.formula.intercept)
        return len(self.index.places(intercept)) + len(self.index.free_places)

    @property
    def df_null(self) -> int:
        """The residual degrees of freedom of the null model."""
        return self._observations - self._null_rank

    @property
    def df_model(self) -> int:
        """The parameters beyond those of the null model."""
        return self.solution.rank - self._null_rank

    @property
    def df_dispersion(self) -> float:
        """The degrees of freedom behind the dispersion, which are infinite if it is known."""
        return self.df_unsettled if self.likelihood.dispersion is None else math.inf

    @property
    def df_coefficients(self) -> Floats:
        """The degrees of freedom of each parameter's Wald test."""
        return self.robust.df if self.robust else np.full(len(self.solution.finite), float(self.df_dispersion))

    # The dispersion and the covariance.

    @known_or_computed
    def pearson(self) -> float:
        """Pearson's chi-square."""
        if self.linear:
            return self.solution.deviance
        residuals = partial(per_row.residuals, self.glm, self.solution.coef, "pearson")
        return self.rows.sum(lambda block: block.counted(np.square(residuals(block))))

    @property
    def pearson_dispersion(self) -> float:
        """Pearson's chi-square over the degrees of freedom of the rows that can vary, which separated ones cannot."""
        return self.pearson / self.df_unsettled if self.df_unsettled > 0 else math.nan

    @property
    def dispersion(self) -> float:
        """The likelihood's dispersion if that is known, and otherwise Pearson's estimate."""
        return self.likelihood.dispersion or self.pearson_dispersion

    @cached_property
    def unscaled(self) -> Covariance:
        """The inverse of the information."""
        # Once woken, the threads of BLAS would spin beside the next sweeps. A few parameters do not wake them.
        with single_blas() if self.index.size > _FEW_PARAMETERS else nullcontext():
            return Covariance(*self.optimum.factor.root())

    @known_or_computed
    def covariance(self) -> Covariance | RobustCovariance:
        """The covariance of the working coefficients."""
        if sandwich := self.spec.sandwich:
            solved = Solved(self.solution, self.optimum)
            return sandwich_covariance(self.data, solved, self.unscaled, sandwich, self.df_dispersion)
        return self.unscaled if self.dispersion == 1 else self.unscaled.scaled(self.dispersion)

    @property
    def robust(self) -> RobustCovariance | None:
        """The covariance, if it is a sandwich."""
        return self.covariance if self.spec.sandwich and isinstance(self.covariance, RobustCovariance) else None

    @cached_property
    def std_errors(self) -> Floats:
        """The standard errors, with NaN where there is no finite estimate or a sandwich cannot measure it."""
        errors = np.sqrt(self.covariance.variances(self.index))
        errors[~np.isfinite(self.solution.estimates)] = np.nan
        return errors

    @property
    def deviance_scale(self) -> float:
        """How far a needless coefficient lowers the deviance on average: the dispersion, or a design effect."""
        return self.robust.design_effect if self.spec.surveyed and self.robust else self.dispersion

    # Measures of fit.

    @known_or_computed
    def null_deviance(self) -> float:
        """The deviance with only the offset and, if the model has one, the intercept."""
        problem = null_problem(self.problem)
        formula = self.design.encoder.formula
        if formula.intercept and not formula.offsets and self.likelihood.has_family and self.glm.has_valid_mean:
            return measure_constant(problem)
        try:
            return solve(problem).solution.deviance
        except ConvergenceError:
            # The offset alone can give invalid means where the full model does not.
            return math.nan

    def loglik_at(self, deviance: float) -> float:
        """The log-likelihood of a fit to these rows."""
        if self.spec.surveyed:
            return math.nan
        if by_deviance := self.remembered("loglik by deviance", lambda: self.likelihood.loglik_by_deviance(self.rows)):
            return by_deviance(deviance)

        def saturated(dispersion: float) -> float:
            return self.remembered(("saturated", dispersion), lambda: self.likelihood.saturated(self.rows, dispersion))

        return self.likelihood.loglik(deviance, self.design.nobs, saturated)

    @known_or_computed
    def loglik(self) -> float:
        """The log-likelihood."""
        if self.solution.limit and (own := self.likelihood.distributional) and own.is_unbounded(self.edges):
            return math.inf
        return self.loglik_at(self.solution.deviance)

    def criterion(self, penalty: float, other: Attained | None = None) -> float:
        """Minus twice the log-likelihood plus a penalty for each parameter, of this or another fit to its rows."""
        loglik = self.loglik_at(other.deviance) if other else self.loglik
        return penalty * ((other or self.solution).rank + self.nuisance) - 2 * loglik

    @property
    def nuisance(self) -> int:
        """The number of estimated parameters beyond those of the solution: a dispersion, and a shape."""
        return sum([self.likelihood.dispersion is None, self.likelihood.shape_estimated])

    # Other fits to the encoded rows.

    @property
    def problem(self) -> Problem:
        """The problem that the solution solves, with any shape held at its estimate."""
        return Problem(self.data.rows, self.design.basis, self.solution.columns, self.likelihood, self.spec.penalty)

    @property
    def guess(self) -> Guess | None:
        """A start for a nearby problem on the same stored columns."""
        return Solved(self.solution, self.optimum).guess()

    def attained_by(self, columns: Ints, within: Ints | None = None) -> Attained:
        """How well other columns fit, with any shape held. A penalty is their own, or that of the model `within`."""
        return measure(self.problem.on(columns, within), self.guess)

    def refit(
        self,
        *,
        columns: Ints | None = None,
        counts: ByRow | None = None,
        y: ByRow | None = None,
        hold_shape: bool = True,
    ) -> "Estimate":
        """The fit of other columns, of the rows with new frequencies, or of another response.

        No row is read or encoded again.
        """
        data = resampled(self.data, self.likelihood.response_type, counts, y) if counts or y else self.data
        likelihood = self.likelihood if hold_shape else self.spec.likelihood
        chosen = self.solution.columns if columns is None else columns
        # Other counts change even a constant curvature.
        return solve_model(data, self.spec, chosen, None if counts else self.guess, likelihood)

    def respecified(self, spec: ModelSpec) -> "Estimate":
        """The same solution under a model that differs only in its dispersion or its covariance."""
        same = spec.likelihood is self.spec.likelihood
        likelihood = self.likelihood if same else spec.likelihood.prepared(self.design)
        return Estimate(spec, self.design, likelihood, self.solution, self.require_rows())


def _in_part(part: str, column: str) -> str:
    return within(part, "Intercept") if part and column == INTERCEPT else column


def fit_model(request: Request, spec: ModelSpec) -> Estimate:
    """Encode a request's rows and fit them."""
    with progress.activity("Fitting"), single_blas():
        return solve_model(*prepare_model(request, spec))


def prepare_model(request: Request, spec: ModelSpec) -> tuple[Dataset, ModelSpec]:
    """Encode a request's rows, and settle what its weights mean."""
    wanted = spec.likelihood.response_type
    groupings = spec.sandwich.groupings if spec.sandwich else ()
    grouped = replace(request, groupings=groupings) if groupings or request.groupings else request
    data = build_dataset(grouped, wanted, parts=spec.likelihood.distributional is not None, random=bool(spec.mixing))
    spec = spec.suited_to(data)
    if spec.surveyed and request.weights is not None:
        data = with_mean_weight_one(data, wanted)
    return data, spec


def solve_model(
    data: Dataset,
    spec: ModelSpec,
    columns: Ints | None = None,
    guess: Guess | None = None,
    likelihood: Likelihood | None = None,
) -> Estimate:
    """Fit some columns, by default all. A `likelihood` with its shape held may stand in for that of `spec`."""
    if data.design.encoder.formula.strata:
        from linkfit.fitting.conditional import solve_conditional

        return solve_conditional(data, spec, columns)
    if data.design.encoder.random:
        from linkfit.fitting.mixed.fit import solve_mixed

        return solve_mixed(data, spec, columns)
    if data.design.encoder.formula.smooths:
        from linkfit.fitting.smooth import solve_smooth

        return solve_smooth(data, spec, columns)
    return solve_fixed(data, spec, columns, guess, likelihood)


def solve_fixed(
    data: Dataset, spec: ModelSpec, columns: Ints | None, guess: Guess | None, likelihood: Likelihood | None
) -> Estimate:
    """The same without any random effects or penalties of smooths."""
    design = data.design
    likelihood = (likelihood or spec.likelihood).prepared(design)
    if likelihood.responses > 1 and likelihood.responses * design.encoder.width > MOST_COLUMNS:
        raise DataError(
            f"{len(likelihood.outcomes):,} outcomes of {design.response.name} and {design.encoder.width:,} columns "
            f"make more than the limit of {MOST_COLUMNS:,} coefficients. Group the outcomes, or use fewer terms."
        )
    if spec.penalty:
        spec.penalty.check(likelihood)
    chosen = np.arange(design.encoder.width) if columns is None else columns
    try:
        solution, optimum = solve_with_shape(Problem(data.rows, design.basis, chosen, likelihood, spec.penalty), guess)
    except ConvergenceError:
        if cause := likelihood.obstacle(design):
            raise ConvergenceError(f"The fit did not converge: {cause}") from None
        raise

    return Estimate(spec, design, optimum.objective.likelihood, solution, Training(data, optimum))
