"""What the estimators share: scikit-learn's arguments as linkfit's, and the predictions."""

# ruff: noqa: N803 - scikit-learn calls the predictors X.

import sys
from collections.abc import Callable
from numbers import Real
from typing import Any, ClassVar, NamedTuple, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_consistent_length, check_is_fitted, validate_data

from linkfit.arrays import Floats, Ints
from linkfit.errors import DataError, FormulaError, LinkfitError, check_choice
from linkfit.families import Link
from linkfit.prediction.gaps import count_gaps

MULTINOMIAL = "multinomial"
_OPEN = "To let the outer bands take all values beyond, give cut() open = c(TRUE, TRUE)."


class TrainingRows(NamedTuple):
    """The training rows: their predictors and responses, and any weights and folds."""

    frame: pd.DataFrame
    y: Any
    weights: Floats | None
    folds: Ints | None = None

    def weighted(self) -> "TrainingRows":
        """Those whose weight is not zero."""
        if self.weights is None:
            return self
        kept = self.weights > 0
        folds = None if self.folds is None else self.folds[kept]
        return TrainingRows(self.frame[kept], self.y[kept], self.weights[kept], folds)


class Estimator(BaseEstimator):  # type: ignore[misc]
    """Turns scikit-learn's arguments into linkfit's."""

    formula: str | None
    link: str | Link | None
    unseen: str
    fit_: Any
    _unseen_rules: ClassVar[tuple[str, ...]] = ("error", "reference", "missing")

    def _frame(self, X: Any, *, reset: bool) -> pd.DataFrame:
        """The predictors by name. A frame keeps its columns' types, as text and categories are factors."""
        if hasattr(X, "columns"):
            validate_data(self, X, reset=reset, skip_check_array=True)
            frame = X if isinstance(X, pd.DataFrame) else X.to_pandas()
        else:
            # A formula may give NaN a meaning, as addNA() does, or not read its column.
            checks = {"ensure_min_samples": 1 + reset, "ensure_all_finite": self.formula is None or "allow-nan"}
            frame = pd.DataFrame(validate_data(self, X, reset=reset, dtype=np.float64, **checks))
        names = getattr(self, "feature_names_in_", [f"x{at}" for at in range(frame.shape[1])])
        return frame.set_axis(list(names), axis=1)

    def _rows(self, X: Any, y: Any, sample_weight: ArrayLike | None) -> TrainingRows:
        self._check_unseen()
        y = validate_data(self, y=y, y_numeric=isinstance(self, RegressorMixin))
        frame = self._frame(X, reset=True)
        weights = None
        if sample_weight is not None:
            given = np.full(len(y), sample_weight) if np.isscalar(sample_weight) else sample_weight
            weights = check_array(given, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
            if weights.ndim != 1 or weights.min() < 0 or not weights.any():
                raise DataError("sample_weight needs one weight for each row, none negative and not all zero.")
        check_consistent_length(frame, y, weights)
        return TrainingRows(frame, y, weights)

    def _fit_with(self, fitter: Callable[..., Any], rows: TrainingRows, **model: Any) -> Any:
        """A linkfit function's fit of the formula to all of the rows."""
        terms = "." if self.formula is None else self.formula
        response = "y"
        if not isinstance(terms, str) or "~" in terms.split("`")[0].lstrip()[1:]:
            raise FormulaError(f"formula takes the right-hand side alone, such as 'age + sex', not {terms!r}.")
        while response in rows.frame:
            response += "_"
        formula = f"{response} ~ {terms.strip().removeprefix('~').lstrip()}"
        # assign() would warn of a frame that was built a column at a time.
        data = pd.concat([rows.frame, pd.Series(rows.y, rows.frame.index, name=response)], axis=1)
        fit = fitter(formula, data, weights=rows.weights, **model)
        if fit.n_dropped:
            raise _incomplete(fit.n_dropped)
        return fit

    def _means(self, X: Any) -> Floats:
        check_is_fitted(self, "fit_")
        frame = self._frame(X, reset=False)
        self._check_unseen()
        try:
            means: Floats = self.fit_.predict(frame, unseen=self.unseen).to_numpy(copy=True)
        except DataError as error:
            raise DataError(self._reworded(str(error))) from None
        if np.isnan(means).any():
            gaps = count_gaps(self.fit_._estimate.predicting, frame)
            if gaps["missing"]:
                raise _incomplete(gaps["missing"])
            if gaps["beyond"] and self.unseen != "missing":
                raise DataError(f"X has a number beyond the bands of cut() in {gaps['beyond']:,} of its rows. {_OPEN}")
        return means

    def _check_unseen(self) -> None:
        check_choice(f"value of unseen for {type(self).__name__}", self.unseen, self._unseen_rules)

    def _reworded(self, message: str) -> str:
        """A fit's advice on unseen levels is for its own `predict`, whereas here `unseen` is a parameter."""
        problem, found, advice = message.partition(" To predict NaN")
        if not found:
            return message
        if "reference" not in advice:
            return f"{problem} {_OPEN}"
        return f'{problem} To predict such rows at the reference level, use {type(self).__name__}(unseen="reference").'


class Regressor(RegressorMixin, Estimator):  # type: ignore[misc]
    """Predicts a mean."""

    def predict(self, X: Any) -> Floats:
        """The mean response of each row."""
        return self._means(X)


class Classifier(ClassifierMixin, Estimator):  # type: ignore[misc]
    """Predicts classes, by a binomial model for two and a multinomial one for more."""

    _binary_parameters: ClassVar[str] = "link"
    # No class stands for a missing prediction.
    _unseen_rules = ("error", "reference")

    def _with_outcomes(self, rows: TrainingRows) -> tuple[TrainingRows, str]:
        """Learn the classes. Gives the rows that have weight, with their classes as a factor, and the family."""
        check_classification_targets(rows.y)
        self.classes_, codes = np.unique(rows.y, return_inverse=True)
        self._present = np.bincount(codes, rows.weights) > 0
        if self._present.sum() < 2:
            raise DataError("y has only one class among the rows that have weight. A classifier needs two.")
        family = "binomial" if self._present.sum() == 2 else MULTINOMIAL
        if family == MULTINOMIAL and self._binary_only():
            raise LinkfitError(
                f"Only binary classification is supported with {self._binary_parameters}. Use OneVsRestClassifier."
            )
        names = pd.Index(self.classes_).astype(str)
        outcomes = pd.Categorical.from_codes(codes, names).set_categories(names[self._present])
        return rows._replace(y=outcomes).weighted(), family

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
        return self.link not in (None, "logit")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = not self._binary_only()
        return tags


def rule_of(penalty: object, rules: tuple[str, str]) -> str | None:
    """The rule that chooses the penalty, or None if it is a number."""
    if isinstance(penalty, str) and penalty in rules:
        return penalty
    if not (isinstance(penalty, Real) and 0 <= cast(float, penalty) <= sys.float_info.max):
        raise LinkfitError(f"penalty must be a number from 0 up, {rules[0]!r} or {rules[1]!r}, not {penalty!r}.")
    return None


def _incomplete(count: int) -> DataError:
    return DataError(
        f"X has a missing value (NaN) in {count:,} of its rows. "
        "Impute them, leave those rows out, or make them a level of a factor with addNA()."
    )
