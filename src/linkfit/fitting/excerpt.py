"""A fit as seen from a random sample of its rows, for pictures of data that is not in memory."""

from dataclasses import replace

import numpy as np

from linkfit.data.table import Table, join_tables
from linkfit.fitting.estimate import Estimate, Training
from linkfit.linalg.rows import Rows
from linkfit.matrices.build import make_block
from linkfit.parallel.spread import Local
from linkfit.solvers.separation import settle

MOST_ROWS = 100_000


def excerpt(estimate: Estimate) -> Estimate:
    """The estimate with at most about `MOST_ROWS` of its rows in memory, or itself if all are.

    Each row keeps its residuals and influence in the whole fit. Nothing may be refitted or summed from these rows.
    """
    return estimate if estimate.data.sample.in_memory else estimate.remembered("excerpt", lambda: _sampled(estimate))


def _sampled(estimate: Estimate) -> Estimate:
    if mixed := estimate.mixed:
        assert mixed.plain
        plain = excerpt(mixed.plain)
        known = {**mixed.known, "inputs": mixed.inputs, "ranges": mixed.ranges}
        return replace(mixed, plain=plain, training=Training(plain.data, None), known=known)
    data = estimate.data
    solution = estimate.solution
    likelihood = estimate.likelihood
    share = MOST_ROWS / data.sample.size

    def some(table: Table) -> Table:
        return table.where(np.random.default_rng(len(table)).random(len(table)) < share).compact()

    table = join_tables([part for part in data.sample.parts.each(some) if len(part)])
    block = make_block(data.design.layout, data.design.response, likelihood.response_type, table)
    rows = Rows(Local([replace(block, x=solution.basis.apply(block.x))]), len(table))
    if solution.limit and likelihood.separable:
        rows = settle(rows, likelihood.separable, solution.index, solution.limit)
    sample = replace(data.sample, parts=Local([table]), size=len(table), home="memory")
    if estimate.shrunk:
        shown = replace(estimate.require_rows(), data=replace(data, sample=sample, rows=rows))
        return replace(estimate, training=shown, known={"inputs": estimate.inputs, "ranges": estimate.ranges})
    optimum = replace(estimate.optimum, objective=replace(estimate.optimum.objective, rows=rows))
    of_all_rows = ["covariance", "inputs", "ranges", "df_unsettled"]
    if likelihood.has_family:
        of_all_rows += ["pearson", "counted"]
    training = Training(replace(data, sample=sample, rows=rows), optimum)
    return replace(estimate, training=training, known={name: getattr(estimate, name) for name in of_all_rows})
