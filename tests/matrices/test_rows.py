import numpy as np
import pandas as pd
import pytest

import linkfit as lk

MODELS = [("y", "gaussian"), ("y", "gamma"), ("hit", "binomial"), ("cbind(k, n)", "binomial"), ("k", "negbin")]


@pytest.mark.parametrize(("left", "family"), MODELS)
@pytest.mark.parametrize("right", ["ns(x, df = 3) + g", "bs(z, df = 5)", "poly(x, 2) + scale(z)"])
def test_freq_equals_repeated_rows(frame, same_fit, left, family, right):
    repeats, formula = frame.n - 1, f"{left} ~ {right}"
    repeated = frame.loc[frame.index.repeat(repeats)]
    same_fit(lk.glm(formula, frame, family, freq=repeats), lk.glm(formula, repeated, family))


@pytest.mark.parametrize(("left", "family"), MODELS)
def test_zero_weights_and_subset_equal_deletion(frame, same_fit, left, family):
    formula, keep = f"{left} ~ poly(x, 2) + g", frame.g != "a"
    expected = lk.glm(formula, frame[keep], family)
    same_fit(lk.glm(formula, frame, family, weights=keep * 1.0), expected)
    same_fit(lk.glm(formula, frame, family, subset="g != 'a'"), expected)


def test_subset_can_ask_for_missing_values(frame, same_fit):
    data = frame.assign(other=frame.g.where(frame.z > 0))
    same_fit(lk.lm("y ~ x", data, subset="!is.na(other)"), lk.lm("y ~ x", data.dropna()))


def test_zero_trials_equal_deletion(frame, same_fit):
    data = frame.assign(n=frame.n - 1)
    same_fit(*(lk.glm("cbind(hit, n) ~ x", d, "binomial") for d in (data, data[data.hit + data.n > 0])))


def test_rate_with_exposure_equals_count_with_offset(frame, same_fit):
    same_fit(lk.glm("k/n ~ x", frame, "poisson", weights="n"), lk.glm("k ~ x + offset(log(n))", frame, "poisson"))


def test_series_of_weights_goes_by_label(frame, same_fit):
    same_fit(lk.lm("y ~ x", frame, weights=frame.n[::-1]), lk.lm("y ~ x", frame, weights="n"))


@pytest.mark.parametrize(
    ("outcomes", "event", "named"),
    [
        (np.array([0, 1]), None, "1"),
        (np.array([False, True]), None, "True"),
        (np.array(["No", "YES"]), None, "YES"),
        (np.array(["control", "case"]), None, "case"),
        (np.array(["well", "ill"]), "ill", "ill"),
        (np.array([2, 1]), 1, "1"),
        (pd.Categorical(["z", "a"], ["z", "a"]), None, "a"),
    ],
)
def test_binary_response(frame, same_fit, outcomes, event, named):
    fit = lk.glm("r ~ x", frame.assign(r=outcomes[frame.hit.to_numpy()]), "binomial", event=event)
    same_fit(fit, lk.glm("hit ~ x", frame, "binomial"))
    assert fit.event == f"r = {named}"


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("g ~ x", {"family": "binomial"}, "two outcomes"),
        ("g ~ x", {"family": "binomial", "subset": "g != 'c'"}, "which is the event"),
        ("hit ~ x", {"family": "binomial", "event": 2}, "no outcome '2'"),
        ("n ~ x", {"family": "binomial"}, "between 0 and 1"),
        ("cbind(n, hit - n) ~ x", {"family": "binomial"}, "negative count"),
        ("z ~ x", {"family": "poisson"}, "not be negative"),
        ("hit ~ x", {"family": "gamma"}, "be positive"),
        ("g ~ x", {}, "column of numbers"),
        ("y ~ log(-x)", {}, r"log\(-x\) is undefined in row 0"),
        ("y ~ I(log(z) > 0)", {}, "undefined in row"),
        ("y ~ I(x/0)", {}, "infinite in row 0"),
        ("I(y/0) ~ x", {}, "infinite in row 0"),
        ("y ~ offset(log(hit))", {}, "infinite in row"),
        ("y ~ cut(x, 2:3)", {}, "no level for row"),
        ("y ~ g", {"subset": "g == 'a'"}, "only one level"),
        ("y ~ x", {"subset": "x > 9"}, "none meets"),
        ("y ~ x", {"subset": "x"}, "true or false"),
        ("y ~ x", {"weights": "z"}, "negative in row"),
        ("y ~ x", {"weights": "0 * x"}, "every weight is zero"),
        ("y ~ x", {"weights": [1, 2]}, "one for each row"),
        ("y ~ x", {"freq": "x"}, "counts rows"),
        ("y ~ empty", {}, "lacks a value of empty"),
    ],
)
def test_unusable_rows_are_refused(frame, formula, options, message):
    with pytest.raises(lk.DataError, match=message):
        lk.glm(formula, frame.assign(empty=np.nan), **options)


def test_a_list_of_column_names_is_not_taken_for_values(frame):
    with pytest.raises(lk.DataError, match="takes one column"):
        lk.lm("y ~ x", frame, weights=["n", "k"])
