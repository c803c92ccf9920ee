"""The one minimiser: Newton's method with a line search, and quasi-Newton steps between fresh curvatures.

X'WX can cost many times a gradient. So it is formed again only when the gradients it would save cost more, and
once at the end, where it both proves convergence and gives the covariance.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

import numpy as np

from linkfit import progress
from linkfit.arrays import Floats
from linkfit.likelihoods.sweep import Point
from linkfit.linalg.gram import Gram

PRECISION = 1e-15
MOST_STEPS = 300
_MOST_HALVINGS = 60
_MEMORY = 12
_SINGULAR = 1e-15


class Inverse(Protocol):
    """A curvature's inverse on the directions in which the coefficients may move."""

    @property
    def clearance(self) -> float:
        """How far the curvature is from singular, between 0 and 1."""

    def solve(self, right: Floats) -> Floats:
        """Multiply by the inverse."""


class Step(NamedTuple):
    """Where the search stands. `decrement` is the fall in the objective that `direction` promises."""

    point: Point
    inverse: Inverse
    direction: Floats
    decrement: float
    number: int


Verdict = Literal["go", "done", "stop"]
_Pair = tuple[Floats, Floats, float]


@dataclass(frozen=True, slots=True)
class Search:
    """A function to minimise, and how.

    Attributes
    ----------
    evaluate
        Gives the point at some coefficients, with its curvature if asked. Its value is NaN where it is invalid.
    invert
        Factorizes a curvature.
    unit
        The fall in the objective that a step of one standard error gives near a point.
    price
        What a curvature costs, in gradients.
    exact
        Whether the curvature is the true one, so that a fresh one leaves nothing to learn from earlier steps.
    blur
        A change in the objective that may be mere rounding, however near zero the objective is.
    precision
        The decrement that is small enough, in units.
    certify
        Whether the last point must have its own curvature.
    judge
        Sees each step that is within the tolerance or slow, and says whether that is the end, good or bad.
    trail
        If given, each point that the search stands at is added to it.
    """

    evaluate: Callable[[Floats, bool], Point]
    invert: Callable[[Gram], Inverse]
    unit: Callable[[Point], float]
    price: float
    exact: bool
    blur: float
    judge: Callable[[Step, bool], Verdict]
    precision: float = PRECISION
    certify: bool = True
    trail: list[Point] | None = None

    @property
    def allowance(self) -> float:
        """How many tolerances early a costly, exact curvature may come. The Newton step from it makes up the rest."""
        return 1_000.0 if self.price > 1 and self.exact else 1.0


def minimize(search: Search, point: Point, inverse: Inverse) -> tuple[Step, bool]:
    """Search from a valid point, and return the last step and whether it is the minimum.

    `inverse` may belong to another point, or to a sample of the rows.
    """
    pairs: list[_Pair] = []
    previous = math.inf
    stalls = 0
    for count in range(1, MOST_STEPS + 1):
        progress.tick()
        if search.trail is not None:
            search.trail.append(point)
        direction = _direction(inverse, pairs, point.score)
        decrement = float(np.vdot(direction, point.score))
        step = Step(point, inverse, direction, decrement, count)
        unit = search.unit(point)
        rate = decrement / previous
        tolerance = search.precision * unit
        # Rounding in the gradient can put a floor just above the tolerance.
        stalls = stalls + 1 if rate > 0.5 and decrement < 1e5 * tolerance else 0
        small = decrement <= tolerance * (1 if point.gram is None else search.allowance) or stalls > 3
        verdict = search.judge(step, small) if small or rate > 0.02 else "go"
        if verdict == "stop" or not math.isfinite(decrement):
            break
        if verdict == "done" and (point.gram is not None or not search.certify):
            return step, True
        fresh = small or _wants_curvature(search, point, decrement / tolerance, rate)
        moved = _line_search(search, step, fresh, trusted=small)
        if moved is None and point.gram is not None and not pairs:
            break
        # A fresh curvature supersedes the earlier steps, unless it is inexact and they were short.
        keep = moved is not None and (moved.gram is None or (not search.exact and decrement < unit))
        pairs = _remember(pairs, point, moved) if moved and keep else []
        point = moved or search.evaluate(point.coef, True)
        previous = max(decrement, 1e-300)
        if point.gram is not None:
            renewed = search.invert(point.gram)
            if not renewed.clearance > _SINGULAR:
                return step._replace(point=point), False
            inverse = renewed
    return step, False


def _direction(inverse: Inverse, pairs: list[_Pair], score: Floats) -> Floats:
    """Limited-memory BFGS, starting from the last curvature."""
    amounts = []
    for move, change, product in reversed(pairs):
        amounts.append(np.vdot(move, score) / product)
        score = score - amounts[-1] * change
    direction = inverse.solve(score)
    for (move, change, product), amount in zip(pairs, reversed(amounts), strict=True):
        direction += (amount - np.vdot(change, direction) / product) * move
    return direction


def _remember(pairs: list[_Pair], before: Point, after: Point) -> list[_Pair]:
    move = after.coef - before.coef
    change = before.score - after.score
    product = float(np.vdot(move, change))
    return [*pairs[-_MEMORY:], (move, change, product)] if product > 0 else []


def _wants_curvature(search: Search, point: Point, excess: float, rate: float) -> bool:
    """Whether to form the curvature at the next point. `excess` is the decrement over the tolerance."""
    if search.price <= 1:
        return True
    if not rate:
        return False
    if excess * rate * search.price < search.allowance:
        return search.certify
    remaining = math.log(excess) / -math.log(rate) if rate < 1 else math.inf
    return remaining > search.price + 2.5 and point.gram is None


def _line_search(search: Search, step: Step, fresh: bool, *, trusted: bool) -> Point | None:
    """Halve the step until it is valid and gains enough."""
    start = step.point
    length = 1.0
    # Where the curvature has all but vanished, a step promises a fall far beyond all that there is to lose.
    if step.decrement > (most := 10 * (abs(start.value) + 100 * search.unit(start))):
        length = most / step.decrement
    for _ in range(_MOST_HALVINGS):
        trial = search.evaluate(start.coef + length * step.direction, fresh)
        gain = start.value - trial.value
        if math.isfinite(gain):
            slope = float(np.vdot(trial.score, step.direction))
            # Near the end the gain drowns in the rounding of the value, but the slope still shows an overshoot.
            hidden = abs(gain) + step.decrement < 1e-6 * abs(start.value) + search.blur
            enough = slope > -0.9 * step.decrement if hidden else gain > 0.1 * length * step.decrement
            if (enough or trusted) and math.isfinite(slope):
                return trial
        length /= 2
    return None
