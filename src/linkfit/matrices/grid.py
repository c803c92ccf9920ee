"""Made-up rows: the columns that a model reads, at chosen or typical values."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from linkfit.arrays import Floats
from linkfit.data.columns import Column, Numbers, is_numeric, label
from linkfit.data.convert import from_pandas
from linkfit.data.table import Table
from linkfit.errors import LinkfitError
from linkfit.formula.evaluate import level_key
from linkfit.formula.factors import OTHER
from linkfit.formula.labels import NA_LEVEL
from linkfit.formula.syntax import Name, Place, names_in
from linkfit.formula.values import numeric_column
from linkfit.matrices.design import Dataset, Design
from linkfit.matrices.grouping import distinct
from linkfit.matrices.layout import encode, measure, read_offset, read_variable
from linkfit.matrices.new_rows import known_rows
from linkfit.parallel.values import Piece, Values

_FEW_VALUES = 8
_MOST_CELLS = 50_000_000


@dataclass(frozen=True, slots=True)
class Setting:
    """Some values of a column, with a label for each."""

    values: Column
    labels: pd.Index

    def __len__(self) -> int:
        return len(self.labels)

    def only(self, at: int) -> "Setting":
        """One of the values."""
        return Setting(self.values.take(slice(at, at + 1)), self.labels[at : at + 1])


@dataclass(frozen=True, slots=True)
class Input:
    """A column that a model reads.

    Attributes
    ----------
    categorical
        Whether the model sees only its level.
    spread, typical
        Its levels with the reference first, or a few numbers across its range; and the reference, or its mean.
    """

    name: str
    categorical: bool
    spread: Setting
    typical: Setting

    def at(self, values: object) -> Setting:
        """The setting that a user asks for. A level may go by its label or by its value in the data."""
        series = pd.Series(list(values) if pd.api.types.is_list_like(values) else [values])  # type: ignore[call-overload]
        if series.empty or series.isna().any():
            raise LinkfitError(f"at= needs one or more values for {self.name}, none of them missing.")
        if self.categorical:
            places = pd.Index(map(label, self.spread.labels)).get_indexer(pd.Index(map(label, series)))
            if places.min() >= 0:
                return Setting(self.spread.values.take(places), self.spread.labels[places])
        column = from_pandas(self.name, series)
        if not self.categorical and not isinstance(column, Numbers):
            raise LinkfitError(f"{self.name} is numeric, so at= needs numbers for it, not {values!r}.")
        return Setting(column, pd.Index(series))


def numbers(values: Floats) -> Setting:
    """A setting of plain numbers."""
    return Setting(Numbers(values), pd.Index(values))


def describe_input(dataset: Dataset, name: str) -> Input:
    """Summarize one of the columns that a design's right side reads."""
    encoder = dataset.design.encoder
    tables = dataset.sample.tables
    reads = [(v, {n.name for n in names_in(v.expression)}) for v in encoder.readers.get(name, ())]
    readers = [(variable, bool(variable.levels) and len(names) == 1) for variable, names in reads]
    factors = [variable for variable, alone in readers if alone]
    numeric = is_numeric(tables.example[name])
    if numeric and not (readers and len(factors) == len(readers)):
        x = present_values(dataset, name)
        few = x.few(_FEW_VALUES)
        values = np.unique(x.quantiles(np.array([0.25, 0.5, 0.75]))) if few is None else few
        return Input(name, False, numbers(values), numbers(np.array([x.mean])))
    (table,) = tables.digests([level_key(factors[0].expression if numeric else Name(name, Place(name, 0, 0)))])
    column = table[name]
    codes, labels = distinct(column)
    rows = np.unique(codes, return_index=True)[1]
    if codes[rows[0]] < 0:
        # A missing value is a setting of its own only if no other column has a say in what it gives.
        if len(factors) == len(readers) or len(rows) == 1:
            rows = np.roll(rows, -1)
            labels = labels.astype(object).append(pd.Index([NA_LEVEL]))
        else:
            rows = rows[1:]
    if factors:
        levels = read_variable(factors[0], table)[rows]
        # Numbers that share a level need one stand-in. Text keeps its own labels, unless it is all renamed or lumped.
        merged = numeric or len(factors[0].levels) == len(rows) or (len(readers) == 1 and OTHER in factors[0].levels)
        order = np.unique(levels, return_index=True)[1] if merged else np.argsort(levels, kind="stable")
        rows = rows[order]
        labels = pd.Index(factors[0].levels) if merged else labels[order]
    spread = Setting(column.take(rows), labels)
    return Input(name, True, spread, spread.only(0))


def present_values(dataset: Dataset, name: str) -> Values:
    """A numeric column in the rows used, where it is not missing."""
    return Values(dataset.sample.parts.view(partial(_present_numbers, name)))


def _present_numbers(name: str, table: Table) -> Piece:
    if table.has_missing(name):
        table = table.where(~table[name].missing())
    return numeric_column(table[name]), table.freq


def combinations(settings: Mapping[str, Setting]) -> tuple[dict[str, Column], int]:
    """Every combination of some settings, the last changing fastest, and how many there are."""
    sizes = [len(setting) for setting in settings.values()]
    count = math.prod(sizes)
    # Not by np.indices, as an array has at most 64 axes.
    strides = count // np.cumprod(sizes, dtype=np.intp)
    places = [np.arange(count) // stride % size for stride, size in zip(strides, sizes, strict=True)]
    return {name: each.values.take(at) for (name, each), at in zip(settings.items(), places, strict=True)}, count


def grid(design: Design, inputs: Mapping[str, Input], settings: Mapping[str, Setting]) -> Table:
    """Every combination of some settings, the last changing fastest, with all other inputs at their typical values."""
    count = math.prod(map(len, settings.values()))
    if count * design.layout.width > _MOST_CELLS:
        raise LinkfitError(f"That makes {count:,} combinations of {', '.join(settings)}, too many. Fix some with at=.")
    varied, _ = combinations(settings)
    first = np.zeros(count, dtype=np.intp)
    columns = {
        name: varied[name] if name in varied else each.typical.values.take(first) for name, each in inputs.items()
    }
    return known_rows(design.encoder, Table(columns, pd.RangeIndex(count), range(count)))


def model_rows(design: Design, table: Table) -> tuple[Floats, Floats]:
    """The model matrix of some rows, and their offsets."""
    x = encode(design.layout, table)
    measure(design.layout, x, table)
    offset = read_offset(design.encoder, table)
    return x.to_array()[design.layout.positions].T, np.zeros(len(table)) if offset is None else offset
