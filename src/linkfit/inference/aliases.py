"""Say what an aliased column repeats."""

import numpy as np

from linkfit.arrays import Ints
from linkfit.fitting.estimate import Estimate
from linkfit.linalg.gram import factorize


def partners(estimate: Estimate, aliased: Ints) -> list[list[int]]:
    """For each of some aliased columns, the fitted columns of which it is a combination."""
    index = estimate.index
    basis, spanning = index.basis, estimate.optimum.objective.spanning
    gram = estimate.rows.sum(lambda block: block.x.gram(None))
    # Each model column as a combination of the working ones.
    columns = np.asarray(basis.positions[aliased, None] == np.arange(basis.width), dtype=np.float64)
    lengths = np.sqrt(gram.squares()[basis.positions])
    if basis.origin is not None:
        columns[:, basis.intercept] += basis.origin[basis.positions[aliased]]
    amounts = np.zeros((len(aliased), index.columns))
    for at in range(1 if index.owned is None else index.linear):
        own = np.ones(len(aliased), dtype=bool) if index.owned is None else index.owned[at, aliased]
        working = spanning[spanning // basis.width == at] % basis.width
        if index.absorbs_intercept:
            working = np.append(working, basis.positions[0])
        amounts[own] = basis.to_model(factorize(gram, working).solve(gram.times(columns)))[own]
    parts = np.abs(amounts) * lengths
    return [np.flatnonzero(row > 1e-6 * row.max(initial=0)).tolist() for row in parts]
