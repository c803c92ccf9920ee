import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import chi2_contingency

import linkfit as lk


@pytest.fixture
def students():
    return lk.datasets.load("HairEyeColor")


def test_independence_is_the_chi_square_test(students):
    fit = lk.loglin("~ Hair + Eye", students, freq="Freq")
    reference = chi2_contingency(students.pivot_table("Freq", "Hair", "Eye", aggfunc="sum", observed=True))
    assert_allclose(fit.goodness_of_fit("pearson").statistic, reference.statistic)
    assert_allclose(fit.cells()["expected"], reference.expected_freq.ravel())


def test_cases_counts_and_a_response_give_one_table(students, same_fit):
    fit = lk.loglin("~ Hair*Eye + Sex", students, freq="Freq")
    same_fit(fit, lk.loglin("~ Hair*Eye + Sex", students.loc[students.index.repeat(students.Freq)]))
    same_fit(fit, lk.loglin("Freq ~ Hair*Eye + Sex", students))


def test_a_cell_that_no_row_has_counts_zero():
    data = pd.DataFrame({"a": list("xxxyy"), "b": list("uuvuu")})
    fit = lk.loglin("~ a + b", data)
    assert fit.cells()["observed"].tolist() == [2, 1, 2, 0]
    with pytest.warns(lk.SeparationWarning, match=r"a\[y\]:b\[v\]"):
        saturated = fit.update("~ .^2")
    assert_allclose(saturated.fitted, [2, 1, 2, 0])


def test_dropping_a_variable_keeps_the_table_and_adding_one_widens_it(students):
    fit = lk.loglin("~ Hair + Eye", students, freq="Freq")
    assert (fit.update("~ . - Eye").nobs, fit.update("~ . + Sex").nobs) == (16, 32)


def test_only_cells_can_be_scored(students):
    fit = lk.loglin("~ Hair*Eye + Sex", students, freq="Freq")
    assert_allclose(fit.score(students.rename(columns={"Freq": "count"}))["deviance"], fit.deviance)
    with pytest.raises(lk.DataError, match="predicts cells"):
        fit.score(students)


def hair_and_eye(**options):
    return lk.datasets.load("HairEyeColor").pivot_table("Freq", "Hair", "Eye", "sum", **options)


@pytest.mark.parametrize("shape", [lambda t: t, lambda t: t.T, lambda t: t.stack()])
@pytest.mark.parametrize("formula", ["~ Hair + Eye", "~ ."])
def test_a_table_with_named_axes(shape, formula):
    fit = lk.loglin(formula, shape(hair_and_eye()))
    assert (fit.deviance, fit.df_residual) == (pytest.approx(146.44358), 9)  # R's loglin
    assert fit.update(data=2 * hair_and_eye()).deviance == pytest.approx(2 * 146.44358)


def test_a_table_of_three_variables():
    table = lk.datasets.load("HairEyeColor").pivot_table("Freq", ["Sex", "Hair"], "Eye", "sum")
    assert lk.loglin("~ Hair*Eye + Sex", table).deviance == pytest.approx(19.85656)  # R's loglin


def test_margins_are_not_a_level():
    with pytest.raises(lk.DataError, match="without its margins"):
        lk.loglin("~ Hair + Eye", hair_and_eye(margins=True))


@pytest.mark.filterwarnings("ignore::linkfit.SeparationWarning")
def test_cells_of_an_empty_margin_take_no_degrees_of_freedom(students, tmp_path):
    possible = students[(students.Hair != "Black") | (students.Eye != "Green")]
    table = lk.loglin("~ Hair*Eye + Sex", possible, freq="Freq")
    # The same models on just the cells that can occur.
    rows = lk.glm("Freq ~ paste(Hair, Eye) + Sex", possible, "poisson")
    full = rows.update(". ~ paste(Hair, Eye) * Sex")
    assert table.df_residual == table.goodness_of_fit().df == rows.df_residual == 14
    larger = table.update("~ Hair*Eye*Sex")
    assert_allclose(lk.anova(table, larger), lk.anova(rows, full), atol=1e-8)
    assert larger.drop1().loc["Hair:Eye:Sex", "df"] == 14 - 3 - 3
    table.save(tmp_path / "fit.json")
    assert lk.load(tmp_path / "fit.json").df_residual == 14
