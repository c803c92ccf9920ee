"""The terms or variables that a user chooses for a plot."""

from collections.abc import Iterable, Sequence

from linkfit.errors import LinkfitError
from linkfit.fitting.estimate import Estimate
from linkfit.formula.update import find_term, require_terms
from linkfit.inference.effects import term_inputs

TermNames = str | Sequence[str] | None


def listed(option: str, given: object, what: str) -> list[str]:
    """The names that an option gives, alone or in a list."""
    names = [given] if isinstance(given, str) or not isinstance(given, Iterable) else list(given)
    if not names or not all(isinstance(name, str) for name in names):
        raise LinkfitError(
            f"{option}= takes the name of a {what} or a list of them, not {type(given).__name__} {given!r:.40}."
        )
    return list(dict.fromkeys(map(str, names)))


def chosen_names(x: object, default: Iterable[str]) -> list[str]:
    """The variables that `x=` names."""
    return list(default) if x is None else listed("x", x, "variable")


def chosen_terms(estimate: Estimate, terms: TermNames) -> list[int]:
    """The positions of the terms that `terms=` names, in its order. By default, all."""
    if terms is None:
        return list(range(len(estimate.design.encoder.terms)))
    return list(dict.fromkeys(at for name in listed("terms", terms, "term") for at in _named(estimate, name)))


def _named(estimate: Estimate, name: str) -> list[int]:
    """A column stands for the terms that read it alone, as `age` does for `log(age)`, or else for all that read it."""
    encoder = estimate.design.encoder
    reads = term_inputs(estimate)
    if alone := [at for at, names in enumerate(reads) if names == [name]]:
        return alone
    if find_term(encoder, name) is None and (among := [at for at, names in enumerate(reads) if name in names]):
        return among
    return require_terms(encoder, [name])


def chosen_columns(estimate: Estimate, terms: TermNames) -> set[int]:
    """The columns of the model matrix that those terms have."""
    coded = estimate.design.encoder.terms
    return {column for at in chosen_terms(estimate, terms) for column in coded[at].columns}


def variables_of(estimate: Estimate, x: TermNames, terms: TermNames) -> TermNames:
    """The variables of a plot that shows each by itself: those of `x=`, or those that `terms=` read."""
    if terms is None:
        return x
    if x is not None:
        raise LinkfitError("x= and terms= both choose what this plot shows. Give one of them.")
    reads = term_inputs(estimate)
    found: list[str] = []
    for name in listed("terms", terms, "term"):
        own = [column for at in _named(estimate, name) for column in reads[at]]
        found += [name] if name in own else own
    return list(dict.fromkeys(found))
