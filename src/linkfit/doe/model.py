"""A model formula as a function from coded points to rows of the model matrix."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import combinations, combinations_with_replacement, product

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
from linkfit.surface.coding import Coding

MOST_COLUMNS = 300
_LEARNING_POINTS = 500


@dataclass(frozen=True)
class Model:
    """A formula's right side, and the factors that are the columns of its points. Categories have sum contrasts.

    Attributes
    ----------
    shares
        For each component of a mixture, the shares that the formula sees at its coded -1 and +1.
    """

    codings: Codings
    layout: Layout
    shares: Mapping[str, Coding]

    @property
    def names(self) -> tuple[str, ...]:
        """The factors' names."""
        return tuple(self.codings)

    @property
    def columns(self) -> tuple[str, ...]:
        """The names of the coefficients."""
        return self.layout.encoder.column_names

    @property
    def terms(self) -> dict[str, list[int]]:
        """The columns that are tested together. They differ only in their categories, so most terms have one."""
        encoder = self.layout.encoder
        found = {self.columns[0]: [0]} if encoder.formula.intercept else {}
        for term in encoder.terms:
            variables = zip((encoder.variables[at] for at in term.variables), term.full, strict=True)
            parts = [[v.name] * len(v.column_names(full=full)) if v.levels else v.columns for v, full in variables]
            for column, cell in zip(term.columns, product(*parts[::-1]), strict=True):
                found.setdefault(":".join(cell[::-1]), []).append(column)
        return found

    def matrix(self, points: Floats) -> Floats:
        """The model matrix, with a row for each point."""
        with np.errstate(all="ignore"):
            x = encode(self.layout, _table(self.codings, self.shares, points))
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


def _table(codings: Codings, shares: Mapping[str, Coding], points: Floats) -> Table:
    def column(name: str, values: Floats) -> Column:
        if isinstance(coding := codings[name], Categories):
            return Factor(coding.places(values), coding.levels)
        return Numbers(shares[name].decode(values) if name in shares else values)

    columns = {name: column(name, values) for name, values in zip(codings, np.ascontiguousarray(points.T), strict=True)}
    return Table(columns, pd.RangeIndex(len(points)), range(len(points)))


def spelled(names: Iterable[str]) -> list[str]:
    """Names as a formula must write them."""
    return [spell(Name(name, Place(name, 0, 0))) for name in names]


def _of_kind(codings: Codings, *, categorical: bool) -> list[str]:
    return spelled(name for name, coding in codings.items() if isinstance(coding, Categories) == categorical)


def polynomial(function: str, codings: Codings) -> str:
    """The formula of FO or SO in all factors. Categories have main effects, and with SO interact in pairs."""
    text = _of_kind(codings, categorical=True)
    numeric = ", ".join(_of_kind(codings, categorical=False))
    terms = [*([f"{function}({numeric})"] if numeric else []), *text]
    if function == "SO":
        terms += map(":".join, combinations([*([f"FO({numeric})"] if numeric else []), *text], 2))
    return f"~ {' + '.join(terms)}"


def scheffe(function: str, codings: Codings, components: Collection[str]) -> str:
    """Scheffe's formula of order FO or SO. Any other factors change the linear blending of the components."""
    mixed = ", ".join(spelled(components))
    others = {name: coding for name, coding in codings.items() if name not in components}
    text = _of_kind(others, categorical=True)
    process = _of_kind(others, categorical=False)
    # The first categorical factor has a column for every level, and so stands for the components by themselves.
    terms = [f"FO({mixed}):{name}" for name in text] or [f"FO({mixed})"]
    terms += [f"FO({mixed}):{name}" for name in process]
    if function == "SO":
        terms += [f"TWI({mixed})", *map(":".join, combinations(process, 2)), *(f"I({name}^2)" for name in process)]
    return f"~ 0 + {' + '.join(terms)}"


def cubic_terms(codings: Codings) -> list[str]:
    """The products of three numeric factors, which may be the same."""
    triples = map(Counter, combinations_with_replacement(_of_kind(codings, categorical=False), 3))
    return [":".join(name if power == 1 else f"I({name}^{power})" for name, power in each.items()) for each in triples]


def compile_model(
    text: str, codings: Codings, keep: Collection[str] = (), shares: Mapping[str, Coding] | None = None
) -> Model:
    """Compile a formula for points in its factors and those to `keep`. A response and the term Block are set aside."""
    shares = shares or {}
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
    used = {name: coding for name, coding in codings.items() if name in formula.predictor_names or name in keep}
    # Transforms learn from the whole cube, so that every design is judged on the same columns.
    points = np.pad(2 * spread(_LEARNING_POINTS, len(used)) - 1, ((1, 1), (0, 0)), constant_values=((-1, 1), (0, 0)))
    with np.errstate(all="ignore"):
        encoder = learn_encoder(formula, _table(used, shares, points))
    for written, variable in zip(formula.variables, encoder.variables, strict=True):
        if variable.levels and not all(isinstance(used[name.name], Categories) for name in names_in(written)):
            raise written.place.error(
                "For categories, list the levels as text. For curvature, use PQ(x) or poly(x, 3)."
            )
    variables = tuple(replace(each, contrast="sum") if each.levels else each for each in encoder.variables)
    return Model(used, choose_layout(replace(encoder, variables=variables), 1), shares)


def check_size(model: Model) -> None:
    """Refuse a model that is too large to search or to average over a region."""
    if len(model.columns) > MOST_COLUMNS:
        raise FormulaError(
            f"The model has {len(model.columns):,} coefficients, and the limit is {MOST_COLUMNS}. "
            "Pass a model with fewer terms."
        )
