"""Hold a fit against rows whose responses are known: its own, or held-out ones."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from linkfit.arrays import Floats, Ints
from linkfit.data.columns import Column, Numbers
from linkfit.data.source import Source, match_names
from linkfit.data.table import Table
from linkfit.design.grouping import distinct, read_column
from linkfit.design.new_rows import known_rows, open_new
from linkfit.design.response import read_response
from linkfit.design.sample import select_sample
from linkfit.errors import DataError
from linkfit.formula.learned import quantiles
from linkfit.inference.estimate import Estimate
from linkfit.inference.predict import Prediction, predict, warn_of_doubts

_MOST_GROUPS, _BANDS = 25, 10


@dataclass(frozen=True, slots=True)
class Outcomes:
    """Rows with their responses, total weights, frequencies and predictions."""

    source: Source
    table: Table
    y: Floats
    weights: Floats
    freq: Floats
    prediction: Prediction


def read_outcomes(estimate: Estimate, data: object) -> Outcomes:
    """The complete rows of some data, weighted by the same columns as the fit's, or else the fit's own rows."""
    design, request, sample = estimate.design, estimate.design.request, estimate.design.sample
    if data is not None:
        source = open_new(design.encoder, data)
        if isinstance(request.weights, Column):
            raise DataError(
                "The fit's weights were an array, so new rows have none. Fit with weights named by a column."
            )
        counted = isinstance(request.freq, str) and match_names([request.freq], source.names)
        request = replace(request, source=source, subset=None, freq=request.freq if counted else None, complete=())
        numeric = design.encoder.numeric_expressions
        sample = select_sample(request, numeric, [design.response.expression, *design.encoder.expressions])
    table = known_rows(design.encoder, sample.table, "error")
    y, trials = read_response(design.response, table, estimate.family)
    freq, prior, trials = (np.ones(len(y)) if part is None else part for part in (sample.freq, sample.weights, trials))
    prediction = predict(estimate, table)
    if data is not None:
        warn_of_doubts(estimate, table, prediction)
    return Outcomes(request.source, table, y, freq * prior * trials, freq * (trials > 0), prediction)


def score(estimate: Estimate, rows: Outcomes) -> "pd.Series[float]":
    """The deviance of some rows, and the measures usual for their kind of response."""
    y, mu, weights = rows.y, rows.prediction.mean, rows.weights

    def mean(values: Floats) -> float:
        return float(np.average(values[weights > 0], weights=weights[weights > 0]))

    with np.errstate(all="ignore"):
        if estimate.model.nominal:
            observed = y == np.arange(len(mu))[:, None]
            deviances = -2 * np.log(mu[y.astype(np.intp), np.arange(len(y))])
            more = {"log_loss": mean(deviances) / 2, "brier": mean(np.square(observed - mu).sum(axis=0))}
            more["accuracy"] = mean(np.where(np.isnan(mu).any(axis=0), np.nan, mu.argmax(axis=0) == y))
        else:
            eta, glm = rows.prediction.eta, estimate.glm
            deviances = np.where(np.isinf(eta), np.where(mu == y, 0.0, np.inf), glm.row_terms(y, eta)[0])
            squares = mean(np.square(y - mu))
            more = {"rmse": squares**0.5, "mae": mean(np.abs(y - mu))}
            more["r_squared"] = float(1 - squares / np.float64(mean(np.square(y - mean(y)))))
            if glm.family.response == "proportion":
                more = {
                    "log_loss": mean(
                        -np.where(y > 0, y * np.log(mu), 0.0) - np.where(y < 1, (1 - y) * np.log1p(-mu), 0.0)
                    ),
                    "brier": mean(y * np.square(1 - mu) + (1 - y) * np.square(mu)),
                    "accuracy": mean(np.where(np.isnan(mu), np.nan, np.where(mu > 0.5, y, 1 - y))),
                    "auc": _area_under_roc(mu, weights * y, weights * (1 - y)),
                }
        total = mean(deviances) * weights.sum()
    return pd.Series(
        {"nobs": rows.freq.sum(), "deviance": total, "mean_deviance": mean(deviances), **more}, name="score"
    )


def _area_under_roc(mu: Floats, events: Floats, others: Floats) -> float:
    """The chance that an event has a higher prediction than a non-event, with ties as a half."""
    if np.isnan(mu).any():
        return np.nan
    rank = np.unique(mu.round(14), return_inverse=True)[1]
    hits, misses = np.bincount(rank, events), np.bincount(rank, others)
    return float(hits @ (np.cumsum(misses) - misses / 2) / (hits.sum() * misses.sum()))


def actual_expected(estimate: Estimate, rows: Outcomes, by: object) -> pd.DataFrame:
    """The weighted totals of the response and of its prediction, in each group."""
    keys = (
        list(by)
        if isinstance(by, list | tuple) and all(isinstance(key, str) for key in by) and len(by) < len(rows.y)
        else [by]
    )
    codes, labels = zip(*(_groups(rows, key) for key in keys), strict=True)
    cells, group = np.unique(np.array(codes), axis=1, return_inverse=True)
    index = pd.MultiIndex(
        levels=labels, codes=cells.tolist(), names=[key if isinstance(key, str) else "group" for key in keys]
    )
    expected = np.atleast_2d(rows.prediction.mean)
    actual = rows.y == np.arange(len(expected))[:, None] if estimate.model.nominal else rows.y[None]

    def totals(values: Sequence[Floats] | Floats) -> Floats:
        return np.array([np.bincount(group, rows.weights * row) for row in values], dtype=np.float64).T.ravel()

    counts = np.bincount(group, rows.freq).astype(np.int64)
    table = pd.DataFrame({"n": counts.repeat(len(expected)), "actual": totals(actual), "expected": totals(expected)})
    frame = index.repeat(len(expected)).to_frame(index=False, allow_duplicates=True)
    if estimate.model.nominal:
        frame["outcome"] = list(estimate.design.response.levels) * len(index)
    table.index = pd.MultiIndex.from_frame(frame) if frame.shape[1] > 1 else pd.Index(frame.iloc[:, 0])
    return table.assign(ratio=table["actual"] / table["expected"])


def _groups(rows: Outcomes, key: object) -> tuple[Ints, pd.Index]:
    """Each row's group, or -1 where the key is missing. A number with many values is cut into tenths."""
    mean = rows.prediction.mean
    if isinstance(key, str) and key == "fitted" and key not in rows.source.names and mean.ndim == 1:
        column: Column = Numbers(mean)
    else:
        column = read_column(rows.source, rows.table, "by", key)
    codes, labels = distinct(column)
    if type(column) is not Numbers or len(labels) <= _MOST_GROUPS:
        return codes, labels
    x, known = column.floats(), codes >= 0
    breaks = np.unique(quantiles(rows.freq[known], x[known], np.linspace(0, 1, _BANDS + 1)))
    return np.where(known, np.searchsorted(breaks[1:-1], x), -1), pd.IntervalIndex.from_breaks(breaks)
