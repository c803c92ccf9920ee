"""Show that long work is going on. Nothing is shown, or even imported, until it has run for a while."""

import sys
import threading
import time
from collections.abc import Collection, Generator, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, TypeVar

from linkfit import settings

T = TypeVar("T")
PATIENCE = 2.0


@dataclass
class _Activity:
    label: str
    total: int | None
    done: int = 0
    started: float = field(default_factory=time.monotonic)
    thread: int = field(default_factory=threading.get_ident)
    bar: Any = None

    def show(self) -> None:
        if self.bar is None and time.monotonic() - self.started >= PATIENCE:
            from tqdm import tqdm

            wanted = settings.progress()
            watched = (sys.stderr is not None and sys.stderr.isatty()) or "ipykernel" in sys.modules
            layout = "{desc}: {elapsed}" if self.total is None else None
            hidden = not (watched if wanted is None else wanted)
            self.bar = tqdm(
                desc=self.label,
                total=self.total,
                initial=self.done,
                bar_format=layout,
                leave=False,
                miniters=0,
                disable=hidden,
            )
        if self.bar is not None:
            self.bar.update(self.done - self.bar.n)


_current: ContextVar[_Activity | None] = ContextVar("linkfit_activity", default=None)


@contextmanager
def activity(label: str, total: int | None = None) -> Iterator[_Activity]:
    """Name the work inside a block. Only the outermost is shown, and it leaves no trace when it ends."""
    own = _Activity(label, total)
    token = _current.set(_current.get() or own)
    try:
        yield own
    finally:
        _current.reset(token)
        if own.bar is not None:
            own.bar.close()


def tick() -> None:
    """Give the current activity a chance to show itself, on the thread that began it."""
    if (current := _current.get()) and current.thread == threading.get_ident():
        current.show()


def track(items: Collection[T], label: str) -> Generator[T, None, None]:
    """Go through some items, counting them off."""
    with activity(label, len(items)) as own:
        for item in items:
            yield item
            own.done += 1
            tick()
