"""Saved vectors run over the model's columns followed by any derived ones, whatever their order in storage."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from linkfit.arrays import Floats, Ints
from linkfit.linalg.basis import Basis
from linkfit.linalg.parameters import ParameterIndex


def floats(values: object) -> Floats:
    """Saved numbers as an array."""
    return np.array(values, dtype=np.float64)


def statistics(saved: Mapping[str, Any]) -> dict[str, float]:
    """Saved numbers by name. Those that are not finite were saved as text, and whole ones stay whole."""
    return {name: float(x) if isinstance(x, str) else x for name, x in saved.items()}


def _order(basis: Basis, width: int) -> Ints:
    return np.append(basis.positions, np.arange(basis.stored, width))


def packed(basis: Basis, vectors: Floats | None) -> Floats | None:
    """Vectors over the working columns, in the saved order."""
    return None if vectors is None else vectors[..., _order(basis, vectors.shape[-1])]


def unpacked(basis: Basis, saved: object) -> Floats:
    """Saved vectors over the working columns."""
    values = floats(saved)
    width = basis.stored + values.shape[-1] - len(basis.positions)
    vectors = np.zeros((*values.shape[:-1], width))
    vectors[..., _order(basis, width)] = values
    return vectors


def packed_parameters(index: ParameterIndex, vectors: Floats) -> Floats:
    """Working vectors of all the parameters, in the saved order."""
    linear, free = index.split(vectors)
    return index.joined(linear[..., _order(index.basis, index.basis.width)], free)


def unpacked_parameters(index: ParameterIndex, saved: object) -> Floats:
    """Saved vectors of all the parameters."""
    linear, free = index.split(floats(saved))
    return index.joined(unpacked(index.basis, linear), free)
