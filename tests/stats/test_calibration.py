"""A quick, seeded version of tests/benchmarks/calibration.py."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from stats.replay import average_replays, replay_auto, replay_fixed, replay_kn, replay_uniform
from stats.scenarios import COLLAPSE_SCALE, FAMILIES, make_bank_scenario, make_boundary_scenarios

from gaesweep.stats.learning import detect_learning


@pytest.fixture(scope="module")
def bank():
    """Like a locomotion task: the best cell owes its mean to a few runs that do twice as well."""
    means, success_counts = np.array([0.3, 0.7, 0.85, 0.72, 0.7, 0.5]), np.array([0, 0, 0, 3, 1, 0])
    successes = np.arange(10)[:, None] < success_counts
    scores = means + 0.9 * successes + np.linspace(-0.08, 0.08, 10)[:, None]
    return make_bank_scenario("rare successes", pd.DataFrame(scores), baseline=0.0)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("seed_count", [5, 20])
def test_error_rate_is_at_most_five_percent(family, seed_count):
    for scenario in make_boundary_scenarios(family, 5, scales=[COLLAPSE_SCALE]):
        outcome = average_replays(replay_fixed, scenario, 80, seed_count=seed_count)
        assert outcome.has_wrong_label <= 0.05


def test_error_rate_exceeds_five_percent_at_low_confidence():
    scenario, _ = make_boundary_scenarios("normal", 2, baseline=None, scales=[1.0])
    outcome = average_replays(replay_fixed, scenario, 150, seed_count=20, confidence=0.5)
    assert 0.05 < outcome.has_wrong_label <= 0.5


def test_clear_gaps_are_labelled():
    scenario, _ = make_boundary_scenarios("normal", 6, scales=[0.05])
    shifts = np.array([0, 0.1, 0.1, -0.4, -0.4, -0.4])  # gaps of 0 and of five margins
    clear = replace(
        scenario, gaps=scenario.gaps - shifts, draw=lambda *args: scenario.draw(*args) + shifts
    )
    assert average_replays(replay_fixed, clear, 20, seed_count=10).labelled_fraction >= 0.45
    assert average_replays(replay_fixed, clear, 20, seed_count=50).labelled_fraction >= 0.95


def test_stated_probability_is_not_overconfident(bank):
    outcome = average_replays(replay_fixed, bank, 150, seed_count=10)
    assert outcome.has_wrong_label <= 0.05
    assert outcome.stated_probability - 0.05 <= outcome.is_within_margin


def test_auto_certifies_with_fewer_runs_than_uniform_seeds(bank):
    auto = average_replays(replay_auto, bank, 40)
    assert auto.is_certified >= 0.95 and auto.has_wrong_label <= 0.05
    assert auto.runs_per_cell < 0.6 * average_replays(replay_uniform, bank, 15).runs_per_cell


def test_auto_ends_with_one_seed_per_round(bank):
    assert average_replays(replay_auto, bank, 3, get_next_count=lambda n: n + 1).is_certified == 1


def test_goal_range_labels_cells_far_from_the_margin(bank):
    outcome = average_replays(replay_auto, bank, 2, goal="range")
    assert outcome.is_certified == 1 and outcome.labelled_fraction >= 0.66


def test_kn_reference_meets_its_guarantee_on_normal_noise():
    scenario, _ = make_boundary_scenarios("normal", 5, scales=[0.15])
    outcome = average_replays(replay_kn, scenario, 400)
    assert outcome.is_certified == 1 and 0.92 <= outcome.is_within_margin <= 0.99


def test_learning_false_positive_rate_is_near_alpha():
    gains = np.random.default_rng(0).standard_normal((2000, 6, 4))
    rate = np.mean([detect_learning(np.full(6, 4), g.mean(1), g.std(1, ddof=1)) for g in gains])
    assert 0.03 <= rate <= 0.055
