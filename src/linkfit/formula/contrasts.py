"""The ways to code a factor of k levels in k - 1 columns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh_tridiagonal

from linkfit.arrays import Floats


@dataclass(frozen=True)
class Contrast:
    """A coding: its matrix, with a row for each column and a column for each level, and its columns' names."""

    matrix: Callable[[int], Floats]
    names: Callable[[Sequence[str]], Sequence[str]]


def _sum(k: int) -> Floats:
    return np.hstack([np.eye(k - 1), -np.ones((k - 1, 1))])


def _helmert(k: int) -> Floats:
    return np.eye(k - 1, k, 1) * np.arange(1, k)[:, None] - np.tri(k - 1, k)


def _polynomial(k: int) -> Floats:
    """Orthonormal polynomials on k equal steps, as eigenvectors of their recurrence, which is stable at any k."""
    j = np.arange(1.0, k)
    vectors = eigh_tridiagonal(np.zeros(k), j * np.sqrt((k * k - j * j) / (4 * (4 * j * j - 1))))[1]
    return np.asarray((vectors * np.sign(vectors[0]))[1:])


def _polynomial_names(levels: Sequence[str]) -> list[str]:
    return [".L", ".Q", ".C", *(f"^{power}" for power in range(4, len(levels)))][: len(levels) - 1]


CONTRASTS = {
    "treatment": Contrast(lambda k: np.eye(k)[1:], lambda levels: levels[1:]),
    "sum": Contrast(_sum, lambda levels: [f"S.{level}" for level in levels[:-1]]),
    "helmert": Contrast(_helmert, lambda levels: [f"H.{level}" for level in levels[1:]]),
    "poly": Contrast(_polynomial, _polynomial_names),
}
