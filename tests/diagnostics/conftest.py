import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import linkfit as lk
from linkfit.compiler import cost


@pytest.fixture(autouse=True)
def uncompiled():
    """What a check finds does not depend on the sweep, and few of these models are fitted often enough to repay one."""
    with cost.foreseeing(0):
        yield


def tweedie(rng, mu, dispersion):
    """Compound Poisson draws of power 1.5."""
    return rng.gamma(rng.poisson(2 * np.sqrt(mu) / dispersion), dispersion * np.sqrt(mu) / 2)


LOG = {"link": "log"}
TRUTHS = {
    "normal": (lambda rng, eta: eta + rng.normal(size=len(eta)), {}),
    "binary": (lambda rng, eta: rng.binomial(1, expit(3 * eta - 2)), {"family": "binomial"}),
    "poisson": (lambda rng, eta: rng.poisson(3 * np.exp(eta)), {"family": "poisson"}),
    "sparse": (lambda rng, eta: rng.poisson(np.exp(eta) / 8), {"family": "poisson"}),
    "sparse quasi": (lambda rng, eta: rng.poisson(np.exp(eta) / 8), {"family": "quasipoisson"}),
    "quasi": (lambda rng, eta: rng.negative_binomial(1.5 * np.exp(eta), 1 / 3), {"family": "quasipoisson"}),
    "negbin": (lambda rng, eta: rng.negative_binomial(1, 1 / (1 + 3 * np.exp(eta))), {"family": "negbin"}),
    "gamma": (lambda rng, eta: rng.gamma(2, np.exp(eta)), {"family": "gamma", **LOG}),
    "inverse gaussian": (lambda rng, eta: rng.wald(np.exp(eta), 4), {"family": "inverse_gaussian", **LOG}),
    "tweedie": (lambda rng, eta: tweedie(rng, np.exp(eta), 4), {"family": lk.Tweedie(1.5)}),
}


@pytest.fixture(params=TRUTHS)
def truth(request):
    return request.param


@pytest.fixture
def true_fit():
    """Draw from one of the models above, with a skewed predictor, and fit that model."""

    def fit(truth, rows, rng):
        draw, options = TRUTHS[truth]
        data = pd.DataFrame({"x": rng.lognormal(0, 0.6, rows), "z": rng.normal(size=rows)})
        return lk.glm("y ~ x + z", data.assign(y=draw(rng, 0.15 * data.x + 0.3 * data.z)), **options)

    return fit
