"""The findings as files: a Markdown page, its figures, and findings.csv."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from operator import attrgetter
from pathlib import Path

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from gaesweep.files import write_atomically
from gaesweep.reporting.plots.style import save_figure, use_style
from gaesweep.stats.intervals import compute_mean_intervals
from gaesweep.storage.reading import list_library_versions
from gaesweep.storage.records import RunStatus
from gaesweep.study.claims import STATEMENTS
from gaesweep.study.comparison import MARGIN
from gaesweep.study.design import DEFAULT_LAMBDA, FULL, METRICS, Study
from gaesweep.study.figures import draw_headline, draw_tasks
from gaesweep.study.findings import OVERALL, Finding, Headline, build_headline, list_findings
from gaesweep.study.scores import TaskRuns, collect_scores, select_runs

FINDINGS_CSV = "findings.csv"
# Mean and standard deviation, from docs/benchmark/ppo_continuous_action.md in CleanRL's repository.
CLEANRL_SCORES = {
    "Walker2d": (2288, 572),
    "Hopper": (2383, 272),
    "HalfCheetah": (1443, 46),
    "InvertedPendulum": (963, 22),
}

type Row = Sequence[str]


@dataclass(frozen=True, eq=False)
class Report:
    """The findings of `study` on `task_runs`, which has an entry for each of its tasks.

    The `pilot`'s scores are shown until the study has a headline of its own, and decide no claim.
    """

    study: Study
    task_runs: list[TaskRuns]
    pilot: pd.DataFrame | None = None

    @property
    def complete(self) -> list[TaskRuns]:
        return [runs for runs in self.task_runs if runs.is_complete]

    @cached_property
    def scores(self) -> pd.DataFrame:
        return collect_scores(self.task_runs)

    @cached_property
    def findings(self) -> list[Finding]:
        started = [runs.task.name for runs in self.task_runs if runs.tables]
        return list_findings(self.study, self.scores, started)

    @cached_property
    def headline(self) -> Headline | None:
        headline = build_headline(self.study, self.scores)
        if headline or self.pilot is None:
            return headline
        return build_headline(self.study, self.pilot, is_pilot=True)


def write_report(report: Report, page_path: Path) -> None:
    """Write `report` as the page `page_path`, with findings.csv and the figures next to it."""
    figures = page_path.with_name("figures")
    with use_style():
        if report.headline:
            save_figure(draw_headline(report.headline), figures / "headline.png")
        for metric in METRICS if report.complete else ():
            save_figure(draw_tasks(report.complete, metric), figures / f"lambda-{metric}.png")
    write_atomically(page_path.with_name(FINDINGS_CSV), format_findings_csv(report))
    write_atomically(page_path, format_page(report))


def format_findings_csv(report: Report) -> str:
    """Return the findings of `report` as CSV text."""
    return pd.DataFrame(report.findings).to_csv(index=False, lineterminator="\n")


def format_page(report: Report) -> str:
    """Return the page of `report`. It depends on the tables only, and names no date."""
    templates = Environment(
        loader=PackageLoader("gaesweep.study", ""),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    return templates.get_template("findings.md.jinja").render(
        table=_format_table,
        report=report,
        headline=report.headline,
        is_reduced=report.study.name != FULL.name,
        margin=MARGIN,
        metrics=METRICS,
        statements=STATEMENTS,
        cost_rows=list(_iter_cost_rows(report.headline)) if report.headline else [],
        claim_rows=list(_iter_claim_rows(report.findings)),
        task_findings=[finding for finding in report.findings if finding.task != OVERALL],
        cleanrl_rows=list(_iter_cleanrl_rows(report)),
        run_rows=list(map(_format_run_row, report.task_runs)),
        versions=_format_versions(report.task_runs),
    )


def _format_table(header: Row, rows: Iterable[Row]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def _iter_cost_rows(headline: Headline) -> Iterator[Row]:
    for cells in zip(*headline.cells.values(), strict=True):
        row = [f"{cells[0].gae_lambda:g}"]
        for cell, task_means in zip(cells, headline.task_means.values(), strict=True):
            score = f"{cell.score.value:.2f} ± {cell.score.high - cell.score.value:.2f}"
            by_task = task_means[cell.gae_lambda]
            row += [
                score if cell.gap.value else f"**{score}**",
                f"{cell.gap.value:.2f} ({cell.gap.low:.2f} to {cell.gap.high:.2f})",
                f"{by_task.min():z.2f} {by_task.idxmin()}",
            ]
        yield row


def _iter_claim_rows(findings: list[Finding]) -> Iterator[Row]:
    overall = (finding for finding in findings if finding.task == OVERALL)
    for claim, group in groupby(overall, attrgetter("claim")):
        aspects = list(group)
        if len({(finding.outcome, finding.evidence) for finding in aspects}) == 1:
            texts = [f"**{aspects[0].outcome.capitalize()}.** {aspects[0].evidence}"]
        else:
            texts = [f"**{f.outcome.capitalize()}** for {f.aspect}. {f.evidence}" for f in aspects]
        yield f"{claim}. {STATEMENTS[claim]}", "<br>".join(texts)


def _iter_cleanrl_rows(report: Report) -> Iterator[Row]:
    sources = {"": report.scores}
    if report.headline and report.headline.is_pilot:
        sources[" (pilot)"] = report.headline.runs
    for name, (mean, std) in CLEANRL_SCORES.items():
        for suffix, scores in sources.items():
            runs = select_runs(scores[scores["task"] == name])
            if len(runs := runs[runs["gae_lambda"] == DEFAULT_LAMBDA]):
                [cell] = compute_mean_intervals(runs.groupby("task")["final_return"]).itertuples()
                estimate = f"{cell.mean:.0f} ({cell.ci_low:z.0f} to {cell.ci_high:z.0f})"
                median = f"{runs['final_return'].median():.0f}"
                yield name + suffix, estimate, median, f"{mean} ± {std}", f"{cell.mean / mean:.2f}"
                break


def _format_run_row(runs: TaskRuns) -> Row:
    task, state = runs.task, runs.progress
    if runs.tables and (diverged_count := (runs.tables.runs["status"] == RunStatus.DIVERGED).sum()):
        state += f", {diverged_count} diverged"
    axes = (
        ", ".join(f"{value:g}" for value in sorted(set(map(attrgetter(name), task.grid.cells))))
        for name in ("gamma", "gae_lambda", "ppo.n_steps")
    )
    sizes = f"{task.grid.cells[0].steps:,}", str(len(task.grid.seeds))
    return task.name, f"`{','.join(task.presets)}`", *axes, *sizes, state


def _format_versions(task_runs: list[TaskRuns]) -> str:
    versions = {
        f"{name} {version}"
        for runs in task_runs
        if runs.tables
        for name, distinct in list_library_versions(runs.tables).items()
        for version in distinct
    }
    return ", ".join(sorted(versions))
