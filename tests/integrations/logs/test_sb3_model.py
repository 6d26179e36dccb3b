"""Monitor files and model zips that stock SB3 wrote."""

import base64
import json
import os
import pickle
import shutil
import zipfile

import gymnasium
import numpy as np
import pytest
import torch
from integrations.logs.log_files import import_runs
from stable_baselines3 import A2C, PPO
from stable_baselines3.common.callbacks import BaseCallback, CheckpointCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.utils import LinearSchedule
from stable_baselines3.common.vec_env import DummyVecEnv, VecMonitor, VecNormalize

from gaesweep import InputError
from gaesweep.integrations.logs.sb3_model import read_model_info

STEPS = 400


class StopEarly(BaseCallback):
    def _on_step(self):
        return self.num_timesteps < STEPS - 10


def make_ppo(env, **options):
    return PPO("MlpPolicy", env, n_steps=100, batch_size=50, n_epochs=1, device="cpu", **options)


def make_env(directory):
    return make_vec_env(
        "Pendulum-v1", 2, monitor_dir=directory, env_kwargs={"max_episode_steps": 10}
    )


def make_schedule(initial):
    return lambda progress: progress * initial


@pytest.fixture(scope="module")
def run_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("run")
    model = make_ppo(
        VecNormalize(make_env(directory)),
        gamma=np.float64(0.9),
        gae_lambda=np.float32(0.5),
        learning_rate=LinearSchedule(1e-3, 0, 1),
        clip_range=0.3,
        policy_kwargs={"net_arch": {"pi": [4], "vf": [8]}, "activation_fn": torch.nn.ReLU},
        seed=3,
    )
    model.learn(STEPS, CheckpointCallback(60, directory)).save(directory / "agent")
    return directory


def test_zip_gives_settings(run_directory, tmp_path):
    tables = import_runs(tmp_path, run_directory)
    expected = {
        "env": "Pendulum-v1",
        "gamma": 0.9,
        "gae_lambda": 0.5,
        "seed": 3,
        "steps": STEPS,
        "n_envs": 2,
        "normalize": True,
        "ppo.learning_rate": "lin_0.001",
        "ppo.clip_range": 0.3,
        "ppo.n_steps": 100,
        "ppo.net_arch": '{"pi":[4],"vf":[8]}',
        "ppo.activation_fn": "relu",
        "status": "done",
    }
    assert tables.runs[list(expected)].to_dict("records") == [expected]
    returns = [np.loadtxt(p, delimiter=",", skiprows=2)[:, 0] for p in run_directory.glob("*.csv")]
    assert tables.runs["auc"][0] == pytest.approx(np.mean(returns))


def test_given_settings_refine_but_cannot_contradict(run_directory, tmp_path):
    runs = import_runs(tmp_path, run_directory, "normalize=obs", "env.kwargs.g=5", "γ=0.90").runs
    assert (runs["normalize"][0], runs["env.kwargs.g"][0]) == ("obs", 5)
    for override in ("gamma=0.99", "seed=4", "ppo.target_kl=0.1"):
        with pytest.raises(InputError, match=f"but {override} was given"):
            import_runs(tmp_path, run_directory, override)


def test_checkpoints_alone_do_not_mark_run_interrupted(run_directory, tmp_path):
    copy = shutil.copytree(run_directory, tmp_path / "run")
    agent = (copy / "agent.zip").rename(tmp_path / "agent.zip")
    assert list(import_runs(tmp_path / "a", copy).runs["status"]) == ["done"]
    for checkpoint in copy.glob("*.zip"):
        checkpoint.unlink()
    assert list(import_runs(tmp_path / "b", copy, agent).runs["gamma"]) == [0.9]


def test_model_that_stopped_early_is_interrupted(tmp_path):
    make_ppo(make_env(tmp_path / "run")).learn(STEPS, StopEarly()).save(tmp_path / "run/agent")
    [record] = import_runs(tmp_path / "out", tmp_path / "run").records
    assert (record.status, record.scores) == ("failed", {})
    assert f"step {STEPS - 10} of {STEPS}" in record.error


def test_vec_monitor_and_repeated_learn_calls(tmp_path):
    envs = DummyVecEnv([lambda: gymnasium.make("Pendulum-v1", max_episode_steps=10)] * 2)
    model = make_ppo(VecMonitor(envs, str(tmp_path / "vec")))
    model.learn(STEPS // 2).learn(STEPS // 2, reset_num_timesteps=False).save(tmp_path / "agent")
    runs = import_runs(tmp_path / "out", tmp_path, "env=Pendulum-v1").runs
    returns = np.loadtxt(tmp_path / "vec.monitor.csv", delimiter=",", skiprows=2)[:, 0]
    assert (runs["steps"][0], runs["auc"][0]) == (STEPS, pytest.approx(returns.mean()))


def test_custom_schedules_are_equal_only_with_equal_constants(tmp_path):
    labels = []
    for initial in (1e-3, 1e-3, 2e-3):
        make_ppo("CartPole-v1", learning_rate=make_schedule(initial)).save(tmp_path / "agent")
        labels.append(read_model_info(tmp_path / "agent.zip").opaque_schedules["ppo.learning_rate"])
    assert labels[0] == labels[1] != labels[2]


def test_other_algorithm_is_refused(run_directory, tmp_path):
    shutil.copy(run_directory / "0.monitor.csv", tmp_path)
    A2C("MlpPolicy", "CartPole-v1", device="cpu").save(tmp_path / "agent")
    with pytest.raises(InputError, match="not a PPO run"):
        import_runs(tmp_path / "out", tmp_path)


def test_pickles_are_not_executed(run_directory, tmp_path):
    class CreateDirectory:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "unpickled"),)

    with zipfile.ZipFile(run_directory / "agent.zip") as archive:
        data = json.loads(archive.read("data"))
    for key in ("learning_rate", "lr_schedule", "clip_range", "policy_class", "_last_obs"):
        data[key] = {":serialized:": base64.b64encode(pickle.dumps(CreateDirectory())).decode()}
    with zipfile.ZipFile(tmp_path / "agent.zip", "w") as archive:
        archive.writestr("data", json.dumps(data))
    shutil.copy(run_directory / "0.monitor.csv", tmp_path)
    assert list(import_runs(tmp_path / "out", tmp_path).runs["status"]) == ["done"]
    np.savez(tmp_path / "evaluations.npz", timesteps=[STEPS], results=[CreateDirectory()])
    with pytest.raises(InputError, match=r"evaluations\.npz"):
        import_runs(tmp_path / "out", tmp_path)
    assert not (tmp_path / "unpickled").exists()


def test_truncated_zip_is_named(run_directory, tmp_path):
    shutil.copy(run_directory / "0.monitor.csv", tmp_path)
    (tmp_path / "agent.zip").write_bytes((run_directory / "agent.zip").read_bytes()[:1000])
    with pytest.raises(InputError, match=r"agent\.zip"):
        import_runs(tmp_path / "out", tmp_path)
