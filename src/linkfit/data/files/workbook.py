"""Reading a sheet of a workbook through calamine."""

import datetime as dt
import zipfile
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from linkfit.data.files.cells import assumed_marks
from linkfit.data.files.grid import Grid
from linkfit.data.files.layout import HEAD, Row, lay_out
from linkfit.data.files.options import ReadOptions
from linkfit.data.files.table import FileTable, best_table, count_wanted, table_named
from linkfit.errors import DataError

_DAY = dt.timedelta(days=1)
_ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
# The first and the last cell of a merged range, each as its row and column from 0.
_Range = tuple[tuple[int, int], tuple[int, int]]


def open_workbook(path: Path, options: ReadOptions, wanted: Collection[str]) -> FileTable:
    """Choose the sheet and find its table. A sheet can only be parsed whole, so its cells are kept."""
    name, cells, merged = _read_sheet(path, options, wanted)
    where = f"sheet {name!r} of {path.name}"
    for (top, left), (bottom, _) in merged:
        cells[top : bottom + 1, left : left + 1] = cells[top : top + 1, left : left + 1]
    start, names = lay_out(_head(cells, options), options, wanted, where)
    for (top, left), (bottom, right) in merged:
        # A heading or a note across a row of its own is no value of the columns that it covers.
        if top >= start and np.count_nonzero(cells[top : top + 1] != "") > 1:
            cells[top : bottom + 1, left : right + 1] = cells[top : top + 1, left : left + 1]
    body = cells[start:]
    texts = [pa.array([_spelled(cell, options.decimal or ".") for cell in column], pa.string()) for column in body.T]
    table = pa.table([*texts, np.arange(len(body)) + start + 1], [*map(str, range(len(texts))), "place"])
    # Stored numbers have no decimal mark, so only text can show one.
    marks = assumed_marks((cell for row in body[:HEAD] for cell in row if isinstance(cell, str)), None)
    as_text = {at for at, column in enumerate(body.T) if all(isinstance(cell, str) for cell in column)}
    grid = Grid(partial(iter, [table]), names, marks, options, "row", where, as_text)
    return FileTable(tuple(names.values()), grid.pieces, verbatim=partial(_verbatim, grid, cells))


def _verbatim(grid: Grid, cells: NDArray[np.object_], columns: Sequence[int], size: int) -> Iterator[list[Any]]:
    rows = np.array(grid.places(), dtype=np.intp) - 1
    yield [_stored(cells[rows, field]) for field in np.take(list(grid.names), columns)]


def _stored(cells: NDArray[np.object_]) -> Any:
    """Cells as an Arrow array of their own type, or as text if they are of several."""
    whole = (
        int(cell) if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53 else cell for cell in cells
    )
    values = [None if cell == "" else cell for cell in whole]
    kinds = {type(value) for value in values if value is not None}
    if len(kinds) == 1 or kinds == {int, float}:
        return pa.array(values)
    return pa.array([None if value is None else str(value) for value in values], pa.string())


def _read_sheet(
    path: Path, options: ReadOptions, wanted: Collection[str]
) -> tuple[str, NDArray[np.object_], Sequence[_Range]]:
    """The name, cells and merged ranges of the chosen sheet, or else of the one with most of the wanted names."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            file.seek(0)
            is_ods = b"opendocument" in file.read(100)
            shown = (SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible)
            names = [each.name for each in book.sheets_metadata if (each.typ, each.visible) == shown]
            names = [table_named(options.sheet, book.sheet_names, path.name)] if options.sheet else names
            sheets = {name: book.get_sheet_by_name(name, load_merged_cells=not is_ods) for name in names}
            cells = {name: np.array(each.to_python(skip_empty_area=False), object) for name, each in sheets.items()}
    except CalamineError as error:
        raise DataError(
            f"Cannot read {path.name} as a workbook ({error}). Unzip an archive, or save it as xlsx."
        ) from None
    heads = {name: _head(each, options) for name, each in cells.items()}
    merits = {name: _merit(head, wanted) for name, head in heads.items() if any(map(any, head))}
    if not merits:
        which = path.name if options.sheet is None else f"Sheet {options.sheet!r} of {path.name}"
        raise DataError(f"{which} is empty. It needs a header and some rows.")
    name = best_table(merits, "sheet", path.name)
    return name, cells[name], list(_ods_ranges(path, name)) if is_ods else sheets[name].merged_cell_ranges or []


def _merit(head: list[Row], wanted: Collection[str]) -> tuple[int, bool]:
    """How many wanted names a sheet has in two adjacent rows, and whether it is more than a list of notes."""
    found = max(count_wanted([*upper, *lower], wanted) for upper, lower in pairwise([*head, []]))
    return found, sum(sum(map(bool, row)) > 1 for row in head) > 1


def _ods_ranges(path: Path, name: str) -> Iterator[_Range]:
    """The merged ranges of an OpenDocument sheet, which calamine does not give."""
    with zipfile.ZipFile(path) as archive:
        content = archive.read("content.xml")
    sheets = ElementTree.fromstring(content).iter(f"{_ODS}table") if b"-spanned=" in content else ()
    top = 0
    for row in (row for sheet in sheets if sheet.get(f"{_ODS}name") == name for row in sheet.iter(f"{_ODS}table-row")):
        left = 0
        for cell in row:
            height, width = (int(cell.get(f"{_ODS}number-{axis}-spanned", 1)) for axis in ("rows", "columns"))
            if height * width > 1:
                yield (top, left), (top + height - 1, left + width - 1)
            left += int(cell.get(f"{_ODS}number-columns-repeated", 1))
        top += int(row.get(f"{_ODS}number-rows-repeated", 1))


def _head(cells: NDArray[np.object_], options: ReadOptions) -> list[Row]:
    rows = cells[: HEAD + (options.header_row or 0) + (options.skip or 0)]
    return [[_spelled(cell, ".") for cell in row] for row in rows]


def _spelled(cell: object, decimal: str) -> str:
    """A cell as text that has only one reading, so that stored and typed-in values can share a column."""
    if not isinstance(cell, float):
        if isinstance(cell, dt.time):
            cell = dt.datetime.combine(dt.date.min, cell) - dt.datetime.min
        return _spelled(cell / _DAY, decimal) if isinstance(cell, dt.timedelta) else str(cell).strip()
    text = repr(cell).removesuffix(".0")
    # A fourth decimal keeps 1.234 from being taken for thousands.
    return (text + "0" if text[-4:-3] == "." and "e" not in text else text).replace(".", decimal)
