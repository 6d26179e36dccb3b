import pandas as pd
import pytest
from study.synthetic_study import make_scores

from gaesweep.study.claims import RULES, Outcome

YES, NO, UNDECIDED = Outcome.SUPPORTED, Outcome.CONTRADICTED, Outcome.UNDECIDED
PEAK_AT_HALF = (0.6, 1, 0.7, 0.5, 0.4, 0.3, 0.2, 0.1)
PEAK_AT_09 = (0.2, 0.4, 0.7, 1, 0.7, 0.6, 0.4, 0.2)
PEAK_AT_099 = (0.1, 0.2, 0.3, 0.4, 0.5, 0.7, 1, 0.7)


def decide_claim(claim, *tables):
    return RULES[claim](pd.concat(tables, ignore_index=True), "auc").outcome


@pytest.mark.parametrize("task_count", [1, 3])
@pytest.mark.parametrize(
    ("means", "std", "expected"),
    [
        # The outcomes of claims 4, 5, 9 and 10.
        ((0.2, 0.5, 0.8, 1, 1, 1, 1, 0.5), 0.01, (YES, YES, YES, YES)),
        # Significantly below the best, but within the margin.
        ((0.2, 0.5, 1, 0.96, 0.96, 0.96, 0.96, 0.5), 0.01, (YES, YES, YES, YES)),
        ((0.2, 0.5, 0.8, 1, 1, 1, 0.8, 0.5), 0.01, (YES, NO, YES, YES)),
        ((0.2, 0.5, 0.8, 1, 1, 1, 0.9, 0.5), 0.05, (YES, UNDECIDED, YES, YES)),
        (PEAK_AT_099, 0.01, (YES, NO, YES, NO)),
        (PEAK_AT_HALF, 0.01, (YES, NO, NO, NO)),
        ((0.2, 0.3, 0.4, 0.5, 0.5, 0.5, 0.5, 1), 0.01, (NO, NO, NO, NO)),
        ((0.2, 0.5, 0.8, 1, 1, 1, 1, 1), 0.01, (UNDECIDED, YES, YES, YES)),
        ((1,) * 8, 4.0, (UNDECIDED,) * 4),
        ((-0.1,) * 8, 0.01, (UNDECIDED,) * 4),
    ],
)
def test_aggregate_claims_match_known_outcomes(means, std, expected, task_count):
    tasks = [make_scores(means, std, f"T{i}", 150, scale=10**i) for i in range(task_count)]
    assert tuple(decide_claim(claim, *tasks) for claim in (4, 5, 9, 10)) == expected


def test_aggregate_decides_what_no_single_task_does():
    means = (0.2, 0.5, 0.8, 1, 1, 1, 0.8, 0.5)
    tasks = [make_scores(means, 0.2, f"T{i}", seed_count=10) for i in range(8)]
    assert decide_claim(5, tasks[0]) == UNDECIDED
    assert decide_claim(5, *tasks) == NO


def test_intermediate_lambda_must_also_be_more_stable():
    assert decide_claim(4, make_scores(PEAK_AT_09, drawdowns=[0.3] * 7 + [0.1])) == NO
    assert decide_claim(4, make_scores(PEAK_AT_09, drawdowns=[0.1] * 8)) == UNDECIDED


@pytest.mark.parametrize(
    ("other", "std", "expected"),
    [
        ([mean / 2 for mean in PEAK_AT_09], 0.01, YES),  # γ changes the score, but not the best λ
        (PEAK_AT_HALF, 0.01, NO),
        (PEAK_AT_09, 1.0, UNDECIDED),
    ],
)
def test_independence_requires_one_lambda_for_all_gammas(other, std, expected):
    assert decide_claim(6, make_scores(PEAK_AT_09), make_scores(other, std, gamma=0.9)) == expected


def test_independence_needs_two_gammas():
    assert decide_claim(6, make_scores(PEAK_AT_09)) == Outcome.NOT_TESTED


@pytest.mark.parametrize(("factor", "expected"), [(0.5, YES), (1.05, YES), (2, NO)])
def test_range_is_judged_against_whole_grid(factor, expected):
    outside = make_scores([factor * mean for mean in PEAK_AT_099], seed_count=150, gamma=0.9)
    assert decide_claim(7, make_scores(PEAK_AT_099, seed_count=150), outside) == expected


@pytest.mark.parametrize(
    ("large", "expected"),
    [(PEAK_AT_099, YES), (PEAK_AT_09, NO), (PEAK_AT_HALF, NO), ((1,) * 8, UNDECIDED)],
)
def test_batch_effect_follows_best_lambda(large, expected):
    tables = [make_scores(PEAK_AT_09, n_steps=512), make_scores(large, n_steps=8192)]
    assert decide_claim(11, *tables, make_scores(PEAK_AT_HALF)) == expected


def test_other_gammas_and_batch_sizes_do_not_affect_default_cells():
    others = make_scores(PEAK_AT_HALF, scale=1e4, gamma=0.9), make_scores(PEAK_AT_HALF, n_steps=512)
    assert decide_claim(10, make_scores(PEAK_AT_09), *others) == YES
