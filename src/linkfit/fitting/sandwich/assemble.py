"""Put together the sandwich covariance that a fit asks for."""

import math
from dataclasses import replace
from itertools import combinations

import numpy as np
from scipy import sparse

from linkfit import progress
from linkfit.arrays import Floats
from linkfit.fitting.covariance import Covariance
from linkfit.fitting.sandwich.clusters import Cells, ClusterFit, Clustering, Spectra, cluster_meat
from linkfit.fitting.sandwich.covariance import RobustCovariance
from linkfit.fitting.sandwich.grouped import triangle
from linkfit.fitting.sandwich.independent import row_meat
from linkfit.fitting.sandwich.multiway import multiway_meat
from linkfit.fitting.sandwich.satterthwaite import Satterthwaite, level_degrees
from linkfit.fitting.sandwich.survey import survey_meat
from linkfit.fitting.sandwich.whitening import EXACT, Meat, Whitening, dense_meat
from linkfit.fitting.spec import Sandwich
from linkfit.linalg.rows import Rows
from linkfit.matrices.design import Dataset, Design
from linkfit.parallel.threads import single_blas
from linkfit.solvers.solution import Solution, Solved

_LEVERAGE_POWERS = {"HC0": 0, "HC1": 0, "HC2": 1, "HC3": 2}
# Up to these sizes, a design's widest factor is given dense coordinates like the other columns.
_DENSE_COLUMNS = 300
_DENSE_WORK = 5e9


def sandwich_covariance(
    data: Dataset, solved: Solved, bread: Covariance, sandwich: Sandwich, df: float
) -> RobustCovariance:
    """The sandwich covariance of the working coefficients. `df` is for independent rows."""
    design = data.design
    solution = solved.solution
    rows = solved.optimum.objective.rows
    rank = solution.rank
    small = rank <= _DENSE_COLUMNS and rows.size * rank**2 <= _DENSE_WORK
    whitening = Whitening.of(solved, bread, dense=solution.index.count > 1 or (small and bool(sandwich.groupings)))
    if solution.on_boundary:
        # The scores do not vanish there, so they measure nothing.
        return _covariance(solution, whitening, dense_meat(whitening, np.empty((0, whitening.width)), bread), df)
    with progress.activity("Robust errors"), single_blas(), np.errstate(all="ignore"):
        if sandwich.kind == "survey":
            meat, units, strata = survey_meat(data, rows, whitening)
            plain = _covariance(solution, whitening, meat, max(units - strata + 1 - rank, 1))
            return replace(plain, clusters=(units,) * len(sandwich.clusters), strata=strata)
        if sandwich.clusters:
            return _clustered(design, solution, rows, whitening, sandwich)
        meat = row_meat(rows, whitening, _LEVERAGE_POWERS[sandwich.kind])
        factor = design.nobs / max(design.nobs - rank, 1) if sandwich.kind == "HC1" else 1.0
        return _covariance(solution, whitening, meat.scaled(factor), df)


def _clustered(
    design: Design, solution: Solution, rows: Rows, whitening: Whitening, sandwich: Sandwich
) -> RobustCovariance:
    roles = [role for role, _ in sandwich.groupings]
    ways = [way for size in range(1, len(roles) + 1) for way in combinations(roles, size)]
    clusterings = {way: Clustering.of(rows, whitening, way) for way in ways}
    cr2 = sandwich.kind == "CR2"
    fits = {way: cluster_meat(each, reduce_bias=cr2) for way, each in clusterings.items()}
    factor = (design.nobs - 1) / max(design.nobs - solution.rank, 1) if sandwich.kind == "HC1" else 1.0
    meats = {
        way: fits[way].meat.scaled(1.0 if cr2 else factor * each.count / (each.count - 1))
        for way, each in clusterings.items()
    }
    single = ways[: len(roles)]
    exact = np.concatenate([fits[way].spectra.exact for way in single])
    meat = meats[ways[0]] if len(ways) == 1 else multiway_meat(whitening, meats, exact, floored=cr2)
    counts = tuple(clusterings[way].count for way in single)
    plain = replace(_covariance(solution, whitening, meat, min(counts) - 1), clusters=counts)
    if not cr2:
        return plain
    leverages = tuple(_leverages(clusterings[way], fits[way]) for way in single)
    df = np.min([_degrees(design, solution, each, fits[way]) for each, way in zip(leverages, single, strict=True)], 0)
    unmeasured = np.isnan(plain.variances(solution.index)) | ~np.isfinite(solution.estimates)
    even = all(each.is_even for each in leverages)
    return replace(plain, df=np.where(unmeasured, np.nan, df), hotelling=True, leverages=leverages, even=even)


def _leverages(clustering: Clustering, fit: ClusterFit) -> Satterthwaite:
    whitening = clustering.whitening
    level_df = level_degrees(fit.cells, whitening.levels)[np.flatnonzero(whitening.bread.extra)]
    return Satterthwaite(clustering, _own_spectra(clustering, fit), level_df)


def _own_spectra(clustering: Clustering, fit: ClusterFit) -> Spectra:
    """The spectra without the rows that stand for levels, so that they are the clusters' shares of each variance."""
    if (fit.cells.share > EXACT).all():
        return fit.spectra
    decomposed = np.isin(np.arange(clustering.count), fit.spectra.owners)
    return clustering.spectra(decomposed, Cells.none(clustering.whitening.width))


def _degrees(design: Design, solution: Solution, leverages: Satterthwaite, fit: ClusterFit) -> Floats:
    """Satterthwaite's degrees of freedom of each of the model's coefficients."""
    whitening = leverages.clustering.whitening
    basis = solution.basis
    forms = solution.index.to_model(whitening.bread.root).T
    is_level = solution.index.positions < whitening.levels
    df = np.empty(len(forms))
    df[~is_level] = leverages.singly(forms[~is_level])
    if whitening.levels:
        # A level is compared with the reference level, whose mean is the intercept.
        reference = df[0] if design.encoder.formula.intercept else math.inf
        df[is_level] = np.minimum(level_degrees(fit.cells, whitening.levels)[basis.positions[is_level]], reference)
    return df


def _covariance(solution: Solution, whitening: Whitening, meat: Meat, df: float) -> RobustCovariance:
    mix = meat.dense
    size = solution.coef.size
    if meat.by_level.nnz:
        scaled = sparse.coo_array(meat.by_level * whitening.scales)
        own = sparse.csr_array((scaled.data, (scaled.row, scaled.col)), shape=(len(mix), size))
    else:
        mix = triangle(mix)
        own = sparse.csr_array((len(mix), size))
    degrees = np.full(len(solution.finite), float(df))
    return RobustCovariance(whitening.bread, mix, own, meat.unmeasured, 100 * solution.noise, degrees)
