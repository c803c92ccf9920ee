import numpy as np
import pandas as pd
import pytest
from scipy.special import expit


def _grouped(seed=0, groups=30, size=8, slope=0.0, spread=0.7):
    """Rows of a true model with a response of each kind. Groups have from 1 to about twice `size` rows."""
    random = np.random.default_rng(seed)
    g = np.repeat(np.arange(groups), random.integers(1, 2 * size, groups))
    x, t = random.normal(size=len(g)), random.integers(1, 12, len(g))
    f = random.choice(["a", "b"], len(g))
    eta = (
        0.5 * x + 0.3 * (f == "b") + spread * random.normal(size=groups)[g] + slope * random.normal(size=groups)[g] * x
    )
    responses = {
        "y": eta + random.normal(size=len(g)),
        "hit": random.binomial(1, expit(eta)),
        "hits": random.binomial(t, expit(eta)),
        "count": random.poisson(t * np.exp(eta - 1)),
    }
    return pd.DataFrame({"g": g, "x": x, "f": f, "t": t, "eta": eta, **responses})


@pytest.fixture(scope="session")
def grouped():
    return _grouped
