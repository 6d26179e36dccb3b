"""The driver's view of a sweep directory: its stored runs, and those that it adds."""

from dataclasses import replace
from pathlib import Path

from gaesweep.config.ids import split_run_id
from gaesweep.config.settings import Cell, Run
from gaesweep.execution import resume
from gaesweep.execution.plan import Plan
from gaesweep.storage import writing
from gaesweep.storage.directory import require_sweep_exists
from gaesweep.storage.manifest import Command
from gaesweep.storage.reading import Tables, read_tables
from gaesweep.storage.records import RunRecord, RunResult


class SweepStore:
    """Adds the runs of `plan` to `sweep_directory`. Writing requires the directory's lock.

    Attributes:
        tables: The directory's contents when this object was created; None if it is new.
        completed_run_ids: Of those, the runs of the plan's cells that need no training.
    """

    def __init__(self, sweep_directory: Path, plan: Plan, tables: Tables | None) -> None:
        self.sweep_directory, self.plan, self.tables = sweep_directory, plan, tables
        self.completed_run_ids = set(resume.list_completed_run_ids(plan.cells, tables))
        self._manifest = tables.manifest if tables else None
        self._extended_manifest = resume.extend_manifest(tables, plan)
        self._is_started = self._is_changed = False
        self._records: dict[str, dict[int, RunRecord]] = {cell.id: {} for cell in plan.cells}
        if tables is not None:
            for run_id, record in zip(tables.derived_run_ids, tables.records, strict=True):
                self._records.get(split_run_id(run_id)[0], {})[record.seed] = record

    def list_records(self, cell: Cell) -> list[RunRecord]:
        """Return the stored runs of `cell` by seed, including those that this object saved."""
        return [record for _, record in sorted(self._records[cell.id].items())]

    def save_command(self, command: Command) -> None:
        """Record `command` as the sweep's latest, unless sweep.yaml already does."""
        extended = self._extended_manifest
        manifest = replace(extended, commands=[*extended.commands[:-1], command])
        if manifest != self._manifest:
            if self._is_started:
                require_sweep_exists(self.sweep_directory)
            writing.write_manifest(self.sweep_directory, manifest)
            self._manifest, self._is_changed = manifest, True
        self._is_started = True

    def save_run(self, run: Run, result: RunResult, seconds: float, traceback: str) -> RunRecord:
        """Store `result`, and return its record, whose status is the final one.

        Args:
            run: The cell and seed.
            result: How the run ended.
            seconds: Its duration.
            traceback: That of a failed run; else empty.
        """
        environment = self.plan.environments[run.cell.env.key]
        self._is_changed = True
        self._records[run.cell.id][run.seed] = record = writing.store_run(
            self.sweep_directory,
            run,
            result,
            source=environment.source,
            simulator_versions=environment.probe.versions,
            seconds=seconds,
            traceback=traceback,
        )
        return record

    def compact_tables(self) -> Tables:
        """Move the pending runs into runs.csv and curves.csv, and return the whole sweep."""
        require_sweep_exists(self.sweep_directory)
        tables = self.tables
        if tables is None or self._is_changed:
            tables = read_tables(self.sweep_directory)
        # Without sweep.yaml, the order of the rows tells which source is current.
        is_reordered = self.tables is not None and self.tables.records != tables.records
        writing.compact_pending_runs(tables, reordered=is_reordered)
        return tables
