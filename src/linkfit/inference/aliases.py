"""Say what an aliased column repeats."""

import numpy as np

from linkfit.arrays import Ints
from linkfit.fitting.estimate import Estimate
from linkfit.linalg.gram import factorize


def partners(estimate: Estimate, aliased: Ints) -> list[list[int]]:
    """For each of some aliased columns, the fitted columns of which it is a combination."""
    basis, spanning = estimate.solution.basis, estimate.optimum.objective.spanning
    gram = estimate.rows.sum(lambda block: block.x.gram(None))
    # Each model column as a combination of the working ones.
    columns = np.asarray(basis.positions[aliased, None] == np.arange(basis.width), dtype=np.float64)
    lengths = np.sqrt(gram.squares()[basis.positions])
    if basis.origin is not None:
        columns[:, basis.intercept] += basis.origin[basis.positions[aliased]]
    working = spanning[spanning < basis.width]
    if estimate.index.absorbs_intercept:
        working = np.append(working, basis.positions[0])
    amounts = basis.to_model(factorize(gram, working).solve(gram.times(columns)))
    parts = np.abs(amounts) * lengths
    return [np.flatnonzero(row > 1e-6 * row.max(initial=0)).tolist() for row in parts]
