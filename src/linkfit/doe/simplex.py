"""Scheffe's designs for mixtures, whose components sum to a total."""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations, combinations_with_replacement

import numpy as np
import pandas as pd

from linkfit.arrays import Floats
from linkfit.doe.arguments import as_codings, check_new_names, check_runs, chosen, not_negative, positive, whole
from linkfit.doe.levels import pseudocomponent
from linkfit.doe.sheet import run_sheet
from linkfit.errors import LinkfitError, check_choice

_ADVICE = "Use a lattice of lower degree."


def mixture(
    components: int | Sequence[str],
    degree: int | str = 2,
    *,
    total: float = 1,
    lower: Mapping[str, float] | None = None,
    interior: bool = False,
    replicates: int = 1,
    seed: int | None = None,
    randomize: bool = True,
) -> pd.DataFrame:
    """Plan the blends of a mixture experiment.

    Parameters
    ----------
    components
        A count, or their names.
    degree : int or "centroid"
        The simplex lattice has every blend in steps of 1 / `degree`, and supports a polynomial of that degree.
        The centroid design has equal parts of every subset of the components.
    total
        What the components sum to in each run, such as 100 for percentages.
    lower
        The least amount of some components, in the units of `total`. The design shares out what is left.
    interior
        Add blends that check the fit: the centroid, and those halfway from it to each vertex.
    replicates, seed, randomize
        As for `factorial`.

    Returns
    -------
    DataFrame
        The run sheet. Its coded columns are the pseudocomponents: each one's share of what is left, from 0 to 1.
    """
    names = _names(components)
    least = _lower_bounds(names, lower)
    left = positive("total", total) - sum(least)
    if left <= 1e-9 * total:
        raise LinkfitError(
            f"The lower bounds sum to {sum(least):g}, which leaves nothing of the total of {total:g} to vary. "
            "Lower them, or raise total=."
        )
    blends = _blends(len(names), degree)
    if interior:
        centroid = np.full((1, len(names)), 1 / len(names))
        checks = np.vstack([centroid, (centroid + np.eye(len(names))) / 2])
        blends = np.vstack([blends, *(each for each in checks if not np.isclose(blends, each).all(axis=1).any())])
    check_runs(len(blends) * whole("replicates", replicates, 1))
    codings = {name: pseudocomponent(bound, left) for name, bound in zip(names, least, strict=True)}
    # Rounded amounts would miss the total.
    return run_sheet(codings, [np.tile(blends, (replicates, 1))], seed, randomize, step=0)


def _names(components: int | Sequence[str]) -> list[str]:
    if isinstance(components, str | Mapping):
        raise LinkfitError("Give a number of components, or a list of their names. Bounds go in lower=.")
    if not isinstance(components, Iterable):
        return list(as_codings(components, 2))
    check_new_names(names := list(components), [])
    return list(as_codings(dict.fromkeys(names, (0, 1)), 2))


def _lower_bounds(names: Sequence[str], lower: Mapping[str, float] | None) -> list[float]:
    if not isinstance(lower, Mapping | None):
        raise LinkfitError(f"lower is a dict of amounts by component, as in {{{names[0]!r}: 0.1}}.")
    given = lower or {}
    chosen(list(given) or None, names)
    return [not_negative(f"The lower bound of {name}", given.get(name, 0)) for name in names]


def _blends(count: int, degree: int | str) -> Floats:
    """Each blend is equal parts of some components, which in a lattice may repeat. The simplest come first."""
    picks: list[tuple[int, ...]]
    if isinstance(degree, str):
        check_choice("degree", degree, ["centroid"])
        check_runs(2**count - 1, _ADVICE)
        picks = [pick for size in range(1, count + 1) for pick in combinations(range(count), size)]
    else:
        check_runs(math.comb(count + whole("degree", degree, 1, 100) - 1, degree), _ADVICE)
        picks = sorted(combinations_with_replacement(range(count), degree), key=lambda pick: len(set(pick)))
    return np.array([np.bincount(pick, minlength=count) / len(pick) for pick in picks])
