"""Reading a sweep directory: its tables, merged with the runs that are still pending."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from gaesweep.config.columns import BINS, CURVE_COLUMNS
from gaesweep.config.ids import format_run_id, split_run_id
from gaesweep.errors import InputError
from gaesweep.storage.directory import CURVES, MANIFEST, PENDING, RUNS, is_sweep
from gaesweep.storage.errors import CorruptFileError
from gaesweep.storage.frames import build_curves_frame, build_runs_frame
from gaesweep.storage.manifest import Command, Manifest, read_manifest
from gaesweep.storage.pending import PendingRun, read_pending_runs
from gaesweep.storage.records import RunRecord, RunStatus
from gaesweep.storage.tables import read_curves_csv, read_runs_csv

_SORT_COLUMNS = ("env", "superseded", "group", "gamma", "gae_lambda", "cell", "seed")

logger = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Tables:
    """The contents of a sweep directory.

    Attributes:
        sweep_directory: The directory.
        runs: The columns of runs.csv, and the derived `cell`, `group` and `superseded`.
        curves: The columns of curves.csv.
        manifest: The contents of sweep.yaml, if it exists.
        records: The rows of `runs` as records, in the same order.
        pending_paths: The files of those runs that are not yet in the tables.
    """

    sweep_directory: Path
    runs: pd.DataFrame
    curves: pd.DataFrame
    manifest: Manifest | None
    records: list[RunRecord] = field(default_factory=list)
    pending_paths: list[Path] = field(default_factory=list)

    @cached_property
    def derived_run_ids(self) -> list[str]:
        """The id that follows from each run's settings and seed.

        It differs from the `run_id` column only where a row was edited.
        """
        cells, seeds = self.runs["cell"].tolist(), self.runs["seed"].tolist()
        return list(map(format_run_id, cells, seeds, strict=True))


def read_tables(sweep_directory: Path) -> Tables:
    """Read `sweep_directory`. This takes no lock, and is safe while a sweep is writing."""
    if not is_sweep(sweep_directory):
        problem = f"has no {RUNS}" if sweep_directory.is_dir() else "is not a directory"
        raise InputError(f"{sweep_directory} {problem}. Expected the --out of `gaesweep run`.")
    while True:
        modification_times = _get_modification_times(sweep_directory)
        try:
            return _read_files(sweep_directory)
        except InputError:
            if _get_modification_times(sweep_directory) == modification_times:
                raise


def build_tables(
    sweep_directory: Path,
    records: Sequence[RunRecord],
    curves: pd.DataFrame,
    manifest: Manifest | None,
    new_runs: Iterable[PendingRun] = (),
) -> Tables:
    """Return `records` and `curves` as sorted, validated tables.

    Args:
        sweep_directory: The directory that they belong to.
        records: The rows of runs.csv.
        curves: The rows of curves.csv.
        manifest: The contents of sweep.yaml, if it exists.
        new_runs: Runs to add. Each replaces any stored run of its id, and inherits the extra
            columns that it lacks. A run that is done is replaced only by another that is done.
    """
    records, curves = _merge_runs(records, curves, new_runs)
    runs = build_runs_frame(records, manifest)
    _validate_tables(sweep_directory, runs, curves)
    ascending = [column != "superseded" for column in _SORT_COLUMNS]
    runs = runs.sort_values(list(_SORT_COLUMNS), ascending=ascending)
    run_indices = pd.Index(runs["run_id"]).get_indexer(curves["run_id"])
    curves = curves.iloc[np.lexsort((curves["step"], run_indices))].reset_index(drop=True)
    records = [records[index] for index in runs.index]
    return Tables(sweep_directory, runs.reset_index(drop=True), curves, manifest, records)


def list_current_commands(tables: Tables) -> list[Command]:
    """Return the recorded commands, oldest first, without their superseded cells."""
    if tables.manifest is None:
        return []
    runs, commands = tables.runs, tables.manifest.commands
    current_origins = {origin.key for origin in tables.manifest.list_current_origins()}
    superseded_cells = set(runs["cell"][runs["superseded"]])
    current_cells = set(runs["cell"]) - superseded_cells
    latest_numerics = max((c.settings.get("numerics", 0) for c in commands), default=0)
    current_commands = []
    for command in {tuple(command.overrides): command for command in commands}.values():
        cells = set(command.cells) - superseded_cells
        for origin in command.origins:
            if origin.key not in current_origins:
                cells.difference_update(origin.cells)
        if command.settings.get("numerics", 0) < latest_numerics:
            cells &= current_cells  # the others can no longer be trained
        if cells:
            current_commands.append(
                replace(command, cells=[c for c in command.cells if c in cells])
            )
    return current_commands


def list_library_versions(tables: Tables) -> dict[str, list[str]]:
    """Return, by library name, each version that trained a run in `tables.records`."""
    commands = tables.manifest.commands if tables.manifest else []
    by_cell = {cell: c.versions for c in commands if c.versions for cell in c.cells}
    versions: dict[str, dict[str, None]] = defaultdict(dict)
    for record, cell in zip(tables.records, tables.runs["cell"].tolist(), strict=True):
        for name, version in (by_cell.get(cell, {}) | record.versions).items():
            versions[name][version] = None
    return {name: list(distinct) for name, distinct in versions.items()}


def _get_modification_times(sweep_directory: Path) -> list[int]:
    paths = [sweep_directory / name for name in (RUNS, CURVES, PENDING)]
    with suppress(FileNotFoundError):
        return [path.stat().st_mtime_ns for path in paths if path.exists()]
    return []


def _read_files(sweep_directory: Path) -> Tables:
    # The reverse of the order of writing, so that a run which is compacted meanwhile is seen.
    pending = read_pending_runs(sweep_directory)
    manifest = read_manifest(path) if (path := sweep_directory / MANIFEST).exists() else None
    records = read_runs_csv(path) if (path := sweep_directory / RUNS).exists() else []
    path = sweep_directory / CURVES
    curves = read_curves_csv(path) if path.exists() else build_curves_frame({})
    tables = build_tables(sweep_directory, records, curves, manifest, pending.values())
    _warn_of_split_cell(tables)
    return replace(tables, pending_paths=list(pending))


def _warn_of_split_cell(tables: Tables) -> None:
    """An edit to a setting in only some rows of a cell moves those runs to another cell."""
    unedited = {record.run_id for record in tables.records}.intersection(tables.derived_run_ids)
    if len(unedited) == len(tables.records):
        return
    cell_ids = {split_run_id(run_id)[0] for run_id in unedited}
    for record in tables.records:
        with suppress(ValueError):  # an id that the user chose
            if record.run_id not in unedited and split_run_id(record.run_id)[0] in cell_ids:
                logger.warning(
                    "%s: the settings or seed of run %s were edited, so they no longer match its "
                    "id. It is scored under the edited values.",
                    tables.sweep_directory / RUNS,
                    record.run_id,
                )
                return


def _merge_runs(
    records: Sequence[RunRecord], curves: pd.DataFrame, new_runs: Iterable[PendingRun]
) -> tuple[Sequence[RunRecord], pd.DataFrame]:
    stored = {record.run_id: record for record in records}
    new_records, new_curves = [], {}
    for record, curve in new_runs:
        if old := stored.get(record.run_id):
            if old.status is RunStatus.DONE and record.status is not RunStatus.DONE:
                continue
            record = replace(record, extra_columns=old.extra_columns | record.extra_columns)
        new_records.append(record)
        new_curves[record.run_id] = curve
    if not new_records:
        return records, curves

    is_replaced = curves["run_id"].isin(new_curves.keys())
    added = build_curves_frame(new_curves).set_index(["run_id", "step"])
    replaced = curves[is_replaced].drop_duplicates(["run_id", "step"]).set_index(["run_id", "step"])
    for column in replaced.columns.difference(CURVE_COLUMNS, sort=False):
        inherited = replaced[column].reindex(added.index)
        added[column] = added[column].fillna(inherited) if column in added else inherited
    return (
        [*(record for record in records if record.run_id not in new_curves), *new_records],
        pd.concat([curves[~is_replaced], added.reset_index()], ignore_index=True),
    )


def _validate_tables(sweep_directory: Path, runs: pd.DataFrame, curves: pd.DataFrame) -> None:
    def make_error(name: str, cause: str) -> CorruptFileError:
        path = sweep_directory / name
        return CorruptFileError(path, cause if path.exists() else "the file is missing")

    duplicates = runs["run_id"][runs.duplicated("run_id") | runs.duplicated(["cell", "seed"])]
    if len(duplicates):
        cause = f"run {duplicates.iloc[0]} has the id, or the settings and seed, of another row"
        raise make_error(RUNS, cause)
    point_counts = curves["run_id"].value_counts()
    if len(unknown := point_counts.index.difference(runs["run_id"].tolist())):
        cause = f"it lacks {len(unknown):,} of the runs in {CURVES}, such as {unknown[0]}"
        raise make_error(RUNS, cause)
    done_ids = runs["run_id"][runs["status"] == RunStatus.DONE]
    point_counts = point_counts.reindex(done_ids, fill_value=0)
    if len(invalid := point_counts[point_counts != BINS]):
        cause = f"expected {BINS} points for run {invalid.index[0]}, got {invalid.iloc[0]}"
        raise make_error(CURVES, cause)
    if len(duplicates := curves["run_id"][curves.duplicated(["run_id", "step"])]):
        raise make_error(CURVES, f"run {duplicates.iloc[0]} has two points at one step")
