"""Estimators for linear, generalized linear and ridge regressions."""

# ruff: noqa: N803 - scikit-learn calls the predictors X.

from collections.abc import Sequence
from copy import copy
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from linkfit.errors import AliasWarning, DataWarning, LinkfitError, SeparationWarning, collecting, warn
from linkfit.families import Family, Link
from linkfit.models.glm import glm
from linkfit.models.linear import lm
from linkfit.models.multinom import multinom
from linkfit.models.ridge import ridge
from linkfit.sklearn.base import MULTINOMIAL, Classifier, Estimator, Regressor, TrainingRows, rule_of
from linkfit.sklearn.repeated import for_repeated_rows

Penalty = float | Literal["loocv", "gcv"]


class _Glm(Estimator):
    """Chooses the linkfit function that the parameters ask for."""

    penalty: Penalty
    unpenalized: str | Sequence[str] | None
    firth: bool

    def _fit(self, rows: TrainingRows, family: str | Family) -> Any:
        if family == MULTINOMIAL:
            return self._fit_with(multinom, rows)
        if self.penalty != 0:
            return self._fit_with(ridge, rows, family=family, link=self.link, **self._tuning())
        if family == "gaussian" and self.link is None and not self.firth:
            return self._fit_with(lm, rows)
        return self._fit_with(glm, rows, family=family, link=self.link, firth=self.firth)

    def _tuning(self) -> dict[str, Any]:
        if self.firth:
            raise LinkfitError("A ridge penalty cannot be combined with Firth's. Give penalty or firth.")
        rule = rule_of(self.penalty, ("loocv", "gcv"))
        strength: dict[str, Any] = {"select": rule} if rule else {"lambdas": [self.penalty]}
        return strength | {"unpenalized": self.unpenalized}


class GLMRegressor(Regressor, _Glm):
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
    unpenalized : str or list of str, optional
        Terms that a penalty does not shrink, as for `linkfit.ridge`.
    unseen : {"error", "reference", "missing"}
        Whether a level that the training rows lacked is an error, is predicted as the reference level, or gives NaN.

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
        unpenalized: str | Sequence[str] | None = None,
        firth: bool = False,
        unseen: Literal["error", "reference", "missing"] = "error",
    ) -> None:
        self.formula = formula
        self.family = family
        self.link = link
        self.penalty = penalty
        self.unpenalized = unpenalized
        self.firth = firth
        self.unseen = unseen

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the model to a frame or an array, with `sample_weight` as the prior weights."""
        self.fit_ = self._fit(self._rows(X, y, sample_weight), self.family)
        return self


class GLMClassifier(Classifier, _Glm):
    """A binomial regression for two classes, and a multinomial logistic one for more.

    Separated classes have no maximum-likelihood fit, and leave some probabilities undetermined. The classifier then
    warns, and fits again with half an observation of each class added, spread over the rows by their weights.

    Parameters
    ----------
    formula, link, penalty, unpenalized, firth
        As for `GLMRegressor`. The last four apply to two classes only.
    unseen : {"error", "reference"}
        Whether a level that the training rows lacked is an error, or is predicted as the reference level.

    Attributes
    ----------
    fit_ : Fit, MultinomialFit or RidgeFit
        The linkfit fit that gives the probabilities.
    classes_ : numpy.ndarray
        The classes, sorted.
    separated_ : bool
        Whether the half observations were added. If so, `fit_` has a weighted row for each row and class.
    """

    _binary_parameters = "link, penalty or firth"

    def __init__(
        self,
        formula: str | None = None,
        *,
        link: str | Link | None = None,
        penalty: Penalty = 0.0,
        unpenalized: str | Sequence[str] | None = None,
        firth: bool = False,
        unseen: Literal["error", "reference"] = "error",
    ) -> None:
        self.formula = formula
        self.link = link
        self.penalty = penalty
        self.unpenalized = unpenalized
        self.firth = firth
        self.unseen = unseen

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the model to a frame or an array, with `sample_weight` as the number of times each row counts."""
        rows, family = self._with_outcomes(self._rows(X, y, sample_weight))
        with collecting(SeparationWarning):
            fit = self._fit(rows, family)
        self.separated_ = not np.isfinite(fit.linear_predictor.to_numpy()).all()
        if self.separated_:
            formula = for_repeated_rows(self.formula, len(rows.y.categories))
            # Aliasing has been warned of, and the counts are fractional on purpose.
            with collecting(SeparationWarning, AliasWarning, DataWarning):
                fit = copy(self).set_params(formula=formula)._fit(_smoothed(rows), family)
            warn(SeparationWarning("The classes are separated, so half an observation of each was added to the data."))
        self.fit_ = fit
        return self

    def _binary_only(self) -> bool:
        return super()._binary_only() or self.penalty != 0 or bool(self.firth)


def _smoothed(given: TrainingRows) -> TrainingRows:
    """Each row once for each class. As every class then has weight everywhere, nothing can separate them."""
    frame = given.frame
    outcomes = given.y
    weights = np.ones(len(frame)) if given.weights is None else given.weights
    # Weights that are not whole count nothing and have no natural unit, so there an observation is an average row.
    observations = weights.sum() if (weights == np.rint(weights)).all() else len(weights)
    codes, rows = np.divmod(np.arange(len(outcomes.categories) * len(frame)), len(frame))
    shares = (outcomes.codes[rows] == codes) + 0.5 / observations
    return TrainingRows(frame.iloc[rows], pd.Categorical.from_codes(codes, outcomes.categories), weights[rows] * shares)
