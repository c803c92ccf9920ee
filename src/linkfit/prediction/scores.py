"""Measures of how near predictions come to the responses."""

import math
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import xlog1py, xlogy

from linkfit.arrays import Floats
from linkfit.errors import ConvergenceError
from linkfit.fitting.estimate import Estimate
from linkfit.linalg.rows import Rows
from linkfit.matrices.build import make_block
from linkfit.matrices.layout import partial_layout
from linkfit.prediction.observed import Observed, Outcomes
from linkfit.prediction.ranking import Ranking, by_chance, by_rate
from linkfit.prediction.tally import Tally
from linkfit.solvers.problem import Problem, null_problem
from linkfit.solvers.solve import solve


def score(observed: Observed) -> "pd.Series[float]":
    """The deviance of some rows, and the measures usual for their kind of response."""
    likelihood = observed.estimate.likelihood
    (count, weight, *totals), tally = observed.sum(partial(_sums, observed.estimate))
    deviance, *means = np.array(totals) / weight
    measures = {"nobs": count, "deviance": deviance * weight, "mean_deviance": deviance}
    ranking = Ranking.of(tally) if tally else None
    if ranking is None:
        measures |= {"log_loss": deviance / 2, "brier": means[0], "accuracy": means[1]}
    elif is_binary(observed.estimate):
        measures |= {"log_loss": means[0], "brier": means[1], "accuracy": means[2], "auc": ranking.area}
    else:
        squares, absolute, first, second, negative = means
        variance = second - first**2
        r_squared = 1 - squares / variance if variance > 1e-14 * second else math.nan
        measures |= {"rmse": squares**0.5, "mae": absolute, "r_squared": r_squared}
        # Shares of a total mean nothing if some responses are negative.
        ranking = None if negative else ranking
    # The deviance of a model in parts has no zero to measure from.
    if not likelihood.distributional:
        measures["deviance_explained"] = _explained(observed, deviance * weight)
    if ranking:
        measures |= {"gini": ranking.gini, "ks": ranking.ks}
    return pd.Series(measures, name="score", dtype=np.float64)


def is_binary(estimate: Estimate) -> bool:
    """Whether each response counts events and non-events."""
    return estimate.likelihood.response_type.kind == "proportion"


def _sums(estimate: Estimate, rows: Outcomes) -> tuple[Floats, Tally | None]:
    y, mu = rows.y, rows.prediction.mean
    tally = None
    with np.errstate(all="ignore"):
        if estimate.likelihood.outcomes:
            brier = np.square((y == np.arange(len(mu))[:, None]) - mu).sum(axis=0)
            values = [brier, np.where(np.isnan(mu).any(axis=0), np.nan, mu.argmax(axis=0) == y)]
        elif is_binary(estimate):
            # Each is an average over trials, so that grouped and ungrouped rows score alike.
            loss = -np.asarray(xlogy(y, mu) + xlog1py(1 - y, -mu))
            brier = y * np.square(1 - mu) + (1 - y) * np.square(mu)
            values = [loss, brier, np.where(np.isnan(mu), np.nan, np.where(mu > 0.5, y, 1 - y))]
            tally = by_chance(rows)
        else:
            moments = estimate.design.moments
            centred = y - moments.first / moments.weight
            values = [np.square(y - mu), np.abs(y - mu), centred, np.square(centred), y < 0]
            tally = by_rate(rows)
        totals = map(rows.total, [_deviances(estimate, rows), *values])
        return np.array([rows.freq.sum(), rows.weights.sum(), *totals]), tally


def _deviances(estimate: Estimate, rows: Outcomes) -> Floats:
    y, prediction = rows.y, rows.prediction
    mu, eta = prediction.mean, prediction.eta
    if estimate.likelihood.outcomes:
        return np.asarray(-2 * np.log(mu[y.astype(np.intp), np.arange(len(y))]))
    if parts := estimate.likelihood.distributional:
        return np.where(np.isnan(mu), np.nan, parts.losses(y, prediction.predictors, rows.sizes))
    return np.where(np.isinf(eta), np.where(mu == y, 0.0, np.inf), estimate.glm.unit_terms(y, eta)[0])


def _explained(observed: Observed, deviance: float) -> float:
    """The share of the deviance that the offset and an intercept, fitted to these same rows, would leave."""
    estimate, design = observed.estimate, observed.estimate.design
    if not (observed.held_out or estimate.mixed):
        deviance, null = estimate.solution.deviance, estimate.null_deviance
    else:
        layout = partial_layout(design.layout, ())
        blocks = observed.parts.map(partial(make_block, layout, design.response, estimate.likelihood.response_type))
        problem = Problem(Rows(blocks, observed.size), design.basis, estimate.solution.columns, estimate.likelihood)
        try:
            found = solve(null_problem(problem), goal="value").solution
        except ConvergenceError:
            return math.nan
        null = 0.0 if found.perfect else found.deviance
    return 1 - deviance / null if null > 0 else math.nan
