"""What the rest of linkfit needs from a table, wherever it lives."""

from collections.abc import Sequence
from typing import Protocol

import pandas as pd

from linkfit.data.columns import Column
from linkfit.errors import DataError, listing


class Source(Protocol):
    """A snapshot of a table. Columns are decoded on request, so only used ones can cause a refusal."""

    @property
    def names(self) -> Sequence[str]:
        """The column names, in order. A name may occur twice."""

    @property
    def labels(self) -> pd.Index:
        """A label for each row: a pandas frame's index, and otherwise positions from 0."""

    def fetch(self, names: Sequence[str]) -> list[Column]:
        """Decode some columns, named exactly as in `names`. The caller must not write to their arrays."""


def match_names(wanted: Sequence[str], names: Sequence[str]) -> dict[str, str]:
    """Find the column that each wanted name means: its exact name, or one that differs in case or outer space.

    Names that match no column are left out.
    """
    exact = set(names)
    repeated = len(exact) < len(names)
    found = {}
    for name in wanted:
        if name in exact:
            matches = [other for other in names if other == name] if repeated else [name]
        else:
            matches = [other for other in names if fold_name(other) == fold_name(name)]
        if len(matches) > 1:
            raise DataError(
                f"{name!r} could mean any of the columns {listing(map(repr, matches))}. Rename all but one of them."
            )
        if matches:
            found[name] = matches[0]
    return found


def fold_name(name: str) -> str:
    """The spelling under which a formula's name and a header count as the same."""
    return name.strip().casefold()
