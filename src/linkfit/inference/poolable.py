"""Whether fits to imputed data sets estimate the same things, without which their average means nothing."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from linkfit.errors import LinkfitError, listing
from linkfit.fitting.estimate import Estimate
from linkfit.formula.syntax import Call, Constant, Node, children, spell, title, walk
from linkfit.inference.robust import spelled

_ROUNDING = 1e-11
_SAME_CALL = "Fit every imputed data set with the same formula and arguments."
_FIXED = {
    "ns": "Give knots= and Boundary.knots= as numbers.",
    "bs": "Give knots= and Boundary.knots= as numbers.",
    "rcs": "Give its knots as numbers.",
    "poly": "Use poly(..., raw = TRUE).",
    "cut": "Give its breaks as numbers.",
    "scale": "Give center= and scale= as numbers.",
}


class _Trait(NamedTuple):
    """Something that all the fits must share: its name in the plural, its value, that in words, and a remedy."""

    name: str
    value: object
    words: str
    remedy: str = _SAME_CALL


def require_poolable(estimates: Sequence[Estimate]) -> None:
    """Refuse fits whose errors do not hold, or whose coefficients mean different things."""
    if len(estimates) < 2:
        raise LinkfitError(
            f"Pooling needs at least two fits, one to each imputed data set, and got {len(estimates)}. "
            "One alone cannot show how much the imputations vary."
        )
    for number, estimate in enumerate(estimates, 1):
        _require_errors(estimate, number)
    first = estimates[0]
    for number, other in enumerate(estimates[1:], 2):
        _require_same(_model_traits(first), _model_traits(other), number)
        _require_same_bases(first, other, number)
        _require_same(_column_traits(first), _column_traits(other), number)


def _require_errors(estimate: Estimate, number: int) -> None:
    if estimate.spec.penalty and estimate.spec.penalty.shrinks:
        raise LinkfitError(
            f"Fit {number} is shrunk, as ridge fits are, so it is biased and has no valid errors to pool. "
            "Fit without the penalty."
        )
    if estimate.smooth:
        raise LinkfitError("Fits with smooths each choose a penalty, so they are not pooled. Use ns() with knots=.")
    if estimate.solution.on_boundary:
        raise LinkfitError(
            f"The maximum of fit {number} is on the boundary of the valid range, where the standard errors that "
            "pooling needs do not hold. Use the family's default link, or for risk ratios a robust Poisson fit."
        )
    if estimate.likelihood.dispersion is None and (estimate.solution.perfect or not estimate.df_residual):
        raise LinkfitError(f"Fit {number} is perfect, so it has no standard errors to pool. Fit fewer terms.")


def _require_same(ours: Iterator[_Trait], theirs: Iterator[_Trait], number: int) -> None:
    for one, other in zip(ours, theirs, strict=True):
        if one.value != other.value:
            raise LinkfitError(
                f"Fits 1 and {number} have different {one.name}, so they cannot be pooled: "
                f"{one.words}, against {other.words}. {one.remedy}"
            )


def _plain(name: str, words: str, remedy: str = _SAME_CALL) -> _Trait:
    return _Trait(name, words, words, remedy)


def _model_traits(estimate: Estimate) -> Iterator[_Trait]:
    likelihood, spec, design = estimate.likelihood, estimate.spec, estimate.design
    formula = design.encoder.formula
    family = estimate.family.name if likelihood.has_family else likelihood.name
    yield _plain("models or families", "log-linear" if spec.tabulated else family)
    yield _plain("links", likelihood.link.name)
    yield _Trait("families or fixed dispersions", likelihood.kind, _family_words(estimate))
    yield _plain("penalties", spec.penalty.title if spec.penalty else "none")
    yield _plain("responses", design.response.name)
    yield _plain("events", design.response.event or "none", "Give every fit the same event=.")
    yield _Trait(
        "outcomes or orders of outcomes",
        likelihood.outcomes,
        listing(likelihood.outcomes),
        "Give every fit the same levels, and merge any outcome that some imputations lack.",
    )
    yield _Trait("terms", (formula.intercept, formula.term_labels, *map(spell, formula.offsets)), str(formula))
    yield _plain("random terms", " + ".join(f"({spell(term)})" for term in formula.random) or "none")
    yield _plain("strata", ", ".join(map(spell, formula.strata)) or "none")
    yield _plain("weights", "none" if design.arguments.weights is None else "some")
    yield _plain("kinds of standard error", _error_words(estimate), "Call robust() alike on every fit.")


def _family_words(estimate: Estimate) -> str:
    likelihood = estimate.likelihood
    if not likelihood.has_family:
        return likelihood.title
    dispersion = "estimated" if likelihood.dispersion is None else f"{likelihood.dispersion:g}"
    return f"{estimate.family!r} with dispersion {dispersion}"


def _error_words(estimate: Estimate) -> str:
    if not (sandwich := estimate.spec.sandwich):
        return "model-based"
    return " by ".join([sandwich.kind, *(spelled(marks) for _, marks in sandwich.groupings)])


def _column_traits(estimate: Estimate) -> Iterator[_Trait]:
    encoder = estimate.design.encoder
    remedy = "Give factor() the same levels= in every fit, and merge any level that some imputations lack."
    for variable in encoder.variables:
        if variable.levels:
            yield _plain(f"reference levels of {variable.name}", variable.levels[0], remedy)
        yield _Trait(f"levels of {variable.name}", variable.levels, listing(variable.levels) or "numbers", remedy)
        yield _plain(f"contrasts of {variable.name}", variable.contrast)
    yield _Trait("columns", encoder.column_names, listing(encoder.column_names))


def _learned(estimate: Estimate) -> dict[str, Node]:
    """The frozen response, variables and offsets, by their names as written."""
    response, encoder = estimate.design.response, estimate.design.encoder
    written = [*encoder.formula.variables, *encoder.formula.offsets]
    return {response.name: response.expression} | dict(zip(map(title, written), encoder.expressions, strict=True))


def _require_same_bases(first: Estimate, other: Estimate, number: int) -> None:
    theirs = _learned(other)
    for name, ours in _learned(first).items():
        if name not in theirs or _alike(ours, theirs[name]):
            continue
        functions = (node.function for node in walk(ours) if isinstance(node, Call))
        remedy = next((_FIXED[each] for each in functions if each in _FIXED), "Write out what it learns from the data.")
        raise LinkfitError(
            f"{name} was learned differently in fits 1 and {number}, so its coefficients mean different things and "
            f"cannot be pooled. {remedy} In fit 1 it is {spell(ours)}."
        )


def _alike(one: Node, other: Node) -> bool:
    """Whether two frozen expressions differ only by rounding, as they do if the same rows come in another order."""
    if spell(one) == spell(other):
        return True
    if isinstance(one, Constant) and isinstance(other, Constant):
        return _close(one, other)
    # Both come from one written expression, so all that can differ is in their constants.
    ours, theirs = children(one), children(other)
    return 0 < len(ours) == len(theirs) and all(map(_alike, ours, theirs))


def _close(one: Constant, other: Constant) -> bool:
    a, b = np.asarray(one.value), np.asarray(other.value)
    if a.shape != b.shape or not a.dtype == b.dtype == np.float64:
        return False
    return np.allclose(a, b, rtol=_ROUNDING, atol=0, equal_nan=True)
