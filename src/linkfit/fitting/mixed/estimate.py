"""A fit with random effects. To the code that knows only fixed effects, it is the fit of a typical group."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple, NoReturn, Self

import numpy as np

from linkfit.arrays import Floats, Ints
from linkfit.data.table import Table
from linkfit.errors import LinkfitError
from linkfit.fitting.estimate import Estimate, known_or_computed, solve_model
from linkfit.fitting.mixed.satterthwaite import VarianceErrors
from linkfit.fitting.spec import Mixing, ModelSpec
from linkfit.formula.random import RandomFactor
from linkfit.formula.syntax import Node
from linkfit.linalg.rows import Block, Rows
from linkfit.matrices.random import grouped_rows, groups_in, varying_columns
from linkfit.solvers.mixed.criterion import MarginalCriterion, Triangles
from linkfit.solvers.mixed.maximum import Found
from linkfit.solvers.solution import Attained


class GroupEffects(NamedTuple):
    """What was found for one factor, in the units of its columns.

    Attributes
    ----------
    root
        Its product with its transpose is the covariance of a group's effects.
    effects, errors
        By column and group: the conditional modes, and their standard deviations given the fixed effects.
    variance, singular
        The variance of a row's effects, averaged over the rows, and whether the covariance lacks full rank.
    """

    root: Floats
    effects: Floats
    errors: Floats
    variance: float
    singular: bool

    @property
    def covariance(self) -> Floats:
        """That of a group's effects."""
        return np.asarray(self.root @ self.root.T)


class RootErrors(NamedTuple):
    """Independent errors in a GLM's variances. Along the first axis, how each moves the `roots` and the `coef`."""

    roots: Sequence[Floats]
    coef: Floats


class Maximized(NamedTuple):
    """What profiles need: the criterion at its minimum, the factors' order in it, and each one's whitening."""

    criterion: MarginalCriterion
    layout: Triangles
    best: Found
    order: Sequence[int]
    whitenings: Sequence[Floats]


@dataclass(frozen=True, kw_only=True)
class MixedEstimate(Estimate):
    """The deviance is minus twice the log-likelihood, or under REML the restricted one.

    Attributes
    ----------
    groups
        For each of the encoder's random factors.
    points
        The number of quadrature nodes that were used, which is 1 for Laplace's approximation or a linear model.
    variance_errors
        What Satterthwaite's degrees of freedom need. A GLM has them only with smooths, for their tests.
    plain, maximized
        The fit without random effects, which settles the columns, and the search. A loaded fit has neither.
    root_errors
        What a GLM's averages over the groups need for their standard errors.
    conditional
        Whether predictions add the effects of a row's own groups.
    """

    groups: tuple[GroupEffects, ...]
    points: int
    variance_errors: VarianceErrors | None
    plain: Estimate | None
    maximized: Maximized | None
    root_errors: RootErrors | None = None
    conditional: bool = False

    @property
    def mixed(self) -> Self:
        """Itself."""
        return self

    @property
    def factors(self) -> tuple[RandomFactor, ...]:
        """The factors that group the rows."""
        return self.design.encoder.random

    @property
    def reml(self) -> bool:
        """Whether the variances maximize the restricted likelihood."""
        return self.linear and bool(self.spec.mixing and self.spec.mixing.reml)

    @cached_property
    def by_likelihood(self) -> "MixedEstimate":
        """The fit by maximum likelihood, under which alone different fixed effects compare."""
        return self.under(replace(self.spec, mixing=Mixing(reml=False))) if self.reml else self

    @cached_property
    def by_laplace(self) -> "MixedEstimate":
        """The fit by Laplace's approximation."""
        return self.under(replace(self.spec, mixing=Mixing(points=1))) if self.points > 1 else self

    def under(self, spec: ModelSpec) -> "MixedEstimate":
        """The fit of the same columns by another method."""
        fit = self if spec is self.spec else solve_model(self.data, spec, self.solution.columns).mixed
        assert fit
        return fit

    # Predictions.

    @cached_property
    def predicting(self) -> "MixedEstimate":
        """The estimate whose predictions add the groups' effects."""
        return self if self.conditional else replace(self, conditional=True)

    @property
    def expressions(self) -> list[Node]:
        """What a prediction reads of a row."""
        own = [node for each in self.factors for node in each.expressions] if self.conditional else []
        return [*self.design.encoder.expressions, *own]

    def predictable(self, table: Table, unseen: str) -> Table:
        """The rows that have what the random effects read."""
        return grouped_rows(self.factors, table, unseen) if self.conditional else table

    def effects_of(self, table: Table, unseen: str) -> Floats | float:
        """What each row's groups add to its predictor. A new group adds nothing."""
        total: Floats | float = 0.0
        for factor, found in zip(self.factors, self.groups, strict=True) if self.conditional else ():
            codes = factor.groups(table).codes
            z = varying_columns(factor, table, reference=unseen == "reference")
            total += (z * found.effects[:, codes]).sum(axis=0) * (codes >= 0)
        return total

    @cached_property
    def rows(self) -> Rows:
        """The working rows, with their groups' effects in the offset."""
        self.require_rows()
        assert self.plain
        return self.plain.rows.map(partial(_with_effects, self.factors, [each.effects for each in self.groups]))

    def groups_of_rows(self, at: int) -> tuple[Ints, Floats]:
        """Each row's group in one factor, and the columns that vary by it."""
        return groups_in(list(self.data.rows.each(lambda block: block.groups or {})), at, self.factors[at])

    def drawn_means(self, random: np.random.Generator, count: int) -> Floats:
        """The means of the rows under so many new draws of the groups' effects."""
        assert self.plain
        eta = np.tile(self.plain.rows.join(lambda block: block.predictor(self.solution.coef)), (count, 1))
        for at, found in enumerate(self.groups):
            codes, z = self.groups_of_rows(at)
            effects = found.root @ random.standard_normal((count, *found.effects.shape))
            eta += np.einsum("an,san->sn", z, effects[:, :, codes])
        return self.likelihood.link.inverse(eta)

    # Measures of fit.

    @known_or_computed
    def dispersion(self) -> float:
        """The residual variance of a linear model, and otherwise 1."""
        return 1.0

    @property
    def nuisance(self) -> int:
        """The variances and covariances, and any residual variance or shape."""
        return super().nuisance + Triangles([each.mask for each in self.factors]).size

    @property
    def df_residual(self) -> int:
        """The rows less all the parameters."""
        return self.design.nobs - self.solution.rank - self.nuisance

    @property
    def satterthwaite(self) -> VarianceErrors | None:
        """What gives each coefficient of a linear model its degrees of freedom."""
        return self.variance_errors if self.linear else None

    @cached_property
    def df_coefficients(self) -> Floats:
        """Satterthwaite's in a linear model."""
        count = len(self.solution.finite)
        return self.satterthwaite.degrees(np.eye(count)) if self.satterthwaite else np.full(count, math.inf)

    @property
    def df_dispersion(self) -> float:
        """The least that any coefficient has."""
        return float(np.fmin.reduce(self.df_coefficients, initial=math.inf))

    def loglik_at(self, deviance: float) -> float:
        """The log-likelihood of a fit to these rows."""
        return -deviance / 2

    @known_or_computed
    def null_deviance(self) -> float:
        """That of the random effects and any intercept, by maximum likelihood."""
        return self.attained_by(np.arange(self.design.encoder.formula.intercept)).deviance

    # Other fits.

    @property
    def optimum(self) -> NoReturn:
        """Refused, as leverages and the like would treat the rows as independent."""
        raise LinkfitError("This is not offered for a model with random effects. See the manual's page on them.")

    problem = optimum

    @property
    def guess(self) -> None:
        """Each search makes its own start."""
        return None

    def attained_by(self, columns: Ints, within: Ints | None = None) -> Attained:
        """How well other columns fit by maximum likelihood, with the variances estimated again."""
        return self.by_likelihood.refit(columns=columns).solution.attained


def _with_effects(factors: Sequence[RandomFactor], effects: Sequence[Floats], block: Block) -> Block:
    offset = np.zeros(len(block.y)) + block.known()
    for at, (factor, own) in enumerate(zip(factors, effects, strict=True)):
        codes, z = groups_in([block.groups or {}], at, factor)
        offset += (z * own[:, codes]).sum(axis=0)
    return replace(block, offset=offset)
