import json
import re
import warnings

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import linkfit as lk
from linkfit.data.open import open_data
from linkfit.formula.calls import FUNCTIONS
from linkfit.formula.encoder import Encoder, learn_encoder
from linkfit.formula.terms import expand
from linkfit.matrices.request import read_table
from linkfit.saving.document import read_document, write_document


@pytest.mark.parametrize(
    ("formula", "message", "marked"),
    [
        ("y ~ x + gg", "Did you mean 'g'", "gg"),
        ("y ~ x^2", "I(x^2)", "x^2"),
        ("y ~ lgo(x)", "'log'", "lgo(x)"),
        ("y ~ np.log(x)", "never run Python", "np.log(x)"),
        ("y ~ x z", "Join terms", "z"),
        ("y ~ x + * z", "Expected a name", "*"),
        ("y ~ x + $", "backticks", "$"),
        ("y ~ 'x", "Close the quote", "'"),
        ("y ~ x + 2", "only numbers that are terms", "2"),
        ("y ~ 'x'", "use backticks", "'x'"),
        ("y ~ (1 | g + x)", "crossed", "g + x"),
        ("y ~ x + log(g)", "needs numbers", "g"),
        ("y ~ x:offset(z)", "interaction", "offset(z)"),
        ("y ~ poly(x, 1.5)", "whole number", "1.5"),
        ("y ~ poly(n, 4)", "5 distinct values", "poly(n, 4)"),
        ("y ~ ns(x, dff = 3)", "'df'", "3"),
        ("y ~ relevel(g, ref = 'd')", "no level 'd'", "relevel(g, ref = 'd')"),
        ("y ~ ns(x, Boundary.knots = c())", "two boundary knots", "ns(x, Boundary.knots = c())"),
        ("y ~ x + y", "cannot also be a predictor", "y"),
    ],
)
def test_error_points_at_its_cause(frame, formula, message, marked):
    with pytest.raises(lk.FormulaError, match=re.escape(message)) as caught:
        lk.lm(formula, frame)
    *_, line, carets = str(caught.value).split("\n")
    assert line[carets.index("^") : len(carets)] == marked


@pytest.mark.parametrize(
    ("right", "message"),
    [
        ("(" * 500 + "x" + ")" * 500, "nested"),
        ("I(" + "-" * 500 + "x)", "nested"),
        ("x+" * 2_600_000 + "x", "characters"),
        ("(" + "+".join(f"I(x+{k})" for k in range(26)) + ")^20", "terms"),
        ("poly(x, 1e9)", "whole number"),
        ("I(x %in% 1:1e12)", "at most"),
        ("bs(x, df = 900):bs(z, df = 900)", "columns"),
    ],
    ids=lambda text: text[:20],
)
def test_limits_refuse(frame, right, message):
    with pytest.raises(lk.FormulaError, match=message):
        lk.lm(f"y ~ {right}", frame)


def test_identifier_is_not_a_factor():
    with pytest.raises(lk.DataError, match="identifier"):
        lk.lm("y ~ factor(id)", {"y": np.arange(2000.0), "id": np.arange(2000)})


@pytest.mark.parametrize(
    ("right", "names"),
    [
        ("g * x", "g[b] g[c] x g[b]:x g[c]:x"),
        ("factor(n)", "n[2] n[3] n[4]"),
        ("factor(5 * n)", "5*n[10] 5*n[15] 5*n[20]"),
        ("C(g, 'sum')", "g[S.a] g[S.b]"),
        ("cut(x, c(0, 2, Inf))", "x[(2,Inf]]"),
        ("infreq(ifelse(x > 2, 'z', 'a'))", 'ifelse(x>2,"z","a")[a]'),
        ("SO(x, z)", "x z x:z x^2 z^2"),
        ("(x + z)**2", "x z x:z"),
    ],
)
def test_coefficient_names(frame, right, names):
    assert [name.replace(" ", "") for name in lk.lm(f"y ~ {right}", frame).coef.index[1:]] == names.split()


def test_awkward_column_names(frame, same_fit):
    renamed = frame.rename(columns={"x": "dose (mg)", "z": "größe.1", "g": " Group"})
    same_fit(lk.lm("y ~ `dose (mg)` + größe.1 + group", renamed), lk.lm("y ~ x + z + g", frame))


LEARNED = [
    "I(log(x - mean(x) + 9)/sd(z))",
    "poly(scale(x), 2):g",
    "ns(x, df = 3) + bs(z, df = 5) + offset(z - median(z))",
    "0 + cut(x, 3) + infreq(factor(n))",
    "C(relevel(g, ref = 'c'), contr.helmert) * I(z > -0.5)",
    "factor(g, labels = c('p\"', 'q', 'r')) + SO(x, z)",
]


@pytest.mark.parametrize("right", LEARNED)
def test_transforms_are_frozen_for_prediction(frame, right):
    fit = lk.lm(f"y ~ {right}", frame)
    assert_allclose(fit.predict(frame.iloc[[7, 4]]), fit.fitted.iloc[[7, 4]])


@pytest.mark.parametrize("right", LEARNED)
def test_encoder_survives_json(frame, right):
    formula = expand(f"y ~ {right}")
    encoder = learn_encoder(formula, read_table(open_data(frame), formula.variables + formula.offsets, {}))
    loaded = Encoder.from_json(json.loads(json.dumps(encoder.to_json(), allow_nan=False)))
    assert loaded.to_json() == encoder.to_json()
    assert loaded.column_names == encoder.column_names


DATA = {"y": np.sin(np.arange(12)), "x": np.arange(12.0), "g": list("abc") * 4, "b": [True, False, False] * 4}
ATOMS = ["x", "x", "x", "g", "g", "b", "y", ".", "0", "1", "2", "0.5", "Inf", "TRUE", "'a'", "1:3", "c()", "pi"]
OPERATORS = ["+", "-", "*", "/", ":", "^", "%in%", "==", "<", "&", "|", "%%"]
CALLS = [name for name in FUNCTIONS if name[0].isalpha()] + ["offset", "SO", "", "-", "!"]
KEYS = [""] * 12 + [f"{key}=" for key in ("x", "df", "knots", "levels", "labels", "raw", "ref", "breaks", "scale")]


def compound(inner):
    arguments = st.lists(st.tuples(st.sampled_from(KEYS), inner).map("".join), max_size=3).map(", ".join)
    call = st.builds("{}({})".format, st.sampled_from(CALLS), arguments)
    return call | st.tuples(inner, st.sampled_from(OPERATORS), inner).map(" ".join)


@settings(max_examples=400)
@given(st.recursive(st.sampled_from(ATOMS), compound, max_leaves=6) | st.text("xg01.+-*:^()~,=`'\\ é", max_size=12))
def test_any_text_gives_a_model_or_a_clear_error(right):
    with warnings.catch_warnings(action="ignore", category=lk.LinkfitWarning):
        try:
            fit = lk.lm(f"y ~ {right}", DATA)
        except (lk.FormulaError, lk.DataError):
            return
        assert_allclose(fit.predict(DATA), fit.fitted, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize(
    ("right", "message"),
    [
        ("lo(x)", "use s(x)"),
        ("Surv(x, hit)", "no survival models"),
        ("lag(x)", "only on its own row"),
        ("dplyr::lag(x)", "only on its own row"),
        ("logit(x)", "qlogis"),
        ("cot(x)", "'cot'. Make a column"),
        ("Log(x)", "Did you mean 'log'?"),
        ("x::log(z)", "not a package"),
        ("d$x + e$z", "both d and e"),
        ("x[-1]", "cannot index"),
        ("max(x, 0)", "pmax"),
        ("max(x, z)", "max() summarizes one column"),
        ("I(x == NA)", "is.na"),
        ("I(n == c(1, 2))", "%in%"),
        ("I(x * 1:3)", "column with a vector"),
        ("bs(x, d = 3)", "'df'"),
        ("as.integer(factor(g))", "its codes"),
        ("C(g, sum, base = 2)", "only with treatment"),
        ("cut(x, seq(0, 9, -1))", "sign of by"),
        ("TWI(formula = ~ x + z)", "no two-way"),
        ("interaction(ifelse(hit, 1.5, 1), ifelse(hit, 5, 5.5))", "same label"),
        ("relevel(factor(hit), ref = 1)", 'Write ref = "1" or ref = "0"'),
    ],
)
def test_advice_suits_the_mistake(frame, right, message):
    with pytest.raises(lk.FormulaError, match=re.escape(message)):
        lk.lm(f"y ~ {right}", frame)


@pytest.mark.parametrize(("ref", "others"), [(10, "20 30 40"), (2, "10 30 40"), (40, "10 20 30")])
def test_ref_is_a_position_or_else_a_label(frame, ref, others):
    fit = lk.lm(f"y ~ relevel(factor(n), ref = {ref})", frame.assign(n=10 * frame.n))
    assert fit.coef.index[1:].tolist() == [f"n[{level}]" for level in others.split()]


def test_ref_in_a_version_1_file_is_still_a_label(frame, tmp_path):
    fit = lk.lm("y ~ relevel(factor(hit), ref = '1')", frame)
    fit.save(path := tmp_path / "fit.json")
    text = json.dumps(read_document(path)).replace(r"ref = \"1\"", "ref = 1").replace("ref = '1'", "ref = 1")
    assert text.count("ref = 1") >= 3
    write_document(path, json.loads(text))
    for loaded in (lk.load(path), lk.load(path, data=frame)):
        assert_allclose(loaded.predict(frame), fit.fitted)
        assert loaded.coef.index[1] == "hit[0]"


@pytest.mark.parametrize("name", ["t", "T"])
def test_t_is_true_where_no_column_could_stand(frame, name, same_fit):
    data = frame.rename(columns={"x": name})
    fit = lk.lm(f"y ~ poly({name}, 2, raw = T) + scale(z, T, F)", data)
    same_fit(fit, lk.lm("y ~ x + I(x^2) + I(z - mean(z))", frame))
    assert fit.coef.index[1] == f"poly({name}, 2, raw = T)[1]"


def test_t_and_na_are_not_taken_for_columns_in_another_case(frame, same_fit):
    data = frame.assign(t=frame.x, Na=frame.z)
    same_fit(lk.lm("y ~ ifelse(hit == T, t, NA)", data), lk.lm("y ~ x", frame[frame.hit == 1]))


def test_prediction_takes_the_labels_of_a_factor(frame):
    fit = lk.lm("y ~ factor(hit, labels = c('no', 'yes'))", frame)
    means = frame.groupby("hit").y.mean()
    assert_allclose(fit.predict({"hit": ["yes", "no"]}), means[[1, 0]])
    assert_allclose(fit.predict({"hit": [1, 0]}), means[[1, 0]])
    # Where a label is also another level's value, the values of the data are meant.
    assert_allclose(lk.lm("y ~ factor(hit, labels = 1:2)", frame).predict({"hit": [1, 0]}), means[[1, 0]])


def test_chosen_interactions_of_a_surface(frame, same_fit):
    fit = lk.lm("y ~ FO(x, z, n) + TWI(formula = ~ x * (z + n))", frame)
    same_fit(fit, lk.lm("y ~ x * (z + n)", frame))
    assert fit.coef.index[-2:].tolist() == ["x:z", "x:n"]


HOURS = pd.DataFrame(
    {"t": pd.date_range("2024-11-01", periods=96, freq="h", tz="America/New_York"), "y": np.sin(np.arange(96))}
)


@pytest.mark.parametrize("wrap", [pd.DataFrame, pa.table, lambda rows: dd.from_pandas(rows, npartitions=3)])
@pytest.mark.parametrize(
    ("subset", "first", "rows"),
    [
        ("t >= '2024-11-02'", 24, 72),
        ("as.Date('2024-11-02') <= t", 24, 72),
        ("t >= '2024-11-02T00:00Z'", 20, 76),
        ("t %in% c('2024-11-02', '2024-11-02 01:00')", 24, 2),
    ],
)
def test_date_in_quotes_is_in_the_zone_of_its_column(wrap, subset, first, rows):
    fit = lk.lm("y ~ 1", wrap(HOURS), subset=subset)
    assert (fit.nobs, fit.coef.item()) == (rows, pytest.approx(HOURS.y[first : first + rows].mean()))


def test_new_dates_are_in_the_zone_of_the_fit(tmp_path):
    fit = lk.lm("y ~ t + I(t >= '2024-11-02')", HOURS)
    fit.save(tmp_path / "fit.json")
    loaded = lk.load(tmp_path / "fit.json")
    assert_allclose(loaded.predict({"t": ["2024-11-01 23:00", "2024-11-02T04:00Z"]}), fit.fitted[23:25])
    assert_allclose(loaded.predict(HOURS.assign(t=HOURS.t.dt.tz_convert("Asia/Tokyo"))), fit.fitted)
    with pytest.raises(lk.DataError, match="skip or repeat"):
        fit.predict({"t": ["2024-11-03 01:30"]})


@pytest.mark.parametrize("wrap", [pd.DataFrame, pa.table, lambda rows: rows.astype(object)])
def test_new_times_with_no_zone_are_not_taken_for_utc(wrap):
    with pytest.raises(lk.DataError, match="had the time zone America/New_York"):
        lk.lm("y ~ t", HOURS).predict(wrap(HOURS.assign(t=HOURS.t.dt.tz_localize(None))))


@pytest.mark.parametrize("term", ["C(g, base = 2)", "C(factor(g), contr.treatment(4, base = 2))", "C(g, base = 'b')"])
def test_a_base_counts_the_levels_of_rows_that_are_left_out(term):
    g = np.tile(list("abcd"), 5)
    data = {"y": np.sin(np.arange(20)), "g": g, "u": np.where(g == "a", np.nan, np.arange(20.0))}
    assert list(lk.lm(f"y ~ {term} + u", data).coef.index) == ["(Intercept)", "g[c]", "g[d]", "u"]
    with pytest.raises(lk.LinkfitError, match="no level 'b' in the rows used"):
        lk.lm(f"y ~ {term}", data, subset="g != 'b'")
