"""What the reader of each format provides, and the columns that they all make."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from linkfit.arrays import Ints
from linkfit.data.columns import Column, Factor, Numbers, labelled_factor

# Doubles hold every whole number below this.
EXACT = 2**53


class Table(Protocol):
    """A file whose layout is known."""

    @property
    def names(self) -> Sequence[str]:
        """The column names, in order."""

    def load(self, columns: Sequence[int]) -> tuple[int, list[Column]]:
        """Count the rows and decode some columns, given by their places in `names`, in one pass."""


@dataclass(frozen=True, slots=True)
class Dates(Numbers):
    """Days since 1970-01-01: plain numbers to a model, and datetimes in a frame."""


@dataclass(frozen=True, slots=True)
class Durations(Numbers):
    """Days: plain numbers to a model, and timedeltas in a frame."""


def days(times: NDArray[Any]) -> Dates | Durations:
    """Turn NumPy datetimes or timedeltas into days."""
    day = np.timedelta64(1, "D")
    if times.dtype.kind == "m":
        return Durations(times / day)
    return Dates((times - np.datetime64("1970-01-01")) / day)


def distinct(cells: NDArray[np.object_]) -> tuple[Ints, list[str]]:
    """A code for each string, and the spellings that the codes point to."""
    codes, spellings = pd.factorize(cells)
    return codes, list(spellings)


def tidied(text: str) -> str:
    """Text without the differences that cannot be seen: outer space, hard spaces and decomposed accents."""
    return unicodedata.normalize("NFC", text.strip().replace("\N{NO-BREAK SPACE}", " "))


def text_column(codes: Ints, spellings: Sequence[str], missing: Sequence[str] = ()) -> Factor:
    """Make a factor of text, in which empty cells and the `missing` spellings have no value."""
    factor = labelled_factor(codes, map(tidied, spellings), is_text=True)
    absent = {"", *missing}
    return factor.recoded([level for level in factor.levels if level not in absent])
