"""Residuals and influence in closed form, by R's definitions. For a GLM they are one-step approximations."""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri

from linkfit.arrays import Floats
from linkfit.diagnostics.quantiles import check_seed, uniform_by_row
from linkfit.errors import LinkfitError, check_choice
from linkfit.fitting import per_row
from linkfit.fitting.estimate import Estimate
from linkfit.inference.distributions import two_sided
from linkfit.inference.sizes import require_by_row, require_square
from linkfit.linalg.gram import Gram
from linkfit.linalg.rows import Block

MEASURES = (
    "leverage",
    "standardized",
    "studentized",
    "predicted",
    "cooks_d",
    "dffits",
    "atkinson",
    "covratio",
    "bonferroni_p",
)
RESIDUALS = (*per_row.RESIDUALS, "quantile", "standardized", "studentized", "predicted")


class RowFit(NamedTuple):
    """The parts of every measure. `room` is 1 - leverage, and NaN where a row fits itself alone."""

    deviance: Floats
    pearson: Floats
    leverage: Floats
    room: Floats
    deleted_scale: Floats


def unscaled_form(estimate: Estimate) -> Gram:
    """The inverse of the information, as leverages need it."""
    return estimate.remembered("unscaled form", lambda: estimate.unscaled.form(estimate.design.layout.lead))


def row_fit(estimate: Estimate, form: Gram, block: Block) -> RowFit:
    """Each row's residuals and leverage, and the residual standard error without it."""
    glm, coef = estimate.glm, estimate.solution.coef
    deviance, pearson = (per_row.residuals(glm, coef, kind, block) for kind in ("deviance", "pearson"))
    leverage = per_row.leverage(glm, estimate.optimum.anchor, form, block)
    rounding = np.clip(1e-13 / estimate.optimum.factor.clearance, 1e-10, 1e-6)
    room = np.where(leverage < 1 - rounding, 1 - leverage, np.nan)
    left = np.maximum(estimate.solution.deviance - np.square(deviance) / room, 0.0)
    spare = estimate.df_residual - 1
    return RowFit(deviance, pearson, leverage, room, np.sqrt(left / (spare if spare > 0 else np.nan)))


def without_sampling_weights(estimate: Estimate, block: Block, row: RowFit) -> RowFit:
    """The same with residuals that say how odd a row is, which a sampling weight does not change."""
    if not estimate.spec.surveyed:
        return row
    root = np.sqrt(block.prior() if block.trials is None else block.prior() / block.trials)
    return row._replace(deviance=row.deviance / root, pearson=row.pearson / root)


def measures(estimate: Estimate, row: RowFit) -> dict[str, Floats]:
    """Every measure in `MEASURES`."""
    known = estimate.family.dispersion
    rank = estimate.solution.rank or math.nan
    df = estimate.df_residual or math.nan
    odds = row.leverage / row.room
    deleted = row.deviance / (row.deleted_scale * np.sqrt(row.room))
    pull = odds * np.square(row.pearson)
    scale = known**0.5 if known else row.deleted_scale
    studentized = np.copysign(np.sqrt(np.square(row.deviance) + pull), row.deviance) / scale
    nobs = estimate.design.nobs
    p_value = np.where(np.isnan(studentized), np.nan, 1.0)
    # Nearer to zero the adjusted p-value is 1 anyway, and tail areas are costly.
    far = np.abs(studentized) > -ndtri(0.5 / nobs)
    df_tail = df - 1 if estimate.linear and not known else math.inf
    p_value[far] = np.minimum(nobs * two_sided(studentized[far], df_tail), 1.0)
    return {
        "leverage": row.leverage,
        "standardized": row.deviance / np.sqrt(estimate.dispersion * row.room),
        "studentized": studentized,
        "predicted": row.deviance / row.room,
        "cooks_d": pull / (row.room * estimate.dispersion * rank),
        "dffits": deleted * np.sqrt(odds),
        "atkinson": np.abs(studentized) * np.sqrt(odds * df / rank),
        "covratio": 1 / (row.room * ((df - 1 + np.square(deleted)) / df) ** rank),
        "bonferroni_p": p_value * np.nan if estimate.spec.surveyed else p_value,
    }


def influence(estimate: Estimate) -> Any:
    """A row of measures for each row used."""
    form = unscaled_form(estimate)
    _ = estimate.dispersion
    return estimate.by_row(
        lambda block: np.array([*measures(estimate, row_fit(estimate, form, block)).values()]), MEASURES
    )


def dfbetas(estimate: Estimate) -> Any:
    """How far each row moves each coefficient, in standard errors."""
    solution = estimate.solution
    form = unscaled_form(estimate)
    require_square(len(solution.finite), "dfbetas()", "Use influence(), which has Cook's distance")
    require_by_row(estimate.data, "dfbetas()", "Use influence(), which has Cook's distance")
    errors = np.where(np.isfinite(solution.estimates), np.sqrt(estimate.unscaled.variances(estimate.index)), np.nan)
    changes = estimate.optimum.factor.solve(solution.basis.lift(np.eye(len(errors)))) / errors[:, None]

    def of_block(block: Block) -> Floats:
        row = row_fit(estimate, form, block)
        eta = block.predictor(solution.coef)
        weight = per_row.working_weights(estimate.glm, solution.coef, block) / block.counts()
        push = np.copysign(np.sqrt(weight), estimate.likelihood.link.derivative(eta)) * row.deviance
        return np.asarray(block.x.times(changes) * (push / (row.room * row.deleted_scale)))

    return estimate.by_row(of_block, estimate.design.encoder.column_names)


def tail_areas(estimate: Estimate, block: Block, dispersion: float | Floats) -> tuple[Floats, Floats]:
    """The chance of a response below each row's own, and of one at most equal to it."""
    family = estimate.family
    prior = block.prior()
    if estimate.spec.surveyed:
        prior = np.ones(len(prior)) if block.trials is None else block.trials
    if family.cdf is None:
        raise LinkfitError(
            f"The {family.name} family has no distribution, so no quantile residuals. Use 'standardized'."
        )
    mu = np.clip(per_row.fitted(estimate.glm, estimate.solution.coef, block), family.means[0] + 1e-100, None)
    if family.response != "continuous":
        return family.cdf(block.y - 1 / prior, mu, prior, 1.0), family.cdf(block.y, mu, prior, 1.0)
    # Weights are precisions, so they can carry a dispersion that differs by row.
    at_most = family.cdf(block.y, mu, prior / dispersion, 1.0)
    return np.where(block.y == family.means[0], 0.0, at_most), at_most


def _quantile_residuals(estimate: Estimate, seed: int, block: Block) -> Floats:
    """Dunn and Smyth's residuals."""
    below, at_most = tail_areas(estimate, block, estimate.dispersion)
    share = below + (at_most - below) * uniform_by_row(block, seed)
    # So far out that the share has lost its digits, the deviance residual is a close stand-in.
    far = per_row.residuals(estimate.glm, estimate.solution.coef, "deviance", block) / math.sqrt(estimate.dispersion)
    return np.where((share > 1e-300) & (share < 1 - 1e-10), ndtri(share), far)


def residuals(estimate: Estimate, kind: str, seed: int = 0) -> Any:
    """The residuals of one of the kinds in `RESIDUALS`, as a series."""
    check_choice("kind of residual", kind, RESIDUALS)
    if kind in MEASURES:
        return influence(estimate)[kind]
    if kind != "quantile":
        return estimate.by_row(partial(per_row.residuals, estimate.glm, estimate.solution.coef, kind), kind)
    check_seed(seed)
    _ = estimate.dispersion
    return estimate.by_row(partial(_quantile_residuals, estimate, seed), kind)
