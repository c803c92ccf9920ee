"""One file of any format, which notices when it changes."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import cast

from linkfit.data.columns import Numbers
from linkfit.data.files.delimited import Delimited
from linkfit.data.files.dialect import EmptyFileError
from linkfit.data.files.missing import Missing
from linkfit.data.files.options import ReadOptions
from linkfit.data.files.paths import explained
from linkfit.data.files.stata import Stata
from linkfit.data.files.table import BatchedTable, Piece, Table
from linkfit.data.files.workbook import Workbook
from linkfit.errors import DataError

_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


class Snapshot:
    """A file as it was when opened. One that is not `alone` may be empty, and then has no `table`."""

    def __init__(self, path: Path, options: ReadOptions, wanted: Collection[str], *, alone: bool) -> None:
        self.path = path
        self.table: Table | None = None
        self._alone = alone
        self._missing = Missing(options.missing)
        with explained(path):
            self._stamp = _stamp(path)
        with self._watched(), suppress(*([] if alone else [EmptyFileError])):
            self.table = _open_table(path, options, wanted)

    def pieces(self, columns: Sequence[int], size: int | None) -> Iterator[Piece]:
        """Decode some columns, whole or for at most `size` rows at a time. No piece is empty."""
        with self._watched():
            table = cast("BatchedTable", self.table)
            for count, found in table.batches(columns, size) if size else [table.load(columns)]:
                self.require_unchanged()
                if count:
                    yield count, [self._missing.applied(each) if type(each) is Numbers else each for each in found]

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
            if self._alone:
                raise
            raise DataError(f"In {self.path.parent}: {error}") from None


def _open_table(path: Path, options: ReadOptions, wanted: Collection[str]) -> Table:
    """Choose the reader by the first bytes, since a file's extension often misleads."""
    with path.open("rb") as file:
        start = file.read(16)
    suffix = path.suffix.lower()
    if start.startswith(_WORKBOOKS):
        return Workbook.open(path, options, wanted)
    if options.sheet is not None:
        raise DataError(f"{path.name} is not a workbook, so it has no sheets. Leave out sheet=.")
    if start.startswith(b"PAR1\x15") or suffix == ".parquet":
        from linkfit.data.files.parquet import Parquet

        return Parquet.open(path, options)
    if start.startswith(b"<stata_dta>") or suffix == ".dta":
        return Stata.open(path, options)
    return Delimited.open(path, options, wanted)


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns
