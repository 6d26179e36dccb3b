"""Estimates with intervals against λ: the drawing that all such figures share."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from gaesweep.analysis.cells import CellSummary
from gaesweep.analysis.settings import HasSettings
from gaesweep.reporting.plots.lambda_axis import (
    AXIS_LABELS,
    add_scaled_offsets,
    compute_half_spacing,
    set_lambda_axis,
)
from gaesweep.reporting.plots.style import choose_ordered_colors, get_series_style


class Series(NamedTuple):
    """A line's `points`, each (λ, estimate, low, high), and its `Line2D` properties."""

    points: Sequence[tuple[float, float, float, float]]
    style: Mapping[str, Any]


def make_score_series(cells: Iterable[CellSummary], swept: str, style: Mapping[str, Any]) -> Series:
    """Return the means and intervals of `cells` against the setting `swept`, in `style`."""
    return Series([(c.settings[swept], c.mean, c.ci_low, c.ci_high) for c in cells], style)


def choose_line_styles(
    lines: Sequence[Sequence[HasSettings]], keys: list[str]
) -> list[dict[str, Any]]:
    """Return a style for each of `lines`, which differ in `keys`. Values of γ have an order."""
    styles = [get_series_style(index) for index in range(len(lines))]
    if keys == ["gamma"]:
        for style, color in zip(
            styles, choose_ordered_colors(range(len(lines))).values(), strict=True
        ):
            style["color"] = color
    return styles


def draw_series(
    axes: Axes, series: Sequence[Series], swept: str, values: Iterable[float] | None = None
) -> None:
    """Draw lines with error bars, offset from each other so that the bars do not overlap.

    Args:
        axes: The panel, which gets a λ axis.
        series: The lines.
        swept: The setting on the x axis: gae_lambda or gamma.
        values: The ticks. By default, the x of every point.
    """
    values = values or [point[0] for line in series for point in line.points]
    set_lambda_axis(axes, values, AXIS_LABELS[swept])
    half_spacing = compute_half_spacing(axes)
    for index, (points, style) in enumerate(series):
        x, estimates, lows, highs = np.array(points, float).T
        if offset := half_spacing * ((index + 0.5) / len(series) - 0.5):
            x = add_scaled_offsets(axes, x, offset)
        # One line with NaN gaps draws much faster than Axes.errorbar.
        bars = np.column_stack([lows, highs, np.full(len(x), np.nan)]).ravel()
        axes.plot(np.repeat(x, 3), bars, color=style["color"], lw=0.8, solid_capstyle="butt")
        axes.plot(x, estimates, **style)
