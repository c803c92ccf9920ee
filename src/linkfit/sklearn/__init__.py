"""Estimators for scikit-learn's pipelines, cross-validation and searches."""

try:
    import sklearn.base  # noqa: F401
except ModuleNotFoundError as error:
    raise ImportError("linkfit.sklearn needs scikit-learn. Install it with: pip install 'linkfit[sklearn]'") from error

from linkfit.sklearn.glm import GLMClassifier, GLMRegressor
from linkfit.sklearn.lasso import LassoClassifier, LassoRegressor

__all__ = ["GLMClassifier", "GLMRegressor", "LassoClassifier", "LassoRegressor"]
