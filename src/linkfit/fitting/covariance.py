"""The covariance of the working coefficients, kept as a square root so that no variance cancels below zero."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from linkfit.arrays import Floats
from linkfit.linalg.basis import Basis
from linkfit.linalg.gram import Gram, square
from linkfit.linalg.matrix import Matrix


@dataclass(frozen=True, slots=True)
class Covariance:
    """``root.T @ root + np.diag(extra)``, where each row of `root`, and `extra`, has the coefficients' shape."""

    root: Floats
    extra: Floats

    def scaled(self, dispersion: float) -> "Covariance":
        """The covariance times a dispersion."""
        return Covariance(self.root * dispersion**0.5, self.extra * dispersion)

    def variances(self, basis: Basis) -> Floats:
        """The variance of each of the model's coefficients."""
        return np.asarray(np.square(basis.to_model(self.root)).sum(axis=0) + self.extra[..., basis.positions])

    def matrix(self, basis: Basis) -> Floats:
        """The covariance of the model's coefficients."""
        extra = self.extra[..., basis.positions].ravel()
        root = basis.to_model(self.root).reshape(len(self.root), len(extra))
        return np.asarray(root.T @ root + np.diag(extra))

    def whiten(self, forms: Floats) -> Floats:
        """A row for each linear form of the working coefficients, whose inner products are their covariances."""
        flat, extra = forms.reshape(len(forms), self.extra.size), self.extra.ravel()
        own = np.flatnonzero(extra)
        return np.hstack([flat @ self.root.reshape(len(self.root), len(extra)).T, flat[:, own] * np.sqrt(extra[own])])

    def form(self, lead: int) -> Gram:
        """The entries that `Matrix.quadratic` needs."""
        return square(self.root, self.extra, lead)

    def of_rows(self, lead: int) -> Callable[[Matrix], Floats]:
        """The function that gives the variance of the linear predictor of each working row."""
        return partial(Matrix.quadratic, form=self.form(lead))
