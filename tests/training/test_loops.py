"""A sweep's compiled loops against stock SB3, which is the oracle throughout."""

from dataclasses import replace

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import spaces
from in_process import make_run
from scipy import stats
from spaced_envs import RandomEnv
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import DummyVecEnv, VecFrameStack, VecNormalize

from gaesweep.algorithms.compiled.encoder import ObservationLayout
from gaesweep.config.settings import ACTIVATIONS, Run
from gaesweep.training.seeding import Phase, Stream, derive_seed_sequence
from gaesweep.training.sweep_ppo import SweepPPO


def start_model(space_names, *overrides, seed=0):
    run = make_run("ppo.n_steps=32", "ppo.batch_size=16", *overrides, seed=seed)
    model = SweepPPO(run, [RandomEnv(*space_names) for _ in range(run.cell.n_envs)])
    model.start_phase(Phase.TRAINING)
    return model


def make_stock_model(subject, space_names):
    """Stock SB3, with the settings, weights and environment seeds of `subject`."""
    cell, space = subject._run.cell, subject.envs[0].observation_space
    env = DummyVecEnv([lambda: RandomEnv(*space_names)] * cell.n_envs)
    is_dict = isinstance(space, spaces.Dict)
    if cell.normalize:
        keys = [k for k in space if isinstance(space[k], spaces.Box)] if is_dict else None
        norm_obs = cell.normalize != "reward" and (is_dict or isinstance(space, spaces.Box))
        options = {"norm_obs": norm_obs, "norm_reward": cell.normalize != "obs"}
        env = VecNormalize(env, gamma=0.9, norm_obs_keys=keys, **options)
    if cell.frame_stack:
        env = VecFrameStack(env, cell.frame_stack)
    names = ("n_steps", "batch_size", "n_epochs", "use_sde", "sde_sample_freq", "ent_coef")
    stock = PPO(
        "MultiInputPolicy" if is_dict else "MlpPolicy",
        env,
        gamma=0.9,
        seed=0,
        device="cpu",
        policy_kwargs={"activation_fn": getattr(torch.nn, ACTIVATIONS[cell.ppo.activation_fn])},
        **{name: getattr(cell.ppo, name) for name in names},
    )
    stock.policy.load_state_dict(subject.policy.state_dict())
    return stock


def replay_actions(policy, actions):
    """Make SB3's policy take these actions, and compute their values and log-probabilities."""
    steps = iter(actions)

    def forward(observations):
        step_actions, space = torch.tensor(next(steps)), policy.action_space
        if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
            step_actions = step_actions.long().reshape(-1, *space.shape)
        values, log_probs, _ = policy.evaluate_actions(observations, step_actions)
        return step_actions.reshape(-1, *space.shape), values, log_probs

    policy.forward = forward


def assert_same_rollout(transitions, buffer):
    rollout, size = transitions.rollout, buffer.rewards.size
    observations = np.zeros((*buffer.rewards.shape, rollout.observations.shape[1]))
    ObservationLayout(buffer.observation_space).write_rows(buffer.observations, observations)
    pairs = {
        "observations": (rollout.observations[:size], observations),
        "rewards": (transitions.rewards, buffer.rewards),
        "dones": (transitions.dones[: -buffer.n_envs], buffer.episode_starts[1:]),
    }
    for name in ("values", "log_probs", "advantages", "returns"):
        pairs[name] = getattr(rollout, name)[:size], getattr(buffer, name)
    for name, (actual, expected) in pairs.items():
        np.testing.assert_allclose(actual.ravel(), expected.ravel(), 1e-5, 5e-5, err_msg=name)


def list_statistics(normalizer):
    if normalizer is None:
        return []
    by_key = normalizer.obs_rms if normalizer.norm_obs else {}
    moments = [normalizer.ret_rms, *(by_key.values() if isinstance(by_key, dict) else [by_key])]
    return np.concatenate([np.ravel(x) for m in moments for x in (m.mean, m.var, m.count)])


@pytest.mark.parametrize(
    ("space_names", "overrides"),
    [
        (("box", "box"), ""),
        (("box", "box"), "n_envs=5 normalize=false"),
        (("box", "box"), "n_envs=70 ppo.n_steps=8 ppo.batch_size=140"),
        (("matrix", "discrete"), "n_envs=3 normalize=obs"),
        (("box", "discrete"), "n_envs=2 normalize=reward ppo.activation_fn=gelu"),
        (("discrete", "discrete"), "n_envs=2"),
        (("multi_discrete", "multi_binary"), "ppo.ent_coef=0.1"),
        (("multi_binary", "matrix"), ""),
        (("dict", "multi_discrete"), "n_envs=2 ppo.ent_coef=0.1"),
        (("box", "box"), "n_envs=2 ppo.use_sde=true ppo.sde_sample_freq=4 ppo.ent_coef=0.1"),
        (("box", "box"), "n_envs=2 frame_stack=3"),
        (("matrix", "discrete"), "frame_stack=2 normalize=false"),
        (("dict_of_boxes", "box"), "n_envs=2 frame_stack=4"),
    ],
)
def test_compiled_loops_match_sb3_buffer_normalizer_and_weights(space_names, overrides):
    subject = start_model(space_names, *overrides.split())
    stock, transitions = make_stock_model(subject, space_names), subject.loops.collector.transitions
    _, callback = stock._setup_learn(10**6)
    minibatches = np.random.MT19937(derive_seed_sequence(0, Phase.TRAINING, Stream.MINIBATCHES))
    np.random.set_state(np.random.RandomState(minibatches).get_state())
    timeout_count = 0
    for _ in range(3):
        subject.loops.collect_rollout()
        timeout_count += transitions.timeouts.sum()
        replay_actions(stock.policy, np.split(transitions.rollout.actions, stock.n_steps))
        stock.collect_rollouts(stock.env, callback, stock.rollout_buffer, stock.n_steps)
        assert_same_rollout(transitions, stock.rollout_buffer)
        subject.loops.update_policy()
        stock.train()

    assert timeout_count >= 3
    subject.loops.store_policy()
    torch.testing.assert_close(
        subject.policy.state_dict(), stock.policy.state_dict(), atol=1e-5, rtol=0
    )
    actual, expected = (model.policy.optimizer.state_dict()["state"] for model in (subject, stock))
    torch.testing.assert_close(actual, expected, atol=1e-5, rtol=1e-4)
    actual, expected = (
        list_statistics(model.get_vec_normalize_env()) for model in (subject, stock)
    )
    np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-6)
    assert subject.logger.name_to_value == pytest.approx(
        stock.logger.name_to_value, rel=1e-4, abs=1e-4
    )


def test_value_lambda_changes_only_the_returns():
    def collect(*overrides):
        model = start_model(("box", "box"), *overrides)
        model.loops.collect_rollout()
        return model.loops.collector.rollout

    split = collect("gae_lambda=0.5", "value_lambda=1")
    actor, critic = collect("gae_lambda=0.5"), collect("gae_lambda=1")
    np.testing.assert_array_equal(split.advantages, actor.advantages)
    np.testing.assert_array_equal(split.returns, critic.returns)
    assert not np.allclose(split.returns, actor.returns)


def sample_actions(action_space_name, *overrides):
    """Return 4,000 steps' actions from one state, and Torch's distribution there."""
    model = start_model(("constant", action_space_name), "ppo.n_steps=4000", *overrides)
    with torch.no_grad():
        model.policy.action_net.bias.copy_(torch.linspace(-1, 1, len(model.policy.action_net.bias)))
        expected = model.policy.get_distribution(torch.zeros(1, dtype=int)).distribution
    model.start_phase(Phase.TRAINING)
    model.loops.collect_rollout()
    return model.loops.collector.rollout.actions, expected


@pytest.mark.parametrize("overrides", ["", "ppo.use_sde=true ppo.sde_sample_freq=1"])
def test_box_actions_are_independent_gaussians(overrides):
    actions, expected = sample_actions("box", "ppo.log_std_init=-0.7", *overrides.split())
    standardized = (actions - expected.mean.numpy()) / expected.stddev.numpy()
    assert all(stats.kstest(column, "norm").pvalue > 0.001 for column in standardized.T)
    assert np.corrcoef(standardized.T) == pytest.approx(np.eye(3), abs=0.06)


@pytest.mark.parametrize("space_name", ["discrete", "multi_discrete", "multi_binary"])
def test_discrete_actions_follow_the_joint_distribution(space_name):
    actions, expected = sample_actions(space_name)
    if space_name == "multi_binary":
        marginals = [[1 - p, p] for p in expected.probs[0].tolist()]
    else:
        marginals = [
            x.probs[0].tolist() for x in (expected if actions.shape[1] > 1 else [expected])
        ]
    joint = np.prod(np.meshgrid(*marginals, indexing="ij"), axis=0)
    outcomes = np.ravel_multi_index(actions.T.astype(int), joint.shape)
    counts = np.bincount(outcomes, minlength=joint.size)
    assert stats.chisquare(counts, joint.ravel() / joint.sum() * len(actions)).pvalue > 0.001


@pytest.mark.parametrize(("frequency", "change_steps"), [(-1, [10]), (4, [4, 8, 10, 14, 18])])
def test_gsde_noise_is_resampled_on_sb3s_schedule(frequency, change_steps):
    overrides = ("ppo.use_sde=true", f"ppo.sde_sample_freq={frequency}", "ppo.n_steps=10")
    model, actions = start_model(("constant", "box"), "ppo.batch_size=10", *overrides), []
    for _ in range(2):
        model.loops.collect_rollout()
        actions += model.loops.collector.rollout.actions[:, 0].tolist()
    assert (np.flatnonzero(np.diff(actions)) + 1).tolist() == change_steps


@pytest.mark.parametrize(
    ("space_names", "overrides"),
    [
        (("box", "box"), "ppo.use_sde=true"),
        (("matrix", "discrete"), "frame_stack=2"),
        (("dict", "multi_discrete"), ""),
        (("box", "multi_binary"), ""),
    ],
)
def test_compiled_evaluation_matches_sb3_with_a_frozen_normalizer(space_names, overrides):
    trained, returns = start_model(space_names, "steps=64", *overrides.split()), []
    trained.fit()
    normalizer = trained.get_vec_normalize_env()
    for engine in ("compiled", "sb3"):
        run = Run(replace(trained._run.cell, engine=engine), 0)
        model = SweepPPO(run, [RandomEnv(*space_names)])
        model.copy_policy(trained.policy, normalizer)
        model.freeze_statistics()
        before = list_statistics(model.get_vec_normalize_env())
        model.start_phase(Phase.EVALUATION)
        model.play_episodes(30, deterministic=True)
        returns.append(model.episode_log.get_episodes().values["return"])
        np.testing.assert_array_equal(list_statistics(model.get_vec_normalize_env()), before)
    assert returns[0] == pytest.approx(returns[1], abs=1e-4)


def test_playing_leaves_the_rollout_unchanged():
    model = start_model(("box", "box"), "n_envs=2")
    model.loops.collect_rollout()
    rollout = model.loops.collector.rollout
    before = {name: getattr(rollout, name).copy() for name in ("observations", "actions", "values")}
    _, dones = model.loops.play_steps(100, 3, False)
    assert dones[:-1].sum() < 3 <= dones.sum()
    for name, expected in before.items():
        np.testing.assert_array_equal(getattr(rollout, name), expected)


def test_actions_that_an_environment_keeps_are_not_overwritten():
    kept, copies = [], []

    def keep_action(action):
        kept.append(action)
        copies.append(action.copy())
        return action

    env = gymnasium.wrappers.TransformAction(RandomEnv(), keep_action, None)
    SweepPPO(make_run("steps=256"), [env]).fit()
    np.testing.assert_array_equal(kept, copies)
    assert len(np.unique(kept)) > 100


def test_neighbouring_seeds_share_no_initial_observation():
    models = [start_model(("box", "box"), "n_envs=4", "normalize=false", seed=s) for s in (0, 1)]
    assert len(np.unique(np.vstack([model._last_obs for model in models]), axis=0)) == 8
