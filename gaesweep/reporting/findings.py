"""A group's recommendation and its evidence, in words."""

import math
from collections.abc import Callable, Iterator
from itertools import groupby
from typing import NamedTuple

from gaesweep.analysis.cells import CellSummary
from gaesweep.analysis.groups import GroupComparison
from gaesweep.analysis.results import Results
from gaesweep.analysis.settings import describe_settings, format_value, get_symbol
from gaesweep.reporting.formatting import (
    describe_metric,
    format_confidence,
    format_estimate,
    format_list,
    format_margin,
    format_seed_counts,
    has_verdicts,
    make_score_formatter,
)
from gaesweep.reporting.sb3_defaults import describe_non_defaults
from gaesweep.stats.intervals import Estimate
from gaesweep.stats.labels import Verdict
from gaesweep.terminal import format_count, format_probability

LIKELY_PROBABILITY = 0.5
_MAX_RANGES = 6
_MAX_CELLS = 3


class Finding(NamedTuple):
    label: str
    text: str


class GroupFindings(NamedTuple):
    """The answer for the group called `name`: a `headline`, and the `findings` behind it."""

    name: str
    headline: str
    findings: list[Finding]


def describe_group(results: Results, comparison: GroupComparison) -> GroupFindings:
    """Return the recommendation for `comparison`, one of the groups of `results`."""
    findings: list[Finding] = []
    cell = comparison.recommended
    if comparison.superseded:
        headline = "not ranked, since later runs use a newer source or numerics"
    elif comparison.no_update:
        headline = f"no recommendation, since no update affects {comparison.options.metric}"
        findings.append(Finding("Cause", _describe_missing_update(comparison.cells[0])))
    elif cell is None:
        headline = "no recommendation, since no run has a score"
    else:
        headline = _describe_recommendation(comparison, cell)
        if has_verdicts(comparison):
            findings += _describe_verdicts(comparison)
            findings += _describe_tradeoff(results, comparison)
        if non_defaults := describe_non_defaults(cell.settings):
            findings.append(Finding("Also set", f"{non_defaults}, unlike stock SB3"))
        findings.append(Finding("Score", _describe_score(results, comparison, cell)))
        if comparison.judged:
            findings.append(Finding("Margin", _describe_margin_source(comparison)))
        if has_verdicts(comparison):
            findings += _describe_edges(comparison, cell)
    findings += [*_describe_runs(comparison), *_describe_lost_runs(comparison)]
    return GroupFindings(comparison.name, headline, findings)


def describe_ranges(comparison: GroupComparison, predicate: Callable[[CellSummary], bool]) -> str:
    """Name the cells of `comparison` that satisfy `predicate`, as in "λ=0.9 to 1 at γ=0.99".

    A range covers neighbours on the grid only.
    """
    swept = comparison.swept
    keys = [key for key in comparison.line_keys if key in comparison.axes]
    # Lines with the same ranges share a description if one setting tells them apart.
    lines_by_ranges: dict[tuple[str, int], list[list[CellSummary]]] = {}
    for index, line in enumerate(comparison.lines):
        spans = [list(cells) for selected, cells in groupby(line, predicate) if selected]
        ends = [[format_value(c.settings[swept]) for c in (span[0], span[-1])] for span in spans]
        if ranges := format_list([" to ".join(dict.fromkeys(pair)) for pair in ends], _MAX_RANGES):
            lines_by_ranges.setdefault((ranges, index if len(keys) > 1 else 0), []).append(line)
    items = list(lines_by_ranges.items())
    if len(items) > _MAX_RANGES:  # the recommended cell's line must not be among those cut
        items.sort(key=lambda item: all(comparison.recommended not in line for line in item[1]))
    descriptions = []
    for (ranges, _), (first, *others) in items:
        values = [format_value(line[0].settings[keys[0]]) for line in others]
        location = format_list([describe_settings(first[0].settings, keys), *values], _MAX_RANGES)
        descriptions.append(f"{get_symbol(swept)}={ranges}{f' at {location}' * bool(keys)}")
    return format_list(descriptions, _MAX_RANGES, "; ")


def is_likely_good(cell: CellSummary) -> bool:
    """Return whether `cell` is more likely than not to be within the margin of the best."""
    return cell.p_within_margin >= LIKELY_PROBABILITY


def _describe_recommendation(comparison: GroupComparison, cell: CellSummary) -> str:
    settings = describe_settings(cell.settings, comparison.keys)
    if len(comparison.cells) == 1:
        no_learning = ", and is not shown to beat the untrained policy"
        return f"{settings} is the only cell{no_learning * (comparison.learned is False)}"
    if not comparison.judged:
        return f"{settings} leads, but a comparison needs two cells with two seeds each"
    if not has_verdicts(comparison):
        return f"{settings} leads, but no cell is shown to beat the untrained policy"
    chance = format_probability(cell.p_within_margin)
    return f"use {settings} ({chance} chance that it is within the margin of the best)"


def _describe_verdicts(comparison: GroupComparison) -> Iterator[Finding]:
    confidence = f"{format_confidence(comparison.options.confidence)} confidence"
    likely = describe_ranges(comparison, is_likely_good)
    good = describe_ranges(comparison, lambda cell: cell.verdict == Verdict.GOOD)
    worse = describe_ranges(comparison, lambda cell: cell.verdict == Verdict.WORSE)
    if comparison.learned is False:
        yield Finding("No learning", "no cell is shown to beat the untrained policy")
    if good:
        yield Finding("Good", f"{good} (certified at {confidence})")
    if likely and likely != good:
        yield Finding("Likely good", f"{likely} (a chance of {LIKELY_PROBABILITY:.0%} or more)")
    if not good:
        allowance = "allowing for selection and repeated looks"
        yield Finding("Good", f"none is certified yet (at {confidence}, {allowance})")
    if worse:
        yield Finding("Worse", f"{worse} (beyond the margin)")
    if comparison.tied:
        tied = describe_ranges(comparison, set(comparison.tied).__contains__)
        hint = "; --metric auc may separate them" * (
            comparison.options.metric in ("final_return", "eval_return")
        )
        yield Finding("Tied", f"{tied}: the same score on every seed{hint}")


def _describe_tradeoff(results: Results, comparison: GroupComparison) -> Iterator[Finding]:
    tradeoff = results.find_tradeoff(comparison)
    if tradeoff is None:
        return
    preferred = tradeoff.preferred
    text = f"{tradeoff.other.options.metric} prefers "
    text += describe_settings(preferred.settings, comparison.keys)
    if tradeoff.both is None:
        yield Finding("Trade-off", f"{text}; no cell is likely to be within both margins")
        return
    chances = " and ".join(
        f"{format_probability(cell.p_within_margin)} by {group.options.metric}"
        for group in (comparison, tradeoff.other)
        for cell in group.cells
        if cell.cell_id == tradeoff.both.cell_id
    )
    if tradeoff.both.cell_id == preferred.cell_id:
        text += ", which"
    elif tradeoff.both.is_recommended:
        text += "; the recommended cell"
    else:
        text += f"; {describe_settings(tradeoff.both.settings, comparison.keys)}"
    yield Finding("Trade-off", f"{text} does well on both ({chances})")


def _describe_score(results: Results, comparison: GroupComparison, cell: CellSummary) -> str:
    format_score = make_score_formatter(comparison)
    text = format_estimate(Estimate(cell.mean, cell.ci_low, cell.ci_high), format_score)
    text += f" by {describe_metric(results)}"
    if (best := comparison.best) and best.mean != cell.mean:
        settings = describe_settings(best.settings, comparison.keys)
        text += f". {settings} has the best mean, {format_score(best.mean)}, and is less certain"
    return text


def _describe_margin_source(comparison: GroupComparison) -> str:
    margin = format_margin(comparison)
    if comparison.margin_given:
        return f"{margin}, as given"
    if math.isnan(comparison.baseline):
        source = "a tenth of the range of the means, since no untrained score is recorded"
        return f"{margin}, {source}; set it with --margin"
    untrained = f"the untrained policy ({make_score_formatter(comparison)(comparison.baseline)})"
    if comparison.learned is False:
        return f"none, since no gain over {untrained} is shown; set it with --margin"
    return f"{margin}, a tenth of the best cell's gain over {untrained}"


def _describe_edges(comparison: GroupComparison, cell: CellSummary) -> Iterator[Finding]:
    partial_scope = "that --only keeps" if comparison.only else "tried with its other settings"
    edges = [
        f"{describe_settings(cell.settings, [edge.key])} is the {edge.side} "
        f"{'tried' if edge.whole_grid else partial_scope}"
        for edge in comparison.edges
        if edge.extendable
    ]
    if edges:
        yield Finding("Edge", f"{'; '.join(edges)}: a better cell may lie beyond")


def _describe_missing_update(cell: CellSummary) -> str:
    steps, n_steps, n_envs = (
        describe_settings(cell.settings, [key]) for key in ("steps", "ppo.n_steps", "n_envs")
    )
    return (
        f"{steps} ends within the first rollout ({n_steps} × {n_envs}), so every episode comes "
        "from the untrained policy; raise steps or lower ppo.n_steps"
    )


def _describe_runs(comparison: GroupComparison) -> Iterator[Finding]:
    cells = comparison.cells
    run_counts = [cell.done_count + cell.diverged_count + cell.failed_count for cell in cells]
    text = f"{sum(run_counts):,} ({format_count(len(cells), 'cell')}"
    text += f" × {format_seed_counts(run_counts)})"
    if comparison.only:
        text += f", only those with {' '.join(comparison.only)}"
    if has_verdicts(comparison) and (uncompared := sum(cell.n < 2 for cell in cells)):
        text += f"; not compared: {format_count(uncompared, 'cell')} with under 2 scores"
    if unscored := sum(cell.done_count + cell.diverged_count - cell.n for cell in cells):
        text += f"; without a score: {format_count(unscored, 'run')}"
    yield Finding("Runs", text)
    if not comparison.no_update and any(cell.precedes_update for cell in cells):
        ranges = describe_ranges(comparison, lambda cell: cell.precedes_update)
        yield Finding("No update", f"{ranges}: steps is within one rollout, ppo.n_steps × n_envs")


def _describe_lost_runs(comparison: GroupComparison) -> Iterator[Finding]:
    cells = comparison.cells
    divergence = "each takes the group's worst score"
    if any(cell.diverged_count > cell.done_count and math.isnan(cell.gap_high) for cell in cells):
        divergence += ", and a cell that mostly diverged is not compared"
    for label, counts, effect in (
        ("Diverged", [c.diverged_count for c in cells], divergence),
        ("Failed", [c.failed_count for c in cells], "a cell with a failed run cannot be good"),
    ):
        affected = [cell for cell, count in zip(cells, counts, strict=True) if count]
        if names := [describe_settings(cell.settings, comparison.keys) for cell in affected]:
            runs = f"{format_count(sum(counts), 'run')} ({format_list(names, _MAX_CELLS, '; ')})"
            yield Finding(label, f"{runs}: {effect}")
