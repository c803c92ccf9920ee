"""HTML fragments that take their colours from the page, so that they suit any theme.

Styles are inline, as notebook viewers and word processors drop style sheets.
"""

import html
from collections.abc import Iterable

from linkfit.render.sheet import Row, Sheet

_HEAVY, _LIGHT = "2px solid currentColor", "1px solid #8888"


def escape(text: str) -> str:
    """Text that is never read as markup."""
    return html.escape(text, quote=False)


def fragment(parts: Iterable[str]) -> str:
    """Some elements in a box that scrolls if it must. Its classes keep MathJax from reading dollar signs."""
    inner = "\n".join(part for part in parts if part)
    return f'<div class="linkfit tex2jax_ignore mathjax_ignore" style="overflow-x:auto">\n{inner}\n</div>'


def paragraph(text: str, style: str = "") -> str:
    """A paragraph of plain text."""
    return f'<p style="margin:.4em 0;max-width:50em;text-align:left;{style}">{escape(text)}</p>' if text else ""


def heading(text: str) -> str:
    """A bold line, which stays out of a notebook's table of contents."""
    return paragraph(text, "font-weight:600;margin-top:.8em")


def table(sheet: Sheet) -> str:
    """The sheet, with its title and notes."""
    groups = "".join(
        f'<th scope="colgroup" colspan="{width}" style="{_align("center")};border-bottom:{_LIGHT}">{escape(name)}</th>'
        if name
        else f'<td colspan="{width}"></td>'
        for name, width in sheet.groups
    )
    header = "".join(
        f'<th scope="col" style="{_align("right" if at else "left")};white-space:nowrap">{escape(text)}</th>'
        for at, text in enumerate(sheet.header)
    )
    parts = [
        heading(sheet.title),
        f'<table style="border-collapse:collapse;margin:.4em 0;color:inherit;font-variant-numeric:tabular-nums;'
        f'border-top:{_HEAVY};border-bottom:{_HEAVY}">',
        f'<thead style="border-bottom:{_LIGHT}">{groups and f"<tr><td></td>{groups}</tr>"}<tr>{header}</tr></thead>',
        '<tbody style="white-space:nowrap">',
        *(_row(sheet, row) for row in sheet.rows),
        "</tbody></table>",
        *(paragraph(note, "font-size:.85em;margin:.2em 0") for note in sheet.notes),
    ]
    return "\n".join(part for part in parts if part)


def to_html(sheet: Sheet) -> str:
    """The sheet as a fragment of a page."""
    return fragment([table(sheet)])


def page(title: str, body: str) -> str:
    """A whole document around a fragment."""
    return (
        '<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width">\n<meta name="color-scheme" content="light dark">\n'
        f'<title>{escape(title)}</title>\n</head>\n<body style="font-family:system-ui,sans-serif">\n{body}\n'
        "</body>\n</html>\n"
    )


def _align(side: str) -> str:
    return f"padding:.2em .7em;text-align:{side}"


def _row(sheet: Sheet, row: Row) -> str:
    style = f"{_align('left')};font-weight:{600 if row.bold else 400}{';padding-left:2em' * row.indented}"
    cells = "".join(f'<td style="{_align("right")}">{escape(cell)}</td>' for cell in sheet.cells(row))
    rule = f' style="border-top:{_LIGHT}"' * row.ruled
    return f'<tr{rule}><th scope="row" style="{style}">{escape(row.label)}</th>{cells}</tr>'
