"""Write one formula in terms of another, and find a term by the name that a user gives it."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace

from linkfit.errors import FormulaError, listing, suggestion
from linkfit.formula.encoder import Encoder
from linkfit.formula.parser import parse_expression, parse_formula
from linkfit.formula.products import (
    in_single_terms,
    product_name,
    taken_apart,
    term_products,
    with_squares,
)
from linkfit.formula.syntax import Call, Chain, Name, Node, spell, walk, with_children
from linkfit.formula.terms import MEAN, PARTS, Formula, expand, is_group, is_random, is_strata, unwrapped, within


def updated(encoder: Encoder, text: str, *, aliases: bool = False) -> Formula:
    """The formula that results when each `.` stands for that side of the encoder's formula.

    Where the right side has a dot, or with `aliases`, `rank` means the term written `factor(rank)`, but not within a
    random term.
    """
    if isinstance(text, str) and "~" not in text:
        text = f"~ {'. ' if text.lstrip().startswith(('+', '-')) else ''}{text}"
    change = parse_formula(text)
    old = parse_formula(str(encoder.formula))
    mentioned = list(walk(change.right))
    dotted = any(map(_is_dot, mentioned))
    aliases = aliases or dotted
    # Whoever writes out factor(rank) in the same breath means something else by rank.
    stand_ins = {name: node for name, node in _aliases(encoder).items() if aliases and node not in mentioned}
    new = _substituted(change.right, stand_ins, calls=False)
    new = with_squares(new, encoder.formula)
    right = _changed(new, encoder) if dotted else spell(new)
    left = old.left
    if change.left and old.left:
        whole = isinstance(change.left, Name) or not isinstance(old.left, Chain)
        left = _substituted(
            change.left, {".": old.left if whole else Call("(", (old.left,), (), old.left.place)}, calls=True
        )
    return expand(f"{spell(left) if left else ''} ~ {right}")


def _changed(right: Node, encoder: Encoder) -> str:
    """As `undotted`. A surface's groups are taken apart if the change concerns single terms of theirs."""
    old = encoder.formula
    plain = undotted(right, old)
    if not any(map(is_group, (*old.variables, *(whole := expand(f"~ {plain}")).variables))):
        return plain
    apart = expand(f"~ {undotted(taken_apart(right), in_single_terms(old))}")
    # Counted group by group, a term that is there twice shows.
    columns = sum(len(term_products(whole, term) or [()]) for term in whole.terms)
    same = set(term_keys(apart)) == set(term_keys(in_single_terms(whole))) and columns == len(apart.terms)
    # Whoever removes a whole group means it.
    before = old if same else in_single_terms(old)
    categorical = {variable.name for variable in encoder.variables if variable.levels}
    _require_hierarchy(apart, [name for name in before.term_labels if name not in categorical])
    return plain if same else apart.right


def _require_hierarchy(formula: Formula, factors: Iterable[str]) -> None:
    """Refuse a square or an interaction without some first-order terms."""
    products = [each for term in formula.terms for each in term_products(formula, term) or ()]
    for name in factors:
        if (name,) not in products and (above := [product_name(each) for each in products if name in each]):
            raise FormulaError(
                f"Without {name}, a model with {listing(above)} would depend on where {name} is coded 0. "
                f"Remove those too, as in '. ~ . - {' - '.join([name, *above])}', or write out the formula."
            )


def undotted(right: Node, old: Formula) -> str:
    """A right side with a formula's terms for its dots.

    Offsets, a missing intercept and the other parts stay out of interactions. A dot within a part is that part's terms.
    """
    calls = [node for node in walk(right) if unwrapped(node)[0] and any(map(_is_dot, walk(node)))]
    restated = {unwrapped(node)[0] for node in calls}
    mean = old.part(MEAN)
    kept = ["0"] * (not (mean.intercept or mean.strata)) + [f"offset({spell(offset)})" for offset in old.offsets]
    kept += (within(name, old.part(name).right) for name, _ in old.parts[1:] if name not in restated)
    # Unless a change mentions random terms or strata, they stay outside the dot, so that `.^2` does not cross them.
    if not any(is_random(node) or is_strata(node) for node in walk(right)):
        kept += (f"({spell(term)})" for term in mean.random)
        kept += (f"strata({spell(node)})" for node in mean.strata)
        mean = replace(mean, random=(), strata=(), intercept=mean.intercept or bool(mean.strata))
    if len(mean.terms) < 2:
        right = _without_powers(right)
    right = _with_parts_undotted(right, old)
    terms = parse_formula(str(replace(mean, offsets=(), intercept=mean.intercept or bool(mean.terms)))).right
    return " + ".join([*kept, spell(_substituted(right, {".": Call("(", (terms,), (), terms.place)}, calls=False))])


def _with_parts_undotted(node: Node, old: Formula) -> Node:
    name, inner = unwrapped(node)
    if not name:
        return with_children(node, lambda child: _with_parts_undotted(child, old))
    if not any(map(_is_dot, walk(inner))):
        return node
    own = old.part(name) if name in old.intercepts else Formula(None, (), (), (), True)
    return parse_expression(within(name, undotted(inner, own)))


def _without_powers(node: Node) -> Node:
    """Read `.^2` as `.`, for a model that has no two terms to cross."""
    if not isinstance(node, Chain):
        return node
    if node.operators == ("^",) and _is_dot(node.operands[0]):
        return node.operands[0]
    return replace(node, operands=tuple(map(_without_powers, node.operands)))


def _is_dot(node: Node) -> bool:
    return isinstance(node, Name) and node.name == "."


def _aliases(encoder: Encoder) -> dict[str, Node]:
    """The factors that go by the name of their column, where nothing else does."""
    spellings = defaultdict(set)
    pairs = list(zip(encoder.formula.variables, encoder.variables, strict=True))
    for node, variable in pairs:
        spellings[variable.name].add(node)
    return {
        v.name: node for node, v in pairs if v.levels and len(spellings[v.name]) == 1 and not isinstance(node, Name)
    }


def _substituted(node: Node, stand_ins: Mapping[str, Node], *, calls: bool) -> Node:
    if isinstance(node, Name):
        return stand_ins.get(node.name, node)
    if isinstance(node, Chain) and (calls or not is_random(node)):
        return replace(node, operands=tuple(_substituted(part, stand_ins, calls=calls) for part in node.operands))
    if isinstance(node, Call) and (calls or node.function in ("(", "-", "+", *PARTS)):
        return replace(node, arguments=tuple(_substituted(part, stand_ins, calls=calls) for part in node.arguments))
    return node


def term_keys(formula: Formula) -> list[frozenset[str]]:
    """Each term as the set of its variables' spellings, by which terms of different formulas compare."""
    spellings = [formula.written((at,)) for at in range(len(formula.variables))]
    return [frozenset(spellings[at] for at in term) for term in formula.terms]


def find_term(encoder: Encoder, text: str) -> int | None:
    """The position of the term that some text names, however it is spaced or its variables ordered."""
    if text in encoder.formula.term_labels:
        return encoder.formula.term_labels.index(text)
    try:
        owner, node = unwrapped(with_squares(parse_expression(text), encoder.formula))
    except FormulaError:
        return None
    parts = node.operands if isinstance(node, Chain) and set(node.operators) == {":"} else (node,)
    aliases = _aliases(encoder)
    keys = term_keys(encoder.formula)
    key = frozenset(within(owner, spell(_substituted(part, aliases, calls=False))) for part in parts)
    return keys.index(key) if key in keys else None


def require_terms(encoder: Encoder, names: Iterable[str]) -> list[int]:
    """The positions of some named terms, all of which the model must have."""
    found = []
    for name in names:
        if (term := find_term(encoder, str(name))) is None:
            raise FormulaError(f"The model has no term {name!r}. {suggestion(name, encoder.formula.term_labels)}")
        found.append(term)
    return found
