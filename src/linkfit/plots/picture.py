"""A figure as a picture for a report."""

import base64
import io

from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.image import imsave

from linkfit.errors import LinkfitWarning, warn
from linkfit.plots.glyphs import replace_missing
from linkfit.render.page import Picture

# Sharp on paper, at about 50 kB a plot. A wide figure is shrunk to the page, so it needs fewer dots.
_DOTS_PER_INCH = 160
_MOST_DOTS = 1400


def picture_of(figure: Figure) -> Picture:
    """Draw a figure, which is changed for that. Its titles and captions describe it."""
    captions = [text.get_text() for ax in figure.axes for text in ax.texts if text.get_gid() == "caption"]
    words = "; ".join(filter(None, [*(ax.get_title("left") for ax in figure.axes), *captions]))
    description = " ".join(words.split()).replace(r"\$", "$")
    inches = figure.get_figwidth()
    figure.set_dpi(min(_DOTS_PER_INCH, _MOST_DOTS / inches))
    if replace_missing(figure):
        warn(LinkfitWarning("The plots' font lacks some letters of these names."))
    address = f"data:image/png;base64,{base64.b64encode(_png(figure)).decode()}"
    return Picture(address, inches, description or "Plot")


def _png(figure: Figure) -> bytes:
    # Not by savefig, which draws a figure twice if it has a layout.
    canvas = FigureCanvasAgg(figure)
    canvas.draw()  # type: ignore[no-untyped-call]
    pixels = canvas.buffer_rgba()  # type: ignore[no-untyped-call]
    buffer = io.BytesIO()
    imsave(buffer, pixels, format="png", origin="upper", dpi=figure.dpi, metadata={"Software": ""})
    return buffer.getvalue()
