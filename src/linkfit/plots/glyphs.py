"""Replace the letters that a figure's fonts lack.

Matplotlib warns of each one as it draws, and only the warning filters of the whole process could silence that.
"""

from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.text import Text

_BOX = "\N{WHITE SQUARE}"


def replace_missing(figure: Figure) -> bool:
    """Put a box in place of each such letter, and say whether there were any."""
    replaced = False
    # Tick labels are written anew for each drawing, so it is the ticks that must change.
    for axis in (axis for ax in figure.axes for axis in (ax.xaxis, ax.yaxis)):
        labels = axis.get_ticklabels()
        if (texts := [_drawable(label) for label in labels]) != [label.get_text() for label in labels]:
            axis.set_ticks(axis.get_ticklocs(), texts)
            replaced = True
    for text in figure.findobj(Text):
        if (drawable := _drawable(text)) != text.get_text():
            text.set_text(drawable)
            replaced = True
    return replaced


def _drawable(text: Text) -> str:
    if (letters := text.get_text()).isascii():
        return letters
    fonts = []
    for family in text.get_fontfamily():
        properties = text.get_fontproperties().copy()
        properties.set_family(family)
        fonts.append(font_manager.get_font(font_manager.findfont(properties)))
    return "".join(
        letter if letter.isascii() or any(font.get_char_index(ord(letter)) for font in fonts) else _BOX
        for letter in letters
    )
