"""Allocators decide which runs a sweep trains.

`seeds=auto` proceeds in rounds. A group's next round is a function of exactly the runs of its
earlier rounds, so it does not depend on the number of workers or on the order of completion. The
round in progress is saved, so that a resumed sweep finishes it before the next decision.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import count, islice, zip_longest

from gaesweep.config.settings import Cell, Run
from gaesweep.execution.competitors import GroupKey, get_group_key
from gaesweep.storage.manifest import Command
from gaesweep.terminal import format_probability
lazy from gaesweep.analysis.allocation import SeedDecision


class Allocator:
    """Allocates a fixed list of `runs`."""

    is_adaptive = False

    def __init__(self, runs: list[Run]) -> None:
        self.new_runs = list(runs)

    def take_runs(self) -> list[Run]:
        """Return the runs that have become necessary since the last call."""
        runs, self.new_runs = self.new_runs, []
        return runs

    def complete_run(self, run: Run) -> None:
        """Record that `run` is stored, with any status."""

    def predict_runs(self) -> Iterator[Run]:
        """Yield the runs that later rounds will probably take, for workers that are idle."""
        return iter(())

    def describe_leader(self) -> str:
        """Name the cell that leads so far; empty if that is unknown."""
        return ""

    def record_state(self, command: Command) -> Command:
        """Return `command` with the state that a resumed sweep needs."""
        return command


@dataclass
class SeedGroup:
    """The state of cells that compete with each other."""

    cells: list[Cell] = field(default_factory=list)
    pending_run_ids: set[str] = field(default_factory=set)
    decision: SeedDecision | None = None

    def get_leader(self) -> Cell | None:
        leader_id = self.decision and self.decision.leader
        return next((cell for cell in self.cells if cell.id == leader_id), None)


class AutoAllocator(Allocator):
    """Adds rounds of seeds to each group until `decide` asks for no more.

    Args:
        cells: The cells that may get seeds.
        runs: The runs to finish before the first decision.
        stored_runs: The runs of `cells` that the sweep already has.
        max_seeds: The limit for one cell. `decide` must respect it.
        decide: Maps a group's cells to a decision on all their stored runs.
    """

    is_adaptive = True

    def __init__(
        self,
        cells: list[Cell],
        runs: list[Run],
        stored_runs: Iterable[Run],
        max_seeds: int,
        decide: Callable[[list[Cell]], SeedDecision],
    ) -> None:
        super().__init__(runs)
        self._max_seeds, self._decide = max_seeds, decide
        groups: defaultdict[GroupKey, SeedGroup] = defaultdict(SeedGroup)
        self._groups_by_cell = {cell.id: groups[get_group_key(cell.columns)] for cell in cells}
        self.groups = list(groups.values())
        for cell in cells:
            self._groups_by_cell[cell.id].cells.append(cell)
        self._seeds_by_cell: dict[str, set[int]] = {cell.id: set() for cell in cells}
        for run in stored_runs:
            self._seeds_by_cell[run.cell.id].add(run.seed)
        self._mark_pending(runs)
        for group in self.groups:
            if not group.pending_run_ids:
                self._start_round(group)

    def complete_run(self, run: Run) -> None:
        group = self._groups_by_cell[run.cell.id]
        group.pending_run_ids.remove(run.id)
        if not group.pending_run_ids:
            self._start_round(group)

    def record_state(self, command: Command) -> Command:
        run_ids = sorted(run_id for group in self.groups for run_id in group.pending_run_ids)
        return replace(command, auto_finished=not run_ids, round_run_ids=run_ids)

    def predict_runs(self) -> Iterator[Run]:
        # A cell that needs seeds in this round probably needs more in the next.
        cells = [
            cell
            for group in self.groups
            for cell in group.cells
            if group.decision is None or cell.id in group.decision.extra_seeds
        ]
        return _interleave_runs(
            self._generate_new_runs(cell, self._max_seeds - len(self._seeds_by_cell[cell.id]))
            for cell in cells
        )

    def describe_leader(self) -> str:
        unfinished = [group for group in self.groups if group.pending_run_ids]
        for group in unfinished:
            if group.decision is not None and (leader := group.get_leader()) is not None:
                label = _format_cell_label(leader, group.cells)
                probability = format_probability(group.decision.p_within_margin)
                text = f"leader {label}, {probability} within the margin"
                if len(self.groups) == 1:
                    return text
                return f"{len(unfinished)} of {len(self.groups)} groups left; {leader.env} {text}"
        return ""

    def _start_round(self, group: SeedGroup) -> None:
        group.decision = decision = self._decide(group.cells)
        runs = list(
            _interleave_runs(
                self._generate_new_runs(cell, decision.extra_seeds.get(cell.id, 0))
                for cell in group.cells
            )
        )
        self._mark_pending(runs)
        self.new_runs += runs

    def _mark_pending(self, runs: list[Run]) -> None:
        for run in runs:
            self._groups_by_cell[run.cell.id].pending_run_ids.add(run.id)
            self._seeds_by_cell[run.cell.id].add(run.seed)

    def _generate_new_runs(self, cell: Cell, run_count: int) -> Iterator[Run]:
        """Yield `run_count` runs with the smallest seeds that `cell` has not used."""
        used_seeds = self._seeds_by_cell[cell.id]
        runs = (Run(cell, seed) for seed in count() if seed not in used_seeds)
        return islice(runs, max(run_count, 0))


def _interleave_runs(runs_by_cell: Iterable[Iterator[Run]]) -> Iterator[Run]:
    return (run for runs in zip_longest(*runs_by_cell) for run in runs if run is not None)


def _format_cell_label(cell: Cell, cells: list[Cell]) -> str:
    """Format γ, λ and each other setting in which `cell` differs from one of `cells`."""
    columns = cell.columns
    varying = [
        f"{key}={text}"
        for key, text in columns.items()
        if key not in ("gamma", "gae_lambda")
        and text
        and any(other.columns.get(key) != text for other in cells)
    ]
    return " ".join([f"γ={columns['gamma']}", f"λ={columns['gae_lambda']}", *varying])
