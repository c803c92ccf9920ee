"""The meat of rows that are clustered in several ways at once (Cameron, Gelbach and Miller)."""

from collections.abc import Mapping

import numpy as np

from linkfit.arrays import Floats
from linkfit.fitting.sandwich.whitening import Meat, Whitening, dense_meat


def multiway_meat(whitening: Whitening, meats: Mapping[tuple[str, ...], Meat], exact: Floats, *, floored: bool) -> Meat:
    """Add and subtract the meats of all intersections of some clusterings.

    The sum can come out near zero or below by chance. If it is not a covariance, or is to be `floored`, it is raised
    to be nowhere under that of any one clustering. `exact` are the dense directions that some cluster alone determines.
    """
    single = [meat for roles, meat in meats.items() if len(roles) == 1]
    values, vectors = np.linalg.eigh(exact.T @ exact)
    blind = vectors.T[values > 1e-8]
    measured = vectors.T[values <= 1e-8]

    def square(meat: Meat) -> Floats:
        scores = meat.dense @ measured.T
        return np.asarray(scores.T @ scores)

    total = np.sum([square(meat) * (-1) ** (len(roles) - 1) for roles, meat in meats.items()], axis=0)
    if floored or np.linalg.eigvalsh(total).min(initial=0) < 0:
        shortfalls = [_positive_root(square(meat) - total) for meat in single]
        total = total + sum(root.T @ root for root in shortfalls)
    unmeasured = whitening.unmeasured(np.pad(blind, ((0, 0), (0, whitening.levels))), np.arange(whitening.levels))
    return dense_meat(whitening, _positive_root(total) @ measured, unmeasured)


def _positive_root(matrix: Floats) -> Floats:
    """A square root of a symmetric matrix without its negative part."""
    values, vectors = np.linalg.eigh(matrix)
    return np.asarray((vectors * np.sqrt(np.maximum(values, 0.0))).T)
