"""The mean as a function of the predictors, with its first two derivatives.

Rows lie along the last axis. Before them come the means, and for each derivative the predictors.
"""

from collections.abc import Iterator

import numpy as np

from linkfit.arrays import Floats
from linkfit.families.links import LINKS
from linkfit.likelihoods.base import Likelihood

# A central difference of an exact Jacobian is good to about eleven digits with this step.
_STEP = 1e-5
# Within this, the product of two exponentials neither overflows nor vanishes.
_SAFE = 300
_BATCH_VALUES = 400_000


def has_link(likelihood: Likelihood, name: str) -> bool:
    """Whether its one mean is the inverse of a built-in link at its one predictor."""
    return likelihood.has_family and len(likelihood.predictors) == 1 and likelihood.link is LINKS[name]


def response(likelihood: Likelihood, eta: Floats, signs: Floats | None = None) -> tuple[Floats, Floats]:
    """The means and their Jacobian."""
    if signs is None and has_link(likelihood, "logit") and np.abs(eta).max() < _SAFE:
        mean, slope = _logistic(np.exp(-eta))
        return mean, slope[None]
    return np.atleast_2d(likelihood.mean(eta, signs)), likelihood.jacobian(eta, signs)


def bend(likelihood: Likelihood, eta: Floats, signs: Floats | None, linear: int) -> Floats:
    """The derivative of the Jacobian in each of the `linear` predictors, which lie along the first axis."""
    # Near a pole or a root of the link, the step must shrink with the distance to it.
    singular = likelihood.valid_range[0] == 0 or not np.isfinite(likelihood.link.inverse(np.zeros(1))).all()
    step = _STEP * np.where(eta[0] == 0, 1.0, np.abs(eta[0])) if singular else _STEP
    moves = (unit[:, None] * step for unit in np.eye(linear, len(eta)))
    changes = [likelihood.jacobian(eta + move, signs) - likelihood.jacobian(eta - move, signs) for move in moves]
    return np.array(changes) / (2 * step)


def shifted(likelihood: Likelihood, eta: Floats, shifts: Floats) -> Iterator[tuple[Floats, Floats]]:
    """`response` with each row of `shifts` added to the predictors, for a few shifts at a time along a first axis.

    Each result may overwrite the one before it.
    """
    count, rows = eta.shape
    step = max(_BATCH_VALUES // (rows * count * count), 1)
    batches = (shifts[start : start + step, :, None] for start in range(0, len(shifts), step))
    safe = max(np.abs(eta).max(), np.abs(shifts).max()) < _SAFE
    # Under these two links a shift is a factor, so all shifts share one exponential for each row.
    if safe and has_link(likelihood, "logit"):
        against = np.exp(-eta)
        buffers = np.empty((2, min(step, len(shifts)), 1, rows))
        for batch in batches:
            odds, room = buffers[:, : len(batch)]
            mean, slope = _logistic(np.multiply(against, np.exp(-batch), out=odds), room)
            yield mean, slope[:, None]
    elif safe and has_link(likelihood, "log"):
        base = np.exp(eta)
        for batch in batches:
            mean = base * np.exp(batch)
            yield mean, mean[:, None]
    else:
        for batch in batches:
            mean, jacobian = response(likelihood, np.hstack(list(eta + batch)))
            yield _by_shift(mean, rows), _by_shift(jacobian, rows)


def _by_shift(values: Floats, rows: int) -> Floats:
    return np.moveaxis(values.reshape(*values.shape[:-1], -1, rows), -2, 0)


def _logistic(against: Floats, out: Floats | None = None) -> tuple[Floats, Floats]:
    """A probability and its slope in the log odds, from the odds against it, which are overwritten."""
    mean = np.add(against, 1.0, out=out)
    np.divide(1.0, mean, out=mean)
    against *= mean
    against *= mean
    return mean, against
