import re

import numpy as np
import pandas as pd
import pytest

import linkfit as lk


def stated(fit, phrase):
    """The number in the first sentence with some phrase."""
    sentence = next(each for each in fit.explain().sentences if phrase in each)
    return float(re.search(r"(?:with|difference of|by) ([-+]?[\d.]+(?:e-?\d+)?) (?:times|in|for)", sentence)[1])


def predicted(fit, *rows):
    return fit.predict(pd.DataFrame([{"x": 2.0, "z": 0.0, "g": "a"} | row for row in rows]), scale="link").to_numpy()


@pytest.mark.parametrize(
    ("right", "phrase", "start", "end"),
    [
        ("x + g", "increase of 1 in x", {"x": 2}, {"x": 3}),
        ("I(x / 10)", "increase of 1 in x", {"x": 2}, {"x": 3}),
        ("log10(x)", "doubling of x", {"x": 1.5}, {"x": 3}),
        ("x + I(x^2)", "x from 2 to 3", {"x": 2}, {"x": 3}),
        ("poly(x, 3)", "x from 3 to 4", {"x": 3}, {"x": 4}),
        ("ns(x, df = 3) * g", "Where g is a, an increase in x from 2 to 3", {"x": 2}, {"x": 3}),
        ("g / x", "Where g is c, an increase of 1 in x", {"g": "c", "x": 2}, {"g": "c", "x": 3}),
        ("z * g", "Where z is 0, having g = c rather than a", {}, {"g": "c"}),
        ("hit + x", "Having hit = 1 rather than 0", {"hit": 0}, {"hit": 1}),
        ("I(x > 3)", "Having x > 3 rather than not", {"x": 2}, {"x": 4}),
        ("ns(x, df = 3) * g", "Where x is 1, having g = c", {"x": 1}, {"x": 1, "g": "c"}),
        ("log(x / 2) * g", "Where x is 2, having g = c", {"x": 2}, {"x": 2, "g": "c"}),
        ("scale(x) * g", "Where x is 3, having g = c", {"x": 3}, {"x": 3, "g": "c"}),
        ("C(g, contr.helmert)", "g = c rather than a", {}, {"g": "c"}),
    ],
)
def test_a_stated_effect_is_the_difference_of_two_predictions(frame, right, phrase, start, end):
    fit = lk.lm(f"y ~ {right}", frame.assign(x=np.linspace(1, 5, 60)))
    assert stated(fit, phrase) == pytest.approx(np.diff(predicted(fit, start, end))[0], abs=0.0051)


def test_an_interaction_is_a_ratio_of_ratios(frame):
    fit = lk.glm("k ~ g * log(x)", frame, "poisson")
    corners = predicted(fit, *({"g": g, "x": x} for g in "ac" for x in (2, 4)))
    assert stated(fit, "goes with having g = c") == pytest.approx(np.exp(corners @ [1, -1, -1, 1]), abs=0.0051)


def test_a_surface_is_explained_in_natural_units(frame):
    fit = lk.rsm("y ~ SO(x, z)", frame, coding={"x": (1, 5), "z": (-2, 2)})
    assert stated(fit, "x from 1 to 5 is") == pytest.approx(np.diff(predicted(fit, {"x": 1}, {"x": 5}))[0], abs=0.0051)


def test_an_orthogonal_polynomial_partner_is_averaged_over(frame):
    fit = lk.lm("y ~ poly(x, 2) * g", frame)
    average = (fit.predict(frame.assign(g="c")) - fit.predict(frame.assign(g="a"))).mean()
    assert stated(fit, "On average over the values of x, having g = c") == pytest.approx(average, abs=0.0051)


def test_a_surface_without_coding_is_explained_within_its_data(frame):
    fit = lk.lm("y ~ SO(x, z)", frame.assign(x=np.linspace(80, 90, 60), z=np.resize([10, 12, 16, 20], 60)))
    ends = predicted(fit, {"x": 80, "z": 15}, {"x": 90, "z": 15})
    assert stated(fit, "x from 80 to 90 is") == pytest.approx(np.diff(ends)[0], abs=0.0051)


def test_a_fraction_names_each_alias_with_its_partner(flat):
    runs = lk.doe.fractional(dict.fromkeys("ABCD", (-1, 1)), generators=["D = ABC"], randomize=False)
    runs["y"] = [45, 100, 45, 65, 75, 60, 80, 96]
    fit = lk.rsm("y ~ FO(A, C, D) + A:C", runs)
    assert all("A:C + B:D" in flat(each) for each in (fit.table(), fit.explain()))
    assert stated(fit, "A from -1 to 1 is") == np.diff(runs.groupby("A").y.mean())[0]


def test_no_component_of_a_mixture_changes_alone():
    blends = pd.DataFrame({"a": [1, 0, 0, 0.5, 0.5, 0], "b": [0, 1, 0, 0.5, 0, 0.5], "y": [11, 9, 17, 15, 18, 10]})
    (sentence,) = lk.rsm("y ~ 0 + FO(a, b, c)", blends.assign(c=1 - blends.a - blends.b)).explain().sentences
    assert "sum to a constant" in sentence


@pytest.mark.parametrize(("unit", "step"), [(1e6, "1000000"), (1e-6, "1e-06")])
def test_the_step_suits_the_units(frame, unit, step):
    fit = lk.glm("k ~ x", frame.assign(x=frame.x * unit), "poisson")
    assert stated(fit, f"of {step} in x") == pytest.approx(np.exp(fit.coef["x"] * unit), abs=0.0051)


def test_a_standard_deviation(frame):
    slope = np.polyfit(frame.x, frame.y, 1)[0] * frame.x.std()
    assert stated(lk.lm("y ~ scale(x)", frame), "one standard deviation") == pytest.approx(slope, abs=0.0051)


@pytest.mark.parametrize("right", ["x + I(x * z)", "x + I(x^2):g"])
def test_no_effect_is_claimed_for_what_cannot_change_alone(frame, right):
    assert not any("associated" in each for each in lk.lm(f"y ~ {right}", frame).explain().sentences)


def test_an_exposure_is_named_and_no_cause_is_claimed(frame, flat):
    text = flat(lk.glm("k ~ x + offset(log(n))", frame, "poisson").explain())
    assert "rate of k per unit of n" in text
    assert "do not show cause" in text


def test_equation_has_the_coefficients_of_r(flat):
    equation = lk.lm("stack.loss ~ .", lk.datasets.load("stackloss")).equation()
    assert flat(equation) == "E[stack.loss] = -39.92 + 0.7156 * Air.Flow + 1.295 * Water.Temp - 0.1521 * Acid.Conc."
    assert r"-39.92 + 0.7156 \cdot \text{Air.Flow}" in equation.to_latex()


def test_equation_evaluates_to_the_linear_predictor(frame, flat):
    fit = lk.glm("k ~ g * x + offset(log(n))", frame, "poisson")
    left, right = flat(fit.equation(digits=12).split("\n\n")[0]).split(" = ", 1)
    right = re.sub(r"\[g = (\w)\]", r"(g == '\1')", right)
    assert left == "log(E[k])"
    np.testing.assert_allclose(frame.eval(right, engine="python"), fit.linear_predictor, atol=1e-9)


def test_dates_count_in_days(frame):
    data = frame.assign(day=pd.date_range("2020-01-01", periods=60, freq="2D"))
    assert "10 days in day" in lk.lm("y ~ day", data).explain().sentences[0]
    sentence = lk.lm("y ~ ns(day, df = 2)", data).explain().sentences[0]
    stops = pd.to_datetime(re.findall(r"\d{4}-\d\d-\d\d", sentence))
    assert (abs(stops - pd.DatetimeIndex(data.day.quantile([0.25, 0.5]))) <= pd.Timedelta(days=5)).all()


def test_cells_without_their_margins_are_given_as_means(frame):
    with pytest.warns(lk.AliasWarning):
        sentence = lk.lm("y ~ g:factor(hit)", frame).explain().sentences[0]
    assert f"estimated as {frame.y[(frame.g == 'a') & (frame.hit == 0)].mean():.2f}" in sentence


def test_averages_say_when_they_are_not_the_populations():
    herds = lk.datasets.load("cbpp")
    formula = "cbind(incidence, size - incidence) ~ period"
    mixed, plain = (lk.glm(formula + more, herds, "binomial").explain() for more in (" + (1 | herd)", ""))
    assert ["in a typical group differs" in each for each in mixed.averages] == [True] * 3
    assert 'marginal(groups="average")' in " ".join(mixed.notes)
    assert "group" not in plain


def test_beside_risk_ratios_the_averages_are_in_percentage_points():
    said = lk.glm("low ~ smoke", lk.datasets.load("birthwt"), "poisson").robust().explain()
    assert f"probability of low = 1 differs by {100 * (30 / 74 - 29 / 115):+.1f} percentage points" in said.averages[0]
