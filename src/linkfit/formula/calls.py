"""The table of functions, and the matching of a call's arguments to a function's parameters."""

import math
from dataclasses import replace
from difflib import SequenceMatcher
from itertools import takewhile

from linkfit.errors import FormulaError, suggestion
from linkfit.formula import arithmetic, factors, labels, learned, smooths, splines, summaries
from linkfit.formula.syntax import Call, Constant, Literal, Name, Node, names_in, walk
from linkfit.formula.values import COLUMN_CONVERTERS, Function

FUNCTIONS: dict[str, Function] = {
    name: function
    for module in (arithmetic, factors, labels, learned, smooths, splines, summaries)
    for name, function in module.FUNCTIONS.items()
}
LABEL_FUNCTIONS = frozenset([*factors.FUNCTIONS, *labels.FUNCTIONS])
"""The functions that make a factor."""
CONSTANTS: dict[str, Literal] = {
    "pi": math.pi,
    "T": True,
    "F": False,
    "NA": math.nan,
    "NULL": (),
    **{f"contr.{name}": name for name in factors.CODINGS},
}
"""Names that have a value when no column has taken them."""

_TERMS = ("offset", "SO", "strata")
_ADVICE = {
    "ti t2 lo pspline smooth.spline": "For a smooth curve, use s(x), and for a surface te(x, z).",
    "Surv frailty tt": "linkfit has no survival models. For rates, use family='poisson' with offset(log(time)).",
    "Error": "For an error stratum, use a random term such as (1 | g).",
    "cluster": "For clustered errors, call robust(cluster=) on the fit.",
    "lag lead diff L d cumsum cumprod rank rev sort order ave rollmean seq_along row_number rep": (
        "A term may depend only on its own row. Make a column of this first."
    ),
    "length nrow n levels nlevels table": "Write out the value that it would give.",
    "year month day wday weekdays months format strftime difftime as.POSIXct": (
        "A date is a number of days here. Make a column of this first."
    ),
    "substr substring grepl gsub sub toupper tolower nchar": "Make a column of this first.",
    "if_else case_when recode coalesce replace": "Use ifelse(), which can be nested.",
    "logit": "Use qlogis(p).",
    "probit": "Use qnorm(p).",
    "ln": "Use log(x).",
    "pow power": "Use I(x^2).",
    "pol polym": "Use poly().",
    "lsp": "For a linear spline, use bs(x, knots = c(...), degree = 1).",
    "cr": "For a natural cubic spline, use ns(x, df = 4).",
    "center standardize zscore": "Use scale(x), or scale(x, scale = FALSE) to centre only.",
    "cut2 ntile": "Use cut(x, quantile(x), include.lowest = TRUE).",
    "fct_relevel reorder Treatment": "To choose the reference level, use relevel(x, ref = ).",
    "fct_lump fct_lump_min fct_lump_n fct_other": "To pool rare levels, use lump(x, min = 50).",
    "Q": "Put backticks around a name with spaces: `dose (mg)`.",
}
_ADVICE_FOR = {name: advice for names, advice in _ADVICE.items() for name in names.split()}


def function_of(call: Call) -> Function:
    """The function that a call names."""
    if call.function in FUNCTIONS:
        return FUNCTIONS[call.function]
    if call.function in _TERMS:
        raise call.place.error(f"{call.function}() must be a term of its own, added with '+'.")
    if call.function == "~":
        raise call.place.error("Only a term TWI(formula = ) takes a formula. Remove the '~'.")
    module, _, name = call.function.rpartition(".")
    if module in ("np", "numpy", "math", "pd"):
        raise call.place.error(f"Formulas have no function {call.function!r}, and never run Python. {_advice(name)}")
    raise call.place.error(f"Formulas have no function {call.function!r}. {_advice(call.function)}")


def _advice(name: str) -> str:
    if name in _ADVICE_FOR:
        return _ADVICE_FOR[name]
    known = [other for other in (*FUNCTIONS, *_TERMS) if other[0].isalpha()]
    typed = name.casefold()
    near = [other for other in known if other.casefold() == typed]
    near = near or [other for other in known if _is_slip(typed, other.casefold())]
    if near:
        return f"Did you mean {' or '.join(map(repr, near[:3]))}?"
    return "Make a column of this first. The manual's page on formulas lists the functions."


def _is_slip(typed: str, name: str) -> bool:
    return sorted(typed) == sorted(name) or SequenceMatcher(None, typed, name).ratio() > 0.8


def role(call: Call) -> str:
    """How a call is named in a message."""
    return f"{call.function}()" if call.function[0].isalpha() else f"'{call.function}'"


def bind(call: Call) -> dict[str, Node]:
    """Match arguments to parameters as R does: names first, which may be shortened, then the rest in order."""
    function = function_of(call)
    names = [name for name in function.parameters if name != "*"]
    bound: dict[str, Node] = {}
    for key, value in call.keywords:
        matches = [key] if key in names else [name for name in names if name.startswith(key)]
        if len(matches) != 1 or matches[0] in bound:
            advice = "Give it once." if len(matches) == 1 else suggestion(key, matches or names)
            raise value.place.error(f"{role(call)} cannot take the argument {key!r}. {advice}")
        bound[matches[0]] = value
    if "*" not in function.parameters:
        free = [name for name in names if name not in bound]
        arguments = _with_columns_joined(call) if call.function in ("poly", "s", "te") else call.arguments
        if names == ["x", "na.rm"] and len(arguments) > 1:
            # A second column is not meant for na.rm, which goes by name.
            extra = arguments[1]
            raise extra.place.error(
                f"{role(call)} summarizes one column. To compare in each row, use pmin() or pmax()."
            )
        if len(arguments) > len(free):
            raise call.place.error(f"{role(call)} has too many arguments. It takes {', '.join(names)}.")
        bound.update(zip(free, arguments, strict=False))
    if absent := [name for name in function.required if name not in bound]:
        raise call.place.error(f"{role(call)} needs the argument {absent[0]!r}.")
    return bound


def _with_columns_joined(call: Call) -> tuple[Node, ...]:
    """The arguments, with `poly(x, z, 2)` read as `poly(cbind(x, z), 2)`."""
    columns = tuple(takewhile(names_in, call.arguments))
    if len(columns) < 2:
        return call.arguments
    return (Call("cbind", columns, (), call.place), *call.arguments[len(columns) :])


def learns(call: Call) -> bool:
    """Whether a call has something to learn from the rows."""
    if call.frozen or function_of(call).learn is None:
        return False
    return call.function != "factor" or len(call.arguments) != 1 or bool(call.keywords)


def takes_position(node: Node) -> bool:
    """Whether this is a call that picks a reference level by its position."""
    if not (isinstance(node, Call) and node.function == "C"):
        return numeric_ref(node) is not None
    bound = bind(node)
    coding = bound.get("contrast")
    return "base" in bound or (
        isinstance(coding, Call) and coding.function.startswith("contr.") and "base" in bind(coding)
    )


def numeric_ref(node: Node) -> Constant | None:
    """The `ref` of a call to `relevel`, if it is a number."""
    ref = bind(node)["ref"] if isinstance(node, Call) and node.function == "relevel" else None
    return ref if isinstance(ref, Constant) and isinstance(ref.value, float) else None


def with_words_read(call: Call) -> Call:
    """A call in which `T` or `sum` is a constant wherever no column could stand, whatever columns the data has."""
    try:
        parameters = function_of(call).parameters
        roles = {id(node): parameter for parameter, node in bind(call).items()}
    except FormulaError:
        return call  # The evaluator will say what is wrong.

    def read(node: Node) -> Node:
        parameter = roles.get(id(node), "*")
        if not isinstance(node, Name) or parameter not in parameters:
            return node
        if parameter == "contrast" and node.name in factors.CODINGS:
            return Constant(node.name, node.place, word=node.name)
        if node.name in CONSTANTS and parameters[parameter] not in COLUMN_CONVERTERS:
            return Constant(CONSTANTS[node.name], node.place, word=node.name)
        return as_word(node) if parameter in ("yes", "no") else node

    keywords = tuple((key, read(value)) for key, value in call.keywords)
    return replace(call, arguments=tuple(map(read, call.arguments)), keywords=keywords)


def as_word(node: Node) -> Node:
    """A node in a place where `T` or `NA` is likely the constant, so that a column `t` or `Na` is no rival."""
    return replace(node, exact=True) if isinstance(node, Name) and node.name in CONSTANTS else node


def gives_labels(node: Node) -> bool:
    """Whether an expression names levels itself, so that they are not the values of a column."""
    return any("labels" in bind(part) for part in walk(node) if isinstance(part, Call))
