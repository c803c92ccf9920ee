"""Find the functions that a row term is made of."""

from collections.abc import Callable, Iterator
from types import FunctionType
from typing import Any, TypeGuard

from linkfit.compiler import rowwise


def is_ours(function: object) -> TypeGuard[FunctionType]:
    """Whether something is a plain function of linkfit's. Users' own functions take arrays, and are not compiled."""
    # Not by `__module__`, which a wrapper copies from the function that it wraps.
    return isinstance(function, FunctionType) and function.__globals__.get("__name__", "").startswith("linkfit.")


def spelled(term: object) -> str | None:
    """A name for a row term with all that it encloses, or None if some part of it cannot be compiled."""
    if isinstance(term, bool):
        return str(term)
    if not is_ours(term):
        return None
    parts = [spelled(cell.cell_contents) for cell in term.__closure__ or ()]
    # With its line, as all lambdas have one name.
    name = f"{term.__module__}.{term.__qualname__}:{term.__code__.co_firstlineno}"
    return None if None in parts else f"{name}({','.join(map(str, parts))})"


def called_by(term: Callable[..., Any]) -> Iterator[Callable[..., Any]]:
    """A row term and all that it calls, down to the words of `rowwise`."""
    yield term
    enclosed = [cell.cell_contents for cell in term.__closure__ or ()]
    for part in (*enclosed, *map(term.__globals__.get, term.__code__.co_names)):
        if is_ours(part) and part is not term and part.__module__ != rowwise.__name__:
            yield from called_by(part)
