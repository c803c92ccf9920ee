import pickle
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_iris
from sklearn.linear_model import ElasticNet, LogisticRegression, Ridge
from sklearn.model_selection import KFold, PredefinedSplit, ShuffleSplit, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import linkfit as lk
from linkfit.sklearn import GLMClassifier, GLMRegressor, LassoClassifier, LassoRegressor


@pytest.mark.filterwarnings("ignore::linkfit.LinkfitWarning", "ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize(
    "estimator",
    [
        GLMRegressor(),
        GLMRegressor(penalty=1),
        GLMClassifier(),
        GLMClassifier(penalty=1),
        GLMClassifier(firth=True),
        LassoRegressor(cv=2),
        LassoClassifier(penalty=0.01),
    ],
    ids=repr,
)
def test_scikit_learns_own_checks_pass(estimator):
    check_estimator(estimator)


@pytest.mark.parametrize("convert", [lambda frame: frame, pl.from_pandas])
def test_a_formula_family_link_and_weights_reach_the_fit(frame, convert):
    # X has a column y of its own, and a missing value that the formula does not read.
    data = convert(frame.assign(z=np.nan))
    model = GLMRegressor("~ log(y) + g", family="poisson", link="sqrt").fit(data, frame.k, frame.n)
    fit = lk.glm("k ~ log(y) + g", frame, "poisson", link="sqrt", weights="n")
    assert_allclose(model.fit_.coef, fit.coef)
    assert_allclose(pickle.loads(pickle.dumps(model)).predict(data), fit.fitted)


def test_the_penalty_is_on_standardized_predictors(frame):
    x = frame[["x", "z"]].to_numpy()
    theirs = make_pipeline(StandardScaler(), Ridge(7)).fit(x, frame.y)
    assert_allclose(GLMRegressor(penalty=7).fit(x, frame.y).predict(x), theirs.predict(x))
    assert GLMRegressor(penalty="gcv").fit(x, frame.y).fit_.lam == lk.ridge("y ~ x + z", frame, select="gcv").lam


@pytest.mark.parametrize("target", ["hit", "g"])
@pytest.mark.filterwarnings("ignore:'C' was deprecated")
def test_probabilities_are_those_of_maximum_likelihood(frame, target):
    x, y = frame[["x", "z"]], frame[target]
    model, theirs = GLMClassifier().fit(x, y), LogisticRegression(C=1e12, tol=1e-10).fit(x, y)
    assert not model.separated_
    assert_allclose(model.predict_proba(x), theirs.predict_proba(x), atol=1e-5)


@pytest.mark.parametrize(("rows", "link"), [(100, None), (100, "probit"), (100, "cloglog"), (150, None)])
def test_separated_classes_get_valid_probabilities(rows, link):
    x, y = (part[:rows] for part in load_iris(return_X_y=True))
    with pytest.warns(lk.SeparationWarning, match="half an observation"):
        model = GLMClassifier(link=link).fit(x, y)
    shares = model.predict_proba(np.random.default_rng(0).uniform(x.min(axis=0), x.max(axis=0), (200, 4)))
    assert model.separated_
    assert shares.min() >= 0
    assert_allclose(shares.sum(axis=1), 1)
    assert model.score(x, y) > 0.96
    assert_allclose(model.predict_proba(x).sum(axis=0), 50, atol=0.1)


def test_a_class_without_weight_has_no_probability(frame):
    model = GLMClassifier("x").fit(frame, frame.g, frame.g != "b")
    assert not model.predict_proba(frame)[:, 1].any()


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (GLMRegressor("y ~ x"), "right-hand side alone"),
        (GLMRegressor("x", penalty=-1), "penalty must be"),
        (GLMRegressor("x", penalty=1, firth=True), "penalty or firth"),
        (LassoRegressor("x", penalty="gcv"), "'min' or '1se'"),
        (LassoRegressor("x", l1_ratio=2), "l1_ratio"),
        (LassoRegressor("x", family="multinomial"), "LassoClassifier"),
        (LassoRegressor("x", cv=1), "cv must be"),
        (LassoRegressor("x", cv=TimeSeriesSplit()), "each row once"),
        (LassoRegressor("x", cv=ShuffleSplit(random_state=0)), "each row once"),
        (LassoClassifier("x", link="probit"), "OneVsRestClassifier"),
        (GLMRegressor("x", family=None), "family"),
        (GLMClassifier("x", firth=True), "OneVsRestClassifier"),
    ],
)
def test_mistakes_are_named(frame, model, message):
    with pytest.raises(lk.LinkfitError, match=message):
        model.fit(frame, frame.n)


def test_missing_values_are_refused(frame):
    holed = frame.assign(x=frame.x.where(frame.index != 3))
    with pytest.raises(lk.DataError, match="in 1 of its rows"):
        GLMRegressor("x").fit(holed, frame.y)
    with pytest.raises(lk.DataError, match="in 1 of its rows"):
        GLMClassifier("x").fit(frame, frame.g).predict(holed)


def test_without_scikit_learn_the_import_says_what_to_install():
    code = "import sys; sys.modules['sklearn'] = None; import linkfit.sklearn"
    assert "linkfit[sklearn]" in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr


def test_the_scale_of_fractional_weights_does_not_change_separated_probabilities():
    x, y = (part[:100] for part in load_iris(return_X_y=True))
    with pytest.warns(lk.SeparationWarning):
        plain, scaled = (GLMClassifier().fit(x, y, weights) for weights in (None, np.full(100, 0.01)))
    assert_allclose(scaled.predict_proba(x), plain.predict_proba(x), atol=1e-6)


@pytest.mark.parametrize("model", [GLMRegressor(family="binomial"), GLMClassifier()], ids=["regressor", "classifier"])
def test_ridge_takes_a_link_and_unpenalized_terms(frame, model):
    model.set_params(penalty=5, link="probit", unpenalized=["z"]).fit(frame[["x", "z"]], frame.hit)
    fit = lk.ridge("hit ~ x + z", frame, family="binomial", link="probit", unpenalized="z", lambdas=[5])
    assert_allclose(model.fit_.coef, fit.coef)


def test_the_elastic_net_of_wide_predictors_is_scikit_learns_on_standardized_ones():
    x = np.random.default_rng(0).normal(size=(40, 2000))
    y = 3 * x[:, 0] - 2 * x[:, 1]
    theirs = make_pipeline(StandardScaler(), ElasticNet(0.5, l1_ratio=0.9, tol=1e-10)).fit(x, y)
    assert_allclose(LassoRegressor(penalty=0.5, l1_ratio=0.9).fit(x, y).predict(x), theirs.predict(x), atol=1e-4)


def test_the_lassos_parameters_reach_the_fit(frame):
    shared = {"family": "gamma", "link": "log", "unpenalized": "z", "whole_terms": True}
    model = LassoRegressor("x + z + g", penalty="1se", l1_ratio=0.5, cv=3, random_state=4, **shared)
    fit = lk.lasso("y ~ x + z + g", frame, select="1se", alpha=0.5, folds=3, seed=4, weights="n", **shared)
    assert_allclose(model.fit(frame, frame.y, frame.n).fit_.criteria, fit.criteria)
    assert_allclose(pickle.loads(pickle.dumps(model)).predict(frame), fit.fitted)


@pytest.mark.parametrize(("target", "family"), [("hit", "binomial"), ("g", "multinomial")])
def test_a_splitter_gives_the_folds_of_the_rows_that_have_weight(frame, target, family):
    weights = frame.index % 7 > 0
    model = LassoClassifier("x + z", link="logit", cv=PredefinedSplit(frame.n)).fit(frame, frame[target], weights)
    fit = lk.lasso(f"{target} ~ x + z", frame[weights], family, folds="n")
    assert_allclose(model.fit_.criteria, fit.criteria)
    assert_allclose(model.fit_.coef, fit.coef)


def test_theta_is_estimated_on_the_folds_at_a_given_penalty(frame):
    model = LassoRegressor("x + z", family="negbin", penalty=0.1, cv=KFold(3)).fit(frame, frame.k)
    assert_allclose(model.fit_.coef, lk.lasso("k ~ x + z", frame, "negbin", lambdas=0.1, folds=frame.index // 20).coef)


def test_random_state_is_as_elsewhere_in_scikit_learn(frame, monkeypatch):
    def held_out(state):
        return LassoRegressor("x + z", cv=3, random_state=state).fit(frame, frame.y).fit_.criteria["deviance"].min()

    assert held_out(1) == held_out(1) != held_out(2)
    state = np.random.RandomState(0)
    first = held_out(state)
    assert held_out(state) != first
    # The state that np.random.seed sets.
    monkeypatch.setattr(np.random.mtrand, "_rand", np.random.RandomState(0))
    assert held_out(None) == first
