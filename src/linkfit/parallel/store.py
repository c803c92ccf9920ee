"""Keep pieces in memory up to a budget, and the rest on disk or nowhere."""

import os
import pickle
import tempfile
import threading
import weakref
from functools import partial
from itertools import cycle
from typing import IO, Any, TypeVar

import numpy as np

from linkfit.errors import DataError
from linkfit.parallel.spread import Lazy, Part, no_rows

T = TypeVar("T")
# Several, so that threads seldom wait for the same one.
_SPILL_FILES = 7


def split(piece: object) -> tuple[bytes, list[memoryview]]:
    """A piece as a small pickle and the memory of its arrays, which is not copied."""
    buffers: list[pickle.PickleBuffer] = []
    return pickle.dumps(piece, protocol=5, buffer_callback=buffers.append), [buffer.raw() for buffer in buffers]


class Store:
    """Holds pieces until a budget of bytes is spent. Later ones are made again when needed, or else spilled."""

    def __init__(self, budget: float, *, spill: bool = False) -> None:
        self._budget = budget
        self._lock = threading.Lock()
        self._files = cycle([_Spill() for _ in range(_SPILL_FILES if spill else 0)])

    def keep(self, piece: T, size: int, again: Lazy[T] | None = None) -> Part[T]:
        """The piece itself, or a way to get it back: `again` if that is given."""
        with self._lock:
            self._budget -= size
            if self._budget >= 0:
                return piece
            file = next(self._files, None)
        return again or (file.write(piece) if file else piece)

    def __reduce__(self) -> tuple[Any, ...]:
        # The files stay with this process.
        return Store, (self._budget,)


class _Spill:
    """A file with no name. No one else can open it, and it goes with its last piece, however the process ends.

    The call that makes a store fills it, so one process writes the file. Its forked children may read it.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._file: IO[bytes] | None = None

    def write(self, piece: T) -> Lazy[T]:
        head, buffers = split(piece)
        try:
            with self._lock:
                if self._file is None:
                    self._file = tempfile.TemporaryFile(prefix="linkfit-")  # noqa: SIM115 (closed by the finalizer)
                    weakref.finalize(self, _discard, self._file)
                start = self._file.seek(0, os.SEEK_END)
                self._file.writelines([memoryview(head), *buffers])
                self._file.flush()
        except OSError as error:
            raise DataError(
                f"Cannot write the temporary file in {tempfile.gettempdir()}: {error.strerror or error}. "
                "Free some space there, or set TMPDIR to a larger disk."
            ) from None
        return Lazy(partial(self._read, start, [len(head), *map(len, buffers)]))

    def _read(self, start: int, sizes: list[int]) -> Any:
        if self._file is None:
            no_rows()
        # Into memory of its own: mapped pages would count as resident.
        head, *buffers = (np.empty(size, dtype=np.uint8) for size in sizes)
        for buffer in (head, *buffers):
            rest = buffer.data
            while rest:
                count = self._read_at(self._file, start, rest)
                if not count:
                    raise DataError("The temporary file that held this fit's rows was cut short. Fit the model again.")
                start += count
                rest = rest[count:]
        return pickle.loads(head.data, buffers=buffers)

    def _read_at(self, file: IO[bytes], start: int, buffer: memoryview) -> int:
        # Forked processes share the file's position, and may inherit the lock held, so this uses neither.
        if hasattr(os, "preadv"):
            return os.preadv(file.fileno(), [buffer], start)
        with self._lock:  # Windows, which does not fork.
            file.seek(start)
            return int(file.readinto(buffer))  # type: ignore[attr-defined]

    def __reduce__(self) -> tuple[Any, ...]:
        return _Spill, ()


def _discard(file: IO[bytes]) -> None:
    # After a full disk, closing would fail again on what is still buffered.
    getattr(file, "raw", file).close()
