"""The likelihood of a nominal response, with a linear predictor for each outcome but the first."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from linkfit.arrays import Floats, Mask
from linkfit.linalg.gram import Gram
from linkfit.linalg.matrix import Matrix
from linkfit.linalg.rows import Block


def with_baseline(eta: Floats) -> Floats:
    """The linear predictors of all outcomes, the first of which is zero."""
    return np.concatenate([np.zeros((*eta.shape[:-2], 1, eta.shape[-1])), eta], axis=-2)


def softmax(eta: Floats, excluded: Mask | None) -> tuple[Floats, Floats, Floats]:
    """The probabilities of all outcomes, and their logs as a difference: an array, less a number for each row."""
    full = with_baseline(eta)
    if excluded is not None:
        full[excluded] = -np.inf
    full -= full.max(axis=0)
    shares = np.exp(full)
    total = shares.sum(axis=0)
    shares /= total
    return shares, full, np.log(total)


@dataclass(frozen=True)
class Multinomial:
    """A `Likelihood` whose response is the position of each row's outcome among `outcomes` of them.

    What separation can settle is that a row does not have some other outcome.
    """

    outcomes: int
    energy: float
    exact: bool = True
    concave: bool = True
    separable: bool = True

    def observed(self, block: Block) -> Mask:
        """Whether each row had each outcome."""
        return np.asarray(block.y == np.arange(self.outcomes)[:, None])

    def opening(self, block: Block) -> tuple[Floats | None, Floats]:
        """A Newton step from equal probabilities, shortened to suit unequal ones."""
        observed = self.observed(block)
        return block.weights, block.weighted(min(self.outcomes, 4.0) * (observed[1:] - 1.0 * observed[0]))

    def terms(self, block: Block, eta: Floats) -> tuple[float, Floats, Floats | None]:
        """The deviance, the scores, and as weights the probabilities of all outcomes times the prior weight."""
        shares, logs, log_total = softmax(eta, block.settled)
        log_total -= np.take_along_axis(logs, block.y.astype(np.intp)[None], axis=0)[0]
        return 2 * block.total(log_total), block.weighted(self.observed(block)[1:] - shares[1:]), block.weighted(shares)

    def information(self, x: Matrix, weight: Floats | None) -> Gram:
        """A sum over pairs of outcomes, in which nothing cancels."""
        assert weight is not None
        blocks, shares = np.zeros((self.outcomes, x.width, self.outcomes, x.width)), weight / weight.sum(axis=0)
        for one, other in combinations(range(self.outcomes), 2):
            pair = x.gram(weight[one] * shares[other]).to_array()
            blocks[one, :, one] += pair
            blocks[other, :, other] += pair
            blocks[one, :, other] = blocks[other, :, one] = -pair
        size = (self.outcomes - 1) * x.width
        return Gram(np.empty(0), blocks[1:, :, 1:].reshape(size, size))

    def curvature_roots(self, block: Block, eta: Floats) -> Floats:
        """The score that each outcome would give, times the root of its probability."""
        shares = softmax(eta, block.settled)[0]
        scores = np.eye(self.outcomes)[:, 1:, None] - shares[1:]
        return np.asarray(scores * np.sqrt(block.weighted(shares))[:, None])

    def margins(self, block: Block, move: Floats) -> tuple[Floats, Mask]:
        """How far a move favours each row's own outcome over each other one."""
        full, observed = with_baseline(move), self.observed(block)
        return (full * observed).sum(axis=-2, keepdims=True) - full, ~observed

    def receding(self, block: Block, eta: Floats, move: Floats) -> Mask:
        """The other outcomes whose probability is next to nothing, or falls at full speed in a Newton step."""
        shares, full = softmax(eta, block.settled)[0], with_baseline(move)
        falling = full - (shares * full).sum(axis=0) < -0.2
        return np.asarray(~self.observed(block) & (falling | (shares < 1e-7)))

    def holding(self, block: Block, released: Mask) -> Floats:
        """Equal weights on the outcomes that are not released."""
        return np.asarray(~released, dtype=np.float64)
