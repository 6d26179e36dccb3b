"""Numbers and phrases that the terminal, the tables, the figures and the page share."""

import math
from collections.abc import Callable, Iterable, Sequence

from gaesweep.analysis.groups import GroupComparison
from gaesweep.analysis.options import ScoringOptions
from gaesweep.analysis.results import Results
from gaesweep.analysis.settings import format_value
from gaesweep.config.columns import CURVE_COLUMNS, get_score_columns
from gaesweep.stats.intervals import Estimate
from gaesweep.terminal import NO_VALUE, format_count

_METRIC_DESCRIPTIONS = {
    "auc": "the mean return over training",
    "final_return": "the return over the last tenth of training",
    "eval_return": "the return of the final policy with deterministic actions",
}
_METRIC_LABELS = {
    "auc": "Mean return (auc)",
    "final_return": "Final return",
    "eval_return": "Evaluation return",
}
_MAX_DIGITS = 13  # significant ones; further digits of a mean are rounding error

type NumberFormatter = Callable[[float], str]


def format_list(items: Sequence[str], max_items: int, separator: str = ", ") -> str:
    """Join the first `max_items` of `items` with `separator`, and count the others."""
    others = [f"and {len(items) - max_items:,} more"] if len(items) > max_items else []
    return separator.join([*items[:max_items], *others])


def join_sentences(*sentences: str) -> str:
    """Join those of `sentences` that are not empty."""
    return " ".join(filter(None, sentences))


def format_seed_counts(counts: Iterable[int]) -> str:
    """Format the range of `counts`, as in "5 seeds" or "3 to 5 seeds"."""
    ordered = sorted(counts)
    highest = format_count(ordered[-1], "seed")
    return highest if ordered[0] == ordered[-1] else f"{ordered[0]} to {highest}"


def format_confidence(confidence: float) -> str:
    """Format the level `confidence` exactly, as in "95%" or "99.5%"."""
    return f"{100 * confidence:.10g}%"


def make_number_formatter(spec: str, *, typographic: bool = False) -> NumberFormatter:
    """Return a formatter for the format `spec`. If `typographic`, it writes a true minus sign."""

    def format_number(value: float) -> str:
        text = NO_VALUE if math.isnan(value) else format(value, spec)
        return f"−{text[1:]}" if typographic and text.startswith("-") else text

    return format_number


def make_score_formatter(
    comparison: GroupComparison, *, typographic: bool = False
) -> NumberFormatter:
    """Return one precision for a group's scores: three digits of their range, two of the margin.

    Args:
        comparison: The group.
        typographic: Whether to write a true minus sign.
    """
    scores = [score for c in comparison.cells for score in (c.mean, c.ci_low, c.ci_high)]
    scores = [score for score in scores if math.isfinite(score)] or [0.0]
    magnitude = max(map(abs, scores)) or 100
    scales = [max(scores) - min(scores), 10 * comparison.margin]
    scale = min([magnitude, *(s for s in scales if s > magnitude * 10.0 ** (3 - _MAX_DIGITS))])
    decimals = 2 - math.floor(math.log10(scale))
    if 1e-4 <= magnitude < 10.0**_MAX_DIGITS:
        spec = f"z{',' * (magnitude >= 1e5)}.{max(0, decimals)}f"
    else:
        spec = f"z.{decimals + math.floor(math.log10(magnitude)) + 1}g"
    return make_number_formatter(spec, typographic=typographic)


def format_interval(low: float, high: float, format_number: NumberFormatter) -> str:
    """Format the interval from `low` to `high` with `format_number`."""
    return NO_VALUE if math.isnan(low) else f"{format_number(low)} to {format_number(high)}"


def format_estimate(estimate: Estimate, format_number: NumberFormatter) -> str:
    """Format `estimate` with `format_number`, and its interval if it has one."""
    value, low, high = estimate
    interval = f" (95% interval {format_interval(low, high, format_number)})"
    return format_number(value) + interval * (not math.isnan(low))


def format_margin(comparison: GroupComparison) -> str:
    """Format the margin of `comparison`: exactly if the user gave it, else like a score."""
    if comparison.margin_given:
        return format_value(comparison.margin)
    return make_score_formatter(comparison)(comparison.margin)


def has_verdicts(comparison: GroupComparison) -> bool:
    """Return whether the cells of `comparison` were compared at a margin that has a meaning."""
    return comparison.judged and comparison.has_margin


def list_info_keys(results: Results) -> list[str]:
    """Return the info keys of `results`: the further numeric columns of curves.csv."""
    columns = results.tables.curves.select_dtypes("number").columns
    return [column for column in columns if column not in CURVE_COLUMNS]


def describe_metric(results: Results) -> str:
    """Name and define the metric of `results`, as in "auc, the mean return over training"."""
    descriptions = {}
    for key in list_info_keys(results):
        names = get_score_columns(key)
        descriptions[names.auc] = f"the mean of {key} over training"
        descriptions[names.evaluation] = f"the final policy's mean {key} with deterministic actions"
        descriptions[names.final] = "its mean over the last tenth of training"
    metric = results.options.metric
    description = (descriptions | _METRIC_DESCRIPTIONS).get(metric, "a column of runs.csv")
    return f"{metric}, {description}{'; lower is better' * results.options.minimize}"


def get_metric_label(options: ScoringOptions) -> str:
    """Return the axis label for the metric of `options`."""
    return (
        _METRIC_LABELS.get(options.metric, options.metric) + " (lower is better)" * options.minimize
    )


def describe_filters(comparison: GroupComparison) -> str:
    """Return the sentence on the filters that removed cells of `comparison`, if any did."""
    return f"Only the cells with {' '.join(comparison.only)} are compared." * bool(comparison.only)


def describe_margin(comparisons: Sequence[GroupComparison], subject: str) -> str:
    """Return the caption that defines the probabilities and the verdicts.

    Args:
        comparisons: The groups in the figure or table.
        subject: What shows the probability, such as "Shading: the probability". Empty if nothing
            does.
    """
    judged = list(dict.fromkeys(filter(has_verdicts, comparisons)))
    if not judged:
        no_learning = all(comparison.learned is False for comparison in comparisons)
        return "No cell is shown to beat the untrained policy." * no_learning
    margin = "the margin" + f" ({format_margin(judged[0])})" * (len(judged) == 1)
    confidence = format_confidence(judged[0].options.confidence)
    scope = " for each group" * (len(judged) > 1)
    labels = f"and worse is beyond it, at {confidence} joint confidence{scope}."
    if not subject:
        return f"Good is within {margin} of the best cell {labels}"
    return f"{subject} of being within {margin} of the best cell. Good is within it {labels}"
