"""RL Zoo's log directories, and imported runs in the report, `status` and `evaluate`."""

import json
from dataclasses import replace

import numpy as np
import pytest
from integrations.logs.log_files import import_runs, write_zoo_run
from storage.stored_sweeps import make_cell, make_command, make_result, store_results
from sweeping import read_files, run_cli

from gaesweep import InputError, load
from gaesweep.config.settings import NUMERICS
from gaesweep.execution.status import read_status
from gaesweep.storage.origins import Origin


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def logs(tmp_path):
    return tmp_path / "logs"


def test_arguments_override_config_and_defaults_fill_gaps(out, logs):
    entry = {"gamma": 0.9, "gae_lambda": 0.8, "n_timesteps": 1e6, "learning_rate": "lin_1e-3"}
    entry |= {"policy_kwargs": "dict(net_arch=[dict(pi=[8], vf=[9])], activation_fn=nn.ReLU)"}
    arguments = {"hyperparams": {"gamma": 0.98}, "n_timesteps": 100_000, "env_kwargs": {"g": 5.0}}
    write_zoo_run(logs, 4_000_000_000, entry=entry, **arguments)
    expected = {
        "gamma": 0.98,
        "gae_lambda": 0.8,
        "seed": 4_000_000_000,
        "steps": 100_000,
        "normalize": False,
        "env.kwargs.g": 5,
        "ppo.learning_rate": "lin_0.001",
        "ppo.batch_size": 64,
        "ppo.net_arch": '{"pi":[8],"vf":[9]}',
        "ppo.activation_fn": "relu",
        "auc": 1,
    }
    assert import_runs(out, logs).runs[list(expected)].to_dict("records") == [expected]
    assert not any(str(logs).encode() in content for content in read_files(out).values())


@pytest.mark.parametrize(
    ("changes", "cell_count"),
    [
        ({"entry": {"gamma": 0.99, "batch_size": 64}}, 1),
        ({"entry": {"ent_coef": 0.01}}, 2),
        ({"entry": {"normalize": "dict(norm_obs=True, norm_reward=False)"}}, 2),
        ({"entry": {"policy_kwargs": "dict(optimizer_kwargs=dict(eps=1e-3))"}}, 2),
        ({"entry": {"policy": "CnnPolicy"}}, 2),
        ({"entry": {"vec_env_wrapper": "my.Wrapper"}}, 2),
        ({"entry": {"env_wrapper": "my.Wrapper"}}, 2),
        ({"entry": {"frame_stack": 4}}, 2),
        ({"trained_agent": "logs/old.zip"}, 2),
    ],
)
def test_runs_are_pooled_only_with_equal_settings(out, logs, changes, cell_count):
    write_zoo_run(logs, 1)
    write_zoo_run(logs, 2, **changes)
    tables = import_runs(out, logs)
    assert tables.runs["cell"].nunique() == cell_count
    assert tables.derived_run_ids == list(tables.runs["run_id"])


@pytest.mark.parametrize(("last_step", "expected"), [(100_000, 35), (75_000, np.nan)])
def test_only_final_evaluation_is_eval_return(out, logs, last_step, expected):
    arrays = {"timesteps": [25_000, last_step], "results": [[1, 2], [30, 40]]}
    np.savez(write_zoo_run(logs, 1) / "evaluations.npz", **arrays)
    assert import_runs(out, logs).runs["eval_return"][0] == pytest.approx(expected, nan_ok=True)


def test_atari_frames_are_converted_to_steps(out, logs):
    entry = {"env_wrapper": ["stable_baselines3.common.atari_wrappers.AtariWrapper"]}
    write_zoo_run(logs, 1, np.arange(500) // 10, lengths=400, entry=entry)
    assert list(import_runs(out, logs).curves["return"]) == pytest.approx(range(50))


def test_other_algorithms_are_skipped(out, logs):
    write_zoo_run(logs, 1)
    write_zoo_run(logs, 2, algo="sac")
    assert list(import_runs(out, logs).runs["seed"]) == [1]


@pytest.mark.parametrize("content", [None, "", "a: [", "n_timesteps: many\n"])
def test_corrupt_config_is_named_and_nothing_is_written(out, logs, content):
    write_zoo_run(logs, 1)
    path = write_zoo_run(logs, 2) / "CartPole-v1/config.yml"
    path.unlink()
    if content is not None:
        path.write_text(content)
    with pytest.raises(InputError, match=r"CartPole-v1_2/CartPole-v1/config\.yml"):
        import_runs(out, logs)
    assert not out.exists()


@pytest.mark.parametrize("source", [None, "s0123456789ab"])
def test_imported_and_native_runs_are_separate_and_current(out, logs, source):
    cell = replace(make_cell("n_envs=2", "ppo.n_steps=1000", source=source), steps=100_000)
    origin = Origin.from_files("CartPole-v1", "", source or "", [], [cell.id])
    results = [(cell, 1, make_result(5)), (replace(cell, numerics=NUMERICS - 1), 1, make_result(6))]
    store_results(out, results, [make_command([cell], [1], origins=[origin])])
    write_zoo_run(logs, 1)
    runs = import_runs(out, logs).runs.set_index("auc")
    assert runs["superseded"].to_dict() == {1: False, 5: False, 6: True}
    assert runs["cell"].is_unique
    assert (runs["group"][1] == runs["group"][5]) == (source is None)
    assert len(load(out).summary) == 3


def test_commands_on_imported_sweep(out, logs):
    for seed in range(12):
        gae_lambda = (0.5, 0.9)[seed % 2]
        returns = [100 * gae_lambda + seed / 10] * 500
        write_zoo_run(logs, seed, returns, entry={"gae_lambda": gae_lambda})
    write_zoo_run(logs, 12, [1.0] * 100, entry={"gae_lambda": 0.5})
    process = run_cli("import", logs, "--out", out, "--margin", 10, "--json")
    assert process.returncode == 0, process.stderr
    [group] = json.loads(process.stdout)["groups"]
    cells = [(c["gae_lambda"], c["n"], c["failed"], c["mean"]) for c in group["cells"]]
    assert cells == [(0.5, 6, 1, pytest.approx(50.5)), (0.9, 6, 0, pytest.approx(90.6))]
    assert (group["best"]["gae_lambda"], group["baseline"]) == (0.9, None)
    assert list(out.glob("report*.html"))

    status = read_status(out)
    assert (status.is_finished, status.imported_count, status.counts["failed"]) == (True, 13, 1)
    process = run_cli("evaluate", out)
    assert (process.returncode, "imported" in process.stderr) == (2, True)
