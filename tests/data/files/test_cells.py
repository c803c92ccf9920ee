import datetime as dt

import numpy as np
import pandas as pd
import pytest

from linkfit.data.columns import Factor, Flags
from linkfit.data.files import ReadOptions, open_file, read
from linkfit.data.text import warn_of_lookalikes
from linkfit.errors import DataWarning

NAN = np.nan


@pytest.fixture
def column(saved):
    """Read some cells as the column x, which lies beside a constant column."""

    def fetch(cells, sep=",", beside="1", **options):
        lines = [f"k{sep}x", *(f'"{beside}"{sep}"{cell}"' for cell in cells)]
        return open_file(saved("\n".join(lines)), ReadOptions(**options)).fetch(["x"])[0]

    return fetch


@pytest.mark.parametrize(
    ("cells", "context", "values"),
    [
        (["1.234", "2.345"], {}, [1.234, 2.345]),
        (["1,234.5", "12,345,678", "−3"], {}, [1234.5, 12345678, -3]),
        (["1.234,5", "1.000", "2e3"], {"sep": ";"}, [1234.5, 1000, 2000]),
        (["1 234,5", "1'000", "2\u202f000"], {"sep": ";"}, [1234.5, 1000, 2000]),
        (["12,34,567", "1"], {}, [1234567, 1]),
        (["0,125", "1,250"], {"sep": ";"}, [0.125, 1.25]),
        (["1.234", "900"], {"sep": ";", "beside": "2,5"}, [1234, 900]),
        (["1,234", "900"], {"sep": ";", "beside": "2,5"}, [1.234, 900]),
        (["1,234", "900"], {"beside": "2.5"}, [1234, 900]),
        (["1,234", "900"], {"decimal": ","}, [1.234, 900]),
        (["1.234", "900"], {"sep": ";", "decimal": "."}, [1.234, 900]),
        (["1", "NA", "n/a", "#DIV/0!", ".", "-", "", " null "], {}, [1] + [NAN] * 7),
        (["1,5", "NA", "."], {"sep": ";"}, [1.5, NAN, NAN]),
        (["1", "-999.0", "no answer"], {"missing": ["-999", "no answer"]}, [1, NAN, NAN]),
        (["1", "-Inf"], {}, [1, -np.inf]),
        (["", "NA"], {}, [NAN, NAN]),
    ],
)
def test_numbers(column, cells, context, values):
    np.testing.assert_array_equal(column(cells, **context).values, values)


def test_long_identifiers_stay_exact(column):
    assert column([2**60, 2**60 + 1]).values.tolist() == [2**60, 2**60 + 1]


def test_flags(column):
    flags = column(["TRUE", "false", "True", "NA"])
    assert isinstance(flags, Flags)
    np.testing.assert_array_equal(flags.values, [1, 0, 1, NAN])


@pytest.mark.parametrize(
    "spelling",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%b-%y", "%d%b%Y", "%d %B %Y"),
        *("%b %d, %Y", "%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%d %H:%M:%S.%f", "%m/%d/%Y %I:%M %p"),
    ],
)
def test_dates(column, spelling):
    dates = [dt.datetime(2024, 1, 2), dt.datetime(2024, 5, 31), dt.datetime(1999, 12, 1)]
    found = column([*(date.strftime(spelling) for date in dates), "NA"])
    np.testing.assert_array_equal(found.values, [19724, 19874, 10926, NAN])


def test_a_month_name_puts_the_day_before_it(column):
    assert column(["02-Jan-24", "3 Sept 2024"]).values.tolist() == [19724, 19969]
    assert column(["24-Jan-02"], date_order="ymd").values.tolist() == [19724]


def test_times_are_in_utc(column):
    cells = ["1970-01-02 12:00", "1970-01-02T14:00:00+02:00", "1970-01-02 12:00:00 UTC"]
    assert column(cells).values.tolist() == [1.5] * 3


@pytest.mark.parametrize(("order", "date"), [("dmy", "2003-02-01"), ("mdy", "2003-01-02"), ("ymd", "2001-02-03")])
def test_date_order(saved, order, date):
    assert read(saved("d\n01/02/03\n"), date_order=order)["d"][0] == pd.Timestamp(date)


@pytest.mark.parametrize(
    ("cells", "context", "words"),
    [
        (["1", "2", "about 4", "5"], {}, ["line 4", "'about 4'", "missing="]),
        (["1", "2", "None", "5"], {}, ["line 4", "'None'"]),
        (["1.5", "2.5", "3,5"], {}, ["line 4", "'3,5'"]),
        (["1", "2", "3", "NA"], {"missing": []}, ["line 5", "'NA'"]),
        (["900", "1,234"], {}, ["line 3", "'1,234'", "decimal="]),
        (["900", "1.234"], {"sep": ";"}, ["line 3", "'1.234'", "decimal="]),
        (["$1,200", "$15", "$7"], {}, ["line 2", "'$1,200'", "symbols"]),
        (["01/01/2024", "01/02/2024"], {}, ["line 3", "'01/02/2024'", "date_order="]),
        (["2024-01-01", "2024-02-30"], {}, ["line 3", "'2024-02-30'"]),
        (["13/01/2024", "01/13/2024"], {}, ["line 3", "'01/13/2024'"]),
    ],
)
def test_doubts_name_the_column_the_line_the_cell_and_the_fix(column, cells, context, words):
    doubt = column(cells, **context).doubt
    assert all(word in doubt for word in ["'x'", "factor(x)", *words]), doubt


def test_a_doubt_counts_the_lines_of_the_file_and_heeds_its_last_cell(saved):
    text = 'Title\n\nx,note\n1,"two\nlines"\n\n,\n# aside\n' + "2,a\n" * 30_000 + "oops,a\n"
    assert "line 30009 of data.csv" in open_file(saved(text)).fetch(["x"])[0].doubt


def test_read_leaves_a_doubtful_column_as_text_and_warns(saved):
    with pytest.warns(DataWarning, match="date_order="):
        frame = read(saved("y,d\n1,01/02/2024\n"))
    assert frame.to_dict("list") == {"y": [1], "d": ["01/02/2024"]}


@pytest.mark.parametrize(
    ("cells", "levels"),
    [
        (["None", " Mild ", "Mild", "NA", "#N/A", ""], ("Mild", "None")),
        (["+", "-", "?"], ("+", "-", "?")),
        (["M", "F", "NA"], ("F", "M")),
        (["5 mg", "10 mg"] * 2, ("10 mg", "5 mg")),
        (["2024_01", "2024_02"], ("2024_01", "2024_02")),
    ],
)
def test_text(column, cells, levels):
    found = column(cells)
    assert isinstance(found, Factor)
    assert (found.levels, found.is_text, found.doubt) == (levels, True, None)


@pytest.mark.parametrize("slip", ["west", "West.", "Ｗｅｓｔ"])
def test_levels_that_look_alike_are_pointed_out(slip):
    with pytest.warns(DataWarning, match="differ only in case"):
        warn_of_lookalikes("site", ("East", "West", slip))


def test_na_among_codes_is_not_lost_in_silence(column):
    with pytest.warns(DataWarning, match="missing=''"):
        assert column(["EU", "NA", "APAC"]).levels == ("APAC", "EU")
    assert column(["EU", "NA", "APAC"], missing=[]).levels == ("APAC", "EU", "NA")


@pytest.mark.parametrize("sep", ",; ")
def test_quoted_codes_beside_bare_numbers_are_not_merged(saved, sep):
    text = '"y","item","x"\n1.1,"1.1","2.50"\n1.10,"1.10","3.5"\n2,"2","3.5"\n'.replace(",", sep)
    y, item, x = open_file(saved(text)).fetch(["y", "item", "x"])
    assert item.levels == ("1.1", "1.10", "2")
    assert "factor(item)" in item.doubt
    assert [y.values.tolist(), x.values.tolist()] == [[1.1, 1.1, 2], [2.5, 3.5, 3.5]]


def test_quotes_around_every_cell_do_not_make_codes(column):
    assert column(["1.1", "1.10"]).values.tolist() == [1.1, 1.1]
