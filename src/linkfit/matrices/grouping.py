"""Group rows by a column that the model need not use."""

from dataclasses import replace

import numpy as np
import pandas as pd

from linkfit.arrays import Floats, Ints
from linkfit.data.columns import Column, Dates, Durations, Factor, Flags, Numbers
from linkfit.data.convert import as_times
from linkfit.data.frames import PandasSource
from linkfit.data.source import Source
from linkfit.data.table import Table
from linkfit.errors import DataError
from linkfit.formula.evaluate import evaluate, freeze
from linkfit.formula.syntax import title
from linkfit.formula.values import describe, present_levels
from linkfit.matrices.request import argument_node, per_row, read_table


def read_column(source: Source, rows: Table, role: str, argument: object) -> Column:
    """The values, in some rows of a source, of a column's name, an expression or an array."""
    value = per_row(role, argument, source)
    if isinstance(value, Column):
        return Table({role: value}, rows.source_labels, rows.rows)[role]
    node = argument_node(role, value, source)
    if node is None:
        raise DataError(f"{role}= takes a column name, an expression, or one value for each row.")
    table = replace(read_table(source, [node], {}), rows=rows.rows)
    column = evaluate(freeze(node, table), table)
    if not isinstance(column, Column):
        raise DataError(f"{role}= needs a value for each row, but {title(node)} is {describe(column)}.")
    return column


def keys_of(by: object, rows: int) -> list[object]:
    """A list of text that is shorter than the rows names several keys. Anything else is one key."""
    if isinstance(by, list | tuple) and 0 < len(by) < rows and all(isinstance(key, str) for key in by):
        return list(by)
    return [by]


def distinct(column: Column) -> tuple[Ints, pd.Index]:
    """Each row's place among the distinct values, or -1 if it is missing, and those values in order."""
    if isinstance(column, Factor):
        present = list(present_levels(column))
        return column.recoded(present).codes, pd.Index(present)
    codes, values = pd.factorize(column.values, sort=True)
    return codes, pd.Index(np.asarray(values, dtype=bool) if isinstance(column, Flags) else values)


def read_groups(source: Source, rows: Table, role: str, argument: object) -> tuple[Ints, pd.Index]:
    """As `distinct` of `read_column`, with labels of the data's own type, so that a result joins back to the data."""
    column = read_column(source, rows, role, argument)
    codes, labels = distinct(column)
    example = np.zeros(len(labels) + 1, dtype=np.intp)
    example[codes] = np.arange(len(codes))
    if isinstance(source, PandasSource) and isinstance(argument, str) and argument in source.names:
        return codes, source.values(argument, rows.take(example[:-1]).positions)
    if isinstance(column, Dates | Durations):
        return codes, pd.Index(as_times(replace(column, values=column.values[example[:-1]])))
    return codes, labels


def positive(role: str, value: object, count: int) -> Floats:
    """A positive number for each of so many rows, or NaN where it is missing. One number stands for all."""
    column = Numbers(np.full(count, value)) if isinstance(value, int | float | np.number) else value
    if not isinstance(column, Numbers) or ((column.values <= 0) | np.isinf(column.values)).any():
        raise DataError(f"{role}= needs a positive number for each row.")
    return column.floats()
