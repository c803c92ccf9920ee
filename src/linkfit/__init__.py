"""Linear and generalized linear models from R formulas, with R's numbers."""

from linkfit import datasets
from linkfit.data.files import read
from linkfit.errors import (
    AliasWarning,
    BoundaryWarning,
    ConvergenceError,
    DataError,
    DataWarning,
    ExtrapolationWarning,
    FormulaError,
    LinkfitError,
    LinkfitWarning,
    SeparationWarning,
)
from linkfit.families import Family, Link, NegativeBinomial, Tweedie
from linkfit.models.api import glm, lm
from linkfit.models.fit import Fit, LinearFit
from linkfit.settings import options

__all__ = [
    "AliasWarning",
    "BoundaryWarning",
    "ConvergenceError",
    "DataError",
    "DataWarning",
    "ExtrapolationWarning",
    "Family",
    "Fit",
    "FormulaError",
    "LinearFit",
    "Link",
    "LinkfitError",
    "LinkfitWarning",
    "NegativeBinomial",
    "SeparationWarning",
    "Tweedie",
    "datasets",
    "glm",
    "lm",
    "options",
    "read",
]
