"""A sweep's runs, with the verdict on them."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import pandas as pd

from gaesweep.analysis.aggregate import AggregateMetrics, Group, aggregate_environments
from gaesweep.analysis.cells import CellSummary, summarize_cells
from gaesweep.analysis.filters import filter_runs
from gaesweep.analysis.groups import GroupComparison, compare_group
from gaesweep.analysis.metrics import check_metric, get_metric_definition
from gaesweep.analysis.options import ScoringOptions
from gaesweep.analysis.scoring import score_runs
from gaesweep.analysis.settings import (
    describe_settings,
    find_varying_keys,
    group_by_settings,
)
from gaesweep.analysis.tradeoff import Tradeoff, find_tradeoff
from gaesweep.config.columns import select_group_columns
from gaesweep.errors import InputError
from gaesweep.storage import reading
from gaesweep.storage.completeness import count_missing_runs_by_cell

_DEFAULT_OPTIONS = ScoringOptions()


@dataclass(frozen=True, eq=False, repr=False)
class Results:
    """A sweep, scored by one metric.

    Attributes:
        runs: A row per run, with its `score` as compared and its untrained `baseline`.
        comparisons: One for each group.
        missing: By cell id, how many runs were requested and have not ended.
    """

    tables: reading.Tables
    options: ScoringOptions
    runs: pd.DataFrame
    comparisons: list[GroupComparison]
    missing: Counter[str]

    @classmethod
    def from_tables(
        cls, tables: reading.Tables, options: ScoringOptions = _DEFAULT_OPTIONS
    ) -> Self:
        """Score the runs in `tables` and compare each group's cells, as `options` says."""
        if tables.runs.empty:
            raise InputError(
                f"{tables.sweep_directory} has no finished run yet; see `gaesweep status`"
            )
        check_metric(options.metric, tables.runs)
        # Scored before filtering, so that a filter does not change what a diverged run counts for.
        scored = score_runs(tables.runs, options.metric, options.minimize)
        try:
            runs = filter_runs(scored, options.only)
        except InputError as error:
            raise InputError(f"{error} (in {tables.sweep_directory})") from None
        removed, missing = scored.drop(runs.index), count_missing_runs_by_cell(tables)
        for cell_id in set(removed["cell"]):
            del missing[cell_id]
        groups = _group_cells(summarize_cells(runs, options, missing))
        names = _get_group_names([cells[0] for cells in groups.values()], tables)
        filters = dict.fromkeys(removed["group"], options.only)
        comparisons = [
            replace(compare_group(names[group_id], cells, options), only=filters.get(group_id, ()))
            for group_id, cells in groups.items()
        ]
        return cls(tables, options, runs, comparisons, missing)

    @property
    def sweep_directory(self) -> Path:
        return self.tables.sweep_directory

    @cached_property
    def current(self) -> list[GroupComparison]:
        """The comparisons of the groups that are not superseded."""
        return [comparison for comparison in self.comparisons if not comparison.superseded]

    @cached_property
    def curves(self) -> pd.DataFrame:
        """curves.csv: a row per run and point."""
        curves = self.tables.curves
        return curves[curves["run_id"].isin(self.runs["run_id"])] if self.options.only else curves

    @cached_property
    def summary(self) -> pd.DataFrame:
        """summary.csv: a row per cell."""
        return pd.DataFrame(
            comparison.make_row(cell)
            for comparison in self.comparisons
            for cell in comparison.cells
        )

    @cached_property
    def groups(self) -> list[Group]:
        """Each current group's comparison, with its rows of `runs`."""
        runs = dict(list(self.runs.groupby("group")))
        return [(comparison, runs[comparison.group_id]) for comparison in self.current]

    @cached_property
    def aggregate(self) -> AggregateMetrics | None:
        """The settings compared across environments; None if there are not two to compare."""
        return aggregate_environments(self.groups)

    @cached_property
    def _has_unstarted_cells(self) -> bool:
        return bool(self.missing.keys() - set(self.tables.runs["cell"]))

    def is_partial(self, comparison: GroupComparison) -> bool:
        """Whether `comparison` may lack runs. A cell with no run could be any group's."""
        return self._has_unstarted_cells or any(cell.missing_count for cell in comparison.cells)

    def find_tradeoff(self, comparison: GroupComparison) -> Tradeoff | None:
        """Return how learning speed and final performance disagree on `comparison`, if they do."""
        other = self._counterpart_comparisons.get(comparison.group_id)
        return find_tradeoff(comparison, other) if other else None

    @cached_property
    def _counterpart_comparisons(self) -> dict[str, GroupComparison]:
        """By group id, the current groups compared by the counterpart of the metric."""
        runs = self.tables.runs
        if (metric := get_metric_definition(self.options.metric, runs.columns).counterpart) is None:
            return {}
        options = replace(self.options, metric=metric)
        scored = score_runs(runs, metric, options.minimize).loc[self.runs.index]
        groups = _group_cells(summarize_cells(scored, options, self.missing))
        return {
            g.group_id: compare_group(g.name, groups[g.group_id], options) for g in self.current
        }

    def best_runs(self) -> pd.DataFrame:
        """The rows of `runs` for the best cell of each current group that has one."""
        cell_ids = [comparison.best.cell_id for comparison in self.current if comparison.best]
        return self.runs[self.runs["cell"].isin(cell_ids)]

    def __repr__(self) -> str:
        extent = f"{len(self.runs)} runs, by {self.options.metric}"
        return f"<Results of {self.sweep_directory}: {extent}>"


def _group_cells(cells: list[CellSummary]) -> dict[str, list[CellSummary]]:
    """Return `cells` by group id, with superseded groups last."""
    groups: dict[str, list[CellSummary]] = {}
    for cell in sorted(cells, key=lambda cell: cell.superseded):
        groups.setdefault(cell.group_id, []).append(cell)
    return groups


def _get_group_names(first_cells: list[CellSummary], tables: reading.Tables) -> dict[str, str]:
    """By group id: its environment, and what tells it from other groups of that environment."""
    origins = tables.manifest.list_current_origins() if tables.manifest else []
    paths = {origin.source: origin.display_path for origin in origins if origin.display_path}
    names = {}
    for superseded in (False, True):
        cells = [cell for cell in first_cells if cell.superseded == superseded]
        for same_env in group_by_settings(cells, ["env"]):
            keys = find_varying_keys(same_env, select_group_columns(same_env[0].settings))
            for cell in same_env:
                env, source = cell.settings["env"], cell.settings.get("source", "")
                settings = {**cell.settings, "source": paths.get(source, source)}
                details = [describe_settings(settings, keys), "superseded" * superseded]
                detail = ", ".join(filter(None, details))
                names[cell.group_id] = f"{env} ({detail})" if detail else str(env)
    return names
