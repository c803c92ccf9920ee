"""The errors and warnings that linkfit raises, and the wording they share."""

import difflib
import sys
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from types import FrameType

_PACKAGE = str(Path(__file__).parent)


class LinkfitError(ValueError):
    """A problem that the user can put right. The message names the cause and the next step."""


class FormulaError(LinkfitError):
    """A formula that cannot be read, or that does not suit the data."""


class DataError(LinkfitError):
    """Data that cannot be read, or that the model cannot use."""


class ConvergenceError(LinkfitError):
    """A likelihood whose maximum was not found."""


class LinkfitWarning(UserWarning):
    """Something about a result that its reader should know."""


class AliasWarning(LinkfitWarning):
    """A column repeats what earlier columns say, so it has no coefficient."""


class SeparationWarning(LinkfitWarning):
    """A coefficient has no finite estimate."""


class BoundaryWarning(LinkfitWarning):
    """An estimate or a prediction lies on the edge of its valid range."""


class DataWarning(LinkfitWarning):
    """The data can be used, but may not be what was meant."""


class ExtrapolationWarning(LinkfitWarning):
    """A prediction is far outside the data that the model was fitted to."""


_Collector = tuple[tuple[type[LinkfitWarning], ...], list[LinkfitWarning]]
_collectors: ContextVar[tuple[_Collector, ...]] = ContextVar("linkfit_collectors", default=())


@contextmanager
def collecting(*kinds: type[LinkfitWarning]) -> Iterator[list[LinkfitWarning]]:
    """Put linkfit's warnings of some kinds, by default all, in a list instead of issuing them.

    It holds for the block and the tasks that the block starts. `warnings.catch_warnings` would change the filters
    of the whole process, and leave them changed if two threads overlapped.
    """
    found: list[LinkfitWarning] = []
    token = _collectors.set(((kinds or (LinkfitWarning,), found), *_collectors.get()))
    try:
        yield found
    finally:
        _collectors.reset(token)


def warn(warning: LinkfitWarning) -> None:
    """Issue a warning, attributed to the user's own line however deep it arose, unless it is being collected."""
    for kinds, found in _collectors.get():
        if isinstance(warning, kinds):
            found.append(warning)
            return
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame and (frame.f_code.co_filename.startswith(_PACKAGE) or frame.f_globals.get("__name__") == "functools"):
        frame = frame.f_back
        level = level + 1
    warnings.warn(warning, stacklevel=level)


def listing(items: Iterable[object], most: int = 8) -> str:
    """Join items with commas, counting those beyond the first `most`."""
    words = [str(item) for item in items]
    shown = ", ".join(words[:most])
    return shown if len(words) <= most else f"{shown} and {len(words) - most:,} more"


def suggestion(word: object, known: Sequence[str]) -> str:
    """Offer the known names nearest to a mistyped one, or list them when none is near."""
    folded = {name.casefold(): name for name in known}
    near = difflib.get_close_matches(str(word).casefold(), folded, n=3)
    if near:
        return f"Did you mean {' or '.join(repr(folded[name]) for name in near)}?"
    return f"Choose from {listing(map(repr, known), most=12)}." if known else "There are none to choose from."


def check_choice(option: str, value: object, choices: Sequence[str]) -> None:
    """Refuse a value that is not among an option's choices."""
    if not isinstance(value, str) or value not in choices:
        raise LinkfitError(f"Unknown {option} {value!r}. {suggestion(value, choices)}")
