"""Checks on text that is about to be used as a factor."""

import re
from collections import defaultdict

import numpy as np
import pandas as pd

from linkfit.arrays import Floats
from linkfit.data.columns import Factor
from linkfit.data.source import fold_name
from linkfit.errors import DataError, DataWarning, listing, warn

_NUMBER = re.compile(r"\s*[-+]?(\d[\d,.]*|\.\d+)([eE][-+]?\d+)?\s*")
_WHOLE = re.compile(r"\s*[-+]?\d+\s*")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:$|[T ]\d)")
# Text counts as numbers gone wrong when at least this share of its cells are numbers.
NEARLY_ALL = 0.75
# With more levels than this, dates and the likes of "5 mg" are measurements and not the arms of a trial.
FEW_LEVELS = 12


def refuse_numbers_as_text(name: str, column: Factor, labels: pd.Index, freq: Floats | None = None) -> None:
    """Refuse text that was meant as numbers, naming the cell that spoiled it.

    Text that is all whole numbers, such as postcodes, is a factor.
    """
    if column.doubt:
        raise DataError(column.doubt)
    _warn_of_dates(name, column.levels)
    numeric = np.array([_NUMBER.fullmatch(level) is not None for level in column.levels], dtype=bool)
    if not numeric.any():
        return
    counts = np.bincount(column.codes + np.intp(1), freq, len(column.levels) + 1)[1:]
    if counts[numeric].sum() < NEARLY_ALL * counts.sum():
        return
    if_meant = f"If it is a factor, write factor({name})."
    dirty = np.flatnonzero(~numeric & (counts > 0))
    if dirty.size:
        row = int(np.isin(column.codes, dirty).argmax())
        others = int(counts[dirty].sum()) - 1
        raise DataError(
            f"Column {name!r} holds numbers, but row {labels[row]} has {column.levels[column.codes[row]]!r}"
            f"{f' (and {others:,} more cells are not numbers)' if others else ''}. "
            f"Correct it or leave it empty. {if_meant}"
        )
    fractions = [level for level, n in zip(column.levels, counts, strict=True) if n and not _WHOLE.fullmatch(level)]
    if fractions:
        raise DataError(
            f"Column {name!r} holds numbers stored as text, such as {fractions[0]!r}. Convert it to numbers. {if_meant}"
        )


def _warn_of_dates(name: str, levels: tuple[str, ...]) -> None:
    """`pandas.read_csv` leaves dates as text, which would quietly get a coefficient for every day."""
    if len(levels) > FEW_LEVELS and all(map(_ISO_DATE.match, levels)):
        warn(
            DataWarning(
                f"Column {name!r} holds dates stored as text, so it is fitted as a factor. For a trend over time, "
                f"convert it with pd.to_datetime. If it is a factor, write factor({name})."
            )
        )


def warn_of_lookalikes(name: str, levels: tuple[str, ...]) -> None:
    """Warn of levels that differ only in case or outer space, which is usually a slip in typing."""
    groups = defaultdict(list)
    for level in levels:
        groups[fold_name(level)].append(level)
    if len(groups) < len(levels):
        alike = (" and ".join(map(repr, group)) for group in groups.values() if len(group) > 1)
        warn(
            DataWarning(
                f"{name!r} has levels that differ only in case or spacing: {listing(alike)}. "
                "They are fitted as different levels. If they are the same, spell them alike."
            )
        )
