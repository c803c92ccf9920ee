"""Algebra on many small matrices at once. The last axis runs over them, so each operation is one long loop."""

import numpy as np

from linkfit.arrays import Floats


def times(left: Floats, right: Floats) -> Floats:
    """The product of each pair of matrices."""
    return np.asarray(np.einsum("abg,bcg->acg", left, right))


def applied(matrices: Floats, vectors: Floats) -> Floats:
    """Each matrix times its vector."""
    return np.asarray(np.einsum("abg,bg->ag", matrices, vectors))


def after(one: Floats, matrices: Floats) -> Floats:
    """One matrix times each."""
    return np.asarray(one @ matrices.reshape(len(matrices), -1)).reshape(len(one), *matrices.shape[1:])


def before(matrices: Floats, one: Floats) -> Floats:
    """Each matrix times one."""
    return np.asarray(np.matmul(one.T, matrices))


def summed_product(left: Floats, right: Floats) -> Floats:
    """The sum of the products of the pairs."""
    return np.asarray(sum(left[:, at] @ right[at].T for at in range(len(right))))


def inverted(matrices: Floats) -> tuple[Floats, Floats]:
    """The inverses of positive definite matrices, in place by Gauss and Jordan's sweeps, and their log-determinants."""
    logs = np.zeros(matrices.shape[-1])
    for at, row in enumerate(matrices):
        logs += np.log(row[at])
        reciprocal = 1 / row[at]
        row[at] = 1.0
        row *= reciprocal
        for other in range(len(matrices)):
            if other != at:
                multiple = matrices[other, at].copy()
                matrices[other, at] = 0.0
                matrices[other] -= multiple * row
    return matrices, logs
