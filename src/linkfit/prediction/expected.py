"""The totals of the response and of its prediction, in groups of rows."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from linkfit.arrays import Floats, Ints
from linkfit.data.columns import Column, Dates, Durations, Factor, Flags, Numbers
from linkfit.data.convert import as_times
from linkfit.data.order import natural_order
from linkfit.data.table import Table, Tables
from linkfit.errors import DataError
from linkfit.fitting.estimate import Estimate
from linkfit.formula.evaluate import evaluate, level_key
from linkfit.formula.syntax import Node, title
from linkfit.formula.values import categorical, describe, numeric
from linkfit.matrices.grouping import distinct
from linkfit.parallel.values import Piece, Values
from linkfit.prediction.observed import Observed, Outcomes, observe
from linkfit.prediction.tally import Tally, tied

_MOST_GROUPS = 25
BANDS = 10
_MOST_BANDS = 1_000


class Bands(NamedTuple):
    """A name for some groups, a label for each, and a function that gives each row's group or -1."""

    name: str
    labels: pd.Index
    codes: Callable[[Outcomes], Ints]


def actual_expected(estimate: Estimate, data: object, unseen: str, by: object, count: int) -> pd.DataFrame:
    """The weighted totals in each group of `by`, or if that is another fit, in bands of the ratio to its prediction."""
    check_bands(count)
    if by is None:
        raise DataError("by= takes a column name, an expression, or one value for each row.")
    if isinstance(by, Estimate):
        observed = observe(estimate, data, unseen, rival=by)
        return _totals(observed, [_of_prediction(observed, "ratio of predictions", _ratio, count)])
    observed = observe(estimate, data, unseen, by)
    return _totals(observed, _groups(observed, count))


def one_way_tables(estimate: Estimate, data: object, unseen: str, by: object, count: int) -> list[pd.DataFrame]:
    """The table of each key of `by` alone. The rows are read once, and each doubt about them draws one warning."""
    check_bands(count)
    observed = observe(estimate, data, unseen, by)
    return [_totals(observed, [group]) for group in _groups(observed, count)]


def rate_bands(observed: Observed, count: int) -> Bands:
    """Bands of the predicted rate, with about the same exposure."""
    check_bands(count)
    return _of_prediction(observed, "fitted", _rate, count)


def lift_table(observed: Observed, count: int) -> pd.DataFrame:
    """The totals in bands of the predicted rate, even if the data have a column called "fitted"."""
    return _totals(observed, [rate_bands(observed, count)])


def check_bands(count: int) -> None:
    """Refuse what is no number of bands."""
    if isinstance(count, bool) or not (isinstance(count, int | np.integer) and 2 <= count <= _MOST_BANDS):
        raise DataError(f"bands= is a whole number from 2 to {_MOST_BANDS:,}, not {count!r}.")


def _groups(observed: Observed, count: int) -> list[Bands]:
    return [
        _of_key(observed, name, node, count) if node else rate_bands(observed, count) for name, node in observed.keys
    ]


def _totals(observed: Observed, groups: Sequence[Bands]) -> pd.DataFrame:
    outcomes = observed.estimate.likelihood.outcomes
    sizes = [len(each.labels) + 1 for each in groups]
    if math.prod(sizes) > 2**53:
        raise DataError("by= makes too many combinations. Group by fewer columns.")
    cells, sums = observed.sum(partial(_cell_sums, groups, sizes)).totals
    counts, exposure, *amounts = sums
    each = len(outcomes) or 1
    names = ("actual", "expected", "other")[: len(amounts) // each]
    totals = np.reshape(amounts, (len(names), each, -1)).swapaxes(1, 2).reshape(len(names), -1)
    codes = [(own - 1).repeat(each) for own in np.unravel_index(cells.astype(np.int64), sizes)]
    index = pd.MultiIndex([group.labels for group in groups], codes, names=[group.name for group in groups])  # type: ignore[misc, arg-type]
    labels = index.to_frame(index=False, allow_duplicates=True)
    if outcomes:
        labels["outcome"] = list(observed.estimate.design.response.levels) * len(cells)
    table = pd.DataFrame({"n": counts.astype(np.int64).repeat(each), **dict(zip(names, totals, strict=True))})
    table.insert(3, "ratio", table["actual"] / table["expected"])
    if not np.array_equal(exposure, counts):
        table["exposure"] = exposure.repeat(each)
    return table.set_axis(pd.MultiIndex.from_frame(labels) if labels.shape[1] > 1 else pd.Index(labels.iloc[:, 0]))


def _cell_sums(groups: Sequence[Bands], sizes: Sequence[int], rows: Outcomes) -> Tally:
    which, cells = pd.factorize(np.ravel_multi_index([group.codes(rows) + np.intp(1) for group in groups], sizes))
    expected = np.atleast_2d(rows.prediction.mean)
    actual = rows.y == np.arange(len(expected))[:, None] if len(expected) > 1 else [np.nan_to_num(rows.y)]
    weighted = (rows.weights * each for each in (*actual, *expected, *([] if rows.rival is None else [rows.rival])))
    sums = np.array([np.bincount(which, each) for each in (rows.freq, rows.exposure, *weighted)], dtype=np.float64)
    return Tally(((cells.astype(np.float64), sums),))


# Groups of a column.


def _of_key(observed: Observed, name: str, node: Node, count: int) -> Bands:
    """A number with many values is cut into bands with equally many rows."""
    example = evaluate(node, observed.example)
    if not isinstance(example, Column):
        raise DataError(f"by= needs a value for each row, but {title(node)} is {describe(example)}.")
    if isinstance(example, Factor | Flags):
        (table,) = Tables(observed.parts, observed.example).digests([level_key(node)])
        labels = distinct(evaluate(node, table))[1]  # type: ignore[arg-type]
        levels = list(map(str, labels))
        order = natural_order(levels)
        return Bands(name, labels[order], partial(_level_codes, node, [levels[at] for at in order]))
    values = Values(observed.parts.view(partial(_present, node)))
    read = partial(_numbers, node)
    if (few := values.few(max(_MOST_GROUPS, count))) is not None:
        return Bands(name, as_labels(few, example), partial(_band_codes, read, few[:-1]))
    breaks = np.unique(values.quantiles(np.linspace(0, 1, count + 1)))
    breaks = breaks if len(breaks) > 1 else breaks.repeat(2)
    shown = as_labels(readable(breaks), example) if isinstance(example, Dates | Durations) else readable(breaks)
    return Bands(name, pd.IntervalIndex.from_breaks(shown), partial(_band_codes, read, breaks[1:-1]))


def as_labels(values: Floats, example: Numbers) -> pd.Index:
    """Numbers in the type of a column: as times, integers or floats."""
    times = isinstance(example, Dates | Durations)
    whole = example.values.dtype.kind in "iu"
    typed = as_times(replace(example, values=values)) if times else values.astype(int if whole else float)  # type: ignore[arg-type]
    labels: pd.Index = pd.Index(typed)
    return labels


def _level_codes(node: Node, levels: Sequence[str], rows: Outcomes) -> Ints:
    return categorical(evaluate(node, rows.table)).recoded(levels).codes


def _present(node: Node, table: Table) -> Piece:
    x = numeric(evaluate(node, table))
    known = ~np.isnan(x)
    return (x, table.freq) if known.all() else (x[known], None if table.freq is None else table.freq[known])


def _numbers(node: Node, rows: Outcomes) -> Floats:
    return numeric(evaluate(node, rows.table))


def _band_codes(read: Callable[[Outcomes], Floats], inner: Floats, rows: Outcomes) -> Ints:
    x = read(rows)
    return np.where(np.isnan(x), -1, np.searchsorted(inner, x))


# Bands of a prediction.


def _rate(rows: Outcomes) -> Floats:
    return tied(rows.rate)


def _ratio(rows: Outcomes) -> Floats:
    assert rows.rival is not None
    with np.errstate(all="ignore"):
        return tied(rows.prediction.mean / rows.rival)


def _of_prediction(observed: Observed, name: str, read: Callable[[Outcomes], Floats], count: int) -> Bands:
    """Bands with about the same exposure, unless there are only a few values."""
    if observed.estimate.likelihood.outcomes:
        raise DataError("This model has a fitted value for each outcome. Group by a column instead.")
    values, (exposure,) = observed.sum(lambda rows: Tally.ranked(read(rows), rows.exposure[None])).totals
    exposure, values = exposure[~np.isnan(values)], values[~np.isnan(values)]
    if len(values) <= (_MOST_GROUPS if count == BANDS else count):
        return Bands(name, pd.Index(values), partial(_band_codes, read, values[:-1]))
    reached = np.cumsum(exposure)
    places = np.searchsorted(reached, reached[-1] * (np.arange(1, count) / count - 1e-12))
    # The lowest value alone can fill a band, as that of the commonest cell does.
    inner = np.unique(values[places[places < len(values) - 1]])
    breaks = np.concatenate([values[:1], inner, values[-1:]])
    return Bands(name, pd.IntervalIndex.from_breaks(readable(breaks)), partial(_band_codes, read, inner))


def readable(breaks: Floats) -> Floats:
    """Breaks with as few digits as move none by over a fiftieth of a band. The outer ones move outward."""
    widths = np.diff(breaks)
    widths = np.where(np.isfinite(widths) & (widths > 0), widths, np.nan)
    room = np.fmin(np.append(widths[0], widths), np.append(widths, widths[-1]))
    room = np.fmin(room, np.where(breaks != 0, np.abs(breaks), np.nan)) / 25
    shown = []
    for at, (value, unit) in enumerate(zip(breaks.tolist(), room.tolist(), strict=True)):
        if not (math.isfinite(value) and math.isfinite(unit)):
            shown.append(value)
            continue
        digits = -math.floor(math.log10(unit))
        outward = math.floor if at == 0 else math.ceil if at == len(breaks) - 1 else round
        steps = outward(round(value * 10.0**digits, 6)) - (at == 0 and value == breaks[1])
        shown.append(round(steps / 10.0**digits, digits))
    return np.array(shown)
