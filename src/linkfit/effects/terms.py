"""Some of a model's terms, encoded apart from the others."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from linkfit.arrays import Floats, Ints, Mask
from linkfit.data.columns import Column
from linkfit.data.table import Table
from linkfit.formula.encoder import CodedTerm, Encoder
from linkfit.formula.evaluate import check_finite
from linkfit.formula.syntax import Node, names_in
from linkfit.linalg.matrix import Matrix
from linkfit.matrices.layout import Layout, encode, partial_layout, read_variable


def columns_read(nodes: Iterable[Node]) -> list[str]:
    """The columns of data that some expressions read, in order."""
    return list(dict.fromkeys(name.name for node in nodes for name in names_in(node)))


def predictors(encoder: Encoder) -> list[str]:
    """The columns that the terms read, in the formula's order. Those that only an offset reads are left out."""
    used = sorted({at for term in encoder.terms for at in term.variables})
    return columns_read(encoder.variables[at].expression for at in used)


def table_of(columns: Mapping[str, Column], count: int) -> Table:
    """A table of made-up rows."""
    return Table(columns, pd.RangeIndex(count), range(count))


@dataclass(frozen=True)
class Terms:
    """Some terms, with their model `columns`, the formula's `variables` in them, and the `inputs` that those read."""

    layout: Layout
    columns: Ints
    variables: tuple[int, ...]
    inputs: tuple[str, ...]

    @classmethod
    def of(cls, layout: Layout, terms: Iterable[CodedTerm]) -> Self:
        """Some terms of a layout."""
        terms = list(terms)
        columns = np.array([column for term in terms for column in term.columns], dtype=np.intp)
        variables = tuple(sorted({at for term in terms for at in term.variables}))
        inputs = columns_read(layout.encoder.variables[at].expression for at in variables)
        return cls(partial_layout(layout, set(terms)), columns, variables, tuple(inputs))

    @classmethod
    def reading(cls, layout: Layout, names: Iterable[str]) -> Self:
        """The terms that read any of some columns."""
        wanted = set(names)
        variables = layout.encoder.variables
        moved = {at for at, variable in enumerate(variables) if wanted & set(columns_read([variable.expression]))}
        return cls.of(layout, (term for term in layout.encoder.terms if moved.intersection(term.variables)))

    def read(self, table: Table) -> tuple[dict[int, np.ndarray], Mask]:
        """The variables in made-up rows, and which rows have a level that the fit lacks. They get the first instead."""
        encoder = self.layout.encoder
        values = {at: read_variable(encoder.variables[at], table) for at in self.variables}
        unknown = np.zeros(len(table), dtype=bool)
        for at, value in values.items():
            if encoder.variables[at].levels:
                unknown |= value < 0
                values[at] = np.maximum(value, 0)
            else:
                check_finite(value, encoder.formula.variables[at], table)
        return values, unknown

    def encode(self, table: Table) -> tuple[Matrix, Mask]:
        """Encode made-up rows, and mark those with a level that the fit lacks."""
        values, unknown = self.read(table)
        return encode(self.layout, table, values), unknown

    def spread(self, coef: Floats) -> Floats:
        """Vectors over all of the model's columns, as vectors over these terms' stored ones."""
        stored = np.zeros((*coef.shape[:-1], self.layout.width))
        stored[..., self.layout.positions[self.columns]] = coef[..., self.columns]
        return stored

    def back(self, x: Matrix, amounts: Floats) -> Floats:
        """X' amounts, for each of `columns`."""
        return products(x, amounts)[..., self.layout.positions[self.columns]]

    def rows(self, x: Matrix) -> Floats:
        """Each row's values in `columns`."""
        return x.to_array()[self.layout.positions[self.columns]].T


def products(x: Matrix, amounts: Floats) -> Floats:
    """X' amounts, for vectors along the last of any number of axes."""
    # BLAS takes only two axes.
    return x.back(amounts.reshape(-1, len(x))).reshape(*amounts.shape[:-1], x.width)
