"""Check the user's labels. One dict serves every table and figure of a data set, so only a slip is refused."""

import difflib
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

from linkfit.data.source import fold_name
from linkfit.errors import LinkfitError, suggestion
from linkfit.fitting.estimate import Estimate
from linkfit.formula.encoder import INTERCEPT, Encoder
from linkfit.formula.parser import parse_expression
from linkfit.formula.syntax import Call, Name, Node, names_in, title
from linkfit.likelihoods.base import Likelihood
from linkfit.reporting.terms import Labels, Names

UNKNOWN = "Unknown"
"""The row of a column's missing values."""
# A level may itself end in a bracket, as in "(0,50]".
_LEVEL = re.compile(r"\[.*?\](?=:|$)")
_NEARLY = 0.8
_AS_FACTOR = ("factor", "as.factor", "ordered", "as.ordered", "relevel")


@dataclass(frozen=True)
class Nameable:
    """What labels can be for.

    Attributes
    ----------
    names
        What is shown, such as a model's terms and coefficients.
    levels
        The keys of each factor's levels, under each name of the factor.
    columns
        Those of the data, unless that is not at hand.
    """

    names: Sequence[str]
    levels: Mapping[str, Sequence[str]]
    columns: Sequence[str] | None

    def checked(self, labels: Labels) -> dict[str, str]:
        """The labels, with each term spelled as it is here."""
        if not isinstance(labels, Mapping | None):
            raise LinkfitError(f"labels= takes a label for each name, as in {{'age': 'Age (years)'}}, not {labels!r}.")
        found = {self._respelled(str(key)): str(text) for key, text in (labels or {}).items()}
        for key in found:
            if key not in self._known and not self._is_for_elsewhere(key, found):
                raise LinkfitError(f"There is no {key!r} to label. {suggestion(key, list(self._known))}")
        return found

    @cached_property
    def _known(self) -> dict[str, None]:
        levels = (key for keys in self.levels.values() for key in keys)
        return dict.fromkeys([*self.names, *(self.columns or ()), *levels, INTERCEPT, UNKNOWN])

    @cached_property
    def _in_formula(self) -> dict[str, str]:
        """The columns that a formula spells otherwise than the data."""
        columns, names = set(self.columns or ()), set(self.names)
        others = {fold_name(name): name for name in names - columns}
        return {column: others[fold_name(column)] for column in columns - names if fold_name(column) in others}

    def _respelled(self, key: str) -> str:
        """Spaces and the order within an interaction make no other term, and a formula may change a column's case."""
        column, bracket, level = key.partition("[")
        if column in self._in_formula:
            return self._in_formula[column] + bracket + level
        if key in self._known:
            return key
        parts = sorted((title(node) if (node := _parsed(part)) else part) for part in key.split(":"))
        return next((name for name in self._known if sorted(name.split(":")) == parts), key)

    def _is_for_elsewhere(self, key: str, labelled: Collection[str]) -> bool:
        """Whether a key that names nothing here could serve another table or figure of the same data."""
        stem = _LEVEL.sub("", key)
        if stem != key and stem in self.levels:
            # Other rows may have further levels. Beside a level that lacks its label, it is likelier a slip.
            return all(level in labelled for level in self.levels[stem])
        if self.columns is None:
            lacking = [name.casefold() for name in self.names if name not in labelled and "[" not in name]
            return stem in self._known or not difflib.get_close_matches(stem.casefold(), lacking, cutoff=_NEARLY)
        return stem in self._known or all(map(self._is_of_columns, stem.split(":")))

    def _is_of_columns(self, text: str) -> bool:
        read = names_in(node) if (node := _parsed(text)) else []
        return text in self._known or (bool(read) and all(each.name in self._known for each in read))


def checked_labels(labels: Labels, estimates: Sequence[Estimate]) -> dict[str, str]:
    """The labels for some fits."""
    if labels is None:
        return {}
    encoders = [each.design.encoder for each in estimates]
    names = [name for encoder in encoders for name in _names(encoder)]
    levels: dict[str, list[str]] = {}
    short: dict[str, str] = {}
    for encoder in encoders:
        for variable, written in zip(encoder.variables, encoder.formula.variables, strict=True):
            for name, level in product({variable.name, title(written)}, variable.levels):
                levels.setdefault(name, []).append(key := f"{name}[{level}]")
                short[key] = f"{variable.name}[{level}]"
    # A log-linear model holds only its table of counts.
    at_hand = all(each.has_rows and not each.spec.tabulated for each in estimates)
    columns = [name for each in estimates for name in each.data.request.source.names] if at_hand else None
    found = Nameable(names, levels, columns).checked(labels)
    # The label of "factor(race)[1]" is also that of "race[1]".
    found = {short[key]: text for key, text in found.items() if key in short} | found
    return {key: text for each in estimates for key, text in _of_response(each, found)} | found


def _of_response(estimate: Estimate, labels: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """The labels that a response such as `factor(grade)` or `log(weight)` takes from its columns."""
    encoder, response = estimate.design.encoder, estimate.design.response
    match encoder.formula.response:
        case Call(function, (Name(column), *_), _) if function in _AS_FACTOR:
            ends = ["", *(f"[{level}]" for level in response.levels)]
            yield from ((response.name + end, labels[column + end]) for end in ends if column + end in labels)
        case _ if response.event is None:
            if (text := Names(encoder, labels).relabelled(response.name)) != response.name:
                yield response.name, text


def _names(encoder: Encoder) -> Iterator[str]:
    formula = encoder.formula
    yield from [title(formula.response)] if formula.response else []
    yield from (*encoder.inputs, *formula.term_labels, *map(title, formula.variables), *encoder.column_names)
    for variable in encoder.variables:
        yield from (variable.name, *variable.columns)


def _parsed(text: str) -> Node | None:
    try:
        return parse_expression(text)
    except LinkfitError:
        return None


def labelled_likelihood(estimate: Estimate, labels: Mapping[str, str]) -> Likelihood:
    """The likelihood with labels for any outcomes, so that whatever it says has them too."""
    design, likelihood = estimate.design, estimate.likelihood
    if not (likelihood.outcomes and labels):
        return likelihood
    response = design.response
    levels = tuple(labels.get(f"{response.name}[{level}]", level) for level in response.levels)
    return likelihood.prepared(replace(design, response=replace(response, levels=levels)))
