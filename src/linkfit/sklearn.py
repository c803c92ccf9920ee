"""Estimators for scikit-learn's pipelines, cross-validation and searches."""

# ruff: noqa: N803 - scikit-learn calls the predictors X.

from numbers import Real
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from linkfit.arrays import Floats
from linkfit.errors import (
    AliasWarning,
    DataError,
    DataWarning,
    FormulaError,
    LinkfitError,
    SeparationWarning,
    collecting,
    warn,
)
from linkfit.families import Family, Link
from linkfit.models.glm import glm
from linkfit.models.linear import lm
from linkfit.models.multinom import multinom
from linkfit.models.ridge import ridge

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_array, check_consistent_length, check_is_fitted, validate_data
except ModuleNotFoundError as error:
    raise ImportError("linkfit.sklearn needs scikit-learn. Install it with: pip install 'linkfit[sklearn]'") from error

__all__ = ["GLMClassifier", "GLMRegressor"]
Penalty = float | Literal["loocv", "gcv"]

_MULTINOMIAL = "multinomial"


class _Estimator(BaseEstimator):  # type: ignore[misc]
    """Turns scikit-learn's arguments into linkfit's."""

    formula: str | None
    link: str | Link | None
    penalty: Penalty
    firth: bool
    fit_: Any

    def _frame(self, X: Any, *, reset: bool) -> pd.DataFrame:
        """The predictors by name. A frame keeps its columns' types, as text and categories are factors."""
        if hasattr(X, "columns"):
            validate_data(self, X, reset=reset, skip_check_array=True)
            frame = X if isinstance(X, pd.DataFrame) else X.to_pandas()
        else:
            frame = pd.DataFrame(validate_data(self, X, reset=reset, dtype=np.float64, ensure_min_samples=1 + reset))
        names = getattr(self, "feature_names_in_", [f"x{at}" for at in range(frame.shape[1])])
        return frame.set_axis(list(names), axis=1)

    def _rows(self, X: Any, y: Any, sample_weight: ArrayLike | None) -> tuple[pd.DataFrame, Any, Floats | None]:
        y = validate_data(self, y=y, y_numeric=isinstance(self, RegressorMixin))
        frame = self._frame(X, reset=True)
        weights = None
        if sample_weight is not None:
            given = np.full(len(y), sample_weight) if np.isscalar(sample_weight) else sample_weight
            weights = check_array(given, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
            if weights.ndim != 1 or weights.min() < 0 or not weights.any():
                raise DataError("sample_weight needs one weight for each row, none negative and not all zero.")
        check_consistent_length(frame, y, weights)
        return frame, y, weights

    def _fit(self, frame: pd.DataFrame, y: Any, weights: Floats | None, family: str | Family) -> Any:
        """The fit that the parameters ask for."""
        terms = "." if self.formula is None else self.formula
        response = "y"
        if not isinstance(terms, str) or "~" in terms.split("`")[0].lstrip()[1:]:
            raise FormulaError(f"formula takes the right-hand side alone, such as 'age + sex', not {terms!r}.")
        while response in frame:
            response += "_"
        formula = f"{response} ~ {terms.strip().removeprefix('~').lstrip()}"
        data = frame.assign(**{response: y})
        fit: Any
        if family == _MULTINOMIAL:
            fit = multinom(formula, data, weights=weights)
        elif self.penalty != 0:
            fit = ridge(formula, data, family=family, weights=weights, **self._tuning())
        elif family == "gaussian" and self.link is None and not self.firth:
            fit = lm(formula, data, weights=weights)
        else:
            fit = glm(formula, data, family, link=self.link, firth=self.firth, weights=weights)
        if fit.n_dropped:
            raise _incomplete(fit.n_dropped)
        return fit

    def _tuning(self) -> dict[str, Any]:
        if self.firth or self.link is not None:
            raise LinkfitError("A ridge penalty takes the family's default link and no Firth's penalty. Choose one.")
        if self.penalty in ("loocv", "gcv"):
            return {"select": self.penalty}
        if not (isinstance(self.penalty, Real) and 0 < self.penalty < np.inf):
            raise LinkfitError(f"penalty must be a number from 0 up, 'loocv' or 'gcv', not {self.penalty!r}.")
        return {"lambdas": [self.penalty]}

    def _means(self, X: Any) -> Floats:
        check_is_fitted(self, "fit_")
        frame = self._frame(X, reset=False)
        means: Floats = self.fit_.predict(frame).to_numpy(copy=True)
        if (unknown := np.isnan(means if means.ndim == 1 else means[:, 0])).any() and (
            count := frame[unknown].isna().any(axis=1).sum()
        ):
            raise _incomplete(count)
        return means


def _incomplete(count: int) -> DataError:
    return DataError(f"X has a missing value (NaN) in {count:,} of its rows. Impute them, or leave those rows out.")


class GLMRegressor(RegressorMixin, _Estimator):  # type: ignore[misc]
    """A linear, generalized linear or ridge regression.

    Parameters
    ----------
    formula : str, optional
        A right-hand side, such as ``"log(dose) + sex"``. An array's columns are `x0`, `x1`, and so on. By default,
        all columns.
    family, link, firth
        As for `linkfit.glm`.
    penalty : float or {"loocv", "gcv"}
        The lambda of `linkfit.ridge`, which is on standardized predictors, or the criterion that chooses it.

    Attributes
    ----------
    fit_ : LinearFit, Fit or RidgeFit
        The linkfit fit, with its coefficients, tests and plots.
    """

    def __init__(
        self,
        formula: str | None = None,
        *,
        family: str | Family = "gaussian",
        link: str | Link | None = None,
        penalty: Penalty = 0.0,
        firth: bool = False,
    ) -> None:
        self.formula = formula
        self.family = family
        self.link = link
        self.penalty = penalty
        self.firth = firth

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the model to a frame or an array, with `sample_weight` as the prior weights."""
        self.fit_ = self._fit(*self._rows(X, y, sample_weight), self.family)
        return self

    def predict(self, X: Any) -> Floats:
        """The mean response of each row."""
        return self._means(X)


class GLMClassifier(ClassifierMixin, _Estimator):  # type: ignore[misc]
    """A binomial regression for two classes, and a multinomial logistic one for more.

    Separated classes have no maximum-likelihood fit, and leave some probabilities undetermined. The classifier then
    warns, and fits again with half an observation of each class added, spread over the rows by their weights.

    Parameters
    ----------
    formula, link, penalty, firth
        As for `GLMRegressor`. The last three apply to two classes only.

    Attributes
    ----------
    fit_ : Fit, MultinomialFit or RidgeFit
        The linkfit fit that gives the probabilities.
    classes_ : numpy.ndarray
        The classes, sorted.
    separated_ : bool
        Whether the half observations were added. If so, `fit_` has a weighted row for each row and class.
    """

    def __init__(
        self, formula: str | None = None, *, link: str | Link | None = None, penalty: Penalty = 0.0, firth: bool = False
    ) -> None:
        self.formula = formula
        self.link = link
        self.penalty = penalty
        self.firth = firth

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the model to a frame or an array, with `sample_weight` as the number of times each row counts."""
        frame, labels, weights = self._rows(X, y, sample_weight)
        check_classification_targets(labels)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        self._present = np.bincount(codes, weights) > 0
        if weights is not None:
            frame = frame[weights > 0]
            codes = codes[weights > 0]
            weights = weights[weights > 0]
        names = pd.Index(self.classes_).astype(str)
        outcomes = pd.Categorical.from_codes(codes, names).set_categories(names[self._present])
        if self._present.sum() < 2:
            raise DataError("y has only one class among the rows that have weight. A classifier needs two.")
        family = "binomial" if self._present.sum() == 2 else _MULTINOMIAL
        if family == _MULTINOMIAL and self._binary_only():
            raise LinkfitError(
                "Only binary classification is supported with link, penalty or firth. Use OneVsRestClassifier."
            )
        with collecting(SeparationWarning):
            fit = self._fit(frame, outcomes, weights, family)
        self.separated_ = not np.isfinite(fit.linear_predictor.to_numpy()).all()
        if self.separated_:
            # Aliasing has been warned of, and the counts are fractional on purpose.
            with collecting(SeparationWarning, AliasWarning, DataWarning):
                fit = self._fit(*_smoothed(frame, outcomes, weights), family)
            warn(SeparationWarning("The classes are separated, so half an observation of each was added to the data."))
        self.fit_ = fit
        return self

    def predict_proba(self, X: Any) -> Floats:
        """The probability of each of `classes_` in each row."""
        # A link such as the log can leave the range on new rows.
        means = np.clip(self._means(X), 0, 1)
        shares = np.zeros((len(means), len(self.classes_)))
        shares[:, self._present] = np.column_stack([1 - means, means]) if means.ndim == 1 else means
        return shares

    def predict(self, X: Any) -> NDArray[Any]:
        """The likeliest class of each row."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])

    def _binary_only(self) -> bool:
        return self.link not in (None, "logit") or self.penalty != 0 or bool(self.firth)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = not self._binary_only()
        return tags


def _smoothed(frame: pd.DataFrame, outcomes: Any, weights: Floats | None) -> tuple[pd.DataFrame, Any, Floats]:
    """Each row once for each class. As every class then has weight everywhere, nothing can separate them."""
    weights = np.ones(len(frame)) if weights is None else weights
    # Weights that are not whole count nothing and have no natural unit, so there an observation is an average row.
    observations = weights.sum() if (weights == np.rint(weights)).all() else len(weights)
    codes, rows = np.divmod(np.arange(len(outcomes.categories) * len(frame)), len(frame))
    shares = (outcomes.codes[rows] == codes) + 0.5 / observations
    return frame.iloc[rows], pd.Categorical.from_codes(codes, outcomes.categories), weights[rows] * shares
