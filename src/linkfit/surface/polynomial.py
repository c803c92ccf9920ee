"""A polynomial of any order in coded units, and the monomials that a formula can make of its factors."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from linkfit.arrays import Floats, Ints
from linkfit.formula.products import Product, products_of
from linkfit.formula.syntax import Call, Chain, Constant, Name, Node, names_in
from linkfit.formula.terms import Formula, is_group

MOST_MONOMIALS = 1_024
MOST_POWER = 9
_Monomials = set[Product] | None
"""Products of factors, with all that divide them. None stands for what is no polynomial, or too large a one."""


@dataclass(frozen=True, slots=True)
class Polynomial:
    """A constant, and a weight for each row of `powers` of the steps ``(z - centre) / unit``."""

    constant: float
    weights: Floats
    powers: Ints
    centre: Floats
    unit: Floats

    @classmethod
    def through(cls, points: Floats, values: Floats, powers: Ints) -> "Polynomial":
        """The one with these powers that takes some values, which is NaN if any of them is."""
        level = float(values.mean())
        centre = points.mean(axis=0)
        unit = np.ptp(points, axis=0) / 2
        weights = np.linalg.pinv(_monomials_at((points - centre) / unit, powers), 1e-12) @ (values - level)
        return cls(level, weights, powers, centre, unit)

    def __call__(self, points: Floats) -> Floats:
        """The value at a point, or at each row of a matrix."""
        return np.asarray(self.constant + _monomials_at((points - self.centre) / self.unit, self.powers) @ self.weights)

    def __neg__(self) -> "Polynomial":
        return replace(self, constant=-self.constant, weights=-self.weights)

    def scaled(self, origin: Floats, share: float) -> "Polynomial":
        """The polynomial in `z` at the point ``origin + share * z``."""
        return replace(self, centre=(self.centre - origin) / share, unit=self.unit / share)


def _monomials_at(steps: Floats, powers: Ints) -> Floats:
    raised = steps[..., None] ** np.arange(powers.max() + 1)
    found = np.ones((*steps.shape[:-1], len(powers)))
    for at, own in enumerate(powers.T):
        found *= raised[..., at, own]
    return found


def powers_of(formula: Formula, factors: Sequence[str]) -> Ints | None:
    """The power of each factor in each monomial of a model, wherever its origin is put, if it is a polynomial."""
    variables = [_monomials(node, factors) for node in formula.variables]
    terms = [_product(variables[at] for at in term) for term in formula.terms]
    found = _sum([*terms, *(_monomials(node, factors) for node in formula.offsets)])
    return None if found is None else np.array([[each.count(name) for name in factors] for each in sorted(found)])


def _monomials(node: Node, factors: Sequence[str]) -> _Monomials:
    if not any(name.name in factors for name in names_in(node)):
        return {()}
    if is_group(node):
        return _sum(_product({(), (name,)} for name in each) for each in products_of(node) or [])
    match node:
        case Name(name):
            return {(), (name,)}
        case Call("I" | "(" | "+" | "-" | "scale", (inner,), _):
            return _monomials(inner, factors)
        case (
            Chain(("^",), (base, Constant(float(power))))
            | Call("poly", (base, Constant(float(power))), _)
            | Call("poly", (base,), (("degree", Constant(float(power))), *_))
        ) if power in range(MOST_POWER + 1):
            return _product([_monomials(base, factors)] * int(power))
        case Chain(operators, operands):
            parts = [_monomials(each, factors) for each in operands]
            if set(operators) <= {"+", "-"}:
                return _sum(parts)
            if all(op == "*" or (op == "/" and part == {()}) for op, part in zip(operators, parts[1:], strict=True)):
                return _product(parts)
    return None


def _sum(parts: Iterable[_Monomials]) -> _Monomials:
    found: set[Product] = {()}
    for part in parts:
        if part is None or len(found := found | part) > MOST_MONOMIALS:
            return None
    return found


def _product(parts: Iterable[_Monomials]) -> _Monomials:
    found: _Monomials = {()}
    for part in parts:
        if found is None or part is None:
            return None
        found = _sum([{tuple(sorted(one + other)) for one in found for other in part}])
    return found
