"""The order in which a reader expects levels, where nobody chose one."""

import math
import re
from collections.abc import Sequence
from itertools import pairwise

# A hyphen is a sign only where it cannot join two things, and a comma groups digits only in threes.
_NUMBER = re.compile(r"((?:(?<![\w.%)\]])(?<!\d )-)?(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?)")
_BELOW = re.compile(r"(?:<=?|≤|under|below|less than|up to|[(\[]-inf,)\s*", re.IGNORECASE)
_ABOVE = re.compile(r"(?:>=?|≥|over|above|more than)\s*", re.IGNORECASE)


def natural_order(levels: Sequence[str]) -> list[int]:
    """The positions of some levels in the order to show them: `0-39`, `40-79`, `120+`.

    Levels that are not sorted as text, apart from the first, were put in order by someone and stay so.
    """
    if any(one > other for one, other in pairwise(levels[1:])):
        return list(range(len(levels)))
    keys = [_key(level) for level in levels]
    # Without numbers there is nothing to mend, and a chosen reference stays first.
    if sum(len(key) > 2 for key in keys) < 2:
        return list(range(len(levels)))
    return sorted(range(len(levels)), key=keys.__getitem__)


def _key(level: str) -> tuple[str | float, ...]:
    """Text and numbers in turn. After the first number comes the side of it on which a band lies."""
    text = level.strip()
    side = 0.0
    if bound := _BELOW.match(text) or _ABOVE.match(text):
        side = -1.0 if bound.re is _BELOW else 1.0
        text = text[bound.end() :]
    if text[:1] in "([":
        text = text[1:].replace(",", " to ")
    first, *rest = _NUMBER.split(text)
    if not rest:
        return level, math.inf
    parts = [part if at % 2 else float(part.replace(",", "")) for at, part in enumerate(rest)]
    return first, parts[0], side, *parts[1:]
