"""The recommendation as text for the terminal."""

import io
import re
import textwrap
from collections.abc import Sequence

lazy import rich.console
lazy import rich.table

from gaesweep.analysis.aggregate import AggregateMetrics
from gaesweep.analysis.interactions import Interaction
from gaesweep.analysis.results import Results
from gaesweep.analysis.settings import describe_settings, get_symbol
from gaesweep.reporting.advice import list_next_steps
from gaesweep.reporting.findings import describe_group
from gaesweep.reporting.formatting import format_estimate, format_list, make_number_formatter
from gaesweep.reporting.tables import Table, build_interaction_table, build_shortfall_table
from gaesweep.terminal import escape_control_characters, format_count

_WIDTH = 100
_LABEL_WIDTH = 13
_MAX_SHORTFALL_ROWS = 10
_MAX_NAMES = 4
_UNBREAKABLE = re.compile(
    r"\([^()]{,50}\)|[γλ]=[\d.]+( to [\d.]+|, [\d.]+){,6}( at \S+( [\d.]+[,;]?){,6})?"
)


def format_summary(results: Results, interactions: Sequence[Interaction] = ()) -> str:
    """Return the recommendation for each group of `results`, the `interactions` and the advice."""
    blocks = []
    if aggregate := results.aggregate:
        table = _format_table(build_shortfall_table(aggregate), _MAX_SHORTFALL_ROWS)
        blocks.append(f"{_wrap_text(describe_aggregate(aggregate))}\n{table}")
    for comparison in results.comparisons:
        name, headline, findings = describe_group(results, comparison)
        lines = [_wrap_text(text, f"  {label:<{_LABEL_WIDTH}}") for label, text in findings]
        blocks.append("\n".join([f"{name}: {headline}", *lines]))
    for interaction in interactions:
        table = _format_table(build_interaction_table(interaction))
        blocks.append(f"{_wrap_text(describe_interaction(interaction))}\n{table}")
    if notice := describe_missing_runs(results):
        blocks.append(notice)
    for step in list_next_steps(results, results.sweep_directory):
        blocks.append("\n  ".join([_wrap_text(step.text), *step.commands]))
    return "\n\n".join(blocks)


def describe_missing_runs(results: Results) -> str:
    """Return the notice that `results` is a partial sweep, or an empty string."""
    if not results.missing:
        return ""
    runs = format_count(results.missing.total(), "run")
    cells = format_count(len(results.missing), "cell")
    return f"Partial sweep: it lacks {runs} of {cells}, so the recommendation may change."


def describe_aggregate(aggregate: AggregateMetrics) -> str:
    """Return the one setting to use in all the environments of `aggregate`."""
    best, count = aggregate.best, len(aggregate.environments)
    scope = "Both" if count == 2 else f"All {count:,}"
    return (
        f"{f'Across {count:,}' if aggregate.left_out else scope} environments: use "
        f"{describe_settings(best.settings, aggregate.keys)}. Of the {len(aggregate.rows):,} "
        "settings that they share, it has the highest mean normalised score: "
        f"{format_estimate(best.mean, make_number_formatter('z.2f'))}."
        + f" Left out: {format_list(list(aggregate.left_out), _MAX_NAMES)}."
        * bool(aggregate.left_out)
    )


def describe_interaction(interaction: Interaction) -> str:
    """Say whether the best value on the swept axis shifts with the key of `interaction`."""
    swept, key = get_symbol(interaction.swept), get_symbol(interaction.key)
    conclusion = {
        True: f"the best {swept} shifts with {key}: no {swept} is within the margin at every {key}",
        False: f"the best {swept} need not shift with {key}: one {swept} is good at every {key}",
        None: f"these seeds do not show whether the best {swept} shifts with {key}",
    }[interaction.shifts]
    return f"{interaction.name}: {conclusion}"


def _wrap_text(text: str, prefix: str = "") -> str:
    # textwrap does not break at a no-break space, so each range and interval stays on one line.
    text = _UNBREAKABLE.sub(lambda match: match[0].replace(" ", "\N{NO-BREAK SPACE}"), text)
    return textwrap.fill(
        text,
        _WIDTH,
        initial_indent=prefix,
        subsequent_indent=" " * len(prefix),
        break_long_words=False,
        break_on_hyphens=False,
    ).replace("\N{NO-BREAK SPACE}", " ")


def _format_table(table: Table, max_rows: int | None = None) -> str:
    grid = rich.table.Table(box=None, pad_edge=False)
    for column in table.columns:
        justify: rich.console.JustifyMethod = "right" if column.numeric else "left"
        grid.add_column(escape_control_characters(column.header), justify=justify, overflow="fold")
    rows = table.rows
    for row in rows[:max_rows]:
        grid.add_row(*(escape_control_characters(text).replace("−", "-") for text in row))
    output = io.StringIO()
    rich.console.Console(
        file=output,
        width=_WIDTH - 2,
        color_system=None,
        force_jupyter=False,
        markup=False,
        emoji=False,
    ).print(grid)
    lines = output.getvalue().splitlines()
    if omitted := len(rows) - grid.row_count:
        lines.append(f"and {omitted:,} more")
    return "\n".join(f"  {line}".rstrip() for line in lines)
