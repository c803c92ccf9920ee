"""The number of runs that gives a wanted power."""

import math

import numpy as np
from scipy import special

from linkfit.doe.arguments import Factors, as_codings, positive, whole
from linkfit.doe.evaluation import evaluate
from linkfit.doe.optimum import MOST_OPTIMAL_RUNS, design_model, optimal
from linkfit.doe.space import design_space
from linkfit.errors import LinkfitError
from linkfit.formula.encoder import INTERCEPT
from linkfit.surface.constraints import Constraints


def runs_for_power(
    factors: Factors,
    model: str | None = None,
    *,
    effect: float = 1.0,
    power: float = 0.8,
    significance: float = 0.05,
    criterion: str = "D",
    blocks: int = 1,
    constraints: Constraints = None,
    center: int = 0,
    seed: int = 1,
) -> int:
    """The number of runs at which an optimal design detects every term of a model with some power.

    Parameters
    ----------
    factors, model, criterion, blocks, constraints, center, seed
        As for `optimal`, which with the same arguments gives the design.
    effect, significance
        As for `evaluate`. An effect of 1 moves the response by 2 sigma from low to high.
    power
        The least chance of detecting each term, apart from the intercept.

    Returns
    -------
    int
        A number of runs, up to 500, whose design has that power while the one with a run fewer has not.
    """
    power = positive("power", power, 1)
    effect = positive("effect", effect, 1000)
    if power <= positive("significance", significance, 1):
        raise LinkfitError(f"Any design has a power over the significance of {significance:g}. Ask for more, as 0.8.")
    space = design_space(as_codings(factors), constraints)
    formula = space.formula("SO") if model is None else model

    def weakest(runs: int) -> float:
        sheet = optimal(
            factors,
            formula,
            runs=runs,
            criterion=criterion,
            blocks=blocks,
            constraints=constraints,
            center=center,
            seed=seed,
        )
        found = evaluate(
            sheet, formula, constraints=constraints, coding=factors, effect=effect, significance=significance
        )
        powers = found.power.iloc[:, 0].drop(INTERCEPT, errors="ignore")
        if powers.isna().all():
            raise LinkfitError("This model has only the mixture's components, which have no test. Add their products.")
        return float(powers.min())

    # Too few: they leave nothing for the error, or cannot fill the blocks.
    count = whole("blocks", blocks, 1, MOST_OPTIMAL_RUNS)
    held = count * whole("center", center, 0, MOST_OPTIMAL_RUNS)
    few = max(len(design_model(space, formula).columns) + max(count - 1, held - 2), 2 * count - 1)
    enough = MOST_OPTIMAL_RUNS + 1
    guess = few + 5
    while enough - few > 1:
        runs = int(np.clip(guess, few + 1, enough - 1))
        reached = weakest(runs)
        few, enough = (few, runs) if reached >= power else (runs, enough)
        # A test's statistic grows as the square root of the runs.
        wanted, got = special.ndtri([power, min(reached, 1 - 1e-9)]) - special.ndtri(significance / 2)
        guess = math.ceil(runs * (wanted / got) ** 2)
    if enough > MOST_OPTIMAL_RUNS:
        raise LinkfitError(
            f"A power of {power:g} needs over {MOST_OPTIMAL_RUNS} runs. Look for a larger effect, or fewer terms."
        )
    return enough
