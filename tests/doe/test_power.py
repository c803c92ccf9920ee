import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import linkfit as lk
from linkfit import doe

DRAWS = 20_000


def squares(x, y):
    """The residual sum of squares of each column of y, and its degrees of freedom."""
    return np.square(y - x @ np.linalg.pinv(x) @ y).sum(axis=0), len(x) - np.linalg.matrix_rank(x)


def rejected(small, large, mean):
    """How often the F test of one model matrix within another rejects at 0.05."""
    y = np.asarray(mean)[:, None] + np.random.default_rng(1).normal(size=(len(mean), DRAWS))
    (null, more), (full, df) = squares(small, y), squares(large, y)
    return np.mean((null - full) / (more - df) / (full / df) > stats.f.isf(0.05, more - df, df))


def indicators(labels):
    return np.asarray(labels)[:, None] == np.unique(labels)


def test_categories_are_tested_together():
    evaluation = doe.evaluate(doe.factorial({"S": list("abcd")}, replicates=5, seed=1))
    # R: power.anova.test(groups = 4, n = 5, between.var = var(c(-1, 1, 0, 0)), within.var = 1)
    assert evaluation.power.design["S"] == pytest.approx(0.6442332, abs=1e-6)


def test_power_of_unbalanced_categories_is_that_of_the_worst_case():
    sheet = doe.factorial({"S": list("abc")}, replicates=8, randomize=False)
    sheet = sheet[sheet.groupby("S").cumcount() < sheet.S.map({"a": 2, "b": 4, "c": 8})]
    # The two rarest levels differ, and the third is at their weighted mean.
    mean = sheet.S.map({"a": 2, "b": 0, "c": 2 / 3})
    found = rejected(np.ones((14, 1)), indicators(sheet.S) * 1.0, mean)
    assert doe.evaluate(sheet).power.design["S"] == pytest.approx(found, abs=0.012)


def test_power_of_a_blend():
    sheet = doe.mixture(list("abc"), replicates=3, seed=1)
    a, b, c = sheet.a, sheet.b, sheet.c
    rest = np.column_stack([a, b, c, a * c, b * c])
    power = doe.evaluate(sheet).power.design
    assert power["a:b"] == pytest.approx(rejected(rest, np.column_stack([rest, a * b]), 8 * a * b), abs=0.012)
    assert power[["a", "b", "c"]].isna().all()


def test_power_to_detect_lack_of_fit(quadratic):
    sheet = doe.ccd(2, center=(4, 3), seed=1)
    x = np.column_stack([quadratic(sheet), sheet.Block == "B1"])
    cells = indicators(sheet.groupby(["Block", "x1", "x2"]).ngroup()) * 1.0
    power = doe.evaluate(sheet, effect=2).lack_of_fit_power("~ I(x1^3)").design
    assert power.tolist() == pytest.approx([rejected(x, cells, 2 * sheet.x1**3)], abs=0.012)


def test_lack_of_fit_needs_replicates():
    assert doe.evaluate(doe.factorial(3, seed=1)).lack_of_fit_power().design.isna().all()


def test_runs_for_two_samples():
    # R: power.t.test(delta = 1, power = 0.8) needs 16.7 in each group.
    assert doe.runs_for_power(1, "~ x1", effect=0.5) == 34


def test_runs_for_power_agree_with_evaluate_and_a_simulation():
    factors, model = {"A": (0, 1), "S": list("xyz")}, "~ A + S"
    runs = doe.runs_for_power(factors, model, effect=1.2, power=0.9)
    fewer, sheet = (doe.optimal(factors, model, runs=count, seed=1) for count in (runs - 1, runs))
    power = doe.evaluate([fewer, sheet], model, effect=1.2).power.loc["S"]
    assert power.iloc[0] < 0.9 <= power.iloc[1]
    rare = sheet.S.value_counts().index
    mean = sheet.S.map(dict(zip(rare, [0, 1.2, -1.2], strict=True)))
    small = np.column_stack([np.ones(runs), sheet.A])
    assert_allclose(rejected(small, np.hstack([small, indicators(sheet.S)]), mean), power.iloc[1], atol=0.015)


@pytest.mark.parametrize(
    ("options", "message"), [({"effect": 0.01}, "over 500 runs"), ({"power": 0.01}, "Ask for more")]
)
def test_impossible_power(options, message):
    with pytest.raises(lk.LinkfitError, match=message):
        doe.runs_for_power(1, "~ x1", **options)
