"""Reading Stata files through pandas."""

import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pandas.io.stata import StataReader

from linkfit.data.columns import Column, Numbers, days, labelled_factor
from linkfit.data.files.options import ReadOptions
from linkfit.data.files.table import distinct, text_column
from linkfit.errors import DataError, DataWarning, listing, warn


@dataclass(frozen=True, slots=True)
class Stata:
    """A Stata file and its variables."""

    path: Path
    names: tuple[str, ...]
    missing: tuple[str, ...]

    @classmethod
    def open(cls, path: Path, options: ReadOptions) -> "Stata":
        """Read the names of the variables."""
        with _reading(path) as reader:
            return cls(path, tuple(reader.variable_labels()), tuple(options.missing or ()))

    def load(self, columns: Sequence[int]) -> tuple[int, list[Column]]:
        """Count the rows and decode some columns."""
        names = [self.names[at] for at in columns]
        with _reading(self.path) as reader:
            stored = reader.read(columns=names or [self.names[0]], convert_categoricals=False)
            has_labels = bool(names and reader.value_labels())
        labelled = stored
        if has_labels:  # pandas gives the numbers or their labels, but never both.
            with _reading(self.path) as reader:
                labelled = reader.read(columns=names)
        return len(stored), [self._column(name, stored[name], labelled[name]) for name in names]

    def _column(self, name: str, stored: pd.Series, labelled: pd.Series) -> Column:
        if isinstance(labelled.dtype, pd.CategoricalDtype):
            levels = labelled.cat.categories
            labels = [level.strip() for level in levels if isinstance(level, str)]
            if len(labels) == len(levels):
                return labelled_factor(labelled.cat.codes.to_numpy(), labels)
            if labels:
                warn(
                    DataWarning(
                        f"Only some values of {name!r} have labels ({listing(map(repr, labels))}), "
                        "so it is read as numbers. If some are codes for no answer, pass them in missing= to lk.read."
                    )
                )
        values = stored.to_numpy()
        if values.dtype.kind == "M":
            return days(values)
        if values.dtype.kind == "O":
            return text_column(*distinct(values), self.missing)
        return Numbers(values.astype(np.int64 if values.dtype.kind in "iu" else np.float64))


@contextmanager
def _reading(path: Path) -> Iterator[Any]:  # pandas-stubs lacks StataReader.read.
    try:
        with path.open("rb") as file, StataReader(file) as reader:
            yield reader
    except (ValueError, struct.error, LookupError) as error:
        reason = " ".join(str(error).split())
        raise DataError(f"Cannot read {path.name} as a Stata file. Save it again, or as CSV. {reason}") from None
