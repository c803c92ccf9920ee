import errno
import io
import json
import re
import subprocess
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import linkfit as lk
from linkfit.cli.advice import summary_of
from linkfit.cli.app import app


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
    assert run(f"glm '{path}' 'k ~ x + g' {line}") == (0, f"{summary_of(expected)}\n", "")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("design fractional 5", "--resolution, --runs or --generators"),
        ("design optimal 2", "--runs needs a value. linkfit design optimal --help"),
        ("lm example:quine 'Days ~ Agee'", "'Age'"),
        ("lm example:quin 'Days ~ Age'", "'quine'"),
        ("lm absent.csv 'y ~ x'", "absent.csv"),
        ("lm example:quine 'Days ~ Age' --bogus", "--bogus"),
        ("glm example:quine 'Days ~ Age'", "--family"),
        ("glm example:quine 'Days ~ Age' --family poisson --power 1.5", "--power"),
        ("glm example:quine 'Sex ~ Age' --family binomial", "--event"),
        ("lm --famly x example:quine 'Days ~ Age'", "--famly"),
        ("lm example:quine Days '~' Age", "quotes"),
        ("lm example:quine 'Days ~ Age' --save ''", "name of a file"),
        ("lm example:quine 'Days ~ Age' --save absent/m.json", "no folder"),
        ("lm example:quine 'Days ~ Age' --threads 0", "threads"),
        ("lm example:quine 'Days ~ Age' --memory lots", "2GB"),
        ("loglin example:quine '~ Age' --weights Days", "--freq"),
        ("ridge example:quine 'Days ~ Age' --step", "--step"),
        ("ridge example:quine 'Days ~ Age' --family negbin", "--family negbin --theta 2."),
        ("ridge example:quine 'Days ~ Age' --unpenalized Sex", "In --unpenalized: "),
        ("lasso example:quine 'Days ~ Age' --step", "--step"),
        ("lasso example:quine 'Days ~ Age' --robust HC1", "no standard errors"),
        ("lasso example:quine 'Days ~ Age' --folds none", "--lambdas 0.1"),
        ("lasso example:quine 'Days ~ Age' --folds 1", "not --folds 1"),
        ("lasso example:quine 'Days ~ Age' --folds 2.5", "--folds takes"),
        ("lasso example:quine 'Days ~ Age' --folds Etn", "'Eth'"),
        ("lasso example:quine 'Days ~ Age' --alpha 2", "--alpha is"),
        ("rsm example:longley 'Employed ~ FO(GNP)' --coding GNP=1", "NAME=LOW:HIGH"),
        ("rsm example:longley 'Employed ~ FO(GNP)' --coding GNP=250:550 --optimize best", "--optimize must"),
    ],
)
def test_mistake_gives_one_message_and_status_2(run, line, message):
    status, output, errors = run(line)
    assert (status, output, errors.count("linkfit: error:")) == (2, "", 1)
    assert message in errors


KINDS = {
    "lm d.csv 'y ~ x + g'": lambda d: lk.lm("y ~ x + g", d),
    "glm d.csv 'hit ~ x' --family binomial --event 0": lambda d: lk.glm("hit ~ x", d, "binomial", event=0),
    "multinom d.csv 'g ~ x' --baseline c": lambda d: lk.multinom("g ~ x", d, baseline="c"),
    "loglin d.csv '~ g + hit' --freq n": lambda d: lk.loglin("~ g + hit", d, freq="n"),
    "ridge d.csv 'y ~ x + z' --lambdas 0 1 900 --select gcv --unscaled": lambda d: lk.ridge(
        "y ~ x + z", d, lambdas=[0, 1, 900], select="gcv", standardize=False
    ),
    "ridge d.csv 'k ~ x' --family negbin --theta 2 --lambdas 5": lambda d: lk.ridge(
        "k ~ x", d, family=lk.NegativeBinomial(2), lambdas=[5]
    ),
    "ridge d.csv 'hit ~ x + z + g' --family binomial --link probit --unpenalized x g --lambdas 5": lambda d: lk.ridge(
        "hit ~ x + z + g", d, family="binomial", link="probit", unpenalized=["x", "g"], lambdas=[5]
    ),
    "lasso d.csv 'y ~ x + z + g' --alpha 0.5 --folds 4 --seed 3 --select 1se --whole-terms": lambda d: lk.lasso(
        "y ~ x + z + g", d, alpha=0.5, folds=4, seed=3, select="1se", whole_terms=True
    ),
    "lasso d.csv 'hit ~ x + z' --family binomial --link probit --event 0 --unpenalized z --lambdas 0.01 --folds n": (
        lambda d: lk.lasso(
            "hit ~ x + z", d, "binomial", link="probit", event=0, unpenalized="z", lambdas=0.01, folds="n"
        )
    ),
    "lasso d.csv 'g ~ x + z' --family multinomial --lambdas 0.01 --folds none": lambda d: lk.lasso(
        "g ~ x + z", d, "multinomial", lambdas=0.01, folds=None
    ),
    "rsm d.csv 'y ~ SO(x, z)' --coding x=1:5 z=-2:2": lambda d: lk.rsm(
        "y ~ SO(x, z)", d, coding={"x": (1, 5), "z": (-2, 2)}
    ),
}


def strict(text):
    return json.loads(text, parse_constant=pytest.fail)


@pytest.mark.parametrize("line", KINDS)
def test_each_command_prints_and_saves_the_librarys_fit(run, folder, frame, line):
    expected = KINDS[line](frame)
    assert run(line) == (0, f"{summary_of(expected)}\n", "")
    status, output, errors = run(f"{line} --json --save m.json")
    assert (status, errors) == (0, "")
    assert_allclose([row["estimate"] for row in strict(output)["coefficients"]], expected.tidy()["estimate"], atol=1e-9)
    assert strict(output)["statistics"]["nobs"] == expected.nobs
    assert str(lk.load("m.json")) == str(expected)


@pytest.mark.filterwarnings("default::linkfit.SeparationWarning")
def test_json_stays_valid_under_separation(run, folder):
    status, output, errors = run("glm d.csv 'I(x > 3) ~ x' --family binomial --json")
    slope = strict(output)["coefficients"][1]
    assert (status, slope["estimate"], slope["std_error"]) == (0, "Infinity", None)
    assert re.fullmatch(r"linkfit: warning: Separation.* use --firth\.\n", errors)


def test_step_shows_its_path(run, folder, frame):
    chosen, line = lk.lm("y ~ x + z + g", frame).step(), "lm d.csv 'y ~ x + z + g' --step"
    path, summary = run(line)[1].split("\n\n", 1)
    assert summary == f"{chosen}\n"
    assert_allclose([float(row.split()[-1]) for row in path.splitlines()[1:]], chosen.steps["aic"], rtol=1e-5)
    assert [row["change"] for row in strict(run(f"{line} --json")[1])["steps"]] == chosen.steps["change"].tolist()


@pytest.mark.parametrize(
    ("options", "how"),
    [
        ("--robust HC1", {"kind": "HC1"}),
        ("--cluster age", {"cluster": "age"}),
        ("--cluster age --cluster ftv --robust HC0", {"kind": "HC0", "cluster": ["age", "ftv"]}),
        ("--cluster age --strata race", {"cluster": "age", "strata": "race"}),
    ],
)
def test_robust_errors(run, options, how):
    found = strict(run(f"lm example:birthwt 'bwt ~ lwt' --json {options}")[1])["coefficients"]
    fit = lk.lm("bwt ~ lwt", lk.datasets.load("birthwt")).robust(**how)
    assert [row["std_error"] for row in found] == pytest.approx(fit.se.tolist())


def test_ridge_has_no_robust_errors(run):
    assert "no standard errors" in run("ridge example:birthwt 'bwt ~ lwt' --cluster age")[2]


def test_report(run, folder):
    assert run("lm d.csv 'y ~ 1' --report r.html")[::2] == (0, "")
    assert "y ~ 1" in Path("r.html").read_text(encoding="utf-8")


def test_from_a_design_to_the_optimum(run, folder):
    assert run("design ccd Time=80:90 Temp=170:180 --seed 1 -o runs.csv") == (0, "", "")
    runs = pd.read_csv("runs.csv")
    runs.assign(y=80 - (runs.Time - 86) ** 2 - (runs.Temp - 173) ** 2 + 1e-6 * runs.index).to_csv("done.csv")
    best = strict(run("rsm done.csv 'y ~ SO(Time, Temp)' --optimize max --json")[1])["optimum"]
    assert best["point"] == pytest.approx({"Time": 86, "Temp": 173})
    assert (best["levels"], best["region"], best["notes"]) == ({}, "sphere", [])
    assert "Predicted 70\n" in run("rsm done.csv 'y ~ SO(Time, Temp)' --optimize 70")[1]


def test_standard_input(run, folder, monkeypatch):
    with Path("d.csv").open() as stream:
        monkeypatch.setattr(sys, "stdin", stream)
        assert "replace an input" in run("lm - 'y ~ x' --save d.csv")[2]
        assert run("lm - 'y ~ x + g'") == run("lm d.csv 'y ~ x + g'")
    monkeypatch.setattr(sys, "stdin", None)
    assert "nothing is piped" in run("lm - 'y ~ x'")[2]


@pytest.mark.parametrize(
    "line",
    [
        "lm d.csv 'y ~ x' --save d.csv",
        "lm '*.csv' 'y ~ x' --report ./d.csv",
        "lm d.csv 'y ~ x' --save link",
        "lm d.csv 'y ~ x' --save same --report same",
        "predict m.json d.csv -o d.csv",
        "predict m.json d.csv -o m.json",
    ],
)
def test_input_is_never_overwritten(run, folder, line):
    run("lm d.csv 'y ~ x' --save m.json")
    Path("link").hardlink_to("d.csv")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    status, _, errors = run(line)
    assert (status, "would replace" in errors) == (2, True)
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_version(run):
    assert run("--version") == (0, f"{version('linkfit')}\n", "")


@pytest.mark.parametrize(
    "command",
    ["", "lm", "glm", "multinom", "loglin", "ridge", "lasso", "rsm", "predict", "score", "sql", "rates", "design ccd"],
)
def test_help_has_an_example_that_runs(run, command):
    status, output, _ = run(f"{command} --help")
    assert (status, "Example: linkfit" in output) == (0, True)
    if command in app and (example := re.search(r"Example: linkfit (.* example:.*)", app[command].help)):
        assert run(example[1])[::2] == (0, "")


def test_scheduler_gives_the_local_fit(run, folder, frame):
    distributed = pytest.importorskip("distributed")
    frame[:25].to_csv("part1.csv", index=False)
    frame[25:].to_csv("part2.csv", index=False)
    line = "glm 'part*.csv' 'k ~ x + g' --family poisson --step"
    with distributed.LocalCluster(
        n_workers=1, processes=False, protocol="tcp", host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as cluster:
        remote = f"--scheduler {cluster.scheduler_address}"
        assert run(f"{line} {remote} --save m.json") == run(line)
        assert "Parquet or text" in run(f"lm example:quine 'Days ~ Age' {remote}")[2]
    assert_allclose(lk.load("m.json").predict(frame), lk.load("m.json", frame).fitted)


def test_table_and_check(run):
    fit = lk.glm("low ~ smoke + age", lk.datasets.load("birthwt"), "binomial")
    line = "glm example:birthwt 'low ~ smoke + age' --family binomial --table --check"
    assert run(line) == (0, f"{fit.table(exponentiate=True)}\n\n{fit.check()}\n", "")
    assert run(f"{line} --json")[0] == 2


@pytest.mark.parametrize(
    "line",
    [
        "lm d.csv 'y ~ x'",
        "multinom d.csv 'g ~ x'",
        "rsm d.csv 'y ~ SO(x, z)' --coding x=1:5",
        "loglin d.csv '~ g + hit'",
        "ridge d.csv 'y ~ x + z'",
        "lasso d.csv 'y ~ x + z' --folds n",
        "lasso d.csv 'g ~ x + z' --family multinomial --folds none --lambdas 0.01",
    ],
)
def test_every_kind_has_a_table_and_checks(run, folder, line):
    status, printed, _ = run(f"{line} --table --check")
    assert status == 0
    assert "Coefficients" not in printed


def test_names_and_skip(run, folder):
    status, output, _ = run("lm d.csv 'y ~ x' --json")
    header, *rows = (folder / "d.csv").read_text().splitlines()
    (folder / "bare.csv").write_text("\n".join(["Trial", *rows]))
    assert run(f"lm bare.csv 'y ~ x' --json --names {header} --skip 1") == (status, output, "")
    (folder / "numbers.csv").write_text("1,2\n3,4\n")
    assert "Pass --names," in run("lm numbers.csv 'y ~ x'")[2]


def test_a_full_disk_under_the_copy_of_standard_input(run, folder, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    (scratch := folder / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    monkeypatch.setattr("linkfit.cli.arguments.copyfileobj", full)
    with Path("d.csv").open() as stream:
        monkeypatch.setattr(sys, "stdin", stream)
        status, _, errors = run("lm - 'y ~ x'")
    assert (status, list(scratch.iterdir())) == (2, [])
    assert all(words in errors for words in ("No space left", "TMPDIR"))


def test_means_and_average_effects(run, folder, frame):
    status, out, _ = run('lm d.csv "y ~ g" --means g --marginal')
    assert status == 0
    assert "Estimated mean of y, by g" in out
    assert "Average effects on the mean of y" in out
    described = json.loads(run('lm d.csv "y ~ g" --means g --marginal --json')[1])
    means = frame.groupby("g")["y"].mean()
    assert {row["g"]: row["estimate"] for row in described["means"]["g"]["rows"]} == pytest.approx(means.to_dict())
    assert [row["estimate"] for row in described["marginal"]["rows"]] == pytest.approx(list(means[1:] - means["a"]))


def test_by_prints_each_groups_coefficients(run):
    expected = lk.by_group("breaks ~ 1", lk.datasets.load("warpbreaks"), "poisson", by=["wool", "tension"])
    line = "glm example:warpbreaks 'breaks ~ 1' --family poisson --by wool --by tension"
    printed = pd.read_csv(io.StringIO(run(line)[1]), index_col=["wool", "tension", "term"])
    assert printed.index.tolist() == expected.index.tolist()
    assert_allclose(printed["estimate"], expected["estimate"])
    assert_allclose([each["std_error"] for each in json.loads(run(f"{line} --json")[1])], expected["std_error"])
    assert "--by prints only" in run("lm example:warpbreaks 'breaks ~ 1' --by wool --cluster tension")[2]


def test_a_model_in_parts_is_fitted_and_predicts(run, folder, frame):
    _, out, _ = run("glm d.csv 'k ~ x' --family poisson --hurdle '~ z' --json --save m.json")
    fit = lk.glm("k ~ x", frame, "poisson", hurdle="~ z")
    zero = json.loads(out)["parts"]["zero"]
    assert [row["estimate"] for row in zero] == pytest.approx(fit.part("zero")["estimate"].tolist())
    run("predict m.json d.csv --scale zero -o p.csv")
    assert pd.read_csv("p.csv")["fit"].tolist() == pytest.approx(fit.predict(scale="zero").tolist())


def test_a_screen_gives_its_effects_and_an_optimum_keeps_to_constraints(run, folder):
    sheet = lk.doe.factorial({"A": (0, 10), "B": (0, 10), "C": (0, 10)}, randomize=False)
    sheet.assign(y=[1, 9, 4, 12.5, 1.2, 9.1, 3.7, 12]).to_csv("runs.csv", index=False)
    first = strict(run("rsm runs.csv 'y ~ A * B * C' --json")[1])["effects"][0]
    assert (first["term"], first["effect"]) == ("A", pytest.approx(8.175))
    best = strict(run("rsm runs.csv 'y ~ A + B' --optimize max --constraint 'A + B <= 14' --json")[1])["optimum"]
    assert best["point"] == pytest.approx({"A": 10, "B": 4})
    assert "--optimize" in run("rsm runs.csv 'y ~ A + B' --constraint 'A <= 1'")[2]


@pytest.mark.filterwarnings("ignore::linkfit.LinkfitWarning")
@pytest.mark.parametrize(
    ("command", "formula", "options", "fault"),
    [("glm", "'spread ~ 1'", "--family poisson", "Overdispersion"), ("lm", "'bent ~ x'", "", "Curvature")],
)
def test_a_checks_next_step_runs_from_a_shell_and_mends_the_fault(run, folder, frame, command, formula, options, fault):
    spread = np.random.default_rng(0).negative_binomial(1, 0.1, len(frame))
    frame.assign(spread=spread, bent=3 * (frame.x - 3) ** 2 + frame.z).to_csv("d.csv", index=False)
    printed = run(f"{command} d.csv {formula} {options} --check")[1]
    assert f"- {fault}" in printed
    assert "()" not in printed
    step = re.search("Next: run it again with (.*)", printed)[1]
    status, printed, _ = run(f"{command} d.csv {formula * step.startswith('--')} {step} --check")
    assert status == 0
    assert f"- {fault}" not in printed


def test_a_tables_notes_name_options(run, folder, frame):
    frame.to_csv("d.csv", index=False)
    printed = run("glm d.csv 'k ~ x' --family poisson --hurdle '~ 1' --table")[1]
    assert "--marginal" in printed
    assert "marginal()" not in printed


@pytest.mark.parametrize("kind", ["zero", "hurdle"])
def test_the_next_step_of_a_model_in_parts_gives_each_part_as_its_option(run, folder, kind):
    rng = np.random.default_rng(0)
    x, z = rng.normal(size=(2, 600))
    counts = rng.poisson(np.exp(1.5 + x / 3)) * (rng.logistic(size=600) < 2 * z)
    pd.DataFrame({"k": counts, "x": x, "z": z}).to_csv("d.csv", index=False)
    printed = run(f"glm d.csv 'k ~ x + z' --family poisson --{kind} '~ x' --check")[1]
    step = re.findall("Next: run it again with (.*)", printed)[-1]
    assert step.endswith(f"--{kind} '~ x + z'")
    status, printed, _ = run(f"glm d.csv {step} --family poisson --check")
    assert status == 0
    assert "Next:" not in printed


@pytest.mark.filterwarnings("default::linkfit.DataWarning")
def test_the_coding_that_a_warning_gives_ends_the_warning(run, folder, frame):
    frame.rename(columns={"n": "n (g)"}).to_csv("d.csv", index=False)
    line = "rsm d.csv 'y ~ x + `n (g)`'"
    coding = re.search("as in (--coding .*)\\.", run(line)[2])[1]
    assert run(f"{line} {coding}")[::2] == (0, "")


@pytest.mark.filterwarnings("default::linkfit.DataWarning")
def test_a_designs_warning_names_the_option(run):
    assert "pass --inscribed," in run("design ccd a=0:1 b=5:6")[2]


@pytest.mark.filterwarnings("ignore::linkfit.AliasWarning")
def test_the_advice_of_a_failed_search_is_a_formula_that_runs(run, folder):
    runs = lk.doe.factorial(dict.fromkeys("ABC", (-1, 1)), replicates=2, seed=1)[["A", "B", "C"]]
    runs.assign(half=runs.prod(axis=1) > 0, y=np.sqrt(np.arange(16))).to_csv("runs.csv", index=False)
    status, _, errors = run("rsm runs.csv 'y ~ half + A * B * C' --optimize max")
    assert status == 2
    formula = errors.partition("run it again with ")[2]
    assert run(f"rsm runs.csv {formula} --optimize max")[0] == 0
