"""A grid of panels with a title, a legend and a note.

The text is measured first, and the figure grows to hold it. Matplotlib's constrained layout keeps
the figure's size fixed instead, and adds a quarter to the time of drawing one.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.legend_handler import HandlerTuple
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from gaesweep.config.defaults import DEFAULT_WIDTH
from gaesweep.config.numbers import validate_number
from gaesweep.reporting.plots.labels import format_label, measure_text_width
from gaesweep.reporting.plots.lambda_axis import rotate_crowded_labels
from gaesweep.reporting.plots.style import FONT_SIZE, SMALL_FONT_SIZE, create_figure

# All lengths are in inches.
MIN_WIDTH, MAX_WIDTH = 3, 20
LINE_HEIGHT = 1.25 * FONT_SIZE / 72
_SMALL_LINE_HEIGHT = 1.25 * SMALL_FONT_SIZE / 72
_PADDING = 0.06
_TICK_LENGTH = 0.1
_COLUMN_GAP = 0.2
_MIN_PANEL_WIDTH = 1.75
_LEGEND_HANDLE_WIDTH = 3.4 * SMALL_FONT_SIZE / 72  # with the space on either side
_NOTE_COLOR = "#555555"


@dataclass(frozen=True)
class FigureOptions:
    """A figure's `width` in inches, and whether it is `bare`: without its title and note."""

    width: float = DEFAULT_WIDTH
    bare: bool = False

    def __post_init__(self) -> None:
        validate_number("width", self.width, ge=MIN_WIDTH, le=MAX_WIDTH)


class GradientHandle(tuple[Patch, ...]):
    """A legend handle that shows `colors` side by side under one `label`."""

    label: str

    def __new__(cls, label: str, colors: Iterable[Any]) -> Self:
        handle = super().__new__(cls, (Patch(facecolor=color, linewidth=0) for color in colors))
        handle.label = label
        return handle

    def get_label(self) -> str:
        return self.label


class PanelGrid:
    """Draw on `axes`, label them with the usual setters, and call `finish_figure`.

    Args:
        panel_count: The number of panels, which fill the grid row by row.
        options: The width of the figure, and whether it is bare.
        share_y: Whether the panels have one y range, which only the first column then labels.
        share_x: Whether they have one x range, which only the lowest panels then label.
    """

    def __init__(
        self,
        panel_count: int,
        options: FigureOptions,
        *,
        share_y: bool = True,
        share_x: bool = True,
    ) -> None:
        self.options, self.share_y, self.share_x = options, share_y, share_x
        max_columns = max(1, int((options.width - 0.5) / _MIN_PANEL_WIDTH))
        self.row_count = math.ceil(panel_count / max_columns)
        self.column_count = math.ceil(panel_count / self.row_count)
        self.figure = create_figure(options.width)
        self.figure.set_layout_engine(None)
        self.axes = [self.figure.add_axes((0, 0, 1, 1)) for _ in range(panel_count)]
        for axes in self.axes:
            axes.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 2.5, 5, 10]))

    def finish_figure(
        self,
        title: str,
        note: str,
        panel_titles: Sequence[str] = (),
        legend: Sequence[Artist | GradientHandle] = (),
        *,
        panel_height: float | None = None,
        right_margin: float = 0.0,
    ) -> Figure:
        """Position the panels and the text, and return the figure.

        Args:
            title: The text above everything, unless the figure is bare.
            note: The text below everything, unless the figure is bare.
            panel_titles: The text above each panel.
            legend: The legend's handles, in reading order.
            panel_height: By default, it follows from the width of a panel.
            right_margin: The width to leave free on the right of the panels.
        """
        width = self.options.width
        text_width = width - 2 * _PADDING
        title = format_label("" if self.options.bare else title, text_width, FONT_SIZE + 1)
        note = format_label("" if self.options.bare else note, text_width, SMALL_FONT_SIZE, 20)
        legend_top = _PADDING + _count_lines(title) * LINE_HEIGHT * 1.125 + _PADDING * bool(title)
        top = legend_top + (self._add_legend(legend) if legend else 0)
        bottom = _count_lines(note) * _SMALL_LINE_HEIGHT + _PADDING * bool(note)
        height = self._set_panel_positions(panel_titles, panel_height, top, bottom, right_margin)

        x = _PADDING / width
        if title:
            self.figure.text(x, 1 - _PADDING / height, title, size=FONT_SIZE + 1, va="top")
        if note:
            y = _PADDING / height
            self.figure.text(x, y, note, size=SMALL_FONT_SIZE, color=_NOTE_COLOR, va="bottom")
        for figure_legend in self.figure.legends:
            figure_legend.set_bbox_to_anchor((x, 1 - legend_top / height))
        return self.figure

    def _set_panel_positions(
        self, titles: Sequence[str], height: float | None, top: float, bottom: float, right: float
    ) -> float:
        """Position panels of `height` inside the three margins, and return the figure's height."""
        figure_width, columns = self.options.width, self.column_count
        ticks_width = max(map(_measure_y_ticks, self.axes)) + _TICK_LENGTH + _PADDING / 2
        label_width = 1.2 * LINE_HEIGHT * max(_count_lines(a.get_ylabel()) for a in self.axes)
        gap = _COLUMN_GAP
        if not self.share_y:
            inner_labels = any(a.get_ylabel() for i, a in enumerate(self.axes) if i % columns)
            gap += ticks_width + label_width * inner_labels
        left = _PADDING + label_width + ticks_width
        width = (figure_width - left - right - 2.5 * _PADDING - gap * (columns - 1)) / columns
        height = height or min(max(0.62 * width, 1.35), 2.5)

        titles = [
            format_label(text, width + min(gap - _PADDING, 4.5 * _PADDING)) for text in titles
        ]
        above = max(map(_count_lines, titles), default=0) * LINE_HEIGHT + _PADDING
        ticks_height = _TICK_LENGTH + max(rotate_crowded_labels(a, width) for a in self.axes)
        below = ticks_height + LINE_HEIGHT + _PADDING
        # A panel above an empty slot keeps its x labels, and they extend into that slot.
        row_pitch = above + height + (_TICK_LENGTH if self.share_x else below)
        content_height = (self.row_count - 1) * row_pitch + above + height + below
        figure_height = round(top + content_height + bottom, 2)
        self.figure.set_size_inches(figure_width, figure_height)

        for index, axes in enumerate(self.axes):
            row, column = divmod(index, columns)
            x = left + column * (width + gap)
            y = figure_height - top - row * row_pitch - above - height
            axes.set_position(
                (x / figure_width, y / figure_height, width / figure_width, height / figure_height)
            )
            axes.xaxis.set_label_coords(0.5, -ticks_height / height)
            axes.yaxis.set_label_coords(-ticks_width / width, 0.5)
            if titles:
                axes.set_title(titles[index])
            if self.share_y and column:
                axes.set_ylabel("")
                axes.tick_params("y", labelleft=False)
            if self.share_x and index + columns < len(self.axes):
                axes.set_xlabel("")
                axes.tick_params("x", labelbottom=False)
        return figure_height

    def _add_legend(self, handles: Sequence[Artist | GradientHandle]) -> float:
        """Add a legend that reads row by row, and return its height."""
        available_width = self.options.width - 2 * _PADDING
        labels = [
            format_label(
                str(h.get_label()), available_width - _LEGEND_HANDLE_WIDTH, SMALL_FONT_SIZE
            )
            for h in handles
        ]
        widths = [measure_text_width(t, SMALL_FONT_SIZE) + _LEGEND_HANDLE_WIDTH for t in labels]
        columns = len(handles)
        while (
            columns > 1 and sum(max(widths[i::columns]) for i in range(columns)) > available_width
        ):
            columns -= 1
        columns = math.ceil(len(handles) / math.ceil(len(handles) / columns))  # even rows
        order = [i for column in range(columns) for i in range(column, len(handles), columns)]
        ordered: list[Any] = [handles[i] for i in order]  # Matplotlib's stubs omit tuples
        legend = self.figure.legend(
            ordered,
            [labels[i] for i in order],
            ncols=columns,
            handler_map={GradientHandle: HandlerTuple(ndivide=None, pad=0)},
            loc="upper left",
            borderpad=0,
            borderaxespad=0,
            labelspacing=0.35,
        )
        return legend.get_window_extent().height / self.figure.dpi + _PADDING


def make_legend_entry(label: str, **style: Any) -> Line2D:
    """Return a legend handle with `label`, drawn with the `Line2D` properties in `style`."""
    return Line2D([], [], label=label, **style)


def set_y_limits(panels: Sequence[Axes], values: ArrayLike) -> None:
    """Give `panels` one y range that holds `values`, ignoring NaN, with some padding."""
    low, high = np.nanmin(np.asarray(values)), np.nanmax(np.asarray(values))
    padding = 0.05 * (high - low or abs(high) or 1)
    for axes in panels:
        axes.set_ylim(low - padding, high + padding)


def format_y_label(text: str) -> str:
    """Return `text`, which may be a user's column name, wrapped to the least panel height."""
    return format_label(text, 1.5, max_lines=3)


def _measure_y_ticks(axes: Axes) -> float:
    low, high = sorted(axes.get_ylim())
    ticks = list(axes.yaxis.get_major_locator()())
    labels = axes.yaxis.get_major_formatter().format_ticks(ticks)
    visible = [label for tick, label in zip(ticks, labels, strict=True) if low <= tick <= high]
    return max((measure_text_width(label, SMALL_FONT_SIZE) for label in visible), default=0)


def _count_lines(text: str) -> int:
    return len(text.splitlines())
