"""Choose the rows to fit: within the subset, complete, and of positive weight."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from linkfit.arrays import Floats, Mask
from linkfit.data.columns import Factor, Flags, Numbers
from linkfit.data.table import Table
from linkfit.data.text import refuse_numbers_as_text
from linkfit.design.request import ROLES, Request, array_name, read_table
from linkfit.engine.threads import ordered_map
from linkfit.errors import DataError, listing
from linkfit.formula.evaluate import check_finite, evaluate, freeze, unconfirmed_names
from linkfit.formula.syntax import Name, Node, Place, names_in, title
from linkfit.formula.values import describe

_THREADED_CELLS = 2_000_000


@dataclass(frozen=True, slots=True)
class Sample:
    """The rows to fit, with their prior weights and frequencies.

    `dropped` counts the rows left out for a missing value, and `incomplete` names the columns that lack one.
    """

    table: Table
    weights: Floats | None
    freq: Floats | None
    dropped: int
    incomplete: tuple[str, ...]

    def where(self, keep: Mask, reason: str) -> "Sample":
        """Leave out some rows. `reason` completes the sentence for when that is all of them."""
        if keep.all():
            return self
        if not keep.any():
            raise DataError(f"No rows are left to fit: {reason}.")
        weights, freq = (None if values is None else values[keep] for values in (self.weights, self.freq))
        return Sample(self.table.where(keep), weights, freq, self.dropped, self.incomplete)


def select_sample(request: Request, nodes: Sequence[Node], labels: Sequence[Node] = ()) -> Sample:
    """Read what some expressions need and choose the rows. `labels` are expressions that may well be text."""
    labels = [*labels, *(Name(name, Place(name, 0, len(name))) for name in request.complete)]
    roles = {role: node for role in ROLES if (node := request.node(role))}
    arrays = {array_name(role): value for role in roles if not isinstance(value := getattr(request, role), str)}
    table = read_table(request.source, [*labels, *nodes, *roles.values()], arrays)
    if not len(table):
        raise DataError("The data has no rows. Check that the table or file is not empty.")
    check_text(table, [*nodes, *roles.values()])
    if subset := roles.pop("subset", None):
        table, unknown = _within(subset, table)
    else:
        unknown = 0
    names = dict.fromkeys(name.name for node in (*labels, *nodes, *roles.values()) for name in names_in(node))
    complete, incomplete = complete_rows(table, [name for name in names if name in table.columns])
    if not len(complete):
        raise DataError(
            f"No rows are left to fit: each lacks a value of {listing(incomplete)}. Leave the emptiest column out."
        )
    incomplete += (f"({title(subset)})",) if subset and unknown else ()
    weights, freq = (_amounts(role, roles.get(role), complete) for role in ("weights", "freq"))
    sample = Sample(complete, weights, freq, len(table) - len(complete) + unknown, incomplete)
    if sample.weights is not None:
        sample = sample.where(sample.weights > 0, "every weight is zero")
    return sample if sample.freq is None else sample.where(sample.freq > 0, "every frequency is zero")


def check_text(table: Table, nodes: Iterable[Node]) -> None:
    """Refuse text that looks like spoiled numbers, unless the expressions say that it holds labels."""
    text = {name: column for name, column in table.columns.items() if isinstance(column, Factor) and column.is_text}
    for name in dict.fromkeys(name for node in nodes for name in unconfirmed_names(node)) if text else ():
        if name in text:
            refuse_numbers_as_text(name, text[name], table.source_labels)


def complete_rows(table: Table, names: Sequence[str]) -> tuple[Table, tuple[str, ...]]:
    """The rows that have a value in all of some columns, and the columns that lack one somewhere."""
    scan = ordered_map if len(table) * len(names) > _THREADED_CELLS else map
    suspects = [name for name, lacks in zip(names, scan(table.has_missing, names), strict=True) if lacks]
    if not suspects:
        return table, ()
    keep, incomplete = np.ones(len(table), dtype=bool), []
    for name in suspects:
        if (missing := table[name].missing()).any():
            keep &= ~missing
            incomplete.append(name)
    return table.where(keep), tuple(incomplete)


def _within(subset: Node, table: Table) -> tuple[Table, int]:
    """The rows that meet a condition, and the number for which a missing value leaves that open."""
    known, _ = complete_rows(table, [name.name for name in names_in(subset) if name.name in table.columns])
    verdict = evaluate(freeze(subset, known if len(known) else table), table)
    if not isinstance(verdict, Flags):
        raise DataError(f"subset= must be true or false in each row, as in 'age > 40'. {title(subset)} is not.")
    if not (keep := verdict.values == 1).any():
        raise DataError(f"No rows are left to fit: none meets the subset {title(subset)}. Check its values.")
    return table.where(keep), int(verdict.missing().sum())


def _amounts(role: str, node: Node | None, table: Table) -> Floats | None:
    if node is None:
        return None
    column = evaluate(freeze(node, table), table)
    if not isinstance(column, Numbers):
        raise DataError(f"{role}= needs a number for each row, but {title(node)} is {describe(column)}.")
    values = column.floats()
    check_finite(values, node, table)
    row = int(values.argmin())
    if values[row] < 0:
        raise DataError(f"{role}= is negative in row {table.label(row)} ({values[row]:g}). Use 0 to leave a row out.")
    if role == "freq" and (fractional := values != np.rint(values)).any():
        row = int(fractional.argmax())
        raise DataError(
            f"freq= counts rows, but is {values[row]:g} in row {table.label(row)}. For other weights, use weights=."
        )
    return values
