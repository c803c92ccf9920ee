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
    assert (
        " to 2020-02-2"
        in lk.lm("y ~ ns(day, df = 2)", data.assign(day=data.day - pd.Timedelta(days=4))).explain().sentences[0]
    )


def test_cells_without_their_margins_are_given_as_means(frame):
    with pytest.warns(lk.AliasWarning):
        sentence = lk.lm("y ~ g:factor(hit)", frame).explain().sentences[0]
    assert f"estimated as {frame.y[(frame.g == 'a') & (frame.hit == 0)].mean():.2f}" in sentence
