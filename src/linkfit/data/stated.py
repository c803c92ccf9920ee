"""What a run sheet states about its factors, and the labels of its categories as they were planned."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd

from linkfit.arrays import Floats
from linkfit.data.columns import Column, Dates, Factor, Flags, Numbers, label
from linkfit.data.source import Source, match_names
from linkfit.errors import DataError, collecting

STATEMENT = "factor_coding"
"""Holds each factor's (low, high) or levels as JSON: a key of a frame's `attrs`, and in a file a column.

The column has it in every row, so any row may be removed.
"""

CONSTRAINTS = "(constraints)"
"""The entry of a statement that lists the constraints under which the runs were planned."""

# Far more than a run sheet has, and few enough to read at once.
_MOST_ROWS = 100_000
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?")

Stated = Mapping[str, Sequence[object]]


def statement(cells: Iterable[object]) -> Stated:
    """What the commonest cell of that column says."""
    for cell, _ in Counter(cell for cell in cells if isinstance(cell, str)).most_common(1):
        try:
            return {name: list(levels) for name, levels in json.loads(cell).items()}
        except (ValueError, TypeError, AttributeError, RecursionError):
            raise DataError(f"The column {STATEMENT} was changed and cannot be read. Restore or remove it.") from None
    return {}


def stated_in(source: Source) -> Stated:
    """What a source states. It is nothing unless that is a run sheet."""
    if STATEMENT not in source.names:
        return statement([getattr(source, "attrs", {}).get(STATEMENT)])
    if (getattr(source, "rows_estimate", 0) or len(source.labels)) > _MOST_ROWS:
        return {}
    return statement(_cells(*source.fetch([STATEMENT])))


def stated_levels(stated: Stated, name: str) -> Sequence[object]:
    """A factor's (low, high) or levels, if they are stated."""
    return next((stated[key] for key in match_names([name], list(stated)).values()), ())


def stated_constraints(stated: Stated) -> list[str]:
    """The constraints under which the runs were planned."""
    return list(map(str, stated.get(CONSTRAINTS, ())))


def label_key(cell: object) -> str:
    """A label without what typing and files change: case, spaces, a guarding apostrophe and a number's form."""
    key = "".join(str(cell).split()).lstrip("'").casefold()
    with suppress(ValueError):
        return repr(float(key.replace(",", "" if _THOUSANDS.fullmatch(key) else ".")))
    return key


def as_levels(cells: Iterable[object], levels: Sequence[str], coded: Floats | None = None) -> list[str | None]:
    """The level that each cell stands for, or else its own text, or None if it is empty.

    Readers take a label such as NA for a missing value, or for a date. If that left no cell of a level, such cells
    have it where the `coded` column does.
    """
    known = {label_key(level): level for level in levels}
    texts = pd.Series([None if isinstance(cell, pd.Timestamp) else cell for cell in cells], dtype=object)
    found = [
        None if cell is None else known.get(label_key(cell), label(cell)) for cell in texts.where(texts.notna(), None)
    ]
    for level, setting in zip(levels, np.linspace(-1, 1, len(levels)), strict=True):
        if coded is not None and level not in found:
            planned = np.abs(coded - setting) < 1 / len(levels)
            found = [level if each is None and here else each for each, here in zip(found, planned, strict=True)]
    return found


def made_numeric(found: Iterable[str | None], levels: Sequence[str], *, from_file: bool) -> bool:
    """Whether numbers were put in place of a category's labels. Only a file turns labels such as 1 into numbers."""
    return not from_file or set(levels).isdisjoint(found)


def with_labels(source: Source) -> Source:
    """A source whose stated categories have their planned labels, however they were read or retyped."""
    if STATEMENT not in source.names and STATEMENT not in getattr(source, "attrs", ()):
        return source
    mended: dict[str, Column] = {}
    # A reader's doubts about the labels are settled here, and a column that a fit does not use must not stop it.
    with suppress(DataError), collecting():
        for factor, stated in stated_in(source).items():
            mended |= _relabelled(source, factor, [level for level in stated if isinstance(level, str)])
    return _Mended(source, mended) if mended else source


def _relabelled(source: Source, factor: str, levels: Sequence[str]) -> dict[str, Factor]:
    """A category's column, unless it is right as it is."""
    names = list(match_names([factor, f"{factor}_coded"], source.names).values())
    if not levels or len(names) < 2:
        return {}
    natural, coded = source.fetch(names)
    cells = _cells(natural)
    found = as_levels(cells, levels, coded.floats() if isinstance(coded, Numbers) else None)
    if isinstance(natural, Numbers) and made_numeric(found, levels, from_file=STATEMENT in source.names):
        return {}
    # Plain text with digits could be refused as mistyped numbers.
    doubtful = isinstance(natural, Factor) and natural.is_text and any(map(str.isdigit, "".join(levels)))
    if found == cells and not doubtful:
        return {}
    labels = pd.Categorical(found)
    return {names[0]: Factor(labels.codes.astype(np.intp), tuple(labels.categories), is_sorted=True)}


def _cells(column: Column) -> list[object]:
    if isinstance(column, Factor):
        return list(np.array([*column.levels, None], dtype=object)[column.codes])
    values = column.values.astype(bool) if isinstance(column, Flags) else column.values
    return list(np.where(column.missing() | isinstance(column, Dates), np.array(None), values))


@dataclass(frozen=True)
class _Mended:
    """A source with other values in some columns."""

    source: Source
    columns: Mapping[str, Column]

    @property
    def names(self) -> Sequence[str]:
        return self.source.names

    @property
    def labels(self) -> pd.Index:
        return self.source.labels

    @property
    def attrs(self) -> Mapping[str, object]:
        return getattr(self.source, "attrs", {})

    def fetch(self, names: Sequence[str]) -> list[Column]:
        return [self.columns.get(name, column) for name, column in zip(names, self.source.fetch(names), strict=True)]
