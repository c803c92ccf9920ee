"""A model formula as a function from coded points to rows of the model matrix."""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
import pandas as pd

from linkfit.arrays import Floats, Mask
from linkfit.data.columns import Column, Factor, Numbers
from linkfit.data.table import Table
from linkfit.doe.arguments import BLOCK, Codings
from linkfit.doe.levels import Categories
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
    """A formula's right side, and the factors that are the columns of its points. Categories have sum contrasts."""

    codings: Codings
    layout: Layout

    @property
    def names(self) -> tuple[str, ...]:
        """The factors' names."""
        return tuple(self.codings)

    @property
    def columns(self) -> tuple[str, ...]:
        """The names of the coefficients."""
        return self.layout.encoder.column_names

    def matrix(self, points: Floats) -> Floats:
        """The model matrix, with a row for each point."""
        with np.errstate(all="ignore"):
            x = encode(self.layout, _table(self.codings, points))
        columns = x.to_array()[self.layout.positions] if x.coded else x.dense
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


def _table(codings: Codings, points: Floats) -> Table:
    columns: dict[str, Column] = {
        name: Factor(coding.places(values), coding.levels) if isinstance(coding, Categories) else Numbers(values)
        for (name, coding), values in zip(codings.items(), np.ascontiguousarray(points.T), strict=True)
    }
    return Table(columns, pd.RangeIndex(len(points)), range(len(points)))


def polynomial(function: str, codings: Codings) -> str:
    """The formula of FO or SO in all factors. Categories have main effects, and with SO interact in pairs."""
    spelled = {name: spell(Name(name, Place(name, 0, 0))) for name in codings}
    text = [spelled[name] for name, coding in codings.items() if isinstance(coding, Categories)]
    numeric = ", ".join(each for each in spelled.values() if each not in text)
    terms = [*([f"{function}({numeric})"] if numeric else []), *text]
    if function == "SO":
        terms += map(":".join, combinations([*([f"FO({numeric})"] if numeric else []), *text], 2))
    return f"~ {' + '.join(terms)}"


def compile_model(text: str, codings: Codings) -> Model:
    """Compile a formula in some of the factors. A response and the term Block are set aside."""
    names = list(codings)
    if not isinstance(text, str):
        raise FormulaError(f"A model is a formula such as {polynomial('SO', codings)!r}, not {text!r}.")
    text = text if "~" in text else f"~ {text}"
    formula = expand(text, tuple(names))
    if BLOCK in formula.term_labels:
        formula = expand(f"{text} - {BLOCK}", tuple(names))
    for name in (name for node in formula.variables + formula.offsets for name in names_in(node)):
        if name.name not in names:
            raise name.place.error(f"{name.name!r} is not a factor of the design. {suggestion(name.name, names)}")
    if not formula.terms:
        raise FormulaError(f"The model has no factors. Write one such as {polynomial('FO', codings)!r}.")
    used = {name: coding for name, coding in codings.items() if name in formula.predictor_names}
    # Transforms learn from the whole cube, so that every design is judged on the same columns.
    points = np.pad(2 * spread(_LEARNING_POINTS, len(used)) - 1, ((1, 1), (0, 0)), constant_values=((-1, 1), (0, 0)))
    with np.errstate(all="ignore"):
        encoder = learn_encoder(formula, _table(used, points))
    for written, variable in zip(formula.variables, encoder.variables, strict=True):
        if variable.levels and not all(isinstance(used[name.name], Categories) for name in names_in(written)):
            raise written.place.error(
                "For categories, list the levels as text. For curvature, use PQ(x) or poly(x, 3)."
            )
    variables = tuple(replace(each, contrast="sum") if each.levels else each for each in encoder.variables)
    return Model(used, choose_layout(replace(encoder, variables=variables), 1))


def check_size(model: Model) -> None:
    """Refuse a model that is too large to search or to average over a region."""
    if len(model.columns) > MOST_COLUMNS:
        raise FormulaError(
            f"The model has {len(model.columns):,} coefficients, and the limit is {MOST_COLUMNS}. Use fewer terms."
        )
