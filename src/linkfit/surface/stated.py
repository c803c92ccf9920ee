"""What a run sheet states about its factors, and the labels of its categories as they were planned."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress

import pandas as pd

from linkfit.data.source import fold_name
from linkfit.errors import DataError, listing

STATEMENT = "factor_coding"
"""The column that holds each factor's (low, high) or levels as JSON. It is in every row, so any row may be removed."""


def stated_levels(cells: Iterable[object], name: str) -> list[object]:
    """What that column's commonest cell says of a factor, or nothing if it does not name it."""
    for cell, _ in Counter(cells).most_common(1):
        try:
            stated = {fold_name(key): levels for key, levels in json.loads(str(cell)).items()}
            return list(stated.get(fold_name(name), ()))
        except (ValueError, TypeError, AttributeError, RecursionError):
            raise DataError(f"The column {STATEMENT} was changed and cannot be read. Restore or remove it.") from None
    return []


def label_key(label: object) -> str:
    """A label without what typing and files change: case, spaces, a guarding apostrophe and a number's form."""
    key = "".join(str(label).split()).lstrip("'").casefold()
    with suppress(ValueError):
        return repr(float(key))
    return key


def as_levels(name: str, cells: Iterable[object], levels: Sequence[str], planned: Sequence[str] = ()) -> list[str]:
    """The level that each cell stands for.

    Readers take a label such as NA for a missing value, or for a date. Such cells have their row's `planned` level.
    """
    cells = list(cells)
    known = {label_key(level): level for level in levels}
    unread = [bool(pd.isna([cell])[0]) or isinstance(cell, pd.Timestamp) for cell in cells]
    found = [None if lost else known.get(label_key(cell)) for cell, lost in zip(cells, unread, strict=True)]
    vanished = set(levels) - set(found)
    labels = []
    for row, (cell, level) in enumerate(zip(cells, found, strict=True)):
        if unread[row] and len(planned) and planned[row] in vanished:
            level = planned[row]
        if level is None:
            what = "no level" if unread[row] else repr(cell)
            raise DataError(f"{name} has {what} in row {row}, and its levels are {listing(levels)}. Correct it.")
        labels.append(level)
    return labels
