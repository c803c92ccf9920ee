"""Scores and totals of known responses, against scikit-learn, SciPy and their definitions."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal, assert_series_equal
from scipy import stats
from sklearn import metrics

import linkfit as lk
from linkfit.prediction import tally


def table(seed, rows=2000):
    random = np.random.default_rng(seed)
    x, t = random.normal(size=rows), random.uniform(0.1, 1, rows)
    return pd.DataFrame(
        {
            "x": x,
            "g": random.choice(["0-39", "40-79", "120+"], rows),
            "other": np.where(random.random(rows) < 0.1, np.nan, random.normal(size=rows)),
            "k": random.integers(3, size=rows),
            "t": t,
            "n": random.poisson(t * np.exp(x / 2)),
            "hit": 1 * (x + random.logistic(size=rows) > 0),
        }
    )


D, NEW = table(1), table(2)
COUNTS = "n ~ x + g + offset(log(t))"


def test_a_binary_fit_has_the_gini_and_ks_of_credit_scoring():
    fit = lk.glm("hit ~ x + g", D, "binomial")
    score, p = fit.score(NEW), fit.predict(NEW)
    assert score.gini == pytest.approx(2 * metrics.roc_auc_score(NEW.hit, p) - 1)
    assert score.ks == pytest.approx(stats.ks_2samp(p[NEW.hit == 1], p[NEW.hit == 0]).statistic)
    assert score.deviance_explained == pytest.approx(metrics.d2_log_loss_score(NEW.hit, p))


@pytest.mark.parametrize("right", ["x + g", "g", "1"])
def test_a_rate_is_ranked_by_exposure_however_that_is_given(right):
    counts = lk.glm(f"n ~ {right} + offset(log(t))", D, "poisson")
    rates = lk.glm(f"I(n / t) ~ {right}", D, "quasipoisson", weights="t")
    rate = counts.predict(NEW.assign(t=1)).to_numpy()
    # The chance that a claim has a higher rate than a unit of exposure, less the chance of a lower one.
    gini = NEW.n @ np.sign(rate[:, None] - rate) @ NEW.t / (NEW.n.sum() * NEW.t.sum())
    explained = metrics.d2_tweedie_score(NEW.n / NEW.t, rate, sample_weight=NEW.t, power=1)
    for fit in (counts, rates):
        assert_allclose(fit.score(NEW)[["gini", "deviance_explained"]], [gini, explained], atol=1e-9)
    assert counts.score().deviance_explained == pytest.approx(counts.score(D).deviance_explained, abs=1e-12)


def test_a_linear_fit_explains_its_r_squared_and_negative_responses_have_no_gini():
    score = lk.lm("x ~ hit", D).score(NEW)
    assert score.deviance_explained == pytest.approx(score.r_squared)
    assert "gini" not in score


@pytest.mark.parametrize("where", ["file", "dask"])
@pytest.mark.parametrize(
    "model", [lambda d: lk.glm(COUNTS, d, "poisson"), lambda d: lk.multinom("factor(k) ~ x", d)], ids=["one", "several"]
)
def test_rows_out_of_memory_give_the_same(tmp_path, where, model):
    def placed(frame, name):
        frame.to_parquet(tmp_path / name, row_group_size=300)
        return tmp_path / name if where == "file" else pytest.importorskip("dask.dataframe").from_pandas(frame, 4)

    fit = model(D)
    keys = ["other", ["g", "k"], "x > 0", *["fitted"] * (not hasattr(fit, "baseline"))]
    with lk.options(memory="10KB"):
        streamed, new = model(placed(D, "d.parquet")), placed(NEW, "new.parquet")
        assert_series_equal(streamed.score(), fit.score(), rtol=1e-7)
        assert_series_equal(streamed.score(new), fit.score(NEW), rtol=1e-7)
        for by in keys:
            assert_frame_equal(streamed.actual_expected(by), fit.actual_expected(by), rtol=1e-7)
            assert_frame_equal(fit.actual_expected(by, new), fit.actual_expected(by, NEW))


def test_very_many_ranks_are_merged_and_barely_move_the_area(tmp_path, monkeypatch):
    fit = lk.glm("hit ~ x", D, "binomial")
    NEW.to_parquet(tmp_path / "new.parquet", row_group_size=100)
    monkeypatch.setattr(tally, "_MOST_WAITING", 100)
    monkeypatch.setattr(tally, "_MOST_RANKS", 500)
    with lk.options(memory="10KB"):
        assert fit.score(tmp_path / "new.parquet").auc == pytest.approx(fit.score(NEW).auc, abs=2e-4)
    pieces = [tally.Tally.ranked(x, np.ones((1, 200))) for x in np.random.default_rng(1).random((50, 200))]
    keys, (counts,) = sum(pieces[1:], pieces[0]).totals
    assert len(keys) < 1200
    assert counts.sum() == 10_000


def test_bands_have_equal_exposure_and_short_labels_that_hold_their_rows():
    fit = lk.glm(COUNTS, D, "poisson")
    bands = fit.actual_expected("fitted", bands=5)
    assert_allclose(bands.exposure, D.t.sum() / 5, atol=1)
    assert max(len(str(each)) for each in bands.index) <= 16
    assert_allclose(D.t.groupby(pd.cut(fit.fitted / D.t, bands.index)).sum(), bands.exposure, rtol=0.03)
    assert list(fit.actual_expected("g").index) == ["0-39", "40-79", "120+"]


def test_double_lift_sorts_by_the_ratio_of_two_predictions():
    fit, other = lk.glm(COUNTS, D, "poisson"), lk.glm("n ~ other + offset(log(t))", D, "poisson")
    both = NEW.dropna()
    bands = fit.actual_expected(other, NEW)
    assert_allclose(
        bands[["actual", "expected", "other"]].sum(), [both.n.sum(), *(f.predict(both).sum() for f in (fit, other))]
    )
    assert all(ratio in band for ratio, band in zip(bands.expected / bands.other, bands.index, strict=True))
    with pytest.raises(lk.LinkfitError, match="must predict the mean of n"):
        fit.actual_expected(lk.lm("x ~ g", D))


def test_unseen_levels_are_refused_left_out_or_taken_as_the_reference():
    fit, new = lk.glm(COUNTS, D, "poisson"), NEW.assign(g=NEW.g.replace("120+", "new"))
    with pytest.raises(lk.DataError, match="unseen='reference'"):
        fit.score(new)
    assert_series_equal(fit.score(new, unseen="missing"), fit.score(NEW[NEW.g != "120+"]))
    assert_series_equal(fit.score(new, unseen="reference"), fit.score(NEW.replace("120+", "0-39")))


def test_rows_that_the_subset_would_leave_out_are_blamed_on_that(frame):
    fit = lk.glm("k ~ x", frame, "gamma", link="log", subset="k > 0")
    with pytest.raises(lk.DataError, match=r"subset= does not apply to other data.* k is 0 in row"):
        fit.score(frame)
    assert_series_equal(fit.score(frame.query("k > 0")), fit.score())
