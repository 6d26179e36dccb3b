"""Learning curves: the return, or an info key, against environment steps."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from gaesweep.analysis.settings import describe_settings
from gaesweep.reporting.formatting import format_seed_counts, join_sentences
from gaesweep.reporting.plots.facets import Panel, describe_omissions
from gaesweep.reporting.plots.layout import (
    FigureOptions,
    PanelGrid,
    format_y_label,
    make_legend_entry,
    set_y_limits,
)
from gaesweep.reporting.plots.style import choose_ordered_colors, get_series_style

RETURN_LABEL = "Episode return"
_MAX_LEGEND_ENTRIES = 16
_MARKER_INTERVAL = 10  # in points of a curve


def draw_curves(
    panels: Sequence[Panel],
    curves: pd.DataFrame,
    title: str,
    options: FigureOptions,
    *,
    label: str = RETURN_LABEL,
    shared: bool = True,
    partial: bool = False,
) -> Figure:
    """Draw a curve for each cell, with a colour and a marker for each λ.

    Args:
        panels: The lines to draw. Each has a cell with a curve.
        curves: The result of `compute_mean_curves`, without the cells that have no points.
        title: The figure's title.
        options: Its width, and whether it is bare.
        label: The y label.
        shared: Whether the panels have the same x and y range. Different environments do not.
        partial: Whether runs may be missing.
    """
    styles = _choose_styles(panels)
    grid = PanelGrid(len(panels), options, share_y=shared, share_x=shared)
    drawn: list[list[pd.DataFrame]] = []
    for axes, panel in zip(grid.axes, panels, strict=True):
        swept = panel.comparison.swept
        drawn.append([])
        for cell in panel.cells:
            if cell.cell_id in curves.index:
                drawn[-1].append(curves.loc[cell.cell_id])
                style = styles[swept, cell.settings[swept]]
                draw_curve(axes, drawn[-1][-1], min(0.14, 0.7 / len(panel.cells)), **style)
    all_curves = [curve for panel_curves in drawn for curve in panel_curves]
    if shared:
        set_curve_axes(grid.axes, all_curves, label)
    else:
        for index, axes in enumerate(grid.axes):
            set_curve_axes([axes], drawn[index], label * (index % grid.column_count == 0))

    entries = list(styles.items())
    indices = np.unique(np.linspace(0, len(entries) - 1, _MAX_LEGEND_ENTRIES).round().astype(int))
    legend = [
        make_legend_entry(describe_settings({key: value}, [key]), **style | {"markevery": None})
        for (key, value), style in (entries[index] for index in indices)
    ]
    seed_counts = [int(curve["n"].max()) for curve in all_curves]
    note = join_sentences(
        f"Lines: mean of {format_seed_counts(seed_counts)}.",
        "Bands: 95% t interval." * (max(seed_counts) > 1),
        f"The legend names {len(legend)} of {len(entries)} lines." * (len(legend) < len(entries)),
        describe_omissions(panels, partial=partial, scored=False),
    )
    return grid.finish_figure(title, note, [panel.title for panel in panels], legend)


def draw_curve(axes: Axes, curve: pd.DataFrame, band_alpha: float = 0.14, **style: Any) -> None:
    """Draw one cell's mean curve and its interval.

    Args:
        axes: The panel.
        curve: One cell's rows of `compute_mean_curves`, indexed by step.
        band_alpha: The opacity of the interval.
        style: `Line2D` properties, which include `color`.
    """
    steps = curve.index.to_numpy()
    low, high, mean = (curve[name].to_numpy() for name in ("ci_low", "ci_high", "mean"))
    axes.fill_between(steps, low, high, color=style["color"], alpha=band_alpha, linewidth=0)
    axes.plot(steps, mean, **style)


def set_curve_axes(
    panels: Sequence[Axes], curves: Sequence[pd.DataFrame], label: str = RETURN_LABEL
) -> None:
    """Fit the ranges of `panels` to `curves`, and give them the y `label`."""
    # The band of two or three seeds can be far wider than the data, so the seeds bound the range.
    points = pd.concat(curves)
    low = np.fmax(points["lowest"], points["ci_low"]).min()
    high = np.fmin(points["highest"], points["ci_high"]).max()
    set_y_limits(panels, [low, high])
    for axes in panels:
        axes.set_xlim(0, points.index.max())
        axes.set(xlabel="Environment steps", ylabel=format_y_label(label))
        axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 2.5, 5, 10]))
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.grid(axis="y")


def _choose_styles(panels: Sequence[Panel]) -> dict[tuple[str, float], dict[str, Any]]:
    """Return a style by swept key and value. All of a group's figures use the same ones."""
    comparisons = {panel.comparison for panel in panels}
    keys = sorted({(c.swept, cell.settings[c.swept]) for c in comparisons for cell in c.cells})
    shown = {
        (p.comparison.swept, cell.settings[p.comparison.swept]) for p in panels for cell in p.cells
    }
    colors = choose_ordered_colors(range(len(keys)))
    return {
        key: get_series_style(index)
        | {
            "color": colors[index],
            "linewidth": 1,
            "markersize": 3.6,
            "markeredgecolor": "w",
            "markeredgewidth": 0.3,
            # Staggered, so that the markers of curves that coincide do not hide each other.
            "markevery": ((3 * index + 2) % _MARKER_INTERVAL, _MARKER_INTERVAL),
        }
        for index, key in enumerate(keys)
        if key in shown
    }
