"""Check the arguments that ridge and the lasso share."""

from collections.abc import Iterable
from numbers import Integral, Real

import numpy as np

from linkfit.arrays import Floats, Ints
from linkfit.errors import FormulaError, LinkfitError
from linkfit.formula.encoder import Encoder
from linkfit.formula.update import find_term, require_terms, updated
from linkfit.likelihoods.glm import Glm

MOST_LAMBDAS = 10_000


def checked_lambdas(lambdas: object) -> Floats:
    """A user's penalties."""
    # By way of objects, as NumPy would refuse a ragged list in its own words.
    items = np.atleast_1d(np.asarray(lambdas, dtype=object)).tolist()
    values = np.array(items if all(issubclass(kind, Real) for kind in set(map(type, items))) else [])
    if values.dtype.kind not in "iuf" or not 1 <= len(values) <= MOST_LAMBDAS:
        raise LinkfitError(f"lambdas must be from 1 to {MOST_LAMBDAS:,} numbers.")
    if not (np.isfinite(values) & (values >= 0)).all():
        raise LinkfitError("A lambda must be finite and not negative.")
    return values.astype(np.float64)


def checked_flag(name: str, value: object) -> bool:
    """A user's True or False. Text such as "no" would count as true."""
    if not isinstance(value, Integral | np.bool_):
        raise LinkfitError(f"{name} must be True or False, not {value!r:.40}.")
    return bool(value)


def checked_terms(unpenalized: object) -> tuple[str, ...]:
    """A user's unpenalized terms: a term, a list of them, or a formula such as "~ age + sex"."""
    if unpenalized is None:
        return ()
    items = (
        list(unpenalized) if isinstance(unpenalized, Iterable) and not isinstance(unpenalized, str) else [unpenalized]
    )
    if not all(isinstance(item, str) for item in items):
        raise FormulaError(f"unpenalized= takes terms, as in ['age', 'sex'] or '~ age + sex', not {unpenalized!r:.60}.")
    return tuple(map(str, items))


def free_columns(encoder: Encoder, unpenalized: tuple[str, ...]) -> Ints:
    """The columns of the intercept and of some terms, which the model must have."""
    terms: set[int] = set()
    for text in unpenalized:
        try:
            named = [text] if find_term(encoder, text) is not None else updated(encoder, text, aliases=True).term_labels
            terms.update(require_terms(encoder, named))
        except FormulaError as error:
            # After an update that removes the term, nothing else would say who asks for it.
            raise FormulaError(f"In unpenalized=: {error}") from None
    columns = (column for term in sorted(terms) for column in encoder.terms[term].columns)
    return np.array([*range(encoder.formula.intercept), *columns], dtype=np.intp)


def free_terms(encoder: Encoder, unpenalized: tuple[str, ...]) -> list[str]:
    """The names of the terms that are not penalized."""
    free = set(free_columns(encoder, unpenalized).tolist())
    terms = zip(encoder.formula.term_labels, encoder.terms, strict=True) if unpenalized else ()
    return [label for label, term in terms if term.columns.start in free]


def require_open_link(glm: Glm, model: str) -> None:
    """Refuse a link under which some predictors give no valid mean, but for the usual one of a positive response."""
    with np.errstate(all="ignore"):
        pole = not np.isfinite(glm.link.inverse(np.zeros(1))).all()
    limited = pole or np.isfinite(glm.valid_range).any()
    if glm.bounded or (limited and glm.link.name != glm.family.link):
        instead = "logit" if glm.family.response == "proportion" else "log"
        raise LinkfitError(f"{model} cannot keep the {glm.link.name} link's means in range. Use link='{instead}'.")
