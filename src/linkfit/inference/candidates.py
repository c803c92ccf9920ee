"""The models that a scope of terms allows, all fitted to the same rows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from linkfit.arrays import Ints
from linkfit.errors import DataWarning, FormulaError, listing, warn
from linkfit.fitting.estimate import Estimate, fit_model, prepare_model, solve_model
from linkfit.fitting.spec import ModelSpec
from linkfit.formula.terms import Formula
from linkfit.formula.update import term_keys, updated
from linkfit.inference.comparison import columns_of
from linkfit.matrices.design import Dataset, Design
from linkfit.solvers.solution import Attained


def own_fit(estimate: Estimate, columns: Ints, attained: Attained | None = None) -> tuple[Estimate, Attained]:
    """The fit of some columns as a model by itself, with its own shape or penalty, and an estimate to score it by."""
    if estimate.likelihood.shape_estimated:
        own = estimate.refit(columns=columns, hold_shape=False)
        return own, own.solution.attained
    return estimate, attained if attained and not estimate.spec.penalty else estimate.attained_by(columns)


@dataclass(frozen=True)
class TermPool:
    """A design with every term that a search may use, so that all candidates see the same rows.

    A model is a list of positions among its terms.
    """

    data: Dataset
    spec: ModelSpec

    @property
    def design(self) -> Design:
        """That of all the terms."""
        return self.data.design

    def formula(self, terms: Sequence[int]) -> Formula:
        """A model's formula."""
        whole = self.design.encoder.formula
        return whole.with_terms(whole.terms[at] for at in terms)

    def positions(self, formula: Formula) -> list[int]:
        """The model that a formula stands for."""
        keys = {key: at for at, key in enumerate(term_keys(self.design.encoder.formula))}
        return [keys[key] for key in term_keys(formula)]

    def columns(self, terms: Sequence[int]) -> Ints | None:
        """A model's columns in the pool, unless by itself it would code some factor otherwise."""
        encoder = self.design.encoder
        own = {term.variables: term.full for term in replace(encoder, formula=self.formula(terms)).terms}
        same = all(own[encoder.terms[at].variables] == encoder.terms[at].full for at in terms)
        return columns_of(encoder, terms) if same else None

    def alone(self, terms: Sequence[int]) -> Estimate:
        """A model fitted on a design of its own."""
        request = replace(self.data.request, formula=str(self.formula(terms)), complete=self.data.sample.lacking)
        return fit_model(request, self.spec)

    def fit(self, terms: Sequence[int], near: Estimate | None = None) -> Estimate:
        """A model fitted within the pool if it can be, starting from a fit near it."""
        columns = self.columns(terms)
        if columns is None:
            return self.alone(terms)
        guess = near.guess if near and near.design is self.design else None
        return solve_model(self.data, self.spec, columns, guess)

    def measure(self, terms: Sequence[int], near: Estimate) -> tuple[Estimate, Attained]:
        """How well a model fits, and an estimate to score that by."""
        columns = self.columns(terms)
        if columns is not None and near.design is self.design:
            return own_fit(near, columns)
        fit = self.fit(terms)
        return fit, fit.solution.attained

    def addable(self, current: Sequence[int], upper: Sequence[int]) -> list[int]:
        """The terms of the upper scope that the model lacks, and within which it lacks no other."""
        absent = {at: self.design.encoder.formula.reaches[at] for at in upper if at not in current}
        return [at for at, term in absent.items() if len(term) == 1 or not any(o < term for o in absent.values())]

    def pairs(self, current: Sequence[int], upper: Sequence[int]) -> list[tuple[int, int]]:
        """Each term of the upper scope that cannot be added for lack of just one other, after that other."""
        absent = {at: self.design.encoder.formula.reaches[at] for at in upper if at not in current}
        lacking = {at: [other for other in absent if absent[other] < term] for at, term in absent.items()}
        return [(others[0], at) for at, others in lacking.items() if len(others) == 1]


def pool_of(estimate: Estimate, *scopes: Formula) -> TermPool:
    """The terms of a model and of some scopes, on the rows that have them all."""
    design = estimate.design
    known = set(term_keys(design.encoder.formula))
    extra = [
        scope.written(term)
        for scope in scopes
        for term, key in zip(scope.terms, term_keys(scope), strict=True)
        if key not in known
    ]
    if lacking := [
        name for scope in scopes for name in scope.intercepts if name not in design.encoder.formula.intercepts
    ]:
        raise FormulaError(f"The model has no {lacking[0]} part. Add one first, with update({lacking[0]}='~ 1').")
    if not extra:
        return TermPool(estimate.data, estimate.spec)
    request = replace(estimate.data.request, formula=" + ".join([str(design.encoder.formula), *extra]))
    wider, _ = prepare_model(request, estimate.spec)
    if wider.rows.size < design.size:
        warn(
            DataWarning(
                f"Only {wider.rows.size:,} of the {design.size:,} rows have all of "
                f"{listing(wider.sample.incomplete)}, so every model is fitted to just those."
            )
        )
    return TermPool(wider, estimate.spec)


def read_scope(estimate: Estimate, scope: str | Sequence[str]) -> Formula:
    """The formula that a user's scope stands for."""
    terms = list(scope) if isinstance(scope, Iterable) and not isinstance(scope, str) else [scope]
    if not terms or not all(isinstance(term, str) for term in terms):
        raise FormulaError(f"A scope is a formula such as '~ . + z', or a list of terms, not {scope!r}.")
    return updated(estimate.design.encoder, " + ".join(terms), aliases=True)
