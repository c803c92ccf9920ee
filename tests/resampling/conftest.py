import numpy as np
import pandas as pd
import pytest

import linkfit as lk

MODELS = {
    "linear": lambda data, **more: lk.lm("amount ~ x + year + g", data, **more),
    "logit": lambda data, **more: lk.glm("hit ~ x + g", data, "binomial", **more),
    "trials": lambda data, **more: lk.glm("cbind(few, 9 - few) ~ x + g", data, "binomial", link="probit", **more),
    "rate": lambda data, **more: lk.glm("count ~ x + g + offset(log(times))", data, "poisson", **more),
    "gamma": lambda data, **more: lk.glm("amount ~ x + g", data, "gamma", link="log", **more),
    "negbin": lambda data, **more: lk.glm("count ~ x + g", data, "negbin", **more),
    "firth": lambda data, **more: lk.glm("hit ~ x + g", data, "binomial", firth=True, **more),
    "multinomial": lambda data, **more: lk.multinom("grade ~ x + g", data, **more),
    "ordinal": lambda data, **more: lk.ordinal("grade ~ x + g", data, **more),
    "ridge": lambda data, **more: lk.ridge("amount ~ x + year + g", data, lambdas=[5.0], **more),
}


@pytest.fixture(params=MODELS)
def fitter(request):
    return MODELS[request.param]


@pytest.fixture(scope="session")
def data():
    random, rows = np.random.default_rng(8), 240
    x, g = random.normal(size=rows), random.choice(list("abc"), rows)
    eta = 0.5 * x + 0.4 * (g == "b")
    columns = {
        "x": x,
        "g": g,
        "year": random.integers(2000, 2020, rows),
        "site": np.arange(rows) // 6,
        "times": random.integers(1, 4, rows),
        "amount": np.exp(eta) * random.gamma(6, 1 / 6, rows),
        "hit": 1 * (eta + random.logistic(size=rows) > 0),
        "few": random.binomial(9, 1 / (1 + np.exp(-eta))),
        "count": random.poisson(3 * np.exp(eta) * random.gamma(2, 0.5, rows)),
        "grade": np.digitize(eta + random.logistic(size=rows), [-1, 0.5]),
    }
    return pd.DataFrame(columns, index=np.arange(rows)[::-1] * 2)
