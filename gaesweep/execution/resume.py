"""Reconciling a plan with the runs that its sweep directory already holds."""

from collections.abc import Iterable
from importlib import metadata

from gaesweep.config.ids import split_run_id
from gaesweep.config.settings import NUMERICS, Cell
from gaesweep.errors import InputError
from gaesweep.execution.plan import Plan
from gaesweep.storage.completeness import get_completed_run_ids
from gaesweep.storage.directory import RUNS
from gaesweep.storage.errors import CorruptFileError
from gaesweep.storage.manifest import Manifest
from gaesweep.storage.reading import Tables
from gaesweep.storage.records import TRAINING_LIBRARIES, RunRecord, RunStatus


def list_completed_run_ids(cells: Iterable[Cell], tables: Tables | None) -> list[str]:
    """Return the ids of the runs of `cells`, with any seed, that need no training.

    A run needs training if it is missing, has failed, or is done but lacks a requested info key.
    Raises CorruptFileError if a row of one of `cells` was edited.
    """
    if tables is None:
        return []
    cells_by_id, completed = {cell.id: cell for cell in cells}, get_completed_run_ids(tables)
    run_ids = []
    for record, run_id in zip(tables.records, tables.derived_run_ids, strict=True):
        if run_id != record.run_id:
            _check_edited_record(record, cells_by_id, tables)
        cell = cells_by_id.get(split_run_id(run_id)[0])
        if cell and run_id in completed and not _needs_info_keys(record, cell):
            run_ids.append(run_id)
    return run_ids


def check_versions(plan: Plan, tables: Tables) -> None:
    """Raise InputError if `plan` would pool runs from two versions of a simulator."""
    versions_by_env = {
        record.settings["env"]: record.versions
        for record in tables.records
        if record.numerics == NUMERICS
    }
    if not versions_by_env:
        return
    # The manifest has the versions that were last accepted.
    accepted = tables.manifest.versions if tables.manifest else {}
    for env in {cell.env.key: cell.env for cell in plan.cells}.values():
        used = versions_by_env.get(env.columns["env"], {})
        stored, installed = used | accepted, plan.environments[env.key].probe.versions
        # One simulator can be packaged under two names, such as box2d and box2d-py.
        renamed = min(used.keys() - installed - set(TRAINING_LIBRARIES), default=None)
        for package, version in installed.items():
            stored_package = package if package in stored else renamed
            if stored_package and (stored_package, stored[stored_package]) != (package, version):
                requirement = f"{stored_package}=={stored[stored_package]}"
                raise InputError(
                    f"{package} is now {version}, and {tables.sweep_directory} was trained with "
                    f"{requirement}. Run pip install {requirement}, choose a new --out, "
                    "or pass --accept-versions to pool the runs of both."
                )


def extend_manifest(tables: Tables | None, plan: Plan) -> Manifest:
    """Return the manifest of `tables`, if any, with the command of `plan` as its latest.

    An earlier command none of whose runs ended, such as a mistyped one, is dropped.
    """
    manifest = tables.manifest if tables and tables.manifest else Manifest({}, [])
    versions = manifest.versions | {name: metadata.version(name) for name in TRAINING_LIBRARIES}
    for environment in plan.environments.values():
        versions |= environment.probe.versions
    ended, latest = set(tables.derived_run_ids if tables else ()), plan.command
    earlier = [
        command
        for command in manifest.commands
        if (command.cells, command.seeds) != (latest.cells, latest.seeds)
        and not ended.isdisjoint(command.list_run_ids())
    ]
    return Manifest(versions, [*earlier, latest])


def _needs_info_keys(record: RunRecord, cell: Cell) -> bool:
    is_recorded = all(record.extra_columns.get(key) for key in cell.env.info_keys)
    return record.status is RunStatus.DONE and not is_recorded


def _check_edited_record(record: RunRecord, cells_by_id: dict[str, Cell], tables: Tables) -> None:
    """Training its cell again would replace the row, and keeping it would split the cell."""
    try:
        cell_id, seed = split_run_id(record.run_id)
    except ValueError:
        return
    if cell := cells_by_id.get(cell_id):
        expected = {**cell.columns, "seed": str(seed)}
        actual = {**record.settings, "seed": str(record.seed)}
        column = next(c for c in expected | actual if expected.get(c, "") != actual.get(c, ""))
        raise CorruptFileError(
            tables.sweep_directory / RUNS,
            f"expected {expected.get(column) or 'an empty cell'} in column {column} of run "
            f"{record.run_id}, got {actual.get(column) or 'an empty cell'}",
            "Restore the value, which may have been rounded by a spreadsheet",
        )
