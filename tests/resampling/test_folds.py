"""Cross-validation is a loop of fits and scores that a user could write."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import linkfit as lk


def by_hand(fit_to, data, fold):
    return pd.DataFrame([fit_to(data[fold != at]).score(data[fold == at]) for at in np.unique(fold)])


@pytest.mark.parametrize("more", [{}, {"weights": "times"}, {"freq": "times"}])
def test_each_fold_is_scored_by_a_fit_to_the_others(fitter, data, more):
    fold = np.arange(len(data)) % 3
    expected = by_hand(lambda rows: fitter(rows, **more), data, fold)
    assert_allclose(fitter(data, **more).cross_validate(fold), expected, rtol=1e-7)
    arrays = {role: data[name].to_numpy() for role, name in more.items()}
    assert_allclose(fitter(data, **arrays).cross_validate(fold), expected, rtol=1e-7)


@pytest.mark.filterwarnings("ignore::linkfit.LinkfitWarning")
@pytest.mark.parametrize(
    "fit_to",
    [
        lambda rows: lk.lm("amount ~ ns(x, df = 4) + scale(year)", rows),
        lambda rows: lk.ridge("amount ~ x + year + g + factor(times)", rows),
        lambda rows: lk.lm("amount ~ x + year + g + times", rows).step("~ .^2"),
    ],
)
def test_knots_penalties_and_terms_are_chosen_without_the_fold(fit_to, data):
    assert_allclose(fit_to(data).cross_validate("site %% 4"), by_hand(fit_to, data, data["site"] % 4), rtol=1e-7)


def test_a_later_dispersion_does_not_change_the_choice_of_terms():
    chosen = lk.glm("Days ~ Eth + Sex + Age + Lrn", lk.datasets.load("quine"), "poisson").step()
    assert_allclose(chosen.with_dispersion().cross_validate(3, seed=1), chosen.cross_validate(3, seed=1))


def test_billions_of_counted_rows_are_shared_out(data):
    counts = lk.lm("amount ~ x", data, freq="1e7 * times").cross_validate(3, seed=0)["nobs"]
    assert_allclose(counts, 1e7 * data["times"].sum() / 3, rtol=1e-3)


def test_leaving_one_out_gives_the_predicted_residuals(data):
    fit = lk.lm("amount ~ x", data[:30])
    assert fit.cross_validate(30)["deviance"].sum() == pytest.approx((fit.residuals("predicted") ** 2).sum())


def test_random_folds_are_even_repeatable_and_keep_groups_whole(data):
    fit = lk.glm("hit ~ x", data, "binomial")
    scores = fit.cross_validate(seed=1)
    assert scores.index.tolist() == list(range(1, 11))
    assert set(scores["nobs"]) == {24}
    assert scores.equals(fit.cross_validate(seed=1))
    grouped = fit.cross_validate(7, groups="site", seed=1)
    assert set(grouped["nobs"]) == {30, 36}
    assert fit.robust(cluster="site").cross_validate(7, seed=1).equals(grouped)
    counted = fit.update(freq="times").cross_validate(seed=1)["nobs"]
    assert counted.sum() == data["times"].sum()
    assert np.ptp(counted) <= 1


def test_rare_events_are_shared_out(data):
    fit = lk.glm("hit ~ x", data.assign(hit=1 * (np.arange(240) < 10)), "binomial")
    assert fit.cross_validate(seed=0)["auc"].notna().all()


def test_unseen_levels_and_failed_folds_are_named(data):
    fold = np.arange(240) % 4
    with pytest.warns(lk.DataWarning, match="Fold 0 had rows at a level that the other folds lack"):
        scores = lk.lm("amount ~ g", data.assign(g=["z", *data["g"][1:]])).cross_validate(fold)
    assert scores["nobs"].tolist() == [59, 60, 60, 60]
    with pytest.warns(lk.DataWarning, match="Fold 0 could not be scored.*only one level"):
        scores = lk.lm("amount ~ g", data.assign(g=["z"] + ["a"] * 239)).cross_validate(fold)
    assert scores["deviance"].isna().tolist() == [True, False, False, False]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"folds": 1}, "from 2 to 240 folds"),
        ({"folds": 2.5}, "from 2 to 240 folds"),
        ({"folds": 5, "groups": "g"}, "3 groups"),
        ({"folds": "g", "groups": "site"}, "already says"),
        ({"folds": [1, 2]}, "has 2 values"),
    ],
)
def test_bad_arguments_are_named(data, arguments, words):
    with pytest.raises(lk.LinkfitError, match=words):
        lk.lm("amount ~ x", data).cross_validate(**arguments)
