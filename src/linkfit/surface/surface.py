"""The polynomial that a fit makes of its factors.

It is read off the model's own rows at a few points, not from the names of its coefficients. So each part of a
quadratic is a linear combination with a covariance, and a model that is not quadratic shows itself.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from linkfit.arrays import Floats, Ints
from linkfit.data.columns import Numbers
from linkfit.data.table import Table
from linkfit.errors import LinkfitError, listing
from linkfit.fitting.estimate import Estimate
from linkfit.formula.products import surface_factors
from linkfit.inference.effects import row_forms
from linkfit.inference.forms import Forms
from linkfit.matrices.grid import Input, Setting, grid, model_rows
from linkfit.surface.coding import AS_IS, Coding
from linkfit.surface.explored import explore, plain_box, planned_constraints
from linkfit.surface.polynomial import MOST_MONOMIALS, MOST_POWER, Polynomial, powers_of
from linkfit.surface.quadratic import Quadratic
from linkfit.surface.region import SearchRegion
from linkfit.surface.runs import distinct_runs
from linkfit.surface.transform import ResponseScale, own_range, response_scale


def factors_of(estimate: Estimate) -> list[str]:
    """The factors of a fit's surface, if it has one."""
    return surface_factors(estimate.design.encoder, estimate.design.arguments.coding)


@dataclass(frozen=True)
class Surface:
    """A fit as a function of its factors in coded units.

    Other variables are held as in `held`, or else at their mean or averaged equally over their levels.
    """

    estimate: Estimate
    held: Mapping[str, Setting]

    @cached_property
    def codings(self) -> dict[str, Coding]:
        """The coding of each factor."""
        design = self.estimate.design
        known = {name: Coding(low, high) for name, low, high in design.arguments.coding}
        return {name: known.get(name, AS_IS) for name in factors_of(self.estimate)}

    @property
    def factors(self) -> list[str]:
        """The factors' names."""
        return list(self.codings)

    @property
    def coded(self) -> set[str]:
        """The factors that have a coding, and are not just used as they are."""
        return {name for name, coding in self.codings.items() if coding != AS_IS}

    @property
    def others(self) -> dict[str, Input]:
        """The other columns that the model reads."""
        names = [name for name in self.estimate.design.encoder.inputs if name not in self.codings]
        return {name: self.estimate.inputs[name] for name in names}

    @property
    def response_range(self) -> tuple[float, float] | None:
        """The range of a transformed response, in its own units."""
        return self.estimate.remembered("response range", lambda: own_range(self.estimate.data))

    @property
    def scale(self) -> ResponseScale:
        """The way between the fitted values and the response's own units."""
        response = self.estimate.design.response
        return self.estimate.remembered("response scale", lambda: response_scale(response, self.response_range))

    @cached_property
    def _units(self) -> Floats:
        """Each factor's coded zero and coded unit in natural units, as two rows."""
        return np.array([(each.middle, each.half) for each in self.codings.values()]).reshape(-1, 2).T

    def decode(self, points: Floats) -> Floats:
        """Coded points in natural units."""
        return np.asarray(self._units[0] + points * self._units[1])

    def encode(self, points: Floats) -> Floats:
        """Natural points in coded units."""
        return np.asarray((points - self._units[0]) / self._units[1])

    def series(self, values: Floats, name: str) -> "pd.Series[float]":
        """A value for each factor."""
        return pd.Series(values, index=self.factors, name=name)

    @cached_property
    def runs(self) -> Floats:
        """The distinct design points."""
        return self.encode(distinct_runs(self.estimate.data, self.factors)) if self.factors else np.empty((1, 0))

    @cached_property
    def box(self) -> Floats:
        """The least and greatest value of each factor, as two rows."""
        return self.encode(np.array([self.estimate.ranges[name] for name in self.factors]).reshape(-1, 2).T)

    @property
    def radius(self) -> float:
        """The distance from the middle of the box to the farthest run."""
        return self.estimate.remembered(
            "radius", lambda: float(np.linalg.norm(self.runs - self.box.mean(axis=0), axis=1).max())
        )

    @property
    def explored(self) -> SearchRegion:
        """The region that the runs explored."""
        return self.estimate.remembered("explored", lambda: explore(self.estimate.data, self.codings, self.box))

    @property
    def constraints(self) -> list[str]:
        """Those that its run sheet states, also on factors that it lacks."""
        estimate = self.estimate
        return estimate.remembered("constraints", lambda: planned_constraints(estimate.data, self.codings))

    @property
    def mixture(self) -> bool:
        """Whether some of the factors sum to a constant."""
        return self.explored.name == "simplex" and bool(self.explored.limits.equal.any())

    @property
    def middle(self) -> Floats:
        """The middle of the factors' ranges, or for a mixture the blend nearest to that."""
        blend = self.explored.middle if self.mixture else None
        return self.box.mean(axis=0) if blend is None else blend

    @cached_property
    def plane(self) -> tuple[Floats, Floats]:
        """A point that has a mixture's total, and orthonormal axes for all moves that keep it."""
        return self.explored.limits.plane()

    def rows(self, points: Floats) -> Floats:
        """The rows of the model matrix at some points, each with its offset last."""
        estimate = self.estimate
        others = {}
        if inputs := self.others:
            settings = {name: each.spread for name, each in inputs.items() if each.categorical} | dict(self.held)
            others = dict(grid(estimate.design, estimate.inputs, settings).columns)
        count = len(next(iter(others.values())).missing()) if others else 1
        columns = {name: column.take(np.tile(np.arange(count), len(points))) for name, column in others.items()}
        columns |= {
            name: Numbers(values.repeat(count))
            for name, values in zip(self.factors, self.decode(points).T, strict=True)
        }
        size = count * len(points)
        rows = np.column_stack(model_rows(estimate.design, Table(columns, pd.RangeIndex(size), range(size))))
        return np.asarray(rows.reshape(len(points), count, -1).mean(axis=1))

    def forms(self, points: Floats) -> Forms:
        """The fitted response at some points, with its covariance."""
        return row_forms(self.estimate, self.rows(points))

    def _rows_around(self, steps: Floats) -> tuple[Floats, Floats]:
        """Points at some half-ranges from the middle of the box, and their rows."""
        points = self.box.mean(axis=0) + plain_box(self.box).unit * steps
        # A mixture's runs say nothing of other totals, so it is read only where it has its own.
        origin, axes = self.plane
        points = origin + points @ axes @ axes.T
        return points, self.rows(points)

    @property
    def _powers(self) -> Ints | None:
        formula = self.estimate.design.encoder.formula
        return self.estimate.remembered("powers", lambda: powers_of(formula, self.factors))

    @cached_property
    def higher_order(self) -> bool:
        """Whether the model is a polynomial of third or higher order."""
        return self._powers is not None and bool(self._powers.sum(axis=1).max() > 2)

    @cached_property
    def parts(self) -> tuple[Floats, Floats, Floats]:
        """The rows that give a quadratic's constant, each linear part, and each entry of the square part."""
        self.require_factors()
        if self.higher_order:
            raise LinkfitError(
                "Canonical analysis, the stationary region and paths need a quadratic, and this model has terms of "
                "third or higher order. Use optimize() for the best settings, or keep only the terms of SO()."
            )
        size = len(self.codings)
        middle = self.box.mean(axis=0)
        half = plain_box(self.box).unit
        steps = np.eye(size)
        one, other = np.triu_indices(size, 1)
        # One more point, in no special place, tells whether the differences describe the whole model.
        trial = np.sin(np.arange(1.0, size + 1)) * 0.9
        _, rows = self._rows_around(np.vstack([np.zeros(size), trial, steps, -steps, steps[one] + steps[other]]))
        centre = rows[0]
        up = rows[2 : 2 + size]
        down = rows[2 + size : 2 + 2 * size]
        linear = (up - down) / 2
        square = np.zeros((size, size, rows.shape[1]))
        square[range(size), range(size)] = (up + down) / 2 - centre
        square[one, other] = square[other, one] = (rows[2 + 2 * size :] - up[one] - up[other] + centre) / 2
        noise = 1e-9 * np.abs(rows).max(axis=0)
        if (np.abs(centre + trial @ (linear + np.tensordot(trial, square, 1)) - rows[1]) > 100 * noise).any():
            raise LinkfitError(
                f"The model is not a polynomial in its factors, with up to {MOST_MONOMIALS:,} terms and powers up to "
                f"{MOST_POWER}. Keep only their products and powers, and make a column of any other function."
            )
        linear, square = (np.where(np.abs(part) > 1e-3 * noise, part, 0.0) for part in (linear, square))
        linear = linear / half[:, None]
        square = square / np.outer(half, half)[..., None]
        shift = np.tensordot(middle, square, 1)
        return centre - middle @ (linear - shift), linear - 2 * shift, square

    @cached_property
    def coefficients(self) -> Quadratic:
        """The quadratic, with NaN for the parts that the design cannot estimate."""
        constant, linear, square = self.parts
        size = len(linear)
        values = row_forms(self.estimate, np.vstack([constant, linear, *square])).values
        return Quadratic(float(values[0]), values[1 : size + 1], values[size + 1 :].reshape(size, size))

    @cached_property
    def _polynomial(self) -> Polynomial:
        """The polynomial through the fit at points in no special place, which is NaN if it cannot be estimated."""
        powers = self._powers
        assert powers is not None
        # Points that crowd towards the ends of each range tell high powers apart best.
        angles = np.random.default_rng(0).uniform(0, np.pi, (2 * len(powers) + 30, len(self.codings)))
        points, rows = self._rows_around(np.cos(angles))
        return Polynomial.through(points, row_forms(self.estimate, rows).values, powers)

    @cached_property
    def estimable(self) -> bool:
        """Whether the design can estimate the whole surface."""
        if self.higher_order:
            return not np.isnan(self._polynomial.constant)
        found = self.coefficients
        return not (np.isnan(found.constant) or np.isnan(found.linear).any() or np.isnan(found.square).any())

    def require_factors(self) -> None:
        """Refuse an experiment in text alone."""
        if not self.factors:
            raise LinkfitError("The model has no numeric factor, so no surface. For the best levels, use means().")

    def require_estimable(self) -> None:
        """Refuse a design that cannot, by the names of the terms."""
        if self.estimable:
            return
        encoder = self.estimate.design.encoder
        lost = np.delete(np.arange(len(encoder.column_names)), self.estimate.solution.columns)
        terms = {
            label: len(term.variables)
            for label, term in zip(encoder.formula.term_labels, encoder.terms, strict=True)
            if np.isin(term.columns, lost).any()
        }
        advice = (
            "Add runs with lk.doe.augment or lk.doe.optimal(augment=), or fit fewer terms, "
            "such as those that step() adds to the first-order ones."
        )
        if terms and min(terms.values()) > 2:
            change = json.dumps(" - ".join([". ~ .", *terms]), ensure_ascii=False)
            advice = f"Interactions of three or more factors are seldom large. To do without: fit.update({change})"
        raise LinkfitError(
            f"This design cannot estimate the whole surface, as {listing(np.take(encoder.column_names, lost))} "
            f"cannot be told from other terms. {advice}"
        )

    @property
    def quadratic(self) -> Quadratic:
        """The quadratic, all of which the design must be able to estimate."""
        found = self.coefficients
        self.require_estimable()
        return found

    @property
    def fitted(self) -> Quadratic | Polynomial:
        """The same for a model of any order."""
        self.require_estimable()
        return self._polynomial if self.higher_order else self.coefficients

    @property
    def rising(self) -> Quadratic:
        """The quadratic, turned over if need be so that it rises with the response in its own units."""
        return self.quadratic if self.scale.sign > 0 else -self.quadratic

    def predicted(self, points: Floats) -> Floats:
        """The response at some points, in its own units."""
        return self.scale.back(self.fitted(points))

    @property
    def curved(self) -> bool:
        """Whether the model has any second-order term."""
        return bool(self.parts[2].any())

    def gradient_forms(self, point: Floats) -> Forms:
        """The slopes at a point, with their covariance."""
        _, linear, square = self.parts
        return row_forms(self.estimate, linear + 2 * np.tensordot(point, square, 1))
