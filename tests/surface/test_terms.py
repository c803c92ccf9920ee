"""Plain and single terms of a surface, its equation in natural units, and confirmation runs."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import linkfit as lk

RANGES = {"Time": (80, 90), "Temp": (1070, 1080), "Feed": (0.1, 0.3)}


def study(seed=1):
    sheet = lk.doe.ccd(RANGES, seed=seed)
    random = np.random.default_rng(seed)
    time, temp = sheet.Time_coded, sheet.Temp_coded
    sheet["z"] = random.normal(size=len(sheet)) + 50
    sheet["Line"] = random.permutation(np.resize(["east", "west"], len(sheet)))
    return sheet.assign(y=80 + time - 2 * time**2 + time * temp + 0.3 * random.normal(size=len(sheet)))


def test_plain_terms_are_coded_as_groups_are():
    sheet = study()
    grouped = lk.rsm("y ~ z + FO(Time, Temp) + TWI(Time, Temp) + PQ(Time)", sheet)
    plain = lk.rsm("y ~ z + Time * Temp + I(Time^2)", sheet)
    assert plain.coding == grouped.coding == {"Time": (80, 90), "Temp": (1070, 1080)}
    assert_allclose(plain.coef.rename({"I(Time^2)": "Time^2"})[grouped.coef.index], grouped.coef)
    assert_allclose(plain.optimize().point, grouped.optimize().point)


def test_a_factor_inside_another_function_is_not_coded():
    fit = lk.rsm("y ~ FO(Time) + log(Temp)", study())
    assert list(fit.coding) == ["Time"]


@pytest.mark.parametrize("seed", range(8))
def test_step_keeps_the_hierarchy_and_the_covariates(seed):
    sheet = study(seed).filter(regex="_coded|^[yz]$").rename(columns=lambda name: name.removesuffix("_coded"))
    chosen = lk.rsm("y ~ z + SO(Time, Temp, Feed)", sheet).step(criterion="bic")
    names = set(chosen.coef.index)
    assert {"Time^2", "Time:Temp"} <= names
    assert all(part.removesuffix("^2") in names for name in names for part in name.split(":"))
    assert "z" not in chosen.update(". ~ . + z").coding


def test_step_codes_the_factors_that_its_scope_adds():
    chosen = lk.rsm("y ~ FO(Time)", study()).step("~ . + SO(Time, Temp) + Time:Temp", "forward", "aic")
    assert "+ Time^2" in chosen.steps.change.tolist()
    assert all(pair == RANGES[name] for name, pair in chosen.coding.items())
    both = lk.rsm("y ~ FO(Time, Temp)", study()).step("~ SO(Time, Temp, Feed)")
    assert both.coef["Time:Temp"] == pytest.approx(1, abs=0.3)


def test_type_2_tests_each_term_after_those_that_do_not_contain_it():
    sheet = study()[2:]
    table = lk.rsm("y ~ Block + SO(Time, Temp)", sheet).anova(type=2)

    def squares(right):
        return lk.lm(f"y ~ Block + {right}", sheet.assign(a=sheet.Time - 85, b=sheet.Temp - 1075)).deviance

    assert table.sum_sq["Time"] == pytest.approx(squares("b + I(b^2)") - squares("a + b + I(b^2)"))
    assert table.sum_sq["Temp^2"] == pytest.approx(squares("a * b + I(a^2)") - squares("a * b + I(a^2) + I(b^2)"))


def test_a_mixtures_first_order_terms_stay_together():
    shares = np.random.default_rng(0).dirichlet([1, 1, 1], 20)
    blends = pd.DataFrame(shares, columns=list("abc"))
    blends["y"] = shares @ [5, 5, 9] + 20 * blends.a * blends.b + np.random.default_rng(1).normal(size=20) / 5
    fit = lk.rsm("y ~ 0 + FO(a, b, c) + TWI(a, b, c)", blends)
    assert fit.anova(type=2).df[:4].to_dict() == {"FO(a, b, c)": 2, "a:b": 1, "a:c": 1, "b:c": 1}
    assert fit.step(criterion="bic").coef.index.tolist()[:4] == ["a", "b", "c", "a:b"]


def test_update_takes_groups_apart_only_where_it_must():
    fit = lk.rsm("y ~ SO(Time, Temp, Feed)", study())
    fewer = fit.update(". ~ . - Time:Feed - Feed^2 - I(Temp^2)")
    assert set(fit.coef.index) - set(fewer.coef.index) == {"Time:Feed", "Feed^2", "Temp^2"}
    assert fewer.update(". ~ . + SO(Time, Temp, Feed)").deviance == pytest.approx(fit.deviance)
    assert fit.update(". ~ . - TWI(Time, Temp, Feed)").terms == ["FO(Time, Temp, Feed)", "PQ(Time, Temp, Feed)"]
    for each in (fit, fewer):
        with pytest.raises(lk.FormulaError, match="Remove those too") as refusal:
            each.update(". ~ . - Feed")
        assert "Feed" not in each.update(str(refusal.value).split("'")[1]).coding


@pytest.mark.filterwarnings("ignore::linkfit.ExtrapolationWarning")
def test_predicted_r_squared_is_that_of_leaving_out_each_run():
    sheet = study().assign(w=lambda d: 1 + d.run % 3)
    fit = lk.rsm("y ~ SO(Time, Temp)", sheet, weights="w")
    errors = [(sheet.y[at] - fit.update(data=sheet.drop(at)).predict(sheet.loc[[at]])).item() for at in sheet.index]
    assert fit.predicted_r_squared == pytest.approx(1 - sheet.w @ np.square(errors) / fit.null_deviance)
    assert f"Predicted R-squared: {fit.predicted_r_squared:.3f}"[:-1] in str(fit)


@pytest.mark.parametrize(
    "right", ["SO(Time, Temp, Feed) + z", "Time * Temp * Feed + I(Time^2)", "Line * FO(Time, Temp)"]
)
def test_the_equation_in_natural_units_predicts_as_printed(right):
    sheet = study()
    fit = lk.rsm(f"y ~ {right}", sheet)
    text = " ".join(fit.equation(units="natural").split("\n\n")[0].partition("=")[2].split())
    code = text.replace("^", "**").replace("[Line = west]", "(Line == 'west')")
    assert_allclose(eval(code, {}, dict(sheet.items())), fit.fitted, rtol=1e-3)


def test_predict_takes_an_optimum_as_it_is():
    fit = lk.rsm("y ~ Block + Line + z + SO(Time, Temp)", study())
    best = fit.optimize(at={"z": 51})
    band = fit.predict(best, interval="prediction").iloc[0]
    assert (band.fit, band.lower, band.upper) == pytest.approx((best.predicted, *best.prediction))
    rows = pd.DataFrame({**best.settings, "Block": ["B1", "B2"]})
    assert fit.predict(best).item() == pytest.approx(fit.predict(rows).mean())
    three = fit.predict(best, interval="prediction", weights=3).std_error.item()
    assert three**2 == pytest.approx(best.std_error**2 + fit.sigma**2 / 3)
    with pytest.raises(lk.LinkfitError, match="no setting of Temp"):
        fit.predict(best.point[:1])


@pytest.mark.parametrize("seed", range(6))
def test_an_optimum_keeps_to_constraints_and_beats_every_point_that_does(seed):
    random = np.random.default_rng(seed)
    sheet = lk.doe.factorial({"A": (0, 10), "B": (100, 200)}, levels=3)
    fit = lk.rsm("y ~ SO(A, B)", sheet.assign(y=random.normal(size=9)))
    best = fit.optimize(constraints=["10 * A + B <= 240", "-20 <= B / 5 - 4 * A < 30"])
    trials = pd.DataFrame(random.uniform([0, 100], [10, 200], (2000, 2)), columns=["A", "B"])
    rule = "10 * A + B <= 240.000001 and -20.000001 <= B / 5 - 4 * A <= 30.000001"
    assert best.point.to_frame().T.eval(rule).item()
    assert best.predicted >= fit.predict(trials.query(rule)).max()


@pytest.mark.parametrize(
    ("constraints", "message"),
    [
        (["A * B <= 3"], "not a linear constraint"),
        (["A + B"], "not a linear constraint"),
        (["__import__('os') <= 3"], "not a linear constraint"),
        (["A + C <= 3"], "'C' is not a numeric factor"),
        (["A >= 1", "A + B <= 1", "B >= 0", "B - A >= 0"], r"meet 'A >= 1', 'A \+ B <= 1', 'B - A >= 0' together"),
        (3, "list of text"),
    ],
)
def test_bad_constraints_are_named(constraints, message):
    sheet = lk.doe.factorial({"A": (0, 10), "B": (0, 10)}, center=2, seed=1)
    with pytest.raises(lk.LinkfitError, match=message):
        lk.rsm("y ~ A + B", sheet.assign(y=sheet.run**2)).optimize(constraints=constraints)


def test_each_fit_predicts_a_compromise_as_it_is():
    sheet = study().assign(cost=lambda d: d.Time + 3 * (d.Line == "west") + d.z)
    fits = [lk.rsm("y ~ Block + SO(Time, Temp)", sheet), lk.rsm("cost ~ Line + Time + Feed", sheet)]
    best = lk.desirability([lk.maximize(fits[0], 75, 82), lk.minimize(fits[1], 125, 145)])
    assert_allclose([fit.predict(best).item() for fit in fits], best.predicted)


def test_a_full_cubic_mixture_in_plain_terms_keeps_to_its_simplex():
    blends = lk.doe.mixture(["a", "b", "c"], degree=4, seed=1)
    fit = lk.rsm("y ~ 0 + a * b * c + a:b:I(a - b)", blends.assign(y=blends.c + np.sin(blends.run) / 50))
    assert fit.optimize().point.tolist() == pytest.approx([0, 0, 1])


def test_step_finds_the_published_interaction_in_a_plackett_burman_design():
    # Fatigue of castings: Hamada and Wu (1992), Journal of Quality Technology 24, 130-137.
    signs = "++-+++- +-+++-- -+++--- +++---+ ++---+- +---+-+ ---+-++ --+-++- -+-++-+ +-++-++ -++-+++ -------"
    runs = pd.DataFrame([[int(f"{sign}1") for sign in row] for row in signs.split()], columns=list("ABCDEFG"))
    runs["y"] = [6.058, 4.733, 4.625, 5.899, 7, 5.752, 5.682, 6.607, 5.818, 5.917, 5.863, 4.809]
    chosen = lk.rsm("y ~ .", runs).step("~ .^2")
    assert chosen.terms == ["F", "G", "F:G"]
    assert chosen.steps.aicc.iloc[-1] == pytest.approx(chosen.aic + 2 * 5 * 6 / (12 - 5 - 1))
    assert "by AICc" in str(chosen)


def test_step_finds_a_square_without_a_slope_and_stops_short_of_the_noise():
    sheet, random = lk.doe.definitive_screening(6, extra_runs=4, seed=1), np.random.default_rng(1)
    real, extra = {"x1", "x2", "x3", "x4", "x2:x3", "PQ(x4)"}, []
    for _ in range(4):
        y = sheet.eval("4 * x1 + 3 * x2 - 2 * x3 + 3 * x2 * x3 - 5 * x4**2") + random.normal(size=17)
        terms = set(lk.rsm("y ~ .", sheet.assign(y=y)).step("~ SO(x1, x2, x3, x4, x5, x6)").terms)
        assert terms >= real
        extra.append(len(terms - real))
    assert np.mean(extra) <= 1


@pytest.fixture
def blends():
    sheet = lk.doe.mixture(["R", "F", "S"], total=100, lower={"R": 40}, interior=True, seed=1)
    noise = np.random.default_rng(1).normal(0, 0.2, len(sheet))
    return sheet.assign(y=sheet.eval("10 * R_coded + 8 * S_coded + 12 * R_coded * S_coded") + noise)


def test_a_mixtures_plain_first_order_terms_stay_together(blends):
    plain, grouped = (lk.rsm(f"y ~ 0 + {terms}", blends) for terms in (".^2", "FO(R, F, S) + TWI(R, F, S)"))
    pd.testing.assert_frame_equal(plain.anova(type=2), grouped.anova(type=2))
    assert "FO(R, F, S)" in plain.step(criterion="bic").terms


def test_a_mixtures_natural_equation_is_scheffes(blends):
    text = str(lk.rsm("y ~ 0 + .^2", blends).equation(8, units="natural")).partition("=")[2]
    found = [float(each.split("*")[0].replace(" ", "")) for each in re.split(r"\s(?=[-+] )", text)]
    assert_allclose(found, lk.lm("y ~ 0 + (R + F + S)^2", blends).coef, rtol=1e-6)


def test_a_design_keeps_its_constraints_through_a_file_a_fit_and_more_runs(tmp_path):
    sheet = lk.doe.optimal({"A": (80, 90), "B": (170, 180)}, runs=10, constraints="A + B <= 265", seed=1)
    lk.doe.save(sheet.assign(y=sheet.A + 2 * sheet.B + np.sin(sheet.run) / 10), path := tmp_path / "runs.csv")
    fit = lk.rsm("y ~ SO(A, B)", path)
    fit.save(tmp_path / "fit.json")
    points = [each.optimize().point for each in (fit, lk.load(tmp_path / "fit.json"))]
    assert_allclose([*points, lk.desirability([lk.maximize(fit, 400, 500)]).point], [[85, 180]] * 3)
    assert_allclose(fit.optimize(region="box").point, [90, 180])
    assert lk.doe.optimal(augment=path, runs=14, seed=1).eval("A + B").max() <= 265
    stated, given = (lk.doe.evaluate(path, constraints=each).measures for each in (None, "A + B <= 265"))
    pd.testing.assert_frame_equal(stated, given)
