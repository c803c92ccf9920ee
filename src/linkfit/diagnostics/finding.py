"""What `check` returns."""

import textwrap
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from linkfit.errors import listing

_WIDTH = 88


@dataclass(frozen=True)
class Finding:
    """One fault of a fit.

    Attributes
    ----------
    kind, message : str
        The check that found it, and what is wrong and what to do about it.
    step : str or None
        The code that mends it, where the fit is called `fit`. It includes the steps before it, but that for separation.
    """

    kind: str
    message: str
    step: str | None = None

    def __str__(self) -> str:
        return f"{self.message} Next: {self.step}" if self.step else self.message


@dataclass(frozen=True, repr=False)
class Findings:
    """What `check` found. It is a sequence of `Finding`, and false if empty.

    Attributes
    ----------
    looked : tuple of str
        The checks that were made.
    doubtful : dict
        Those of them that found a weak sign, such as true models often show, each with its p-value.
    skipped : dict
        The checks that could not be made, each with the reason.
    notes : tuple of str
        What is no fault, but bears on reading the estimates.
    remarks : dict
        By check, what it saw that a true model can show too, such as a row of great influence.
    """

    found: tuple[Finding, ...]
    looked: tuple[str, ...]
    doubtful: Mapping[str, float] = field(default_factory=dict)
    skipped: Mapping[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    remarks: Mapping[str, str] = field(default_factory=dict)

    def __iter__(self) -> Iterator[Finding]:
        return iter(self.found)

    def __len__(self) -> int:
        return len(self.found)

    def __getitem__(self, at: int) -> Finding:
        return self.found[at]

    def coverage(self) -> list[str]:
        """Sentences on the checks that found no fault, and on those that were not made."""
        troubled = {each.kind for each in self.found} | set(self.doubtful) | set(self.remarks)
        # What a finding gives as its evidence is gone only once that is mended.
        cited = " ".join(each.message for each in self.found)
        clear = [kind for kind in self.looked if kind not in troubled and f"{kind} p " not in cited]
        weak = [f"{kind} ({spell_p(p_value)})" for kind, p_value in self.doubtful.items()]
        opening = "Beyond that, no" if self.found or self.remarks else "No"
        sentences = list(self.remarks.values())
        sentences += [f"{opening} sign of: {listing(clear, 20)}."] if clear else []
        sentences += [f"Weak signs, which chance often gives: {listing(weak)}."] if weak else []
        for reason in dict.fromkeys(self.skipped.values()):
            kinds = [kind for kind, why in self.skipped.items() if why == reason]
            sentences.append(f"Not checked for {listing(kinds, 20)}: {reason}.")
        return sentences

    def __repr__(self) -> str:
        lines = []
        for each in self.found:
            lines.append(_wrapped(each.message, "- "))
            # On one line, so that it can be pasted.
            lines += [f"  Next: {each.step}"] if each.step else []
        return "\n".join([*lines, *(_wrapped(sentence, "") for sentence in (*self.notes, *self.coverage()))])


def _wrapped(text: str, bullet: str) -> str:
    return textwrap.fill(text, _WIDTH, initial_indent=bullet, subsequent_indent="  ", break_on_hyphens=False)


def spell_p(value: float) -> str:
    """A p-value within a sentence."""
    return "p < 0.001" if value < 0.001 else f"p = {value:.3f}"
