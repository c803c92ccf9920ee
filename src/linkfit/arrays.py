"""The arrays that the package passes around."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]
Codes = NDArray[np.unsignedinteger[Any]]


def aligned(rows: int, columns: int) -> Floats:
    """An empty matrix that starts on a cache line. Vector loads that straddle two lines take a third longer."""
    room = np.empty(rows * columns + 7)
    skipped = -(np.int64(room.ctypes.data) // 8) % 8
    return room[skipped : skipped + rows * columns].reshape(rows, columns)
