"""One file of any format, which notices when it changes."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from linkfit.data.files.content import read_top
from linkfit.data.files.delimited import open_delimited
from linkfit.data.files.labelled import kind_of, open_labelled
from linkfit.data.files.missing import blanked
from linkfit.data.files.options import ReadOptions
from linkfit.data.files.parquet import open_parquet
from linkfit.data.files.paths import explained
from linkfit.data.files.rdata import open_rdata
from linkfit.data.files.table import FileTable, Piece
from linkfit.data.files.workbook import open_workbook
from linkfit.errors import DataError

_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_R = re.compile(rb"RD[AX][23]\n|X\n\0\0\0|\xfd7zXZ")


class Snapshot:
    """A file as it was when opened. An empty one has no `table`. Errors name the folder unless it is `alone`."""

    def __init__(self, path: Path, options: ReadOptions, wanted: Collection[str], *, alone: bool) -> None:
        self.path = path
        self._alone = alone
        self._missing = options.missing
        with explained(path):
            self._stamp = _stamp(path)
        with self._watched():
            self.table = _open_table(path, options, wanted)

    def pieces(self, columns: Sequence[int], size: int | None) -> Iterator[Piece]:
        """Decode some columns, whole or for at most `size` rows at a time. No piece is empty."""
        with self._watched():
            for count, found in self.table.pieces(columns, size) if self.table else ():
                self.require_unchanged()
                if count:
                    yield count, [blanked(column, self._missing) for column in found]

    def require_unchanged(self) -> None:
        """Refuse to go on with a file that is no longer the one that was opened."""
        if not self.path.is_file() or _stamp(self.path) != self._stamp:
            raise DataError(f"{self.path} has changed or gone since it was first read. Fit the model again.") from None

    @contextmanager
    def _watched(self) -> Iterator[None]:
        self.require_unchanged()
        try:
            with explained(self.path):
                yield
        except DataError as error:
            self.require_unchanged()  # A change explains any other fault.
            raise DataError(str(error) if self._alone else f"In {self.path.parent}: {error}") from None


def _open_table(path: Path, options: ReadOptions, wanted: Collection[str]) -> FileTable | None:
    """Choose the reader by the first bytes, since a file's extension often misleads."""
    top, _ = read_top(path, 100)
    suffix = path.suffix.lower()
    if top.startswith(_WORKBOOKS):
        return open_workbook(path, options, wanted)
    is_r = _R.match(top) or suffix in (".rds", ".rda", ".rdata")
    is_parquet = top.startswith(b"PAR1\x15") or suffix == ".parquet"
    kind = kind_of(top, suffix)
    if options.sheet is not None and not is_r:
        raise DataError(f"{path.name} is not a workbook, so it has no sheets. Leave out sheet=.")
    if not (is_r or is_parquet or kind):
        return open_delimited(path, options, wanted)
    if options.names is not None or options.skip:
        raise DataError(f"{path.name} stores its names apart from its rows. Leave out names= and skip=.")
    if kind:
        return open_labelled(path, kind, options)
    return open_parquet(path) if is_parquet else open_rdata(path, options, wanted)


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns
