"""Reading a sheet of a workbook through calamine."""

import datetime as dt
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from linkfit.arrays import Ints
from linkfit.data.columns import Column
from linkfit.data.files.cells import Conventions, Reading
from linkfit.data.files.layout import (
    HEAD,
    SUMMARY,
    Layout,
    Row,
    chosen_header,
    count_wanted,
    data_rows,
    find_header,
    lay_out,
    require_names,
)
from linkfit.data.files.missing import Missing
from linkfit.data.files.numbers import Marks
from linkfit.data.files.options import ReadOptions
from linkfit.data.files.table import distinct
from linkfit.errors import DataError, DataWarning, listing, suggestion, warn

if TYPE_CHECKING:
    from python_calamine import CalamineWorkbook

_DAY = dt.timedelta(days=1)


@dataclass(frozen=True, slots=True)
class Workbook:
    """The cells under a sheet's header. A sheet can only be parsed whole, so they are kept."""

    where: str
    layout: Layout
    cells: NDArray[np.object_]
    rows: Ints
    conventions: Conventions
    decimal: str

    @classmethod
    def open(cls, path: Path, options: ReadOptions, wanted: Collection[str]) -> "Workbook":
        """Choose the sheet and find its table."""
        sheet, cells = _read_sheet(path, options, wanted)
        where = f"sheet {sheet!r} of {path.name}"
        head = _head(cells, options)
        if options.header_row:
            header = chosen_header(head, options.header_row, where)
        else:
            header = find_header(head, wanted)
            require_names(head[header], f"row {header + 1} of {where}")
        body = cells[header + 1 :]
        firsts = (next(filter(None, map(str.strip, map(str, row))), "") for row in body)
        odd = {at: first for at, first in enumerate(firsts) if not first or re.fullmatch(SUMMARY, first)}
        rows = data_rows(len(body), odd, lambda at: f"row {header + at + 2} of {where}") + header + 1
        # Stored numbers have no decimal mark, so only text can show one.
        typed = (cell for row in body[:HEAD] for cell in row if isinstance(cell, str))
        marks = Marks.of(typed, options.decimal, None)
        conventions = Conventions(marks, Missing(options.missing), options.date_order)
        return cls(where, lay_out(head, header), cells, rows, conventions, options.decimal or ".")

    @property
    def names(self) -> Sequence[str]:
        """The column names, in order."""
        return self.layout.names

    def load(self, columns: Sequence[int]) -> tuple[int, list[Column]]:
        """Count the rows and decode some columns."""
        return len(self.rows), [self._column(at) for at in columns]

    def _column(self, at: int) -> Column:
        cells = self.cells[self.rows, self.layout.fields[at]]
        text = np.array([_spelled(cell, self.decimal) for cell in cells], dtype=object)
        return Reading(self.names[at], self.conventions).decode(*distinct(text), self._place)

    def _place(self, row: int) -> str:
        return f"row {self.rows[row] + 1} of {self.where}"


def _read_sheet(path: Path, options: ReadOptions, wanted: Collection[str]) -> tuple[str, NDArray[np.object_]]:
    """The chosen sheet, or else the first of those that hold most of the wanted names."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            sheets = dict(_filled_sheets(book, _sheet_names(book, options.sheet, path)))
    except CalamineError as error:
        raise DataError(f"Cannot read {path.name} as a workbook ({error}). Save it as xlsx or CSV.") from None
    if not sheets:
        which = path.name if options.sheet is None else f"Sheet {options.sheet!r} of {path.name}"
        raise DataError(f"{which} is empty. It needs a header and some rows.")
    merits = {name: _merit(_head(cells, options), wanted) for name, cells in sheets.items()}
    first, *rivals = (name for name in sheets if merits[name] == max(merits.values()))
    if rivals:
        others = listing(map(repr, rivals))
        warn(
            DataWarning(
                f"Read sheet {first!r} of {path.name}, which also has {others}. To choose, pass sheet= to lk.read."
            )
        )
    return first, sheets[first]


def _merit(head: list[Row], wanted: Collection[str]) -> tuple[int, bool]:
    """How many wanted names a sheet has in one row, and whether it is more than a list of notes."""
    return max(count_wanted(row, wanted) for row in head), sum(sum(map(bool, row)) > 1 for row in head) > 1


def _sheet_names(book: "CalamineWorkbook", sheet: str | int | None, path: Path) -> list[str]:
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    names = book.sheet_names
    if sheet is None:
        shown = (SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible)
        return [each.name for each in book.sheets_metadata if (each.typ, each.visible) == shown]
    if sheet in names:
        return [str(sheet)]
    if str(sheet).isdecimal() and 1 <= int(sheet) <= len(names):
        return [names[int(sheet) - 1]]
    raise DataError(f"{path.name} has no sheet {sheet!r}. {suggestion(sheet, names)}")


def _filled_sheets(book: "CalamineWorkbook", names: list[str]) -> Iterator[tuple[str, NDArray[np.object_]]]:
    for name in names:
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
        cells = np.array(sheet.to_python(skip_empty_area=False), dtype=object)
        if any(str(cell).strip() for cell in cells[:HEAD].flat):
            yield name, cells


def _head(cells: NDArray[np.object_], options: ReadOptions) -> list[Row]:
    return [[_spelled(cell, ".") for cell in row] for row in cells[: HEAD + (options.header_row or 0)]]


def _spelled(cell: object, decimal: str) -> str:
    """A cell as text that has only one reading, so that stored and typed-in values can share a column."""
    if isinstance(cell, dt.time):
        cell = dt.datetime.combine(dt.date.min, cell) - dt.datetime.min
    if isinstance(cell, dt.timedelta):
        cell = cell / _DAY
    if not isinstance(cell, float):
        return str(cell).strip()
    text = repr(cell).removesuffix(".0")
    # A fourth decimal keeps 1.234 from being taken for thousands.
    return (text + "0" if text[-4:-3] == "." and "e" not in text else text).replace(".", decimal)
