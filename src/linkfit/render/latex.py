"""LaTeX: tables for the `booktabs` package, and names within mathematics."""

import re

from linkfit.render.sheet import Row, Sheet, one_line

_SELF_ESCAPING = {letter: "\\" + letter for letter in "&%$#_{}"}
_IN_TEXT = _SELF_ESCAPING | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    "\N{MULTIPLICATION SIGN}": r"$\times$",
    # At the start of a row, these would be read as options of the line break before it.
    "[": "{[}",
    "*": "{*}",
}
# MathJax knows no escapes within \text, so in mathematics these stand between the runs of text.
_IN_MATH = _SELF_ESCAPING | {
    "\\": r"\backslash ",
    "~": r"{\sim}",
    "^": r"{}^{\wedge}",
    "<": "{<}",
    ">": "{>}",
    "|": "{|}",
}
_MATH_SPECIAL = re.compile(f"([{re.escape(''.join(_IN_MATH))}])")


def escape(text: str) -> str:
    """Text that is never read as markup."""
    return re.sub(r"-(?=-)", "-{}", one_line(text).translate(str.maketrans(_IN_TEXT)))


def math_name(text: str) -> str:
    """Upright text within mathematics, as both LaTeX and MathJax read it."""
    return "".join(_IN_MATH.get(run, rf"\text{{{run}}}") for run in _MATH_SPECIAL.split(one_line(text)) if run)


def to_latex(sheet: Sheet) -> str:
    """The sheet as a floating table."""
    groups = [rf"\multicolumn{{{width}}}{{c}}{{{escape(name)}}}" for name, width in sheet.groups]
    rules = (rf"\cmidrule(lr){{{start + 1}-{start + width}}}" for start, name, width in sheet.spans if name)
    notes = [r"\par\smallskip", r"\begin{minipage}{\linewidth}\footnotesize"]
    notes += [*(rf"{escape(note)}\par" for note in sheet.notes), r"\end{minipage}"]
    lines = [
        r"\begin{table}[htbp]",
        r"\centering",
        *([rf"\caption{{{escape(sheet.title)}}}"] if sheet.title else []),
        rf"\begin{{tabular}}{{l{'r' * (len(sheet.header) - 1)}}}",
        r"\toprule",
        *([_line(["", *groups]), "".join(rules)] if groups else []),
        _line([*map(escape, sheet.header)]),
        r"\midrule",
        *(_row(sheet, row) for row in sheet.rows),
        r"\bottomrule",
        r"\end{tabular}",
        *(notes if sheet.notes else []),
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _line(cells: list[str]) -> str:
    return " & ".join(cells) + r" \\"


def _row(sheet: Sheet, row: Row) -> str:
    label = r"\quad " * row.indented + (rf"\textbf{{{escape(row.label)}}}" if row.bold else escape(row.label))
    return "\\midrule\n" * row.ruled + _line([label, *(escape(cell).replace("-", "$-$") for cell in sheet.cells(row))])
