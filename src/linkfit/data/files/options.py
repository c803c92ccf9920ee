"""What a user can say about a file when the file itself does not tell."""

import re
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from linkfit.errors import LinkfitError

# What each option must be, unless it is None.
_RULES: dict[str, tuple[str, Callable[[Any], object]]] = {
    "sheet": ("a name or a position from 1", lambda value: type(value) is str or (type(value) is int and value > 0)),
    "sep": ("one character, such as ';', '\\t' or ' '", lambda value: re.fullmatch(r'[^\w"\r\n\0]|_', value)),
    "decimal": ("'.' or ','", lambda value: value in (".", ",")),
    "encoding": ("a name such as 'cp1250'", "a".encode),
    "header_row": ("a line number from 1", lambda value: type(value) is int and value > 0),
    "names": ("a list of strings", any),
    "skip": ("a number of rows", lambda value: type(value) is int and value >= 0),
    "date_order": ("'dmy', 'mdy' or 'ymd'", lambda value: value in ("dmy", "mdy", "ymd")),
    "missing": ("a list of strings, such as ['NA', '-999']", lambda value: isinstance(value, tuple)),
}


@dataclass(frozen=True, slots=True, kw_only=True)
class ReadOptions:
    """How to read a file. None means to work it out. `linkfit.read` describes each option."""

    sheet: str | int | None = None
    sep: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header_row: int | None = None
    names: Sequence[str] | None = None
    skip: int | None = None
    date_order: str | None = None
    missing: Collection[str] | None = None

    def __post_init__(self) -> None:
        for option, (rule, holds) in _RULES.items():
            if (value := getattr(self, option)) is None:
                continue
            with suppress(LookupError, TypeError, ValueError):
                if option in ("names", "missing"):
                    strings = tuple(map(str.strip, [value] if isinstance(value, str) else value))
                    object.__setattr__(self, option, strings)
                if holds(getattr(self, option)):
                    continue
            raise LinkfitError(f"{option} must be {rule}, not {value!r}.")
