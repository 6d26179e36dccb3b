"""The figures of the findings page. Build each within `use_style()`."""

from dataclasses import replace
from typing import Any

from matplotlib.figure import Figure
from matplotlib.patches import Patch

from gaesweep.analysis.options import ScoringOptions
from gaesweep.analysis.results import Results
from gaesweep.reporting.plots.facets import Panel
from gaesweep.reporting.plots.lambda_axis import set_lambda_axis
from gaesweep.reporting.plots.layout import FigureOptions, PanelGrid, make_legend_entry
from gaesweep.reporting.plots.scores import draw_scores
from gaesweep.reporting.plots.style import CATEGORY_COLORS
from gaesweep.study.claims import COMMON_RANGE
from gaesweep.study.design import DEFAULT_GAMMA, DEFAULT_N_STEPS, METRICS
from gaesweep.study.findings import Headline
from gaesweep.study.scores import TaskRuns

_MEAN_STYLE: dict[str, Any] = {"color": CATEGORY_COLORS[0], "marker": "o", "linewidth": 1.8}
_TASK_STYLE: dict[str, Any] = {"color": "#b8b8b8", "linewidth": 0.6}
_RANGE_STYLE: dict[str, Any] = {"facecolor": "#fcebc8", "linewidth": 0}


def draw_headline(headline: Headline) -> Figure:
    """Draw the mean normalised score of `headline` against λ, with a panel for each metric."""
    grid = PanelGrid(len(METRICS), FigureOptions())
    for axes, metric in zip(grid.axes, METRICS, strict=True):
        cells, task_means = headline.cells[metric], headline.task_means[metric]
        lambdas = [cell.gae_lambda for cell in cells]
        means, lows, highs = zip(*(cell.score for cell in cells), strict=True)
        set_lambda_axis(axes, lambdas)
        axes.axvspan(*COMMON_RANGE, zorder=0, **_RANGE_STYLE)
        axes.plot(lambdas, task_means.T.to_numpy(), **_TASK_STYLE)
        axes.fill_between(lambdas, lows, highs, color=_MEAN_STYLE["color"], alpha=0.2, lw=0)
        axes.plot(lambdas, means, **_MEAN_STYLE)
        axes.set_ylabel("Normalised score")
    lowest = min(0.0, *(means.min(axis=None) for means in headline.task_means.values()))
    for axes in grid.axes:
        axes.set_ylim(lowest, 1.08)
    legend = [
        make_legend_entry("mean over tasks, with its 95% interval", **_MEAN_STYLE),
        make_legend_entry("one task", **_TASK_STYLE),
        Patch(label="commonly advised: λ from {} to {}".format(*COMMON_RANGE), **_RANGE_STYLE),
    ]
    return grid.finish_figure(
        f"PPO's score against λ on {headline.scope}",
        "On each task, 0 is an untrained policy and 1 is the best λ. "
        "The λ axis is stretched towards 1.",
        [aspect.capitalize() for aspect in METRICS.values()],
        legend,
        panel_height=2.1,
    )


def draw_tasks(task_runs: list[TaskRuns], metric: str) -> Figure:
    """Draw `metric` against λ, with a panel for each γ and batch size of each of `task_runs`."""
    panels = []
    for runs in task_runs:
        assert runs.tables is not None
        for gamma, n_steps in sorted({(c.gamma, c.ppo.n_steps) for c in runs.task.grid.cells}):
            options = ScoringOptions(metric, only=(f"gamma={gamma}", f"ppo.n_steps={n_steps}"))
            [comparison] = Results.from_tables(runs.tables, options).comparisons
            title = runs.task.name + f", γ={gamma:g}" * (gamma != DEFAULT_GAMMA)
            title += f", n_steps={n_steps}" * (n_steps != DEFAULT_N_STEPS)
            panels.append(Panel(title, replace(comparison, only=()), comparison.cells))
    title = f"{METRICS[metric].capitalize()} against λ, by task"
    note = f"Unless a title says otherwise, γ={DEFAULT_GAMMA} and n_steps={DEFAULT_N_STEPS}."
    return draw_scores(panels, title, FigureOptions(width=10), share_y=False, note=note)
