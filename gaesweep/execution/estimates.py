"""The time estimate of `--dry-run`."""

import math
from collections import Counter

from gaesweep.config.settings import Cell, Run
from gaesweep.execution.durations import CostKey, DurationModel, format_duration, get_cost_key
from gaesweep.execution.job_functions import load_time_estimate
from gaesweep.execution.jobs import Job
from gaesweep.execution.local import LocalWorkers
from gaesweep.execution.plan import Plan
from gaesweep.execution.sweep_store import SweepStore
from gaesweep.storage.records import RunStatus
from gaesweep.terminal import format_count

# The mean number of runs per cell under seeds=auto, by auto.goal, as docs/verdict.md measures it.
TYPICAL_AUTO_SEEDS = {"best": 17, "range": 87}
_TIMING_TIMEOUT = 30
_MAX_TIMED_RUNS = 16


def measure_durations(
    plan: Plan, store: SweepStore, runs: list[Run], workers: LocalWorkers
) -> DurationModel:
    """Take the durations of stored runs. Where there are none, time the start of one of `runs`.

    Args:
        plan: The cells and their environments.
        store: The stored runs.
        runs: The runs that are to train.
        workers: The processes that time them.
    """
    durations = DurationModel()
    for cell in plan.cells:
        for record in store.list_records(cell):
            if record.status is RunStatus.DONE and record.seconds:
                durations.add_sample(cell, record.seconds)
    untimed = {key: run for run in runs if (key := get_cost_key(run.cell)) not in durations}
    futures = []
    for run in list(untimed.values())[:_MAX_TIMED_RUNS]:
        environment = plan.environments[run.cell.env.key]
        arguments = (run, environment.source, environment.probe.versions)
        futures.append((run, workers.submit(Job(load_time_estimate, arguments, _TIMING_TIMEOUT))))
    for run, future in futures:
        if (seconds := future.result().value) is not None:
            durations.add_sample(run.cell, seconds)
    return durations


def format_time_estimate(
    durations: DurationModel, runs: list[Run], worker_count: int, auto_cells: list[Cell]
) -> str:
    """Return the sentence that gives the expected duration.

    Args:
        durations: The measured durations.
        runs: The runs that are to train.
        worker_count: The number of runs that train at once.
        auto_cells: The cell of each run that `seeds=auto` typically adds to `runs`.
    """

    def format_time(cells: list[Cell]) -> str | None:
        steps: Counter[CostKey] = Counter()
        for cell in cells:
            steps[get_cost_key(cell)] += cell.steps
        if (seconds := durations.estimate_seconds(steps)) is None:
            return None
        wave_count = math.ceil(len(cells) / worker_count)
        return format_duration(max(seconds / len(cells) * wave_count, 1))

    cells = [run.cell for run in runs]
    if (duration := format_time(cells)) is None:
        return f"No time estimate: a trial run failed, or its start took over {_TIMING_TIMEOUT} s."
    text = f"Estimated time: {duration} on {format_count(worker_count, 'worker')}"
    if auto_cells:
        total = format_count(len(cells) + len(auto_cells), "run")
        text += f" for this round, and {format_time(cells + auto_cells)} for a typical {total}"
    return f"{text}."
