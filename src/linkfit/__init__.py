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
from linkfit.inference.result import TestResult
from linkfit.models.api import anova, glm, lm, loglin, multinom, ridge, rsm
from linkfit.models.fit import Fit, LinearFit
from linkfit.models.loglin import LoglinearFit
from linkfit.models.multinom import MultinomialFit
from linkfit.models.ridge import RidgeFit
from linkfit.models.rsm import SurfaceFit, desirability, maximize, minimize, target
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
    "LoglinearFit",
    "MultinomialFit",
    "NegativeBinomial",
    "RidgeFit",
    "SeparationWarning",
    "SurfaceFit",
    "TestResult",
    "Tweedie",
    "anova",
    "datasets",
    "desirability",
    "glm",
    "lm",
    "loglin",
    "maximize",
    "minimize",
    "multinom",
    "options",
    "read",
    "ridge",
    "rsm",
    "target",
]
