"""The estimators on folds that differ in their levels, and on grouped folds."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import clone, config_context
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, cross_val_score, cross_validate

import linkfit as lk
from linkfit.sklearn import GLMClassifier, GLMRegressor, LassoClassifier, LassoRegressor

pytestmark = pytest.mark.filterwarnings("ignore::linkfit.LinkfitWarning")

ESTIMATORS = [
    (GLMRegressor(), "y"),
    (GLMRegressor(family="poisson"), "k"),
    (GLMRegressor(penalty="loocv"), "y"),
    (LassoRegressor(cv=3, random_state=0), "y"),
    (GLMClassifier(), "two"),
    (GLMClassifier(), "three"),
    (GLMClassifier(penalty=1), "two"),
    (LassoClassifier(cv=3, random_state=0), "two"),
    (LassoClassifier(penalty=0.01), "three"),
]


@pytest.fixture(scope="module")
def rows():
    random = np.random.default_rng(1)
    x = random.normal(size=120)
    g = np.resize(["a", "b", "c"], 120).astype(object)
    g[[3, 50, 100]] = "p", "q", "r"
    gaps = np.where(np.arange(120) % 7, random.normal(size=120), np.nan)
    outcomes = {"y": x + random.normal(size=120), "k": random.poisson(3, 120)}
    outcomes |= {"two": random.integers(2, size=120), "three": random.integers(3, size=120)}
    once = np.where(np.arange(120) == 5, None, g)
    return pd.DataFrame({"x": x, "g": g, "kind": pd.Categorical(g), "gaps": gaps, "once": once, **outcomes})


@pytest.mark.parametrize(("estimator", "response"), ESTIMATORS, ids=str)
def test_every_fold_has_a_score(rows, estimator, response):
    scoring = "neg_log_loss" if response in ("two", "three") else "r2"
    how = {"cv": KFold(3), "scoring": scoring, "error_score": "raise"}
    learned = "lump(g, min = 5) + cut(x, unique(quantile(x))) + addNA(cut(gaps, 2))"
    model = clone(estimator).set_params(formula=learned)
    assert np.isfinite(cross_val_score(model, rows, rows[response], **how)).all()
    grid = {"formula": ["x + g", "x + kind", "x + addNA(once)"], "unseen": ["reference"]}
    search = GridSearchCV(model, grid, refit=False, **how).fit(rows, rows[response])
    assert np.isfinite(search.cv_results_["mean_test_score"]).all()


@pytest.mark.parametrize("kind", [GLMRegressor, LassoClassifier])
def test_the_error_names_the_parameter(rows, kind):
    model = kind("x + g", penalty=0.01).fit(rows[:90], rows.two[:90])
    with pytest.raises(lk.DataError, match=rf"no level 'r'.*{kind.__name__}\(unseen=\"reference\"\)"):
        model.predict(rows)
    model.set_params(unseen="reference")
    assert_allclose(model.predict(rows), model.predict(rows.replace({"g": {"r": "a"}})))


def test_only_a_regressor_predicts_nan(rows):
    model = GLMRegressor("g + addNA(cut(gaps, 2))", unseen="missing").fit(rows[:90], rows.y[:90])
    assert np.isnan(model.predict(rows.assign(gaps=np.nan))).nonzero()[0].tolist() == [100]
    with pytest.raises(lk.LinkfitError, match="unseen for GLMClassifier"):
        GLMClassifier("x", unseen="missing").fit(rows, rows.two)


@pytest.mark.parametrize("unseen", ["error", "reference"])
def test_a_number_beyond_its_bands_gets_no_class(rows, unseen):
    model = GLMClassifier("cut(x, c(-9, 0, 9))", unseen=unseen).fit(rows, rows.two)
    with pytest.raises(lk.DataError, match=r"open = c\(TRUE, TRUE\)"):
        model.predict(rows.assign(x=10.0))


def test_an_array_may_hold_nan_that_the_formula_allows(rows):
    array = rows[["x", "gaps"]].to_numpy()
    model = GLMRegressor("x0 + addNA(cut(x1, 2))").fit(array, rows.y)
    assert_allclose(model.predict(array), lk.lm("y ~ x + addNA(cut(gaps, 2))", rows).fitted)
    with pytest.raises(lk.DataError, match="NaN"):
        model.predict(array[:, ::-1])


@pytest.mark.parametrize("term", ["lump(g, min = 2)", "lump(g, 1 + 1)", "lump(g, keep = 'b')"])
def test_separation_leaves_the_lumping_alone(rows, term):
    model = GLMClassifier(f"x + {term}").fit(rows, rows.x > 0)
    assert model.separated_
    assert list(model.fit_.coef.index) == list(lk.lm(f"k ~ x + {term}", rows).coef.index)


@pytest.mark.parametrize("kind", [LassoRegressor, LassoClassifier])
def test_groups_reach_the_splitter(rows, kind):
    predictors, y, groups = rows[["x", "y"]], rows.two, np.arange(120) % 11
    model = kind(cv=GroupKFold(3))
    given = kind(cv=list(model.cv.split(predictors, y, groups))).fit(predictors, y)
    assert model.fit(predictors, y, groups=groups).fit_.lam == given.fit_.lam
    with pytest.raises(lk.LinkfitError, match="needs groups"):
        model.fit(predictors, y)
    with pytest.raises(lk.LinkfitError, match="split the groups"):
        kind().fit(predictors, y, groups=groups)
    with config_context(enable_metadata_routing=True):
        for inner in (model, kind(cv=3)):
            cross_validate(inner, predictors, y, cv=GroupKFold(2), params={"groups": groups}, error_score="raise")
        weighted = model.set_fit_request(sample_weight=True).set_score_request(sample_weight=False)
        routed = {"groups": groups, "sample_weight": rows.k + 1}
        cross_validate(weighted, predictors, y, cv=2, params=routed, error_score="raise")
