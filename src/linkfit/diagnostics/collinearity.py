"""How much the predictors repeat each other, at the fit's own weights."""

from collections import Counter
from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
import pandas as pd

from linkfit.arrays import Floats, Ints
from linkfit.diagnostics.verdict import Irrelevant, Remedy, Verdict, quoted
from linkfit.errors import LinkfitError, listing
from linkfit.fitting.estimate import Estimate
from linkfit.formula.encoder import CodedTerm
from linkfit.formula.terms import MEAN, is_smooth
from linkfit.inference.effects import term_inputs
from linkfit.inference.forms import unit_weights
from linkfit.inference.study import Study
from linkfit.matrices.layout import MOST_COLUMNS

_HIGH_VIF = 10


def _triangle(matrix: Floats) -> Floats:
    return np.asarray(np.linalg.qr(matrix, mode="r"))


class _Slopes(NamedTuple):
    """The columns whose slopes are finite, and square roots of those slopes' covariance and of its inverse."""

    columns: Ints
    root: Floats
    inverse: Floats

    @classmethod
    def of(cls, columns: Ints, root: Floats) -> "_Slopes":
        """From any root. By QR, as squaring it would lose just the digits that matter here."""
        triangle = _triangle(root)
        return cls(columns, triangle, np.asarray(np.linalg.inv(triangle).T))


def _slopes(estimate: Estimate) -> _Slopes:
    return estimate.remembered("slopes", lambda: _find_slopes(estimate))


def _find_slopes(estimate: Estimate) -> _Slopes:
    solution = estimate.solution
    start = int(estimate.design.encoder.formula.intercept)
    # Of a model in parts, the mean's.
    responses = estimate.likelihood.responses
    finite = np.isfinite(solution.index.split(solution.estimates)[0][:responses, start:])
    columns = start + np.flatnonzero(finite.all(axis=0))
    if len(columns) > MOST_COLUMNS:
        raise LinkfitError(f"Collinearity is measured on up to {MOST_COLUMNS:,} columns. Leave out the widest factor.")
    covariance = estimate.covariance if estimate.mixed else estimate.unscaled
    root = covariance.whiten(solution.index.lift(unit_weights(estimate, columns)))
    return _Slopes.of(np.tile(columns, responses), (root / np.linalg.norm(root, axis=1, keepdims=True)).T)


def _mean_terms(estimate: Estimate) -> Sequence[CodedTerm]:
    encoder = estimate.design.encoder
    return encoder.terms[: len(encoder.part(MEAN).terms)]


def vif(estimate: Estimate) -> pd.DataFrame:
    """Fox and Monette's generalized variance inflation factor of each term."""
    terms = _mean_terms(estimate)
    gvif, adjusted = _inflation(estimate, _slopes(estimate))
    df = np.array([len(term.columns) for term in terms], dtype=np.int64) * estimate.likelihood.responses
    labels = pd.Index(estimate.design.encoder.formula.term_labels[: len(terms)])
    return pd.DataFrame({"gvif": gvif, "df": df, "adjusted": adjusted}, labels, copy=False)


def _inflation(estimate: Estimate, slopes: _Slopes) -> tuple[Floats, Floats]:
    """Each term's factor, and the root of that which compares across terms."""
    terms = _mean_terms(estimate)
    fitted = set(estimate.solution.columns.tolist())
    logs = np.full(len(terms), np.nan)
    sizes = np.ones(len(terms))
    for at, term in enumerate(terms):
        own = (term.columns.start <= slopes.columns) & (slopes.columns < term.columns.stop)
        if not fitted.issuperset(term.columns):
            logs[at] = np.inf
        elif own.any():
            logs[at] = 2 * (_log_volume(slopes.root[:, own]) + _log_volume(slopes.inverse[:, own]))
            sizes[at] = np.count_nonzero(own)
    return np.exp(np.where(np.isinf(logs), logs, np.minimum(logs, 700))), np.exp(logs / (2 * sizes))


def _log_volume(columns: Floats) -> float:
    sides = np.linalg.norm(columns) if columns.shape[1] == 1 else _triangle(columns).diagonal()
    return float(np.log(np.abs(sides)).sum())


def condition_number(estimate: Estimate) -> float:
    """The ratio of the extreme singular values of the weighted predictors, each centred and of unit length."""
    if len(estimate.solution.columns) < estimate.design.encoder.width:
        return np.inf
    inverse = _slopes(estimate).inverse
    return float(np.linalg.cond(inverse / np.linalg.norm(inverse, axis=0))) if inverse.size else 1.0


def collinearity(estimate: Estimate, study: Study) -> Verdict:
    """Whether other terms nearly repeat some term."""
    reads = term_inputs(estimate)[: len(_mean_terms(estimate))]
    if len(reads) < 2 or not estimate.design.encoder.formula.intercept or study.outcome == "table":
        raise Irrelevant
    # A power or an interaction goes with its own variable by construction, which harms nothing.
    uses = Counter(name for names in reads for name in names)
    formula = estimate.design.encoder.formula
    # The covariance of a smooth's columns is largely its penalty's.
    smooth = [any(is_smooth(formula.variables[at]) for at in term) for term in formula.terms]
    alone = [not smooth[at] and all(uses[name] == 1 for name in names) for at, names in enumerate(reads)]
    inflation = _inflation(estimate, _slopes(estimate))[1] ** 2
    high = [at for at in np.argsort(-inflation) if alone[at] and _HIGH_VIF < inflation[at] < np.inf]
    if not high:
        return Verdict()
    within = _within_levels(estimate, inflation)
    repeated = [at for at in high if within[at] > _HIGH_VIF]
    names = listing(f"{formula.term_labels[at]} (VIF {inflation[at]:,.0f})" for at in repeated or high)
    if not repeated:
        remark = (
            f"Collinearity: the factors account for most of the variation in {names}, as is usual with fixed effects. "
            "The estimates rest on the variation within levels, and the standard errors show that rightly."
        )
        return Verdict(remark=remark)
    message = (
        f"Collinearity: other terms nearly repeat {names}, so their separate effects are poorly determined. The "
        "standard errors show that rightly, and predictions do not suffer. Drop a term only if another measures the "
        "same thing."
    )
    return Verdict(message=message, remedy=Remedy(f"update({quoted(f'. ~ . - {formula.term_labels[repeated[0]]}')})"))


def _within_levels(estimate: Estimate, inflation: Floats) -> Floats:
    """Each numeric term's inflation by the other numeric ones, given the factors. A factor keeps its own."""
    variables, terms = estimate.design.encoder.variables, _mean_terms(estimate)
    columns, root, _ = _slopes(estimate)
    numeric = [not all(variables[at].levels for at in term.variables) for term in terms]
    kept = np.isin(columns, [column for term in compress(terms, numeric) for column in term.columns])
    _, within = _inflation(estimate, _Slopes.of(columns[kept], root[:, kept]))
    return np.where(numeric, within**2, inflation)
