"""Response surfaces: the quadratic form of a fit, and what follows from it."""

from typing import TYPE_CHECKING

from linkfit.deferred import on_first_use

__all__ = ["conditions", "screening"]

# A fit and its summary do not need this, so the report reaches it through the package.
if TYPE_CHECKING:
    from linkfit.surface import conditions, screening
else:
    __getattr__, __dir__ = on_first_use(__name__)
