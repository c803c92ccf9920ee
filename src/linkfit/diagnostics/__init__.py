"""Whether a model is adequate, which rows are odd, and whether collinearity hurts."""

from typing import TYPE_CHECKING

from linkfit.deferred import on_first_use

__all__ = ["box_cox", "check", "collinearity", "influence", "mixed", "outliers", "quantiles", "shrunken", "smooths"]

# A fit and its summary need none of these, so the models reach them through the package.
if TYPE_CHECKING:
    from linkfit.diagnostics import (
        box_cox,
        check,
        collinearity,
        influence,
        mixed,
        outliers,
        quantiles,
        shrunken,
        smooths,
    )
else:
    __getattr__, __dir__ = on_first_use(__name__)
