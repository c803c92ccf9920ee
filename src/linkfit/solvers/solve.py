"""Fit a likelihood to rows: start, climb, and read off the estimates."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from linkfit.arrays import Floats, Ints
from linkfit.errors import ConvergenceError
from linkfit.likelihoods.base import evaluate
from linkfit.linalg.basis import Basis
from linkfit.linalg.gram import Cholesky, Gram
from linkfit.linalg.rank import Span
from linkfit.solvers.objective import Minimum, Objective, climb
from linkfit.solvers.problem import Guess, Problem
from linkfit.solvers.refine import refine
from linkfit.solvers.start import NoValidStart, find_starts


class Attained(NamedTuple):
    """How well a model fits: its deviance without and with any penalty, and its number of coefficients."""

    deviance: float
    objective: float
    rank: int


@dataclass(frozen=True)
class Solution:
    """The supremum of a likelihood.

    Attributes
    ----------
    slope, basis
        The likelihood on the working columns, with any separation, and how those columns were made.
    columns, null
        The model columns that are not aliased, and a combination that shows whether a new row breaks an alias.
    coef, gram, factor
        The working coefficients, the information there, and its inverse. Under separation they describe the
        unsettled outcomes.
    anchor
        Where the information was taken, a last short step before `coef`. Leverages are exact only there.
    finite
        The same coefficients for the model's columns, with zero for aliased ones.
    deviance, objective
        The deviance, without and with any penalty.
    steps, on_boundary
        The steps taken, and the number of rows whose mean lies on the edge of its valid range.
    """

    slope: Objective
    basis: Basis
    columns: Ints
    null: Floats | None
    coef: Floats
    gram: Gram
    factor: Cholesky
    anchor: Floats
    finite: Floats
    deviance: float
    objective: float
    steps: int
    on_boundary: int

    @property
    def rank(self) -> int:
        """The number of coefficients that are not aliased, the infinite ones among them."""
        return len(self.slope.spanning)

    @property
    def height(self) -> Attained:
        """How well it fits."""
        return Attained(self.deviance, self.objective, self.rank)

    def guess(self) -> Guess | None:
        """A start for a nearby problem on the same stored columns, if this solution is an ordinary one."""
        return None if self.slope.limit or self.basis.steps or self.on_boundary else Guess(self.coef, self.gram)

    @cached_property
    def estimates(self) -> Floats:
        """The model's coefficients: NaN if aliased, and infinite or NaN if separation leaves no finite one."""
        estimates = np.full(self.finite.shape, np.nan)
        estimates[..., self.columns] = self.finite[..., self.columns]
        if self.slope.limit:
            signs = self.slope.limit.coefficient_signs(self.basis)
            estimates[signs != 0] = signs[signs != 0] * np.inf
        return estimates


def solve(problem: Problem, guess: Guess | None = None) -> Solution:
    """Maximize a likelihood. A guess saves sweeps, and does not change the result."""
    with np.errstate(all="ignore"):
        span, minimum = _highest(problem, guess, rough=False)
        slope, step, basis = minimum.slope, minimum.step, span.basis
        assert step.point.gram is not None
        assert isinstance(step.inverse, Cholesky)
        coef = step.point.coef + step.direction
        finite, (deviance, objective, _) = basis.to_model(coef), _height(slope, coef, minimum.least)
        if slope.constant:
            finite, deviance = refine(slope.rows, basis, step.inverse, finite, deviance)
            objective = deviance
    return Solution(
        slope,
        basis,
        span.columns,
        span.null,
        coef=coef,
        gram=step.point.gram,
        factor=step.inverse,
        anchor=step.point.coef,
        finite=finite,
        deviance=deviance,
        objective=objective,
        steps=minimum.steps,
        on_boundary=minimum.on_boundary,
    )


def measure(problem: Problem, guess: Guess | None = None) -> Attained:
    """Find the height of the maximum alone, which needs fewer steps than its place and no last curvature."""
    with np.errstate(all="ignore"):
        _, minimum = _highest(problem, guess, rough=True)
        step = minimum.step
        return _height(minimum.slope, step.point.coef + step.direction, minimum.least)


def _highest(problem: Problem, guess: Guess | None, *, rough: bool) -> tuple[Span, Minimum]:
    """Climb from the first start that leads to a maximum, or from them all if there may be several maxima."""
    failure: ConvergenceError = NoValidStart(
        "No coefficients give every row a valid mean under this link. "
        "Add an intercept, check the offset, or use another link."
    )
    best: tuple[Span, Minimum] | None = None
    for span, slope, point, inverse in find_starts(problem, guess):
        try:
            minimum = climb(replace(slope, rough=rough), point, inverse)
        except ConvergenceError as error:
            failure = error
            continue
        if problem.likelihood.concave:
            return span, minimum
        if best is None or minimum.least < best[1].least - 1e-7 * slope.unit(minimum.step.point):
            best = span, minimum
    if best is None:
        raise failure
    return best


def _height(slope: Objective, coef: Floats, objective: float) -> Attained:
    if slope.firth is None:
        return Attained(max(objective, 0.0), max(objective, 0.0), len(slope.spanning))
    return Attained(max(evaluate(slope.rows, slope.likelihood, coef, False).value, 0.0), objective, len(slope.spanning))
