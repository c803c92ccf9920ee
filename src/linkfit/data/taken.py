"""Some rows of a source, as a source of their own."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import pandas as pd

from linkfit.arrays import Ints
from linkfit.data.columns import Column
from linkfit.data.source import Source


@dataclass(frozen=True)
class TakenSource:
    """The `rows` of a source at some positions, which may repeat, with its `own` columns and without `hidden` ones."""

    source: Source
    rows: Ints
    own: Mapping[str, Column] = field(default_factory=dict)
    hidden: Collection[str] = ()

    @cached_property
    def names(self) -> list[str]:
        """The column names."""
        return [*(name for name in self.source.names if name not in self.own and name not in self.hidden), *self.own]

    @cached_property
    def labels(self) -> pd.Index:
        """The labels that the rows have in the source."""
        return self.source.labels[self.rows]

    def fetch(self, names: Sequence[str]) -> list[Column]:
        """Decode some columns."""
        others = iter(self.source.fetch([name for name in names if name not in self.own]))
        return [self.own[name] if name in self.own else next(others).take(self.rows) for name in names]


@dataclass(frozen=True)
class DecodedSource:
    """A source that decodes each column once, for work that takes rows from it many times."""

    source: Source
    _columns: dict[str, Column] = field(default_factory=dict)

    @property
    def names(self) -> Sequence[str]:
        """The column names."""
        return self.source.names

    @property
    def labels(self) -> pd.Index:
        """A label for each row."""
        return self.source.labels

    def fetch(self, names: Sequence[str]) -> list[Column]:
        """Decode some columns."""
        if new := [name for name in dict.fromkeys(names) if name not in self._columns]:
            self._columns.update(zip(new, self.source.fetch(new), strict=True))
        return [self._columns[name] for name in names]
