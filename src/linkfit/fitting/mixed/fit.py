"""Fit a model with random effects, starting from the same model without them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any

import numpy as np
from scipy.linalg import solve_triangular

from linkfit.arrays import Floats, Ints
from linkfit.compiler import cost
from linkfit.errors import ConvergenceError, DataError
from linkfit.families import NegativeBinomial
from linkfit.fitting.covariance import Covariance
from linkfit.fitting.estimate import Estimate, Training, solve_fixed
from linkfit.fitting.mixed import suitability
from linkfit.fitting.mixed.estimate import GroupEffects, Maximized, MixedEstimate, RootErrors
from linkfit.fitting.mixed.satterthwaite import VarianceErrors
from linkfit.fitting.spec import ModelSpec
from linkfit.formula.random import RandomFactor
from linkfit.likelihoods.base import Likelihood
from linkfit.likelihoods.evaluator import RowEvaluator
from linkfit.likelihoods.glm import Glm
from linkfit.linalg.rows import Block, Rows, joined
from linkfit.matrices.design import Dataset
from linkfit.matrices.random import groups_in
from linkfit.solvers.mixed.criterion import Triangles
from linkfit.solvers.mixed.laplace import ConditionalLikelihood, LaplaceCriterion
from linkfit.solvers.mixed.linear import LinearCriterion, fixed_covariance
from linkfit.solvers.mixed.maximum import maximize_laplace, maximize_linear
from linkfit.solvers.mixed.rows import FactorRows, GroupedRows, GroupSums
from linkfit.solvers.mixed.search import inverse_root

# Beyond this many residual standard deviations, cross-products have lost the rows' own spread to rounding.
_MOST_ROOT = 1e5
_NONE = np.empty(0)


@dataclass(frozen=True)
class _Arrangement:
    """How blocks become the solver's rows: the factors' order with the lead first, and the fixed columns used.

    Each factor's columns are multiplied by its whitening, so that their units and origins do not matter.
    """

    factors: Sequence[RandomFactor]
    order: Sequence[int]
    whitenings: Sequence[Floats]
    free: Ints

    @classmethod
    def of(cls, plain: Estimate) -> "_Arrangement":
        factors = plain.design.encoder.random
        order = sorted(range(len(factors)), key=lambda at: -len(factors[at].levels) * len(factors[at].columns))
        triangles = plain.rows.sum(partial(_triangles, factors))
        weighted = [np.concatenate(each) / math.sqrt(plain.design.nobs) for each in triangles]
        whitenings = [_whitening(factors[at], weighted[at]) for at in order]
        return cls(factors, order, whitenings, np.sort(plain.optimum.objective.free))

    @property
    def layout(self) -> Triangles:
        return Triangles([self.factors[at].mask for at in self.order])

    def rows(self, blocks: Sequence[Block], whole: Block, response: Floats | None = None) -> GroupedRows:
        """The rows of some blocks, which are `whole` when joined. A `response` is a last fixed column."""
        factors = []
        for at, whitening in zip(self.order, self.whitenings, strict=True):
            codes, z = groups_in([block.groups or {} for block in blocks], at, self.factors[at])
            factors.append(FactorRows(codes, whitening @ z, len(self.factors[at].levels)))
        x = whole.x
        coded, dense = np.split(self.free, [np.searchsorted(self.free, x.coded)])
        columns = [*(x.dense[at] for at in dense - x.coded), *([] if response is None else [response])]
        sparse = replace(x, dense=x.dense[:0]).to_sparse(coded) if len(coded) else None
        return GroupedRows(factors, np.array(columns).reshape(len(columns), len(x)), sparse)


def _triangles(factors: Sequence[RandomFactor], block: Block) -> tuple[list[Floats], ...]:
    columns = (groups_in([block.groups or {}], at, factor)[1] for at, factor in enumerate(factors))
    return tuple([_triangle((z if block.freq is None else z * np.sqrt(block.freq)).T)] for z in columns)


def _triangle(columns: Floats) -> Floats:
    """R of their QR decomposition, which unlike their cross-products keeps the digits of a column such as a year."""
    return np.asarray(np.linalg.qr(columns, "r"))


def _whitening(factor: RandomFactor, columns: Floats) -> Floats:
    """Makes columns uncorrelated where their effects may be correlated, and gives all a mean square of 1."""
    whole = _triangle(np.pad(columns, ((0, columns.shape[1]), (0, 0))))
    if (dependent := np.abs(whole.diagonal()) <= 1e-10 * np.linalg.norm(whole, axis=0)).any():
        raise DataError(
            f"Among the columns that vary by {factor.name}, {factor.columns[dependent.argmax()]} is a combination of "
            "the earlier ones. Remove it."
        )
    out = np.zeros_like(whole)
    for block in np.unique(factor.mask, axis=0):
        own = _triangle(whole[:, block])
        out[np.ix_(block, block)] = solve_triangular(own * np.sign(own.diagonal())[:, None], np.eye(len(own))).T
    return out


def solve_mixed(data: Dataset, spec: ModelSpec, columns: Ints | None) -> MixedEstimate:
    """Fit the random effects with some of the fixed columns, by default all."""
    suitability.require_model(data, spec)
    plain = solve_fixed(data, spec, columns, None, None)
    suitability.require_finite(plain)
    return (_linear if plain.linear else _generalized)(plain, _Arrangement.of(plain))


def _linear(plain: Estimate, arrangement: _Arrangement) -> MixedEstimate:
    design, rows, layout = plain.design, plain.rows, arrangement.layout
    # The roots are to be in units of a typical row's standard deviation, whatever the scale of the weights.
    mean_weight = design.moments.weight / design.nobs
    summed = partial(_sums, arrangement, plain.solution.coef, mean_weight)
    if plain.data.sample.in_memory:
        # At once, as each block's sums would be as long as there are groups.
        sums = GroupSums(*summed(list(rows.each(lambda block: block))))
    else:
        sums = GroupSums(*rows.sum(lambda block: summed([block])))
    constant = design.nobs * math.log(mean_weight) - 2 * plain.likelihood.saturated(rows, 1.0)
    counts = [len(arrangement.factors[at].levels) for at in arrangement.order]
    assert plain.spec.mixing
    criterion = LinearCriterion(sums, counts, design.nobs, constant, plain.spec.mixing.reml)
    _require_identified(arrangement, criterion)
    try:
        best = maximize_linear(criterion, layout)
    except ConvergenceError:
        _require_residuals(criterion, layout)
        raise
    found = best.point.found
    if np.abs(best.point.x).max() > _MOST_ROOT:
        _require_residuals(criterion, layout)
    to_model = plain.index.to_model(np.eye(plain.index.size)[arrangement.free])
    errors = VarianceErrors.of(best, to_model, design.nobs - len(arrangement.free) * criterion.reml)
    maximized = Maximized(criterion, layout, best, arrangement.order, arrangement.whitenings)
    root = np.asarray(np.linalg.cholesky(fixed_covariance(found)).T, dtype=np.float64)
    estimate = _estimate(plain, plain.likelihood, arrangement, maximized, found.coef, root)
    known = {**estimate.known, "dispersion": found.dispersion * mean_weight}
    return replace(estimate, variance_errors=errors, known=known)


def _sums(arrangement: _Arrangement, coef: Floats, unit: float, blocks: Sequence[Block]) -> tuple[Any, ...]:
    """The plain fit's residuals stand in for the response, which spares the sums its size."""
    whole = joined(blocks)
    rows = arrangement.rows(blocks, whole, whole.y - whole.predictor(coef))
    return tuple(rows.sums(None if whole.weights is None else whole.weights / unit))


def _require_identified(arrangement: _Arrangement, criterion: LinearCriterion) -> None:
    """Only as many fixed columns as a factor has groups can absorb it."""
    fixed = len(arrangement.free)
    if min(criterion.counts) <= fixed:
        roots = [1e-3 / math.sqrt(criterion.nobs) * np.eye(len(mask)) for mask in arrangement.layout.masks]
        restricted = replace(criterion, reml=True)(roots, _NONE)
        for place, at in enumerate(arrangement.order):
            suitability.require_identified(arrangement.factors[at], place, restricted, criterion.nobs)


def _require_residuals(criterion: LinearCriterion, layout: Triangles) -> None:
    with np.errstate(all="ignore"):
        left = criterion([1e4 * np.eye(len(mask)) for mask in layout.masks], _NONE).dispersion
    if not left > 1e-7 * criterion.sums.rest[-1, -1] / criterion.nobs:
        raise DataError(
            "The response hardly varies within the groups, so the residual variance is 0 and the likelihood has no "
            "maximum. Fit one row for each group, without random effects."
        )


def _generalized(plain: Estimate, arrangement: _Arrangement) -> MixedEstimate:
    blocks = list(plain.rows.each(lambda block: block))
    whole, layout, glm = joined(blocks), arrangement.layout, plain.glm
    rows = arrangement.rows(blocks, whole)
    if glm.family.response == "proportion":
        for at, own in zip(arrangement.order, rows.factors, strict=True):
            suitability.require_varied(arrangement.factors[at], own, whole.y, whole.weighted(np.ones(len(whole.y))))
    if min(counts := [each.count for each in rows.factors]) <= len(arrangement.free):
        sums = arrangement.rows(blocks, whole, np.sin(np.arange(len(whole.y)))).sums(whole.freq)
        _require_identified(arrangement, LinearCriterion(sums, counts, plain.design.nobs, 0.0, reml=True))

    @lru_cache(maxsize=4)
    def likelihood_at(*shape: float) -> ConditionalLikelihood:
        return _row_likelihood(_with_shape(glm, *shape), plain.rows, replace(whole, offset=None))

    assert plain.spec.mixing
    points = plain.spec.mixing.points
    suitability.require_points(points, layout.size)
    known = whole.predictor(plain.solution.coef)
    criterion = LaplaceCriterion(rows, known, np.eye(len(arrangement.free)), lambda shape: likelihood_at(*shape))
    # The groups will take some of the extra variance.
    shape = np.array([max(0.5 / glm.family.theta, 0.01) ** 0.5]) if glm.shape_estimated else _NONE  # type: ignore[attr-defined]
    criterion, centre, best = maximize_laplace(criterion, layout, shape, points)
    count = len(centre)
    errors = inverse_root(best.curvature)
    root = (criterion.axes @ errors[layout.size :][:count]).T
    fitted = _with_shape(glm, *best.point.x[layout.size + count :])
    maximized = Maximized(criterion, layout, best, arrangement.order, arrangement.whitenings)
    estimate = _estimate(plain, fitted, arrangement, maximized, centre + best.point.found.coef, root)
    return replace(estimate, points=criterion.points, root_errors=_root_errors(estimate, arrangement, errors))


def _root_errors(estimate: MixedEstimate, arrangement: _Arrangement, errors: Floats) -> RootErrors:
    """Turn the independent errors of all parameters so that only the first few move the variances."""
    layout = arrangement.layout
    turn = np.linalg.qr(errors[: layout.size].T)[0]
    moves = [layout.unpacked(each)[0] for each in (errors @ turn).T]
    roots = {
        at: whitening.T @ np.array([each[place] for each in moves]).reshape(-1, *whitening.shape)
        for place, (at, whitening) in enumerate(zip(arrangement.order, arrangement.whitenings, strict=True))
    }
    coef = estimate.covariance.whiten(estimate.index.lift(np.eye(len(estimate.solution.finite)))) @ turn
    return RootErrors([roots[at] for at in sorted(roots)], coef.T)


def _with_shape(glm: Glm, spread: float | None = None) -> Glm:
    """The likelihood whose theta is one over the square of a `spread`, if that is given."""
    if spread is None:
        return glm
    return replace(glm, family=NegativeBinomial(float(spread) ** -2 if spread else math.inf), theta_se=math.nan)  # type: ignore[call-arg]


def _row_likelihood(glm: Glm, rows: Rows, whole: Block) -> ConditionalLikelihood:
    evaluator = RowEvaluator(glm, cost.pays(2_000 * len(whole.y)))

    def terms(eta: Floats) -> Floats:
        found: Floats = evaluator(whole, eta[None, None], curved=True)[0]
        return found if whole.weights is None else np.multiply(found, whole.weights, out=found)

    if math.isnan(saturated := glm.saturated(rows, 1.0)):
        raise DataError("Random effects need a likelihood, and so whole counts. For a rate, use offset(log(t)).")
    return ConditionalLikelihood(terms, glm.exact, -2 * saturated)


def _estimate(
    plain: Estimate, likelihood: Likelihood, arrangement: _Arrangement, maximized: Maximized, move: Floats, root: Floats
) -> MixedEstimate:
    """The estimate, given the move of the free coefficients from the plain fit's and a root of their covariance."""
    index, best = plain.index, maximized.best
    coef = plain.solution.coef.copy()
    coef[arrangement.free] += move
    whole_root = np.zeros((len(root), index.size))
    whole_root[:, arrangement.free] = root
    value = best.point.value
    solution = replace(
        plain.solution,
        coef=coef,
        finite=index.to_model(coef),
        deviance=value,
        objective=value,
        noise=0.0,
        steps=best.steps,
    )
    groups = dict(zip(arrangement.order, _group_effects(maximized), strict=True))
    return MixedEstimate(
        plain.spec,
        plain.design,
        likelihood,
        solution,
        Training(plain.data, None),
        {"covariance": Covariance(whole_root, np.zeros(index.size))},
        groups=tuple(groups[at] for at in range(len(groups))),
        points=1,
        variance_errors=None,
        plain=plain,
        maximized=maximized,
    )


def _group_effects(maximized: Maximized) -> list[GroupEffects]:
    found = maximized.best.point.found
    system, scale = found.elimination, math.sqrt(found.dispersion)
    variances = system.uncertainty(system.random).variances([each.T for each in maximized.whitenings])
    parts = zip(system.roots, maximized.whitenings, found.modes, variances, strict=True)
    return [
        GroupEffects(
            root=scale * whitening.T @ root,
            effects=whitening.T @ root @ modes,
            errors=scale * np.sqrt(np.maximum(variance, 0.0)),
            variance=found.dispersion * float(np.square(root).sum()),
            singular=not root.diagonal().all(),
        )
        for root, whitening, modes, variance in parts
    ]
