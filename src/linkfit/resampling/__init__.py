"""Fits to other draws of the rows: the bootstrap, simulation, cross-validation and a fit for each group."""

from typing import TYPE_CHECKING

from linkfit.deferred import on_first_use

__all__ = ["bootstrap", "folds", "simulation"]

# A fit and its summary need none of these, so the models reach them through the package.
if TYPE_CHECKING:
    from linkfit.resampling import bootstrap, folds, simulation
else:
    __getattr__, __dir__ = on_first_use(__name__)
