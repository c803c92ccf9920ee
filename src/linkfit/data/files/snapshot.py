"""One file of any format, which notices when it changes."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from linkfit.data.arrow import to_arrow
from linkfit.data.files.content import read_top
from linkfit.data.files.delimited import open_delimited
from linkfit.data.files.labelled import PACKAGES, open_labelled
from linkfit.data.files.missing import blanked
from linkfit.data.files.options import ReadOptions
from linkfit.data.files.parquet import open_parquet
from linkfit.data.files.rdata import open_rdata
from linkfit.data.files.table import FileTable, Piece
from linkfit.data.files.workbook import open_workbook
from linkfit.errors import DataError

# How each format starts. These decide, since a file's extension often misleads.
_STARTS = {
    "workbook": rb"PK\x03\x04|\xd0\xcf\x11\xe0",
    "parquet": rb"PAR1\x15",
    "rds": rb"RD[AX][23]\n|[AX]\n(?:\0\0\0|[23]\n\d{6}\n)|\xfd7zXZ",
    "dta": rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01\0",
    "sav": rb"\$FL[23]@",
    "por": rb"(?s).{40}ASCII SPSS PORT FILE",
    "sas7bdat": rb"\0{12}\xc2\xea\x81\x60",
    "xport": rb"HEADER RECORD\*{7}LIB",
}


class Snapshot:
    """A file as it was when opened. An empty one has no `table`. Errors name the folder unless it is `alone`."""

    def __init__(self, path: Path, options: ReadOptions, wanted: Collection[str], *, alone: bool) -> None:
        self.path = path
        self._where = "" if alone else f"In {path.parent}: "
        self._missing = options.missing
        self._stamp = _stamp(path)
        with self._watched():
            self.table = _open_table(path, options, wanted)

    def pieces(self, columns: Sequence[int], size: int | None) -> Iterator[Piece]:
        """Decode some columns, whole or for at most `size` rows at a time. No piece is empty."""
        self.require_unchanged()
        with self._watched():
            for count, found in self.table.pieces(columns, size) if self.table else ():
                self.require_unchanged()
                if count:
                    yield count, [blanked(column, self._missing) for column in found]

    def verbatim(self, columns: Sequence[int], size: int) -> Iterator[list[Any]]:
        """The rows of `pieces` as Arrow arrays, with no spelling taken for a number or for a missing value."""
        with self._watched():
            if self.table and self.table.verbatim:
                yield from self.table.verbatim(columns, size)
            elif self.table:
                yield from (list(map(to_arrow, found)) for _, found in self.table.pieces(columns, size))
        self.require_unchanged()

    def require_unchanged(self) -> None:
        """Refuse to go on with a file that is no longer the one that was opened."""
        if _stamp(self.path) != self._stamp:
            raise DataError(f"{self.path} has changed or gone since it was first read. Fit the model again.") from None

    @contextmanager
    def _watched(self) -> Iterator[None]:
        try:
            yield
        except (DataError, OSError) as error:
            self.require_unchanged()  # A change explains any other fault.
            fault = f"Cannot read {self.path.name}: {error.strerror or error}." if isinstance(error, OSError) else error
            raise DataError(f"{self._where}{fault}") from None


def _open_table(path: Path, options: ReadOptions, wanted: Collection[str]) -> FileTable | None:
    top, _ = read_top(path, 100)
    kind = next((kind for kind, start in _STARTS.items() if re.match(start, top)), path.suffix[1:].lower())
    if options.sheet is not None and kind not in ("workbook", "rds"):
        raise DataError(f"{path.name} is not a workbook, so it has no sheets. Leave out sheet=.")
    if kind not in ("parquet", "rds", *PACKAGES):
        return (open_workbook if kind == "workbook" else open_delimited)(path, options, wanted)
    if options.names is not None or options.skip:
        raise DataError(f"{path.name} stores its names apart from its rows. Leave out names= and skip=.")
    if kind in PACKAGES:
        return open_labelled(path, kind, options)
    return open_parquet(path) if kind == "parquet" else open_rdata(path, options, wanted)


def _stamp(path: Path) -> tuple[int, int] | None:
    return ((status := path.stat()).st_size, status.st_mtime_ns) if path.is_file() else None
