import html
import os
import pickle
import re
import shutil
import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import pytest

import linkfit as lk
from linkfit.models.report import cost as reporting
from linkfit.models.report import pieces, regression
from linkfit.reporting.naming import Naming

BROWSER = shutil.which("chromium") or shutil.which("chromium-browser")
PLAIN = ["Findings", "Estimates", "What the model says"]
FULL = [*PLAIN, "Tests", "Effects", "Diagnostics", "Flagged rows"]


@pytest.fixture
def report(tmp_path):
    def write(fit, **options):
        fit.report(tmp_path / "report.html", **options)
        return (tmp_path / "report.html").read_text("utf-8")

    return write


def headings(page):
    return re.findall("<h2>(.*)</h2>", page)


def words(page):
    return html.unescape(re.sub(r"<[^>]*>", " ", page.partition("<body>")[2]))


def surface(formula):
    runs = lk.doe.ccd({"Time": (80, 90), "Temp": (170, 180)}, center=3, seed=1)
    runs["y"] = 80 - (runs.Time - 86) ** 2 / 20 - (runs.Temp - 177) ** 2 / 30 + runs.run % 3 / 10
    return lk.rsm(formula, runs)


KINDS = {
    "lm": (lambda d: lk.lm("y ~ x + g", d), "R-squared"),
    "logistic": (lambda d: lk.glm("hit ~ x", d, "binomial"), "Hosmer-Lemeshow"),
    "negbin": (lambda d: lk.glm("k ~ x", d, "negbin"), "IRR"),
    "overdispersed": (lambda d: lk.glm("k ~ x", d, "poisson"), "Overdispersion"),
    "multinom": (lambda d: lk.multinom("g ~ x", d), "b vs a"),
    "loglin": (lambda d: lk.loglin("~ g + hit", d), "goodness-of-fit"),
    "ridge": (lambda d: lk.ridge("y ~ x + z + g", d), "Choice of penalty"),
    "second order": (lambda d: surface("y ~ SO(Time, Temp)"), "the region explored: the sphere"),
    "first order": (lambda d: surface("y ~ FO(Time, Temp)"), "A first-order surface is a plane"),
    "null": (lambda d: lk.lm("y ~ 1", d), "This is the null model"),
    "saturated": (lambda d: lk.loglin("~ g * hit", d), "The model is saturated"),
    "separated": (lambda d: lk.glm("I(x > 3) ~ x", d, "binomial"), "Separation"),
    "aliased": (lambda d: lk.lm("y ~ x + I(2 * x)", d), "Aliased"),
    "robust": (lambda d: lk.glm("k ~ x", d, "poisson").robust(), "robust (HC3)"),
    "stepwise": (lambda d: lk.lm("y ~ x + z", d).step(), "Stepwise path"),
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.usefixtures("undrawn")
def test_every_kind_of_fit_reports_with_and_without_its_rows(kind, frame, report, tmp_path):
    make, mention = KINDS[kind]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", lk.LinkfitWarning)
        fit = make(frame)
    page = report(fit)
    assert mention in words(page)
    assert headings(page)[:3] == PLAIN
    assert "<script" not in page
    assert all(address.startswith(("data:", "#")) for address in re.findall(r'(?:src|href)="([^"]*)', page))
    fit.save(tmp_path / "fit.json")
    short = report(lk.load(tmp_path / "fit.json"))
    assert headings(short)[:3] == PLAIN
    assert "does not hold its rows" in short


def test_users_text_stays_text(frame, report):
    data = frame.assign(**{"<b>": frame.g.replace({"b": "50% & $x_1$", "c": "{{ 7 * 7 }}<i>"})})
    data.index = [f"<u>{at}" for at in data.index]
    data.loc["<u>3", "y"] = 50
    page = report(lk.lm("y ~ `<b>`", data), title="</title><em>")
    assert not re.search("<(b|i|u|em)>", page)
    assert all(text in words(page) for text in ("<b>", "50% & $x_1$", "{{ 7 * 7 }}<i>", "Row <u>3", "</title><em>"))


@pytest.mark.usefixtures("undrawn")
def test_a_members_warning_is_for_the_reader(frame, report):
    assert 'class="caution"' in report(lk.glm("hit ~ x", frame, "poisson"))


@pytest.mark.usefixtures("undrawn")
def test_a_wide_model_gets_wald_intervals_and_tests_and_says_so(frame, report, monkeypatch):
    fit = lk.glm("k ~ x * g + z", frame, "poisson")
    page = report(fit)
    assert headings(page) == FULL
    assert "Profile-likelihood intervals;" in page
    monkeypatch.setattr(reporting, "_FEW_REFITS", 1)
    monkeypatch.setattr(reporting, "_LITTLE_WORK", 1)
    page = report(fit)
    assert "These are Wald intervals" in page
    assert "Wald test of each term" in page
    assert "Lines: 95% Wald intervals" in page
    assert all(sentence in words(page) for sentence in fit.explain(interval="wald").sentences)


@pytest.mark.usefixtures("undrawn")
def test_no_statistic_is_shown_twice(frame, report):
    fit = lk.glm("hit ~ x + z", frame, "binomial")
    assert "Deviance" not in words(report(fit)).partition("Tests of terms")[2].partition("p-value")[0]
    assert len(re.findall("F-statistic|F = ", words(report(lk.lm("y ~ x + z", frame))))) == 1


def test_letters_that_the_font_lacks_are_a_caution_and_no_warning(frame, report):
    fit = lk.lm("y ~ 年齢 + g", frame.rename(columns={"x": "年齢"}).replace({"g": {"b": "東京"}}))
    with warnings.catch_warnings(action="error"):
        page = report(fit)
    assert "font lacks some letters" in page
    assert 'alt="Effect of 年齢;' in page


@pytest.mark.usefixtures("undrawn")
def test_a_factor_with_many_levels_is_not_spelled_out(report):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"y": rng.poisson(5, 3000), "g": np.arange(3000) % 300})
    page = report(lk.glm("y ~ factor(g)", data, "poisson"))
    assert "These are Wald intervals" in page
    assert "Too long to read, with 300 coefficients" in page


@pytest.mark.usefixtures("undrawn")
def test_streamed_rows_give_the_whole_report(frame, report, tmp_path):
    pd.concat([frame] * 200).to_parquet(tmp_path / "rows.parquet", index=False)
    with lk.options(memory="100KB"):
        fit = lk.glm("k ~ x + g", tmp_path / "rows.parquet", "poisson")
        assert isinstance(fit.fitted, lk.LazyRows)
        assert headings(report(fit)) == FULL
        assert headings(report(pickle.loads(pickle.dumps(fit))))[:3] == PLAIN


def test_a_bad_path_is_an_error(frame, tmp_path):
    with pytest.raises(lk.DataError, match="Cannot write"):
        lk.lm("y ~ x", frame).report(tmp_path / "absent" / "report.html")


def test_rows_that_cannot_be_read_leave_the_old_report(frame, tmp_path, monkeypatch):
    def fail(self):
        raise lk.DataError("No space left on device.")

    monkeypatch.setattr(lk.Fit, "check", fail)
    (path := tmp_path / "report.html").write_text("old")
    with pytest.raises(lk.DataError, match="No space"):
        lk.lm("y ~ x", frame).report(path)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


def test_importing_linkfit_loads_no_heavy_library():
    code = "import sys, linkfit; assert not {'jinja2', 'matplotlib', 'sklearn'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def browse(path, *arguments):
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update"
    flags += " disable-sync" + " no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [BROWSER, *(f"--{flag}" for flag in flags.split()), f"--user-data-dir={path.parent / 'profile'}"]
    return subprocess.run([*command, *arguments, path.as_uri()], capture_output=True, check=True, timeout=120).stdout


@pytest.mark.skipif(BROWSER is None, reason="needs Chromium")
def test_a_browser_fits_it_to_a_phone_and_prints_it(frame, report, tmp_path):
    name = "a_long_name_" * 6
    page = report(lk.glm(f"k ~ {name} * g", frame.rename(columns={"x": name}), "poisson"))
    # A window cannot be as narrow as a phone, so the report is measured in a frame.
    measure = (
        "const page = this.contentDocument, root = page.documentElement;"
        "document.title = [root.scrollWidth <= root.clientWidth, [...page.images].every(i => i.naturalWidth > 0)]"
    )
    phone = f'<iframe width="360" onload="{html.escape(measure)}" srcdoc="{html.escape(page)}"></iframe>'
    (tmp_path / "phone.html").write_text(f'<meta charset="utf-8">{phone}', "utf-8")
    assert b"<title>true,true</title>" in browse(tmp_path / "phone.html", "--dump-dom")
    browse(tmp_path / "report.html", f"--print-to-pdf={tmp_path / 'report.pdf'}")
    assert 2 <= len(re.findall(rb"/Type /Page\b", (tmp_path / "report.pdf").read_bytes())) <= 10


def test_a_factorial_without_replicates_has_plain_headings_and_no_pure_error():
    runs = lk.doe.factorial(3, seed=1).assign(y=np.sqrt(np.arange(8)))
    fit = lk.rsm("y ~ .", runs)
    naming = Naming.checked(fit._estimate, None)
    (tests,) = regression.term_tests(fit, 1, naming)
    assert tests.rows[-1].label == "Residuals"
    effects = pieces.sheet(fit.effects()[["effect", "std_error"]], naming, "Effects", "Term")
    assert [each for each in (*tests.header, *effects.header) if "_" in each] == []


def test_flagged_rows_say_how_they_differ_from_the_findings_and_the_plots():
    fit = lk.glm("breaks ~ wool + tension", lk.datasets.load("warpbreaks"), "poisson")
    (rows,) = regression.flagged_rows(fit)
    assert "milder than those of the findings" in " ".join(rows.notes)
    assert "deviance residual" in " ".join(rows.notes)
