import json
import re
import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import linkfit as lk
from linkfit.data.open import open_data
from linkfit.design.request import read_table
from linkfit.formula.encoder import Encoder, learn_encoder
from linkfit.formula.evaluate import FUNCTIONS
from linkfit.formula.terms import expand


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
        ("y ~ (1 | g)", "Random effects", "1 | g"),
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
        ("x+" * 600_000 + "x", "characters"),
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
