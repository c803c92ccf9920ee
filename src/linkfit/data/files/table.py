"""What the reader of each format provides, and the columns that they all make."""

import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Protocol

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from linkfit.arrays import Ints
from linkfit.data.columns import Column, Factor

# Doubles hold every whole number below this.
EXACT = 2**53
# A number of rows, and some columns on them.
Piece = tuple[int, list[Column]]


class Table(Protocol):
    """A file whose layout is known."""

    @property
    def names(self) -> Sequence[str]:
        """The column names, in order."""

    def load(self, columns: Sequence[int]) -> Piece:
        """Count the rows and decode some columns, given by their places in `names`, in one pass."""


class BatchedTable(Table, Protocol):
    """A file that can also be read piece by piece."""

    @property
    def rows_estimate(self) -> int:
        """Roughly how many rows there are."""

    def batches(self, columns: Sequence[int], size: int) -> Iterator[Piece]:
        """Count and decode about `size` rows at a time, in bounded memory."""


def distinct(cells: NDArray[np.object_]) -> tuple[Ints, list[str]]:
    """A code for each string, and the spellings that the codes point to."""
    codes, spellings = pd.factorize(cells)
    return codes, list(spellings)


def tidied(text: str) -> str:
    """Text without the differences that cannot be seen: outer space, hard spaces and decomposed accents."""
    return unicodedata.normalize("NFC", text.strip().replace("\N{NO-BREAK SPACE}", " "))


def text_column(codes: Ints, spellings: Sequence[str], missing: Sequence[str] = ()) -> Factor:
    """Make a factor of text, in which empty cells and the `missing` spellings have no value."""
    return tidied_factor(Factor(codes, tuple(spellings), is_text=True), missing)


def tidied_factor(factor: Factor, missing: Sequence[str]) -> Factor:
    """A factor with tidied levels, less the empty one and the `missing` spellings."""
    labels = tuple(map(tidied, factor.levels))
    absent = {"", *missing}
    levels = [level for level in dict.fromkeys(labels) if level not in absent]
    return replace(factor, levels=labels).recoded(sorted(levels) if factor.is_text or factor.is_sorted else levels)
