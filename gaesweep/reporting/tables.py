"""The summary as tables of rounded text, which each output format then renders."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from gaesweep.analysis.aggregate import AggregateMetrics
from gaesweep.analysis.cells import CellSummary
from gaesweep.analysis.groups import GroupComparison
from gaesweep.analysis.interactions import Interaction
from gaesweep.analysis.results import Results
from gaesweep.analysis.settings import HasSettings, describe_settings, format_value, get_symbol
from gaesweep.reporting.findings import describe_ranges, is_likely_good
from gaesweep.reporting.formatting import (
    NumberFormatter,
    describe_filters,
    describe_margin,
    describe_metric,
    format_interval,
    format_list,
    has_verdicts,
    join_sentences,
    make_number_formatter,
    make_score_formatter,
)
from gaesweep.stats.intervals import Estimate
from gaesweep.terminal import NO_VALUE, format_probability

_MAX_NAMES = 12


class Column(NamedTuple):
    """A `header` and an entry per row, all plain text. A `numeric` column is aligned right."""

    header: str
    entries: list[str]
    numeric: bool = True


class Table(NamedTuple):
    """A table for people to read.

    Attributes:
        highlighted_row: The index of the recommended row, which is set in bold.
        row_classes: Each row's verdict, if the rows have verdicts.
    """

    title: str
    caption: str
    columns: list[Column]
    highlighted_row: int | None = None
    row_classes: Sequence[str] = ()

    @property
    def rows(self) -> list[tuple[str, ...]]:
        return list(zip(*(column.entries for column in self.columns), strict=True))


def build_tables(results: Results, interactions: Sequence[Interaction] = ()) -> list[Table]:
    """Return a table for each group of `results`, for each of `interactions`, and the aggregate."""
    tables = [build_group_table(results, comparison) for comparison in results.comparisons]
    tables += map(build_interaction_table, interactions)
    if results.aggregate:
        tables += [build_shortfall_table(results.aggregate), _build_iqm_table(results.aggregate)]
    return tables


def build_group_table(results: Results, comparison: GroupComparison) -> Table:
    """Return a row for each cell of `comparison`, one of the groups of `results`."""
    cells = [cell for line in comparison.lines for cell in line]
    format_score = make_score_formatter(comparison, typographic=True)
    optional_counts = {
        "diverged": [cell.diverged_count for cell in cells],
        "failed": [cell.failed_count for cell in cells],
        "missing": [cell.missing_count for cell in cells],
    }
    columns = [
        *_make_setting_columns(cells, comparison.keys),
        Column("seeds", [str(cell.n) for cell in cells]),
        *(
            Column(name, list(map(str, counts)))
            for name, counts in optional_counts.items()
            if any(counts)
        ),
        *_make_estimate_columns(
            "mean", [Estimate(c.mean, c.ci_low, c.ci_high) for c in cells], format_score
        ),
    ]
    judged = has_verdicts(comparison)
    caption = join_sentences(
        f"Scores are {describe_metric(results)}.",
        "The sweep is partial." * (results.is_partial(comparison) and not comparison.superseded),
        describe_filters(comparison),
        describe_margin([comparison], "P is the probability"),
        "The gap is the distance from the best cell. ★ marks the recommended cell." * judged,
    )
    if not judged:
        return Table(comparison.name, caption, columns)
    columns += [
        Column("gap ≤", [format_score(cell.gap_high) for cell in cells]),
        Column("P", [format_probability(cell.p_within_margin) for cell in cells]),
        Column("verdict", [cell.verdict + " ★" * cell.is_recommended for cell in cells], False),
    ]
    recommended_row = [cell.is_recommended for cell in cells].index(True)
    return Table(comparison.name, caption, columns, recommended_row, [c.verdict for c in cells])


def build_interaction_table(interaction: Interaction) -> Table:
    """Return the recommended settings for each value of the key of `interaction`."""
    key, levels = interaction.key, interaction.levels
    keys = list(dict.fromkeys([interaction.swept, *(k for level in levels for k in level.axes)]))

    def make_column(
        header: str, describe: Callable[[GroupComparison, CellSummary], str], numeric: bool = True
    ) -> Column:
        entries = [
            describe(level, level.recommended) if level.recommended else NO_VALUE
            for level in levels
        ]
        return Column(header, entries, numeric)

    columns = [
        *_make_setting_columns([level.cells[0] for level in levels], [key]),
        make_column("use", lambda _, cell: describe_settings(cell.settings, keys), False),
        make_column(
            "mean", lambda level, cell: make_score_formatter(level, typographic=True)(cell.mean)
        ),
        make_column(
            "P",
            lambda level, cell: (
                format_probability(cell.p_within_margin) if has_verdicts(level) else NO_VALUE
            ),
        ),
        make_column(
            "likely good",
            lambda level, _: (
                has_verdicts(level) * describe_ranges(level, is_likely_good) or NO_VALUE
            ),
            False,
        ),
    ]
    caption = (
        f"The cells of each {get_symbol(key)} are compared among themselves. P is the probability "
        "that the cell to use is within the margin of the best of them."
    )
    return Table(f"{interaction.name}, by {get_symbol(key)}", caption, columns)


def build_shortfall_table(aggregate: AggregateMetrics) -> Table:
    """Return each shared setting's mean normalised score and its shortfall, the best first."""
    rows = sorted(aggregate.rows, key=lambda row: (row is not aggregate.best, row.shortfall.value))
    format_number = make_number_formatter("z.2f", typographic=True)
    columns = [
        *_make_setting_columns(rows, aggregate.keys),
        Column("runs", [str(row.run_count) for row in rows]),
        Column("mean", [format_number(row.mean.value) for row in rows]),
        *_make_estimate_columns("shortfall", [row.shortfall for row in rows], format_number),
    ]
    columns[-1].entries[0] = ""  # the best setting's shortfall is zero by definition
    caption = join_sentences(
        describe_normalization(aggregate),
        "The shortfall is the distance from the highest mean; its intervals are pointwise.",
    )
    return Table("Across environments", caption, columns, highlighted_row=0)


def describe_normalization(aggregate: AggregateMetrics) -> str:
    """Name the environments of `aggregate`, their scale, and the groups that it leaves out."""
    left_out = [f"{name} ({reason})" for name, reason in aggregate.left_out.items()]
    return join_sentences(
        f"Over {format_list(aggregate.environments, _MAX_NAMES)}.",
        "In each, 0 is the untrained policy's score and 1 the best cell's mean.",
        f"Left out: {format_list(left_out, _MAX_NAMES)}." * bool(left_out),
    )


def describe_robust_metrics(aggregate: AggregateMetrics) -> str:
    """Define the IQM and the probability of improvement over the reference of `aggregate`."""
    reference = describe_settings(aggregate.reference.settings, aggregate.keys)
    return (
        "IQM is the interquartile mean of the normalised scores. "
        f"P(improvement) is the probability that a run beats one with {reference}."
    )


def _build_iqm_table(aggregate: AggregateMetrics) -> Table:
    rows, format_number = aggregate.rows, make_number_formatter("z.2f", typographic=True)
    columns = [
        *_make_setting_columns(rows, aggregate.keys),
        *_make_estimate_columns("IQM", [row.iqm for row in rows], format_number),
        *_make_estimate_columns("P(improvement)", [row.improvement for row in rows], format_number),
    ]
    return Table("IQM across environments", describe_robust_metrics(aggregate), columns)


def _make_setting_columns(items: Sequence[HasSettings], keys: list[str]) -> list[Column]:
    return [
        Column(get_symbol(key), [format_value(item.settings.get(key)) for item in items], False)
        for key in keys
    ]


def _make_estimate_columns(
    header: str, estimates: list[Estimate], format_number: NumberFormatter
) -> list[Column]:
    return [
        Column(header, [format_number(estimate.value) for estimate in estimates]),
        Column("95% interval", [format_interval(e.low, e.high, format_number) for e in estimates]),
    ]
