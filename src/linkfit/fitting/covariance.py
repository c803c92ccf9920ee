"""The covariance of the working coefficients, kept as a square root so that no variance cancels below zero."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from linkfit.arrays import Floats
from linkfit.linalg.gram import Gram, square
from linkfit.linalg.matrix import Matrix
from linkfit.linalg.parameters import ParameterIndex


@dataclass(frozen=True, slots=True)
class Covariance:
    """``root.T @ root + np.diag(extra)``."""

    root: Floats
    extra: Floats

    def scaled(self, dispersion: float) -> "Covariance":
        """The covariance times a dispersion."""
        return Covariance(self.root * dispersion**0.5, self.extra * dispersion)

    def variances(self, index: ParameterIndex) -> Floats:
        """The variance of each of the model's parameters."""
        return np.asarray(np.square(index.to_model(self.root)).sum(axis=0) + self.extra[index.positions])

    def matrix(self, index: ParameterIndex) -> Floats:
        """The covariance of the model's parameters."""
        root = index.to_model(self.root)
        return np.asarray(root.T @ root + np.diag(self.extra[index.positions]))

    def whiten(self, forms: Floats) -> Floats:
        """A row for each linear form of the working coefficients, whose inner products are their covariances."""
        own = np.flatnonzero(self.extra)
        return np.hstack([forms @ self.root.T, forms[:, own] * np.sqrt(self.extra[own])])

    def form(self, lead: int) -> Gram:
        """The entries that `Matrix.quadratic` needs."""
        return square(self.root, self.extra, lead)

    def of_rows(self, lead: int) -> Callable[[Matrix], Floats]:
        """The function that gives the variance of the linear predictor of each working row."""
        return partial(Matrix.quadratic, form=self.form(lead))
