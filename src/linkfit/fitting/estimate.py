"""A fitted model as numbers, before any labels: what every test, interval and diagnostic starts from."""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from linkfit import progress
from linkfit.arrays import Floats, Ints
from linkfit.errors import ConvergenceError, LinkfitError
from linkfit.families import Family
from linkfit.fitting import per_row
from linkfit.fitting.covariance import Covariance
from linkfit.fitting.loglik import Counted, find_counts, saturated_loglik
from linkfit.fitting.sandwich.assemble import sandwich_covariance
from linkfit.fitting.sandwich.covariance import RobustCovariance
from linkfit.fitting.spec import ModelSpec
from linkfit.likelihoods.glm import Glm
from linkfit.linalg.rows import Block, Rows
from linkfit.matrices.build import Design, build_design, with_mean_weight_one
from linkfit.matrices.grid import Input, describe_input
from linkfit.matrices.request import Request
from linkfit.parallel.spread import Absent, no_rows
from linkfit.parallel.threads import single_blas
from linkfit.solvers.problem import Guess, Problem, null_problem
from linkfit.solvers.shape import Theta, solve_with_theta
from linkfit.solvers.solve import Attained, Solution, measure, solve

T = TypeVar("T")


@dataclass(frozen=True)
class Estimate:
    """A model, its design and its solution. Whatever needs another sweep is computed on first use."""

    design: Design
    model: ModelSpec
    solution: Solution
    theta: Theta | None = None

    @property
    def family(self) -> Family:
        """The model's family, with theta filled in if that was estimated."""
        return self.glm.family if self.model.estimates_theta else self.model.family

    @property
    def glm(self) -> Glm:
        """The likelihood, for what only a model with one linear predictor can do."""
        likelihood = self.solution.slope.likelihood
        if not isinstance(likelihood, Glm):
            raise LinkfitError("This does not apply to a multinomial model.")
        return likelihood

    @property
    def linear(self) -> bool:
        """Whether this is least squares."""
        return not self.model.nominal and self.glm.linear

    @property
    def rows(self) -> Rows:
        """The rows, in the solution's working columns."""
        return self.solution.slope.rows

    @property
    def restored(self) -> bool:
        """Whether this was loaded without its data, and so has neither rows nor a curvature."""
        return isinstance(self.rows.blocks, Absent) and not self.solution.gram.table.size

    def require_rows(self) -> None:
        """Refuse what an estimate that was loaded without its data cannot do."""
        if self.restored:
            no_rows()

    @property
    def problem(self) -> Problem:
        """The problem that the solution solves, with any theta held at its estimate."""
        self.require_rows()
        solution, design = self.solution, self.design
        firth = solution.columns if self.model.firth else None
        return Problem(design.rows, design.basis, solution.columns, solution.slope.likelihood, firth)

    @property
    def outputs(self) -> int:
        """The number of linear predictors."""
        return len(self.design.response.levels) - 1 if self.model.nominal else 1

    @property
    def df_residual(self) -> int:
        """The rows less the coefficients that are not aliased. A table's cells that are fixed at zero do not count."""
        return self.df_unsettled if self.model.tabulated else self.design.nobs * self.outputs - self.solution.rank

    @cached_property
    def df_unsettled(self) -> int:
        """The rows that separation leaves free to vary, less the coefficients that they determine."""
        slope = self.solution.slope
        if not slope.limit:
            return self.design.nobs * self.outputs - self.solution.rank
        settled = self.rows.sum(lambda block: 0.0 if block.settled is None else block.counted(block.settled))
        return self.design.nobs - round(settled) - len(slope.free)

    @property
    def df_null(self) -> int:
        """The residual degrees of freedom of the null model."""
        return (self.design.nobs - self.design.encoder.formula.intercept) * self.outputs

    @property
    def df_model(self) -> int:
        """The coefficients beyond those of the null model."""
        return self.solution.rank - self.design.encoder.formula.intercept * self.outputs

    @property
    def df_dispersion(self) -> float:
        """The degrees of freedom behind the dispersion, which are infinite if it is known."""
        return self.df_residual if self.model.family.dispersion is None else math.inf

    @cached_property
    def pearson(self) -> float:
        """Pearson's chi-square."""
        glm, coef = self.glm, self.solution.coef
        if glm.linear:
            return self.solution.deviance
        return self.rows.sum(lambda block: block.counted(np.square(per_row.residuals(glm, coef, "pearson", block))))

    @property
    def pearson_dispersion(self) -> float:
        """Pearson's chi-square over the residual degrees of freedom."""
        return self.pearson / self.df_residual if self.df_residual else math.nan

    @property
    def dispersion(self) -> float:
        """The family's dispersion if that is known, and otherwise Pearson's estimate."""
        return self.model.family.dispersion or self.pearson_dispersion

    @cached_property
    def unscaled(self) -> Covariance:
        """The inverse of the information."""
        self.require_rows()
        root, extra = self.solution.factor.root()
        shape = self.solution.coef.shape
        return Covariance(root.reshape(len(root), *shape), extra.reshape(shape))

    @cached_property
    def covariance(self) -> Covariance | RobustCovariance:
        """The covariance of the working coefficients."""
        if self.model.sandwich:
            return sandwich_covariance(
                self.design, self.solution, self.unscaled, self.model.sandwich, self.df_dispersion
            )
        return self.unscaled if self.dispersion == 1 else self.unscaled.scaled(self.dispersion)

    @property
    def robust(self) -> RobustCovariance | None:
        """The covariance, if it is a sandwich."""
        return self.covariance if self.model.sandwich and isinstance(self.covariance, RobustCovariance) else None

    @property
    def df_coefficients(self) -> Floats:
        """The degrees of freedom of each coefficient's Wald test."""
        return self.robust.df if self.robust else np.full(self.solution.finite.shape, float(self.df_dispersion))

    @cached_property
    def std_errors(self) -> Floats:
        """The standard errors, with NaN where there is no finite estimate or a sandwich cannot measure it."""
        errors = np.sqrt(self.covariance.variances(self.solution.basis))
        errors[~np.isfinite(self.solution.estimates)] = np.nan
        return errors

    @property
    def deviance_scale(self) -> float:
        """How far a needless coefficient lowers the deviance on average: the dispersion, or a design effect."""
        return self.robust.design_effect if self.model.surveyed and self.robust else self.dispersion

    @cached_property
    def null_deviance(self) -> float:
        """The deviance with only the offset and, if the model has one, the intercept."""
        try:
            return solve(null_problem(self.problem)).deviance
        except ConvergenceError:
            # The offset alone can give invalid means where the full model does not.
            return math.nan

    @cached_property
    def inputs(self) -> dict[str, Input]:
        """The columns that the right side reads, with their typical values."""
        return {name: describe_input(self.design, name) for name in self.design.encoder.inputs}

    @cached_property
    def counted(self) -> Counted:
        """For a discrete family, which of the responses and their totals are whole numbers."""
        return "responses" if self.design.whole else find_counts(self.rows, self.family)

    @cached_property
    def _memory(self) -> dict[Hashable, Any]:
        return {}

    def by_row(self, function: Callable[[Block], Floats], names: str | Sequence[str]) -> Any:
        """A series or frame of a function of each working block, which is lazy if the rows are not in memory."""
        return self.design.by_row(self.rows, function, names)

    def recall(self, known: Mapping[str, Any], remembered: Mapping[Hashable, Any]) -> None:
        """Take over results that were computed elsewhere, from rows that this estimate does not have."""
        vars(self).update(known)
        self._memory.update(remembered)

    def remembered(self, key: Hashable, compute: Callable[[], T]) -> T:
        """A costly result, computed the first time that its key is asked for."""
        if key not in self._memory:
            self._memory[key] = compute()
        result: T = self._memory[key]
        return result

    def _saturated(self, dispersion: float) -> float:
        family = self.family
        return saturated_loglik(self.rows, family, self.counted if family.response == "count" else None, dispersion)

    def loglik_at(self, deviance: float) -> float:
        """The log-likelihood of a fit to these rows. As in R, an unknown dispersion is the deviance over the rows."""
        if self.model.surveyed:
            return math.nan
        dispersion = self.model.family.dispersion or deviance / self.design.nobs
        if self.family.log_density is None or not dispersion > 0:
            return math.inf if self.family.log_density and dispersion == 0 else math.nan
        if dispersion == 1 or self.family.variance is np.ones_like:
            saturated = self.remembered("saturated", lambda: self._saturated(1.0))
            saturated -= self.design.nobs * math.log(dispersion) / 2
        else:
            saturated = self._saturated(dispersion)
        return saturated - deviance / (2 * dispersion)

    @cached_property
    def loglik(self) -> float:
        """The log-likelihood."""
        return self.loglik_at(self.solution.deviance)

    def criterion(self, penalty: float, height: Attained | None = None) -> float:
        """Minus twice the log-likelihood plus a penalty for each parameter, of this or another fit to its rows."""
        loglik, rank = (self.loglik_at(height.deviance), height.rank) if height else (self.loglik, self.solution.rank)
        return penalty * (rank + (self.model.family.dispersion is None) + self.model.estimates_theta) - 2 * loglik

    def attained_by(self, columns: Ints, penalized: Ints | None = None) -> Attained:
        """How well other columns of the design fit, with theta held. Firth's penalty is of `penalized`, or its own."""
        problem = self.problem.on(columns)
        if self.model.firth and penalized is not None:
            problem = replace(problem, firth=penalized)
        return measure(problem, self.solution.guess())

    def refitted(self, columns: Ints, *, hold_theta: bool = True) -> "Estimate":
        """The fit of other columns of the design."""
        problem, guess = self.problem.on(columns), self.solution.guess()
        if hold_theta:
            return replace(self, solution=solve(problem, guess))
        return solve_model(self.design, self.model, problem, guess)


def fit_model(request: Request, model: ModelSpec) -> Estimate:
    """Build a request's design and fit it."""
    request = replace(request, groupings=model.sandwich.groupings if model.sandwich else ())
    with progress.activity("Fitting"), single_blas():
        design = build_design(request, model.family)
        model = model.suited_to(design)
        if model.surveyed and request.weights is not None:
            design = with_mean_weight_one(design, model.family)
        return solve_model(design, model, model.problem(design))


def solve_model(design: Design, model: ModelSpec, problem: Problem, guess: Guess | None = None) -> Estimate:
    """Solve a problem on a design, estimating theta too if the model asks for that."""
    try:
        if model.estimates_theta:
            return Estimate(design, model, *solve_with_theta(problem))
        return Estimate(design, model, solve(problem, guess))
    except ConvergenceError:
        (low, high), mean = model.link.means, design.moments.first / design.moments.weight
        if low <= mean <= high or model.nominal:
            raise
        raise ConvergenceError(
            f"The fit did not converge: the {model.link.name} link gives means from {low:g} to {high:g}, "
            f"but {design.response.name} averages {mean:g}. Choose another link."
        ) from None
