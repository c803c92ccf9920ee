"""Blocks for factorial designs: whole replicates, or else parts of one that differ in its highest interactions."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from linkfit.arrays import Floats
from linkfit.doe.arguments import check_runs, whole
from linkfit.doe.cube import Cube
from linkfit.doe.region import grid
from linkfit.errors import AliasWarning, LinkfitError, listing, warn

_ADVICE = "To estimate all of them, use fewer blocks, or as many replicates as blocks."


def in_blocks(runs: int, split: Callable[[int], list[Floats]], replicates: int, blocks: int) -> list[Floats]:
    """Equal blocks of the replicates of some runs, which `split` cuts into as few parts as will do."""
    check_runs(total := runs * whole("replicates", replicates, 1))
    if total % whole("blocks", blocks, 1):
        raise LinkfitError(
            f"{total:,} runs do not divide into {blocks} equal blocks. "
            "Change blocks= or replicates=, or use an optimal design, whose blocks may have any size."
        )
    groups = math.gcd(replicates, blocks)
    return [np.tile(part, (replicates // groups, 1)) for part in split(blocks // groups)] * groups


def split_cube(cube: Cube, names: Sequence[str], count: int) -> list[Floats]:
    """A two-level design in equal parts."""
    if (found := cube.split(count)) is None:
        raise _unsplittable(2**cube.base, count)
    parts, pairs = found
    if pairs:
        lost = listing(f"{names[one]}:{names[other]}" for one, other in pairs)
        warn(AliasWarning(f"The blocks are confounded with the two-factor interactions {lost}. {_ADVICE}"))
    return parts


def split_grid(settings: Sequence[Floats], names: Sequence[str], count: int) -> list[Floats]:
    """A full factorial in equal parts, by the sum of the levels' numbers modulo the count, as in a Latin square."""
    points = grid(settings)
    if count == 1:
        return [points]
    summed = [at for at, levels in enumerate(settings) if len(levels) % count == 0]
    if len(summed) < 2:
        raise _unsplittable(len(points), count)
    if len(summed) == 2:
        lost = ":".join(names[at] for at in summed)
        warn(AliasWarning(f"The blocks are confounded with some contrasts of the interaction {lost}. {_ADVICE}"))
    labels = sum(np.searchsorted(settings[at], points[:, at]) for at in summed) % count
    return [points[labels == label] for label in range(count)]


def _unsplittable(runs: int, count: int) -> LinkfitError:
    return LinkfitError(
        f"No way was found to split these {runs:,} runs into {count} blocks of {runs // count} that are clear of the "
        "main effects. Use fewer blocks, as many replicates as blocks, or an optimal design with blocks=."
    )
