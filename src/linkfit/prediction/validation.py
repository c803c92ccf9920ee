"""Hold a fit against rows whose responses are known: its own, or held-out ones."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import xlog1py, xlogy

from linkfit.arrays import Floats, Ints
from linkfit.data.columns import Numbers, is_numeric
from linkfit.data.source import Source, match_names
from linkfit.data.table import Table
from linkfit.errors import DataError, warn
from linkfit.fitting.estimate import Estimate
from linkfit.fitting.predict import Prediction, predict
from linkfit.matrices.grouping import distinct, keys_of, read_column
from linkfit.matrices.layout import read_offset
from linkfit.matrices.new_rows import known_rows, open_new
from linkfit.matrices.request import Arguments, Request, Unheld
from linkfit.matrices.response import read_response
from linkfit.matrices.sample import select_sample
from linkfit.parallel.values import quantiles
from linkfit.prediction.doubts import doubts

_MOST_GROUPS = 25
_BANDS = 10


@dataclass(frozen=True, slots=True)
class Outcomes:
    """Rows with their responses, total weights, frequencies, `Block.sizes` and predictions."""

    source: Source
    table: Table
    y: Floats
    weights: Floats
    freq: Floats
    sizes: Floats
    prediction: Prediction

    def mean(self, values: Floats) -> float:
        """The weighted mean of a value for each row. A row without trials has no say, even if its value is NaN."""
        used = self.weights > 0
        return float(np.average(values[used], weights=self.weights[used]))


def read_outcomes(estimate: Estimate, data: object, unseen: str | None = None) -> Outcomes:
    """The complete rows of some data, weighted by the same columns as the fit's, or else the fit's own rows."""
    design = estimate.design
    if data is None:
        source, sample = estimate.data.request.source, estimate.data.sample
    else:
        source = open_new(design.encoder, data)
        expressions = [design.response.expression, *design.encoder.expressions]
        sample = select_sample(_request_for(design.arguments, source), design.encoder.numeric_expressions, expressions)
    table = known_rows(design.encoder, sample.table, unseen)
    if not len(table):
        raise DataError("Every row has a level that the fit has not seen.")
    y, trials = read_response(design.response, table, estimate.likelihood.response_type)
    parts = table.freq, table.attached.get("weights"), trials
    freq, prior, trials = (np.ones(len(y)) if part is None else part for part in parts)
    prediction = predict(estimate, table)
    for doubt in doubts(estimate, table, prediction) if data is not None else ():
        warn(doubt)
    return Outcomes(
        source,
        table,
        y,
        freq * prior * trials,
        freq * (trials > 0),
        trials if design.response.grouped else prior,
        prediction,
    )


def _request_for(arguments: Arguments, source: Source) -> Request:
    if arguments.weights is Unheld.ARRAY:
        raise DataError("The fit's weights were an array, so new rows have none. Fit with weights named by a column.")
    counted = isinstance(arguments.freq, str) and match_names([arguments.freq], source.names)
    return arguments._replace(freq=arguments.freq if counted else None, subset=None, complete=()).on(source)


def score(estimate: Estimate, rows: Outcomes) -> "pd.Series[float]":
    """The deviance of some rows, and the measures usual for their kind of response."""
    y, mu = rows.y, rows.prediction.mean
    with np.errstate(all="ignore"):
        if estimate.likelihood.outcomes:
            deviances = -2 * np.log(mu[y.astype(np.intp), np.arange(len(y))])
            measures = {"log_loss": rows.mean(deviances) / 2, **_outcome_measures(rows)}
        elif parts := estimate.likelihood.distributional:
            deviances = np.where(np.isnan(mu), np.nan, parts.losses(y, rows.prediction.predictors, rows.sizes))
            shares = estimate.likelihood.response_type.kind == "proportion"
            measures = _binomial_measures(rows) if shares else _numeric_measures(rows)
        else:
            eta, glm = rows.prediction.eta, estimate.glm
            deviances = np.where(np.isinf(eta), np.where(mu == y, 0.0, np.inf), glm.unit_terms(y, eta)[0])
            measures = _binomial_measures(rows) if glm.family.response == "proportion" else _numeric_measures(rows)
        mean = rows.mean(deviances)
    totals = {"nobs": rows.freq.sum(), "deviance": mean * rows.weights.sum(), "mean_deviance": mean}
    return pd.Series(totals | measures, name="score")


def _numeric_measures(rows: Outcomes) -> dict[str, float]:
    errors = rows.y - rows.prediction.mean
    squares = rows.mean(np.square(errors))
    variance = rows.mean(np.square(rows.y - rows.mean(rows.y)))
    r_squared = 1 - squares / variance if variance else np.nan
    return {"rmse": squares**0.5, "mae": rows.mean(np.abs(errors)), "r_squared": r_squared}


def _binomial_measures(rows: Outcomes) -> dict[str, float]:
    """Each is an average over trials, so that grouped and ungrouped rows score alike."""
    y, mu = rows.y, rows.prediction.mean
    return {
        "log_loss": -rows.mean(np.asarray(xlogy(y, mu) + xlog1py(1 - y, -mu))),
        "brier": rows.mean(y * np.square(1 - mu) + (1 - y) * np.square(mu)),
        "accuracy": rows.mean(np.where(np.isnan(mu), np.nan, np.where(mu > 0.5, y, 1 - y))),
        "auc": _area_under_roc(mu, rows.weights * y, rows.weights * (1 - y)),
    }


def _outcome_measures(rows: Outcomes) -> dict[str, float]:
    y, mu = rows.y, rows.prediction.mean
    observed = y == np.arange(len(mu))[:, None]
    return {
        "brier": rows.mean(np.square(observed - mu).sum(axis=0)),
        "accuracy": rows.mean(np.where(np.isnan(mu).any(axis=0), np.nan, mu.argmax(axis=0) == y)),
    }


def _area_under_roc(mu: Floats, events: Floats, others: Floats) -> float:
    """The chance that an event has a higher prediction than a non-event, with ties as a half."""
    if np.isnan(mu).any():
        return np.nan
    rank = np.unique(mu.round(14), return_inverse=True)[1]
    hits, misses = np.bincount(rank, events), np.bincount(rank, others)
    return float(hits @ (np.cumsum(misses) - misses / 2) / (hits.sum() * misses.sum()))


def actual_expected(estimate: Estimate, rows: Outcomes, by: object) -> pd.DataFrame:
    """The weighted totals of the response and of its prediction, in each group."""
    keys = keys_of(by, len(rows.y))
    codes, labels = zip(*(_groups(estimate, rows, key) for key in keys), strict=True)
    cells, group = np.unique(np.array(codes), axis=1, return_inverse=True)
    index = pd.MultiIndex(
        levels=labels, codes=cells.tolist(), names=[key if isinstance(key, str) else "group" for key in keys]
    )
    expected = np.atleast_2d(rows.prediction.mean)
    actual = rows.y == np.arange(len(expected))[:, None] if estimate.likelihood.outcomes else rows.y[None]

    def totals(values: Sequence[Floats] | Floats) -> Floats:
        return np.array([np.bincount(group, rows.weights * row) for row in values], dtype=np.float64).T.ravel()

    counts = np.bincount(group, rows.freq).astype(np.int64)
    table = pd.DataFrame({"n": counts.repeat(len(expected)), "actual": totals(actual), "expected": totals(expected)})
    frame = index.repeat(len(expected)).to_frame(index=False, allow_duplicates=True)
    if estimate.likelihood.outcomes:
        frame["outcome"] = list(estimate.design.response.levels) * len(index)
    table.index = pd.MultiIndex.from_frame(frame) if frame.shape[1] > 1 else pd.Index(frame.iloc[:, 0])
    return table.assign(ratio=table["actual"] / table["expected"])


def _groups(estimate: Estimate, rows: Outcomes, key: object) -> tuple[Ints, pd.Index]:
    """Each row's group, or -1 where the key is missing. A number with many values is cut into tenths."""
    if isinstance(key, str) and key == "fitted" and key not in rows.source.names:
        return _rate_bands(estimate, rows)
    column = read_column(rows.source, rows.table, "by", key)
    codes, labels = distinct(column)
    if not is_numeric(column) or len(labels) <= _MOST_GROUPS:
        return codes, labels
    x = column.floats()
    known = codes >= 0
    return _cut(x, quantiles(rows.freq[known], x[known], np.linspace(0, 1, _BANDS + 1)))


def _rate_bands(estimate: Estimate, rows: Outcomes) -> tuple[Ints, pd.Index]:
    """Bands of the prediction for one unit of exposure, each with about the same exposure."""
    rate, exposure = rows.prediction.mean, rows.weights
    if rate.ndim > 1:
        raise DataError("This model has a fitted value for each outcome. Group by a column instead.")
    offset = read_offset(estimate.design.encoder, rows.table)
    if offset is not None and estimate.likelihood.link.name in ("log", "cloglog"):
        if estimate.likelihood.distributional:
            rate = rate / np.exp(offset)
        else:
            rate = estimate.likelihood.link.inverse(rows.prediction.eta - offset)
        exposure = exposure * np.exp(offset)
    # Rounded, so that rates which differ only by rounding error fall in one group.
    fraction, power = np.frexp(rate)
    rate = np.ldexp(fraction.round(10), power)
    codes, labels = distinct(Numbers(rate))
    if len(labels) <= _MOST_GROUPS:
        return codes, labels
    reached = np.cumsum(np.bincount(codes[codes >= 0], exposure[codes >= 0]))
    places = np.searchsorted(reached, reached[-1] * (np.linspace(0, 1, _BANDS + 1) - 1e-12))
    return _cut(rate, labels.to_numpy()[places])


def _cut(x: Floats, breaks: Floats) -> tuple[Ints, pd.Index]:
    breaks = np.unique(breaks)
    return np.where(np.isnan(x), -1, np.searchsorted(breaks[1:-1], x)), pd.IntervalIndex.from_breaks(breaks)
