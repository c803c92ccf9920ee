"""The loops over factor codes. Importing Numba is slow, so only a matrix that holds codes loads this module.

Each row has one entry in each slot: `codes[slot, row]` is its column, and `values[slot, row]` its value, or 1 if
`values` is empty. Columns ascend with the slot, and all lie before the dense ones.
"""

import pickle
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numpy.typing import NDArray

from linkfit.arrays import Floats

Codes = NDArray[np.uint32]
_F = TypeVar("_F", bound=Callable[..., Any])
_CACHE_FAULTS = (OSError, EOFError, pickle.UnpicklingError)


class _OptionalCache(FunctionCache):  # type: ignore[misc]
    """The cache only saves time, so a full disk or a damaged file must not end a fit, as it would with Numba's own."""

    def load_overload(self, signature: object, context: object) -> object:
        with suppress(*_CACHE_FAULTS):
            return super().load_overload(signature, context)
        return None

    def save_overload(self, signature: object, compiled: object) -> None:
        with suppress(*_CACHE_FAULTS):
            super().save_overload(signature, compiled)


def _compiled(function: _F) -> _F:
    compiled = numba.njit(nogil=True, error_model="numpy")(function)
    # Where no folder is writable, each process compiles for itself.
    with suppress(RuntimeError, OSError):
        compiled._cache = _OptionalCache(function)
    return compiled  # type: ignore[no-any-return]


@_compiled
def gather(codes: Codes, values: Floats, coef: Floats, out: Floats) -> None:
    """Add X coef to `out`."""
    for slot in range(codes.shape[0]):
        column = codes[slot]
        if values.shape[0]:
            for row in range(column.size):
                out[row] += coef[column[row]] * values[slot, row]
        else:
            for row in range(column.size):
                out[row] += coef[column[row]]


@_compiled
def scatter(codes: Codes, values: Floats, score: Floats, out: Floats) -> None:
    """Add X' score to `out`."""
    scaled = values.shape[0] > 0
    # Slots innermost, so that successive additions go to different cells and need not wait for each other.
    for row in range(codes.shape[1]):
        amount = score[row]
        for slot in range(codes.shape[0]):
            out[codes[slot, row]] += amount * values[slot, row] if scaled else amount


@_compiled
def cross(codes: Codes, values: Floats, dense: Floats, weight: Floats, squares: Floats, table: Floats) -> None:
    """Add the coded rows of X'WX: its diagonal to `squares`, and what lies right of that to `table`."""
    slots = codes.shape[0]
    scaled = values.shape[0] > 0
    skipped = np.uint64(table.shape[0] - table.shape[1])
    first_dense = np.uint64(table.shape[1] - dense.shape[0])
    for row in range(codes.shape[1]):
        for slot in range(slots):
            at = codes[slot, row]
            value = values[slot, row] if scaled else 1.0
            amount = weight[row] * value
            squares[at] += amount * value
            for later in range(slot + 1, slots):
                table[at, codes[later, row] - skipped] += amount * values[later, row] if scaled else amount
            for column in range(dense.shape[0]):
                table[at, first_dense + np.uint64(column)] += amount * dense[column, row]


@_compiled
def quadratic(codes: Codes, values: Floats, dense: Floats, squares: Floats, table: Floats, out: Floats) -> None:
    """Add to `out` the terms of each row's x'Vx that involve a coded column, with V stored as in `cross`."""
    slots = codes.shape[0]
    scaled = values.shape[0] > 0
    skipped = np.uint64(table.shape[0] - table.shape[1])
    first_dense = np.uint64(table.shape[1] - dense.shape[0])
    for row in range(codes.shape[1]):
        for slot in range(slots):
            at = codes[slot, row]
            value = values[slot, row] if scaled else 1.0
            total = 0.0
            for later in range(slot + 1, slots):
                total += table[at, codes[later, row] - skipped] * (values[later, row] if scaled else 1.0)
            for column in range(dense.shape[0]):
                total += table[at, first_dense + np.uint64(column)] * dense[column, row]
            out[row] += value * (2 * total + squares[at] * value)
