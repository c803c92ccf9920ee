"""What a fit says of each row of a block."""

import numpy as np

from linkfit.arrays import Floats
from linkfit.likelihoods.base import Likelihood
from linkfit.likelihoods.glm import Glm
from linkfit.likelihoods.limits import at_limits
from linkfit.linalg.gram import Gram
from linkfit.linalg.rows import Block
from linkfit.solvers.solution import Solution

RESIDUALS = ("deviance", "pearson", "response", "working")


def predictor(glm: Glm, coef: Floats, block: Block) -> Floats:
    """The linear predictor, which is infinite in separated rows."""
    eta = block.predictor(coef)
    return eta if block.settled is None else at_limits(eta, block.settled * glm.sides(block.y))


def fitted(glm: Glm, coef: Floats, block: Block) -> Floats:
    """The fitted mean."""
    return glm.link.inverse(predictor(glm, coef, block))


def working_weights(glm: Glm, coef: Floats, block: Block) -> Floats:
    """The diagonal of W in X'WX."""
    weight = glm.terms(block, block.predictor(coef))[2]
    return np.ones(len(block.y)) if weight is None else weight


def residuals(glm: Glm, coef: Floats, kind: str, block: Block) -> Floats:
    """The residuals of one of the kinds in `RESIDUALS`."""
    eta = predictor(glm, coef, block)
    mu = glm.link.inverse(eta)
    gap = block.y - mu
    if kind == "response":
        return gap
    if kind == "working":
        _, score, weight = glm.unit_terms(block.y, eta)
        return np.where(np.isfinite(eta), score / weight, np.nan)
    if kind == "deviance":
        squares = glm.unit_terms(block.y, eta)[0]
    else:
        # A far-out row's mean can be so extreme that its square is no number.
        bounded = np.copysign(np.clip(np.abs(mu), 1e-100, 1e100), mu)
        squares = np.square(block.y - bounded) / glm.family.variance(bounded)
    return np.where(gap == 0, 0.0, np.copysign(np.sqrt(np.maximum(squares, 0.0) * block.prior()), gap))


def leverage(glm: Glm, coef: Floats, unscaled: Gram, block: Block) -> Floats:
    """The diagonal of the hat matrix, for one occurrence of each row."""
    values = working_weights(glm, coef, block) * block.x.quadratic(unscaled)
    return np.clip(values if block.freq is None else values / block.freq, 0.0, 1.0)


def outcome_residuals(likelihood: Likelihood, solution: Solution, kind: str, block: Block) -> Floats:
    """With several outcomes: each row's "deviance" residual, or its "response" or "pearson" one for each outcome."""
    signs = solution.contrast_signs(likelihood, block.x)
    mu = likelihood.mean(solution.index.predictors(block, solution.coef), signs)
    observed = block.y == np.arange(len(mu))[:, None]
    if kind == "deviance":
        return np.asarray(np.sqrt(np.abs(2 * block.prior() * np.log(np.where(observed, mu, 0.0).sum(axis=0)))))
    if kind == "response":
        return np.asarray(observed - mu)
    return np.asarray((observed - mu) * np.sqrt(block.prior() / np.where(mu > 0, mu, 1.0)))
