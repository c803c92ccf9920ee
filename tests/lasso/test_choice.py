"""Cross-validation, the choice of penalty, and what is refused."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import linkfit as lk
from linkfit.errors import collecting
from linkfit.regularization.lasso import descent

pytestmark = pytest.mark.filterwarnings("ignore:The held-out deviance is least")
LAMBDAS = [0.3, 0.1, 0.03, 0.01]
RESPONSES = {"gaussian": "y", "binomial": "hit", "poisson": "count", "multinomial": "kind"}
RIGHT = "x0 + x1 + x2 + x3 + g"


@pytest.fixture
def d():
    random = np.random.default_rng(1)
    x = random.normal(size=(240, 4))
    eta = x[:, 0] - 0.5 * x[:, 1]
    return (
        pd.DataFrame(x)
        .add_prefix("x")
        .assign(
            g=random.choice(list("abc"), 240),
            y=eta + random.normal(size=240),
            hit=1 * (eta + random.logistic(size=240) > 0),
            count=random.poisson(np.exp(eta / 2)),
            kind=pd.cut(eta + random.logistic(size=240), [-99, -1, 1, 99], labels=["lo", "mid", "hi"]),
            fold=random.integers(4, size=240),
            w=random.integers(1, 4, 240),
        )
    )


@pytest.mark.parametrize("family", RESPONSES)
def test_criteria_are_those_of_separate_fits_without_each_fold(d, family):
    model = f"{RESPONSES[family]} ~ {RIGHT}"
    fit = lk.lasso(model, d, family, alpha=0.8, lambdas=LAMBDAS, folds="fold", weights="w")
    means = np.empty((4, len(LAMBDAS)))
    for fold, held in d.groupby("fold"):
        for at, lam in enumerate(LAMBDAS):
            own = fit.update(data=d[d.fold != fold], lambdas=lam, folds=None).predict(held)
            y = held[RESPONSES[family]]
            if family == "multinomial":
                deviance = -2 * np.log(own.to_numpy()[np.arange(len(y)), y.cat.codes])
            elif family == "binomial":
                deviance = -2 * np.log(np.where(y, own, 1 - own))
            elif family == "poisson":
                deviance = 2 * (y * np.log(np.maximum(y, 1) / own) - y + own)
            else:
                deviance = (y - own) ** 2
            means[fold, at] = np.average(deviance, weights=held.w)
    sizes = d.groupby("fold").w.sum()
    mean = np.average(means, 0, sizes)
    assert_allclose(fit.criteria.deviance, mean, rtol=1e-5)
    assert_allclose(fit.criteria.std_error, np.sqrt(np.average((means - mean) ** 2, 0, sizes) / 3), rtol=1e-3)


def test_the_two_rules(d):
    fit = lk.lasso(f"y ~ {RIGHT}", d, seed=1)
    criteria = fit.criteria
    assert fit.lam == criteria.deviance.idxmin()
    within = criteria.index[criteria.deviance <= criteria.loc[fit.lam, ["deviance", "std_error"]].sum()]
    assert fit.at("1se").lam == fit.update(select="1se").lam == within.max()
    assert criteria.df.iloc[0] == 0 < criteria.df.iloc[1]
    assert_allclose(fit.at(fit.lam * (1 + 1e-9)).coef, fit.coef, atol=1e-7)


def test_a_drawn_seed_is_kept_and_a_given_one_repeats(d):
    fit = lk.lasso(f"y ~ {RIGHT}", d)
    assert_frame_equal(fit.update().criteria, fit.criteria)
    assert_frame_equal(fit.update(seed=3).criteria, lk.lasso(f"y ~ {RIGHT}", d, seed=3).criteria)
    assert not fit.update(seed=3).criteria.equals(fit.update(seed=4).criteria)


def test_the_dot_leaves_out_the_folds(d):
    assert lk.lasso("y ~ .", d[["y", "x0", "fold"]], folds="fold").terms == ["x0"]


def test_folds_follow_their_rows_past_missing_values(d):
    d.loc[::7, "x0"] = np.nan
    fit = lk.lasso(f"y ~ {RIGHT}", d, folds=d.fold.to_numpy(), subset="x3 < 1")
    assert_allclose(fit.criteria, lk.lasso(f"y ~ {RIGHT}", d.dropna().query("x3 < 1"), folds="fold").criteria)


@pytest.mark.parametrize("family", RESPONSES)
def test_frequencies_are_repeated_rows(d, family):
    options = {"lambdas": LAMBDAS, "folds": "fold", "alpha": 0.9}
    fit = lk.lasso(f"{RESPONSES[family]} ~ {RIGHT}", d, family, freq="w", **options)
    repeated = lk.lasso(fit.formula, d.loc[d.index.repeat(d.w)], family, **options)
    assert_allclose(fit.path, repeated.path, atol=1e-6)
    assert_allclose(fit.criteria, repeated.criteria, rtol=1e-4)


def test_random_folds_split_the_occurrences_of_a_row():
    cells = pd.DataFrame({"x": [0, 0, 1, 1], "y": [0, 1, 0, 1], "n": [300, 100, 100, 300]})
    fit = lk.lasso("y ~ x", cells, "binomial", freq="n", seed=1)
    entropy = -2 * (0.75 * np.log(0.75) + 0.25 * np.log(0.25))
    assert entropy < fit.criteria.deviance.min() < entropy + 0.02


def test_noise_is_seldom_selected_by_the_cautious_rule():
    random = np.random.default_rng(2)
    tables = (pd.DataFrame(random.normal(size=(60, 21))).add_prefix("x") for _ in range(40))
    assert sum(lk.lasso("x0 ~ .", table, select="1se", seed=1).df > 0 for table in tables) <= 4


def test_theta_is_estimated_on_held_out_rows():
    random = np.random.default_rng(3)
    d = pd.DataFrame(random.normal(size=(1500, 5))).add_prefix("x")
    d["y"] = random.poisson(np.exp(1 + d.x0) * random.gamma(2, 1 / 2, 1500))
    fit = lk.lasso("y ~ .", d, "negbin", folds=5, seed=1)
    assert fit.family.theta == pytest.approx(lk.glm("y ~ .", d, "negbin").theta, rel=0.05)
    assert_allclose(fit.path, fit.update(family=lk.NegativeBinomial(theta=fit.family.theta)).path, atol=1e-6)


def test_a_level_that_a_fold_lacks_is_predicted_as_the_reference(d):
    d.loc[0, "g"] = "z"
    assert np.isfinite(lk.lasso(f"hit ~ {RIGHT}", d, "binomial", seed=1).criteria).all(axis=None)
    assert np.isfinite(lk.lasso(f"y ~ {RIGHT}", d, unpenalized="g", seed=1).criteria).all(axis=None)


def test_constant_columns_are_named_and_zero(d):
    with pytest.warns(lk.AliasWarning, match="Constant.*same"):
        fit = lk.lasso("y ~ x0 + same", d.assign(same=0.1), seed=1)
    assert not fit.path["same"].any()


def test_a_grid_that_stops_short_is_named(d):
    with pytest.warns(lk.LinkfitWarning, match="smallest that was tried. Widen"):
        fit = lk.lasso(f"y ~ {RIGHT}", d, lambdas=[0.8, 0.6], seed=1)
    assert "update(lambdas=None)" in str(fit.check())


def test_a_path_ends_at_the_limit_of_nonzero_coefficients(monkeypatch):
    monkeypatch.setattr(descent, "MOST_NONZERO", 30)
    d = pd.DataFrame(np.random.default_rng(4).normal(size=(100, 200))).add_prefix("x")
    fit = lk.lasso("x0 ~ .", d, seed=1)
    assert len(fit.path) < 100
    assert 15 < fit.criteria.df.max() <= 30
    with pytest.raises(lk.LinkfitError, match="would not be zero"):
        fit.at(1e-3)


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ("y ~ x0", {"alpha": 1.5}, "from 0 to 1"),
        ("y ~ x0", {"folds": 1}, "from 2 to"),
        ("y ~ x0", {"folds": 2.5}, "from 2 to"),
        ("y ~ x0", {"folds": "w > 0"}, "one value"),
        ("y ~ x0", {"folds": None}, "nothing can choose"),
        ("y ~ x0", {"select": "best"}, "select"),
        ("y ~ 1", {}, "needs a penalized column"),
        ("y ~ x0", {"unpenalized": "x0"}, "needs a penalized column"),
        ("y ~ x0", {"unpenalized": "x1"}, "In unpenalized="),
        ("I(0 * y + 2) ~ x0", {}, "does not vary"),
        ("y ~ x0 + I(2 * x0) + x1", {"unpenalized": "x0 + I(2 * x0)"}, "collinear"),
        ("y ~ x0 + I(x0 + x1 / 1e7) + x2", {"unpenalized": "x0 + I(x0 + x1 / 1e7)"}, "all but collinear"),
        ("y ~ x0 + I(2 * x0)", {"lambdas": [0.1, 0]}, "lambda of 0"),
        ("y ~ x0 + I(x0 + x1 / 1e7)", {"lambdas": [0.1, 0]}, "lambda of 0"),
        ("I(x0 > 0) ~ x0 + x1", {"family": "binomial", "lambdas": [0.1, 0]}, "lambda of 0"),
        ("I(x0 > 0) ~ x0 + x1", {"family": "binomial", "unpenalized": "x0"}, "separate"),
        ("I(x0 == max(x0)) ~ x1", {"family": "binomial"}, "One fold has every row"),
        ("kind ~ x1", {"family": "multinomial", "folds": "kind"}, "One fold has every row"),
        ("hit ~ x0", {"family": "binomial", "link": "log"}, "cannot keep"),
        ("count ~ x0", {"family": "negbin", "folds": None, "lambdas": 0.1}, "held-out rows"),
        ("y ~ x0", {"family": "beta"}, "lk.glm"),
    ],
)
def test_refusals_name_the_cause(d, model, options, message):
    with pytest.raises(lk.LinkfitError, match=message):
        lk.lasso(model, d, **options)


def test_there_are_no_errors_and_the_summary_says_why(d):
    fit = lk.lasso(f"y ~ {RIGHT}", d, lambdas=0.3, folds=None)
    assert "no valid standard errors or p-values" in " ".join(str(fit).split())
    assert list(fit.summary().coefficients.index) == ["(Intercept)", *fit.selected]
    for call in (lambda: fit.se, lambda: fit.vcov, lambda: fit.predict(interval="confidence")):
        with pytest.raises(lk.LinkfitError, match="no valid"):
            call()


@pytest.mark.parametrize("family", [*RESPONSES, "negbin"])
@pytest.mark.parametrize("folds", [5, "fold", np.arange(240) % 3], ids=["count", "column", "array"])
def test_a_saved_fit_is_whole(d, tmp_path, family, folds):
    fit = lk.lasso(f"{RESPONSES.get(family, 'count')} ~ {RIGHT}", d, family, folds=folds, lambdas=LAMBDAS)
    fit.save(tmp_path / "fit.json")
    for loaded in (lk.load(tmp_path / "fit.json"), lk.load(tmp_path / "fit.json", data=d)):
        assert str(loaded) == str(fit)
        assert_allclose(loaded.path, fit.path)
        assert_allclose(loaded.predict(d), fit.predict(d), atol=1e-6)
    assert_allclose(loaded.at(0.2).coef, fit.at(0.2).coef, atol=1e-6)


@pytest.mark.parametrize("family", RESPONSES)
@pytest.mark.parametrize("where", ["file", "dask"])
def test_rows_out_of_memory_give_the_same_path(d, tmp_path, family, where):
    fit = lk.lasso(f"{RESPONSES[family]} ~ {RIGHT}", d, family, folds="fold", lambdas=LAMBDAS, alpha=0.9)
    d.to_parquet(tmp_path / "d.parquet", row_group_size=80)
    data = tmp_path / "d.parquet" if where == "file" else pytest.importorskip("dask.dataframe").from_pandas(d, 3)
    with lk.options(memory="1KB"):
        other = fit.update(data=data)
        at_random = fit.update(data=data, folds=4, seed=1)
    assert_allclose(other.path, fit.path, atol=1e-6)
    assert_allclose(other.criteria, fit.criteria, rtol=1e-4)
    assert_allclose(at_random.criteria.deviance, fit.criteria.deviance, rtol=0.05)


def test_cross_validation_keeps_together_the_rows_of_given_folds(d, tmp_path):
    fit = lk.lasso(f"y ~ {RIGHT}", d, folds="fold", lambdas=LAMBDAS)
    assert sorted(fit.cross_validate(seed=1).nobs) == sorted(d.fold.value_counts())
    fit.update(folds=d.fold.to_numpy()).save(tmp_path / "fit.json")
    with pytest.raises(lk.LinkfitError, match="was an array"):
        lk.load(tmp_path / "fit.json", data=d).cross_validate(3)


def test_a_draw_does_not_choose_its_penalty_by_copies_of_a_row(d):
    for fit in (lk.ridge(f"y ~ {RIGHT}", d), lk.lasso(f"y ~ {RIGHT}", d, freq="w", seed=1)):
        with collecting():
            assert fit.bootstrap(lambda f: f.lam, n=50, seed=1).std_error.iloc[0] < 1e-9


def test_columns_with_nothing_to_add_are_named(d):
    with pytest.raises(lk.DataError, match="Every slope is zero"):
        lk.lasso('y ~ g + I(g == "c")', d, unpenalized="g")
    assert lk.lasso('hit ~ g + I(g == "c")', d, "binomial", unpenalized="g", lambdas=0.1, folds=None).selected == ["g"]


def test_text_does_not_pass_for_true(d):
    with pytest.raises(lk.LinkfitError, match="whole_terms must be True or False"):
        lk.lasso("y ~ x0", d, whole_terms="no")
    with pytest.raises(lk.LinkfitError, match="standardize must be True or False"):
        lk.ridge("y ~ x0", d, standardize="no")


def test_update_takes_the_multinomial_family_in_any_case(d):
    fit = lk.lasso("y ~ x0", d, lambdas=0.1, folds=None)
    assert list(fit.update("kind ~ .", family="Multinomial").coef) == ["lo", "mid", "hi"]


def test_an_outcome_in_two_folds_of_one_half_is_not_refused(d):
    d["rare"] = d.index.isin([d.fold.eq(0).idxmax(), d.fold.eq(2).idxmax()])
    assert np.isfinite(lk.lasso("rare ~ x0", d, "binomial", lambdas=LAMBDAS, folds="fold").criteria.deviance).all()
