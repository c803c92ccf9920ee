"""The fitted equation, as text and as LaTeX."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from linkfit.formula.products import Product
from linkfit.formula.syntax import Call, Constant, spell, title
from linkfit.render.latex import math_name
from linkfit.render.results import Equation
from linkfit.render.sheet import WIDTH, one_line
from linkfit.reporting.natural import Summand, as_scheffe, coded_products, digits_needed, multiplied_out
from linkfit.reporting.random_effects import random_legend, random_symbols
from linkfit.reporting.remarks import left_out
from linkfit.reporting.subject import Subject
from linkfit.reporting.terms import SURFACE_GROUPS, Names, crossed, function_of

_TYPESET_WIDTH = 70
_BASES = ("poly", "ns", "bs", "s", "te")


class Spelling(NamedTuple):
    """How the parts of an equation are written. `functions` has a template for each that has a sign of its own."""

    name: Callable[[str], str]
    figure: Callable[[str], str]
    times: str
    functions: dict[str, str]


def _typeset(figure: str) -> str:
    figure = re.sub(r"e\+?(-?)0*(\d+)", r" \\times 10^{\1\2}", figure)
    return {"Inf": r"\infty", "NaN": r"\text{NaN}"}.get(figure, figure)


_TEXT = Spelling(one_line, str, " * ", {})
_LATEX = Spelling(math_name, _typeset, r" \cdot ", {"sqrt": r"\sqrt{{{}}}"})


def build_equation(subject: Subject, labels: dict[str, str], digits: int, *, natural: bool = False) -> Equation:
    """Write an equation for each linear predictor, and say what its symbols stand for.

    If `natural`, factors in coded units are multiplied out.
    """
    text: list[str] = []
    latex: list[str] = []
    for part, output in [(each, output) for each in subject.parts for output in each.outputs]:
        names = Names(part.encoder, labels)
        summands, shown = list(_coefficients(part, names, output, natural=natural)), digits
        if natural:
            coded, summands = summands, as_scheffe(subject, multiplied_out(summands, subject.coding))
            shown = digits_needed(subject, coded, summands, digits)
        plain, typeset = (list(_written(part, names, summands, shown, way)) or ["0"] for way in (_TEXT, _LATEX))
        left = _left(subject, names, output, _TEXT)
        indent = min(len(left), WIDTH // 3) + 1
        text.append(
            f"{left} = " + f"\n{' ' * indent}".join(_lines(plain, plain, WIDTH - indent, len(left) + 3 - indent))
        )
        right = " \\\\\n&\\quad ".join(_lines(typeset, plain, _TYPESET_WIDTH, 0))
        latex.append(f"{_left(subject, names, output, _LATEX)} &= {right}")
    lines = (_legend(part, Names(part.encoder, labels), digits, natural=natural) for part in subject.parts)
    legend = list(dict.fromkeys(chain(*lines)))
    latex += (f"&{math_name(line)}" for line in legend)
    body = " \\\\\n".join(latex)
    parts = [*text, "\n".join(map(one_line, legend))]
    return Equation.of("\n\n".join(filter(None, parts)), f"\\begin{{aligned}}\n{body}\n\\end{{aligned}}")


def _left(subject: Subject, names: Names, output: int, way: Spelling) -> str:
    template, *parts = subject.wording(output, names).equation
    if parts[0] in way.functions and len(parts) == 2:
        return way.functions[parts[0]].format(way.name(parts[1]))
    return template.format(*map(way.name, parts))


def _coefficients(subject: Subject, names: Names, output: int, *, natural: bool) -> Iterator[Summand]:
    """Each with what it multiplies, the coded factors set apart if `natural`. Dropped columns add nothing."""
    encoder, solution = subject.encoder, subject.estimate.solution

    def pieces(at: int, full: bool) -> list[tuple[Product, tuple[str, ...]]]:
        if products := natural and coded_products(subject, at):
            return [(each, ()) for each in products]
        return [((), (symbol,)) for symbol in _symbols(names, at, full)]

    cells: dict[int, Sequence[tuple[Product, tuple[str, ...]]]] = dict.fromkeys(range(encoder.formula.intercept), ())
    for term in subject.terms.values():
        cells.update(zip(term.columns, crossed(list(map(pieces, term.variables, term.full))), strict=True))
    for column, cell in cells.items():
        place = subject.place(output, column)
        value = solution.estimates[place]
        if solution.fitted[place] and (value or not subject.selects):
            yield Summand(value, tuple(chain(*(own for own, _ in cell))), tuple(chain(*(rest for _, rest in cell))))


def _written(subject: Subject, names: Names, summands: list[Summand], digits: int, way: Spelling) -> Iterator[str]:
    """Each summand with its sign, and then any random effects and offsets."""
    for value, factors, others in summands:
        powers = (names.of(name) + f"^{power}" * (power > 1) for name, power in Counter(factors).items())
        symbols = [way.figure(_figure(abs(value), digits)), *map(way.name, (*powers, *others))]
        yield ("- " if value < 0 else "+ ") + way.times.join(symbols)
    yield from (f"+ {way.times.join(map(way.name, symbols))}" for symbols in random_symbols(subject, names))
    yield from (f"+ {way.name(names.relabelled(title(offset)))}" for offset in subject.encoder.formula.offsets)


def _figure(value: float, digits: int) -> str:
    return f"{value:.{digits}g}".replace("inf", "Inf").replace("nan", "NaN")


def _symbols(names: Names, at: int, full: bool) -> list[str]:
    if names.by_level(at, full):
        return [f"[{names.variable(at)} = {level}]" for level in names.parts(at, full)]
    columns = names.encoder.variables[at].column_names(full=full)
    if function_of(names.encoder, at) in SURFACE_GROUPS:
        return [names.of(column.replace(":", " * ")) for column in columns]
    return [names.labels.get(column) or names.relabelled(column) for column in columns]


def _lines(summands: list[str], plain: list[str], width: int, used: int) -> list[str]:
    """Break between summands, going by the length of their plain spelling."""
    first = summands[0]
    lines = [first.removeprefix("+ ") if first[0] != "-" else "-" + first[2:]]
    used = used + len(plain[0])
    for summand, size in zip(summands[1:], map(len, plain[1:]), strict=True):
        if (used := used + size + 1) > width:
            lines.append(summand)
            used = size
        else:
            lines[-1] += f" {summand}"
    return lines


def _legend(subject: Subject, names: Names, digits: int, *, natural: bool) -> Iterator[str]:
    encoder, estimate = subject.encoder, subject.estimate
    for place, name in zip(estimate.index.free_places, subject.free_names(names), strict=True):
        value = _figure(estimate.solution.estimates[place], digits)
        yield f"{estimate.likelihood.free_name}: {name} = {value}"
    if any(any(map(names.by_level, term.variables, term.full)) for term in subject.terms.values()):
        yield "A condition in [ ] is 1 where it holds, and otherwise 0."
    for name, (low, high) in () if natural else subject.coding.items():
        yield f"{names.of(name)} is in coded units: {_standardized(name, (low + high) / 2, (high - low) / 2)}."
    for at in subject.variables:
        variable = encoder.variables[at]
        function = function_of(encoder, at)
        match variable.expression:
            case _ if variable.name in subject.coding:
                continue
            case Call("scale", (inner,), (("center", Constant(float(center))), ("scale", Constant(float(scale))))):
                (symbol,) = _symbols(names, at, False)
                yield f"{symbol} is {_standardized(names.relabelled(spell(inner)), center, scale)}."
            case _ if function in _BASES or (variable.levels and variable.contrast != "treatment"):
                kind = f"{variable.contrast} contrasts" if variable.levels else "basis functions"
                yield f"{names.relabelled(variable.name)} enters by {kind}, as in model_matrix()."
    yield from random_legend(subject, names, digits)
    yield from left_out(subject)
    if subject.estimate.aliased:
        yield "Aliased columns are left out."
    if subject.estimate.solution.limit:
        yield "Separation leaves some coefficients no finite estimate, so use predict() to evaluate this."


def _standardized(name: str, center: float, scale: float) -> str:
    return f"({name} {'+' if center < 0 else '-'} {abs(center):.7g}) / {scale:.7g}"
