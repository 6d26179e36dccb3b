"""What to run next, and the commands that reproduce a sweep."""

import shlex
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from gaesweep.analysis.filters import parse_filter
from gaesweep.analysis.groups import GroupComparison
from gaesweep.analysis.options import split_scoring_arguments
from gaesweep.analysis.results import Results
from gaesweep.analysis.settings import GRID, format_distinct_values
from gaesweep.config.defaults import DEFAULT_MAX_SEEDS
from gaesweep.config.ids import split_run_id
from gaesweep.execution.durations import format_duration
from gaesweep.reporting.formatting import format_list, has_verdicts
from gaesweep.stats.labels import Goal
from gaesweep.storage.completeness import list_unfinished_commands
from gaesweep.storage.manifest import Command
from gaesweep.storage.reading import list_current_commands
from gaesweep.storage.records import RunStatus
from gaesweep.terminal import format_count

_MAX_NAMES = 4
_REPEAT_CALL = "repeat the call of gaesweep.run"


class Step(NamedTuple):
    text: str
    commands: list[str]


def list_next_steps(results: Results, out: Path | None) -> list[Step]:
    """Return the advice on `results`. An unfinished sweep is only told to finish.

    Args:
        results: The sweep.
        out: The `--out` of the commands. None gives commands that name no path.
    """
    failed_ids = {cell.cell_id for g in results.current for cell in g.cells if cell.failed_count}
    if results.missing:
        commands = _list_finishing_commands(results, failed_ids | set(results.missing), out)
        return [_make_step("To finish the sweep", commands, _REPEAT_CALL)]
    steps = []
    if commands := _list_finishing_commands(results, failed_ids, out):
        steps.append(_make_step("To retry the failed runs", commands, _REPEAT_CALL))

    groups = [g for g in results.current if g.recommended and len(g.cells) > 1]
    if unlearned := [g for g in groups if g.learned is False]:
        text = "No learning is shown: raise steps, or check the rewards."
        steps.append(Step(_format_group_prefix(results, unlearned) + text, []))
    uncertified = [g for g in groups if g.provisional]
    extendable = _select_extendable_groups(uncertified)
    if exhausted := [
        g
        for g in uncertified
        if g not in extendable and has_verdicts(g) and not any(c.failed_count for c in g.cells)
    ]:
        text = "No cell can be certified within the seed limit: raise --margin or auto.max_seeds."
        steps.append(Step(_format_group_prefix(results, exhausted) + text, []))
    if results.options.goal == Goal.BEST and (
        limited := [g for g in extendable if (g.seeds_needed or 0) >= DEFAULT_MAX_SEEDS]
    ):
        text = (
            f"The margin is small for this noise: {DEFAULT_MAX_SEEDS} seeds, the default "
            "auto.max_seeds, may not certify a cell. A wider --margin needs fewer."
        )
        steps.append(Step(_format_group_prefix(results, limited) + text, []))
    if extendable:
        text = f"To certify a cell{_estimate_cost(results, extendable)}"
        steps.append(_make_auto_step(results, extendable, text, out, results.options.goal))
    elif not uncertified and (
        unsettled := _select_extendable_groups([g.range_comparison for g in groups])
    ):
        text = f"Optionally, to label undecided cells too{_estimate_cost(results, unsettled)}"
        steps.append(_make_auto_step(results, unsettled, text, out, Goal.RANGE))
    return steps


def list_commands(results: Results, cell_ids: set[str]) -> list[str]:
    """Return recorded commands that together request every run of some cells, oldest first.

    Args:
        results: The sweep.
        cell_ids: The cells.
    """

    def list_requested_runs(command: Command) -> set[str]:
        run_ids = {
            run_id for run_id in command.list_run_ids() if split_run_id(run_id)[0] in cell_ids
        }
        # seeds=auto also requests runs that its record does not list.
        return run_ids | (
            cell_ids & set(command.cells) if command.auto_finished is not None else set()
        )

    return [_format_command(c, None) for c in _select_commands(results, list_requested_runs)]


def is_shell_command(line: str) -> bool:
    """Return whether a shell can run `line`: it names no class of a notebook or script."""
    return "__main__:" not in line


def _list_finishing_commands(results: Results, cell_ids: set[str], out: Path | None) -> list[str]:
    commands = list_unfinished_commands(results.tables)
    return [_format_command(c, out) for c in commands if not cell_ids.isdisjoint(c.cells)]


def _select_extendable_groups(groups: Sequence[GroupComparison]) -> list[GroupComparison]:
    return [group for group in groups if any(cell.needs_seeds for cell in group.cells)]


def _select_commands(results: Results, get_items: Callable[[Command], set[str]]) -> list[Command]:
    """Return the current commands that have an item which no later command has, oldest first."""
    covered: set[str] = set()
    selected = []
    for command in reversed(list_current_commands(results.tables)):
        if items := get_items(command) - covered:
            covered |= items
            selected.append(command)
    return selected[::-1]


def _make_step(text: str, commands: list[str], python_alternative: str) -> Step:
    if all(map(is_shell_command, commands)):
        return Step(f"{text}:", commands)
    return Step(f"{text}, {python_alternative}.", [])


def _make_auto_step(
    results: Results, groups: Sequence[GroupComparison], text: str, out: Path | None, goal: Goal
) -> Step:
    cell_ids = {cell.cell_id for group in groups for cell in group.cells}
    commands = [
        _format_auto_command(results, command, out, goal)
        for command in _select_commands(results, lambda command: cell_ids & set(command.cells))
    ]
    text = _format_group_prefix(results, groups) + text
    goal_entry = f' and "auto.goal": "{goal}"' * (goal != Goal.BEST)
    if commands:
        return _make_step(text, commands, f'{_REPEAT_CALL} with "seeds": "auto"{goal_entry}')
    return Step(f"{text}, add seeds to the undecided cells. No command is recorded for them.", [])


def _format_auto_command(results: Results, command: Command, out: Path | None, goal: Goal) -> str:
    """Return `command` with `seeds=auto`, for the cells and the scoring of `results`."""
    replacements: dict[str, str | None] = {"auto.goal": None if goal == Goal.BEST else goal}
    if command.auto_finished:  # with the same limit, it would train nothing
        replacements["auto.max_seeds"] = None
    if any(parse_filter(text)[0] in GRID for text in results.options.only):
        runs = results.runs[results.runs["cell"].isin(command.cells)]
        replacements |= {key: ",".join(format_distinct_values(runs[key])) for key in GRID}
    overrides = [text for text in command.overrides if text.partition("=")[0] not in replacements]
    overrides += [f"{key}={value}" for key, value in replacements.items() if value]
    options = split_scoring_arguments(command.options)[1] + results.options.to_arguments()
    return _format_command(replace(command, overrides=overrides, options=options), out, "auto")


def _format_command(command: Command, out: Path | None, seeds: str | None = None) -> str:
    """Without `out`, the options that can name a path are left out, and the scoring is kept."""
    line = command.format_command_line(out, seeds)
    scoring = split_scoring_arguments(command.options)[0].to_arguments()
    return f"{line} {shlex.join(scoring)}" if out is None and scoring else line


def _estimate_cost(results: Results, groups: Sequence[GroupComparison]) -> str:
    """Return the likely number and duration of the further runs, in parentheses."""
    run_counts = pd.Series({g.group_id: g.estimated_extra_runs for g in groups}, dtype=float)
    if run_counts.isna().any() or not run_counts.sum():
        return ""
    text = f"roughly {format_count(int(run_counts.sum()), 'more run')}"
    done = results.runs[results.runs["status"] == RunStatus.DONE]
    seconds = run_counts * done.groupby("group")["seconds"].median().reindex(run_counts.index)
    if seconds.notna().all():
        text += f", {format_duration(max(1, seconds.sum()))} on one core"
    return f" ({text})"


def _format_group_prefix(results: Results, groups: Sequence[GroupComparison]) -> str:
    if len(results.current) == 1:
        return ""
    return f"{format_list([group.name for group in groups], _MAX_NAMES)}: "
