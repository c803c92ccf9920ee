"""Save and restore a covariance, plain or robust."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse

from linkfit.fitting.covariance import Covariance
from linkfit.fitting.sandwich.covariance import RobustCovariance
from linkfit.linalg.basis import Basis
from linkfit.saving.vectors import floats, packed, unpacked


def describe_covariance(covariance: Covariance | RobustCovariance, basis: Basis) -> dict[str, Any]:
    """A covariance without the rows."""
    if isinstance(covariance, Covariance):
        return {"root": packed(basis, covariance.root), "extra": packed(basis, covariance.extra)}
    own = sparse.coo_array(covariance.own[:, basis.positions])
    return {
        "bread": describe_covariance(covariance.bread, basis),
        "unmeasured": describe_covariance(covariance.unmeasured, basis),
        "own": {"rows": own.row, "columns": own.col, "values": own.data},
        **{name: getattr(covariance, name) for name in ("mix", "noise", "df", "clusters", "strata", "hotelling")},
    }


def restore_covariance(saved: Mapping[str, Any], basis: Basis) -> Covariance | RobustCovariance:
    """The covariance that `describe_covariance` described."""
    if "bread" not in saved:
        return _plain(saved, basis)
    bread, own = _plain(saved["bread"], basis), saved["own"]
    mix = floats(saved["mix"]).reshape(len(saved["mix"]), len(bread.root))
    places = np.array(own["rows"], dtype=np.intp), basis.positions[np.array(own["columns"], dtype=np.intp)]
    return RobustCovariance(
        bread,
        mix,
        sparse.csr_array((floats(own["values"]), places), shape=(len(mix), bread.extra.size)),
        _plain(saved["unmeasured"], basis),
        float(saved["noise"]),
        floats(saved["df"]),
        tuple(saved["clusters"]),
        saved["strata"],
        saved["hotelling"],
    )


def _plain(saved: Mapping[str, Any], basis: Basis) -> Covariance:
    extra = unpacked(basis, saved["extra"])
    return Covariance(unpacked(basis, saved["root"]) if saved["root"] else np.empty((0, *extra.shape)), extra)
