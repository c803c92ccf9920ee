"""Advice on a choice of penalty."""

from typing import NamedTuple


class Advice(NamedTuple):
    """What is wrong and what to do, and the call on the fit that does it if there is one."""

    message: str
    call: str | None = None
