"""Evaluating a cell's policies on new episodes, and exporting one of them."""

import json
import logging
import math
from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd

from gaesweep.analysis.metrics import get_metric_definition
from gaesweep.analysis.results import Results
from gaesweep.analysis.settings import describe_settings
from gaesweep.config.columns import RETURN, get_score_columns
from gaesweep.config.defaults import DEFAULT_EPISODES
from gaesweep.config.numbers import validate_integer
from gaesweep.errors import DivergedError, InputError
from gaesweep.files import require_directory
from gaesweep.stats.intervals import Estimate, compute_t_half_width
from gaesweep.storage.frames import mark_imported_runs
from gaesweep.storage.records import ModelFiles, RunStatus
from gaesweep.terminal import format_count
from gaesweep.training.export import check_export_directory, export_policy
lazy from gaesweep.training.stored_policy import evaluate_stored_run

MAX_EPISODES = 10_000
VIDEO_SUFFIXES = (".mp4", ".gif")
_FRESH = "fresh_"
_FRESH_RETURN = _FRESH + RETURN

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Evaluation:
    """One cell's policies on new episodes.

    Attributes:
        name: The group and the cell's settings.
        episode_count: The episodes that each policy played.
        runs: By run id: `seed`, `status`, `eval_return`, `fresh_return`, and `fresh_KEY` for each
            info key. A diverged run takes the worst score of its group, as in the report.
        picked: The run with the best `picked_by`. Its fresh score had no part in that choice, and
            so has no selection bias.
        key: The info key that the sweep's metric measures, or else `return`.
        exported: The files that were written.
    """

    name: str
    episode_count: int
    runs: pd.DataFrame
    picked: str
    key: str = RETURN
    exported: list[Path] = field(default_factory=list)

    @property
    def picked_by(self) -> str:
        """The column of `runs` that selected `picked`."""
        return get_score_columns(self.key).evaluation

    @property
    def n(self) -> int:
        """The runs that have a `fresh_return`: all but the failed ones."""
        return int(self.runs[_FRESH_RETURN].count())

    @property
    def mean(self) -> Estimate:
        """The mean `fresh_return` over seeds, with its 95% t interval."""
        return self._estimate_mean(RETURN)

    def _estimate_mean(self, key: str) -> Estimate:
        scores = self.runs[_FRESH + key]
        mean, half_width = scores.mean(), compute_t_half_width(scores.sem(), self.n - 1)
        return Estimate(*map(float, (mean, mean - half_width, mean + half_width)))

    def _format_mean(self, key: str) -> str:
        mean = self._estimate_mean(key)
        summary = f"Fresh {key}: {mean.value:.5g} over {format_count(self.n, 'seed')}"
        if self.n > 1:
            summary += f" (95% interval {mean.low:.5g} to {mean.high:.5g})"
        counts = self.runs["status"].value_counts()
        if diverged := counts.get(RunStatus.DIVERGED):
            summary += f"; {diverged} diverged, counted at the group's worst {key}"
        if failed := counts.get(RunStatus.FAILED):
            summary += f"; {failed} failed, not counted"
        return f"{summary}."

    def __repr__(self) -> str:
        picked = self.runs.loc[self.picked]
        fresh_score = picked[_FRESH + self.key]
        lines = [
            f"{self.name}, on {format_count(self.episode_count, 'fresh episode')} a policy:",
            self.runs.to_string(index=False, na_rep="", float_format="{:.5g}".format),
            *map(self._format_mean, dict.fromkeys([RETURN, self.key])),
            f"Best by {self.picked_by}: seed {picked['seed']}, with {picked[self.picked_by]:.5g}. "
            f"That has selection bias; quote its {fresh_score:.5g} on fresh episodes.",
        ]
        if self.exported:
            lines.append(f"Wrote {', '.join(map(str, self.exported))}.")
        return "\n".join(lines)


def evaluate_cells(
    results: Results,
    episode_count: int = DEFAULT_EPISODES,
    export_directory: Path | None = None,
    video_path: Path | None = None,
) -> list[Evaluation]:
    """Evaluate the recommended cell of each current group.

    Args:
        results: The scored sweep. Its directory must hold the models.
        episode_count: The episodes that each policy plays.
        export_directory: Where to write the picked run's policy.
        video_path: Where to record one episode of that policy.
    """
    episode_count = validate_integer("--episodes", episode_count, ge=1, le=MAX_EPISODES)
    cell_ids = select_evaluated_cells(results)
    if len(cell_ids) > 1 and (export_directory or video_path):
        raise InputError(
            f"{'--export' if export_directory else '--video'} takes one of {'; '.join(cell_ids)}: "
            "choose with --only KEY=VALUE, on env or on the setting in which they differ"
        )
    if export_directory is not None:
        check_export_directory(export_directory)
    if video_path is not None:
        _check_video_path(video_path)

    evaluations = [
        _evaluate_cell(results, name, cell_id, episode_count) for name, cell_id in cell_ids.items()
    ]
    run_id, written = evaluations[0].picked, []
    if video_path is not None:  # first, so that a failure to render leaves nothing written
        evaluate_stored_run(results.sweep_directory, run_id, 1, video_path)
        written = [video_path]
    if export_directory is not None:
        files = ModelFiles(results.sweep_directory, run_id)
        written = [*export_policy(files, export_directory), *written]
    return [replace(evaluations[0], exported=written), *evaluations[1:]]


def select_evaluated_cells(results: Results) -> dict[str, str]:
    """Return the id of the recommended cell of each current group of `results`, by name."""
    cell_ids = {
        f"{group.name} at {describe_settings(cell.settings, group.keys)}": cell.cell_id
        for group in results.current
        if (cell := group.recommended)
    }
    if not cell_ids:
        raise InputError(
            f"{results.sweep_directory} has no finished run on a current source to evaluate"
        )
    runs = results.runs
    imported_ids = set(runs["cell"][mark_imported_runs(runs)])
    for name in [name for name, cell_id in cell_ids.items() if cell_id in imported_ids]:
        del cell_ids[name]
        message = (
            f"{name} was imported, so it has no policy in {results.sweep_directory}. Train it with "
            "`gaesweep run`, or select native runs with --only engine=compiled or engine=sb3."
        )
        if not cell_ids:
            raise InputError(message)
        logger.warning("%s", message)
    return cell_ids


def _check_video_path(path: Path) -> None:
    if path.suffix not in VIDEO_SUFFIXES:
        raise InputError(f"--video: {path} must end in {' or '.join(VIDEO_SUFFIXES)}")
    if path.exists():
        raise InputError(f"--video: {path} exists already; name a new file")
    require_directory("--video", path.parent)


def _evaluate_cell(results: Results, name: str, cell_id: str, episode_count: int) -> Evaluation:
    all_runs = results.tables.runs
    runs = all_runs[all_runs["cell"] == cell_id].set_index("run_id")
    group_runs = all_runs[all_runs["group"] == runs["group"].iloc[0]]
    fresh_means = {}
    for run_id in runs.index[runs["status"] == RunStatus.DONE]:
        try:
            fresh_means[run_id] = evaluate_stored_run(
                results.sweep_directory, run_id, episode_count
            )
        except DivergedError:
            runs.loc[run_id, "status"] = RunStatus.DIVERGED
    if not fresh_means:
        raise InputError(f"{name} has no policy: each run diverged or failed; name another cell")
    fresh = pd.DataFrame.from_dict(fresh_means, orient="index")

    # By key, the sign that makes a higher score better. The return breaks ties in the metric's key.
    signs: dict[str, int] = {}
    metric_key = get_metric_definition(results.options.metric, all_runs.columns).key
    if metric_key and metric_key in fresh:
        signs[metric_key] = -1 if results.options.minimize else 1
    signs.setdefault(RETURN, 1)
    columns = [get_score_columns(key).evaluation for key in signs]
    runs = runs[["seed", "status", *columns]].join(fresh.add_prefix(_FRESH))
    for (key, sign), column in zip(signs.items(), columns, strict=True):
        worst = sign * (sign * pd.concat([group_runs[column], fresh[key]])).min()
        runs.loc[runs["status"] == RunStatus.DIVERGED, _FRESH + key] = worst
    ascending = [sign < 0 for sign in signs.values()]
    picked = runs.loc[fresh.index].sort_values(columns, ascending=ascending, kind="stable").index[0]
    return Evaluation(name, episode_count, runs, str(picked), next(iter(signs)))


def format_evaluations_json(evaluations: list[Evaluation]) -> str:
    """Return `evaluations` as `gaesweep evaluate --json` prints them."""
    cells = [
        {
            "cell": evaluation.name,
            "seeds": len(evaluation.runs),
            "n": evaluation.n,
            **{
                key: None if math.isnan(value) else value
                for key, value in zip(("mean", "ci_low", "ci_high"), evaluation.mean, strict=True)
            },
            "picked": evaluation.picked,
            "picked_by": evaluation.picked_by,
            "exported": list(map(str, evaluation.exported)),
            "runs": json.loads(evaluation.runs.reset_index().to_json(orient="records")),
        }
        for evaluation in evaluations
    ]
    return json.dumps(cells, indent=2)
