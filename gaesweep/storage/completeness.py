"""Which of the requested runs have ended, and which are missing."""

from collections import Counter
from collections.abc import Iterable

from gaesweep.config.ids import split_run_id
from gaesweep.storage.manifest import Command
from gaesweep.storage.reading import Tables, list_current_commands
from gaesweep.storage.records import RunStatus


def get_run_statuses(tables: Tables) -> dict[str, RunStatus]:
    """Return the status of each run in `tables`, by the id that its settings and seed give it."""
    statuses = map(RunStatus, tables.runs["status"].tolist())
    return dict(zip(tables.derived_run_ids, statuses, strict=True))


def list_missing_run_ids(tables: Tables, run_ids: Iterable[str] | None = None) -> list[str]:
    """Return the ids of the requested runs that have no row in `tables`.

    Args:
        tables: The sweep.
        run_ids: The requested runs. By default, those of the current recorded commands. A command
            with `seeds=auto` requests its initial seeds and its current round.
    """
    if run_ids is None:
        commands = list_current_commands(tables)
        run_ids = (run_id for command in commands for run_id in command.list_run_ids())
    ended = set(tables.derived_run_ids)
    return [run_id for run_id in dict.fromkeys(run_ids) if run_id not in ended]


def count_missing_runs_by_cell(tables: Tables) -> Counter[str]:
    """Return the number of missing runs by cell id. A cell with none is left out."""
    return Counter(split_run_id(run_id)[0] for run_id in list_missing_run_ids(tables))


def get_completed_run_ids(tables: Tables) -> set[str]:
    """Return the ids of the runs that are done or diverged. A failed run is to be retried."""
    statuses = get_run_statuses(tables)
    return {run_id for run_id, status in statuses.items() if status is not RunStatus.FAILED}


def list_unfinished_commands(tables: Tables) -> list[Command]:
    """Return the commands with runs left that no later command covers, oldest first."""
    covered_ids = get_completed_run_ids(tables)
    failed_ids = get_run_statuses(tables).keys() - covered_ids
    covered_cells: set[str] = set()
    unfinished = []
    for command in reversed(list_current_commands(tables)):
        run_ids = set(command.list_run_ids())
        if command.auto_finished is not None:  # its record omits the runs of earlier rounds
            cell_ids = set(command.cells)
            run_ids.update(run_id for run_id in failed_ids if split_run_id(run_id)[0] in cell_ids)
        # A later `seeds=auto` command on the same cells has taken over their allocation.
        needs_seeds = command.auto_finished is False and not covered_cells.issuperset(command.cells)
        if needs_seeds or not covered_ids.issuperset(run_ids):
            covered_ids.update(run_ids)
            unfinished.append(command)
        if command.auto_finished is not None:
            covered_cells.update(command.cells)
    return unfinished[::-1]
