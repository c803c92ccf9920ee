"""Pictures of a fit. Importing this package imports matplotlib, so do it only when a plot is asked for."""

from linkfit.plots.kinds import plot

__all__ = ["plot"]
