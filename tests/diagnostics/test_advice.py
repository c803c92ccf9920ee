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


def panel(rng, family, draw):
    """Units seen each year, with an exposure that mostly differs between them."""
    unit, year = np.divmod(np.arange(120), 6)
    x = rng.normal(size=20)[unit] + rng.normal(0, 0.1, 120)
    data = {"unit": unit, "year": year, "x": x, "y": draw(x / 3 + rng.normal(0, 0.4, 20)[unit])}
    return lk.glm("y ~ x + factor(unit) + factor(year)", data, family)


def tallied(rng, role):
    cells = pd.DataFrame([(a, b, y) for a in "ABCD" for b in "uv" for y in (0, 1)], columns=["a", "b", "y"])
    events = rng.binomial(200, 0.35, 8)
    return lk.glm("y ~ a + b", cells.assign(n=np.c_[200 - events, events].ravel()), "binomial", **{role: "n"})


def cells(rng, association=0.0, offset=False):
    """A three-way table with a row for each cell, in which b goes with both a and c."""
    a, b, c = np.indices((2, 5, 3)).reshape(3, -1)
    data = pd.DataFrame({"a": a, "b": b, "c": c}).astype(str).assign(t=rng.uniform(1, 2, 30) if offset else 1)
    data["n"] = rng.poisson(data.t * np.exp(4 + association * (b - 2) * (a + 0.7 * c - 1.2)))
    return lk.glm("n ~ a + b + c + offset(log(t))" if offset else "n ~ a + b + c", data, "poisson")


def rates(rng):
    age, smoke, years = np.tile(np.arange(8.0), 2), np.repeat([0, 1], 8), rng.uniform(2e3, 2e4, 16)
    y = rng.poisson(years * np.exp(-7 + age - 0.06 * age**2 + 0.4 * smoke))
    return lk.glm("y ~ smoke + age + offset(log(t))", {"y": y, "age": age, "smoke": smoke, "t": years}, "poisson")


def evenly(curve):
    def fit(rng):
        x = rng.uniform(-2, 2, 300)
        return lk.lm("y ~ x", {"x": x, "y": rng.normal(curve(x), 0.5)})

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
    "robust, of long tails": lambda rng: drawn("y ~ x", lambda rng, d: d.x + rng.standard_t(5, len(d)))(rng).robust(),
    "robust counts": lambda rng: drawn(
        "y ~ x + g", lambda rng, d: rng.negative_binomial(1, expit(-1 - d.x / 2)), "poisson"
    )(rng).robust(),
    "survey": survey,
    "table": lambda rng: table(rng, 1000),
    "sparse table": lambda rng: table(rng, 60),
    "table of counts": cells,
    "tallied outcomes": lambda rng: tallied(rng, "weights"),
    "fixed effects": lambda rng: panel(rng, "gaussian", rng.normal).robust(cluster="unit"),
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
    draws = 300 if kind in ("surface", "plane") else 45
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
    "curve of rates": ("curvature", rates),
    "curve beside an offset": ("curvature", drawn("y ~ x + offset(z)", lambda rng, d: rng.normal(9 + d.z + d.x**2))),
    "S-shaped curve": ("curvature", evenly(lambda x: x**3 - 2 * x)),
    "W-shaped curve": ("curvature", evenly(lambda x: x**4 / 2 - 1.7 * x**2)),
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
    "outlier under robust errors": (
        "outliers",
        lambda rng: drawn("y ~ x + arm", lambda rng, d: rng.normal(d.x) + bump(d, 50))(rng).robust(),
    ),
    "overdispersed panel": (
        "dispersion",
        lambda rng: panel(rng, "poisson", lambda eta: rng.negative_binomial(20, 20 / (20 + np.exp(5 + eta)))),
    ),
    "outlying count": ("outliers", drawn("y ~ z", lambda rng, d: rng.poisson(3, len(d)) + bump(d, 25), "poisson")),
    "outlying quasi": ("outliers", drawn("y ~ z", lambda rng, d: rng.poisson(3, len(d)) + bump(d, 30), "quasipoisson")),
    "outlying amount": ("outliers", drawn("y ~ z", lambda rng, d: rng.gamma(5, 1, len(d)) + bump(d, 40), "gamma")),
    "least squares of events": ("response", drawn("y ~ x", lambda rng, d: rng.binomial(1, expit(d.x)))),
    "weighted least squares of events": (
        "response",
        drawn("y ~ z", lambda rng, d: rng.binomial(1, 0.5 + d.z / 10), weights="1 + 50 * arm"),
    ),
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


def follow(fit):
    return eval([finding.step for finding in fit.check() if finding.step][-1], {"fit": fit})


def test_steps_that_leave_out_rows_and_terms_chain_too():
    # A draw in which row 3 pulls hard, but is not quite an outlier.
    rng = np.random.default_rng(3)
    d = rows(rng)
    d = d.assign(twin=d.z + rng.normal(0, 0.03, len(d)), y=rng.poisson(100, len(d)))
    d.loc[7, "y"] = 160
    d.loc[3, ["x", "y"]] = 20, 155
    fit = lk.glm("y ~ x + z + twin", d, "poisson")
    assert [finding.kind for finding in fit.check()] == ["outliers", "influence", "collinearity"]
    assert set(d.index) - set(follow(fit).fitted.index) == {3, 7}
    assert not follow(fit).check()


@pytest.mark.parametrize("offset", [False, True])
def test_two_missing_terms_are_not_taken_for_dispersion(offset):
    fit = cells(np.random.default_rng(0), 0.4, offset)
    assert [finding.kind for finding in fit.check()] == ["missing term"] * 2
    assert {"a:b", "b:c"} == {finding.message.split()[2].rstrip(",") for finding in fit.check()}
    assert not follow(fit).check()


def test_a_two_way_table_is_told_of_its_association():
    counts = lk.datasets.load("HairEyeColor").groupby(["Hair", "Eye"], as_index=False).Freq.sum()
    assert lk.glm("Freq ~ Hair + Eye", counts, "poisson").check()[0].step == 'fit.update(". ~ . + Hair:Eye")'


def test_an_association_of_higher_order_is_reached():
    a, b, c = np.indices((2, 2, 2)).reshape(3, -1)
    fit = lk.loglin("n ~ a * c + b * c", {"a": a, "b": b, "c": c, "n": np.where((a + b + c) % 2, 80, 20)})
    assert not follow(fit).check()


def test_another_scale_must_fit_better():
    # One response near zero makes the residuals of the log too wild to show any bend.
    rng = np.random.default_rng(0)
    x, z = rng.uniform(-1, 1, (2, 200))
    y = rng.normal(1 + x**2 + z**2, 0.2)
    y[y.argmin()] = 1e-200
    assert "log(.)" not in lk.lm("y ~ x + z", {"x": x, "z": z, "y": y}).check()[0].step


def test_no_step_brings_aliasing_or_separation():
    d = rows(rng := np.random.default_rng(0), 900).query("g != 'c' or arm == 0")
    d = d.assign(y=rng.binomial(1, expit(3 * (d.arm - 0.5) * np.where(d.g == "b", 1, -1))))
    (finding,) = lk.glm("y ~ g + arm", d, "binomial").check()
    assert "g:arm" in finding.message
    assert finding.step is None
    days = lk.glm("Days ~ Eth + Sex + Age + Lrn", lk.datasets.load("quine"), "poisson")
    assert np.isfinite(follow(days).coef).all()


def test_a_curve_does_not_trace_the_rows():
    x = np.arange(19.0)
    assert follow(lk.lm("y ~ x", {"x": x, "y": np.exp(np.sqrt(4 * x))})).df_residual >= 9


def test_whole_weights_of_single_outcomes_are_checked_as_frequencies():
    for seed in range(5):
        assert repr(tallied(np.random.default_rng(seed), "weights").check()) == repr(
            tallied(np.random.default_rng(seed), "freq").check()
        )


def test_an_exposure_is_not_dropped_for_its_fixed_effects():
    rng = np.random.default_rng(0)
    result = panel(rng, "gaussian", rng.normal).check()
    assert not result
    assert "x (VIF" in result.remarks["collinearity"]


def test_a_slope_for_each_unit_is_a_remark():
    rng = np.random.default_rng(0)
    unit, x = np.arange(400) // 20, rng.normal(size=400)
    y = rng.poisson(np.exp(3 + rng.normal(0, 0.2, 20)[unit] * x))
    result = lk.glm("y ~ x + factor(unit)", {"unit": unit, "x": x, "y": y}, "poisson").check()
    assert "clustered by unit" in result.remarks["missing term"]
    assert result[0].kind == "dispersion"


def test_curvature_at_the_centre_asks_for_axial_runs():
    rng = np.random.default_rng(0)
    fit = surface(rng, CUBE, "y ~ FO(Time, Temp) + TWI(Time, Temp)", 2)
    (finding,) = fit.check()
    assert "axial runs" in finding.message
    runs = eval(finding.step, {"fit": fit, "lk": lk, "data": CUBE})
    assert not surface(rng, runs, "y ~ SO(Time, Temp)", 2).check()


def test_a_curve_is_preferred_to_a_link_with_a_boundary():
    rng = np.random.default_rng(0)
    x, z = rng.uniform(0, 4, (2, 1500))
    fit = lk.glm("y ~ x + z", {"x": x, "z": z, "y": rng.poisson(0.5 + 3 * x + 3 * z)}, "poisson")
    assert fit.check()[0].kind == "curvature"
    assert "link=" not in repr(fit.check())


def test_excess_zeros_are_sought_beside_a_lack_of_fit_that_they_cause():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(1000, 12))).add_prefix("x")
    eta = data.sum(axis=1) / 4
    y = rng.negative_binomial(5, 5 / (5 + np.exp(2 + eta / 2))) * (rng.random(1000) < expit(1 + 3 * eta))
    assert "excess zeros" in [finding.kind for finding in lk.glm("y ~ .", data.assign(y=y), "negbin").check()]


def test_zeros_in_the_wrong_rows_are_not_said_to_be_too_many_in_all():
    rng = np.random.default_rng(0)
    g = np.tile([0, 1], 500)
    y = rng.negative_binomial(2, 2 / (2 + np.where(g, 4, 2))) * (rng.random(1000) < np.where(g, 0.5, 1))
    (found,) = (each for each in lk.glm("y ~ g", {"y": y, "g": g}, "negbin").check() if each.kind == "excess zeros")
    assert f"some rows have too many, though in all there are {(y == 0).sum()} where" in found.message
