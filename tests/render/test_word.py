import zipfile

import docx
import numpy as np
import pandas as pd
import pytest
from docx.enum.section import WD_ORIENT
from docx.enum.text import WD_ALIGN_PARAGRAPH

import linkfit as lk


@pytest.fixture
def saved(tmp_path):
    def save(table):
        table.save(tmp_path / "t.docx")
        return docx.Document(tmp_path / "t.docx")

    return save


def texts(document):
    return [[cell.text for cell in row.cells] for row in document.tables[0].rows]


def test_a_table_is_in_a_journals_style(frame, saved):
    table = lk.glm("hit ~ x + g", frame, "binomial").table(True, counts=True, crude=True, title="Table 2")
    document = saved(table)
    rows = document.tables[0].rows
    assert texts(document)[0] == ["", "", "", *["Crude"] * 3, *["Adjusted"] * 3]
    assert [" ".join(row).split() for row in texts(document)[1:]] == [
        line.split() for line in [str(table).splitlines()[3], *str(table).splitlines()[5:10]]
    ]
    assert [paragraph.text for paragraph in document.paragraphs] == ["Table 2", *table.notes]
    assert [bool(row._tr.xpath(".//w:tblHeader")) for row in rows] == [True] * 2 + [False] * 5
    ruled = [(at, side) for at, row in enumerate(rows) for side in ("top", "bottom") if sides(row, side)]
    assert ruled == [(0, "top"), (1, "bottom"), (6, "bottom")]
    assert [bool(row.cells[0].paragraphs[0].paragraph_format.left_indent) for row in rows[2:]] == [0, 0, 1, 1, 1]
    assert rows[2].cells[1].paragraphs[0].alignment == WD_ALIGN_PARAGRAPH.RIGHT


def sides(row, side):
    return row._tr.xpath(f".//w:tcBorders/w:{side}")


def test_every_kind_of_table_is_saved(frame, saved):
    fit = lk.lm("y ~ x + g", frame)
    pooled = lk.pool([fit, lk.lm("y ~ x + g", frame.assign(x=frame.x + frame.z / 9))])
    for table in lk.describe(frame, "hit"), lk.compare(fit, fit), fit.effect_table(), pooled.table():
        assert texts(saved(table))[-1][0] in str(table)


def test_users_text_stays_text_and_no_author_is_named(saved, tmp_path):
    hostile = "</w:t>&amp;\x00\x0b\ufffe\ud800<b>"
    data = pd.DataFrame({"g": ["a\x01\tb", "=1+1", "<w:p/>"]})
    document = saved(lk.describe(data, title=hostile * 30))
    assert [row[0] for row in texts(document)[2:]] == ["<w:p/>", "=1+1", "a  b"]
    assert document.paragraphs[0].text == "</w:t>&amp;    <b>" * 30
    with zipfile.ZipFile(tmp_path / "t.docx") as package:
        assert not any(b"python-docx" in package.read(name) for name in package.namelist())


def test_a_wide_table_turns_the_page_and_one_too_wide_leaves_the_file_alone(frame, saved, tmp_path):
    fit = lk.lm("y ~ x", frame)
    assert saved(fit.table()).sections[0].orientation == WD_ORIENT.PORTRAIT
    assert saved(lk.describe(frame.assign(by=np.arange(60) % 7), "by")).sections[0].orientation == WD_ORIENT.LANDSCAPE
    before = (tmp_path / "t.docx").read_bytes()
    with pytest.raises(lk.LinkfitError, match="at most 63 columns"):
        saved(lk.compare(*[fit] * 32, interval=None))
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]
