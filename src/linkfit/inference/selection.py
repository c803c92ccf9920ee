"""Drop or add one term at a time, and choose a model by doing so."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from linkfit.arrays import Ints
from linkfit.errors import (
    ConvergenceError,
    DataWarning,
    FormulaError,
    LinkfitError,
    LinkfitWarning,
    check_choice,
    listing,
    warn,
)
from linkfit.fitting.estimate import Estimate, fit_model, prepare_model, solve_model
from linkfit.fitting.spec import ModelSpec
from linkfit.formula.parser import parse_formula
from linkfit.formula.terms import Formula
from linkfit.formula.update import require_terms, term_keys, updated
from linkfit.inference.coefficients import bic_penalty
from linkfit.inference.comparison import (
    TEST_NAMES,
    Nest,
    choose_test,
    columns_of,
    df_between,
    judge_change,
    outermost,
    wald_beyond,
)
from linkfit.matrices.design import Dataset, Design
from linkfit.matrices.request import Request
from linkfit.solvers.solution import Attained

Scope = str | Sequence[str] | Mapping[str, str] | None
_COLUMNS = ["df", "deviance", "aic", "statistic", "p_value"]
_GAIN = 1e-7


def drop1(estimate: Estimate, scope: str | Sequence[str] | None, test: str | None) -> pd.DataFrame:
    """Test each term that can be dropped while marginality holds, or each of those named."""
    encoder = estimate.design.encoder
    nest = Nest(estimate, choose_test(estimate, test))
    everything = range(len(encoder.terms))
    if scope is not None:
        scope = read_scope(estimate, scope).term_labels
    rows = {"<none>": _current_row(estimate)}
    for term in outermost(encoder.formula.reaches) if scope is None else require_terms(encoder, scope):
        columns = columns_of(encoder, set(everything) - {term})
        low, _, result = nest.compare(columns, np.arange(encoder.width))
        scorer, attained = _own_fit(estimate, columns, low)
        row = (result.df, low.deviance, scorer.criterion(2, attained), result.statistic, result.p_value)
        rows[encoder.formula.term_labels[term]] = row
    return _table(rows, nest.test)


def _own_fit(estimate: Estimate, columns: Ints, attained: Attained | None = None) -> tuple[Estimate, Attained]:
    """The fit of some columns as a model by itself, with its own shape or penalty, and an estimate to score it by."""
    if estimate.likelihood.shape_estimated:
        own = estimate.refit(columns=columns, hold_shape=False)
        return own, own.solution.attained
    return estimate, attained if attained and not estimate.spec.penalty else estimate.attained_by(columns)


def _current_row(estimate: Estimate) -> tuple[float, ...]:
    return math.nan, estimate.solution.deviance, estimate.criterion(2), math.nan, math.nan


def _table(rows: Mapping[str, tuple[float, ...]], test: str) -> pd.DataFrame:
    table = pd.DataFrame(list(rows.values()), index=list(rows), columns=_COLUMNS)
    table.attrs["test"] = TEST_NAMES[test]
    return table


@dataclass(frozen=True)
class _Pool:
    """A design with every term that a search may use, so that all candidates see the same rows.

    A model is a list of positions among its terms.
    """

    data: Dataset
    spec: ModelSpec

    @property
    def design(self) -> Design:
        return self.data.design

    def formula(self, terms: Sequence[int]) -> Formula:
        whole = self.design.encoder.formula
        return whole.with_terms(whole.terms[at] for at in terms)

    def positions(self, formula: Formula) -> list[int]:
        keys = {key: at for at, key in enumerate(term_keys(self.design.encoder.formula))}
        return [keys[key] for key in term_keys(formula)]

    def columns(self, terms: Sequence[int]) -> Ints | None:
        """A model's columns in the pool, unless by itself it would code some factor otherwise."""
        encoder = self.design.encoder
        own = {term.variables: term.full for term in replace(encoder, formula=self.formula(terms)).terms}
        same = all(own[encoder.terms[at].variables] == encoder.terms[at].full for at in terms)
        return columns_of(encoder, terms) if same else None

    def alone(self, terms: Sequence[int]) -> Estimate:
        """A model fitted on a design of its own."""
        request = replace(self.data.request, formula=str(self.formula(terms)), complete=self.data.sample.lacking)
        return fit_model(request, self.spec)

    def fit(self, terms: Sequence[int], near: Estimate | None = None) -> Estimate:
        """A model fitted within the pool if it can be, starting from a fit near it."""
        columns = self.columns(terms)
        if columns is None:
            return self.alone(terms)
        guess = near.guess if near and near.design is self.design else None
        return solve_model(self.data, self.spec, columns, guess)

    def measure(self, terms: Sequence[int], near: Estimate) -> tuple[Estimate, Attained]:
        """How well a model fits, and an estimate to score that by."""
        columns = self.columns(terms)
        if columns is not None and near.design is self.design:
            return _own_fit(near, columns)
        fit = self.fit(terms)
        return fit, fit.solution.attained

    def addable(self, current: Sequence[int], upper: Sequence[int]) -> list[int]:
        """The terms of the upper scope that the model lacks, and within which it lacks no other."""
        absent = {at: self.design.encoder.formula.reaches[at] for at in upper if at not in current}
        return [at for at, term in absent.items() if len(term) == 1 or not any(o < term for o in absent.values())]

    def pairs(self, current: Sequence[int], upper: Sequence[int]) -> list[tuple[int, int]]:
        """Each term of the upper scope that cannot be added for lack of just one other, after that other."""
        absent = {at: self.design.encoder.formula.reaches[at] for at in upper if at not in current}
        lacking = {at: [other for other in absent if absent[other] < term] for at, term in absent.items()}
        return [(others[0], at) for at, others in lacking.items() if len(others) == 1]


def _pool(estimate: Estimate, *scopes: Formula) -> _Pool:
    design = estimate.design
    known = set(term_keys(design.encoder.formula))
    extra = [
        scope.written(term)
        for scope in scopes
        for term, key in zip(scope.terms, term_keys(scope), strict=True)
        if key not in known
    ]
    if lacking := [
        name for scope in scopes for name in scope.intercepts if name not in design.encoder.formula.intercepts
    ]:
        raise FormulaError(f"The model has no {lacking[0]} part. Add one first, with update({lacking[0]}='~ 1').")
    if not extra:
        return _Pool(estimate.data, estimate.spec)
    request = replace(estimate.data.request, formula=" + ".join([str(design.encoder.formula), *extra]))
    wider, _ = prepare_model(request, estimate.spec)
    if wider.rows.size < design.size:
        warn(
            DataWarning(
                f"Only {wider.rows.size:,} of the {design.size:,} rows have all of "
                f"{listing(wider.sample.incomplete)}, so every model is fitted to just those."
            )
        )
    return _Pool(wider, estimate.spec)


def read_scope(estimate: Estimate, scope: str | Sequence[str]) -> Formula:
    """The formula that a user's scope stands for."""
    terms = list(scope) if isinstance(scope, Iterable) and not isinstance(scope, str) else [scope]
    if not terms or not all(isinstance(term, str) for term in terms):
        raise FormulaError(f"A scope is a formula such as '~ . + z', or a list of terms, not {scope!r}.")
    return updated(estimate.design.encoder, " + ".join(terms), aliases=True)


def add1(estimate: Estimate, scope: str | Sequence[str], test: str | None) -> pd.DataFrame:
    """Test each term of a scope that can be added while marginality holds."""
    chosen = choose_test(estimate, test)
    upper = read_scope(estimate, scope)
    pool = _pool(estimate, upper)
    current = pool.positions(estimate.design.encoder.formula)
    if not (candidates := pool.addable(current, pool.positions(upper))):
        raise FormulaError("The model already has every term of the scope. Give a larger one, as in '~ .^2 + z'.")
    base = pool.fit(current)
    rows = {"<none>": _current_row(base)}
    for term in candidates:
        rows[pool.design.encoder.formula.term_labels[term]] = _added_row(pool, base, [*current, term], chosen)
    return _table(rows, chosen)


def _added_row(pool: _Pool, base: Estimate, terms: Sequence[int], test: str) -> tuple[float, ...]:
    """Test a larger model at the base's shape, or under its own penalty. Its AIC has its own shape."""
    larger = own = pool.fit(terms, base)
    if base.likelihood.shape_estimated:
        larger = replace(pool, spec=replace(pool.spec, likelihood=base.likelihood)).fit(terms, base)
    if (test == "wald" or pool.spec.penalty) and larger.design is not base.design:
        raise LinkfitError("Adding a term here recodes the others. Fit both models, and compare them with lk.anova.")
    df = df_between(base, larger)
    objective = base.solution.objective
    if pool.spec.penalty:
        objective = larger.attained_by(base.solution.columns, larger.solution.columns).objective
    if test == "wald":
        result = wald_beyond(own, base.solution.columns, df)
    else:
        result = judge_change(larger, test, objective - larger.solution.objective, df)
    return result.df if own.smooth else df, larger.solution.deviance, own.criterion(2), result.statistic, result.p_value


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
    pool = _pool(estimate, *([] if direction == "backward" else [highest]))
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


def _bounds(estimate: Estimate, scope: Scope) -> tuple[Formula, Formula]:
    if not isinstance(scope, Mapping):
        return read_scope(estimate, "~ 1"), read_scope(estimate, scope or "~ .")
    for key in scope:
        check_choice("part of a scope", key, ("lower", "upper"))
    lowest = read_scope(estimate, scope.get("lower", "~ 1"))
    require_terms(estimate.design.encoder, lowest.term_labels)
    return lowest, read_scope(estimate, scope.get("upper", "~ ."))


def _criterion(start: Estimate, pool: _Pool, criterion: str) -> tuple[str, Callable[[Estimate, Attained], float]]:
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
    pool: _Pool,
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
