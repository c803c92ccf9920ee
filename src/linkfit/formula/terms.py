"""Expand a formula's operators into a list of terms, in R's order."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import combinations
from typing import NamedTuple, TypeGuard

from linkfit.formula.parser import parse_formula
from linkfit.formula.syntax import Call, Chain, Constant, Name, Node, names_in, spell, title, walk

MOST_TERMS = 200_000
_MOST_PRODUCTS = 1_000_000
GROUP_PRODUCTS: dict[str, Callable[[Sequence[str]], list[tuple[str, ...]]]] = {
    "FO": lambda names: [(name,) for name in names],
    "TWI": lambda names: list(combinations(names, 2)),
    "PQ": lambda names: [(name, name) for name in names],
}
"""For each group of a surface's terms, which of its factors are multiplied in each column."""

MEAN = ""
PARTS = ("zero", "dispersion")
"""The parts that a model can have besides its mean. A formula has their terms inside calls, as in `zero(x + g)`."""

_TERM_OPERATORS = {"+", "-", "*", "/", ":", "^", "%in%"}

Term = tuple[int, ...]
"""The positions of a term's variables, ascending."""


class Part(NamedTuple):
    """A linear predictor with terms of its own."""

    name: str
    intercept: bool


def within(part: str, text: str) -> str:
    """Terms or columns, marked as those of a part."""
    return f"{part}({text})" if part else text


def part_name(part: str) -> str:
    """What users call a part."""
    return part or "mean"


def unwrapped(node: Node) -> tuple[str, Node]:
    """The part that an expression is marked as belonging to, and the expression itself."""
    match node:
        case Call(function, (inner,), ()) if function in PARTS:
            return function, inner
    return MEAN, node


@dataclass(frozen=True)
class Formula:
    """A formula with its operators and its dot expanded.

    Attributes
    ----------
    response
        The left side, if there is one.
    variables
        The distinct expressions that terms are made of, in order of first mention.
    terms
        Part by part: main effects first, then two-way interactions, and so on.
    offsets
        The expressions inside `offset(...)`.
    intercept
        Whether any part has one.
    parts, owners
        If there is more than the mean: all parts, and the part of each variable. No two parts share a variable.
    random
        The random terms, each as what varies, a bar and one grouping.
    strata
        The expressions inside `strata(...)`, whose combinations take the place of the intercept.
    """

    response: Node | None
    variables: tuple[Node, ...]
    terms: tuple[Term, ...]
    offsets: tuple[Node, ...]
    intercept: bool
    parts: tuple[Part, ...] = ()
    owners: tuple[str, ...] = ()
    random: tuple[Chain, ...] = ()
    strata: tuple[Node, ...] = ()

    @property
    def intercepts(self) -> dict[str, bool]:
        """Whether each part has an intercept, the mean first."""
        return dict(self.parts) or {MEAN: self.intercept}

    def owner(self, variable: int) -> str:
        """The part that a variable belongs to."""
        return self.owners[variable] if self.owners else MEAN

    def part(self, name: str) -> "Formula":
        """One part as a formula by itself."""
        if not self.parts:
            return self
        own = {at: rank for rank, at in enumerate(at for at, owner in enumerate(self.owners) if owner == name)}
        return Formula(
            self.response,
            tuple(self.variables[at] for at in own),
            tuple(tuple(own[at] for at in term) for term in self.terms if term[0] in own),
            self.offsets if name == MEAN else (),
            self.intercepts[name],
            random=self.random if name == MEAN else (),
            strata=self.strata if name == MEAN else (),
        )

    def with_terms(self, terms: Iterable[Term]) -> "Formula":
        """The formula with other terms of its variables, put in order."""
        ranks = list(self.intercepts)
        return replace(self, terms=tuple(sorted(terms, key=lambda term: (ranks.index(self.owner(term[0])), len(term)))))

    def written(self, term: Term, spelling: Callable[[Node], str] = spell) -> str:
        """A term as text."""
        return within(self.owner(term[0]), ":".join(spelling(self.variables[at]) for at in term))

    @cached_property
    def term_labels(self) -> tuple[str, ...]:
        """The name of each term."""
        return tuple(self.written(term, title) for term in self.terms)

    @cached_property
    def predictor_names(self) -> tuple[str, ...]:
        """The columns that the right side reads."""
        nodes = self.variables + self.offsets
        return tuple(dict.fromkeys(name.name for node in nodes for name in names_in(node)))

    @cached_property
    def smooths(self) -> tuple[Call, ...]:
        """The penalized splines among the variables."""
        return tuple(filter(is_smooth, self.variables))

    @cached_property
    def reaches(self) -> tuple[frozenset[int], ...]:
        """Each term's variables, with the first-order ones below a surface's. One within another is marginal to it."""
        if not any(map(is_group, self.variables)):
            return tuple(map(frozenset, self.terms))
        reads = [set(node.arguments) if is_group(node) else {node} for node in self.variables]
        first = [not is_group(node) or node.function == "FO" for node in self.variables]

        def below(at: int, term: Term) -> set[int]:
            if first[at] and (len(term) == 1 or is_group(self.variables[at])):
                return {at}
            return {at, *(low for low, own in enumerate(reads) if first[low] and own & reads[at])}

        return tuple(frozenset().union(*(below(at, term) for at in term)) for term in self.terms)

    @property
    def right(self) -> str:
        """The right side as text."""
        if self.parts:
            return " + ".join(within(name, self.part(name).right) for name, _ in self.parts)
        pieces = [] if self.intercept or self.strata else ["0"]
        pieces += map(self.written, self.terms)
        pieces += (f"offset({spell(offset)})" for offset in self.offsets)
        pieces += (f"({spell(term)})" for term in self.random)
        pieces += (f"strata({spell(node)})" for node in self.strata)
        return " + ".join(pieces) or "1"

    def __str__(self) -> str:
        return f"{spell(self.response) if self.response else ''} ~ {self.right}".lstrip()


@lru_cache(maxsize=256)
def expand(text: str, dot: tuple[str, ...] = ()) -> Formula:
    """Expand a formula. `dot` holds the columns that `.` stands for."""
    parsed = parse_formula(text)
    algebra = _Algebra(dot)
    found = sorted(algebra.terms(parsed.right), key=len)
    nodes = [node for _, node in algebra.variables.values()]
    owners = [owner for owner, _ in algebra.variables]
    offsets: list[Node] = []
    random = []
    strata: list[Node] = []
    terms = []
    for term in found:
        for at in term:
            _check_role(nodes[at], parsed.left, {owners[other] for other in term}, alone=len(term) == 1)
        node = nodes[min(term)]
        if isinstance(node, Call) and node.function == "offset":
            offsets += node.arguments
        elif is_strata(node):
            strata += node.arguments
        elif is_random(node):
            random.append(node)
        else:
            terms.append(sorted(term))
    used = {at: rank for rank, at in enumerate(sorted({at for term in terms for at in term}))}
    variables = tuple(nodes[at] for at in used)
    renumbered = tuple(tuple(used[at] for at in term) for term in terms)
    intercept = any(algebra.intercepts.values()) and not strata
    formula = Formula(
        parsed.left, variables, renumbered, tuple(offsets), intercept, (), (), tuple(random), tuple(strata)
    )
    if len(algebra.intercepts) == 1:
        return formula
    parts = tuple(Part(name, algebra.intercepts[name]) for name in (MEAN, *PARTS) if name in algebra.intercepts)
    return replace(formula, parts=parts, owners=tuple(owners[at] for at in used)).with_terms(renumbered)


def is_random(node: Node) -> TypeGuard[Chain]:
    """Whether a term is what varies, a bar and a grouping."""
    return isinstance(node, Chain) and node.operators in (("|",), ("||",))


def is_strata(node: Node) -> TypeGuard[Call]:
    """Whether a term marks matched sets."""
    return isinstance(node, Call) and node.function == "strata"


def is_group(node: Node) -> TypeGuard[Call]:
    """Whether a variable is a group of a surface's terms."""
    return isinstance(node, Call) and node.function in GROUP_PRODUCTS


def is_smooth(node: Node) -> TypeGuard[Call]:
    """Whether a variable is a penalized spline."""
    return isinstance(node, Call) and node.function in ("s", "te")


def grouping_parts(node: Node) -> list[Node]:
    """The expressions whose combinations are the groups, as `a` and `b` are of `a:b`."""
    match node:
        case Chain(operators, operands) if set(operators) == {":"}:
            return list(operands)
        case Chain():
            raise node.place.error("After the bar goes g, a:b or a/b. For crossed factors, write (1 | a) + (1 | b).")
    return [node]


def _unnested(term: Chain) -> list[Node]:
    """`(x | a/b)` is `(x | a) + (x | a:b)`."""
    if len(term.operators) > 1:
        raise term.place.error("A random term has one bar, as in (x | g). For a logical 'or', write I(a | b | c).")
    varies, groups = term.operands
    nested = isinstance(groups, Chain) and set(groups.operators) == {"/"}
    parts: list[Node] = []
    terms: list[Node] = []
    for level in groups.operands if isinstance(groups, Chain) and nested else [groups]:
        parts += grouping_parts(level)
        if not all(map(names_in, parts)):
            raise level.place.error("After the bar goes the column that marks the groups, as in (1 | patient).")
        key = Chain((":",) * (len(parts) - 1), tuple(parts), groups.place) if parts[1:] else parts[0]
        terms.append(replace(term, operands=(varies, key)))
    return terms


def _check_role(node: Node, response: Node | None, parts: set[str], *, alone: bool) -> None:
    if len(parts) > 1:
        raise node.place.error("Terms of different parts cannot interact. Write the interaction inside one of them.")
    if node == response:
        raise node.place.error(
            f"The response {title(node)!r} cannot also be a predictor. Remove it from the right side."
        )
    if isinstance(node, Call) and node.function == "offset":
        if parts != {MEAN}:
            raise node.place.error("Only the mean can have an offset. In another part, use its contents as a term.")
        if not alone:
            raise node.place.error("An offset cannot be part of an interaction. Add it on its own with '+'.")
        if len(node.arguments) != 1 or node.keywords:
            raise node.place.error("offset() takes one expression, as in offset(log(exposure)).")
    if not isinstance(node, Name) and (inner := [each for each in list(walk(node))[1:] if is_smooth(each)]):
        raise inner[0].place.error("A smooth is a term by itself, and cannot stand inside a call or a random term.")
    if (is_random(node) or is_strata(node)) and not (alone and parts == {MEAN}):
        raise node.place.error("A random term or strata() is added by itself, with '+', and only to the mean.")
    if not names_in(node):
        raise node.place.error(f"{spell(node)} reads no column, so it cannot be a term. Remove it.")


_Terms = dict[frozenset[int], None]
"""An ordered set of terms."""


class _Algebra:
    """Wilkinson and Rogers' operators on ordered sets of terms."""

    def __init__(self, dot: tuple[str, ...]) -> None:
        self.variables: dict[tuple[str, str], tuple[int, Node]] = {}
        self.intercepts = {MEAN: True}
        self._part = MEAN
        self._dot = dot

    def terms(self, node: Node, *, adding: bool = True) -> _Terms:
        match node:
            case Name("."):
                return self._other_columns(node)
            case Constant(value):
                if value not in (0, 1):
                    raise _not_a_term(node)
                self.intercepts[self._part] = bool(value) == adding
                return {}
            case Call("(", (Chain(operators) as inner,)) if operators[0] not in _TERM_OPERATORS:
                return self._main_effects(_unnested(inner) if operators[0] in ("|", "||") else [inner])
            case Call("(" | "+", (inner,)):
                return self.terms(inner, adding=adding)
            case Call("-", (inner,)):
                self.terms(inner, adding=not adding)
                return {}
            case Call("SO" | "TWI"):
                return self._main_effects(self._surface_groups(node))
            case Call(function, (inner,), ()) if function in PARTS and self._part == MEAN:
                return self._of_part(function, inner, adding)
            case Chain():
                return self._chain(node, adding)
        return self._variable(node, adding)

    def _variable(self, node: Node, adding: bool) -> _Terms:
        """`s(x, by = g)` is `g + s(x):g`, as each curve is centred. Its removal leaves `g`."""
        if not (is_smooth(node) and (by := dict(node.keywords).get("by"))):
            return self._main_effects([node])
        level = self._main_effects([by])
        curve = self._main_effects([replace(node, keywords=tuple(each for each in node.keywords if each[0] != "by"))])
        return (level if adding else {}) | _products(curve, level, node)

    def _other_columns(self, dot: Node) -> _Terms:
        if not self._dot:
            raise dot.place.error("'.' stands for the other columns, and there are none. Name the predictors.")
        return self._main_effects(Name(name, dot.place) for name in self._dot)

    def _of_part(self, name: str, inner: Node, adding: bool) -> _Terms:
        if not adding and name not in self.intercepts:
            raise inner.place.error(f"The model has no {name} part to remove this from.")
        self.intercepts.setdefault(name, True)
        self._part = name
        terms = self.terms(inner, adding=adding)
        self._part = MEAN
        return terms

    def _surface_groups(self, call: Call) -> list[Node]:
        match call:
            case Call("SO", arguments, keywords):
                parts = ("FO", "TWI", "PQ") if len(arguments) > 1 else ("FO", "PQ")
                return [Call(part, arguments, keywords, call.place) for part in parts]
            case Call("TWI", (), ((key, Call("~", (inner,))),)) if "formula".startswith(key):
                return self._chosen_pairs(inner)
        return [call]

    def _chosen_pairs(self, formula: Node) -> list[Node]:
        """The two-way terms of `TWI(formula = )`: one TWI if they are all pairs of some columns, or else one each."""
        inner = _Algebra(self._dot)
        pairs = [sorted(term) for term in inner.terms(formula) if len(term) == 2]
        if not pairs:
            raise formula.place.error("This has no two-way interaction. Write one such as ~ a * (b + c).")
        nodes = [node for _, node in inner.variables.values()]
        used = sorted({at for pair in pairs for at in pair})
        groups = [used] if len(pairs) == math.comb(len(used), 2) else pairs
        return [Call("TWI", tuple(nodes[at] for at in group), (), formula.place) for group in groups]

    def _main_effects(self, nodes: Iterable[Node]) -> _Terms:
        known = self.variables
        part = self._part
        return {frozenset([known.setdefault((part, spell(node)), (len(known), node))[0]]): None for node in nodes}

    def _chain(self, node: Chain, adding: bool) -> _Terms:
        if node.operators[0] in ("|", "||"):
            raise node.place.error("A random term goes in brackets, as in (1 | g). For a logical 'or', write I(a | b).")
        if not _TERM_OPERATORS.issuperset(node.operators):
            raise node.place.error("Outside a call, operators combine terms. Put a calculation inside I(...).")
        left = self.terms(node.operands[0], adding=adding)
        for operator, operand in zip(node.operators, node.operands[1:], strict=True):
            if operator == "+":
                left |= self.terms(operand, adding=adding)
            elif operator == "-":
                for term in self.terms(operand, adding=not adding):
                    left.pop(term, None)
            elif operator == "^":
                left = _power(left, operand, node)
            else:
                left = _interact(operator, left, self.terms(operand, adding=adding), node)
            _check_count(len(left), MOST_TERMS, node)
        return left


def _interact(operator: str, left: _Terms, right: _Terms, node: Node) -> _Terms:
    if not left or not right:
        raise node.place.error(f"'{operator}' needs a term on each side. Put a calculation inside I(...).")
    if operator == "%in%":
        return _products(left, {frozenset().union(*right): None}, node)
    if operator == "/":
        return left | _products({frozenset().union(*left): None}, right, node)
    products = _products(left, right, node)
    return products if operator == ":" else left | right | products


def _power(base: _Terms, exponent: Node, node: Node) -> _Terms:
    if len(base) < 2:
        raise node.place.error(
            f"'^' crosses terms, so on one variable it does nothing. Write I({spell(node)}) for a power."
        )
    order = exponent.value if isinstance(exponent, Constant) else None
    if not isinstance(order, float) or not order.is_integer() or order < 1:
        raise exponent.place.error("The order of interactions must be a whole number from 1 up, as in (a + b + c)^2.")
    terms = base
    for _ in range(min(int(order), len(base)) - 1):
        terms = _products(base, terms, node)
    return terms


def _products(left: _Terms, right: _Terms, node: Node) -> _Terms:
    _check_count(len(left) * len(right), _MOST_PRODUCTS, node)
    products: _Terms = {}
    for one in left:
        products |= {one | other: None for other in right}
        _check_count(len(products), MOST_TERMS, node)
    return products


def _check_count(count: int, most: int, node: Node) -> None:
    if count > most:
        raise node.place.error(f"This expands to more than the limit of {MOST_TERMS:,} terms. Use fewer interactions.")


def _not_a_term(node: Constant) -> Exception:
    if isinstance(node.value, str):
        return node.place.error(f"A string is not a term. To name a column, use backticks: `{node.value}`.")
    return node.place.error("The only numbers that are terms are 0 and 1. Put a calculation inside I(...).")
