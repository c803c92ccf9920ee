"""Say what an aliased column repeats, and let it take the place of one of those."""

import numpy as np

from linkfit.arrays import Floats, Ints
from linkfit.fitting.estimate import Estimate, solve_fixed, solve_model
from linkfit.fitting.smooth import curves
from linkfit.linalg.gram import factorize

# A smaller part of a combination is rounding.
_LEAST_PART = 1e-6


def partners(estimate: Estimate, aliased: Ints) -> list[list[int]]:
    """For each of some aliased columns, the fitted columns of which it is a combination."""
    parts = np.abs(_parts(estimate, aliased, centred=False)[0])
    return [np.flatnonzero(row > _LEAST_PART * row.max(initial=0)).tolist() for row in parts]


def preferring(estimate: Estimate, *nested: Ints) -> Estimate:
    """The same fit with one predictor, on such columns that each of some growing sets spans no more than its own.

    A column is aliased with the earlier ones, so a test of those would count what it can do as well.
    """
    fitted = estimate.solution.columns
    tiers = np.full(estimate.design.encoder.width, len(nested))
    for tier, columns in reversed(list(enumerate(nested))):
        tiers[columns] = tier
    unused = np.setdiff1d(nested[-1], fitted)
    aliased = np.array([at for at in unused if (tiers[fitted[fitted < at]] > tiers[at]).any()], dtype=np.intp)
    if not len(aliased):
        return estimate
    aliased = aliased[np.argsort(tiers[aliased], kind="stable")]
    # Only what no penalty holds back can be aliased.
    bends = [at for curve in curves(estimate.design.encoder) for at in curve.penalized]
    straight = solve_fixed(estimate.data, estimate.spec, np.setdiff1d(fitted, bends), None, None)
    parts, lengths = _parts(straight, aliased, centred=True)
    chosen = set(fitted.tolist())
    for row, column in zip(parts, aliased, strict=True):
        rivals = np.flatnonzero((np.abs(row) > _LEAST_PART * lengths[column]) & (tiers > tiers[column]))
        if not len(rivals):
            continue
        rival = max(rivals, key=lambda at: (tiers[at], abs(row[at])))
        chosen ^= {int(rival), int(column)}
        # The other combinations now go through this column instead of its rival.
        relation = row.copy()
        relation[column] = -lengths[column]
        parts -= np.outer(parts[:, rival] / relation[rival], relation)
    columns = np.array(sorted(chosen), dtype=np.intp)
    return estimate if np.array_equal(columns, fitted) else solve_model(estimate.data, estimate.spec, columns)


def _parts(estimate: Estimate, aliased: Ints, *, centred: bool) -> tuple[Floats, Floats]:
    """Some aliased columns, perhaps as `centred`, in the fitted ones scaled to length 1, and every column's length."""
    index = estimate.index
    basis, spanning = index.basis, estimate.optimum.objective.spanning
    gram = estimate.rows.sum(lambda block: block.x.gram(None))
    # Each model column as a combination of the working ones.
    columns = np.asarray(basis.positions[aliased, None] == np.arange(basis.width), dtype=np.float64)
    lengths = np.sqrt(gram.squares()[basis.positions])
    if basis.origin is not None and not centred:
        columns[:, basis.intercept] += basis.origin[basis.positions[aliased]]
    amounts = np.zeros((len(aliased), index.columns))
    for at in range(1 if index.owned is None else index.linear):
        own = np.ones(len(aliased), dtype=bool) if index.owned is None else index.owned[at, aliased]
        working = spanning[spanning // basis.width == at] % basis.width
        if index.absorbs_intercept:
            working = np.append(working, basis.positions[0])
        amounts[own] = basis.to_model(factorize(gram, working).solve(gram.times(columns)))[own]
    return amounts * lengths, lengths
