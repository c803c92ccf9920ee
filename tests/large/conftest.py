import numpy as np
import pandas as pd
import pytest

import linkfit as lk


@pytest.fixture(autouse=True)
def little_memory():
    """A budget that no file here fits in. Frames stay in memory regardless."""
    with lk.options(memory="20KB"):
        yield


@pytest.fixture(scope="module")
def rows():
    """Rows with gaps in `x`, a first level of `g` that comes last, and a `u` that drifts from piece to piece."""
    rng, count = np.random.default_rng(0), 3000
    x, u = rng.normal(size=count), np.sort(rng.gamma(4, 0.5, count)).round(2)
    k = rng.poisson(np.exp(0.3 * x - 0.1 * u) * rng.gamma(3, 1 / 3, count))
    g = np.append(rng.choice(list("bcd"), count - 50), ["a"] * 50)
    columns = {
        "y": x + np.log(u) + rng.standard_t(4, count),
        "k": k,
        "k_but_a": k * (g != "a"),
        "hit": np.where(k > 0, "yes", "no"),
        "choice": rng.choice(list("pqr"), count),
        "x": np.where(np.arange(count) % 100, x, np.nan),
        "u": u,
        "year": rng.integers(2000, 2020, count),
        "g": g,
        "site": rng.integers(0, 40, count),
        "n": rng.integers(0, 3, count),
    }
    return pd.DataFrame(columns)


@pytest.fixture(scope="session")
def in_files(tmp_path_factory):
    """Save a frame as a folder of four files, of which the first and third have no rows."""

    def save(frame, suffix="parquet"):
        folder, half = tmp_path_factory.mktemp(suffix), len(frame) // 2
        for at, piece in enumerate([frame[:0], frame[:half], frame[:0], frame[half:]]):
            getattr(piece, f"to_{suffix}")(folder / f"part{at}.{suffix}", index=False)
        return folder

    return save
