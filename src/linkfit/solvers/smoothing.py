"""Choose the strengths of quadratic penalties by restricted maximum likelihood.

Between fits, the strengths minimize the criterion of the fit's quadratic approximation, which needs no rows. With the
slope of the log-determinant along the coefficients added, that ends at the minimum of Laplace's approximation itself.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from linkfit.arrays import Floats, Ints
from linkfit.errors import ConvergenceError, DataError
from linkfit.likelihoods.glm import as_glm
from linkfit.likelihoods.sweep import Point, evaluate
from linkfit.linalg.gram import square
from linkfit.linalg.rows import Block
from linkfit.penalties.quadratic import QuadraticPenalty
from linkfit.solvers.mixed.search import Probe, minimize
from linkfit.solvers.problem import Guess, Problem
from linkfit.solvers.shape import solve_with_shape
from linkfit.solvers.solution import Solved

_MOST_ROUNDS = 60
_HALVINGS = 8
# With so little of the straight lines' deviance left, a search that goes on has no end.
_SEPARATED = 0.05
_FEW_ROWS = 10_000
# Keeps a strength finite where its root is 0, and the curve then straight to about this many degrees of freedom.
_LEAST_SQUARE = 1e-9
_STARTS = (10.0, 0.3, 300.0)
_FURTHER_STARTS = (1e5, 1e7, 1e9, 1e11)
# With this much deviance for each penalized column, the weights' slope moves no strength by a thousandth.
_AMPLE = 3_000


@dataclass(frozen=True)
class _Working:
    """A fit's quadratic approximation in the penalized coefficients, with the others at their best.

    Attributes
    ----------
    curvature, pull, deviance
        The deviance is ``deviance - 2 * pull @ b + b @ curvature @ b``.
    tilt
        The slope of the log-determinant along `b`, by way of the weights.
    roughness
        A row for each penalty, whose strength is one over the square of its root.
    df
        The rows less the unpenalized coefficients, or None if the dispersion is known and divided out.
    """

    curvature: Floats
    pull: Floats
    deviance: float
    tilt: Floats
    roughness: Floats
    df: float | None

    def strengths(self, roots: Floats) -> Floats:
        """By penalty and column."""
        return np.asarray(self.roughness / (np.square(roots) + _LEAST_SQUARE)[:, None])

    def starts(self) -> list[Floats]:
        """Roots from nearly straight up to those that free most columns, as there may be several minima."""
        with np.errstate(divide="ignore"):
            freeing = np.sqrt(np.median(self.roughness.sum(axis=0) / np.abs(self.curvature.diagonal())))
        further = (each for each in _FURTHER_STARTS if each < 30 * freeing)
        return [np.full(len(self.roughness), each) for each in (*_STARTS, *further)]

    def __call__(self, roots: Floats) -> Probe[tuple[Floats, Floats]] | None:
        """Minus twice the restricted log-likelihood, with the coefficients and their degrees of freedom."""
        strengths = self.strengths(roots)
        scales = strengths.sum(axis=0) ** -0.5
        with suppress(np.linalg.LinAlgError), np.errstate(all="ignore"):
            factor = cho_factor(self.curvature * np.outer(scales, scales) + np.eye(len(scales)), check_finite=False)
            inverse = cho_solve(factor, np.eye(len(scales)), check_finite=False)
            u = inverse @ (scales * self.pull)
            left = self.deviance - u @ (scales * self.pull)
            dispersion = left / self.df if self.df else 1.0
            fit = self.df * np.log(dispersion) if self.df else left
            value = fit + 2 * np.log(factor[0].diagonal()).sum() + self.tilt @ (scales * u)
            freedom = 1 - inverse.diagonal()
            slopes = 2 * (freedom - np.square(u) / dispersion + u * (inverse @ (scales * self.tilt)))
            gradient = strengths @ (slopes * np.square(scales)) * roots / (np.square(roots) + _LEAST_SQUARE)
            return Probe(roots, float(value), gradient, (scales * u, freedom)) if np.isfinite(value) else None
        return None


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
        problem = replace(self.problem, likelihood=straight.optimum.objective.likelihood)
        index = problem.likelihood.index(problem.basis)
        coef = straight.solution.basis.unmixed(straight.solution.coef)
        point = evaluate(problem.rows, problem.likelihood, index, coef, True)
        roughness = self._scaled(point)
        tilt = np.zeros(index.size)
        last: Probe[tuple[Floats, Floats]] | None = None
        solved = strengths = None
        # Under the weights of straight lines, a few rows that they miss can seem to say nothing.
        bent_first = self.nobs < _FEW_ROWS and not problem.likelihood.quadratic
        for rounds in range(_MOST_ROUNDS):
            working, expand = self._approximation(point, tilt, roughness)
            starts = [last.x] if last and rounds > 1 + bent_first else working.starts()
            found = (working(starts[0]) if bent_first and not last else None) or _search(working, starts)
            if solved and strengths is not None and last and np.abs(found.found[1] - last.found[1]).sum() < 1e-3:
                return solved, strengths
            # Halfway, if the strengths go to and fro.
            last = (working((np.abs(found.x) + np.abs(last.x)) / 2) if last and rounds > 10 else None) or found
            strengths = working.strengths(last.x).sum(axis=0)
            assert point.gram
            penalty = QuadraticPenalty(self.penalized, strengths * (self.problem.likelihood.dispersion or 1.0))
            guess = Guess(self._downhill(problem, point, expand(last.found[0]), penalty), point.gram)
            solved = solve_with_shape(replace(self.problem, penalty=penalty), guess)
            if problem.likelihood.quadratic:
                return solved, penalty.strengths
            point, strengths = self._unpenalized(solved, penalty), penalty.strengths
            tilt = self._tilt(solved)
        if point.value < _SEPARATED * straight.solution.deviance:
            raise DataError(
                "The curves separate the outcomes, so the rougher they are the better they fit, without end. "
                "Use ns(x, df = 3) with firth=True."
            )
        raise ConvergenceError("The smoothness did not settle. Lower k, or use fewer smooths.")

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

    def _scaled(self, point: Point) -> Floats:
        """The penalties, at a size under which a root of 1 halves each one's smoothest column."""
        assert point.gram
        squares = np.maximum(point.gram.squares()[self._positions[1]], 1e-300)
        with np.errstate(divide="ignore"):
            sizes: Floats = np.where(self.roughness > 0, squares / self.roughness, 0).max(axis=1, keepdims=True)
        return self.roughness * sizes

    def _unpenalized(self, solved: Solved, penalty: QuadraticPenalty) -> Point:
        """The deviance and its derivatives at a fit, whose score balances the penalty's pull."""
        strengths = np.zeros(solved.solution.index.size)
        strengths[self._positions[1]] = penalty.strengths
        coef = solved.solution.coef
        return Point(coef, solved.solution.deviance, strengths * coef, solved.optimum.gram.plus_diagonal(-strengths))

    def _approximation(self, point: Point, tilt: Floats, roughness: Floats) -> tuple[_Working, "partial[Floats]"]:
        """The approximation at a point, and what gives all the coefficients from the penalized ones."""
        assert point.gram
        free, own = self._positions
        known = self.problem.likelihood.dispersion
        gram = point.gram.to_array()
        sizes = np.sqrt(gram.diagonal()[free])
        right = np.column_stack([gram[np.ix_(free, own)], point.score[free]]) / sizes[:, None]
        solved = np.linalg.solve(gram[np.ix_(free, free)] / np.outer(sizes, sizes), right) / sizes[:, None]
        ratios, move = solved[:, :-1], solved[:, -1]
        curvature = gram[np.ix_(own, own)] - gram[np.ix_(own, free)] @ ratios
        score = point.score[own] - point.score[free] @ ratios
        at = point.coef[own]
        deviance = point.value - point.score[free] @ move + at @ (2 * score + curvature @ at)
        unit = known or 1.0
        working = _Working(
            (curvature + curvature.T) / (2 * unit),
            (score + curvature @ at) / unit,
            float(deviance) / unit,
            tilt[own] - tilt[free] @ ratios,
            roughness,
            None if known else self.nobs - len(free),
        )
        return working, partial(_expanded, point.coef, free, own, move, ratios)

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


def _expanded(coef: Floats, free: Ints, own: Ints, move: Floats, ratios: Floats, penalized: Floats) -> Floats:
    out = coef.copy()
    out[free] += move - ratios @ (penalized - coef[own])
    out[own] = penalized
    return out


def _search(working: _Working, starts: Sequence[Floats]) -> Probe[tuple[Floats, Floats]]:
    """The lowest point met from some starts. A search of curves that fit exactly ends in rounding, at no minimum."""
    lowest = None

    def watched(roots: Floats) -> Probe[tuple[Floats, Floats]] | None:
        nonlocal lowest
        probe = working(roots)
        if probe and (lowest is None or probe.value < lowest.value):
            lowest = probe
        return probe

    for start in starts:
        with suppress(ConvergenceError):
            minimize(watched, start, np.full(len(start), 0.1), tolerance=1e-6)
    if lowest is None:
        raise ConvergenceError("No smoothness is best for these rows. Lower k, or use ns().")
    return lowest
