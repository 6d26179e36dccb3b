"""`seeds=auto` on a sweep directory: its first round, its decisions and its outcome."""

import logging
import math

from gaesweep.analysis.allocation import SeedDecision, decide_seeds
from gaesweep.analysis.options import ScoringOptions
from gaesweep.config.ids import split_run_id
from gaesweep.config.settings import Cell, Run
from gaesweep.execution.allocation import AutoAllocator, SeedGroup
from gaesweep.execution.plan import Plan
from gaesweep.execution.sweep_store import SweepStore
from gaesweep.storage.directory import RUNS
from gaesweep.storage.frames import build_runs_frame
from gaesweep.storage.records import RunRecord, RunStatus
from gaesweep.terminal import format_count

logger = logging.getLogger(__name__)


def create_auto_allocator(
    store: SweepStore, options: ScoringOptions, max_seeds: int
) -> AutoAllocator:
    """Return an allocator that continues from the runs in `store`.

    Its first round has the initial seeds, the stored runs that must be trained again, and the rest
    of any round that an earlier command left unfinished.

    Args:
        store: The sweep's plan and stored runs.
        options: How the cells are compared.
        max_seeds: The limit for one cell.
    """

    def decide_round(cells: list[Cell]) -> SeedDecision:
        records = _list_records(store, cells)
        if _count_unscored_runs(records, options.metric):
            return SeedDecision(None, math.nan, False, {})
        return decide_seeds(build_runs_frame(records, None), options, max_seeds)

    plan = store.plan
    stored = [Run(cell, record.seed) for cell in plan.cells for record in store.list_records(cell)]
    candidates = {
        run.id: run for run in [*plan.list_runs(), *stored, *_list_round_runs(plan, store)]
    }
    runs = [run for run in candidates.values() if run.id not in store.completed_run_ids]
    return AutoAllocator(plan.cells, runs, stored, max_seeds, decide_round)


def log_unmet_goals(
    allocator: AutoAllocator, store: SweepStore, options: ScoringOptions, max_seeds: int
) -> None:
    """For each group that ended without a `good` recommendation, log why, and what to do.

    Args:
        allocator: The allocator, after its last round.
        store: The sweep's plan and stored runs.
        options: How the cells are compared.
        max_seeds: The limit for one cell.
    """
    for group in allocator.groups:
        if reason := _explain_unmet_goal(group, store, options.metric, max_seeds):
            logger.warning("seeds=auto stopped on %s: %s", group.cells[0].env, reason)


def _explain_unmet_goal(group: SeedGroup, store: SweepStore, metric: str, max_seeds: int) -> str:
    if group.pending_run_ids or group.decision is None or group.decision.certified:
        return ""
    records = _list_records(store, group.cells)
    if count := _count_unscored_runs(records, metric):
        return (
            f"the column {metric} of {RUNS} is empty for {format_count(count, 'run')}. Fill it "
            "in, and run the same command for the next round."
        )
    if any(record.status is RunStatus.FAILED for record in records):
        return "a cell gets no more seeds while it has a failed run."
    if not group.decision.has_margin:
        return "no cell is shown to beat the untrained policy."
    if any(len(store.list_records(cell)) >= max_seeds for cell in group.cells):
        return f"it reached auto.max_seeds={max_seeds}. Raise that or --margin to continue."
    return "more seeds would not make a cell good."


def _list_records(store: SweepStore, cells: list[Cell]) -> list[RunRecord]:
    return [record for cell in cells for record in store.list_records(cell)]


def _count_unscored_runs(records: list[RunRecord], metric: str) -> int:
    """A column that the user adds to runs.csv has no value for new runs."""
    return sum(
        record.status is RunStatus.DONE
        and metric not in record.scores
        and not record.extra_columns.get(metric)
        for record in records
    )


def _list_round_runs(plan: Plan, store: SweepStore) -> list[Run]:
    manifest, cells = store.tables and store.tables.manifest, {c.id: c for c in plan.cells}
    return [
        Run(cells[cell_id], seed)
        for command in (manifest.commands if manifest else [])
        for cell_id, seed in map(split_run_id, command.round_run_ids)
        if cell_id in cells
    ]
