from itertools import combinations_with_replacement

import numpy as np
import pytest


@pytest.fixture
def coded():
    """A sheet's coded settings."""
    return lambda sheet: sheet.filter(like="_coded").to_numpy()


@pytest.fixture
def quadratic(coded):
    """A sheet's second-order model matrix, made without the formula compiler."""

    def matrix(sheet):
        columns = [np.ones(len(sheet)), *coded(sheet).T]
        return np.column_stack([a * b for a, b in combinations_with_replacement(columns, 2)])

    return matrix


@pytest.fixture
def orthogonally_blocked(quadratic):
    """Whether each second-order column has the same mean in every block."""

    def check(sheet):
        x = quadratic(sheet)
        return all(np.allclose(x[sheet.Block == block].mean(axis=0), x.mean(axis=0)) for block in set(sheet.Block))

    return check
