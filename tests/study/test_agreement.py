from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from study.synthetic_study import make_scores

from gaesweep.study.agreement import (
    compare_orderings,
    format_published_scores,
    measure_agreement,
    read_published_scores,
)
from gaesweep.study.findings import Headline

MEANS = np.array([0.5, 0.7, 0.9, 1, 0.999, 0.9, 0.8, 0.7])
PILOT_RUNS = Path(__file__).parents[2] / "results/published/study-cartpole/runs.csv"


def test_same_distribution_rarely_disagrees():
    # CartPole's scores are skewed and bimodal. Each trial splits every cell's seeds at random.
    runs = (
        pd.read_csv(PILOT_RUNS).query("gamma == 0.99").assign(task="A", n_steps=2048, baseline=22)
    )
    rng, agreements = np.random.default_rng(0), []
    for _ in range(100):
        sample = runs.groupby("gae_lambda").sample(8, random_state=rng)
        agreements.append(measure_agreement(sample, runs.drop(sample.index)).agrees)
    assert np.mean(agreements) >= 0.93


@pytest.mark.parametrize(
    ("offsets", "differing_count", "agrees"),
    [([0] * 8, 0, True), ([0.06] * 8, 0, False), ([0.3, -0.3] + [0] * 6, 2, False)],
)
def test_uniform_and_local_differences_are_detected(offsets, differing_count, agrees):
    runs = make_scores(MEANS + offsets, 0.1, seed_count=10)
    result = measure_agreement(runs, make_scores(MEANS, 0.1))
    assert (result.differing_count, result.agrees) == (differing_count, agrees)
    assert result.difference.value == pytest.approx(np.mean(offsets))
    assert not result.is_identical


def test_copied_and_disjoint_runs_are_recognized():
    assert measure_agreement(make_scores(MEANS), make_scores(MEANS)).is_identical
    assert measure_agreement(make_scores(MEANS), make_scores(MEANS, gamma=0.9)) is None


def test_ordering_ignores_pairs_that_are_not_separated():
    def compare_means(means):
        return compare_orderings(*(Headline(make_scores(x), False) for x in (means, MEANS)))

    assert compare_means([0.5, 0.7, 0.9, 0.95, 1, 0.9, 0.8, 0.7]) == [True] * 9
    assert compare_means([0.5, 0.7, 0.9, 1, 0.999, 0.9, 0.7, 0.8]).count(False) == 1


def test_published_scores_round_trip(tmp_path):
    scores, pilot = make_scores(MEANS), make_scores(MEANS[::-1])
    (path := tmp_path / "scores.csv").write_text(format_published_scores(scores, pilot))
    for table, expected in zip(read_published_scores(path), (scores, pilot), strict=True):
        assert table["auc"].tolist() == expected["auc"].tolist()
