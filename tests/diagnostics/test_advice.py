"""Advice is a result: true models draw next to none, and each step that is advised runs and mends its fault."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import linkfit as lk

pytestmark = pytest.mark.filterwarnings("ignore::linkfit.LinkfitWarning")
FACTORS = {"Time": (80, 90), "Temp": (170, 180)}


def rows(rng, count=400):
    data = pd.DataFrame({"x": rng.normal(size=count).round(1), "z": rng.normal(size=count)})
    return data.assign(g=rng.choice(list("abc"), count, p=[0.6, 0.3, 0.1]), arm=rng.integers(0, 2, count))


def cohort(rng, formula="y ~ arm + x + offset(log(t))", effect=lambda d: 0.3 * d.x, **options):
    d = rows(rng, 1000)
    time, end = rng.exponential(10 * np.exp(-0.4 * d.arm - effect(d))), rng.uniform(5, 10, len(d))
    return lk.glm(formula, d.assign(y=1 * (time < end), t=np.minimum(time, end)), "poisson", **options)


def risk_ratios(rng):
    d = rows(rng)
    return lk.glm("y ~ arm + x", d.assign(y=rng.binomial(1, 0.3 * 1.5**d.arm * 1.1**d.x)), "poisson")


def clustered(rng, family, sizes, effect=lambda x: x / 2):
    site = np.repeat(np.arange(len(sizes)), sizes)
    x = rng.normal(size=len(sizes))[site] + rng.normal(0, 0.3, len(site))
    eta = effect(x) + rng.normal(0, 0.5, len(sizes))[site]
    y = rng.poisson(np.exp(1 + eta)) if family == "poisson" else rng.normal(eta)
    return lk.glm("y ~ x", {"x": x, "y": y, "site": site}, family).robust(cluster="site")


def survey(rng):
    d = rows(rng)
    d = d.assign(y=rng.binomial(1, expit(d.x + d.arm)), w=rng.lognormal(6, 0.7, len(d)))
    return lk.glm("y ~ x + arm", d, "binomial", weights="w")


def table(rng, cases, association=0.0):
    a = rng.choice(3, cases, p=[0.5, 0.3, 0.2])
    b = np.where(rng.random(cases) < association, a, rng.integers(0, 4, cases))
    return lk.loglin("~ a + b + c", {"a": a, "b": b, "c": rng.integers(0, 2, cases)})


def assay(rng, curve=lambda dose: dose - 3, formula="cbind(y, 50 - y) ~ dose"):
    dose = np.arange(1.0, 7)
    return lk.glm(formula, {"dose": dose, "y": rng.binomial(50, expit(curve(dose)))}, "binomial")


def surface(rng, sheet, formula, bend):
    a, b = (sheet.Time - 85) / 5, (sheet.Temp - 175) / 5
    return lk.rsm(formula, sheet.assign(y=rng.normal(80 + a + b / 2 - bend * (a**2 + b**2), 0.2)))


def drawn(formula, draw, family="gaussian", count=400, **options):
    def fit(rng):
        d = rows(rng, count)
        return lk.glm(formula, d.assign(y=draw(rng, d)), family, **options)

    return fit


COMPOSITE = lk.doe.ccd(FACTORS, blocks=1, center=5, seed=1)
CUBE = lk.doe.factorial(FACTORS, center=5, seed=1)
TRUE_MODELS = {
    "cohort": cohort,
    "cohort as rates": lambda rng: cohort(rng, "y / t ~ arm + x", weights="t"),
    "risk ratios": lambda rng: risk_ratios(rng).robust("HC0"),
    "many clusters": lambda rng: clustered(rng, "gaussian", [6] * 60),
    "few unequal clusters": lambda rng: clustered(rng, "poisson", [5, 10, 20, 40, 80, 10, 20, 30]),
    "robust, of unequal variance": lambda rng: drawn("y ~ x", lambda rng, d: rng.normal(d.x, np.exp(d.x / 2)))(
        rng
    ).robust(),
    "survey": survey,
    "table": lambda rng: table(rng, 1000),
    "sparse table": lambda rng: table(rng, 60),
    "assay": assay,
    "surface": lambda rng: surface(rng, COMPOSITE, "y ~ SO(Time, Temp)", 1),
    "plane": lambda rng: surface(rng, CUBE, "y ~ FO(Time, Temp)", 0),
    "small trial": drawn("y ~ arm + x", lambda rng, d: rng.normal(d.arm + d.x), count=14),
    "factors": drawn("y ~ g + arm", lambda rng, d: rng.binomial(1, expit(d.arm - (d.g == "b"))), "binomial"),
    "spline": drawn("y ~ ns(x, df = 4) * arm", lambda rng, d: rng.normal(np.tanh(d.x / 2) * d.arm)),
    "firth": drawn("y ~ x + g", lambda rng, d: rng.binomial(1, expit(d.x - 2)), "binomial", 60, firth=True),
}


@pytest.mark.parametrize("kind", TRUE_MODELS)
def test_true_models_of_each_kind_of_study_are_left_alone(kind):
    rng = np.random.default_rng(0)
    # A surface's lack of fit is tested at 5%, so its rate needs more draws to be told from 7%.
    draws = 300 if kind in ("surface", "plane") else 60
    assert np.mean([bool(TRUE_MODELS[kind](rng).check()) for _ in range(draws)]) <= 0.07


def matched_pairs(rng):
    x = rng.normal(size=(60, 2))
    first = rng.binomial(1, expit(x[:, 0] - x[:, 1]))
    data = {"y": np.column_stack([first, 1 - first]).ravel(), "x": x.ravel(), "pair": np.arange(120) // 2}
    return lk.glm("y ~ x + factor(pair)", data, "binomial")


def twins(rng):
    d = rows(rng)
    return lk.lm("y ~ x + twin", d.assign(twin=d.x + d.z / 20, y=rng.normal(d.x)))


def bump(d, size):
    return size * (d.index == 7)


FAULTS = {
    "curve": ("curvature", drawn("y ~ x + z", lambda rng, d: rng.normal(d.x + 0.4 * d.x**2))),
    "curve in an interaction": ("curvature", drawn("y ~ x * g", lambda rng, d: rng.normal(d.x**2))),
    "curve of risk": ("curvature", drawn("y ~ x", lambda rng, d: rng.binomial(1, expit(d.x + d.x**2 - 1)), "binomial")),
    "curve of counts": ("curvature", drawn("y ~ x", lambda rng, d: rng.poisson(np.exp(2 - d.x**2 / 4)), "poisson")),
    "curve in a cohort": ("curvature", lambda rng: cohort(rng, effect=lambda d: d.x**2 / 2)),
    "curve in clusters": ("curvature", lambda rng: clustered(rng, "gaussian", [6] * 100, np.square)),
    "curve in an assay": ("curvature", lambda rng: assay(rng, lambda dose: 2 - (dose - 3.5) ** 2 / 1.5)),
    "curve on a surface": ("curvature", lambda rng: surface(rng, COMPOSITE, "y ~ FO(Time, Temp)", np.sqrt(2))),
    "scale": ("curvature", drawn("y ~ x + z", lambda rng, d: np.exp(rng.normal(d.x / 2 + d.z / 2, 0.2)))),
    "waves": ("lack of fit", drawn("y ~ x", lambda rng, d: rng.normal(np.sin(4 * d.x)))),
    "interaction": ("missing term", drawn("y ~ g + arm", lambda rng, d: rng.normal(2 * d.arm * (d.g == "b")))),
    "interaction of counts": (
        "missing term",
        drawn("y ~ z + arm", lambda rng, d: rng.poisson(np.exp(2 + d.z * (d.arm - 0.5))), "poisson"),
    ),
    "association": ("missing term", lambda rng: table(rng, 1000, 0.3)),
    "unequal variance": ("unequal variance", drawn("y ~ x", lambda rng, d: rng.normal(d.x, np.exp(d.x / 2)))),
    "overdispersion": ("dispersion", drawn("y ~ x", lambda rng, d: rng.negative_binomial(2, 0.4, len(d)), "poisson")),
    "underdispersion": ("dispersion", drawn("y ~ x", lambda rng, d: rng.binomial(8, 0.7, len(d)), "poisson")),
    "litters": (
        "dispersion",
        drawn("cbind(y, 12 - y) ~ z", lambda rng, d: rng.binomial(12, rng.beta(2, 2, len(d))), "binomial"),
    ),
    "zeros": ("excess zeros", drawn("y ~ z", lambda rng, d: rng.poisson(6, len(d)) * (d.index % 7 > 0), "negbin")),
    "outlier": ("outliers", drawn("y ~ x", lambda rng, d: rng.normal(d.x) + bump(d, 8))),
    "outlying count": ("outliers", drawn("y ~ z", lambda rng, d: rng.poisson(3, len(d)) + bump(d, 25), "poisson")),
    "outlying quasi": ("outliers", drawn("y ~ z", lambda rng, d: rng.poisson(3, len(d)) + bump(d, 30), "quasipoisson")),
    "outlying amount": ("outliers", drawn("y ~ z", lambda rng, d: rng.gamma(5, 1, len(d)) + bump(d, 40), "gamma")),
    "least squares of events": ("response", drawn("y ~ x", lambda rng, d: rng.binomial(1, expit(d.x)))),
    "counts of events": ("response", risk_ratios),
    "matched pairs": ("small sets", matched_pairs),
    "separation": ("separation", drawn("y ~ x + g", lambda rng, d: (d.g != "c") * d.arm, "binomial")),
    "collinearity": ("collinearity", twins),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_the_advised_step_runs_as_written_and_clears_the_finding(fault):
    kind, make = FAULTS[fault]
    for rng in np.random.default_rng(0).spawn(3):
        fit = make(rng)
        (finding,) = fit.check()
        assert finding.kind == kind
        assert not eval(finding.step, {"fit": fit, "lk": lk}).check()


def test_each_step_includes_those_before_it():
    def draw(rng, d):
        return rng.negative_binomial(2, 2 / (2 + np.exp(2 - d.x**2 / 3)))

    fit = drawn("y ~ x", draw, "poisson")(np.random.default_rng(0))
    assert [finding.kind for finding in fit.check()] == ["curvature", "dispersion"]
    assert not eval(fit.check()[-1].step, {"fit": fit}).check()


def test_curvature_at_the_centre_asks_for_axial_runs():
    rng = np.random.default_rng(0)
    fit = surface(rng, CUBE, "y ~ FO(Time, Temp) + TWI(Time, Temp)", 2)
    (finding,) = fit.check()
    assert "axial runs" in finding.message
    runs = eval(finding.step, {"fit": fit, "lk": lk, "data": CUBE})
    assert not surface(rng, runs, "y ~ SO(Time, Temp)", 2).check()
