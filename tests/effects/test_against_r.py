"""Effects equal those of emmeans, marginaleffects and mvtnorm, from tests/reference/effects.R."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import linkfit as lk
from linkfit.datasets import load

R = json.loads((Path(__file__).parents[1] / "reference" / "effects.json").read_text())
WALD = ["estimate", "std_error"]


@pytest.fixture(scope="module")
def births():
    return lk.glm("low ~ factor(race) * smoke + ns(age, df = 3) + log(lwt)", load("birthwt"), "binomial")


def test_average_effects(births):
    assert_allclose(births.marginal(["age", "lwt"])[WALD], R["slopes"], rtol=1e-4)
    assert_allclose(births.marginal("smoke", by="race")[WALD], R["by"], rtol=1e-6)
    assert_allclose(births.marginal("lwt", at={"age": 30})[WALD], R["at"], rtol=1e-4)
    assert_allclose(births.robust("HC3").marginal("race")[WALD], R["robust"], rtol=1e-6)
    odds = births.marginal("race", "odds_ratio")
    assert_allclose(np.column_stack([np.log(odds["estimate"]), odds["std_error"]]), R["odds_ratio"], rtol=1e-6)
    weighted = lk.lm("bwt ~ poly(age, 2) * factor(race)", load("birthwt"), weights="lwt")
    assert_allclose(weighted.marginal("age")[WALD], R["weighted"], rtol=1e-5)


def test_means(births):
    assert_allclose(births.means("race"), R["logistic_means"], rtol=1e-6)
    logged = lk.lm("log(bwt) ~ factor(race) + age", load("birthwt")).means("race")
    assert_allclose(logged, R["logged_means"], rtol=1e-8)
    assert logged.columns.name == "geometric mean of bwt"
    claims = lk.glm("Claims ~ factor(District) + Age + offset(log(Holders))", load("Insurance"), "poisson")
    assert_allclose(claims.means("District"), R["rates"], rtol=1e-6)


@pytest.mark.parametrize(("name", "model"), [("ordinal", lk.ordinal), ("multinomial", lk.multinom)])
def test_each_outcome(name, model):
    order = ["Low", "Medium", "High"]
    housing = load("housing")
    housing["Sat"] = housing["Sat"].astype("category").cat.set_categories(order, ordered=True)
    found = model("Sat ~ Infl + Cont", housing, freq="Freq").marginal("Cont")
    assert list(found.index.get_level_values("outcome")) == order
    # R's reference level is High.
    assert_allclose(found[WALD] * [-1, 1], R[name], rtol=1e-4)


@pytest.mark.parametrize("method", ["tukey", "holm", "bonferroni"])
def test_all_pairs_within_groups(method):
    found = lk.lm("Days ~ Age * Eth + Sex", load("quine")).contrast("Age", by="Eth", against="all", adjust=method)
    # emmeans takes the later level from the earlier.
    flipped = found[["estimate", "std_error", "upper", "lower", "p_value"]] * [-1, 1, -1, -1, 1]
    assert_allclose(flipped, R[method], rtol=1e-6, atol=1e-8)


def test_previous_levels():
    found = lk.lm("Days ~ Age * Eth + Sex", load("quine")).contrast("Age", by="Eth", against="previous")
    assert_allclose(found, R["previous"], rtol=1e-7)


def test_dunnett():
    found = lk.lm("Days ~ Age", load("quine")).contrast("Age", adjust="dunnett")
    assert_allclose(found["p_value"], R["dunnett"], atol=3e-6)
    births = load("birthwt").assign(visits=lambda d: d["ftv"].clip(upper=4))
    found = lk.lm("bwt ~ factor(visits) + age + lwt + factor(race)", births).contrast("visits", adjust="dunnett")
    assert_allclose(found["p_value"], R["dunnett_adjusted"], atol=1e-4)
