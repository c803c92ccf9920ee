"""Terms for rows that have each been repeated, which `lump` would otherwise count as more rows."""

from inspect import signature

from linkfit.formula.calls import bind, function_of
from linkfit.formula.parser import parse_formula
from linkfit.formula.syntax import Call, Chain, Constant, Node, spell, with_children


def for_repeated_rows(terms: str | None, times: int) -> str | None:
    """A right-hand side that pools the same levels when each row occurs so many times."""
    if terms is None or "lump(" not in terms.replace(" ", ""):
        return terms
    return spell(_scaled(parse_formula(f"~ {terms.strip().removeprefix('~')}").right, times))


def _scaled(node: Node, times: int) -> Node:
    node = with_children(node, lambda child: _scaled(child, times))
    if not (isinstance(node, Call) and node.function == "lump"):
        return node
    bound = bind(node)
    place = node.place
    learn = function_of(node).learn
    assert learn is not None
    least = bound.get("min", Constant(signature(learn).parameters["min"].default, place))
    bound["min"] = Chain(("*",), (Constant(times, place), Call("(", (least,), (), place)), place)
    return Call("lump", (bound.pop("x"),), tuple(bound.items()), place)
