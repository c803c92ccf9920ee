"""How much the predictors repeat each other, at the fit's own weights."""

import numpy as np
import pandas as pd

from linkfit.arrays import Floats, Ints
from linkfit.design.layout import MOST_COLUMNS
from linkfit.errors import LinkfitError
from linkfit.inference.estimate import Estimate
from linkfit.inference.forms import unit_weights


def _triangle(matrix: Floats) -> Floats:
    return np.asarray(np.linalg.qr(matrix, mode="r"))


def _slopes(estimate: Estimate) -> tuple[Ints, Floats, Floats]:
    """The columns whose slopes are finite, and square roots of those slopes' covariance and of its inverse."""
    solution, start = estimate.solution, int(estimate.design.encoder.formula.intercept)
    columns = start + np.flatnonzero(np.atleast_2d(np.isfinite(solution.estimates))[:, start:].all(axis=0))
    if len(columns) > MOST_COLUMNS:
        raise LinkfitError(f"Collinearity is measured on up to {MOST_COLUMNS:,} columns. Leave out the widest factor.")
    root = estimate.unscaled.whiten(solution.basis.lift(unit_weights(estimate, columns)))
    # By QR, as squaring the root would lose just the digits that matter here.
    triangle = _triangle((root / np.linalg.norm(root, axis=1, keepdims=True)).T)
    return np.tile(columns, estimate.outputs), triangle, np.asarray(np.linalg.inv(triangle).T)


def vif(estimate: Estimate) -> pd.DataFrame:
    """Fox and Monette's generalized variance inflation factor of each term."""
    columns, root, inverse = estimate.remembered("slopes", lambda: _slopes(estimate))
    encoder, rows = estimate.design.encoder, []
    for term in encoder.terms:
        own, df = np.isin(columns, term.columns), len(term.columns) * estimate.outputs
        if not np.isin(term.columns, estimate.solution.columns).all():
            rows.append((np.inf, df, np.inf))
            continue
        logs = [np.log(np.abs(_triangle(part[:, own]).diagonal())).sum() for part in (root, inverse)]
        log_gvif = 2 * sum(logs) if own.any() else np.nan
        rows.append((np.exp(min(log_gvif, 700)), df, np.exp(log_gvif / (2 * max(own.sum(), 1)))))
    return pd.DataFrame(rows, index=list(encoder.formula.term_labels), columns=["gvif", "df", "adjusted"])


def condition_number(estimate: Estimate) -> float:
    """The ratio of the extreme singular values of the weighted predictors, each centred and of unit length."""
    if len(estimate.solution.columns) < estimate.design.encoder.width:
        return np.inf
    _, _, inverse = estimate.remembered("slopes", lambda: _slopes(estimate))
    return float(np.linalg.cond(inverse / np.linalg.norm(inverse, axis=0))) if inverse.size else 1.0
