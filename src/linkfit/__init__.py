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
from linkfit.models.compare import anova, compare
from linkfit.models.fit import Fit
from linkfit.models.glm import GlmFit, glm
from linkfit.models.goals import desirability, maximize, minimize, target
from linkfit.models.linear import LinearFit, lm
from linkfit.models.loading import load
from linkfit.models.loglin import LoglinearFit, loglin
from linkfit.models.multinom import MultinomialFit, multinom
from linkfit.models.ordinal import OrdinalFit, ordinal
from linkfit.models.ridge import RidgeFit, ridge
from linkfit.models.rsm import SurfaceFit, rsm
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
    "GlmFit",
    "LazyRows",
    "LinearFit",
    "Link",
    "LinkfitError",
    "LinkfitWarning",
    "LoglinearFit",
    "MultinomialFit",
    "NegativeBinomial",
    "OrdinalFit",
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
    "ordinal",
    "read",
    "ridge",
    "rsm",
    "target",
]
