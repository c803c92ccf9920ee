"""A file as a source of columns, which notices when the file changes."""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from linkfit.data.columns import Column, Numbers
from linkfit.data.files.delimited import Delimited
from linkfit.data.files.missing import Missing
from linkfit.data.files.options import ReadOptions
from linkfit.data.files.parquet import Parquet
from linkfit.data.files.stata import Stata
from linkfit.data.files.table import Table
from linkfit.data.files.workbook import Workbook
from linkfit.data.source import fold_name
from linkfit.errors import DataError, suggestion

_URL = re.compile(r"[a-z][a-z0-9+.-]+://", re.IGNORECASE)
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_WORK_IT_OUT = ReadOptions()


class FileSource:
    """A file as it was when opened. Each column is decoded when first asked for, and then kept."""

    def __init__(self, path: Path, options: ReadOptions, wanted: Collection[str]) -> None:
        self.path = path
        with _explained(path):
            self._stamp = _stamp(path)
            self.table = _open_table(path, options, wanted)
        self._missing = Missing(options.missing)
        self._wanted = set(map(fold_name, wanted))
        self._columns: dict[int, Column] = {}
        self._count = 0

    @property
    def names(self) -> Sequence[str]:
        """The column names, in order. A name may occur twice."""
        return self.table.names

    @property
    def labels(self) -> pd.Index:
        """Positions from 0 over the data rows."""
        if not self._count:
            # Counting takes a pass over the file, which may as well bring the columns that will be asked for.
            self._load([at for at, name in enumerate(self.names) if fold_name(name) in self._wanted])
        return pd.RangeIndex(self._count)

    def fetch(self, names: Sequence[str]) -> list[Column]:
        """Decode some columns, named exactly as in `names`."""
        return self.fetch_at(list(map(self.names.index, names)))

    def fetch_at(self, columns: Sequence[int]) -> list[Column]:
        """Decode the columns at some places in `names`."""
        if new := sorted(set(columns) - self._columns.keys()):
            self._load(new)
        return [self._columns[at] for at in columns]

    def _load(self, columns: Sequence[int]) -> None:
        self._require_unchanged()
        with _explained(self.path):
            count, found = self.table.load(columns)
        self._require_unchanged()
        if not count:
            raise DataError(f"{self.path.name} has a header but no rows. Check that it was saved whole.")
        for at, column in zip(columns, found, strict=True):
            self._columns[at] = self._missing.applied(column) if type(column) is Numbers else column
        self._count = count

    def _require_unchanged(self) -> None:
        if not self.path.is_file() or _stamp(self.path) != self._stamp:
            raise DataError(f"{self.path} has changed or gone since it was first read. Fit the model again.")


def open_file(
    path: str | os.PathLike[str], options: ReadOptions = _WORK_IT_OUT, wanted: Collection[str] = ()
) -> FileSource:
    """Open a file as a source of columns.

    Parameters
    ----------
    path
        A file of delimited text (plain or gzipped), a workbook, or a Parquet or Stata file.
    options
        What the file cannot tell by itself.
    wanted
        Names that the caller expects, which help to find the sheet, the separator and the header.

    Raises
    ------
    DataError
        If there is no such file, or it holds no table.
    """
    given = os.fspath(path)
    if _URL.match(given):
        raise DataError(f"{given} is a URL, and linkfit reads only local files. Download it first.")
    file = Path(os.path.expanduser(given)).absolute()  # noqa: PTH111 (Path.expanduser fails on "~$book.xlsx")
    with _explained(file):
        if file.is_dir():
            raise DataError(f"{file} is a directory. Give the path of a file in it.")
        if not file.exists():
            beside = sorted(each.name for each in file.parent.glob(f"*{file.suffix}"))
            raise DataError(f"There is no file {file}. {suggestion(file.name, beside) if beside else ''}".strip())
        if not file.is_file():
            raise DataError(f"{file} is a pipe or a device, which can be read only once. Save it to a file.")
    return FileSource(file, options, wanted)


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
        return Parquet.open(path, options)
    if start.startswith(b"<stata_dta>") or suffix == ".dta":
        return Stata.open(path, options)
    return Delimited.open(path, options, wanted)


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror or error}.") from None
