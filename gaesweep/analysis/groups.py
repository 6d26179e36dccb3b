"""The comparison of one group's cells: the recommendation, the margin and the verdicts."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from gaesweep.analysis.cells import CellSummary
from gaesweep.analysis.options import ScoringOptions
from gaesweep.analysis.settings import (
    GRID,
    Settings,
    find_varying_keys,
    group_by_settings,
    is_number,
    sort_by_settings,
)
from gaesweep.analysis.verdicts import VerdictRules, label_unstable_cell
from gaesweep.config.columns import select_group_columns
from gaesweep.config.defaults import DEFAULT_MAX_SEEDS
from gaesweep.stats.labels import Goal, Verdict

_UNIT_INTERVAL_KEYS = (*GRID, "value_lambda")
# The time to simulate `seeds=auto` grows faster than the number of cells.
MAX_PROJECTED_CELLS = 500


class Edge(NamedTuple):
    """An axis on which the recommended cell has the lowest or the highest value tried."""

    key: str
    side: str
    extendable: bool
    whole_grid: bool  # False if other lines of a ragged grid, or filtered cells, may reach further


@dataclass(frozen=True, eq=False)
class GroupComparison:
    """What one group's runs show.

    Attributes:
        cells: In the order of the grid.
        baseline: The untrained policy's score; NaN if unknown.
        learned: Whether any cell beats that score; None without the runs or the baseline to tell.
        no_update: Whether training ends before any update can affect the metric.
        only: The filters, if they removed cells of this group.
    """

    name: str
    cells: list[CellSummary]
    options: ScoringOptions
    baseline: float
    margin: float
    learned: bool | None = None
    no_update: bool = False
    only: tuple[str, ...] = ()

    @cached_property
    def best(self) -> CellSummary | None:
        """The cell with the best mean. None if superseded, with `no_update` or without a score."""
        return next((cell for cell in self.cells if cell.is_best), None)

    @cached_property
    def recommended(self) -> CellSummary | None:
        """The cell likeliest to be within the margin. None whenever `best` is."""
        return next((cell for cell in self.cells if cell.is_recommended), None)

    @property
    def margin_given(self) -> bool:
        return self.options.margin is not None

    @property
    def has_margin(self) -> bool:
        """Whether the margin is meaningful: a default one needs a gain to be a fraction of."""
        return self.margin_given or self.learned is not False

    @property
    def group_id(self) -> str:
        return self.cells[0].group_id

    @property
    def superseded(self) -> bool:
        return self.cells[0].superseded

    @property
    def settings(self) -> Settings:
        """The settings that its cells must share: the environment's and the budget."""
        first = self.cells[0].settings
        return {key: first[key] for key in select_group_columns(first)}

    @cached_property
    def axes(self) -> list[str]:
        """The settings in which the cells differ, without `numerics` if `engine` implies it."""
        axes = find_varying_keys(self.cells, self.cells[0].settings)
        engines = group_by_settings(self.cells, ["engine"])  # an imported cell has no numerics
        if any(find_varying_keys(cells, ["numerics"]) for cells in engines):
            return axes
        return [key for key in axes if key != "numerics"]

    @cached_property
    def keys(self) -> list[str]:
        """The settings that name a cell: γ, λ and any further axis."""
        return [*GRID, *(key for key in self.axes if key not in GRID)]

    @property
    def swept(self) -> str:
        return choose_swept_axis(self.axes)

    @cached_property
    def judged(self) -> bool:
        """Whether two cells have the two scores that a comparison needs."""
        return sum(cell.n >= 2 for cell in self.cells) >= 2 and self.best is not None

    @property
    def provisional(self) -> bool:
        """Whether a cell is recommended without being shown good."""
        return self.recommended is not None and self.recommended.verdict != Verdict.GOOD

    @cached_property
    def line_keys(self) -> list[str]:
        """The settings that name a line of `lines`."""
        return [key for key in self.keys if key != self.swept]

    @cached_property
    def lines(self) -> list[list[CellSummary]]:
        """The cells in lines along the swept axis, one for each setting of the other axes."""
        return group_by_settings(
            sort_by_settings(self.cells, [*self.line_keys, self.swept]), self.line_keys
        )

    @cached_property
    def tied(self) -> list[CellSummary]:
        """The cells that have the best score on every seed, if several do: it has saturated."""
        top = self.best.mean if self.best else math.nan
        cells = [c for c in self.cells if c.mean == top and c.std == 0 and not c.diverged_count]
        return cells if len(cells) > 1 else []

    @cached_property
    def edges(self) -> list[Edge]:
        """The axes on which the recommended cell is outermost."""
        if self.recommended is None or self.recommended in self.tied:
            return []
        edges = (self._find_edge(self.recommended, key) for key in self.axes if key != "numerics")
        return [edge for edge in edges if edge]

    @property
    def seeds_needed(self) -> int | None:
        """The largest seed count that `seeds=auto` is likely to reach; None if none, or unknown."""
        return max(self._projected_counts.values(), default=None)

    @property
    def estimated_extra_runs(self) -> int | None:
        """The number of runs that `seeds=auto` is likely to add; None without a basis for it."""
        if not self.judged or len(self.cells) > MAX_PROJECTED_CELLS:
            return None
        return sum(count - cell.n for cell, count in self._projected_counts.items())

    def make_row(self, cell: CellSummary) -> dict[str, Any]:
        """Return the row of summary.csv for `cell`, which is one of `cells`."""
        return cell.to_row(self.options.metric, self.reported_margin)

    @property
    def reported_margin(self) -> float:
        """The margin, or NaN if no cell was compared."""
        return self.margin if self.best else math.nan

    @cached_property
    def range_comparison(self) -> GroupComparison:
        """The same verdicts, with the `needs_seeds` and the estimates of `auto.goal=range`."""
        return compare_group(self.name, self.cells, replace(self.options, goal=Goal.RANGE))

    @cached_property
    def _projected_counts(self) -> dict[CellSummary, int]:
        """The likely final seed count of each cell that would get more."""
        needs_seeds = self.judged and any(cell.needs_seeds for cell in self.cells)
        if not needs_seeds or len(self.cells) > MAX_PROJECTED_CELLS:
            return {}
        counts = VerdictRules(self.cells, self.options).project_seed_counts()
        projected = {
            cell: max(counts.get(cell.cell_id, 0), cell.n + cell.needs_seeds) for cell in self.cells
        }
        return {cell: count for cell, count in projected.items() if count > cell.n}

    def _find_edge(self, cell: CellSummary, key: str) -> Edge | None:
        def list_numbers(cells: list[CellSummary]) -> list[float]:
            return sorted({c.settings[key] for c in cells if is_number(c.settings[key])})

        # In a ragged grid what counts is the line through the cell, if there is one.
        other_keys = [other for other in self.axes if other != key]
        line = group_by_settings([cell, *self.cells], other_keys)[0][1:]
        value, values = cell.settings[key], list_numbers(line if len(line) > 1 else self.cells)
        if not is_number(value) or len(values) < 2 or value not in (values[0], values[-1]):
            return None
        side, index = ("lowest", 0) if value == values[0] else ("highest", -1)
        at_limit = value == 0 or (value == 1 and key in _UNIT_INTERVAL_KEYS)
        whole_grid = value == list_numbers(self.cells)[index] and not self.only
        return Edge(key, side, not at_limit, bool(whole_grid))


def choose_swept_axis(axes: list[str]) -> str:
    """Return the axis along which ranges are given: λ, unless `axes` has γ and not λ."""
    return "gamma" if "gamma" in axes and "gae_lambda" not in axes else "gae_lambda"


def compare_group(
    name: str,
    cells: list[CellSummary],
    options: ScoringOptions,
    max_seeds: int = DEFAULT_MAX_SEEDS,
) -> GroupComparison:
    """Compare cells with the best of them.

    Args:
        name: The group's name.
        cells: Its cells, or some of them, in the order of the grid.
        options: The margin, confidence and goal, and what the cells were scored by.
        max_seeds: The seed count at which a cell needs no more.
    """
    cells = [cell.clear_comparison() for cell in cells]
    no_update = all(cell.precedes_update for cell in cells)
    if cells[0].superseded:
        cells = [replace(cell, verdict=Verdict.SUPERSEDED) for cell in cells]
    elif no_update:
        cells = [replace(cell, could_be_best=True) for cell in cells]
    elif any(cell.n and cell.done_count for cell in cells):
        rules = VerdictRules(cells, options, max_seeds)
        return GroupComparison(
            name, rules.assign_verdicts(), options, rules.baseline, rules.margin, rules.learned
        )
    else:
        cells = [label_unstable_cell(c, False, max_seeds) if c.n else c for c in cells]
    return GroupComparison(name, cells, options, math.nan, options.margin or 0.0, None, no_update)
