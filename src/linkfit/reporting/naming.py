"""What figures, reports and tables of effects call the columns of the data and their values."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from linkfit.data.columns import Dates, label
from linkfit.effects.terms import columns_read
from linkfit.fitting.estimate import Estimate
from linkfit.formula.encoder import Encoder
from linkfit.formula.syntax import title
from linkfit.formula.terms import within
from linkfit.render.numbers import number
from linkfit.reporting.inputs import spell_date
from linkfit.reporting.labels import checked_labels, labelled_likelihood
from linkfit.reporting.terms import Labels, Names

# Where a name can stand in a note, so that a column called "mean" or "level" leaves those words alone.
_BEFORE = r"(^|\b(?:of|for|in|by|and|with|times|[Aa]t) |[:,] )"
_AFTER = r"(?=$|[.,:;](?: |$)| = | (?:and|per|by|at|too|enters|times|in turn)\b)"
_FEW_DAYS = 7
_TRACE = 1e-7
"""A share of a column's range that is only rounding, also in single precision."""
_BAND = re.compile(r"cut\(([\w.]+),|([\w.]+) ?[<>]")


class Unabridged(str):
    """A label that the user wrote for the figure, which is never shortened."""

    __slots__ = ()


@dataclass(frozen=True)
class Naming:
    """A model's names, and the labels that the user has `given`."""

    estimate: Estimate
    given: Mapping[str, str]

    @classmethod
    def checked(cls, estimate: Estimate, labels: Labels) -> "Naming":
        """Refuse the labels that a table would."""
        return cls(estimate, checked_labels(labels, [estimate]))

    @property
    def encoder(self) -> Encoder:
        """The model's frozen formula."""
        return self.estimate.design.encoder

    @cached_property
    def labels(self) -> dict[str, str]:
        """The labels, as text that no figure shortens."""
        return {name: Unabridged(text) for name, text in self.given.items()}

    def _first(self, keys: Iterable[str], otherwise: str) -> str:
        return next((self.labels[key] for key in keys if key in self.labels), otherwise)

    def _factors(self, name: str) -> list[int]:
        """The formula's factors that read a column and no other."""
        variables = self.encoder.variables if self.labels else ()
        return [at for at, each in enumerate(variables) if each.levels and columns_read([each.expression]) == [name]]

    def of(self, name: str) -> str:
        """The label of a column, which may be that of `factor(column)`."""
        own = (at for at in self._factors(name) if self.encoder.variables[at].name == name)
        return self._first([*(title(self.encoder.formula.variables[at]) for at in own), name], name)

    def band(self, text: str) -> str:
        """The label of a column, of its bands by `cut`, or of a comparison such as `age > 65`."""
        if text in self.labels or not (found := _BAND.match(text)):
            return self.of(text)
        return self.of(found[1]) if found[1] else self.of(found[2]) + text.removeprefix(found[2])

    def level(self, name: str, value: object, otherwise: str | None = None) -> str:
        """The label of one of a column's values."""
        text = label(value)
        stems = [name, *(self.encoder.variables[at].name for at in self._factors(name))]
        return self._first((f"{stem}[{text}]" for stem in stems), text if otherwise is None else otherwise)

    def is_date(self, name: str) -> bool:
        """Whether a column's numbers are days since 1970."""
        return isinstance(self.estimate.design.times.get(name), Dates)

    def number(self, name: str, value: float) -> str:
        """A value of a numeric column, with the digits that tell it from others in the column's range."""
        low, high = self.estimate.ranges.get(name, (0.0, 0.0))
        width = high - low
        if self.is_date(name):
            return spell_date(round(value) if width > _FEW_DAYS else value)
        # The mean of a centred column is 0, though its sum leaves a trace of rounding.
        if not value or (low < 0 < high and abs(value) < _TRACE * width):
            return "0"
        further = math.ceil(math.log10(abs(value) / width)) - 2 if 0 < width < math.inf else 0
        return number(value, 4 + max(further, 0))

    def term(self, name: str) -> str:
        """The label of a term as a table has it, or of a column."""
        return self._terms.get(name) or self.of(name)

    def coefficient(self, name: str) -> str:
        """The label of a column of the model matrix."""
        return self._coefficients.get(name, name)

    @cached_property
    def _terms(self) -> dict[str, str]:
        return {name: text for name, text, column in self._spelled if not column}

    @cached_property
    def _coefficients(self) -> dict[str, str]:
        """Only those whose names the labels change."""
        plain = set(_spelled_out(self.encoder, {})) if self.given else set()
        return {name: Unabridged(text) for name, text, column in set(self._spelled) - plain if column}

    @cached_property
    def _spelled(self) -> list[tuple[str, str, bool]]:
        return _spelled_out(self.encoder, self.given) if self.given else []

    def reworded(self, text: str) -> str:
        """A title or a note that was written elsewhere, with labels for the names in it."""
        if text and text == self.estimate.likelihood.reading_note:
            return labelled_likelihood(self.estimate, self.given).reading_note
        names = sorted({*self.labels, *(name for name in self.encoder.inputs if self.of(name) != name)}, key=len)
        if not names:
            return text
        pattern = f"{_BEFORE}({'|'.join(map(re.escape, names[::-1]))}){_AFTER}"
        return re.sub(pattern, lambda found: found[1] + self.of(found[2]), text)


def _spelled_out(encoder: Encoder, labels: Mapping[str, str]) -> list[tuple[str, str, bool]]:
    """Each term and each column of the model matrix: its name, its label in a table, and whether it is a column."""
    found = []
    for part in encoder.formula.intercepts:
        own = encoder.part(part)
        for at, group in enumerate(Names(own, labels).groups(dict(enumerate(own.terms)), intercept=False)):
            if group.term is None:
                continue
            found.append((within(part, own.formula.term_labels[at]), within(part, group.label), False))
            for line in group.lines:
                if line.column is not None:
                    text = ": ".join(filter(None, [group.label, line.label]))
                    found.append((within(part, own.column_names[line.column]), within(part, text), True))
    return found
