"""Writing a sweep directory. The caller holds its lock."""

import math
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from gaesweep.config.columns import SCORES
from gaesweep.config.ids import format_setting
from gaesweep.config.settings import Run
from gaesweep.envs.data_files import describe_changed_file
from gaesweep.envs.redaction import redact_traceback
from gaesweep.envs.snapshot_store import save_snapshot
from gaesweep.envs.source import Source
from gaesweep.files import PARTIAL, write_atomically
from gaesweep.storage.cell_files import format_cell_file
from gaesweep.storage.data_records import record_data_files
from gaesweep.storage.directory import (
    CURVES,
    DATA_FILES,
    ERRORS,
    MANIFEST,
    MODELS,
    PENDING,
    RUNS,
    require_sweep_exists,
)
from gaesweep.storage.manifest import Manifest
from gaesweep.storage.pending import PendingRun, format_pending_run
from gaesweep.storage.reading import Tables
from gaesweep.storage.records import ModelFiles, RunRecord, RunResult, RunStatus
from gaesweep.storage.tables import escape_formula, format_curves_csv, format_runs_csv


def write_manifest(sweep_directory: Path, manifest: Manifest) -> None:
    """Write `manifest` as the sweep.yaml of `sweep_directory`."""
    write_atomically(sweep_directory / MANIFEST, manifest.to_yaml())


def write_tables(sweep_directory: Path, tables: Tables) -> None:
    """Write the curves.csv and then the runs.csv of `tables` into `sweep_directory`."""
    write_atomically(sweep_directory / CURVES, format_curves_csv(tables.curves))
    write_atomically(sweep_directory / RUNS, format_runs_csv(tables.records))


def store_run(
    sweep_directory: Path,
    run: Run,
    result: RunResult,
    *,
    source: Source,
    simulator_versions: Mapping[str, str],
    seconds: float,
    traceback: str = "",
) -> RunRecord:
    """Store one run and return its record. Its file in pending/ is written last, and commits it.

    Args:
        sweep_directory: The sweep. Raises SweepDeletedError if it no longer exists.
        run: The cell and seed.
        result: How the run ended.
        source: The source of its environment.
        simulator_versions: The versions that the sweep was planned with, by package name.
        seconds: The run's duration.
        traceback: The traceback of a failed run, for errors/.
    """

    def write_file(path: Path, content: bytes | str) -> None:
        _write_run_file(sweep_directory, path, content)

    def redact_error(text: str) -> str:
        redacted = redact_traceback(run.cell.env.redact(text))
        return redacted.encode(errors="backslashreplace").decode()

    if result.status is not RunStatus.FAILED:
        require_sweep_exists(sweep_directory)
        if changed := record_data_files(sweep_directory, run.cell.env, source, result.data_files):
            result = RunResult(RunStatus.FAILED, error=describe_changed_file(changed))
    if result.model is not None:
        files = ModelFiles(sweep_directory, run.id)
        if not files.cell.exists():
            write_file(
                files.cell, format_cell_file(run.cell, source, source.id and save_snapshot(source))
            )
        for path, content in (
            (files.normalizer, result.normalizer),
            (files.wrapper_state, result.wrapper_state),
            (files.model, result.model),
        ):
            if content is not None:
                write_file(path, content)
    traceback_path = sweep_directory / ERRORS / f"{run.id}.txt"
    if traceback:
        write_file(traceback_path, f"{redact_error(traceback)}\n")
    else:
        traceback_path.unlink(missing_ok=True)

    # A requested key that the environment never reported must not look unrecorded on resume.
    requested_keys = run.cell.env.info_keys if result.status is RunStatus.DONE else ()
    scores, extra_columns = split_scores(dict.fromkeys(requested_keys, math.nan) | result.scores)
    record = RunRecord(
        run_id=run.id,
        seed=run.seed,
        settings=run.cell.columns,
        status=result.status,
        scores=scores,
        extra_columns=extra_columns,
        versions={**simulator_versions, **result.versions},
        error=escape_formula(redact_error(result.error)),
        seconds=round(seconds, 2),
    )
    write_pending_run(sweep_directory, PendingRun(record, result.curve))
    return record


def write_pending_run(sweep_directory: Path, run: PendingRun) -> None:
    """Write `run` into the pending/ of `sweep_directory`, from which readers take it at once."""
    path = sweep_directory / PENDING / f"{run.record.run_id}.json"
    _write_run_file(sweep_directory, path, format_pending_run(run))


def split_scores(scores: Mapping[str, float]) -> tuple[dict[str, float], dict[str, str]]:
    """Return `scores` as the `scores` and the `extra_columns` of a `RunRecord`."""
    values = {name: float(score) for name, score in scores.items()}
    return (
        {name: value for name, value in values.items() if name in SCORES and math.isfinite(value)},
        {
            name: format_setting(value if math.isfinite(value) else math.nan)
            for name, value in values.items()
            if name not in SCORES
        },
    )


def compact_pending_runs(tables: Tables, *, reordered: bool = False) -> None:
    """Move the pending runs into the tables, and delete the files of interrupted writes.

    Args:
        tables: The sweep, as read while holding its lock.
        reordered: Whether to rewrite the tables even if no run is pending.
    """
    sweep_directory = tables.sweep_directory
    if tables.pending_paths or reordered:
        require_sweep_exists(sweep_directory)
        write_tables(sweep_directory, tables)
    patterns = [
        *(f".{name}.*{PARTIAL}" for name in (MANIFEST, RUNS, CURVES)),
        *(f"{name}/.*{PARTIAL}" for name in (PENDING, ERRORS, MODELS, DATA_FILES)),
    ]
    partial_paths = [path for pattern in patterns for path in sweep_directory.glob(pattern)]
    for path in [*tables.pending_paths, *partial_paths]:
        path.unlink(missing_ok=True)
    for name in (PENDING, ERRORS):
        with suppress(OSError):  # missing, or not empty
            (sweep_directory / name).rmdir()


def _write_run_file(sweep_directory: Path, path: Path, content: bytes | str) -> None:
    require_sweep_exists(sweep_directory)
    try:
        write_atomically(path, content)
    except FileNotFoundError:
        require_sweep_exists(sweep_directory)
        raise
