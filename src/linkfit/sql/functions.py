"""Numeric functions and inverse links, from the few functions that all the databases have."""

import math
from collections.abc import Callable
from functools import cache, partial

import numpy as np
from numpy.polynomial import chebyshev
from scipy.special import erfcx

from linkfit.errors import LinkfitError
from linkfit.families import LINKS, Link
from linkfit.sql.code import Sql, call, case, cast, literal, polynomial
from linkfit.sql.dialects import Dialect

_FLOOR = partial(call, "FLOOR")
_ABS = partial(call, "ABS")
_SAME_NAME = ("abs", "floor", "trunc", "sin", "cos", "tan", "sinh", "cosh", "tanh", "atan", "asinh")
Function = Callable[[Sql], Sql]


def _where(defined: Sql, function: str, *arguments: Sql) -> Sql:
    """NULL where a function has no value, as some databases would end the whole query."""
    return case([(defined, call(function, *arguments))])


def ln(x: Sql) -> Sql:
    """The logarithm."""
    return _where(x.test(">", 0), "LN", x)


def _sqrt(x: Sql) -> Sql:
    return _where(x.test(">=", 0), "SQRT", x)


def _power(a: Sql, b: Sql) -> Sql:
    whole = b.test("=", _FLOOR(b))
    return _where(a.test(">", 0) | (a.test("=", 0) & b.test(">=", 0)) | (a.test("<", 0) & whole), "POWER", a, b)


def divided(dialect: Dialect, a: Sql, b: float) -> tuple[Sql, Sql]:
    """The whole quotient and the remainder. As in R, 1 %/% 0.1 is 9, though 1 / 0.1 rounds up to 10."""
    # Halves of the divisor's bits, whose products with the quotient are exact.
    fraction, power = math.frexp(b)
    high = math.ldexp(round(fraction * 2**26), power - 26)
    quotient = _FLOOR(a / dialect.threshold(b))
    left = a - quotient * dialect.threshold(high)
    if high == b:
        return quotient, left
    left -= quotient * dialect.threshold(b - high)
    too_many = cast(left.test("<" if b > 0 else ">", 0), "INTEGER")
    return quotient - too_many, left + too_many * dialect.threshold(b)


def _over(a: Sql, b: Sql) -> Sql:
    return a / call("NULLIF", b, 0)


def _expm1(exp: Function, x: Sql) -> Sql:
    return case([(_ABS(x).test("<", 1e-4), x * (1 + x / 2 * (1 + x / 3)))], exp(x) - 1)


def _normal(exp: Function, x: Sql) -> Sql:
    """The tail is exp(-x^2 / 2) times a function that is nearly a polynomial in u = (|x| - 4) / (|x| + 4)."""

    def smooth_part(u: np.ndarray) -> np.ndarray:
        size = 4 * (1 + u) / (1 - u)
        return np.asarray(erfcx(size / math.sqrt(2)) / 2 * (size + 4))

    points = chebyshev.chebpts1(21)
    coef = chebyshev.cheb2poly(chebyshev.chebfit(points, smooth_part(points), 20))
    shifted = _ABS(x) + 4
    tail = exp(-0.5 * x * x) * polynomial(1 - 8 / shifted, coef.tolist()) / shifted
    return case([(x.test("<", 0), tail)], 1 - tail)


def rounded(x: Sql, digits: int) -> Sql:
    """To the nearer neighbour, and at a tie to the even one, where SQL's own ROUND goes away from zero."""
    unit = 10.0**digits
    scaled = x * unit if digits else x
    steps = _FLOOR(scaled)
    below, above = steps / unit, call("CEIL", scaled) / unit
    even = steps.test("=", 2 * _FLOOR(steps / 2))
    return case([((x - below).test("<", above - x) | ((x - below).test("=", above - x) & even), below)], above)


def extreme(operator: str, one: Sql, other: Sql, *, skipping: bool) -> Sql:
    """The lesser or the greater. Databases disagree on whether their own functions skip a NULL."""
    test = one.test(operator, other)
    both = case([(test, one), (test.is_("FALSE"), other)])
    return call("COALESCE", both, one, other) if skipping else both


ARITHMETIC: dict[str, Callable[[Sql, Sql], Sql]] = {
    "+": Sql.__add__,
    "-": Sql.__sub__,
    "*": Sql.__mul__,
    "/": _over,
    "^": _power,
    "%%": lambda a, b: a - b * _FLOOR(_over(a, b)),
    "%/%": lambda a, b: _FLOOR(_over(a, b)),
}


@cache
def elementwise(dialect: Dialect) -> dict[str, Function]:
    """A formula's functions of one number."""
    exp = dialect.exp
    return {
        **{name: partial(call, name.upper()) for name in _SAME_NAME},
        "asin": lambda x: _where(_ABS(x).test("<=", 1), "ASIN", x),
        "acos": lambda x: _where(_ABS(x).test("<=", 1), "ACOS", x),
        "acosh": lambda x: _where(x.test(">=", 1), "ACOSH", x),
        "atanh": lambda x: _where(_ABS(x).test("<", 1), "ATANH", x),
        "+": lambda x: x,
        "-": Sql.__neg__,
        "sign": lambda x: cast(call("SIGN", x)),
        "ceiling": partial(call, "CEIL"),
        "sqrt": _sqrt,
        "log": ln,
        "log10": lambda x: ln(x) / math.log(10),
        "log2": lambda x: ln(x) / math.log(2),
        "log1p": lambda x: ln(1 + x),
        "exp": exp,
        "expm1": partial(_expm1, exp),
        "qlogis": lambda x: ln(_over(x, 1 - x)),
        "plogis": lambda x: 1 / (1 + exp(-x)),
        "pnorm": partial(_normal, exp),
    }


def inverse_link(dialect: Dialect, link: Link, eta: Sql) -> Sql:
    """The mean at a linear predictor."""
    if LINKS.get(link.name) is not link:
        raise LinkfitError(f"Your own {link.name} link has no SQL. Use scale='link', and apply its inverse yourself.")
    known = elementwise(dialect)
    inverses: dict[str, Function] = {
        "identity": known["+"],
        "log": known["exp"],
        "logit": known["plogis"],
        "probit": lambda eta: dialect.let(eta, known["pnorm"]),
        "cloglog": lambda eta: dialect.let(known["exp"](eta), lambda hazard: -known["expm1"](-hazard)),
        "cauchit": lambda eta: call("ATAN2", 1, -eta) / math.pi,
        "inverse": partial(_over, literal(1)),
        "sqrt": lambda eta: eta**2,
        "inverse_squared": lambda eta: dialect.let(eta, lambda each: _over(literal(1), _sqrt(each))),
    }
    return inverses[link.name](eta)
