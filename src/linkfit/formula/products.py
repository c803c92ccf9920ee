"""The terms of a response surface as products of its factors, and its groups of terms taken apart into single ones."""

import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from itertools import chain, product

from linkfit.formula.encoder import Encoder
from linkfit.formula.parser import parse_expression, parse_formula
from linkfit.formula.syntax import Call, Chain, Constant, Name, Node, names_in, spell, with_children
from linkfit.formula.terms import GROUP_PRODUCTS, Formula, Term, expand, is_group

Product = tuple[str, ...]
"""The columns that are multiplied. A square has its column twice."""

_MOST_POWER = 9


def products_of(node: Node) -> list[Product] | None:
    """The product in each column of a variable, if it is a name, a group of names, or such as ``I(a^2 * b)``."""
    if is_group(node) and all(isinstance(each, Name) for each in node.arguments):
        return GROUP_PRODUCTS[node.function]([name.name for name in names_in(node)])
    single = _multiplied(node)
    return None if single is None else [single]


def _multiplied(node: Node) -> Product | None:
    match node:
        case Name(name):
            return (name,)
        case Call("I" | "(", (inner,), ()):
            return _multiplied(inner)
        case Chain(("^",), (base, Constant(float(power)))) if power in range(1, _MOST_POWER + 1):
            once = _multiplied(base)
            return once and once * int(power)
        case Chain(operators, operands) if set(operators) == {"*"}:
            parts = [_multiplied(each) or () for each in operands]
            return tuple(chain(*parts)) if all(parts) else None
    return None


def term_products(formula: Formula, term: Term) -> list[Product] | None:
    """The same for a term of numbers, in the order of its columns."""
    parts = [products_of(formula.variables[at]) or [] for at in term]
    return [tuple(chain(*cell[::-1])) for cell in product(*parts[::-1])] if all(parts) else None


def product_name(factors: Product) -> str:
    """As in `A:B` or `A^2`."""
    powers = {name: factors.count(name) for name in factors}
    return ":".join(name if power == 1 else f"{name}^{power}" for name, power in powers.items())


def grouped_names(formula: Formula) -> list[str]:
    """The columns that stand by themselves in FO, TWI or PQ."""
    arguments = (each for node in formula.variables if is_group(node) for each in node.arguments)
    return list(dict.fromkeys(each.name for each in arguments if isinstance(each, Name)))


def polynomial_names(formula: Formula) -> list[str]:
    """The columns that enter only by products, or by their sums and differences."""
    others = (*(node for node in formula.variables if not _is_homogeneous(node)), *formula.offsets)
    elsewhere = {name.name for node in others for name in names_in(node)}
    return [name for name in formula.predictor_names if name not in elsewhere]


def _is_homogeneous(node: Node) -> bool:
    """Whether a variable adds and multiplies columns without any constant, which would be in their natural units."""
    match node:
        case Call("I" | "(", (inner,), ()):
            return _is_homogeneous(inner)
        case Chain(operators, operands) if set(operators) <= {"+", "-", "*"}:
            return all(map(_is_homogeneous, operands))
    return products_of(node) is not None


def surface_factors(encoder: Encoder, coding: Iterable[tuple[str, float, float]]) -> list[str]:
    """The columns in groups, and then any other numbers that the formula reads and that have a coding."""
    formula = encoder.formula
    text = {
        node.name
        for node, each in zip(formula.variables, encoder.variables, strict=True)
        if each.levels and isinstance(node, Name)
    }
    coded = {name for name, _, _ in coding} - text
    return list(dict.fromkeys([*grouped_names(formula), *filter(coded.__contains__, formula.predictor_names)]))


def with_squares(node: Node, surface: Formula) -> Node:
    """A right side with `PQ(a)` for `a^2`, as its coefficient is named, if a formula has groups and reads `a`."""
    if not any(map(is_group, surface.variables)):
        return node
    match node:
        case Chain(("^",), (Name(name) as factor, Constant(2.0))) if name in surface.predictor_names:
            return Call("PQ", (factor,), (), node.place)
    return _with_terms(node, lambda each: with_squares(each, surface))


def taken_apart(node: Node, whole: Collection[str] = ()) -> Node:
    """A right side with a sum of single terms for each group, but for those kinds that stay `whole`."""
    if not isinstance(node, Call) or node.function in ("(", "+", "-"):
        return _with_terms(node, lambda each: taken_apart(each, whole))
    if node.function == "SO":
        groups = [replace(node, function=each) for each in GROUP_PRODUCTS if each != "TWI" or node.arguments[1:]]
        return parse_expression(f"({' + '.join(spell(taken_apart(each, whole)) for each in groups)})")
    found = None if node.function in whole or node.keywords else products_of(node)
    if not found or not (is_group(node) or len(found[0]) == 2):
        return node
    spelled = {name.name: spell(name) for name in names_in(node)}
    singles = (
        f"PQ({spelled[one[0]]})" if one[1:] == one[:1] else ":".join(map(spelled.__getitem__, one)) for one in found
    )
    return parse_expression(f"({' + '.join(singles)})")


def _with_terms(node: Node, change: Callable[[Node], Node]) -> Node:
    """A node with each sum or product of terms directly below it changed, but not the arguments of a function."""
    combines = isinstance(node, Chain) or (isinstance(node, Call) and node.function in ("(", "+", "-"))
    return with_children(node, change) if combines else node


def in_single_terms(formula: Formula, whole: Collection[str] = ()) -> Formula:
    """The same model with each group taken apart."""
    right = spell(taken_apart(parse_formula(str(formula)).right, whole))
    return expand(f"{spell(formula.response) if formula.response else ''} ~ {right}")


def single_label(label: str) -> str:
    """A term's label with `A^2` for `PQ(A)`."""
    return re.sub(r"\bPQ\(([^(),]*)\)", r"\1^2", label)
