"""Whether the study's planned seeds can decide each claim, checked on the pilot's scores.

python tests/benchmarks/study_power.py [--replays 100] [--seed-factor 1] [--claims N...]

A replay draws each cell's planned number of runs from the pilot's runs of that cell, with
replacement, and applies the rules. The pilot's means are then the truth, which the rules give
when every run of a cell scores its mean. Cells that the pilot lacks are constructed:

- Swimmer at γ=0.9999 repeats Swimmer at γ=0.99.
- To make claim 6 false, the scores at γ=0.99 are reversed along the λ grid.
- For claim 11, both batch sizes draw from the pilot's single one, with the larger batch's scores
  moved up the λ grid by 0, 1 or 2 positions.
"""

import argparse
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

from gaesweep.study.claims import RULES, Outcome
from gaesweep.study.design import FULL, METRICS
from gaesweep.study.scores import CELL_COLUMNS, read_pilot_scores, select_runs

PILOT_DIRECTORY = Path(__file__).parents[2] / "results/published"
SEED_COUNTS = {task.name: len(task.grid.seeds) for task in FULL.tasks}


def reverse_scores(runs):
    """`runs` with the order of their λ reversed."""
    lambdas = sorted(runs["gae_lambda"].unique())
    mapping = dict(zip(lambdas, reversed(lambdas), strict=True))
    return runs.assign(gae_lambda=runs["gae_lambda"].map(mapping))


def shift_scores(runs, shift):
    """`runs` with each λ's scores taken from the λ that is `shift` grid positions lower."""
    lambdas = sorted(runs["gae_lambda"].unique())
    return pd.concat(
        runs[runs["gae_lambda"] == lambdas[max(index - shift, 0)]].assign(gae_lambda=value)
        for index, value in enumerate(lambdas)
    )


def iter_scenarios(pilot):
    """The label, the claim and the bank of runs of each scenario."""
    swimmer = pilot[pilot["task"] == "Swimmer"].assign(gamma=0.9999)
    pilot = pd.concat([pilot, swimmer], ignore_index=True)
    for claim in RULES:
        runs = pilot[pilot["task"].isin(task.name for task in FULL.tasks if claim in task.claims)]
        if claim == 11:
            runs = select_runs(runs)
            for shift in (0, 1, 2):
                banks = [runs.assign(n_steps=512), shift_scores(runs, shift).assign(n_steps=8192)]
                yield f"11, shifted by {shift}", claim, pd.concat(banks, ignore_index=True)
        elif len(runs):
            yield str(claim), claim, runs
        if claim == 6:
            banks = [
                reverse_scores(row) if gamma == 0.99 else row
                for (_, gamma), row in runs.groupby(["task", "gamma"])
            ]
            yield "6, reversed at γ=0.99", claim, pd.concat(banks, ignore_index=True)


def sample_runs(bank, seed_factor, rng):
    """`seed_factor` times the planned number of runs for each cell of `bank`."""
    cells = bank.groupby(CELL_COLUMNS).indices
    rows = [
        rng.choice(indices, SEED_COUNTS[task] * seed_factor)
        for (task, *_), indices in cells.items()
    ]
    seeds = np.concatenate([np.arange(len(indices)) for indices in rows])
    return bank.iloc[np.concatenate(rows)].assign(seed=seeds).reset_index(drop=True)


def compute_true_outcome(bank, claim, metric):
    """The outcome on many runs that each score their cell's mean."""
    means = bank.groupby(CELL_COLUMNS, as_index=False).mean()
    runs = pd.concat([means.assign(seed=seed) for seed in range(500)], ignore_index=True)
    return RULES[claim](runs, metric).outcome


def replay_claim(bank, claim, metric, replay_count, seed_factor):
    """The fraction of replays with each outcome."""
    rng = np.random.default_rng(0)
    counts = Counter(
        RULES[claim](sample_runs(bank, seed_factor, rng), metric).outcome
        for _ in range(replay_count)
    )
    return {outcome: counts[outcome] / replay_count for outcome in Outcome}


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--replays", type=int, default=100)
    parser.add_argument("--seed-factor", type=int, default=1)
    parser.add_argument("--claims", type=int, nargs="+", default=list(RULES))
    options = parser.parse_args()
    print("| Claim |", *(f"{name.capitalize()}: right | wrong |" for name in METRICS.values()))
    print("|---" * (1 + 2 * len(METRICS)) + "|")
    for label, claim, bank in iter_scenarios(read_pilot_scores(FULL, PILOT_DIRECTORY)):
        if claim not in options.claims:
            continue
        row = [label]
        for metric in METRICS:
            truth = compute_true_outcome(bank, claim, metric)
            rates = replay_claim(bank, claim, metric, options.replays, options.seed_factor)
            decided = {Outcome.SUPPORTED, Outcome.CONTRADICTED}
            wrong = sum(rates[outcome] for outcome in decided - {truth})
            row += [f"{rates[truth]:.0%} {truth}", f"{wrong:.0%}"]
        print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
