"""The function that the solver minimizes: a deviance and any penalty, on well-conditioned columns."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from linkfit.arrays import Floats, Ints
from linkfit.likelihoods.base import Likelihood
from linkfit.likelihoods.sweep import Point, evaluate
from linkfit.linalg.gram import Cholesky, Gram, factorize
from linkfit.linalg.parameters import ParameterIndex
from linkfit.linalg.rows import Rows
from linkfit.penalties.base import Penalty
from linkfit.solvers.newton import PRECISION, Search, Step, Verdict
from linkfit.solvers.separation import Limit

# The square of a few rounding errors, relative to the squared size of the fit.
_ROUNDING = 1e-30
_ROUGH = 1e-9
_DAMPING = 1e-14
SHORT_STEP = 1e-7
"""A last step is under this many dispersions in squared length, by the curvature at the start."""

Goal = Literal["value", "curvature"]
"""How much of a minimum is wanted. Its value alone takes fewer steps than its position and its curvature."""


@dataclass(frozen=True, slots=True)
class Objective:
    """A likelihood and a penalty on some rows, with what a search needs to know of them.

    Attributes
    ----------
    spanning
        The positions of the coefficients that the model has.
    metric, noise
        The curvature at the start, by which to measure steps, and the deviance that rounding alone could cause.
    price
        What a curvature costs, in gradients.
    limit
        The separation found so far. Its outcomes are marked in `rows`.
    constant
        The information, if it is the same everywhere.
    trail
        Collects the points of the search, if given.
    rivals
        For a likelihood in parts, coefficients near its best minima, unless one is alone and at no limit.
    """

    rows: Rows
    likelihood: Likelihood
    index: ParameterIndex
    spanning: Ints
    metric: Gram
    noise: float
    price: float
    penalty: Penalty | None = None
    limit: Limit | None = None
    constant: Gram | None = None
    goal: Goal = "curvature"
    trail: list[Point] | None = None
    rivals: tuple[Floats, ...] = ()

    @property
    def free(self) -> Ints:
        """The positions of the coefficients that the unsettled outcomes determine."""
        return self.spanning[~np.isin(self.spanning, self.limit.pivots)] if self.limit else self.spanning

    def spanning_of(self, predictor: int) -> Ints:
        """The positions of the coefficients that one predictor has."""
        span = self.index.span(predictor)
        return np.asarray(self.spanning[(span.start <= self.spanning) & (self.spanning < span.stop)])

    def unpenalized(self, coef: Floats, curvature: bool) -> Point:
        """The deviance at some coefficients."""
        point = evaluate(self.rows, self.likelihood, self.index, coef, curvature and not self.constant)
        return point._replace(gram=self.constant) if self.constant else point

    def evaluate(self, coef: Floats, curvature: bool) -> Point:
        """The objective at some coefficients."""
        if self.penalty is None:
            return self.unpenalized(coef, curvature)
        point = self.unpenalized(coef, curvature or self.penalty.needs_curvature)
        return self.penalty.added_to(point, self.rows, self.likelihood, self.index, self.spanning)

    def unit(self, point: Point) -> float:
        """About the dispersion, but never so small that rounding would keep the search from ending."""
        if self.likelihood.distributional:
            # Its deviance has no natural zero.
            return self.likelihood.energy / self.rows.size + self.noise / PRECISION
        least = self.penalty.least_unit if self.penalty else 0.0
        return max(abs(point.value) / self.rows.size, least) + self.noise / PRECISION + 1e-280

    def invert(self, gram: Gram) -> Cholesky:
        """Factorize a curvature, damped if rows that are fitted to rounding leave it singular."""
        factor = factorize(gram, self.free)
        if factor.clearance > _DAMPING and gram.squares()[self.free].min(initial=1) > 1e-290:
            return factor
        return factorize(gram.plus_diagonal(_DAMPING * gram.squares() + 1e-200 * self.metric.squares()), self.free)

    def search(self, suspicion: float = math.inf, most_steps: float = math.inf) -> Search:
        """The search for the minimum, which `judge` ends."""
        return Search(
            self.evaluate,
            self.invert,
            self.unit,
            self.price,
            exact=self.likelihood.exact and (self.penalty is None or self.penalty.adds_curvature),
            blur=self.noise / PRECISION * 1e3,
            precision=_ROUGH if self.goal == "value" else PRECISION,
            certify=self.goal == "curvature",
            judge=partial(self.judge, suspicion, most_steps),
            trail=self.trail,
        )

    def length(self, move: Floats) -> float:
        """The squared length of a move, by the curvature at the start."""
        return float(move @ self.metric.times(move))

    def judge(self, suspicion: float, most_steps: float, step: Step, small: bool) -> Verdict:
        """End a search at a minimum, or where it drifts on while the objective hardly changes."""
        length = self.length(step.direction)
        if small and (length < SHORT_STEP * self.unit(step.point) or length < 1e-16 * self.length(step.point.coef)):
            return "done"
        drifting = step.number > 1 and length > suspicion * step.decrement
        return "stop" if drifting or step.number > most_steps else "go"


def rounding_noise(likelihood: Likelihood, metric: Gram, coef: Floats) -> float:
    """The deviance that rounding alone could cause near some coefficients."""
    return _ROUNDING * (likelihood.energy + float(np.square(coef) @ metric.squares()))


def curvature_price(rows: Rows, index: ParameterIndex) -> float:
    """What a curvature costs in gradients, from rough nanoseconds for a row and for a sweep."""
    x = rows.shape
    dense = len(x.dense)
    slots = len(x.codes)
    rest = x.width - x.lead
    gradient = rows.blocks.latency + rows.size * (1 + index.count) / 2 * (2.7 + 0.3 * dense + 0.6 * slots)
    curvature = rows.size * (0.1 * dense + 0.012 * dense**2 + slots * (0.8 + 0.2 * (slots + dense)))
    curvature += 0.03 * x.width * rest**2 + len(rows.blocks) * x.width * rest + 50_000 * x.compiled
    return curvature * index.linear * (index.linear + 1) / 2 / gradient
