"""The style of every figure, and rendering one so that the same data gives the same bytes.

Build figures inside `use_style()`. Nothing here uses pyplot or changes Matplotlib's settings.
"""

import io
from collections.abc import Iterable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import LinearSegmentedColormap, to_hex
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from gaesweep.config.defaults import DEFAULT_WIDTH
from gaesweep.errors import InputError
from gaesweep.files import write_atomically

FORMATS = ("png", "pdf", "svg")
FONT_SIZE = 8
SMALL_FONT_SIZE = 7
INK, GREY = "#1a1a1a", "#767676"
# Okabe and Ito's colour-blind-safe set, for unordered categories.
CATEGORY_COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
RECOMMENDED_STYLE: dict[str, Any] = {
    "linestyle": "",
    "marker": "*",
    "markersize": 10,
    "color": INK,
    "markerfacecolor": CATEGORY_COLORS[4],
    "markeredgewidth": 0.6,
    "zorder": 4,
}
THRESHOLD_STYLE: dict[str, Any] = {"linestyle": "--", "linewidth": 0.7, "color": GREY}
_MARKERS = "osD^vP<X>"
# In order of hue. Neighbours on a sequential map such as viridis look alike at eight values.
_ORDERED_COLORMAP = LinearSegmentedColormap.from_list(
    "ordered",
    ["#332288", "#0072b2", "#56b4e9", "#009e73", "#999933", "#e69f00", "#d55e00", "#882255"],
)

_SETTINGS: dict[Any, Any] = {
    "font.size": FONT_SIZE,
    "axes.titlesize": FONT_SIZE,
    "axes.titley": 1.0,
    "axes.titlepad": 4,
    "axes.labelsize": FONT_SIZE,
    "figure.titlesize": FONT_SIZE + 1,
    "figure.labelsize": FONT_SIZE,
    "xtick.labelsize": SMALL_FONT_SIZE,
    "ytick.labelsize": SMALL_FONT_SIZE,
    "legend.fontsize": SMALL_FONT_SIZE,
    "legend.title_fontsize": SMALL_FONT_SIZE,
    "legend.frameon": False,
    "legend.columnspacing": 1.2,
    "legend.handlelength": 1.6,
    "legend.handletextpad": 0.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-7, 13),
    "axes.prop_cycle": cycler(color=CATEGORY_COLORS),
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "xtick.major.size": 2.5,
    "ytick.major.size": 2.5,
    "grid.color": "#e6e6e6",
    "grid.linewidth": 0.5,
    "lines.linewidth": 1.2,
    "lines.markersize": 4,
    "savefig.dpi": 200,
    "text.hinting": "no_hinting",  # invisible at 200 dpi, and slow
    "pdf.fonttype": 42,  # publishers refuse the default, Type 3
    "svg.hashsalt": "gaesweep",  # element ids are random otherwise
}
_SAVE_OPTIONS: dict[str, dict[str, Any]] = {
    "png": {"pil_kwargs": {"compress_level": 3}},  # 6, the default, is a tenth of a figure's time
    "pdf": {"metadata": {"CreationDate": None}},
    "svg": {"metadata": {"Date": None}},
}
_NOTEBOOK_DPI = 110


class DisplayableFigure(Figure):
    """A figure that Jupyter displays without pyplot's inline backend."""

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        return render_figure(self), {"width": round(self.get_figwidth() * _NOTEBOOK_DPI)}


def use_style() -> AbstractContextManager[None]:
    """Return the context in which to build a figure. It overrides the user's matplotlibrc."""
    return matplotlib.style.context(["default", _SETTINGS])


def create_figure(width: float = DEFAULT_WIDTH, height: float = 3.0) -> Figure:
    """Return an empty figure of `width` × `height` inches, with constrained layout."""
    figure = DisplayableFigure((width, height), _SETTINGS["savefig.dpi"], layout="constrained")
    FigureCanvasAgg(figure)
    return figure


def choose_ordered_colors(values: Iterable[float]) -> dict[float, str]:
    """Return a colour for each of `values` by its rank, so that 0.98 and 0.99 differ clearly."""
    ordered = sorted(set(values))
    inset = 0 if len(ordered) > 3 else 1 / 7  # both ends of the map are dark
    colors = _ORDERED_COLORMAP(np.linspace(inset, 1 - inset, len(ordered)))
    return dict(zip(ordered, map(to_hex, colors), strict=True))


def get_series_style(index: int) -> dict[str, Any]:
    """Return the colour and marker of the series at `index`, as arguments of `Axes.plot`."""
    color = CATEGORY_COLORS[index % len(CATEGORY_COLORS)]
    return {"color": color, "marker": _MARKERS[index % len(_MARKERS)], "markersize": 3}


def check_format(file_format: str) -> None:
    """Raise InputError unless `file_format` is one of `FORMATS`."""
    if file_format not in FORMATS:
        raise InputError(f"format must be one of {', '.join(FORMATS)}, got {file_format!r}.")


def render_figure(figure: Figure, file_format: str = "png") -> bytes:
    """Return the bytes of `figure` as a file of `file_format`, without a date."""
    check_format(file_format)
    buffer = io.BytesIO()
    with use_style():
        # Running the layout here spares savefig a trial draw, and gives all formats one layout.
        if engine := figure.get_layout_engine():
            engine.execute(figure)
            figure.set_layout_engine(None)
        figure.savefig(buffer, format=file_format, **_SAVE_OPTIONS[file_format])
    return buffer.getvalue()


def save_figure(figure: Figure, path: Path) -> Path:
    """Write `figure` in the format that the suffix of `path` names, and return `path`."""
    write_atomically(path, render_figure(figure, path.suffix.removeprefix(".")))
    return path
