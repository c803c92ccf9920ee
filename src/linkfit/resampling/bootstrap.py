"""The bootstrap: of rows, of clusters, or of responses that the model draws."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator

from linkfit import progress
from linkfit.arrays import Floats
from linkfit.errors import LinkfitError, check_choice
from linkfit.fitting.degrees import df_between_groups
from linkfit.fitting.estimate import Estimate
from linkfit.formula.syntax import Name
from linkfit.inference.distributions import check_level, criticals
from linkfit.linalg.rows import joined
from linkfit.parallel.blas import single_blas
from linkfit.resampling.draws import Lot, Units, checked_count, generator, in_lots
from linkfit.resampling.intervals import accelerations, degrees_of_freedom
from linkfit.resampling.replicates import Coefficients, OfFit, Replicates, as_series
from linkfit.resampling.requests import Refit, Requests, same_terms, with_weights_counted
from linkfit.resampling.results import Replication, summarize
from linkfit.resampling.simulation import Simulator
from linkfit.resampling.suitability import drawable_units, require_model_trusted, require_regular

_LEAST_DRAWS = 20
_MOST_RESULTS = 200_000_000
Statistic = Callable[[Any], object]
_Measure = Coefficients | OfFit


def bootstrap(
    fit: Any,
    refit: Refit,
    statistic: Statistic | None,
    *,
    n: object,
    cluster: object,
    kind: str,
    seed: object,
    level: float,
) -> pd.DataFrame:
    """A row for each coefficient, or for each value of a function of a fit."""
    check_choice("kind of bootstrap", kind, ("rows", "parametric"))
    check_level(level)
    if not (statistic is None or callable(statistic)):
        raise LinkfitError(f"statistic is a function of a fit, as in lambda f: f.coef, not {statistic!r}.")
    count = checked_count(n, _LEAST_DRAWS)
    estimate: Estimate = fit._estimate

    def measure(of: Estimate) -> _Measure:
        found = OfFit(statistic, refit, Requests.of(of), as_series(statistic(fit))) if statistic else Coefficients(of)
        if found.observed.empty:
            raise LinkfitError("The model has no coefficients. Give a statistic, such as lambda f: f.deviance.")
        if count * len(found.observed) > _MOST_RESULTS:
            raise LinkfitError(f"{count:,} replicates of {len(found.observed):,} values are too many. Ask for fewer.")
        if isinstance(found, OfFit):
            found.requests.check(refit)
        return found

    require_regular(estimate)
    if kind == "rows":
        estimate = with_weights_counted(estimate, refit) if cluster is None else estimate
        run = _of_units(estimate, measure, drawable_units(estimate, cluster), count, generator(seed), level)
    else:
        require_model_trusted(estimate, cluster)
        run = _of_responses(estimate, measure, refit, count, generator(seed), level)
    return summarize(run, estimate.spec.penalty, level)


def _of_units(
    estimate: Estimate,
    measure: Callable[[Estimate], _Measure],
    units: Units,
    count: int,
    random: Generator,
    level: float,
) -> Replication:
    statistic = measure(estimate)
    replicates = _replicated(statistic, in_lots(units.resampled, count, len(units.freq), random), count, "Bootstrap")
    if estimate.shrunk:
        # It has no BCa limits, so the jackknife's fits would be wasted.
        unused = np.zeros(len(statistic.observed))
        return Replication(statistic.observed, replicates, unused, unused)
    influences = -_replicated(statistic, units.jackknife(random), None, "Jackknife").values
    # Replicates vary too little in a small sample, and their spread is itself an estimate (Hesterberg, 2015).
    residual = estimate.likelihood.dispersion is None and not (units.clustered or estimate.spec.penalty)
    spare = estimate.df_residual if residual else units.count - 1
    reach = criticals(level, degrees_of_freedom(influences, spare)) * math.sqrt(units.count / spare)
    return Replication(statistic.observed, replicates, accelerations(influences), reach)


def _of_responses(
    estimate: Estimate,
    measure: Callable[[Estimate], _Measure],
    refit: Refit,
    count: int,
    random: Generator,
    level: float,
) -> Replication:
    simulator = Simulator.of(estimate)
    lots = simulator.lots(count, random)
    if (simulator.repeats != 1).any():
        request, spec = Requests.of(estimate).repeated(simulator.repeats)
        estimate = same_terms(refit, replace(request, weights=None) if estimate.likelihood.outcomes else request, spec)
    statistic = measure(estimate)
    if isinstance(statistic, OfFit):
        _require_same_meaning(statistic)
    replicates = _replicated(statistic, lots, count, "Bootstrap")
    acceleration = _score_accelerations(estimate, lots, replicates.values)
    reach = criticals(level, np.maximum(_model_degrees(estimate, np.asarray(statistic.observed)), 1.0))
    return Replication(statistic.observed, replicates, acceleration, reach)


def _model_degrees(estimate: Estimate, observed: Floats) -> Floats:
    """The degrees of freedom behind the spread of each value of a statistic.

    Among groups, a coefficient has its own. Any other value may rest on the groups alone, though no coefficient does.
    """
    if not (estimate.mixed and estimate.mixed.satterthwaite):
        return np.full(len(observed), float(estimate.df_dispersion))
    same = observed[:, None] == estimate.solution.estimates
    own = np.where(same.any(axis=1), estimate.df_coefficients[same.argmax(axis=1)], np.nan)
    return np.where(np.isnan(own), min(estimate.df_dispersion, df_between_groups(estimate.mixed)), own)


def _require_same_meaning(statistic: OfFit) -> None:
    """A drawn response stands in for the whole left side, so a statistic must not look inside that."""
    estimate = statistic.requests.estimate
    response = estimate.design.response
    if isinstance(response.expression, Name) and estimate.data.request.freq is None:
        return
    same = statistic.at(*statistic.requests.with_response(estimate.rows.join(lambda block: block.y)))
    if not np.allclose(same.values[0], statistic.observed, rtol=1e-5, atol=1e-9, equal_nan=True):
        raise LinkfitError(
            f"This statistic changes when {response.name} is a plain column with a row for each response, as it is in "
            "the fits to drawn responses. Use kind='rows'."
        )


def _score_accelerations(estimate: Estimate, lots: list[Lot], values: Floats) -> Floats:
    """From the skewness of the score along which each statistic changes, which a regression on the scores finds."""
    index, likelihood = estimate.index, estimate.likelihood
    if estimate.solution.limit or estimate.mixed or 10 * index.size > len(values):
        return np.zeros(values.shape[1])
    block = joined(estimate.rows.each(lambda own: own))
    eta = index.predictors(block, estimate.solution.coef)

    def score(y: Floats) -> Floats:
        found = likelihood.derivatives(replace(block, y=y), eta, 1)
        # The deviance stands for the score of an estimated dispersion.
        return np.append(index.back(block.x, found.score), found.deviance if likelihood.dispersion is None else 0.0)

    with np.errstate(all="ignore"), single_blas():
        scores = np.array([score(y) for lot in lots for y in lot().values])
        scores = np.nan_to_num((scores - scores.mean(axis=0)) / scores.std(axis=0), posinf=0.0, neginf=0.0)
        ranks = pd.DataFrame(values).rank().fillna(len(values) / 2).to_numpy()
        along = scores @ np.linalg.lstsq(scores, ranks - ranks.mean(axis=0), rcond=1e-10)[0]
    return accelerations(along) * math.sqrt(len(values))


def _replicated(statistic: _Measure, lots: list[Lot], count: int | None, label: str) -> Replicates:
    def counted() -> Iterator[Replicates]:
        for part in statistic.of_lots(lots):
            yield part
            activity.done += len(part.values)
            progress.tick()

    with progress.activity(label, count) as activity, single_blas():
        return Replicates.joined(counted())
