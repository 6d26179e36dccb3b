"""The figure of `--by KEY`: which λ are within the margin at each value of another setting."""

import numpy as np
from matplotlib.artist import Artist
from matplotlib.figure import Figure

from gaesweep.analysis.interactions import Interaction
from gaesweep.analysis.settings import format_value, get_symbol
from gaesweep.reporting.formatting import has_verdicts, join_sentences
from gaesweep.reporting.plots.facets import describe_omissions, make_recommended_panel
from gaesweep.reporting.plots.heatmap import MatrixAxis, make_value_axis, set_matrix_ticks
from gaesweep.reporting.plots.labels import measure_text_width
from gaesweep.reporting.plots.lambda_axis import AXIS_LABELS
from gaesweep.reporting.plots.layout import (
    FigureOptions,
    GradientHandle,
    PanelGrid,
    make_legend_entry,
)
from gaesweep.reporting.plots.scores import PROBABILITY_COLORMAP, make_probability_legend
from gaesweep.reporting.plots.style import INK, RECOMMENDED_STYLE, SMALL_FONT_SIZE
from gaesweep.reporting.text import describe_interaction
from gaesweep.terminal import format_probability

# All lengths are in inches.
_ROW_HEIGHT, _MIN_HEIGHT, _MAX_HEIGHT = 0.4, 1.0, 6.5
_Y_LABEL_WIDTH = 0.6


def draw_interaction(interaction: Interaction, options: FigureOptions) -> Figure:
    """Draw a row for each value of the key of `interaction`, at the width that `options` gives.

    A star marks each row's recommended λ, and the shading is each cell's probability of being
    within the margin of its row's best.
    """
    swept = interaction.swept
    panels = [make_recommended_panel(level, "") for level in interaction.levels]
    values = sorted({cell.settings[swept] for panel in panels for cell in panel.cells})
    probabilities = np.full((len(panels), len(values)), np.nan)
    recommended = []
    for y, panel in enumerate(panels):
        for cell in panel.cells if has_verdicts(panel.comparison) else ():
            x = values.index(cell.settings[swept])
            probabilities[y, x] = cell.p_within_margin
            if cell.is_recommended:
                recommended.append((x + 0.5, y + 0.68))

    grid = PanelGrid(1, options)
    [axes] = grid.axes
    colormap = PROBABILITY_COLORMAP.with_extremes(bad="#eeeeee")
    axes.pcolormesh(probabilities, cmap=colormap, vmin=0, vmax=1, edgecolor="#dddddd", lw=0.4)
    x_axis = MatrixAxis(AXIS_LABELS[swept], list(map(format_value, values)))
    y_axis = make_value_axis([panel.cells[0] for panel in panels], [interaction.key], options.width)
    column_width = (options.width - y_axis.tick_width - _Y_LABEL_WIDTH) / len(values)
    height = min(max(_ROW_HEIGHT * len(panels), _MIN_HEIGHT), _MAX_HEIGHT)
    set_matrix_ticks(axes, x_axis, y_axis, column_width, height / len(panels))
    if column_width > measure_text_width(">99%", SMALL_FONT_SIZE) and height < _MAX_HEIGHT:
        for y, x in np.argwhere(~np.isnan(probabilities)):
            text = format_probability(probabilities[y, x])
            axes.text(
                x + 0.5, y + 0.28, text, size=SMALL_FONT_SIZE, color=INK, ha="center", va="center"
            )
    axes.plot(*np.reshape(recommended, (-1, 2)).T, **RECOMMENDED_STYLE)

    key = get_symbol(interaction.key)
    note = join_sentences(
        f"P: the probability that a cell is within the margin of the best with the same {key}.",
        f"Other settings are those recommended at each {key}."
        * any(panel.title for panel in panels),
        "Grey: not compared." * bool(np.isnan(probabilities).any()),
        describe_omissions(panels, partial=False, scored=True),
    )
    legend: list[Artist | GradientHandle] = [
        make_legend_entry("recommended", **RECOMMENDED_STYLE),
        make_probability_legend(),
    ]
    return grid.finish_figure(
        describe_interaction(interaction), note, legend=legend, panel_height=height
    )
