import io
import json
import shlex
import sys
from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import linkfit as lk
from linkfit.cli import main
from linkfit.sklearn import GLMClassifier, GLMRegressor

SLEEP = lk.datasets.load("sleepstudy")
FORMULA = "Reaction ~ Days + (Days | Subject)"


@pytest.fixture(scope="module")
def linear():
    return lk.lm(FORMULA, SLEEP)


@pytest.fixture(scope="module")
def rates():
    return lk.glm("incidence ~ period + offset(log(size)) + (1 | herd)", lk.datasets.load("cbpp"), "negbin")


def words(result):
    return " ".join(str(result).split())


def drawn(ax, gid):
    return next(each for each in ax.get_children() if each.get_gid() == gid)


def test_the_table_has_the_variances_of_lme4(linear):
    text = words(linear.table())
    for part in ("SD of intercept 24.7", "SD of Days 5.92", "and Days 0.07", "Residual SD 25.6", "18 of Subject"):
        assert part in text


def test_a_linear_model_names_its_degrees_of_freedom(linear):
    for result in (linear.table(), linear.explain(), linear.effect_table(), lk.compare(linear, linear)):
        assert "Satterthwaite" in words(result)
        assert "typical" not in words(result)


def test_a_glm_is_of_a_typical_group(rates):
    for result in (rates.table(True), rates.explain(), rates.effect_table(), lk.compare(rates, rates)):
        assert "typical group" in words(result)
        assert "theta held" not in words(result)


def test_term_tests_are_those_of_anova(grouped):
    fit = lk.lm("y ~ x * f + (1 | g)", grouped())
    assert_allclose(fit.table(term_tests=True).to_frame().term_p_value.unique(), fit.anova(2).p_value)


def test_the_equation_has_the_random_terms(linear):
    assert "+ u[Subject] + u[Subject, Days] * Days" in linear.equation()


def test_only_the_same_random_terms_are_pooled(linear):
    other = linear.update(data=SLEEP.assign(Reaction=SLEEP.Reaction + np.sin(SLEEP.index)))
    assert "SD of" not in str(lk.pool([linear, other]).table())
    with pytest.raises(lk.LinkfitError, match="different random terms"):
        lk.pool([linear, other.update("Reaction ~ Days + (1 | Subject)")])


def test_the_report_leaves_nothing_out(linear, rates, tmp_path):
    for fit in (linear, rates):
        fit.report(tmp_path / "fit.html")
        text = (tmp_path / "fit.html").read_text(encoding="utf-8")
        assert "profile intervals" in text
        assert "not offered" not in text
        assert "no diagnostic plots" not in text


def test_the_groups_are_drawn_in_order(linear):
    panels = linear.plot("groups").axes
    assert_allclose(drawn(panels[1], "groups").get_offsets()[:, 0], np.sort(linear.random_effects["Subject"].Days))
    assert len(linear.plot().axes) == 4


def test_many_groups_are_thinned_but_keep_their_extremes(grouped):
    fit = lk.lm("y ~ x + (1 | g)", grouped(groups=2000, size=2))
    points = drawn(fit.plot("groups").axes[0], "groups").get_offsets()[:, 0]
    assert len(points) == 200
    assert_allclose(points[[0, -1]], fit.random_effects["g"]["(Intercept)"].agg(["min", "max"]))


def test_partial_residuals_are_rates_of_a_typical_group(grouped):
    data = grouped(groups=6)
    fit = lk.glm("count ~ x + offset(log(t)) + (1 | g)", data.assign(count=data["count"] + 1), "poisson")
    expected = (data["count"] + 1) / fit.fitted * fit.predict(data.assign(t=1), random=False)
    assert_allclose(drawn(fit.plot("effect").axes[0], "rows").get_offsets()[:, 1], expected, rtol=1e-3)


@pytest.mark.parametrize("kind", ["leverage", "cooks", "predicted", "relativity"])
def test_other_plots_are_refused_by_name(rates, kind):
    with pytest.raises(lk.LinkfitError, match=f"no '{kind}' plot"):
        rates.plot(kind)


def test_streamed_rows_are_drawn_and_checked(tmp_path, grouped):
    grouped(groups=500).to_parquet(tmp_path / "rows.parquet")
    whole = lk.lm("y ~ x + (1 | g)", tmp_path / "rows.parquet")
    with lk.options(memory="10kB"):
        fit = lk.lm("y ~ x + (1 | g)", tmp_path / "rows.parquet")
        assert "not in memory" in str(fit.check())
        assert_allclose(*(drawn(each.plot("effect").axes[0], "rows").get_offsets() for each in (fit, whole)), atol=1e-5)
        fit.plot()


def test_the_command_fits_saves_and_predicts(linear, tmp_path, monkeypatch, capsys):
    def run(line, status=0):
        monkeypatch.setattr(sys, "argv", ["linkfit", *shlex.split(line)])
        with pytest.raises(SystemExit) if status else nullcontext():
            main()
        return capsys.readouterr()

    monkeypatch.chdir(tmp_path)
    SLEEP.assign(Subject=SLEEP.Subject.astype("Int64").mask(SLEEP.index == 3)).to_csv("new.csv", index=False)
    described = json.loads(run(f"lm example:sleepstudy '{FORMULA}' --json --save fit.json").out)
    assert described["groups"] == {"Subject": 18}
    assert_allclose(described["random"][0]["estimate"], 24.74, rtol=1e-3)
    assert "Maximum likelihood" in run(f"lm example:sleepstudy '{FORMULA}' --ml --table --check").out
    assert "Laplace" in run("glm example:cbpp 'incidence ~ period + (1 | herd)' --family poisson --points 1").out
    assert "random effects" in run("lm example:sleepstudy 'Reaction ~ Days' --ml", 2).err
    out, err = run("predict fit.json new.csv --keep Subject")
    assert_allclose(pd.read_csv(io.StringIO(out)).fit, linear.fitted.mask(SLEEP.index == 3))
    assert "1 with a missing value" in err
    typical = pd.read_csv(io.StringIO(run("predict fit.json new.csv --typical --interval confidence").out))
    assert_allclose(typical.fit, linear.predict(random=False))
    assert "nobs,179" in run("score fit.json new.csv").out


def test_the_estimators_use_the_groups(linear, grouped):
    model = GLMRegressor("Days + (Days | Subject)").fit(x := SLEEP[["Days", "Subject"]], SLEEP.Reaction)
    assert_allclose(model.predict(x), linear.fitted)
    with pytest.raises(lk.DataError, match="missing value"):
        model.predict(x.assign(Subject=x.Subject.mask(x.Days == 0)))
    data = grouped()
    classifier = GLMClassifier("x + (1 | g)").fit(data[["x", "g"]], data.hit)
    assert_allclose(
        classifier.predict_proba(data[["x", "g"]])[:, 1], lk.glm("hit ~ x + (1 | g)", data, "binomial").fitted
    )
    with pytest.raises(lk.LinkfitError, match="random effects"):
        GLMRegressor("x + (1 | g)", penalty=1.0).fit(data[["x", "g"]], data.y)
