import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text
from numpy.testing import assert_allclose
from scipy.stats import norm

import linkfit as lk

R = json.loads((Path(__file__).parents[1] / "reference" / "figures.json").read_text())
BANDS = ["80-99", "100-129", "130+"]
LABELS = {
    "low": "Small baby",
    "lwt": "Weight of the mother before she was pregnant (lb)",
    "age": "Years",
    "smoke": "Tobacco",
    "race": "Group",
    "race[1]": "White",
    "race[2]": "Black",
    "race[3]": "Other",
}


@pytest.fixture(scope="module")
def births():
    data = lk.datasets.load("birthwt")
    return data.assign(band=pd.cut(data.lwt, [0, 99, 129, 300], labels=BANDS).astype(str))


@pytest.fixture(scope="module")
def fit(births):
    return lk.glm("low ~ age + lwt + factor(race) + smoke", births, "binomial")


def texts(figure):
    return [" ".join(text.get_text().split()) for text in figure.findobj(Text) if text.get_text()]


def rows(figure):
    return [text.get_text().strip() for text in figure.axes[0].get_yticklabels()]


def test_the_forest_has_the_tables_rows_in_the_order_asked_for(fit, drawn):
    figure = fit.plot("forest", exponentiate=True, terms=["smoke", "race"], labels=LABELS)
    assert rows(figure) == ["Tobacco", "Group", "White", "Black", "Other"]
    table = fit.table(exponentiate=True).to_frame().iloc[[5, 3, 4]]
    assert_allclose(drawn(figure, "estimates")[0].get_xydata(), np.column_stack([table.estimate, [0, 3, 4]]))
    assert_allclose(drawn(figure, "reference")[0].get_xydata(), [[1, 2]])
    assert figure.axes[0].get_xscale() == "log"
    assert 1 in figure.axes[0].get_xticks()


@pytest.mark.parametrize("curve", ["ns(lwt, 3)", "bs(lwt, 4)", "rcs(lwt, 3)", "poly(lwt, 2)"])
def test_a_curve_is_left_out_of_the_forest_and_named(births, curve):
    fit = lk.glm(f"low ~ {curve} + smoke", births, "binomial")
    figure = fit.plot("forest", exponentiate=True)
    assert rows(figure) == ["smoke"]
    assert any("Not shown" in text and curve in text for text in texts(figure))
    with pytest.raises(lk.LinkfitError, match="'ratio'"):
        fit.plot("forest", terms="lwt")


def test_a_risk_difference_is_in_percentage_points(births, drawn):
    figure = lk.glm("low ~ smoke", births, "binomial", link="identity").plot("forest")
    risks = births.groupby("smoke").low.mean()
    assert_allclose(drawn(figure, "estimates")[0].get_xdata(), 100 * (risks[1] - risks[0]))
    assert figure.axes[0].get_xlabel() == "Risk difference (percentage points)"


def test_an_infinite_limit_is_an_arrow(births, drawn):
    with pytest.warns(lk.SeparationWarning):
        fit = lk.glm("low ~ I(ftv == 6)", births, "binomial")
    figure = fit.plot("forest", exponentiate=True)
    left, right = drawn(figure, "arrows")
    assert_allclose(left.get_xdata(), figure.axes[0].get_xlim()[:1])
    assert not len(right.get_xdata())


def test_subgroups_are_drawn_with_their_counts_and_tests(births, drawn):
    figure = lk.glm("low ~ age + smoke", births, "binomial").plot(
        "subgroups", x="smoke", by="race", labels={key: text for key, text in LABELS.items() if key != "lwt"}
    )
    assert rows(figure) == ["Overall", "Group", "White", "Black", "Other"]
    assert_allclose(np.log(drawn(figure, "estimates")[0].get_xdata()), R["within"], rtol=1e-6)
    assert {"189", "59", "96", "23", f"{R['interaction_p'][0]:.3f}"} <= set(texts(figure))


def test_subgroups_beyond_the_model_take_labels(fit):
    labels = {**LABELS, "ht": "Hypertension", "ht[0]": "No", "ht[1]": "Yes", "age > 25[True]": "Older"}
    figure = fit.plot("subgroups", x="smoke", by=["ht", "age > 25"], labels=labels)
    assert rows(figure) == ["Overall", "Hypertension", "No", "Yes", "Years > 25", "No", "Older"]


def test_the_ratio_is_rs_and_its_band_closes_at_the_reference(births, drawn):
    fit = lk.glm("low ~ ns(lwt, 3) + smoke", births, "binomial")
    for ends, wanted in (([80, 165], [0, 1]), ([80, 250], [0, 2])):
        figure = fit.plot("ratio", reference=120, at={"lwt": ends}, level=0.9)
        band = drawn(figure, "band")[0].get_paths()[0].vertices
        value, error = np.take(R["log_ratio"], wanted), np.take(R["log_ratio_error"], wanted)
        assert_allclose(np.log(drawn(figure, "curve")[0].get_ydata()[[0, -1]]), value, rtol=1e-6)
        limits = np.log([np.unique(band[band[:, 0] == end, 1]) for end in ends])
        assert_allclose(limits, value[:, None] + np.outer(error, norm.ppf([0.05, 0.95])), rtol=1e-6)
        assert set(band[band[:, 0] == 120, 1]) == {1}
    assert figure.axes[0].get_yscale() == "log"
    assert drawn(figure, "histogram")


def test_each_group_has_a_difference_from_the_median(births, drawn):
    fit = lk.lm("bwt ~ ns(age, 2) * band + lwt", births).robust(cluster=np.arange(189) % 25)
    figure = fit.plot("ratio")
    assert [line.get_label() for line in drawn(figure, "curve")] == BANDS
    for band, line in zip(BANDS, drawn(figure, "curve"), strict=True):
        new = pd.DataFrame({"age": [*line.get_xdata(), births.age.median()], "band": band, "lwt": 100})
        *means, middle = fit.predict(new)
        assert_allclose(line.get_ydata(), np.subtract(means, middle), atol=1e-8)
    assert figure.axes[0].get_ylabel() == "Difference"


def test_a_rate_ratio_leaves_out_the_exposure(births, drawn):
    fit = lk.glm("ftv ~ age + offset(log(age))", births, "poisson")
    x, y = drawn(fit.plot("ratio", reference=20), "curve")[0].get_data()
    assert_allclose(y, np.exp(fit.coef["age"] * (x - 20)))


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("effect", {}),
        ("effect", {"x": "age", "at": {"race": [1, 2]}}),
        ("forest", {}),
        ("means", {"by": "smoke"}),
        ("marginal", {}),
        ("contrast", {"x": "race", "against": "all"}),
        ("subgroups", {"x": "race", "by": "smoke"}),
        ("ratio", {"x": "lwt"}),
        ("pairs", {}),
        ("probability", {}),
        ("box", {"x": "race"}),
        ("residuals", {"x": "lwt"}),
        ("fit", {}),
    ],
)
def test_labels_leave_no_name_of_a_column(fit, kind, options):
    shown = " ".join(texts(fit.plot(kind, labels=LABELS, **options)))
    assert not {"low", "lwt", "age", "smoke", "race"} & {word.strip(".,:") for word in shown.split()}
    assert "…" not in shown


def test_every_kind_of_fit_takes_labels_a_title_and_terms(births):
    labels = {"age": "Years", "band[130+]": "Heavy"}
    ridge, lasso = lk.ridge("bwt ~ age + band + ui", births), lk.lasso("bwt ~ age + band + ui", births, seed=1)
    for figure in (each.plot(labels=labels, title="$5 or $6", terms=["age", "band"]) for each in (ridge, lasso)):
        assert {"Years", "band: Heavy", r"\$5 or \$6"} <= set(texts(figure))
        assert "ui" not in texts(figure)
    table = lk.loglin("~ band + smoke", births)
    assert "Heavy" in texts(table.plot("mosaic", labels={"band[130+]": "Heavy"}))
    surface = lk.rsm("bwt ~ SO(age, lwt)", births, coding={"age": (14, 45), "lwt": (80, 250)})
    assert {"Years", "Mine"} <= set(texts(surface.plot("contour", labels={"age": "Years"}, title="Mine")))


def test_a_title_replaces_one_panels_and_stands_above_several(fit):
    assert fit.plot("qq", title="Mine").axes[0].get_title("left") == "Mine"
    assert fit.plot("forest", title="").axes[0].get_title("left") == ""
    assert fit.plot(title="Mine").get_suptitle() == "Mine"
    left, right = Figure().subplots(1, 2)
    fit.plot("qq", ax=left)
    fit.plot("forest", ax=right, title="Mine")
    assert (left.get_title("left"), right.get_title("left")) == ("Normal Q-Q", "Mine")


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("effect", {"x": "band"}),
        ("effect", {"x": "age"}),
        ("forest", {"terms": "band"}),
        ("means", {}),
        ("contrast", {"x": "age", "by": "band"}),
        ("marginal", {"x": "age", "by": "band"}),
        ("subgroups", {}),
        ("box", {"x": "band"}),
    ],
)
def test_bands_are_in_natural_order(births, kind, options):
    shown = texts(lk.lm("bwt ~ age * band", births).plot(kind, **options))
    assert list(dict.fromkeys(band for text in shown for band in BANDS if text.endswith(band))) == BANDS


def test_rows_and_cells_move_with_their_levels(births, spots, drawn):
    fit = lk.lm("bwt ~ band", births)
    assert_allclose(np.rint(spots(fit.plot("residuals", x="band"))[0]), births.band.map(BANDS.index))
    means = births.groupby("band").bwt.mean()[BANDS]
    assert_allclose(drawn(fit.plot("effect"), "curve")[0].get_ydata(), means)
    assert_allclose(drawn(fit.plot("means"), "estimates")[0].get_xdata(), means)
    tiles = drawn(lk.loglin("~ band + smoke", births).plot("mosaic", x="band"), "tiles")[0].get_paths()
    heights = np.array([np.ptp(tile.vertices[:, 1]) for tile in tiles])
    assert_allclose(heights / heights.sum(), births.band.value_counts(normalize=True)[BANDS])


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("qq", {"terms": "age"}, "no option terms=.*'forest'"),
        ("forest", {"terms": ["agee"]}, "no term 'agee'"),
        ("effect", {"terms": "age", "x": "age"}, "Give one of them"),
        ("forest", {"labels": {"race[4]": "?"}}, "no 'race\\[4\\]' to label"),
        ("qq", {"labels": ["age"]}, "a label for each name"),
        ("ratio", {}, "Choose with x= from age, lwt"),
        ("ratio", {"x": "race"}, "'contrast'"),
        ("ratio", {"x": "age", "by": "race"}, "does not interact"),
        ("ratio", {"x": "age", "reference": "20"}, "as a number"),
        ("ratio", {"x": "age", "at": {"age": 20}}, "reference="),
    ],
)
def test_a_mistake_says_what_to_use(fit, kind, options, message):
    with pytest.raises(lk.LinkfitError, match=message):
        fit.plot(kind, **options)


def test_a_report_is_labelled_throughout(births, tmp_path):
    fit = lk.glm("low ~ age + factor(race)", births, "binomial")
    fit.report(tmp_path / "report.html", labels=LABELS)
    page = (tmp_path / "report.html").read_text("utf-8")
    below_findings = page[page.rindex(">Estimates<") :]
    assert "Effect of Years" in below_findings
    assert not any(name in below_findings for name in (">age<", "factor(race)", ">race<", " age "))


def test_a_reports_terms_are_named_as_in_its_table(births, tmp_path):
    lk.lm("bwt ~ age + factor(race)", births).report(tmp_path / "report.html", labels={"age": "Years"})
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "factor(race)" not in page[page.index("Tests of terms") :]


@pytest.mark.parametrize("name", ["report.md", "report.PDF", "report.docx"])
def test_a_report_is_not_written_under_another_formats_name(fit, tmp_path, name):
    with pytest.raises(lk.LinkfitError, match=r"must end in \.html"):
        fit.report(tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_the_subgroups_of_a_labelled_indicator_name_its_values(fit):
    labels = {**LABELS, "smoke[0]": "Never", "smoke[1]": "Daily"}
    shown = " ".join(texts(fit.plot("subgroups", x="smoke", by="race", labels=labels)))
    assert "Tobacco: Daily vs Never, by subgroup" in shown
    assert "increase" not in shown


def test_the_subgroups_of_an_indicator_compare_1_with_0(fit):
    shown = " ".join(texts(fit.plot("subgroups", x="smoke", by="race")))
    assert "smoke: 1 vs 0, by subgroup" in shown
    assert "increase" not in shown


def test_by_gives_an_effect_plot_a_curve_for_each_level(fit, drawn):
    figure = fit.plot("effect", x="age", by="race", labels=LABELS)
    given = fit.plot("effect", x="age", at={"race": [1, 2, 3]})
    assert [line.get_label() for line in drawn(figure, "curve")] == ["White", "Black", "Other"]
    assert_allclose(*([line.get_xydata() for line in drawn(each, "curve")] for each in (figure, given)))


@pytest.mark.parametrize(
    ("shift", "scale", "dtype", "shown"),
    [(0, 1, float, "0"), (0, 1, "float32", "0"), (1e-9, 1e-9, float, "1e-09"), (2020.5, 0.1, float, "2020.5")],
)
def test_a_held_mean_has_the_digits_that_its_range_calls_for(births, shift, scale, dtype, shown):
    z = (shift + scale * (births.lwt - births.lwt.mean()) / births.lwt.std()).astype(dtype)
    figure = lk.lm("bwt ~ age + z", births.assign(z=z)).plot("effect", x="age")
    assert f"At z = {shown}. " in " ".join(texts(figure))


@pytest.fixture(scope="module")
def dated(births):
    day = pd.Timestamp("2020-01-01") + pd.to_timedelta(10 * (births.lwt - 80), "D")
    return lk.glm("low ~ day + age", births.assign(day=day), "binomial")


@pytest.mark.parametrize("kind", ["effect", "ratio", "residuals", "binned", "pairs", "probability"])
def test_dates_are_drawn_as_dates(dated, kind):
    figure = dated.plot(kind, x=["day", "age"] if kind == "probability" else "day")
    ax = figure.axes[-2 if kind == "pairs" else 0]
    places = {tick.get_text(): tick.get_position()[0] for tick in ax.get_xticklabels()}
    assert places["2021"] == (pd.Timestamp("2021") - pd.Timestamp("1970")).days


def test_captions_and_legends_spell_dates(dated, births, drawn):
    mean = pd.Timestamp("2020-01-01") + pd.Timedelta(days=round(10 * (births.lwt.mean() - 80)))
    assert f"At day = {mean:%Y-%m-%d}." in " ".join(texts(dated.plot("effect", x="age")))
    assert "2022-03-04" in texts(
        dated.plot("effect", x="age", at={"day": pd.to_datetime(["2021-01-01", "2022-03-04"])})
    )
    assert any(text.startswith("2020-01-01 to") for text in texts(dated.plot("box", x="day")))
    figure = dated.plot("ratio", x="day", reference=pd.Timestamp("1971-01-01") + pd.Timedelta(days=18_000))
    assert drawn(figure, "reference")[0].get_xdata() == 18_365
    assert "Reference: 2020-04-13." in " ".join(texts(figure))


def test_outcomes_take_the_labels_of_their_column(births):
    figure = lk.multinom("factor(race) ~ age", births).plot("forest", labels=LABELS)
    assert rows(figure) == ["Black vs White", "Years", "Other vs White", "Years"]
    assert "Each outcome is against White." in " ".join(texts(figure))


def test_the_caution_on_small_groups_stands_under_the_residuals(births):
    figure = lk.lm("bwt ~ age + (1 | band)", births).plot()
    assert ["Small groups" in " ".join(texts(ax)) for ax in figure.axes] == [True, False, False]
    assert not figure.get_suptitle()


def test_no_line_joins_the_rates_of_an_indicator(fit):
    lines = fit.plot("actual_expected", by="smoke").axes[0].get_lines()
    assert all(np.isnan(line.get_ydata()).all() for line in lines if line.get_linestyle() != "None")


def test_a_forest_says_at_which_level_a_main_effect_within_an_interaction_holds():
    fit = lk.glm("low ~ smoke * factor(race) + age", lk.datasets.load("birthwt"), "binomial")

    def words(terms):
        figure = fit.plot("forest", terms=terms, labels=LABELS, interval="wald")
        return " ".join(" ".join(each.get_text() for each in figure.findobj(Text)).split())

    assert "conditional on it: Tobacco where Group is White." in words(["smoke"])
    assert "conditional" not in words(["age"])


def test_a_forest_names_the_part_whose_terms_are_conditional():
    fit = lk.glm("ftv ~ age", lk.datasets.load("birthwt"), "poisson", hurdle="~ smoke * age")
    words = " ".join(each.get_text() for each in fit.plot("forest", interval="wald").findobj(Text))
    assert "Zeros: Terms within an interaction" in " ".join(words.split())
