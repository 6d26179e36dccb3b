import numpy as np
import pandas as pd
import pytest

from gaesweep import compare
from gaesweep.analysis.allocation import decide_seeds
from gaesweep.analysis.options import ScoringOptions
from gaesweep.stats.labels import Goal

MEANS = {"a": 30, "b": 95, "c": 100, "d": 70}


def make_runs(counts, means=MEANS, std=5):
    """Return the first `counts[cell]` runs of each cell. The untrained score is 0."""
    rows = [
        {"cell": cell, "gae_lambda": index / 10, "seed": seed, "auc": score}
        for index, (cell, count) in enumerate(counts.items())
        for seed, score in enumerate(np.random.default_rng(index).normal(means[cell], std, count))
    ]
    baselines = {"initial_return": 0.0, "initial_sampled_return": 0.0}
    return pd.DataFrame(rows).assign(group="g", superseded=False, status="done", **baselines)


def run_rounds(options, max_seeds=200, **distribution):
    counts = dict.fromkeys(MEANS, 3)
    while True:
        runs = make_runs(counts, **distribution)
        decision = decide_seeds(runs, options, max_seeds)
        if not decision.extra_seeds:
            return decision, counts
        counts = {cell: n + decision.extra_seeds.get(cell, 0) for cell, n in counts.items()}


def test_decision_equals_public_compare_in_any_row_order():
    runs = make_runs({"a": 3, "b": 8, "c": 11, "d": 4})
    scores = runs.pivot(index="seed", columns="cell", values="auc")
    expected = compare(scores, scores.mean().max() / 10, baseline=0)
    decision = decide_seeds(runs.sample(frac=1, random_state=0), ScoringOptions(), 200)
    assert decision.leader == expected["recommended"].idxmax()
    assert decision.p_within_margin == expected["p_within_margin"].max()
    assert set(decision.extra_seeds) == set(expected.index[expected["needs_seeds"]]) != set()


def test_goal_best_certifies_leader_and_spares_poor_cells():
    decision, counts = run_rounds(ScoringOptions())
    assert decision.certified and decision.leader == "c"
    assert counts["a"] <= 5 < 15 <= counts["c"]


def test_goal_range_trains_more_than_goal_best():
    _, best_counts = run_rounds(ScoringOptions())
    _, range_counts = run_rounds(ScoringOptions(goal=Goal.RANGE))
    assert range_counts["b"] > 2 * best_counts["b"]


def test_allocation_stops_at_max_seeds():
    decision, counts = run_rounds(ScoringOptions(), max_seeds=7)
    assert not decision.certified and max(counts.values()) == 7


def test_allocation_stops_early_without_learning():
    decision, counts = run_rounds(ScoringOptions(), means=dict.fromkeys(MEANS, 0))
    assert not decision.certified and max(counts.values()) <= 10


@pytest.mark.parametrize("column", ["status", "auc"])
def test_cell_with_failed_or_unscored_run_gets_no_seeds(column):
    runs = make_runs(dict.fromkeys(MEANS, 4))
    runs.loc[(runs["cell"] == "c") & (runs["seed"] == 0), column] = {"status": "failed"}.get(column)
    assert "c" not in decide_seeds(runs, ScoringOptions(), 200).extra_seeds
