"""Measuring, escaping and wrapping the text in a figure."""

import textwrap
from functools import cache

from matplotlib import font_manager
from matplotlib.ft2font import LoadFlags

from gaesweep.reporting.plots.style import FONT_SIZE

_MIN_COLUMNS = 6


def format_label(
    text: str, width: float | None = None, font_size: float = FONT_SIZE, max_lines: int = 5
) -> str:
    """Return a user's `text` as a label that Matplotlib draws literally.

    Args:
        text: Any text. Characters that the font lacks are replaced by their escapes.
        width: The width to wrap to, in inches. None leaves one line.
        font_size: In points.
        max_lines: The number of lines after which wrapped text is truncated.
    """
    label = "".join(
        character
        if character.isprintable() and _measure_glyph(character)
        else ascii(character)[1:-1]
        for character in text
    )
    if width is not None:
        label = _wrap_text(label, width, font_size, max_lines)
    return label.replace("$", r"\$")


def measure_text_width(text: str, font_size: float = FONT_SIZE) -> float:
    """Return the width in inches of the longest line of `text`, at `font_size` points."""
    return max(sum(map(_measure_glyph, line)) for line in text.split("\n")) * font_size / 72


def _wrap_text(text: str, width: float, font_size: float, max_lines: int) -> str:
    wrapped, columns = text, len(text)
    while (current := measure_text_width(wrapped, font_size)) > width and columns > _MIN_COLUMNS:
        columns = max(_MIN_COLUMNS, min(columns - 1, int(1.1 * columns * width / current)))
        wrapped = textwrap.fill(
            text, columns, max_lines=max_lines, placeholder=" …", break_on_hyphens=False
        )
    return wrapped


@cache
def _measure_glyph(character: str) -> float:
    """Return the advance of `character` in ems, or 0 if the font lacks it."""
    font = font_manager.get_font(font_manager.findfont("DejaVu Sans"))
    if not font.get_char_index(ord(character)):
        return 0.0
    return font.load_char(ord(character), LoadFlags.NO_SCALE).horiAdvance / font.units_per_EM
