import pickle
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import linkfit as lk
from linkfit.sklearn import GLMClassifier, GLMRegressor


@pytest.mark.filterwarnings("ignore::linkfit.LinkfitWarning", "ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize(
    "estimator",
    [GLMRegressor(), GLMRegressor(penalty=1), GLMClassifier(), GLMClassifier(penalty=1), GLMClassifier(firth=True)],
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
        (GLMRegressor("x", penalty=1, link="log"), "default link"),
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


@pytest.mark.filterwarnings("ignore::linkfit.ExtrapolationWarning")
def test_the_manual_runs():
    manual = (Path(__file__).parents[1] / "docs" / "sklearn.md").read_text("utf-8")
    exec("\n".join(re.findall(r"```python\n(.*?)```", manual, re.DOTALL)), {})


def test_the_scale_of_fractional_weights_does_not_change_separated_probabilities():
    x, y = (part[:100] for part in load_iris(return_X_y=True))
    with pytest.warns(lk.SeparationWarning):
        plain, scaled = (GLMClassifier().fit(x, y, weights) for weights in (None, np.full(100, 0.01)))
    assert_allclose(scaled.predict_proba(x), plain.predict_proba(x), atol=1e-6)
