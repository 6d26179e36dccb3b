"""A whole sweep: plan it, check it, train what is missing, and compact the tables."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import cycle, islice
from pathlib import Path

from gaesweep.analysis.options import ScoringOptions
from gaesweep.errors import InputError
from gaesweep.execution.job_functions import load_probe, load_train
from gaesweep.execution.local import LocalWorkers, count_usable_cores
from gaesweep.execution.request import Request
from gaesweep.execution.signals import omit_stop_message, raise_on_sigterm
from gaesweep.terminal import format_count

# These take a second to import, which the first worker uses to start.
lazy from gaesweep.config.columns import METRICS, SUCCESS, get_score_columns
lazy from gaesweep.config.grid import Grid, expand_grid
lazy from gaesweep.config.settings import Run
lazy from gaesweep.execution import auto_seeds, estimates
lazy from gaesweep.execution.allocation import Allocator, AutoAllocator
lazy from gaesweep.execution.cluster import ClusterWorkers
lazy from gaesweep.execution.competitors import list_competitors
lazy from gaesweep.execution.executor import Executor, RunObserver, StopReason, Workers
lazy from gaesweep.execution.plan import Plan, check_trainable, get_default_directory, make_plan
lazy from gaesweep.execution.resume import check_versions
lazy from gaesweep.execution.status import count_statuses, format_dry_run
lazy from gaesweep.execution.sweep_store import SweepStore
lazy from gaesweep.stats.labels import Goal
lazy from gaesweep.storage import writing
lazy from gaesweep.storage.directory import check_sweep_directory, is_sweep, require_sweep_exists
lazy from gaesweep.storage.locking import lock_directory
lazy from gaesweep.storage.reading import Tables, read_tables

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class SweepOutcome:
    """How a sweep ended.

    Attributes:
        tables: The whole sweep directory.
        options: The request's scoring options, with the goal of `seeds=auto`.
        stop_reason: Why training ended.
        counts: The number of the command's runs with each status, and of missing ones.
    """

    tables: Tables
    options: ScoringOptions
    stop_reason: StopReason
    counts: dict[str, int]


@dataclass(frozen=True)
class _PlannedSweep:
    request: Request
    grid: Grid
    sweep_directory: Path
    plan: Plan
    options: ScoringOptions
    workers: LocalWorkers

    def read_state(self) -> tuple[SweepStore, Allocator]:
        plan, tables, auto = self.plan, None, self.grid.auto
        if is_sweep(self.sweep_directory):
            tables = read_tables(self.sweep_directory)
            if not self.request.accept_versions:
                check_versions(plan, tables)
            if auto:
                plan = replace(plan, cells=plan.cells + list_competitors(plan.cells, tables))
        _check_metric(self.options.metric, plan, tables)
        store = SweepStore(self.sweep_directory, plan, tables)
        if auto:
            return store, auto_seeds.create_auto_allocator(store, self.options, auto.max_seeds)
        runs = [run for run in plan.list_runs() if run.id not in store.completed_run_ids]
        return store, Allocator(runs)

    def check_runs(self, runs: list[Run]) -> None:
        cells = [run.cell for run in runs]
        if self.grid.auto:  # every worker trains, however small the round is
            cells = list(islice(cycle(cells), max(len(cells), self.workers.count_slots())))
        check_trainable(self.plan, cells, self.workers)


@contextmanager
def _plan_sweep(request: Request, will_train: bool) -> Iterator[_PlannedSweep]:
    """Check `request` and probe its environments. Nothing is written."""
    with closing(LocalWorkers(request.jobs or count_usable_cores())) as workers:
        workers.preload(load_probe, 0, 1)
        grid = expand_grid(request.overrides, request.config)
        out = grid.output_directory if request.out is None else request.out
        directory = get_default_directory(grid) if out is None else Path(out).expanduser()
        check_sweep_directory(directory)
        if will_train and request.scheduler is None and not is_sweep(directory):
            # The other workers import Torch while the first one probes.
            workers.preload(load_train, 1, len(grid.cells) * len(grid.seeds))
        options = replace(request.scoring, goal=Goal(grid.auto.goal if grid.auto else Goal.BEST))
        plan = make_plan(grid, workers, request.timeout, request.scheduler, directory)
        arguments = [*plan.command.options, *options.to_arguments()]
        arguments += ["--tensorboard"] * request.tensorboard
        plan = replace(plan, command=replace(plan.command, options=arguments))
        yield _PlannedSweep(request, grid, directory, plan, options, workers)


def _check_metric(metric: str, plan: Plan, tables: Tables | None) -> None:
    """Refuse, before training, a `metric` that no run is going to have."""
    info_keys = dict.fromkeys([key for cell in plan.cells for key in cell.env.info_keys])
    names = [
        *METRICS,
        *(x for key in [*info_keys, SUCCESS] for x in get_score_columns(key).metrics),
    ]
    if metric not in names and (tables is None or metric not in tables.runs):
        raise InputError(
            f"--metric must be one of {', '.join(names)} or a column of runs.csv, got {metric}. "
            "To record a key of the environment's info, add it to env.info_keys."
        )


def dry_run(request: Request, estimate_time: bool = False) -> str:
    """Check `request` and return the list of its runs. Nothing is written to its directory.

    With `estimate_time`, the start of a run is timed for each environment that has no stored run.
    """
    with _plan_sweep(request, will_train=False) as sweep:
        store, allocator = sweep.read_state()
        plan, runs = store.plan, allocator.new_runs
        sweep.check_runs(runs)
        text = format_dry_run(sweep.sweep_directory, plan, runs)
        if not (estimate_time and runs):
            return text
        durations = estimates.measure_durations(plan, store, runs, sweep.workers)
        auto_cells = []
        if auto := sweep.grid.auto:
            seed_count = min(estimates.TYPICAL_AUTO_SEEDS[auto.goal], auto.max_seeds)
            extra_count = seed_count * len(plan.cells) - len(store.completed_run_ids) - len(runs)
            auto_cells = [plan.cells[index % len(plan.cells)] for index in range(extra_count)]
        worker_count = sweep.workers.count_slots()
        estimate = estimates.format_time_estimate(durations, runs, worker_count, auto_cells)
        return f"{text}\n{estimate}"


def run_sweep(
    request: Request, create_observer: Callable[[Path], RunObserver] | None = None
) -> SweepOutcome:
    """Train the runs that `request` lacks.

    `create_observer` takes the sweep directory and returns the receiver of the runs' live values.
    """
    deadline = time.monotonic() + request.get_time_limit_seconds()
    with raise_on_sigterm(), _plan_sweep(request, will_train=True) as sweep, ExitStack() as stack:
        directory, plan = sweep.sweep_directory, sweep.plan
        # A new directory is created only after every check has passed.
        if exists := is_sweep(directory):
            stack.enter_context(lock_directory(directory))
        store, allocator = sweep.read_state()
        sweep.check_runs(allocator.new_runs)
        workers: Workers = sweep.workers
        if request.scheduler is not None and allocator.new_runs:
            workers = stack.enter_context(closing(ClusterWorkers(request.scheduler)))
        if not exists:
            stack.enter_context(lock_directory(directory))
            store, allocator = sweep.read_state()

        store.save_command(allocator.record_state(plan.command))
        _log_plan(sweep, store, allocator.new_runs)
        command_line = plan.command.format_command_line(directory)
        try:
            if store.tables is not None and allocator.new_runs:
                writing.compact_pending_runs(store.tables)
            observer = create_observer(directory) if create_observer else None
            executor = Executor(allocator, workers, store, request.timeout, observer)
            with closing(workers):
                stop_reason = executor.train_runs(deadline)
            command = allocator.record_state(plan.command)
            store.save_command(command)
            tables = store.compact_tables()
        except KeyboardInterrupt, OSError:
            require_sweep_exists(directory)
            with suppress(OSError):  # on a full disk the pending files stay, and readers use them
                store.compact_tables()
            logger.warning("Stopped. Finished runs are saved. To continue:\n  %s", command_line)
            omit_stop_message()
            raise

    if stop_reason is StopReason.TIME_LIMIT:
        logger.warning("Stopped at the time limit. To continue:\n  %s", command_line)
    elif stop_reason is StopReason.IDENTICAL_FAILURES:
        logger.warning("Stopped early: every run is failing with the same error.")
    run_ids = dict.fromkeys(command.list_run_ids())
    if isinstance(allocator, AutoAllocator) and sweep.grid.auto:
        auto_seeds.log_unmet_goals(allocator, store, sweep.options, sweep.grid.auto.max_seeds)
        run_ids |= {
            Run(c, r.seed).id: None for c in store.plan.cells for r in store.list_records(c)
        }
    return SweepOutcome(tables, sweep.options, stop_reason, count_statuses(run_ids, tables))


def _log_plan(sweep: _PlannedSweep, store: SweepStore, runs: list[Run]) -> None:
    plan, cells = store.plan, format_count(len(store.plan.cells), "cell")
    if sweep.grid.auto:
        size, reused_count = f"{cells} with seeds=auto", len(store.completed_run_ids)
    else:
        size = f"{cells} × {format_count(len(plan.command.seeds), 'seed')}"
        reused_count = len(plan.cells) * len(plan.command.seeds) - len(runs)
    suffix = " in the first round" if sweep.grid.auto and runs else ""
    counts = f"{reused_count:,} reused, {len(runs):,} to train{suffix}"
    logger.info("%s in %s: %s.", size, sweep.sweep_directory, counts)
    for note in plan.notes if runs else ():
        logger.warning("%s", note)
