"""Find the variances that no response could tell apart, because they shape the rows' covariance alike."""

import numpy as np

from linkfit.arrays import Floats, Mask
from linkfit.fitting.mixed.estimate import Maximized, MixedEstimate
from linkfit.solvers.mixed.rows import FactorRows


def unidentified(estimate: MixedEstimate) -> list[str]:
    """The names of the factors that have such variances. The rows must be in memory for any to be found.

    The covariance is linear in its parameters. Their matrices are dependent if their products with random vectors are.
    """
    maximized = estimate.maximized
    if not (maximized and _has_flat_direction(maximized) and estimate.data.sample.in_memory):
        return []
    # In few groups, one vector could not show all the parameters of a wide term.
    widest = max(map(len, maximized.layout.masks))
    vectors = np.random.default_rng(0).standard_normal((widest, estimate.design.size))
    owners, products = [], []
    for at, whitening in zip(maximized.order, maximized.whitenings, strict=True):
        factor = estimate.factors[at]
        codes, z = estimate.groups_of_rows(at)
        rows = FactorRows(codes, whitening @ z, len(factor.levels))
        sums = np.stack([rows.back(each)[:, codes] for each in vectors], axis=1)
        for one, other in np.argwhere(np.tril(factor.mask)).tolist():
            owners.append(at)
            products.append(rows.z[one] * sums[other] + rows.z[other] * sums[one])
    if estimate.linear and estimate.design.size == estimate.design.nobs:
        weights = estimate.rows.join(lambda block: block.prior())
        products.append(vectors * weights.min() / weights)
    involved = np.array(owners)[_dependent(np.reshape(products, (len(products), -1)))[: len(owners)]]
    return [estimate.factors[at].name for at in np.unique(involved).tolist()]


def _has_flat_direction(maximized: Maximized) -> bool:
    """Without one, the rows need not be read."""
    size = maximized.layout.size
    values = np.linalg.eigvalsh(maximized.best.curvature[:size, :size])
    return bool(values[0] < 1e-3 * max(values[-1], 1.0))


def _dependent(vectors: Floats) -> Mask:
    """Which of some vectors take part in a combination that vanishes."""
    _, sizes, combinations = np.linalg.svd(np.linalg.qr(vectors.T, "r"), full_matrices=False)
    return np.asarray((np.abs(combinations[sizes < 1e-12 * sizes[0]]) > 1e-4).any(axis=0))
