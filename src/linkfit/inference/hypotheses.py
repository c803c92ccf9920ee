"""Wald tests of terms, coefficients and linear hypotheses, as users write them."""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from numbers import Real

import numpy as np

from linkfit.arrays import Floats
from linkfit.errors import FormulaError, LinkfitError, listing, suggestion
from linkfit.fitting.estimate import Estimate
from linkfit.formula.linear import NotLinear, linear_weights
from linkfit.formula.parser import parse_expression
from linkfit.formula.syntax import Name
from linkfit.formula.update import find_term
from linkfit.inference.forms import evaluate_forms, unit_weights, wald
from linkfit.inference.result import TestResult


def wald_test(estimate: Estimate, hypotheses: str | Iterable[str]) -> TestResult:
    """Test together that terms have no effect and that equations in the coefficients hold."""
    name, rows = read_hypotheses(estimate, hypotheses)
    return wald_test_of(estimate, name, rows)


def read_hypotheses(estimate: Estimate, hypotheses: str | Iterable[str]) -> tuple[str, Floats]:
    """A name for some terms and equations, and their rows as `equations` gives them."""
    items = list(hypotheses) if isinstance(hypotheses, Iterable) and not isinstance(hypotheses, str) else [hypotheses]
    if not items or not all(isinstance(item, str) and item.strip() for item in items):
        raise LinkfitError("Give a term such as 'rank', an equation such as 'rank[2] = rank[3]', or a list of them.")
    return listing(items), np.concatenate([_term_rows(estimate, item) or equations(estimate, item) for item in items])


def wald_test_of(estimate: Estimate, name: str, rows: Floats) -> TestResult:
    """Test the hypotheses that `read_hypotheses` read."""
    forms = evaluate_forms(estimate, rows[:, :-1])
    if not np.isfinite(forms.values).all():
        raise LinkfitError(f"Separation leaves {name} no finite estimate, so it has no Wald test. Use drop1() instead.")
    result = wald(estimate, f"Wald test of {name}", forms._replace(values=forms.values + rows[:, -1]))
    if np.isnan(result.statistic) and estimate.df_residual:
        raise LinkfitError(f"Cannot test {name}: {result.remark.removeprefix('Undefined: ')}")
    return result


def _term_rows(estimate: Estimate, text: str) -> list[Floats]:
    """The rows that set a term's coefficients to zero, or none if the text is not a term."""
    encoder = estimate.design.encoder
    if (term := find_term(encoder, text)) is not None:
        columns = np.array(encoder.terms[term].columns)
    elif estimate.index.owned is not None:
        # Each coefficient has a name of its own.
        return []
    elif text in encoder.column_names and len(estimate.index.places(np.array([encoder.column_names.index(text)]))):
        columns = np.array([encoder.column_names.index(text)])
    else:
        return []
    if not (columns := np.intersect1d(columns, estimate.solution.columns)).size:
        raise LinkfitError(f"{text} is aliased, so there is nothing of it to test.")
    return [np.append(weights, 0.0) for weights in unit_weights(estimate, columns)]


def equations(estimate: Estimate, text: str) -> list[Floats]:
    """Read equations as rows of a weight for each coefficient and a constant, which add up to zero.

    Several are separated by commas or semicolons. An expression with no `=` is set to zero.
    """
    names = estimate.names
    # Names hold brackets, spaces and operators, so they are found literally before anything is parsed.
    known = "|".join(map(re.escape, sorted(filter(None, names), key=len, reverse=True)))
    places = {name: at for at, name in enumerate(names)}
    marked = re.sub(rf"(?<![\w.])`?({known})`?(?![\w.\[])", lambda match: f" `{places[match[1]]}` ", text)
    if unknown := re.search(r"(?<![\w.])[^\W\d][\w.]*(\[[^\]]*\])?", marked):
        choices = list(dict.fromkeys([*estimate.design.encoder.formula.term_labels, *filter(None, names)]))
        if unknown[0] in choices:
            raise LinkfitError(
                f"{unknown[0]} is a term, and a sum or an equation needs coefficients. {suggestion(unknown[0], names)}"
            )
        raise LinkfitError(f"The model has no term or coefficient {unknown[0]!r}. {suggestion(unknown[0], choices)}")

    def place(node: Name) -> int:
        if not (node.name.isdecimal() and int(node.name) < len(names)):
            raise NotLinear
        return int(node.name)

    rows: list[Floats] = []
    try:
        for equation in re.split("[,;]", marked):
            sides = [linear_weights(parse_expression(side), len(names), place) for side in re.split("==?", equation)]
            rows += [left - right for left, right in pairwise(sides)] or sides
    except (FormulaError, NotLinear):
        raise LinkfitError(
            f"{text!r} is not linear in the coefficients. Write it as in 'a = 2*b' or 'a + b = 1'."
        ) from None
    return [_checked(estimate, row, names) for row in rows]


def weighted_sum(estimate: Estimate, weights: Mapping[str, float]) -> Floats:
    """The row for a sum of named coefficients."""
    if not isinstance(weights, Mapping) or not all(isinstance(weight, Real) for weight in weights.values()):
        raise LinkfitError(
            "Give a variable, a sum such as 'a - b', or a number for each name, as in {'a': 1, 'b': -1}."
        )
    names = estimate.names
    for name in weights:
        if not name or name not in names:
            raise LinkfitError(f"The model has no coefficient {name!r}. {suggestion(name, names)}")
    return _checked(estimate, np.array([*(weights.get(name, 0.0) for name in names), 0.0], dtype=np.float64), names)


def _checked(estimate: Estimate, row: Floats, names: Sequence[str]) -> Floats:
    if not (row[:-1].any() and np.isfinite(row).all()):
        raise LinkfitError("A hypothesis or contrast needs a finite weight, other than zero, on some coefficient.")
    if (aliased := np.flatnonzero((row[:-1] != 0) & ~estimate.solution.fitted)).size:
        if aliased[0] not in estimate.index.shown:
            raise LinkfitError(
                f"The model has no intercept but its {estimate.likelihood.free_name.lower()}. Name those."
            )
        raise LinkfitError(f"{names[aliased[0]]} is aliased, so it has no estimate. Leave it out.")
    return row
