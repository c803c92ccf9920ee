"""What the reader of each format provides, and the tidy text that they all give."""

import unicodedata
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from linkfit.arrays import Mask
from linkfit.data.columns import Column, Factor
from linkfit.data.source import fold_name
from linkfit.errors import DataError, DataWarning, listing, suggestion, warn

# A number of rows, and some columns on them.
Piece = tuple[int, list[Column]]
# An Arrow array of text, chunked or not.
Strings: TypeAlias = Any


@dataclass(frozen=True, slots=True)
class FileTable:
    """A file whose layout is known. Only one that can be read piece by piece has a `rows_estimate`.

    `pieces` decodes the columns at some places in `names`, in one pass: whole, or about so many rows at a time.
    `verbatim` gives the same rows as Arrow arrays of what is stored, for a format in which decoding loses some of it.
    """

    names: Sequence[str]
    pieces: Callable[[Sequence[int], int | None], Iterator[Piece]]
    rows_estimate: int = 0
    verbatim: Callable[[Sequence[int], int], Iterator[list[Any]]] | None = None


def matching(cells: Strings, pattern: str) -> Mask:
    """Which cells fit a pattern from end to end, in any letter case."""
    return np.asarray(pc.match_substring_regex(cells, f"(?i)^(?:{pattern})$"))


def tidied(text: str) -> str:
    """Text without the differences that cannot be seen: outer space, hard spaces and decomposed accents."""
    return unicodedata.normalize("NFC", text.strip().replace("\N{NO-BREAK SPACE}", " "))


def tidied_factor(factor: Factor, missing: Collection[str]) -> Factor:
    """A factor with tidied levels, less the empty one and the `missing` spellings."""
    labels = tuple(map(tidied, factor.levels))
    levels = [level for level in dict.fromkeys(labels) if level and level not in missing]
    return replace(factor, levels=labels).recoded(sorted(levels) if factor.is_text or factor.is_sorted else levels)


def count_wanted(names: Sequence[str], wanted: Collection[str]) -> int:
    """How many of the wanted names, which are already folded, are among some names."""
    return len(set(map(fold_name, names)).intersection(wanted)) if wanted else 0


def table_named(sheet: str | int, names: Sequence[str], file: str) -> str:
    """The sheet or frame that the user chose, by name or by position from 1."""
    if sheet in names:
        return str(sheet)
    if str(sheet).isdecimal() and 1 <= int(sheet) <= len(names):
        return names[int(sheet) - 1]
    raise DataError(f"{file} has no sheet {sheet!r}. {suggestion(sheet, names)}")


def best_table(merits: Mapping[str, Any], kind: str, file: str) -> str:
    """The first of a file's sheets or frames that have the highest merit, with a warning if others do too."""
    highest = max(merits.values())
    first, *rivals = (name for name, merit in merits.items() if merit == highest)
    if others := listing(map(repr, rivals)):
        warn(DataWarning(f"Read {kind} {first!r} of {file}, which also has {others}. To choose, pass sheet=."))
    return first


def nested(name: str, kind: object, rows: Sequence[object]) -> Factor:
    """A column with several values in a row, shown as text so that the rest of its file can still be read."""
    codes, levels = pd.factorize(np.array([None if row is None else str(row) for row in rows], object), sort=True)
    return Factor(codes, tuple(levels), True, f"Column {name!r} holds {kind}, not single values. Unnest it.")
