"""Linear and generalized linear models from R formulas, with R's numbers."""

from linkfit import datasets, doe
from linkfit.data.files import read
from linkfit.data.lazy import LazyRows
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
from linkfit.models.presenting import compare
from linkfit.models.ridge import RidgeFit
from linkfit.models.rsm import SurfaceFit, desirability, maximize, minimize, target
from linkfit.models.saving import load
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
    "LazyRows",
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
    "compare",
    "datasets",
    "desirability",
    "doe",
    "glm",
    "lm",
    "load",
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
