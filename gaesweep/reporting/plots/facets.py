"""Which of a group's cells share a figure, and the panels of such a figure."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from gaesweep.analysis.cells import CellSummary
from gaesweep.analysis.groups import GroupComparison
from gaesweep.analysis.settings import (
    GRID,
    describe_settings,
    find_varying_keys,
    group_by_settings,
    sort_by_settings,
)
from gaesweep.reporting.formatting import describe_filters, join_sentences
from gaesweep.terminal import format_count

MAX_PANELS = 6


class Panel(NamedTuple):
    """One line of `cells` along the swept axis, and the `comparison` that gave their verdicts."""

    title: str
    comparison: GroupComparison
    cells: list[CellSummary]


@dataclass(frozen=True)
class FacetGroup:
    """Some of a group's lines. Each becomes a panel, a series or a row of the heatmap.

    Attributes:
        partial: Whether runs may be missing from the group.
        page_number: From 1 if this is a part of a larger facet group, else 0.
    """

    comparison: GroupComparison
    lines: list[list[CellSummary]]
    partial: bool
    page_number: int = 0

    @cached_property
    def cells(self) -> list[CellSummary]:
        return [cell for line in self.lines for cell in line]

    @cached_property
    def values(self) -> list[float]:
        """The values on the swept axis."""
        return sorted({cell.settings[self.comparison.swept] for cell in self.cells})

    @cached_property
    def keys(self) -> list[str]:
        """The settings in which the lines differ."""
        return find_varying_keys([line[0] for line in self.lines], self.comparison.line_keys)

    @cached_property
    def panels(self) -> list[Panel]:
        return [
            Panel(describe_settings(line[0].settings, self.keys), self.comparison, line)
            for line in self.lines
        ]

    @property
    def title(self) -> str:
        shared = [key for key in self.comparison.line_keys if key not in self.keys]
        parts = [self.comparison.name, describe_settings(self.cells[0].settings, shared)]
        return ", ".join(filter(None, parts))

    @property
    def name(self) -> str:
        """The group's name, and what distinguishes this from its other facet groups."""
        shared = [key for key in list_line_axes(self.comparison) if key not in self.keys]
        settings = describe_settings(self.cells[0].settings, shared).replace("γ", "gamma")
        page = f"page {self.page_number}" * bool(self.page_number)
        return join_sentences(self.comparison.name, settings, page)

    def split_pages(self) -> list[FacetGroup]:
        """Return equal parts of at most `MAX_PANELS` lines."""
        page_count = math.ceil(len(self.lines) / MAX_PANELS)
        if page_count == 1:
            return [self]
        bounds = [len(self.lines) * index // page_count for index in range(page_count + 1)]
        return [
            replace(self, lines=self.lines[start:stop], page_number=number)
            for number, (start, stop) in enumerate(pairwise(bounds), 1)
        ]


def group_facets(comparison: GroupComparison, partial: bool) -> list[FacetGroup]:
    """Return one facet group if the lines fit or have one axis, else one per further setting.

    Args:
        comparison: The group.
        partial: Whether runs may be missing from it.
    """
    axes = list_line_axes(comparison)
    if len(comparison.lines) <= MAX_PANELS or len(axes) == 1:
        return [FacetGroup(comparison, comparison.lines, partial)]
    outer_keys = [key for key in axes if key not in GRID] if axes[0] in GRID else axes[1:]
    lines = {line[0]: line for line in comparison.lines}
    parts = group_by_settings(sort_by_settings(lines, outer_keys), outer_keys)
    return [FacetGroup(comparison, [lines[cell] for cell in part], partial) for part in parts]


def make_recommended_panel(comparison: GroupComparison, title: str) -> Panel:
    """Return the line through the recommended cell of `comparison`, named after `title`."""
    cell = comparison.recommended or comparison.best
    line = next((line for line in comparison.lines if cell in line), comparison.lines[0])
    settings = describe_settings(line[0].settings, list_line_axes(comparison))
    return Panel(", ".join(filter(None, [title, settings])), comparison, line)


def list_line_axes(comparison: GroupComparison) -> list[str]:
    """Return the settings that vary in `comparison`, except the swept one."""
    return [key for key in comparison.line_keys if key in comparison.axes]


def describe_omissions(panels: Sequence[Panel], *, partial: bool, scored: bool) -> str:
    """Return the note on the runs and cells that a figure lacks.

    Args:
        panels: The figure's panels.
        partial: Whether runs may be missing.
        scored: Whether it shows scores. Diverged runs have a score and no curve.
    """
    cells = [cell for panel in panels for cell in panel.cells]
    diverged_count = sum(cell.diverged_count for cell in cells)
    failed_count = sum(cell.failed_count for cell in cells)
    treatment = "at the worst score" if scored else "left out"
    return join_sentences(
        f"Diverged: {format_count(diverged_count, 'run')}, {treatment}." * bool(diverged_count),
        f"Failed: {format_count(failed_count, 'run')}, left out." * bool(failed_count),
        "Partial sweep." * partial,
        max(describe_filters(panel.comparison) for panel in panels),
    )
