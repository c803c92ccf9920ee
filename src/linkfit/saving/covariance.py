"""Save and restore a covariance, plain or robust."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse

from linkfit.fitting.covariance import Covariance
from linkfit.fitting.sandwich.covariance import RobustCovariance
from linkfit.linalg.parameters import ParameterIndex
from linkfit.saving.vectors import floats, packed_parameters, unpacked_parameters


def describe_covariance(covariance: Covariance | RobustCovariance, index: ParameterIndex) -> dict[str, Any]:
    """A covariance without the rows."""
    if isinstance(covariance, Covariance):
        return {"root": packed_parameters(index, covariance.root), "extra": packed_parameters(index, covariance.extra)}
    own = sparse.coo_array(covariance.own[:, index.positions])
    return {
        "bread": describe_covariance(covariance.bread, index),
        "unmeasured": describe_covariance(covariance.unmeasured, index),
        "own": {"rows": own.row, "columns": own.col, "values": own.data},
        **{name: getattr(covariance, name) for name in ("mix", "noise", "df", "clusters", "strata", "hotelling")},
        "even": covariance.even,
    }


def restore_covariance(saved: Mapping[str, Any], index: ParameterIndex) -> Covariance | RobustCovariance:
    """The covariance that `describe_covariance` described."""
    if "bread" not in saved:
        return _plain(saved, index)
    bread = _plain(saved["bread"], index)
    own = saved["own"]
    mix = floats(saved["mix"]).reshape(len(saved["mix"]), len(bread.root))
    places = np.array(own["rows"], dtype=np.intp), index.positions[np.array(own["columns"], dtype=np.intp)]
    return RobustCovariance(
        bread,
        mix,
        sparse.csr_array((floats(own["values"]), places), shape=(len(mix), bread.extra.size)),
        _plain(saved["unmeasured"], index),
        float(saved["noise"]),
        floats(saved["df"]),
        tuple(saved["clusters"]),
        saved["strata"],
        saved["hotelling"],
        even=saved["even"],
    )


def _plain(saved: Mapping[str, Any], index: ParameterIndex) -> Covariance:
    extra = unpacked_parameters(index, saved["extra"])
    return Covariance(
        unpacked_parameters(index, saved["root"]) if saved["root"] else np.empty((0, *extra.shape)), extra
    )
