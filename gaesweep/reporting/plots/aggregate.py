"""Settings compared across environments, on normalised scores."""

import math

from matplotlib.figure import Figure

from gaesweep.analysis.aggregate import AggregateMetrics, AggregateRow
from gaesweep.analysis.settings import describe_settings, find_varying_keys, group_by_settings
from gaesweep.reporting.formatting import join_sentences
from gaesweep.reporting.plots.layout import (
    FigureOptions,
    PanelGrid,
    format_y_label,
    make_legend_entry,
)
from gaesweep.reporting.plots.series import Series, choose_line_styles, draw_series
from gaesweep.reporting.plots.style import CATEGORY_COLORS, RECOMMENDED_STYLE, THRESHOLD_STYLE
from gaesweep.reporting.tables import describe_normalization, describe_robust_metrics
from gaesweep.stats.intervals import Estimate


def draw_aggregate(aggregate: AggregateMetrics, metric: str, options: FigureOptions) -> Figure:
    """Draw each shared setting's mean, IQM and probability of improvement.

    Args:
        aggregate: The settings.
        metric: The name of the metric that was normalised.
        options: The figure's width, and whether it is bare.
    """
    swept = aggregate.swept
    keys = [key for key in aggregate.keys if key != swept]
    all_lines = group_by_settings(aggregate.rows, keys)
    ranked = sorted(all_lines, key=lambda line: -max(row.mean.value for row in line))
    lines = [line for line in all_lines if line in ranked[: len(CATEGORY_COLORS)]]
    styles = choose_line_styles(lines, find_varying_keys(aggregate.rows, keys))
    getters = {
        f"Mean normalised {metric}": lambda row: row.mean,
        "IQM": lambda row: row.iqm,
        "P(improvement)": _get_improvement,
    }
    grid = PanelGrid(len(getters), options, share_y=False)
    for axes, (label, get_estimate) in zip(grid.axes, getters.items(), strict=True):
        series = [
            Series([(row.settings[swept], *get_estimate(row)) for row in line], style)
            for line, style in zip(lines, styles, strict=True)
        ]
        draw_series(axes, series, swept)
        axes.set_ylabel(format_y_label(label))
        axes.grid(axis="y")
    grid.axes[0].plot(
        aggregate.best.settings[swept], aggregate.best.mean.value, **RECOMMENDED_STYLE
    )
    grid.axes[-1].axhline(0.5, **THRESHOLD_STYLE)
    grid.axes[-1].set(ylim=(-0.03, 1.03), yticks=[0, 0.5, 1])

    legend = [
        make_legend_entry("recommended", **RECOMMENDED_STYLE),
        *(
            make_legend_entry(describe_settings(line[0].settings, keys), **style)
            for line, style in zip(lines, styles, strict=True)
        ),
    ]
    note = join_sentences(
        describe_normalization(aggregate),
        describe_robust_metrics(aggregate),
        "Bars: 95% intervals.",
        f"The best {len(lines)} of {len(all_lines)} lines are drawn." * (lines != all_lines),
    )
    return grid.finish_figure(
        f"Across {len(aggregate.environments)} environments", note, legend=legend
    )


def _get_improvement(row: AggregateRow) -> Estimate:
    """The reference has no value in the table. Against itself it has one half."""
    return (
        row.improvement._replace(value=0.5)
        if math.isnan(row.improvement.value)
        else row.improvement
    )
