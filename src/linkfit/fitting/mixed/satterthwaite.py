"""Satterthwaite's degrees of freedom for the fixed effects of a mixed model."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from linkfit.arrays import Floats
from linkfit.solvers.mixed.criterion import Triangles
from linkfit.solvers.mixed.laplace import LaplaceCriterion
from linkfit.solvers.mixed.linear import fixed_covariance, fixed_inverse
from linkfit.solvers.mixed.maximum import Found

_STEP = 1e-4


@dataclass(frozen=True)
class VarianceErrors:
    """The `covariance` of the working coefficients, and its `changes` under independent errors in the variances.

    Combinations go through `to_model` first, as the model's own covariance squares the condition of its columns.
    """

    covariance: Floats
    changes: Floats
    to_model: Floats

    @classmethod
    def of(cls, best: Found, to_model: Floats, df: int) -> Self:
        """From the points beside the minimum. The residual variance has `df` of its own."""
        centre = fixed_covariance(best.centre.found)
        steps = np.array([each.x - best.centre.x for each in best.beside])
        differences = np.array([fixed_covariance(each.found) - centre for each in best.beside])
        changes = np.tensordot(np.linalg.solve(steps.T, best.errors).T, differences, axes=1)
        changes = np.concatenate([changes, [centre * math.sqrt(2 / df)]])
        return cls(centre, changes, to_model)

    @classmethod
    def of_working_model(cls, criterion: LaplaceCriterion, layout: Triangles, best: Found, to_model: Floats) -> Self:
        """For a GLM, from the linear model that approximates it."""
        shape = best.point.x[layout.size + len(to_model) :]

        def covariance(x: Floats) -> Floats:
            return fixed_inverse(criterion.joint_system(layout.unpacked(x)[0], shape))

        x = best.point.x[: layout.size]
        centre = covariance(x)
        errors = np.linalg.qr(best.errors[: layout.size].T, "r")
        changes = [(covariance(x + _STEP * each) - centre) / _STEP for each in errors]
        return cls(centre, np.reshape(changes, (-1, *centre.shape)), to_model)

    def degrees(self, weights: Floats) -> Floats:
        """Those of each of some combinations."""
        weights = weights @ self.to_model.T
        with np.errstate(all="ignore"):
            variances = ((weights @ self.covariance) * weights).sum(axis=-1)
            errors = ((weights @ self.changes) * weights).sum(axis=-1)
            return np.asarray(2 * np.square(variances) / np.square(errors).sum(axis=0))

    def joint_degrees(self, weights: Floats, rank: int) -> float:
        """Those of the F test of some combinations, by Fai and Cornelius's match of its mean."""
        root = weights @ self.to_model.T @ np.linalg.cholesky(self.covariance)
        vectors = np.linalg.svd(root, full_matrices=False)[0][:, :rank]
        each = self.degrees(vectors.T @ weights)
        if each.min() <= 2:
            return float(min(each.mean(), 2.0))
        mean = float((each / (each - 2)).sum())
        return 2 * mean / (mean - rank)
