"""Numba, as linkfit uses it. Loading it is slow, so only code that is about to run compiled imports this module."""

import pickle
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.core.caching import FunctionCache
from numba.extending import register_jitable

_F = TypeVar("_F", bound=Callable[..., Any])
_CACHE_FAULTS = (OSError, EOFError, pickle.UnpicklingError)
_COMMON = {"error_model": "numpy", "no_cfunc_wrapper": True}
INLINED = {**_COMMON, "forceinline": True, "fastmath": {"contract"}}
"""The options of a row term. Its operations keep their order, on which its accuracy depends."""
# A sum is vectorised only if its terms may be added in another order. That order is fixed once it is compiled.
_SUMMING = {**_COMMON, "nogil": True, "fastmath": {"contract", "reassoc"}}
_SOURCES = ("arrays.py", "compiler/*.py", "families/*.py", "formula/cubics.py", "likelihoods/**/*.py", "linalg/*.py")


class _Cache(FunctionCache):  # type: ignore[misc]
    """The cache only saves time, so a full disk or a damaged file must not end a fit, as it would with Numba's own."""

    def load_overload(self, signature: object, context: object) -> object:
        with suppress(*_CACHE_FAULTS):
            return super().load_overload(signature, context)
        return None

    def save_overload(self, signature: object, compiled: object) -> None:
        with suppress(*_CACHE_FAULTS):
            super().save_overload(signature, compiled)

    def _index_key(self, signature: object, codegen: Any) -> object:
        # Numba's own key would miss a change to another file than the function's.
        return signature, codegen.magic_tuple(), _LAST_CHANGE


def _last_change() -> float:
    package = Path(__file__).parent.parent
    return max((path.stat().st_mtime for pattern in _SOURCES for path in package.glob(pattern)), default=0.0)


_LAST_CHANGE = _last_change()


def compiled(function: _F) -> _F:
    """A function that is compiled on first use, runs without the interpreter lock, and is kept on disk by its name."""
    kernel = numba.njit(**_SUMMING)(function)
    # Where no folder is writable, each process compiles for itself.
    with suppress(RuntimeError, OSError):
        kernel._cache = _Cache(function)
    return kernel  # type: ignore[no-any-return]


def inlined(function: _F) -> _F:
    """Let compiled code call a plain function, which becomes a part of its caller."""
    return register_jitable(**INLINED)(function)  # type: ignore[no-any-return]
