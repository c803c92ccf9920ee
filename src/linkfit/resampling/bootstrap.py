"""The bootstrap: of rows, of clusters, or of responses that the model draws."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.random import Generator

from linkfit import progress
from linkfit.arrays import Floats
from linkfit.errors import LinkfitError, LinkfitWarning, SeparationWarning, check_choice, collecting, listing, warn
from linkfit.fitting.estimate import Estimate
from linkfit.formula.syntax import Name
from linkfit.inference.distributions import check_level, critical
from linkfit.linalg.rows import joined
from linkfit.parallel.blas import single_blas
from linkfit.resampling.draws import Lot, Units, checked_count, generator, in_lots
from linkfit.resampling.intervals import accelerations, bca
from linkfit.resampling.replicates import Coefficients, OfFit, Refit, Replicates, as_series
from linkfit.resampling.requests import Requests
from linkfit.resampling.simulation import Simulator

_LEAST_DRAWS = 20
_MOST_RESULTS = 200_000_000
Statistic = Callable[[Any], object]
_Measure = Coefficients | OfFit


class _Run(NamedTuple):
    """The replicates of a statistic, its acceleration, and how many standard errors its interval reaches."""

    observed: "pd.Series[float]"
    replicates: Replicates
    acceleration: Floats
    reach: float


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
        if count * len(found.observed) > _MOST_RESULTS:
            raise LinkfitError(f"{count:,} replicates of {len(found.observed):,} values are too many. Ask for fewer.")
        return found

    if kind == "rows":
        run = _of_units(estimate, measure, _units(estimate, cluster), count, generator(seed), level)
    elif cluster is not None or (estimate.spec.sandwich and estimate.spec.sandwich.clusters):
        raise LinkfitError("The model draws independent rows, so it cannot respect clusters. Use kind='rows'.")
    else:
        run = _of_responses(estimate, measure, refit, count, generator(seed), level)
    return _table(run)


def _units(estimate: Estimate, cluster: object) -> Units:
    if estimate.spec.tabulated:
        raise LinkfitError("The cells of a table are no sample to draw from. Use kind='parametric'.")
    if estimate.spec.sandwich and estimate.spec.sandwich.strata is not None:
        raise LinkfitError("The bootstrap does not follow a survey's strata. Use the fit's own design-based errors.")
    units = Units.of(estimate, "cluster", cluster)
    if units.count < 2 or (not units.clustered and estimate.df_residual < 1 and not estimate.spec.penalty):
        raise LinkfitError("The fit has no rows to spare, so no draw of them determines it. Use kind='parametric'.")
    return units


def _of_units(
    estimate: Estimate,
    measure: Callable[[Estimate], _Measure],
    units: Units,
    count: int,
    random: Generator,
    level: float,
) -> _Run:
    statistic = measure(estimate)
    replicates = _replicated(statistic, in_lots(units.resampled, count, len(units.freq), random), count, "Bootstrap")
    left_out = _replicated(statistic, units.jackknife(random), None, "Jackknife")
    # Replicates vary too little in a small sample, and their spread is itself an estimate (Hesterberg, 2015).
    spare = estimate.df_residual if estimate.likelihood.dispersion is None and not units.clustered else units.count - 1
    spare = max(spare, 1) if not estimate.spec.penalty else units.count - 1
    reach = critical(level, spare) * math.sqrt(units.count / spare)
    return _Run(statistic.observed, replicates, accelerations(-left_out.values), reach)


def _of_responses(
    estimate: Estimate,
    measure: Callable[[Estimate], _Measure],
    refit: Refit,
    count: int,
    random: Generator,
    level: float,
) -> _Run:
    simulator = Simulator.of(estimate)
    lots = simulator.lots(count, random)
    if (simulator.repeats != 1).any():
        request, spec = Requests.of(estimate).repeated(simulator.repeats)
        with collecting():
            estimate = refit(
                replace(request, weights=None) if estimate.likelihood.outcomes else request, spec
            )._estimate
    statistic = measure(estimate)
    if isinstance(statistic, OfFit):
        _require_same_meaning(statistic)
    replicates = _replicated(statistic, lots, count, "Bootstrap")
    acceleration = _score_accelerations(estimate, lots, replicates.values)
    return _Run(statistic.observed, replicates, acceleration, critical(level, max(estimate.df_dispersion, 1)))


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
    if estimate.solution.limit or 10 * index.size > len(values):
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


def _table(run: _Run) -> pd.DataFrame:
    values, separated, failures = run.replicates
    if len(failures) == len(values):
        raise LinkfitError(f"Every replicate failed. {Counter(failures).most_common(1)[0][0]}")
    intervals = [
        bca(observed, replicates, acceleration, run.reach)
        for observed, replicates, acceleration in zip(run.observed, values.T, run.acceleration, strict=True)
    ]
    table = pd.DataFrame(intervals, run.observed.index)
    extreme = table.index[table.pop("extreme")]
    table.insert(0, "estimate", run.observed.to_numpy())
    table.attrs.update(replicates=len(values), failed=len(failures), separated=int(separated.sum()))
    for finding in _findings(run, extreme):
        warn(finding)
    return table


def _findings(run: _Run, extreme: pd.Index) -> Iterator[LinkfitWarning]:
    values, separated, failures = run.replicates
    of_all = f"of {len(values):,} replicates"
    if failures:
        cause = Counter(failures).most_common(1)[0][0]
        yield LinkfitWarning(f"{len(failures):,} {of_all} failed, so the results rest on the others. Mostly: {cause}")
    if separated.any():
        yield SeparationWarning(
            f"{separated.sum():,} {of_all} are separated. Infinite values count in the limits, but cannot in "
            "std_error, which may therefore be too small. Merge rare levels, or use firth=True."
        )
    lacking = (np.isnan(values).sum(axis=0) - len(failures)) * np.isfinite(run.observed.to_numpy())
    if lacking.any():
        counts = (f"{name} in {count:,}" for name, count in zip(run.observed.index, lacking, strict=True) if count)
        yield LinkfitWarning(
            f"Some {of_all} do not determine a value: {listing(counts)}. Their results rest on the others. "
            "Merge rare levels."
        )
    if len(extreme):
        yield LinkfitWarning(
            f"A limit of {listing(extreme)} is the most extreme replicate, so the interval may be too short. "
            "Raise n. With few rows or clusters, prefer the fit's own intervals."
        )
