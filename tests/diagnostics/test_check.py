import numpy as np
import pandas as pd
import pytest

import linkfit as lk
from linkfit.diagnostics import symptoms
from linkfit.inference import replicates


def kinds(fit):
    return {finding.kind for finding in fit.check()}


@pytest.mark.filterwarnings("ignore::linkfit.BoundaryWarning")
def test_true_models_are_left_alone(true_fit, truth):
    rng = np.random.default_rng(0)
    assert np.mean([bool(true_fit(truth, rows, rng).check()) for rows in [150, 1_500] * 15]) <= 0.07


def test_small_groups_of_a_skewed_response_show_no_lack_of_fit():
    rng, x = np.random.default_rng(0), np.arange(40) // 2 / 20
    fits = [lk.glm("y ~ x", {"x": x, "y": rng.gamma(0.7, np.exp(x))}, "gamma", link="log") for _ in range(60)]
    assert np.mean([bool(fit.check()) for fit in fits]) <= 0.07


def _cells(family, rng, misfit=0.0, noise=1.5):
    """Many small groups of rows whose tails are longer than the family's."""
    cell = rng.integers(400, size=1_000)
    y = np.exp(4 + cell / 400 + rng.normal(0, misfit, 400)[cell]) * rng.lognormal(0, noise, len(cell))
    return {"x": cell / 400, "y": y if family == "gamma" else rng.poisson(y)}


@pytest.mark.parametrize("family", ["gamma", "poisson", "quasipoisson", "negbin"])
def test_long_tails_are_not_taken_for_a_lack_of_fit(family):
    rng = np.random.default_rng(0)
    fits = [lk.glm("y ~ x", _cells(family, rng), family, link="log") for _ in range(10)]
    assert not any(symptoms.fits_badly(fit._estimate) for fit in fits)


@pytest.mark.parametrize("misfit", [0.4, 3])
def test_slight_and_gross_misfits_show_despite_the_allowance_for_long_tails(misfit):
    rng = np.random.default_rng(0)
    fits = [lk.glm("y ~ x", _cells("gamma", rng, misfit, 0.5), "gamma", link="log") for _ in range(10)]
    assert all(symptoms.fits_badly(fit._estimate) for fit in fits)


def test_the_test_of_lack_of_fit_says_when_long_tails_explain_it():
    rng = np.random.default_rng(0)
    with pytest.warns(lk.DataWarning, match="Long tails"):
        result = lk.glm("y ~ x", _cells("poisson", rng), "poisson").lack_of_fit()
    assert "Long tails" in str(result)
    assert "tails" not in str(lk.glm("y ~ x", _cells("gamma", rng, 0.4, 0.5), "gamma", link="log").lack_of_fit())


def test_replicates_are_as_alike_by_frequency_as_when_repeated():
    rows = pd.DataFrame(_cells("gamma", np.random.default_rng(0)))[:100].assign(n=[1] * 95 + [2] * 5, w=[1, 3] * 50)
    counted = lk.glm("y ~ x", rows, "gamma", link="log", weights="w", freq="n")
    repeated = lk.glm("y ~ x", rows.loc[rows.index.repeat(rows.n)], "gamma", link="log", weights="w")
    first, second = (
        replicates._alike_in_replicates(fit._estimate, rows.x.nunique() - 2) for fit in (counted, repeated)
    )
    assert first == pytest.approx(second)


def test_collinearity_is_named_but_not_that_of_a_power(frame):
    frame["twin"] = frame.x + frame.z / 20
    assert "collinearity" in kinds(lk.lm("y ~ x + twin", frame))
    assert "collinearity" not in kinds(lk.lm("y ~ x + I(x^2) + z", frame))


def test_separation_is_named(frame):
    with pytest.warns(lk.SeparationWarning):
        assert kinds(lk.glm("I(x > 3) ~ x", frame, "binomial")) == {"separation"}


def test_a_clean_result_claims_only_what_was_looked_for(frame):
    assert "outliers" in lk.lm("z ~ x", frame).check().looked
    few = lk.lm("z ~ x", frame[:4]).check()
    assert "outliers" not in few.looked
    assert "Not checked for unequal variance, outliers, influence: there are too few" in repr(few)


def test_a_weak_sign_is_not_called_clean():
    # Pairs whose means zigzag about a line, just enough for a p-value between the checks' level and the usual one.
    x = np.repeat(np.arange(10), 2)
    fit = lk.lm("y ~ x", {"x": x, "y": x + 1.9 * (-1.0) ** x + np.tile([1, -1], 10)})
    assert 0.005 < fit.lack_of_fit().p_value < 0.05
    assert fit.check().doubtful == {"lack of fit": pytest.approx(fit.lack_of_fit().p_value)}
    assert "Weak signs" in repr(fit.check())


@pytest.mark.parametrize("others", [np.zeros(20), np.linspace(-1, 1, 20)])
def test_a_row_that_pulls_the_line_onto_itself_is_named(others):
    x = np.append(others, 100)
    result = lk.lm("y ~ x", {"x": x, "y": np.append(others + np.tile([1, -1], 10), 40)}).check()
    assert "row 20" in result.remarks["influence"]
    assert not any("influence" in sentence for sentence in result.coverage() if "sign of" in sentence)


def test_an_outlier_is_named_beside_unequal_variance():
    rng = np.random.default_rng(0)
    x = rng.normal(size=500)
    fit = lk.lm("y ~ x", {"x": x, "y": rng.normal(x, np.exp(x / 3)) + 20 * (np.arange(500) == 7)})
    assert [finding.kind for finding in fit.check()] == ["unequal variance", "outliers"]


def test_a_strong_sign_is_not_called_weak_and_every_check_is_accounted_for():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(2000, 12))).add_prefix("x").assign(a=rng.integers(0, 2, 2000))
    data["b"] = rng.integers(0, 2, 2000)
    result = lk.glm("y ~ .", data.assign(y=rng.poisson(np.exp(1 + data.a * data.b))), "poisson").check()
    assert [finding.kind for finding in result] == ["lack of fit"]
    assert "curvature" not in repr(result)
    assert {"missing term", "dispersion", "excess zeros", "outliers", "influence"} <= set(result.skipped)


def test_replicates_are_sought_once(frame, monkeypatch):
    calls, find = [], replicates.replicate_groups
    monkeypatch.setattr(replicates, "replicate_groups", lambda estimate: calls.append(1) or find(estimate))
    lk.lm("z ~ x", frame).check()
    assert len(calls) == 1


def test_a_sampling_weight_makes_no_outlier():
    rng = np.random.default_rng(0)
    x = rng.normal(size=1000)
    fit = lk.lm("y ~ x", {"x": x, "y": rng.normal(x), "w": rng.lognormal(4, 1, 1000)}, weights="w").robust("survey")
    flagged = fit.outliers()
    errors = fit.residuals("response")[flagged.index]
    np.testing.assert_allclose(flagged["deviance"], errors, rtol=0.1)
    assert len(flagged) < 30


def test_every_alias_is_named_with_its_partner():
    sheet = lk.doe.fractional(dict.fromkeys("ABCD", (-1, 1)), generators=["D = ABC"], randomize=False)
    with pytest.warns(lk.AliasWarning, match="B:C, which repeats A:D; B:D, which repeats A:C; C:D, which repeats A:B"):
        lk.lm("y ~ (A + B + C + D)^2", pd.concat([sheet, sheet]).assign(y=np.sin(np.arange(16))))


def test_the_summary_agrees_about_dispersion():
    students = lk.datasets.load("HairEyeColor")
    assert "with_dispersion" not in str(lk.loglin("~ Hair + Eye", students, freq="Freq"))
    absences = lk.glm("Days ~ Eth", lk.datasets.load("quine"), "poisson")
    assert "with_dispersion" in str(absences)
    assert "too small" not in str(absences.robust())


def test_multinomial(frame):
    fit = lk.multinom("g ~ x + z", frame)
    assert not fit.check()
    assert kinds(fit.update(data=frame.assign(z=frame.x + frame.z / 20))) == {"collinearity"}
    rows = fit.augment()
    # With an intercept, the fitted shares add up to the observed counts.
    np.testing.assert_allclose(rows[["fitted[a]", "fitted[b]", "fitted[c]"]].sum(), 20, rtol=1e-6)
    assert np.square(rows["residual"]).sum() == pytest.approx(fit.deviance)


def test_rows_on_disk_give_the_same_findings(tmp_path):
    rng = np.random.default_rng(0)
    x = rng.normal(size=40_000)
    data = pd.DataFrame({"x": x, "y": rng.normal(x + x**2 / 10, np.exp(x / 10)) + 12 * (np.arange(len(x)) == 7)})
    data.to_parquet(tmp_path / "rows.parquet", row_group_size=5_000)
    whole = lk.lm("y ~ x", data)
    with lk.options(memory="100KB"):
        streamed = lk.lm("y ~ x", tmp_path / "rows.parquet")
        assert kinds(streamed) == kinds(whole) == {"curvature", "unequal variance", "outliers"}
        np.testing.assert_allclose(streamed.outliers()["cooks_d"], whole.outliers()["cooks_d"])


def test_a_slope_is_sought_along_visits_that_enter_as_a_factor():
    rng = np.random.default_rng(0)
    subject, week = np.divmod(np.arange(200), 5)
    data = {"subject": subject, "week": week, "y": rng.normal(rng.normal(size=40)[subject] * (week - 2))}
    data["y"] += rng.normal(size=40)[subject]
    (finding,) = lk.lm("y ~ factor(week) + (1 | subject)", data).check()
    assert "(1 + week | subject)" in finding.step


def test_least_squares_is_not_cleared_of_separation(frame):
    assert "separation" not in lk.lm("z ~ x", frame).check().looked
    assert "separation" in lk.glm("hit ~ x", frame, "binomial").check().looked


def test_unequal_variance_names_the_power_that_ends_it():
    rng = np.random.default_rng(0)
    g = np.arange(200) % 4
    (finding, *_) = lk.lm("y ~ factor(g)", {"g": g, "y": rng.lognormal(g / 2, 0.3)}).check()
    assert "Or fit log(y)" in finding.message


def test_a_lack_of_fit_that_a_finding_cites_is_not_cleared():
    x = np.repeat(np.arange(8.0), 3)
    result = lk.lm("y ~ x", {"x": x, "y": x**2 + np.tile([-1, 0, 1], 8)}).check()
    assert "lack of fit p" in result[0].message
    assert "lack of fit" not in " ".join(result.coverage())


@pytest.mark.parametrize("center", [0, 3])
def test_only_centre_runs_clear_a_two_level_design_of_curvature(center):
    runs = lk.doe.factorial({"A": (1, 3), "B": (2, 6), "C": (0, 1)}, replicates=2, center=center, seed=1)
    runs["y"] = runs.A + runs.B + np.random.default_rng(0).normal(size=len(runs))
    found = lk.rsm("y ~ A + B + C", runs).check()
    assert ("curvature" in found.looked) == bool(center)
    assert ("add centre runs" in found.skipped.get("curvature", "")) != bool(center)


def test_replicates_that_agree_exactly_leave_the_classical_test_to_decide(frame):
    fit = lk.glm("k ~ x", frame.assign(k=5 * frame.k + 20, n=3), "negbin", freq="n")
    assert fit.lack_of_fit().statistic == pytest.approx(fit.deviance)
    assert "excess zeros" not in kinds(fit)
