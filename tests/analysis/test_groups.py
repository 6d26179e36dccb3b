import numpy as np
import pytest
from analysis.synthetic import make_lambda_cells, make_peaked_cells, make_scores, write_sweep

from gaesweep import load
from gaesweep.analysis.groups import Edge


@pytest.fixture
def compare_sweep(tmp_path):
    def write_and_load(cells, baseline=0.0, **options):
        [group] = load(write_sweep(tmp_path, cells, baseline), **options).comparisons
        return group

    return write_and_load


def list_verdicts(group):
    return [cell.verdict for cell in group.cells]


@pytest.mark.parametrize(("highest", "extendable"), [(0.9, True), (1, False)])
def test_edge_is_extendable_below_the_limit_of_lambda(compare_sweep, highest, extendable):
    group = compare_sweep(make_lambda_cells({0.5: make_scores(9), highest: make_scores(99)}))
    assert group.edges == [Edge("gae_lambda", "highest", extendable, True)]


def test_diverged_run_takes_lowest_score(compare_sweep):
    group = compare_sweep(
        make_lambda_cells({0: [10, 14], 0.9: [90] * 5, 1: [100, 100, 100, 100, "diverged"]})
    )
    cell = group.cells[-1]
    assert (cell.n, cell.diverged_count, cell.mean) == (5, 1, (400 + 10) / 5)
    assert group.best.gae_lambda == group.recommended.gae_lambda == 0.9


def test_diverged_run_lowers_gain_but_not_baseline(compare_sweep):
    group = compare_sweep(make_lambda_cells({0: [10, 14], 1: [*[100] * 4, "diverged"]}))
    assert (group.baseline, group.margin) == pytest.approx((0, 8.2))


@pytest.mark.parametrize("survivor", [105, 1000])
def test_mostly_diverged_cell_is_never_best_or_recommended(compare_sweep, survivor):
    group = compare_sweep(
        make_lambda_cells({0: make_scores(100, count=5), 1: [survivor, *["diverged"] * 4]})
    )
    assert group.cells[1].mean > group.cells[0].mean - 1
    assert group.best is group.recommended is group.cells[0]
    assert group.cells[1].verdict == "undecided" and not group.cells[1].needs_seeds


@pytest.mark.parametrize(
    ("done_count", "diverged_count", "verdict"),
    [(0, 1, "undecided"), (1, 2, "undecided"), (0, 2, "worse"), (1, 3, "worse")],
)
def test_mostly_diverged_cell_gets_seeds_until_worse(
    compare_sweep, done_count, diverged_count, verdict
):
    unstable = [100] * done_count + ["diverged"] * diverged_count
    cells = make_lambda_cells({0: make_scores(10), 0.5: make_scores(100), 1: unstable})
    cell = compare_sweep(cells).cells[2]
    assert (cell.verdict, cell.needs_seeds) == (verdict, verdict == "undecided")


def test_cells_with_similar_divergence_rates_are_compared(compare_sweep):
    scores = {
        0: [*make_scores(100, count=19), *["diverged"] * 21],
        1: [*make_scores(50, count=20), *["diverged"] * 20],
    }
    group = compare_sweep(make_lambda_cells(scores))
    assert group.recommended.gae_lambda == 0 and group.cells[1].verdict != "good"


def test_diverged_cell_is_not_good_when_all_scores_are_equal(compare_sweep):
    group = compare_sweep(
        make_lambda_cells({0: [50] * 40, 0.5: [*[50] * 60, "diverged"], 1: ["diverged"] * 5})
    )
    assert list_verdicts(group) == ["good", "undecided", "worse"]


def test_group_without_a_finished_run_has_no_recommendation(compare_sweep):
    group = compare_sweep(make_lambda_cells({0: ["diverged"] * 3, 1: ["failed"] * 3}))
    assert group.best is group.recommended is None
    assert not any(cell.needs_seeds for cell in group.cells)


def test_failed_run_is_missing_and_bars_good(compare_sweep):
    group = compare_sweep(
        make_lambda_cells({0.9: make_scores(50), 1: [*make_scores(100), "failed"]})
    )
    cell = group.cells[1]
    assert (cell.n, cell.failed_count, cell.verdict) == (40, 1, "undecided")
    assert cell.is_recommended and not any(cell.needs_seeds for cell in group.cells)


def test_no_learning_gives_no_good_cell(compare_sweep):
    group = compare_sweep(make_peaked_cells({"gae_lambda": (0, 0.5, 1)}, seeds=10, height=0))
    assert group.learned is False and "good" not in list_verdicts(group)
    assert not any(cell.needs_seeds for cell in group.cells)


def test_cell_with_one_success_gets_seeds_before_learning_is_shown(compare_sweep):
    group = compare_sweep(make_lambda_cells({0.5: [-1, 1, -1], 0.9: [-1, 100, -1]}))
    assert group.learned is False
    assert [cell.needs_seeds for cell in group.cells] == [False, True]


def test_learning_is_detected_despite_outlier(compare_sweep):
    cells = make_lambda_cells({0.9: make_scores(500, 2, 5), 1: [490, 500, 480, 470, -9000]})
    group = compare_sweep(cells, baseline=20)
    assert group.learned and group.recommended.gae_lambda == 0.9


def test_saturated_cells_are_recommended_as_a_tie(compare_sweep):
    saturated = dict.fromkeys((0.8, 0.9, 0.95, 0.97, 0.99), [1000] * 10)
    group = compare_sweep(
        make_lambda_cells({0.5: [*[1000] * 7, 40, 60, 80], **saturated}), baseline=7
    )
    assert [cell.gae_lambda for cell in group.tied] == list(saturated)
    assert group.recommended.gae_lambda == 0.95 and not group.edges
    assert len({cell.p_within_margin for cell in group.tied}) == 1


def test_single_seeds_give_a_recommendation_without_verdicts(compare_sweep):
    group = compare_sweep(make_lambda_cells({0: [1], 1: [101]}))
    assert group.recommended.gae_lambda == 1 and np.isnan(group.recommended.p_within_margin)
    assert not group.judged and list_verdicts(group) == ["undecided"] * 2


@pytest.mark.parametrize(
    ("metric", "steps", "expected"),
    [
        ("auc", 4096, True),
        ("final_return", 4000, True),
        ("auc", 4097, False),
        ("eval_return", 4000, False),
    ],
)
def test_no_update_leaves_no_best_cell(compare_sweep, metric, steps, expected):
    settings = {"steps": steps, "n_envs": 2, "ppo.n_steps": 2048}
    group = compare_sweep(
        make_lambda_cells({0: [20, 22, 24], 1: [20, 22, 24]}, **settings), metric=metric
    )
    assert (group.no_update, group.best is None, group.recommended is None) == (expected,) * 3


def test_large_group_needs_seeds_without_an_estimate(compare_sweep, monkeypatch):
    monkeypatch.setattr("gaesweep.analysis.groups.MAX_PROJECTED_CELLS", 2)
    group = compare_sweep(make_lambda_cells({value: [90, 100, 110] for value in (0, 0.5, 1)}))
    assert any(cell.needs_seeds for cell in group.cells)
    assert group.seeds_needed is None and group.estimated_extra_runs is None


def test_estimated_extra_runs_grow_with_noise_and_end_at_certification(compare_sweep):
    def estimate_runs(std, count):
        cells = make_lambda_cells(
            {0.9: make_scores(100, std, count), 1: make_scores(97, std, count)}
        )
        return compare_sweep(cells).estimated_extra_runs

    assert 0 == estimate_runs(2, 60) < estimate_runs(2, 5) < estimate_runs(30, 5) / 2
