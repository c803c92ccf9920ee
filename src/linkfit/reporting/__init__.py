"""Turn a fit into the plain records that `report` renders."""

from typing import TYPE_CHECKING

from linkfit.deferred import on_first_use

__all__ = [
    "effect_table",
    "equation",
    "experiment",
    "explain",
    "intervals",
    "labels",
    "layout",
    "naming",
    "rates",
    "subject",
    "table",
]

# A fit and its summary need none of these, so the models reach them through the package.
if TYPE_CHECKING:
    from linkfit.reporting import (
        effect_table,
        equation,
        experiment,
        explain,
        intervals,
        labels,
        layout,
        naming,
        rates,
        subject,
        table,
    )
else:
    __getattr__, __dir__ = on_first_use(__name__)
