"""A small sweep from the command line, then its policies evaluated, exported and recorded."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import imageio.v2 as imageio
import numpy as np
import pytest
from analysis.synthetic import assign_columns, make_lambda_cells, write_sweep
from sweeping import run_cli

from gaesweep import InputError, load
from gaesweep.analysis.policy_evaluation import evaluate_cells
from gaesweep.errors import DivergedError
from gaesweep.training.evaluation import evaluate_trained
from gaesweep.training.models import load_run
from gaesweep.training.seeding import Phase, derive_env_seed

GRID = (
    *("env=Pendulum-v1", "env.kwargs.g=3", "env.wrappers=[NormalizeObservation]"),
    *("gamma=0.9", "gae_lambda=0,0.9", "seeds=3", "steps=4e3"),
)


@pytest.fixture(scope="module")
def sweep_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("evaluate")
    process = run_cli("run", *GRID, "-j", 1, cwd=directory)
    assert process.returncode == 0, process.stderr
    return directory / "results/sweeps/Pendulum-v1"


def test_stored_policy_repeats_its_eval_return(sweep_directory):
    for run in load(sweep_directory).best_runs().itertuples():
        stored = load_run(sweep_directory, run.run_id)
        means = evaluate_trained(
            stored.run, stored.make_env, stored.model.policy, stored.normalizer
        )
        assert means["return"] == pytest.approx(run.eval_return, rel=1e-7)


def test_exported_policy_scores_the_same_on_stock_sb3(sweep_directory, tmp_path):
    options = ["--export", "policy", "--video", "policy.mp4", "--episodes", 1, "--json"]
    [cell] = json.loads(run_cli("evaluate", sweep_directory, *options, cwd=tmp_path).stdout)
    runs = {run["run_id"]: run for run in cell["runs"]}
    assert cell["picked"] == max(runs, key=lambda run_id: runs[run_id]["eval_return"])
    assert cell["mean"] == pytest.approx(np.mean([run["fresh_return"] for run in runs.values()]))
    frames = [frame[::10, ::10] for frame in imageio.get_reader(tmp_path / "policy.mp4")]
    assert len(frames) == 200 and np.any(frames[0] != frames[5])

    docs = (Path(__file__).parents[2] / "docs/evaluate.md").read_text("utf-8")
    script, wrapping = re.findall(r"```python\n(.*?)```", docs, re.S)[:2]
    seed = derive_env_seed(runs[cell["picked"]]["seed"], Phase.FRESH)
    script = script.replace('"Pendulum-v1")', f'"Pendulum-v1", g=3)\n{wrapping}')
    script = "import sys; sys.modules['gaesweep'] = None\n" + script.replace("=0)", f"={seed})")
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert float(printed) == pytest.approx(runs[cell["picked"]]["fresh_return"], rel=1e-4)

    with pytest.raises(InputError, match="holds a policy already"):
        evaluate_cells(load(sweep_directory), 1, tmp_path / "policy")
    with pytest.raises(InputError, match="exists already"):
        evaluate_cells(load(sweep_directory), 1, None, tmp_path / "policy.mp4")


def test_filter_names_the_cell(sweep_directory):
    results = load(sweep_directory, only=["λ=0"])
    [evaluation] = evaluate_cells(results, 1)
    assert set(evaluation.runs.index) == set(results.runs["run_id"])


def test_unreadable_model_is_refused(sweep_directory, tmp_path):
    copy = shutil.copytree(sweep_directory, tmp_path / "copy")
    for path in copy.glob("models/*.zip"):
        path.write_bytes(b"truncated")
    with pytest.raises(InputError, match="models"):
        evaluate_cells(load(copy), 1)
    shutil.rmtree(copy / "models")
    with pytest.raises(InputError, match="models"):
        evaluate_cells(load(copy), 1)


def test_diverged_runs_take_the_groups_lowest_return(tmp_path, monkeypatch):
    cells = make_lambda_cells({0.5: [-20] * 4, 0.9: [50, 90, 70, "diverged"]})
    results = load(write_sweep(tmp_path, cells),
                   only=["λ=0.9"])  # fmt: skip
    lowest, fresh_returns = results.tables.runs["eval_return"].min(), {"0": 40.0, "2": 60.0}

    def evaluate_stored_run(sweep_directory, run_id, episode_count):
        if run_id[-1] not in fresh_returns:
            raise DivergedError
        return {"return": fresh_returns[run_id[-1]]}

    target = "gaesweep.analysis.policy_evaluation.evaluate_stored_run"
    monkeypatch.setattr(target, evaluate_stored_run)
    [evaluation] = evaluate_cells(results, 1)
    assert lowest < 0 and evaluation.mean.value == pytest.approx((40 + 60 + 2 * lowest) / 4)
    assert evaluation.picked.endswith("-2")
    fresh_returns.clear()
    with pytest.raises(InputError, match="has no policy"):
        evaluate_cells(results, 1, tmp_path / "policy")


@pytest.mark.parametrize(("minimize", "seed", "worst"), [(True, 2, 9), (False, 0, 3)])
def test_info_key_of_the_metric_selects_the_policy(tmp_path, monkeypatch, minimize, seed, worst):
    """The seed with the highest return, 3, is neither the cheapest nor the most costly."""
    write_sweep(tmp_path, make_lambda_cells({0.9: [10, 20, 30, 40, "diverged"]}))
    costs = [9, 3, 3, 5, np.nan]
    assign_columns(tmp_path, cost=costs, auc_cost=costs, eval_cost=costs)
    target = "gaesweep.analysis.policy_evaluation.evaluate_stored_run"
    monkeypatch.setattr(target, lambda *_: {"return": 1.0, "cost": 4.0})
    [evaluation] = evaluate_cells(load(tmp_path, metric="auc_cost", minimize=minimize), 1)
    assert (evaluation.picked_by, evaluation.runs["seed"][evaluation.picked]) == ("eval_cost", seed)
    assert list(evaluation.runs["fresh_cost"]) == [4, 4, 4, 4, worst]
    assert f"Fresh cost: {(16 + worst) / 5:g} over 5 seeds" in repr(evaluation)
