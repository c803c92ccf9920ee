"""Save and restore what a ridge fit has beyond an ordinary estimate."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from linkfit.fitting.estimate import Estimate
from linkfit.linalg.basis import Basis
from linkfit.regularization.estimate import RidgeEstimate, Tuning
from linkfit.regularization.path import RidgePath, Tracer
from linkfit.regularization.spectrum import Scaling, Spectrum
from linkfit.saving.estimate import known_results
from linkfit.saving.vectors import floats, packed, unpacked


def describe_ridge(estimate: RidgeEstimate) -> dict[str, Any]:
    """The path, the penalty chosen, and the components that its bias follows from."""
    basis, spectrum = estimate.solution.basis, estimate.spectrum
    paths = {"path": estimate.path, "point": estimate.point}
    return {
        **estimate.tuning._asdict(),
        **{name: path._asdict() | {"coef": packed(basis, path.coef)} for name, path in paths.items()},
        **estimate.classical,
        "dispersion": estimate.dispersion,
        "columns": estimate.scaling.columns,
        "scales": estimate.scaling.scales,
        "spectrum": {"values": spectrum.values, "vectors": spectrum.vectors, "means": spectrum.means},
    }


def restore_tuning(saved: Mapping[str, Any]) -> Tuning:
    """How the penalty was chosen."""
    return Tuning(saved["lambdas"] and tuple(saved["lambdas"]), saved["select"], saved["standardize"])


def restore_ridge(whole: Mapping[str, Any], plain: Estimate) -> RidgeEstimate:
    """The ridge estimate, from the ordinary one that was restored from the same file."""
    saved, solution, basis = whole["ridge"], plain.solution, plain.solution.basis
    columns = np.array(saved["columns"], dtype=np.intp)
    scaling = Scaling(columns, basis.positions[columns], floats(saved["scales"]), basis.intercept)
    values, vectors, means = (floats(saved["spectrum"][name]) for name in ("values", "vectors", "means"))
    spectrum = Spectrum(values, vectors, np.empty((0, basis.width)), means, np.zeros(basis.width))
    tracer = Tracer(plain.design, plain.glm, scaling, solution.gram, spectrum, solution.coef, solution.coef)
    path, point = (_path(saved[name], basis) for name in ("path", "point"))
    ridge = RidgeEstimate(
        plain.design, plain.model, solution, tuning=restore_tuning(saved), path=path, point=point, tracer=tracer
    )
    own = {
        "spectrum": spectrum,
        "dispersion": float(saved["dispersion"]),
        "classical": {k: float(saved[k]) for k in ("hkb", "lw")},
    }
    ridge.recall(known_results(whole, solution) | own, {})
    return ridge


def _path(saved: Mapping[str, Any], basis: Basis) -> RidgePath:
    return RidgePath(
        *(unpacked(basis, saved[name]) if name == "coef" else floats(saved[name]) for name in RidgePath._fields)
    )
