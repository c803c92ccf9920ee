"""Ordinal regression."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, Literal, cast

import numpy as np
import pandas as pd

from linkfit import progress
from linkfit.arrays import Floats, Ints
from linkfit.data.columns import label
from linkfit.diagnostics.finding import Finding, Findings, spell_p
from linkfit.diagnostics.verdict import LEVEL, USUAL_LEVEL
from linkfit.errors import ConvergenceError, LinkfitError, listing
from linkfit.fitting.estimate import Estimate, fit_model
from linkfit.fitting.spec import ModelSpec
from linkfit.formula.encoder import Encoder
from linkfit.inference.comparison import columns_of, judge_change
from linkfit.inference.findings import checked
from linkfit.likelihoods.ordinal import Ordinal, PartlyParallel
from linkfit.linalg.rows import Block
from linkfit.matrices.request import Request
from linkfit.models import report
from linkfit.models.categorical import CategoricalFit
from linkfit.models.mean import SinglePredictor
from linkfit.models.report import Piece
from linkfit.models.request import make_request
from linkfit.models.update import revised
from linkfit.parallel.threads import single_blas
from linkfit.solvers.problem import Problem
from linkfit.solvers.solution import Attained, Solution
from linkfit.solvers.solve import solve

# The weight that the last barrier adds to all rows together.
_SLIVER = 1e-5
_STAGES = 5
_MOST_COEFFICIENTS = 1_000


class OrdinalFit(CategoricalFit, SinglePredictor):
    """A fitted cumulative link model, as `ordinal` returns it. A positive slope makes higher levels likelier.

    `coef` and `se` have the slopes alone. In a hypothesis, a threshold goes by its name, such as ``Low|Medium``.
    """

    _kind = "ordinal"

    @property
    def thresholds(self) -> "pd.Series[float]":
        """The threshold between each two levels."""
        return self._by_threshold(self._estimate.solution.estimates, "threshold")

    @property
    def thresholds_se(self) -> "pd.Series[float]":
        """The standard errors of the thresholds."""
        return self._by_threshold(self._estimate.std_errors, "std_error")

    def parallel_test(self) -> pd.DataFrame:
        """Test for each term that its slopes are the same at every threshold, as proportional odds assume.

        It is a likelihood-ratio test against the model in which that term has its own slopes at each threshold. Its
        thresholds may touch in some rows, as they do where a group skips a level, but not cross.

        Returns
        -------
        pandas.DataFrame
            `df`, `deviance`, `aic`, `statistic` and `p_value` of each such model.
        """
        estimate = self._estimate
        if obstacle := self._obstacle():
            raise LinkfitError(f"Parallel slopes cannot be tested, as {obstacle}.")
        with progress.activity("Testing terms"), single_blas():
            terms = range(len(self.terms))
            rows = estimate.remembered("parallel slopes", lambda: [_parallel_row(estimate, term) for term in terms])
        return pd.DataFrame(rows, self.terms, ["df", "deviance", "aic", "statistic", "p_value"])

    def check(self) -> Findings:
        """Look for separation, aliasing, collinearity, and slopes that differ between thresholds.

        Returns
        -------
        Findings
            Each fault in a plain sentence with a next step. It is empty, and false, if there is none.
        """
        findings = super().check()
        kind = "unequal slopes"
        if len(self.outcomes) == 2 or not self.terms:
            return findings
        if obstacle := self._obstacle():
            return replace(findings, skipped={**findings.skipped, kind: obstacle})
        # By Bonferroni, as any of the terms could show it.
        p_values = self.parallel_test()["p_value"] * len(self.terms)
        findings = replace(findings, looked=(*findings.looked, kind))
        if not (least := p_values.min()) < LEVEL:
            return replace(findings, doubtful={**findings.doubtful, kind: least}) if least < USUAL_LEVEL else findings
        message = (
            f"Unequal slopes: the effect of {listing(p_values.index[p_values < LEVEL])} differs between thresholds "
            f"({spell_p(least)}), so one coefficient is only an average and the probabilities are off. See "
            "parallel_test(). Try another link, or lk.multinom, which does not assume equal slopes."
        )
        return replace(findings, found=(*findings.found, Finding(kind, message)))

    def _obstacle(self) -> str | None:
        """Why parallel slopes cannot be tested, if they cannot."""
        if self._estimate.spec.sandwich:
            return "robust errors allow no likelihood-ratio test. Compare the slopes of binomial fits at each threshold"
        if len(self.outcomes) == 2:
            return "two levels have only one threshold"
        if len(self.outcomes) * self._estimate.design.encoder.width > _MOST_COEFFICIENTS:
            return f"that takes over {_MOST_COEFFICIENTS:,} coefficients. Merge levels, or drop terms"
        return None

    def _by_threshold(self, values: Floats, name: str) -> "pd.Series[float]":
        places = self._estimate.index.free_places
        return pd.Series(values[places], [self._estimate.names[place] for place in places], name=name)

    def _revised(self, formula: str | None, changes: Mapping[str, Any]) -> tuple[Request, ModelSpec]:
        request = revised(self._estimate, formula, changes, ("link", "levels"))
        spec = self._estimate.spec
        if "levels" in changes:
            request = replace(request, event=_order(changes["levels"]))
        return request, replace(spec, likelihood=Ordinal.of(changes.get("link", spec.likelihood.link.name)))

    def _report_pieces(self) -> Iterator[Piece]:
        yield from super()._report_pieces()
        if self.terms and len(self.outcomes) > 2:
            note = "Likelihood-ratio test of each term against slopes of its own at each threshold."
            yield report.frame("Tests", "Tests of parallel slopes", "Term", self.parallel_test, note)


def _parallel_row(estimate: Estimate, term: int) -> tuple[float, ...]:
    ordinal = cast(Ordinal, estimate.likelihood)
    kept = estimate.solution.columns[1:]
    varying = np.intersect1d(_spanned_by(estimate.design.encoder, term), kept)
    common = np.setdiff1d(kept, varying)
    wider = PartlyParallel(ordinal.link, ordinal.levels, ordinal.level_weights, common=common, varying=varying)
    found = _without_crossing(replace(estimate.problem, likelihood=wider), wider)
    df = len(varying) * (len(ordinal.levels) - 2)
    test = judge_change(estimate, "lrt", max(estimate.solution.deviance - found.deviance, 0.0), df)
    return df, found.deviance, estimate.criterion(2, found), test.statistic, test.p_value


def _spanned_by(encoder: Encoder, term: int) -> Ints:
    """The columns that a term would span by itself, which include those of the terms that lack some of its factors."""
    whole = set(encoder.formula.terms[term])
    numeric = {at for at in whole if not encoder.variables[at].levels}
    return columns_of(encoder, (at for at, other in enumerate(encoder.formula.terms) if numeric <= set(other) <= whole))


def _without_crossing(problem: Problem, likelihood: PartlyParallel) -> Attained:
    """The best fit in which no row has a negative probability of a level other than its own."""
    with suppress(ConvergenceError):
        solution, optimum = solve(problem)
        if not optimum.objective.rows.sum(partial(_crossings, likelihood, solution)):
            return solution.attained
    # A sliver of every level in every row is a logarithmic barrier, and ever thinner ones lead to the answer.
    guess = None
    for share in np.geomspace(1e-2, _SLIVER / likelihood.energy, _STAGES):
        solved = solve(replace(problem, rows=problem.rows.map(partial(likelihood.smoothed, share))), guess)
        guess = solved.guess()
    return solved.solution.attained


def _crossings(likelihood: PartlyParallel, solution: Solution, block: Block) -> int:
    signs = solution.contrast_signs(likelihood, block.x)
    cuts = likelihood.cuts(solution.index.predictors(block, solution.coef), signs)
    return int((np.diff(cuts, axis=0) < -1e-6).sum())


def _order(levels: object) -> tuple[str, ...] | None:
    if levels is None:
        return None
    ordered = isinstance(levels, Iterable) and not isinstance(levels, str | set | frozenset)
    order = tuple(map(label, cast(Iterable[object], levels))) if ordered else ()
    if len(set(order)) < max(len(order), 2):
        raise LinkfitError(
            f"levels= lists each level once, lowest first, as in ['low', 'mid', 'high'], not {levels!r:.60}."
        )
    return order


def ordinal(
    formula: str,
    data: object,
    link: Literal["logit", "probit", "cloglog"] = "logit",
    levels: Iterable[object] | None = None,
    *,
    weights: object = None,
    freq: object = None,
    subset: object = None,
) -> OrdinalFit:
    """Fit a cumulative link model, P(y <= j) = F(threshold_j - x'b), to a response with ordered levels.

    Parameters
    ----------
    formula : str
        An R formula, whose response is numbers, a factor, or text with `levels`.
    data : table or path
        As for `glm`.
    link : {"logit", "probit", "cloglog"}
        The logit gives proportional odds, and the complementary log-log proportional hazards.
    levels : sequence, optional
        The response's levels from the lowest to the highest. Those that no row has are left out.
    weights, freq, subset : str or array, optional
        As for `glm`. Counts of identical rows are `freq`.

    Returns
    -------
    OrdinalFit

    Examples
    --------
    >>> housing = lk.datasets.load("housing")
    >>> fit = lk.ordinal("Sat ~ Infl + Type + Cont", housing, levels=["Low", "Medium", "High"], freq="Freq")
    >>> fit.thresholds.round(3).tolist()
    [-0.496, 0.691]
    """
    spec = ModelSpec(Ordinal.of(link))
    return OrdinalFit(checked(fit_model(make_request(formula, data, weights, freq, subset, _order(levels)), spec)))
