"""Refuse the models and data from which random effects cannot be estimated, and say why."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from linkfit.arrays import Floats
from linkfit.errors import DataError, LinkfitError, listing
from linkfit.families import LINKS, NegativeBinomial
from linkfit.fitting.estimate import Estimate
from linkfit.fitting.mixed.arrangement import MixedArrangement
from linkfit.fitting.spec import ModelSpec
from linkfit.formula.random import RandomFactor
from linkfit.likelihoods.glm import as_glm
from linkfit.matrices.design import Dataset
from linkfit.solvers.mixed.criterion import Triangles
from linkfit.solvers.mixed.linear import LinearCriterion
from linkfit.solvers.mixed.rows import FactorRows
from linkfit.solvers.mixed.smoothed import with_penalty
from linkfit.solvers.strengths import Penalties

MOST_REST = 10_000
# A group's variance over that of its mean's error. Beyond this, rounding moves degrees of freedom by several percent.
_MOST_RATIO = 5e10
_LINKS = {"binomial": ("logit", "probit", "cloglog"), "poisson": ("log",), "negbin": ("log",)}


def require_model(data: Dataset, spec: ModelSpec) -> None:
    """Refuse what the model and the sizes alone rule out."""
    likelihood = spec.likelihood
    design = data.design
    if spec.surveyed:
        raise LinkfitError("Random effects take no sampling weights. Use robust(cluster=) on a fit without them.")
    if spec.penalty or spec.sandwich or not likelihood.has_family:
        raise LinkfitError("Random effects do not go with firth=, robust errors or a model in parts. Leave one out.")
    family = as_glm(likelihood).family
    links = _LINKS.get("negbin" if isinstance(family, NegativeBinomial) else family.name, ())
    if not (likelihood.quadratic or (likelihood.dispersion == 1 and likelihood.link in map(LINKS.get, links))):
        raise LinkfitError(
            "Random effects are for the gaussian family, the binomial with a logit, probit or cloglog link, and "
            "poisson or negbin with a log link. Otherwise transform the response, or use robust(cluster=)."
        )
    if not (likelihood.quadratic or data.sample.in_memory):
        raise LinkfitError(
            "Only a linear model with random effects can be fitted to rows that are not in memory. "
            "Allow more with lk.options(memory=...), or use robust(cluster=)."
        )
    sizes = sorted(len(each.levels) * len(each.columns) for each in design.encoder.random)
    if (rest := sum(sizes[:-1]) + design.encoder.width) > MOST_REST:
        raise DataError(
            f"There are {rest:,} effects besides those of the largest grouping factor, and the limit is "
            f"{MOST_REST:,}. Use fewer groups or slopes."
        )
    for factor in design.encoder.random:
        _require_groups(factor, design.nobs, linear=likelihood.quadratic)


def _require_groups(factor: RandomFactor, nobs: int, *, linear: bool) -> None:
    groups = len(factor.levels)
    width = int(factor.mask.sum(axis=0).max())
    if groups < 2:
        raise DataError(f"{factor.name} has only one group in the rows used, so it has no variance. Remove its term.")
    effects = groups * width
    crowded = f"{effects:,} effects for {nobs:,} rows"
    if linear and effects >= nobs:
        what = "one row in each group" if groups == nobs else crowded
        remedy = "Remove its term" if groups == nobs else "Use fewer random slopes"
        if groups < nobs:
            remedy += ", or for any covariance within groups drop the term and use robust(cluster=)"
        raise DataError(f"{factor.name} has {what}, so its variance cannot be told from the residual one. {remedy}.")
    if effects > nobs and width > 1:
        raise DataError(f"{factor.name} has {crowded}, too many to estimate their variances. Use fewer random slopes.")


def require_finite(plain: Estimate) -> None:
    """Refuse fixed effects that are infinite, which they are with random effects just as without."""
    solution = plain.solution
    if solution.limit:
        names = np.array(plain.names)[solution.unbounded].tolist()
        raise DataError(
            f"Separation leaves {listing(names)} no finite estimate, whatever the groups' effects. Merge the levels "
            "that have one outcome only, or leave out their rows or the term."
        )
    if plain.linear and solution.perfect:
        raise DataError("The fixed effects fit every row exactly, so no variance is left to divide. Remove the groups.")


def require_varied(factor: RandomFactor, rows: FactorRows, y: Floats, weights: Floats) -> None:
    """Refuse shares whose groups each have one outcome, as the likelihood then has no maximum in the variance."""
    events, trials = (np.bincount(rows.codes, each, rows.count) for each in (weights * y, weights))
    if trials.max() <= 1:
        raise DataError(
            f"{factor.name} has one binary response in each group, which says nothing of a variance. Remove its term."
        )
    if ((events == 0) | (events == trials)).all():
        raise DataError(
            f"The response never varies within a group of {factor.name}, so the variance between groups is infinite. "
            "Fit one row for each group, without random effects."
        )


def require_identified(arrangement: MixedArrangement, criterion: LinearCriterion, penalties: Penalties) -> None:
    """Refuse a column whose effects the fixed terms absorb, which leaves the REML criterion flat in its variance.

    A curve's bends absorb nothing, as they have a variance of their own.
    """
    small = 1e-3 / math.sqrt(criterion.nobs)
    roots = [small * np.eye(len(mask)) for mask in arrangement.layout.masks]
    restricted = with_penalty(replace(criterion, reml=True), penalties.straightening)(roots, np.empty(0))
    for at, slopes in zip(arrangement.order, restricted.expected, strict=True):
        factor = arrangement.factors[at]
        if (absorbed := slopes.diagonal() < 2e-7 * small * criterion.nobs).any():
            raise DataError(
                f"The fixed terms already give each group of {factor.name} its own "
                f"{factor.columns[absorbed.argmax()]}, so nothing is left for a variance. "
                f"Have {factor.name} as a fixed or a random term, not both."
            )


def require_residuals(criterion: LinearCriterion, layout: Triangles) -> None:
    """Refuse a response that the groups' effects fit exactly."""
    with np.errstate(all="ignore"):
        left = criterion([1e4 * np.eye(len(mask)) for mask in layout.masks], np.empty(0)).dispersion
    if not left > 1e-7 * criterion.sums.rest[-1, -1] / criterion.nobs:
        raise DataError(
            "The response hardly varies within the groups, so the residual variance is 0 or lost to rounding. "
            "Fit one row for each group, without random effects."
        )


def require_digits(criterion: LinearCriterion, roots: Sequence[Floats]) -> None:
    """Refuse groups that differ by so much more than their rows do that the cross-products have lost the latter."""
    for root, count in zip(roots, criterion.counts, strict=True):
        if (spread := float(np.linalg.norm(root))) ** 2 * criterion.nobs / count > _MOST_RATIO:
            raise DataError(
                f"The groups differ by about {spread:,.0f} residual standard deviations, so rounding spoils the tests. "
                "Make the grouping a fixed term, as in y ~ x * factor(g), or fit one row for each group."
            )


def require_points(points: int | None, variances: int) -> None:
    """Refuse quadrature over more than one effect."""
    if points and points > 1 and variances > 1:
        raise LinkfitError("Only a single scalar random effect, such as (1 | g), takes points= over 1. Leave it out.")
