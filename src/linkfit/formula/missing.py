"""Which missing values make an expression missing, as far as its form tells."""

from collections.abc import Iterable, Iterator

from linkfit.formula import summaries
from linkfit.formula.calls import bind
from linkfit.formula.syntax import Call, Chain, Constant, Name, Node, children, is_na

_NEVER_MISSING = frozenset(["is.na", "c", "addNA", "paste", "paste0", *summaries.FUNCTIONS])
_CONDITIONAL_BY_OPTION = {"pmin": "na.rm", "pmax": "na.rm", "factor": "exclude", "ordered": "exclude"}


def sources_of_missing(nodes: Iterable[Node]) -> Iterator[Node]:
    """The parts of some expressions that make them missing in any row where they are missing themselves.

    Each is a column, NA itself, or a part such as `ifelse(k == 1, 0, z)` that has to be evaluated to tell.
    """
    for node in nodes:
        if isinstance(node, Name) or (isinstance(node, Constant) and is_na(node.value)):
            yield node
        elif _is_conditional(node):
            if isinstance(node, Call) and node.function == "ifelse":
                yield from sources_of_missing([bind(node)["test"]])
            yield node
        elif isinstance(node, Chain) and "%in%" in node.operators:
            after = node.operators[::-1].index("%in%")
            yield from sources_of_missing(node.operands[len(node.operands) - after :])
        elif not (isinstance(node, Call) and node.function in _NEVER_MISSING):
            yield from sources_of_missing(children(node))


def _is_conditional(node: Node) -> bool:
    """Whether a missing argument makes the result missing in some rows and not in others."""
    if isinstance(node, Chain):
        return node.operators[0] in ("&", "|")
    if not isinstance(node, Call):
        return False
    option = _CONDITIONAL_BY_OPTION.get(node.function)
    return node.function == "ifelse" or (option is not None and option in bind(node))
