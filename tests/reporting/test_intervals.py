import re

import numpy as np
import pandas as pd
import pytest

import linkfit as lk


def in_table(fit, **options):
    return re.findall(r"(\S+) +(\S+), (\S+) +\S+$", str(fit.table(**options)).rpartition("---")[0], re.MULTILINE)


def in_words(fit, **options):
    return re.findall(r"with (\S+) times .*?CI (\S+) to (\S+)\)", "\n".join(fit.explain(**options).sentences))


def in_forest(fit, **options):
    texts = [text.get_text() for text in fit.plot("forest", **options).axes[0].texts if text.get_gid() == "value"]
    return re.findall(r"(\S+) \((\S+), (\S+)\)", "\n".join(texts))


@pytest.fixture
def boundary():
    data = pd.DataFrame({"dose": range(6), "dead": [2, 3, 6, 9, 10, 10], "alive": [8, 7, 4, 1, 0, 0]})
    with pytest.warns(lk.BoundaryWarning):
        return lk.glm("cbind(dead, alive) ~ dose", data, "binomial", link="log")


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("family", ["binomial", "poisson", "quasipoisson"])
def test_table_sentences_and_forest_show_the_same_text(seed, family):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"g": np.resize([*"abc"], 90), "x": rng.normal(size=90), "flag": rng.integers(2, size=90)})
    data["y"] = rng.binomial(1, np.where(data.g == "a", 0.25, 0.6))
    fit = lk.glm("y ~ g + x + flag", data, family)
    for each in (fit, fit.robust()):
        assert len(shown := in_table(each, exponentiate=True)) == 4
        assert shown == in_words(each) == in_forest(each, exponentiate=True)
    assert in_table(fit, exponentiate=True, interval="wald") == in_words(fit, interval="wald")
    assert in_table(fit) == in_forest(fit)
    assert in_table(fit, interval="wald") == in_forest(fit, interval="wald")


@pytest.mark.parametrize(("right", "multiple"), [("lwt", 10), ("I(-lwt)", -10), ("log(lwt)", np.log(2))])
def test_a_multiple_of_one_coefficient_has_its_profile_limits(births, right, multiple):
    fit = lk.glm(f"low ~ {right}", births, "binomial")
    limits = np.sort(np.exp(multiple * fit.tidy(interval="profile")[["lower", "upper"]].iloc[1]))
    assert [*map(float, in_words(fit)[0][1:])] == pytest.approx(limits, abs=0.0051)


def test_a_combination_is_marked_as_walds(births):
    fit = lk.glm("low ~ poly(age, 2) + smoke", births, "binomial")
    assert ["Wald CI" in sentence for sentence in fit.explain().sentences] == [True, True, False]
    assert "Wald CI" not in " ".join(fit.explain(interval="wald").sentences)
    assert "CI" not in fit.explain(interval=None)


def test_a_separated_effect_keeps_its_finite_limit(frame):
    with pytest.warns(lk.SeparationWarning):
        fit = lk.glm("hit ~ g", frame.assign(hit=frame.hit * (frame.g != "c")), "binomial")
    assert f"ratio 0 to {in_table(fit, exponentiate=True)[1][2]})" in fit.explain().sentences[1]


@pytest.mark.parametrize("interval", ["profile", "wald"])
def test_a_boundary_fit_has_profiles_and_likelihood_ratios(boundary, interval):
    table = boundary.table(True, interval, "wald")
    assert "Profile-likelihood intervals; likelihood-ratio p-values." in table.notes
    assert table.to_frame()["p_value"][0] == pytest.approx(boundary.global_test().p_value, rel=1e-4)
    assert in_words(boundary, interval=interval) == in_table(boundary, exponentiate=True)


def test_a_boundary_fit_without_its_rows_has_no_intervals_or_tests(boundary, tmp_path):
    boundary.save(tmp_path / "fit.json")
    loaded = lk.load(tmp_path / "fit.json")
    assert not {"lower", "upper", "p_value"} & set(loaded.table().to_frame())
    assert "CI" not in loaded.explain()
    assert not in_forest(loaded)
    loaded.report(tmp_path / "report.html")
    assert "Wald test of" not in (tmp_path / "report.html").read_text("utf-8")
