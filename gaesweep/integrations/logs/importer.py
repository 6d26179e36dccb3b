"""Importing logs into a sweep directory. Nothing is written unless every log can be read."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from gaesweep.analysis.metrics import check_metric
from gaesweep.errors import InputError
from gaesweep.integrations.logs.cleanrl_logs import read_cleanrl_run
from gaesweep.integrations.logs.discovery import find_log_directories
from gaesweep.integrations.logs.records import LoggedRun, NotPpoError
from gaesweep.integrations.logs.sb3_logs import read_sb3_runs
from gaesweep.integrations.logs.scoring import LOG_COLUMN, score_logged_run
from gaesweep.integrations.logs.settings import GivenSettings, parse_given_settings
from gaesweep.storage.directory import MANIFEST, check_sweep_directory, is_sweep
from gaesweep.storage.frames import build_runs_frame
from gaesweep.storage.locking import lock_directory
from gaesweep.storage.manifest import Manifest
from gaesweep.storage.pending import PendingRun
from gaesweep.storage.reading import Tables, read_tables
from gaesweep.storage.records import RunRecord, RunStatus
from gaesweep.storage.writing import compact_pending_runs, write_manifest, write_pending_run
from gaesweep.terminal import format_count

MAX_WARNINGS = 10

logger = logging.getLogger(__name__)


def import_logs(
    paths: Iterable[Path],
    overrides: Iterable[str],
    sweep_directory: Path,
    metric: str | None = None,
) -> Tables:
    """Add the PPO runs that are logged under `paths` to `sweep_directory`; return its tables.

    Args:
        paths: Log files, or directories to search.
        overrides: `KEY=VALUE` for each setting that the logs lack.
        sweep_directory: A sweep directory, which is created if necessary.
        metric: A score that the new or the stored runs must have.
    """
    given = parse_given_settings(overrides)
    check_sweep_directory(sweep_directory)
    runs: dict[str, PendingRun] = {}
    run_count = 0
    for logged_run in _read_runs(list(paths), given):
        run, run_count = score_logged_run(logged_run), run_count + 1
        earlier = runs.get(run.record.run_id)
        if _is_improvement(run.record, earlier and earlier.record):
            runs[run.record.run_id] = run

    if metric is not None:
        records = [*_read_stored_records(sweep_directory), *(run.record for run in runs.values())]
        check_metric(metric, build_runs_frame(records, None))

    with lock_directory(sweep_directory):
        stored = {record.run_id: record for record in _read_stored_records(sweep_directory)}
        new_runs = [
            run for id_, run in runs.items() if _is_improvement(run.record, stored.get(id_))
        ]
        if not (sweep_directory / MANIFEST).exists():
            write_manifest(sweep_directory, Manifest({}, []))
        for run in new_runs:
            write_pending_run(sweep_directory, run)
        tables = read_tables(sweep_directory)
        compact_pending_runs(tables)
    _log_summary(sweep_directory, [run.record for run in new_runs], run_count - len(new_runs))
    return tables


def _read_stored_records(sweep_directory: Path) -> list[RunRecord]:
    return read_tables(sweep_directory).records if is_sweep(sweep_directory) else []


def _read_runs(paths: list[Path], given: GivenSettings) -> Iterator[LoggedRun]:
    skipped: list[str] = []
    has_runs = False

    @contextmanager
    def handle_errors(path: Path) -> Iterator[None]:
        try:
            yield
        except NotPpoError as error:
            skipped.append(f"{path} is not a PPO run: {error}")
        except OSError as error:
            raise InputError(f"Cannot read {error.filename or path}: {error.strerror}.") from None

    for directory in find_log_directories(paths):
        runs: list[LoggedRun] = []
        if directory.monitor_paths:
            with handle_errors(directory.path):
                runs += read_sb3_runs(directory, given)
        for path in directory.event_paths:
            with handle_errors(path):
                runs += filter(None, [read_cleanrl_run(path, given)])
        has_runs |= bool(runs)
        yield from runs
    if not has_runs:
        cause = skipped[0] if skipped else "the event files have no charts/episodic_return"
        raise InputError(
            f"Found no run to import in {paths[0]}: {cause}. Expected PPO's Monitor files from "
            "SB3 or RL Zoo, or its event files from CleanRL."
        )
    _log_warnings([f"Skipped: {message}." for message in skipped])


def _is_improvement(record: RunRecord, earlier: RunRecord | None) -> bool:
    """Return whether to store `record`, given an `earlier` one with the same settings and seed."""
    if earlier is None:
        return True
    if RunStatus.FAILED in (record.status, earlier.status):
        return earlier.status is RunStatus.FAILED and record.error != earlier.error
    metrics = ("auc", "final_return")
    if any(record.scores.get(metric) != earlier.scores.get(metric) for metric in metrics):
        first, second = (r.extra_columns.get(LOG_COLUMN) or r.run_id for r in (earlier, record))
        raise InputError(
            f"{first} and {second} have the same settings and seed={record.seed}, but different "
            "episodes. Import one of them, or import them separately, each with the KEY=VALUE "
            "in which it differs."
        )
    return False


def _log_summary(sweep_directory: Path, records: list[RunRecord], skipped_count: int) -> None:
    counts = Counter(record.status for record in records)
    logger.info(
        "Imported %s into %s: %d done, %d interrupted, %d diverged.%s",
        format_count(len(records), "run"),
        sweep_directory,
        *(counts[status] for status in (RunStatus.DONE, RunStatus.FAILED, RunStatus.DIVERGED)),
        f" Skipped {skipped_count:,} whose settings and seed were imported already."
        if skipped_count
        else "",
    )
    _log_warnings([f"{r.extra_columns[LOG_COLUMN]}: {r.error}." for r in records if r.error])


def _log_warnings(messages: list[str]) -> None:
    for message in messages[:MAX_WARNINGS]:
        logger.warning("%s", message)
    if len(messages) > MAX_WARNINGS:
        logger.warning("And %d more.", len(messages) - MAX_WARNINGS)
