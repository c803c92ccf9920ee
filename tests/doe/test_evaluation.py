import numpy as np
import pytest
from numpy.testing import assert_allclose

import linkfit as lk
from linkfit import doe


def measures(sheet, *arguments, **options):
    return doe.evaluate(sheet, *arguments, **options).measures.iloc[0]


def test_an_orthogonal_design_is_ideal_for_a_plane():
    found = measures(doe.plackett_burman(5, runs=12, seed=1))
    assert_allclose(found.filter(like="efficiency").astype(float), 1, atol=1e-3)
    assert_allclose([found.mean_variance, found.max_variance, found.max_leverage], [(1 + 5 / 3) / 12, 0.5, 0.5])
    assert found.rotatable


def test_the_three_level_square(quadratic):
    sheet = doe.factorial(2, levels=3, seed=1)
    found, x = measures(sheet), quadratic(sheet)
    # The ideal design puts these shares on each corner, on each side and at the centre (Kiefer).
    shares = np.array([0.0962, 0.08015, 0.1458])[(sheet.x1.abs() + sheet.x2.abs()).astype(int)]
    ratio = np.linalg.det(x.T @ x / 9) / np.linalg.det(x.T * shares @ x)
    assert found.d_efficiency == pytest.approx(ratio ** (1 / 6), abs=1e-3)
    assert found.g_efficiency == pytest.approx(6 / (9 * 29 / 36))
    assert found.rotatability == pytest.approx(169 / 172)
    assert not found.rotatable


def test_a_and_i_efficiency_of_a_quadratic():
    # Shares of 1/4, 1/2, 1/4 are ideal for both, with a trace of 8 and a mean variance of 32/15.
    found = measures(doe.factorial(1, levels=3, seed=1), "~ SO(x1)")
    assert_allclose([found.a_efficiency, found.i_efficiency], [8 / 9, (32 / 15) / (12 / 5)], atol=1e-3)


def test_mean_variance_in_a_sphere():
    found = measures(doe.factorial(3, seed=1), region="sphere", radius=2)
    assert found.mean_variance == pytest.approx((1 + 4 * 3 / 5) / 8, rel=1e-3)
    assert found.max_variance == pytest.approx(5 / 8)


def test_variance_equals_that_of_r():
    sheet = doe.ccd({"a": (80, 90), "b": (10, 12)}, seed=1, step=0)
    variance = doe.evaluate(sheet).variance({"a": [85, 90, 85], "b": [11, 11, 12.4]})
    assert_allclose(14 * variance.design, [2.333333, 3.645833, 8.473033], rtol=1e-6)


@pytest.mark.parametrize("alpha", ["rotatable", "orthogonal"])
def test_blocked_design_agrees_with_a_fit(alpha):
    sheet = doe.ccd(3, alpha=alpha, center=(4, 2), seed=1).assign(y=np.random.default_rng(1).normal(size=20))
    formula = "y ~ Block + SO(x1, x2, x3)"
    fit, evaluation = lk.lm(formula, sheet), doe.evaluate(sheet, formula)
    found, x = evaluation.measures.iloc[0], np.asarray(fit.model_matrix())
    assert_allclose(evaluation.std_error.design[1:], fit.se[2:] / fit.sigma)
    assert found.max_leverage == pytest.approx(np.diag(x @ np.linalg.pinv(x)).max())
    assert (found.df_residual, found.df_lack_of_fit, found.df_pure_error) == (9, 5, 4)
    assert found.orthogonal_blocks == (alpha == "orthogonal")
    assert measures(sheet, blocks=False).rotatable == (alpha == "rotatable")


def test_power_is_that_of_the_two_sample_t_test():
    sheet = doe.factorial(1, replicates=8, seed=1)
    # R: power.t.test(n = 8, delta = 2, strict = TRUE)
    assert doe.evaluate(sheet).power.design["x1"] == pytest.approx(0.960220772673)
    assert doe.evaluate(sheet, effect=1e-6, significance=0.1).power.design["x1"] == pytest.approx(0.1)
    assert doe.evaluate(sheet, effect=500).power.design["x1"] == 1


def test_a_design_that_cannot_estimate_the_model_keeps_the_rest():
    evaluation = doe.evaluate({"square": doe.factorial(2, center=3, seed=1), "ccd": doe.ccd(2, seed=1)})
    assert evaluation.measures.estimable.tolist() == [False, True]
    assert evaluation.measures.loc["square", ["d_efficiency", "df_pure_error"]].tolist() == [0, 2]
    assert_allclose(evaluation.std_error.square, [3**-0.5, 0.5, 0.5, 0.5, np.nan, np.nan])
    assert_allclose(evaluation.variance({"x1": [1, 1], "x2": [1, 0]}).square, [1, np.inf])
    assert "square: It cannot estimate the model: there is no separate estimate of x1^2, x2^2" in repr(evaluation)
    with pytest.warns(lk.DataWarning, match="'square'"):
        evaluation.plot()


def test_a_saturated_design_has_no_power():
    evaluation = doe.evaluate(doe.fractional(3, runs=4, seed=1))
    assert evaluation.power.design.isna().all()
    assert "No runs are left" in repr(evaluation)


def test_plain_settings_with_a_coding():
    factors = {"a": (1, 4), "b": (1, 2)}
    sheet = doe.ccd(factors, blocks=1, step=0, seed=1)
    assert measures(sheet[["a", "b"]], coding=factors).rotatability == pytest.approx(1)


def test_plots_show_the_variance():
    evaluation = doe.evaluate(doe.factorial({"a": (0, 1), "b": (5, 7)}, seed=1))
    fraction, dispersion = evaluation.plot(scaled=True).axes
    assert_allclose(fraction.lines[0].get_ydata()[[0, -1]], [1, 3], atol=1e-3)
    distance, variance = dispersion.lines[0].get_data()
    assert_allclose(variance, 1 + distance**2)
    contour = evaluation.plot("contour", x="b").axes[0]
    assert (contour.get_xlabel(), contour.get_ylabel()) == ("b", "a")


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        (lambda sheet: doe.evaluate([sheet, doe.ccd(3, seed=1)]), "'design 1' lacks x3"),
        (lambda sheet: doe.evaluate([]), "no design"),
        (lambda sheet: doe.evaluate(sheet, region="ball"), "Unknown region"),
        (lambda sheet: doe.evaluate(sheet, significance=5), "under 1"),
        (lambda sheet: doe.evaluate(sheet, "~ x1 + I(2 * x1)"), "repeat"),
        (lambda sheet: doe.evaluate(sheet, "SO(x1, x2)").plot(), "no variance to plot"),
        (lambda sheet: doe.evaluate(sheet).plot("contour", x="x9"), "Unknown factor"),
    ],
)
def test_impossible_requests(request_, message):
    with pytest.raises(lk.LinkfitError, match=message):
        request_(doe.factorial(2, seed=1))


def test_categories_are_averaged_over_their_levels():
    sheet = doe.factorial({"A": (0, 1), "S": list("xyz")}, replicates=2, seed=1)
    evaluation = doe.evaluate([sheet, doe.factorial({"A": (0, 1), "S": list("zxy")}, replicates=2, seed=2)])
    found = evaluation.measures
    assert_allclose(
        found[["mean_variance", "max_variance", "d_efficiency"]], [[1 / 4 + 1 / 36, 1 / 3, 1]] * 2, rtol=1e-3
    )
    assert found.rotatability.isna().all()
    assert_allclose(evaluation.variance({"A": [0.5], "S": ["z"]}), 1 / 4)
    assert len(evaluation.plot().axes) == 1
    with pytest.raises(lk.LinkfitError, match="no distance"):
        evaluation.plot("dispersion")


@pytest.mark.parametrize("options", [{}, {"total": 100, "lower": {"a": 20, "b": 5}}])
def test_the_simplex_lattice_is_ideal_for_its_model(options):
    evaluation = doe.evaluate(doe.mixture(list("abc"), seed=1, **options))
    found = evaluation.measures.iloc[0]
    assert_allclose([found.d_efficiency, found.g_efficiency], 1, atol=1e-3)
    # The mean squares of the six Lagrange polynomials on a triangle are 1/30 and 8/45.
    assert found.mean_variance == pytest.approx(3 / 30 + 3 * 8 / 45, rel=0.01)
    assert_allclose(evaluation.std_error.design, np.sqrt([1, 1, 1, 24, 24, 24]))
    assert evaluation.plot("contour").axes[0].get_xlabel() == "a"


def test_a_simplex_of_many_components_is_sampled_evenly():
    # Each share has a mean square of 2 / (q (q + 1)).
    assert measures(doe.mixture(9, 1, seed=1)).mean_variance == pytest.approx(2 / 10, rel=0.01)


def test_constraints_cut_the_region():
    sheet = doe.factorial({"A": (0, 2), "B": (0, 2)}, seed=1)
    # The variance is (1 + x^2) / 4, and on this triangle x has a density of (1 - x) / 2 with a mean square of 1/3.
    assert measures(sheet, "~ A", constraints="A + B <= 2").mean_variance == pytest.approx(1 / 3, rel=0.01)
    found = measures(sheet, constraints=["0.5 <= A <= 1.5", "B <= 1"])
    assert_allclose([found.mean_variance, found.max_variance], [(1 + 1 / 12 + 1 / 3) / 4, 2.25 / 4], rtol=0.01)


def test_alias_matrix_of_plackett_and_burman():
    matrix = doe.evaluate(doe.plackett_burman(5, runs=12, seed=1)).alias_matrix("~ .^2").loc["design"]
    for name in ["x1", "x2", "x3", "x4", "x5"]:
        assert_allclose(matrix.loc[name].abs(), [0 if name in pair else 1 / 3 for pair in matrix], atol=1e-10)


def test_alias_matrix_is_the_bias_of_a_blocked_fit():
    sheet = doe.ccd(2, center=(3, 1), seed=1).iloc[1:]
    matrix = doe.evaluate(sheet).alias_matrix().loc["design"]
    fit = lk.lm("y ~ Block + SO(x1, x2)", sheet.assign(y=sheet.x1_coded**3))
    assert matrix.shape == (6, 4)
    assert_allclose(matrix["I(x1^3)"][1:], fit.coef[2:], atol=1e-3)


@pytest.mark.parametrize("blocks", [1, 2])
def test_a_lost_run_costs_what_its_removal_does(blocks):
    sheet = doe.ccd(2, alpha="face", center=2, blocks=blocks, seed=1)
    whole = doe.evaluate(sheet)
    less = doe.evaluate([sheet.drop(at) for at in sheet.index])
    rises = less.std_error.div(whole.std_error.design, axis=0)[1:].max() - 1
    kept = less.measures.determinant * (len(sheet) - 1) / (whole.measures.determinant.item() * len(sheet))
    assert_allclose(whole.lost_run.std_error_rise, rises)
    assert_allclose(whole.lost_run.d_loss, 1 - kept)


def test_a_saturated_design_cannot_lose_a_run():
    lost = doe.evaluate(doe.fractional(3, runs=4, seed=1)).lost_run
    assert lost[["d_loss", "std_error_rise"]].to_numpy().tolist() == [[1, np.inf]] * 4
