"""D- and I-optimal designs for a given model and number of runs."""

from contextlib import closing

import numpy as np
import pandas as pd

from linkfit import progress
from linkfit.arrays import Floats
from linkfit.doe.arguments import Factors, as_codings, generator, whole
from linkfit.doe.exchange import Exchange, descend
from linkfit.doe.model import Model, check_size, compile_model, polynomial
from linkfit.doe.region import Region, even_levels, lattice
from linkfit.doe.sheet import run_sheet, with_center
from linkfit.errors import FormulaError, LinkfitError, check_choice, listing
from linkfit.parallel.threads import single_blas

_MOST_RUNS = 500
_MOST_LEVELS = 201
_MOST_STARTS = 10_000


def optimal(
    factors: Factors,
    model: str | None = None,
    *,
    runs: int,
    criterion: str = "D",
    levels: int = 21,
    starts: int | None = None,
    center: int = 0,
    seed: int | None = None,
    randomize: bool = True,
) -> pd.DataFrame:
    """Exchange for the best runs for a model, between each factor's low and high.

    Parameters
    ----------
    factors
        A count, or the (low, high) of each factor by name.
    model
        A formula in the coded factors, such as `"~ FO(x1, x2) + I(x1^2)"`. The default is the full second order.
    runs
        The number of runs, up to 500, counting those of `center`.
    criterion : {"D", "I"}
        D gives the most precise coefficients, and I the least average variance of prediction.
    levels
        How many evenly spaced settings a factor may take. Use 3 for only low, middle and high.
    starts
        How many random designs are improved. The default falls from 40 to 2 as the problem grows.
    center
        How many of the runs are held at the centre.
    seed, randomize
        As for `factorial`. The seed also fixes the search.

    Returns
    -------
    DataFrame
        The run sheet of the best design found, which is not certain to be the best there is.
    """
    codings = as_codings(factors)
    check_choice("criterion", criterion, ["D", "I"])
    compiled = compile_model(polynomial("SO", codings) if model is None else model, codings)
    check_size(compiled)
    if unused := [name for name in codings if name not in compiled.names]:
        raise FormulaError(f"The model leaves out {listing(unused)}, so it cannot choose the settings. Add a term.")
    runs = whole("runs", runs, 1, _MOST_RUNS)
    center = whole("center", center, 0, runs)
    width = len(compiled.columns)
    # However many centre runs there are, they tell one thing at most.
    useful = int(center > 0 and compiled.matrix(np.zeros((1, len(codings)))).any())
    if runs < (least := max(width - useful, 1) + center):
        held = f" with {center} at the centre" if center else ""
        raise LinkfitError(f"The model has {width} coefficients, so{held} it needs at least {least} runs, not {runs}.")
    fine = even_levels(whole("levels", levels, 2, _MOST_LEVELS))
    moments = compiled.moments(Region("box", 1.0, len(codings))) if criterion == "I" else None
    search = Exchange(compiled, runs - center, center, _coarse_levels(compiled, fine), fine, moments)
    count = int(np.clip(40_000 // (runs * width), 2, 40)) if starts is None else starts
    streams = generator(seed).spawn(whole("starts", count, 1, _MOST_STARTS))
    # The matrices are too small to repay BLAS's threads.
    with single_blas(), closing(progress.track(streams, "Searching for a design")) as tracked:
        designs = (descend(search, stream) for stream in tracked)
        best = min(designs, key=search.loss)
    return run_sheet(codings, [with_center(best[np.lexsort(best.T)], center)], seed, randomize)


def _coarse_levels(model: Model, fine: Floats) -> Floats:
    """The fewest of the levels on which the model can be estimated."""
    width = len(model.columns)
    rng = np.random.default_rng(0)
    for count in (2, 3, 5, 9, len(fine)):
        levels = np.unique(fine[np.linspace(0, len(fine) - 1, count).round().astype(int)])
        if np.linalg.matrix_rank(model.matrix(lattice(levels, len(model.names), 10 * width + 200, rng))) == width:
            return levels
    raise LinkfitError(
        f"No design with {len(fine)} levels can estimate this model. "
        "Remove any term that repeats others, or raise levels=."
    )
