import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import linkfit as lk
from linkfit.saving.document import read_document, write_document

pytestmark = pytest.mark.filterwarnings("ignore::linkfit.LinkfitWarning")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "fit.json"


def test_loaded_fit_predicts_and_summarises_identically(case, path):
    _, data, fit = case
    fit.save(path)
    loaded = lk.load(path)
    assert type(loaded) is type(fit)
    for scale in ("response", "link"):
        assert loaded.predict(data, scale).equals(fit.predict(data, scale))
    if isinstance(fit, lk.Fit):
        assert_allclose(*(each.predict(data, interval="confidence") for each in (loaded, fit)), rtol=1e-12)
    assert_allclose(loaded.vcov, fit.vcov, rtol=1e-12)
    assert_array_equal(loaded.glance(), fit.glance())
    for show in (str, type(fit).equation):
        assert show(loaded) == show(fit)
    # Only the averages need the rows.
    words, expected = (each.explain(interval="wald") for each in (loaded, fit))
    assert (words.sentences, words.notes) == (expected.sentences, expected.notes)


def test_saving_a_loaded_fit_changes_nothing(case, path):
    case[2].save(path)
    first = read_document(path)
    lk.load(path).save(path)
    assert read_document(path) == first


def test_loaded_table_has_wald_intervals_and_says_so(case, path):
    fit = case[2]
    fit.save(path)
    assert str(lk.load(path).table()) == str(fit.table(interval="wald"))


def test_with_its_data_a_loaded_fit_has_rows_again(case, path):
    _, data, fit = case
    fit.save(path)
    with pytest.raises(lk.LinkfitError, match="data="):
        lk.load(path).residuals()
    assert_allclose(lk.load(path, data).residuals(), fit.residuals(), atol=1e-7)
    with pytest.raises(lk.DataError, match="not the data"):
        lk.load(path, data.iloc[1:])


def test_pickle_keeps_the_rows(case):
    _, data, fit = case
    copy = pickle.loads(pickle.dumps(fit))
    assert str(copy) == str(fit)
    assert copy.predict(data).equals(fit.predict(data))
    assert copy.residuals().equals(fit.residuals())


def test_version_1_files_still_open(case):
    """Never write these files again: they stand for those that users hold."""
    name, data, fit = case
    file = Path(__file__).parent / "version1" / f"{name}.json"
    old = lk.load(file)
    assert type(old) is type(fit)
    assert old.coef.index.equals(fit.coef.index)
    assert_allclose(old.coef, fit.coef, rtol=1e-6, atol=1e-9)
    assert_allclose(old.vcov, fit.vcov, rtol=1e-5, atol=1e-9)
    assert_allclose(old.predict(data), fit.predict(data), rtol=1e-6, atol=1e-9)
    assert old.formula == lk.load(file, data).formula == fit.formula
    assert str(old.table())
    assert str(old)


@pytest.mark.parametrize(
    "fitter",
    [
        lambda d: lk.lm("y ~ ns(x, df = 3) + g", d),
        lambda d: lk.glm("hit ~ x + g", d, "binomial", freq=np.ones(len(d))).robust(cluster=np.arange(len(d)) // 2),
        lambda d: lk.glm("I(x + z > 0) ~ x + z", d, "binomial"),
        lambda d: lk.multinom("g ~ x", d),
        lambda d: lk.loglin("~ g + hit", d),
        lambda d: lk.ridge("y ~ x + z", d, lambdas=[1, 10]),
        lambda d: lk.rsm("y ~ SO(x, z)", d),
    ],
    ids=["lm", "arrays", "separated", "multinom", "loglin", "ridge", "rsm"],
)
def test_size_does_not_grow_with_the_rows(fitter, path):
    rng, sizes = np.random.default_rng(0), []
    for rows in (200, 10_000):
        data = pd.DataFrame(rng.normal(size=(rows, 3)), columns=["x", "y", "z"])
        fitter(data.assign(g=rng.choice(["a", "b", "c"], rows), hit=rng.integers(0, 2, rows))).save(path)
        sizes.append(path.stat().st_size)
    assert sizes[1] < 1.25 * sizes[0]


def test_new_rows_under_complete_separation(frame, path):
    fit = lk.glm("I(x + z > 3) ~ x + z", frame, "binomial")
    fit.save(path)
    new = pd.DataFrame(np.random.default_rng(0).uniform(-3, 6, (2000, 2)), columns=["x", "z"])
    assert_array_equal(lk.load(path).predict(new), fit.predict(new))


def test_awkward_columns_survive(frame, path):
    data = frame.assign(
        day=pd.date_range("2020-01-01", periods=60),
        flag=frame.hit > 0,
        **{"a `b` é": np.tile(["NaN", "Infinity", '"<b>', "=A1"], 15)},
    )[["y", "day", "flag", "a `b` é", "x"]]
    data.loc[3, "x"] = np.nan
    fit = lk.lm("y ~ .", data)
    fit.save(path)
    loaded = lk.load(path)
    assert loaded.predict(data).equals(fit.predict(data))
    assert (str(loaded), loaded.explain()) == (str(fit), fit.explain())
    assert_allclose(lk.load(path, data.assign(later=1.0)).coef, fit.coef)


def test_loaded_surface_finds_the_same_optimum(frame, path):
    fit = lk.rsm("y ~ g + SO(x, z)", frame, coding={"x": (1, 5), "z": (-2, 2)})
    fit.save(path)
    for ask in (lambda f: f.canonical(), lambda f: f.optimize(region="sphere"), lambda f: f.steepest([1])):
        assert str(ask(lk.load(path))) == str(ask(fit))


def test_arrays_must_be_given_again(frame, path):
    weights = frame.n.to_numpy()
    fit = lk.lm("y ~ x", frame, weights=weights)
    fit.save(path)
    with pytest.raises(lk.LinkfitError, match="weights="):
        lk.load(path, frame)
    with pytest.raises(lk.LinkfitError, match="data="):
        lk.load(path, weights=weights)
    assert_allclose(lk.load(path, frame, weights=weights).influence(), fit.influence())


def test_a_version_1_fit_keeps_its_rows_where_a_term_now_sees_missing_values(frame):
    data = frame.assign(z=frame.z.where(frame.index % 5 > 0))
    old = lk.lm("y ~ ifelse(is.na(z), 0, z)", data.dropna())
    path = Path(__file__).parent / "version1" / "incomplete.json"
    assert_allclose(lk.load(path, data).coef, old.coef)


def test_a_version_2_surface_opens_without_the_parts_that_came_later(frame, path):
    fit = lk.rsm("y ~ SO(x, z)", frame)
    fit.save(path)
    saved = read_document(path)
    for part in ("constraints", "press", "effects", "curvature"):
        del saved["surface"][part]
    write_document(path, saved)
    assert str(lk.load(path).canonical()) == str(fit.canonical())
    assert "Predicted R-squared" not in str(lk.load(path))


def test_a_version_2_conditional_fit_opens_without_its_count_of_events(frame, path):
    fit = lk.glm("cbind(hit, n) ~ x + strata(g)", frame, "binomial")
    fit.save(path)
    saved = read_document(path)
    write_document(path, saved | {"strata": saved["strata"][:2]})
    assert_array_equal(lk.load(path).glance(), fit.glance())


def test_loaded_fits_are_compared_by_their_terms(frame, path):
    fits, loaded = [lk.glm(formula, frame, "poisson") for formula in ("k ~ x", "k ~ x + g")], []
    for fit in fits:
        fit.save(path)
        loaded.append(lk.load(path))
    assert_allclose(lk.anova(*loaded), lk.anova(*fits))
