"""One contract for every likelihood. To hold a new one to it, add a case."""

import inspect
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import linkfit as lk
from linkfit.fitting.predict import predict
from linkfit.likelihoods.registry import LIKELIHOODS
from linkfit.likelihoods.sweep import evaluate

pytestmark = pytest.mark.filterwarnings("ignore::linkfit.LinkfitWarning")

TERMS = "x + year + g"
CASES = {
    "gaussian": lambda data, **more: lk.lm(f"amount ~ {TERMS}", data, **more),
    "logit": lambda data, **more: lk.glm(f"hit ~ {TERMS}", data, "binomial", **more),
    "probit": lambda data, **more: lk.glm(f"hit ~ {TERMS}", data, "binomial", link="probit", **more),
    "poisson": lambda data, **more: lk.glm(f"count ~ {TERMS} + offset(z)", data, "poisson", **more),
    "gamma": lambda data, **more: lk.glm(f"amount ~ {TERMS}", data, "gamma", link="log", **more),
    "negbin": lambda data, **more: lk.glm(f"count ~ {TERMS}", data, "negbin", **more),
    "tweedie": lambda data, **more: lk.glm(f"count ~ {TERMS}", data, "tweedie", **more),
    "inflated poisson": lambda data, **more: lk.glm(
        f"visits ~ {TERMS} + offset(z)", data, "poisson", zero="~ x", **more
    ),
    "inflated negbin": lambda data, **more: lk.glm(f"visits ~ {TERMS}", data, "negbin", zero="~ x", **more),
    "hurdle negbin": lambda data, **more: lk.glm(
        f"visits ~ {TERMS}", data, "negbin", hurdle="~ g + year", dispersion="~ x", **more
    ),
    "hurdle gamma": lambda data, **more: lk.glm(f"cost ~ {TERMS}", data, "gamma", link="log", hurdle="~ x", **more),
    "gaussian variance": lambda data, **more: lk.glm(f"amount ~ {TERMS}", data, dispersion="~ x + g", **more),
    "beta": lambda data, **more: lk.glm(f"share ~ {TERMS}", data, "beta", link="probit", **more),
    "betabinomial": lambda data, **more: lk.glm(f"wins ~ {TERMS}", data, "betabinomial", weights="games", **more),
    "multinomial": lambda data, **more: lk.multinom(f"grade ~ {TERMS}", data, **more),
    "ordinal logit": lambda data, **more: lk.ordinal(f"grade ~ {TERMS} + offset(z)", data, **more),
    "ordinal probit": lambda data, **more: lk.ordinal(f"grade ~ {TERMS}", data, "probit", **more),
    "ordinal cloglog": lambda data, **more: lk.ordinal(f"grade ~ {TERMS}", data, "cloglog", **more),
}


@pytest.fixture(scope="module")
def data():
    """Rows with a column that the solver centres, and a response of every kind."""
    random, rows = np.random.default_rng(5), 150
    x, g = random.normal(size=rows), random.choice(list("abc"), rows)
    eta = 0.5 * x + 0.4 * (g == "b")
    columns = {
        "x": x,
        "g": g,
        "year": random.integers(2000, 2020, rows),
        "z": random.normal(0, 0.2, rows),
        "times": random.integers(1, 4, rows),
        "amount": np.exp(eta) * random.gamma(6, 1 / 6, rows),
        "hit": 1 * (eta + random.logistic(size=rows) > 0),
        "count": random.poisson(3 * np.exp(eta) * random.gamma(2, 0.5, rows)),
        "grade": np.digitize(eta + random.logistic(size=rows), [-1, 0, 1]),
    }
    some = random.random(rows) > 0.3
    columns["visits"] = some * random.poisson(8 * np.exp(eta) * random.gamma(3, 1 / 3, rows))
    columns["cost"] = some * columns["amount"]
    columns["share"] = random.beta(3 * np.exp(eta), 3)
    columns["games"] = np.full(rows, 12)
    columns["wins"] = random.binomial(12, columns["share"]) / 12
    return pd.DataFrame(columns)


@pytest.fixture(params=CASES)
def fitter(request):
    return CASES[request.param]


@pytest.fixture
def fit(fitter, data):
    return fitter(data)


def differences(function, at, step=1e-5):
    """The derivative of a function in each coordinate, along the last axis."""
    return np.stack([(function(at + move) - function(at - move)) / (2 * step) for move in step * np.eye(len(at))], -1)


def assert_same(one, other, tolerance=1e-6):
    assert_allclose(one.tidy(), other.tidy(), rtol=tolerance, atol=1e-8)
    assert_allclose(one.glance(), other.glance(), rtol=tolerance)


def test_every_likelihood_has_a_case(data):
    assert {type(fitter(data)._estimate.likelihood) for fitter in CASES.values()} == set(LIKELIHOODS.values())


def test_derivatives_agree_with_differences(fitter, data):
    estimate = fitter(data, freq="times")._estimate
    coef = estimate.solution.coef + np.random.default_rng(0).normal(0, 0.003, estimate.index.size)

    def at(coef, likelihood=estimate.likelihood):
        return evaluate(estimate.rows, likelihood, estimate.index, coef, True)

    assert_allclose(at(coef).score, -differences(lambda moved: at(moved).value, coef) / 2, rtol=1e-5, atol=1e-6)
    observed = at(coef, estimate.likelihood.with_observed_curvature()).gram.to_array()
    assert_allclose(observed, -differences(lambda moved: at(moved).score, coef), rtol=1e-5, atol=1e-5)


def test_curvature_roots_square_to_the_curvature(fitter, data):
    estimate = fitter(data, freq="times")._estimate
    index, coef = estimate.index, estimate.solution.coef

    def squared(block):
        roots = estimate.likelihood.curvature_roots(block, index.predictors(block, coef))
        forms = np.concatenate([index.row_forms(block.x, amounts) for amounts in roots])
        return forms.T @ forms

    gram = evaluate(estimate.rows, estimate.likelihood, index, coef, True).gram
    if estimate.likelihood.distributional:
        # They are of the positive part of each row's.
        assert np.linalg.eigvalsh(estimate.rows.sum(squared) - gram.to_array()).min() > -1e-8
    else:
        assert_allclose(estimate.rows.sum(squared), gram.to_array(), rtol=1e-9, atol=1e-9)


def test_the_gradient_of_a_prediction_agrees_with_differences(fit):
    estimate = fit._estimate
    table = estimate.data.sample.table

    def mean(coef):
        return predict(replace(estimate, solution=replace(estimate.solution, coef=coef)), table).mean

    gradient = predict(estimate, table, gradient=True).gradient
    assert_allclose(gradient.swapaxes(-1, -2), differences(mean, estimate.solution.coef), rtol=1e-6, atol=1e-7)


def test_frequencies_are_repeated_rows(fitter, data):
    counted, repeated = fitter(data, freq="times"), fitter(data.loc[data.index.repeat(data.times)])
    assert_same(counted, repeated)
    assert_allclose(counted.robust("HC1").se, repeated.robust("HC1").se, rtol=1e-6)


def test_a_refit_with_counts_is_the_fit_of_repeated_rows(fitter, fit, data):
    counts = data.times - 1
    again = fit._estimate.refit(counts=lambda block: 1.0 * counts[block.labels].to_numpy(), hold_shape=False)
    repeated = fitter(data.loc[data.index.repeat(counts)])._estimate
    assert_allclose(again.solution.estimates, repeated.solution.estimates, rtol=1e-6)
    assert_allclose(again.std_errors, repeated.std_errors, rtol=1e-6)
    assert again.loglik == pytest.approx(repeated.loglik)


def test_a_refit_with_another_response_is_the_fit_of_that(fitter, fit, data):
    name = fit._estimate.design.response.name
    other = data[name].sample(frac=1, random_state=0).set_axis(data.index)
    again = fit._estimate.refit(y=lambda block: 1.0 * other[block.labels].to_numpy(), hold_shape=False)
    fresh = fitter(data.assign(**{name: other}))._estimate
    assert_allclose(again.solution.estimates, fresh.solution.estimates, rtol=1e-5, atol=1e-7)


def test_streamed_rows_give_the_fit_in_memory(fitter, fit, data, tmp_path):
    for at in range(3):
        data[50 * at : 50 * at + 50].to_parquet(tmp_path / f"{at}.parquet", index=False)
    with lk.options(memory="1KB"):
        streamed = fitter(tmp_path / "*.parquet")
        assert not streamed._estimate.data.sample.in_memory
        assert_same(streamed, fit)
        assert_allclose(streamed.confint(), fit.confint(), rtol=1e-5)


def test_codes_in_small_blocks_give_the_dense_fit(fitter, fit, data, storage):
    with storage():
        coded = fitter(data)
        assert_same(coded, fit)
        assert_allclose(coded.robust("HC0").se, fit.robust("HC0").se, rtol=1e-6)
        assert_allclose(coded.robust(cluster="year").se, fit.robust(cluster="year").se, rtol=1e-6)
        assert_allclose(coded.predict(data, interval="confidence"), fit.predict(data, interval="confidence"), rtol=1e-6)


def test_the_origin_of_a_column_changes_no_prediction(fitter, fit, data):
    moved = data.assign(year=data.year - 2010)
    assert_allclose(fitter(moved).predict(moved, interval="confidence"), fit.predict(data, interval="confidence"), 1e-6)


@pytest.mark.parametrize("robust", [None, "HC1", "CR2"])
def test_a_saved_fit_is_whole(fit, data, tmp_path, robust):
    fit = fit.robust(robust, cluster="year") if robust else fit
    fit.save(tmp_path / "fit.json")
    loaded = lk.load(tmp_path / "fit.json")
    assert loaded._estimate.training is None
    assert str(loaded) == str(fit)
    assert_allclose(loaded.vcov, fit.vcov, rtol=1e-12)
    expected = fit.predict(data, interval="confidence")
    if robust == "CR2":
        # A row's degrees of freedom need the clusters' own rows.
        expected.loc[:, expected.columns.str.match("lower|upper")] = np.nan
    assert_allclose(loaded.predict(data, interval="confidence"), expected, rtol=1e-12)
    assert_same(lk.load(tmp_path / "fit.json", data), fit)


def members(fit, folder):
    """Every public member, as a call. A method that needs arguments and has none here fails the test."""
    arguments = {
        "actual_expected": ("g",),
        "add1": ("~ . + z",),
        "bootstrap": (None, 20),
        "contrast": ("g",),
        "part": ("mean",),
        "report": (folder / "report.html",),
        "save": (folder / "again.json",),
        "subgroups": ("x", "g"),
        "wald_test": ("g",),
    }
    options = {"to_sql": {"outcome": fit.outcomes[0]}} if hasattr(fit, "outcomes") else {}
    for name, member in inspect.getmembers(type(fit)):
        if name.startswith("_"):
            continue
        if isinstance(member, property):
            yield name, lambda name=name: getattr(fit, name)
        else:
            yield name, lambda name=name: getattr(fit, name)(*arguments.get(name, ()), **options.get(name, {}))


def refusals(fit, folder):
    found = {}
    for name, call in members(fit, folder):
        try:
            call()
        except lk.LinkfitError as error:
            found[name] = str(error)
    return found


OF_SOME_FAMILIES = {"dose", "goodness_of_fit", "hosmer_lemeshow", "dispersion_test", "lack_of_fit", "trace"}
OF_SOME_FAMILIES |= {"rating_table", "subgroups"}


@pytest.mark.usefixtures("undrawn")
def test_every_member_answers(fit, tmp_path):
    assert set(refusals(fit, tmp_path)) <= OF_SOME_FAMILIES


@pytest.mark.usefixtures("undrawn")
def test_every_member_of_a_loaded_fit_answers_or_asks_for_the_rows(fit, tmp_path):
    fit.save(tmp_path / "fit.json")
    refused = refusals(lk.load(tmp_path / "fit.json"), tmp_path)
    assert all("data=" in why for name, why in refused.items() if name not in OF_SOME_FAMILIES)
    assert not {"coef", "se", "vcov", "tidy", "summary", "table", "explain", "wald_test", "report"} & set(refused)
