"""Put levels, and the rows of results by level, in the order that a reader expects."""

from collections.abc import Iterable, Sequence
from itertools import groupby

import numpy as np
import pandas as pd

from linkfit.data.order import natural_order
from linkfit.matrices.grid import Setting


def shown_order(levels: Iterable[object]) -> list[int]:
    """The positions of some levels, in the order in which to show them."""
    values = list(levels)
    if not all(isinstance(value, str) for value in values):
        return list(range(len(values)))
    return natural_order([*map(str, values)])


def shown_places(levels: Sequence[object]) -> list[int]:
    """Where each of some levels is shown."""
    return [*map(int, np.argsort(shown_order(levels)))]


def in_order(setting: Setting) -> Setting:
    """All of a variable's levels, in the order in which to show them."""
    order = np.array(shown_order(setting.labels), dtype=np.intp)
    return Setting(setting.values.take(order), setting.labels[order])


def in_natural_order(result: pd.DataFrame) -> pd.DataFrame:
    """The result with any run of levels that is sorted as text put in natural order. Variables keep theirs."""
    keys = [key if isinstance(key, tuple) else (key,) for key in result.index]
    names = result.index.names

    def arranged(rows: Sequence[int], depth: int) -> list[int]:
        if depth == len(names):
            return list(rows)
        runs = [list(run) for _, run in groupby(rows, lambda row: keys[row][depth])]
        levels = [keys[run[0]][depth] for run in runs]
        # Rows in any other order may have been sorted by the user.
        if names[depth] != "variable" and all(isinstance(each, str) for each in levels) and levels == sorted(levels):
            runs = [runs[at] for at in natural_order(levels)]
        return [row for run in runs for row in arranged(run, depth + 1)]

    return result.iloc[arranged(range(len(result)), 0)]
