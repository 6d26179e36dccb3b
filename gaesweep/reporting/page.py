"""HTML: report.html, which needs no network and runs no script, and the view in a notebook."""

import shlex
from base64 import b64encode
from collections.abc import Sequence
from itertools import groupby
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from gaesweep.analysis.interactions import Interaction
from gaesweep.analysis.results import Results
from gaesweep.analysis.settings import UNSET, describe_settings, format_distinct_values, list_values
from gaesweep.config.columns import select_setting_columns
from gaesweep.reporting.advice import is_shell_command, list_commands, list_next_steps
from gaesweep.reporting.findings import describe_group
from gaesweep.reporting.formatting import format_list
from gaesweep.reporting.methods import describe_methods
from gaesweep.reporting.tables import Table, build_group_table, build_shortfall_table
from gaesweep.reporting.text import describe_aggregate, describe_interaction, describe_missing_runs
from gaesweep.reporting.view import list_scoring_arguments
from gaesweep.storage.records import RunStatus

_MAX_FAILURES = 200
_MAX_VALUES = 50
_MAX_NOTEBOOK_ROWS = 100
_TEMPLATES = Environment(
    loader=PackageLoader("gaesweep.reporting", ""),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


class Image(NamedTuple):
    """A figure as `png`, with a `description` of its kind and the `subject` that it is about."""

    subject: str
    description: str
    png: bytes


def render_page(
    results: Results,
    tables: Sequence[Table],
    images: Sequence[Image],
    *,
    interactions: Sequence[Interaction] = (),
    skipped_count: int = 0,
    arguments: Sequence[str] = (),
) -> str:
    """Return report.html. It names no directory or date, so equal tables give equal bytes.

    Args:
        results: The sweep.
        tables: The tables to show.
        images: The figures to show, with those of one subject adjacent.
        interactions: The results of `--by`.
        skipped_count: How many figures were not drawn.
        arguments: Further arguments of the `gaesweep report` command that writes this page.
    """
    cells = [cell for comparison in results.comparisons for cell in comparison.cells]
    failures = _list_failures(results)
    commands = list_commands(results, {cell.cell_id for cell in cells if not cell.superseded})
    values = {
        key: format_distinct_values(results.runs[key].drop_duplicates().tolist())
        for key in [*select_setting_columns(results.runs.columns), "seed"]
    }
    filters = [argument for text in results.options.only for argument in ("--only", text)]
    report_arguments = [*list_scoring_arguments(results), *filters, *arguments]
    return _TEMPLATES.get_template("page.html.jinja").render(
        **_describe_results(results),
        title=format_list(list_values(cells, "env"), 4),
        interactions=list(map(describe_interaction, interactions)),
        steps=list_next_steps(results, None),
        figures=[
            (subject, [(image.description, b64encode(image.png).decode()) for image in group])
            for subject, group in groupby(images, lambda image: image.subject)
        ],
        skipped_count=skipped_count,
        tables=tables,
        failures=failures[:_MAX_FAILURES],
        omitted_failure_count=max(0, len(failures) - _MAX_FAILURES),
        methods=describe_methods(results),
        settings={k: format_list(v, _MAX_VALUES) for k, v in values.items() if v != [UNSET]},
        commands=list(filter(is_shell_command, commands)),
        report_command=shlex.join(["gaesweep", "report", "DIR", *report_arguments]),
    )


def render_notebook_view(results: Results) -> str:
    """Return the recommendation and the summary tables of `results` as an HTML fragment."""
    tables = [build_shortfall_table(results.aggregate)] if results.aggregate else []
    tables += [build_group_table(results, comparison) for comparison in results.current]
    return _TEMPLATES.get_template("notebook.html.jinja").render(
        **_describe_results(results), tables=tables, max_rows=_MAX_NOTEBOOK_ROWS
    )


def _describe_results(results: Results) -> dict[str, Any]:
    return {
        "aggregate": results.aggregate and describe_aggregate(results.aggregate),
        "groups": [describe_group(results, comparison) for comparison in results.comparisons],
        "partial": describe_missing_runs(results),
    }


def _list_failures(results: Results) -> list[tuple[str, int, str, str]]:
    """Return the cell, seed, status and error of each run that is not done."""
    names = {
        cell.cell_id: f"{group.name}, {describe_settings(cell.settings, group.keys)}"
        for group in results.comparisons
        for cell in group.cells
        if cell.diverged_count or cell.failed_count
    }
    runs = results.runs[results.runs["status"] != RunStatus.DONE].sort_values(["cell", "seed"])
    rows = runs[["cell", "seed", "status", "error"]].fillna({"error": ""}).itertuples(index=False)
    return [(names[cell_id], seed, status, error) for cell_id, seed, status, error in rows]
