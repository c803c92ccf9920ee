"""Cross-tabulate rows, for a log-linear model."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeGuard

import numpy as np
import pandas as pd

from linkfit.arrays import Floats
from linkfit.data.columns import label
from linkfit.data.frames import PandasSource
from linkfit.data.source import match_names
from linkfit.data.table import Table
from linkfit.errors import DataError, FormulaError
from linkfit.formula.encoder import learn_encoder, stem
from linkfit.formula.parser import parse_formula
from linkfit.formula.syntax import Call, Name, names_in, spell, title
from linkfit.formula.terms import Formula
from linkfit.matrices.layout import read_variable
from linkfit.matrices.request import Request, resolve_formula
from linkfit.matrices.sample import Sample, select_sample

MOST_CELLS = 5_000_000


def tabulate(request: Request) -> tuple[Request, Sample]:
    """The request for a Poisson model of the cell counts, and the rows that were counted.

    A response, if the formula has one, holds counts as `freq` does.
    """
    formula = resolve_formula(request)
    if formula.offsets or not formula.variables or (formula.response and request.freq is not None):
        raise FormulaError(
            "A log-linear formula names the variables to cross, as in '~ Hair*Eye + Sex', with any counts either on "
            "its left or in freq=. For an offset, use lk.glm with family='poisson'."
        )
    counted = replace(request, freq=spell(formula.response)) if formula.response else request
    sample = select_sample(counted, [], formula.variables)
    factors = tuple(Call("as.factor", (node,), (), node.place) for node in formula.variables)
    variables = learn_encoder(replace(formula, variables=factors), sample.tables, (), sample.size).variables
    names = [variable.name for variable in variables]
    if len(set(names)) < len(names):
        raise FormulaError("A log-linear formula uses each variable in one form only. Remove the second form.")
    # In the order of the data's columns, so that every formula on the same variables gives the same table.
    columns = match_names([name.name for node in factors for name in names_in(node)], request.source.names)
    ordered = sorted(variables, key=lambda v: list(request.source.names).index(columns[names_in(v.expression)[0].name]))
    sizes = [len(variable.levels) for variable in ordered]
    if (count := math.prod(sizes)) > MOST_CELLS:
        raise DataError(
            f"That table has {count:,} cells, over the limit of {MOST_CELLS:,}. Group levels, or cross fewer variables."
        )

    def tally(table: Table) -> Floats:
        cells = np.ravel_multi_index([read_variable(variable, table) for variable in ordered], sizes)
        return np.bincount(cells, table.freq, count).astype(np.float64)

    levels = [pd.CategoricalIndex(v.levels, categories=v.levels) for v in ordered]
    index = pd.MultiIndex.from_product(levels, names=[variable.name for variable in ordered])
    response = _count_name(names)
    table = index.to_frame().assign(**{response: sample.parts.sum(tally)})
    place = formula.variables[0].place
    plain = replace(formula, response=Name(response, place), variables=tuple(Name(name, place) for name in names))
    return Request(str(plain), PandasSource(table)), sample


def is_cross_table(data: object, formula: str) -> "TypeGuard[pd.DataFrame | pd.Series[Any]]":
    """Whether data is counts laid out along named axes, and the formula speaks of those and not of columns."""
    if not isinstance(data, pd.DataFrame | pd.Series) or any(None in axis.names for axis in data.axes):
        return False
    names = [name.name for name in parse_formula(formula).names if name.name != "."]
    axes = [label(name) for axis in data.axes for name in axis.names]
    columns = list(map(label, data.columns)) if isinstance(data, pd.DataFrame) else []
    return bool(match_names(names, axes)) or not match_names(names, columns)


def cells_of(table: "pd.DataFrame | pd.Series[Any]") -> tuple[pd.DataFrame, str]:
    """A cross table with a row for each cell, and the name of its column of counts. Levels keep the table's order."""
    counts = pd.DataFrame(table).fillna(0)
    if not all(map(pd.api.types.is_numeric_dtype, counts.dtypes)):
        raise DataError("A table with named axes must hold only counts. Move any labels into its index.")
    values = counts.to_numpy(dtype=np.float64)
    places = np.indices(values.shape).reshape(2, -1)
    columns = {}
    for dimension, axis in enumerate(table.axes):
        _refuse_totals(axis, values.swapaxes(0, dimension))
        for at, name in enumerate(axis.names):
            codes, levels = pd.factorize(axis.get_level_values(at))
            columns[label(name)] = pd.Categorical.from_codes(codes[places[dimension]], pd.Index(list(levels)))
    if len(columns) < sum(axis.nlevels for axis in table.axes):
        raise DataError("The table's axes have the same name. Tell them apart with rename_axis().")
    freq = _count_name(list(columns))
    return pd.DataFrame({**columns, freq: values.ravel()}), freq


def _refuse_totals(axis: pd.Index, counts: Floats) -> None:
    """Margins would be fitted as one more level. Over few columns, a sum may well be chance."""
    last = axis.get_level_values(0)[-1] if len(axis) else None
    named = str(last).casefold() in ("all", "total", "sum")
    if len(counts) > 2 and (named or counts.shape[1] > 2) and np.array_equal(counts[-1], counts[:-1].sum(axis=0)):
        raise DataError(f"{last!r} holds the totals over {axis.names[0]}. Give the table without its margins.")


def _count_name(taken: Sequence[str]) -> str:
    return next(name for name in ("count" + "_" * extra for extra in range(len(taken) + 1)) if name not in taken)


def restated(request: Request, formula: Formula) -> str:
    """A formula on a request's table, in terms of the request's own data."""
    original = resolve_formula(request)
    written = {stem(node): node for node in original.variables}
    variables = tuple(written.get(title(node), node) for node in formula.variables)
    return str(replace(formula, response=original.response, variables=variables))
