"""Count the new rows that get no prediction, or that of the reference level, by cause."""

from collections import Counter
from dataclasses import replace
from functools import partial

from linkfit.data.table import Table
from linkfit.fitting.estimate import Estimate
from linkfit.matrices.complete import Required
from linkfit.matrices.new_rows import known_rows, open_new, usable_rows
from linkfit.matrices.request import open_tables


def count_gaps(estimate: Estimate, data: object) -> Counter[str]:
    """How many rows have a value `missing`, else a number `beyond` its bands, or else an `unseen` level."""
    encoder = estimate.design.encoder
    tables, _ = open_tables(open_new(encoder, data), estimate.expressions, {})
    return tables.sum(partial(_of_table, estimate))


def _of_table(estimate: Estimate, table: Table) -> Counter[str]:
    encoder = estimate.design.encoder
    placed = estimate.predictable(usable_rows(encoder, estimate.design.times, table, "reference"), "reference")
    # All rows again, now that their dates have been read.
    rows = replace(placed, rows=table.rows)
    complete, _ = Required.of(estimate.expressions, rows).complete(rows)
    return Counter(
        missing=len(rows) - len(complete),
        beyond=len(complete) - len(placed),
        unseen=len(placed) - len(estimate.predictable(known_rows(encoder, placed, "missing"), "missing")),
    )
