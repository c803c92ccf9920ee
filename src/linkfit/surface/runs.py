"""What the data holds about an experiment: its distinct runs, its other columns, and which of those are blocks."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import partial, reduce

import numpy as np
import pandas as pd

from linkfit.arrays import Floats
from linkfit.data.columns import Column, Numbers
from linkfit.data.files.source import FileSource
from linkfit.data.source import match_names
from linkfit.data.table import Table
from linkfit.errors import LinkfitError, collecting
from linkfit.formula.syntax import names_in
from linkfit.formula.values import numeric_column
from linkfit.matrices.design import Dataset
from linkfit.matrices.request import ROLES, Request, resolve_formula

MOST_RUNS = 10_000
_MOST_COLUMNS = 200
_BLOCK = re.compile(
    r"(block|blk|bloc|rep|replicate|replication|day|date|week|session|batch|lot|plate)(e?s)?[\W_]*(id|no|nr|num|number|\d+)?\.?"
)


def is_block(name: str) -> bool:
    """Whether a column is named as a grouping of the runs, whose levels cannot be chosen again."""
    return bool(_BLOCK.fullmatch(name.strip().casefold()))


def distinct_runs(data: Dataset, factors: Sequence[str]) -> Floats:
    """The distinct settings in natural units, thinned where there are more than any design has."""
    return np.vstack([*data.sample.parts.each(partial(_distinct, tuple(factors)))])


def _distinct(factors: Sequence[str], table: Table) -> Floats:
    columns = [numeric_column(table[name]) for name in factors]
    # One key for each run is far quicker to compare than all its settings. Adding zero makes -0 the same as 0.
    keys = reduce(
        lambda key, column: pd.util.hash_array(key) ^ column,
        (np.add(x, 0.0, dtype=np.float64).view(np.uint64) for x in columns),
    )
    firsts = np.flatnonzero(~pd.Index(keys).duplicated())
    return np.column_stack([x[firsts[:: math.ceil(len(firsts) / MOST_RUNS)]] for x in columns])


def read_ahead(request: Request) -> None:
    """Have a small file keep its other columns too, as a run sheet may be edited before the fit is looked at."""
    source = request.source
    formula = resolve_formula(request)
    if not isinstance(source, FileSource) or len(source.names) > _MOST_COLUMNS:
        return
    if getattr(source, "rows_estimate", 0) <= MOST_RUNS:
        nodes = [formula.response, *formula.variables, *formula.offsets, *map(request.node, ROLES)]
        used = match_names([name.name for node in nodes if node for name in names_in(node)], source.names).values()
        with suppress(LinkfitError), collecting():
            source.fetch([name for name in source.names if name not in used])


def other_columns(data: Dataset) -> dict[str, Column]:
    """On the rows fitted, the complete columns that the fit does not read. Data too large for a design has none."""
    source = data.request.source
    sample = data.sample
    if not sample.in_memory or len(sample.table.source_labels) > MOST_RUNS or len(source.names) > _MOST_COLUMNS:
        return {}
    used = set(match_names(list(sample.table.columns), source.names).values())
    found = {}
    for name in source.names:
        # A column that the fit does not use must neither stop it nor warn.
        with suppress(LinkfitError), collecting():
            if name not in used:
                found[name] = Table({name: source.fetch([name])[0]}, source.labels, sample.table.rows)[name]
    return {name: column for name, column in found.items() if _is_complete(column)}


def _is_complete(column: Column) -> bool:
    return bool(np.isfinite(column.floats()).all()) if type(column) is Numbers else not column.missing().any()
