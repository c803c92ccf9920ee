import io
import shlex

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import linkfit as lk
from linkfit import doe
from linkfit.cli.designs import app

FACTORS = {"Time": (80, 90), "Temp": (-5, 5), "pH": (6.5, 8)}
RANGES = "Time=80:90 Temp=-5:5 pH=6.5:8"


def run(line):
    app(shlex.split(line), exit_on_error=False, print_error=False, result_action="return_value")


@pytest.mark.parametrize(
    ("line", "plan", "options"),
    [
        ("factorial --levels 3", doe.factorial, {"levels": 3}),
        ("fractional --generators C=-AB", doe.fractional, {"generators": "C=-AB"}),
        ("plackett-burman --runs 12 --standard-order", doe.plackett_burman, {"runs": 12, "randomize": False}),
        ("ccd --alpha 1.5 --center 4 --axial-center 2", doe.ccd, {"alpha": 1.5, "center": (4, 2)}),
        ("ccd --alpha face --blocks 1", doe.ccd, {"alpha": "face", "blocks": 1}),
        ("box-behnken", doe.box_behnken, {}),
        (
            "factorial --blocks 2 --levels 4 --step Time=2 --step pH=0",
            doe.factorial,
            {"blocks": 2, "levels": 4, "step": {"Time": 2, "pH": 0}},
        ),
        ("fractional --runs 8 --blocks 2", doe.fractional, {"runs": 8, "blocks": 2}),
        ("ccd --step 0.25", doe.ccd, {"step": 0.25}),
        ("definitive-screening --extra-runs 4", doe.definitive_screening, {"extra_runs": 4}),
        ("optimal --runs 6 --model '~ .' --criterion I", doe.optimal, {"runs": 6, "model": "~ .", "criterion": "I"}),
    ],
)
def test_each_command_prints_its_sheet(capsys, line, plan, options):
    run(f"{line} {RANGES} --seed 3")
    printed = pd.read_csv(io.StringIO(capsys.readouterr().out))
    assert_frame_equal(printed.drop(columns="factor_coding"), plan(FACTORS, seed=3, **options), check_dtype=False)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        (
            "factorial Mix=1:1,1:2 Speed=100,200,400",
            lambda: doe.factorial({"Mix": ["1:1", "1:2"], "Speed": [100, 200, 400]}, seed=3),
        ),
        ("mixture 3 --degree 3", lambda: doe.mixture(3, 3, seed=3)),
        (
            "mixture a b c --degree centroid --total 100 --lower a=40 --interior",
            lambda: doe.mixture(list("abc"), "centroid", total=100, lower={"a": 40}, interior=True, seed=3),
        ),
    ],
)
def test_levels_and_components(capsys, line, expected):
    run(f"{line} --seed 3")
    assert_frame_equal(
        pd.read_csv(io.StringIO(capsys.readouterr().out)).drop(columns="factor_coding", errors="ignore"),
        expected(),
        check_dtype=False,
    )


def test_a_sheet_is_never_overwritten(tmp_path):
    path = tmp_path / "runs.xlsx"
    run(f"ccd 2 --response Yield -o '{path}'")
    assert lk.read(path).shape == (14, 8)
    before = path.read_bytes()
    with pytest.raises(lk.DataError, match="already exists"):
        run(f"ccd 3 -o '{path}'")
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("ccd", "Name the factors"),
        ("ccd Time=80-90 Temp=1:2", "NAME=LOW:HIGH"),
        ("ccd a=1:2 a=3:4", "twice"),
        ("ccd a=2:1 b=1:2", "low under high"),
        ("factorial pH=6,5:7,5", "as in pH=6.5:7.5"),
        ("factorial a=x,y a=1:2", "twice"),
        ("ccd 2 --step x1", "NAME=NUMBER"),
        ("mixture a=0.1 b", "--lower"),
        ("optimal 2 --runs 8 --blocks two", "sizes such as"),
    ],
)
def test_mistakes(line, message):
    with pytest.raises(lk.LinkfitError, match=message):
        run(line)


@pytest.mark.parametrize(
    ("line", "plan"),
    [
        ("augment {} --center 2", lambda path: doe.augment(path, center=2, seed=2)),
        ("optimal --augment {} --runs 14", lambda path: doe.optimal(augment=path, runs=14, seed=2)),
    ],
)
def test_a_saved_sheet_is_augmented_without_naming_its_factors(line, plan, tmp_path):
    first, second = tmp_path / "first.csv", tmp_path / "second.csv"
    doe.save(doe.factorial(FACTORS, seed=1).assign(y=range(8)), first)
    run(f"{line.format(first)} --seed 2 -o {second}")
    columns = [*FACTORS, "y"]
    assert_frame_equal(pd.read_csv(second)[columns], plan(first)[columns], check_dtype=False)


@pytest.mark.parametrize("constraint", ["", "--constraint 'a + b <= 13.3'"])
@pytest.mark.parametrize(("step", "sizes"), [("2", [2, 2]), ("a=0.5", [0.5, 0.01])])
def test_an_optimal_design_keeps_to_its_steps(capsys, constraint, step, sizes):
    run(f"optimal a=0:10 b=0:10 --runs 8 --starts 3 --seed 1 --step {step} {constraint}")
    settings = pd.read_csv(io.StringIO(capsys.readouterr().out))[["a", "b"]]
    counts = (settings / sizes).to_numpy()
    assert counts == pytest.approx(counts.round(), abs=1e-9)
    assert not constraint or settings.sum(axis=1).max() <= 13.3 + 1e-12
