"""Score against λ, with each cell's verdict and its probability of being within the margin."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

from gaesweep.analysis.groups import GroupComparison
from gaesweep.analysis.settings import get_symbol
from gaesweep.reporting.formatting import (
    describe_margin,
    format_seed_counts,
    get_metric_label,
    has_verdicts,
    join_sentences,
)
from gaesweep.reporting.plots.facets import Panel, describe_omissions
from gaesweep.reporting.plots.lambda_axis import add_scaled_offsets, compute_half_spacing
from gaesweep.reporting.plots.layout import (
    FigureOptions,
    GradientHandle,
    PanelGrid,
    format_y_label,
    make_legend_entry,
    set_y_limits,
)
from gaesweep.reporting.plots.series import draw_series, make_score_series
from gaesweep.reporting.plots.style import (
    CATEGORY_COLORS,
    GREY,
    INK,
    RECOMMENDED_STYLE,
    THRESHOLD_STYLE,
)
from gaesweep.stats.labels import Verdict
from gaesweep.storage.records import RunStatus

PROBABILITY_COLORMAP = LinearSegmentedColormap.from_list("probability", ["#ffffff", "#86cfb4"])
_POINT: dict[str, Any] = {"linestyle": "", "color": INK, "markeredgewidth": 0.7, "zorder": 3}
# By legend label, in the legend's order.
_STYLES: dict[str, dict[str, Any]] = {
    "recommended": RECOMMENDED_STYLE,
    Verdict.GOOD: {**_POINT, "marker": "o", "markersize": 4},
    Verdict.UNDECIDED: {**_POINT, "marker": "o", "markersize": 4, "mfc": "w"},
    Verdict.WORSE: {**_POINT, "marker": "x", "markersize": 4, "markeredgewidth": 1},
    "mean": {**_POINT, "marker": "o", "markersize": 3},
    "seed": {
        "ls": "",
        "marker": "o",
        "ms": 2.6,
        "mew": 0,
        "color": CATEGORY_COLORS[0],
        "alpha": 0.5,
    },
    "diverged": {"ls": "", "marker": "v", "ms": 3.5, "color": CATEGORY_COLORS[1]},
    "best − margin": THRESHOLD_STYLE,
    "best + margin": THRESHOLD_STYLE,
    "untrained": {"linestyle": ":", "linewidth": 0.9, "color": GREY},
}
# An interval or the untrained score extends the y range by at most this fraction of the scores'.
_MAX_EXTENSION = 0.3


def draw_scores(
    panels: Sequence[Panel],
    title: str,
    options: FigureOptions,
    *,
    runs: pd.DataFrame | None = None,
    share_y: bool = True,
    partial: bool = False,
    note: str = "",
    extra_legend: Sequence[Artist] = (),
) -> Figure:
    """Draw score against λ. `figure.axes` are in the order of `panels`.

    Args:
        panels: The lines to draw. Each has a cell with a score.
        title: The figure's title.
        options: Its width, and whether it is bare.
        runs: Scored runs, to draw a point for each seed.
        share_y: Whether the panels have one y range. Different environments do not.
        partial: Whether runs may be missing.
        note: Text to put before the standard note.
        extra_legend: Handles for anything that the caller adds to the panels.
    """
    swept_keys = {panel.comparison.swept for panel in panels}
    values = [c.settings[panel.comparison.swept] for panel in panels for c in panel.cells]
    share_x = share_y and len(swept_keys) == 1
    grid = PanelGrid(len(panels), options, share_y=share_y, share_x=share_x)
    cells = [cell for panel in panels for cell in panel.cells]
    seeds = [_select_runs(runs, panel) for panel in panels]
    labels: set[str] = set()
    for index, (axes, panel) in enumerate(zip(grid.axes, panels, strict=True)):
        swept = panel.comparison.swept
        series = make_score_series(panel.cells, swept, {"color": INK, "linewidth": 0.9})
        draw_series(axes, [series], swept, values if share_x else None)
        labels |= _draw_seeds(axes, seeds[index], swept) | _draw_verdicts(axes, panel)
        scope = slice(None) if share_y else slice(index, index + 1)
        labels |= _draw_levels(axes, panel.comparison, panels[scope], seeds[scope])
        if index % grid.column_count == 0:
            axes.set_ylabel(format_y_label(get_metric_label(panel.comparison.options)))

    legend: list[Artist | GradientHandle] = [
        make_legend_entry(k, **v) for k, v in _STYLES.items() if k in labels
    ]
    comparisons = [panel.comparison for panel in panels]
    if any(map(has_verdicts, comparisons)):
        legend.append(make_probability_legend())
    seed_counts = format_seed_counts(cell.n for cell in cells if cell.n)
    note = join_sentences(
        note,
        f"Mean of {seed_counts}{', with its 95% t interval' * any(c.n > 1 for c in cells)}.",
        describe_margin(comparisons, "Shading: the probability"),
        f"The {'/'.join(sorted(map(get_symbol, swept_keys)))} axis is stretched towards 1."
        * (len(set(values)) > 2),
        describe_omissions(panels, partial=partial, scored=True),
    )
    titles = [panel.title for panel in panels]
    return grid.finish_figure(title, note, titles, [*legend, *extra_legend])


def make_probability_legend() -> GradientHandle:
    """Return the legend handle for shading by `PROBABILITY_COLORMAP`."""
    colors = PROBABILITY_COLORMAP(np.linspace(0.15, 1, 4))
    return GradientHandle("P(within margin), 0 to 1", colors)


def _select_runs(runs: pd.DataFrame | None, panel: Panel) -> pd.DataFrame:
    if runs is None:
        return pd.DataFrame({"score": []})
    return runs[runs["cell"].isin([cell.cell_id for cell in panel.cells]) & runs["score"].notna()]


def _draw_seeds(axes: Axes, runs: pd.DataFrame, swept: str) -> set[str]:
    """Draw a point for each of `runs`, and return the legend labels used."""
    if runs.empty:
        return set()
    by_cell = runs.groupby("cell")["score"]
    jitter = ((by_cell.cumcount() + 0.5) / by_cell.transform("size") - 0.5).to_numpy()
    x = add_scaled_offsets(axes, runs[swept].to_numpy(), 1.2 * compute_half_spacing(axes) * jitter)
    labels = set()
    for label, status in (("seed", RunStatus.DONE), ("diverged", RunStatus.DIVERGED)):
        if (selected := (runs["status"] == status).to_numpy()).any():
            axes.plot(x[selected], runs["score"].to_numpy()[selected], zorder=1, **_STYLES[label])
            labels.add(label)
    return labels


def _draw_verdicts(axes: Axes, panel: Panel) -> set[str]:
    """Mark each mean by its verdict and shade its probability. Return the legend labels used."""
    comparison, judged = panel.comparison, has_verdicts(panel.comparison)
    points: dict[str, list[tuple[float, float]]] = {}
    for cell in panel.cells:
        label = cell.verdict if judged else "mean"
        label = "recommended" if judged and cell.is_recommended else label
        points.setdefault(label, []).append((cell.settings[comparison.swept], cell.mean))
    for label, coordinates in points.items():
        axes.plot(*zip(*coordinates, strict=True), **_STYLES[label])
    if judged:
        # A band reaches halfway to the next cell, but not far over values that were not tried.
        x = [cell.settings[comparison.swept] for cell in panel.cells]
        half_gaps = np.diff(axes.xaxis.get_transform().transform(np.array(x))) / 2
        half_spacing = compute_half_spacing(axes)
        half_widths = np.pad(half_gaps.clip(max=3 * half_spacing), 1, constant_values=half_spacing)
        lefts, rights = (
            add_scaled_offsets(axes, x, -half_widths[:-1]),
            add_scaled_offsets(axes, x, half_widths[1:]),
        )
        bands = PolyCollection(
            [[(a, 0), (a, 1), (b, 1), (b, 0)] for a, b in zip(lefts, rights, strict=True)],
            facecolors=PROBABILITY_COLORMAP([cell.p_within_margin for cell in panel.cells]),
            linewidth=0,
            transform=axes.get_xaxis_transform(),
            zorder=0,
        )
        axes.add_collection(bands, autolim=False)
    return set(points)


def _draw_levels(
    axes: Axes, comparison: GroupComparison, panels: Sequence[Panel], seeds: Sequence[pd.DataFrame]
) -> set[str]:
    """Fit the y range to `panels` and their `seeds`, and draw the horizontal lines within it."""
    cells = [cell for panel in panels for cell in panel.cells]
    intervals = [end for cell in cells for end in (cell.ci_low, cell.ci_high)]
    scores = np.concatenate([[cell.mean for cell in cells], *(runs["score"] for runs in seeds)])
    if all(runs.empty for runs in seeds):
        scores = np.append(scores, intervals)
    low, high = np.nanmin(scores), np.nanmax(scores)
    extension = _MAX_EXTENSION * (high - low)
    thresholds = [_get_threshold(panel.comparison) for panel in panels]
    limits = [low, high, *np.clip([*intervals, *thresholds], low - extension, high + extension)]
    limits += [
        panel.comparison.baseline
        for panel in panels
        if low - extension <= panel.comparison.baseline <= high + extension
    ]
    set_y_limits([axes], limits)

    threshold_label = "best + margin" if comparison.options.minimize else "best − margin"
    levels = {threshold_label: _get_threshold(comparison), "untrained": comparison.baseline}
    bottom, top = axes.get_ylim()
    visible = {label: level for label, level in levels.items() if bottom <= level <= top}
    for label, level in visible.items():
        axes.axhline(level, **_STYLES[label])
    return set(visible)


def _get_threshold(comparison: GroupComparison) -> float:
    """Return the score that is one margin worse than the best mean, or NaN if there is none."""
    if comparison.best is None or not has_verdicts(comparison):
        return np.nan
    return comparison.best.mean - comparison.options.sign * comparison.margin
