"""Cross-validation: each fold is scored by a fit that has seen nothing of it."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from numbers import Integral

import numpy as np
import pandas as pd
from numpy.random import Generator

from linkfit import progress
from linkfit.arrays import Floats, Ints
from linkfit.errors import AliasWarning, DataWarning, LinkfitError, SeparationWarning, collecting, listing, warn
from linkfit.fitting.estimate import Estimate
from linkfit.prediction.observed import observe
from linkfit.prediction.scores import score
from linkfit.resampling.draws import Units, frequencies, generator, marked
from linkfit.resampling.requests import Refit, Requests, with_weights_counted

_MOST_FOLDS = 10_000


def cross_validate(estimate: Estimate, refit: Refit, folds: object, groups: object, seed: object) -> pd.DataFrame:
    """A row of scores for each fold."""
    if estimate.spec.tabulated:
        raise LinkfitError("A table's cells cannot be held out, as each has its own terms. Compare fits by their AIC.")
    if isinstance(folds, Integral) and groups is None:
        estimate = with_weights_counted(estimate, refit)
    requests = Requests.of(estimate)
    requests.check(refit)
    labels, held_out = _folds(estimate, folds, groups, generator(seed))
    freq = frequencies(estimate)
    rows = []
    troubles: dict[str, list[object]] = defaultdict(list)
    for label, held in zip(progress.track(labels, "Cross-validating"), held_out, strict=True):
        row, found = _scored(requests, refit, freq - held, held)
        rows.append(row)
        for trouble in found:
            troubles[trouble].append(label)
    if all(row.empty for row in rows):
        raise LinkfitError(f"Every fold {next(iter(troubles))}")
    for trouble, where in troubles.items():
        warn(DataWarning(f"Fold{'s' * (len(where) > 1)} {listing(where)} {trouble}"))
    return pd.DataFrame(rows).set_axis(labels.rename("fold"))


def _scored(requests: Requests, refit: Refit, kept: Floats, held: Floats) -> "tuple[pd.Series[float], list[str]]":
    """A fold's scores, and the ends of sentences on what a reader must know of them."""
    request, spec = requests.counted(kept)
    try:
        with collecting() as doubts:
            trained = refit(request, replace(spec, sandwich=None))._estimate
            row = score(observe(trained, requests.counted(held)[0].source, "missing"))
    except LinkfitError as error:
        return pd.Series(dtype=np.float64), [f"could not be scored. {error}"]
    kinds = set(map(type, doubts))
    troubles = {
        "had rows at a level that the other folds lack. Those are left out of the scores. Merge rare levels.": (
            row["nobs"] < held.sum()
        ),
        "had a separated fit, which can give a deviance of infinity. Merge rare levels, or use fewer terms.": (
            SeparationWarning in kinds
        ),
        "had a fit with aliased coefficients, which are taken as zero. Merge rare levels.": (
            AliasWarning in kinds and not requests.estimate.aliased
        ),
    }
    return row, [trouble for trouble, found in troubles.items() if found]


def _folds(estimate: Estimate, folds: object, groups: object, random: Generator) -> tuple[pd.Index, Iterator[Floats]]:
    """The folds' labels, and for each how often it holds each row."""
    if isinstance(folds, bool) or not isinstance(folds, Integral | float):
        if groups is not None:
            raise LinkfitError("folds= already says which rows go together. Give a number of folds, or no groups=.")
        codes, labels = marked(estimate, "folds", folds)
        _check_count(len(labels), len(labels), "values")
        return labels, _holding(frequencies(estimate), codes, len(labels))
    units = Units.of(estimate, "groups", groups)
    count = _check_count(folds, units.count, "groups" if units.clustered else "rows")
    labels = pd.RangeIndex(1, count + 1)
    if units.of_row is None:
        return labels, _split(units.freq, count, random)
    order = random.permutation(units.count)
    if not units.clustered and estimate.likelihood.response_type.kind in ("proportion", "category"):
        # Each fold gets its share of each outcome.
        order = order[np.argsort(estimate.rows.join(lambda block: block.y)[order], kind="stable")]
    return labels, _holding(units.freq, (np.argsort(order) % count)[units.of_row], count)


def _check_count(folds: object, units: int, name: str) -> int:
    most = min(units, _MOST_FOLDS)
    if not (isinstance(folds, Integral) and 2 <= int(folds) <= most):
        raise LinkfitError(f"{units:,} {name} make from 2 to {most:,} folds, not {folds!r}. Change folds=.")
    return int(folds)


def _holding(freq: Floats, fold: Ints, count: int) -> Iterator[Floats]:
    return (freq * (fold == at) for at in range(count))


def _split(freq: Floats, count: int, random: Generator) -> Iterator[Floats]:
    """Deal out the occurrences of the rows at random, into folds of equal size."""
    left = freq.astype(np.int64)
    for folds in range(count, 0, -1):
        # NumPy deals out fewer than a billion. Of so many, independent draws make the folds equal enough.
        many = left.sum() >= 1e9
        held = (
            random.binomial(left, 1 / folds) if many else random.multivariate_hypergeometric(left, left.sum() // folds)
        )
        left = left - held
        yield held.astype(np.float64)
