"""Start-up is most of a small fit's time, so each use loads only what it needs."""

import ast
import pickle
import subprocess
import sys
import textwrap
from importlib import import_module
from pathlib import Path

import pytest

import linkfit as lk

TABLES = {"pandas", "pyarrow"}
BEYOND_A_SMALL_FIT = {
    *("dask", "docx", "jinja2", "matplotlib", "numba", "rich", "sklearn", "tqdm", "xlsxwriter"),
    *("scipy.interpolate", "scipy.optimize", "scipy.stats"),
    *("linkfit.cli.designs", "linkfit.datasets", "linkfit.doe", "linkfit.plots", "linkfit.regularization"),
    *("linkfit.diagnostics.finding", "linkfit.diagnostics.influence", "linkfit.reporting.subject"),
    *("linkfit.models.loading", "linkfit.models.ordinal", "linkfit.surface.surface"),
}


def run(code, *arguments):
    command = [sys.executable, "-W", "error", "-c", textwrap.dedent(code), *arguments]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def loaded_by(code, *arguments):
    return set(run(f"import sys; {code}; print(); print(*sys.modules)", *arguments).splitlines()[-1].split())


def loaded_by_command(*arguments):
    return loaded_by("from linkfit.__main__ import run; run()", *arguments)


@pytest.fixture
def csv(frame, tmp_path):
    frame.to_csv(path := tmp_path / "d.csv", index=False)
    return str(path)


def test_the_package_alone_loads_no_table_library():
    assert not loaded_by("import linkfit; dir(linkfit)") & TABLES


@pytest.mark.parametrize("line", ["--help", "--version", "glm --help", "design ccd --help"])
def test_help_loads_no_table_library(line):
    assert not loaded_by_command(*line.split()) & TABLES


def test_a_fit_and_its_summary_load_nothing_else(csv):
    code = "import linkfit as lk, pandas as pd; print(lk.glm('hit ~ x + g', pd.read_csv(sys.argv[1]), 'binomial'))"
    assert not loaded_by(code, csv) & {*BEYOND_A_SMALL_FIT, "cyclopts", "linkfit.data.files"}


def test_the_command_loads_nothing_else(csv):
    assert not loaded_by_command("glm", csv, "hit ~ x + g", "--family", "binomial") & BEYOND_A_SMALL_FIT


def test_the_command_spares_one_medium_fit_the_compiler(frame, tmp_path):
    frame.sample(100_000, replace=True, random_state=0).to_csv(path := tmp_path / "d.csv", index=False)
    assert "numba" not in loaded_by_command("glm", str(path), "hit ~ x + g + factor(n)", "--family", "binomial")


def test_type_checkers_see_the_names_that_programs_get():
    tree = ast.parse(Path(lk.__file__).read_text("utf-8"))
    imports = [node for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)]
    homes = {alias.name: node.module for node in imports for alias in node.names}
    for name in lk.__all__:
        assert getattr(lk, name) is getattr(import_module(homes[name]), name)


def test_names_are_listed_before_they_are_loaded():
    assert set(run("import linkfit; print(*dir(linkfit))").split()) >= set(lk.__all__)


@pytest.mark.parametrize("name", ["absent", "__main__", "models.glm", ""])
def test_other_names_are_no_attributes(name):
    with pytest.raises(AttributeError, match="module 'linkfit' has no attribute"):
        lk.__getattr__(name)


def test_a_fit_is_unpickled_where_nothing_is_loaded(frame, tmp_path):
    fit = lk.glm("hit ~ x + g", frame, "binomial")
    (path := tmp_path / "fit.pickle").write_bytes(pickle.dumps(fit))
    code = "import pickle, sys, pathlib; print(pickle.loads(pathlib.Path(sys.argv[1]).read_bytes()).equation())"
    assert run(code, str(path)) == f"{fit.equation()}\n"


def test_every_blas_is_held_although_a_file_was_read_before_any_fit(csv):
    code = """
        import sys
        import linkfit as lk

        lk.read(sys.argv[1])
        import scipy.linalg
        from threadpoolctl import threadpool_info, threadpool_limits
        from linkfit.parallel.blas import single_blas

        with threadpool_limits(3, "blas"), single_blas():
            print(all(each["num_threads"] == 1 for each in threadpool_info() if each["user_api"] == "blas"))
    """
    assert run(code, csv) == "True\n"


def test_the_first_fit_adds_no_blas_and_no_warning_filter():
    code = """
        import warnings
        import linkfit as lk
        from threadpoolctl import threadpool_info

        def state():
            # The libraries come in no fixed order.
            return {each["filepath"]: each for each in threadpool_info()}, list(warnings.filters)

        before = state()
        lk.glm("breaks ~ tension", lk.datasets.load("warpbreaks"), "poisson").summary()
        print(before == state())
    """
    assert run(code) == "True\n"


def test_only_the_commands_own_process_is_tuned(csv):
    code = """
        import gc, os

        def state():
            return gc.isenabled(), gc.get_threshold(), gc.get_freeze_count(), dict(os.environ)

        before = state()
        import linkfit.__main__
        from linkfit.cli import main

        main()
        assert state() == before
        linkfit.__main__.run()
        assert gc.isenabled() and gc.get_freeze_count() and gc.get_threshold() > before[1]
    """
    run(code, "lm", csv, "y ~ x")
