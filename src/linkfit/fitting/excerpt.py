"""A fit as seen from a random sample of its rows, for pictures of data that is not in memory."""

from dataclasses import replace

import numpy as np

from linkfit.data.table import Table, join_tables
from linkfit.fitting.estimate import Estimate
from linkfit.linalg.rows import Rows
from linkfit.matrices.build import make_block
from linkfit.parallel.spread import Local
from linkfit.solvers.separation import settle

MOST_ROWS = 100_000


def excerpt(estimate: Estimate) -> Estimate:
    """The estimate with at most about `MOST_ROWS` of its rows in memory, or itself if all are.

    Each row keeps its residuals and influence in the whole fit. Nothing may be refitted or summed from these rows.
    """
    return estimate if estimate.design.sample.in_memory else estimate.remembered("excerpt", lambda: _sampled(estimate))


def _sampled(estimate: Estimate) -> Estimate:
    design, solution = estimate.design, estimate.solution
    share = MOST_ROWS / design.sample.size

    def some(table: Table) -> Table:
        return table.where(np.random.default_rng(len(table)).random(len(table)) < share).compact()

    table = join_tables([part for part in design.sample.parts.each(some) if len(part)])
    block = make_block(design.layout, design.response, estimate.family, table)
    rows = Rows(Local([replace(block, x=solution.basis.apply(block.x))]), len(table))
    if solution.slope.limit:
        rows = settle(rows, solution.slope.likelihood, solution.slope.limit)
    sample = replace(design.sample, parts=Local([table]), size=len(table), home="memory")
    few = replace(
        estimate,
        design=replace(design, sample=sample, rows=rows),
        solution=replace(solution, slope=replace(solution.slope, rows=rows)),
    )
    known = ("unscaled", "covariance", "inputs", *(() if estimate.model.nominal else ("pearson", "counted")))
    few.recall({name: getattr(estimate, name) for name in known}, {})
    vars(few.design)["ranges"] = design.ranges
    return few
