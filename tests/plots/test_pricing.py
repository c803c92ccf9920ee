"""Lift, calibration, Lorenz and ROC curves, actual against expected, and relativities."""

import io
from itertools import pairwise

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.calibration import calibration_curve
from sklearn.metrics import roc_auc_score, roc_curve

import linkfit as lk
from linkfit.plots.exposure import band_names

RATE = "claims ~ area + age + offset(log(years))"


def policies(rows, seed=0):
    rng = np.random.default_rng(seed)
    area, age, years = rng.choice(list("ABC"), rows), rng.uniform(18, 80, rows), rng.uniform(0.1, 1, rows)
    claims = rng.poisson(years * np.exp(0.5 * (area == "B") - age / 60))
    return pd.DataFrame({"area": area, "age": age, "years": years, "claims": claims, "hit": claims > 0}).assign(
        code=rng.integers(0, 200, rows), day=pd.Timestamp("2020") + pd.to_timedelta(rng.integers(0, 700, rows), "D")
    )


@pytest.fixture(scope="module")
def book():
    return policies(2000)


@pytest.fixture(scope="module")
def fit(book):
    return lk.glm(RATE, book, "poisson")


@pytest.fixture
def heights(drawn):
    """The y of the first line of some role."""
    return lambda where, role: np.asarray(drawn(where, role)[0].get_ydata())


@pytest.fixture
def limits(drawn):
    """The lower and the upper ends of the first intervals."""
    return lambda where: np.array(drawn(where, "intervals")[0].get_segments())[:, :, 1].T


def words(figure):
    return " ".join(" ".join(text.get_text().split()) for text in figure.findobj(mpl.text.Text))


MODELS = {
    "glm": lambda d: lk.glm(RATE, d, "poisson"),
    "weights": lambda d: lk.lm("I(claims / years) ~ area + age", d, weights="years"),
    "parts": lambda d: lk.glm(RATE, d, "poisson", hurdle="~ age"),
    "ridge": lambda d: lk.ridge(RATE, d, family="poisson", lambdas=[1.0]),
    "lasso": lambda d: lk.lasso(RATE, d, family="poisson", lambdas=[0.001]),
}


@pytest.mark.parametrize("name", MODELS)
def test_held_out_rates_are_those_of_the_tables(name, book, heights, drawn):
    model, new = MODELS[name](book), policies(500, 1)
    for figure, table in [
        (model.plot("lift", data=new, bands=5), model.actual_expected("fitted", new, bands=5)),
        (model.plot("actual_expected", data=new, by="day"), model.actual_expected("day", new)),
    ]:
        bars = np.array([bar.get_height() for bar in drawn(figure, "exposure")])
        assert bars.sum() == pytest.approx(new.years.sum())
        assert heights(figure, "actual") @ bars == pytest.approx(new.claims.sum())
        assert_allclose(heights(figure, "expected"), table.expected / table.exposure)
    lift, calibration = model.plot("lift", data=new), model.plot("calibration", data=new)
    assert_allclose(drawn(calibration, "actual")[0].get_data(), [heights(lift, "expected"), heights(lift, "actual")])
    x, y = drawn(model.plot("gini", data=new), "curve")[0].get_data()
    assert 1 - 2 * np.trapezoid(y, x) == pytest.approx(model.score(new)["gini"])


def test_double_lift_shows_both_fits(fit, book, heights):
    other = fit.update(". ~ . - area")
    table = fit.actual_expected(other)
    for kind in ("lift", "double_lift"):
        figure = fit.plot(kind, against=other)
        for column in ("actual", "expected", "other"):
            assert_allclose(heights(figure, column), table[column] / table.exposure)


def test_binary_curves_agree_with_scikit_learn(book, drawn):
    model = lk.glm("hit ~ area + age", book[:1000], "binomial")
    y, p = book.hit[:1000], model.predict(book[:1000])
    auc, roc, lorenz = roc_auc_score(y, p), model.plot("roc"), model.plot("gini")
    assert_allclose(drawn(roc, "curve")[0].get_data(), roc_curve(y, p, drop_intermediate=False)[:2], atol=1e-12)
    assert f"AUC = {auc:.3f}" in words(roc)
    assert f"Gini = {2 * auc - 1:.3f}" in words(lorenz)
    own, best = (0.5 - np.trapezoid(*drawn(lorenz, role)[0].get_data()[::-1]) for role in ("curve", "perfect"))
    assert own / best == pytest.approx(2 * auc - 1)
    points = drawn(model.plot("calibration"), "actual")[0].get_data()
    assert_allclose(points[::-1], calibration_curve(y, p, n_bins=10, strategy="quantile"))


def test_a_long_curve_is_thinned(drawn):
    model = lk.glm("hit ~ age", policies(30_000), "binomial")
    x, y = drawn(model.plot("roc"), "curve")[0].get_data()
    assert len(x) < 2100
    assert np.trapezoid(y, x) == pytest.approx(model.score()["auc"], abs=1e-4)


def test_single_cells_get_the_exact_intervals(limits):
    cells = pd.DataFrame({"x": [0, 1, 2], "k": [0, 3, 14], "n": [20, 20, 20]})
    exact = [stats.binomtest(k, 20).proportion_ci() for k in cells.k]
    assert_allclose(limits(lk.glm("cbind(k, n - k) ~ x", cells, "binomial").plot("calibration")).T, exact)
    garwood = np.nan_to_num([stats.chi2.ppf(0.025, 2 * cells.k), stats.chi2.ppf(0.975, 2 * cells.k + 2)]) / 40
    assert_allclose(limits(lk.glm("k ~ x + offset(log(n))", cells, "poisson").plot("calibration")), garwood)


def test_a_mean_gets_students_interval_and_frequencies_count_as_rows(frame, limits):
    groups = frame.loc[frame.index.repeat(frame.n)].groupby("g").z
    expected = sorted((stats.ttest_1samp(z, 0).confidence_interval(0.9) for _, z in groups), key=sum)
    assert_allclose(limits(lk.lm("z ~ g", frame, freq="n").plot("calibration", level=0.9)).T, expected)


def test_intervals_cover_although_the_family_is_wrong(limits):
    rng = np.random.default_rng(0)
    counts = pd.DataFrame({"x": rng.uniform(size=40_000), "k": rng.negative_binomial(0.5, 0.2, 40_000)})
    lower, upper = limits(lk.glm("k ~ x", counts, "poisson").plot("calibration", bands=200))
    # The variance is five times the mean of 2, so that Poisson intervals would cover 62%.
    assert 0.9 < np.mean((lower < 2) & (upper > 2)) < 0.995


def test_relativities_are_those_of_the_rating_table(book, drawn, heights, limits):
    model = lk.glm("claims ~ area * ns(age, 2) + offset(log(years))", book, "poisson")
    table, figure = model.rating_table(base={"area": "B"}), model.plot("relativity", base={"area": "B"})
    area, age, both = figure.axes[:3]
    assert_allclose([heights(area, "relativity"), *limits(area)], table.loc["area"].iloc[:, :3].T)
    assert_allclose([bar.get_height() for bar in drawn(figure, "exposure")[:3]], book.groupby("area").years.sum())
    assert_allclose(drawn(age, "relativity")[0].get_data(), [list(table.loc["age"].index), table.relativity["age"]])
    assert_allclose(np.ravel([line.get_ydata() for line in drawn(both, "relativity")]), table.relativity["area:age"])
    assert len(drawn(model.plot("relativity", terms="area"), "relativity")) == 1
    assert len(drawn(model.plot("relativity", x="age"), "relativity")) == 1 + 3


def test_dates_missing_numbers_and_levels_without_events(book):
    odd = book.assign(age=book.age.where(book.code > 9), claims=book.claims * (book.area != "C"))
    with pytest.warns(lk.LinkfitWarning):
        model = lk.glm("claims ~ area + day + ifelse(is.na(age), 40, age)", odd, "poisson")
    text = words(model.plot("relativity"))
    assert "Not shown: 1 with no events" in text
    assert "Where it is missing" in text
    assert "(Missing)" in words(model.plot("actual_expected"))


@pytest.mark.parametrize("kind", ["relativity", "actual_expected"])
def test_many_levels_stay_legible(kind):
    model = lk.glm("I(claims + 1) ~ factor(code) + age", policies(2000), "poisson")
    figure = model.plot(kind)
    figure.draw_without_rendering()
    assert "largest of 200 levels" in words(figure)
    places = [tick.get_window_extent().x1 for tick in figure.axes[0].get_xticklabels()]
    assert min(b - a for a, b in pairwise(places)) > 8 * 2**0.5 * figure.dpi / 72


@pytest.mark.parametrize("term", ["cut(years, 3)", "I(years > 0.5)", "addNA(cut(years, 3))"])
def test_a_number_that_the_model_bands_is_drawn_in_bands(book, drawn, term):
    assert len(drawn(lk.glm(f"claims ~ {term}", book, "poisson").plot("actual_expected"), "exposure")) == 10


def test_bands_have_short_and_distinct_names():
    assert band_names(pd.Index([0.1 + 0.2, 2e6 / 3, np.nan])) == ["0.3", "666,667", "(Missing)"]
    assert band_names(pd.Index([1.00001, 1.00002])) == ["1.00001", "1.00002"]
    assert band_names(pd.IntervalIndex.from_breaks([-1.0, 0.0, 0.5])) == ["-1 to 0", "0 to 0.5"]


def test_streamed_rows_draw_the_same(fit, book, tmp_path):
    book.to_parquet(path := tmp_path / "book.parquet")
    for kind in ("lift", "calibration", "gini", "actual_expected", "relativity"):
        with lk.options(memory="10KB"):
            streamed = lk.glm(RATE, path, "poisson").plot(kind)
        for one, other in zip(streamed.axes[0].lines, fit.plot(kind).axes[0].lines, strict=True):
            assert_allclose(one.get_xydata(), other.get_xydata(), atol=1e-7)


def test_unseen_levels_are_refused_or_left_out(fit, book):
    new = book[:100].assign(area=["D"] * 10 + ["A"] * 90)
    for kind in ("lift", "calibration", "gini", "actual_expected"):
        with pytest.raises(lk.LinkfitError, match="D"):
            fit.plot(kind, data=new)
        assert "On 90 rows" in words(fit.plot(kind, data=new, unseen="missing"))


def test_each_outcome_has_its_shares(book, drawn):
    model = lk.multinom("area ~ age", book)
    shares = [line.get_ydata() for line in drawn(model.plot("actual_expected", x="hit"), "actual")]
    assert_allclose(shares, pd.crosstab(book.area, book.hit, normalize="columns"))
    for kind in ("lift", "double_lift", "gini", "roc", "calibration", "relativity"):
        with pytest.raises(lk.LinkfitError, match=f"no '{kind}' plot"):
            model.plot(kind)


@pytest.mark.parametrize("kind", ["lift", "calibration", "gini", "actual_expected", "relativity"])
def test_labels_and_titles_stay_as_written(fit, kind):
    figure = fit.plot(kind, labels={"claims": r"$\n$", "area": r"$\a$", "area[A]": r"$\b$"}, title=r"$\t$")
    with mpl.rc_context({"svg.fonttype": "none"}):
        figure.savefig(buffer := io.StringIO(), format="svg")
    wanted = {"relativity": "tab", "actual_expected": "tabn"}.get(kind, "tn")
    assert all(f"$\\{letter}$" in buffer.getvalue() for letter in wanted)


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("roc", {}, "'roc' plot is for a binomial"),
        ("double_lift", {}, "against="),
        ("lift", {"bands": 1}, "bands="),
        ("calibration", {"level": 95}, "between 0 and 1"),
        ("actual_expected", {"by": "age", "x": "age"}, "Give one"),
        ("relativity", {"x": "aera"}, "Did you mean 'area'"),
        ("gini", {"data": policies(50).assign(claims=0)}, "nothing to rank"),
    ],
)
def test_a_mistake_names_its_remedy(fit, kind, options, message):
    with pytest.raises(lk.LinkfitError, match=message):
        fit.plot(kind, **options)


def test_a_linear_fit_of_any_sign_has_no_shares_or_relativities(frame):
    for kind, message in [("gini", "negative"), ("relativity", "link='log'")]:
        with pytest.raises(lk.LinkfitError, match=message):
            lk.lm("z ~ x", frame).plot(kind)


def test_the_one_interval_of_two_levels_is_in_view():
    fit = lk.glm("k ~ g", {"k": [50, 55], "g": ["a", "b"]}, "poisson")
    low, high = fit.plot("relativity").axes[0].get_ylim()
    margin = np.exp(1.96 * np.sqrt(1 / 50 + 1 / 55))
    assert low < 1.1 / margin < 1.1 * margin < high
