"""Reading a study's sweeps into one table of scores, with a row for each run."""

from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from gaesweep.analysis.scoring import score_runs
from gaesweep.config.columns import DIAGNOSTICS, RETURN
from gaesweep.storage.completeness import get_completed_run_ids
from gaesweep.storage.directory import is_sweep
from gaesweep.storage.reading import Tables, read_tables
from gaesweep.storage.writing import write_manifest, write_tables
from gaesweep.study.design import DEFAULT_GAMMA, DEFAULT_N_STEPS, METRICS, Study, Task

PILOT_NUMERICS = 1
DIVERGED_DRAWDOWN = 1.0
CELL_COLUMNS = ["task", "gamma", "n_steps", "gae_lambda"]
SCORE_COLUMNS = [*CELL_COLUMNS, "seed", "baseline", *METRICS, "drawdown"]


@dataclass(frozen=True, eq=False)
class TaskRuns:
    """A task's planned runs that are done or diverged. `tables` is None if there are none."""

    task: Task
    tables: Tables | None

    @property
    def run_ids(self) -> set[str]:
        return set(self.tables.runs["run_id"]) if self.tables else set()

    @property
    def remaining_count(self) -> int:
        return self.task.run_count - len(self.run_ids)

    @property
    def is_complete(self) -> bool:
        return not self.remaining_count

    @property
    def progress(self) -> str:
        return f"{len(self.run_ids):,} of {self.task.run_count:,} runs"


def read_task_runs(task: Task, study_directory: Path, numerics: int | None = None) -> TaskRuns:
    """Read the planned runs of `task`. Other runs in its directory, and the pilot's, are ignored.

    Args:
        task: The task.
        study_directory: The directory that has a sweep for each task.
        numerics: The version of the runs. The default is the latest in the task's directory, so
            that raising `NUMERICS` hides no published run.
    """
    if not is_sweep(sweep_directory := study_directory / task.directory_name):
        return TaskRuns(task, None)
    tables = read_tables(sweep_directory)
    if numerics is None:
        numerics = int(max([PILOT_NUMERICS + 1, *tables.runs.get("numerics", ())]))
    run_ids = get_completed_run_ids(tables).intersection(task.list_run_ids(numerics))
    if not run_ids:
        return TaskRuns(task, None)
    runs, curves = (table[table["run_id"].isin(run_ids)] for table in (tables.runs, tables.curves))
    records = [tables.records[index] for index in runs.index]
    return TaskRuns(task, replace(tables, runs=runs, curves=curves, records=records))


def write_task_runs(runs: TaskRuns, study_directory: Path) -> None:
    """Write the tables of `runs`, without their models, as a sweep in `study_directory`.

    The curves' diagnostics are left blank, which keeps results/published under 25 MB.
    """
    assert runs.tables is not None
    curves = runs.tables.curves.assign(**dict.fromkeys(DIAGNOSTICS, float("nan")))
    write_tables(study_directory / runs.task.directory_name, replace(runs.tables, curves=curves))
    if runs.tables.manifest:
        write_manifest(study_directory / runs.task.directory_name, runs.tables.manifest)


def collect_scores(task_runs: list[TaskRuns]) -> pd.DataFrame:
    """Return the `SCORE_COLUMNS` of those `task_runs` that are complete."""
    complete = {runs.task.name: runs.tables for runs in task_runs if runs.is_complete}
    frames = [_build_scores(name, tables) for name, tables in complete.items() if tables]
    return pd.concat(frames, ignore_index=True) if frames else pd.DataFrame(columns=SCORE_COLUMNS)


def read_pilot_scores(study: Study, pilot_directory: Path) -> pd.DataFrame:
    """Return the `SCORE_COLUMNS` of the pilot of `study`, whose sweeps are in `pilot_directory`."""
    frames = [
        _build_scores(task.name, read_tables(pilot_directory / task.directory_name))
        for task in study.tasks
    ]
    return pd.concat(frames, ignore_index=True)


def select_runs(
    scores: pd.DataFrame, gamma: float | None = DEFAULT_GAMMA, n_steps: int = DEFAULT_N_STEPS
) -> pd.DataFrame:
    """Return the rows of `scores` at this `n_steps` and `gamma`; None selects every γ."""
    rows = scores[scores["n_steps"] == n_steps]
    return rows if gamma is None else rows[rows["gamma"] == gamma]


def compute_mean_drawdowns(curves: pd.DataFrame) -> pd.Series:
    """Return, by run id in `curves`, the curve's mean distance below its running maximum.

    It is a fraction of the curve's range, or a run that never learns would be the most stable.
    """
    returns = curves.groupby("run_id")[RETURN]
    drawdowns = (returns.cummax() - curves[RETURN]).groupby(curves["run_id"]).mean()
    return (drawdowns / (returns.max() - returns.min())).fillna(0.0)


def _build_scores(task_name: str, tables: Tables) -> pd.DataFrame:
    runs, drawdowns = tables.runs, compute_mean_drawdowns(tables.curves)
    scored = {metric: score_runs(runs, metric) for metric in METRICS}
    return runs.assign(
        task=task_name,
        n_steps=runs["ppo.n_steps"],
        baseline=scored["auc"]["baseline"],
        drawdown=runs["run_id"].map(drawdowns).astype(float).fillna(DIVERGED_DRAWDOWN),
        **{metric: table["score"] for metric, table in scored.items()},
    )[SCORE_COLUMNS].astype({"gamma": float, "gae_lambda": float, "n_steps": int})
