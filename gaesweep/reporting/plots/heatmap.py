"""The γ × λ heatmap, with each cell's score, verdict and probability."""

import math
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.ticker import FuncFormatter, MaxNLocator

from gaesweep.analysis.cells import CellSummary
from gaesweep.analysis.settings import describe_settings, format_value
from gaesweep.reporting.formatting import (
    describe_margin,
    format_seed_counts,
    get_metric_label,
    has_verdicts,
    join_sentences,
    make_score_formatter,
)
from gaesweep.reporting.plots.facets import FacetGroup, describe_omissions
from gaesweep.reporting.plots.labels import format_label, measure_text_width
from gaesweep.reporting.plots.lambda_axis import AXIS_LABELS
from gaesweep.reporting.plots.layout import LINE_HEIGHT, FigureOptions, PanelGrid, format_y_label
from gaesweep.reporting.plots.style import INK, SMALL_FONT_SIZE
from gaesweep.stats.labels import Verdict
from gaesweep.terminal import format_probability

_FONT_SIZES = (SMALL_FONT_SIZE, 6, 5)
# All lengths are in inches.
_ROW_HEIGHT, _MAX_COLUMN_WIDTH = 0.36, 1.2
_MIN_HEIGHT, _MAX_HEIGHT = 1.25, 6.5
_COLORBAR_WIDTH, _COLORBAR_GAP = 0.09, 0.08


class MatrixAxis(NamedTuple):
    """The `label` of one side of a heatmap, and the `ticks` that name its rows or columns."""

    label: str
    ticks: list[str]

    @property
    def tick_width(self) -> float:
        return _measure_widest(self.ticks)


def draw_heatmap(facets: FacetGroup, options: FigureOptions) -> Figure:
    """Draw the mean score of the cells of `facets`, at the width that `options` gives."""
    comparison, judged = facets.comparison, has_verdicts(facets.comparison)
    format_score = make_score_formatter(comparison, typographic=True)
    x_axis = MatrixAxis(AXIS_LABELS[comparison.swept], list(map(format_value, facets.values)))
    y_axis = make_value_axis(
        [line[0] for line in facets.lines], facets.keys or comparison.line_keys[:1], options.width
    )
    x_indices = {value: index for index, value in enumerate(facets.values)}
    positions = {
        cell: (x_indices[cell.settings[comparison.swept]], y)
        for y, line in enumerate(facets.lines)
        for cell in line
    }
    labels = {
        cell: "\n".join(filter(None, [format_score(cell.mean), _describe_verdict(cell, judged)]))
        for cell in facets.cells
    }
    means = [cell.mean for cell in comparison.cells]  # one scale for all of a group's heatmaps
    low, high = np.nanmin(means), np.nanmax(means)
    norm = Normalize(low, high) if low < high else Normalize(low - 1, high + 1)
    colorbar_label = format_y_label(get_metric_label(comparison.options))
    colorbar_ticks = [format_score(value) for value in norm.inverse(np.array([0.0, 1.0]))]
    right_margin = _COLORBAR_GAP + _COLORBAR_WIDTH + 0.1 + _measure_widest(colorbar_ticks)
    right_margin += LINE_HEIGHT * len(colorbar_label.splitlines())

    def compute_column_width(x: MatrixAxis, y: MatrixAxis) -> float:
        return (options.width - right_margin - y.tick_width - 0.45) / len(x.ticks)

    label_width = _measure_widest(list(labels.values()))
    transposed_width = min(label_width + 0.05, compute_column_width(y_axis, x_axis))
    if compute_column_width(x_axis, y_axis) < transposed_width and len(facets.keys) <= 1:
        x_axis, y_axis = y_axis, x_axis
        positions = {cell: (y, x) for cell, (x, y) in positions.items()}
    available_width = compute_column_width(x_axis, y_axis)
    column_width = min(available_width, _MAX_COLUMN_WIDTH)
    tick_height = LINE_HEIGHT * max(tick.count("\n") + 1.5 for tick in y_axis.ticks)
    row_height = min(max(_ROW_HEIGHT, tick_height), _MAX_HEIGHT / len(y_axis.ticks))
    font_sizes = [
        size
        for size in _FONT_SIZES
        if label_width * size / SMALL_FONT_SIZE + 0.03 <= column_width and size / 28 <= row_height
    ]

    grid = PanelGrid(1, options)
    [axes] = grid.axes
    matrix = np.full((len(y_axis.ticks), len(x_axis.ticks)), np.nan)
    for cell, (x, y) in positions.items():
        matrix[y, x] = cell.mean
    colormap = "cividis_r" if comparison.options.minimize else "cividis"  # better is lighter
    mesh = axes.pcolormesh(matrix, cmap=colormap, norm=norm, edgecolor="w", linewidth=0.5)
    set_matrix_ticks(axes, x_axis, y_axis, column_width, row_height)
    for cell, (x, y) in positions.items():
        if label := labels[cell] if font_sizes else "★" * (judged and cell.is_recommended):
            fraction = norm(cell.mean)
            is_dark = (1 - fraction if comparison.options.minimize else fraction) < 0.55
            size, color = max(font_sizes, default=_FONT_SIZES[-1]), "w" if is_dark else INK
            axes.text(x + 0.5, y + 0.5, label, size=size, color=color, ha="center", va="center")
        if judged and cell.verdict == Verdict.GOOD:
            axes.add_artist(Rectangle((x, y), 1, 1, fill=False, ec=INK, lw=1.1, clip_on=False))

    figure = grid.finish_figure(
        facets.title,
        _describe_heatmap(facets, labelled=bool(font_sizes)),
        panel_height=max(row_height * len(y_axis.ticks), _MIN_HEIGHT),
        right_margin=right_margin + (available_width - column_width) * len(x_axis.ticks),
    )
    box, width = axes.get_position(), options.width
    colorbar = figure.colorbar(
        mesh,
        figure.add_axes(
            (box.x1 + _COLORBAR_GAP / width, box.y0, _COLORBAR_WIDTH / width, box.height)
        ),
        ticks=MaxNLocator(4, steps=[1, 2, 5, 10]),
        format=FuncFormatter(lambda value, _: format_score(value)),
        label=colorbar_label,
    )
    colorbar.outline.set_visible(False)
    return figure


def _describe_heatmap(facets: FacetGroup, *, labelled: bool) -> str:
    has_lost_runs = any(cell.diverged_count or cell.failed_count for cell in facets.cells)
    return join_sentences(
        f"Mean of {format_seed_counts(cell.n for cell in facets.cells if cell.n)}.",
        f"★ recommended, boxed good{', ✗ worse' * labelled}." * has_verdicts(facets.comparison),
        describe_margin([facets.comparison], "Percentages: the probability" * labelled),
        "† has a diverged or failed run." * (has_lost_runs and labelled),
        describe_omissions(facets.panels, partial=facets.partial, scored=True),
    )


def _describe_verdict(cell: CellSummary, judged: bool) -> str:
    parts = [
        "★" * (judged and cell.is_recommended),
        format_probability(cell.p_within_margin)
        * (judged and not math.isnan(cell.p_within_margin)),
        "✗" * (judged and cell.verdict == Verdict.WORSE),
        "†" * bool(cell.diverged_count or cell.failed_count),
    ]
    return " ".join(filter(None, parts))


def make_value_axis(cells: list[CellSummary], keys: list[str], width: float) -> MatrixAxis:
    """Return a y axis with a row for each of `cells`, named by `keys`, for a figure of `width`."""
    if len(keys) == 1:
        label = AXIS_LABELS.get(keys[0], keys[0])
        ticks = [format_value(cell.settings.get(keys[0])) for cell in cells]
    else:
        label, ticks = "", [describe_settings(cell.settings, keys) for cell in cells]
    return MatrixAxis(
        format_label(label, max(_MIN_HEIGHT, _ROW_HEIGHT * len(ticks))),
        [format_label(tick, width / 3.5, SMALL_FONT_SIZE, 3) for tick in ticks],
    )


def set_matrix_ticks(
    axes: Axes, x_axis: MatrixAxis, y_axis: MatrixAxis, column_width: float, row_height: float
) -> None:
    """Label as many of the columns and rows of `axes` as fit their size in inches.

    Args:
        axes: The panel.
        x_axis: The label and ticks of the columns.
        y_axis: Those of the rows.
        column_width: In inches.
        row_height: In inches.
    """
    for axis, (label, ticks), stride in (
        (axes.xaxis, x_axis, math.ceil((x_axis.tick_width + 0.03) / column_width)),
        (axes.yaxis, y_axis, math.ceil(LINE_HEIGHT / row_height)),
    ):
        axis.set_ticks(np.arange(len(ticks))[::stride] + 0.5, ticks[::stride])
        axis.set_label_text(label)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)


def _measure_widest(texts: list[str]) -> float:
    return max(measure_text_width(text, SMALL_FONT_SIZE) for text in texts)
