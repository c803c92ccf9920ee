"""Check rows that a fitted encoder has not seen, before they are encoded."""

from collections.abc import Mapping, Sequence

import numpy as np

from linkfit.data.columns import Factor, Numbers
from linkfit.data.open import open_data
from linkfit.data.table import Table
from linkfit.design.layout import as_factor
from linkfit.design.request import read_table
from linkfit.design.sample import check_text, complete_rows
from linkfit.errors import DataError, ExtrapolationWarning, FormulaError, listing, suggestion, warn
from linkfit.formula.encoder import Encoder, Variable
from linkfit.formula.evaluate import describe_row, evaluate
from linkfit.formula.syntax import Node, names_in

_MARGIN = 0.25


def read_new_rows(encoder: Encoder, data: object, unseen: str, others: Sequence[Node] = ()) -> Table:
    """The rows of new data that can be encoded: complete, and with known levels if `unseen` is "missing"."""
    nodes = [*(variable.expression for variable in encoder.variables), *encoder.offsets, *others]
    source = open_data(data, {name.name for node in nodes for name in names_in(node)})
    try:
        table = read_table(source, nodes, {})
    except FormulaError as error:
        raise DataError(f"The new rows lack a column that the model needs. {error}") from None
    check_text(table, [*(v.expression for v in encoder.variables if not v.levels), *encoder.offsets])
    table, _ = complete_rows(table, list(table.columns))
    for variable in encoder.variables:
        if variable.levels and len(table):
            factor = as_factor(variable, evaluate(variable.expression, table))
            known = factor.recoded(variable.levels).codes >= 0
            if unseen == "error" and not known.all():
                raise _unseen(variable, factor, table, int(known.argmin()))
            table = table.where(known)
    return table


def _unseen(variable: Variable, factor: Factor, table: Table, row: int) -> DataError:
    code, where = factor.codes[row], describe_row(variable.expression, table, row)
    if code < 0:
        problem = f"{variable.name} has no level for {where}. Its levels are {listing(map(repr, variable.levels))}."
    else:
        level = factor.levels[code]
        problem = f"The fit has no level {level!r} of {variable.name} ({where}). {suggestion(level, variable.levels)}"
    return DataError(f"{problem} To get NaN for such rows, pass unseen='missing'.")


def warn_of_extrapolation(ranges: Mapping[str, tuple[float, float]], table: Table) -> None:
    """Warn of predictors that lie beyond their fitted range by over a quarter of it."""
    findings = []
    for name, (low, high) in ranges.items():
        if isinstance(column := table[name], Numbers):
            margin = _MARGIN * (high - low)
            if (outside := (column.values < low - margin) | (column.values > high + margin)).any():
                row = int(np.argmax(outside))
                findings.append(
                    f"{name} is {column.values[row]:g} in row {table.label(row)} (fitted: {low:g} to {high:g})"
                )
    if findings:
        warn(ExtrapolationWarning(f"Far outside the range of the data, so treat with care: {listing(findings, 4)}."))
