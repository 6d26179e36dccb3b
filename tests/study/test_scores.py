from dataclasses import replace

import pandas as pd
import pytest
from study.synthetic_study import BASELINE, GAIN, write_task

from gaesweep.study.design import FULL
from gaesweep.study.scores import collect_scores, compute_mean_drawdowns, read_task_runs

[HOPPER] = FULL.select_tasks(["hopper"])
TASK = replace(HOPPER, extra_overrides=("seeds=3", "gae_lambda=0.5,0.9"))


def get_mean(cell):
    return cell.gae_lambda


def test_drawdown_is_fraction_of_curve_range():
    returns = [0, 10, 5, 10, 1, 2, 3, 7, 7]
    curves = pd.DataFrame({"run_id": list("aaaabbbcc"), "return": returns})
    assert compute_mean_drawdowns(curves).to_dict() == {"a": 5 / 4 / 10, "b": 0, "c": 0}


@pytest.mark.parametrize(("numerics", "run_count"), [(1, 0), (2, 6), (99, 6)])
def test_runs_are_read_at_any_numerics_but_pilots(tmp_path, numerics, run_count):
    write_task(TASK, tmp_path, get_mean, numerics)
    assert len(read_task_runs(TASK, tmp_path).run_ids) == run_count
    assert read_task_runs(TASK, tmp_path, numerics=3).tables is None


def test_unplanned_seeds_and_settings_are_ignored(tmp_path):
    extra = ("seeds=5", "gae_lambda=0.5,0.9,1", "ppo.n_epochs=10,3")
    write_task(replace(TASK, extra_overrides=extra), tmp_path, get_mean)
    scores = collect_scores([read_task_runs(TASK, tmp_path)])
    assert scores[["gae_lambda", "seed"]].to_numpy().tolist() == [
        [gae_lambda, seed] for gae_lambda in (0.5, 0.9) for seed in range(3)
    ]


def test_failed_run_leaves_task_incomplete(tmp_path):
    write_task(TASK, tmp_path, get_mean, statuses=["failed"])
    runs = read_task_runs(TASK, tmp_path)
    assert runs.remaining_count == 1
    assert collect_scores([runs]).empty


def test_diverged_run_takes_lowest_score_and_largest_drawdown(tmp_path):
    write_task(TASK, tmp_path, get_mean, statuses=["done"] * 5 + ["diverged"])
    diverged = collect_scores([read_task_runs(TASK, tmp_path)]).iloc[-1]
    assert (diverged.auc, diverged.drawdown) == (pytest.approx(BASELINE + 0.49 * GAIN), 1)
