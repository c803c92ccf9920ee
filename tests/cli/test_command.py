import shlex
import subprocess
import sys

import pytest

import linkfit as lk
from linkfit.cli import main

pytestmark = pytest.mark.filterwarnings("ignore:Cyclopts application invoked without tokens")


@pytest.fixture
def run(monkeypatch, capsys):
    """Run a command line, and return its status, output and errors."""

    def call(line):
        monkeypatch.setattr(sys, "argv", ["linkfit", *shlex.split(line)])
        try:
            status = main()
        except SystemExit as stop:
            status = stop.code
        return status or 0, *capsys.readouterr()

    return call


def test_module_prints_the_summary_and_warns_on_standard_error():
    arguments = ["glm", "example:quine", "Days ~ Age * Lrn", "--family", "poisson"]
    done = subprocess.run([sys.executable, "-m", "linkfit", *arguments], capture_output=True, text=True, check=True)
    assert "Residual deviance" in done.stdout
    assert done.stderr.startswith("linkfit: warning: Aliased")


@pytest.mark.parametrize(
    ("line", "family", "options"),
    [
        ("--family poisson --link sqrt --freq n", "poisson", {"link": "sqrt", "freq": "n"}),
        ("--family negbin --theta 2 --subset 'z > 0'", lk.NegativeBinomial(2), {"subset": "z > 0"}),
        ("--family tweedie --power 1.5 --weights n", lk.Tweedie(1.5), {"weights": "n"}),
        ("--family poisson --firth --sep tab", "poisson", {"firth": True}),
    ],
)
def test_options_reach_the_fit(run, frame, tmp_path, line, family, options):
    frame.to_csv(path := tmp_path / "d.txt", sep="\t", index=False)
    expected = lk.glm("k ~ x + g", frame, family, **options)
    assert run(f"glm '{path}' 'k ~ x + g' {line}") == (0, f"{expected}\n", "")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("lm example:quine 'Days ~ Agee'", "'Age'"),
        ("lm example:quin 'Days ~ Age'", "'quine'"),
        ("lm absent.csv 'y ~ x'", "absent.csv"),
        ("lm example:quine 'Days ~ Age' --bogus", "--bogus"),
        ("glm example:quine 'Days ~ Age'", "--family"),
        ("glm example:quine 'Days ~ Age' --family tweedie", "--power"),
        ("glm example:quine 'Sex ~ Age' --family binomial", "--event"),
    ],
)
def test_mistake_gives_one_message_and_status_2(run, line, message):
    status, output, errors = run(line)
    assert (status, output, errors.count("linkfit: error:")) == (2, "", 1)
    assert message in errors
