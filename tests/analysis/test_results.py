import pandas as pd
import pytest
from analysis.synthetic import (
    assign_columns,
    make_lambda_cells,
    make_peaked_cells,
    make_scores,
    write_sweep,
)

from gaesweep import InputError, load


def test_summary_has_verdicts_and_one_recommendation(tmp_path):
    means = {0: -50, 0.5: 80, 0.9: 100, 0.95: 99, 1: 0}
    cells = make_lambda_cells({value: make_scores(mean) for value, mean in means.items()})
    results = load(write_sweep(tmp_path, cells, baseline=-100))
    summary = results.summary
    assert list(summary["verdict"]) == ["worse", "undecided", "good", "good", "worse"]
    assert list(summary["recommended"]) == [False, False, True, False, False]
    assert list(summary["p_within_margin"] > 0.99) == [False, False, True, True, False]
    assert not summary["needs_seeds"].any()
    assert summary["margin"].to_numpy() == pytest.approx(20)
    assert set(results.best_runs()["gae_lambda"]) == {0.9}


def test_summary_is_independent_of_row_order(tmp_path):
    write_sweep(tmp_path, make_peaked_cells({"gae_lambda": (0.5, 0.9, 0.95, 1)}, noise=40))
    expected = load(tmp_path).summary
    runs = pd.read_csv(tmp_path / "runs.csv", dtype=str)
    runs.sample(frac=1, random_state=0).to_csv(tmp_path / "runs.csv", index=False)
    pd.testing.assert_frame_equal(load(tmp_path).summary, expected, check_exact=True)


def test_options_set_margin_and_confidence(tmp_path):
    write_sweep(
        tmp_path, make_lambda_cells({0: make_scores(80, count=12), 1: make_scores(100, count=12)})
    )
    assert list(load(tmp_path, margin=60).summary["verdict"]) == ["good", "good"]
    assert load(tmp_path, confidence=0.5).summary["verdict"][1] == "good"
    assert load(tmp_path, confidence=0.999).summary["verdict"][1] == "undecided"
    for key, value in (("margin", -1), ("confidence", 95)):
        with pytest.raises(InputError, match=f"^{key} must"):
            load(tmp_path, **{key: value})


def test_partial_sweep_counts_missing_runs(tmp_path):
    cells = make_lambda_cells(
        {0: make_scores(5, count=2), 0.9: make_scores(9, count=5), 1: [6, 7, 8, 7, 7]}
    )
    write_sweep(tmp_path, cells, requested_seeds=5)
    results = load(tmp_path)
    assert list(results.summary["missing"]) == [3, 0, 0]
    assert results.is_partial(results.comparisons[0])
    assert not load(tmp_path, only=["lambda=0.9,1"]).missing


def test_groups_separate_budgets_and_sources(tmp_path):
    cells = [
        *make_lambda_cells({0: [900, 901], 1: [990, 991]}, steps=1000, source="old"),
        *make_lambda_cells({0: [100, 101], 1: [10, 11]}, steps=1000, source="new"),
        *make_lambda_cells({0: [200, 201], 1: [300, 301]}, steps=9000, source="new"),
    ]
    results = load(write_sweep(tmp_path, cells, manifest=False))
    assert [(g.name, g.recommended and g.recommended.gae_lambda) for g in results.comparisons] == [
        ("Toy-v0 (steps=1000)", 0),
        ("Toy-v0 (steps=9000)", 1),
        ("Toy-v0 (superseded)", None),
    ]
    assert list(results.summary["verdict"][-2:]) == ["superseded"] * 2


def test_cells_differing_in_another_setting_are_not_pooled(tmp_path):
    cells = [({"ppo.learning_rate": 0.1}, [9, 11]), ({"ppo.learning_rate": 0.01}, [89, 91])]
    results = load(write_sweep(tmp_path, cells))
    assert list(results.summary["mean"]) == [90, 10]
    assert results.comparisons[0].keys == ["gamma", "gae_lambda", "ppo.learning_rate"]


def test_filters_select_cells_and_reject_unknown_values(tmp_path):
    axes = {"gamma": (0.9, 1), "gae_lambda": (0, 0.5, 1), "ppo.net_arch": ([8], [8, 8])}
    write_sweep(tmp_path, make_peaked_cells(axes, seeds=2))
    results = load(tmp_path, only=["γ=1.0", "lambda=0,0.50", "ppo.net_arch=[8, 8]"])
    assert list(results.summary["gae_lambda"]) == [0, 0.5]
    assert set(results.curves["run_id"]) == set(results.runs["run_id"])
    for text, message in (
        ("gamma=0.5", "the values are 0.9, 1"),
        ("gama=1", "no setting 'gama'"),
        ("gamma", "KEY=VALUE"),
    ):
        with pytest.raises(InputError, match=message):
            load(tmp_path, only=[text])


def load_with_final_returns(sweep_directory, auc, final_return):
    """Both map λ to the mean of 30 seeds. The untrained score is -1144."""
    write_sweep(
        sweep_directory,
        make_lambda_cells({k: make_scores(v, 30, 30) for k, v in auc.items()}),
        -1144,
    )
    assign_columns(
        sweep_directory,
        final_return=lambda runs: (
            runs["auc"] + runs["gae_lambda"].map({k: final_return[k] - auc[k] for k in auc})
        ),
    )
    return load(sweep_directory)


def test_tradeoff_names_cell_that_does_well_on_both(tmp_path):
    auc, final_return = {0.8: -587, 0.9: -594, 1: -800}, {0.8: -241, 0.9: -177, 1: -170}
    results = load_with_final_returns(tmp_path, auc, final_return)
    [group] = results.comparisons
    tradeoff = results.find_tradeoff(group)
    assert group.recommended.gae_lambda == 0.8
    assert tradeoff.other.options.metric == "final_return"
    assert tradeoff.both.gae_lambda == 0.9


def test_tradeoff_is_not_hidden_by_the_leaders_seed_count(tmp_path):
    scores = {0.8: make_scores(-591, 30, 100), 0.9: make_scores(-594, 30, 8)}
    write_sweep(tmp_path, make_lambda_cells(scores), -1209)
    shifts = {0.8: 370, 0.9: 410}
    assign_columns(tmp_path, final_return=lambda runs: runs["auc"] + runs["gae_lambda"].map(shifts))
    results = load(tmp_path)
    tradeoff = results.find_tradeoff(results.comparisons[0])
    assert results.comparisons[0].recommended.gae_lambda == 0.8
    assert tradeoff.other.recommended.gae_lambda == 0.8
    assert tradeoff.preferred.gae_lambda == tradeoff.both.gae_lambda == 0.9


def test_tradeoff_has_no_cell_for_both_when_metrics_conflict(tmp_path):
    results = load_with_final_returns(tmp_path, {0: -500, 1: -800}, {0: -450, 1: -150})
    tradeoff = results.find_tradeoff(results.comparisons[0])
    assert (tradeoff.other.recommended.gae_lambda, tradeoff.both) == (1, None)


def test_tradeoff_is_none_when_metrics_agree(tmp_path):
    results = load_with_final_returns(tmp_path, {0: -500, 1: -800}, {0: -150, 1: -450})
    assert results.find_tradeoff(results.comparisons[0]) is None
