import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import spaces
from gymnasium.wrappers import MaxAndSkipObservation, TimeLimit
from stable_baselines3.common.policies import ActorCriticPolicy, MultiInputActorCriticPolicy
from stable_baselines3.common.vec_env import DummyVecEnv, VecFrameStack, VecNormalize

from gaesweep import InputError
from gaesweep.diagnostics.trained_policy import sampling
from gaesweep.diagnostics.trained_policy.estimate import BatchSettings, compare_lambdas
from gaesweep.diagnostics.trained_policy.sampling import compute_horizon, sample_folds


class Switch(gymnasium.Env):
    """Never terminates. The action is the next state, and the reward is the current state."""

    observation_space = action_space = spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.state = 0
        return 0, {}

    def step(self, action):
        reward, self.state = self.state, int(action)
        return self.state, reward, False, False, {}


class Clock(gymnasium.Env):
    """Observes the step count. The reward is the action if `reward_action`, and otherwise 1."""

    observation_space = spaces.Box(0, 1e6, (1,))
    action_space = spaces.Box(-0.5, 0.5, (1,))

    def __init__(self, end=None, truncate=None, reward_action=False, infinite_at=None):
        self.end, self.truncate = end, truncate
        self.reward_action, self.infinite_at = reward_action, infinite_at

    def reset(self, *, seed=None, options=None):
        self.time = 0
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.time += 1
        observation = np.float32([np.inf if self.time == self.infinite_at else self.time])
        reward = action[0] if self.reward_action else 1.0
        return observation, reward, self.time == self.end, self.time == self.truncate, {}


def make_linear_policy(env, policy_class=ActorCriticPolicy, **options):
    """The actor's weights are zero, and the critic sums its input."""
    policy = policy_class(
        env.observation_space, env.action_space, lambda _: 0, **{"net_arch": []} | options
    )
    with torch.no_grad():
        policy.action_net.weight.zero_()
        policy.value_net.weight.fill_(1)
    return policy


def sample_linear_folds(
    make_env, gamma=0.5, n_steps=8, steps=1, normalizer=None, seed=0, **options
):
    policy = make_linear_policy(make_env(), **options)
    return sample_folds(
        policy, normalizer, make_env, BatchSettings(gamma, n_steps, 1, False), steps, seed
    )[0]


@pytest.mark.parametrize("gamma", [0, 0.001, 0.1, 0.5, 0.9, 0.99, 0.999])
def test_horizon_is_minimal(gamma):
    k = compute_horizon(gamma)
    assert gamma**k < 0.001 <= gamma ** (k - 1)


def test_returns_continue_past_time_limit_and_last_batch():
    fold, *others = sample_linear_folds(lambda: TimeLimit(Clock(), 3))
    assert len(others) == 31
    assert fold.values.tolist() == [0, 1, 2, 0, 1, 2, 0, 1]
    assert fold.next_values.tolist() == [1, 2, 3, 1, 2, 3, 1, 2]
    assert np.flatnonzero(fold.truncated).tolist() == [2, 5, 7]
    assert not fold.terminated.any()
    # The rest of the episode, then ten steps more: 0.5^10 < 0.001.
    assert fold.returns == pytest.approx(2 - 2 * 0.5 ** (10 + np.array([3, 2, 1, 3, 2, 1, 2, 1])))


@pytest.mark.parametrize(
    ("end", "returns", "truncations"), [(3, [3, 2, 1], []), (5, [5, 4, 3], [2, 5])]
)
def test_returns_stop_at_termination(end, returns, truncations):
    fold = sample_linear_folds(lambda: TimeLimit(Clock(end), 3), gamma=1, n_steps=6)[0]
    assert fold.returns.tolist() == returns * 2
    assert np.flatnonzero(fold.truncated).tolist() == truncations
    assert fold.terminated.sum() == 2 - len(truncations)


def test_time_limit_counts_skipped_frames():
    fold = sample_linear_folds(lambda: MaxAndSkipObservation(TimeLimit(Clock(), 6), 2), n_steps=6)[
        0
    ]
    assert fold.values.tolist() == [0, 2, 4] * 2
    assert fold.returns == pytest.approx(4, rel=1e-3)


def test_normalizer_is_applied_and_frozen():
    normalizer = VecNormalize(DummyVecEnv([Clock]), clip_obs=2, epsilon=0)
    normalizer.obs_rms.mean[:], normalizer.obs_rms.var[:], normalizer.ret_rms.var = 1, 4, 16.0
    fold = sample_linear_folds(Clock, normalizer=normalizer)[0]
    assert fold.values.tolist() == [-0.5, 0, 0.5, 1, 1.5, 2, 2, 2]
    assert fold.rewards.tolist() == [0.25] * 8
    assert normalizer.obs_rms.mean[0] == 1


def test_frames_are_stacked_after_normalization():
    def make_env():
        return TimeLimit(Clock(), 3)

    normalizer = VecNormalize(DummyVecEnv([make_env]), training=False, epsilon=0)
    normalizer.obs_rms.mean[:] = 0.5
    stock = VecFrameStack(normalizer, 2)
    policy, settings = make_linear_policy(stock), BatchSettings(0.5, 6, 1, False)
    fold = sample_folds(policy, normalizer, make_env, settings, 1, seed=0, frame_stack=2)[0][5]

    observation, values, next_values = stock.reset(), [], []
    for _ in range(6):
        values.append(observation.sum())
        observation, _, _, [info] = stock.step(np.zeros((1, 1)))
        next_values.append(info.get("terminal_observation", observation).sum())
    assert fold.values.tolist() == values == [-0.5, 0, 2] * 2
    assert fold.next_values.tolist() == next_values


def test_global_generators_and_spaces_are_seeded_apart():
    class Recorder(Clock):
        def __init__(self):
            super().__init__(end=1)
            self.action_space = spaces.Box(-0.5, 0.5, (1,))
            states.append((np.random.get_state()[1].copy(), torch.get_rng_state().numpy()))

        def step(self, action):
            observation, _, *rest = super().step(action)
            return observation, np.random.random() + self.action_space.sample()[0], *rest

    states = []
    first, second = sample_linear_folds(Recorder), sample_linear_folds(Recorder)
    rewards = np.array([fold.rewards for fold in first])
    assert rewards.tolist() == [fold.rewards.tolist() for fold in second]
    assert len(np.unique(rewards)) == rewards.size
    # Both are Mersenne Twisters, so one integer seed would give them the same state words.
    numpy_words, torch_bytes = states[1]
    assert not np.isin(numpy_words[1:], torch_bytes.view(np.uint32)).any()


def test_single_instance_environment_is_refused():
    instances = [Clock(), Clock()]  # one for the policy's spaces, and one to sample
    with pytest.raises(InputError, match="32 instances"):
        sample_linear_folds(instances.pop)


def test_gradient_uses_unclipped_action():
    fold = sample_linear_folds(lambda: Clock(end=1, reward_action=True), n_steps=20)[0]
    # With mean 0 and std 1, ∇ log π is a² − 1 in log_std, and a in the bias.
    log_std_gradient, _, sampled = fold.compute_gradients(np.arange(20), np.eye(20)).T
    assert abs(sampled).max() > 0.5
    assert fold.rewards == pytest.approx(sampled.clip(-0.5, 0.5))
    assert log_std_gradient == pytest.approx(sampled**2 - 1, abs=1e-5)


def test_gradient_and_bias_match_analytic_values():
    def make_env():
        return TimeLimit(Switch(), 4)

    policy, settings = make_linear_policy(make_env()), BatchSettings(0.5, 600, 1, centred=False)
    folds, _ = sample_folds(policy, None, make_env, settings, 1, seed=0)
    table = compare_lambdas(folds, settings, [0, 0.5, 1])
    # Action 1 is better by γ, which pushes its logit by γ/4 and the other's back. The states
    # take 5/8 and 3/8 of the steps, and the layer's bias takes them all.
    truth2 = 2 * (0.5 / 4) ** 2 * ((5 / 8) ** 2 + (3 / 8) ** 2 + 1)
    assert table.truth2[0] == pytest.approx(truth2, rel=0.1)
    # The critic values both states alike, so λ=0 sees none of that. Nor does any λ at the last
    # step before the time limit, which the reference has to look past.
    assert table.bias2[0] == pytest.approx(truth2, rel=0.1)
    assert table.bias2[2] == pytest.approx(2 * (0.5 / 4) ** 2 * 1.5 / 4**2, rel=0.2)
    assert table.cosine[2] > 0.8
    assert not table.could_be_best[0]


def test_dict_observations_and_multi_discrete_actions():
    class DictClock(Clock):
        observation_space = spaces.Dict(time=Clock.observation_space, odd=spaces.Discrete(2))
        action_space = spaces.MultiDiscrete([2, 3])

        def reset(self, **options):
            return {"time": super().reset()[0], "odd": 0}, {}

        def step(self, action):
            assert self.action_space.contains(action)
            time, *rest = super().step(action)
            return {"time": time, "odd": self.time % 2}, *rest

    fold = sample_linear_folds(DictClock, n_steps=4, policy_class=MultiInputActorCriticPolicy)[0]
    assert fold.values.tolist() == [1, 2, 3, 4]
    assert abs(fold.compute_gradients(np.arange(4), np.eye(4))).sum(1).min() > 0


def test_sample_respects_budget_and_seed():
    def sample_with_seed(seed):
        policy = make_linear_policy(Clock())
        settings = BatchSettings(0.5, 8, 1, False)
        return sample_folds(
            policy, None, lambda: Clock(5, reward_action=True), settings, 3200, seed
        )

    (first, env_steps), (again, _), (other, _) = (
        sample_with_seed(0),
        sample_with_seed(0),
        sample_with_seed(1),
    )
    assert env_steps == pytest.approx(3200, rel=0.1)
    assert np.array_equal(first[3].rewards, again[3].rewards)
    assert not np.array_equal(first[3].rewards, other[3].rewards)
    assert not np.array_equal(first[3].rewards, first[4].rewards)


def test_suggested_steps_are_sufficient(monkeypatch):
    monkeypatch.setattr(sampling, "MAX_IMPLICIT_STEPS", 1000)
    with pytest.raises(InputError, match="--steps") as refusal:
        sample_linear_folds(lambda: TimeLimit(Clock(), 3), gamma=0.8)
    steps = int(str(refusal.value).split()[-1])
    assert len(sample_linear_folds(lambda: TimeLimit(Clock(), 3), gamma=0.8, steps=steps)) == 32


@pytest.mark.parametrize(
    ("make_env", "options", "message"),
    [
        (lambda: TimeLimit(Clock(), 3), {"gamma": 1, "n_steps": 2048}, "gamma=1"),
        (lambda: Clock(truncate=4), {}, "env.max_episode_steps"),
        (lambda: TimeLimit(Clock(infinite_at=5), 3), {}, "NaN or infinity"),
        (Clock, {"use_sde": True}, "use_sde"),
        (Clock, {"net_arch": [600, 600], "ortho_init": False}, "parameters"),
        (Clock, {"steps": 10**8}, "2 GB"),
    ],
)
def test_unsupported_run_is_refused(make_env, options, message):
    with pytest.raises(InputError, match=message):
        sample_linear_folds(make_env, **options)
