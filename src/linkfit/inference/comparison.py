"""Tests between nested sets of one design's columns: the global test, analysis of deviance, and dropping terms."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from linkfit.arrays import Floats, Ints
from linkfit.errors import ConvergenceError, LinkfitError, LinkfitWarning, check_choice, warn
from linkfit.fitting.estimate import Estimate, solve_model
from linkfit.formula.encoder import Encoder
from linkfit.inference.aliases import preferring
from linkfit.inference.forms import NO_ERROR, evaluate_forms, unit_weights, untestable, wald
from linkfit.inference.result import TestResult, scaled_test
from linkfit.linalg.rank import find_span
from linkfit.linalg.rows import Block
from linkfit.matrices.build import assemble
from linkfit.matrices.layout import choose_layout
from linkfit.solvers.solution import Attained

if TYPE_CHECKING:
    from linkfit.fitting.mixed.estimate import MixedEstimate

TEST_NAMES = {"lrt": "Likelihood-ratio test", "f": "F test", "wald": "Wald test"}


def choose_test(estimate: Estimate, test: str | None) -> str:
    """The test asked for, or the one that suits the fit: Wald's if it is robust, and F if dispersion is estimated."""
    if estimate.smooth:
        if str(test).lower() not in ("none", "wald", *["f"] * bool(estimate.mixed and estimate.linear)):
            raise LinkfitError(
                "Smoothness is chosen from the rows, so only Wald's tests hold their level. Leave out test=."
            )
        return "wald"
    if estimate.mixed:
        return _mixed_test(estimate.mixed, test)
    if test is None:
        return "wald" if estimate.spec.sandwich else "lrt" if math.isinf(estimate.df_dispersion) else "f"
    test = "lrt" if str(test).lower() == "chisq" else str(test).lower()
    check_choice("test", test, list(TEST_NAMES))
    if estimate.spec.sandwich and test != "wald":
        raise LinkfitError(
            "A robust fit has only Wald tests, as the others assume the family's variance. Leave out test=."
        )
    if not estimate.likelihood.has_family and test == "f":
        raise LinkfitError("This model has no dispersion to estimate, so no F test. Use 'lrt' or 'wald'.")
    return test


def _mixed_test(estimate: "MixedEstimate", test: str | None) -> str:
    """In a linear model Wald's test is Satterthwaite's F."""
    chosen = {"none": "f" if estimate.linear else "lrt", "chisq": "lrt"}.get(name := str(test).lower(), name)
    check_choice("test", chosen, list(TEST_NAMES) if estimate.linear else ["lrt", "wald"])
    if chosen == "lrt" and estimate.reml:
        raise LinkfitError("Restricted likelihoods do not compare across fixed effects. Use update(reml=False).")
    return "wald" if chosen == "f" else chosen


def judge_change(larger: Estimate, test: str, change: float, df: int, subject: str = "") -> TestResult:
    """Test a change in deviance against the dispersion of a larger model."""
    name = f"{'Penalized likelihood-ratio test' if larger.spec.penalty else TEST_NAMES[test]} {subject}".rstrip()
    estimated = test == "f"
    dispersion = 1.0 if larger.mixed else larger.pearson_dispersion if estimated else larger.dispersion
    scaled = change / dispersion if dispersion else math.nan
    return scaled_test(name, scaled, df, larger.df_unsettled if estimated else math.inf)


class Comparison(NamedTuple):
    """Two nested models, and the test between them."""

    smaller: Attained
    larger: Attained
    test: TestResult


@dataclass(frozen=True)
class Nest:
    """Compares models within a fit's design by one test, and remembers those that it has fitted."""

    estimate: Estimate
    test: str
    _attained: dict[bytes, Attained] = field(default_factory=dict)

    def attained(self, columns: Ints, larger: Ints) -> Attained:
        """How well some columns fit, under the penalty of a larger model if there is one."""
        estimate = self.estimate
        if len(columns) == len(larger) == estimate.design.encoder.width:
            return estimate.solution.attained
        if estimate.spec.penalty:
            penalized = np.intersect1d(larger, estimate.solution.columns)
            return _or_undefined(estimate, np.intersect1d(columns, penalized), penalized)
        if (key := columns.tobytes()) not in self._attained:
            self._attained[key] = _or_undefined(estimate, columns, None)
        return self._attained[key]

    def compare(self, smaller: Ints, larger: Ints, subject: str = "") -> Comparison:
        """Test some columns against more of them."""
        low, high = self.attained(smaller, larger), self.attained(larger, larger)
        if self.test != "wald":
            df = high.rank - low.rank
            if self.estimate.spec.tabulated and self.estimate.solution.limit:
                df = df_between(self.estimate.refit(columns=smaller), self.estimate.refit(columns=larger))
            test = judge_change(self.estimate, self.test, low.objective - high.objective, df, subject)
            return Comparison(low, high, test)
        whole = len(larger) == self.estimate.design.encoder.width
        fit = self.estimate if whole else self.estimate.refit(columns=larger)
        return Comparison(low, high, wald_beyond(fit, smaller, high.rank - low.rank, subject))


def df_between(smaller: Estimate, larger: Estimate) -> int:
    """The degrees of freedom between nested fits. Cells that the smaller model of a table fixes at zero give none."""
    if not (smaller.spec.tabulated and smaller.solution.limit):
        return larger.solution.rank - smaller.solution.rank
    cells = smaller.rows.join(lambda block: np.ones(len(block.y), bool) if block.settled is None else ~block.settled)

    def weigh(block: Block) -> Floats:
        assert block.places is not None
        return np.asarray(cells[np.asarray(block.places.rows)], dtype=np.float64)

    rows = larger.data.rows
    gram = rows.sum(lambda block: block.x.gram(weigh(block)))
    span = find_span(rows, larger.design.basis, larger.solution.columns, gram, weigh)
    return len(span.columns) - len(smaller.optimum.objective.free)


def wald_beyond(fit: Estimate, smaller: Ints, df: int, subject: str = "") -> TestResult:
    """The Wald test that a fit needs no columns but some. If those span more than they seem to, it is undefined."""
    if fit.smooth or fit.mixed:
        # These may have no other test, so their columns are chosen again to define it.
        fit = preferring(fit, smaller)
    tested = np.setdiff1d(fit.solution.columns, smaller)
    name = f"Wald test {subject}".rstrip()
    if np.isnan(fit.std_errors[fit.index.places(tested)]).any():
        return untestable(fit, name, df, NO_ERROR)
    forms = evaluate_forms(fit, unit_weights(fit, tested))
    return (
        wald(fit, name, forms)
        if fit.smooth or len(forms.values) == df
        else scaled_test(name, math.nan, df, fit.df_dispersion)
    )


def _or_undefined(estimate: Estimate, columns: Ints, penalized: Ints | None) -> Attained:
    try:
        return estimate.attained_by(columns, penalized)
    except ConvergenceError as error:
        warn(LinkfitWarning(f"A model with fewer terms could not be fitted, so its test is NaN. {error}"))
        kept = np.intersect1d(columns, estimate.solution.columns)
        return Attained(math.nan, math.nan, len(estimate.index.places(kept)) + len(estimate.index.free_places))


def columns_of(encoder: Encoder, terms: Iterable[int]) -> Ints:
    """The intercept's column, if there is one, and those of some terms."""
    chosen = (column for term in sorted(terms) for column in encoder.terms[term].columns)
    return np.array([*range(encoder.formula.intercept), *chosen], dtype=np.intp)


def outermost(terms: Sequence[frozenset[int]]) -> list[int]:
    """The positions of the terms that lie within no other."""
    interactions = [term for term in terms if len(term) > 1]
    return [at for at, term in enumerate(terms) if not any(term < other for other in interactions)]


def global_test(estimate: Estimate, test: str | None) -> TestResult:
    """Test the model against the null model."""
    encoder = estimate.design.encoder
    chosen = choose_test(estimate, test)
    subject = "against the null model"
    df = estimate.df_model
    if not df:
        raise LinkfitError("This is the null model, so there is nothing to test it against. Add a predictor.")
    if chosen == "wald" or estimate.spec.penalty:
        return Nest(estimate, chosen).compare(columns_of(encoder, []), np.arange(encoder.width), subject).test
    return judge_change(estimate, chosen, estimate.null_deviance - estimate.solution.deviance, df, subject)


def anova_type(kind: object) -> str:
    """A type of analysis of variance, as "1", "2" or "3"."""
    number = {"I": "1", "II": "2", "III": "3"}.get(str(kind), str(kind))
    check_choice("type", number, ("1", "2", "3"))
    return number


def adjusted_for(terms: Sequence[frozenset[int]], number: str) -> Iterator[list[int]]:
    """For each term, the others after which that type tests it."""
    for at, term in enumerate(terms):
        others = range(at if number == "1" else len(terms))
        yield [other for other in others if other != at and not (number == "2" and term < terms[other])]


def anova_table(estimate: Estimate, kind: object, test: str | None, *, squares: bool) -> pd.DataFrame:
    """Test each term after the earlier ones (1), after all that do not contain it (2), or after all others (3)."""
    number = anova_type(kind)
    nest = Nest(sum_coded(estimate) if number == "3" else estimate, choose_test(estimate, test))
    encoder = nest.estimate.design.encoder
    rows = []
    for at, others in enumerate(adjusted_for(encoder.formula.reaches, number)):
        low, high, result = nest.compare(columns_of(encoder, others), columns_of(encoder, [*others, at]))
        # What an aliased term seems to gain is rounding.
        gain = 0.0 if high.rank == low.rank else max(low.objective - high.objective, 0.0)
        rows.append((result.df, gain, result.statistic, result.p_value))
    index = list(encoder.formula.term_labels)
    if squares:
        index.append("Residuals")
        rows.append((estimate.df_residual, estimate.solution.deviance, math.nan, math.nan))
    table = pd.DataFrame(rows, index=index, columns=["df", "sum_sq" if squares else "deviance", "statistic", "p_value"])
    table.attrs["test"] = TEST_NAMES[nest.test]
    return with_mean_squares(table) if squares else table


def with_mean_squares(table: pd.DataFrame) -> pd.DataFrame:
    """An analysis of variance with each sum of squares followed by its mean."""
    table = table.drop(columns="mean_sq", errors="ignore")
    table.insert(2, "mean_sq", table["sum_sq"] / table["df"].where(table["df"] > 0))
    return table


def sum_coded(estimate: Estimate) -> Estimate:
    """The same fit with sum-to-zero coding of the factors in interactions, the only ones whose coding matters."""
    encoder = estimate.design.encoder
    crossed = {at for term in encoder.formula.terms if len(term) > 1 for at in term if encoder.variables[at].levels}
    if not crossed:
        return estimate
    variables = tuple(replace(v, contrast="sum") if at in crossed else v for at, v in enumerate(encoder.variables))
    old = estimate.data
    layout = choose_layout(replace(encoder, variables=variables), old.sample.size)
    data = assemble(old.request, old.sample, old.design.response, estimate.likelihood.response_type, layout)
    recoded = solve_model(data, estimate.spec)
    for label, term in zip(encoder.formula.term_labels, layout.encoder.terms, strict=True):
        values = recoded.solution.estimates[recoded.index.places(np.array(term.columns))]
        if crossed & set(term.variables) and not np.isfinite(values).all():
            raise LinkfitError(
                f"{label} has an empty cell or no finite estimate, so the averages over its levels that type 3 "
                "tests compare do not exist. Use type=2."
            )
    return recoded
