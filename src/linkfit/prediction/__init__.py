"""Predictions as users ask for them: frames, intervals, scores and doses."""

from typing import TYPE_CHECKING

from linkfit.deferred import on_first_use

__all__ = ["expected", "observed", "scores"]

# A fit and its summary need none of these, so the models reach them through the package.
if TYPE_CHECKING:
    from linkfit.prediction import expected, observed, scores
else:
    __getattr__, __dir__ = on_first_use(__name__)
