"""The variables of a rating table: a formula's factors at their levels, and the numbers that it reads on a grid."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from linkfit.arrays import Floats, Ints
from linkfit.data.columns import Column, Dates, Numbers, is_numeric, label
from linkfit.data.order import natural_order
from linkfit.data.table import Table
from linkfit.effects.frames import typed_labels
from linkfit.errors import LinkfitError, suggestion
from linkfit.fitting.estimate import Estimate
from linkfit.formula.calls import bind, gives_labels
from linkfit.formula.encoder import CodedTerm, Variable
from linkfit.formula.labels import NA_LEVEL, as_text
from linkfit.formula.missing import sources_of_missing
from linkfit.formula.syntax import Call, Name, names_in, title, walk
from linkfit.formula.values import categorical, numeric
from linkfit.matrices.grid import present_values
from linkfit.matrices.layout import read_variable
from linkfit.prediction.expected import readable

_MOST_LISTED = 150
_STEPS = 20


@dataclass(frozen=True, eq=False)
class RatingAxis:
    """A factor of the formula, with its `place` there, or else a column of the data.

    Attributes
    ----------
    labels, values
        What is shown, and what the model gets: a factor's codes, or values of the column.
    usual
        The position of the reference level, or of a typical number.
    """

    name: str
    labels: pd.Index
    values: Column
    usual: int
    factor: Variable | None = None
    place: int = -1

    def __len__(self) -> int:
        return len(self.labels)

    def codes(self, table: Table) -> Ints:
        """Each row's position. A number goes to the nearest value of the grid."""
        if self.factor:
            return np.argsort(numeric(self.values)).take(read_variable(self.factor, table))
        if is_numeric(self.values):
            grid, x = numeric(self.values), numeric(table[self.name])
            present = grid[~np.isnan(grid)]
            return np.where(np.isnan(x), len(self) - 1, np.searchsorted((present[1:] + present[:-1]) / 2, x))
        own = categorical(self.values)
        codes = categorical(table[self.name]).recoded([own.levels[at] for at in own.codes if at >= 0]).codes
        return np.where(codes < 0, len(self) - 1, codes)

    def find(self, value: object) -> int:
        """The position of a level or a number."""
        spelled = [label(each) for each in self.labels]
        if label(value) not in spelled:
            hint = suggestion(label(value), spelled) if self.factor else "Put it among the values of at=."
            raise LinkfitError(f"The base {value!r} is not in the table of {self.name}. {hint}")
        return spelled.index(label(value))


def axes_of_terms(
    estimate: Estimate, terms: Sequence[CodedTerm], at: Mapping[str, object]
) -> dict[CodedTerm, list[RatingAxis]]:
    """The axes that each term depends on. `at` has the user's grids."""
    encoder = estimate.design.encoder
    reads = {place: _columns_of(encoder.variables[place]) for term in terms for place in term.variables}
    columns = {name: None for names in reads.values() for name in names}
    for name in at.keys() - columns.keys():
        raise LinkfitError(
            f"at= gives grids for the model's numbers, and {name!r} is none. {suggestion(name, list(columns))}"
        )
    of_column = {name: _of_column(estimate, name, at.get(name)) for name in columns}
    uses = Counter([*columns, *(encoder.variables[place].name for place, names in reads.items() if not names)])
    of_variable = {}
    for place, names in reads.items():
        variable = encoder.variables[place]
        name = variable.name if uses[variable.name] == 1 else title(encoder.formula.variables[place])
        of_variable[place] = [of_column[each] for each in names] or [_of_factor(estimate, name, variable, place)]
    return {
        term: list(dict.fromkeys(axis for place in term.variables for axis in of_variable[place])) for term in terms
    }


def _columns_of(variable: Variable) -> list[str]:
    return [] if variable.levels else list(dict.fromkeys(name.name for name in names_in(variable.expression)))


def _of_factor(estimate: Estimate, name: str, variable: Variable, place: int) -> RatingAxis:
    order = natural_order(variable.levels)
    labels = level_labels(estimate, variable)
    return RatingAxis(name, labels[order], Numbers(np.array(order)), order.index(0), variable, place)


def level_labels(estimate: Estimate, variable: Variable) -> pd.Index:
    """A factor's levels, with any numbers of days as dates."""
    labels: pd.Index = pd.Index(variable.levels)
    if dates := dates_of(estimate, variable):
        labels = labels.str.replace(r"-?\d[\d.]*", lambda days: spelled_date(float(days[0]), dates), regex=True)
    return labels


def dates_of(estimate: Estimate, variable: Variable) -> Dates | None:
    """The column of dates whose numbers of days name a factor's levels, if there is one."""
    kind = estimate.design.times.get(variable.name)
    zone = dict(estimate.design.encoder.zones).get(variable.name)
    return replace(kind, zone=zone) if isinstance(kind, Dates) and not gives_labels(variable.expression) else None


def spelled_date(days: float, kind: Dates) -> str:
    """A number of days as a date, with its time unless that is midnight."""
    return as_text(replace(kind, values=np.array([days]))).levels[0]


def _of_column(estimate: Estimate, name: str, given: object) -> RatingAxis:
    column = estimate.inputs[name]
    if column.categorical:
        return RatingAxis(name, column.spread.labels, column.spread.values, 0)
    grid = _grid(estimate, name) if given is None else np.unique(numeric(column.at(given).values))
    typical = int(np.abs(grid - numeric(column.typical.values)).argmin())
    labels = typed_labels(estimate, name, pd.Index(grid))
    if _may_be_missing(estimate, name):
        grid = np.append(grid, np.nan)
        labels = labels.astype(object).append(pd.Index([NA_LEVEL]))
    # Of two values, as of a 0/1 column, the lower is the reference.
    return RatingAxis(name, labels, Numbers(grid), 0 if len(grid) == 2 else typical)


def _may_be_missing(estimate: Estimate, name: str) -> bool:
    """Whether a row of the fit lacks a number, or without the rows, whether the formula provides for that."""
    if estimate.has_rows:
        return bool(estimate.data.sample.parts.sum(lambda table: int(table[name].missing().sum())))
    expressions = estimate.design.encoder.expressions
    calls = (part for node in expressions for part in walk(node) if isinstance(part, Call))
    tests = (call for call in calls if call.function == "is.na" or "na.rm" in bind(call))
    required = {source.name for source in sources_of_missing(expressions) if isinstance(source, Name)}
    return name not in required and any(each.name == name for call in tests for each in names_in(call))


def _grid(estimate: Estimate, name: str) -> Floats:
    """Every value of a number that has few, such as an age. Otherwise round steps, closer where the rows crowd."""
    values = present_values(estimate.data, name) if estimate.has_rows else None
    if values and (few := values.few(_MOST_LISTED)) is not None:
        return few
    spread = numeric(estimate.inputs[name].spread.values)
    low, high = values.extent if values else estimate.ranges.get(name, spread[[0, -1]])
    if (spread[0], spread[-1]) == (low, high) and not values:
        return spread
    unit = 10.0 ** math.floor(math.log10((high - low) / _STEPS))
    step = unit * next(each for each in (1, 2, 5, 10) if (high - low) / (unit * each) <= 1.5 * _STEPS)
    steps = np.round(step * np.arange(math.ceil(low / step), math.floor(high / step) + 1), 1 - round(math.log10(unit)))
    points = np.union1d(readable(np.union1d(steps, [low, high]))[[0, -1]], steps)
    if values and spread[-1] - spread[0] < 2 * step:
        crowded = np.unique(values.quantiles(np.linspace(0, 1, _STEPS + 1)))
        points = np.union1d(points, readable(crowded)[1:-1])
    return points
