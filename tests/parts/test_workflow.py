"""Terms, arguments, tables, and plots for models in parts."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import linkfit as lk
from linkfit.formula.terms import expand


def test_a_formula_keeps_its_parts_apart():
    formula = expand("y ~ zero(a * b - 1) + a + dispersion(1) + offset(t)")
    assert formula.term_labels == ("a", "zero(a)", "zero(b)", "zero(a:b)")
    assert str(formula) == "y ~ a + offset(t) + zero(0 + a + b + a:b) + dispersion(1)"
    assert expand(str(formula)).term_labels == formula.term_labels


def test_drop1_refits_without_each_term_of_each_part(inflated):
    table = inflated.drop1()
    assert list(table.index[1:]) == ["fem", "kid5", "ment", "zero(ment)"]
    with pytest.warns(lk.BoundaryWarning):
        smaller = [inflated.update(f". ~ . - {term}") for term in table.index[1:]]
    assert_allclose(table["aic"][1:], [fit.aic for fit in smaller])
    assert_allclose(table["p_value"][1:], [lk.anova(fit, inflated)["p_value"].iloc[1] for fit in smaller], rtol=1e-6)


def test_step_chooses_the_terms_of_each_part(simulated):
    start = lk.glm("visits ~ x + noise", simulated(0, 600), "poisson", zero="~ noise")
    chosen = start.step("~ . + zero(x)", criterion="bic")
    assert chosen.terms == ["x", "zero(x)"]
    assert chosen.bic == pytest.approx(chosen.steps["bic"].iloc[-1])


def test_update_changes_just_what_it_is_told(inflated, students):
    assert inflated.update("art ~ ment").formula == "art ~ ment + zero(ment)"
    assert inflated.update("art ~ ment + zero(. + fem)").terms == ["ment", "zero(ment)", "zero(fem)"]
    assert inflated.update(hurdle="~ . + fem").terms[-2:] == ["zero(ment)", "zero(fem)"]
    assert inflated.update(dispersion="~ .").terms[-3:] == ["dispersion(fem)", "dispersion(kid5)", "dispersion(ment)"]
    plain = inflated.update(zero=None)
    assert isinstance(plain, lk.GlmFit)
    assert plain.update(zero="ment").aic == pytest.approx(inflated.aic)
    assert isinstance(lk.lm("phd ~ ment", students).update(dispersion="~ fem"), lk.PartsFit)


def test_a_row_that_one_part_lacks_is_left_out_of_all(students):
    gaps = students.assign(phd=students.phd.mask(students.index % 10 == 0))
    fit = lk.glm("art ~ ment", gaps, "poisson", zero="~ phd")
    assert_allclose(fit.tidy(), fit.update(data=gaps.dropna()).tidy())
    assert fit.predict(gaps).isna().sum() == fit.n_dropped == 92


def test_a_hypothesis_names_its_part(inflated):
    zero = inflated.part("zero").loc["ment"]
    assert inflated.wald_test("zero(ment)").p_value == pytest.approx(zero.p_value)
    assert inflated.wald_test("ment").statistic == pytest.approx(inflated.tidy()["statistic"]["ment"] ** 2)
    assert inflated.contrast("zero(ment) + zero(Intercept)")["estimate"].iloc[0] == pytest.approx(
        inflated.part("zero")["estimate"].sum()
    )
    assert inflated.contrast("ment")["estimate"].to_dict() == pytest.approx(
        {"mean": inflated.coef["ment"], "zero": zero.estimate}
    )


@pytest.mark.parametrize("part", ["zero", "hurdle"])
def test_effects_are_on_the_overall_mean(students, part):
    fit = lk.glm("art ~ fem + ment", students, "negbin", **{part: "~ ment + mar"})

    def mean(**columns):
        return fit.predict(students.assign(**columns)).mean()

    slope = (mean(ment=students.ment + 1e-5) - mean(ment=students.ment - 1e-5)) / 2e-5
    wanted = [mean(fem="Women") - mean(fem="Men"), slope, mean(mar="Married") - mean(mar="Single")]
    assert_allclose(fit.marginal()["estimate"], wanted, rtol=1e-6)
    assert_allclose(fit.fitted, (1 - fit.predict(scale="zero")) * fit.predict(scale="conditional"))
    at = {"fem": "Men", "ment": 3, "mar": "Single"}
    assert_allclose(fit.means(at=at), fit.predict(pd.DataFrame([at]), interval="confidence"))


def test_errors_of_means_beyond_a_hurdle_with_theta_fixed(students):
    fit = lk.glm("art ~ 1", students, lk.NegativeBinomial(2), hurdle="~ 1")
    overall, positive, zero = (
        fit.predict(students[:1], scale, "confidence").iloc[0] for scale in ("response", "conditional", "zero")
    )
    # The overall mean is the product of two independent estimates.
    expected = np.hypot((1 - zero.fit) * positive.std_error, positive.fit * zero.std_error)
    assert overall.std_error == pytest.approx(expected)
    # The positive counts are of an exponential family, in which a mean's variance is the counts' over their number.
    counts = stats.nbinom(2, 2 / (2 + np.exp(fit.coef.iloc[0])))
    variance = counts.moment(2) / counts.sf(0) - positive.fit**2
    assert positive.std_error == pytest.approx(np.sqrt(variance / (students.art > 0).sum()))


def test_a_table_has_a_section_for_each_part(inflated):
    table = inflated.table(exponentiate=True, interval="wald", counts=True)
    assert "Counts (incidence rate ratio)" in str(table)
    assert "Zero inflation (odds ratio)" in str(table)
    row = table.to_frame().query("part == 'zero'").iloc[0]
    assert row.estimate == pytest.approx(np.exp(inflated.part("zero")["estimate"]["ment"]))
    assert row.events == 275
    assert "the odds of an excess zero in art" in " ".join(inflated.explain(interval="wald").sentences)


def test_the_rootogram_hangs_the_observed_counts_from_the_expected(students):
    fit = lk.glm("art ~ ment", students, "poisson", zero="~ ment")
    ax = fit.plot("rootogram").axes[0]
    zero, mean = fit.predict(scale="zero"), fit.predict(scale="conditional")
    expected = [((1 - zero) * stats.poisson.pmf(k, mean) + zero * (k == 0)).sum() for k in range(5)]
    assert_allclose(np.square(ax.lines[0].get_ydata()[:5]), expected)
    assert_allclose([bar.get_height() ** 2 for bar in ax.patches][:5], np.bincount(students.art)[:5])
    plain = fit.update(zero=None).plot("rootogram").axes[0]
    assert np.square(plain.lines[0].get_ydata()).sum() == pytest.approx(len(students))


def test_each_group_gets_its_own_parts(students):
    table = lk.by_group("art ~ ment", students, "poisson", zero="~ ment", by="fem")
    women = lk.glm("art ~ ment", students, "poisson", zero="~ ment", subset="fem == 'Women'")
    assert table["estimate"]["Women", "zero(ment)"] == pytest.approx(women.part("zero")["estimate"]["ment"])


@pytest.mark.parametrize(
    ("y", "family", "arguments", "message"),
    [
        ([0.2, 0.5, 1.0], "beta", {}, "1 in row 2.*quasibinomial"),
        ([0.2, 0.0, 0.7], "beta", {}, "0 in row 1.*hurdle="),
        ([20, 50, 70], "beta", {}, "20 in row 0.*Divide percentages"),
        ([2.5, 0.0, 1.0], "gamma", {}, "0 in row 1.*tweedie.*hurdle="),
        ([0, 2, 1.5], "poisson", {"zero": "~ 1"}, "1.5 in row 2.*whole"),
        ([0, -2, 1], "gamma", {"hurdle": "~ 1"}, "-2 in row 1.*gaussian"),
        ([0, 0, 0], "poisson", {"zero": "~ 1"}, "0 in every row"),
        ([0, 1, 1], "poisson", {"hurdle": "~ 1"}, "binomial"),
        ([0, 1, 1], "betabinomial", {}, "one trial"),
        ([0, 1, 2], "poisson", {"zero": "~ 1", "hurdle": "~ 1"}, "Give one"),
        ([0, 1, 2], "gamma", {"zero": "~ 1"}, "use hurdle="),
        ([0, 1, 2], "poisson", {"dispersion": "~ 1"}, "negbin"),
        ([0, 1, 2], "poisson", {"zero": True}, "takes a formula"),
        ([0, 1, 2], "poisson", {"zero": "y ~ 1"}, "only a right side"),
        ([0, 1, 2], "poisson", {"zero": "~ offset(x)"}, "Only the mean"),
        ([0, 1, 2], "poisson", {"zero": "~ 1", "link": "sqrt"}, "no sqrt link"),
        ([0, 1, 2], "poisson", {"zero": "~ 1", "firth": True}, "Firth"),
        ([0, 1, 2], "betta", {}, "beta"),
    ],
)
def test_a_refusal_names_the_cause_and_the_next_step(y, family, arguments, message):
    with pytest.raises(lk.LinkfitError, match=message):
        lk.glm("y ~ 1", {"y": y, "x": [1, 2, 3]}, family, **arguments)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit, d: lk.lm("art ~ zero(ment)", d), "no zero part"),
        (lambda fit, d: lk.ridge("art ~ phd + dispersion(ment)", d), "no dispersion part"),
        (lambda fit, d: fit.update(". ~ . + fem:zero(ment)"), "cannot interact"),
        (lambda fit, d: fit.add1("dispersion(fem)"), "Add one first"),
        (lambda fit, d: lk.anova(fit.update(zero=None), fit), "zero='~ 1' between"),
        (lambda fit, d: lk.anova(fit.update(zero=None, family="poisson"), fit), "at once"),
        (lambda fit, d: lk.anova(fit.update(hurdle="~ 1"), fit), "not nested"),
        (lambda fit, d: lk.anova(fit.update(hurdle="~ phd"), fit.update(hurdle="~ ment + fem")), "not nested"),
    ],
)
def test_what_has_no_meaning_is_refused(inflated, students, call, message):
    with pytest.raises(lk.LinkfitError, match=message):
        call(inflated, students)


def test_a_part_in_the_formula_is_never_dropped_quietly(students):
    written = lk.glm("art ~ fem + dispersion(fem)", students, "negbin", hurdle="~ 1")
    assert (
        written.terms == lk.glm("art ~ fem + dispersion(fem)", students, "negbin").terms == ["fem", "dispersion(fem)"]
    )
    with pytest.raises(lk.FormulaError, match=r"already has.*Take them out"):
        lk.glm("art ~ fem + zero(ment)", students, "poisson", zero="~ 1")
    with pytest.raises(lk.FormulaError, match=r"Take them out.*zero= or hurdle="):
        lk.glm("I(phd / 9) ~ fem + zero(ment)", students, "beta")


def test_a_part_can_be_empty(students):
    fit = lk.glm("art ~ ment", students, "negbin", dispersion="~ 0")
    assert fit.aic == pytest.approx(lk.glm("art ~ ment", students, lk.NegativeBinomial(1)).aic)
    assert "ment" in str(fit) + str(fit.table())


def test_a_dispersion_that_cannot_be_constant_nests_no_plain_fit(students):
    with pytest.raises(lk.LinkfitError, match="cannot be constant"):
        lk.anova(lk.glm("phd ~ 1", students), lk.glm("phd ~ fem", students, dispersion="~ 0 + ment"))


def test_prediction_limits_far_from_the_data_lie_either_side_of_the_mean():
    fit = lk.glm("bwt ~ 1", lk.datasets.load("birthwt"), dispersion="~ age")
    with pytest.warns(lk.ExtrapolationWarning):
        band = fit.predict({"age": [300]}, interval="prediction").iloc[0]
    assert band.upper - band.fit == pytest.approx(band.fit - band.lower)
    assert band.upper > band.fit


def test_streamed_rows_have_fitted_means(students, tmp_path):
    students.to_parquet(tmp_path / "d.parquet")
    fit = lk.glm("art ~ ment", students, "poisson", hurdle="~ 1")
    with lk.options(memory="1KB"):
        assert_allclose(pd.concat(fit.update(data=tmp_path / "d.parquet").fitted), fit.fitted)
