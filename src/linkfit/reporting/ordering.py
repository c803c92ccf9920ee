"""Put the rows of means, average effects and contrasts in the order that a reader expects of their levels."""

from collections.abc import Sequence
from itertools import groupby

import pandas as pd

from linkfit.data.order import natural_order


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
