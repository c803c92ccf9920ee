"""The factors of a study with their constraints, from which its models and regions follow."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from linkfit.arrays import Floats
from linkfit.doe.arguments import Codings
from linkfit.doe.levels import Categories, Listed
from linkfit.doe.model import Model, check_size, compile_model, polynomial, scheffe
from linkfit.doe.polytope import Polytope
from linkfit.doe.region import Region, Solid
from linkfit.doe.sheet import RunSheet, numbers_in
from linkfit.errors import LinkfitError
from linkfit.surface.coding import Coding
from linkfit.surface.constraints import Constraint, Constraints, in_coded_units, read_constraints, within_box
from linkfit.surface.explored import totals
from linkfit.surface.region import Limits, joined


@dataclass(frozen=True)
class FactorSpace:
    """Some factors, and the constraints on the numeric ones."""

    codings: Codings
    constraints: Sequence[Constraint]

    @cached_property
    def ranges(self) -> dict[str, Coding]:
        """The numeric factors' ranges."""
        return numeric_ranges(self.codings)

    @cached_property
    def limits(self) -> Limits:
        """All the constraints, on the coded numeric factors."""
        return joined(len(self.ranges), *(each.limits for each in self.constraints))

    def named_in(self, rows: Floats) -> list[str]:
        """The factors that some rows of the limits involve."""
        return [name for name, used in zip(self.ranges, rows.any(axis=0), strict=True) if used]

    @property
    def tied(self) -> list[str]:
        """The factors that a constraint involves."""
        return self.named_in(self.limits.rows)

    @cached_property
    def shares(self) -> dict[str, Coding]:
        """The pseudocomponents of a mixture at coded -1 and +1: each one's share of what the lows leave to be shared."""
        for row, total, _ in zip(*self.limits.only(self.limits.equal), strict=True):
            ranges = {name: self.ranges[name] for name in self.named_in(row[None])}
            weights = row[row != 0] / [each.half for each in ranges.values()]
            spare = (total + row.sum()) / weights[0]
            amounts = all(each.low >= 0 for each in ranges.values())
            if len(ranges) > 1 and amounts and spare > 0 and np.allclose(weights / weights[0], 1):
                return {name: Coding(0.0, 2 * each.half / spare) for name, each in ranges.items()}
        return {}

    def formula(self, order: str) -> str:
        """The whole model of order FO or SO."""
        return scheffe(order, self.codings, self.shares) if self.shares else polynomial(order, self.codings)

    def model(self, formula: str, keep: Sequence[str] = ()) -> Model:
        """A model whose points hold every factor that it or a constraint involves, and those to `keep`."""
        model = compile_model(formula, self.codings, [*self.tied, *keep], self.shares)
        check_size(model)
        return model

    def region(self, names: Sequence[str], shape: str = "box", radius: float = 1.0) -> Region:
        """The region of a model's factors."""
        counts = tuple(len(each.levels) if isinstance(each := self.codings[name], Categories) else 0 for name in names)
        if not self.constraints:
            return Region(Solid(shape, radius, counts.count(0)) if 0 in counts else None, counts)
        if shape != "box":
            raise LinkfitError("Constraints and mixtures cut a box, not a sphere. Leave out region=.")
        box = radius * np.outer([-1, 1], np.ones(len(self.ranges)))
        rows, low, high = within_box(self.constraints, box)
        kept = np.isin(list(self.ranges), names)
        limits = joined(int(kept.sum()), Limits(np.eye(kept.sum()), *box[:, kept]), Limits(rows[:, kept], low, high))
        texts = " and ".join(each.text for each in self.constraints)
        polytope = Polytope(limits.normalised(), f"{Solid(shape, radius, 1)}, where {texts}")
        if not polytope.axes.size:
            raise LinkfitError(f"Only one setting meets {texts}. Loosen a constraint, or widen a range.")
        return Region(polytope, counts)


def numeric_ranges(codings: Codings) -> dict[str, Coding]:
    """The range of each factor that is numeric."""
    numeric = {name: each for name, each in codings.items() if not isinstance(each, Categories)}
    return {name: each.coding if isinstance(each, Listed) else each for name, each in numeric.items()}


def factor_space(codings: Codings, constraints: Constraints, sheets: Sequence[RunSheet] = ()) -> FactorSpace:
    """The factors under the constraints that were written, and under the total of any mixture in all the sheets."""
    ranges = numeric_ranges(codings)
    if not ranges:
        if constraints:
            raise LinkfitError("Constraints are on numeric factors, and there are none. Leave out constraints=.")
        return FactorSpace(codings, [])
    written = FactorSpace(codings, read_constraints(constraints, ranges))
    if not sheets or written.limits.equal.any() or not all(name in sheet.frame for sheet in sheets for name in ranges):
        return written
    runs = np.vstack([np.column_stack([numbers_in(sheet.frame, name) for name in ranges]) for sheet in sheets])
    found = []
    for total in totals(runs):
        names = written.named_in(total.rows)
        sums = runs @ total.rows[0]
        # The runs of a thin band nearly have a total too.
        if len(names) > 1 and (not set(names) <= set(written.tied) or math.isclose(sums.min(), sums.max())):
            found.append(Constraint(f"{' + '.join(names)} = {total.low[0]:.10g}", in_coded_units(total, ranges)))
    return FactorSpace(codings, [*found, *written.constraints])
