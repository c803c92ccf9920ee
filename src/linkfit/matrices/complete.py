"""Leave out the rows in which a term is missing."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np

from linkfit.data.table import Table
from linkfit.formula.evaluate import missing_rows
from linkfit.formula.missing import sources_of_missing
from linkfit.formula.syntax import Constant, Name, Node, is_na, spell, walk
from linkfit.parallel.threads import map_all

_THREADED_CELLS = 2_000_000
_THREADED_ROWS = 20_000


@dataclass(frozen=True)
class Required:
    """What must not be missing in a row for some expressions to have a value there.

    Attributes
    ----------
    columns
        The columns that are needed whatever else the row holds.
    conditions
        Parts such as `ifelse(k == 1, 0, z)`, which must be evaluated to tell, each under its spelling as written.
    """

    columns: tuple[str, ...]
    conditions: Mapping[str, Node] = field(default_factory=dict)

    @property
    def names(self) -> tuple[str, ...]:
        """The columns, and the spellings of the conditions."""
        return (*self.columns, *self.conditions)

    @classmethod
    def of(cls, nodes: Iterable[Node], table: Table) -> "Required":
        """The needs of expressions on the columns of a table."""
        sources = list(sources_of_missing(nodes))
        columns = {node.name: None for node in sources if isinstance(node, Name) and node.name in table.columns}
        return cls(tuple(columns), {spell(node): node for node in sources if not isinstance(node, Name | Constant)})

    def complete(self, table: Table) -> tuple[Table, tuple[str, ...]]:
        """The rows that have all of these, and those of these that some row lacks. Conditions must be frozen."""
        table, lacking = _with_columns(table, self.columns)
        missing = {
            text: missing_rows(node, table) for text, node in self.conditions.items() if _may_be_missing(node, table)
        }
        if not missing:
            return table, lacking
        keep = ~np.any(list(missing.values()), axis=0)
        return table.where(keep), (*lacking, *(text for text, rows in missing.items() if rows.any()))


def _may_be_missing(node: Node, table: Table) -> bool:
    return any(
        table.has_missing(part.name) if isinstance(part, Name) else isinstance(part, Constant) and is_na(part.value)
        for part in walk(node)
    )


def _with_columns(table: Table, names: tuple[str, ...]) -> tuple[Table, tuple[str, ...]]:
    scan = map_all if len(table) > _THREADED_ROWS and len(table) * len(names) > _THREADED_CELLS else map
    suspects = [name for name, lacks in zip(names, scan(table.has_missing, names), strict=True) if lacks]
    if not suspects:
        return table, ()
    keep = np.ones(len(table), dtype=bool)
    incomplete = []
    for name in suspects:
        if (missing := table[name].missing()).any():
            keep &= ~missing
            incomplete.append(name)
    return table.where(keep), tuple(incomplete)
