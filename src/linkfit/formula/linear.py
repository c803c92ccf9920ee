"""Read an expression that is linear in some names, as hypotheses and constraints are."""

from collections.abc import Callable

import numpy as np

from linkfit.arrays import Floats
from linkfit.formula.syntax import Call, Chain, Constant, Name, Node


class NotLinear(Exception):
    """An expression is no sum of multiples of the names and a constant."""


def linear_weights(node: Node, size: int, place: Callable[[Name], int]) -> Floats:
    """A weight for each of so many names, which `place` numbers, and last a constant."""
    match node:
        case Name():
            return np.eye(1, size + 1, place(node)).ravel()
        case Constant(float(value)):
            return np.append(np.zeros(size), value)
        case Call("(" | "+" | "-", (inner,)):
            return linear_weights(inner, size, place) * (-1 if node.function == "-" else 1)
        case Chain(operators, operands):
            total = linear_weights(operands[0], size, place)
            for operator, operand in zip(operators, operands[1:], strict=True):
                total = _combined(operator, total, linear_weights(operand, size, place))
            return total
    raise NotLinear


def _combined(operator: str, left: Floats, right: Floats) -> Floats:
    if operator in ("+", "-"):
        return left + right if operator == "+" else left - right
    if operator == "*" and not left[:-1].any():
        left, right = right, left
    if right[:-1].any() or operator not in ("*", "/") or (operator == "/" and not right[-1]):
        raise NotLinear
    return np.asarray(left * right[-1] if operator == "*" else left / right[-1])
