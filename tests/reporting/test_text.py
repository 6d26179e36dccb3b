import shlex

import pytest
from analysis.synthetic import (
    assign_columns,
    make_lambda_cells,
    make_peaked_cells,
    make_scores,
    write_sweep,
)

from gaesweep import load
from gaesweep.analysis.interactions import analyze_interactions
from gaesweep.reporting.advice import list_next_steps
from gaesweep.reporting.findings import describe_group
from gaesweep.reporting.methods import describe_methods
from gaesweep.reporting.text import format_summary
from gaesweep.terminal import format_probability


def get_findings(results):
    _, headline, findings = describe_group(results, results.comparisons[0])
    return {"headline": headline, **dict(findings)}


def list_advised_arguments(results):
    steps = list_next_steps(results, results.sweep_directory)
    return [shlex.split(command)[2:] for step in steps for command in step.commands]


UNDECIDED = make_lambda_cells(
    {0: make_scores(10, 5, 5), 0.9: make_scores(100, 15, 5), 1: make_scores(97, 15, 5)}
)


def test_summary_opens_with_the_recommendation_and_its_probability(tmp_path):
    results = load(write_sweep(tmp_path, UNDECIDED))
    [row] = results.summary.query("recommended").itertuples()
    first_line = format_summary(results).splitlines()[0]
    assert 0.5 < row.p_within_margin < 0.95
    assert "γ=0.99, λ=0.9 " in first_line and format_probability(row.p_within_margin) in first_line


def test_ranges_do_not_bridge_a_worse_cell(tmp_path):
    means = {0: 100, 0.5: 20, 0.9: 100, 0.95: 99, 1: 101}
    results = load(
        write_sweep(tmp_path, make_lambda_cells({k: make_scores(v) for k, v in means.items()})),
        margin=30,
    )
    findings = get_findings(results)
    assert findings["Good"].startswith("λ=0, 0.9 to 1 (") and findings["Worse"].startswith(
        "λ=0.5 ("
    )
    assert list_advised_arguments(results) == []


def test_lines_with_equal_ranges_share_a_description(tmp_path):
    cells = make_lambda_cells({0: make_scores(100), 1: make_scores(20)}, gamma=0.9)
    for gamma in (0.99, 1):
        cells += make_lambda_cells({0: make_scores(20), 1: make_scores(100)}, gamma=gamma)
    findings = get_findings(load(write_sweep(tmp_path, cells), margin=30))
    assert findings["Good"].startswith("λ=0 at γ=0.9; λ=1 at γ=0.99, 1 (")


def test_non_default_settings_are_named(tmp_path):
    cells = make_lambda_cells({0: make_scores(5), 1: make_scores(90)}, **{"ppo.n_steps": 64})
    assert get_findings(load(write_sweep(tmp_path, cells)))["Also set"].count("=") == 2
    assert "normalize=true" in get_findings(load(tmp_path))["Also set"]
    assign_columns(tmp_path, normalize=False, **{"ppo.n_steps": 2048})
    assert "Also set" not in get_findings(load(tmp_path))


def test_tradeoff_names_the_cell_that_does_well_on_both(tmp_path):
    write_sweep(
        tmp_path,
        make_lambda_cells({0.5: make_scores(100), 0.9: make_scores(96), 1: make_scores(40)}),
    )
    assert "Trade-off" not in get_findings(load(tmp_path))
    final_returns = {0.5: 100, 0.9: 196, 1: 200}
    assign_columns(
        tmp_path,
        final_return=lambda runs: runs["gae_lambda"].map(final_returns) + runs["seed"] / 10,
    )
    findings = get_findings(load(tmp_path))
    assert "λ=0.5 " in findings["headline"]
    assert findings["Trade-off"].index("λ=1") < findings["Trade-off"].index("λ=0.9")


def test_missing_update_names_its_cause(tmp_path):
    settings = {"steps": 4000, "n_envs": 2, "ppo.n_steps": 2048}
    results = load(
        write_sweep(tmp_path, make_lambda_cells({0: make_scores(9), 1: make_scores(9)}, **settings))
    )
    findings = get_findings(results)
    assert "λ=" not in findings["headline"] and list_advised_arguments(results) == []
    assert "steps=4000" in findings["Cause"] and "ppo.n_steps=2048" in findings["Cause"]


def test_minimize_recommends_the_lowest_score_in_its_own_units(tmp_path):
    write_sweep(tmp_path, make_lambda_cells({0: make_scores(80), 1: make_scores(20)}), baseline=100)
    findings = get_findings(load(tmp_path, minimize=True))
    assert "λ=1 " in findings["headline"] and findings["Score"].startswith("20.0 ")


@pytest.mark.parametrize(
    "cells",
    [
        make_lambda_cells({0.9: [5]}),
        make_lambda_cells({0: [1], 1: [9]}),
        make_peaked_cells({"gae_lambda": (0, 0.5, 1)}, height=0),
    ],
    ids=["one cell", "one seed", "no learning"],
)
def test_probability_is_omitted_without_a_comparison(tmp_path, cells):
    findings = get_findings(load(write_sweep(tmp_path, cells)))
    assert "λ=" in findings["headline"] and "%" not in findings["headline"]
    assert not findings.keys() & {"Good", "Likely good", "Worse"}


@pytest.mark.parametrize(("highest", "is_edge"), [(0.9, True), (1, False)])
def test_edge_is_named_if_the_grid_can_extend(tmp_path, highest, is_edge):
    write_sweep(tmp_path, make_lambda_cells({0.5: make_scores(9), highest: make_scores(99)}))
    assert ("Edge" in get_findings(load(tmp_path))) == is_edge


def test_lost_runs_are_counted_by_cell(tmp_path):
    cells = make_lambda_cells({0: [*make_scores(9), "diverged"], 1: [*make_scores(99), "failed"]})
    results = load(write_sweep(tmp_path, cells))
    findings = get_findings(results)
    assert findings["Diverged"].startswith("1 run (γ=0.99, λ=0)")
    assert findings["Failed"].startswith("1 run (γ=0.99, λ=1)")
    assert list_advised_arguments(results)[0] == ["env=Toy-v0", "seeds=41", "--out", str(tmp_path)]


def test_advice_repeats_the_scoring_and_the_filters_with_auto_seeds(tmp_path):
    write_sweep(tmp_path, UNDECIDED)
    results = load(tmp_path, metric="final_return", confidence=0.9, only=["lambda=0.9,1"])
    assert list_advised_arguments(results) == [
        [
            *("env=Toy-v0", "gamma=0.99", "gae_lambda=0.9,1", "seeds=auto"),
            *("--out", str(tmp_path), "--metric", "final_return", "--confidence", "0.9"),
        ]
    ]


def test_advice_estimates_time_from_the_recorded_durations(tmp_path):
    results = load(assign_columns(write_sweep(tmp_path, UNDECIDED), seconds=7200))
    run_count = results.comparisons[0].estimated_extra_runs
    [step] = list_next_steps(results, None)
    assert f" {run_count} more runs" in step.text and f" {2 * run_count}.0 h" in step.text


@pytest.mark.parametrize(("mean", "is_advised"), [(93, True), (90, False)])
def test_advice_names_goal_range_only_if_it_adds_seeds(tmp_path, mean, is_advised):
    scores = {0.9: make_scores(100, 10, 280), 1: make_scores(mean, 10, 20 if is_advised else 280)}
    results = load(write_sweep(tmp_path, make_lambda_cells(scores)))
    assert results.summary["verdict"].tolist() == ["good", "undecided"]
    steps = list_next_steps(results, None)
    assert len(steps) == is_advised
    for step in steps:
        run_count = results.comparisons[0].range_comparison.estimated_extra_runs
        assert f" {run_count} more runs" in step.text and "auto.goal=range" in step.commands[0]


@pytest.mark.parametrize(("margin", "is_limited"), [(0.5, True), (15, False)])
def test_advice_names_the_seed_limit_if_it_is_likely_to_be_reached(tmp_path, margin, is_limited):
    cells = make_lambda_cells({0.9: make_scores(100, 20, 5), 1: make_scores(100, 19, 5)})
    steps = list_next_steps(load(write_sweep(tmp_path, cells), margin=margin), None)
    assert any("auto.max_seeds" in step.text for step in steps) == is_limited


def test_advice_on_a_partial_sweep_is_its_own_command(tmp_path):
    results = load(write_sweep(tmp_path, UNDECIDED, requested_seeds=6))
    assert list_advised_arguments(results) == [["env=Toy-v0", "seeds=6", "--out", str(tmp_path)]]


def test_advice_without_a_manifest_has_no_command(tmp_path):
    [step] = list_next_steps(load(write_sweep(tmp_path, UNDECIDED, manifest=False)), None)
    assert step.commands == []


def test_summary_of_several_environments_opens_with_one_setting_and_shortfalls(tmp_path):
    cells = [
        *make_lambda_cells({0.5: make_scores(1000), 0.95: make_scores(800)}, env="Large"),
        *make_lambda_cells({0.5: make_scores(2, 0.01), 0.95: make_scores(10, 0.01)}, env="Small"),
    ]
    block = format_summary(load(write_sweep(tmp_path, cells))).split("\n\n")[0].splitlines()
    assert "γ=0.99, λ=0.95" in block[0]
    assert [row.split()[:5] for row in block[-2:]] == [
        ["0.99", "0.95", "80", "0.90", "0.00"],
        ["0.99", "0.5", "80", "0.60", "0.30"],
    ]


def test_interaction_table_gives_each_value_its_lambda(tmp_path):
    key = "ppo.net_arch"
    cells = [
        *make_lambda_cells({0.5: make_scores(100), 1: make_scores(50)}, **{key: [8]}),
        *make_lambda_cells({0.5: make_scores(30), 1: make_scores(70)}, **{key: [8, 8]}),
    ]
    results = load(write_sweep(tmp_path, cells))
    block = format_summary(results, analyze_interactions(results, key)).split("\n\n")[1]
    assert {tuple(row.split()[:2]) for row in block.splitlines()[-2:]} == {
        ("[8]", "λ=0.5"),
        ("[8,8]", "λ=1"),
    }


def test_methods_name_the_seeds_the_level_and_the_versions(tmp_path):
    assign_columns(write_sweep(tmp_path, UNDECIDED), versions="torch==9.1.7")
    methods = describe_methods(load(tmp_path, confidence=0.8, margin=12.5))
    assert all(value in methods for value in ("15 runs", "0 to 4", "80%", "12.5", "torch 9.1.7"))
