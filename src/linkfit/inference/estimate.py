"""A fitted model as numbers, before any labels: what every test, interval and diagnostic starts from."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from linkfit.arrays import Floats
from linkfit.design.build import Design, build_design
from linkfit.design.request import Request
from linkfit.engine.basis import Basis
from linkfit.engine.glm import Glm
from linkfit.engine.matrix import Matrix
from linkfit.engine.rows import Block, Rows
from linkfit.engine.solve import Problem, Solution, solve
from linkfit.engine.theta import Theta, solve_with_theta
from linkfit.errors import ConvergenceError, LinkfitError
from linkfit.families import Family, Link, NegativeBinomial
from linkfit.families.builtin import is_whole
from linkfit.inference import per_row
from linkfit.inference.covariance import Covariance


@dataclass(frozen=True)
class Estimate:
    """A design and its solution. Whatever needs another sweep is computed on first use.

    Attributes
    ----------
    family
        The family as asked for. `glm.family` is the same, with theta filled in if that was estimated.
    """

    design: Design
    family: Family
    solution: Solution
    theta: Theta | None = None

    @property
    def glm(self) -> Glm:
        """The family and link that were fitted."""
        likelihood = self.solution.slope.likelihood
        assert isinstance(likelihood, Glm)
        return likelihood

    @property
    def rows(self) -> Rows:
        """The rows, in the solution's working columns."""
        return self.solution.slope.rows

    @property
    def df_residual(self) -> int:
        """The rows less the coefficients that are not aliased."""
        return self.design.nobs - self.solution.rank

    @property
    def df_null(self) -> int:
        """The residual degrees of freedom of the null model."""
        return self.design.nobs - self.design.encoder.formula.intercept

    @property
    def df_dispersion(self) -> float:
        """The degrees of freedom behind the dispersion, which are infinite if it is known."""
        return self.df_residual if self.family.dispersion is None else math.inf

    @cached_property
    def pearson(self) -> float:
        """Pearson's chi-square."""
        glm, coef = self.glm, self.solution.coef
        if glm.linear:
            return self.solution.deviance
        return self.rows.sum(lambda block: block.counted(np.square(per_row.residuals(glm, coef, "pearson", block))))

    @property
    def dispersion(self) -> float:
        """The family's dispersion if that is known, and otherwise Pearson's estimate."""
        if self.family.dispersion is not None:
            return self.family.dispersion
        return self.pearson / self.df_residual if self.df_residual else math.nan

    @cached_property
    def unscaled(self) -> Covariance:
        """The inverse of the information."""
        root, extra = self.solution.factor.root()
        shape = self.solution.coef.shape
        return Covariance(root.reshape(len(root), *shape), extra.reshape(shape))

    @cached_property
    def covariance(self) -> Covariance:
        """The covariance of the working coefficients."""
        return self.unscaled if self.dispersion == 1 else self.unscaled.scaled(self.dispersion)

    @cached_property
    def std_errors(self) -> Floats:
        """The standard errors, with NaN where there is no finite estimate."""
        errors = np.sqrt(self.covariance.variances(self.solution.basis))
        errors[~np.isfinite(self.solution.estimates)] = np.nan
        return errors

    @cached_property
    def null_deviance(self) -> float:
        """The deviance with only the offset and, if the model has one, the intercept."""
        count = int(self.design.encoder.formula.intercept)

        def stripped(block: Block) -> Block:
            x = block.x
            return replace(block, x=Matrix(x.dense[:count].copy(), x.codes[:0], x.values[:0]))

        columns = np.arange(count)
        problem = Problem(
            self.design.rows.map(stripped), Basis(columns, count), columns, self.solution.slope.likelihood
        )
        try:
            return solve(problem).deviance
        except ConvergenceError:
            # The offset alone can give invalid means where the full model does not.
            return math.nan

    @cached_property
    def counted(self) -> str | None:
        """For a discrete family, which are whole numbers: the "responses", their "totals" with the weights, or None."""
        tolerance = 1e-3 if self.family.response == "proportion" else 1e-7

        def fractions(block: Block) -> tuple[int, int]:
            if is_whole(block.y):
                return 0, block.weights is not None and not is_whole(block.y * block.prior(), tolerance)
            return 1, not is_whole(block.y * (block.prior() if block.trials is None else block.trials), tolerance)

        responses, totals = self.rows.sum(fractions)
        return (
            "responses" if not responses else None if totals or isinstance(self.family, NegativeBinomial) else "totals"
        )

    @cached_property
    def saturated_loglik(self) -> float:
        """The log-likelihood of a perfect fit, at the dispersion that `loglik` uses."""
        family, density = self.glm.family, self.glm.family.log_density
        counts = family.response == "count" and not isinstance(family, NegativeBinomial)
        if density is None or (counts and not self.counted):
            return math.nan
        # A Poisson rate has the likelihood of the count that its exposure makes of it.
        exposed = counts and self.counted == "totals"

        def total(block: Block) -> float:
            y, weights, repeats = block.y, block.prior(), 1.0
            if exposed:
                y, weights = np.rint(y * weights), np.ones_like(y)
            elif block.trials is not None:
                weights, repeats = block.trials, weights / block.trials  # type: ignore[assignment]
            mu = np.clip(y, family.means[0] + 1e-300, np.nextafter(family.means[1], 0))
            return block.counted(repeats * density(y, mu, weights, self._likely_dispersion))

        return self.rows.sum(total)

    @property
    def _likely_dispersion(self) -> float:
        return self.family.dispersion or self.solution.deviance / self.design.nobs

    @property
    def loglik(self) -> float:
        """The log-likelihood. As in R, an unknown dispersion is taken as the deviance over the rows."""
        if self.family.log_density and not self._likely_dispersion:
            return math.inf
        return self.saturated_loglik - self.solution.deviance / (2 * self._likely_dispersion or math.nan)

    @property
    def parameters(self) -> int:
        """The number of parameters that the AIC charges for."""
        return self.solution.rank + (self.family.dispersion is None) + (self.theta is not None)

    def criterion(self, penalty: float) -> float:
        """Minus twice the log-likelihood, plus a penalty for each parameter."""
        return penalty * self.parameters - 2 * self.loglik


def fit_glm(request: Request, family: Family, link: Link, firth: bool = False) -> Estimate:
    """Build a request's design and fit it."""
    design = build_design(request, family)
    glm = Glm(family, link, design.moments)
    if not isinstance(firth, bool | np.bool_):
        raise LinkfitError(f"firth must be True or False, not {firth!r}.")
    if firth and (family.name not in ("binomial", "poisson") or glm.ends.walls):
        raise LinkfitError(
            f"firth=True applies to binomial models with the logit, probit, cloglog or cauchit link and to Poisson "
            f"models with the log link, not to the {family.name} family with the {link.name} link."
        )
    problem = Problem(design.rows, design.basis, np.arange(design.encoder.width), glm, firth)
    try:
        if isinstance(family, NegativeBinomial) and family.theta is None:
            return Estimate(design, family, *solve_with_theta(problem))
        return Estimate(design, family, solve(problem))
    except ConvergenceError:
        (low, high), mean = link.means, design.moments.first / design.moments.weight
        if low <= mean <= high:
            raise
        raise ConvergenceError(
            f"The fit did not converge: the {link.name} link gives means from {low:g} to {high:g}, "
            f"but {design.response.name} averages {mean:g}. Choose another link."
        ) from None
