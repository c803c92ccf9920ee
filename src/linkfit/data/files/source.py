"""One file, or many with the same columns, as a source."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from copy import copy
from pathlib import Path
from typing import Any

import pandas as pd

from linkfit.data.columns import Column, Dates, Durations, Factor, Flags, Numbers, concatenate, is_blank
from linkfit.data.files.options import ReadOptions
from linkfit.data.files.paths import find_files
from linkfit.data.files.snapshot import Snapshot
from linkfit.data.files.table import Piece
from linkfit.data.source import batch_rows, fold_name
from linkfit.data.write import PathLike, checked_path
from linkfit.errors import DataError, listing

_WORK_IT_OUT = ReadOptions()
_FIRST_ROWS = 2**14
_KINDS = {Numbers: "numbers", Flags: "booleans", Dates: "dates", Durations: "durations", Factor: "text"}


class FileSource:
    """Files as they were when opened. Each column is decoded when first asked for, and then kept."""

    def __init__(self, title: str, files: Sequence[Snapshot], wanted: Collection[str]) -> None:
        self._title = title
        self._files = files
        self._columns: dict[int, Column] = {}
        self._count = 0
        self._is_whole = True
        self._kinds: dict[int, tuple[str, str | None, Path]] = {}
        headers = [(file, file.table.names) for file in files if file.table]
        if not headers:
            raise DataError(f"{title} is empty. It needs a header and some rows.")
        first, self.names = headers[0]
        self._places = [(file, _places(self.names, first.path, names, file.path)) for file, names in headers]
        self._expected = [at for at, name in enumerate(self.names) if fold_name(name) in wanted]

    @property
    def paths(self) -> list[Path]:
        """Where the files are."""
        return [file.path for file in self._files]

    @property
    def labels(self) -> pd.Index:
        """Positions from 0 over the data rows."""
        if not self._count:
            # Counting takes a pass over the files, which may as well bring the columns that will be asked for.
            self._load(self._expected)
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
        counts, pieces = zip(*self._pass(columns, None), strict=True)
        self._columns.update(zip(columns, map(concatenate, zip(*pieces, strict=True)), strict=True))
        self._count = sum(counts)

    def _pass(self, columns: Sequence[int], size: int | None) -> Iterator[Piece]:
        """Go through all the files, which must stay as they are from first to last."""
        rows = 0
        for file, places in self._places:
            for count, found in file.pieces([places[at] for at in columns], size):
                for at, column in zip(columns, found, strict=True):
                    if not is_blank(column):
                        self._require_alike(at, column, file.path)
                rows += count
                yield count, found
        for file in self._files:
            file.require_unchanged()
        if not rows and self._is_whole:
            raise DataError(f"{self._title} has a header but no rows. Check that it was saved whole.")

    def _require_alike(self, at: int, column: Column, path: Path) -> None:
        kind = _KINDS[type(column)]
        doubt = column.doubt if isinstance(column, Factor) else None
        first_kind, first_doubt, first = self._kinds.setdefault(at, (kind, doubt, path))
        if kind != first_kind:
            advice = doubt or first_doubt or "Give it one kind in every file."
            raise DataError(f"Column {self.names[at]!r} holds {kind} in {path}, but {first_kind} in {first}. {advice}")

    @property
    def rows_estimate(self) -> int:
        """Roughly how many rows there are in the files that can be read piece by piece."""
        return sum(file.table.rows_estimate for file in self._files if file.table)

    def by_file(self) -> list["FileSource"]:
        """A source for each file alone, which may have no rows."""
        # The first rows settle each column's kind, since the parts cannot compare notes.
        next(self._pass(self._expected, _FIRST_ROWS))
        parts = [copy(self) for _ in self._places]
        for part, place in zip(parts, self._places, strict=True):
            part._files = [place[0]]
            part._places = [place]
            part._is_whole = False
        return parts

    def batches(self, names: Sequence[str]) -> Iterator[list[Column]]:
        """Decode some columns in one pass, in bounded memory."""
        distinct = list(dict.fromkeys(names))
        for _, found in self._pass(list(map(self.names.index, distinct)), batch_rows(len(distinct))):
            yield [found[distinct.index(name)] for name in names]

    def verbatim(self, names: Sequence[str]) -> Iterator[list[Any]]:
        """Some columns as the files store them, in batches of Arrow arrays."""
        for file, places in self._places:
            yield from file.verbatim([places[self.names.index(name)] for name in names], batch_rows(len(names)))


def open_file(path: PathLike, options: ReadOptions = _WORK_IT_OUT, wanted: Collection[str] = ()) -> FileSource:
    """Open a file, or those of a glob or a directory as one table.

    The `wanted` names are those that the caller expects. They help to find the sheet and the header.
    """
    paths = find_files(checked_path(path))
    alone = len(paths) == 1
    wanted = set(map(fold_name, wanted))
    files = [Snapshot(each, options, wanted, alone=alone) for each in paths]
    return FileSource(paths[0].name if alone else str(path), files, wanted)


def _places(names: Sequence[str], first: Path, others: Sequence[str], other: Path) -> list[int]:
    """Where another file has each of the first file's columns."""
    lacking = Counter(names) - Counter(others)
    extra = Counter(others) - Counter(names)
    if lacking or extra:
        faults = (f"{verb} {listing(map(repr, odd))}" for verb, odd in (("lacks", lacking), ("adds", extra)) if odd)
        raise DataError(f"{other} {' and '.join(faults)}, unlike {first}. Give every file the same columns.")
    ours, theirs = (sorted(range(len(names)), key=header.__getitem__) for header in (names, others))
    return [place for _, place in sorted(zip(ours, theirs, strict=True))]
