"""Linear constraints on the factors, as users write them in natural units. Designs and optima both keep to them."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from linkfit.arrays import Floats
from linkfit.data.source import match_names
from linkfit.errors import FormulaError, LinkfitError, listing, suggestion
from linkfit.formula.linear import NotLinear, linear_weights
from linkfit.formula.parser import parse_expression
from linkfit.formula.syntax import Name
from linkfit.surface.coding import Coding
from linkfit.surface.region import Limits, joined

MOST_CONSTRAINTS = 50
Constraints = str | Sequence[str] | None
# Outside backticks, so that a name may hold any of these signs.
_RELATION = re.compile(r"(<=?|>=?|==?|≤|≥)(?=[^`]*(?:`[^`]*`[^`]*)*$)")


class Constraint(NamedTuple):
    """What was written, and its limits in coded units. One side of each may be infinite."""

    text: str
    limits: Limits


def read_constraints(given: Constraints, codings: Mapping[str, Coding]) -> list[Constraint]:
    """Those on some numeric factors, such as ``A + B <= 100``, ``1 <= A - 2 * B <= 5`` or ``A + B + C = 1``."""
    texts = [] if given is None else [given] if isinstance(given, str) or not isinstance(given, Iterable) else [*given]
    if not all(isinstance(text, str) for text in texts):
        raise LinkfitError(f"constraints= is a list of text such as ['A + B <= 100'], not {given!r}.")
    if len(texts) > MOST_CONSTRAINTS:
        raise LinkfitError(f"There are {len(texts):,} constraints, and the limit is {MOST_CONSTRAINTS}. Use fewer.")
    names = list(codings)
    return [Constraint(text, in_coded_units(joined(len(names), *_limits(text, names)), codings)) for text in texts]


def applicable(texts: Iterable[str], codings: Mapping[str, Coding]) -> list[Constraint]:
    """Those of a run sheet's constraints that concern only some factors."""
    found = []
    for text in texts:
        with suppress(LinkfitError):
            found += read_constraints([text], codings)
    return found


def in_coded_units(limits: Limits, codings: Mapping[str, Coding]) -> Limits:
    """Limits on natural values as limits on coded ones."""
    zero, half = np.array([(coding.middle, coding.half) for coding in codings.values()]).T
    return limits.along(zero, np.diag(half))


def _limits(text: str, names: Sequence[str]) -> Iterator[Limits]:
    def place(node: Name) -> int:
        if not (found := match_names([node.name], names)):
            raise LinkfitError(f"In {text!r}, {node.name!r} is not a numeric factor. {suggestion(node.name, names)}")
        return names.index(found[node.name])

    pieces = _RELATION.split(text)
    try:
        sides = [linear_weights(parse_expression(side), len(names), place) for side in pieces[::2]]
    except (FormulaError, NotLinear):
        sides = []
    rows = [left - right for left, right in pairwise(sides)]
    if not rows or not all(row[:-1].any() and np.isfinite(row).all() for row in rows):
        raise LinkfitError(
            f"{text!r} is not a linear constraint on the factors. Write it as in 'A + 2 * B <= 100', "
            "and a ratio as in 'A <= 3 * B'."
        )
    for row, relation in zip(rows, pieces[1::2], strict=True):
        low = -np.inf if relation[0] in "<≤" else -row[-1]
        high = np.inf if relation[0] in ">≥" else -row[-1]
        yield Limits(row[None, :-1], np.array([low]), np.array([high]))


def within_box(constraints: Sequence[Constraint], box: Floats, others: Limits | None = None) -> Limits:
    """All their limits, made finite by a box. If they leave no point of it within any `others`, say which conflict."""
    size = box.shape[1]
    fixed = [] if others is None else [others]

    def feasible(some: Sequence[Constraint]) -> bool:
        return _has_point(joined(size, *fixed, *(each.limits for each in some)), box)

    if constraints and not feasible(constraints):
        conflict = list(constraints)
        for each in constraints:
            if not feasible(fewer := [other for other in conflict if other is not each]):
                conflict = fewer
        together = " together" * (len(conflict) > 1)
        raise LinkfitError(
            f"No settings within the factors' ranges meet {listing(repr(each.text) for each in conflict)}{together}. "
            "Loosen a constraint, or widen a range."
        )
    rows, low, high = joined(size, *(each.limits for each in constraints))
    # Far enough beyond the box that a side which was not written is never reached.
    reach = 2 * np.abs(rows) @ np.abs(box).max(axis=0) + np.abs(rows).sum(axis=1)
    return Limits(rows, np.where(np.isinf(low), -reach, low), np.where(np.isinf(high), reach, high))


def _has_point(limits: Limits, box: Floats) -> bool:
    from scipy.optimize import Bounds, LinearConstraint, milp

    within = [LinearConstraint(*limits.normalised())] if len(limits.rows) else []
    return bool(milp(np.zeros(box.shape[1]), constraints=within, bounds=Bounds(*box)).success)
