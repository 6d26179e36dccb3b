"""`gaesweep.Results` and `gaesweep.load`: a sweep's analysis, with its figures and evaluation."""

import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

lazy from matplotlib.figure import Figure

from gaesweep.analysis import results as analysis
from gaesweep.analysis.metrics import get_metric_definition
from gaesweep.analysis.options import ScoringOptions, get_recorded_options
from gaesweep.analysis.settings import UNSET, format_value
from gaesweep.config.defaults import DEFAULT_EPISODES, DEFAULT_WIDTH
from gaesweep.errors import InputError
from gaesweep.reporting.formatting import format_list
from gaesweep.reporting.text import format_summary
from gaesweep.storage.reading import read_tables
from gaesweep.terminal import escape_control_characters
lazy from gaesweep.analysis.interactions import analyze_interactions
lazy from gaesweep.analysis.policy_evaluation import Evaluation
lazy from gaesweep.integrations.export import evaluate_and_export
lazy from gaesweep.reporting.page import render_notebook_view
lazy from gaesweep.reporting.plots.catalog import find_figure, plan_figures
lazy from gaesweep.reporting.plots.layout import FigureOptions

_PROVENANCE_KEYS = ("source", "numerics", "engine")


class Results(analysis.Results):
    """A sweep, scored by one metric. Printing it gives the recommendation.

    `runs`, `curves` and `summary` are DataFrames of runs.csv, curves.csv and summary.csv.
    """

    @property
    def recommendation(self) -> dict[str, Any] | None:
        """The recommended cell's settings by column of runs.csv, or None if no cell has a score.

        Raises:
            InputError: The sweep has several groups, such as two environments.
        """
        if len(self.current) > 1:
            names = format_list([comparison.name for comparison in self.current], 8, "; ")
            raise InputError(
                f"recommendation needs one group, and this sweep has {names}. Select one, as in "
                "load(DIR, only=['env=NAME']), or use the `recommended` column of `summary`."
            )
        if not self.current or (cell := self.current[0].recommended) is None:
            return None
        return {
            key: _parse_collection(value)
            for key, value in cell.settings.items()
            if format_value(value) != UNSET
            and (key not in _PROVENANCE_KEYS or key in self.current[0].axes)
        }

    def plot(
        self,
        name: str | None = None,
        *,
        by: str | None = None,
        width: float = DEFAULT_WIDTH,
        bare: bool = False,
    ) -> Figure:
        """Draw one figure, without writing a file.

        Args:
            name: "scores" (the default), "curves", "curves-KEY" for an info key, "heatmap",
                "diagnostics", "tasks", "environments", or a file name in figures/ without its
                extension.
            by: A setting. The default figure is then the best λ for each of its values.
            width: In inches.
            bare: Whether to leave out the title and the note.
        """
        options = FigureOptions(width, bare)
        interactions = [] if by is None else analyze_interactions(self, by)
        name = name or ("scores" if by is None else "interaction")
        return find_figure(plan_figures(self, interactions), name).draw_figure(options)

    def evaluate(
        self,
        episodes: int = DEFAULT_EPISODES,
        *,
        export: str | Path | None = None,
        video: str | Path | None = None,
    ) -> list[Evaluation]:
        """Score the policies of each group's recommended cell on new episodes.

        This unpickles the sweep's models and runs its stored code, as `gaesweep evaluate` does.

        Args:
            episodes: The number of episodes that each policy plays.
            export: A directory to write the best policy and the settings to.
            video: A file to record one episode of that policy in.
        """
        export_directory, video_path = (
            None if path is None else Path(path).expanduser() for path in (export, video)
        )
        return evaluate_and_export(self, episodes, export_directory, video_path)

    def __str__(self) -> str:
        return escape_control_characters(format_summary(self))

    def _repr_html_(self) -> str:
        return render_notebook_view(self)


def _parse_collection(value: Any) -> Any:
    """Return the list or dict that runs.csv spells as `value`, or else `value`."""
    if isinstance(value, str) and value.startswith(("[", "{")):
        with suppress(ValueError):
            return json.loads(value)
    return value


def load(
    sweep_directory: str | Path,
    *,
    metric: str | None = None,
    minimize: bool = False,
    margin: float | None = None,
    confidence: float | None = None,
    only: str | Iterable[str] = (),
) -> Results:
    """Read a sweep and compare its cells.

    The options default to those of the sweep's latest `gaesweep run`. With another `metric`, only
    `minimize` carries over, and only between measures of one quantity, such as cost and eval_cost.

    Args:
        sweep_directory: A directory that `gaesweep run` or `gaesweep import` wrote.
        metric: The column of runs.csv that scores a run, such as "auc".
        minimize: Whether a lower score is better.
        margin: The shortfall from the best cell that still counts as good. By default, a tenth of
            the best cell's gain over an untrained policy.
        confidence: The probability that all good and worse labels hold; 0.95 by default.
        only: Filters such as "gamma=0.99" or "gae_lambda=0.9,0.95". The cells that pass are
            compared among themselves.

    Raises:
        InputError: An argument or the sweep directory is invalid.
    """
    tables = read_tables(Path(sweep_directory).expanduser())
    recorded = get_recorded_options(tables.manifest)
    defaults = recorded
    if metric is not None and metric != recorded.metric:
        keys = {
            get_metric_definition(m, tables.runs.columns).key for m in (metric, recorded.metric)
        }
        # A cost is still a cost when it is measured at another time.
        is_same_quantity = len(keys) == 1 and None not in keys
        defaults = ScoringOptions(
            metric, recorded.minimize and is_same_quantity, goal=recorded.goal
        )
    options = replace(
        defaults,
        minimize=minimize or defaults.minimize,
        margin=defaults.margin if margin is None else margin,
        confidence=defaults.confidence if confidence is None else confidence,
        only=(only,) if isinstance(only, str) else tuple(only),
    )
    return Results.from_tables(tables, options)
