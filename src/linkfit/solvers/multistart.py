"""Further starts for a likelihood that may have several maxima.

Its maxima differ in which rows they fit and which they give up.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from linkfit.arrays import Floats, Mask
from linkfit.likelihoods.glm import Glm
from linkfit.linalg.gram import Cholesky, Gram, factorize
from linkfit.linalg.rank import Span
from linkfit.linalg.rows import Block, Rows
from linkfit.solvers.newton import minimize
from linkfit.solvers.objective import Objective, judge, rounding_noise

_ROUNDS = 3
_MOST_STEPS = 15
# A row is far out if its leverage is this many times the mean, and not negligible.
_FAR_OUT, _NEGLIGIBLE = 2.5, 0.002
_WORST = 3
_FEW_ROWS = 300
_SPREADS = (0.5, 1, 1, 2, 2, 3, 5, 10, 20, 50)


def further_starts(span: Span, glm: Glm, flat: Floats) -> Iterator[Floats]:
    """Starts that lead to other maxima, if there are any. `flat` is a valid one. None depends on the rows' order."""
    yield from _trimmed_fits(span, glm, flat)
    if len(glm.ends.limits) == 2 and span.rows.size <= _FEW_ROWS:
        # Under a link with heavy tails, any few binary rows can be given up to separate the others.
        root, _ = span.factor.root()
        random = np.random.default_rng(0)
        # An offset, as of a profile's held coefficient, sets the scale on which the other coefficients matter.
        scale = math.sqrt(span.rows.sum(lambda block: np.square(block.predictor(flat)).sum()) + span.rows.size)
        for spread in _SPREADS:
            yield flat + random.normal(size=len(root)) @ root * (spread * scale / math.sqrt(len(root) or 1))


def _trimmed_fits(span: Span, glm: Glm, flat: Floats) -> Iterator[Floats]:
    """Rough fits without each of the farthest rows, and without all the far ones."""
    rows = span.rows
    for round_ in range(_ROUNDS):
        leverage = partial(_leverages, _inverse(rows, span))
        farthest = np.unique(rows.join(partial(_greatest, leverage)))[::-1][:_WORST]
        bound = max(_FAR_OUT * len(span.free) / rows.size, _NEGLIGIBLE)
        if not farthest[0] > bound:
            return
        for value in farthest[(farthest > bound) & (round_ == 0)]:
            yield _rough_fit(_without(rows, partial(_is_near, leverage, value)), span, glm, flat)
        # Rows that were farther out may have hidden others.
        rows = _without(rows, partial(_is_over, leverage, bound))
        yield _rough_fit(rows, span, glm, flat)


def _inverse(rows: Rows, span: Span) -> Gram:
    gram = rows.sum(lambda block: block.x.gram(block.counts() * _kept(block)))
    # A little ridge, as a level may have lost all its rows.
    return factorize(gram.plus_diagonal(1e-10 * gram.squares() + 1e-100), span.free).inverse()


def _kept(block: Block) -> Mask:
    return np.ones(len(block.y), dtype=bool) if block.settled is None else ~block.settled


def _leverages(inverse: Gram, block: Block) -> Floats:
    return np.asarray(block.x.quadratic(inverse) * block.counts() * _kept(block))


def _greatest(leverage: Callable[[Block], Floats], block: Block) -> Floats:
    return np.unique(leverage(block))[-_WORST:]


def _is_near(leverage: Callable[[Block], Floats], value: float, block: Block) -> Mask:
    return np.asarray(np.isclose(leverage(block), value, rtol=1e-9, atol=0))


def _is_over(leverage: Callable[[Block], Floats], bound: float, block: Block) -> Mask:
    return leverage(block) > bound


def _without(rows: Rows, chosen: Callable[[Block], Mask]) -> Rows:
    """Set rows aside, as separation does."""
    return rows.map(lambda block: replace(block, settled=chosen(block) | ~_kept(block)))


def _rough_fit(rows: Rows, span: Span, glm: Glm, flat: Floats) -> Floats:
    slope = Objective(rows, glm, span.free, span.gram, rounding_noise(glm, span.gram, flat), 1.0, rough=True)
    point = slope.evaluate(flat, True)

    def invert(gram: Gram) -> Cholesky:
        return factorize(gram.plus_diagonal(1e-8 * gram.squares() + 1e-100), span.free)

    assert point.gram is not None
    search = replace(slope.search(), invert=invert, precision=1e-3, judge=partial(judge, slope, math.inf, _MOST_STEPS))
    return minimize(search, point, invert(point.gram))[0].point.coef
