"""Linear and generalized linear models from R formulas, with R's numbers."""

from typing import TYPE_CHECKING

# These add a BLAS and warning filters to the process. That belongs to an import, and not to the first fit.
import scipy.linalg
import scipy.sparse
import scipy.special  # noqa: F401

from linkfit.deferred import on_first_use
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
from linkfit.settings import options

if TYPE_CHECKING:
    from linkfit import datasets, doe
    from linkfit.data.files import read
    from linkfit.data.lazy import LazyRows
    from linkfit.families import Family, Link, NegativeBinomial, Tweedie
    from linkfit.inference.result import TestResult
    from linkfit.models.compare import anova, compare
    from linkfit.models.conditional import ConditionalFit
    from linkfit.models.describe import describe
    from linkfit.models.fit import Fit
    from linkfit.models.glm import GlmFit, glm
    from linkfit.models.goals import desirability, maximize, minimize, target, within
    from linkfit.models.groups import by_group
    from linkfit.models.lasso import LassoFit, MultinomialLassoFit, lasso
    from linkfit.models.linear import LinearFit, lm
    from linkfit.models.loading import load
    from linkfit.models.loglin import LoglinearFit, loglin
    from linkfit.models.mixed import MixedFit
    from linkfit.models.multinom import MultinomialFit, multinom
    from linkfit.models.ordinal import OrdinalFit, ordinal
    from linkfit.models.parts import PartsFit
    from linkfit.models.pool import PooledFit, pool
    from linkfit.models.ridge import RidgeFit, ridge
    from linkfit.models.rsm import SurfaceFit, rsm
    from linkfit.models.smooth import SmoothFit
    from linkfit.models.smooth_mixed import SmoothMixedFit

__all__ = [
    "AliasWarning",
    "BoundaryWarning",
    "ConditionalFit",
    "ConvergenceError",
    "DataError",
    "DataWarning",
    "ExtrapolationWarning",
    "Family",
    "Fit",
    "FormulaError",
    "GlmFit",
    "LassoFit",
    "LazyRows",
    "LinearFit",
    "Link",
    "LinkfitError",
    "LinkfitWarning",
    "LoglinearFit",
    "MixedFit",
    "MultinomialFit",
    "MultinomialLassoFit",
    "NegativeBinomial",
    "OrdinalFit",
    "PartsFit",
    "PooledFit",
    "RidgeFit",
    "SeparationWarning",
    "SmoothFit",
    "SmoothMixedFit",
    "SurfaceFit",
    "TestResult",
    "Tweedie",
    "anova",
    "by_group",
    "compare",
    "datasets",
    "describe",
    "desirability",
    "doe",
    "glm",
    "lasso",
    "lm",
    "load",
    "loglin",
    "maximize",
    "minimize",
    "multinom",
    "options",
    "ordinal",
    "pool",
    "read",
    "ridge",
    "rsm",
    "target",
    "within",
]

# The names that type checkers import above. Each is loaded when first used, so a program pays only for its own models.
_HOMES = {
    "data.files": ["read"],
    "data.lazy": ["LazyRows"],
    "families": ["Family", "Link", "NegativeBinomial", "Tweedie"],
    "inference.result": ["TestResult"],
    "models.compare": ["anova", "compare"],
    "models.describe": ["describe"],
    "models.fit": ["Fit"],
    "models.conditional": ["ConditionalFit"],
    "models.glm": ["GlmFit", "glm"],
    "models.goals": ["desirability", "maximize", "minimize", "target", "within"],
    "models.groups": ["by_group"],
    "models.linear": ["LinearFit", "lm"],
    "models.loading": ["load"],
    "models.loglin": ["LoglinearFit", "loglin"],
    "models.multinom": ["MultinomialFit", "multinom"],
    "models.ordinal": ["OrdinalFit", "ordinal"],
    "models.parts": ["PartsFit"],
    "models.pool": ["PooledFit", "pool"],
    "models.lasso": ["LassoFit", "MultinomialLassoFit", "lasso"],
    "models.mixed": ["MixedFit"],
    "models.smooth": ["SmoothFit"],
    "models.smooth_mixed": ["SmoothMixedFit"],
    "models.ridge": ["RidgeFit", "ridge"],
    "models.rsm": ["SurfaceFit", "rsm"],
}

if not TYPE_CHECKING:
    __getattr__, __dir__ = on_first_use(__name__, _HOMES)
