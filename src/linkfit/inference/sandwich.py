"""Covariances that hold when the variance function is wrong, or rows are correlated within clusters."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse

from linkfit.arrays import Floats, Ints
from linkfit.design.build import Design
from linkfit.engine.glm import Glm
from linkfit.engine.gram import Gram
from linkfit.engine.rows import Block
from linkfit.engine.solve import Solution
from linkfit.errors import DataError, LinkfitError
from linkfit.inference import per_row
from linkfit.inference.covariance import Covariance
from linkfit.inference.model import Sandwich

KINDS = ("HC0", "HC1", "HC2", "HC3")
_ROUNDING = 1e-13


def sandwich_covariance(design: Design, solution: Solution, bread: Covariance, sandwich: Sandwich) -> Covariance:
    """The sandwich covariance of the working coefficients, with the small-sample factors of R's `sandwich`."""
    if solution.on_wall:
        raise LinkfitError(
            "The maximum is on the boundary of the valid range, where a sandwich covariance does not hold. "
            "For robust risk ratios, fit family='poisson' and call robust() on that."
        )
    rows, glm = solution.slope.rows, solution.slope.likelihood
    power = max(KINDS.index(sandwich.kind) - 1, 0)
    spare = design.nobs - solution.rank
    factor = (design.nobs - (sandwich.cluster is not None)) / (spare if spare > 0 else np.nan)
    factor = factor if sandwich.kind == "HC1" else 1.0
    if sandwich.cluster is None and isinstance(glm, Glm):
        meat = rows.sum(partial(_meat, glm, solution.coef, bread.form(design.layout.lead), power)).to_array()
    elif power:
        raise LinkfitError(f"{sandwich.kind} needs independent rows with one mean each. Use 'HC0' or 'HC1'.")
    elif sandwich.cluster is None:
        meat = rows.sum(lambda block: _square(_scores(solution, block, np.arange(len(block.y)), alone=True)))
    else:
        meat, clusters = _clustered_meat(solution)
        factor *= clusters / (clusters - 1)
    root = bread.whiten(np.eye(solution.coef.size)).T
    values, vectors = np.linalg.eigh(root @ meat @ root.T)
    # With few clusters the meat is singular. Rounding must not pass for variance, or a Wald test would divide by it.
    values[values < _ROUNDING * values.max(initial=0)] = 0.0
    root = (vectors * np.sqrt(values * factor)).T @ root
    return Covariance(root.reshape(len(root), *solution.coef.shape), np.zeros(solution.coef.shape))


def _meat(glm: Glm, coef: Floats, bread: Gram, power: int, block: Block) -> Gram:
    squares = np.square(glm.terms(block, block.predictor(coef))[1]) / (1.0 if block.freq is None else block.freq)
    if power:
        room = 1 - per_row.leverage(glm, coef, bread, block)
        if room.min() < 1e-10:
            raise DataError(
                f"Row {block.labels[int(room.argmin())]} alone determines a coefficient "
                "(its leverage is 1), so HC2 and HC3 are undefined. Leave it out, or use 'HC1'."
            )
        squares /= room**power
    return block.x.gram(squares)


def _clustered_meat(solution: Solution) -> tuple[Floats, int]:
    keys, scores = solution.slope.rows.sum(partial(_cluster_scores, solution)).merged()
    if len(keys) < 2:
        raise DataError("All rows are in one cluster, so there is no variation between clusters to measure.")
    return _square(scores), len(keys)


@dataclass(frozen=True, slots=True)
class _Totals:
    """Clusters and their scores, in parts that are merged now and then."""

    parts: tuple[tuple[Ints, sparse.csr_array], ...]

    def __add__(self, other: "_Totals") -> "_Totals":
        both = _Totals(self.parts + other.parts)
        later = sum(len(keys) for keys, _ in both.parts[1:])
        return both if later < len(both.parts[0][0]) else _Totals((both.merged(),))

    def merged(self) -> tuple[Ints, sparse.csr_array]:
        keys, scores = zip(*self.parts, strict=True)
        distinct, which = np.unique(np.concatenate(keys), return_inverse=True)
        return distinct, _summing(which, np.ones(len(which))) @ sparse.vstack(scores, format="csr")


def _cluster_scores(solution: Solution, block: Block) -> _Totals:
    assert block.groups is not None
    which, keys = pd.factorize(block.groups["cluster"])
    return _Totals(((keys, _scores(solution, block, which, alone=False)),))


def _summing(groups: Ints, amounts: Floats) -> sparse.csr_array:
    """The matrix that adds up rows by group, each times its amount."""
    return sparse.csr_array((amounts, (groups, np.arange(len(groups)))))


def _scores(solution: Solution, block: Block, groups: Ints, *, alone: bool) -> sparse.csr_array:
    """The score of each group of rows. If they stand `alone`, the repeats of a row are independent of each other."""
    x, score = block.x, solution.slope.likelihood.terms(block, block.predictor(solution.coef))[1]
    score = score / np.sqrt(block.freq) if alone and block.freq is not None else score
    values = x.values if len(x.values) else np.ones(x.codes.shape)
    rows = np.broadcast_to(np.arange(len(x)), x.codes.shape)
    coded = sparse.csr_array((values.ravel(), (rows.ravel(), x.codes.ravel())), shape=(len(x), x.coded))
    sums = [_summing(groups, amounts) for amounts in np.atleast_2d(score)]
    parts = [part for add in sums for part in (add @ coded, sparse.csr_array(add @ x.dense.T))]
    return sparse.csr_array(sparse.hstack(parts))


def _square(scores: sparse.csr_array) -> Floats:
    if scores.nnz * 4 < scores.shape[0] * scores.shape[1]:
        return np.asarray((scores.T @ scores).toarray())
    full = scores.toarray()
    return np.asarray(full.T @ full)
