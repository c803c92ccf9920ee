"""Designs for experiments: run sheets to fill in, and ways to judge them before anything is run."""

from linkfit.doe.aliasing import Aliases, aliases
from linkfit.doe.behnken import box_behnken
from linkfit.doe.composite import augment, ccd
from linkfit.doe.definitive import definitive_screening
from linkfit.doe.evaluation import Evaluation, evaluate
from linkfit.doe.factorials import factorial, fold_over, fractional
from linkfit.doe.hadamard import plackett_burman
from linkfit.doe.optimum import optimal
from linkfit.doe.sheet import save
from linkfit.doe.simplex import mixture
from linkfit.doe.sizing import runs_for_power

__all__ = [
    "Aliases",
    "Evaluation",
    "aliases",
    "augment",
    "box_behnken",
    "ccd",
    "definitive_screening",
    "evaluate",
    "factorial",
    "fold_over",
    "fractional",
    "mixture",
    "optimal",
    "plackett_burman",
    "runs_for_power",
    "save",
]
