"""Word documents, in the style of a journal: a rule above and below the table, and one under its headings."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

import docx
from docx.document import Document
from docx.enum.section import WD_ORIENT
from docx.enum.style import WD_STYLE_TYPE
from docx.enum.table import WD_CELL_VERTICAL_ALIGNMENT
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml.ns import qn
from docx.oxml.parser import OxmlElement
from docx.oxml.xmlchemy import BaseOxmlElement
from docx.shared import Pt
from docx.table import Table, _Cell, _Row

from linkfit.data.write import PathLike, atomically
from linkfit.errors import LinkfitError
from linkfit.render.sheet import Row, Sheet, one_line

_MOST_COLUMNS = 63
_TITLE, _TEXT, _NOTE = "Table Title", "Table Text", "Table Note"
# Rules are in eighths of a point, and other lengths in points.
_HEAVY, _LIGHT = 8, 4
_MARGIN, _INDENT, _PADDING = 72, 10, 3
_SIZE, _LEAST_UPRIGHT, _LEAST_SIZE = 10, 8.5, 7
_LABEL, _BOLD, _WIDEST_LABEL = 0.9, 1.1, 14
"""What a label and a heading need beside a number of their length, and the ems at which a label wraps."""


def write_word(sheet: Sheet, path: PathLike) -> None:
    """Write the table with its title and notes. Each of those three has a style, by which to change its font."""
    if len(sheet.header) > _MOST_COLUMNS:
        raise LinkfitError(
            f"A Word table has at most {_MOST_COLUMNS} columns, and this has {len(sheet.header)}. "
            "Split it, or save it as .xlsx."
        )
    document = _blank(one_line(sheet.title))
    size, widths = _fit_page(document, _needs(sheet))
    _add_styles(document, size)
    if sheet.title:
        document.add_paragraph(one_line(sheet.title), _TITLE)
    _add_table(document, sheet, widths)
    # Word needs a paragraph after a table.
    for note in sheet.notes or [""]:
        document.add_paragraph(one_line(note), _NOTE)
    with atomically(path) as draft:
        document.save(str(draft))


def _blank(title: str) -> Document:
    """A document that names no author, as a blinded review asks."""
    document = docx.Document()
    about = document.core_properties
    about.author = about.last_modified_by = about.comments = ""
    about.title = title[:255]
    about.created = about.modified = datetime.now(UTC)
    # The template is of Word 2010, which would open in compatibility mode.
    for setting in document.settings.element.xpath("//w:compatSetting[@w:name='compatibilityMode']"):
        setting.set(qn("w:val"), "15")
    return document


def _needs(sheet: Sheet) -> list[float]:
    """The width of each column in ems. Headings and long labels may wrap, but numbers may not."""
    labels = (min(_LABEL * _ems(row.label) + row.indented, _WIDEST_LABEL) for row in sheet.rows)
    body = [[max(labels, default=0.0)] + [0.0] * (len(sheet.header) - 1)]
    body += ([0.0, *map(_ems, sheet.cells(row))] for row in sheet.rows)
    headings = (_heading(text).partition("\n") for text in sheet.header)
    words = [_BOLD * max(map(_ems, [*name.split(), count])) for name, _, count in headings]
    return [max(column) for column in zip(words, *body, strict=True)]


def _ems(text: str) -> float:
    """The width in a broad font, so that no number breaks where another font stands in for the chosen one."""
    return sum(
        0.35 if letter in " .,-()il" else 0.85 if letter in "<>%=" or letter.isupper() else 0.64 for letter in text
    )


def _fit_page(document: Document, needs: Sequence[float]) -> tuple[float, list[float]]:
    """The size of the font and the width of each column. A wide table turns the page, and then shrinks its font."""
    page = document.sections[0]
    page.left_margin = page.right_margin = Pt(_MARGIN)
    short, long = page.page_width or Pt(612), page.page_height or Pt(792)

    padding = 2 * _PADDING + 1

    def largest_size(room: float) -> float:
        return (room - padding * len(needs)) / sum(needs)

    room = short.pt - 2 * _MARGIN
    if largest_size(room) < _LEAST_UPRIGHT:
        page.orientation, page.page_width, page.page_height = WD_ORIENT.LANDSCAPE, long, short
        room = long.pt - 2 * _MARGIN
    size = min(max(int(2 * largest_size(room)) / 2, _LEAST_SIZE), _SIZE)
    needed = [padding + size * ems for ems in needs]
    return size, [width * room / sum(needed) for width in needed]


def _add_styles(document: Document, size: float) -> None:
    for name, points, before, after in (_TITLE, 11, 0, 6), (_TEXT, size, 1.5, 1.5), (_NOTE, min(size, 9), 3, 0):
        style = document.styles.add_style(name, WD_STYLE_TYPE.PARAGRAPH)
        style.font.name, style.font.size = "Times New Roman", Pt(points)
        spacing = style.paragraph_format
        spacing.space_before, spacing.space_after, spacing.line_spacing = Pt(before), Pt(after), 1
        style.font.bold = spacing.keep_with_next = name == _TITLE


def _add_table(document: Document, sheet: Sheet, widths: Sequence[float]) -> None:
    table = document.add_table(0, len(widths))
    table.autofit = False
    margins = _element("tblCellMar")
    margins.extend(_element(side, w=str(Pt(_PADDING).twips), type="dxa") for side in ("left", "right"))
    table._tbl.tblPr.insert_element_before(margins, "w:tblLook")
    for column, width in zip(table.columns, widths, strict=True):
        column.width = Pt(width)
    style = document.styles[_TEXT].style_id
    if sheet.groups:
        _add_spans(table, sheet, style)
    for at, (cell, text) in enumerate(zip(_add_row(table, repeated=True).cells, sheet.header, strict=True)):
        _rule(cell, top=0 if sheet.groups else _HEAVY, bottom=_LIGHT)
        _write(cell, _heading(text), style, WD_ALIGN_PARAGRAPH.RIGHT if at else WD_ALIGN_PARAGRAPH.LEFT, bold=True)
    for at, row in enumerate(sheet.rows, 1):
        _add_line(table, row, sheet.cells(row), style, last=at == len(sheet.rows))


def _add_spans(table: Table, sheet: Sheet, style: str) -> None:
    cells = _add_row(table, repeated=True).cells
    for start, name, width in [(0, "", 1), *sheet.spans]:
        cell = cells[start].merge(cells[start + width - 1]) if width > 1 else cells[start]
        _rule(cell, top=_HEAVY)
        _write(cell, one_line(name), style, WD_ALIGN_PARAGRAPH.CENTER, bold=True)
        if name:
            # Under the paragraph and not the cell, so that neighbours' rules do not join.
            cell.paragraphs[0]._p.get_or_add_pPr().insert(1, _borders("pBdr", {"bottom": _LIGHT}))


def _add_line(table: Table, row: Row, texts: Sequence[str], style: str, *, last: bool) -> None:
    first, *others = cells = _add_row(table, repeated=False).cells
    for cell in cells:
        _rule(cell, top=_LIGHT * row.ruled, bottom=_HEAVY * last)
    _write(first, one_line(row.label), style, WD_ALIGN_PARAGRAPH.LEFT, bold=row.bold)
    label = first.paragraphs[0].paragraph_format
    label.left_indent = Pt(_INDENT) if row.indented else None
    # A variable's name stays on the page of its first level.
    label.keep_with_next = not any(texts) or None
    for cell, text in zip(others, texts, strict=True):
        _write(cell, one_line(text), style, WD_ALIGN_PARAGRAPH.RIGHT)


def _add_row(table: Table, *, repeated: bool) -> _Row:
    row: _Row = table.add_row()  # type: ignore[no-untyped-call]
    properties = row._tr.get_or_add_trPr()
    properties.append(_element("cantSplit"))
    if repeated:
        properties.append(_element("tblHeader"))
    return row


def _heading(text: str) -> str:
    """A heading whose count of rows has a line to itself."""
    return one_line(text).replace(" (N = ", "\n(N = ")


def _write(cell: _Cell, text: str, style: str, side: WD_ALIGN_PARAGRAPH, *, bold: bool = False) -> None:
    cell.vertical_alignment = WD_CELL_VERTICAL_ALIGNMENT.BOTTOM
    paragraph = cell.paragraphs[0]
    # By its identifier, as a style's name is looked up among all the styles for each cell.
    paragraph._p.style = style
    paragraph.alignment = side
    if text:
        paragraph.add_run(text).bold = bold or None


def _rule(cell: _Cell, **sizes: int) -> None:
    """Draw some sides of a cell. The format wants this before its alignment is set."""
    if any(sizes.values()):
        cell._tc.get_or_add_tcPr().append(_borders("tcBorders", sizes))


def _borders(tag: str, sizes: Mapping[str, int]) -> BaseOxmlElement:
    borders = _element(tag)
    borders.extend(_element(side, val="single", sz=str(size), color="auto") for side, size in sizes.items() if size)
    return borders


def _element(tag: str, **attributes: str) -> BaseOxmlElement:
    element: BaseOxmlElement = OxmlElement(f"w:{tag}", {qn(f"w:{name}"): value for name, value in attributes.items()})
    return element
