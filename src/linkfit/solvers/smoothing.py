"""Choose the strengths of quadratic penalties by restricted maximum likelihood.

Between fits, the strengths minimize the criterion of the fit's quadratic approximation, which needs no rows. With the
slope of the log-determinant along the coefficients added, that ends at the minimum of Laplace's approximation itself.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from linkfit.arrays import Floats, Ints
from linkfit.errors import ConvergenceError, DataError
from linkfit.likelihoods.glm import as_glm
from linkfit.likelihoods.sweep import Point, evaluate
from linkfit.linalg.basis import Basis
from linkfit.linalg.gram import square
from linkfit.linalg.parameters import ParameterIndex
from linkfit.linalg.rows import Block
from linkfit.penalties.quadratic import QuadraticPenalty
from linkfit.solvers.problem import Guess, Problem
from linkfit.solvers.shape import solve_with_shape
from linkfit.solvers.solution import Solved
from linkfit.solvers.strengths import Expansion, Penalties, Smoothness

_MOST_ROUNDS = 60
_FREE_ROUNDS = 10
_HALVINGS = 8
# The criterion may rise by so much, as its slope is exact only under a canonical link.
_SLACK = 0.05
# Too little deviance, or gain in the criterion, to keep a long search going.
_SLIGHT = 1e-3
# With so little of the straight lines' deviance left, a search that goes on has no end.
_SEPARATED = 0.05
_FEW_ROWS = 10_000
# With this much deviance for each penalized column, the weights' slope moves no strength by a thousandth.
_AMPLE = 3_000


class _Round(NamedTuple):
    """A smoothness, the fit under it, and each column's strength."""

    smoothness: Smoothness
    solved: Solved
    strengths: Floats


def _places(smoothness: Smoothness) -> Floats:
    """The roots on a scale where equal steps change a curve about equally."""
    return np.log1p(np.abs(smoothness.x))


def _with_index(solved: Solved, index: ParameterIndex) -> Solved:
    """The same working coefficients, with another way back to the model's."""
    solution, optimum = solved
    return Solved(
        replace(solution, index=index, finite=index.to_model(solution.coef)),
        replace(optimum, objective=replace(optimum.objective, index=index)),
    )


@dataclass(frozen=True)
class Smoothing:
    """A problem in which some `penalized` columns have a row of `roughness` for each penalty, and `nobs` rows."""

    problem: Problem
    penalized: Ints
    roughness: Floats
    nobs: int

    @cached_property
    def _positions(self) -> tuple[Ints, Ints]:
        """Where the other columns are stored, and the penalized ones."""
        positions = self.problem.basis.positions
        return positions[np.setdiff1d(self.problem.columns, self.penalized)], positions[self.penalized]

    def solve(self, straight: Solved) -> tuple[Solved, Floats]:
        """The fit and each column's strength, from the fit without the penalized columns."""
        solution, optimum = straight
        basis = solution.basis
        if not basis.steps:
            return self._search(straight)
        # No penalty holds nearly collinear columns apart, so search on their stand-ins as if those were the model's.
        positions = basis.positions.copy()
        positions[solution.columns] = optimum.objective.spanning
        working = Basis(positions, basis.width, basis.intercept)
        problem = replace(self.problem, rows=optimum.objective.rows, basis=working)
        solved, strengths = replace(self, problem=problem)._search(straight)
        return _with_index(solved, solution.index), strengths

    def _search(self, straight: Solved) -> tuple[Solved, Floats]:
        problem = replace(self.problem, likelihood=straight.optimum.objective.likelihood)
        index = problem.likelihood.index(problem.basis)
        point = evaluate(problem.rows, problem.likelihood, index, straight.solution.coef, True)
        assert point.gram
        dispersion = self.problem.likelihood.dispersion
        penalties = Penalties(*self._positions, self.roughness, self.nobs, dispersion).scaled(point.gram.squares())
        tilt = np.zeros(index.size)
        last: _Round | None = None
        lowest = math.inf
        reach = math.inf
        before = np.zeros(len(self.roughness))
        # Under the weights of straight lines, a few rows that they miss can seem to say nothing.
        bent_first = self.nobs < _FEW_ROWS and not problem.likelihood.quadratic
        for rounds in range(_MOST_ROUNDS):
            assert point.gram
            about = Expansion(point.coef, point.value, point.score, point.gram.to_array())
            working, expand = penalties.criterion(about, tilt)
            starts = [last.smoothness.x] if last and rounds > 1 + bent_first else working.starts()
            found = (working(starts[0]) if bent_first and not last else None) or working.lowest(starts)
            step = _places(found) - _places(last.smoothness if last else found)
            # Shorter steps, if the strengths go to and fro.
            if rounds > _FREE_ROUNDS and step @ before < 0:
                reach = min(reach, np.abs(before).max() / 2)
            if last and np.abs(step).max() > reach:
                step *= reach / np.abs(step).max()
                found = working(np.expm1(_places(last.smoothness) + step)) or found
            if last and np.abs(found.found.freedom - last.smoothness.found.freedom).sum() < 1e-3:
                return last.solved, last.strengths
            penalty = QuadraticPenalty(self.penalized, working.strengths(found.x).sum(axis=0) * (dispersion or 1.0))
            guess = Guess(self._downhill(problem, point, expand(found.found.coef), penalty), point.gram)
            # A fit on the edge of the link's range is no start for another.
            on_edge = last and last.solved.solution.on_boundary
            solved = self._fitted(penalty, None if on_edge else guess, optional=last is not None)
            if solved and problem.likelihood.quadratic:
                return solved, penalty.strengths
            # Where a row's weight changes fast, the approximation can promise a gain and lead to a loss.
            if not solved or (value := self._criterion(solved, penalty)) > lowest + _SLACK:
                reach = np.abs(step).max() / 2
                continue
            if rounds > _MOST_ROUNDS / 2 and abs(lowest - value) < _SLIGHT:
                return solved, penalty.strengths
            last = _Round(found, solved, penalty.strengths)
            lowest = min(lowest, value)
            before = step
            point = self._unpenalized(solved, penalty)
            tilt = self._tilt(solved)
            if rounds > _FREE_ROUNDS and dispersion and point.value < _SLIGHT:
                break
        if point.value < _SEPARATED * straight.solution.deviance:
            raise DataError(
                "The curves separate the outcomes, so the rougher they are the better they fit, without end. "
                "Use ns(x, df = 3) with firth=True."
            )
        raise ConvergenceError("The smoothness did not settle. Lower k, or use fewer smooths.")

    def _fitted(self, penalty: QuadraticPenalty, guess: Guess | None, *, optional: bool) -> Solved | None:
        """The fit under a penalty. One that is `optional` may fail."""
        restricted = self.nobs < _AMPLE * len(self.problem.columns)
        try:
            return solve_with_shape(replace(self.problem, penalty=penalty), guess, restricted=restricted)
        except ConvergenceError:
            if optional:
                return None
            raise

    def _criterion(self, solved: Solved, penalty: QuadraticPenalty) -> float:
        """Minus twice the restricted log-likelihood of a fit, but for a constant. NaN if fits do not compare by it."""
        solution, optimum = solved
        likelihood = optimum.objective.likelihood
        if likelihood.dispersion:
            misfit = solution.objective / likelihood.dispersion
            if likelihood.shape_estimated:
                misfit -= 2 * likelihood.saturated(self.problem.rows, likelihood.dispersion)
        elif likelihood.shape_estimated or not solution.objective > 0:
            return math.nan
        else:
            misfit = (self.nobs - len(self._positions[0])) * math.log(solution.objective)
        return misfit + optimum.factor.log_determinant() - float(np.log(penalty.strengths).sum())

    def _downhill(self, problem: Problem, point: Point, target: Floats, penalty: QuadraticPenalty) -> Floats:
        """As far towards a target as improves on a point, since a whole step may leave the link's range."""
        if problem.likelihood.concave and np.isinf(problem.likelihood.valid_range).all():
            return target
        index = problem.likelihood.index(problem.basis)

        def penalized(at: Point) -> float:
            return at.value + float(penalty.strengths @ np.square(at.coef[self._positions[1]]))

        for halved in range(_HALVINGS):
            coef: Floats = point.coef + (target - point.coef) / 2**halved
            with np.errstate(all="ignore"):
                if penalized(evaluate(problem.rows, problem.likelihood, index, coef, False)) <= penalized(point):
                    return coef
        return point.coef

    def _unpenalized(self, solved: Solved, penalty: QuadraticPenalty) -> Point:
        """The deviance and its derivatives at a fit, whose score balances the penalty's pull."""
        strengths = np.zeros(solved.solution.index.size)
        strengths[self._positions[1]] = penalty.strengths
        coef = solved.solution.coef
        return Point(coef, solved.solution.deviance, strengths * coef, solved.optimum.gram.plus_diagonal(-strengths))

    def _tilt(self, solved: Solved) -> Floats:
        solution, optimum = solved
        if solution.deviance > _AMPLE * len(self.penalized) and self.problem.likelihood.dispersion:
            return np.zeros(solution.index.size)
        glm = as_glm(optimum.objective.likelihood)
        form = square(*optimum.factor.root(), optimum.objective.rows.shape.lead)

        def of_block(block: Block) -> Floats:
            bends = glm.slopes(block.y, block.predictor(solution.coef))[1]
            return block.x.back(block.weighted(bends * block.x.quadratic(form)))

        return optimum.objective.rows.sum(of_block)
