"""D- and I-optimal designs for a given model and number of runs."""

from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import replace
from itertools import compress

import numpy as np
import pandas as pd

from linkfit import progress
from linkfit.arrays import Floats
from linkfit.doe.arguments import CODED, Codings, Factors, as_codings, generator, whole
from linkfit.doe.exchange import Exchange, anneal
from linkfit.doe.information import inform
from linkfit.doe.model import Model
from linkfit.doe.moves import Moves
from linkfit.doe.reading import RunSheet, SheetLike, coded_column, factor_names, read_sheet
from linkfit.doe.region import even_levels
from linkfit.doe.rounding import settable
from linkfit.doe.settings import Step, as_steps
from linkfit.doe.sheet import add_block, run_sheet, with_constraints
from linkfit.doe.space import DesignSpace, design_space
from linkfit.errors import DataError, FormulaError, LinkfitError, check_choice, collecting, listing
from linkfit.parallel.threads import single_blas
from linkfit.surface.constraints import Constraints

MOST_OPTIMAL_RUNS = 500
_MOST_LEVELS = 201
_MOST_STARTS = 10_000
# How often, by default, a run is offered an exchange.
_EFFORT = 25_000
# After this many, the search may stop if its starts agree.
_LEAST_EFFORT = 2_500
_AGREEING = 4
_SAME_LOSS = 5e-4


def optimal(
    factors: Factors | None = None,
    model: str | None = None,
    *,
    runs: int,
    criterion: str = "D",
    blocks: int | Sequence[int] = 1,
    constraints: Constraints = None,
    augment: SheetLike | None = None,
    levels: int = 21,
    starts: int | None = None,
    center: int = 0,
    step: Step = None,
    seed: int | None = None,
    randomize: bool = True,
) -> pd.DataFrame:
    """Search for the best runs for a model, between each factor's low and high.

    Parameters
    ----------
    factors
        A count, or by name the (low, high) or the levels of each factor. The default is those of `augment`.
    model
        A formula in the coded factors, such as `"~ FO(x1, x2) + I(x1^2)"`. The default is the full second order,
        which for a mixture is Scheffe's.
    runs
        The number of runs in the whole sheet, up to 500, counting those of `center` and of `augment`.
    criterion : {"D", "I"}
        D gives the most precise coefficients, and I the least average variance of prediction.
    blocks
        How many blocks the new runs form, or the size of each. Each block has a fixed effect.
    constraints
        Linear limits in natural units, such as `["A + B <= 100"]`. An equation `"a + b + c = 1"` makes a mixture.
        The default is those of `augment`.
    augment
        Runs that were already made, as a sheet or its file. They are kept, and the new ones follow in a new block.
    levels
        How many evenly spaced settings a continuous factor may take. Use 3 for only low, middle and high.
        A constrained factor also takes others.
    starts
        How many random designs are improved. The default falls from 24 to 1 as the problem grows, and stops early
        once most of them end equally well.
    center
        How many runs of each new block are held at the centre.
    step, seed, randomize
        As for `factorial`. The seed also fixes the search.

    Returns
    -------
    DataFrame
        The run sheet of the best design found, which is not certain to be the best there is.
    """
    check_choice("criterion", criterion, ["D", "I"])
    space, old = _study(factors, constraints, augment)
    compiled = design_model(space, model)
    made = len(old.frame) if old else 0
    sizes = _block_sizes(blocks, whole("runs", runs, 1, MOST_OPTIMAL_RUNS), made)
    center = whole("center", center, 0, min(sizes))
    region = space.region(compiled.names)
    fine = Moves(space, region, even_levels(whole("levels", levels, 2, _MOST_LEVELS)), as_steps(step, space.codings))
    centre = fine.centre(center * len(sizes))
    if not region.holds(centre):
        raise LinkfitError("The listed levels nearest to the centre break a constraint. Leave out center=.")
    labels = np.arange(len(sizes)) + (old.blocks.max() + 1 if old else 0)
    added = np.concatenate([labels.repeat(center), labels.repeat(np.array(sizes) - center)])
    # The matrices are too small to repay BLAS's threads.
    with single_blas():
        search = Exchange(
            compiled,
            np.vstack([old.actual, centre]) if old else centre,
            np.concatenate([old.blocks, added]) if old else added,
            _coarse(compiled, fine),
            fine,
            compiled.moments(region) if criterion == "I" else None,
        )
        _check_count(search, made, len(centre))
        points = settable(search, np.vstack([centre, _best(search, starts, seed)]))
    planned = np.vstack([search.held[:made], points])
    if lost := compiled.lost(inform(compiled.matrix(planned), search.blocks).estimable):
        raise LinkfitError(f"No design was found that estimates {listing(lost)}. Use more runs, or fewer blocks.")
    order = np.lexsort([*points.T, np.arange(len(points)) < len(centre)])
    points = _as_printed(space, points)
    parts = [points[order][added[order] == label] for label in labels]
    # The search kept to the steps that were given, and any more rounding could break a constraint.
    exact = dict.fromkeys([*fine.increments, *compress(space.codings, fine.sliding)], 0.0)
    if old is None:
        return with_constraints(run_sheet(space.printed, parts, seed, randomize, step=exact), space.stated)
    for part, stream in zip(parts, generator(seed).integers(2**32, size=len(parts)), strict=True):
        old = replace(old, frame=add_block(old, part, int(stream), randomize, step=exact))
    return with_constraints(old.frame, space.stated)


def _study(
    factors: Factors | None, constraints: Constraints, augment: SheetLike | None
) -> tuple[DesignSpace, RunSheet | None]:
    if augment is not None:
        old = read_sheet(augment, factors)
        space = design_space(
            old.codings, old.constraints if constraints is None else constraints, [old], stated=factors is not None
        )
        return space, _recoded(old, space)
    if factors is None:
        raise LinkfitError("Give the factors, as in {'Time': (80, 90)}, or a sheet to add to as augment=.")
    return design_space(as_codings(factors), constraints), None


def design_model(space: DesignSpace, formula: str | None) -> Model:
    """A model that can choose the settings of every factor."""
    model = space.model(space.formula("SO") if formula is None else formula)
    used = [*model.layout.encoder.formula.predictor_names, *space.equated]
    if unused := [name for name in space.codings if name not in used]:
        raise FormulaError(f"The model leaves out {listing(unused)}, so it cannot choose the settings. Add a term.")
    if listed := [name for name in space.equated if space.codings[name] != space.ranges[name]]:
        raise LinkfitError(f"An equation needs factors that take any value. Give {listing(listed)} a (low, high) pair.")
    return model


def _as_printed(space: DesignSpace, points: Floats) -> Floats:
    """Points with a mixture's components as pseudocomponents."""
    columns = zip(space.codings, points.T, strict=True)
    printed = [space.shares[name].decode(values) if name in space.shares else values for name, values in columns]
    return np.column_stack(printed).round(13)


def _recoded(old: RunSheet, space: DesignSpace) -> RunSheet:
    """Earlier runs in the search's units. A coded column is kept unless its factor's range or levels have changed."""
    if others := [name for name in factor_names(old.frame) if name not in old.codings]:
        raise LinkfitError(f"The sheet also varies {listing(others)}. Add that to the factors, or drop its columns.")
    own: Codings = {}
    with suppress(DataError), collecting():
        own = read_sheet(old.frame).codings
    changed = {name: coding for name, coding in space.printed.items() if own.get(name) != coding}
    frame = old.frame.assign(**{name + CODED: coded_column(old.frame, name, each) for name, each in changed.items()})
    actual = np.column_stack([coded_column(old.frame, name, each) for name, each in space.codings.items()])
    return replace(old, frame=frame, codings=space.printed, actual=actual)


def _block_sizes(blocks: int | Sequence[int], runs: int, made: int) -> list[int]:
    if (new := runs - made) < 1:
        raise LinkfitError(f"runs= counts the {made} runs of the sheet too. To add {runs}, pass runs={made + runs}.")
    if isinstance(blocks, list | tuple | np.ndarray):
        sizes = [whole("The size of a block", size, 1) for size in blocks]
    else:
        count = whole("blocks", blocks, 1)
        sizes = [new // count + (at < new % count) for at in range(count)]
    what = f"{new} new runs" if made else f"{new} runs"
    if sum(sizes) != new:
        raise LinkfitError(f"Blocks of sizes {sizes} hold {sum(sizes)} runs, but there are {what}. Make them agree.")
    if min(sizes) < 2 and (made or len(sizes) > 1):
        raise LinkfitError(
            f"With {what}, a block would have {min(sizes)}. It needs at least 2, as one goes to its own effect. "
            "Use more runs, or larger blocks."
        )
    return sizes


def _coarse(model: Model, fine: Moves) -> Moves:
    """The moves on the fewest of the levels that can estimate the model."""
    # Constrained candidates lie between the levels, so they cannot show that the ends of chords are enough.
    for count in (3 if fine.sliding.any() else 2, 3, 5, 9, len(fine.steps)):
        places = np.linspace(0, len(fine.steps) - 1, count).round().astype(int)
        moves = replace(fine, steps=np.unique(fine.steps[places]))
        if not len(points := moves.candidates):
            raise LinkfitError("None of the listed levels was found to meet the constraints. Loosen one.")
        if not (lost := model.lost(inform(model.matrix(points)).estimable)):
            return moves
    within = " within the constraints" * bool(fine.space.constraints)
    advice = f"Remove any term that repeats others, or {'lower step=' if fine.increments else 'raise levels='}."
    if fine.space.shares:
        advice = f"A mixture's model has no intercept and no squares, as in {fine.space.formula('SO')!r}."
    raise LinkfitError(f"No design with {len(fine.steps)} levels{within} can estimate {listing(lost)}. {advice}")


def _check_count(search: Exchange, made: int, center: int) -> None:
    """Refuse too few runs for what the held ones leave unknown."""
    x = search.matrix(search.coarse.candidates[np.zeros(search.runs, dtype=int)])
    held = len(search.held)
    known = int(np.linalg.matrix_rank(x[:held], rtol=1e-7)) if held else 0
    if search.runs < (least := max(x.shape[1] - known, 1)):
        count = search.blocks.max() + 1
        given = [f"{count} blocks"] * int(count > 1) + [f"the {made} of the sheet"] * bool(made)
        given += [f"{center} at the centre"] * bool(center)
        raise LinkfitError(
            f"The model has {len(search.model.columns)} coefficients, so{' with ' * bool(given)}{' and '.join(given)} "
            f"it needs at least {held + least} runs, not {len(search.blocks)}."
        )


def _best(search: Exchange, starts: int | None, seed: int | None) -> Floats:
    """The best of several starts. A larger model repays slower cooling more than it does further starts."""
    width = len(search.model.columns)
    passes = min(5 + width**2 // 10, _EFFORT // search.runs)
    offers = search.runs * (passes + 10)
    count = int(np.clip(_EFFORT // offers, 1, 24)) if starts is None else starts
    streams = generator(seed).spawn(whole("starts", count, 1, _MOST_STARTS))
    designs = []
    losses = []
    with closing(progress.track(streams, "Searching for a design")) as tracked:
        for at, stream in enumerate(tracked):
            designs.append(anneal(search, passes, at, stream))
            losses.append(search.loss(designs[-1]))
            if starts is None and len(losses) * offers >= _LEAST_EFFORT and _agree(losses):
                break
    return designs[int(np.argmin(losses))]


def _agree(losses: Sequence[float]) -> bool:
    """Whether several starts, and at least half of all, ended at the best design so far or at one as good."""
    count = sum(loss <= min(losses) + _SAME_LOSS for loss in losses)
    return count >= max(_AGREEING, len(losses) / 2)
