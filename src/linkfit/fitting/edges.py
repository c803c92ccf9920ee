"""Where separation or a boundary leaves the predictors of a model in parts infinite."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from linkfit.arrays import Floats
from linkfit.likelihoods.base import Likelihood
from linkfit.likelihoods.optional import Edge
from linkfit.linalg.rows import Block, Rows
from linkfit.solvers.solution import Solution


def find_edges(rows: Rows, likelihood: Likelihood, solution: Solution, names: Sequence[str]) -> tuple[Edge, ...]:
    """The edge of each predictor, given the name of each place."""
    index = solution.index
    below, above = rows.sum(partial(_counts, likelihood, solution)).round().astype(int).tolist()
    lacking = np.flatnonzero(solution.unbounded).tolist()
    return tuple(
        Edge(below[at], above[at], tuple(names[place] for place in lacking if index.predictor_of(place) == at))
        for at in range(index.count)
    )


def _counts(likelihood: Likelihood, solution: Solution, block: Block) -> Floats:
    signs = solution.contrast_signs(likelihood, block.x)
    assert signs is not None
    return np.array([signs < 0, signs > 0]) @ block.counts()
