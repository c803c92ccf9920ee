"""Save and restore what a lasso fit has beyond an ordinary estimate."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from linkfit.fitting.estimate import Estimate
from linkfit.linalg.basis import Basis
from linkfit.matrices.request import Unheld
from linkfit.penalties.elastic import ElasticPenalty
from linkfit.regularization.lasso.estimate import LassoEstimate, LassoTuning
from linkfit.regularization.lasso.path import LassoPath
from linkfit.regularization.lasso.sweeps import Slopes
from linkfit.saving.recipe import ARRAY
from linkfit.saving.vectors import floats


def describe_lasso(estimate: LassoEstimate) -> dict[str, Any]:
    """How the penalty was chosen, the path, and the point of it that is the fit."""
    tuning, basis = estimate.tuning, estimate.design.basis
    return {
        **tuning._asdict(),
        "folds": ARRAY if tuning.folds is Unheld.ARRAY else tuning.folds,
        "path": _describe_path(estimate.path, basis),
        "point": _describe_path(estimate.point, basis),
        "spread": estimate.spread,
        "cut": estimate.cut,
        "dispersion": estimate.dispersion,
    }


def _describe_path(path: LassoPath, basis: Basis) -> dict[str, Any]:
    column_at = np.full(basis.stored, -1)
    column_at[basis.positions] = np.arange(len(basis.positions))
    positions, coef = path.slopes
    used = coef.any(axis=(0, 1))
    measures = {name: getattr(path, name) for name in ("lambdas", "deviance", "std_error")}
    return {**measures, "columns": column_at[positions[used]], "coef": coef[..., used]}


def restore_lasso(saved: Mapping[str, Any], plain: Estimate) -> LassoEstimate:
    """The lasso estimate, from the ordinary one that was restored from the same file."""
    chosen = {name: saved[name] for name in LassoTuning._fields}
    tuning = LassoTuning.of(**chosen)
    basis, sets = plain.design.basis, len(plain.likelihood.outcomes) or 1
    point = _restore_path(saved["point"], basis, sets)
    return LassoEstimate(
        replace(plain.spec, penalty=ElasticPenalty(float(point.lambdas[0]), tuning.alpha)),
        plain.design,
        plain.likelihood,
        plain.solution,
        None,
        {**plain.known, "dispersion": float(saved["dispersion"])},
        tuning=tuning,
        path=_restore_path(saved["path"], basis, sets),
        point=point,
        spread=floats(saved["spread"]).reshape(len(basis.positions)),
        cut=bool(saved["cut"]),
        tracer=None,
    )


def _restore_path(saved: Mapping[str, Any], basis: Basis, sets: int) -> LassoPath:
    lambdas, positions = floats(saved["lambdas"]), basis.positions[np.array(saved["columns"], dtype=np.intp)]
    slopes = Slopes(positions, floats(saved["coef"]).reshape(len(lambdas), sets, len(positions)))
    return LassoPath(
        lambdas, slopes, *(floats(saved[name]).reshape(len(lambdas)) for name in ("deviance", "std_error"))
    )
