import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import linkfit as lk


@pytest.fixture(scope="session")
def students():
    return lk.datasets.load("bioChemists")


@pytest.fixture(scope="session")
def inflated(students):
    return lk.glm("art ~ fem + kid5 + ment", students, "negbin", zero="~ ment")


@pytest.fixture(scope="session")
def simulated():
    """Makes rows with a response for each kind of model. The slope of x is 0.4 in the mean, and 1 in a zero part."""

    def make(seed, rows, shares=(0.5, 0.3, 0.2)):
        random = np.random.default_rng(seed)
        x, g = random.normal(size=rows), np.sort(random.choice(list("abc"), rows, p=shares))
        eta = 0.4 * x + 0.3 * (g == "b")
        some = random.random(rows) > expit(x - 0.7)
        share = random.beta(8 * expit(eta), 8 * expit(-eta))
        trials = random.integers(2, 20, rows)
        columns = {
            "x": x,
            "g": g,
            "noise": random.normal(size=rows),
            "count": random.poisson(4 * np.exp(eta)),
            "visits": some * random.poisson(4 * np.exp(eta)),
            "days": some * random.poisson(6 * np.exp(eta) * random.gamma(3, 1 / 3, rows)),
            "cost": some * np.exp(eta) * random.gamma(3, 1 / 3, rows),
            "size": eta + np.exp(0.3 * x) * random.normal(size=rows),
            "share": share,
            "trials": trials,
            "wins": random.binomial(trials, share),
        }
        return pd.DataFrame(columns)

    return make


MODELS = {
    "inflated poisson": ("visits ~ x + g", "poisson", {"zero": "~ x"}),
    "inflated negbin": ("days ~ x + g", "negbin", {"zero": "~ x"}),
    "hurdle poisson": ("visits ~ x + g", "poisson", {"hurdle": "~ x + g"}),
    "hurdle negbin": ("days ~ x + g", "negbin", {"hurdle": "~ x + g"}),
    "hurdle gamma": ("cost ~ x + g", "gamma", {"hurdle": "~ x", "link": "log"}),
    "variance": ("size ~ x + g", "gaussian", {"dispersion": "~ x"}),
    "beta": ("share ~ x + g", "beta", {}),
    "betabinomial": ("cbind(wins, trials - wins) ~ x + g", "betabinomial", {}),
}


@pytest.fixture(params=MODELS)
def true_model(request):
    """Fits the model that suits one of the simulated responses."""
    formula, family, arguments = MODELS[request.param]
    return lambda data: lk.glm(formula, data, family, **arguments)
