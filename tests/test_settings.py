import os
import subprocess
import sys
from types import SimpleNamespace

import psutil
import pytest
from threadpoolctl import threadpool_info

import linkfit as lk
from linkfit import settings


def test_options_nest_and_override_the_environment(monkeypatch):
    monkeypatch.setenv("LINKFIT_THREADS", "5")
    monkeypatch.setenv("LINKFIT_MEMORY", "2kB")
    with lk.options(threads=3), lk.options(memory=7):
        assert (settings.threads(), settings.memory()) == (3, 7)
    assert (settings.threads(), settings.memory()) == (5, 2000)


@pytest.mark.parametrize(("text", "size"), [("1GB", 10**9), ("1.5 mb", 1_500_000), ("2KiB", 2048)])
def test_sizes(text, size):
    with lk.options(memory=text):
        assert settings.memory() == size


@pytest.mark.parametrize(("name", "value"), [("threads", 0), ("threads", 1.5), ("memory", "lots"), ("memory", -1)])
def test_bad_setting_is_named(name, value):
    with pytest.raises(lk.LinkfitError, match=name), lk.options(**{name: value}):
        pass


@pytest.mark.parametrize(("limit", "budget"), [("max", 32 * 10**9), ("6000000000", 3 * 10**9)])
def test_default_budget_is_half_of_the_machine_or_its_container(monkeypatch, tmp_path, limit, budget):
    (tmp_path / "memory.max").write_text(f"{limit}\n")
    monkeypatch.delenv("LINKFIT_MEMORY", raising=False)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=64 * 10**9))
    monkeypatch.setattr(settings, "_CONTAINER_LIMITS", [tmp_path / "memory.max", tmp_path / "absent"])
    monkeypatch.setattr(settings, "_machine_memory", settings._machine_memory.__wrapped__)
    assert settings.memory() == budget


@pytest.mark.skipif(not hasattr(os, "sched_getaffinity"), reason="needs Linux")
@pytest.mark.parametrize("given", [1, 2])
def test_openmp_binding_the_main_thread_takes_no_cores_from_linkfit(given):
    pytest.importorskip("sklearn")
    library = next(each["filepath"] for each in threadpool_info() if each["user_api"] == "openmp")
    cores = set(sorted(os.sched_getaffinity(0))[:given])
    code = f"""
import ctypes, os
os.sched_setaffinity(0, {cores})
ctypes.CDLL({library!r})
from linkfit import settings
from linkfit.parallel.threads import ordered_map
bound = os.sched_getaffinity(0)
assert len(bound) == 1 and settings.threads() == {len(cores)}
assert list(ordered_map(os.sched_getaffinity, [0, 0])) == [{cores}] * 2
assert os.sched_getaffinity(0) == bound
"""
    subprocess.run([sys.executable, "-c", code], env={**os.environ, "OMP_PLACES": "threads"}, check=True)
