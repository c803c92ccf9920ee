"""A table as cells of plain text: the one record that every format is rendered from."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

import pandas as pd

from linkfit.render import numbers

WIDTH = 88
_AMOUNTS = ("sum_sq", "mean_sq", "deviance", "statistic")


class Row(NamedTuple):
    """A label and its cells. The label may be indented or bold, and the row may have a rule above it."""

    label: str
    cells: Sequence[str] = ()
    indented: bool = False
    bold: bool = False
    ruled: bool = False


class Spanner(NamedTuple):
    """A heading over the headings of so many columns. One without a name leaves them bare."""

    name: str
    width: int


@dataclass(frozen=True)
class Sheet:
    """A table whose numbers are already spelled. None of its text is markup.

    Attributes
    ----------
    header, rows
        The headings, with that of the labels first, and the rows. A row may lack its last cells.
    title, notes
        What stands above and below.
    groups
        Headings over the headings, which together cover the columns after the labels.
    """

    header: Sequence[str]
    rows: Sequence[Row]
    title: str = ""
    notes: Sequence[str] = ()
    groups: Sequence[Spanner] = ()

    @property
    def spans(self) -> list[tuple[int, str, int]]:
        """Each group's first column, name and width."""
        starts = accumulate((width for _, width in self.groups), initial=1)
        return [(start, *group) for start, group in zip(starts, self.groups, strict=False)]

    @property
    def overhead(self) -> list[str]:
        """A cell for each column, with each group's name in its first."""
        return ["", *(cell for name, width in self.groups for cell in [name, *[""] * (width - 1)])]

    def cells(self, row: Row) -> list[str]:
        """A cell for each column after the labels."""
        return [*row.cells, *[""] * (len(self.header) - 1 - len(row.cells))]


def one_line(text: str) -> str:
    """Text without the line breaks and control characters that would break a table."""
    return text if text.isprintable() else "".join(letter if letter.isprintable() else " " for letter in text)


def to_text(sheet: Sheet) -> str:
    """The sheet in aligned columns, between rules."""
    heads = [sheet.overhead, sheet.header] if sheet.groups else [sheet.header]
    body = [["  " * row.indented + row.label, *sheet.cells(row)] for row in sheet.rows]
    lines = numbers.grid([[*map(one_line, column)] for column in zip(*heads, *body, strict=True)])
    rule = "-" * max(map(len, lines))
    parts = [*textwrap.wrap(one_line(sheet.title), max(WIDTH, len(rule))), rule, *lines[: len(heads)], rule]
    for row, line in zip(sheet.rows, lines[len(heads) :], strict=True):
        parts += [rule, line] if row.ruled else [line]
    notes = (textwrap.fill(one_line(note), max(WIDTH, len(rule)), subsequent_indent="  ") for note in sheet.notes)
    return "\n".join([*parts, rule, *notes])


def bare_lines(sheet: Sheet, left: Sequence[int] = (0,)) -> list[str]:
    """The headings and rows alone, as R prints a table."""
    body = (["  " * row.indented + one_line(row.label), *map(one_line, sheet.cells(row))] for row in sheet.rows)
    return numbers.grid([[*column] for column in zip(map(one_line, sheet.header), *body, strict=True)], left)


def frame_sheet(frame: pd.DataFrame) -> Sheet:
    """A frame of numbers, blank where one is lacking."""

    def spelled(name: object, values: "pd.Series[float]") -> list[str]:
        if name == "p_value":
            texts = [*map(numbers.p_value, values)]
        elif name in ("df", "resid_df"):
            texts = [f"{value:.1f}".removesuffix(".0") for value in values]
        else:
            texts = numbers.amounts(values) if name in _AMOUNTS else numbers.column(values)
        return ["" if pd.isna(value) else text for value, text in zip(values, texts, strict=True)]

    columns = (spelled(name, values) for name, values in frame.items())
    rows = [Row(str(label), cells) for label, *cells in zip(frame.index, *columns, strict=True)]
    return Sheet(["", *map(str, frame.columns)], rows)
