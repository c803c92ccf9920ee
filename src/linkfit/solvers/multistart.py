"""Further starts for a likelihood that may have several maxima.

Its maxima differ in which rows they fit and which they give up.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from linkfit.arrays import Floats, Mask
from linkfit.likelihoods.base import Likelihood
from linkfit.likelihoods.sweep import evaluate
from linkfit.linalg.gram import Cholesky, Gram, factorize
from linkfit.linalg.rank import Span
from linkfit.linalg.rows import Block, Rows
from linkfit.solvers.newton import minimize
from linkfit.solvers.objective import Objective, rounding_noise
from linkfit.solvers.space import Space

_ROUNDS = 3
_MOST_STEPS = 15
# A row is far out if its leverage is this many times the mean, and not negligible.
_FAR_OUT = 2.5
_NEGLIGIBLE = 0.002
_WORST = 3
_FEW_ROWS = 300
_SPREADS = (0.5, 1, 1, 2, 2, 3, 5, 10, 20, 50)


def further_starts(space: Space, span: Span, likelihood: Likelihood, flat: Floats) -> Iterator[Floats]:
    """Starts that lead to other maxima, if there are any. None depends on the rows' order.

    `flat` is a valid start, and `span` is that of the first predictor.
    """
    yield from (_rough_fit(rows, space, likelihood, flat) for rows in _trimmed(span))
    if likelihood.heavy_tailed and span.rows.size <= _FEW_ROWS:
        root, _ = span.factor.root()
        random = np.random.default_rng(0)
        # An offset, as of a profile's held coefficient, sets the scale on which the other coefficients matter.
        squares = span.rows.sum(lambda block: np.square(space.index.predictors(block, flat)[0]).sum())
        scale = math.sqrt((squares + span.rows.size) / (len(root) or 1))
        for spread in _SPREADS:
            move = random.normal(size=len(root)) @ root * spread * scale
            yield flat + np.pad(move, (0, len(flat) - len(move)))


def _trimmed(span: Span) -> Iterator[Rows]:
    """The rows without each of the farthest, and without all the far ones."""
    rows = span.rows
    for round_ in range(_ROUNDS):
        leverage = partial(_leverages, _inverse(rows, span))
        farthest = np.unique(rows.join(partial(_greatest, leverage)))[::-1][:_WORST]
        bound = max(_FAR_OUT * len(span.free) / rows.size, _NEGLIGIBLE)
        if not farthest.max(initial=0) > bound:
            return
        if round_ == 0:
            yield from (_without(rows, partial(_is_near, leverage, value)) for value in farthest[farthest > bound])
        # Rows that were farther out may have hidden others.
        rows = _without(rows, partial(_is_over, leverage, bound))
        yield rows


def _inverse(rows: Rows, span: Span) -> Gram:
    gram = rows.sum(lambda block: block.x.gram(block.freq))
    # A little ridge, as a level may have lost all its rows.
    return factorize(gram.plus_diagonal(1e-10 * gram.squares() + 1e-100), span.free).inverse()


def _leverages(inverse: Gram, block: Block) -> Floats:
    return np.asarray(block.x.quadratic(inverse) * block.counts())


def _greatest(leverage: Callable[[Block], Floats], block: Block) -> Floats:
    return np.unique(leverage(block))[-_WORST:]


def _is_near(leverage: Callable[[Block], Floats], value: float, block: Block) -> Mask:
    return np.asarray(np.isclose(leverage(block), value, rtol=1e-9, atol=0))


def _is_over(leverage: Callable[[Block], Floats], bound: float, block: Block) -> Mask:
    return leverage(block) > bound


def _without(rows: Rows, chosen: Callable[[Block], Mask]) -> Rows:
    return rows.map(lambda block: block.take(~chosen(block)))


def _rough_fit(rows: Rows, space: Space, likelihood: Likelihood, flat: Floats) -> Floats:
    point = evaluate(rows, likelihood, space.index, flat, True)
    assert point.gram is not None
    noise = rounding_noise(likelihood, point.gram, flat)
    objective = Objective(rows, likelihood, space.index, space.spanning, point.gram, noise, 1.0, goal="value")

    def invert(gram: Gram) -> Cholesky:
        return factorize(gram.plus_diagonal(1e-8 * gram.squares() + 1e-100), space.spanning)

    search = replace(objective.search(most_steps=_MOST_STEPS), invert=invert, precision=1e-3)
    return minimize(search, point, invert(point.gram))[0].point.coef
