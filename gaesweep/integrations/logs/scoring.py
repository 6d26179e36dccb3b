"""From a logged run to its row and curve. What the log lacks, such as a baseline, stays empty."""

import numpy as np

from gaesweep.config.columns import RETURN
from gaesweep.config.ids import compute_cell_id, format_run_id
from gaesweep.integrations.logs.records import LoggedRun
from gaesweep.storage.origins import shorten_path
from gaesweep.storage.pending import PendingRun
from gaesweep.storage.records import RunRecord, RunStatus
from gaesweep.storage.tables import escape_formula
from gaesweep.storage.writing import split_scores
from gaesweep.training.curve import summarize_episodes

LOG_COLUMN = "imported_from"


def score_logged_run(run: LoggedRun) -> PendingRun:
    """Return `run`, scored as a native run is. An interrupted run is failed, with no scores."""
    columns = run.columns | {"engine": run.tool.value}
    steps = int(columns["steps"])
    scores: dict[str, float] = {}
    curve: dict[str, list[float]] = {}
    if not np.isfinite([*run.scores.values()]).all() or not (
        np.isfinite(run.episodes.values[RETURN]).all()
    ):
        status, error = RunStatus.DIVERGED, "the log has a return of NaN or infinity"
    elif (last_step := _find_interruption(run)) is not None:
        status, error = (
            RunStatus.FAILED,
            f"interrupted: the log ends at step {last_step} of {steps}",
        )
    else:
        status, error = RunStatus.DONE, ""
        rollout_size = int(columns.get("ppo.n_steps", 1)) * int(columns.get("n_envs", 1))
        scores, curve = summarize_episodes(*run.episodes, steps, rollout_size)
        scores |= run.scores
    built_in_scores, extra_columns = split_scores(scores)
    record = RunRecord(
        run_id=format_run_id(compute_cell_id(columns), run.seed),
        seed=run.seed,
        settings=columns,
        status=status,
        scores=built_in_scores,
        extra_columns=extra_columns | {LOG_COLUMN: _describe_path(run)},
        versions=run.versions,
        error=error,
        seconds=None if run.seconds is None else round(run.seconds, 2),
    )
    return PendingRun(record, curve)


def _find_interruption(run: LoggedRun) -> int | None:
    """Return the last step of `run` if it, or its log, ended early."""
    if run.trained_steps is not None and run.trained_steps < run.required_steps:
        return run.trained_steps
    last_step = int(run.episodes.ends.max(initial=0))
    if last_step and run.required_steps - last_step < _get_max_unlogged_steps(run):
        return None
    return last_step


def _get_max_unlogged_steps(run: LoggedRun) -> float:
    """A run that finishes leaves its last episodes unfinished, and so not logged.

    If the greatest length recurs, it is the time limit. Otherwise the last episode may exceed it.
    The bound is strict only where nothing else shows that the run finished.
    """
    spans = run.episodes.ends - run.episodes.starts
    has_time_limit = np.count_nonzero(spans == spans.max()) > 1
    return float(spans.max()) * (1 if has_time_limit and run.trained_steps is None else 2)


def _describe_path(run: LoggedRun) -> str:
    text = shorten_path(str(run.path if run.path.name else run.path.resolve()))
    return escape_formula(text.encode(errors="backslashreplace").decode())
