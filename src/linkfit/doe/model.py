"""A model formula as a function from coded points to rows of the model matrix."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from linkfit.arrays import Floats, Mask
from linkfit.data.columns import Numbers
from linkfit.data.table import Table
from linkfit.doe.arguments import BLOCK
from linkfit.doe.region import Region, spread
from linkfit.errors import FormulaError, suggestion
from linkfit.formula.encoder import learn_encoder
from linkfit.formula.syntax import Name, Place, names_in, spell
from linkfit.formula.terms import expand
from linkfit.matrices.layout import Layout, choose_layout, encode

MOST_COLUMNS = 300
_LEARNING_POINTS = 500


@dataclass(frozen=True)
class Model:
    """A formula's right side, and the factors that are the columns of its points."""

    names: tuple[str, ...]
    layout: Layout

    @property
    def columns(self) -> tuple[str, ...]:
        """The names of the coefficients."""
        return self.layout.encoder.column_names

    def matrix(self, points: Floats) -> Floats:
        """The model matrix, with a row for each point."""
        with np.errstate(all="ignore"):
            columns = encode(self.layout, _table(self.names, points)).dense
        if not (finite := np.isfinite(columns).all(axis=1)).all():
            raise FormulaError(
                f"{self.columns[int(finite.argmin())]} is not defined throughout the region. A design's model is in "
                "coded units, which run from -1 to 1, so transform the factor's low and high instead."
            )
        return columns.T

    def lost(self, estimable: Mask) -> list[str]:
        """The names of the coefficients that have no estimate."""
        return [name for name, known in zip(self.columns, estimable, strict=True) if not known]

    def moments(self, region: Region) -> Floats:
        """The mean over a region of the product of each two columns."""
        points, weights = region.quadrature
        rows = self.matrix(points)
        return np.asarray(rows.T * weights @ rows)

    def __str__(self) -> str:
        return str(self.layout.encoder.formula)


def _table(names: Sequence[str], points: Floats) -> Table:
    columns = {name: Numbers(values) for name, values in zip(names, np.ascontiguousarray(points.T), strict=True)}
    return Table(columns, pd.RangeIndex(len(points)), range(len(points)))


def polynomial(function: str, names: Sequence[str]) -> str:
    """The formula that applies FO or SO to all factors."""
    return f"~ {function}({', '.join(spell(Name(name, Place(name, 0, 0))) for name in names)})"


def compile_model(text: str, names: Sequence[str]) -> Model:
    """Compile a formula in some of the named factors. A response and the term Block are set aside."""
    if not isinstance(text, str):
        raise FormulaError(f"A model is a formula such as {polynomial('SO', names)!r}, not {text!r}.")
    text = text if "~" in text else f"~ {text}"
    formula = expand(text, tuple(names))
    if BLOCK in formula.term_labels:
        formula = expand(f"{text} - {BLOCK}", tuple(names))
    for name in (name for node in formula.variables + formula.offsets for name in names_in(node)):
        if name.name not in names:
            raise name.place.error(f"{name.name!r} is not a factor of the design. {suggestion(name.name, names)}")
    if not formula.terms:
        raise FormulaError(f"The model has no factors. Write one such as {polynomial('FO', names)!r}.")
    used = tuple(name for name in names if name in formula.predictor_names)
    # Transforms learn from the whole cube, so that every design is judged on the same columns.
    points = np.pad(2 * spread(_LEARNING_POINTS, len(used)) - 1, ((1, 1), (0, 0)), constant_values=((-1, 1), (0, 0)))
    with np.errstate(all="ignore"):
        encoder = learn_encoder(formula, _table(used, points))
    for written, variable in zip(formula.variables, encoder.variables, strict=True):
        if variable.levels:
            raise written.place.error("A design's factors are numeric. For curvature, use PQ(x) or poly(x, 3).")
    return Model(used, choose_layout(encoder, 1))


def check_size(model: Model) -> None:
    """Refuse a model that is too large to search or to average over a region."""
    if len(model.columns) > MOST_COLUMNS:
        raise FormulaError(
            f"The model has {len(model.columns):,} coefficients, and the limit is {MOST_COLUMNS}. Use fewer terms."
        )
