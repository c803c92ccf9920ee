import pytest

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
