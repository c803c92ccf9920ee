import numpy as np
import pytest

import linkfit as lk


@pytest.fixture
def sheet():
    """A blocked composite design, with a noisy hill that peaks at A = 86, B = 2.3, and a noisy saddle."""
    runs = lk.doe.ccd({"A": (80, 90), "B": (1, 3)}, center=3, step=0, seed=1)
    a, b, noise = (runs.A - 86) / 5, runs.B - 2.3, np.random.default_rng(0).normal(0, 0.3, (2, len(runs)))
    hill = 80 - 2 * a**2 - b**2 + a * b / 2
    return runs.assign(hill=hill, y=hill + (runs.Block == "B2") + noise[0], saddle=a**2 - b**2 + noise[1])
