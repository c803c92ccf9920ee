"""Find the rows that are too far from the fit, or that move it most."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from linkfit.arrays import Floats
from linkfit.diagnostics.influence import RowFit, measures, row_fit, tail_areas, unscaled_form, without_sampling_weights
from linkfit.diagnostics.outliers import Worst
from linkfit.fitting.estimate import Estimate
from linkfit.inference.distributions import critical, two_sided
from linkfit.inference.study import study_of
from linkfit.linalg.gram import Gram, factorize
from linkfit.linalg.rows import Block

_NAMED = 6
# With no distribution to go by the tails may be long, so a row must be this much further out than a normal one.
_ALLOWANCE = 1.6
# Robust errors are chosen for data that are far from normal.
_ROBUST_ALLOWANCE = 2.0
# The first keeps the log of a residual's size finite. With it, the second is that log's mean for a normal residual.
_FLOOR = 0.05
_MEAN_LOG = -0.48


class Extremes(NamedTuple):
    """Rows that stand out.

    Attributes
    ----------
    outlying, pulling
        Those too far out by Bonferroni's rule, and those that are far out and pull hard. Each comes with its size,
        and its share of Pearson's chi-square.
    far
        Those that would be outlying if the errors were normal, where a fit does not claim that.
    heavy
        All that pull hard, with Cook's distance, which counts as infinite at a leverage of 1.
    """

    outlying: Worst
    pulling: Worst
    far: Worst
    heavy: Worst


def extreme_rows(estimate: Estimate, level: float) -> Extremes:
    """Judge every row, in one sweep."""
    form = unscaled_form(estimate)
    nobs = estimate.design.nobs
    study = study_of(estimate)
    _ = estimate.pearson  # A sweep of its own, so it must be known before this one starts.
    slopes = _log_spread(estimate) if study.robust and not study.single_events else None

    def find(block: Block) -> tuple[Worst, Worst, Worst, Worst]:
        weighted = row_fit(estimate, form, block)
        values = measures(estimate, weighted)
        size = np.abs(values["studentized"])
        p_value = values["bonferroni_p"]
        distance = np.where(np.isnan(weighted.room), np.inf, values["cooks_d"])
        far = np.empty(0, dtype=np.intp)
        if slopes is not None:
            # The family's dispersion is not the one that these errors go by.
            distance *= min(estimate.dispersion / estimate.pearson_dispersion, 1.0)
            row = without_sampling_weights(estimate, block, weighted)
            local = estimate.pearson_dispersion * np.exp(2 * block.x.times(slopes))
            spread = np.maximum(_deleted_dispersion(estimate, weighted), local)
            size = _size(estimate, row, spread)
            p_value = nobs * two_sided(size / _ROBUST_ALLOWANCE, estimate.df_dispersion)
            far = np.flatnonzero(size > critical(1 - level / nobs, estimate.df_dispersion))
        elif not estimate.linear:
            suspects = np.flatnonzero((p_value < 1) | (size > 3))
            tails = _tails(estimate, block.take(suspects), RowFit(*(part[suspects] for part in weighted)))
            p_value[suspects] = np.maximum(p_value[suspects], nobs * tails)
            size[suspects] = np.minimum(size[suspects], -ndtri(np.minimum(tails, 1.0) / 2))
        kept = [size, np.square(weighted.pearson) * block.counts()]
        return (
            Worst.of(block, np.flatnonzero(p_value < level), kept, _NAMED),
            Worst.of(block, np.flatnonzero((distance > 1) & (size > 3)), kept, _NAMED),
            Worst.of(block, far, kept, _NAMED),
            Worst.of(block, np.flatnonzero(distance > 1), [distance], _NAMED),
        )

    return Extremes(*estimate.rows.sum(find))


def _log_spread(estimate: Estimate) -> Floats:
    """Harvey's regression of the log of the residuals' size on the model's columns, which one wild row hardly moves."""
    form = unscaled_form(estimate)
    scale = np.sqrt(estimate.pearson_dispersion)

    def sums(block: Block) -> tuple[Floats, Gram]:
        row = without_sampling_weights(estimate, block, row_fit(estimate, form, block))
        logs = np.nan_to_num(np.log(np.abs(row.deviance) / (scale * np.sqrt(row.room)) + _FLOOR) - _MEAN_LOG)
        return block.x.back(logs * block.counts()), block.x.gram(block.freq)

    back, gram = estimate.rows.sum(sums)
    factor = factorize(gram, estimate.optimum.objective.spanning)
    return factor.solve(back) if factor.clearance > 0 else np.zeros_like(back)


def _deleted_dispersion(estimate: Estimate, row: RowFit) -> Floats:
    """The dispersion without each row's own share. Pearson's and the deviance's can each be too low."""
    deleted = (estimate.pearson - np.square(row.pearson) / row.room) / (estimate.df_residual - 1)
    return np.asarray(np.maximum(deleted, np.square(row.deleted_scale)))


def _tails(estimate: Estimate, block: Block, row: RowFit) -> Floats:
    """The two-sided chance of responses as far out as these, by the family's own tails if it has any."""
    spread = estimate.family.dispersion or _deleted_dispersion(estimate, row)
    if estimate.family.cdf is None:
        return two_sided(_size(estimate, row, spread) / _ALLOWANCE, estimate.df_dispersion)
    below, at_most = tail_areas(estimate, block, spread)
    return np.asarray(np.maximum(2 * np.minimum(at_most, 1 - below), 0.0))


def _size(estimate: Estimate, row: RowFit, spread: float | Floats) -> Floats:
    if estimate.family.response != "continuous":
        spread = np.maximum(spread, 1.0)
    return np.asarray(np.abs(row.deviance) / np.sqrt(spread * row.room))
