"""Lay a rating plan out as worksheets."""

import pandas as pd

from linkfit.data.write import PathLike
from linkfit.effects.rating import RatingPlan, Relativities
from linkfit.render.rates import write_rates

_MOST_ACROSS = 1_000


def save(plan: RatingPlan, path: PathLike) -> None:
    """Write a workbook with the base rate first."""
    base, *others = plan.tables
    first = "Base rate", base.cells.rename(columns={"relativity": "base rate"})
    write_rates([first, *((table.name, _laid_out(table)) for table in others)], plan.notes, path)


def _laid_out(table: Relativities) -> pd.DataFrame:
    """One variable's table in full, or an interaction's relativities with its last variable across."""
    # Excel has no time zones.
    labels = [
        axis.labels.astype(str) if isinstance(axis.labels, pd.DatetimeIndex) else axis.labels for axis in table.axes
    ]
    names = [axis.name for axis in table.axes]
    if len(names) == 1:
        return pd.concat([labels[0].to_frame(index=False, name=names[0]), table.cells], axis=1)
    if len(labels[-1]) > _MOST_ACROSS:
        return pd.concat([_combinations(labels, names), table.cells], axis=1)
    down = _combinations(labels[:-1], [*names[:-2], f"{names[-2]} \\ {names[-1]}"])
    across = pd.DataFrame(table.cells["relativity"].to_numpy().reshape(len(down), -1), columns=labels[-1])
    return pd.concat([down, across], axis=1)


def _combinations(labels: list[pd.Index], names: list[str]) -> pd.DataFrame:
    return pd.MultiIndex.from_product([list(each) for each in labels], names=names).to_frame(index=False)
