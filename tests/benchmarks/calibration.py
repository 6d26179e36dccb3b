"""Error rates and costs of the verdicts, by simulation. It prints the tables of docs/verdict.md.

python tests/benchmarks/calibration.py [BANK_FILE] [--tables NAME ...] [--replays N]

A bank file has the columns bank, gamma, gae_lambda, seed, baseline, auc and final_return. Without
one, the banks are the published sweeps in results/published.
"""

import argparse
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

sys.path.insert(0, str(Path(__file__).parents[1]))

from stats.replay import (
    Outcome,
    average_replays,
    replay_auto,
    replay_fixed,
    replay_kn,
    replay_looks,
    replay_uniform,
)
from stats.scenarios import COLLAPSE_SCALE, FAMILIES, list_bank_scenarios, make_boundary_scenarios

import gaesweep
from gaesweep.stats.aggregates import (
    compute_iqm,
    estimate_improvement,
    estimate_iqm,
    estimate_stratified_difference,
)

SEED_COUNTS = (3, 5, 10, 20)
LOCOMOTION = ("half-cheetah", "hopper", "swimmer", "walker2d")
PUBLISHED = Path(__file__).parents[2] / "results" / "published"


def read_published_banks():
    directories = [d for d in sorted(PUBLISHED.glob("study-*")) if "mc-critic" not in d.name]
    return pd.concat(
        gaesweep.load(directory).runs.assign(bank=directory.name.removeprefix("study-"))
        for directory in directories
    )


def replay_banks(replay, banks, replay_count, **options):
    """Return the mean outcome of each bank, with a row per bank."""
    outcomes = {b.name: average_replays(replay, b, replay_count, **options) for b in banks}
    return pd.DataFrame(list(outcomes.values()), list(outcomes), Outcome._fields)


def tabulate_fixed(banks, replay_count):
    yield ["Seeds", "Wrong, worst bank", "Wrong, mean", "Stated", "Within margin", "Labelled"]
    for seed_count in SEED_COUNTS:
        table = replay_banks(replay_fixed, banks, replay_count, seed_count=seed_count)
        columns = ["has_wrong_label", "stated_probability", "is_within_margin", "labelled_fraction"]
        rates = [table["has_wrong_label"].max(), *table[columns].mean()]
        yield [seed_count, *(f"{rate:.1%}" for rate in rates)]


def tabulate_sequential(methods, banks):
    yield [
        *("Method", "Replays", "Runs per cell", "On locomotion", "Certified, worst bank"),
        *("Wrong, worst bank", "Wrong, mean", "Stated", "Within margin", "Labelled"),
    ]
    for name, replay, replay_count, options in methods:
        table = replay_banks(replay, banks, max(replay_count, 1), **options)
        mean, locomotion = table.mean(), table[table.index.str.startswith(LOCOMOTION)].mean()
        rates = [
            *(table["is_certified"].min(), table["has_wrong_label"].max()),
            *mean[["has_wrong_label", "stated_probability", "is_within_margin"]],
            mean["labelled_fraction"],
        ]
        costs = (f"{row['runs_per_cell']:.1f}" for row in (mean, locomotion))
        yield [name, replay_count, *costs, *(f"{rate:.1%}".replace("nan%", "") for rate in rates)]


def tabulate_auto(banks, replay_count):
    return tabulate_sequential([("`seeds=auto`", replay_auto, replay_count, {})], banks)


def tabulate_alternatives(banks, replay_count):
    methods = [
        ("KN++", replay_kn, replay_count, {}),
        ("uniform seeds", replay_uniform, replay_count // 5, {}),
        ("`auto.goal=range`", replay_auto, replay_count // 20, {"goal": "range"}),
    ]
    return tabulate_sequential(methods, banks)


def tabulate_families(banks, replay_count, cell_count=10):
    """Return the highest error rate over each family's boundary scenarios."""
    yield ["Noise", *(f"{seed_count} seeds" for seed_count in SEED_COUNTS)]
    for family in FAMILIES:
        scenarios = make_boundary_scenarios(family, cell_count)
        tables = (
            replay_banks(replay_fixed, scenarios, replay_count, seed_count=n) for n in SEED_COUNTS
        )
        yield [family, *(f"{table['has_wrong_label'].max():.1%}" for table in tables)]


def tabulate_looks(banks, replay_count, cell_count=10):
    """Return error rates with all other cells just beyond the margin, at the larger noise scale."""
    yield ["Noise", "`seeds=auto`", "A look after each round, up to 100 seeds"]
    for family in FAMILIES:
        if "three seeds" not in family:
            scenario, _ = make_boundary_scenarios(family, cell_count, scales=[COLLAPSE_SCALE])
            outcomes = (
                average_replays(r, scenario, replay_count) for r in (replay_auto, replay_looks)
            )
            yield [family, *(f"{outcome.has_wrong_label:.1%}" for outcome in outcomes)]


def tabulate_coverage(banks, replay_count):
    yield ["Environments × seeds", "Shortfall", "IQM", "P(improvement)"]
    rng = np.random.default_rng(0)
    for env_count, seed_count in ((2, 3), (3, 5), (8, 5), (8, 10)):
        means = np.linspace(0.5, 1, env_count)[:, None]
        stds = np.geomspace(0.3, 0.1, env_count)[:, None]

        def draw(count, means=means, stds=stds):
            """Return the strata of two settings, of which the first is better by 0.1."""
            noise = rng.standard_normal((2, len(means), count))
            return list(means + 0.1 + stds * noise[0]), list(means + stds * noise[1])

        better, reference = draw(100_000)
        truths = 0.1, compute_iqm(*better), estimate_improvement(better, reference).value
        estimates = np.array(
            [
                (estimate_stratified_difference(a, b), estimate_iqm(a), estimate_improvement(a, b))
                for a, b in (draw(seed_count) for _ in range(5 * replay_count))
            ]
        )
        coverage = ((estimates[..., 1] <= truths) & (truths <= estimates[..., 2])).mean(axis=0)
        yield [f"{env_count} × {seed_count}", *(f"{rate:.1%}" for rate in coverage)]


def tabulate_timing(banks, replay_count):
    yield ["Cells × seeds", "CPU seconds, first call", "Second call"]
    scores, seconds = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 50))), []
    compare = gaesweep.compare
    for _ in range(2):
        start = time.process_time()
        compare(scores, 0.5, baseline=-5)
        seconds.append(f"{time.process_time() - start:.3f}")
    yield ["50 × 100", *seconds]


TABLES = {
    "timing": tabulate_timing,
    "fixed": tabulate_fixed,
    "auto": tabulate_auto,
    "alternatives": tabulate_alternatives,
    "families": tabulate_families,
    "looks": tabulate_looks,
    "coverage": tabulate_coverage,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bank_file", nargs="?", type=Path)
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    parser.add_argument("--replays", type=int, default=100, help="sweeps for each bank or scenario")
    parser.add_argument("--other-gammas", action="store_true", help="use the banks at γ ≠ 0.99")
    parser.add_argument("--no-baseline", action="store_true", help="withhold the banks' baseline")
    arguments = parser.parse_args()

    runs = pd.read_csv(arguments.bank_file) if arguments.bank_file else read_published_banks()
    banks = list_bank_scenarios(runs[(runs["gamma"] == 0.99) != arguments.other_gammas])
    if arguments.no_baseline:
        banks = [replace(bank, baseline=None) for bank in banks]
    for name in arguments.tables:
        rows = TABLES[name](banks, arguments.replays)
        header = next(rows)
        print(f"\n{name}\n\n| {' | '.join(header)} |\n{'|---' * len(header)}|")
        for row in rows:
            print(f"| {' | '.join(map(str, row))} |", flush=True)


if __name__ == "__main__":
    main()
