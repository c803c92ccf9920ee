import io
import subprocess
import sys
import warnings
from contextlib import suppress
from xml.etree import ElementTree

import matplotlib as mpl
import numpy as np
import pytest
from matplotlib.figure import Figure

import linkfit as lk
from linkfit.errors import AliasWarning, SeparationWarning, collecting
from linkfit.plots import plot, style
from linkfit.plots.kinds import KINDS

AWKWARD = {
    "null": lambda d: lk.lm("y ~ 1", d),
    "empty": lambda d: lk.lm("y ~ 0", d),
    "saturated": lambda d: lk.lm("y ~ g", d[:3]),
    "constant": lambda d: lk.lm("y ~ x", d.assign(y=1.0)),
    "aliased": lambda d: lk.lm("y ~ x + twice", d.assign(twice=2 * d.x)),
    "separated": lambda d: lk.glm("I(x > 3) ~ x", d, "binomial"),
    "zero level": lambda d: lk.glm("k ~ g", d.assign(k=d.k * (d.g != "c")), "quasipoisson"),
    "missing": lambda d: lk.glm(
        "k ~ cut(x, c(0, 2, 9)) + offset(z)", d.assign(x=d.x.where(d.n > 1)), "negbin", freq="n"
    ),
    "levels": lambda d: lk.lm("y ~ factor(id)", d.assign(id=np.arange(60) % 45)),
    "multinomial": lambda d: lk.multinom("g ~ x", d.assign(g=d.g.where(d.x < 4, "d"))),
    "table": lambda d: lk.loglin("~ g * n + hit", d[:30]),
}
OF_PREDICTORS = {"effect", "forest", "pairs", "means", "marginal", "contrast", "actual_expected"}
REFUSED = {"null": OF_PREDICTORS, "empty": OF_PREDICTORS}
REFUSED["saturated"] = set(KINDS) - {*OF_PREDICTORS, "fit", "lift", "gini", "calibration"}
REFUSED["multinomial"] = set(KINDS) - REFUSED["null"]


@pytest.mark.parametrize("name", AWKWARD)
def test_every_kind_copes_with_an_awkward_fit(frame, draw, name):
    with warnings.catch_warnings(action="ignore", category=lk.LinkfitWarning):
        fit = AWKWARD[name](frame)
    for kind in KINDS:
        if kind in ("rootogram", "ratio", "subgroups", "roc", "relativity", "double_lift"):
            with suppress(lk.LinkfitError):
                draw(fit, kind)
        elif kind in REFUSED.get(name, ()) or (kind == "mosaic" and name != "table") or kind == "probability":
            with pytest.raises(lk.LinkfitError):
                draw(fit, kind)
        elif kind in ("diagnostics", "effect", "forest", "mosaic"):
            draw(fit, kind).draw_without_rendering()
        elif kind in ("means", "marginal", "contrast"):
            with collecting(AliasWarning, SeparationWarning):
                draw(fit, kind)
        else:
            draw(fit, kind)


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("cook", {}, "Did you mean 'cooks'"),
        (None, {"x": "x"}, "kinds that take x= are 'residuals'"),
        ("qq", {"colour": "red"}, "It takes ax=, y="),
        ("residuals", {"y": "raw"}, "kind of residual"),
        ("residuals", {"x": "xx"}, "xx"),
        ("effect", {"x": "z"}, "no variable 'z'"),
        ("effect", {"x": 3}, "name of a variable"),
        ("effect", {"at": {"g": "d"}}, "no level 'd'"),
        ("forest", {"level": 95}, "between 0 and 1"),
        ("mosaic", {}, "lk.loglin"),
        ("probability", {}, "binomial response"),
        ("qq", {"ax": "left"}, "Axes"),
        (None, {"ax": Figure().subplots()}, "4 panel"),
    ],
)
def test_a_mistake_says_what_to_use(frame, kind, options, message):
    with pytest.raises(lk.LinkfitError, match=message):
        plot(lk.lm("y ~ x + g", frame)._estimate, kind, **options)


def test_a_plot_goes_on_the_axes_given(frame, draw):
    fit, figure = lk.lm("y ~ x", frame), Figure()
    left, right = figure.subfigures(1, 2)
    assert draw(fit, "qq", ax=left.subplots()) is figure
    assert draw(fit, ax=right.subplots(2, 2)) is figure
    assert all(ax.collections for ax in figure.axes)


def test_odd_names_stay_as_written(frame, draw):
    odd = frame.assign(g=frame.g.map({"a": "_a", "b": r"$\bad$", "c": "5% & $x_1$"})).rename(columns={"x": "$x_1$"})
    fit = lk.lm("y ~ `$x_1$` * g", odd)
    for figure, expected in [
        (draw(fit, "effect", x="$x_1$"), {"$x_1$", "_a", r"$\bad$", "5% & $x_1$"}),
        (draw(fit, "forest"), {"$x_1$", "_a"}),
        (draw(lk.loglin("~ g + hit", odd), "mosaic"), {r"$\bad$"}),
    ]:
        with mpl.rc_context({"svg.fonttype": "none"}):
            figure.savefig(buffer := io.StringIO(), format="svg")
        assert expected <= {text.strip("\u200b\xa0") for text in ElementTree.fromstring(buffer.getvalue()).itertext()}


def test_a_long_name_keeps_both_ends():
    assert style.literal("start" + "x" * 99 + "end", 12) == "startxx…xend"


def test_matplotlib_is_loaded_late_and_left_as_it_was():
    script = """
import sys, linkfit as lk
fit = lk.lm("stack.loss ~ .", lk.datasets.load("stackloss"))
assert "matplotlib" not in sys.modules
import matplotlib
before = dict(dict.items(matplotlib.rcParams)), list(matplotlib.colormaps)
assert fit.plot()._repr_png_().startswith(b"\\x89PNG")
assert before == (dict(dict.items(matplotlib.rcParams)), list(matplotlib.colormaps))
assert "matplotlib.pyplot" not in sys.modules
"""
    subprocess.run([sys.executable, "-W", "error", "-c", script], check=True)
