"""Check rows that a fitted encoder has not seen, before they are encoded."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from linkfit.arrays import Ints
from linkfit.data.columns import NO_ZONE, Column, Dates, Factor, Numbers, label, labelled_factor
from linkfit.data.convert import iso_dates
from linkfit.data.open import open_data
from linkfit.data.source import Source, match_names
from linkfit.data.table import Table, Tables
from linkfit.errors import DataError, ExtrapolationWarning, check_choice, listing, suggestion
from linkfit.formula.calls import bind
from linkfit.formula.encoder import Encoder, Variable
from linkfit.formula.evaluate import describe_row, evaluate
from linkfit.formula.factors import OTHER
from linkfit.formula.syntax import Call, Name, walk
from linkfit.formula.values import categorical, vector
from linkfit.matrices.complete import Required
from linkfit.matrices.layout import as_factor, read_variable
from linkfit.matrices.sample import check_text

_MARGIN = 0.25


def open_new(encoder: Encoder, data: object) -> Source:
    """Take a snapshot of new data, which must have the columns that the model reads."""
    source = open_data(data, encoder.inputs)
    found = match_names(encoder.inputs, source.names)
    if absent := [name for name in encoder.inputs if name not in found]:
        raise DataError(f"The new rows have no column {absent[0]!r}. {suggestion(absent[0], source.names)}")
    return source


def usable_rows(encoder: Encoder, times: Mapping[str, Column], table: Table, unseen: str) -> Table:
    """The new rows that can be encoded: complete, and as `known_rows` leaves them.

    Text is read as dates where the fitted rows' `times` were dates.
    """
    for name, zone in encoder.zones:
        if zone != "UTC" and isinstance(dated := table.columns.get(name), Dates) and dated.zone == NO_ZONE:
            raise DataError(
                f"Column {name!r} had the time zone {zone} in the fit, and has none here. "
                f"Give it its zone, as with .dt.tz_localize({zone!r}), or in a file write each time with its offset."
            )
    dates = {
        name: iso_dates(name, column, dict(encoder.zones).get(name))
        for name, column in table.columns.items()
        if isinstance(column, Factor) and isinstance(times.get(name), Dates)
    }
    table = replace(table, columns={**table.columns, **dates})
    if len(table):
        check_text(Tables.of(table), encoder.numeric_expressions)
    complete, _ = Required.of(encoder.expressions, table).complete(table)
    return known_rows(encoder, complete, unseen)


def check_unseen(unseen: str) -> None:
    """Refuse an unknown rule for unseen levels."""
    check_choice("value of unseen", unseen, ("error", "missing", "reference"))


def known_rows(encoder: Encoder, table: Table, unseen: str | None = None) -> Table:
    """Refuse complete rows that have a level unknown to the encoder, or leave them out if `unseen` is "missing".

    If it is "reference" they stay, unless a number lies beyond its bands, where the reference could be the far end.
    """
    table = _with_labels_read(encoder, table)
    for variable in encoder.variables:
        if variable.levels and len(table):
            factor = as_factor(variable, evaluate(variable.expression, table))
            known = factor.recoded(variable.levels).codes >= 0
            if unseen == "reference":
                known |= (factor.codes >= 0) | (not _is_banded(variable))
            elif unseen != "missing" and not known.all():
                raise _unseen(variable, factor, table, int(known.argmin()), optional=unseen == "error")
            table = table.where(known)
    return table


def _is_banded(variable: Variable) -> bool:
    return any(isinstance(part, Call) and part.function == "cut" for part in walk(variable.expression))


def reference_codes(encoder: Encoder, table: Table) -> dict[int, Ints]:
    """The codes of each factor, by its position, with a level that is not known as the reference."""
    factors = {at: variable for at, variable in enumerate(encoder.variables) if variable.levels}
    return {at: np.maximum(read_variable(variable, table), 0) for at, variable in factors.items()}


def _with_labels_read(encoder: Encoder, table: Table) -> Table:
    """Turn the labels that `factor(x, labels = )` gave back into the values of x, unless one could be either."""
    columns = dict(table.columns)
    for call in (part for node in encoder.expressions for part in walk(node) if isinstance(part, Call)):
        bound = bind(call) if call.function in ("factor", "ordered") else {}
        if "labels" not in bound or not isinstance(x := bound["x"], Name):
            continue
        levels, labels = ([label(each) for each in vector(evaluate(bound[key], table))] for key in ("levels", "labels"))
        if any(name in levels and labels[levels.index(name)] != name for name in labels):
            continue
        given = categorical(columns[x.name])
        if not set(given.levels).isdisjoint(set(labels) - set(levels)):
            values = dict(zip(labels, levels, strict=True))
            columns[x.name] = labelled_factor(given.codes, [values.get(name, name) for name in given.levels])
    return replace(table, columns=columns)


def _unseen(variable: Variable, factor: Factor, table: Table, row: int, *, optional: bool) -> DataError:
    code = factor.codes[row]
    where = describe_row(variable.expression, table, row)
    if code < 0:
        problem = f"{variable.name} has no level for {where}. Its levels are {listing(map(repr, variable.levels))}."
    elif factor.levels[code] == OTHER:
        problem = f"The fit has not seen {where}, and lump() had no rare levels from which to estimate {OTHER}."
    else:
        level = factor.levels[code]
        problem = f"The fit has no level {level!r} of {variable.name} ({where}). {suggestion(level, variable.levels)}"
    advice = " To predict NaN for such rows, pass unseen='missing'"
    advice += "." if code < 0 and _is_banded(variable) else ", or for the reference level unseen='reference'."
    return DataError(problem + (advice if optional else ""))


def extrapolations(ranges: Mapping[str, tuple[float, float]], table: Table) -> Iterator[ExtrapolationWarning]:
    """A warning of any predictors that lie beyond their fitted range by over a quarter of it."""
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
        yield ExtrapolationWarning(f"Far outside the range of the data, so treat with care: {listing(findings, 4)}.")
