"""Which figures a sweep gets, in what order, and under what names."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import partial
from itertools import batched

import pandas as pd
from matplotlib.figure import Figure

from gaesweep.analysis.curves import compute_mean_curves, compute_mean_diagnostics
from gaesweep.analysis.interactions import Interaction
from gaesweep.analysis.results import Results
from gaesweep.config.columns import RETURN
from gaesweep.config.ids import compute_digest, make_slug
from gaesweep.errors import InputError
from gaesweep.reporting.formatting import format_list, list_info_keys
from gaesweep.reporting.plots.aggregate import draw_aggregate
from gaesweep.reporting.plots.curves import RETURN_LABEL, draw_curves
from gaesweep.reporting.plots.diagnostics import draw_diagnostics
from gaesweep.reporting.plots.facets import FacetGroup, group_facets, make_recommended_panel
from gaesweep.reporting.plots.heatmap import draw_heatmap
from gaesweep.reporting.plots.interaction import draw_interaction
from gaesweep.reporting.plots.layout import FigureOptions
from gaesweep.reporting.plots.scores import draw_scores
from gaesweep.reporting.plots.style import use_style
from gaesweep.reporting.view import make_file_slug

# Drawing is most of a report's time. The cost is counted in panels, and these take five seconds.
MAX_COST = 115
_COST_PER_FIGURE = 2
_CELLS_PER_COST_UNIT = 15
_MAX_COSTED_CELLS = 600  # beyond this a heatmap has no labels
_MAX_TASK_PANELS = 12
_ALL_ENVIRONMENTS = "All environments"


class FigureKind(StrEnum):
    """The start of a figure's file name, in the order of priority when there are too many."""

    INTERACTION = "interaction"
    ENVIRONMENTS = "environments"
    TASKS = "tasks"
    SCORES = "scores"
    CURVES = "curves"
    HEATMAP = "heatmap"
    DIAGNOSTICS = "diagnostics"


@dataclass(frozen=True)
class FigurePlan:
    """A figure that has not been drawn yet.

    Attributes:
        name: Its file name, without the view's suffix and the extension.
        short_name: The name without the group, such as "curves" or "curves-is_success".
        subject: The cells or environments that it shows.
        description: What it shows of them.
        is_primary: Whether it shows a recommended cell, or no single group.
    """

    kind: FigureKind
    name: str
    short_name: str
    subject: str
    description: str
    draw: Callable[[FigureOptions], Figure]
    cost: float = 0
    is_primary: bool = True

    def draw_figure(self, options: FigureOptions) -> Figure:
        """Draw it with `options`, in gaesweep's style."""
        with use_style():
            return self.draw(options)


def plan_figures(results: Results, interactions: Sequence[Interaction] = ()) -> list[FigurePlan]:
    """Return every figure of `results` and of the `interactions`, in the order of the page."""
    curves = {
        column: compute_mean_curves(results.runs, results.curves, column).query("n > 0")
        for column in [RETURN, *list_info_keys(results)]
    }
    curves = {
        column: frame.set_axis(frame.index.remove_unused_levels())
        for column, frame in curves.items()
    }
    plans = [
        FigurePlan(
            FigureKind.INTERACTION,
            f"interaction-{make_file_slug(interaction.name)}",
            FigureKind.INTERACTION,
            f"{interaction.name}, by {interaction.key}",
            "Probability of being within the margin",
            partial(draw_interaction, interaction),
        )
        for interaction in interactions
        if any(level.recommended for level in interaction.levels)
    ]
    if aggregate := results.aggregate:
        kind = FigureKind.ENVIRONMENTS
        draw = partial(draw_aggregate, aggregate, results.options.metric)
        plans.append(FigurePlan(kind, kind, kind, _ALL_ENVIRONMENTS, "Normalised scores", draw))
    plans += _plan_task_figures(results, curves[RETURN])
    diagnostics = compute_mean_diagnostics(results.runs, results.curves)
    for comparison, runs in results.groups:
        for facets in group_facets(comparison, results.is_partial(comparison)):
            plans += _plan_facet_figures(facets, runs, curves, diagnostics)
    return make_names_unique(plans)


def limit_figures(plans: Sequence[FigurePlan]) -> list[FigurePlan]:
    """Return the most important of `plans`, up to a total cost of about `MAX_COST`."""
    kinds, selected_names, cost = list(FigureKind), set(), 0.0
    for plan in sorted(plans, key=lambda plan: (not plan.is_primary, kinds.index(plan.kind))):
        if cost >= MAX_COST:
            break
        selected_names.add(plan.name)
        cost += plan.cost
    return [plan for plan in plans if plan.name in selected_names]


def find_figure(plans: Sequence[FigurePlan], name: str) -> FigurePlan:
    """Return the one of `plans` with the full or short `name`.

    A short name gives the figure with the recommended cell. With several groups, "scores" and
    "curves" give the figure with a panel for each.
    """
    task_name = {FigureKind.SCORES.value: "tasks", FigureKind.CURVES.value: "tasks-curves"}.get(
        name
    )
    matches = (
        [plan for plan in plans if plan.name == name]
        or [plan for plan in plans if plan.short_name == task_name]
        or [plan for plan in plans if plan.short_name == name and plan.is_primary]
        or [plan for plan in plans if plan.short_name == name]
    )
    if len(matches) == 1:
        return matches[0]
    names = [p.name for p in matches] or list(dict.fromkeys(str(p.short_name) for p in plans))
    if not names:
        raise InputError("Cannot plot: no current run has a score.")
    raise InputError(f"name must be one of {format_list(names, 20)}, got {name!r}.")


def make_names_unique(plans: Iterable[FigurePlan]) -> list[FigurePlan]:
    """Rename those of `plans` whose file names collide, with case ignored."""
    unique: dict[str, FigurePlan] = {}
    for plan in plans:
        while plan.name.lower() in unique:
            plan = replace(plan, name=plan.name + compute_digest(plan.subject, "_"))
        unique[plan.name.lower()] = plan
    return list(unique.values())


def _plan_task_figures(results: Results, curves: pd.DataFrame) -> Iterator[FigurePlan]:
    """Plan the figures with a panel per group, which show the line through its recommendation."""
    groups = [comparison for comparison in results.current if comparison.best]
    if len(groups) < 2:
        return
    for index, batch in enumerate(batched(groups, _MAX_TASK_PANELS, strict=False)):
        panels = [make_recommended_panel(comparison, comparison.name) for comparison in batch]
        is_partial = any(map(results.is_partial, batch))
        page = f"-{index + 1}" * (len(groups) > _MAX_TASK_PANELS)
        title = "Each environment" + ", at its recommended settings" * any(
            len(g.lines) > 1 for g in batch
        )
        draw = partial(
            draw_scores, panels, title, runs=results.runs, share_y=False, partial=is_partial
        )
        cost = _COST_PER_FIGURE + len(panels)
        yield FigurePlan(
            FigureKind.TASKS, f"tasks{page}", "tasks", _ALL_ENVIRONMENTS, "Scores", draw, cost
        )
        if panels := [p for p in panels if any(cell.cell_id in curves.index for cell in p.cells)]:
            draw = partial(draw_curves, panels, curves, title, shared=False, partial=is_partial)
            name = "tasks-curves"
            yield FigurePlan(
                FigureKind.CURVES,
                name + page,
                name,
                _ALL_ENVIRONMENTS,
                "Learning curves",
                draw,
                cost,
            )


def _plan_facet_figures(
    facets: FacetGroup,
    runs: pd.DataFrame,
    curves: dict[str, pd.DataFrame],
    diagnostics: dict[str, pd.DataFrame],
) -> Iterator[FigurePlan]:
    if not any(cell.n for cell in facets.cells):
        return
    pages = [page for page in facets.split_pages() if any(cell.n for cell in page.cells)]
    for page in pages:
        draw = partial(draw_scores, page.panels, page.title, runs=runs, partial=page.partial)
        yield _make_plan(FigureKind.SCORES, page, "Score of each seed", draw, len(page.lines))
    for column, frame in curves.items():
        label, key = (RETURN_LABEL, "") if column == RETURN else (column, column)
        for page in pages:
            if any(cell.cell_id in frame.index for cell in page.cells):
                draw = partial(
                    draw_curves, page.panels, frame, page.title, label=label, partial=page.partial
                )
                yield _make_plan(
                    FigureKind.CURVES, page, f"{label} over training", draw, len(page.lines), key
                )
    yield _make_plan(FigureKind.HEATMAP, facets, "Heatmap", partial(draw_heatmap, facets), 2)
    for page in pages:
        cell_ids = [cell.cell_id for cell in page.cells]
        if recorded := {k: t for k, t in diagnostics.items() if t["n"].reindex(cell_ids).any()}:
            draw = partial(draw_diagnostics, page, recorded)
            yield _make_plan(
                FigureKind.DIAGNOSTICS, page, "Training diagnostics", draw, len(recorded)
            )


def _make_plan(
    kind: FigureKind,
    facets: FacetGroup,
    description: str,
    draw: Callable[[FigureOptions], Figure],
    panel_count: int,
    info_key: str = "",
) -> FigurePlan:
    short_name = f"{kind}-{make_slug(info_key, '-', 32)}" if info_key else kind
    cell_cost = min(len(facets.cells), _MAX_COSTED_CELLS) / _CELLS_PER_COST_UNIT
    return FigurePlan(
        kind,
        f"{short_name}-{make_file_slug(facets.name)}",
        short_name,
        facets.title,
        description,
        draw,
        cost=_COST_PER_FIGURE + panel_count + cell_cost,
        is_primary=any(cell.is_recommended for cell in facets.cells),
    )
