import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gaesweep import InputError, compare

NOISE = np.linspace(-1, 1, 40)


def make_random_scores(seed, seed_count=12, cell_count=7):
    rng = np.random.default_rng(seed)
    noise = rng.uniform(0.3, 3, cell_count) * rng.standard_normal((seed_count, cell_count))
    scores = rng.normal(0, 3, cell_count) + noise
    scores[3:][rng.random((seed_count - 3, cell_count)) < 0.3] = np.nan
    return pd.DataFrame(scores)


def test_compare_gives_t_interval_of_each_cell():
    row = compare(pd.DataFrame({"a": [1, 2, 3]}), margin=1).loc["a"]
    assert (row["n"], row["mean"]) == (3, 2)
    assert (row["ci_low"], row["ci_high"]) == pytest.approx((2 - 2.484, 2 + 2.484), abs=1e-3)


def test_compare_matches_documented_example():
    scores = {"a": [101, 99, 100, 102, 98], "b": [99, 97, 98, 100, 96], "c": [61, 75, 50, 66, 58]}
    assert list(compare(pd.DataFrame(scores), margin=10)["verdict"]) == ["good", "good", "worse"]


def test_cell_below_best_within_margin_is_not_worse():
    scores = pd.DataFrame({"best": 100 + NOISE, "near": 90.5 + NOISE, "far": 50 + NOISE})
    table = compare(scores, margin=10, baseline=0)
    assert list(table["verdict"]) == ["good", "undecided", "worse"]
    assert list(table["could_be_best"]) == [True, False, False]


def test_noisy_cell_near_baseline_is_worse_at_five_seeds():
    # `auc` on Pendulum-v1, at γ of 0.9 and then 0.99, and λ of 0, 0.5, 0.8, 0.9, 0.95 and 1.
    costs = [
        *([584, 795, 619, 745, 803], [639, 673, 602, 576, 666], [605, 589, 609, 521, 634]),
        *([633, 626, 602, 552, 605], [629, 620, 624, 532, 654], [695, 676, 643, 644, 652]),
        *([821, 717, 1379, 1233, 1236], [699, 756, 924, 927, 795], [593, 634, 636, 637, 665]),
        *([587, 617, 658, 578, 582], [653, 630, 632, 619, 602], [961, 874, 932, 868, 850]),
    ]
    table = compare(-pd.DataFrame(costs).T, margin=55, baseline=-1144)
    assert {6, 11} <= set(table.index[table["verdict"] == "worse"]) <= {6, 7, 11}


def test_constant_tied_cells_are_good_at_zero_margin():
    scores = pd.DataFrame({"a": [0.3] * 5, "b": [0.1 + 0.2] * 5, "c": [0.2] * 5})
    table = compare(scores, margin=0)
    assert list(table["verdict"]) == ["good", "good", "worse"]
    assert list(table["p_within_margin"]) == [1, 1, 0]


def test_baseline_withholds_good_until_a_collapse_is_unlikely():
    def get_verdict(seed_count):
        scores = pd.DataFrame({"a": [100] * seed_count, "b": [100] * seed_count})
        return compare(scores, margin=10, baseline=0).loc["a", "verdict"]

    # A cell that collapses on one run in ten shows no collapse in 10 runs with probability 35%.
    assert (get_verdict(10), get_verdict(40)) == ("undecided", "good")


def test_failed_cell_is_not_good_and_gets_no_seeds():
    scores = pd.DataFrame({"a": 9 + NOISE, "b": 9.1 + NOISE})
    table = compare(scores, margin=50, failed=["b"])
    assert list(table["verdict"]) == ["good", "undecided"]
    assert list(table["recommended"]) == [True, False]
    assert not compare(scores, margin=0, failed="b").loc["b", "needs_seeds"]


def test_cell_with_one_score_is_not_compared():
    table = compare(pd.DataFrame({"a": [1, 2, 3], "b": [1000, None, None]}), margin=1)
    assert list(table["verdict"]) == ["undecided"] * 2
    assert table.loc["b", ["ci_low", "gap_high", "p_within_margin"]].isna().all()
    assert list(table["recommended"]) == [True, False]
    assert list(table["needs_seeds"]) == [False, True]


@pytest.mark.parametrize("scores", [{}, {"a": []}, {"a": [np.nan], "b": [np.nan]}])
def test_compare_accepts_tables_without_scores(scores):
    table = compare(pd.DataFrame(scores), margin=1)
    assert len(table) == len(scores) == table["needs_seeds"].sum()
    assert not table["recommended"].any()


@pytest.mark.parametrize(
    ("scores", "options", "key"),
    [
        ([1, 2], {"margin": -1}, "margin"),
        ([1, 2], {"margin": np.nan}, "margin"),
        ([1, np.inf], {}, "scores"),
        ([1, "x"], {}, "scores"),
        ([1, 2], {"failed": ["z"]}, "failed"),
        ([1, 2], {"baseline": -np.inf}, "baseline"),
        ([1, 2], {"confidence": 95}, "confidence"),
        ([1, 2], {"goal": "all"}, "goal"),
        ([1, 2], {"max_seeds": 2.5}, "max_seeds"),
    ],
)
def test_invalid_argument_is_named(scores, options, key):
    with pytest.raises(InputError, match=f"^{key} must"):
        compare(pd.DataFrame({"a": scores}), **{"margin": 1} | options)


property_settings = settings(max_examples=25, deadline=None, derandomize=True, database=None)
seeds, baselines = st.integers(0, 10**6), st.none() | st.floats(-30, 5)


@property_settings
@given(seeds, st.floats(0, 20), baselines, st.sampled_from(["best", "range"]))
def test_result_is_independent_of_row_and_column_order(seed, margin, baseline, goal):
    scores = make_random_scores(seed)
    scores[7] = scores[scores.mean().idxmax()]
    shuffled = scores.sample(frac=1, random_state=seed).sample(frac=1, axis=1, random_state=seed)
    pd.testing.assert_frame_equal(
        compare(shuffled, margin, baseline, goal=goal).sort_index(),
        compare(scores, margin, baseline, goal=goal),
        check_exact=True,
    )


@property_settings
@given(seeds, st.floats(0.01, 100), st.floats(-1000, 1000), st.floats(0, 20))
def test_result_is_independent_of_units(seed, scale, shift, margin):
    scores = make_random_scores(seed)
    expected = compare(scores, margin, -20)
    actual = compare(scale * scores + shift, scale * margin, scale * -20 + shift)
    assert list(actual["verdict"]) == list(expected["verdict"])
    np.testing.assert_allclose(actual["gap_high"], scale * expected["gap_high"], atol=1e-6)


@property_settings
@given(seeds, st.floats(0, 20), baselines)
def test_columns_are_consistent(seed, margin, baseline):
    scores = make_random_scores(seed)
    table = compare(scores, margin, baseline)
    gaps, is_good = table["mean"].max() - table["mean"], table["verdict"] == "good"
    assert table["gap_low"].le(gaps).all() and table["gap_high"].ge(gaps).all()
    assert table["recommended"].sum() == 1
    assert is_good[table["recommended"]].item() == is_good.any() != table["needs_seeds"].any()
    assert (table["p_within_margin"][is_good] >= 0.95).all()
    assert (table["p_within_margin"][table["verdict"] == "worse"] <= 0.05).all()
    assert (compare(scores, margin + 5, baseline)["verdict"][is_good] == "good").all()
