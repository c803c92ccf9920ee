import gc
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest
from hypothesis import settings
from numpy.testing import assert_allclose

from linkfit.linalg import rows as row_blocks
from linkfit.matrices import layout

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")
# By default, collecting garbage among all that is loaded takes a twentieth of the run.
gc.set_threshold(20_000)


@pytest.fixture
def frame():
    """Sixty healthy rows with a response for every family."""
    rng, rows = np.random.default_rng(1), 60
    x = rng.uniform(1, 5, rows)
    columns = {
        "y": rng.gamma(8, x / 8),
        "x": x,
        "z": rng.normal(size=rows),
        "g": np.tile(["b", "a", "c"], rows // 3),
        "k": rng.negative_binomial(2, 2 / (2 + 2 * x)),
        "hit": rng.integers(0, 2, rows),
        "n": rng.integers(1, 5, rows),
    }
    return pd.DataFrame(columns)


@pytest.fixture
def same_fit():
    """Assert that two fits have the same estimates and measures."""

    def check(one, other):
        assert_allclose(one.tidy(), other.tidy(), rtol=1e-6, atol=1e-9)
        assert_allclose(one.glance(), other.glance(), rtol=1e-6)

    return check


@pytest.fixture(scope="session")
def storage():
    """Store small designs as large ones are: in several blocks, as codes, with a diagonal block."""

    @contextmanager
    def patched(block_rows=16, lead=2):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(layout, "_MOST_DUMMY_CELLS", 0)
            patch.setattr(layout, "_LEAST_LEAD", lead)
            patch.setattr(row_blocks, "_BLOCK_ROWS", block_rows)
            yield

    return patched


@pytest.fixture
def undrawn(monkeypatch):
    """Let reports make their figures but not the pixels, which take most of their time."""
    monkeypatch.setattr("linkfit.plots.picture._png", lambda figure: b"")
