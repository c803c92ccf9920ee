"""The numbers of an effect plot: the fitted mean along one variable, and the data set beside it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from linkfit.arrays import Floats, Ints, Mask
from linkfit.data.columns import Dates, Factor
from linkfit.data.table import Table
from linkfit.errors import LinkfitError, listing
from linkfit.fitting.estimate import Estimate
from linkfit.fitting.predict import Prediction, predict
from linkfit.formula.encoder import Variable
from linkfit.formula.syntax import names_in
from linkfit.formula.values import numeric_column
from linkfit.inference.goodness import is_binary
from linkfit.matrices.grid import Input, Setting, grid, numbers
from linkfit.matrices.layout import read_offset, read_variable
from linkfit.plots import style
from linkfit.plots.cases import Cases
from linkfit.plots.condense import bin_means, equal_bins
from linkfit.plots.marks import MANY
from linkfit.prediction import parts
from linkfit.prediction.bands import confidence_band, outcome_bands
from linkfit.reporting.naming import Naming
from linkfit.reporting.ordering import in_order

FEW_CURVES = 6
"""A variable with up to so many values splits a curve unasked."""
_MOST_CURVES = 12
_MOST_LEVELS = 30
_MOST_NAMED = 5
_FEW_ROWS = 40
Settings = Mapping[str, Setting]


@dataclass(frozen=True, slots=True)
class Course:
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
    variables = estimate.design.encoder.readers.get(name, ())
    return [variable for variable in variables if {node.name for node in names_in(variable.expression)} == {name}]


def has_levels(estimate: Estimate, each: Input) -> bool:
    """Whether a variable is a factor, or a number with at most two values."""
    if each.categorical:
        return True
    # Not by its spread alone, as the quartiles of a column that is mostly 0 are one or two values too.
    return len(each.spread) <= 2 and len(np.unique(_keys(estimate, each, estimate.data.sample.table))) <= 2


def path_of(estimate: Estimate, each: Input, given: Setting | None) -> Course:
    """A variable's range or its commonest levels, unless the user has given its values."""
    if each.categorical or (given is None and has_levels(estimate, each)):
        setting = given or in_order(each.spread)
        if len(setting) > _MOST_LEVELS:
            counts = np.bincount(places_of(estimate, each, setting) + 1, minlength=len(setting) + 1)[1:]
            kept = np.sort(np.argsort(-counts, kind="stable")[:_MOST_LEVELS])
            setting = Setting(setting.values.take(kept), setting.labels[kept])
        places = places_of(estimate, each, setting)
        ticks = np.arange(len(setting), dtype=np.float64)
        return Course(each.name, setting, ticks, np.where(places < 0, np.nan, places), True)
    x = _keys(estimate, each, estimate.data.sample.table)
    ends = x if given is None else numeric_column(given.values)
    low, high = np.nanmin(ends), np.nanmax(ends)
    logged = 0 < 30 * low < high and any(reader.name.startswith("log") for reader in _readers(estimate, each.name))
    steps = np.geomspace(low, high, 200) if logged else np.linspace(low, high, 200)
    return Course(each.name, numbers(steps), steps, np.where((low <= x) & (x <= high), x, np.nan), False, bool(logged))


def _keys(estimate: Estimate, each: Input, table: Table) -> Floats:
    """Numbers that are equal in the rows that the model cannot tell apart by some variable."""
    column = table[each.name]
    own = estimate.data.sample.table.columns[each.name]
    if isinstance(column, Factor):
        return (column.recoded(own.levels) if isinstance(own, Factor) else column).codes.astype(np.float64)
    factors = [variable for variable in _readers(estimate, each.name) if variable.levels]
    return read_variable(factors[0], table).astype(np.float64) if each.categorical and factors else column.floats()


def places_of(estimate: Estimate, each: Input, setting: Setting) -> Ints:
    """Each row's place in a setting: that of the nearest number, or that of its level and otherwise -1."""
    keys = _keys(estimate, each, Table({each.name: setting.values}, setting.labels, range(len(setting))))
    own = _keys(estimate, each, estimate.data.sample.table)
    order = np.argsort(keys)
    nearest = order[np.searchsorted((keys[order][1:] + keys[order][:-1]) / 2, own)]
    return np.where(keys[nearest] == own, nearest, -1) if each.categorical else np.where(np.isnan(own), -1, nearest)


def require_few(settings: Settings) -> None:
    """Refuse more combinations of some values than could have a curve each."""
    if (count := math.prod(map(len, settings.values()))) > _MOST_CURVES:
        raise LinkfitError(
            f"That makes {count:,} curves, and over {_MOST_CURVES} cannot be told apart. Give fewer values in at=."
        )


def valid_means(estimate: Estimate, prediction: Prediction) -> Floats:
    """The predicted means, with NaN where aliasing leaves them open or the link takes them out of their range."""
    low, high = estimate.likelihood.valid_range
    eta = np.atleast_2d(prediction.eta)[0]
    # A fit on the boundary reaches it only to within rounding.
    slack = 1e-6 * np.abs(eta).max(initial=0, where=np.isfinite(eta))
    return np.where(prediction.guessed | (eta < low - slack) | (eta > high + slack), np.nan, prediction.mean)


def curve(
    estimate: Estimate, path: Course, held: Settings, level: float, *, rate: bool
) -> tuple[Floats, Floats | None]:
    """The mean or rate along a path, and its lower and upper limits if they hold, each with a row for each outcome."""
    table = grid(estimate.design, estimate.inputs, {**held, path.name: path.setting})
    banded = not (estimate.solution.on_boundary or estimate.shrunk)
    prediction = predict(estimate, table, variance=banded)
    if rate and estimate.likelihood.distributional:
        exposure = np.exp(_offset(estimate, table))
        prediction = prediction._replace(mean=prediction.mean / exposure, variance=prediction.variance / exposure**2)
    elif rate:
        eta = prediction.eta - _offset(estimate, table)
        prediction = prediction._replace(eta=eta, mean=np.exp(eta))
    means = np.atleast_2d(valid_means(estimate, prediction))
    if not banded:
        return means, None
    if estimate.likelihood.outcomes:
        band = outcome_bands(prediction, level)
    elif estimate.likelihood.distributional:
        band = parts.of_mean(estimate, prediction, level, conditional=False)
    else:
        band = confidence_band(estimate, prediction, "response", level)
    limits = np.array([band["lower"], band["upper"]]).reshape(2, *means.shape)
    return means, np.where(np.isfinite(limits).all(axis=0) & ~prediction.guessed, limits, np.nan)


def _offset(estimate: Estimate, table: Table) -> Floats:
    offset = read_offset(estimate.design.encoder, table)
    assert offset is not None
    return offset


def is_pooled(cases: Cases) -> bool:
    """Whether single responses say too little, or are too many, to be drawn one by one."""
    estimate = cases.estimate
    if estimate.likelihood.outcomes or len(cases.y) > MANY or is_binary(estimate):
        return True
    return cases.coarse and len(cases.y) > _FEW_ROWS


def observed(
    cases: Cases, path: Course, rows: Mask, means: Floats | None, *, rate: bool
) -> tuple[Floats, Floats, Floats]:
    """The places, responses and weights of some rows or of bins of them, with a row of responses for each outcome.

    Given the `means` of a curve, each response is moved to where it stands to that curve as it does to its own fitted
    value. Raw data would mix in the effects of the other variables, and seem to contradict a correct curve.
    """
    estimate = cases.estimate
    rows = rows & np.isfinite(path.rows)
    exposure = np.exp(_offset(estimate, estimate.data.sample.table)[rows]) if rate else 1.0
    x = path.rows[rows]
    y = cases.y[None, rows] / exposure
    weights = cases.weights[rows] * exposure
    if estimate.likelihood.outcomes:
        y = 1.0 * (y == np.arange(len(estimate.likelihood.outcomes))[:, None])
    fitted = np.atleast_2d(cases.fitted)[:, rows] / exposure
    if is_pooled(cases) and len(x):
        count = int(np.clip(np.sqrt(cases.counts[rows].sum()) / 2, 3, 25))
        bins = x.astype(np.intp) if path.discrete else equal_bins(x, weights, count)
        weights, values = bin_means(bins, weights, x, *y, *fitted)
        x = values[0]
        y, fitted = np.split(values[1:], 2)
    if means is None:
        return x, y, weights
    if path.discrete:
        # Not by interpolation, which would spread a missing mean to the levels beside it.
        return x, _adjusted(estimate, y, fitted, means[:, np.rint(x).astype(np.intp)]), weights
    return x, _adjusted(estimate, y, fitted, np.array([np.interp(x, path.steps, mean) for mean in means])), weights


def _adjusted(estimate: Estimate, y: Floats, fitted: Floats, target: Floats) -> Floats:
    """By the difference, ratio or odds ratio, whichever keeps a response within its range."""
    wanted = estimate.likelihood.response_type
    if not estimate.likelihood.outcomes and wanted.means[0] < 0:
        return y - fitted + target

    def scaled(y: Floats, fitted: Floats, target: Floats) -> Floats:
        return np.where(y == fitted, target, y * target / fitted)

    moved = scaled(y, fitted, target)
    if estimate.likelihood.outcomes:
        return np.asarray(moved / moved.sum(axis=0))
    if wanted.means[1] <= 1:
        return moved / (moved + scaled(1 - y, 1 - fitted, 1 - target))
    return moved


def held_notes(cases: Cases, held: Settings) -> list[str]:
    """What a caption should say of the values at which the other variables are held."""
    chosen = {name: setting for name, setting in held.items() if setting is not cases.estimate.inputs[name].typical}
    named = held if len(held) <= _MOST_NAMED else chosen
    return [
        f"At {spelled(cases.naming, named)}." if named else "",
        "Other variables are at their mean or reference level." if len(named) < len(held) else "",
    ]


def spelled(naming: Naming, settings: Settings) -> str:
    """Some variables, each with its one value."""
    return listing(
        f"{style.shortened(naming.of(name), 20)} = {spelled_value(naming, name, setting)}"
        for name, setting in settings.items()
    )


def spelled_value(naming: Naming, name: str, setting: Setting) -> str:
    """The one value of a setting."""
    value = setting.labels[0]
    if isinstance(setting.values, Dates) and not naming.estimate.inputs[name].categorical:
        value = float(setting.values.floats()[0])
    plain = naming.number(name, value) if isinstance(value, float) else str(value)
    return style.shortened(naming.level(name, value, plain), 20)


def level_names(naming: Naming, path: Course) -> list[str]:
    """What to call each step of a discrete path."""
    name = path.name
    if naming.is_date(name) and not naming.estimate.inputs[name].categorical:
        return [naming.number(name, days) for days in numeric_column(path.setting.values)]
    return [naming.level(name, value) for value in path.setting.labels]
