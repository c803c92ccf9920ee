"""Quantile residuals, after Dunn and Smyth, and the other residuals of a model in parts."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from linkfit.arrays import Floats
from linkfit.errors import LinkfitError, check_choice
from linkfit.fitting.estimate import Estimate
from linkfit.linalg.rows import Block

# A chance this near to 0 or 1 has no digits left.
_LEAST_TAIL = 1e-15


def check_seed(seed: object) -> None:
    """Refuse what cannot seed the random part."""
    if not isinstance(seed, int | np.integer) or not 0 <= seed < 2**63:
        raise LinkfitError(f"seed must be a whole number from 0 up, not {seed!r}.")


def uniform_by_row(block: Block, seed: int) -> Floats:
    """A random share for each row. It is a hash of the seed and the row, so blocks do not matter."""
    assert block.places is not None
    keys = pd.util.hash_pandas_object(block.labels, index=False).to_numpy()
    if not block.places.source_labels.is_unique:
        keys = keys + np.asarray(block.places.rows, dtype=np.uint64)
    hashes = pd.util.hash_array(keys ^ np.random.default_rng(seed).integers(2**64, dtype=np.uint64))
    return np.asarray((hashes + 0.5) / 2.0**64)


def part_residuals(estimate: Estimate, kind: str, seed: int) -> Any:
    """The residuals of a model in parts, as a series."""
    check_choice("kind of residual", kind, ("quantile", "pearson", "response"))
    check_seed(seed)
    return estimate.by_row(partial(block_residuals, estimate, kind, seed), kind)


def block_residuals(estimate: Estimate, kind: str, seed: int, block: Block) -> Floats:
    """Those of one block."""
    likelihood = estimate.likelihood.distributional
    assert likelihood is not None
    eta = estimate.index.predictors(block, estimate.solution.coef)
    sizes = block.sizes()
    with np.errstate(all="ignore"):
        if kind == "quantile":
            at_least, above = chances_beyond(estimate, block)
            return -ndtri(
                np.clip(at_least - (at_least - above) * uniform_by_row(block, seed), _LEAST_TAIL, 1 - _LEAST_TAIL)
            )
        gap = block.y - estimate.likelihood.mean(eta)
        return gap if kind == "response" else np.where(gap == 0, 0.0, gap / np.sqrt(likelihood.variance(eta, sizes)))


def chances_beyond(estimate: Estimate, block: Block) -> tuple[Floats, Floats]:
    """The chance of a response at least as great as each row's own, and of a greater one."""
    likelihood = estimate.likelihood.distributional
    assert likelihood is not None
    eta = estimate.index.predictors(block, estimate.solution.coef)
    sizes = block.sizes()
    above = likelihood.above(block.y, eta, sizes)
    step = likelihood.step(sizes)
    at_least = likelihood.above(block.y - step, eta, sizes) if step.any() else above
    return np.where(block.y == estimate.likelihood.response_type.means[0], 1.0, at_least), above
