"""The members that fit other models: dropping and adding terms, stepwise choice, and updating."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, Self

import pandas as pd

from linkfit import progress
from linkfit.data.open import open_data
from linkfit.errors import FormulaError, LinkfitError, check_choice, listing
from linkfit.families import get_family, get_link
from linkfit.fitting.estimate import Estimate, fit_model
from linkfit.fitting.spec import ModelSpec
from linkfit.formula.parser import parse_formula
from linkfit.formula.update import updated
from linkfit.inference import selection
from linkfit.inference.findings import checked
from linkfit.matrices.request import ROLES, Request, per_row
from linkfit.models.testing import Test, Testing


class Choice(Testing):
    """The members that fit other models to the same data."""

    def drop1(self, scope: str | Sequence[str] | None = None, test: Test = None) -> pd.DataFrame:
        """Drop each term in turn, giving `df`, `deviance`, `aic`, `statistic` and `p_value`.

        Parameters
        ----------
        scope : str or list of str, optional
            The terms to drop. By default, all that lie within no other.
        test : {"lrt", "F", "wald"}, optional
            As for `global_test`.
        """
        with progress.activity("Dropping terms"):
            return selection.drop1(self._estimate, scope, test)

    def add1(self, scope: str | Sequence[str], test: Test = None) -> pd.DataFrame:
        """Add each term of a scope in turn, giving `df`, `deviance`, `aic`, `statistic` and `p_value`.

        Parameters
        ----------
        scope : str or list of str
            A formula such as ``"~ .^2 + z"``, where the dot is this model. A term is tried only if the model has
            all of the scope's terms that lie within it.
        test : {"lrt", "F", "wald"}, optional
            As for `global_test`.
        """
        with progress.activity("Adding terms"):
            return selection.add1(self._estimate, scope, test)

    def step(
        self,
        scope: str | Sequence[str] | Mapping[str, str] | None = None,
        direction: Literal["both", "backward", "forward"] = "both",
        criterion: Literal["aic", "bic"] = "aic",
    ) -> Self:
        """Drop or add one term at a time while that lowers a criterion.

        Factors stay whole, marginality holds, and every candidate is fitted to the same rows.

        Parameters
        ----------
        scope : str or dict, optional
            The largest model, as in ``"~ .^2"``, or ``{"lower": "~ age", "upper": "~ .^2"}``. By default it is
            this one.
        direction : {"both", "backward", "forward"}
            Whether to drop terms, add them, or do either.
        criterion : {"aic", "bic"}
            A quasi or Tweedie fit gets the QAIC or QBIC: the deviance over the largest model's dispersion, plus the
            same penalty.

        Returns
        -------
        fit
            The chosen fit, with the path to it in `steps`.
        """
        with progress.activity("Choosing terms"):
            chosen, steps = selection.step(self._estimate, scope, direction, criterion)
        return replace(self, _estimate=chosen if chosen is self._estimate else checked(chosen), _steps=steps)

    def update(self, formula: str | None = None, **changes: Any) -> Any:
        """Fit again with a changed formula or other arguments.

        Parameters
        ----------
        formula : str, optional
            A formula in which each dot is that side of this one, as in ``". ~ . - rank + age"``.
        **changes
            New values for `data` or any other argument of the function that made this fit. A new `family` gets
            its own default link.
        """
        request, model = revised(self._estimate, formula, changes, self._own_arguments())
        return self._refit(checked(fit_model(self._completed(request, changes), model)))

    def _completed(self, request: Request, changes: Mapping[str, Any]) -> Request:
        """An updated request, with whatever this kind of fit adds to one."""
        return request

    def _own_arguments(self) -> tuple[str, ...]:
        return "family", "link", "firth", "event"

    def _refit(self, estimate: Estimate) -> "Choice":
        return replace(self, _estimate=estimate, _steps=None)


def revised(
    estimate: Estimate, formula: str | None, changes: Mapping[str, Any], own: Sequence[str]
) -> tuple[Request, ModelSpec]:
    """What `update` is to fit. `own` names the arguments that this kind of fit has beyond those of every kind."""
    for name in changes:
        check_choice("argument", name, ["data", *ROLES, *own])
    if "data" not in changes:
        estimate.require_rows()
    encoder = estimate.design.encoder
    text = str(encoder.formula)
    if formula is not None:
        text, before = str(updated(encoder, formula)), text
        if text == before and "-" in formula and formula.rpartition("~")[2].lstrip().startswith((".", "-")):
            terms = listing(encoder.formula.term_labels) or "none"
            raise FormulaError(f"{formula!r} removes nothing. The model's terms: {terms}.")
    model = _changed_model(estimate.model, changes)
    if "data" in changes and not all(isinstance(marks, str) for _, marks in estimate.design.request.groupings):
        raise LinkfitError("The clusters were an array for the old rows. Update the plain fit, then call robust().")
    return _changed_request(estimate, model, text, changes), model


def _changed_model(model: ModelSpec, changes: Mapping[str, Any]) -> ModelSpec:
    family = get_family(changes.get("family", model.family))
    link = changes.get("link", family.link if "family" in changes else model.link) or family.link
    return replace(model, family=family, link=get_link(link), firth=changes.get("firth", model.firth))


def _changed_request(estimate: Estimate, model: ModelSpec, formula: str, changes: Mapping[str, Any]) -> Request:
    request = estimate.design.request
    same_kind = model.family.response == estimate.model.family.response
    event = changes.get("event", changes.get("baseline", request.event if same_kind else None))
    request = replace(request, formula=formula, event=event)
    if "data" in changes:
        if stale := [
            role for role in ROLES if role not in changes and not isinstance(getattr(request, role), str | None)
        ]:
            raise LinkfitError(f"{stale[0]}= was an array for the old rows. Give it again with the new data.")
        source = open_data(changes["data"], [name.name for name in parse_formula(formula).names])
        request = replace(request, source=source, complete=())
    rows: dict[str, Any] = {role: per_row(role, changes[role], request.source) for role in ROLES if role in changes}
    return replace(request, **rows)
