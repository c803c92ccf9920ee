"""The analysis of a two-level experiment: its effects, Lenth's test of them, and the test for curvature."""

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import chain, combinations, islice
from typing import NamedTuple

import numpy as np
import pandas as pd

from linkfit.arrays import Floats, Ints, Mask
from linkfit.errors import LinkfitError, check_choice, listing
from linkfit.formula.products import product_name, term_products
from linkfit.formula.values import categorical
from linkfit.inference.distributions import f_tail, two_sided
from linkfit.inference.forms import degrees_of_freedom, evaluate_forms
from linkfit.inference.result import TestResult
from linkfit.inference.study import is_saturated_screen
from linkfit.linalg.rank import independent_columns
from linkfit.surface.aliasing import column_name, find_aliases
from linkfit.surface.coded import CodedRuns, coded_runs, multiplied
from linkfit.surface.coding import REACHED
from linkfit.surface.conditions import spell_levels
from linkfit.surface.surface import Surface

LENTH = "lenth"
RESIDUAL = "residual"
_MOST_SPARE_RUNS = 256
_MOST_SPARE = 512
_MOST_PARTIAL = 3
_FEWEST_FOR_LENTH = 3


class Contrasts(NamedTuple):
    """The effects of a model.

    Attributes
    ----------
    names, factors, aliases
        For each effect: what it is called, what is multiplied in it, and what else it holds.
    weights, spreads
        A row of weights on the coefficients for each, and its standard error for a residual deviation of 1.
    highs
        For each categorical variable among the factors, its level that is +1.
    spare
        The design's further effects, which the model leaves in its residuals, each over its spread.
    """

    names: list[str]
    factors: list[tuple[str, ...]]
    aliases: list[str]
    weights: Floats
    spreads: Floats
    highs: dict[str, str]
    spare: Floats

    @property
    def are_coefficients(self) -> bool:
        """Whether each effect is a multiple of one coefficient, so that a table of those has the same tests."""
        sizes = np.abs(self.weights)
        return bool(((sizes > 1e-8 * sizes.max(axis=1, keepdims=True)).sum(axis=1) == 1).all())


def contrasts(surface: Surface) -> Contrasts:
    """Those of the terms that are products of distinct factors."""
    return surface.estimate.remembered("contrasts", lambda: _contrasts(surface))


def needs_lenth(surface: Surface) -> bool:
    """Whether a fit is saturated, and has effects of two-level factors."""
    with suppress(LinkfitError):
        return is_saturated_screen(surface.estimate) and bool(contrasts(surface))
    return False


def _contrasts(surface: Surface) -> Contrasts:
    runs = _required(surface)
    estimate = surface.estimate
    products = [runs.products[at] for at in runs.kept]
    places = [at for at, own in enumerate(products) if own and len(set(own)) == len(own)]
    if not places:
        raise LinkfitError("The model has no term of two-level factors, so it has no such effects. Use tidy().")
    # The model's own columns may be in natural units, or code text as 0 and 1.
    inverse = np.linalg.pinv(runs.roots * runs.x[:, runs.kept])[places]
    weights = np.zeros((len(places), len(runs.products)))
    fitted = estimate.solution.columns
    weights[:, fitted] = 2 * inverse @ (runs.roots * runs.own[:, fitted])
    aliases = {alias.term: alias.weights for alias in find_aliases(surface)}
    held = [_spelled(aliases.get(column_name(surface, runs, runs.kept[at]), {})) for at in places]
    factors = [products[at] for at in places]
    spreads = 2 * np.linalg.norm(inverse, axis=1)
    names = list(map(product_name, factors))
    highs = dict(_highs(surface, runs))
    return Contrasts(names, factors, held, weights, spreads, highs, _spare(runs))


def _spare(runs: CodedRuns) -> Floats:
    """What each further product of the factors adds to the model, from the lowest order up."""
    if len(runs.y) > _MOST_SPARE_RUNS:
        return np.empty(0)
    orders = (combinations(runs.factors, size) for size in range(1, len(runs.factors) + 1))
    further = list(islice(chain.from_iterable(orders), _MOST_SPARE))
    known = len(runs.kept)
    planned = np.column_stack([runs.x_planned[:, runs.kept], *(multiplied(runs.planned, each) for each in further)])
    added = [multiplied(runs.factors, further[at - known]) for at in independent_columns(planned) if at >= known]
    axes = np.linalg.qr(runs.roots * np.column_stack([runs.x[:, runs.kept], *added]))[0][:, known:]
    y = runs.roots[:, 0] * runs.y
    sizes = np.abs(y @ axes)
    return np.where(sizes > 1e-12 * np.linalg.norm(y), sizes, 0.0)


def _highs(surface: Surface, runs: CodedRuns) -> Iterator[tuple[str, str]]:
    for name, each in surface.others.items():
        if each.categorical and name in runs.factors:
            column = categorical(surface.estimate.data.sample.table[name])
            yield name, column.levels[column.codes[runs.factors[name].argmax()]]


def _required(surface: Surface) -> CodedRuns:
    if surface.explored.name == "simplex":
        raise LinkfitError("The shares of a mixture cannot be set low and high by themselves. Use anova() or plot().")
    if not surface.estimate.data.sample.in_memory:
        raise LinkfitError("This needs the runs in memory, and they are on disk. Allow more memory, or use tidy().")
    if (runs := coded_runs(surface)) is None:
        raise LinkfitError(
            f"These rows do not show which settings of {listing(surface.factors)} are low and high. "
            "For an experiment of up to 10,000 runs, give them by coding=. Otherwise use tidy()."
        )
    return runs


def _spelled(weights: Mapping[str, float]) -> str:
    whole = [f"{'-' * (weight < 0)}{name}" for name, weight in weights.items() if abs(weight) == 1]
    partial = [f"{weight:.2g} {name}" for name, weight in weights.items() if abs(weight) != 1]
    return ", ".join(
        [*whole, *partial] if len(partial) <= _MOST_PARTIAL else [*whole, f"parts of {len(partial)} others"]
    )


def pseudo_standard_error(values: Floats) -> float:
    """That of equally precise effects of which most are noise (Lenth, 1989, Technometrics 31, 469-473)."""
    sizes = np.abs(values)
    small = sizes[sizes < 2.5 * 1.5 * np.median(sizes)]
    return 1.5 * float(np.median(small)) if len(small) else 0.0


def effects(surface: Surface, method: str | None) -> pd.DataFrame:
    """Each effect with its error, test and aliases. ``attrs`` has the `method`, the `df` of each, and `notes`."""
    estimate = surface.estimate
    found = contrasts(surface)
    method = method or (RESIDUAL if estimate.df_residual else LENTH)
    check_choice("method", method, (LENTH, RESIDUAL))
    forms = evaluate_forms(estimate, found.weights)
    values = np.where(np.abs(forms.values) > 1e-12 * np.abs(estimate.solution.finite).max(), forms.values, 0.0)
    if method == LENTH:
        pool = np.append(values / found.spreads, found.spare)
        sigma = pseudo_standard_error(pool) if len(pool) >= _FEWEST_FOR_LENTH else math.nan
        errors = (sigma or math.nan) * found.spreads
        df = np.full(len(values), len(pool) / 3)
    elif estimate.df_residual:
        errors = forms.errors
        df = degrees_of_freedom(estimate, forms)
    else:
        raise LinkfitError("The model has a coefficient for each run, so there is no residual. Use method='lenth'.")
    with np.errstate(all="ignore"):
        p_values = two_sided(values / errors, df)
    columns = {"effect": values, "std_error": errors, "p_value": p_values, "aliases": found.aliases}
    table = pd.DataFrame(columns, pd.Index(found.names, name="term"))
    table.attrs.update(method=method, df=df.tolist(), notes=list(_notes(surface, table, method, df[0])))
    return table


def _notes(surface: Surface, table: pd.DataFrame, method: str, df: float) -> Iterator[str]:
    yield f"An effect is the mean of {surface.scale.fitted_name} where its term is +1, less that where it is -1."
    if highs := contrasts(surface).highs:
        yield f"The levels that count as +1 are {spell_levels(highs)}."
    if method == RESIDUAL:
        return
    if table["std_error"].isna().any():
        yield "Lenth's method needs three effects, and some noise in the smaller ones, so there are no tests."
    else:
        yield (
            f"The errors are Lenth's, from the smaller effects, with t on {df:.3g} degrees of freedom. "
            "If more than about a third of the effects are real, they are too large."
        )


def needed_terms(surface: Surface, table: pd.DataFrame, level: float = 0.05) -> list[tuple[str, ...]]:
    """The significant effects, and all within them."""
    every = contrasts(surface).factors
    real = [each for each, p_value in zip(every, table["p_value"], strict=True) if p_value < level]
    within = (part for each in real for size in range(1, len(each) + 1) for part in combinations(each, size))
    order = {frozenset(each): at for at, each in enumerate(every)}
    return sorted(set(within), key=lambda each: (len(each), order.get(frozenset(each), len(order)), each))


def has_squares(surface: Surface) -> bool:
    """Whether the model lets some factor bend."""
    formula = surface.estimate.design.encoder.formula
    products = (each for term in formula.terms for each in term_products(formula, term) or ())
    return any(len(set(each)) < len(each) for each in products)


def curvature_test(surface: Surface) -> TestResult:
    """Test the centre runs against the corners on pure error, allowing for the model's other terms."""
    return surface.estimate.remembered("curvature test", lambda: _curvature_test(surface))


def _curvature_test(surface: Surface) -> TestResult:
    runs = _required(surface)
    sizes = np.abs(np.array(list(runs.factors.values())))
    # Text has no centre, so the runs at that of the numbers are at one of its levels.
    sizes = sizes[(sizes < REACHED).any(axis=1)]
    centre: Mask = np.asarray((sizes < REACHED).all(axis=0))
    used = centre | (np.abs(sizes - 1) < REACHED).all(axis=0)
    if not centre.any() or centre[used].all():
        raise LinkfitError("The test for curvature needs corners and runs at the centre. Plan them with center=3.")
    flat = [at for at in runs.kept if len(set(own := runs.products[at] or ())) == len(own)]
    x = (runs.roots * runs.x[:, flat])[used]
    y = (runs.roots[:, 0] * runs.y)[used]
    # What the model's terms leave of the response, and of the mark of a centre run.
    both = np.column_stack([y, (runs.roots[:, 0] * centre)[used]])
    left, mark = (both - x @ np.linalg.lstsq(x, both)[0]).T
    if not mark @ mark > 1e-9 * both[:, 1] @ both[:, 1]:
        raise LinkfitError("The centre runs are a block by themselves, so curvature cannot be told from its shift.")
    height = float(left @ mark / (mark @ mark))
    squares, df = _pure_error(runs, used, left - height * mark)
    if not df or surface.estimate.solution.is_rounding(squares):
        raise LinkfitError("No repeated runs differ, so there is no pure error. Repeat the run at the centre.")
    statistic = height**2 * float(mark @ mark) / (squares / df)
    p_value = f_tail(statistic, 1, df)
    side = "above" if height > 0 else "below"
    remark = f"At the centre, {surface.scale.fitted_name} is {abs(height):.4g} {side} what the corners give."
    if p_value < 0.05 and not has_squares(surface):
        step = "add axial runs with lk.doe.augment" if used.all() else "fit SO()"
        remark += f" The model counts that as error, which weakens its tests. To learn which factors bend, {step}."
    return TestResult("F test for curvature, on pure error", statistic, 1, p_value, df, "F", remark)


def _pure_error(runs: CodedRuns, used: Mask, residuals: Floats) -> tuple[float, int]:
    """The spread of weighted residuals among the runs that were planned alike, and its degrees of freedom."""
    groups: Ints = np.unique(runs.aims[used], axis=0, return_inverse=True)[1].ravel()
    roots = runs.roots[used, 0]
    means = np.bincount(groups, roots * residuals) / np.bincount(groups, np.square(roots))
    return float(np.square(residuals - roots * means[groups]).sum()), round(runs.counts[used].sum()) - len(means)
