"""Tests of smooths, after Wood (2013), Biometrika 100, 221-228.

A curve is judged in as many directions as it has degrees of freedom, as the penalty has all but fixed the others.
"""

import math
from dataclasses import replace

import numpy as np
import pandas as pd

from linkfit.arrays import Floats, Ints
from linkfit.fitting.smooth import SmoothEstimate, curves
from linkfit.formula.encoder import Encoder
from linkfit.formula.syntax import Call, spell, title
from linkfit.inference.result import TestResult, scaled_test


def smooth_table(estimate: SmoothEstimate) -> pd.DataFrame:
    """A row for each curve."""
    found = sorted(curves(estimate.design.encoder), key=lambda each: each.variable)
    tests = [columns_test(estimate, each.columns, each.name) for each in found]
    freedom = estimate.solution.freedom
    assert freedom is not None
    columns = {
        "edf": [freedom[each.columns].sum() for each in found],
        "statistic": [each.statistic for each in tests],
        "p_value": [each.p_value for each in tests],
    }
    return pd.DataFrame(columns, pd.Index([each.name for each in found], name="smooth"))


def whole_columns(estimate: SmoothEstimate, weights: Floats, values: Floats) -> Ints | None:
    """The columns that some hypotheses put at zero, if they do just that, and leave no curve bent in part."""
    columns = np.flatnonzero(weights.any(axis=0))
    if len(columns) != len(weights) or not np.allclose(weights @ estimate.solution.finite, values, rtol=1e-6, atol=0):
        return None
    tested = [(curve, own) for curve in curves(estimate.design.encoder) if (own := set(curve.columns) & set(columns))]
    return columns if tested and all(own >= set(curve.penalized) for curve, own in tested) else None


def straight_columns(encoder: Encoder) -> dict[str, int]:
    """The first column of each smooth of one variable that is a straight line in it, by that variable's name."""
    lines = {}
    for curve in curves(encoder):
        call = encoder.formula.variables[curve.variable]
        assert isinstance(call, Call)
        if len(curve.roughness) == 1 and not curve.roughness[0, 0] and curve.name == title(call):
            lines[spell(call.arguments[0])] = int(curve.columns[0])
    return lines


def columns_test(estimate: SmoothEstimate, columns: Ints, name: str) -> TestResult:
    """Whether some columns have no effect: curves in their leading directions, and any others in all."""
    columns = np.intersect1d(columns, estimate.solution.columns)
    covariance = estimate.covariance.matrix(estimate.index)
    own = [np.intersect1d(each.columns, columns) for each in curves(estimate.design.encoder)]
    others = np.setdiff1d(columns, np.concatenate(own))
    forms = [np.eye(len(covariance))[others]]
    pairs = []
    bends = [0.0] * len(others)
    df = float(len(others))
    for each in filter(len, own):
        directions, share = _leading(estimate, covariance, each)
        forms.append(directions)
        df += len(directions) - (1 - share) % 1
        bends += [0.0, *[1.0] * (len(directions) - 2), share][: len(directions)]
        pairs += [(sum(map(len, forms)) - 1, share)] * (share < 1)
    weights = np.concatenate(forms)
    if not len(weights):
        return scaled_test(name, math.nan, 0, estimate.df_dispersion)
    # From the covariance's root, as the covariance itself squares the condition of columns such as a date's.
    lifted = estimate.index.lift(weights)
    upper = np.linalg.qr(estimate.covariance.whiten(lifted).T).R
    z = np.linalg.solve(upper.T, lifted @ estimate.solution.coef) * np.sign(upper.diagonal())
    statistic = z @ z - sum((1 - share) * z[at] ** 2 for at, share in pairs)
    # This term gives a fractional direction the variance of a chi-square. Its sign is arbitrary, so both count.
    cross = sum(z[at - 1] * z[at] * math.sqrt(2 * share * (1 - share)) for at, share in pairs)
    behind = _denominator(estimate, weights, np.array(bends))
    low, middle, high = (scaled_test(name, float(statistic + each), df, behind) for each in (-cross, 0, cross))
    return replace(middle, p_value=(low.p_value + high.p_value) / 2)


def _denominator(estimate: SmoothEstimate, weights: Floats, bends: Floats) -> float:
    """Among groups, the least of Satterthwaite's degrees of freedom, as a penalty overstates those where it acts.

    Bends that were chosen by chance hide some of the variance between few groups, so each costs one more.
    One within the groups has many degrees of freedom of its own, and costs less in proportion.
    """
    if errors := estimate.mixed and estimate.mixed.variance_errors:
        degrees = np.minimum(errors.degrees(weights), estimate.design.nobs)
        return max(float(degrees.min() * (1 - (bends / degrees).sum())), 1.0)
    return estimate.df_dispersion


def _leading(estimate: SmoothEstimate, covariance: Floats, columns: Ints) -> tuple[Floats, float]:
    """The combinations along which a curve varies most over the rows, and the share for which the last counts."""
    values, vectors = np.linalg.eigh(estimate.information[np.ix_(columns, columns)])
    root = (vectors * np.sqrt(np.maximum(values, 0))).T
    variances, directions = np.linalg.eigh(root @ covariance[np.ix_(columns, columns)] @ root.T)
    rank = min(max(round(float(estimate.reference[columns].sum()), 3), 1.0), (variances > 1e-12 * variances[-1]).sum())
    count = math.ceil(rank)
    weights = np.zeros((count, len(covariance)))
    weights[:, columns] = directions[:, ::-1][:, :count].T @ root
    return weights, rank - count + 1
