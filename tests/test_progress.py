import math
import sys

import pytest

import linkfit as lk
from linkfit import progress


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(progress, "PATIENCE", 0.0)
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)


@pytest.mark.parametrize(
    ("terminal", "wanted", "shown"),
    [(True, None, True), (False, None, False), (True, False, False), (False, True, True)],
)
def test_shown_in_a_terminal_or_on_request(capsys, monkeypatch, terminal, wanted, shown):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    with lk.options(progress=wanted):
        assert list(progress.track("abc", "Counting")) == ["a", "b", "c"]
    output, errors = capsys.readouterr()
    assert output == ""
    assert "Counting" in errors if shown else errors == ""


def test_short_work_shows_nothing(capsys, monkeypatch, frame):
    monkeypatch.setattr(progress, "PATIENCE", math.inf)
    with lk.options(progress=True):
        lk.glm("k ~ x", frame, "poisson").confint()
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("work", "label"),
    [
        (lambda fit: fit.update(". ~ x"), "Fitting"),
        (lambda fit: fit.confint(), "Profiling"),
        (lambda fit: fit.step(), "Choosing terms"),
        (lambda fit: lk.doe.optimal(2, runs=7, starts=2, seed=1), "Searching for a design"),
    ],
)
def test_long_work_shows_only_its_own_name(capsys, frame, work, label):
    fit = lk.glm("k ~ x + z", frame, "poisson")
    with lk.options(progress=True):
        work(fit)
    lines = capsys.readouterr().err.split("\r")
    assert {line.split(":")[0] for line in lines if line.strip()} == {label}


def test_interruption_wipes_the_line_and_frees_it(capsys):
    def interrupted():
        for item in progress.track("ab", "First"):
            if item == "b":
                raise KeyboardInterrupt

    with lk.options(progress=True):
        with pytest.raises(KeyboardInterrupt):
            interrupted()
        *_, shown, wiped, last = filter(None, f"{capsys.readouterr().err}.".split("\r"))
        assert ("First" in shown, wiped.strip(), last) == (True, "", ".")
        list(progress.track("ab", "Second"))
    assert "Second" in capsys.readouterr().err
