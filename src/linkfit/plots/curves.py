"""The numbers of an effect plot: the fitted mean along one variable, and the data set beside it."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from linkfit.arrays import Floats, Ints, Mask
from linkfit.data.columns import Factor
from linkfit.data.table import Table
from linkfit.design.grid import Input, Setting, grid, numbers
from linkfit.design.layout import read_variable
from linkfit.formula.encoder import Variable
from linkfit.formula.syntax import names_in
from linkfit.inference.bands import confidence_band
from linkfit.inference.estimate import Estimate
from linkfit.inference.goodness import is_binary
from linkfit.inference.predict import predict
from linkfit.plots.cases import Cases
from linkfit.plots.condense import bin_means, equal_bins
from linkfit.plots.marks import MANY

_MOST_LEVELS = 30


@dataclass(frozen=True, slots=True)
class Path:
    """The values of a variable at which to predict, where they are drawn, and where each row is (NaN for nowhere).

    It is `discrete` for levels, and for a number with only two values, between which the data say nothing.
    """

    name: str
    setting: Setting
    steps: Floats
    rows: Floats
    discrete: bool
    logarithmic: bool = False


def _readers(estimate: Estimate, name: str) -> list[Variable]:
    variables = estimate.design.encoder.variables
    return [variable for variable in variables if {node.name for node in names_in(variable.expression)} == {name}]


def path_of(estimate: Estimate, each: Input, given: Setting | None) -> Path:
    """A variable's range or its commonest levels, unless the user has given its values."""
    if each.categorical or (len(each.spread) <= 2 and given is None):
        setting = given or each.spread
        if len(setting) > _MOST_LEVELS:
            counts = np.bincount(places_of(estimate, each, setting) + 1, minlength=len(setting) + 1)[1:]
            kept = np.sort(np.argsort(-counts, kind="stable")[:_MOST_LEVELS])
            setting = Setting(setting.values.take(kept), setting.labels[kept])
        places = places_of(estimate, each, setting)
        ticks = np.arange(len(setting), dtype=np.float64)
        return Path(each.name, setting, ticks, np.where(places < 0, np.nan, places), True)
    x = _keys(estimate, each, estimate.design.sample.table)
    ends = x if given is None else np.asarray(given.labels, dtype=np.float64)
    low, high = ends.min(), ends.max()
    logged = 0 < 30 * low < high and any(reader.name.startswith("log") for reader in _readers(estimate, each.name))
    steps = np.geomspace(low, high, 200) if logged else np.linspace(low, high, 200)
    return Path(each.name, numbers(steps), steps, np.where((low <= x) & (x <= high), x, np.nan), False, bool(logged))


def _keys(estimate: Estimate, each: Input, table: Table) -> Floats:
    """Numbers that are equal in the rows that the model cannot tell apart by some variable."""
    column, own = table[each.name], estimate.design.sample.table.columns[each.name]
    if isinstance(column, Factor):
        return (column.recoded(own.levels) if isinstance(own, Factor) else column).codes.astype(np.float64)
    factors = [variable for variable in _readers(estimate, each.name) if variable.levels]
    return read_variable(factors[0], table).astype(np.float64) if each.categorical and factors else column.floats()


def places_of(estimate: Estimate, each: Input, setting: Setting) -> Ints:
    """Each row's place in a setting: that of the nearest number, or that of its level and otherwise -1."""
    keys = _keys(estimate, each, Table({each.name: setting.values}, setting.labels, range(len(setting))))
    own, order = _keys(estimate, each, estimate.design.sample.table), np.argsort(keys)
    nearest = order[np.searchsorted((keys[order][1:] + keys[order][:-1]) / 2, own)]
    return np.where(keys[nearest] == own, nearest, -1) if each.categorical else nearest


def curve(estimate: Estimate, path: Path, held: Mapping[str, Setting], level: float) -> tuple[Floats, Floats | None]:
    """The mean along a path, a row for each outcome, and its band. It is NaN where aliasing leaves it open."""
    table, nominal = grid(estimate.design, estimate.inputs, {**held, path.name: path.setting}), estimate.model.nominal
    prediction = predict(estimate, table, variance=not nominal)
    means = np.atleast_2d(np.where(prediction.guessed, np.nan, prediction.mean))
    if nominal:
        return means, None
    band = confidence_band(estimate, prediction, "response", level)
    return means, np.where(prediction.guessed, np.nan, [band["lower"], band["upper"]])


def is_pooled(cases: Cases) -> bool:
    """Whether single responses say too little, or are too many, to be drawn one by one."""
    return cases.estimate.model.nominal or len(cases.y) > MANY or is_binary(cases.estimate)


def observed(cases: Cases, path: Path, rows: Mask, means: Floats | None) -> tuple[Floats, Floats, Floats]:
    """The places, responses and weights of some rows or of bins of them, with a row of responses for each outcome.

    Given the `means` of a curve, each response is moved to where it stands to that curve as it does to its own fitted
    value. Raw data would mix in the effects of the other variables, and seem to contradict a correct curve.
    """
    estimate, rows = cases.estimate, rows & np.isfinite(path.rows)
    x, weights, y = path.rows[rows], cases.weights[rows], cases.y[None, rows]
    if estimate.model.nominal:
        y = 1.0 * (y == np.arange(estimate.outputs + 1)[:, None])
    parts = [y]
    if means is not None:
        parts += [np.atleast_2d(cases.fitted)[:, rows], np.array([np.interp(x, path.steps, mean) for mean in means])]
    values = np.vstack([x, *parts])
    if is_pooled(cases) and len(x):
        count = len(path.steps) if path.discrete else int(np.clip(np.sqrt(cases.counts[rows].sum()) / 2, 3, 25))
        weights, values = bin_means(equal_bins(x, weights, count), weights, *values)
    return values[0], values[1:] if means is None else _adjusted(estimate, *np.split(values[1:], 3)), weights


def _adjusted(estimate: Estimate, y: Floats, fitted: Floats, target: Floats) -> Floats:
    """By the difference, ratio or odds ratio, whichever keeps a response within its range."""
    if estimate.family.means[0] < 0 and not estimate.model.nominal:
        return y - fitted + target

    def scaled(y: Floats, fitted: Floats, target: Floats) -> Floats:
        return np.where(y == fitted, target, y * target / fitted)

    moved = scaled(y, fitted, target)
    if estimate.model.nominal:
        return np.asarray(moved / moved.sum(axis=0))
    if estimate.family.response == "proportion":
        return moved / (moved + scaled(1 - y, 1 - fitted, 1 - target))
    return moved
