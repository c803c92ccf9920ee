"""Save and restore what a ridge fit has beyond an ordinary estimate."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from linkfit.fitting.estimate import Estimate
from linkfit.linalg.basis import Basis
from linkfit.regularization.estimate import RidgeEstimate, Tuning
from linkfit.regularization.path import RidgePath
from linkfit.regularization.spectrum import Components, Scaling
from linkfit.saving.vectors import floats, packed, unpacked


def describe_ridge(estimate: RidgeEstimate) -> dict[str, Any]:
    """The path, the penalty chosen, and the components that its bias follows from."""
    basis, spectrum = estimate.solution.basis, estimate.components
    paths = {"path": estimate.path, "point": estimate.point}
    return {
        **estimate.tuning._asdict(),
        **{name: path._asdict() | {"coef": packed(basis, path.coef)} for name, path in paths.items()},
        **estimate.classical,
        "dispersion": estimate.dispersion,
        "columns": estimate.scaling.columns,
        "free": estimate.scaling.free,
        "scales": estimate.scaling.scales,
        "spectrum": {"values": spectrum.values, "vectors": spectrum.vectors, "means": spectrum.means},
    }


def restore_tuning(saved: Mapping[str, Any]) -> Tuning:
    """How the penalty was chosen."""
    lambdas = saved["lambdas"] and tuple(saved["lambdas"])
    return Tuning(lambdas, saved["select"], saved["standardize"], tuple(saved["unpenalized"]))


def restore_ridge(saved: Mapping[str, Any], plain: Estimate) -> RidgeEstimate:
    """The ridge estimate, from the ordinary one that was restored from the same file."""
    basis = plain.solution.basis
    columns = np.array(saved["columns"], dtype=np.intp)
    free = np.array(saved["free"], dtype=np.intp)
    scaling = Scaling.of(basis, columns, floats(saved["scales"]), free)
    values, vectors, means = (floats(saved["spectrum"][name]) for name in ("values", "vectors", "means"))
    point = _path(saved["point"], basis)
    known: dict[Hashable, Any] = {
        # An early file has one flat row of means, even if the model has no intercept.
        "components": Components(values, vectors, means.reshape(-1, len(columns))[: len(free)]),
        "dispersion": float(saved["dispersion"]),
        "classical": {name: float(saved[name]) for name in ("hkb", "lw")},
    }
    return RidgeEstimate(
        replace(plain.spec, penalty=scaling.penalty(float(point.lambdas[0]))),
        plain.design,
        plain.likelihood,
        plain.solution,
        None,
        {**plain.known, **known},
        tuning=restore_tuning(saved),
        path=_path(saved["path"], basis),
        point=point,
        scaling=scaling,
        tracer=None,
    )


def _path(saved: Mapping[str, Any], basis: Basis) -> RidgePath:
    return RidgePath(
        *(unpacked(basis, saved[name]) if name == "coef" else floats(saved[name]) for name in RidgePath._fields)
    )
