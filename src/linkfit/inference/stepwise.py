"""Choose a model by dropping or adding one term at a time."""

import math
from collections.abc import Callable, Mapping, Sequence, Sized
from dataclasses import replace
from typing import Literal, NamedTuple

import pandas as pd

from linkfit.errors import ConvergenceError, FormulaError, LinkfitError, LinkfitWarning, check_choice, warn
from linkfit.fitting.estimate import Estimate
from linkfit.fitting.spec import ModelSpec
from linkfit.formula.parser import parse_formula
from linkfit.formula.terms import Formula
from linkfit.formula.update import require_terms
from linkfit.inference.candidates import TermPool, pool_of, read_scope
from linkfit.inference.coefficients import bic_penalty
from linkfit.inference.comparison import outermost
from linkfit.matrices.request import Request
from linkfit.solvers.solution import Attained

Scope = str | Sequence[str] | Mapping[str, str] | None
_GAIN = 1e-7


class Choice(NamedTuple):
    """A call of `step`, and the model that it started from."""

    formula: Formula
    spec: ModelSpec
    scope: Scope
    direction: Literal["both", "backward", "forward"]
    criterion: Literal["aic", "bic"]

    def start(self, request: Request) -> Request:
        """A request with the terms that the choice started from."""
        return replace(request, formula=str(replace(self.formula, response=parse_formula(request.formula).left)))


def step(estimate: Estimate, scope: Scope, direction: str, criterion: str) -> tuple[Estimate, pd.DataFrame]:
    """Make the best single change of terms until none lowers the criterion. Returns the last fit and the path."""
    check_choice("direction", direction, ("both", "backward", "forward"))
    formula = estimate.design.encoder.formula
    lowest, highest = _bounds(estimate, scope)
    pool = pool_of(estimate, *([] if direction == "backward" else [highest]))
    terms = pool.positions(formula)
    kept = set(pool.positions(lowest))
    upper = [] if direction == "backward" else pool.positions(highest)
    if direction == "forward" and not pool.addable(terms, upper):
        raise FormulaError("Forward selection needs terms to add. Give them as scope='~ a + b + c'.")
    name, score = _criterion(estimate, pool, criterion)
    fit = estimate if pool.design is estimate.design else pool.fit(terms)
    labels, whole = pool.design.encoder.formula.term_labels, pool.design.encoder.formula.reaches
    path = [("", math.nan, fit.solution.deviance, fit.df_residual, score(fit, fit.solution.attained))]
    while True:
        outer = [] if direction == "forward" else [terms[at] for at in outermost([whole[at] for at in terms])]
        moves = {f"- {labels[at]}": [other for other in terms if other != at] for at in outer if at not in kept}
        moves |= {f"+ {labels[at]}": [*terms, at] for at in pool.addable(terms, upper)}
        move = _best_move(pool, fit, moves, score, path[-1][-1])
        if not move and _is_surface(estimate):
            # In a design, a factor may act only by its square or an interaction.
            moves = {f"+ {labels[one]} + {labels[two]}": [*terms, one, two] for one, two in pool.pairs(terms, upper)}
            move = _best_move(pool, fit, moves, score, path[-1][-1])
        if not move:
            break
        terms = moves[move]
        before = fit
        fit = pool.fit(moves[move], fit)
        df = abs(fit.solution.rank - before.solution.rank)
        path.append((move, df, fit.solution.deviance, fit.df_residual, score(fit, fit.solution.attained)))
    steps = pd.DataFrame(path, columns=["change", "df", "deviance", "df_residual", name])
    unchanged = len(path) == 1 and pool.design.size == estimate.design.size
    return (estimate if unchanged else pool.alone(terms)), steps


def _is_surface(estimate: Estimate) -> bool:
    return bool(estimate.linear and estimate.design.arguments.coding)


def _corrected_aic(fit: Estimate, attained: Attained) -> float:
    """The AIC for few rows (Hurvich and Tsai, 1989, Biometrika 76, 297-307)."""
    room = fit.design.nobs - attained.rank - fit.nuisance - 1
    return fit.criterion(2 * fit.design.nobs / room, attained) if room > 0 else math.inf


def or_current(scope: str | Sequence[str] | None) -> str | Sequence[str]:
    """A scope, or the model's own terms if it is empty. A frame's columns have a length, but no truth value."""
    return "~ ." if scope is None or (isinstance(scope, Sized) and not len(scope)) else scope


def _bounds(estimate: Estimate, scope: Scope) -> tuple[Formula, Formula]:
    if not isinstance(scope, Mapping):
        return read_scope(estimate, "~ 1"), read_scope(estimate, or_current(scope))
    for key in scope:
        check_choice("part of a scope", key, ("lower", "upper"))
    lowest = read_scope(estimate, scope.get("lower", "~ 1"))
    require_terms(estimate.design.encoder, lowest.term_labels)
    return lowest, read_scope(estimate, scope.get("upper", "~ ."))


def _criterion(start: Estimate, pool: TermPool, criterion: str) -> tuple[str, Callable[[Estimate, Attained], float]]:
    """A criterion's name, and its value for a fit. Without a likelihood, it is the scaled deviance plus the penalty."""
    name = str(criterion).lower()
    check_choice("criterion", name, ("aic", "aicc", "bic") if _is_surface(start) else ("aic", "bic"))
    penalty = bic_penalty if name == "bic" else lambda _: 2.0
    if not math.isnan(start.loglik):
        exact = start.likelihood.dispersion is None and (start.solution.perfect or not start.df_residual)
        if exact or math.isinf(start.loglik):
            raise LinkfitError("The fit is perfect, so it has no finite criterion. Start from a smaller model.")
        if name == "aicc":
            if start.df_residual < 2:
                raise LinkfitError("The model has too many terms for the AICc. Start from a smaller model.")
            return name, _corrected_aic
        return name, lambda fit, attained: fit.criterion(penalty(fit), attained)
    if start.likelihood.shape_estimated:
        raise LinkfitError(
            "Without a likelihood, models compare only at one theta or power. Give the family a fixed one."
        )
    # One dispersion must scale all candidates, and only the largest model's is not inflated by missing terms.
    dispersion = pool.fit(range(len(pool.design.encoder.terms))).deviance_scale
    if not dispersion > 0:
        raise LinkfitError(
            "The largest model in the scope leaves nothing to estimate the dispersion from. Narrow the scope."
        )
    return f"q{name}", lambda fit, attained: attained.deviance / dispersion + penalty(fit) * attained.rank


def _best_move(
    pool: TermPool,
    fit: Estimate,
    moves: Mapping[str, list[int]],
    score: Callable[[Estimate, Attained], float],
    current: float,
) -> str | None:
    scores = {}
    idle = None
    for move, terms in moves.items():
        try:
            scorer, attained = pool.measure(terms, fit)
        except ConvergenceError as error:
            warn(LinkfitWarning(f"The step '{move}' was passed over. {error}"))
            continue
        if attained.rank == fit.solution.rank and len(terms):
            idle = move if move.startswith("-") else idle
        elif attained.rank < pool.design.nobs * fit.likelihood.responses or fit.likelihood.dispersion:
            scores[move] = score(scorer, attained)
    # A wholly aliased term goes first, as it can mask others.
    best = min(scores, key=scores.__getitem__, default=None)
    return idle or (best if best and scores[best] < current - _GAIN else None)
