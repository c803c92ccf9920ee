"""A fit's predictions as one SQL expression."""

from typing import TYPE_CHECKING

from linkfit.deferred import on_first_use

__all__ = ["model"]

if TYPE_CHECKING:
    from linkfit.sql import model
else:
    __getattr__, __dir__ = on_first_use(__name__)
