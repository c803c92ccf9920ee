import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def simulate():
    """Rows with ties, rare levels and a linear predictor `eta` of a given strength."""

    def rows(seed, n, strength=0.4):
        random = np.random.default_rng(seed)
        frame = pd.DataFrame(
            {
                "a": random.integers(-2, 3, n) * 1.0,
                "b": random.normal(size=n).round(1),
                "g": np.resize(list("qrqpsqrqrq"), n),
                "h": random.permutation(np.resize(list("uv"), n)),
            }
        )
        eta = strength * (frame.a + frame.g.map({"p": -2, "q": 0, "r": 1, "s": 2}))
        return frame.assign(
            eta=eta,
            binary=1.0 * (random.random(n) < 1 / (1 + np.exp(-eta))),
            count=random.poisson(np.exp(np.minimum(eta, 4))),
            amount=np.exp(eta / 2) * random.gamma(5, 0.2, n),
        )

    return rows
