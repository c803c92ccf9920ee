import pytest

import linkfit as lk


@pytest.fixture
def births():
    return lk.datasets.load("birthwt")


@pytest.fixture
def flat():
    """Text on one line, with single spaces."""
    return lambda result: " ".join(str(result).split())
