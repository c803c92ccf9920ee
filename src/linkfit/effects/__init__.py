"""Means, average effects and comparisons of levels, for any likelihood."""

from typing import TYPE_CHECKING

from linkfit.deferred import on_first_use

__all__ = ["contrast", "marginal", "means", "rating", "selection"]

# A fit and its summary need none of these, so the models reach them through the package.
if TYPE_CHECKING:
    from linkfit.effects import contrast, marginal, means, rating, selection
else:
    __getattr__, __dir__ = on_first_use(__name__)
