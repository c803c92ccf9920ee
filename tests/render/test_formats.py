import math
import pickle
import re
from html.parser import HTMLParser

import numpy as np
import openpyxl
import pandas as pd
import pytest

import linkfit as lk
from linkfit.render import latex, markdown, rounding
from linkfit.render.summary import Summary

AWKWARD = ["<b>", "50% & $x_1$", "a|b", "a\\b", "*x*", "=A1", "{=A1}"]


@pytest.fixture
def fit(frame):
    return lk.lm("y ~ `<i>`", frame.assign(**{"<i>": np.resize(AWKWARD, len(frame))}))


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


def test_names_stay_text_in_html(fit):
    for shown in (fit, fit.table(), lk.compare(fit, fit), fit.explain(), fit.wald_test("<i>")):
        html = shown._repr_html_()
        page = Page(html)
        assert not page.tags & {"b", "i", "pre"}
        assert "<i>" in page.text
        assert "mathjax_ignore" in html
        assert "background" not in html
    assert all(name in Page(fit.table().to_html()).text for name in AWKWARD)


def test_frames_in_a_summary_become_tables():
    frame = pd.DataFrame({"estimate": [1.0]}, index=["a"])
    summary = Summary("Title", {}, frame, "", [], [], {"More": [frame, "A remark."]})
    assert summary._repr_html_().count("<table") == 2
    assert "a     1.000\nA remark." in repr(summary)


def test_markdown_and_latex_keep_their_columns(fit):
    table = fit.table()
    rows = [line for line in table.to_markdown().splitlines() if line.startswith("|")]
    assert {re.sub(r"\\.", "", row).count("|") for row in rows} == {5}
    rows = [line for line in table.to_latex().splitlines() if line.endswith(r"\\")]
    assert {row.replace(r"\&", "").count("&") for row in rows} == {3}


@pytest.mark.parametrize(
    ("escape", "text", "escaped"),
    [
        (markdown.escape, "<b> *x* a|b a\\b\n", r"\<b\> \*x\* a\|b a\\b "),
        (markdown.escape, "$x_1$", r"<span>\$</span>x\_1<span>\$</span>"),
        (latex.escape, "50% & $x_1$ a\\b", r"50\% \& \$x\_1\$ a\textbackslash{}b"),
        (latex.escape, "[0,1)--", "{[}0,1)-{}-"),
        (latex.math_name, "a_b$", r"\text{a}\_\text{b}\$"),
    ],
)
def test_escapes(escape, text, escaped):
    assert escape(text) == escaped


def test_workbook_has_no_formulas(fit, tmp_path):
    fit.table().save(tmp_path / "table.xlsx")
    for page in openpyxl.load_workbook(tmp_path / "table.xlsx"):
        cells = [cell for row in page.iter_rows() for cell in row]
        assert set(AWKWARD) <= {cell.value for cell in cells}
        assert "f" not in {cell.data_type for cell in cells}


def test_saving_goes_by_suffix(fit, tmp_path):
    table = fit.table()
    texts = {"html": table.to_html(), "md": table.to_markdown(), "tex": table.to_latex(), "txt": str(table)}
    for suffix, text in (texts | {"csv": "'=A1"}).items():
        table.save(tmp_path / f"table.{suffix}")
        assert text in (tmp_path / f"table.{suffix}").read_text("utf-8")
    with pytest.raises(lk.LinkfitError, match="suffix"):
        table.save(tmp_path / "table.pdf")
    assert len(list(tmp_path.iterdir())) == 5


def test_results_pickle(fit):
    assert pickle.loads(pickle.dumps(fit.equation())).to_latex() == fit.equation().to_latex()


@pytest.mark.parametrize(
    ("values", "ratio", "texts"),
    [
        ([0.002264, 0.000138, 0.004436], False, ["0.0023", "0.0001", "0.0044"]),
        ([0.002264, 0.000138, 0.004436], True, ["1.0023", "1.0001", "1.0044"]),
        ([0.5, 0.0004, 1.2], False, ["0.50", "0.0004", "1.20"]),
        ([2e-9, 1e-9, 3e-9], False, ["2.0e-09", "1.0e-09", "3.0e-09"]),
        ([1234.5, 1000.1, 1468.9], False, ["1234", "1000", "1469"]),
        ([math.log(0.003), math.log(0.0001), math.log(2)], True, ["0.0030", "0.00010", "2.00"]),
        ([-math.inf, -math.inf, math.log(0.25)], True, ["0", "0", "0.250"]),
        ([2000.0], True, [">1e300"]),
    ],
)
def test_digits_adapt(values, ratio, texts):
    assert rounding.estimates(values, ratio=ratio) == texts


@pytest.mark.parametrize(("p", "text"), [(0.0384, "0.038"), (0.0004, "<0.001"), (0.04996, "0.04996"), (1, ">0.999")])
def test_a_p_value_is_never_rounded_up_to_the_threshold(p, text):
    assert rounding.p_value(p) == text


def test_estimates_that_differ_only_in_their_last_bits_round_alike():
    below, above = (rounding.estimates([0.075 + noise, -0.31, 0.46]) for noise in (-1e-15, 1e-15))
    assert below == above


def test_a_ratio_that_is_all_but_one_keeps_the_digits_of_its_effect():
    texts = rounding.estimates([3.2e-12, 2e-12, 4.4e-12], ratio=True)
    assert texts == ["1.0000000000032", "1.0000000000020", "1.0000000000044"]
