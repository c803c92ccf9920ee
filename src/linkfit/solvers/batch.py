"""Take many small problems through Newton's steps together, so that they share each sweep and each call.

It settles only the plain ones, whose maximum is finite, unique and well determined. It knows nothing of aliasing,
separation or boundaries, and leaves a problem that shows any sign of them to `solve`.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from linkfit.arrays import Floats, Ints, Mask
from linkfit.likelihoods.base import Likelihood
from linkfit.linalg.parameters import ParameterIndex
from linkfit.linalg.rows import Block
from linkfit.solvers.newton import PRECISION
from linkfit.solvers.objective import SHORT_STEP

_MOST_PARAMETERS = 100
_MOST_STEPS = 30
_MOST_INFLATION = 1e5
# Keeps a singular matrix from ending the inversion of all. Within the bound above it changes no result by 1e-9.
_DAMPING = 1e-14


def suits(likelihood: Likelihood, index: ParameterIndex) -> bool:
    """Whether problems with a likelihood can be plain, and are small enough to gain."""
    plain = likelihood.concave and not likelihood.bounded and not likelihood.shape_estimated
    return plain and 0 < index.size <= _MOST_PARAMETERS and bool(likelihood.compiled_name)


@dataclass(frozen=True)
class Batch:
    """Problems on the matrix and offset of one block, which holds no codes.

    Attributes
    ----------
    spanning
        The positions of the parameters.
    y, weights
        A row for each problem, or one for all.
    spans
        For each problem, where its rows start and stop.
    """

    likelihood: Likelihood
    index: ParameterIndex
    spanning: Ints
    block: Block
    y: Floats
    weights: Floats | None
    spans: Ints

    def evaluate(self, problems: Ints, coef: Floats) -> tuple[Floats, Floats, Floats]:
        """For some problems at their coefficients: the deviance, and the score and information of the parameters."""
        from linkfit.likelihoods.fused import FusedSweep

        own = [problems * (part is not None and len(part) > 1) for part in (self.y, self.weights)]
        tasks = np.ascontiguousarray(np.column_stack([self.spans[problems], *own]))
        sweep = FusedSweep(self.likelihood, self.index, self.block.x, coef, True)
        value, score, gram = sweep.read_all(sweep.of_tasks(self.block, self.y, self.weights, tasks))
        return value, score[:, self.spanning], gram[:, self.spanning[:, None], self.spanning]


class BatchSolution(NamedTuple):
    """For each problem: whether it was settled, and if so its coefficients and the inverse of their information."""

    settled: Mask
    coef: Floats
    unscaled: Floats


def solve_batch(batch: Batch, start: Floats, precision: float = PRECISION) -> BatchSolution:
    """Search from a row of coefficients for each problem, until the decrement is under `precision` dispersions."""
    count = len(start)
    size = len(batch.spanning)
    found = BatchSolution(np.zeros(count, dtype=bool), start.copy(), np.full((count, size, size), np.nan))
    going = np.arange(count)
    rows = np.diff(batch.spans)[:, 0]
    value, score, gram = batch.evaluate(going, start)
    metric = gram.copy()
    length = np.ones(count)
    for _ in range(_MOST_STEPS):
        inverse, clear = _inverted(gram)
        direction = np.einsum("bij,bj->bi", inverse, score)
        unit = value / rows[going]
        decrement = np.einsum("bi,bi->b", direction, score)
        # Under separation the decrement falls too, but only because the curvature does, and the steps stay long.
        short = np.einsum("bi,bij,bj->b", direction, metric[going], direction) < 4 * decrement + SHORT_STEP * unit
        done = clear & short & (decrement < precision * unit)
        found.settled[going[done]] = True
        found.unscaled[going[done]] = inverse[done]
        found.coef[going[done, None], batch.spanning] += direction[done]
        kept = clear & ~done & np.isfinite(value)
        if not kept.any():
            break
        going, value, score, gram = going[kept], value[kept], score[kept], gram[kept]
        trial = found.coef[going]
        trial[:, batch.spanning] += length[going, None] * direction[kept]
        there = batch.evaluate(going, trial)
        better = there[0] <= value * (1 + 1e-12)
        length[going] = np.where(better, 1.0, length[going] / 2)
        found.coef[going[better]] = trial[better]
        value[better], score[better], gram[better] = (part[better] for part in there)
    return found


def first_step(batch: Batch, start: Floats) -> Floats:
    """Where one whole step leads, which for least squares is the solution."""
    _, score, gram = batch.evaluate(np.arange(len(start)), start)
    moved = start.copy()
    moved[:, batch.spanning] += np.einsum("bij,bj->bi", _inverted(gram)[0], score)
    return moved


def _inverted(gram: Floats) -> tuple[Floats, Mask]:
    """The inverse of each matrix, and whether its columns are far enough from collinear to trust that."""
    scales = 1 / np.sqrt(np.einsum("bii->bi", gram))
    products = scales[:, :, None] * scales[:, None, :]
    scaled = gram * products
    valid = np.isfinite(scaled.sum(axis=(1, 2)))
    scaled[~valid] = 0.0
    inverse = np.linalg.inv(scaled + _DAMPING * np.eye(gram.shape[1]))
    return inverse * products, valid & (np.abs(np.einsum("bii->bi", inverse)).max(axis=1) < _MOST_INFLATION)
