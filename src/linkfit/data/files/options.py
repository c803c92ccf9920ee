"""What a user can say about a file when the file itself does not tell."""

from collections.abc import Collection
from dataclasses import dataclass

from linkfit.errors import LinkfitError, check_choice


@dataclass(frozen=True, slots=True, kw_only=True)
class ReadOptions:
    """How to read a file. None means to work it out. `linkfit.read` describes each option."""

    sheet: str | int | None = None
    sep: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header_row: int | None = None
    date_order: str | None = None
    missing: Collection[str] | None = None

    def __post_init__(self) -> None:
        if not (self.sheet is None or isinstance(self.sheet, str) or _is_count(self.sheet)):
            raise LinkfitError(f"sheet must be a name or a position from 1, not {self.sheet!r}.")
        if not (self.sep is None or _is_separator(self.sep)):
            raise LinkfitError(f"sep must be one character, such as ';', '\\t' or ' ', not {self.sep!r}.")
        if not (self.header_row is None or _is_count(self.header_row)):
            raise LinkfitError(f"header_row must be a line number from 1, not {self.header_row!r}.")
        if self.decimal is not None:
            check_choice("decimal", self.decimal, (".", ","))
        if self.date_order is not None:
            check_choice("date_order", self.date_order, ("dmy", "mdy", "ymd"))
        if self.encoding is not None:
            _check_encoding(self.encoding)
        if self.missing is not None:
            object.__setattr__(self, "missing", _spellings(self.missing))


def _is_count(value: object) -> bool:
    return type(value) is int and value >= 1


def _is_separator(value: object) -> bool:
    return isinstance(value, str) and len(value) == 1 and not value.isalnum() and value not in '"\r\n\0'


def _check_encoding(encoding: str) -> None:
    try:
        "a".encode(encoding)
    except (LookupError, TypeError, ValueError):
        raise LinkfitError(f"Unknown encoding {encoding!r}. Give a name such as 'cp1250'.") from None


def _spellings(missing: object) -> tuple[str, ...]:
    spellings = [missing] if isinstance(missing, str) else missing
    if not isinstance(spellings, Collection) or not all(isinstance(each, str) for each in spellings):
        raise LinkfitError(f"missing must be a list of strings, such as ['NA', '-999'], not {missing!r}.")
    return tuple(each.strip() for each in spellings)
