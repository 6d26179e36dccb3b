"""The exported settings, checked by training with them in stock SB3 and in RL Zoo."""

import json
import pickle
import runpy
import shlex
import sys
from contextlib import chdir
from dataclasses import replace

import gymnasium
import numpy as np
import pytest
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecFrameStack, unwrap_vec_wrapper
from sweeping import use_inline_workers
from typer.testing import CliRunner

import gaesweep
from gaesweep.cli.commands import app
from gaesweep.config.grid import expand_grid

ENVIRONMENT = """\
import gymnasium
import numpy as np
from gymnasium import spaces

class Counter(gymnasium.Env):
    observation_space = spaces.Dict(count=spaces.Box(0, 99, (1,), int), mode=spaces.Discrete(2))
    action_space = spaces.MultiDiscrete([[2, 2], [2, 2]])

    def __init__(self, token, bonus, size):
        assert token == "tk-1234567" and type(size) is tuple
        self.bonus = bonus

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.count = 0
        return {"count": np.array([0]), "mode": 0}, {}

    def step(self, action):
        self.count += 1
        observation = {"count": np.array([self.count]), "mode": self.count % 2}
        return observation, self.bonus, False, False, {}
"""
SHARED = ["gamma=0.9", "λ=0.7", "seeds=1", "steps=128", "engine=sb3", "env.max_episode_steps=8"]
SHARED += ["n_envs=2", "ppo.n_steps=32", "ppo.n_epochs=1"]
CASES = {
    "registered": [
        *("env=Pendulum-v1", "env.kwargs.g=3.0", "normalize=obs", "frame_stack=2"),
        "env.wrappers=[FlattenObservation,{ClipReward:{min_reward:-0.001}}]",
        "ppo={learning_rate:lin_1e-5,clip_range_vf:0.3,use_sde:true,sde_sample_freq:4}",
        *("ppo.net_arch={pi:[8],vf:[4,4]}", "ppo.activation_fn=gelu", "ppo.log_std_init=-1"),
    ],
    "discrete": ["env=FrozenLake-v1", "ppo.target_kl=0.5", "ppo.ent_coef=1e-5"],
    "file": [
        *("env=tasks/counter.py:Counter", "env.kwargs.size=${tuple:1,2}"),
        "env.kwargs={token:${oc.env:TOKEN},bonus:${oc.decode:${variable}}}",
        "variable=${oc.env:BONUS}",
    ],
}
PPO_ATTRIBUTES = (
    *("gamma", "gae_lambda", "n_envs", "n_steps", "batch_size", "n_epochs", "ent_coef", "vf_coef"),
    *("max_grad_norm", "use_sde", "sde_sample_freq", "target_kl", "normalize_advantage"),
    *("num_timesteps", "action_space"),
)


@pytest.fixture(scope="module", params=CASES)
def export_directory(request, tmp_path_factory):
    directory = tmp_path_factory.mktemp(request.param)
    (directory / "tasks").mkdir()
    (directory / "tasks/counter.py").write_text(ENVIRONMENT)
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.chdir(directory)
        monkeypatch.setenv("TOKEN", "tk-1234567")
        monkeypatch.setenv("BONUS", "0.25")
        use_inline_workers(monkeypatch)
        gaesweep.run([*SHARED, *CASES[request.param]], out="sweep", report=False)
        arguments = ["evaluate", "sweep", "--episodes", "1", "--export", request.param, "--json"]
        [output] = json.loads(CliRunner().invoke(app, arguments, catch_exceptions=False).stdout)
        files = (directory / request.param).iterdir()
        assert {directory / path for path in output["exported"]} == set(files)
        yield directory / request.param


@pytest.fixture
def working_directory(export_directory, monkeypatch):
    """The export directory, as Python and RL Zoo see it when they are started there."""
    monkeypatch.syspath_prepend(export_directory)
    registry = dict(gymnasium.registry)
    with chdir(export_directory):
        yield export_directory
    for name in ("train_ppo", "space_adapter", "counter"):
        sys.modules.pop(name, None)
    for name in gymnasium.registry.keys() - registry.keys():
        if name.startswith("exported-") or "NoVel" in name:  # the latter are RL Zoo's
            del gymnasium.registry[name]


def describe_model(model, normalizer):
    schedules = (model.lr_schedule, model.clip_range, model.clip_range_vf)
    options = ("gamma", "norm_obs", "norm_reward", "norm_obs_keys", "clip_obs", "clip_reward")
    return {
        **{name: getattr(model, name) for name in PPO_ATTRIBUTES},
        "schedules": [schedule and (schedule(1), schedule(0.5)) for schedule in schedules],
        "policy": [str(model.policy), model.policy.ortho_init, model.policy.log_std_init],
        "normalizer": [getattr(normalizer, name, None) for name in options],
    }


def check_model(model, directory):
    """Compare `model`, which was trained from the settings, with the sweep's own."""
    expected = PPO.load(directory / "policy.zip", device="cpu")
    normalizer = pickle.loads((directory / "vecnormalize.pkl").read_bytes())
    actual = describe_model(model, model.get_vec_normalize_env())
    assert actual == describe_model(expected, normalizer)
    episodes = list(model.ep_info_buffer)
    if directory.name == "file":
        assert {(episode["l"], episode["r"]) for episode in episodes} == {(8, 2)}
    elif directory.name == "registered":
        assert {episode["l"] for episode in episodes} == {8}
        assert model.env.get_attr("g") == [3, 3]
        assert np.all(model.get_vec_normalize_env().get_original_reward() == np.float32(-0.001))
        assert unwrap_vec_wrapper(model.env, VecFrameStack).stacked_obs.n_stack == 2
    return expected


def test_script_trains_with_the_settings_of_the_cell(working_directory):
    model = runpy.run_path("train_ppo.py", run_name="__main__")["model"]
    assert model.observation_space == check_model(model, working_directory).observation_space
    assert (working_directory / "trained_policy.zip").exists()


def test_zoo_entry_trains_with_the_settings_of_the_cell(working_directory, monkeypatch):
    # Importing RL Zoo replaces TimeLimit. This restores it for the other tests.
    for module in (gymnasium.wrappers, gymnasium.wrappers.common, gymnasium.envs.registration):
        monkeypatch.setattr(module, "TimeLimit", gymnasium.wrappers.TimeLimit, raising=False)
    zoo = pytest.importorskip("rl_zoo3.train")
    command = shlex.split((working_directory / "ppo.yml").read_text().splitlines()[1].lstrip("#"))
    assert command[:3] == ["python", "-m", "rl_zoo3.train"]
    models = []
    monkeypatch.setattr(zoo.ExperimentManager, "save_trained_model", lambda _, x: models.append(x))
    monkeypatch.setattr(sys, "argv", [*command[2:], "--eval-freq", "-1", "--device", "cpu"])
    zoo.train()
    check_model(models[0], working_directory)


def test_zoo_entry_reads_back_as_the_cell(export_directory):
    [cell] = expand_grid([f"zoo={export_directory / 'ppo.yml'}", "sweep=null"]).cells
    [expected] = expand_grid([*SHARED, *CASES[export_directory.name]]).cells
    assert (cell.ppo, cell.gamma, cell.gae_lambda) == (expected.ppo, 0.9, 0.7)
    if export_directory.name == "registered":
        assert replace(cell, engine="sb3").id == expected.id


def test_export_holds_no_secret(export_directory):
    for name in ("ppo.yml", "train_ppo.py"):
        assert "tk-1234567" not in (export_directory / name).read_text()
