"""Let a package import its modules when they are first used."""

import sys
from collections.abc import Callable, Iterable, Mapping
from importlib import import_module
from importlib.util import find_spec


def on_first_use(
    package: str, homes: Mapping[str, Iterable[str]] | None = None
) -> tuple[Callable[[str], object], Callable[[], list[str]]]:
    """A package's `__getattr__` and `__dir__`. They give its modules, and the names that `homes` lists by module.

    Hide them from type checkers, which would take any name to exist.
    """
    namespace = vars(sys.modules[package])
    home_of = {name: home for home, names in (homes or {}).items() for name in names}

    def find(name: str) -> object:
        if name in home_of:
            namespace[name] = getattr(import_module(f"{package}.{home_of[name]}"), name)
            return namespace[name]
        if name.isidentifier() and not name.startswith("_") and find_spec(f"{package}.{name}"):
            return import_module(f"{package}.{name}")
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    def names() -> list[str]:
        return sorted({*namespace, *namespace.get("__all__", ())})

    return find, names
