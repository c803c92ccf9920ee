"""A likelihood's terms row by row, for searches that sum them in their own way."""

from dataclasses import dataclass

import numpy as np

from linkfit.arrays import Floats
from linkfit.likelihoods.base import Likelihood
from linkfit.linalg.matrix import read_only
from linkfit.linalg.rows import Block


@dataclass(frozen=True, slots=True)
class RowEvaluator:
    """A likelihood's row terms for several fits, `compiled` or on arrays."""

    likelihood: Likelihood
    compiled: bool

    def __call__(self, block: Block, eta: Floats, *, curved: bool) -> Floats:
        """By fit, term and row, at unit weight, given the predictors by fit, predictor and row without the offset."""
        function, parameters, pairs, spare, _, _ = self.likelihood.row_terms
        fits, count, rows = eta.shape
        if block.offset is not None:
            eta += block.offset
        size = 1 + count + (len(pairs) if curved else 1)
        if self.compiled and (name := self.likelihood.compiled_name):
            from linkfit.linalg.one_pass import terms_kernel

            out = np.empty((fits, size, rows))
            terms_kernel(name, function)(parameters, read_only(block.y), eta, out, spare, curved)
            return out
        flat = eta.swapaxes(0, 1).reshape(count, -1)
        out = np.empty((size, fits * rows))
        scratch = np.empty((spare, fits * rows))
        with np.errstate(all="ignore"):
            function(parameters, np.tile(block.y, fits), block.settled_rows, flat, out, scratch, curved)
        return out.reshape(size, fits, rows).swapaxes(0, 1)
