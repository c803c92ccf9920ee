"""Refuse dense results that a model with very many levels would make too large."""

from linkfit import settings
from linkfit.errors import LinkfitError
from linkfit.matrices.design import Dataset

MOST_SQUARED = 10_000
_ALWAYS_ALLOWED = 10**9


def require_square(order: int, what: str, instead: str) -> None:
    """Refuse a result that needs a full matrix of too high an order."""
    if order > MOST_SQUARED:
        raise LinkfitError(
            f"{what} needs a matrix of {order:,} by {order:,}, and the limit is {MOST_SQUARED:,}. {instead}."
        )


def require_by_row(data: Dataset, what: str, instead: str) -> None:
    """Refuse a result with a value for each row and column, if the part that is held at once exceeds the memory."""
    design = data.design
    rows = design.size if data.sample.in_memory else design.size // max(len(data.rows.blocks), 1)
    # The blocks' results are held while they are joined.
    needed = 2 * 8 * rows * design.encoder.width
    if needed > max(settings.memory(), _ALWAYS_ALLOWED):
        raise LinkfitError(
            f"{what} needs {needed / 1e9:,.1f} GB for {rows:,} rows of {design.encoder.width:,} columns, which is "
            f"over the memory budget. {instead}."
        )
