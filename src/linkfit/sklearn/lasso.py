"""Estimators for the lasso and the elastic net."""

# ruff: noqa: N803 - scikit-learn calls the predictors X.

from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.model_selection import check_cv
from sklearn.utils import check_random_state
from sklearn.utils.metadata_routing import UNUSED, MetadataRouter, MethodMapping, get_routing_for_object

from linkfit.arrays import Ints
from linkfit.errors import LinkfitError
from linkfit.families import Family, Link
from linkfit.likelihoods.negbin import Negbin
from linkfit.likelihoods.registry import for_family
from linkfit.likelihoods.tweedie import TweedieGlm
from linkfit.models.lasso import lasso
from linkfit.regularization.lasso.folds import MOST_FOLDS
from linkfit.sklearn.base import MULTINOMIAL, Classifier, Estimator, Regressor, TrainingRows, rule_of

Penalty = float | Literal["min", "1se"]


class _Lasso(Estimator):
    """Turns scikit-learn's names for the penalty and the folds into those of `lasso`."""

    penalty: Penalty
    l1_ratio: float
    unpenalized: str | Sequence[str] | None
    whole_terms: bool
    cv: Any
    random_state: int | np.random.RandomState | None

    # The splitter asks for groups, and not the estimator itself.
    __metadata_request__fit: ClassVar = {"groups": UNUSED}

    def get_metadata_routing(self) -> MetadataRouter:
        """Ask for `groups` in `fit` if `cv` splits by them."""
        to_split = MethodMapping().add(caller="fit", callee="split")
        splitter = self.cv if hasattr(self.cv, "split") else None
        return MetadataRouter(owner=self).add_self_request(self).add(splitter=splitter, method_mapping=to_split)

    @property
    def _rule(self) -> str | None:
        return rule_of(self.penalty, ("min", "1se"))

    def _folded(self, rows: TrainingRows, groups: ArrayLike | None) -> TrainingRows:
        """The rows with the folds that `cv` gives them, unless it is only their number."""
        if not isinstance(self.cv, Real):
            splitter = check_cv(self.cv, rows.y, classifier=isinstance(self, Classifier))
            return rows._replace(folds=_folds(splitter, rows, groups))
        if groups is not None:
            raise LinkfitError("Random folds would split the groups. Give a splitter such as cv=GroupKFold().")
        if not (isinstance(self.cv, Integral) and 2 <= int(self.cv) <= MOST_FOLDS):
            raise LinkfitError(f"cv must be from 2 to {MOST_FOLDS:,} folds, a splitter or splits, not {self.cv!r}.")
        return rows

    def _fit(self, rows: TrainingRows, family: str | Family, link: str | Link | None, *, validated: bool) -> Any:
        if not (isinstance(self.l1_ratio, Real) and 0 <= self.l1_ratio <= 1):
            raise LinkfitError(f"l1_ratio is the lasso's share of the penalty, from 0 to 1, not {self.l1_ratio!r}.")
        model: dict[str, Any] = {"family": family, "link": link, "alpha": self.l1_ratio}
        model |= {"unpenalized": self.unpenalized, "whole_terms": self.whole_terms}
        model |= {"select": self._rule} if self._rule else {"lambdas": self.penalty}
        if validated and rows.folds is None:
            return self._fit_with(lasso, rows, folds=self.cv, seed=self._seed(), **model)
        return self._fit_with(lasso, rows, folds=rows.folds, **model)

    def _seed(self) -> int:
        """A number is the seed itself. None draws one from NumPy's global state, as elsewhere in scikit-learn."""
        state = check_random_state(self.random_state)
        return int(self.random_state if isinstance(self.random_state, Integral) else state.randint(2**31 - 1))


def _folds(splitter: Any, rows: TrainingRows, groups: ArrayLike | None) -> Ints:
    """The number of the split that tests each row."""
    if groups is None and get_routing_for_object(splitter).consumes("split", ["groups"]):
        raise LinkfitError(
            f"cv={type(splitter).__name__} needs groups. Call fit(X, y, groups=...), or in a search or "
            "cross-validation enable scikit-learn's metadata routing and pass them there."
        )
    everything = np.arange(len(rows.y))
    folds = np.zeros_like(everything)
    tested = np.zeros_like(everything)
    trained_on_the_rest = True
    for fold, (train, test) in enumerate(splitter.split(rows.frame, rows.y, groups)):
        folds[test] = fold
        tested[test] += 1
        trained_on_the_rest &= np.array_equal(np.sort(everything[train]), np.delete(everything, test))
    if not (trained_on_the_rest and (tested == 1).all()):
        raise LinkfitError(
            "cv must test each row once and train on all the others, as KFold does. "
            "For other splits, search over penalty with GridSearchCV."
        )
    return folds


class LassoRegressor(Regressor, _Lasso):
    """A lasso or elastic net for any family, whose penalty is given or chosen by cross-validation.

    Parameters
    ----------
    formula : str, optional
        As for `GLMRegressor`.
    family, link, unpenalized, whole_terms
        As for `linkfit.lasso`.
    penalty : float or {"min", "1se"}
        The lambda of `linkfit.lasso`, which is on standardized predictors, or the rule that chooses it.
    l1_ratio : float
        The lasso's share of the penalty, which `linkfit.lasso` calls `alpha`. The rest is ridge.
    cv : int, splitter or iterable of splits
        A number of random folds, or splits that test each row once. With a given `penalty` they serve only to
        estimate theta or a Tweedie power.
    random_state : int or RandomState, optional
        Draws the random folds. A number makes them the same in every fit.
    unseen : {"error", "reference", "missing"}
        Whether a level that the training rows lacked is an error, is predicted as the reference level, or gives NaN.

    Attributes
    ----------
    fit_ : LassoFit
        The linkfit fit, with its `coef`, `selected` terms, penalty `lam`, path and plots.
    """

    def __init__(
        self,
        formula: str | None = None,
        *,
        family: str | Family = "gaussian",
        link: str | Link | None = None,
        penalty: Penalty = "min",
        l1_ratio: float = 1.0,
        unpenalized: str | Sequence[str] | None = None,
        whole_terms: bool = False,
        cv: Any = 10,
        random_state: int | np.random.RandomState | None = None,
        unseen: Literal["error", "reference", "missing"] = "error",
    ) -> None:
        self.formula = formula
        self.family = family
        self.link = link
        self.penalty = penalty
        self.l1_ratio = l1_ratio
        self.unpenalized = unpenalized
        self.whole_terms = whole_terms
        self.cv = cv
        self.random_state = random_state
        self.unseen = unseen

    def fit(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None, groups: ArrayLike | None = None
    ) -> Self:
        """Fit the model to a frame or an array, with `sample_weight` as the prior weights and `groups` for `cv`."""
        if self.family == MULTINOMIAL:
            raise LinkfitError("The multinomial family predicts classes. Use LassoClassifier.")
        rows = self._rows(X, y, sample_weight)
        # An unknown theta or power is estimated on held-out rows, even at a given penalty.
        validated = bool(self._rule) or isinstance(for_family(self.family, self.link), Negbin | TweedieGlm)
        self.fit_ = self._fit(
            self._folded(rows, groups) if validated else rows, self.family, self.link, validated=validated
        )
        return self


class LassoClassifier(Classifier, _Lasso):
    """A binomial lasso or elastic net for two classes, and a multinomial one for more.

    Parameters
    ----------
    formula, link, penalty, l1_ratio, unpenalized, whole_terms, cv, random_state
        As for `LassoRegressor`. A `link` applies to two classes only.
    unseen : {"error", "reference"}
        Whether a level that the training rows lacked is an error, or is predicted as the reference level.

    Attributes
    ----------
    fit_ : LassoFit or MultinomialLassoFit
        The linkfit fit that gives the probabilities.
    classes_ : numpy.ndarray
        The classes, sorted.
    """

    def __init__(
        self,
        formula: str | None = None,
        *,
        link: str | Link | None = None,
        penalty: Penalty = "min",
        l1_ratio: float = 1.0,
        unpenalized: str | Sequence[str] | None = None,
        whole_terms: bool = False,
        cv: Any = 10,
        random_state: int | np.random.RandomState | None = None,
        unseen: Literal["error", "reference"] = "error",
    ) -> None:
        self.formula = formula
        self.link = link
        self.penalty = penalty
        self.l1_ratio = l1_ratio
        self.unpenalized = unpenalized
        self.whole_terms = whole_terms
        self.cv = cv
        self.random_state = random_state
        self.unseen = unseen

    def fit(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None, groups: ArrayLike | None = None
    ) -> Self:
        """Fit the model to a frame or an array, with `sample_weight` as the prior weights and `groups` for `cv`."""
        rows = self._rows(X, y, sample_weight)
        validated = bool(self._rule)
        rows, family = self._with_outcomes(self._folded(rows, groups) if validated else rows)
        self.fit_ = self._fit(rows, family, None if family == MULTINOMIAL else self.link, validated=validated)
        return self
