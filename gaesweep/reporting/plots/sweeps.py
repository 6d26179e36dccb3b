"""Figures that compare several sweeps."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import batched
from pathlib import Path
from typing import NamedTuple

from matplotlib.figure import Figure

from gaesweep.analysis.aggregate import aggregate_environments
from gaesweep.analysis.cells import CellSummary
from gaesweep.analysis.curves import compute_mean_curves
from gaesweep.analysis.groups import GroupComparison, choose_swept_axis
from gaesweep.analysis.results import Results
from gaesweep.analysis.settings import (
    GRID,
    describe_settings,
    find_varying_keys,
    format_distinct_values,
    group_by_settings,
    list_values,
    sort_by_settings,
)
from gaesweep.config.columns import select_group_columns, select_setting_columns
from gaesweep.errors import InputError
from gaesweep.reporting.formatting import (
    describe_filters,
    format_list,
    format_seed_counts,
    get_metric_label,
    join_sentences,
)
from gaesweep.reporting.plots.aggregate import draw_aggregate
from gaesweep.reporting.plots.catalog import FigureKind, FigurePlan, make_names_unique
from gaesweep.reporting.plots.curves import draw_curve, set_curve_axes
from gaesweep.reporting.plots.facets import MAX_PANELS
from gaesweep.reporting.plots.layout import (
    FigureOptions,
    PanelGrid,
    format_y_label,
    make_legend_entry,
    set_y_limits,
)
from gaesweep.reporting.plots.series import draw_series, make_score_series
from gaesweep.reporting.plots.style import get_series_style
from gaesweep.reporting.view import make_file_slug
from gaesweep.terminal import format_count

_MAX_VALUES = 10
_LINE_STYLES = ("-", "--", "-.", ":")


class _SweepGroup(NamedTuple):
    """One group of one sweep, and the cell whose curve is drawn."""

    label: str
    results: Results
    comparison: GroupComparison
    cell: CellSummary


def make_sweep_labels(sweeps: Sequence[Results]) -> list[str]:
    """Return the shortest ends of the directories of `sweeps` that are distinct."""
    paths = [results.sweep_directory.resolve() for results in sweeps]
    for length in range(1, max(len(path.parts) for path in paths) + 1):
        labels = [Path(*path.parts[-length:]).as_posix() for path in paths]
        if len(set(labels)) == len(labels):
            return labels
    raise InputError("DIR names one directory twice. Give each sweep once.")


def format_differences(sweeps: Sequence[Results]) -> str:
    """List the settings, seeds and versions in which the current runs of `sweeps` differ."""
    frames = [results.runs[~results.runs["superseded"]] for results in sweeps]
    columns = dict.fromkeys(column for frame in frames for column in frame.columns)
    values = {
        key: [
            format_distinct_values(frame[key].tolist() if key in frame else [None])
            for frame in frames
        ]
        for key in [*select_setting_columns(columns), "seed", "versions"]
    }
    if not (differences := _describe_differences(make_sweep_labels(sweeps), values)):
        return "The sweeps have the same settings and seeds."
    return "\n  ".join(
        ["The sweeps differ in:", *(f"{k}: {text}" for k, text in differences.items())]
    )


def plan_sweep_comparison(sweeps: Sequence[Results]) -> list[FigurePlan]:
    """Return two figures for each environment; if no `sweeps` share one, also the aggregate."""
    groups_by_env: dict[str, list[_SweepGroup]] = {}
    for label, results in zip(make_sweep_labels(sweeps), sweeps, strict=True):
        for comparison in results.current:
            if cell := comparison.recommended or comparison.best:
                env = comparison.settings["env"]
                name = label + comparison.name.removeprefix(env)
                groups_by_env.setdefault(env, []).append(
                    _SweepGroup(name, results, comparison, cell)
                )

    plans = []

    def add_plan(kind: FigureKind, name: str, draw: Callable[[FigureOptions], Figure]) -> None:
        plans.append(FigurePlan(kind, f"compare-{kind}{name}", kind, name, kind, draw))

    for env, groups in groups_by_env.items():
        cells = [cell for group in groups for cell in group.comparison.cells if cell.n]
        swept = choose_swept_axis(find_varying_keys(cells, GRID))
        axes = dict.fromkeys([*GRID, *(key for group in groups for key in group.comparison.axes)])
        keys = [key for key in axes if key != swept]
        lines = group_by_settings(sort_by_settings(cells, [*keys, swept]), keys)
        for number, batch in enumerate(batched(lines, MAX_PANELS, strict=False), 1):
            name = f"-{make_file_slug(env)}" + f"-{number}" * (len(lines) > MAX_PANELS)
            add_plan(
                FigureKind.SCORES, name, partial(_draw_scores, env, groups, batch, keys, swept)
            )
        add_plan(FigureKind.CURVES, f"-{make_file_slug(env)}", partial(_draw_curves, env, groups))

    if all(len({group.results for group in groups}) == 1 for groups in groups_by_env.values()) and (
        aggregate := aggregate_environments([g for results in sweeps for g in results.groups])
    ):
        add_plan(
            FigureKind.ENVIRONMENTS,
            "",
            partial(draw_aggregate, aggregate, sweeps[0].options.metric),
        )
    return make_names_unique(plans)


def _draw_scores(
    env: str,
    groups: list[_SweepGroup],
    lines: Sequence[list[CellSummary]],
    keys: list[str],
    swept: str,
    options: FigureOptions,
) -> Figure:
    cells = [cell for line in lines for cell in line]
    grid = PanelGrid(len(lines), options)
    set_y_limits(grid.axes, [(cell.mean, cell.ci_low, cell.ci_high) for cell in cells])
    for axes, line in zip(grid.axes, lines, strict=True):
        series = [
            make_score_series(own_cells, swept, get_series_style(index))
            for index, group in enumerate(groups)
            if (own_cells := list(filter(set(group.comparison.cells).__contains__, line)))
        ]
        draw_series(axes, series, swept, [cell.settings[swept] for cell in cells])
        axes.set_ylabel(format_y_label(get_metric_label(groups[0].results.options)))
        axes.grid(axis="y")
    legend = [make_legend_entry(g.label, **get_series_style(i)) for i, g in enumerate(groups)]
    diverged_count = sum(cell.diverged_count for cell in cells)
    note = join_sentences(
        f"Mean of {format_seed_counts(cell.n for cell in cells)}. Bars: 95% t interval.",
        f"Diverged: {format_count(diverged_count, 'run')}, at the worst score."
        * bool(diverged_count),
        _describe_groups(groups),
    )
    titles = [describe_settings(line[0].settings, keys) for line in lines]
    return grid.finish_figure(env, note, titles, legend)


def _draw_curves(env: str, groups: list[_SweepGroup], options: FigureOptions) -> Figure:
    grid = PanelGrid(1, options)
    curves, legend = [], []
    for index, (label, results, comparison, cell) in enumerate(groups):
        runs = results.runs[results.runs["cell"] == cell.cell_id]
        curves.append(compute_mean_curves(runs, results.curves).droplevel("cell"))
        style = {
            "color": get_series_style(index)["color"],
            "linestyle": _LINE_STYLES[index % len(_LINE_STYLES)],
        }
        draw_curve(grid.axes[0], curves[-1], **style)
        settings = describe_settings(cell.settings, comparison.keys)
        seeds = format_count(cell.done_count, "seed")
        legend.append(make_legend_entry(f"{label}: {settings} ({seeds})", **style))
    set_curve_axes(grid.axes, curves)
    note = join_sentences(
        "The recommended cell of each sweep, so the curves have selection bias.",
        "Bands: 95% t interval.",
        *(
            f"Diverged in {group.label}: {format_count(count, 'run')}, left out."
            for group in groups
            if (count := group.cell.diverged_count)
        ),
        _describe_groups(groups),
    )
    return grid.finish_figure(env, note, legend=legend)


def _describe_groups(groups: list[_SweepGroup]) -> str:
    """Return the note on how `groups` differ, other than in γ and λ."""
    keys = dict.fromkeys(key for group in groups for key in group.cell.settings if key not in GRID)
    values = {key: [list_values(group.comparison.cells, key) for group in groups] for key in keys}
    differences = _describe_differences([group.label for group in groups], values)
    partial_labels = [g.label for g in groups if g.results.is_partial(g.comparison)]
    return join_sentences(
        *(f"{key} is {text}." for key, text in differences.items()),
        "The task or the budget differs, so the scores are not directly comparable."
        * bool(select_group_columns(differences)),
        f"Partial: {', '.join(partial_labels)}." * bool(partial_labels),
        max(describe_filters(group.comparison) for group in groups),
    )


def _describe_differences(labels: list[str], values: dict[str, list[list[str]]]) -> dict[str, str]:
    """Describe each key whose `values`, a list for each of `labels`, are not all the same."""
    return {
        key: "; ".join(
            f"{format_list(own, _MAX_VALUES)} in {label}"
            for label, own in zip(labels, lists, strict=True)
        )
        for key, lists in values.items()
        if any(other != lists[0] for other in lists)
    }
