import bz2
import csv
import gzip
import io

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from linkfit.data.files.frame import read
from linkfit.data.files.options import ReadOptions
from linkfit.data.files.source import open_file
from linkfit.errors import DataError, DataWarning

CLEAN = "y,x,site\n1.5,10,Genève\n2.5,20,Le Mans\n4.25,30,Oslo\n"
TABLE = {"y": [1.5, 2.5, 4.25], "x": [10, 20, 30], "site": ["Genève", "Le Mans", "Oslo"]}
FORMS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "aligned": '   y   x  site\n 1.5  10  Genève \n 2.5  20  "Le Mans"\n4.25  30  Oslo\n',
    "declared": "sep=;\n" + CLEAN.replace(",", ";"),
    "spaced": CLEAN.replace(",", " , "),
    "spaced quotes": 'y, x, site\n1.5, 10, "Genève"\n2.5, 20, "Le Mans"\n4.25, 30, "Oslo"\n',
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "mixed ends": CLEAN.replace("\n", "\r\n", 2),
    "no last newline": CLEAN.rstrip(),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 big": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "gzip": gzip.compress(CLEAN.encode("utf-16")),
    "bzip2": bz2.compress(CLEAN.encode()),
    "title with a comma": "Trial, 2024\n\n" + CLEAN.replace(",", ";").replace(".", ","),
    "some rows end in a separator": CLEAN.replace("Mans", "Mans,"),
    "group headings": "Harvest,,Place\n" + CLEAN,
    "names over two rows": "Harvest,,site\ny,x,\n" + CLEAN.split("\n", 1)[1],
    "rule": CLEAN.replace("\n", "\n-,-,----\n", 1),
    "rule of single dashes": CLEAN.replace("\n", "\n-,-,-\n", 1),
    "aligned rule": 'y    x  site\n---- == ----\n1.5  10 Genève\n2.5  20 "Le Mans"\n4.25 30 Oslo\n',
    "header twice": "y,x,site\n" + CLEAN,
    "qualtrics": CLEAN.replace("\n", '\nYield?,Dose?,"Where,\nnow?"\n"{""ImportId"":""Q1""}",{},{}\n', 1),
    "unseen differences": CLEAN.replace("è", "e\u0300").replace(" ", "\xa0"),
    "title": "Trial of 2024\n\n" + CLEAN,
    "padded title": "Trial,,\n,,\n" + CLEAN + ",,\n",
    "metadata": "Author,Ann\nDate,2024-01-01\n\n" + CLEAN,
    "comments": "# made by hand, today, twice\n" + CLEAN + "# the end\n",
    "blank rows": CLEAN.replace("\n", "\n\n  \n,,\n"),
    "empty last columns": CLEAN.replace("\n", ",,\n"),
    "separator after data": CLEAN.replace("\n", ",\n").replace("site,", "site"),
    "separator after header": CLEAN.replace("site", "site,"),
    "empty middle column": "y,,x,site\n1.5,,10,Genève\n2.5,,20,Le Mans\n4.25,,30,Oslo\n",
    "write.csv": '"","y","x","site"\n"1",1.5,10,"Genève"\n"2",2.5,20,"Le Mans"\n"3",4.25,30,"Oslo"\n',
    "write.table": '"y" "x" "site"\n"a" 1.5 10 "Genève"\n"b" 2.5 20 "Le Mans"\n"c" 4.25 30 "Oslo"\n',
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_table(saved, form):
    path = saved(FORMS[form])
    assert read(path).to_dict("list") == TABLE
    assert open_file(path, wanted=["Y", "typo"]).names == tuple(TABLE)


@pytest.mark.parametrize(
    ("text", "table"),
    [
        ("y\n1,5\n2,5\n", {"y": [1.5, 2.5]}),
        ("site\nLe Mans\nSan Jose\n", {"site": ["Le Mans", "San Jose"]}),
        ("name,2023,2024\na,1,2\n", {"name": ["a"], "2023": [1], "2024": [2]}),
        (",g,h\na,b,c\nd,e,f\n", {"g": ["b", "e"], "h": ["c", "f"]}),
        ("spray y\n2,4-D 1\n2,4-D 2\n", {"spray": ["2,4-D"] * 2, "y": [1, 2]}),
        ("a,b\n-,-\n+,-\n-,+\n", {"a": ["-", "+", "-"], "b": ["-", "-", "+"]}),
        ("y,,x\n1,2,3\n", {"y": [1], "column2": [2], "x": [3]}),
        ('"body\nmass",x\n1,"a\nb"\n', {"body mass": [1], "x": ["a\nb"]}),
        ('y,part\n1,5" pipe\n2,tap\n', {"y": [1, 2], "part": ['5" pipe', "tap"]}),
        (",g,h\n\na,b,c\nd,e,f\n", {"g": ["b", "e"], "h": ["c", "f"]}),
        ('Trial\n"y" "x"\n1 2\n', {"y": [1], "x": [2]}),
        ("# of kids,x\n1,a\n2,b\n", {"# of kids": [1, 2], "x": ["a", "b"]}),
    ],
)
def test_awkward_tables(saved, text, table):
    assert read(saved(text)).to_dict("list") == table


def test_wanted_names_or_an_option_find_a_header_under_notes_as_wide_as_the_table(saved):
    path = saved("Author,Ann\ny,x\n1,2\n3,4\n")
    assert open_file(path, wanted=["y"]).names == ("y", "x")
    assert read(path, header_row=2).to_dict("list") == {"y": [1, 3], "x": [2, 4]}


@pytest.mark.parametrize("text", ["dose\n1 mg\n2 mg\n", '"dose"\n"1" "mg"\n"5" "mg"\n'])
def test_one_column_after_row_names_needs_the_separator(saved, text):
    with pytest.raises(DataError, match="row number"):
        read(saved(text))
    assert read(saved(text), sep=" ").to_dict("list") == {"dose": ["mg", "mg"]}


@pytest.mark.parametrize(
    "text",
    [
        "Author,Ann,\n,y,x\n0,1,2\n1,3,4\n2,5,7\n",
        "Author,Ann\nDate,2024-01-01\n\ny,x\n1,2\n3,4\n5,7\n",
        "Spring trial\n\ny\tx\n1\t2\n3\t4\n5\t7\n",
        "# typed by hand\ny x\na 1 2\nb 3 4\nc 5 7\n",
    ],
)
def test_notes_are_no_part_of_the_header(saved, text):
    assert read(saved(text)).to_dict("list") == {"y": [1, 3, 5], "x": [2, 4, 7]}


@pytest.mark.parametrize("text", ["y,x\n\nNA,NA\n1,2\n3,4\n", "y x\na NA NA\nb 1 2\nc 3 4\n"])
def test_a_first_row_of_missing_values_is_no_header(saved, text):
    assert read(saved(text)).fillna(0).to_dict("list") == {"y": [0, 1, 3], "x": [0, 2, 4]}


def test_a_note_one_cell_short_is_no_header_over_row_names(saved):
    assert list(read(saved("Author,Ann\nid,y,x\n1,5,6\n2,7,8\n"))) == ["id", "y", "x"]


def test_given_separator_and_encoding(saved):
    path = saved("y:město\n1:Plzeň\n".encode("cp1250"))
    assert read(path, sep=":", encoding="cp1250").to_dict("list") == {"y": [1], "město": ["Plzeň"]}
    with pytest.raises(DataError, match="not in utf-8"):
        read(path, encoding="utf-8")


@pytest.mark.parametrize("title", ["", "Trial\n\n"])
@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ("5,6", "fewer"),
        ("5,6,a,b", "more"),
        ("Source: us", "fewer"),
        ('5,6,"a', "a quote"),
        ('5,6,"a \\"b\\" c"', "a quote"),
        ('5,6,"a\n1,2,"b"', "a quote"),
    ],
)
def test_a_row_that_does_not_fit_is_named_whichever_columns_are_used(saved, title, line, problem):
    path = saved(f"{title}{CLEAN}{line}\n7,8,b\n")
    with pytest.raises(DataError, match=f"(?s)Line {5 + title.count(chr(10))} .*{problem}"):
        open_file(path).fetch(["y"])


def test_a_code_page_that_is_a_guess_is_announced(saved):
    path = saved(CLEAN.encode("cp1252"))
    with pytest.warns(DataWarning, match="read as Windows-1252.*encoding="):
        assert read(path).to_dict("list") == TABLE
    assert read(path, encoding="cp1252").to_dict("list") == TABLE


@pytest.mark.parametrize("level", ["€£€", "±µ°", "Москва", "²×"])
def test_utf8_is_never_taken_for_a_code_page(saved, level):
    assert read(saved(f"y,g\n1,{level}\n"))["g"][0] == level


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("1,5\n2,6\n", {}),
        ("\ufeff   1    5\n   2    6\n", {}),
        ("Trial\n1;5\n2;6\n", {"skip": 1}),
        ("a,b\n1,5\n2,6\n", {"header_row": 1}),
        ("y,x\n1,5\n2,6\n", {}),
    ],
)
def test_names_for_a_file_without_a_header(saved, text, options):
    assert read(saved(text), names=["y", "x"], **options).to_dict("list") == {"y": [1, 2], "x": [5, 6]}


def test_headings_tell_apart_the_names_that_repeat_under_them(saved):
    frame = read(saved("id,Pre,,Post,\n,mass,height,mass,height\n1,2,3,4,5\n"))
    assert frame.loc[0].to_dict() == {"id": 1, "Pre_mass": 2, "Pre_height": 3, "Post_mass": 4, "Post_height": 5}


@pytest.mark.parametrize(
    ("extra", "rows"),
    [("kg,cm\n", "1,2\n3,4\n"), ("Would you return?,Condition\nQ_1,Q_2\n", "No,Video\nYes,Leaflet\n" * 12)],
)
def test_further_header_rows_never_become_data(saved, extra, rows):
    path, count = saved(f"a,b\n{extra}{rows}"), extra.count("\n")
    with pytest.raises(DataError, match=f"skip={count}"):
        read(path)
    assert read(path, skip=count).equals(read(saved(f"a,b\n{rows}", "clean.csv")))
    assert len(open_file(path, ReadOptions(skip=0)).labels) == count + rows.count("\n")


def test_units_under_a_rule_are_counted_with_it(saved):
    with pytest.raises(DataError, match=r"'kg'.*skip=2.*skip=1"):
        read(saved("y,x\n--,--\nkg,cm\n1,2\n3,4\n"))


@pytest.mark.parametrize("first", ["NA,NA,Ann", "<5,<5,Bob", "few,2,Ann"])
def test_an_odd_first_row_is_still_data(saved, first):
    assert len(open_file(saved(f"y,x,who\n{first}\n1,2,Bob\n3,4,Cy\n")).labels) == 3


@pytest.mark.parametrize("cell", ["z" * 200_000, "a,\n" * 1_000_000], ids=["wide", "tall"])
def test_a_long_cell(saved, cell):
    limit = csv.field_size_limit()
    frame = read(saved(f'y,note\n1,"{cell}."\n2,b\n'))
    assert frame.to_dict("list") == {"y": [1, 2], "note": [f"{cell}.", "b"]}
    assert csv.field_size_limit() == limit


def test_names_that_differ_only_in_case(saved):
    assert open_file(saved("x,X\n1,2\n"), wanted=["X"]).fetch(["X"])[0].values.tolist() == [2]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "is empty"),
        ("\n,,\n", {}, "is empty"),
        ("y,x\n", {}, "no rows"),
        ("1,2\n3,4\n", {}, "no column names"),
        (CLEAN, {"header_row": 9}, "nothing there"),
        (CLEAN, {"sheet": 1}, "not a workbook"),
        (bytes(range(256)), {}, "not text"),
        (b"y,x\n\0\1\2", {}, "not text"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], {}, "damaged gzip"),
        (b"PK\x03\x04junk", {}, "as a workbook"),
        (b"PAR1\x15junk", {}, "as Parquet"),
        (b"<stata_dta>junk", {}, "as Stata data"),
        (b"$FL2@(#) junk", {}, "as SPSS data"),
        (b"RDX3\njunk", {}, "as an R file"),
        (b"PAR1\x15junk", {"skip": 1}, "Leave out names= and skip="),
        (CLEAN, {"skip": 3}, "no rows"),
        ("1,2\n3,4\n", {"names": ["y"], "sep": ","}, "names has 1, but .* 2 columns"),
        ("1,2\n3,4\n", {"names": ["y", "x", "z"]}, "names has 3, but .* 2 columns"),
    ],
)
def test_files_without_a_table(saved, content, options, message):
    with pytest.raises(DataError, match=message):
        read(saved(content), **options)


PROPERTY = settings(
    max_examples=60,
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
WORDS = st.text("ab é±µ,;|'\"\t\n#", max_size=6).map("w{}z".format)
FLOATS = st.floats(allow_nan=False, min_value=-1e15, max_value=1e15)


@pytest.mark.parametrize("sep", ",;|")
def test_a_tab_in_every_row_is_no_separator_if_the_header_has_none(saved, sep):
    frame = read(saved("y,g,k\n0.5,w\tz,0\n1.5,w\tz,1\n".replace(",", sep).encode()))
    assert frame.to_dict("list") == {"y": [0.5, 1.5], "g": ["w\tz"] * 2, "k": [0, 1]}


@PROPERTY
@given(
    rows=st.lists(st.tuples(FLOATS, WORDS, st.integers(-(2**62), 2**62)), min_size=1, max_size=8),
    sep=st.sampled_from(",;\t|"),
    decimal=st.sampled_from(".,"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    end=st.sampled_from(["\n", "\r\n"]),
)
def test_what_a_csv_writer_wrote_is_read_back(saved, rows, sep, decimal, encoding, end):
    text = io.StringIO()
    lines = [(repr(y).replace(".", decimal), g, k) for y, g, k in rows]
    csv.writer(text, delimiter=sep, lineterminator=end).writerows([("y", "g", "k"), *lines])
    given = encoding if encoding == "cp1252" else None
    frame = read(saved(text.getvalue().encode(encoding)), decimal=decimal, encoding=given)
    assert list(frame.itertuples(index=False, name=None)) == rows


@pytest.mark.filterwarnings("ignore::linkfit.errors.DataWarning")
@settings(PROPERTY, max_examples=150)
@given(text=st.text('ay10.,;" \t\n\r#-', max_size=40), header_row=st.none() | st.integers(1, 3))
def test_any_text_gives_a_table_or_a_data_error(saved, text, header_row):
    try:
        source = open_file(saved(text), ReadOptions(header_row=header_row), ["y"])
        columns = source.fetch(source.names)
    except DataError:
        return
    assert all(len(column.missing()) == len(source.labels) for column in columns)
