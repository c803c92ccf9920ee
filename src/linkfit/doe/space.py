"""The factors of a study with their constraints, from which its models and regions follow."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from linkfit.arrays import Floats
from linkfit.doe.arguments import CODED, Codings, as_list
from linkfit.doe.levels import Categories, Listed, pseudocomponent
from linkfit.doe.model import MOST_COLUMNS, Model, check_size, compile_model, polynomial, scheffe, spelled
from linkfit.doe.polytope import Polytope
from linkfit.doe.reading import RunSheet, numbers_in
from linkfit.doe.region import Region, Solid
from linkfit.errors import FormulaError, LinkfitError
from linkfit.surface.coding import Coding
from linkfit.surface.constraints import Constraint, Constraints, read_constraints, within_box
from linkfit.surface.region import Limits, joined
from linkfit.surface.shares import is_chance, totals


@dataclass(frozen=True)
class DesignSpace:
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

    @property
    def stated(self) -> list[str]:
        """The constraints as they were written, but for a mixture's total, which its runs show."""

        def is_total(limits: Limits) -> bool:
            return bool(limits.equal.all()) and self._shares_of(limits) == self.shares != {}

        return [each.text for each in self.constraints if not is_total(each.limits)]

    def named_in(self, rows: Floats) -> list[str]:
        """The factors that some rows of the limits involve."""
        return [name for name, column in zip(self.ranges, rows.T, strict=True) if column.any()]

    @property
    def tied(self) -> list[str]:
        """The factors that a constraint involves."""
        return self.named_in(self.limits.rows)

    @property
    def equated(self) -> list[str]:
        """The factors that an equation involves."""
        return self.named_in(self.limits.only(self.limits.equal).rows)

    @cached_property
    def shares(self) -> dict[str, Coding]:
        """A mixture's pseudocomponents at coded -1 and +1: each one's share of what the lows leave over."""
        return self._shares_of(self.limits)

    def _shares_of(self, limits: Limits) -> dict[str, Coding]:
        for row, total, _ in zip(*limits.only(limits.equal), strict=True):
            ranges = {name: self.ranges[name] for name in self.named_in(row[None])}
            weights = row[row != 0] / [each.half for each in ranges.values()]
            spare = (total + row.sum()) / weights[0]
            amounts = all(each.low >= 0 for each in ranges.values())
            if len(ranges) > 1 and amounts and spare > 0 and np.allclose(weights / weights[0], 1):
                return {name: Coding(0.0, 2 * each.half / spare) for name, each in ranges.items()}
        return {}

    @cached_property
    def printed(self) -> Codings:
        """The codings of a sheet. A mixture's coded columns are its pseudocomponents, in which it is fitted."""
        codings = dict(self.codings)
        for name, share in self.shares.items():
            low, high = self.ranges[name]
            codings[name] = pseudocomponent(low, (high - low) / share.high)
        return codings

    def formula(self, order: str) -> str:
        """The whole model of order FO or SO."""
        if order == "SO" and math.comb(len(self.ranges), 2) > MOST_COLUMNS:
            raise FormulaError(
                f"The second order in {len(self.ranges)} factors has too many coefficients, as the limit is "
                f"{MOST_COLUMNS}. Pass a model with fewer terms."
            )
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


def design_space(
    codings: Codings, constraints: Constraints, sheets: Sequence[RunSheet] = (), *, stated: bool = True
) -> DesignSpace:
    """The factors under the constraints that were written, and under the total of any mixture in the sheets.

    Unless the ranges were `stated`, those of a mixture's components are what its runs span.
    """
    written = _space(codings, constraints)
    if not (sheets and written.ranges):
        return written
    mixtures = _mixtures(written, sheets)
    if len(sheets) > 1 and any(_mixtures(written, [sheet]).keys() - mixtures.keys() for sheet in sheets):
        raise LinkfitError("The designs are not all mixtures with the same components and total. Evaluate them apart.")
    found = []
    spans: dict[str, Coding] = {}
    for names, total in mixtures.items():
        equated = set(names) <= set(written.equated)
        held = [name for name in written.ranges if not np.ptp(_amounts(sheets, [name]))]
        if held and not (equated and stated):
            raise LinkfitError(
                f"{held[0]} does not vary, so the runs do not show whether it is part of their mixture. "
                "Give each factor's range, and the mixture's equation as constraints=."
            )
        for name, amounts in zip(names, _amounts(sheets, names).T.tolist(), strict=True):
            spans[name] = Coding(min(amounts), max(amounts))
        if not equated:
            found.append(f"{' + '.join(spelled(names))} = {total:.10g}")
    return _space(codings if stated else {**codings, **spans}, [*found, *(each.text for each in written.constraints)])


def _mixtures(space: DesignSpace, sheets: Sequence[RunSheet]) -> dict[tuple[str, ...], float]:
    """The components and the total of each mixture that all the sheets hold."""
    if not all(space.ranges.keys() <= numeric_ranges(sheet.codings).keys() for sheet in sheets):
        return {}
    runs = _amounts(sheets, list(space.ranges))
    found = {}
    for total in totals(runs):
        names = space.named_in(total.rows)
        sums = runs @ total.rows[0]
        cut = set(names) <= set(space.tied) and not set(names) <= set(space.equated)
        # The runs of a thin band nearly have a total too.
        band = cut and not math.isclose(sums.min(), sums.max())
        if len(names) > 1 and not band and not any(_sum_by_chance(space, sheet, names) for sheet in sheets):
            found[tuple(names)] = float(total.low[0])
    return found


def _sum_by_chance(space: DesignSpace, sheet: RunSheet, names: Sequence[str]) -> bool:
    """Whether a constant sum is an accident of a few runs. Coded columns settle that, and so does an equation."""
    if not all(name + CODED in sheet.frame for name in names):
        return not set(names) <= set(space.equated) and is_chance(_amounts([sheet], names))
    # Pseudocomponents sum to 1, less the share of any that is held constant.
    return not 0.05 < np.median(sum(numbers_in(sheet.frame, name + CODED) for name in names)) < 1.5


def _amounts(sheets: Sequence[RunSheet], names: Sequence[str]) -> Floats:
    """Planned amounts meet a total and its bounds exactly, which those that were weighed out do not."""
    return np.vstack([np.column_stack([sheet.amounts(name) for name in names]) for sheet in sheets])


def _space(codings: Codings, constraints: Constraints) -> DesignSpace:
    texts = [] if constraints is None else as_list(constraints)
    if texts and not numeric_ranges(codings):
        raise LinkfitError("Constraints are on numeric factors, and there are none. Leave out constraints=.")
    return DesignSpace(codings, read_constraints(texts, numeric_ranges(codings)))
