"""The `linkfit design` commands. Their docstrings are their help."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

from cyclopts import App, Parameter

import linkfit as lk
from linkfit.cli.options import ranges
from linkfit.errors import LinkfitError

if TYPE_CHECKING:
    import pandas as pd

    from linkfit.doe.arguments import Factors

app = App(
    name="design",
    help="Plan an experiment, and write its run sheet.",
    help_format="plaintext",
    default_parameter=Parameter(negative=(), show_default=False),
)

_Ranges = Annotated[str, Parameter(help="Each factor as NAME=LOW:HIGH, or else just a number of factors.")]
_KEYWORD = re.compile(r"\b(resolution|runs|generators|blocks|levels)=")


@Parameter(name="*", group="Run sheet")
@dataclass(frozen=True)
class SheetOptions:
    """How the sheet is ordered, and where it goes.

    Parameters
    ----------
    output
        A new .csv, .tsv or .xlsx file. By default CSV goes to standard output.
    response
        The name of an empty column for results. Repeat the option for more.
    seed
        A whole number that makes the random order repeatable.
    standard_order
        Do not randomise the order of the runs.
    """

    output: Annotated[str | None, Parameter(alias="-o")] = None
    response: list[str] | None = None
    seed: int | None = None
    standard_order: bool = False


_PRINT = SheetOptions()


@app.command
def factorial(
    *factors: _Ranges, levels: int = 2, replicates: int = 1, center: int = 0, sheet: SheetOptions = _PRINT
) -> None:
    """Every combination of the factors' levels.

    Example: linkfit design factorial Time=80:90 Temp=170:180 --center 3

    Parameters
    ----------
    levels
        How many evenly spaced levels each factor has (2).
    replicates
        How often each combination is run (1).
    center
        Extra runs at the centre (0).
    """
    _deliver(lk.doe.factorial, factors, sheet, levels=levels, replicates=replicates, center=center)


@app.command
def fractional(
    *factors: _Ranges,
    resolution: int | None = None,
    runs: int | None = None,
    generators: str | None = None,
    replicates: int = 1,
    center: int = 0,
    sheet: SheetOptions = _PRINT,
) -> None:
    """A regular fraction of a two-level factorial.

    Example: linkfit design fractional 7 --resolution 4

    Parameters
    ----------
    resolution
        Choose the smallest fraction of at least this resolution.
    runs
        Choose the best fraction with this many corners, a power of 2.
    generators
        Define the fraction, as in "D=AB, E=AC".
    replicates
        How often each corner is run (1).
    center
        Extra runs at the centre (0).
    """
    which = {"resolution": resolution, "runs": runs, "generators": generators}
    _deliver(lk.doe.fractional, factors, sheet, replicates=replicates, center=center, **which)


@app.command
def plackett_burman(*factors: _Ranges, runs: int | None = None, center: int = 0, sheet: SheetOptions = _PRINT) -> None:
    """A screening design for main effects.

    Example: linkfit design plackett-burman 11

    Parameters
    ----------
    runs
        A multiple of 4, by default the least that will do.
    center
        Extra runs at the centre (0).
    """
    _deliver(lk.doe.plackett_burman, factors, sheet, runs=runs, center=center)


@app.command
def ccd(
    *factors: _Ranges,
    alpha: float | str = "rotatable",
    center: int = 3,
    axial_center: int | None = None,
    blocks: int = 2,
    inscribed: bool = False,
    resolution: int | None = None,
    generators: str | None = None,
    sheet: SheetOptions = _PRINT,
) -> None:
    """A central composite design, for a second-order model.

    Example: linkfit design ccd Time=80:90 Temp=170:180 --response Yield -o runs.xlsx

    Parameters
    ----------
    alpha
        The axial distance: rotatable (the default), orthogonal, spherical, face or a number.
    center
        Runs at the centre in each block (3).
    axial_center
        Runs at the centre in the axial block, if that differs.
    blocks
        1, 2 (the default: cube and axial), or 3, 5 or 9 to split the cube.
    inscribed
        Keep every run between the lows and highs.
    resolution
        Use a fraction of the cube with this resolution, usually 5.
    generators
        Use this fraction of the cube, as in "E=ABCD".
    """
    centers = center, center if axial_center is None else axial_center
    cube = {"resolution": resolution, "generators": generators}
    _deliver(lk.doe.ccd, factors, sheet, alpha=alpha, center=centers, blocks=blocks, inscribed=inscribed, **cube)


@app.command
def box_behnken(*factors: _Ranges, center: int = 3, blocks: int = 1, sheet: SheetOptions = _PRINT) -> None:
    """A three-level design for a second-order model in 3 to 7 factors.

    Example: linkfit design box-behnken Time=80:90 Temp=170:180 pH=6:8

    Parameters
    ----------
    center
        Runs at the centre in each block (3).
    blocks
        1 (the default), 3 for four factors, or 2 for five to seven.
    """
    _deliver(lk.doe.box_behnken, factors, sheet, center=center, blocks=blocks)


@app.command
def optimal(
    *factors: _Ranges,
    runs: int,
    model: str | None = None,
    criterion: str = "D",
    levels: int = 21,
    starts: int | None = None,
    center: int = 0,
    sheet: SheetOptions = _PRINT,
) -> None:
    """The best design found for a model and a number of runs.

    Example: linkfit design optimal Time=80:90 Temp=170:180 --runs 10 --criterion I

    Parameters
    ----------
    runs
        The number of runs in all.
    model
        A formula in the factors, by default the full second order.
    criterion
        D (the default) for precise coefficients, or I for precise predictions.
    levels
        How many evenly spaced settings a factor may take (21).
    starts
        How many random designs are improved.
    center
        How many of the runs are held at the centre (0).
    """
    search = {"criterion": criterion, "levels": levels, "starts": starts}
    _deliver(lk.doe.optimal, factors, sheet, model=model, runs=runs, center=center, **search)


def _deliver(plan: Callable[..., "pd.DataFrame"], texts: Sequence[str], sheet: SheetOptions, **options: object) -> None:
    # Here, as they import pandas, which the help does without.
    from linkfit.data.write import print_csv
    from linkfit.doe.sheet import check_unused, with_responses

    if sheet.output is not None:
        # Saving would refuse too, but only after a search.
        check_unused(sheet.output)
    try:
        runs = plan(_factors(texts), seed=sheet.seed, randomize=not sheet.standard_order, **options)
    except LinkfitError as error:
        raise LinkfitError(_KEYWORD.sub(r"--\1", str(error))) from None
    runs = with_responses(runs, sheet.response or ())
    if sheet.output is None:
        print_csv([runs])
    else:
        lk.doe.save(runs, sheet.output)


def _factors(texts: Sequence[str]) -> "Factors":
    if not texts:
        raise LinkfitError("Name the factors, as in Time=80:90 Temp=170:180, or give their number.")
    if len(texts) == 1 and texts[0].isdecimal():
        return int(texts[0])
    return ranges(texts)
