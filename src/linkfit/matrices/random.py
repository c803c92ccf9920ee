"""The groups and columns of random effects, for the rows of a table or a block."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from linkfit.arrays import Floats, Ints
from linkfit.data.table import Table
from linkfit.formula.random import RandomFactor
from linkfit.matrices.complete import Required
from linkfit.matrices.layout import choose_layout, encode, measure
from linkfit.matrices.new_rows import known_rows, reference_codes


def varying_columns(factor: RandomFactor, table: Table, *, reference: bool = False) -> Floats:
    """A row for each column that varies by group. A level that is not known may count as the `reference`."""
    parts = []
    for encoder in factor.encoders:
        layout = choose_layout(encoder, 1)
        x = encode(layout, table, reference_codes(encoder, table) if reference else None)
        measure(layout, x, table)
        parts.append(x.to_array()[layout.positions] if x.coded else x.dense)
    return np.concatenate(parts) if parts[1:] else parts[0]


def with_groups(factors: Sequence[RandomFactor], table: Table) -> Table:
    """The rows with their groups and columns attached, which their blocks then carry."""
    attached: dict[str, Any] = {}
    for at, factor in enumerate(factors):
        attached[f"group {at}"] = factor.groups(table).codes.astype(np.int32, copy=False)
        attached |= {f"group {at} {column}": z for column, z in enumerate(varying_columns(factor, table))}
    return table.attach(**attached)


def groups_in(carried: Sequence[Mapping[str, Any]], at: int, factor: RandomFactor) -> tuple[Ints, Floats]:
    """What `with_groups` attached for one factor, from some blocks in turn."""
    codes = np.concatenate([each[f"group {at}"] for each in carried])
    z = np.empty((len(factor.columns), len(codes)))
    for column, row in enumerate(z):
        np.concatenate([each[f"group {at} {column}"] for each in carried], out=row)
    return codes, z


def grouped_rows(factors: Sequence[RandomFactor], table: Table, unseen: str) -> Table:
    """The new rows that have all that the random effects read."""
    table, _ = Required.of([node for each in factors for node in each.expressions], table).complete(table)
    for encoder in (encoder for each in factors for encoder in each.encoders):
        table = known_rows(encoder, table, unseen)
    return table
