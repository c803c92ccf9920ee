"""Excel workbooks."""

import pandas as pd

from linkfit.data.write import PathLike, atomically, write_worksheet
from linkfit.render.sheet import Sheet


def write_workbook(sheet: Sheet, frame: pd.DataFrame, path: PathLike) -> None:
    """Write the table as it is shown, and its unrounded numbers on a second worksheet."""
    with atomically(path) as draft, pd.ExcelWriter(draft, engine="xlsxwriter") as writer:
        book = writer.book
        page = book.add_worksheet("Table")

        def put(at: int, cells: list[str], indent: bool = False, bold: bool = False, **rules: int) -> None:
            page.write_string(at, 0, cells[0], book.add_format({"indent": int(indent), "bold": bold, **rules}))
            style = book.add_format({"align": "right", "bold": bold and "bottom" in rules, **rules})
            for column, cell in enumerate(cells[1:], 1):
                page.write_string(at, column, cell, style)

        top = 2 + bool(sheet.groups)
        if sheet.groups:
            put(1, sheet.overhead, bold=True, bottom=0)
        put(top - 1, list(sheet.header), bold=True, bottom=1)
        for at, row in enumerate(sheet.rows, top):
            put(at, [row.label, *sheet.cells(row)], row.indented, row.bold, top=int(row.ruled))
        # Before the title and notes, which would make the first column as wide as they are.
        page.autofit()
        page.write_string(0, 0, sheet.title, book.add_format({"bold": True}))
        for at, note in enumerate(sheet.notes, top + len(sheet.rows) + 1):
            page.write_string(at, 0, note)
        page.ignore_errors({"number_stored_as_text": "A1:XFD1048576"})
        write_worksheet(writer, "Numbers", frame)
