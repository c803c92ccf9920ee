"""Fit a model with random effects, starting from the same model without them."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from linkfit.arrays import Floats, Ints
from linkfit.compiler import cost
from linkfit.errors import ConvergenceError, DataError
from linkfit.families import NegativeBinomial
from linkfit.fitting.covariance import Covariance
from linkfit.fitting.estimate import Estimate, Training, solve_fixed
from linkfit.fitting.mixed import suitability
from linkfit.fitting.mixed.arrangement import MixedArrangement
from linkfit.fitting.mixed.estimate import GroupEffects, Maximized, MixedEstimate, RootErrors
from linkfit.fitting.mixed.satterthwaite import VarianceErrors
from linkfit.fitting.mixed.smooth import penalties_of, with_curves
from linkfit.fitting.smooth import solve_smooth
from linkfit.fitting.spec import ModelSpec
from linkfit.likelihoods.base import Likelihood
from linkfit.likelihoods.evaluator import RowEvaluator
from linkfit.likelihoods.glm import Glm
from linkfit.linalg.rows import Block, Rows, joined
from linkfit.matrices.design import Dataset
from linkfit.parallel.spread import Local
from linkfit.solvers.mixed.laplace import ByShape, ConditionalLikelihood, LaplaceCriterion
from linkfit.solvers.mixed.linear import LinearCriterion, fixed_covariance
from linkfit.solvers.mixed.maximum import maximize_laplace, maximize_linear
from linkfit.solvers.mixed.rows import GroupSums
from linkfit.solvers.mixed.smoothed import smooth_laplace, smooth_linear, with_penalty

# Beyond this many residual standard deviations, cross-products have lost the rows' own spread to rounding.
_MOST_ROOT = 1e5
_ROWS_A_GROUP = 4
_MOST_RUNS = 8
_NONE = np.empty(0)


def solve_mixed(data: Dataset, spec: ModelSpec, columns: Ints | None) -> MixedEstimate:
    """Fit the random effects with some of the fixed columns, by default all."""
    suitability.require_model(data, spec)
    if data.design.encoder.formula.smooths:
        plain = solve_smooth(data, spec, columns)
    else:
        plain = solve_fixed(data, spec, columns, None, None)
    suitability.require_finite(plain)
    return (_linear if plain.linear else _generalized)(plain, MixedArrangement.of(plain))


def _linear(plain: Estimate, arrangement: MixedArrangement) -> MixedEstimate:
    design = plain.design
    rows = plain.rows
    layout = arrangement.layout
    # The roots are to be in units of a typical row's standard deviation, whatever the scale of the weights.
    mean_weight = design.moments.weight / design.nobs
    penalties, strengths = penalties_of(plain, arrangement.free, mean_weight)
    start = plain.solution.coef.copy()
    start[arrangement.free[strengths > 0]] = 0.0
    summed = partial(_sums, arrangement, start, mean_weight)
    if plain.data.sample.in_memory:
        sums = GroupSums(*Local(_runs(list(rows.each(lambda block: block)), arrangement.counts[0])).sum(summed))
    else:
        sums = GroupSums(*rows.sum(lambda block: summed([block])))
    constant = design.nobs * math.log(mean_weight) - 2 * plain.likelihood.saturated(rows, 1.0)
    assert plain.spec.mixing
    criterion = LinearCriterion(sums, arrangement.counts, design.nobs, constant, plain.spec.mixing.reml)
    if arrangement.may_be_absorbed:
        suitability.require_identified(arrangement, criterion, penalties)
    try:
        smoothed = smooth_linear(criterion, layout, penalties, strengths) if plain.smooth else None
        best = smoothed.best if smoothed else maximize_linear(criterion, layout)
    except ConvergenceError:
        suitability.require_residuals(with_penalty(criterion, strengths), layout)
        raise
    criterion = smoothed.criterion if smoothed else criterion
    found = best.point.found
    if np.abs(best.point.x).max() > _MOST_ROOT:
        suitability.require_residuals(criterion, layout)
    suitability.require_digits(criterion, found.elimination.roots)
    errors = VarianceErrors.of(
        best, _to_model(plain, arrangement), criterion.nobs - len(arrangement.free) * criterion.reml
    )
    maximized = Maximized(criterion, layout, best, arrangement.order, arrangement.whitenings)
    root = np.asarray(np.linalg.cholesky(fixed_covariance(found)).T, dtype=np.float64)
    estimate = _estimate(plain, plain.likelihood, arrangement, maximized, start[arrangement.free] + found.coef, root)
    known = {**estimate.known, "dispersion": found.dispersion * mean_weight}
    estimate = replace(estimate, variance_errors=errors, known=known)
    return with_curves(estimate, arrangement.free, smoothed) if smoothed else estimate


def _runs(blocks: Sequence[Block], groups: int) -> list[Sequence[Block]]:
    """Few runs of blocks, as the sums of each are as long as there are groups. An even number shares out well."""
    rows = sum(len(block.y) for block in blocks)
    count = max(min(rows // (_ROWS_A_GROUP * groups), len(blocks), _MOST_RUNS) // 2 * 2, 1)
    return [blocks[len(blocks) * at // count : len(blocks) * (at + 1) // count] for at in range(count)]


def _sums(arrangement: MixedArrangement, coef: Floats, unit: float, blocks: Sequence[Block]) -> tuple[Any, ...]:
    """The plain fit's residuals stand in for the response, which spares the sums its size."""
    whole = joined(blocks)
    rows = arrangement.rows(blocks, whole, whole.y - whole.predictor(coef))
    return tuple(rows.sums(None if whole.weights is None else whole.weights / unit))


def _generalized(plain: Estimate, arrangement: MixedArrangement) -> MixedEstimate:
    blocks = list(plain.rows.each(lambda block: block))
    whole = joined(blocks)
    layout = arrangement.layout
    glm = plain.glm
    rows = arrangement.rows(blocks, whole)
    if glm.family.response == "proportion":
        for at, own in zip(arrangement.order, rows.factors, strict=True):
            suitability.require_varied(arrangement.factors[at], own, whole.y, whole.weighted(np.ones(len(whole.y))))
    penalties, strengths = penalties_of(plain, arrangement.free)
    if arrangement.may_be_absorbed:
        sums = arrangement.rows(blocks, whole, np.sin(np.arange(len(whole.y)))).sums(whole.freq)
        linear = LinearCriterion(sums, arrangement.counts, plain.design.nobs, 0.0, reml=True)
        suitability.require_identified(arrangement, linear, penalties)

    # Theta matters in proportion to the counts.
    unit = max(float(whole.y.mean()), 1.0)
    likelihood = ByShape(partial(_row_likelihood, glm, plain.rows, replace(whole, offset=None), unit))

    assert plain.spec.mixing
    points = plain.spec.mixing.points
    suitability.require_points(points, layout.size)
    known = whole.predictor(plain.solution.coef)
    count = len(arrangement.free)
    centre = plain.solution.coef[arrangement.free]
    criterion = LaplaceCriterion(rows, known, centre, np.eye(count), strengths, known, likelihood)
    # The groups will take some of the extra variance.
    shape = np.array([max(0.5 * unit / glm.family.theta, 0.01) ** 0.5]) if glm.shape_estimated else _NONE  # type: ignore[attr-defined]
    smoothed = smooth_laplace(criterion, layout, shape, points, penalties) if plain.smooth else None
    criterion, best = smoothed[:2] if smoothed else maximize_laplace(criterion, layout, shape, points)
    root = (criterion.axes @ best.errors[layout.size :][:count]).T
    fitted = _with_shape(glm, unit, *best.point.x[layout.size + count :])
    maximized = Maximized(criterion, layout, best, arrangement.order, arrangement.whitenings)
    estimate = _estimate(plain, fitted, arrangement, maximized, criterion.centre + best.point.found.coef, root)
    estimate = replace(estimate, points=criterion.points, root_errors=_root_errors(estimate, arrangement, best.errors))
    if not smoothed:
        return estimate
    errors = VarianceErrors.of_working_model(criterion, layout, best, _to_model(plain, arrangement))
    return with_curves(replace(estimate, variance_errors=errors), arrangement.free, smoothed)


def _to_model(plain: Estimate, arrangement: MixedArrangement) -> Floats:
    """What each free coefficient is in the model's."""
    return plain.index.to_model(np.eye(plain.index.size)[arrangement.free])


def _root_errors(estimate: MixedEstimate, arrangement: MixedArrangement, errors: Floats) -> RootErrors:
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


def _with_shape(glm: Glm, unit: float, spread: float | None = None) -> Glm:
    """The likelihood whose theta is a `unit` over the square of a `spread`, if that is given."""
    if spread is None:
        return glm
    theta = unit / float(spread) ** 2 if spread else math.inf
    return replace(glm, family=NegativeBinomial(theta), theta_se=math.nan)  # type: ignore[call-arg]


def _row_likelihood(
    glm: Glm, rows: Rows, whole: Block, unit: float, spread: float | None = None
) -> ConditionalLikelihood:
    glm = _with_shape(glm, unit, spread)
    evaluator = RowEvaluator(glm, cost.pays(2_000 * len(whole.y)))

    def terms(eta: Floats) -> Floats:
        found = evaluator(whole, eta.reshape(-1, 1, len(whole.y)), curved=True).swapaxes(0, 1).reshape(-1, *eta.shape)
        return found if whole.weights is None else np.multiply(found, whole.weights, out=found)

    if math.isnan(saturated := glm.saturated(rows, 1.0)):
        raise DataError("Random effects need a likelihood, and so whole counts. For a rate, use offset(log(t)).")
    return ConditionalLikelihood(terms, glm.exact, -2 * saturated)


def _estimate(
    plain: Estimate,
    likelihood: Likelihood,
    arrangement: MixedArrangement,
    maximized: Maximized,
    free: Floats,
    root: Floats,
) -> MixedEstimate:
    """The estimate, given the free coefficients and a root of their covariance."""
    index = plain.index
    best = maximized.best
    coef = plain.solution.coef.copy()
    coef[arrangement.free] = free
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
    system = found.elimination
    scale = math.sqrt(found.dispersion)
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
