"""What a two-level design confounds, worked out from its runs alone."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from linkfit.arrays import Floats, Mask
from linkfit.doe.aberration import shortest_word, word_lengths
from linkfit.doe.arguments import BLOCK, whole
from linkfit.doe.reading import SheetLike, read_sheet
from linkfit.errors import LinkfitError, listing
from linkfit.formula.encoder import INTERCEPT

_MOST_EFFECTS = 2_000


@dataclass(frozen=True, repr=False, eq=False)
class Aliases:
    """The alias structure of a two-level design.

    Attributes
    ----------
    resolution
        The length of the shortest word in the defining relation: infinite for a full factorial, and None for a
        design that is not a regular fraction.
    generators
        Generators of a regular fraction, in the form that `fractional` takes.
    word_lengths
        How many words of each length its defining relation has.
    chains
        The groups of effects that cannot be told apart. A minus marks one whose sign is opposite to the first's.
    correlation
        The mean product of each two effects' columns. Values between 0 and ±1 are partial aliasing.
    blocks
        The effects that are confounded with blocks. A regular fraction lists the shortest of each such chain,
        whatever its order.
    """

    resolution: float | None
    generators: tuple[str, ...]
    word_lengths: dict[int, int]
    chains: tuple[tuple[str, ...], ...]
    correlation: pd.DataFrame
    blocks: tuple[str, ...] = ()

    def __repr__(self) -> str:
        if self.resolution is None:
            sizes = np.abs(self.correlation.to_numpy())
            partial = sizes.max(where=sizes < 1, initial=0)
            lines = [f"Not a regular fraction. Partly aliased effects have correlations of up to {partial:.3g}."]
        elif self.generators:
            words = (f"{count:,} of length {length}" for length, count in self.word_lengths.items())
            lines = [f"Resolution {self.resolution:.0f}", f"Generators: {', '.join(self.generators)}"]
            lines.append(f"Words: {listing(words, most=5)}")
        else:
            lines = ["A full factorial"]
        if self.blocks:
            lines.append(f"Confounded with blocks: {listing(self.blocks, most=15)}")
        chains = [f"  {' = '.join(chain)}" for chain in self.chains]
        return "\n".join([*lines, "Aliased:" if chains else "No effects up to this order are fully aliased.", *chains])


def aliases(sheet: SheetLike, *, order: int = 2) -> Aliases:
    """Find which effects a two-level design cannot tell apart. Only its runs at corners count.

    Parameters
    ----------
    sheet
        A run sheet or its file.
    order
        The highest order of interaction to list.
    """
    design = read_sheet(sheet)
    design.check_two_categories("An alias structure")
    if not design.corners.any():
        raise LinkfitError("This design has no runs at corners, so it has no alias chains. Use lk.doe.evaluate.")
    names = list(design.codings)
    points = design.planned[design.corners].round()
    runs, repeats = np.unique(points, axis=0, return_counts=True)
    # Runs off the corners and the axes separate effects that the corners alone would not.
    if len(runs) < 2 ** len(names) and (np.count_nonzero(design.numeric[~design.corners], axis=1) > 1).any():
        raise LinkfitError(
            "This design has over two levels, so its corners do not tell its aliases. Use lk.doe.evaluate."
        )
    orders = range(min(whole("order", order, 1), len(names)) + 1)
    if (count := sum(math.comb(len(names), size) for size in orders)) > _MOST_EFFECTS:
        raise LinkfitError(f"That makes {count:,} effects, and the limit is {_MOST_EFFECTS:,}. Lower order=.")
    effects = [effect for size in orders for effect in combinations(range(len(names)), size)]
    labels = [":".join(names[at] for at in effect) or INTERCEPT for effect in effects]
    columns = np.array([points[:, effect].prod(axis=1) for effect in effects])
    correlation = pd.DataFrame(columns @ columns.T / len(points), index=labels, columns=labels)
    blocks = design.blocks[design.corners]
    _, firsts, block = np.unique(blocks, return_index=True, return_inverse=True)
    chains = tuple(_chains(correlation, (columns == columns[:, firsts[block]]).all(axis=1).tolist()))
    generators = tuple(_generators(runs, names))
    if len(runs) != 2 ** (len(names) - len(generators)) or repeats.min() < repeats.max():
        return Aliases(None, (), {}, chains, correlation, tuple(chain[0] for chain in chains if chain[-1] == BLOCK))
    lengths = word_lengths((runs != runs[0]).sum(axis=1)[None], len(names))[0]
    pattern = {length: words for length, words in enumerate(lengths.tolist(), 1) if words}
    lost = _in_blocks(points != points[0], points != points[firsts[block]])
    confounded = tuple(":".join(names[at] for at in effect) for effect in lost)
    return Aliases(shortest_word(lengths), generators, pattern, chains, correlation, confounded)


def _in_blocks(overall: Mask, within: Mask) -> list[tuple[int, ...]]:
    """The shortest effect of each chain that changes between blocks only.

    The arguments say where each factor differs from the first run, and from the first run of its block.
    """
    shortest: dict[tuple[int, int], tuple[int, ...]] = {(0, 0): ()}
    for at, (one, other) in enumerate(zip(map(_bits, overall.T), map(_bits, within.T), strict=True)):
        for (anywhere, inside), effect in list(shortest.items()):
            product = (anywhere ^ one, inside ^ other)
            shortest[product] = min(shortest.get(product, (*effect, at)), (*effect, at), key=len)
    found = [effect for (anywhere, inside), effect in shortest.items() if anywhere and not inside]
    return sorted(found, key=lambda effect: (len(effect), effect))


def _bits(switched: Mask) -> int:
    return int.from_bytes(np.packbits(switched).tobytes())


def _chains(correlation: pd.DataFrame, fixed_in_blocks: Sequence[bool]) -> Iterator[tuple[str, ...]]:
    for at, row in enumerate(correlation.to_numpy()):
        same = np.flatnonzero(np.abs(row) == 1).tolist()
        chain = [f"{'-' if row[other] < 0 else ''}{correlation.index[other]}" for other in same]
        chain += [BLOCK] if at and fixed_in_blocks[at] else []
        if same[0] == at and len(chain) > 1:
            yield tuple(chain)


def _generators(runs: Floats, names: Sequence[str]) -> Iterator[str]:
    """Write each factor that is a product of earlier ones as that product, by elimination modulo 2."""
    reduced: list[tuple[int, set[int]]] = []
    for at, switched in enumerate((runs != runs[0]).T):
        column = _bits(switched)
        word = {at}
        for pivot, factors in reduced:
            if column ^ pivot < column:
                column = column ^ pivot
                word = word ^ factors
        if column:
            reduced.append((column, word))
        else:
            sign = "-" if runs[0, list(word)].prod() < 0 else ""
            yield f"{names[at]} = {sign}{'*'.join(names[other] for other in sorted(word - {at})) or 1}"
