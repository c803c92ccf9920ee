"""Markdown, with the pipe tables that GitHub, Jupyter and Pandoc read."""

import re

from linkfit.render.sheet import Row, Sheet, one_line

_SPECIAL = re.compile(r"[\\`*_\[\]|&~^#@$>]|<(?!\d)")
_LIST_MARK = re.compile(r"^(\d*)([-+=.)])")


def escape(text: str) -> str:
    """Text that is never read as markup."""
    # MathJax runs after the backslashes are gone, but does not pair dollar signs across tags.
    return _SPECIAL.sub(r"\\\g<0>", one_line(text)).replace(r"\$", r"<span>\$</span>")


def to_markdown(sheet: Sheet) -> str:
    """The sheet as a pipe table. That has one row of headings, so each group's name joins its first."""
    header = list(sheet.header)
    if sheet.groups:
        header = [f"{group}: {text}" if group else text for group, text in zip(sheet.overhead, header, strict=True)]
    rows = [
        [*map(escape, header)],
        [":--", *["--:"] * (len(header) - 1)],
        *([_label(row), *map(escape, sheet.cells(row))] for row in sheet.rows),
    ]
    table = "\n".join(f"| {' | '.join(cells)} |" for cells in rows)
    notes = (_LIST_MARK.sub(r"\1\\\2", escape(note).strip()) for note in sheet.notes)
    return "\n\n".join(part for part in (_bold(sheet.title), table, *notes) if part) + "\n"


def _bold(text: str) -> str:
    return f"**{inner}**" if (inner := escape(text).strip()) else ""


def _label(row: Row) -> str:
    return "&emsp;" * row.indented + (_bold(row.label) if row.bold else escape(row.label))
