"""Applying the rules to a study's scores: the headline, and an outcome for each claim."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import pandas as pd

from gaesweep.study.claims import COMMON_RANGE, RULES, Decision, Outcome
from gaesweep.study.comparison import CellResult, compare_runs, normalize_scores
from gaesweep.study.design import AGGREGATE_CLAIMS, DEFAULT_GAMMA, METRICS, Study
from gaesweep.study.estimator import decide_estimator_claims
from gaesweep.study.scores import select_runs
from gaesweep.terminal import format_count

OVERALL, EXACT = "overall", "exact"
HEADLINE_LAMBDAS = (0, 0.9, *COMMON_RANGE, 1)


class Finding(NamedTuple):
    claim: int
    aspect: str  # the name of a metric, or EXACT
    task: str  # the name of a task, or OVERALL
    outcome: Outcome
    evidence: str


@dataclass(frozen=True, eq=False)
class Headline:
    """Normalised score against λ, from `runs` of the continuous-control tasks at PPO's defaults."""

    runs: pd.DataFrame
    is_pilot: bool

    @cached_property
    def cells(self) -> dict[str, list[CellResult]]:
        """By metric, the aggregate's result at each λ."""
        return {metric: compare_runs(self.runs, metric) for metric in METRICS}

    @cached_property
    def task_means(self) -> dict[str, pd.DataFrame]:
        """By metric, the mean normalised scores with a row per task and a column per λ."""
        return {
            metric: normalize_scores(self.runs, metric).pivot_table("score", "task", "gae_lambda")
            for metric in METRICS
        }

    @property
    def scope(self) -> str:
        """The runs' origin, such as "8 continuous-control tasks at γ=0.99"."""
        names = self.task_means["auc"].index
        tasks = names[0] if len(names) == 1 else f"{len(names)} continuous-control tasks"
        return f"{tasks} at γ={DEFAULT_GAMMA}" + " (pilot study)" * self.is_pilot

    def format_sentence(self) -> str:
        """Return the main finding."""
        speed, final = (min(self.cells[metric], key=lambda c: c.gap.value) for metric in METRICS)
        *others, last = (
            f"{cell.score.value:.2f} at λ={cell.gae_lambda:g}"
            for cell in sorted(self.cells["auc"], key=lambda cell: cell.gap.value)
            if cell.gae_lambda in HEADLINE_LAMBDAS and cell is not speed
        )
        half_width = max(cell.score.high - cell.score.value for cell in self.cells["auc"])
        return (
            f"On {self.scope}, λ={speed.gae_lambda:g} has the highest mean learning speed: "
            f"{speed.score.value:.2f} on a scale from an untrained policy (0) to each task's best "
            f"λ (1), against {', '.join(others)} and {last} (95% intervals of at most "
            f"±{half_width:.2f}). Mean final return is highest at λ={final.gae_lambda:g}."
        )


def build_headline(study: Study, scores: pd.DataFrame, is_pilot: bool = False) -> Headline | None:
    """Return the headline of `scores`; None unless they have every aggregated task of `study`.

    Args:
        study: The planned tasks.
        scores: The scores of those that are complete.
        is_pilot: Whether `scores` are the pilot's.
    """
    names = {task.name for task in study.tasks if AGGREGATE_CLAIMS[0] in task.claims}
    if not names <= set(scores["task"]):
        return None
    headline = Headline(select_runs(scores[scores["task"].isin(names)]), is_pilot)
    return headline if all(headline.cells.values()) else None


def list_findings(study: Study, scores: pd.DataFrame, started: Collection[str]) -> list[Finding]:
    """Return, for each claim and aspect, the overall finding and then those of single tasks.

    Args:
        study: The planned tasks.
        scores: The scores of those that are complete.
        started: The names of those that have any runs.
    """
    findings = [
        Finding(claim, EXACT, OVERALL, *decision)
        for claim, decision in decide_estimator_claims().items()
    ]
    for claim in RULES:
        for metric, aspect in METRICS.items():
            decisions = _decide_claim(study, scores, started, claim, metric)
            findings += [Finding(claim, aspect, name, *decision) for name, decision in decisions]
    return findings


def _decide_claim(
    study: Study, scores: pd.DataFrame, started: Collection[str], claim: int, metric: str
) -> Iterator[tuple[str, Decision]]:
    rule, complete = RULES[claim], set(scores["task"])
    names = [task.name for task in study.tasks if claim in task.claims]
    if not names:
        yield OVERALL, Decision(Outcome.NOT_TESTED, "This study has no task for it.")
    elif missing := [name for name in names if name not in complete]:
        outcome = Outcome.INCOMPLETE if set(names) & set(started) else Outcome.NOT_TESTED
        tasks = ", ".join(missing) if len(missing) <= 3 else format_count(len(missing), "task")
        yield OVERALL, Decision(outcome, f"Awaits the runs of {tasks}.")
    else:
        yield OVERALL, rule(scores[scores["task"].isin(names)], metric)
    for task in study.tasks:
        if task.name in complete and claim in task.claims + task.listed_claims:
            name = task.name + " (not counted)" * (claim not in task.claims)
            yield name, rule(scores[scores["task"] == task.name], metric)
