"""The `linkfit design` commands. Their docstrings are their help."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from operator import itemgetter
from typing import TYPE_CHECKING, Annotated

from cyclopts import App, Parameter

import linkfit as lk
from linkfit.cli.options import by_name, ranges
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

_Ranges = Annotated[
    str, Parameter(help="Each factor as NAME=LOW:HIGH or NAME=LEVEL,LEVEL,... Or else just a number of factors.")
]
_Components = Annotated[str, Parameter(help="The name of each component, or else just their number.")]
_Step = Annotated[
    list[str] | None,
    Parameter(help="Round settings to this step, or for one factor NAME=STEP, which may be repeated. 0 is exact."),
]
_DECIMAL_COMMAS = re.compile(r"-?\d+(,\d+)?:-?\d+(,\d+)?")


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
    *factors: _Ranges,
    levels: int = 2,
    replicates: int = 1,
    center: int = 0,
    blocks: int = 1,
    step: _Step = None,
    sheet: SheetOptions = _PRINT,
) -> None:
    """Every combination of the factors' levels.

    Example: linkfit design factorial Time=80:90 Temp=170:180 Supplier=A,B --center 3

    Parameters
    ----------
    levels
        How many evenly spaced levels each range has (2).
    replicates
        How often each combination is run (1).
    center
        Extra runs at the centre, in each block (0).
    blocks
        The number of equal blocks (1).
    """
    runs = {"replicates": replicates, "center": center, "blocks": blocks}
    _deliver(lk.doe.factorial, factors, sheet, levels=levels, step=_steps(step), **runs)


@app.command
def fractional(
    *factors: _Ranges,
    resolution: int | None = None,
    runs: int | None = None,
    generators: str | None = None,
    replicates: int = 1,
    center: int = 0,
    blocks: int = 1,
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
        Extra runs at the centre, in each block (0).
    blocks
        The number of equal blocks (1).
    """
    which = {"resolution": resolution, "runs": runs, "generators": generators}
    _deliver(lk.doe.fractional, factors, sheet, replicates=replicates, center=center, blocks=blocks, **which)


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
def definitive_screening(*factors: _Ranges, extra_runs: int = 0, center: int = 1, sheet: SheetOptions = _PRINT) -> None:
    """A three-level screening design, in about twice as many runs as factors.

    Example: linkfit design definitive-screening 6 --extra-runs 4

    Parameters
    ----------
    extra_runs
        A multiple of 4 (0).
    center
        Runs at the centre (1).
    """
    _deliver(lk.doe.definitive_screening, factors, sheet, extra_runs=extra_runs, center=center)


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
    step: _Step = None,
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
    more = {"resolution": resolution, "generators": generators, "step": _steps(step)}
    _deliver(lk.doe.ccd, factors, sheet, alpha=alpha, center=centers, blocks=blocks, inscribed=inscribed, **more)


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
def mixture(
    *components: _Components,
    degree: int | str = 2,
    total: float = 1,
    lower: list[str] | None = None,
    interior: bool = False,
    replicates: int = 1,
    sheet: SheetOptions = _PRINT,
) -> None:
    """Blends of components that sum to a total.

    Example: linkfit design mixture Resin Filler Solvent --total 100 --lower Resin=40

    Parameters
    ----------
    degree
        The degree of the simplex lattice (2), or centroid.
    total
        What the components sum to (1).
    lower
        The least amount of a component, as NAME=AMOUNT. Repeat the option for more.
    interior
        Add blends inside the simplex, to check the fit.
    replicates
        How often each blend is run (1).
    """
    blends = {"degree": degree, "total": total, "lower": _amounts(lower or [], "--lower"), "interior": interior}
    _deliver(lk.doe.mixture, components, sheet, _components, replicates=replicates, **blends)


@app.command
def optimal(
    *factors: _Ranges,
    runs: int,
    model: str | None = None,
    criterion: str = "D",
    levels: int = 21,
    starts: int | None = None,
    center: int = 0,
    blocks: str | None = None,
    constraint: list[str] | None = None,
    augment: str | None = None,
    step: _Step = None,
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
    blocks
        The number of blocks, or their sizes, as in 4,4,6.
    constraint
        A linear limit in natural units, as in "Time + Temp <= 265". Repeat the option for more.
    augment
        The file of a run sheet to add runs to. Its factors need not be named again.
    """
    search = {"criterion": criterion, "levels": levels, "starts": starts, "step": _steps(step)}
    further = {"blocks": _blocks(blocks), "constraints": constraint, "augment": augment}
    given = {name: value for name, value in further.items() if value is not None}
    parse = (lambda _: None) if augment and not factors else None
    _deliver(lk.doe.optimal, factors, sheet, parse, model=model, runs=runs, center=center, **search, **given)


@app.command(name="augment")
def add_axial(file: str, /, *, center: int = 3, step: _Step = None, sheet: SheetOptions = _PRINT) -> None:
    """Add a block of axial runs to a two-level sheet, for a second-order model.

    Example: linkfit design augment runs.xlsx -o more.xlsx

    Parameters
    ----------
    file
        The run sheet, whose results are kept.
    center
        Runs at the centre, in the new block (3).
    """
    _deliver(lk.doe.augment, [file], sheet, itemgetter(0), center=center, step=_steps(step))


def _deliver(
    plan: Callable[..., "pd.DataFrame"],
    texts: Sequence[str],
    sheet: SheetOptions,
    parse: Callable[[Sequence[str]], object] | None = None,
    /,
    **options: object,
) -> None:
    # Here, as they import pandas, which the help does without.
    from linkfit.data.write import print_csv
    from linkfit.doe.sheet import check_unused, with_responses

    if sheet.output is not None:
        # Saving would refuse too, but only after a search.
        check_unused(sheet.output)
    runs = plan((parse or _factors)(texts), seed=sheet.seed, randomize=not sheet.standard_order, **options)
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
    return by_name([_levels(text) if "," in text.partition("=")[2] else ranges([text]).popitem() for text in texts])


def _levels(text: str) -> tuple[str, Sequence[float] | Sequence[str]]:
    name, _, listed = text.partition("=")
    levels = [level.strip() for level in listed.split(",")]
    if _DECIMAL_COMMAS.fullmatch(listed) or not all(levels):
        raise LinkfitError(f"Cannot read the factor {text!r}. Write it as in pH=6.5:7.5 or Supplier=A,B.")
    with suppress(ValueError):
        return name, [float(level) for level in levels]
    return name, levels


def _components(texts: Sequence[str]) -> int | Sequence[str]:
    if not texts or any("=" in text for text in texts):
        raise LinkfitError(
            "Name the components, as in Resin Filler Solvent, or give their number. Bounds go in --lower."
        )
    return int(texts[0]) if len(texts) == 1 and texts[0].isdecimal() else texts


def _steps(texts: Sequence[str] | None) -> float | dict[str, float] | None:
    with suppress(ValueError):
        (step,) = map(float, texts or ())
        return step
    return _amounts(texts, "--step") if texts else None


def _amounts(texts: Sequence[str], option: str) -> dict[str, float]:
    try:
        pairs = [(name, float(amount)) for name, amount in (text.rsplit("=", 1) for text in texts)]
    except ValueError:
        raise LinkfitError(f"Cannot read {option} {' '.join(texts)}. Write NAME=NUMBER, once for each name.") from None
    return by_name(pairs)


def _blocks(text: str | None) -> int | list[int] | None:
    try:
        return None if text is None else [int(size) for size in text.split(",")] if "," in text else int(text)
    except ValueError:
        raise LinkfitError(f"--blocks takes a count, or sizes such as 4,4,6, not {text!r}.") from None
