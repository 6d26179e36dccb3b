"""One run, in this process."""

import io
import pickle

import numpy as np
import pytest
import torch
from in_process import ENGINES, TOYS, make_run, train_run
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecFrameStack, VecNormalize

from gaesweep import InputError
from gaesweep.envs.probe import probe_env
from gaesweep.envs.snapshot import create_snapshot
from gaesweep.training.seeding import (
    Phase,
    Stream,
    derive_seed_sequence,
    derive_torch_seed,
    seed_global_generators,
)
from gaesweep.training.trainer import train

SLIDER = (f"env={TOYS}:Slider", "env.max_episode_steps=5")


@pytest.mark.parametrize("engine", ENGINES)
def test_normalized_runs_log_raw_returns(engine):
    result = train_run("env=CartPole-v1", "env.max_episode_steps=6", "n_envs=2", engine=engine)
    assert result.curve["step"] == list(range(10, 501, 10))
    assert set(result.curve["return"]) == set(result.scores.values()) == {6}


def test_scores_follow_from_the_curve_and_normalizer_uses_the_cells_gamma():
    result = train_run(*SLIDER, "gamma=0.75")
    assert result.scores["auc"] == pytest.approx(np.mean(result.curve["return"]))
    assert result.scores["final_return"] == pytest.approx(np.mean(result.curve["return"][-5:]))
    assert pickle.loads(result.normalizer).gamma == 0.75


@pytest.mark.parametrize(("normalize", "frame_stack"), [("true", 0), ("obs", 3), ("reward", 0)])
def test_sb3_engine_is_stock_ppo_given_the_same_streams(normalize, frame_stack):
    logged_values = []
    result = train_run(
        *("env=Pendulum-v1", "ppo.learning_rate=lin_1e-3", "env.max_episode_steps=50"),
        *(f"normalize={normalize}", f"frame_stack={frame_stack or 'null'}"),
        engine="sb3",
        seed=3,
        on_rollout_end=lambda step, compute_values: logged_values.append((step, compute_values())),
    )
    env = make_vec_env("Pendulum-v1", seed=3, env_kwargs={"max_episode_steps": 50})
    env = VecNormalize(env, True, normalize != "reward", normalize != "obs", gamma=0.9)
    weights, actions, minibatches = (
        derive_seed_sequence(3, Phase.TRAINING, stream)
        for stream in (Stream.WEIGHTS, Stream.ACTIONS, Stream.MINIBATCHES)
    )
    seed_global_generators(weights)
    stock = PPO(
        "MlpPolicy",
        VecFrameStack(env, frame_stack) if frame_stack else env,
        learning_rate=lambda remaining: max(remaining, 0) * 1e-3,
        n_steps=128,
        n_epochs=2,
        gamma=0.9,
    )
    torch.manual_seed(derive_torch_seed(actions))
    np.random.set_bit_generator(np.random.MT19937(minibatches))
    expected = stock.learn(500).policy.parameters_to_vector()
    actual = PPO.load(io.BytesIO(result.model)).policy.parameters_to_vector()
    assert actual == pytest.approx(expected, abs=1e-5)

    logged = stock.logger.name_to_value
    expected = [logged["train/value_loss"], -logged["train/entropy_loss"]]
    expected.append(stock.rollout_buffer.advantages.std())
    actual = [result.curve[name][-1] for name in ("value_loss", "entropy", "advantage_std")]
    assert actual == pytest.approx(expected, rel=1e-3)
    assert [step for step, _ in logged_values] == [128, 256, 384, 512]
    stock_returns = [episode["r"] for episode in stock.ep_info_buffer]
    assert logged_values[2][1]["rollout/ep_rew_mean"] == pytest.approx(np.mean(stock_returns[:7]))
    assert logged_values[2][1]["rollout/ep_len_mean"] == 50


def test_kwargs_and_wrappers_serve_training_and_evaluation():
    wrapper = f"env.wrappers=[{{_target_:{TOYS}:Bonus,amount:1000}}]"
    result = train_run(*SLIDER, "env.kwargs.goal=100", wrapper)
    assert list(result.scores.values()) == pytest.approx([5 * 900] * 5, abs=10)


@pytest.mark.filterwarnings("error")
def test_rollout_of_one_step_in_several_environments_trains():
    options = ("ppo.n_steps=1", "n_envs=8", "ppo.batch_size=8", "steps=64")
    assert train_run(f"env={TOYS}:Blind", *options).scores["eval_return"] == 100


def test_run_opens_one_instance_at_a_time():
    assert train_run(f"env={TOYS}:Exclusive").scores["eval_return"] == 100


@pytest.mark.parametrize("engine", ENGINES)
def test_reused_observation_array_changes_nothing(engine):
    reused, copied = (
        train_run(f"env={TOYS}:Ledger", f"env.kwargs.copies={copies}", "steps=256", engine=engine)
        for copies in ("false", "true")
    )
    assert reused.curve == copied.curve


def test_simulator_may_be_imported_lazily(tmp_path):
    (tmp_path / "lazy_env.py").write_text(
        "lazy import mujoco, never_installed\n"
        "from gymnasium.envs.classic_control import CartPoleEnv\n"
        "class Late(CartPoleEnv):\n"
        "    def step(self, action):\n"
        "        if self.state[0] > 0.1:\n"
        "            mujoco.mj_version()\n"
        "        return super().step(action)\n"
    )
    run = make_run(f"env={tmp_path}/lazy_env.py:Late")
    source = create_snapshot(run.cell.env.targets)
    versions = probe_env(run.cell.env, source).versions
    assert set(versions) == {"gymnasium", "mujoco"}
    assert train(run, source, versions).status == "done"
    with pytest.raises(InputError, match="install the same versions everywhere"):
        train(run, source, {**versions, "mujoco": "0.1"})


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("fault", ["nan_reward", "nan_observation"])
@pytest.mark.parametrize("limit", [2, 15])  # the fault strikes in training, or before it
def test_nan_diverges(engine, fault, limit):
    options = (f"env.kwargs.fault={fault}", f"env.max_episode_steps={limit}", "steps=50")
    result = train_run(*SLIDER, *options, engine=engine)
    assert (result.status, result.curve) == ("diverged", {})
    assert ("by step 100" if limit == 2 else "during evaluation") in result.error


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("learning_rate", [1000, 1e30])
def test_exploding_update_diverges(engine, learning_rate):
    options = ("env=Pendulum-v1", f"ppo.learning_rate={learning_rate}", "ppo.n_epochs=10")
    assert train_run(*options, "env.max_episode_steps=20", engine=engine).status == "diverged"


def test_endless_episode_names_the_key():
    with pytest.raises(InputError, match=r"env\.max_episode_steps"):
        train_run(*SLIDER, "env.max_episode_steps=null")


@pytest.mark.parametrize("spaces", ["dict,actions:multi", "image,actions:discrete", "binary"])
def test_other_spaces_train_on_sb3s_loops(spaces):
    kwargs = f"env.kwargs={{observations:{spaces}}}"
    result = train_run(f"env={TOYS}:Noise", kwargs, "steps=64", "ppo.n_steps=64", engine="sb3")
    assert result.status == "done"
    assert np.isfinite(list(result.curve.values())).all()


@pytest.mark.parametrize("spaces", ["counts", "dict_of_counts"])
def test_integer_observations_are_not_rounded_after_normalizing(spaces):
    options = (f"env={TOYS}:Noise", f"env.kwargs.observations={spaces}", "steps=128")
    floats = train_run(*options, f"env.wrappers=[{TOYS}:AsFloats]", engine="sb3")
    for name, values in train_run(*options, engine="sb3").curve.items():
        assert values == pytest.approx(floats.curve[name], rel=1e-2)


def test_state_outside_a_discrete_space_fails_the_run():
    options = ("env.kwargs.observations=discrete", f"env.wrappers=[{TOYS}:OutOfRange]")
    with pytest.raises(ValueError, match=r"not in Discrete\(6\)"):
        train_run(f"env={TOYS}:Noise", *options)


def test_cartpole_learns():
    options = ("steps=2e4", "ppo.n_steps=1024", "ppo.n_epochs=10", "gamma=0.99")
    scores = train_run("env=CartPole-v1", *options).scores
    assert scores["initial_sampled_return"] < 40 and scores["final_return"] > 120
