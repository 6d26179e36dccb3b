"""A run's scores, on environments whose expected return is known."""

import io
from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest
from in_process import ENGINES, FROZEN, TOYS, make_run, train_run
from stable_baselines3 import PPO
from toy_envs import Blind, Center, Cliff, Slider

from gaesweep import InputError
from gaesweep.training.evaluation import evaluate_untrained, open_model
from gaesweep.training.seeding import Phase, derive_env_seed
from gaesweep.training.wrapper_statistics import (
    restore_wrapper_statistics,
    serialize_wrapper_statistics,
)

RETURN_SCORES = ("initial_return", "initial_sampled_return", "auc", "final_return", "eval_return")
MOMENTS = ("mean", "var", "count")
ATARI = "stable_baselines3.common.atari_wrappers"
MONITOR = "stable_baselines3.common.monitor:Monitor"


def compute_mean_scores(*overrides, seed_count, engine="compiled"):
    scores = [train_run(*overrides, engine=engine, seed=s).scores for s in range(seed_count)]
    return {name: np.mean([run[name] for run in scores]) for name in scores[0]}


@pytest.mark.parametrize(("probability", "n_envs"), [(0.06, 1), (0.5, 1), (0.06, 4)])
def test_frozen_policy_scores_its_expected_return(probability, n_envs):
    env = (f"env={TOYS}:Geometric", f"env.kwargs.probability={probability}", f"n_envs={n_envs}")
    means = compute_mean_scores(*env, *FROZEN, "steps=2e4", "ppo.n_steps=512", seed_count=8)
    assert means["auc"] == pytest.approx(-1 / probability, rel=0.03)
    for name in ("final_return", "initial_sampled_return"):
        assert means[name] == pytest.approx(-1 / probability, rel=0.1)


def test_frozen_policy_learns_nothing_on_cartpole():
    options = ("env=CartPole-v1", *FROZEN, "steps=4096", "ppo.n_steps=2048")
    means = compute_mean_scores(*options, seed_count=10)
    for name in ("auc", "final_return", "initial_sampled_return"):
        assert means[name] == pytest.approx(22.2, abs=1.2)


@pytest.mark.parametrize(
    ("engine", "source"),
    [("compiled", "np_random"), ("compiled", "global"), ("sb3", "legacy"), ("sb3", "global")],
)
def test_action_noise_is_independent_of_the_environment(engine, source):
    options = (f"env={TOYS}:Lottery", f"env.kwargs.source={source}", "steps=1024")
    scores = train_run(*options, engine=engine).scores
    assert [scores["auc"], scores["initial_sampled_return"]] == pytest.approx([50, 50], abs=5)


def test_unfinished_episode_is_played_to_its_end():
    ppo = ("n_steps=200", "batch_size=50", "n_epochs=4", "learning_rate=3e-3", "clip_range=10")
    options = (f"env={TOYS}:Cliff", "env.max_episode_steps=5000", "steps=4000", "gamma=0.99")
    scores = train_run(*options, *(f"ppo.{setting}" for setting in ppo)).scores
    assert scores["eval_return"] == 5000 and scores["final_return"] > 1000


def test_last_update_does_not_reach_the_curve():
    options = ("env=Pendulum-v1", "steps=500", "ppo.n_steps=512", "ppo.learning_rate=0.01")
    low, high = (train_run(*options, f"gae_lambda={value}").scores for value in (0, 1))
    assert low["auc"] == high["auc"] and low["eval_return"] != high["eval_return"]


@pytest.mark.parametrize(
    ("env", "wrappers", "expected"),
    [
        ("Blind", "[NormalizeReward]", 100),
        ("Blind", f"[{TOYS}:Scale]", 100),
        ("Blind", "[{_target_:ClipReward,max_reward:0.5}]", 100),
        ("Blind", f"[{TOYS}:Scale,RecordEpisodeStatistics]", 1),
        ("Blind", f"[{{_target_:{TOYS}:Scale,factor:-1}}]", -100),
        ("Blind", f"[{{_target_:{TOYS}:Bonus,amount:2}},NormalizeReward]", 300),
        ("Blind", "[NormalizeReward,{_target_:TimeLimit,max_episode_steps:30}]", 30),
        ("make_normalized_blind", "[]", 200),
        ("Arcade", f"[{MONITOR},{ATARI}:EpisodicLifeEnv,{ATARI}:ClipRewardEnv]", 210),
        ("Arcade", f"[{ATARI}:EpisodicLifeEnv,{ATARI}:ClipRewardEnv]", 210),
    ],
)
def test_scores_ignore_wrappers_that_only_rescale(env, wrappers, expected):
    scores = train_run(f"env={TOYS}:{env}", f"env.wrappers={wrappers}", "n_envs=2").scores
    assert [scores[name] for name in RETURN_SCORES] == pytest.approx([expected] * 5)


def test_score_includes_penalty_that_starts_at_zero():
    class TimePenalty(gymnasium.RewardWrapper):
        def reward(self, reward):
            return reward - self.unwrapped.step_count

    def make_env():
        env = Blind()
        env.step_count = 0
        return TimePenalty(env)

    assert evaluate_untrained(make_run(), make_env) == ({"return": 100 - 5050},) * 2


def test_sb3_engine_scores_the_whole_game():
    wrappers = f"env.wrappers=[{MONITOR},{ATARI}:EpisodicLifeEnv,{ATARI}:ClipRewardEnv]"
    assert set(train_run(f"env={TOYS}:Arcade", wrappers, engine="sb3").scores.values()) == {210}


def test_evaluation_uses_the_wrappers_training_statistics():
    options = ("env=Pendulum-v1", "env.wrappers=[NormalizeObservation]", "normalize=false")
    result = train_run(*options, "ppo.ortho_init=false", "steps=512")
    statistics = np.load(io.BytesIO(result.wrapper_state))
    mean, var, count = (statistics[f"NormalizeObservation.obs_rms.{name}"] for name in MOMENTS)
    assert count == pytest.approx(512 + 3, abs=0.01)  # the steps and the resets

    model, env, total = PPO.load(io.BytesIO(result.model)), gymnasium.make("Pendulum-v1"), 0
    for episode in range(10):
        observation, _ = env.reset(seed=None if episode else derive_env_seed(0, Phase.EVALUATION))
        for _ in range(200):
            action, _ = model.predict((observation - mean) / np.sqrt(var), deterministic=True)
            observation, reward, *_ = env.step(action)
            total += reward
    assert result.scores["eval_return"] == pytest.approx(total / 10, rel=1e-3)


def test_statistics_of_a_users_wrapper_are_restored():
    trained, fresh = Center(Slider()), Center(Slider())
    observations = [trained.unwrapped.reset(seed=seed)[0] for seed in range(5)]
    for observation in observations:
        trained.observation(observation)
    restore_wrapper_statistics(fresh, serialize_wrapper_statistics(trained))
    assert fresh.count == 5 and fresh.running_mean == pytest.approx(np.mean(observations))
    assert serialize_wrapper_statistics(Blind()) is None


@pytest.mark.parametrize("is_nested", [False, True])
def test_statistics_created_at_first_observation_are_restored(is_nested):
    class LastObservation(gymnasium.ObservationWrapper):
        def observation(self, observation):
            if is_nested:
                self.statistics = {"position": SimpleNamespace(mean=observation)}
            else:
                self.mean = observation
            return observation

    trained, fresh = LastObservation(Slider()), LastObservation(Slider())
    expected, _ = trained.reset(seed=7)
    restore_wrapper_statistics(fresh, serialize_wrapper_statistics(trained))
    assert (fresh.statistics["position"] if is_nested else fresh).mean == expected


def test_endless_deterministic_episode_is_truncated(monkeypatch, caplog):
    class Corridor(Blind):
        def is_terminal(self, action):
            self.previous, previous = action, self.previous if self.step_count > 1 else action
            return action != previous

    monkeypatch.setattr("gaesweep.training.evaluation.MAX_EPISODE_STEPS", 300)
    sampled, deterministic = evaluate_untrained(make_run(), Corridor)
    assert sampled["return"] == pytest.approx(3, abs=0.4) and deterministic["return"] == 300
    assert "env.max_episode_steps" in caplog.text


def test_baseline_resamples_gsde_noise():
    class Recording(Cliff):
        def step(self, action):
            actions.append(float(action[0]))
            return np.ones(1, np.float32), 0.0, len(actions) % 10 == 0, False, {}

    actions, options = [], ("ppo.use_sde=true", "ppo.sde_sample_freq=4", "ppo.log_std_init=-3")
    with open_model(make_run(*options, "normalize=false", engine="sb3"), Recording) as model:
        model.start_phase(Phase.BASELINE)
        model.play_episodes(1)
    assert actions[1] == actions[3] != actions[4] == actions[7] != actions[8]


@pytest.mark.parametrize("engine", ENGINES)
def test_info_keys_become_scores_and_curves(engine):
    options = (
        f"env={TOYS}:Ledger",
        "env.info_keys=[cost]",
        "steps=800",
        "ppo.n_steps=400",
        "ppo.batch_size=50",
    )
    result = train_run(*options, engine=engine)
    costs = ("cost", "auc_cost", "eval_cost", "initial_cost", "initial_sampled_cost")
    assert {result.scores[name] for name in costs} == {250} == set(result.curve["cost"])
    assert set(result.curve["is_success"]) == {0.25}
    assert result.scores["eval_is_success"] == 0.2


@pytest.mark.parametrize("key", ["label", "absent"])
def test_unusable_info_key_is_named(key):
    with pytest.raises(InputError, match=f"env.info_keys.*{key}"):
        train_run(f"env={TOYS}:Ledger", f"env.info_keys=[{key}]")
