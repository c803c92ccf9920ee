"""Keep pieces in memory up to a budget, and the rest on disk or nowhere."""

import pickle
import tempfile
import threading
import weakref
from functools import partial
from typing import IO, Any, TypeVar

import numpy as np

from linkfit.errors import DataError
from linkfit.sweeps.spread import Lazy, Part, no_rows

T = TypeVar("T")


def split(piece: object) -> tuple[bytes, list[memoryview]]:
    """A piece as a small pickle and the memory of its arrays, which is not copied."""
    buffers: list[pickle.PickleBuffer] = []
    return pickle.dumps(piece, protocol=5, buffer_callback=buffers.append), [buffer.raw() for buffer in buffers]


class Store:
    """Holds pieces until a budget of bytes is spent. Later ones are spilled, or else made again when needed.

    The spill is one file that has no name. No one else can open it, and it is gone when the last fit that uses it
    is, however the process ends.
    """

    def __init__(self, budget: float, *, spill: bool = False) -> None:
        self._budget, self._spill = budget, spill
        self._lock = threading.Lock()
        self._file: IO[bytes] | None = None
        self._end = 0

    def keep(self, piece: T, size: int, again: Lazy[T] | None = None) -> Part[T]:
        """The piece itself, or a way to get it back."""
        with self._lock:
            self._budget -= size
            if self._budget >= 0:
                return piece
        if again is not None and not self._spill:
            return again
        head, buffers = split(piece)
        with self._lock:
            start = self._write([memoryview(head), *buffers])
        return Lazy(partial(self._read, start, [len(head), *map(len, buffers)]))

    def _write(self, buffers: list[memoryview]) -> int:
        start = self._end
        try:
            if self._file is None:
                self._file = tempfile.TemporaryFile(prefix="linkfit-")  # noqa: SIM115 (it lives as long as the store)
                weakref.finalize(self, _discard, self._file)
            self._file.seek(start)
            self._file.writelines(buffers)
            self._file.flush()
        except OSError as error:
            raise DataError(
                f"Cannot write the temporary file in {tempfile.gettempdir()}: {error.strerror or error}. "
                "Free some space there, or set TMPDIR to a larger disk."
            ) from None
        self._end += sum(map(len, buffers))
        return start

    def _read(self, start: int, sizes: list[int]) -> Any:
        if self._file is None:
            no_rows()
        # Into memory of its own: mapped pages would count as resident.
        head, *buffers = (np.empty(size, dtype=np.uint8) for size in sizes)
        with self._lock:
            self._file.seek(start)
            for buffer in (head, *buffers):
                self._file.readinto(buffer)  # type: ignore[attr-defined]
        return pickle.loads(head.data, buffers=buffers)

    def __reduce__(self) -> tuple[Any, ...]:
        # The file stays with this process.
        return Store, (self._budget,)


def _discard(file: IO[bytes]) -> None:
    # After a full disk, closing would fail again on what is still buffered.
    getattr(file, "raw", file).close()
